/* mqctl's pure parts: times, bodies, escapes and words. */
#include "base/nanos.h"
#include "mqctl/text/body.h"
#include "mqctl/text/escape.h"
#include "mqctl/text/times.h"
#include "mqctl/text/words.h"
#include "support/process.h"
#include "support/suite.h"

/* In 2026 its clocks skip 02:00 to 03:00 on 29 March, and repeat that hour on 25 October. */
#define BERLIN "CET-1CEST,M3.5.0,M10.5.0/3"
#define CHRISTMAS_NOON 1798196400 /* 2026-12-25 12:00 there */

static int64_t moment(const char *text, int64_t now_s)
{
    int64_t ns = 0;

    setenv("TZ", BERLIN, 1);
    const char *problem = time_parse(span_of(text), now_s * NS_PER_SEC, &ns);
    ck_assert_msg(!problem, "%s: %s", text, problem);
    return ns;
}

START_TEST(every_form_of_a_time_gives_the_same_moment)
{
    static const char *const forms[] = {
        "2026-12-25T17:00:00Z",
        "2026-12-25t17:00:00z",
        "2026-12-25T18:00:00+01:00",
        "2026-12-25T11:30:00-05:30",
        "2026-12-25 18:00:00 +0100",
        "2026-12-25 18:00:00+01",
        "2026-12-25 18:00",
        "2026-12-25T18:00:00.000",
        "2026-12-25T16:59:60Z",
        "18:00",
        " 18:00:00\r",
        "@1798218000",
    };

    for (size_t i = 0; i < ARRAY_LEN(forms); i++)
        ck_assert_int_eq(moment(forms[i], CHRISTMAS_NOON), 1798218000 * NS_PER_SEC);
}

START_TEST(fractions_round_up)
{
    ck_assert_int_eq(moment("@1.5", 0), 1500000000);
    ck_assert_int_eq(moment("1970-01-01T00:00:01.0000000001Z", 0), 1000000001);
}

START_TEST(a_time_of_day_is_the_next_such)
{
    const int64_t before_spring = 1774738800, before_autumn = 1792879200; /* local midnights */

    ck_assert_int_eq(moment("12:00", CHRISTMAS_NOON - 1) / NS_PER_SEC, CHRISTMAS_NOON);
    ck_assert_int_eq(moment("12:00", CHRISTMAS_NOON) / NS_PER_SEC, CHRISTMAS_NOON + 86400);
    ck_assert_int_eq(moment("9:00", CHRISTMAS_NOON) / NS_PER_SEC, CHRISTMAS_NOON + 21 * 3600);
    ck_assert_int_eq(moment("12:00", before_spring) / NS_PER_SEC, before_spring + 11 * 3600);
    ck_assert_int_eq(moment("02:30", before_spring) / NS_PER_SEC, before_spring + 25 * 3600 + 1800);
    ck_assert_int_eq(moment("02:30", before_autumn) / NS_PER_SEC, before_autumn + 9000);
    ck_assert_int_eq(moment("02:30", before_autumn + 9000) / NS_PER_SEC, before_autumn + 12600);
}

START_TEST(a_bad_time_is_told_why)
{
    static const char *const cases[][2] = {
        { "", "expected" },
        { "tomorrow", "expected" },
        { "6:00pm", "expected" },
        { "25/12/2026 18:00", "expected" },
        { "@", "expected" },
        { "@1.", "expected" },
        { "2026-12-25T18:00:00+25:00", "expected" },
        { "2026-12-25", "time of day" },
        { "24:00", "no such time" },
        { "2026-02-29 12:00", "no such date" },
        { "2026-13-01 12:00", "no such date" },
        { "9999-01-01T00:00:00Z", "year" },
        { "@1798218000000", "milliseconds" },
        { "2026-03-29 02:30", "skip" },
        { "2026-10-25 02:30", "twice" },
    };

    setenv("TZ", BERLIN, 1);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *problem = time_parse(span_of(cases[i][0]), 0, &(int64_t){ 0 });
        ck_assert_msg(problem, "'%s' was accepted", cases[i][0]);
        ASSERT_CONTAINS(problem, cases[i][1]);
    }
}

