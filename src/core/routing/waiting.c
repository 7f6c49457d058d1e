#include "core/routing/waiting.h"

#include <errno.h>

struct ticket {
    struct tree_node by_route;
    struct list by_topic;
    struct route *route;
    struct topic *topic;
};

void route_rerank(struct route *route)
{
    struct tree *ready = &route->looper->routing.ready;

    if (route->shortage.account) {
        struct account *account = route->shortage.account;
        list_unlink(&route->shortage.by_account);
        list_unlink(&route->shortage.by_group);
        if (list_is_empty(&account->shortages))
            list_unlink(&account->by_shortage);
        route->shortage.account = NULL;
        looper_wake(route->looper);
    }
    if (route->awake && route->tickets.first)
        tree_put(ready, &route->ready, route->tickets.first->rank);
    else
        tree_discard(ready, &route->ready);
}

static int ticket_new(struct topic *topic, struct route *route, struct rank rank)
{
    struct ticket *ticket = malloc(sizeof(*ticket));

    if (!ticket)
        return -ENOMEM;
    *ticket = (struct ticket){ .route = route, .topic = topic };
    list_append(&topic->tickets, &ticket->by_topic);
    tree_put(&route->tickets, &ticket->by_route, rank);
    route_rerank(route);
    account_charge(route->payer, sizeof(*ticket));
    return 0;
}

static void ticket_free(struct ticket *ticket)
{
    struct route *route = ticket->route;

    account_refund(route->payer, sizeof(*ticket));
    tree_remove(&route->tickets, &ticket->by_route);
    route_rerank(route);
    list_unlink(&ticket->by_topic);
    free(ticket);
    if (!route->node && !route->tickets.first) {
        looper_disarm(route->looper, &route->reaping);
        free(route);
    }
}

/* Brings the tickets of @topic in line with its first waiting message. */
static void tickets_update(struct topic *topic)
{
    const struct message *first = queue_first(&topic->waiting);

    LIST_FOR_EACH_SAFE(ticket, &topic->tickets, struct ticket, by_topic) {
        if (first) {
            tree_put(&ticket->route->tickets, &ticket->by_route, message_rank(first));
            route_rerank(ticket->route);
        } else {
            ticket_free(ticket);
        }
    }
}

/* A topic's first ticket is how it gets emptied, so that one is never refused. */
int route_issue_ticket(struct route *route, struct topic *topic)
{
    const struct message *first = topic ? queue_first(&topic->waiting) : NULL;

    if (!first || topic->walks_known >= route->serial)
        return 0;
    int r = list_is_empty(&topic->tickets) ? 0 : account_admit(route->payer, sizeof(struct ticket));
    return r < 0 ? r : ticket_new(topic, route, message_rank(first));
}

static int reap_ticket(struct timer *timer)
{
    struct route *route = CONTAINER_OF(timer, struct route, reaping);

    ticket_free(TREE_FIRST(&route->tickets, struct ticket, by_route));
    return 0;
}

void route_free_with_tickets(struct route *route)
{
    if (route->tickets.first)
        chore_add(route->looper, &route->reaping, reap_ticket);
    else
        free(route);
}

struct message *route_first_waiting(const struct route *route)
{
    return queue_first(&TREE_FIRST(&route->tickets, struct ticket, by_route)->topic->waiting);
}

static size_t route_subscribers(const struct route *route)
{
    size_t groups = 0;

    for (const struct list *link = route->groups.next; link != &route->groups; link = link->next)
        groups++;
    route->looper->broker->work += 1 + groups;
    return route->takers - groups;
}

bool topic_lacks_room(const struct topic *topic)
{
    LIST_FOR_EACH(ticket, &topic->tickets, struct ticket, by_topic)
        if (ticket->route->shortage.account)
            return true;
    return false;
}

size_t topic_subscribers(struct topic *topic)
{
    size_t count = 0;

    if (queue_count(&topic->waiting)) /* it has been matched already */
        LIST_FOR_EACH(ticket, &topic->tickets, struct ticket, by_topic)
            count += route_subscribers(ticket->route);
    else
        for (const struct route *route = routes_matching(topic); route; route = route->next_match)
            count += route_subscribers(route);
    return count;
}

int waiting_reserve(struct message *message, struct route *routes)
{
    struct topic *topic = message->topic;

    int r = queue_reserve(&topic->waiting, message_rank(message));
    if (r < 0 || queue_count(&topic->waiting))
        return r;
    topic->walks_known = topic->looper->broker->forest.walks;
    for (struct route *route = routes; route && r == 0; route = route->next_match)
        r = ticket_new(topic, route, message_rank(message));
    if (r < 0)
        tickets_update(topic);
    return r;
}

static void topic_move(struct topic *topic, struct list *list)
{
    list_unlink(&topic->by_looper);
    list_append(list, &topic->by_looper);
}

void waiting_add(struct message *message)
{
    struct topic *topic = message->topic;

    queue_push(&topic->waiting, message);
    topic->looper->counts.waiting++;
    if (queue_count(&topic->waiting) == 1)
        topic_move(topic, &topic->looper->routing.waiting_topics);
    else if (queue_first(&topic->waiting) == message)
        tickets_update(topic);
}

void waiting_remove(struct message *message)
{
    struct topic *topic = message->topic;
    bool was_first = queue_first(&topic->waiting) == message;

    queue_remove(&topic->waiting, message);
    topic->looper->counts.waiting--;
    if (was_first)
        tickets_update(topic);
    if (queue_count(&topic->waiting) == 0)
        topic_move(topic, &topic->looper->routing.topics);
}
