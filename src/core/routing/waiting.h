/* The messages that wait for a route's takers.
 *
 * A message without a ready taker waits in its topic. Such a topic has a ticket in each route that
 * matches it, ranked as its first waiting message; and a route that has tickets and may have a
 * ready taker stands in its looper's `routing.ready`, ranked as its first ticket. So the next
 * waiting message to go out is found in O(1), and a taker that catches up wakes no topics one by
 * one. */
#pragma once
#include "core/routing/route.h"

/* Follows a change of whether @route is awake, or of its first ticket. It ends any shortage. */
void route_rerank(struct route *route);
/* Gives a new route its ticket for @topic, which may be NULL, if that has been waiting since before
 * the route was made. Returns 0, -ENOMEM or -ENOBUFS. */
int route_issue_ticket(struct route *route, struct topic *topic);
/* Frees a route that has ended, once a chore has freed its tickets. */
void route_free_with_tickets(struct route *route);
/* The first message that waits for a route that is ready. */
struct message *route_first_waiting(const struct route *route);

/* Whether a shortage holds up a route that @topic waits for. */
bool topic_lacks_room(const struct topic *topic);
/* How many plain subscriptions match @topic. */
size_t topic_subscribers(struct topic *topic);

/* Makes room for @message among its topic's waiting ones; @routes are those that match. Returns 0,
 * after which waiting_add() must follow, or -ENOMEM. */
int waiting_reserve(struct message *message, struct route *routes);
void waiting_add(struct message *message);
void waiting_remove(struct message *message);
