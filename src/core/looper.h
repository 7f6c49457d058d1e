/* A named queue of messages and barriers, with all that is attached to it. turn.h makes it run. */
#pragma once
#include "core/handle.h"
#include "core/queue.h"
#include "core/settings.h"

enum origin {
    ORIGIN_PASSING, /* made by a request that needed it; it may be dropped to make room */
    ORIGIN_CREATED,
    ORIGIN_CONFIGURED,
};

enum copy_state {
    COPY_READY,
    COPY_BACKOFF,
    COPY_LEASED,
    COPY_DEAD,
    COPY_STATES,
};

struct looper {
    struct broker *broker;
    struct looper_settings settings;
    enum origin origin;
    bool quitting;
    bool exited;           /* it has lost its name, and is freeing its messages */
    bool idle_turn;        /* it has one to take */
    bool resting;          /* it has work, but found no memory for it */
    bool owing;            /* see broker_mark() */
    bool indexes_keys;     /* across topics, which few loopers ever need */
    size_t unindexed_keys; /* keyed messages that are not in that index */
    size_t frozen;         /* selections that are changing it; nothing goes out meanwhile */
    uint64_t arrears;      /* work that it may do before another long one starts */

    struct queue future, wall;
    struct queue due[2]; /* the ordinary ones, then the async ones */
    struct tree barriers, timers;
    struct tree ready_routes, ready_groups;
    struct list runnable;
    struct tree_node by_deadline;
    struct list eager_idlers, unannounced_holds, ended_groups, selections;

    struct node *root;
    struct route *spare_route;                       /* see route_release() */
    struct list topics, waiting_topics, idle_topics; /* each topic is on one of them */
    size_t topic_count;

    uint64_t messages, bytes, pending, waiting, durable;
    uint64_t copies[COPY_STATES];
    uint64_t unfinished; /* of the messages behind the last barrier */
    uint64_t posted, delivered, dropped;
    uint64_t quit_dropped;
    size_t handle_counts[HANDLE_KINDS];
    struct list handles[HANDLE_KINDS];

    uint64_t id;
    struct account *account; /* of its maker; NULL if that was the daemon */
    struct hash_entry by_name;
    struct list by_broker, vacant;
    uint8_t name_size;
    char name[];
};

struct looper *looper_find(struct broker *broker, struct span name);
/* Makes a looper in passing: it may quit, and has taken its first idle turn. One that the daemon
 * itself needs has no @account, and is never refused. */
int looper_new(struct looper **out, struct broker *broker, struct span name,
               struct account *account);
void looper_configure(struct looper *looper, enum origin origin,
                      const struct looper_settings *settings);
/* Frees a looper that holds nothing, telling no client. */
void looper_discard(struct looper *looper);

/* The two halves of that, for a looper that exits. */
void looper_unname(struct looper *looper);
void looper_free(struct looper *looper);

/* Returns 0 if the looper's limits leave room for that many more, or -ENOBUFS. */
int looper_admit(struct looper *looper, uint64_t messages, uint64_t bytes);

bool looper_is_idle(const struct looper *looper);
/* Whether it may be dropped to make room. */
bool looper_is_vacant(const struct looper *looper);
/* When its next message falls due, or NS_NEVER. */
int64_t looper_next_due(const struct looper *looper);

static inline struct span looper_name(const struct looper *looper)
{
    return (struct span){ looper->name, looper->name_size };
}

static inline bool looper_is_paused(const struct looper *looper)
{
    return looper->settings.paused || looper->handle_counts[HANDLE_HOLD];
}

/* Asks for a turn; every change to a looper does. It goes ahead of loopers that work through a
 * backlog, so that what a request causes follows it closely. */
static inline void looper_wake(struct looper *looper)
{
    if (!list_is_linked(&looper->runnable))
        list_prepend(&looper->broker->runnable, &looper->runnable);
}

/* Whether it will have a turn by @time_ns in any case. */
static inline bool looper_wakes_by(const struct looper *looper, int64_t time_ns)
{
    return tree_contains(&looper->broker->deadlines, &looper->by_deadline) &&
           looper->by_deadline.rank.time <= time_ns;
}

/* The first message of `wall` if its time has come, or NULL. */
static ALWAYS_INLINE struct message *looper_due_at(const struct looper *looper)
{
    const struct broker *broker = looper->broker;
    struct message *first = queue_first(&looper->wall);
    return first && first->due_ns <= broker_to_wall(broker, broker->now_ns) ? first : NULL;
}

/* The same for `future`. */
static ALWAYS_INLINE struct message *looper_due_delayed(const struct looper *looper)
{
    struct message *first = queue_first(&looper->future);
    return first && first->due_ns <= looper->broker->now_ns ? first : NULL;
}

/* Timers of one deadline fire in the order in which they were armed. */
static inline void looper_arm(struct looper *looper, struct timer *timer, int64_t deadline_ns,
                              int (*fire)(struct timer *timer))
{
    timer->fire = fire;
    tree_put(&looper->timers, &timer->node, (struct rank){ deadline_ns, 0 });
    looper_wake(looper);
}

static inline void looper_disarm(struct looper *looper, struct timer *timer)
{
    tree_discard(&looper->timers, &timer->node);
}
