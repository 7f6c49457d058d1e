/* Rules and zones that a test needs to be good. */
#pragma once
#include "calendar/next.h"
#include "calendar/zone-load.h"
#include "support/scratch.h"
#include "support/suite.h"

#define ASSERT_SAYS(cause, words) \
    ck_assert_msg(strstr(cause, words), "'%s' does not say '%s'", cause, words)

static inline struct cron_rule rule_of(const char *text)
{
    char cause[CAUSE_MAX];
    struct cron_rule rule;

    ck_assert_msg(cron_rule_parse(&rule, span_of(text), cause) == 0, "%s: %s", text, cause);
    return rule;
}

static inline const struct zone *zone_of(const char *name)
{
    char cause[CAUSE_MAX];
    struct zone *zone;

    ck_assert_msg(zone_load(&zone, span_of(name), cause) == 0, "%s", cause);
    return scratch_keep(zone);
}
