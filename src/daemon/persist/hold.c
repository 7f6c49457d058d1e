/* A message ends as its plain copies go into their connections' output, which may never be sent.
 * A hold keeps its place in the store until it is. A durable one keeps its rows. Any other is
 * copied, but for its body, which is in the output; few are ever parked, so none is encoded yet. */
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

static struct message *message_of(struct hold *hold)
{
    return (void *)hold->bytes;
}

static struct hold *hold_new(struct persist *persist, const struct message *message)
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
    held->body_size = (uint32_t)message_body(message).size;
    if (hold->taken) /* its rows are the groups' */
        held->flags &= (uint16_t)~MESSAGE_DURABLE;
    else if (held->flags & MESSAGE_DURABLE)
        hold->series = persist_series(message);
    return hold;
}

/* A message's copies are made one after another, and if no group has one, it ends next. */
struct hold *persist_hold(struct persist *persist, const struct message *message)
{
    if (!persist->hold || message_of(persist->hold)->id != message->id)
        persist->hold = hold_new(persist, message);
    if (persist->hold)
        persist->hold->copies++;
    return persist->hold;
}

bool persist_is_held(const struct persist *persist, const struct message *message)
{
    const struct message *held = persist->hold ? message_of(persist->hold) : NULL;
    return held && held->id == message->id && held->flags & MESSAGE_DURABLE;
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

static COLD int park(struct persist *persist, struct hold *hold, struct span line)
{
    struct broker *broker = &persist->server->broker;
    struct message *message = message_of(hold);
    const struct span address = { span_end(message_tag(message)), hold->address_size };
    struct looper *looper = looper_find(broker, address_looper(address));
    const size_t end_size = message->body_size + strlen("}\n");

    if (!looper || looper->id > message->id) /* its own has exited */
        return 0;
    message->progress = NULL;
    if (line.size < end_size ||
        !(message->topic = topic_obtain(looper, address, account_obtain(broker, message->uid))))
        return -ENOMEM;
    int r = put_parked(persist, message,
                       (struct span){ span_end(line) - end_size, message->body_size });
    topic_release(message->topic);
    return r;
}

void persist_unsent(struct persist *persist, struct hold *hold, struct span line)
{
    const struct message *message = message_of(hold);

    if (--hold->copies)
        return;
    const bool keep = !hold->taken && persist->server->broker.stopping;
    const bool durable = message->flags & MESSAGE_DURABLE;
    if (durable && !keep)
        persist_delete(persist, message->id, hold->series, true);
    else if (!durable && keep && park(persist, hold, line) < 0)
        persist->server->unsent++;
    if (persist->hold == hold)
        persist->hold = NULL;
    pool_free(&persist->server->broker.pool, hold, hold->size);
}

void persist_sent(struct persist *persist, struct hold *hold)
{
    hold->taken = true;
    persist_unsent(persist, hold, (struct span){ 0 });
}
