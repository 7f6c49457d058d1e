/* A message ends as its plain copies go into their connections' output, which may never be sent.
 * What no socket has taken by a clean stop belongs in the store, so each copy leaves a stub.
 *
 * Most messages have one taker and nothing but an address and a body, so their line and their stub
 * say all there is to say. Any other leaves a remnant, which its stubs share: a snapshot, and if it
 * is durable, its rows. */
#include <errno.h>

#include "daemon/persist/state.h"

static NOINLINE FLATTEN struct remnant *remnant_new(struct persist *persist,
                                                    const struct message *message)
{
    const struct envelope envelope = message_envelope(message);
    const size_t size = sizeof(struct remnant) + message_snapshot_size(message);
    struct remnant *remnant = pool_alloc(broker_pool(persist->broker), size);

    if (!remnant)
        return NULL;
    /* Once a group has a copy, the rows are the groups'. */
    *remnant = (struct remnant){ .id = envelope.id,
                                 .size = (uint32_t)size,
                                 .taken = envelope.is_kept,
                                 .keeps_rows = envelope.is_durable && !envelope.is_kept };
    message_snapshot(message, remnant->snapshot);
    return remnant;
}

static void attach(struct stub *stub, struct remnant *remnant)
{
    stub->remnant = remnant;
    remnant->copies++;
}

/* A message's copies are made one after another, and if no group has one, it ends next. */
void persist_note_copy(struct persist *persist, struct buffer *stubs, const struct message *message,
                       const struct envelope *envelope)
{
    struct stub *stub = (void *)buffer_reserve(stubs, sizeof(*stub));
    const bool first = persist->out_id != envelope->id;
    const bool is_bare = envelope->is_bare && !envelope->is_kept && envelope->to_is_plain;

    if (!stub)
        return;
    *stub = (struct stub){ .id = envelope->id,
                           .due_ns = envelope->due_ns,
                           .uid = envelope->uid,
                           .body_size = (uint32_t)envelope->body.size };
    if (first) {
        persist->out_id = envelope->id;
        persist->remnant = NULL;
        persist->first_stubs = stubs;
    }
    if (!persist->remnant && !(first && is_bare)) {
        struct buffer *earlier = persist->first_stubs;
        if (!(persist->remnant = remnant_new(persist, message))) {
            stubs->failed = true;
            return;
        }
        if (!first && !earlier->failed)
            attach((struct stub *)(void *)(earlier->data + earlier->tail) - 1, persist->remnant);
    }
    if (persist->remnant)
        attach(stub, persist->remnant);
    buffer_commit(stubs, (char *)(stub + 1));
}

bool persist_keeps_rows(const struct persist *persist, uint64_t id)
{
    return persist->out_id == id && persist->remnant && persist->remnant->keeps_rows;
}

static int put_parked(struct persist *persist, enum table table, uint64_t id)
{
    const struct buffer *bytes = &persist->record.bytes;

    if (bytes->failed)
        return -ENOMEM;
    return buffer_size(bytes) ? batch_put(persist->unsent, table, id, 0, buffer_span(bytes)) : 0;
}

static COLD int park(struct persist *persist, const struct stub *stub, struct span to,
                     const char *body_end)
{
    struct draft draft = { .id = stub->id, .to = to, .due_ns = stub->due_ns, .uid = stub->uid };
    struct progress_view progress = { 0 };

    if (!to.data)
        return -ENOMEM;
    if (stub->remnant)
        snapshot_read(stub->remnant->snapshot, &draft, &progress);
    draft.body = span_between(body_end - stub->body_size, body_end);

    const struct looper *looper = looper_find(persist->broker, address_looper(draft.to));
    if (!looper || looper_id(looper) > draft.id) /* its own has exited */
        return 0;
    /* Its progress first, which counts for nothing by itself. */
    record_pack_progress(persist_begin_record(persist), &progress, NULL);
    int r = put_parked(persist, TABLE_PARKED_PROGRESS, draft.id);
    persist_pack_message(persist, &draft, looper_id(looper));
    return r < 0 ? r : put_parked(persist, TABLE_PARKED_MESSAGES, draft.id);
}

static const struct stub *next_stub(struct buffer *stubs)
{
    const struct stub *stub = (const void *)(stubs->data + stubs->head);

    buffer_consume(stubs, sizeof(*stub));
    return stub;
}

static NOINLINE void delete_rows(struct persist *persist, const struct remnant *remnant)
{
    struct progress_view progress;
    struct draft draft;

    snapshot_read(remnant->snapshot, &draft, &progress);
    persist_delete(persist, remnant->id, persist_lineage(&draft));
}

static void release(struct persist *persist, struct remnant *remnant)
{
    if (--remnant->copies)
        return;
    if (remnant->keeps_rows && (remnant->taken || !broker_is_stopping(persist->broker)))
        delete_rows(persist, remnant);
    if (persist->remnant == remnant)
        persist->remnant = NULL;
    pool_free(broker_pool(persist->broker), remnant, remnant->size);
}

void persist_sent(struct persist *persist, struct buffer *stubs)
{
    struct remnant *remnant = next_stub(stubs)->remnant;

    if (remnant) {
        remnant->taken = true;
        release(persist, remnant);
    }
}

bool persist_unsent(struct persist *persist, struct buffer *stubs, struct span to,
                    const char *body_end)
{
    const struct stub *stub = next_stub(stubs);
    struct remnant *remnant = stub->remnant;
    const bool is_last =
        !remnant || (remnant->copies == 1 && !remnant->taken && !remnant->keeps_rows);
    const bool kept =
        !is_last || !broker_is_stopping(persist->broker) || park(persist, stub, to, body_end) == 0;

    if (remnant)
        release(persist, remnant);
    return kept;
}
