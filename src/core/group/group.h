/* A work queue: it takes a copy of each matching message and leases it to one member at a time.
 * flow/membership.c makes and ends groups and members. */
#pragma once
#include "base/buffer.h"
#include "core/routing/route.h"

/* See rate.h. */
struct rate {
    struct buffer starts; /* little-endian int64_t, the oldest first */
    struct timer reopening;
};

struct group {
    struct handle handle;
    struct hash_entry by_name;
    struct group_settings settings;
    bool configured;
    struct route *route; /* NULL once it has ended */
    struct list by_route;

    /* Its copies; see lineup.h. */
    struct tree ready;    /* those that wait in no lane or lock */
    struct list others;   /* the rest */
    struct list unsorted; /* or here, until they have followed a change of max_per_topic */
    struct timer sorting;
    struct tree turns; /* lanes that have a copy which could start */
    uint64_t turns_begun;
    struct list lanes, locks;
    uint64_t copies[COPY_STATES];
    struct job_counts jobs;
    struct rate rate;
    struct tree_node by_readiness; /* in its looper's `ready_groups`, while it can start a lease */
    struct list shortages;         /* of routes that wait for it to catch up */

    struct list members;
    size_t member_count;   /* without the retired ones */
    struct list available; /* members with room in their windows, in the order of their turns */
    struct list departed;  /* members whose leases have yet to fail */
    struct timer chore;    /* of failing those; or once it has ended, of dropping its copies */

    uint16_t pattern_size;
    uint8_t name_size;
    char pattern[PATTERN_MAX];
    char name[];
};

struct member {
    struct handle handle;
    struct group *group;
    struct list by_group;
    struct list by_turn; /* in its group's `available` or `departed` */
    struct list leases;
    uint64_t window, leased;
    uint64_t remaining; /* leases until it retires; 0 for no end */
    int64_t lease_ns;
    bool retired; /* it has ended, but for the leases that it still holds */
};

/* Whether it has as many leases out as it or its looper allows. */
bool group_is_full(const struct group *group);
/* Follows a change that may have let it start a lease, or stopped it from doing so. */
void group_rerank(struct group *group);

/* Puts @member in line for a lease, if it has room for one. */
void member_offer(struct member *member);
/* It gets no more leases, and is freed when it holds none. */
void member_retire(struct member *member);
/* Follows the end of one of its leases. May free it. The caller ranks its group again. */
void member_lease_ended(struct member *member);
/* It must hold no lease. */
void member_free(struct member *member);

/* The rank in its looper's `ready_groups` of one that takes in all that is due before it lends. */
#define RANK_CHOOSY ((struct rank){ INT64_MAX, 0 })

static inline bool group_is_choosy(const struct group *group)
{
    return group->settings.max_per_topic || group->handle.looper->prioritised;
}

static inline struct group *group_of(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct group, handle);
}

static inline struct member *member_of(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct member, handle);
}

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
