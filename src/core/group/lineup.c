#include "core/group/lineup.h"

#include <errno.h>

#include "core/group/progress.h"
#include "core/group/rate.h"

/* A rank in `ready` is 9 bits of level, 64 of time and 55 of sequence, which holds any id. */
#define SEQ_BITS 55
#define SEQ_MASK ((UINT64_C(1) << SEQ_BITS) - 1)

/* Lower levels go first: from -256 for `front` messages, and from 0 for the rest. */
static int64_t level_of(const struct message *message)
{
    return (message->flags & MESSAGE_FRONT ? -129 : 127) - message_term(message, TERM_PRIORITY);
}

static struct rank ready_rank(const struct message *message)
{
    const struct rank rank = message_rank(message);
    const uint64_t time = (uint64_t)rank.time - (uint64_t)INT64_MIN;

    return (struct rank){ level_of(message) * (INT64_C(1) << SEQ_BITS) +
                              (int64_t)(time >> (64 - SEQ_BITS)),
                          (time & UINT64_MAX >> SEQ_BITS) << SEQ_BITS | (rank.seq & SEQ_MASK) };
}

struct rank lineup_next_level(const struct copy *copy)
{
    return (struct rank){ level_of(copy->message) * (INT64_C(1) << SEQ_BITS) + (int64_t)SEQ_MASK,
                          UINT64_MAX };
}

/* Lanes */

static bool has_free_slot(const struct lane *lane)
{
    return lane->under_way < (uint64_t)lane->group->settings.max_per_topic;
}

struct copy *lane_next(const struct lane *lane)
{
    const bool fresh = has_free_slot(lane) &&
                       rank_before(tree_first_rank(&lane->fresh), tree_first_rank(&lane->started));
    return line_first(fresh ? &lane->fresh : &lane->started);
}

static void lane_rerank(struct lane *lane)
{
    struct group *group = lane->group;
    const struct copy *next = lane_next(lane);

    if (!next)
        tree_discard(&group->turns, &lane->turn);
    else if (!tree_contains(&group->turns, &lane->turn))
        tree_put(&group->turns, &lane->turn,
                 (struct rank){ level_of(next->message), group->turns_begun++ });
    else if (level_of(next->message) != lane->turn.rank.time)
        tree_put(&group->turns, &lane->turn,
                 (struct rank){ level_of(next->message), lane->turn.rank.seq });
}

static struct lane *lane_obtain(struct group *group, const struct topic *topic)
{
    struct broker *broker = group->handle.looper->broker;
    const uint64_t hash = hash_mix(topic->by_address.hash ^ (uintptr_t)group);

    HASH_FOR_EACH(lane, &broker->lanes, hash, struct lane, by_topic.node)
        if (lane->group == group && lane->topic == topic)
            return lane;

    struct lane *lane = pool_alloc(&broker->pool, sizeof(*lane));
    if (!lane)
        return NULL;
    *lane = (struct lane){ .by_topic.hash = hash, .group = group, .topic = topic };
    hash_add(&broker->lanes, &lane->by_topic.node, hash);
    list_append(&group->lanes, &lane->by_group);
    account_charge(group->handle.account, sizeof(*lane));
    return lane;
}

static NOINLINE int lane_join(struct copy *copy)
{
    if (!(copy->lane = lane_obtain(copy->group, copy->message->topic)))
        return -ENOMEM;
    copy->lane->copies++;
    copy->lane->under_way += copy->started;
    return 0;
}

static NOINLINE void lane_part(struct copy *copy)
{
    struct broker *broker = copy_looper(copy)->broker;
    struct lane *lane = copy->lane;

    lineup_set_started(copy, false);
    if (--lane->copies)
        return;
    hash_remove(&broker->lanes, &lane->by_topic.node, lane->by_topic.hash);
    list_unlink(&lane->by_group);
    account_refund(copy->group->handle.account, sizeof(*lane));
    pool_free(&broker->pool, lane, sizeof(*lane));
}

void lineup_set_started(struct copy *copy, bool started)
{
    struct lane *lane = copy->lane;

    if (lane) {
        lane->under_way = lane->under_way - copy->started + started;
        if (started) /* it has had its turn */
            tree_discard(&copy->group->turns, &lane->turn);
        lane_rerank(lane);
    }
    copy->started = started;
}

