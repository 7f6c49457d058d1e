#include "daemon/output.h"

#include "proto/encode.h"

/* In `gates`, followed by the id and the reply. */
struct gate {
    uint64_t ticket;
    size_t held_before; /* since the gate before it */
    size_t id_size, reply_size;
};

void output_deinit(struct output *output)
{
    buffer_deinit(&output->open);
    buffer_deinit(&output->gates);
    buffer_deinit(&output->held);
    buffer_deinit(&output->deferred);
    *output = (struct output){ 0 };
}

bool output_has_failed(const struct output *output)
{
    return output->open.failed || output->gates.failed || output->held.failed ||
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

static void end_reply(struct output *output, size_t size)
{
    output->replies.newer += size;
    output->deferring = false;
    if (output->deferred.data)
        move(output_tail(output), &output->deferred, buffer_size(&output->deferred));
}

/* Returns the size of the line. */
static size_t write_success(struct buffer *out, struct span id, struct span fields)
{
    char *const start =
        buffer_reserve(out, sizeof("{\"id\":,\"ok\":true,}\n") + id.size + fields.size);
    char *to = start;

    if (!start)
        return 0;
    *to++ = '{';
    if (id.size)
        to = span_copy(span_copy(span_copy(to, SPAN("\"id\":")), id), SPAN(","));
    to = span_copy(to, SPAN("\"ok\":true"));
    if (fields.size)
        to = span_copy(span_copy(to, SPAN(",")), fields);
    to = span_copy(to, SPAN("}\n"));
    buffer_commit(out, to);
    return (size_t)(to - start);
}

static size_t write_error(struct buffer *out, struct span id, enum wire_error error,
                          const char *detail)
{
    size_t before = buffer_size(out);

    encode_begin(out);
    if (id.size)
        encode_raw(out, "id", id);
    encode_bool(out, "ok", false);
    encode_text(out, "error", span_of(wire_error_name(error)));
    encode_text(out, "detail", span_of(detail));
    encode_end(out);
    return buffer_size(out) - before;
}

void output_reply(struct output *output, struct span id, struct span fields, bool quiet)
{
    end_reply(output, quiet ? 0 : write_success(output_tail(output), id, fields));
}

COLD void output_error(struct output *output, struct span id, enum wire_error error,
                       const char *detail)
{
    end_reply(output, write_error(output_tail(output), id, error, detail));
}

NOINLINE void output_gated_reply(struct output *output, struct span id, struct span fields,
                                 bool quiet, uint64_t ticket)
{
    struct buffer *gates = &output->gates;
    const size_t start = buffer_size(gates);
    struct gate gate = { .ticket = ticket,
                         .held_before = buffer_size(&output->held) - output->held_counted,
                         .id_size = id.size };

    buffer_append(gates, (struct span){ (const char *)&gate, sizeof(gate) });
    buffer_append(gates, id);
    gate.reply_size = quiet ? 0 : write_success(gates, id, fields);
    if (gates->failed) {
        buffer_truncate(gates, start);
        return;
    }
    memcpy(gates->data + gates->head + start, &gate, sizeof(gate));
    output->gate_count++;
    output->held_counted += gate.held_before;
    end_reply(output, buffer_size(gates) - start);
}

void output_open_gates(struct output *output, uint64_t ticket, const char *error)
{
    while (output->gate_count) {
        char *first = output->gates.data + output->gates.head;
        struct gate gate;

        memcpy(&gate, first, sizeof(gate));
        move(&output->open, &output->held, gate.held_before);
        output->held_counted -= gate.held_before;
        if (gate.ticket > ticket) {
            gate.held_before = 0;
            memcpy(first, &gate, sizeof(gate));
            return;
        }

        struct span id = { first + sizeof(gate), gate.id_size };
        if (error)
            write_error(&output->open, id, WIRE_STORE_FAILED, error);
        else
            buffer_append(&output->open, (struct span){ span_end(id), gate.reply_size });
        buffer_consume(&output->gates, sizeof(gate) + gate.id_size + gate.reply_size);
        output->gate_count--;
    }
    move(&output->open, &output->held, buffer_size(&output->held));
    output->open.failed |= output->gates.failed;
    buffer_deinit(&output->gates);
}
