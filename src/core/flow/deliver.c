#include "core/flow/deliver.h"

#include <errno.h>

#include "core/flow/lease.h"
#include "core/group/lineup.h"
#include "core/life/lifecycle.h"
#include "core/life/repeat.h"
#include "core/routing/monitor.h"
#include "core/routing/shortage.h"
#include "core/routing/value.h"
#include "core/routing/waiting.h"

/* Returns NULL if there is room for the copies of @message, or else a group that it waits for.
 *
 * The reserve is for groups that keep up, or one with no worker would use it all. One that holds
 * nothing always gets a copy, so that no full daemon is beyond draining. */
static struct group *lacks_room(const struct message *message, const struct route *routes,
                                struct shortage *shortage)
{
    struct group *behind = NULL, *holding = NULL;
    size_t bytes = sizeof(struct progress);

    for (const struct route *route = routes; route; route = route->next_match) {
        LIST_FOR_EACH(group, &route->groups, struct group, by_route) {
            bytes += COPY_BYTES + lineup_bytes(group, message);
            behind = group->copies[COPY_READY] ? group : behind;
            holding = group_copy_count(group) ? group : holding;
        }
    }
    if (!holding || account_may_copy(message_account(message), bytes, !behind))
        return NULL;
    *shortage = (struct shortage){ .account = message_account(message),
                                   .bytes = bytes,
                                   .with_reserve = !behind };
    return behind ? behind : holding;
}

/* Whether @message would pass one that waits for room: of its topic, or its poster's to a group. */
static bool would_overtake(const struct message *message, const struct route *routes)
{
    const struct message *first = queue_first(&message->topic->waiting);

    if (first && rank_before(message_rank(first), message_rank(message)))
        return true;
    for (; routes; routes = routes->next_match)
        if (routes->shortage.account && routes->shortage.account->uid == message->uid &&
            !list_is_empty(&routes->groups))
            return true;
    return false;
}

static int make_copies(struct message *message, struct route *routes)
{
    for (struct route *route = routes; route; route = route->next_match)
        LIST_FOR_EACH(group, &route->groups, struct group, by_route)
            if (!copy_new(message, group))
                return -ENOMEM;
    return 0;
}

/* Returns whether any subscription took a copy; one may be known to be @ready. Those that are used
 * up end last, as their routes may end with them. */
static bool send_plain(struct message *message, struct route *routes,
                       const struct subscription *ready)
{
    struct list spent;
    bool sent = false;

    list_init(&spent);
    for (struct route *route = routes; route; route = route->next_match) {
        LIST_FOR_EACH(subscription, &route->subscriptions, struct subscription, by_route) {
            if (subscription != ready &&
                !handle_has_room(&subscription->handle, &subscription->missed))
                continue;
            sent = true;
            message_hand_over(message, &subscription->handle, NULL);
            if (subscription->remaining && --subscription->remaining == 0) {
                list_unlink(&subscription->handle.stalled);
                list_append(&spent, &subscription->handle.stalled);
            }
        }
    }
    LIST_FOR_EACH_SAFE(handle, &spent, struct handle, stalled)
        handle_end(handle);
    return sent;
}

static int drop(struct message *message)
{
    int r = message_repeat(message);
    if (r == 0)
        message_withdraw(message, OUTCOME_DROPPED);
    return r;
}

/* The copies are sent before anything is traced, as a trace could take a taker's last room. */
static int go_out(struct message *message, struct route *routes)
{
    const bool retains = message_has(message, TERM_RETAIN);
    const struct message *value = message->topic->value;
    struct message *next = NULL;

    if (retains && value && value->uid != message->uid && message_has(message, TERM_OWN_ONLY))
        return drop(message);
    int r = make_copies(message, routes);
    if (r == 0)
        r = message_prepare_repeat(&next, message);
    if (r < 0) {
        message_free_copies(message);
        return r;
    }

    message_dequeue(message);
    if (retains)
        message_retain(message);
    const bool sent = send_plain(message, routes, NULL);
    if (message_has_any(message, REPEAT_TERMS | TERM_BIT(TERM_EXCLUSIVE)))
        copies_overtake(message);
    if (retains) {
        message_looper(message)->counts.delivered += !sent && message_has_copies(message);
        message_end_pending(message);
    }
    if (next && (sent || retains))
        message_admit(next);
    else if (next) /* it is pending until a group leases it */
        message_abandon(next);
    message_review(message, sent                                      ? OUTCOME_DELIVERED
                            : retains && !message_has_copies(message) ? OUTCOME_RETAINED
                                                                      : OUTCOME_DROPPED);
    return 0;
}

