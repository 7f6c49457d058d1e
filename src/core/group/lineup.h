/* Which ready copy a group lends next. Each waits in one line:
 *
 * - its group's `ready`, by `front`, priority and the looper's order;
 * - with max_per_topic, a line of its topic's lane instead, and the lanes take turns;
 * - its key's lock, while a lease is out that it may not run beside. */
#pragma once
#include "core/group/copy.h"

/* A group's copies of one topic. */
struct lane {
    struct hash_entry by_topic;
    struct list by_group;
    struct group *group;
    const struct topic *topic;
    uint64_t copies, under_way;
    struct tree fresh, started; /* the ready ones that need a slot, and those that have one */
    struct tree_node turn;      /* by its next copy's level, and then by how long it has waited */
};

/* Stands for a group, an address, a key and a user. Those copies have it that are exclusive, or
 * that could come to run beside one that is. */
struct lock {
    struct hash_entry by_key;
    struct list by_group;
    uint64_t copies;
    uint64_t leases, exclusive_leases;
    struct tree waiting;
    struct copy *heir; /* the one that has been let out of `waiting`, while it is ready */
};

/* Gives a new copy the lane and the lock that it needs. Returns 0 or -ENOMEM. */
int lineup_join(struct copy *copy);
/* The most that those count for, against the limits on memory. */
size_t lineup_bytes(const struct group *group, const struct message *message);
/* Lets go of them, after lineup_leave(). */
void lineup_part(struct copy *copy);
/* These follow and precede each change of a copy's state. */
void lineup_enter(struct copy *copy);
void lineup_leave(struct copy *copy);
/* Says whether it is under way, and so has a slot of its topic. Only between those two. */
void lineup_set_started(struct copy *copy, bool started);

/* The next copy has to be cleared before it is lent. Returns 0; -EBUSY if it turns out to have to
 * wait for its lock; or -ENOMEM. */
int lineup_clear(struct copy *copy);
/* Has the new, exclusive @copy wait for the lease @earlier of its group. */
void lineup_wait_for(struct copy *copy, struct copy *earlier);
/* Follows a change of max_per_topic, as a chore. */
void lineup_resort(struct group *group);

/* A place in its group's `ready` that is between the level of @copy and the next. */
struct rank lineup_next_level(const struct copy *copy);
struct copy *lane_next(const struct lane *lane);

static inline struct copy *line_first(const struct tree *line)
{
    return TREE_FIRST(line, struct copy, timer.node);
}

/* NULL if no copy could start. */
static inline struct copy *lineup_next(const struct group *group)
{
    if (!group->settings.max_per_topic)
        return line_first(&group->ready);
    return group->turns.first ? lane_next(TREE_FIRST(&group->turns, struct lane, turn)) : NULL;
}
