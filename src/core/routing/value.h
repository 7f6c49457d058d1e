/* Retained values: the one message that each address keeps for whoever comes later. */
#pragma once
#include "core/routing/topic.h"

/* Makes @message, which is in no queue, the value of its topic, which has none. */
void value_add(struct message *message);
void value_remove(struct message *message);

/* The next few values that a pattern matches, by id. There may be none, and yet `more`. */
struct value_batch {
    const struct message *values[32];
    size_t count;
    uint64_t last_id; /* every match up to this is in it */
    bool more;
};

/* Fills @batch with those above @id, in bounded time. */
void values_find(struct value_batch *batch, struct looper *looper, struct span pattern,
                 uint64_t id);

/* How many values its looper had made before it. */
static inline uint64_t value_number(const struct message *value)
{
    return message_links(value)->value.rank.seq;
}
