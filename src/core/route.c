#include "core/route.h"

#include <errno.h>

#include "core/chore.h"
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
static int issue_ticket(struct route *route, struct topic *topic)
{
    const struct message *first = topic ? queue_first(&topic->waiting) : NULL;

    if (!first || topic->walks_known >= route->serial)
        return 0;
    int r = list_is_empty(&topic->tickets) ? 0 : account_admit(route->payer, sizeof(struct ticket));
    return r < 0 ? r : ticket_new(topic, route, message_rank(first));
}

static void move_cursor(struct route *route, struct node *node)
{
    if (node)
        node->refs++;
    trie_release(route->looper->broker, route->cursor);
    route->cursor = node;
}

/* Gives a new route a ticket for each topic that was waiting when it was made. Chores go first, as
 * the tickets of routes that have ended could get it refused. */
static int issue_tickets(struct route *route, struct span text, uint64_t budget)
{
    struct looper *looper = route->looper;
    struct broker *broker = looper->broker;
    struct trie_pattern pattern;

    trie_pattern_init(&pattern, text);
    pattern.anchor = route->anchor;
    pattern.serial = route->serial;
    if (!looper->waiting)
        move_cursor(route, NULL);
    for (const uint64_t start = broker->work; route->cursor;) {
        if (broker->work - start >= budget)
            return -EAGAIN;
        if (chores_are_left(looper)) {
            chores_step(looper);
            continue;
        }
        int r = issue_ticket(route, trie_topic(&pattern, route->cursor));
        if (r < 0)
            return r;
        move_cursor(route, trie_next(broker, &pattern, route->cursor));
        route->anchor = pattern.anchor;
        broker->work++;
    }
    return 0;
}

static int reap_ticket(struct timer *timer)
{
    struct route *route = CONTAINER_OF(timer, struct route, reaping);

    ticket_free(TREE_FIRST(&route->tickets, struct ticket, by_route));
    return 0;
}

static void unclaim(struct client *client)
{
    client->claim->claims--;
    client->claim = NULL;
    list_unlink(&client->by_claim);
}

/* It must have no takers. The struct stays as long as it has tickets. */
static void route_end(struct route *route)
{
    struct broker *broker = route->looper->broker;

    if (route->claims)
        LIST_FOR_EACH_SAFE(client, &broker->claims, struct client, by_claim)
            if (client->claim == route)
                unclaim(client);
    move_cursor(route, NULL);
    broker->matched_topic = NULL;
    route->node->route = NULL;
    trie_release(broker, route->node);
    route->node = NULL;
    if (route->tickets.first)
        chore_add(route->looper, &route->reaping, reap_ticket);
    else
        free(route);
}

static void set_spare(struct looper *looper, struct route *route)
{
    if (looper->spare_route)
        route_end(looper->spare_route);
    looper->spare_route = route;
}

void route_drop_spare(struct looper *looper)
{
    set_spare(looper, NULL);
    LIST_FOR_EACH_SAFE(client, &looper->broker->claims, struct client, by_claim)
        if (client->claim->looper == looper)
            route_let_go(client);
}

/* It takes over the caller's reference to @node. Returns NULL if there is no memory. */
static struct route *route_new(struct looper *looper, struct node *node, struct account *payer)
{
    struct broker *broker = looper->broker;
    struct route *route = malloc(sizeof(*route));

    if (!route) {
        trie_release(broker, node);
        return NULL;
    }
    *route =
        (struct route){ .looper = looper, .node = node, .payer = payer, .serial = ++broker->walks };
    list_init(&route->subscriptions);
    list_init(&route->groups);
    move_cursor(route, looper->root);
    node->route = route;
    broker->matched_topic = NULL;
    set_spare(looper, NULL);
    return route;
}

static struct route *find_or_make(struct looper *looper, struct span pattern, struct account *payer)
{
    struct node *node = trie_obtain(looper->broker, looper->root, pattern);

    if (!node || !node->route)
        return node ? route_new(looper, node, payer) : NULL;
    struct route *route = node->route;
    trie_release(looper->broker, node);
    if (looper->spare_route == route)
        looper->spare_route = NULL;
    return route;
}

/* If it returns 0 or -EAGAIN, the caller must count itself among the takers or claims of *@out. */
static int build(struct route **out, struct looper *looper, struct span pattern,
                 struct account *payer, uint64_t budget)
{
    for (;;) {
        struct route *route = find_or_make(looper, pattern, payer);
        if (!route)
            return -ENOMEM;
        int r = issue_tickets(route, pattern, budget);
        if (r == 0 || r == -EAGAIN) {
            *out = route;
            return r;
        }
        /* Nobody is refused for the limits of another user who asked first. */
        const bool own = route->payer == payer;
        route_end(route);
        if (own)
            return r;
        budget = UINT64_MAX; /* or two such users could end each other's routes for ever */
    }
}

int route_prepare(struct client *client, struct looper *looper, struct span pattern,
                  uint64_t budget)
{
    struct route *route = NULL;

    int r = looper->waiting ? build(&route, looper, pattern, client->account, budget) : 0;
    if (route != client->claim) {
        route_let_go(client);
        if (route) {
            route->claims++;
            client->claim = route;
            list_append(&client->broker->claims, &client->by_claim);
        }
    }
    return r;
}

void route_let_go(struct client *client)
{
    struct route *route = client->claim;

    if (!route)
        return;
    unclaim(client);
    if (!route->takers && !route->claims)
        route_end(route);
}

int route_obtain(struct route **out, struct looper *looper, struct span pattern,
                 struct account *payer)
{
    int r = build(out, looper, pattern, payer, UINT64_MAX);
    if (r == 0)
        (*out)->takers++;
    return r;
}

void route_release(struct route *route)
{
    if (--route->takers)
        return;
    route->awake = false;
    route_rerank(route);
    if (route->claims)
        return;
    set_spare(route->looper, route->tickets.first ? route : NULL);
    if (!route->tickets.first)
        route_end(route);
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

static size_t route_subscribers(const struct route *route)
{
    size_t groups = 0;

    for (const struct list *link = route->groups.next; link != &route->groups; link = link->next)
        groups++;
    route->looper->broker->work += 1 + groups;
    return route->takers - groups;
}

size_t topic_subscribers(const struct topic *topic)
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
    topic->walks_known = topic->looper->broker->walks;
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
