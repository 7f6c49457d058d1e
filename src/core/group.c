#include "core/group.h"

#include <errno.h>

#include "core/chore.h"
#include "core/copy.h"
#include "core/lifecycle.h"
#include "core/progress.h"
#include "core/route.h"
#include "core/trie.h"
#include "core/waiting.h"

static uint64_t name_hash(const struct looper *looper, struct span name)
{
    return hash_bytes(name, hash_mix(looper->broker->seed ^ (uintptr_t)looper));
}

struct group *group_find(const struct looper *looper, struct span name)
{
    uint64_t hash = name_hash(looper, name);

    HASH_FOR_EACH(group, &looper->broker->groups, hash, struct group, by_name.node)
        if (group->handle.looper == looper && span_equal(group_name(group), name))
            return group;
    return NULL;
}

/* Its members must have been dismissed. The struct stays until group_reap() has dropped its copies.
 */
static void group_end(struct handle *handle)
{
    struct group *group = CONTAINER_OF(handle, struct group, handle);
    struct looper *looper = handle->looper;

    broker_changed(looper->broker, CHANGE_GROUP_ENDED, group);
    hash_remove(&looper->broker->groups, &group->by_name.node, group->by_name.hash);
    list_unlink(&group->by_route);
    shortages_end(&group->shortages);
    route_release(group->route);
    group->route = NULL;
    group_rerank(group);
    looper_disarm(looper, &group->failing);
    list_append(&looper->ended_groups, &group->by_route);
    handle_unlink(handle);
}

static const struct handle_type group_type = { .kind = HANDLE_GROUP, .end = group_end };

int group_reroute(struct group *group, struct span pattern)
{
    struct route *old = group->route;

    int r = route_obtain(&group->route, group->handle.looper, pattern, group->handle.account);
    if (r < 0) {
        group->route = old;
        return r;
    }
    list_unlink(&group->by_route);
    list_append(&group->route->groups, &group->by_route);
    route_wake(group->route);
    shortages_end(&group->shortages);
    if (old)
        route_release(old);
    group->pattern_size = (uint16_t)pattern.size;
    span_copy(group->pattern, pattern);
    return 0;
}

int group_new(struct group **out, struct looper *looper, struct account *account, struct span name,
              struct span pattern, const struct group_settings *settings, bool configured)
{
    struct broker *broker = looper->broker;
    size_t size = sizeof(struct group) + name.size;
    size_t bytes = size + sizeof(struct route) + trie_bytes(pattern);

    int r = configured ? 0 : handle_admit(account, handle_bytes_to_admit(account, bytes));
    if (r < 0)
        return r;
    struct group *group = malloc(size);
    if (!group)
        return -ENOMEM;
    *group = (struct group){
        .handle = { .type = &group_type, .looper = looper, .account = account, .bytes = bytes },
        .by_name.hash = name_hash(looper, name),
        .name_size = (uint8_t)name.size,
    };
    list_init(&group->by_route);
    list_init(&group->shortages);
    r = group_reroute(group, pattern);
    if (r < 0) {
        free(group);
        return r;
    }

    span_copy(group->name, name);
    list_init(&group->others);
    list_init(&group->members);
    list_init(&group->available);
    list_init(&group->departed);
    group->handle.id = broker->next_id++;
    handle_link(&group->handle);
    hash_add(&broker->groups, &group->by_name.node, group->by_name.hash);
    group_configure(group, settings, configured);
    *out = group;
    return 0;
}

void group_configure(struct group *group, const struct group_settings *settings, bool configured)
{
    group->settings = *settings;
    group->configured = configured;
    broker_changed(group->handle.looper->broker, CHANGE_GROUP, group);
}

static void member_free(struct subscription *member)
{
    struct group *group = member->group;

    group->member_count -= !member->retired;
    list_unlink(&member->by_group);
    list_unlink(&member->by_taker);
    handle_free(&member->handle);
    group_rerank(group);
}

static int fail_next_lease(struct timer *timer)
{
    struct group *group = CONTAINER_OF(timer, struct group, failing);
    struct subscription *member = LIST_FIRST(&group->departed, struct subscription, by_taker);

    if (member)
        lease_abandon(LIST_FIRST(&member->leases, struct copy, by_member));
    else
        looper_disarm(group->handle.looper, timer);
    return 0;
}

/* Retires @member without a client. Its leases fail as a chore, so that no job passes them, or else
 * are left to group_reap(). */
static void member_depart(struct subscription *member, bool fail)
{
    struct group *group = member->group;

    handle_disown(&member->handle);
    list_unlink(&member->by_taker);
    if (!member->retired)
        member_retire(member);
    if (fail) {
        list_append(&group->departed, &member->by_taker);
        chore_add(group->handle.looper, &group->failing, fail_next_lease);
    }
}

