#include "core/routing/route.h"

#include <errno.h>

#include "core/routing/waiting.h"

static void move_cursor(struct route *route, struct node *node)
{
    if (node)
        node->refs++;
    trie_release(&route->looper->broker->forest, route->cursor);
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
    if (!looper->counts.waiting)
        move_cursor(route, NULL);
    for (const uint64_t start = broker->work; route->cursor;) {
        if (broker->work - start >= budget)
            return -EAGAIN;
        if (chores_are_left(looper)) {
            looper_do_chores(looper, 1);
            continue;
        }
        int r = route_issue_ticket(route, trie_topic(&pattern, route->cursor));
        if (r < 0)
            return r;
        move_cursor(route, trie_next(&broker->forest, &pattern, route->cursor));
        route->anchor = pattern.anchor;
        broker->work++;
    }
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
    route->looper->routing.changes++;
    route->node->takers = NULL;
    trie_release(&broker->forest, route->node);
    route->node = NULL;
    route_free_with_tickets(route);
}

static void set_spare(struct looper *looper, struct route *route)
{
    if (looper->routing.spare)
        route_end(looper->routing.spare);
    looper->routing.spare = route;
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
        trie_release(&broker->forest, node);
        return NULL;
    }
    *route = (struct route){
        .looper = looper, .node = node, .payer = payer, .serial = ++broker->forest.walks
    };
    list_init(&route->subscriptions);
    list_init(&route->groups);
    move_cursor(route, looper->routing.root);
    node->takers = route;
    looper->routing.changes++;
    set_spare(looper, NULL);
    return route;
}

static struct route *find_or_make(struct looper *looper, struct span pattern, struct account *payer)
{
    struct node *node = trie_obtain(&looper->broker->forest, looper->routing.root, pattern);

    if (!node || !node->takers)
        return node ? route_new(looper, node, payer) : NULL;
    struct route *route = node->takers;
    trie_release(&looper->broker->forest, node);
    if (looper->routing.spare == route)
        looper->routing.spare = NULL;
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

    int r = looper->counts.waiting ? build(&route, looper, pattern, client->account, budget) : 0;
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
    struct values *values = &route->looper->values;
    list_splice(&values->waiting, &values->unchecked);
    list_splice(&values->unchecked, &values->waiting);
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
    LIST_FOR_EACH(subscription, &route->subscriptions, struct subscription, by_route) {
        if (subscription->replaying)
            continue;
        if (client_room(subscription->handle.client) == ROOM_READY)
            return true;
        handle_stall(&subscription->handle);
    }
    route->awake = false;
    route_rerank(route);
    return false;
}

static void chain_route(void *takers, void *context)
{
    struct route *route = takers, **first = context;

    route->next_match = *first;
    *first = route;
}

static NOINLINE struct route *match(struct topic *topic)
{
    struct route *routes = NULL;

    trie_match(&topic->looper->broker->forest, topic->node, chain_route, &routes);
    if (!routes || !routes->next_match) {
        topic->sole_route = routes;
        topic->routing_known = topic->looper->routing.changes;
    }
    return routes;
}

struct route *routes_matching(struct topic *topic)
{
    if (topic->routing_known != topic->looper->routing.changes)
        return match(topic);
    if (topic->sole_route)
        topic->sole_route->next_match = NULL;
    return topic->sole_route;
}
