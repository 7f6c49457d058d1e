/* Making and ending groups and their members. */
#include <errno.h>

#include "core/flow/lease.h"
#include "core/group/lineup.h"
#include "core/group/rate.h"
#include "core/life/lifecycle.h"
#include "core/life/repeat.h"
#include "core/routing/shortage.h"

static void group_changed(struct group *group, enum change change)
{
    struct broker *broker = handle_broker(&group->handle);
    broker->host->group_changed(broker, group, change);
}

static int drop_next_copy(struct timer *timer)
{
    struct group *group = CONTAINER_OF(timer, struct group, chore);
    struct copy *copy = group->ready.first ? TREE_FIRST(&group->ready, struct copy, timer.node)
                                           : LIST_FIRST(&group->others, struct copy, by_group);

    if (!copy) {
        looper_disarm(group->handle.looper, timer);
        free(group);
        return 0;
    }
    /* A repeat goes on until it is removed, even if this was its only taker. */
    int r = copy->message->progress->live_copies == 1 ? message_repeat(copy->message) : 0;
    if (r == 0)
        copy_drop(copy, OUTCOME_DROPPED);
    return r;
}

/* Its members must have been dismissed. The struct stays until a chore has dropped its copies. */
static void group_end(struct handle *handle)
{
    struct group *group = group_of(handle);
    struct looper *looper = handle->looper;

    group_changed(group, CHANGE_ENDED);
    hash_remove(&looper->broker->groups, &group->by_name.node, group->by_name.hash);
    list_unlink(&group->by_route);
    shortages_end(&group->shortages);
    route_release(group->route);
    group->route = NULL;
    group_rerank(group);
    rate_forget(group);
    looper_disarm(looper, &group->sorting);
    list_splice(&group->others, &group->unsorted);
    chore_add(looper, &group->chore, drop_next_copy);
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

int group_new(struct group **out, struct looper *looper, uint32_t uid, struct span name,
              struct span pattern, const struct group_settings *settings, bool configured)
{
    struct broker *broker = looper->broker;
    struct account *account = account_obtain(&broker->ledger, uid);
    size_t size = sizeof(struct group) + name.size;
    size_t bytes = size + sizeof(struct route) + trie_bytes(pattern);

    if (!account)
        return -ENOMEM;
    int r = configured ? 0 : handle_admit(account, handle_bytes_to_admit(account, bytes));
    if (r < 0)
        return r;
    struct group *group = malloc(size);
    if (!group)
        return -ENOMEM;
    *group = (struct group){
        .handle = { .type = &group_type, .looper = looper, .account = account, .bytes = bytes },
        .by_name.hash = looper_hash(looper, name),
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
    group->settings = *settings;
    list_init(&group->others);
    list_init(&group->unsorted);
    list_init(&group->lanes);
    list_init(&group->locks);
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
    const struct group_settings old = group->settings;

    group->settings = *settings;
    group->configured = configured;
    if (settings->rate != old.rate || settings->per_ns != old.per_ns)
        rate_forget(group);
    if (settings->max_per_topic != old.max_per_topic)
        lineup_resort(group);
    else if (!tree_contains(&group->handle.looper->timers, &group->sorting.node))
        group_rerank(group);
    group_changed(group, CHANGE_MADE);
}

static int fail_next_lease(struct timer *timer)
{
    struct group *group = CONTAINER_OF(timer, struct group, chore);
    struct member *member = LIST_FIRST(&group->departed, struct member, by_turn);

    if (member)
        lease_abandon(LIST_FIRST(&member->leases, struct copy, by_member));
    else
        looper_disarm(group->handle.looper, timer);
    return 0;
}

/* Retires @member without a client. Its leases fail as a chore, so that no job passes them, or else
 * are left to the end of its group. */
static void member_depart(struct member *member, bool fail)
{
    struct group *group = member->group;

    handle_disown(&member->handle);
    list_unlink(&member->by_turn);
    if (!member->retired)
        member_retire(member);
    if (fail) {
        list_append(&group->departed, &member->by_turn);
        chore_add(group->handle.looper, &group->chore, fail_next_lease);
    }
}

/* Ends @member and each of its leases: they fail, or else are dropped with their copies. */
static void member_dismiss(struct member *member, bool fail)
{
    const struct looper *looper = member->handle.looper;
    const struct broker *broker = looper->broker;

    /* A daemon that is stopping may give its loopers no more turns. */
    if (member->leased && looper->counts.copies[COPY_LEASED] > broker->leases_at_once &&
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

    LIST_FOR_EACH_SAFE(member, &group->members, struct member, by_group) {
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

static void member_end(struct handle *handle)
{
    member_dismiss(member_of(handle), !handle->looper->exited);
}

static void member_wake(struct handle *handle)
{
    member_offer(member_of(handle));
}

static struct rank member_next(const struct handle *handle)
{
    const struct group *group = member_of(handle)->group;
    const struct copy *next = handle->client->input_ended ? NULL : lineup_next(group);

    if (!next)
        return RANK_LAST;
    return group_is_choosy(group) ? (struct rank){ INT64_MIN, 0 } : message_rank(next->message);
}

static const struct handle_type member_type = {
    .kind = HANDLE_MEMBER, .end = member_end, .wake = member_wake, .next_for = member_next
};

int member_new(struct handle **out, struct group *group, struct client *client,
               const struct member_options *options)
{
    int r;
    struct member *member =
        handle_new(&member_type, client, group->handle.looper, sizeof(*member), 0, &r);

    if (!member)
        return r;
    list_init(&member->by_turn);
    list_init(&member->leases);
    member->group = group;
    member->window = options->window;
    member->remaining = options->count;
    member->lease_ns = options->lease_ns;
    list_append(&group->members, &member->by_group);
    group->member_count++;
    member_offer(member);
    *out = &member->handle;
    return 0;
}