/* Returns the JSON, or the problem. */
static const char *encoded(const char *text, enum body_form form)
{
    CLEANUP(buffer_deinit) struct buffer out = { 0 };
    struct body_problem problem;

    if (!body_encode(&out, span_of(text), form, &problem))
        return scratch_printf("%s", problem.text);
    return scratch_printf("%.*s", SPAN_ARGS(buffer_span(&out)));
}

START_TEST(only_objects_and_arrays_are_guessed_to_be_json)
{
    ck_assert_str_eq(encoded("{\"n\":9007199254740993, \"f\":1.0}", BODY_GUESS),
                     "{\"n\":9007199254740993, \"f\":1.0}");
    ck_assert_str_eq(encoded(" [1,\r\n2]", BODY_GUESS), "[1, 2]");
    ck_assert_str_eq(encoded("42", BODY_GUESS), "\"42\"");
    ck_assert_str_eq(encoded("[INFO] up", BODY_GUESS), "\"[INFO] up\"");
    ck_assert_str_eq(encoded("{braces}", BODY_GUESS), "\"{braces}\"");
    ck_assert_str_eq(encoded("", BODY_GUESS), "\"\"");
    ck_assert_str_eq(encoded("42", BODY_JSON), "42");
    ck_assert_str_eq(encoded("[1]", BODY_TEXT), "\"[1]\"");
    ck_assert_str_eq(encoded("{\"a", BODY_TEXT), "\"{\\\"a\"");
}

START_TEST(a_bad_body_is_told_where)
{
    ASSERT_CONTAINS(encoded("{\"a\":1,}", BODY_GUESS), "not valid JSON at byte 7");
    ASSERT_CONTAINS(encoded("{\n  \"a\": NaN\n}", BODY_GUESS), "not valid JSON at byte 9");
    ASSERT_CONTAINS(encoded("hello", BODY_JSON), "not valid JSON at byte 0");
    ASSERT_CONTAINS(encoded("caf\xe9", BODY_TEXT), "not UTF-8 at byte 3");
}

START_TEST(one_line_end_is_dropped_from_a_stream)
{
    ck_assert(span_equal(body_trim(SPAN("\xef\xbb\xbfx\r\n")), SPAN("x")));
    ck_assert(span_equal(body_trim(SPAN("x\n\n")), SPAN("x\n")));
    ck_assert(span_equal(body_trim(SPAN("\n")), SPAN("")));
}

START_TEST(control_characters_are_escaped)
{
    CLEANUP(buffer_deinit) struct buffer out = { 0 };

    /* NOLINTNEXTLINE(misc-misleading-bidirectional) */
    escape_append(&out, SPAN("é\x1b[2J\n\t\0\x7f\xc2\x9b\xe2\x80\xae\xff"));
    ck_assert_str_eq(scratch_printf("%.*s", SPAN_ARGS(buffer_span(&out))),
                     "é\\x1b[2J\\n\\t\\x00\\u007f\\u009b\\u202e\\xff");
    ck_assert_uint_eq(escape_width(SPAN("aé日本")), 6);
}

START_TEST(numbers_are_put_into_words)
{
    ck_assert_str_eq(words_duration(999).text, "999ms");
    ck_assert_str_eq(words_duration(59999).text, "59.9s");
    ck_assert_str_eq(words_duration(5400000).text, "1h 30m");
    ck_assert_str_eq(words_duration(86400001).text, "1d");
    ck_assert_str_eq(words_relative(5200, 1000).text, "in 4.2s");
    ck_assert_str_eq(words_relative(0, 180000).text, "3m ago");
    ck_assert_str_eq(words_size(1536 * 1024).text, "1.5 MiB");
    ck_assert_str_eq(words_compact(9999).text, "9999");
    ck_assert_str_eq(words_compact(12345).text, "12.3k");
    ck_assert_str_eq(words_compact(999999).text, "1.0M");
}

TEST_SUITE("text", every_form_of_a_time_gives_the_same_moment, fractions_round_up,
           a_time_of_day_is_the_next_such, a_bad_time_is_told_why,
           only_objects_and_arrays_are_guessed_to_be_json, a_bad_body_is_told_where,
           one_line_end_is_dropped_from_a_stream, control_characters_are_escaped,
           numbers_are_put_into_words)
