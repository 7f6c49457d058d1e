#include "core/group/group.h"

#include "core/group/lineup.h"
#include "core/group/rate.h"

struct group *group_find(const struct looper *looper, struct span name)
{
    uint64_t hash = looper_hash(looper, name);

    HASH_FOR_EACH(group, &looper->broker->groups, hash, struct group, by_name.node)
        if (group->handle.looper == looper && span_equal(group_name(group), name))
            return group;
    return NULL;
}

static bool reaches(uint64_t count, int64_t cap)
{
    return cap && count >= (uint64_t)cap;
}

bool group_is_full(const struct group *group)
{
    return reaches(group->copies[COPY_LEASED], group->handle.looper->settings.max_in_flight) ||
           reaches(group->copies[COPY_LEASED], group->settings.max_in_flight);
}

static int reopen(struct timer *timer)
{
    struct group *group = CONTAINER_OF(timer, struct group, rate.reopening);

    looper_disarm(group->handle.looper, timer);
    group_rerank(group);
    return 0;
}

/* If so, it is ranked again once that is over. */
static NOINLINE bool waits_for_rate(struct group *group)
{
    struct looper *looper = group->handle.looper;
    const int64_t opens_ns = rate_opens_at(group);

    if (opens_ns <= looper->broker->now_ns)
        return false;
    looper_arm(looper, &group->rate.reopening, opens_ns, reopen);
    return true;
}

void group_rerank(struct group *group)
{
    struct looper *looper = group->handle.looper;
    const struct copy *next = list_is_empty(&group->available) ? NULL : lineup_next(group);

    if (next && !group_is_full(group) && !(group->settings.rate && waits_for_rate(group))) {
        tree_put(&looper->ready_groups, &group->by_readiness,
                 group_is_choosy(group) ? RANK_CHOOSY : message_rank(next->message));
        looper_wake(looper);
    } else {
        tree_discard(&looper->ready_groups, &group->by_readiness);
    }
}

static void line_up(struct member *member)
{
    if (!member->retired && member->leased < member->window)
        list_ensure(&member->group->available, &member->by_turn);
}

void member_offer(struct member *member)
{
    line_up(member);
    group_rerank(member->group);
}

void member_free(struct member *member)
{
    struct group *group = member->group;

    group->member_count -= !member->retired;
    list_unlink(&member->by_group);
    list_unlink(&member->by_turn);
    handle_free(&member->handle);
    group_rerank(group);
}

void member_retire(struct member *member)
{
    member->retired = true;
    member->group->member_count--;
    list_unlink(&member->by_turn);
    group_rerank(member->group);
    member_lease_ended(member);
}

void member_lease_ended(struct member *member)
{
    if (member->retired && member->leased == 0)
        member_free(member);
    else
        line_up(member);
}
