/* A barrier holds the ordinary messages that rank behind it. */
#pragma once
#include "core/looper/handle.h"
#include "core/looper/looper.h"

struct barrier {
    struct handle handle;
    struct tree_node by_rank;
    struct timer timeout;
    uint64_t unfinished; /* of the messages between the barrier before it and itself */
    bool notify, reached, warned;
    uint8_t label_size;
    char label[];
};

/* Puts back a detached one of an earlier run, before its looper has messages. @handle gives its id,
 * looper, account and pid. Returns 0 or -ENOMEM. */
int barrier_reinstate(const struct handle *handle, struct span label, int64_t time_ns,
                      int64_t deadline_ns);

/* The count that an unfinished message of @rank belongs to. */
uint64_t *barrier_stretch(struct looper *looper, struct rank rank);
/* Reports the first barrier if it has been reached, or has held a message for too long. Returns
 * when it will have, or NS_NEVER. */
int64_t barriers_report(struct looper *looper);

static inline struct barrier *barrier_of(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct barrier, handle);
}

static inline void barrier_changed(const struct barrier *barrier, enum change change)
{
    struct broker *broker = handle_broker(&barrier->handle);

    if (barrier->handle.detached)
        broker->host->barrier_changed(broker, &barrier->handle, change);
}

static inline struct barrier *barrier_first(const struct looper *looper)
{
    return TREE_FIRST(&looper->barriers, struct barrier, by_rank);
}

/* The barrier that holds @message once it is due, or NULL. */
static inline struct barrier *barrier_holding(const struct looper *looper,
                                              const struct message *message, struct rank rank)
{
    struct barrier *first = barrier_first(looper);
    bool held =
        first && !(message->flags & MESSAGE_ASYNC) && rank_before(first->by_rank.rank, rank);
    return held ? first : NULL;
}

static inline struct span barrier_label(const struct barrier *barrier)
{
    return (struct span){ barrier->label, barrier->label_size };
}

/* When it lifts by itself, or NS_NEVER. */
static inline int64_t barrier_deadline(const struct barrier *barrier)
{
    return barrier->timeout.fire ? timer_deadline(&barrier->timeout) : NS_NEVER;
}
