/* Making room in a looper that has `when_full = drop_oldest`.
 *
 * Its due messages are spread over many queues, so once it has been full it keeps their ids in a
 * heap, by age. That is a cache: it is not told of what ends, and is made again when most of it is
 * stale. A message that may not be dropped leaves it, and comes back by victims_note(). A queue or
 * a tree would need room in every message of every looper, and work as each of them ends. */
#pragma once
#include "core/routing/position.h"

struct eviction {
    struct looper *looper;
    uint64_t messages, bytes; /* to be freed; both are 0 if there is nothing to do */
    uint32_t uid;
    bool own_only;                /* no other user's may go */
    const struct message *spared; /* or NULL */
    struct span spared_tag;
    /* Set by eviction_plan(). */
    struct victims *victims;
    uint64_t own_bytes; /* how much of it is that user's */
};

/* Returns 0 if enough can be dropped, -ENOBUFS or -ENOMEM. It drops nothing. */
int eviction_plan(struct eviction *eviction);
/* Drops what the plan found. Returns whether any of it was durable. */
bool eviction_run(struct eviction *eviction);

void victims_add(const struct message *message);
/* The messages with some tag no longer block another. */
void victims_unblock(struct looper *looper);
void victims_forget(struct looper *looper);

/* @message has fallen due, or may have come to be one that can be dropped. */
static inline void victims_note(const struct message *message)
{
    if (!list_is_empty(&message->topic->looper->victims))
        victims_add(message);
}
