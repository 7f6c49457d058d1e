/* A zone as POSIX writes it, such as `CET-1CEST,M3.5.0,M10.5.0/3`, with the wider hours of RFC
 * 9636. It closes a zone's file, and may stand in $TZ. Pure. */
#pragma once
#include <stdint.h>

#include "base/span.h"

/* When in each year the clocks change. */
struct posix_change {
    char form; /* 'M': by month, week and weekday; 'J': by day, without February 29; 0: with it */
    int month, week, day;
    int seconds; /* after that day's midnight, on the clock as it was; up to a week either way */
};

/* Offsets are seconds east of UTC. Summer time may be the smaller one, or span the new year. */
struct posix_tz {
    int standard_offset, summer_offset;
    bool has_summer;
    struct posix_change start, end; /* of summer time */
};

bool posix_tz_parse(struct posix_tz *tz, struct span text);
/* Returns the Unix second of @change in @year, for a clock that is at @offset until then. */
int64_t posix_tz_instant(const struct posix_change *change, int year, int offset);
