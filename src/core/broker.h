/* The root of the core: every looper, the time, and who is owed a turn.
 *
 * The core is pure. The host sets the time, makes requests through the other headers of this
 * folder, and calls broker_run(), which is when messages go out. A request that fails has changed
 * nothing. Any request that allocates may return -ENOMEM, and any that adds something -ENOBUFS,
 * with the limit in broker.refusal. */
#pragma once
#include "base/hash.h"
#include "base/nanos.h"
#include "base/pool.h"
#include "base/tree.h"
#include "core/account.h"
#include "core/host.h"

struct broker {
    const struct host *host;
    struct limits limits;
    int64_t barrier_warning_ns;
    /* In a looper with more leases, those of a member that ends go in its next turns. The host
     * has the requests that could tell wait while chores_are_left(). */
    uint64_t leases_at_once;
    uint64_t seed; /* of the hashes of whatever clients name */

    int64_t now_ns;         /* on the boot clock, like every time here but a `wall_ns` */
    int64_t wall_offset_ns; /* wall clock minus boot clock */
    bool stopping;          /* nothing goes out, and failed leases are not counted */

    /* Messages, barriers, loopers and groups. It is also the sequence that breaks ties in time. */
    uint64_t next_id;
    uint64_t next_handle_id; /* whatever ends with the daemon */
    uint64_t walks;          /* of tries, begun for routes and selections */

    struct hash loopers, topics, nodes, groups; /* by name */
    struct hash messages, handles, leases;      /* by id */
    struct hash labels;                         /* an index of messages by key, tag and what */
    struct hash namesakes;                      /* see trie.h */
    struct hash monitor_index;
    struct hash accounts; /* by uid */
    struct list all_loopers, all_accounts, monitors;
    struct list short_accounts; /* see struct shortage */
    struct list claims;         /* clients that are in the middle of route_prepare() */
    struct list idle_topics;    /* empty, but kept for the next post; the oldest first */
    size_t idle_topic_bytes;
    /* What was last looked up, as the next request is likely to want the same. */
    struct looper *recent_looper;
    struct topic *recent_topic;
    struct account *recent_account;
    const struct topic *matched_topic; /* NULL once a route has come or gone */
    struct route *matched_routes;

    struct list runnable;  /* loopers that may have something to do now */
    struct tree deadlines; /* loopers, by when they next will */
    struct rank horizon;   /* of broker_mark() */
    uint64_t marks;        /* calls of that */
    size_t owing;          /* loopers that have yet to get there */

    uint64_t work;   /* counts steps and copies, for the host to share out its time by */
    uint64_t bytes;  /* charged to all accounts */
    uint64_t leased; /* copies */
    int64_t credit;  /* what may be charged before the host is asked whether it has the room */
    bool cramped;    /* it has none, so groups that are behind get no more copies */
    struct refusal refusal;
    struct pool pool; /* for messages, their progress and their copies */
};

/* Starts with no limits. @broker must not be moved afterwards. */
void broker_init(struct broker *broker, const struct host *host, uint64_t seed, int64_t now_ns,
                 int64_t wall_offset_ns);
/* Drops all that is left, and reports that as changes. Every client must have been deinitialised.
 */
void broker_deinit(struct broker *broker);

/* Moves time forward. */
void broker_set_time(struct broker *broker, int64_t now_ns);
/* The same, when the wall clock has been set since the last call. */
void broker_step_wall(struct broker *broker, int64_t now_ns, int64_t wall_offset_ns);

/* Gives the loopers turns until they are done or about @budget of work is spent. */
void broker_run(struct broker *broker, uint64_t budget);
/* When there will be more to do, apart from what broker_is_busy() says; or NS_NEVER. */
int64_t broker_deadline(const struct broker *broker);

/* Starts to track what could go out now: broker_is_settled() is true once all of that has. */
void broker_mark(struct broker *broker);

static inline bool broker_is_settled(const struct broker *broker)
{
    return broker->owing == 0;
}

bool broker_is_busy(const struct broker *broker);

static inline int64_t broker_to_wall(const struct broker *broker, int64_t boot_ns)
{
    return ns_add(boot_ns, broker->wall_offset_ns);
}

/* Whether a wall clock that reads @wall_ns has yet to be told the time: it is before 2020. */
static inline bool wall_is_unset(int64_t wall_ns)
{
    return wall_ns < INT64_C(1577836800) * NS_PER_SEC;
}

static inline void broker_changed(struct broker *broker, enum change change, const void *object)
{
    broker->host->changed(broker, change, object);
}