/* Ends @member and each of its leases: they fail, or else are dropped with their copies. */
static void member_dismiss(struct subscription *member, bool fail)
{
    const struct looper *looper = member->handle.looper;
    const struct broker *broker = looper->broker;

    /* A daemon that is stopping may give its loopers no more turns. */
    if (member->leased && looper->copies[COPY_LEASED] > broker->leases_at_once &&
        !broker->stopping) {
        member_depart(member, fail);
        return;
    }
    /* Its last lease would free a retired member under this loop. */
    member->group->member_count += member->retired;
    member->retired = false;

    LIST_FOR_EACH_SAFE(copy, &member->leases, struct copy, by_member) {
        if (fail)
            lease_abandon(copy);
        else
            copy_drop(copy, OUTCOME_DROPPED);
    }
    member_free(member);
}

uint64_t group_remove(struct group *group, const struct client *asker)
{
    const uint64_t dropped = group_copy_count(group);

    LIST_FOR_EACH_SAFE(member, &group->members, struct subscription, by_group) {
        if (member->handle.client != asker && !member->retired)
            client_notify(member->handle.client, (struct notice){ .kind = NOTICE_UNGROUPED,
                                                                  .id = member->handle.id,
                                                                  .looper = group->handle.looper,
                                                                  .text = group_name(group) });
        member_dismiss(member, false);
    }
    group_end(&group->handle);
    return dropped;
}

NOINLINE int group_reap(struct group *group)
{
    struct copy *copy = group->ready.first ? TREE_FIRST(&group->ready, struct copy, timer.node)
                                           : LIST_FIRST(&group->others, struct copy, by_group);

    if (!copy) {
        list_unlink(&group->by_route);
        free(group);
        return 0;
    }
    /* A repeat goes on until it is removed, even if this was its only taker. */
    int r = copy->message->progress->live_copies == 1 ? message_repeat(copy->message) : 0;
    if (r == 0)
        copy_drop(copy, OUTCOME_DROPPED);
    return r;
}

void group_rerank(struct group *group)
{
    struct looper *looper = group->handle.looper;
    uint64_t cap = looper->settings.max_in_flight;

    if (group->ready.first && !list_is_empty(&group->available) &&
        (!cap || group->copies[COPY_LEASED] < cap)) {
        tree_put(&looper->ready_groups, &group->by_readiness, group->ready.first->rank);
        looper_wake(looper);
    } else {
        tree_discard(&looper->ready_groups, &group->by_readiness);
    }
}

/* Puts @member in line for a lease, if it has room for one. */
static void member_offer(struct subscription *member)
{
    if (!member->retired && member->leased < member->window)
        list_ensure(&member->group->available, &member->by_taker);
    group_rerank(member->group);
}

NOINLINE int group_lease_next(struct group *group)
{
    struct subscription *member = LIST_FIRST(&group->available, struct subscription, by_taker);
    struct copy *copy = TREE_FIRST(&group->ready, struct copy, timer.node);
    struct client *client = member->handle.client;

    if (client->input_ended || client_room(client) != ROOM_READY) {
        list_unlink(&member->by_taker);
        handle_stall(&member->handle);
        group_rerank(group);
        return 0;
    }
    struct message *next;
    int r = message_prepare_repeat(&next, copy->message);
    if (r < 0)
        return r;

    list_unlink(&member->by_taker);
    lease_start(copy, member);
    if (subscription_give(member, copy->message, copy))
        member_offer(member);
    else
        member_retire(member);
    if (next)
        message_admit(next);
    message_changed(copy->message, CHANGE_MESSAGE_PROGRESS);
    return 0;
}

static void member_end(struct handle *handle)
{
    member_dismiss(subscription_of(handle), !handle->looper->exited);
}

static void member_wake(struct handle *handle)
{
    member_offer(subscription_of(handle));
}

static const struct handle_type member_type = { .kind = HANDLE_MEMBER,
                                                .end = member_end,
                                                .wake = member_wake };

int member_new(struct subscription **out, struct group *group, struct client *client,
               const struct member_options *options)
{
    int r;
    struct subscription *member =
        subscription_alloc(&member_type, client, group->handle.looper, group_pattern(group), &r);

    if (!member)
        return r;
    member->group = group;
    member->window = options->window;
    member->remaining = options->count;
    member->lease_ns = options->lease_ns;
    list_append(&group->members, &member->by_group);
    group->member_count++;
    member_offer(member);
    *out = member;
    return 0;
}

void member_retire(struct subscription *member)
{
    member->retired = true;
    member->group->member_count--;
    list_unlink(&member->by_taker);
    member_lease_ended(member);
}

void member_lease_ended(struct subscription *member)
{
    if (member->retired && member->leased == 0)
        member_free(member);
    else
        member_offer(member);
}
