/* Routes whose first waiting message cannot go out, as there is no room for its copies. Such a
 * route rests until the poster has room, or a group that is behind has caught up. */
#pragma once
#include "core/routing/route.h"

/* Rests @route, which is ready, and puts it on a group's list of @shortages. */
void shortage_begin(struct route *route, const struct shortage *shortage, struct list *shortages);
void shortages_end(struct list *shortages);
/* Whether an account has room by now for a route that rests, and ending those that it has it for.
 */
bool shortages_are_over(const struct ledger *ledger);
void shortages_review(struct ledger *ledger);
