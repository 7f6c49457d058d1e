#include "core/route.h"

#include <errno.h>

#include "core/looper.h"
#include "core/subscription.h"
#include "core/trie.h"

struct ticket {
    struct tree_node by_route;
    struct list by_topic;
    struct route *route;
    struct topic *topic;
};

static void route_rerank(struct route *route)
{
    struct tree *ready = &route->looper->ready_routes;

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
    account_refund(ticket->route->payer, sizeof(*ticket));
    tree_remove(&ticket->route->tickets, &ticket->by_route);
    route_rerank(ticket->route);
    list_unlink(&ticket->by_topic);
    free(ticket);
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

/* Gives a new route a ticket for each topic that waits for it. A topic's first ticket is how it
 * gets emptied, so that one is never refused. */
static int issue_tickets(struct route *route, struct span text)
{
    struct broker *broker = route->looper->broker;
    struct trie_pattern pattern;
    int r = 0;

    if (route->looper->waiting == 0)
        return 0;
    trie_pattern_init(&pattern, text);
    for (struct node *node = route->looper->root; node && r == 0;
         node = trie_next(broker, &pattern, node)) {
        struct topic *topic = trie_topic(&pattern, node);
        const struct message *first = topic ? queue_first(&topic->waiting) : NULL;
        broker->work++;
        if (!first)
            continue;
        if (!list_is_empty(&topic->tickets))
            r = account_admit(route->payer, sizeof(struct ticket));
        if (r == 0)
            r = ticket_new(topic, route, message_rank(first));
    }
    return r;
}

static void route_free(struct route *route)
{
    while (route->tickets.first)
        ticket_free(TREE_FIRST(&route->tickets, struct ticket, by_route));
    route->node->route = NULL;
    route->looper->broker->matched_topic = NULL;
    trie_release(route->looper->broker, route->node);
    free(route);
}

void route_drop_spare(struct looper *looper)
{
    if (looper->spare_route)
        route_free(looper->spare_route);
    looper->spare_route = NULL;
}

/* It takes over the caller's reference to @node. */
static int route_new(struct looper *looper, struct node *node, struct span pattern,
                     struct account *payer)
{
    struct route *route = malloc(sizeof(*route));

    if (!route) {
        trie_release(looper->broker, node);
        return -ENOMEM;
    }
    *route = (struct route){ .looper = looper, .node = node, .payer = payer };
    list_init(&route->subscriptions);
    list_init(&route->groups);
    node->route = route;
    looper->broker->matched_topic = NULL;
    route_drop_spare(looper);
    int r = issue_tickets(route, pattern);
    if (r < 0)
        route_free(route);
    return r;
}

int route_obtain(struct route **out, struct looper *looper, struct span pattern,
                 struct account *payer)
{
    struct node *node = trie_obtain(looper->broker, looper->root, pattern);
    int r = 0;

    if (!node)
        return -ENOMEM;
    if (node->route)
        trie_release(looper->broker, node);
    else
        r = route_new(looper, node, pattern, payer);
    if (r < 0)
        return r;
    if (looper->spare_route == node->route)
        looper->spare_route = NULL;
    *out = node->route;
    return 0;
}

void route_release(struct route *route)
{
    if (route_has_takers(route))
        return;
    route->awake = false;
    route_rerank(route);
    route_drop_spare(route->looper);
    if (route->tickets.first)
        route->looper->spare_route = route;
    else
        route_free(route);
}

void route_wake(struct route *route)
{
    route->awake = true;
    route_rerank(route);
    looper_wake(route->looper);
}

bool route_poll(struct route *route)
{
    if (!route->awake)
        return false;
    if (!list_is_empty(&route->groups))
        return true;
    LIST_FOR_EACH(subscription, &route->subscriptions, struct subscription, by_taker) {
        if (client_room(subscription->handle.client) == ROOM_READY)
            return true;
        handle_stall(&subscription->handle);
    }
    route->awake = false;
    route_rerank(route);
    return false;
}

struct message *route_first_waiting(const struct route *route)
{
    return queue_first(&TREE_FIRST(&route->tickets, struct ticket, by_route)->topic->waiting);
}

static void chain_route(struct route *route, void *context)
{
    struct route **first = context;

    route->next_match = *first;
    *first = route;
}

static NOINLINE void match(struct broker *broker, const struct topic *topic)
{
    broker->matched_topic = topic;
    broker->matched_routes = NULL;
    trie_match(broker, topic->node, chain_route, &broker->matched_routes);
}

struct route *routes_matching(const struct topic *topic)
{
    struct broker *broker = topic->looper->broker;

    if (broker->matched_topic != topic)
        match(broker, topic);
    return broker->matched_routes;
}

int waiting_reserve(struct message *message, struct route *routes)
{
    struct topic *topic = message->topic;

    int r = queue_reserve(&topic->waiting, message_rank(message));
    if (r < 0 || queue_count(&topic->waiting))
        return r;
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
    topic->looper->waiting++;
    if (queue_count(&topic->waiting) == 1)
        topic_move(topic, &topic->looper->waiting_topics);
    else if (queue_first(&topic->waiting) == message)
        tickets_update(topic);
}

void waiting_remove(struct message *message)
{
    struct topic *topic = message->topic;
    bool was_first = queue_first(&topic->waiting) == message;

    queue_remove(&topic->waiting, message);
    topic->looper->waiting--;
    if (was_first)
        tickets_update(topic);
    if (queue_count(&topic->waiting) == 0)
        topic_move(topic, &topic->looper->topics);
}
