/* A time zone: its offsets from UTC, from 1970 until 2200. Pure; zone-load.h reads the system's.
 *
 * A zone is one allocation that never changes, so any thread may read it, and free() ends it. */
#pragma once
#include <stdint.h>

#include "calendar/cause.h"

/* Unix seconds from @start until the next period's, in which the clocks are @offset ahead. */
struct zone_period {
    int64_t start, offset;
};

struct zone {
    size_t count;
    /* In order, and no two neighbours have one offset. The first starts before 1970. After the
     * last stands one more, which only has its start: DATE_END_SECONDS. */
    struct zone_period periods[];
};

/* Reads a TZif file (RFC 9636) of any version. One with leap seconds is refused, as its times are
 * not Unix times. Returns 0, or -EINVAL or -ENOMEM with @cause, which reads on from a name. */
int zone_parse(struct zone **out, struct span bytes, char cause[static CAUSE_MAX]);
/* Reads a zone as POSIX writes it, such as `UTC0`. Returns 0, -EINVAL or -ENOMEM. */
int zone_parse_posix(struct zone **out, struct span text);

bool zone_equal(const struct zone *a, const struct zone *b);
/* Returns the period that the Unix second @time lies in, or else the nearest. */
const struct zone_period *zone_period_at(const struct zone *zone, int64_t time);
