/* Cron's notation. What is accepted has a time, and what is refused has a cause. */
#include "calendar/invariants.h"

/* The evening before this zone's clocks go forward. */
#define ZONE SPAN("CET-1CEST,M3.5.0,M10.5.0/3")
#define NOW_NS (INT64_C(1774728000) * NS_PER_SEC)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct zone *zone, *utc;
    char cause[CAUSE_MAX];
    struct cron_rule rule;

    if (!zone)
        assert(zone_parse_posix(&zone, ZONE) == 0 && zone_parse_posix(&utc, SPAN("UTC0")) == 0);
    if (cron_rule_parse(&rule, (struct span){ (const char *)data, size }, cause) < 0) {
        check_cause(cause);
        return 0;
    }
    assert(cron_rule_next(&rule, utc, NOW_NS) != NS_NEVER);
    check_times(&rule, zone, NOW_NS);
    return 0;
}
