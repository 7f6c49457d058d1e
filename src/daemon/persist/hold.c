/* A message ends as its plain copies go into their connections' output, which may never be sent.
 * A hold keeps its place in the store until it is. A durable one keeps its rows. Any other is
 * copied, but for its body, which is in the output; few are ever parked, so none is encoded yet.
 * Most need no hold: they have one taker, and their line and a stub say all there is to say. */
#include <errno.h>

#include "base/address.h"
#include "core/lifecycle.h"
#include "core/progress.h"
#include "daemon/persist/state.h"
#include "store/record.h"

struct hold {
    uint32_t copies; /* in outputs */
    uint16_t size;
    uint8_t address_size;
    bool taken;      /* by a group or a socket, so that it must not go out again after a stop */
    unsigned series; /* if it is durable */
    /* The message up to its body, with no valid pointer; and then its address. */
    alignas(8) char bytes[];
};

/* One for each plain copy in an output. */
struct stub {
    struct hold *hold; /* or NULL */
    uint64_t id;
    int64_t due_ns;
    uint32_t uid, body_size;
};

static struct message *message_of(struct hold *hold)
{
    return (void *)hold->bytes;
}

static NOINLINE FLATTEN struct hold *hold_new(struct persist *persist,
                                              const struct message *message)
{
    const struct span address = topic_address(message->topic);
    const struct span parts = span_between(message->parts, span_end(message_tag(message)));
    const size_t size = sizeof(struct hold) + sizeof(*message) + parts.size + address.size;
    struct hold *hold = pool_alloc(&persist->server->broker.pool, size);

    if (!hold)
        return NULL;
    *hold = (struct hold){ .size = (uint16_t)size,
                           .address_size = (uint8_t)address.size,
                           .taken = message_has_copies(message) };
    struct message *held = memcpy(hold->bytes, message, sizeof(*message));
    span_copy(span_copy(held->parts, parts), address);
    if (hold->taken) /* its rows are the groups' */
        held->flags &= (uint16_t)~MESSAGE_DURABLE;
    else if (held->flags & MESSAGE_DURABLE)
        hold->series = persist_series(message);
    return hold;
}

static bool is_bare(const struct message *message)
{
    const unsigned of_the_past = MESSAGE_UNFINISHED | MESSAGE_IN_HEAP;
    return !(message->flags & ~of_the_past) && !message_has_copies(message) &&
           message->topic->plain;
}

static void attach(struct stub *stub, struct hold *hold)
{
    stub->hold = hold;
    hold->copies++;
}

/* A message's copies are made one after another, and if no group has one, it ends next. */
void persist_hold(struct persist *persist, struct buffer *stubs, const struct message *message)
{
    struct stub *stub = (void *)buffer_reserve(stubs, sizeof(*stub));
    const bool first = persist->out_id != message->id;

    if (!stub)
        return;
    *stub = (struct stub){ .id = message->id,
                           .due_ns = message->due_ns,
                           .uid = message->uid,
                           .body_size = (uint32_t)message_body(message).size };
    if (first) {
        persist->out_id = message->id;
        persist->hold = NULL;
        persist->first_stubs = stubs;
    }
    if (!persist->hold && !(first && is_bare(message))) {
        struct buffer *earlier = persist->first_stubs;
        if (!(persist->hold = hold_new(persist, message))) {
            stubs->failed = true;
            return;
        }
        if (!first && !earlier->failed)
            attach((struct stub *)(void *)(earlier->data + earlier->tail) - 1, persist->hold);
    }
    if (persist->hold)
        attach(stub, persist->hold);
    buffer_commit(stubs, (char *)(stub + 1));
}

bool persist_is_held(const struct persist *persist, const struct message *message)
{
    return persist->out_id == message->id && persist->hold &&
           message_of(persist->hold)->flags & MESSAGE_DURABLE;
}

static int put_parked(struct persist *persist, const struct message *message, struct span body)
{
    struct buffer *record = &persist->record;

    /* Its progress first, which counts for nothing by itself. */
    buffer_truncate(record, 0);
    record_encode_progress(record, message, persist->boot.base_ns);
    if (buffer_size(record) &&
        batch_put(persist->unsent, TABLE_PARKED_PROGRESS, message->id, 0, buffer_span(record)) < 0)
        return -ENOMEM;

    buffer_truncate(record, 0);
    persist_encode_head(persist, message);
    buffer_append(record, body);
    if (record->failed)
        return -ENOMEM;
    return batch_put(persist->unsent, TABLE_PARKED_MESSAGES, message->id, 0, buffer_span(record));
}

static COLD int park(struct persist *persist, const struct stub *stub, struct span line)
{
    struct broker *broker = &persist->server->broker;
    struct message bare = { .id = stub->id, .due_ns = stub->due_ns, .uid = stub->uid };
    struct message *message = stub->hold ? message_of(stub->hold) : &bare;

    if (line.size == 0)
        return -ENOMEM;
    const struct span body = { span_end(line) - strlen("}\n") - stub->body_size, stub->body_size };
    const struct span address =
        stub->hold ? (struct span){ span_end(message_tag(message)), stub->hold->address_size }
                   : event_address(line);
    struct looper *looper = looper_find(broker, address_looper(address));
    if (!looper || looper->id > message->id) /* its own has exited */
        return 0;

    message->progress = NULL;
    message->topic = topic_obtain(looper, address, account_obtain(broker, message->uid));
    if (!message->topic)
        return -ENOMEM;
    int r = put_parked(persist, message, body);
    topic_release(message->topic);
    return r;
}

static const struct stub *next_stub(struct buffer *stubs)
{
    const struct stub *stub = (const void *)(stubs->data + stubs->head);

    buffer_consume(stubs, sizeof(*stub));
    return stub;
}

static void release(struct persist *persist, struct hold *hold)
{
    const struct message *message = message_of(hold);

    if (--hold->copies)
        return;
    if (message->flags & MESSAGE_DURABLE && (hold->taken || !persist->server->broker.stopping))
        persist_delete(persist, message->id, hold->series, true);
    if (persist->hold == hold)
        persist->hold = NULL;
    pool_free(&persist->server->broker.pool, hold, hold->size);
}

void persist_sent(struct persist *persist, struct buffer *stubs)
{
    struct hold *hold = next_stub(stubs)->hold;

    if (hold) {
        hold->taken = true;
        release(persist, hold);
    }
}

void persist_unsent(struct persist *persist, struct buffer *stubs, struct span line)
{
    const struct stub *stub = next_stub(stubs);
    struct hold *hold = stub->hold;
    const bool last_trace = !hold || (hold->copies == 1 && !hold->taken &&
                                      !(message_of(hold)->flags & MESSAGE_DURABLE));

    if (last_trace && persist->server->broker.stopping && park(persist, stub, line) < 0)
        persist->server->unsent++;
    if (hold)
        release(persist, hold);
}