static bool any_ready(struct route *routes)
{
    for (struct route *route = routes; route; route = route->next_match)
        if (route_poll(route))
            return true;
    return false;
}

static bool any_takers(const struct route *routes)
{
    while (routes && !route_has_takers(routes))
        routes = routes->next_match;
    return routes;
}

/* Mostly the first in line is ready, and then need not be asked twice. */
static const struct subscription *first_if_ready(struct route *routes)
{
    const struct subscription *first =
        routes && routes->awake ? LIST_FIRST(&routes->subscriptions, struct subscription, by_route)
                                : NULL;
    return first && !first->missed && !first->replaying &&
                   client_room(first->handle.client) == ROOM_READY
               ? first
               : NULL;
}

static bool only_plain(const struct route *routes)
{
    for (; routes; routes = routes->next_match)
        if (!list_is_empty(&routes->groups) || routes->shortage.account)
            return false;
    return true;
}

bool deliver_would_finish(struct topic *topic, const struct draft *draft)
{
    const struct looper *looper = topic->looper;
    const int64_t due_ns =
        draft->flags & MESSAGE_AT ? to_boot(looper->broker, draft->due_ns) : draft->due_ns;
    struct route *routes = routes_matching(topic);

    return due_ns <= looper->broker->now_ns && !looper_is_paused(looper) &&
           (!looper->barriers.first || draft->flags & (MESSAGE_ASYNC | MESSAGE_FRONT)) &&
           only_plain(routes) && (!any_takers(routes) || any_ready(routes));
}

bool deliver_at_once(struct message *message)
{
    struct route *routes = routes_matching(message->topic);

    if (!only_plain(routes))
        return false;
    const struct subscription *ready = first_if_ready(routes);
    return (ready || any_ready(routes)) && send_plain(message, routes, ready);
}

NOINLINE int deliver_due(struct message *message)
{
    struct route *routes = routes_matching(message->topic);
    struct shortage shortage;

    if (message_block(message))
        return 0;
    if (any_ready(routes) && !would_overtake(message, routes) &&
        !lacks_room(message, routes, &shortage))
        return go_out(message, routes);
    if (any_takers(routes))
        return message_wait(message, routes);
    if (message_has(message, TERM_RETAIN))
        return go_out(message, NULL);
    return message->flags & MESSAGE_VOLATILE ? drop(message) : message_wait(message, routes);
}

NOINLINE int deliver_waiting(struct route *route)
{
    if (!route_poll(route))
        return 0;
    struct message *message = route_first_waiting(route);
    if (message_block(message))
        return 0;
    struct route *routes = routes_matching(message->topic);
    struct shortage shortage;
    struct group *awaited = lacks_room(message, routes, &shortage);

    if (!awaited)
        return go_out(message, routes);
    shortage_begin(route, &shortage, &awaited->shortages);
    return 0;
}

NOINLINE int deliver_deserted(struct looper *looper)
{
    struct message *message = FIRST_LINKED(&looper->values.unchecked, queued);

    if (!any_takers(routes_matching(message->topic)))
        return message_block(message) ? 0 : go_out(message, NULL);
    list_unlink(&message_links(message)->queued);
    list_append(&looper->values.waiting, &message_links(message)->queued);
    return 0;
}

/* Returns whether @subscription is still there, and has room for more. */
static bool send_value(struct subscription *subscription, const struct message *value)
{
    struct handle *handle = &subscription->handle;

    if (client_room(handle->client) != ROOM_READY) {
        list_unlink(&subscription->by_replay);
        handle_stall(handle);
        return false;
    }
    handle_report_gap(handle, &subscription->missed);
    handle_broker(handle)->host->deliver(
        handle->client,
        &(struct delivery){ .sub = handle->id, .retained = true, .message = value });
    MONITOR_TRACE(handle->looper, .kind = TRACE_DELIVER, .message = value, .taker = handle->client);
    if (!subscription->remaining || --subscription->remaining)
        return true;
    handle_end(handle);
    return false;
}

/* A value that is newer than the subscription has come to it live. */
NOINLINE int deliver_values(struct subscription *subscription)
{
    struct value_batch batch;

    values_find(&batch, subscription->handle.looper, subscription_pattern(subscription),
                subscription->replayed_id);
    for (size_t i = 0; i < batch.count; i++) {
        const struct message *value = batch.values[i];
        if (value_number(value) < subscription->values_made && !send_value(subscription, value))
            return 0;
        subscription->replayed_id = value->id;
    }
    subscription->replayed_id = batch.last_id;
    if (!batch.more) {
        subscription->replaying = false;
        list_unlink(&subscription->by_replay);
        route_wake(subscription->route);
    }
    return 0;
}
