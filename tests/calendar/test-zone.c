#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "calendar/date.h"
#include "calendar/helpers.h"

#define DATABASE "/usr/share/zoneinfo"

/* A header with a byte for each count, and then tables: +1 hour until second 256, and then +2. */
#define HEADER(version, leaps, changes, types)      \
    "TZif" version "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0" \
    "\0\0\0\0\0\0\0\0"                              \
    "\0\0\0" leaps "\0\0\0" changes "\0\0\0" types "\0\0\0\0"
#define TYPES          \
    "\0\0\x0e\x10\0\0" \
    "\0\0\x1c\x20\0\0"
#define CHANGE(type) "\0\0\1\0" type
#define VERSION_1 HEADER("\0", "\0", "\1", "\2") CHANGE("\1") TYPES
#define VERSION_2 \
    HEADER("2", "\0", "\0", "\0") HEADER("2", "\0", "\1", "\2") "\0\0\0\0" CHANGE("\1") TYPES

static int64_t offset_at(const struct zone *zone, int64_t time)
{
    return zone_period_at(zone, time)->offset;
}

static const struct zone *parsed(struct span bytes)
{
    char cause[CAUSE_MAX];
    struct zone *zone;

    ck_assert_msg(zone_parse(&zone, bytes, cause) == 0, "%s", cause);
    return scratch_keep(zone);
}

static const struct zone *default_for(const char *tz)
{
    char cause[CAUSE_MAX];
    struct zone *zone;

    tz ? setenv("TZ", tz, 1) : unsetenv("TZ");
    ck_assert_msg(zone_load_default(&zone, cause) == 0, "%s", cause);
    return scratch_keep(zone);
}

static void expect_as_libc(const struct zone *zone, time_t time)
{
    struct tm tm;

    if (offset_at(zone, time) != localtime_r(&time, &tm)->tm_gmtoff)
        ck_abort_msg("%s differs at %jd", getenv("TZ"), (intmax_t)time);
}

static void expect_refusal(const char *name, int error, const char *words)
{
    char cause[CAUSE_MAX];
    struct zone *zone;

    ck_assert_msg(zone_load(&zone, span_of(name), cause) == error, "%s", name);
    ASSERT_SAYS(cause, words);
}

START_TEST(each_form_of_tz_gives_the_offsets_of_libc)
{
    static const char *const values[] = {
        NULL,
        "",
        ":",
        "UTC",
        "Australia/Lord_Howe",
        "Europe/Dublin",
        "America/Nuuk",
        "America/Santiago",
        "Africa/Casablanca",
        "Pacific/Apia",
        "Asia/Gaza",
        "Antarctica/Troll",
        "Etc/GMT+5",
        ":Africa/Monrovia",
        (DATABASE "/Asia/Tehran"),
        (":" DATABASE "/Asia/Jerusalem"),
        "JST-9",
        "<+0545>-5:45",
        "CET-1CEST,M3.5.0,M10.5.0/3",
        "AAA+3:10:20BBB1,J60/-30,300/100:30",
        "AAA-12BBB,M9.5.6/24,59",
    };

    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        const struct zone *zone = default_for(values[i]);

        tzset();
        for (time_t time = 0; time < DATE_END_SECONDS; time += 20 * SECONDS_PER_DAY + 1)
            expect_as_libc(zone, time);
        for (size_t n = 1; n < zone->count; n++) {
            expect_as_libc(zone, MAX(zone->periods[n].start - 1, 0));
            expect_as_libc(zone, MAX(zone->periods[n].start, 0));
        }
    }
}

START_TEST(summer_time_may_last_all_year_or_have_no_dates)
{
    const struct zone *always = default_for("AAA5BBB,0/0,J365/25");

    ck_assert_uint_eq(always->count, 1);
    ck_assert_int_eq(offset_at(always, 0), -4 * 3600);
    ck_assert(zone_equal(default_for("AAA5BBB"), default_for("AAA5BBB4,M3.2.0/2,M11.1.0/2")));
    ck_assert(!zone_equal(default_for("AAA5BBB"), default_for("AAA5BBB,M3.2.0,M11.1.1")));
}

START_TEST(a_tz_that_names_no_zone_is_an_error)
{
    static const char *const values[] = {
        "Mars/Olympus",           "/nowhere",     "/dev/null", "AAA25", "A1",
        "AAA1BBB,M13.1.0,M1.1.0", "AAA1BBB,J0,1",
    };
    char cause[CAUSE_MAX];
    struct zone *zone;

    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        setenv("TZ", values[i], 1);
        ck_assert_int_lt(zone_load_default(&zone, cause), 0);
        ASSERT_SAYS(cause, values[i]);
    }
}

