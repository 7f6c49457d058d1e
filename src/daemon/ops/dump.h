/* The replies of `dump` and `dead`. Their lists stop at the limit, or when the reply gets too long.
 */
#pragma once
#include "core/shortlist.h"
#include "daemon/ops/call.h"

/* What a selection has gathered. */
struct dump {
    struct shortlist messages, copies;
    bool bodies;
};

void dump_looper(struct call *call, struct looper *looper, struct dump *dump);
/* @looper may be NULL. */
void dump_dead(struct call *call, const struct looper *looper, struct dump *dump);
