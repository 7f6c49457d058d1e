/* What `top` shows of the looper that is opened: its groups, schedules and latest failures. */
#pragma once
#include "mqctl/print/table.h"

/* All zeroes is one that has heard nothing yet. */
struct closeup {
    struct buffer dump, dead; /* the latest replies to these ops, good or bad */
};

void closeup_deinit(struct closeup *closeup);
void closeup_write(const struct closeup *closeup, const struct table_sink *sink);
