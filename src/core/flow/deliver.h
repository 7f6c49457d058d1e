/* Sends a message out to every subscription and group that matches it. */
#pragma once
#include "core/routing/route.h"

/* Each does one step of a looper's turn, and returns 0, or -ENOMEM with nothing changed. */

/* The turn of @message has come: it goes out, starts to wait, or is dropped as volatile. */
int deliver_due(struct message *message);
/* Sends out the first message that waits for @route, or else puts the route to sleep. */
int deliver_waiting(struct route *route);

/* Sends a few of the retained values that @subscription is owed. */
int deliver_values(struct subscription *subscription);
/* Retains the first of its looper's `values.unchecked` if no taker is left for it to wait for. */
int deliver_deserted(struct looper *looper);

/* Whether a message with @draft would go out in its looper's next turn, and to no group. */
bool deliver_would_finish(struct topic *topic, const struct draft *draft);
/* Sends a transient message if it has a ready taker and no group has to keep it. Returns whether it
 * did. */
bool deliver_at_once(struct message *message);
