/* Cron's notation: five fields, or a word such as @daily. Pure. */
#pragma once
#include <stdint.h>

#include "calendar/cause.h"

#define RULE_FIELDS 5

/* Bit N of a set stands for the value N. No set is empty. */
struct cron_rule {
    uint64_t minutes;
    uint32_t hours, days;
    uint16_t months;
    uint8_t weekdays; /* Sunday is 0 */
    bool either_day;  /* neither day field begins with `*`, so one of them is enough */
    bool fixed_time;  /* neither the minute nor the hour begins with `*`: see next.h */
};

/* Returns 0; -ERANGE if @text is well formed but names no date that exists; or -EINVAL. A failure
 * fills @cause, and leaves *@rule untouched. */
int cron_rule_parse(struct cron_rule *rule, struct span text, char cause[static CAUSE_MAX]);
