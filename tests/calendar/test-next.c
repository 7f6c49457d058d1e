/* The oracle is a walk over libc's localtime(), a minute at a time. */
#include <time.h>

#include "calendar/helpers.h"
#include "support/random.h"

#define DAY INT64_C(86400)
/* In minutes. A change of the clocks lies on the second of its days. */
#define WALK_LENGTH (4 * 1440)
#define RULES_PER_WALK 25

static int64_t ns_of(const char *utc)
{
    struct tm tm = { 0 };

    ck_assert_ptr_nonnull(strptime(utc, "%F %R", &tm));
    return timegm(&tm) * NS_PER_SEC;
}

static int64_t next_of(const char *text, const char *zone, int64_t after_ns)
{
    const struct cron_rule rule = rule_of(text);

    return cron_rule_next(&rule, zone_of(zone), after_ns);
}

static struct tm local_at(time_t time)
{
    struct tm tm;

    return *localtime_r(&time, &tm);
}

static bool matches(const struct cron_rule *rule, const struct tm *tm)
{
    const bool day = rule->days >> tm->tm_mday & 1, weekday = rule->weekdays >> tm->tm_wday & 1;

    return rule->minutes >> tm->tm_min & 1 && rule->hours >> tm->tm_hour & 1 &&
           rule->months >> (tm->tm_mon + 1) & 1 &&
           (rule->either_day ? day || weekday : day && weekday);
}

/* Whether @rule runs at @time, when the clocks show @tm. *@shown is the latest that they have. */
static bool runs(const struct cron_rule *rule, time_t time, const struct tm *tm, time_t *shown)
{
    const time_t local = time + tm->tm_gmtoff;
    bool found = matches(rule, tm) && (!rule->fixed_time || local > *shown);
    struct tm skipped;

    for (*shown += 60; rule->fixed_time && *shown < local; *shown += 60)
        found |= matches(rule, gmtime_r(shown, &skipped));
    *shown = MAX(local, *shown - 60);
    return found;
}

#define PICK(seed, ...)                                                                            \
    ((const char *[]){ __VA_ARGS__ })[random_below(seed, sizeof((const char *[]){ __VA_ARGS__ }) / \
                                                             sizeof(char *))]

static const char *random_rule(uint64_t *seed)
{
    const char *minute = PICK(seed, "0", "30", "59", "15,45", "0-59", "*", "*/20", "1,*/29");
    const char *hour = PICK(seed, "0", "1", "2", "3", "23", "1-3", "0,23", "0-23", "*", "*/2");
    const char *day = PICK(seed, "*", "*", "*", "*/2", "25-30", "1-7");
    const char *weekday = PICK(seed, "*", "*", "*", "sun", "sat", "fri", "*/2");

    return scratch_printf("%s %s %s * %s", minute, hour, day, weekday);
}

static void walk(const char *name, const struct zone *zone, time_t start, uint64_t *seed)
{
    static struct tm clocks[WALK_LENGTH];
    static uint32_t counts[WALK_LENGTH]; /* of the runs up to each minute */

    for (int i = 0; i < WALK_LENGTH; i++)
        clocks[i] = local_at(start + 60 * i);
    for (int n = 0; n < RULES_PER_WALK; n++) {
        const char *text = random_rule(seed);
        const struct cron_rule rule = rule_of(text);
        time_t shown = start + clocks[0].tm_gmtoff;
        int64_t next_ns = 0;

        for (int i = 1; i < WALK_LENGTH; i++)
            counts[i] = counts[i - 1] + runs(&rule, start + 60 * i, &clocks[i], &shown);
        for (int i = WALK_LENGTH - 1; i > 0; i--) {
            const int64_t now_ns = (start + 60 * i) * NS_PER_SEC;
            if (counts[i] > counts[i - 1])
                next_ns = now_ns;
            if (i % 10 != 0 && next_ns != now_ns)
                continue;

            const int64_t after_ns = now_ns - (random_below(seed, 2) ? 1 : 60 * NS_PER_SEC);
            const int64_t got_ns = cron_rule_next(&rule, zone, after_ns);
            if (next_ns ? got_ns != next_ns : got_ns < (start + 60 * WALK_LENGTH) * NS_PER_SEC)
                ck_abort_msg("%s in %s after %jd: %jd, not %jd", text, name, (intmax_t)after_ns,
                             (intmax_t)got_ns, (intmax_t)next_ns);

            const int last = i + (int)random_below(seed, (unsigned)(WALK_LENGTH - i));
            if (cron_rule_count(&rule, zone, after_ns, (start + 60 * last) * NS_PER_SEC, 10000) !=
                counts[last] - counts[i - 1])
                ck_abort_msg("%s in %s after %jd: wrong count", text, name, (intmax_t)after_ns);
        }
    }
}

