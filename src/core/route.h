/* A pattern with its takers. waiting.h has the messages that wait for them, and the tickets.
 *
 * A new route gets its first taker only once it has all its tickets, so that the order holds. One
 * that has ended gives them up as a chore. */
#pragma once
#include "core/topic.h"

struct client;

/* Why the first message that waits for a route cannot go out: there is no room for its copies. The
 * route rests until the poster has room, or a group that is behind has caught up. */
struct shortage {
    struct account *account; /* NULL if there is no shortage */
    size_t bytes;
    bool with_reserve;
    struct list by_account, by_group;
};

struct route {
    struct looper *looper;
    struct node *node;     /* NULL once it has ended */
    struct account *payer; /* for its tickets: whoever made it */
    struct list subscriptions, groups;
    size_t takers, claims;
    bool awake; /* false: no taker is ready, and each will call route_wake() */
    struct tree tickets;
    struct tree_node ready;
    struct route *next_match;
    struct shortage shortage;

    uint64_t serial;     /* from broker.walks */
    struct node *cursor; /* held while there are topics left to give it tickets for */
    uint8_t anchor;      /* of that walk */
    struct timer reaping;
};

/* Does about @budget of the work that route_obtain() would, and keeps the result as @client's claim
 * until route_let_go() or another call. Returns 0 if none is left, -EAGAIN, -ENOMEM or -ENOBUFS. */
int route_prepare(struct client *client, struct looper *looper, struct span pattern,
                  uint64_t budget);
/* Harmless without a claim. */
void route_let_go(struct client *client);

/* Finds or makes the route of @pattern, which is written out. The caller adds a taker and calls
 * route_wake(), and route_release() after taking it out again. Returns 0, -ENOMEM or -ENOBUFS. */
int route_obtain(struct route **out, struct looper *looper, struct span pattern,
                 struct account *payer);
/* Lets go of @route if it has no takers. The last such route of a looper sleeps on with its
 * tickets, as a client that takes one message at a time would have them issued again and again. */
void route_release(struct route *route);
/* Ends the routes that have no takers, claimed or not, of a looper that is being freed. */
void route_drop_spare(struct looper *looper);
void route_wake(struct route *route);
/* Whether one of its takers is ready. If none is, it sleeps until one is. */
bool route_poll(struct route *route);

static inline bool route_has_takers(const struct route *route)
{
    return route->takers;
}

/* Returns the routes that match @topic, chained by `next_match` until the next call. */
struct route *routes_matching(const struct topic *topic);
