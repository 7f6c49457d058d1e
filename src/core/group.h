/* A work queue: it takes a copy of each matching message and leases it to one member at a time. */
#pragma once
#include "base/address.h"
#include "core/looper.h"
#include "core/subscription.h"

#define GROUP_NAME_MAX 255

struct group {
    struct handle handle;
    struct hash_entry by_name;
    struct group_settings settings;
    bool configured;
    struct route *route;  /* NULL once it has ended */
    struct list by_route; /* or, once it has ended, in its looper's `ended_groups` */
    struct tree ready;    /* copies, in the looper's order */
    struct list others;   /* the rest of its copies */
    uint64_t copies[COPY_STATES];
    struct list members;
    size_t member_count;   /* without the retired ones */
    struct list available; /* members with room in their windows, in the order of their turns */
    struct tree_node by_readiness;
    struct list shortages; /* of routes that wait for it to catch up */
    struct list departed;  /* members whose leases have yet to fail */
    struct timer failing;  /* the chore of that */
    uint16_t pattern_size;
    uint8_t name_size;
    char pattern[PATTERN_MAX];
    char name[];
};

struct group *group_find(const struct looper *looper, struct span name);
/* Makes a group, charged to @account. @pattern is written out. A @configured one is never refused
 * for the account's limits. */
int group_new(struct group **out, struct looper *looper, struct account *account, struct span name,
              struct span pattern, const struct group_settings *settings, bool configured);
void group_configure(struct group *group, const struct group_settings *settings, bool configured);
/* Gives it another pattern. It keeps its copies and its members. */
int group_reroute(struct group *group, struct span pattern);
/* Ends it and tells its members, but for @asker's. Returns how many copies it drops; most go over
 * its looper's next turns, and so do the members that hold them. */
uint64_t group_remove(struct group *group, const struct client *asker);

/* Follows a change that may have let it start a lease, or stopped it from doing so. */
void group_rerank(struct group *group);
/* Steps of a looper's turn; they return 0 or -ENOMEM. The first is for a group in `ready_groups`,
 * the second for one in `ended_groups`. */
int group_lease_next(struct group *group);
int group_reap(struct group *group);

struct member_options {
    uint64_t window, count; /* count is 0 for no end */
    int64_t lease_ns;
};

int member_new(struct subscription **out, struct group *group, struct client *client,
               const struct member_options *options);
/* It gets no more leases, and is freed when it holds none. */
void member_retire(struct subscription *member);
/* Follows the end of one of its leases. May free it. */
void member_lease_ended(struct subscription *member);

static inline uint64_t group_copy_count(const struct group *group)
{
    return group->copies[COPY_READY] + group->copies[COPY_BACKOFF] + group->copies[COPY_LEASED] +
           group->copies[COPY_DEAD];
}

static inline struct span group_name(const struct group *group)
{
    return (struct span){ group->name, group->name_size };
}

static inline struct span group_pattern(const struct group *group)
{
    return (struct span){ group->pattern, group->pattern_size };
}