START_TEST(times_and_counts_agree_with_a_walk_across_changes_of_the_clocks)
{
    static const char *const names[] = {
        "Europe/Berlin", "Australia/Lord_Howe", "Europe/Dublin",
        "America/Nuuk",  "America/Santiago",    "Africa/Casablanca",
        "Pacific/Apia",  "Asia/Gaza",           "Antarctica/Troll",
    };
    static const int years[] = { 2011, 2038, 2100 };
    uint64_t seed = 1;

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        const struct zone *zone = zone_of(names[i]);
        int walks = 0;

        setenv("TZ", names[i], 1);
        tzset();
        for (size_t y = 0; y < ARRAY_LEN(years); y++) {
            const time_t first = ns_of(scratch_printf("%d-01-01 00:00", years[y])) / NS_PER_SEC;
            for (time_t day = first; day < first + 365 * DAY; day += DAY) {
                if (local_at(day).tm_gmtoff == local_at(day + DAY).tm_gmtoff)
                    continue;
                walk(names[i], zone, day - DAY, &seed);
                walks++;
            }
        }
        ck_assert_int_ge(walks, 2);
    }
}

START_TEST(dates_agree_with_a_walk_from_1970_to_2200)
{
    static const char *const texts[] = {
        "0 0 * * *",  "0 0 31 * *",   "0 0 29 2 *",        "0 0 29 2 */7",
        "0 0 29 2 1", "0 0 13 * fri", "0 0 */30 1,12 sat",
    };
    const struct zone *zone = zone_of("UTC");
    const time_t end = ns_of("2200-01-01 00:00") / NS_PER_SEC;

    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        const struct cron_rule rule = rule_of(texts[i]);
        int64_t last_ns = INT64_MIN;
        uint32_t count = 0;
        struct tm tm;

        for (time_t day = 0; day < end; day += DAY) {
            if (!matches(&rule, gmtime_r(&day, &tm)))
                continue;
            last_ns = cron_rule_next(&rule, zone, last_ns);
            if (last_ns != day * NS_PER_SEC)
                ck_abort_msg("%s misses %jd", texts[i], (intmax_t)day);
            count++;
        }
        ck_assert_int_eq(cron_rule_next(&rule, zone, last_ns), NS_NEVER);
        ck_assert_uint_eq(cron_rule_count(&rule, zone, INT64_MIN, NS_NEVER, UINT32_MAX), count);
    }
}

START_TEST(only_a_fixed_time_survives_a_gap_and_ignores_a_repeated_hour)
{
    const char *berlin = "Europe/Berlin";
    const int64_t spring_ns = ns_of("2019-03-31 00:00"), autumn_ns = ns_of("2019-10-27 00:30");

    ck_assert_int_eq(next_of("30 2 * * *", berlin, spring_ns), ns_of("2019-03-31 01:00"));
    ck_assert_int_eq(next_of("*/30 2 * * *", berlin, spring_ns), ns_of("2019-04-01 00:00"));
    ck_assert_int_eq(next_of("30 2 * * *", berlin, autumn_ns), ns_of("2019-10-28 01:30"));
    ck_assert_int_eq(next_of("*/30 2 * * *", berlin, autumn_ns), ns_of("2019-10-27 01:00"));
    ck_assert_int_eq(next_of("* 2 25-31 3 */7", berlin, spring_ns), NS_NEVER);
}

START_TEST(the_calendar_ends_with_2199_in_utc)
{
    const int64_t last_ns = ns_of("2199-12-31 23:59");

    ck_assert_int_eq(next_of("* * * * *", "Asia/Tokyo", last_ns - 1), last_ns);
    ck_assert_int_eq(next_of("* * * * *", "Asia/Tokyo", last_ns), NS_NEVER);
    ck_assert_int_eq(next_of("* * * * *", "America/Lima", last_ns), NS_NEVER);
    ck_assert_int_eq(next_of("* * * * *", "America/Lima", NS_NEVER), NS_NEVER);
    ck_assert_int_eq(next_of("0 20 * * *", "America/Lima", -1), ns_of("1970-01-01 01:00"));
}

START_TEST(a_count_stops_at_its_cap)
{
    const struct cron_rule rule = rule_of("* * * * *");
    const struct zone *zone = zone_of("UTC");

    ck_assert_uint_eq(cron_rule_count(&rule, zone, 0, NS_NEVER, 10000), 10000);
    ck_assert_uint_eq(cron_rule_count(&rule, zone, 0, 600 * NS_PER_SEC - 1, 10000), 9);
    ck_assert_uint_eq(cron_rule_count(&rule, zone, 600 * NS_PER_SEC, 0, 10000), 0);
}

TEST_SUITE("next", times_and_counts_agree_with_a_walk_across_changes_of_the_clocks,
           dates_agree_with_a_walk_from_1970_to_2200,
           only_a_fixed_time_survives_a_gap_and_ignores_a_repeated_hour,
           the_calendar_ends_with_2199_in_utc, a_count_stops_at_its_cap)
