/* Zones as files and in POSIX's notation. What is accepted is in order, and rules run in it. */
#include "calendar/invariants.h"

static void check_zone(const struct zone *zone)
{
    const struct zone_period *periods = zone->periods;
    const int64_t change = periods[MIN(zone->count, 2) - 1].start;
    struct cron_rule rule = {
        .minutes = 1, .hours = 0x800007, .days = ~1U, .months = 0x1ffe, .weekdays = 0x7f
    };

    assert(periods[0].start < 0 && periods[zone->count].start == DATE_END_SECONDS);
    for (size_t i = 0; i < zone->count; i++) {
        assert(periods[i].start < periods[i + 1].start);
        assert(i == 0 || periods[i].offset != periods[i - 1].offset);
    }
    assert(zone_period_at(zone, change)->start == change);
    check_times(&rule, zone, (change - SECONDS_PER_DAY) * NS_PER_SEC);
    rule.fixed_time = true;
    check_times(&rule, zone, (change - SECONDS_PER_DAY) * NS_PER_SEC);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct span bytes = { (const char *)data, size };
    CLEANUP(freep) struct zone *zone = NULL;
    char cause[CAUSE_MAX];

    if (zone_parse(&zone, bytes, cause) == 0 || zone_parse_posix(&zone, bytes) == 0)
        check_zone(zone);
    else
        check_cause(cause);
    return 0;
}
