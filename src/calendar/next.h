/* The times of a rule in a zone, in Unix nanoseconds from 1970 until 2200. Pure.
 *
 * Where the clocks change, a rule with `fixed_time` runs at the end of a gap that skips its time,
 * and only in the first pass of a repeated hour. Any other follows the wall clock: it never runs in
 * a gap, and runs in both passes. Times that fall together are one. */
#pragma once
#include "base/nanos.h"
#include "calendar/rule.h"
#include "calendar/zone.h"

/* Returns the first time strictly after @after_wall_ns, or NS_NEVER. That is not only for the end
 * of the calendar: all the times of a rule may lie in gaps. */
int64_t cron_rule_next(const struct cron_rule *rule, const struct zone *zone,
                       int64_t after_wall_ns);
/* Counts the times after @after_wall_ns, up to and including @until_wall_ns, but no more than @cap.
 * The cost grows with the months that have a time. */
uint32_t cron_rule_count(const struct cron_rule *rule, const struct zone *zone,
                         int64_t after_wall_ns, int64_t until_wall_ns, uint32_t cap);
