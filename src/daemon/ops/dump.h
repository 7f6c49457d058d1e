/* The replies that have lists. Those stop at the limit, or when the reply gets too long. */
#pragma once
#include "daemon/ops/call.h"

/* A selection that gathers lists, and how they are to be shown. */
struct listing {
    struct selection *selection;
    size_t limit;
    uint64_t from;
    bool bodies;
};

/* The selection is over, with @result. */
void dump_looper(struct call *call, const struct listing *listing,
                 const struct select_result *result);
void dump_dead(struct call *call, const struct listing *listing,
               const struct select_result *result);
void dump_scan(struct call *call, const struct listing *listing,
               const struct select_result *result);
void dump_values(struct call *call, const struct listing *listing,
                 const struct select_result *result);
