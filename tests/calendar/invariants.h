/* What the fuzz targets ask of any rule in any zone, and of any cause. */
#pragma once
#include "base/utf8.h"
#include "calendar/date.h"
#include "calendar/next.h"
#include "fuzz/fuzz.h"

static inline void check_cause(const char *cause)
{
    const struct span text = span_of(cause);

    assert(text.size > 0 && text.size < CAUSE_MAX - 1);
    assert(utf8_valid_size(text) == text.size && !strpbrk(cause, "\r\n\x1b"));
}

/* Times advance, and the count agrees with them. */
static inline void check_times(const struct cron_rule *rule, const struct zone *zone,
                               int64_t from_ns)
{
    int64_t last_ns = from_ns;

    for (uint32_t count = 0; count < 8 && last_ns != NS_NEVER; count++) {
        const int64_t next_ns = cron_rule_next(rule, zone, last_ns);
        const bool found = next_ns != NS_NEVER;

        assert(next_ns > last_ns && (!found || next_ns < DATE_END_SECONDS * NS_PER_SEC));
        assert(cron_rule_count(rule, zone, from_ns, next_ns - 1, 100) == count);
        assert(cron_rule_count(rule, zone, from_ns, next_ns, 100) == count + found);
        last_ns = next_ns;
    }
}
