/* A named queue of messages and barriers, with all that is attached to it. flow/turn.h makes it
 * run, and flow/exit.h ends it. */
#pragma once
#include "core/looper/root.h"
#include "core/message/queue.h"
#include "core/request.h"
#include "core/view.h"

/* The deadline of a chore: a timer that is always due, so that its looper does it, a step at a
 * time, before anything else. */
#define CHORE_DEADLINE_NS INT64_MIN

/* Its part of the catalog and its cursors; see routing/. */
struct finding {
    struct list cursors;
    size_t frozen;         /* cursors that are changing it; nothing goes out meanwhile */
    uint64_t arrears;      /* work that it may do before another long one starts */
    bool indexes_keys;     /* across topics, which few loopers ever need */
    size_t unindexed_keys; /* keyed messages that are not in that index */
};

/* Its topics, and the patterns of its takers; see routing/. */
struct routing {
    struct node *root;
    uint64_t changes;                                /* counts routes that have come or gone */
    struct tree ready;                               /* routes, by their first waiting message */
    struct route *spare;                             /* see route_release() */
    struct list topics, waiting_topics, idle_topics; /* each topic is on one of them */
    size_t topic_count;
};

/* Its retained values; see routing/value.h. */
struct values {
    struct tree by_id;
    uint64_t made;         /* so far */
    struct list waiting;   /* messages that are to become values, and wait for a taker's room */
    struct list unchecked; /* those of them whose last taker may have left */
    struct list replays;   /* subscriptions that are owed values, and may have room for them */
};

/* See life/tally.h. */
struct tallying {
    bool begun, complete;
    struct list blocking; /* the tallies that have blocked messages */
};

/* See life/memo.h. */
struct memos {
    struct tree by_expiry; /* those of finished messages */
    struct timer timer;
};

struct looper {
    struct broker *broker;
    struct looper_settings settings; /* in force: `own_settings`, with the defaults applied */
    enum origin origin;
    bool quitting;
    bool bequeathing;  /* it may have `bequests`. Beside `quitting`, a post tests both at once */
    bool withheld;     /* see restore_withhold() */
    bool exited;       /* it has lost its name, and is freeing its messages */
    bool idle_turn;    /* it has one to take */
    bool resting;      /* it has work, but found no memory for it */
    bool owing;        /* see broker_mark() */
    bool owing_chores; /* and also what comes of the chores that it had then */

    struct queue future, wall;
    struct queue due[2]; /* the ordinary ones, then the async ones */
    struct tree barriers, timers;
    struct tree ready_groups;
    struct list runnable;
    struct tree_node by_deadline;
    struct list eager_idlers, unannounced_holds;
    struct routing routing;
    struct finding finding;
    struct values values;
    struct tallying tallying;
    struct memos memos;
    struct list victims;  /* see life/victim.h */
    struct list bequests; /* these two are flow/estate.h's */
    struct timer settling;
    uint64_t prioritised, crons; /* messages */

    struct looper_counts counts;
    uint64_t unfinished; /* of the messages behind the last barrier */
    uint64_t quit_dropped;
    size_t handle_counts[HANDLE_KINDS];
    struct list handles[HANDLE_KINDS];

    uint64_t id;
    struct looper_settings own_settings;
    struct account *account; /* of its maker; NULL if that was the daemon */
    struct hash_entry by_name;
    struct list by_broker, vacant;
    uint8_t name_size;
    char name[];
};

uint64_t looper_max_messages(const struct looper *looper);
uint64_t looper_max_bytes(const struct looper *looper);
/* Returns 0 if the looper's limits leave room for that many more, or -ENOBUFS. */
int looper_admit(struct looper *looper, uint64_t messages, uint64_t bytes);

bool looper_is_idle(const struct looper *looper);
/* Whether it may be dropped to make room. */
bool looper_is_vacant(const struct looper *looper);
/* When its next message falls due, or NS_NEVER. */
int64_t looper_next_due(const struct looper *looper);

/* For a table that all loopers share: the hash of a name that is @looper's own. */
static inline uint64_t looper_hash(const struct looper *looper, struct span name)
{
    return hash_bytes(name, hash_mix(looper->broker->seed ^ (uintptr_t)looper));
}

static inline void looper_changed(struct looper *looper, enum change change)
{
    looper->broker->host->looper_changed(looper->broker, looper, change);
}

static inline bool looper_is_paused(const struct looper *looper)
{
    return looper->settings.paused || looper->withheld || looper->handle_counts[HANDLE_HOLD];
}

/* Asks for a turn; every change to a looper does. It goes ahead of loopers that work through a
 * backlog, so that what a request causes follows it closely. */
static inline void looper_wake(struct looper *looper)
{
    if (!list_is_linked(&looper->runnable))
        list_prepend(&looper->broker->agenda.runnable, &looper->runnable);
}

/* Whether it will have a turn by @time_ns in any case. */
static inline bool looper_wakes_by(const struct looper *looper, int64_t time_ns)
{
    return tree_contains(&looper->broker->agenda.deadlines, &looper->by_deadline) &&
           looper->by_deadline.rank.time <= time_ns;
}

/* The first message of `wall` if its time has come, or NULL. */
static ALWAYS_INLINE struct message *looper_due_at(const struct looper *looper)
{
    const struct broker *broker = looper->broker;
    struct message *first = queue_first(&looper->wall);
    return first && first->due_ns <= broker_wall_now(broker) ? first : NULL;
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

/* @step is called until it disarms @timer. */
static inline void chore_add(struct looper *looper, struct timer *timer,
                             int (*step)(struct timer *timer))
{
    looper_arm(looper, timer, CHORE_DEADLINE_NS, step);
}

static inline bool chores_are_left(const struct looper *looper)
{
    return looper->timers.first && looper->timers.first->rank.time == CHORE_DEADLINE_NS;
}