/* Locks. One is known by its hash alone: a collision only makes two jobs wait for each other. */

static bool is_exclusive(const struct copy *copy)
{
    return message_has(copy->message, TERM_EXCLUSIVE);
}

static uint64_t lock_hash(const struct copy *copy)
{
    const struct message *message = copy->message;

    return hash_bytes(message_key(message),
                      hash_mix(hash_mix(message->topic->by_address.hash ^ (uintptr_t)copy->group) +
                               message->uid));
}

static struct lock *lock_find(const struct copy *copy)
{
    const uint64_t hash = lock_hash(copy);

    HASH_FOR_EACH(lock, &copy_looper(copy)->broker->locks, hash, struct lock, by_key.node)
        if (lock->by_key.hash == hash)
            return lock;
    return NULL;
}

static void lock_take(struct copy *copy, struct lock *lock)
{
    copy->lock = lock;
    lock->copies++;
    progress_charge(copy->message, sizeof(*lock));
}

static NOINLINE int lock_join(struct copy *copy)
{
    struct broker *broker = copy_looper(copy)->broker;
    struct lock *lock = lock_find(copy);

    if (!lock) {
        if (!(lock = pool_alloc(&broker->pool, sizeof(*lock))))
            return -ENOMEM;
        *lock = (struct lock){ .by_key.hash = lock_hash(copy) };
        hash_add(&broker->locks, &lock->by_key.node, lock->by_key.hash);
        list_append(&copy->group->locks, &lock->by_group);
    }
    lock_take(copy, lock);
    return 0;
}

static NOINLINE void lock_part(struct copy *copy)
{
    struct broker *broker = copy_looper(copy)->broker;
    struct lock *lock = copy->lock;

    progress_refund(copy->message, sizeof(*lock));
    if (--lock->copies)
        return;
    hash_remove(&broker->locks, &lock->by_key.node, lock->by_key.hash);
    list_unlink(&lock->by_group);
    pool_free(&broker->pool, lock, sizeof(*lock));
}

static bool locks_out(const struct lock *lock, const struct copy *copy)
{
    return lock && (is_exclusive(copy) ? lock->leases : lock->exclusive_leases);
}

/* Lines */

static int sort_next(struct timer *timer);

static void enqueue(struct copy *copy)
{
    struct group *group = copy->group;
    struct tree_node *node = &copy->timer.node;

    if (locks_out(copy->lock, copy)) {
        copy->line = LINE_LOCK;
        tree_put(&copy->lock->waiting, node, ready_rank(copy->message));
    } else if (group->settings.max_per_topic && copy->lane) {
        copy->line = copy->started ? LINE_STARTED : LINE_FRESH;
        tree_put(copy->started ? &copy->lane->started : &copy->lane->fresh, node,
                 message_rank(copy->message));
        lane_rerank(copy->lane);
    } else {
        copy->line = LINE_GROUP;
        tree_put(&group->ready, node, ready_rank(copy->message));
    }
}

static void dequeue(struct copy *copy)
{
    struct tree_node *node = &copy->timer.node;

    if (copy->line == LINE_GROUP) {
        tree_remove(&copy->group->ready, node);
    } else if (copy->line == LINE_LOCK) {
        tree_remove(&copy->lock->waiting, node);
    } else {
        tree_remove(copy->line == LINE_STARTED ? &copy->lane->started : &copy->lane->fresh, node);
        lane_rerank(copy->lane);
    }
    copy->line = LINE_NONE;
}

/* Puts it in its line if it is ready, and on its list. */
static void file(struct copy *copy)
{
    struct group *group = copy->group;
    const bool lacks_lane = group->settings.max_per_topic && !copy->lane && group->route;

    if (copy->state == COPY_READY)
        enqueue(copy);
    if (copy->line != LINE_GROUP)
        list_append(lacks_lane ? &group->unsorted : &group->others, &copy->by_group);
    if (lacks_lane)
        chore_add(group->handle.looper, &group->sorting, sort_next);
}

static void unfile(struct copy *copy)
{
    if (copy->line != LINE_GROUP)
        list_unlink(&copy->by_group);
    if (copy->line != LINE_NONE)
        dequeue(copy);
}

