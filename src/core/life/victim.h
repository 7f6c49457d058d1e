/* Making room in a looper that has `when_full = drop_oldest`.
 *
 * Its due messages are spread over many queues, so once it has been full it keeps their ids in the
 * order in which they fell due. Such a list is a cache: it is not told of what ends, and is thrown
 * away when most of it is stale. */
#pragma once
#include "base/buffer.h"
#include "core/routing/position.h"

struct victim {
    int64_t due_ns; /* so that one that has been moved since is not taken for old */
    uint64_t id;
};

/* A list of one user's, or of all. It is from malloc(). */
struct victims {
    struct list by_looper;
    uint32_t uid;
    bool own_only;
    struct buffer entries;
};

struct eviction {
    struct looper *looper;
    uint64_t messages, bytes; /* to be freed; both are 0 if there is nothing to do */
    uint32_t uid;
    bool own_only;                /* no other user's may go */
    const struct message *spared; /* or NULL */
    struct span spared_tag;
    uint64_t own_bytes; /* set by eviction_plan(): how much of it is that user's */
};

/* Returns 0 if enough can be dropped, -ENOBUFS or -ENOMEM. It drops nothing. */
int eviction_plan(struct eviction *eviction);
/* Drops what the plan found. */
void eviction_run(struct eviction *eviction);

/* @message has fallen due, or has come to be one that may be dropped. */
void victims_note(const struct message *message);
void victims_forget(struct looper *looper);
