/* Routes whose first waiting message cannot go out, as there is no room for its copies. Such a
 * route rests until the poster has room, or a group that is behind has caught up. */
#pragma once
#include "core/routing/route.h"

/* Rests @route, which is ready, and puts it on a group's list of @shortages. */
void shortage_begin(struct route *route, const struct shortage *shortage, struct list *shortages);
void shortages_end(struct list *shortages);
/* Whether there is room by now for any route that rests. */
bool shortages_are_over(const struct ledger *ledger);
/* Wakes as many as there is room for. */
void shortages_review(struct ledger *ledger);