/* Only one at a time is let out, as the others would most likely have to go back. */
static NOINLINE void lock_leave(struct copy *copy)
{
    struct lock *lock = copy->lock;

    if (copy->state == COPY_LEASED) {
        lock->leases--;
        lock->exclusive_leases -= is_exclusive(copy);
    }
    if (lock->heir == copy)
        lock->heir = NULL;

    struct copy *first = line_first(&lock->waiting);
    if (first && !lock->heir && !locks_out(lock, first)) {
        lock->heir = first;
        unfile(first);
        file(first);
    }
}

static void lock_enter(const struct copy *copy)
{
    copy->lock->leases++;
    copy->lock->exclusive_leases += is_exclusive(copy);
}

void lineup_enter(struct copy *copy)
{
    file(copy);
    if (copy->lock && copy->state == COPY_LEASED)
        lock_enter(copy);
}

void lineup_leave(struct copy *copy)
{
    unfile(copy);
    if (copy->lock)
        lock_leave(copy);
}

size_t lineup_bytes(const struct group *group, const struct message *message)
{
    return (group->settings.max_per_topic ? sizeof(struct lane) : 0) +
           (message_has(message, TERM_EXCLUSIVE) ? sizeof(struct lock) : 0);
}

int lineup_join(struct copy *copy)
{
    int r = copy->group->settings.max_per_topic ? lane_join(copy) : 0;
    return r == 0 && is_exclusive(copy) ? lock_join(copy) : r;
}

void lineup_part(struct copy *copy)
{
    if (copy->lane)
        lane_part(copy);
    if (copy->lock)
        lock_part(copy);
}

/* Nothing but `retry` brings back a message that is older than an exclusive one. */
int lineup_clear(struct copy *copy)
{
    if (copy->retried && !copy->lock && copy->message->flags & MESSAGE_KEY && lock_join(copy) < 0)
        return -ENOMEM;
    if (!locks_out(copy->lock, copy))
        return 0;
    lineup_leave(copy);
    lineup_enter(copy);
    group_rerank(copy->group);
    return -EBUSY;
}

void lineup_wait_for(struct copy *copy, struct copy *earlier)
{
    if (!earlier->lock) {
        lock_take(earlier, copy->lock);
        lock_enter(earlier);
    }
    if (copy->line != LINE_LOCK)
        lineup_clear(copy);
}

static int sort_next(struct timer *timer)
{
    struct group *group = CONTAINER_OF(timer, struct group, sorting);
    const bool by_topic = group->settings.max_per_topic;
    struct copy *copy = LIST_FIRST(&group->unsorted, struct copy, by_group);

    if (!copy && !(copy = by_topic ? line_first(&group->ready) : NULL)) {
        looper_disarm(group->handle.looper, timer);
        group_rerank(group);
        return 0;
    }
    if (by_topic && !copy->lane && lane_join(copy) < 0)
        return -ENOMEM;
    if (by_topic && copy->line != LINE_GROUP) { /* so that its lane keeps its turn */
        list_unlink(&copy->by_group);
        list_append(&group->others, &copy->by_group);
        lane_rerank(copy->lane);
    } else {
        unfile(copy);
        file(copy);
    }
    return 0;
}

void lineup_resort(struct group *group)
{
    list_splice(&group->unsorted, &group->others);
    chore_add(group->handle.looper, &group->sorting, sort_next);
}

enum limit copy_limit(const struct copy *copy)
{
    const struct group *group = copy->group;

    if (copy->state != COPY_READY)
        return LIMIT_NONE;
    if (group->settings.max_per_topic && copy->lane && !copy->started && !has_free_slot(copy->lane))
        return LIMIT_MAX_PER_TOPIC;
    if (copy->message->flags & MESSAGE_KEY && (copy->lock || copy->retried) &&
        locks_out(lock_find(copy), copy))
        return LIMIT_EXCLUSIVE;
    if (group_is_full(group))
        return LIMIT_MAX_IN_FLIGHT;
    return rate_opens_at(group) > copy_looper(copy)->broker->now_ns ? LIMIT_RATE : LIMIT_NONE;
}
