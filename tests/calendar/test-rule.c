#include <errno.h>

#include "calendar/helpers.h"

START_TEST(fields_become_sets)
{
    const struct cron_rule rule = rule_of("0,59 1-7/3 */10 feb,Nov-DEC 7,2");

    ck_assert_uint_eq(rule.minutes, 1 | UINT64_C(1) << 59);
    ck_assert_uint_eq(rule.hours, 1 << 1 | 1 << 4 | 1 << 7);
    ck_assert_uint_eq(rule.days, 1 << 1 | 1 << 11 | 1 << 21 | 1U << 31);
    ck_assert_uint_eq(rule.months, 1 << 2 | 1 << 11 | 1 << 12);
    ck_assert_uint_eq(rule.weekdays, 1 << 0 | 1 << 2);
}

START_TEST(only_a_leading_star_changes_how_fields_combine)
{
    ck_assert(rule_of("0 0 1-31 * 1,*").either_day);
    ck_assert(!rule_of("0 0 */2 * 1").either_day);
    ck_assert(!rule_of("0 0 1 * *,1").either_day);
    ck_assert(rule_of("0-59 1,* * * *").fixed_time);
    ck_assert(!rule_of("*/5 1 * * *").fixed_time);
    ck_assert(!rule_of("5 */2 * * *").fixed_time);
}

START_TEST(other_spellings_mean_the_same)
{
    static const char *const cases[][2] = {
        { "@hourly", "0 * * * *" },
        { " @DAILY\r\n", "0 0 * * *" },
        { "@midnight", "0 0 * * *" },
        { "@weekly", "0 0 * * 0" },
        { "@monthly", "0 0 1 * *" },
        { "@yearly", "0 0 1 1 *" },
        { "@annually", "0 0 1 1 *" },
        { "\t030  03\t* * * ", "30 3 * * *" },
        { "0 0 * * mon-sun", "0 0 * * 0-6" },
        { "0 0 * * Fri-7", "0 0 * * 0,5,6" },
        { "0 0 * * sun-sun", "0 0 * * 0" },
        { "0 0 * * mon-sun/2", "0 0 * * 0,1,3,5" },
        { "0 0 * jan-jul/3 *", "0 0 * 1,4,7 *" },
        { "0-59/60 1-2/99999999999 * * *", "0 1 * * *" },
        { "7,*/30 0 * * *", "0,7,30 0 * * *" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const struct cron_rule a = rule_of(cases[i][0]), b = rule_of(cases[i][1]);
        ck_assert_msg(a.minutes == b.minutes && a.hours == b.hours && a.days == b.days &&
                          a.months == b.months && a.weekdays == b.weekdays &&
                          a.either_day == b.either_day && a.fixed_time == b.fixed_time,
                      "%s", cases[i][0]);
    }
}

START_TEST(a_refusal_names_the_field_and_the_cause)
{
    static const char *const cases[][2] = {
        { "", "not 0" },
        { "* * * *", "not 4" },
        { "0 0 12 * * ?", "not 6; leave out seconds" },
        { "60 * * * *", "minute \"60\": the values are 0-59" },
        { "4294967296 * * * *", "minute" },
        { "-1 * * * *", "minute" },
        { "*-5 * * * *", "minute" },
        { "1,,2 * * * *", "minute \"1,,2\": the list has an empty item" },
        { "1, * * * *", "empty item" },
        { "*/0 * * * *", "minute \"*/0\": a step is" },
        { "*/ * * * *", "a step is" },
        { "5/10 * * * *", "minute \"5/10\": a step needs" },
        { "0 24 * * *", "hour" },
        { "0 1- * * *", "hour" },
        { "0 1,22-2 * * *", "hour \"22-2\": the range runs backward" },
        { "0 0 0 * *", "day of month" },
        { "0 0 32 * *", "day of month" },
        { "0 0 * 13 *", "bad month" },
        { "0 0 * mon *", "1-12 or jan-dec" },
        { "0 0 * * 8", "day of week" },
        { "0 0 * * jul", "0-7 or sun-sat" },
        { "0 0 * * monday", "0-7 or sun-sat" },
        { "0 0 * * fri-mon", "backward" },
        { "0 0 * * 5-0", "backward" },
        { "0 12 ? * mon", "no ?; write *" },
        { "0 0 L * *", "no L; write" },
        { "0 0 * * 5L", "no L; write" },
        { "0 0 * * friL", "no L; write" },
        { "0 0 * * 5#3", "no #; write" },
        { "@reboot", "none of @hourly" },
        { "@daily 5", "nothing may follow" },
        { "\x1b\xff * * * *", "\"\\x1b\\xff\"" },
    };
    char cause[CAUSE_MAX];
    struct cron_rule rule;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        ck_assert_msg(cron_rule_parse(&rule, span_of(cases[i][0]), cause) == -EINVAL, "%s",
                      cases[i][0]);
        ASSERT_SAYS(cause, cases[i][1]);
    }
    const char *longest = scratch_printf("0 0 * * %s#", scratch_repeat("\x01", 5000));
    ck_assert_int_eq(cron_rule_parse(&rule, span_of(longest), cause), -EINVAL);
    ASSERT_SAYS(cause, "test the weekday");
}

START_TEST(a_rule_that_never_matches_has_its_own_error)
{
    char cause[CAUSE_MAX];
    struct cron_rule rule;

    ck_assert_int_eq(cron_rule_parse(&rule, SPAN("0 0 30 2 *"), cause), -ERANGE);
    ck_assert_int_eq(cron_rule_parse(&rule, SPAN("0 0 31 4,6 */2"), cause), -ERANGE);
    ASSERT_SAYS(cause, "never matches");
    rule_of("0 0 29 2 */7");
    rule_of("0 0 31 2 mon");
}

TEST_SUITE("rule", fields_become_sets, only_a_leading_star_changes_how_fields_combine,
           other_spellings_mean_the_same, a_refusal_names_the_field_and_the_cause,
           a_rule_that_never_matches_has_its_own_error)
