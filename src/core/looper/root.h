/* What all loopers share. The host knows this struct only by name; core/broker.h is its face. */
#pragma once
#include "base/pool.h"
#include "core/looper/account.h"
#include "core/looper/trie.h"

/* Which loopers are owed a turn, and when; see flow/turn.h. */
struct agenda {
    struct list runnable;  /* loopers that may have something to do now */
    struct tree deadlines; /* the others, by when they next will */
    struct rank horizon;   /* of the last broker_mark() */
    uint64_t marks;        /* calls of that */
    size_t owing;          /* loopers that have yet to get there */
};

/* See routing/topic.h. */
struct topic_table {
    struct hash by_address;
    struct list idle; /* empty, but kept for the next post; the oldest first */
    size_t idle_bytes;
};

struct broker {
    const struct host *host;
    void *owner;
    uint64_t seed; /* of the hashes of whatever clients name */
    int64_t barrier_warning_ns;
    struct looper_settings defaults;
    /* When a member ends in a looper that has more leases out than this, its own fail as a chore
     * instead of at once. */
    uint64_t leases_at_once;

    int64_t now_ns;
    int64_t wall_offset_ns; /* wall clock minus boot clock */
    bool stopping;
    uint64_t work;
    uint64_t leased; /* copies */

    /* Messages, barriers, loopers and groups. It is also the sequence that breaks ties in time. */
    uint64_t next_id;
    uint64_t next_handle_id; /* whatever ends with the daemon */

    struct ledger ledger;
    struct agenda agenda;
    struct forest forest;
    struct topic_table topics;
    struct hash loopers, groups;           /* by name */
    struct hash messages, handles, leases; /* by id */
    struct hash catalog;                   /* see routing/catalog.h */
    struct hash monitor_index;             /* by the name of their looper */
    struct hash lanes, locks;              /* see group/lineup.h */
    struct hash tallies;                   /* see life/tally.h */
    struct hash memos, memo_keys;          /* see life/memo.h */
    struct list all_loopers, monitors;
    struct list claims; /* clients that are in the middle of route_prepare() */
    struct pool pool;   /* for messages, their progress and their copies */
};

static inline int64_t to_wall(const struct broker *broker, int64_t boot_ns)
{
    return ns_add(boot_ns, broker->wall_offset_ns);
}

static inline int64_t broker_wall_now(const struct broker *broker)
{
    return to_wall(broker, broker->now_ns);
}

static inline int64_t to_boot(const struct broker *broker, int64_t wall_ns)
{
    return wall_ns == NS_NEVER ? NS_NEVER : ns_add(wall_ns, -broker->wall_offset_ns);
}