START_TEST(the_closing_rule_takes_over_after_the_last_change)
{
    const struct zone *old = parsed(SPAN(VERSION_1));
    const struct zone *slim = parsed(SPAN(VERSION_2 "\nAAA-2BBB,J2/2,J3/3\n"));

    ck_assert_int_eq(offset_at(old, 255), 3600);
    ck_assert_int_eq(offset_at(old, 256), 7200);
    ck_assert(zone_equal(old, parsed(SPAN(VERSION_2 "\n\n"))));
    ck_assert_int_eq(offset_at(slim, 255), 3600);
    ck_assert_int_eq(offset_at(slim, SECONDS_PER_DAY - 1), 7200);
    ck_assert_int_eq(offset_at(slim, SECONDS_PER_DAY), 10800);
    ck_assert_int_eq(offset_at(slim, 2 * SECONDS_PER_DAY), 7200);
}

START_TEST(a_damaged_file_is_refused)
{
    const struct span whole = SPAN(VERSION_2 "\nAAA-2\n");
    const struct span damaged[] = {
        SPAN(VERSION_2 "\nAAA\n"),
        SPAN(HEADER("\0", "\0", "\0", "\0")),
        SPAN(HEADER("\0", "\0", "\0", "\1") "\x80\0\0\0\0\0"),
        SPAN(HEADER("\0", "\0", "\1", "\2") CHANGE("\2") TYPES),
        SPAN(HEADER("\0", "\0", "\2", "\2") "\0\0\2\0" CHANGE("\1\0") TYPES),
    };
    const struct span leaping = SPAN(HEADER("\0", "\1", "\0", "\2") TYPES "\0\0\1\0\0\0\0\1");
    char cause[CAUSE_MAX];
    struct zone *zone;

    parsed(whole);
    for (size_t size = 0; size < whole.size; size++)
        ck_assert_int_eq(zone_parse(&zone, (struct span){ whole.data, size }, cause), -EINVAL);
    for (size_t i = 0; i < ARRAY_LEN(damaged); i++) {
        ck_assert_int_eq(zone_parse(&zone, damaged[i], cause), -EINVAL);
        ASSERT_SAYS(cause, "damaged");
    }
    ck_assert_int_eq(zone_parse(&zone, leaping, cause), -EINVAL);
    ASSERT_SAYS(cause, "leap seconds");
}

START_TEST(only_a_name_is_looked_up)
{
    static const char *const names[] = {
        "",
        "/etc/localtime",
        "../zoneinfo/UTC",
        "Europe/../UTC",
        "./UTC",
        "Europe//Berlin",
        "Europe/",
        "+01:00",
        ":UTC",
        "UTC ",
        "CET-1CEST,M3.5.0,M10.5.0/3",
    };
    char cause[CAUSE_MAX];

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        expect_refusal(names[i], -EINVAL, "is not the name of a time zone");
    expect_refusal(scratch_repeat("a", ZONE_NAME_MAX + 1), -EINVAL, "is not the name");
    ck_assert_int_eq(zone_check_name(SPAN("UTC\0"), cause), -EINVAL);
    expect_refusal("Mars/Olympus", -ENOENT, "no time zone \"Mars/Olympus\"");
    expect_refusal("Europe/Berlin/Mitte", -ENOENT, "no time zone");
    expect_refusal("Europe", -EINVAL, "\"Europe\" is not a time zone");
}

START_TEST(tzdir_is_the_database_whatever_it_holds)
{
    const struct zone *kolkata = zone_of("Asia/Kolkata");

    ck_assert_int_eq(symlink(DATABASE "/Asia/Kolkata", scratch_path("Home")), 0);
    ck_assert_int_eq(mkfifo(scratch_path("Fifo"), 0600), 0);
    ck_assert_int_eq(truncate(scratch_write("Huge", ""), INT64_C(1) << 36), 0);
    setenv("TZDIR", scratch_path("."), 1);

    ck_assert(zone_equal(zone_of("Home"), kolkata));
    ck_assert(zone_equal(default_for("Home"), kolkata));
    ck_assert_int_eq(offset_at(zone_of("UTC"), 0), 0);
    expect_refusal("Asia/Kolkata", -ENOENT, "no time zone");
    expect_refusal("Fifo", -EINVAL, "is not a time zone");
    expect_refusal("Huge", -EINVAL, "is not a time zone");
}

TEST_SUITE("zone", each_form_of_tz_gives_the_offsets_of_libc,
           summer_time_may_last_all_year_or_have_no_dates, a_tz_that_names_no_zone_is_an_error,
           the_closing_rule_takes_over_after_the_last_change, a_damaged_file_is_refused,
           only_a_name_is_looked_up, tzdir_is_the_database_whatever_it_holds)
