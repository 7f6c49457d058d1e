/* Times the search for a next time, and the count of all that follow up to 10,000, in the thread's
 * CPU time. Each rule is tried in each zone from a time in each year until 2200. A case's cost is
 * its quickest of several batches, which leaves out interrupts. Prints one line of JSON, in µs. */
#include <stdio.h>

#include "base/now.h"
#include "calendar/date.h"
#include "calendar/next.h"
#include "calendar/zone-load.h"

#define FIRST_SECOND INT64_C(1800000000)
#define STEP_SECONDS (379 * SECONDS_PER_DAY + 4321)
#define BATCHES 3

/* The last is the worst: in Berlin, every one of its times falls in a gap. */
static const char *const rules[] = {
    "* * * * *", "30 3 * * *", "*/15 9-17 * * mon-fri", "0 0 1,15 * sun",
    "@yearly",   "0 0 29 2 1", "0 0 29 2 */7",          "* 2 25-31 3 */7",
};
static const char *const zones[] = { "UTC", "Europe/Berlin", "Australia/Lord_Howe", "Asia/Gaza" };

struct cost {
    double sum_us, worst_us;
    unsigned cases;
};

static void measure(struct cost *cost, const struct cron_rule *rule, const struct zone *zone,
                    int64_t from_ns, bool counting)
{
    const int calls = counting ? 1 : 100;
    volatile int64_t after_ns = from_ns, result UNUSED; /* so that every call is made */
    int64_t best_ns = NS_NEVER;

    for (int batch = 0; batch < BATCHES; batch++) {
        const int64_t start_ns = now_on(CLOCK_THREAD_CPUTIME_ID);
        for (int i = 0; i < calls; i++)
            result = counting ? cron_rule_count(rule, zone, after_ns, NS_NEVER, 10000)
                              : cron_rule_next(rule, zone, after_ns);
        const int64_t took_ns = now_on(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        best_ns = MIN(best_ns, took_ns);
    }
    const double us = (double)best_ns / NS_PER_US / calls;
    cost->sum_us += us;
    cost->worst_us = MAX(cost->worst_us, us);
    cost->cases++;
}

int main(void)
{
    struct cost next = { 0 }, count = { 0 };
    char cause[CAUSE_MAX];

    for (size_t i = 0; i < ARRAY_LEN(zones) * ARRAY_LEN(rules); i++) {
        CLEANUP(freep) struct zone *zone = NULL;
        struct cron_rule rule;

        if (zone_load(&zone, span_of(zones[i / ARRAY_LEN(rules)]), cause) < 0 ||
            cron_rule_parse(&rule, span_of(rules[i % ARRAY_LEN(rules)]), cause) < 0) {
            fprintf(stderr, "%s\n", cause);
            return 1;
        }
        for (int64_t from = FIRST_SECOND; from < DATE_END_SECONDS; from += STEP_SECONDS) {
            measure(&next, &rule, zone, from * NS_PER_SEC, false);
            measure(&count, &rule, zone, from * NS_PER_SEC, true);
        }
    }
    printf("{\"next_mean_us\":%.3f,\"next_worst_us\":%.3f,\"count_mean_us\":%.1f,"
           "\"count_worst_us\":%.1f}\n",
           next.sum_us / next.cases, next.worst_us, count.sum_us / count.cases, count.worst_us);
    return 0;
}
