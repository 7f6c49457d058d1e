/* A route is one pattern of a looper, with the subscriptions and groups that have it.
 *
 * For each matching topic that has messages waiting, a route has a ticket (see waiting.h). A new
 * route collects all its tickets before it gets its first taker, or that could be sent a later
 * message ahead of an earlier one. One that has ended gives its tickets up as a chore. */
#pragma once
#include "core/looper/handle.h"
#include "core/routing/topic.h"

/* See shortage.h. */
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

    uint64_t serial;     /* from broker.forest.walks */
    struct node *cursor; /* held while there are topics left to give it tickets for */
    uint8_t anchor;      /* of that walk */
    struct timer reaping;
};

/* A plain subscription. */
struct subscription {
    struct handle handle;
    struct route *route;
    struct list by_route;
    uint64_t remaining; /* messages until it ends; 0 for no end */
    uint64_t missed;    /* since the last gap was reported */
    /* While it is owed retained values: those above an id, of the first so many that were made. */
    bool replaying;
    uint64_t replayed_id, values_made;
    struct list by_replay;
    uint16_t pattern_size;
    char pattern[];
};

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
struct route *routes_matching(struct topic *topic);

static inline struct subscription *subscription_of(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct subscription, handle);
}

static inline struct span subscription_pattern(const struct subscription *subscription)
{
    return (struct span){ subscription->pattern, subscription->pattern_size };
}
