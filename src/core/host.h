/* What the core tells and asks the program around it. A callback may read through view.h, but make
 * no request. Pointers that it is given are valid for the call alone. */
#pragma once
#include "core/values.h"

/* What every `message` event has. */
struct envelope {
    uint64_t id;
    struct span to, body;
    int64_t when_wall_ns, due_ns;
    uint32_t uid;
    bool to_is_plain; /* ASCII, with no quote or backslash */
    bool is_bare;     /* its draft has nothing more, and no flag */
    bool is_durable;
    bool is_kept; /* it outlasts this delivery: groups have copies, or it is a retained value */
};

struct delivery {
    uint64_t sub;
    uint64_t lease; /* 0 for a plain copy */
    uint32_t attempt;
    bool retained; /* it is a value from before the subscription */
    const struct message *message;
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
        NOTICE_INTERRUPT, /* id (a lease), count (its message's id) */
        NOTICE_KINDS,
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
        TRACE_RETRY,
        TRACE_PURGE,
        TRACE_RESCHEDULE,
        TRACE_KINDS,
    } kind;
    const struct looper *looper;
    /* Each of the rest only where it is concerned. */
    const struct message *message;
    const struct copy *copy;
    const struct client *taker;
    const struct handle *barrier;
    enum outcome outcome;
    struct span reason, detail;
    struct span result; /* of an ack; it is for the history alone */
    bool release;
};

/* A change that a store has to follow. What has ended is freed after the call. */
enum change {
    CHANGE_MADE,     /* it is new, or its own fields or settings have changed */
    CHANGE_PROGRESS, /* of a message: its place, whether it is pending, or its copies */
    CHANGE_ENDED,    /* what a looper or group held ends too, and is reported over the next runs */
};

struct host {
    /* After an answer other than ROOM_READY, the host calls client_wake() once it is that again. */
    enum room (*room)(struct client *client);
    void (*deliver)(struct client *client, const struct delivery *delivery);
    void (*notify)(struct client *client, const struct notice *notice);
    bool (*may_monitor)(const struct client *client, const struct looper *looper);
    void (*trace)(struct client *client, uint64_t sub, const struct trace *trace);
    /* Each trace of a looper that keeps a history. May be NULL. */
    void (*record)(struct broker *broker, const struct trace *trace);

    /* For messages with a `cron` @rule, in a @zone that may be empty; times are on the wall clock.
     * The first time after @after_ns, or NS_NEVER; and how many lie after it, up to @until_ns. */
    int64_t (*rule_next)(struct broker *broker, struct span rule, struct span zone,
                         int64_t after_ns);
    int64_t (*rule_count)(struct broker *broker, struct span rule, struct span zone,
                          int64_t after_ns, int64_t until_ns);

    /* Only for durable messages and detached barriers. */
    void (*message_changed)(struct broker *broker, const struct message *message,
                            enum change change);
    /* Only for those of durable messages; see memo_draft(). May be NULL. */
    void (*memo_changed)(struct broker *broker, const struct looper *looper,
                         const struct memo *memo, enum change change);
    void (*looper_changed)(struct broker *broker, const struct looper *looper, enum change change);
    void (*group_changed)(struct broker *broker, const struct group *group, enum change change);
    void (*barrier_changed)(struct broker *broker, const struct handle *barrier,
                            enum change change);

    void (*barrier_lingers)(struct broker *broker, const struct handle *barrier);
    void (*copy_died)(struct broker *broker, const struct copy *copy);
    /* The host lets go of the watch's descriptor. */
    void (*watch_ended)(struct broker *broker, const struct handle *watch);
    /* A post of @bytes is past the credit of broker_grant(). Returns whether it may be made all the
     * same; if not, @refusal says why. */
    bool (*extend_credit)(struct broker *broker, uint64_t bytes, struct refusal *refusal);
};
