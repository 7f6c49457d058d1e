#include "core/routing/position.h"

struct looper *message_looper(const struct message *message)
{
    return message->topic->looper;
}

const struct message *message_by_id(const struct broker *broker, uint64_t id)
{
    HASH_FOR_EACH(message, &broker->messages, hash_id(id), struct message, by_id)
        if (message->id == id)
            return message;
    return NULL;
}

struct message *message_find(const struct looper *looper, uint64_t id)
{
    const struct message *message = message_by_id(looper->broker, id);
    return message && message_looper(message) == looper ? (struct message *)message : NULL;
}

int64_t message_when(const struct message *message)
{
    return message->flags & MESSAGE_AT ? message_at(message)->wall_ns
                                       : to_wall(message_broker(message), message->due_ns);
}

int64_t message_boot_when(const struct message *message)
{
    return message->flags & MESSAGE_AT
               ? to_boot(message_broker(message), message_at(message)->wall_ns)
               : message->due_ns;
}

struct rank message_order(const struct message *message)
{
    if (message->place == PLACE_WALL)
        return (struct rank){ message_boot_when(message), message->id };
    return message_rank(message);
}

int64_t message_expiry(const struct message *message)
{
    return message->flags & MESSAGE_EXPIRY ? timer_deadline(message_expiry_timer(message))
                                           : NS_NEVER;
}

void message_draft(const struct message *message, struct draft *out)
{
    message_unpack(message, out);
    out->to = topic_address(message->topic);
    out->body = message_body(message);
}
