#include "daemon/session/output.h"

/* In `gates`, followed by the id and the reply. */
struct gate {
    uint64_t commit;
    size_t gated_before; /* since the gate before it */
    size_t id_size, reply_size;
};

void output_deinit(struct output *output)
{
    buffer_deinit(&output->open);
    buffer_deinit(&output->gates);
    buffer_deinit(&output->gated);
    buffer_deinit(&output->deferred);
    *output = (struct output){ 0 };
}

bool output_has_failed(const struct output *output)
{
    return output->open.failed || output->gates.failed || output->gated.failed ||
           output->deferred.failed;
}

static void meter_advance(struct meter *meter, uint64_t sent, size_t unsent)
{
    if (sent >= meter->older_end || unsent == 0)
        *meter = (struct meter){ .older = MIN(meter->newer, unsent), .older_end = sent + unsent };
}

struct span output_advance(struct output *output, size_t size)
{
    const char *const start = buffer_span(&output->open).data;
    const char *const newline = memrchr(start + output->begun, '\n', size);
    const struct span lines = span_between(start, newline ? newline + 1 : start);

    buffer_consume(&output->open, lines.size);
    output->begun = output->begun + size - lines.size;
    output->sent += lines.size;
    meter_advance(&output->replies, output->sent, output_unsent(output));
    meter_advance(&output->notices, output->sent, output_unsent(output));
    return lines;
}

static NOINLINE void move(struct buffer *to, struct buffer *from, size_t size)
{
    buffer_append(to, (struct span){ buffer_span(from).data, size });
    buffer_consume(from, size);
    to->failed |= from->failed;
    if (buffer_size(from) == 0)
        buffer_deinit(from);
}

void output_end_reply(struct output *output, size_t size)
{
    output->replies.newer += size;
    output->deferring = false;
    if (output->deferred.data)
        move(output_tail(output), &output->deferred, buffer_size(&output->deferred));
}

struct buffer *output_begin_gate(struct output *output, struct span id, uint64_t commit,
                                 size_t *start)
{
    const struct gate gate = { .commit = commit,
                               .gated_before = buffer_size(&output->gated) - output->gated_counted,
                               .id_size = id.size };

    *start = buffer_size(&output->gates);
    buffer_append(&output->gates, (struct span){ (const char *)&gate, sizeof(gate) });
    buffer_append(&output->gates, id);
    return &output->gates;
}

void output_end_gate(struct output *output, size_t start)
{
    struct buffer *gates = &output->gates;
    struct gate gate;

    if (gates->failed) {
        buffer_truncate(gates, start);
        return;
    }
    memcpy(&gate, gates->data + gates->head + start, sizeof(gate));
    gate.reply_size = buffer_size(gates) - start - sizeof(gate) - gate.id_size;
    memcpy(gates->data + gates->head + start, &gate, sizeof(gate));
    output->gate_count++;
    output->gated_counted += gate.gated_before;
    output_end_reply(output, buffer_size(gates) - start);
}

void output_open_gates(struct output *output, uint64_t commit, const char *error,
                       output_failure_fn *fail)
{
    while (output->gate_count) {
        char *first = output->gates.data + output->gates.head;
        struct gate gate;

        memcpy(&gate, first, sizeof(gate));
        move(&output->open, &output->gated, gate.gated_before);
        output->gated_counted -= gate.gated_before;
        if (gate.commit > commit) {
            gate.gated_before = 0;
            memcpy(first, &gate, sizeof(gate));
            return;
        }

        struct span id = { first + sizeof(gate), gate.id_size };
        if (error)
            fail(&output->open, id, error);
        else
            buffer_append(&output->open, (struct span){ span_end(id), gate.reply_size });
        buffer_consume(&output->gates, sizeof(gate) + gate.id_size + gate.reply_size);
        output->gate_count--;
    }
    move(&output->open, &output->gated, buffer_size(&output->gated));
    output->open.failed |= output->gates.failed;
    buffer_deinit(&output->gates);
}
