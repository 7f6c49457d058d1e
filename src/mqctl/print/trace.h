/* A trace as a line for people, from a monitor or from history. */
#pragma once
#include "mqctl/text/record.h"

/* What history adds. Its lines have a date, and a key even where the post is out of sight. */
struct hindsight {
    int64_t took_ms; /* the attempt that has ended; or -1 */
    bool with_detail;
};

/* @past is NULL for a monitor. */
void print_trace(const struct record *trace, const struct hindsight *past);
