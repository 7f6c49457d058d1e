#include "core/group/group.h"

uint64_t group_name_hash(const struct looper *looper, struct span name)
{
    return hash_bytes(name, hash_mix(looper->broker->seed ^ (uintptr_t)looper));
}

struct group *group_find(const struct looper *looper, struct span name)
{
    uint64_t hash = group_name_hash(looper, name);

    HASH_FOR_EACH(group, &looper->broker->groups, hash, struct group, by_name.node)
        if (group->handle.looper == looper && span_equal(group_name(group), name))
            return group;
    return NULL;
}

void group_rerank(struct group *group)
{
    struct looper *looper = group->handle.looper;
    const uint64_t cap = (uint64_t)looper->settings.max_in_flight;

    if (group->ready.first && !list_is_empty(&group->available) &&
        (!cap || group->copies[COPY_LEASED] < cap)) {
        tree_put(&looper->ready_groups, &group->by_readiness, group->ready.first->rank);
        looper_wake(looper);
    } else {
        tree_discard(&looper->ready_groups, &group->by_readiness);
    }
}

void member_offer(struct member *member)
{
    if (!member->retired && member->leased < member->window)
        list_ensure(&member->group->available, &member->by_turn);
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
    member_lease_ended(member);
}

void member_lease_ended(struct member *member)
{
    if (member->retired && member->leased == 0)
        member_free(member);
    else
        member_offer(member);
}
