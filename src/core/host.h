/* What the core tells and asks the program around it. No callback may call back into the core,
 * except to read. Pointers that it is given are valid for the call alone. */
#pragma once
#include <stdint.h>

#include "base/span.h"

struct barrier;
struct broker;
struct client;
struct copy;
struct looper;
struct message;
struct subscription;
struct watch;

/* How much more output a client can take. */
enum room {
    ROOM_NONE,   /* it misses plain copies */
    ROOM_BEHIND, /* it gets a copy of what goes out to others, but is no reason to send */
    ROOM_READY,
};

/* How a message ended. Where its copies ended differently, the first of these counts. */
enum outcome {
    OUTCOME_DEAD,
    OUTCOME_ACKED,
    OUTCOME_DELIVERED,
    OUTCOME_REMOVED,
    OUTCOME_REPLACED,
    OUTCOME_EXPIRED,
    OUTCOME_DROPPED,
};

/* An event other than a message. */
struct notice {
    enum notice_kind {
        NOTICE_GAP,       /* id (a subscription), count */
        NOTICE_DONE,      /* id (a message), outcome, text (the result or the reason) */
        NOTICE_REACHED,   /* id (a barrier) */
        NOTICE_LIFTED,    /* id (a barrier), text (the reason) */
        NOTICE_IDLE,      /* id (a handler), looper */
        NOTICE_PAUSED,    /* looper */
        NOTICE_QUIT,      /* looper, count */
        NOTICE_UNGROUPED, /* id (a subscription), looper, text (the group) */
    } kind;
    uint64_t id, count;
    const struct looper *looper;
    enum outcome outcome;
    struct span text;
};

/* What a monitor is shown. */
struct trace {
    enum trace_kind {
        TRACE_POST,
        TRACE_DELIVER,
        TRACE_REMOVE,
        TRACE_EXPIRE,
        TRACE_ACK,
        TRACE_NACK,
        TRACE_DEAD,
        TRACE_BARRIER,
        TRACE_UNBARRIER,
        TRACE_QUIT,
    } kind;
    const struct looper *looper;
    /* Each of the rest only where it is concerned. */
    const struct message *message;
    const struct copy *copy;
    const struct client *taker;
    const struct barrier *barrier;
    enum outcome outcome;
    struct span reason;
};

/* A change that a store has to follow. Of messages only the durable ones are reported, and of
 * barriers the detached ones. An object that has ended is freed after the call. */
enum change {
    CHANGE_MESSAGE,          /* struct message: new, made durable, or given a new body */
    CHANGE_MESSAGE_PROGRESS, /* struct message: its place, `pending` or its copies changed */
    CHANGE_MESSAGE_ENDED,
    CHANGE_LOOPER,       /* struct looper: new, or its settings, origin or `quitting` changed */
    CHANGE_LOOPER_ENDED, /* all that it holds ends too, and is reported over the next runs */
    CHANGE_GROUP,        /* struct group: new, or its settings changed */
    CHANGE_GROUP_ENDED,  /* its copies end too, and are reported over the next runs */
    CHANGE_BARRIER,      /* struct barrier */
    CHANGE_BARRIER_ENDED,
};

struct host {
    /* After an answer other than ROOM_READY, the host calls client_wake() once it is that again. */
    enum room (*room)(struct client *client);
    /* @lease is NULL for a plain copy. */
    void (*deliver)(const struct subscription *subscription, const struct message *message,
                    const struct copy *lease);
    void (*notify)(struct client *client, const struct notice *notice);
    bool (*may_monitor)(const struct client *client, const struct looper *looper);
    void (*trace)(const struct subscription *monitor, const struct trace *trace);
    void (*changed)(struct broker *broker, enum change change, const void *object);
    void (*barrier_lingers)(const struct barrier *barrier);
    void (*copy_died)(const struct copy *copy);
    /* The host lets go of the watch's descriptor. */
    void (*watch_ended)(const struct watch *watch);
    /* A post of @bytes is past broker.credit. Returns 0, or refuses it with limit_check(). */
    int (*extend_credit)(struct broker *broker, uint64_t bytes);
};
