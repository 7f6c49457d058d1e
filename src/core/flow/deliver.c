#include "core/flow/deliver.h"

#include <errno.h>

#include "core/flow/lease.h"
#include "core/life/lifecycle.h"
#include "core/routing/position.h"
#include "core/routing/shortage.h"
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
            bytes += COPY_BYTES;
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

static void unmake_copies(struct message *message)
{
    if (message->progress)
        LIST_FOR_EACH_SAFE(copy, &message->progress->copies, struct copy, by_message)
            copy_free(copy);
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

/* The copies are sent before anything is traced, as a trace could take a taker's last room. */
static int go_out(struct message *message, struct route *routes)
{
    struct message *next = NULL;

    int r = make_copies(message, routes);
    if (r == 0 && message_term(message, TERM_EVERY))
        r = message_prepare_repeat(&next, message);
    if (r < 0) {
        unmake_copies(message);
        return r;
    }

    message_dequeue(message);
    const bool sent = send_plain(message, routes, NULL);
    if (message_term(message, TERM_EVERY))
        copies_overtake(message);
    if (next && sent)
        message_admit(next);
    else if (next) /* it is pending until a group leases it */
        message_abandon(next);
    message_review(message, sent ? OUTCOME_DELIVERED : OUTCOME_DROPPED);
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
    return first && !first->missed && client_room(first->handle.client) == ROOM_READY ? first
                                                                                      : NULL;
}

bool deliver_at_once(struct message *message)
{
    struct route *routes = routes_matching(message->topic);

    for (struct route *route = routes; route; route = route->next_match)
        if (!list_is_empty(&route->groups) || route->shortage.account)
            return false;
    const struct subscription *ready = first_if_ready(routes);
    return (ready || any_ready(routes)) && send_plain(message, routes, ready);
}

NOINLINE int deliver_due(struct message *message)
{
    struct route *routes = routes_matching(message->topic);
    struct shortage shortage;

    if (any_ready(routes) && !would_overtake(message, routes) &&
        !lacks_room(message, routes, &shortage))
        return go_out(message, routes);
    if (!(message->flags & MESSAGE_VOLATILE) || any_takers(routes))
        return message_wait(message, routes);

    int r = message_repeat(message);
    if (r == 0)
        message_withdraw(message, OUTCOME_DROPPED);
    return r;
}

NOINLINE int deliver_waiting(struct route *route)
{
    if (!route_poll(route))
        return 0;
    struct message *message = route_first_waiting(route);
    struct route *routes = routes_matching(message->topic);
    struct shortage shortage;
    struct group *awaited = lacks_room(message, routes, &shortage);

    if (!awaited)
        return go_out(message, routes);
    shortage_begin(route, &shortage, &awaited->shortages);
    return 0;
}
