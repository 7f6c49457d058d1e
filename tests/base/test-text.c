/* Durations, times, UTF-8 and suggestions. */
#include "base/duration.h"
#include "base/expect.h"
#include "base/nanos.h"
#include "base/suggest.h"
#include "base/utf8.h"
#include "proto/strict.h"

START_TEST(durations_are_read_exactly_and_never_short)
{
    static const struct {
        const char *text;
        int64_t ns;
    } cases[] = {
        { "0", 0 },
        { "0.0", 0 },
        { "500ms", 500 * NS_PER_MS },
        { " 1.5 S\r", 1500 * NS_PER_MS },
        { ".25us", 250 },
        { "1h30m", 5400 * NS_PER_SEC },
        { "1 Hour 30 minutes", 5400 * NS_PER_SEC },
        { "2w", 14 * INT64_C(86400) * NS_PER_SEC },
        { "0.000000001s", 1 },
        { "0.0000000000000000000001s", 1 },
        { "1.0000000011s", NS_PER_SEC + 2 },
        { "000000000000000000000001s", NS_PER_SEC },
        { "36525d", DURATION_MAX_NS },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        int64_t ns = -1;
        ck_assert_msg(!duration_parse(span_of(cases[i].text), 0, &ns), "%s", cases[i].text);
        ck_assert_int_eq(ns, cases[i].ns);
    }
}
END_TEST

START_TEST(a_bad_duration_is_told_why)
{
    static const char *const cases[][2] = {
        { "", "expected" },
        { "s", "expected" },
        { ".s", "expected" },
        { "1,5s", "expected" },
        { "5", "needs a unit" },
        { "0.0000000001", "needs a unit" },
        { "1m 30", "needs a unit" },
        { "-1s", "negative" },
        { "1y", "unknown unit" },
        { "1e3s", "unknown unit" },
        { "36525d 0.001us", "100 years" },
        { "99999999999999999999w", "100 years" },
    };
    int64_t ns;

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *problem = duration_parse(span_of(cases[i][0]), 0, &ns);
        ck_assert_msg(problem && strstr(problem, cases[i][1]), "%s", cases[i][0]);
    }
    ck_assert_ptr_null(duration_parse(SPAN("1.5"), NS_PER_MS, &ns));
    ck_assert_int_eq(ns, 1500 * NS_PER_US);
}
END_TEST

START_TEST(only_a_capital_m_that_stands_alone_is_noticed)
{
    static const char *const alone[] = { "1M", " 1 M\r", "1M2d", "1h30M", "1.5M 30S" };
    static const char *const others[] = { "", "1m", "1MS", "1Min", "5 MINUTES", "1H30m" };

    for (size_t i = 0; i < ARRAY_LEN(alone); i++)
        ck_assert_msg(duration_has_capital_m(span_of(alone[i])), "%s", alone[i]);
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        ck_assert_msg(!duration_has_capital_m(span_of(others[i])), "%s", others[i]);
}
END_TEST

START_TEST(times_saturate_and_round_down)
{
    ck_assert_int_eq(ns_add(NS_NEVER - 1, 2), NS_NEVER);
    ck_assert_int_eq(ns_add(INT64_MIN + 1, -2), INT64_MIN);
    ck_assert_int_eq(ns_to_ms(NS_PER_MS - 1), 0);
    ck_assert_int_eq(ns_to_ms(-1), -1);
    ck_assert_int_eq(ns_to_ms(-NS_PER_MS), -1);
}
END_TEST

START_TEST(every_scalar_value_and_nothing_else_is_utf8)
{
    for (uint32_t code_point = 0; code_point < 0x120000; code_point++) {
        char bytes[4];
        const struct span text = span_between(bytes, utf8_encode(bytes, code_point));
        const bool scalar = code_point < 0xd800 || (code_point > 0xdfff && code_point <= 0x10ffff);
        EXPECT(utf8_char_size(text) == (scalar ? text.size : 0), "U+%X", code_point);
    }
    char euro[4];
    ck_assert(span_equal(span_between(euro, utf8_encode(euro, 0x20ac)), SPAN("€")));
    ck_assert_uint_eq(utf8_valid_size(SPAN("aé\xe2\x82")), 3);
    ck_assert_uint_eq(utf8_valid_size((struct span){ 0 }), 0);
}
END_TEST

START_TEST(checking_utf8_agrees_with_decoding_it)
{
    static const unsigned char edges[] = { 0x7f, 0x80, 0xbf, 0xc0 };

    for (unsigned i = 0; i < 1U << 20; i++) {
        const unsigned char bytes[] = { i >> 12, i >> 4 & 0xff, edges[i >> 2 & 3], edges[i & 3] };
        for (struct span text = { (const char *)bytes, 1 }; text.size <= 4; text.size++)
            EXPECT(utf8_char_size(text) == strict_char_size(text), "case %#x", i);
    }
}
END_TEST

static const char *suggest(const char *word)
{
    static const char *const names[] = { "dead", "delay", "max_delay", "subscribe" };
    struct suggestion suggestion = { .word = span_of(word) };

    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        suggest_consider(&suggestion, names[i]);
    return suggestion.best;
}

START_TEST(only_a_near_name_is_suggested)
{
    ck_assert_pstr_eq(suggest("dealy"), "delay");
    ck_assert_pstr_eq(suggest("DELAY"), "delay");
    ck_assert_pstr_eq(suggest("maxdelay"), "max_delay");
    ck_assert_pstr_eq(suggest("sub"), "subscribe");
    ck_assert_pstr_eq(suggest("priority"), NULL);
    ck_assert_pstr_eq(suggest("a word that is far too long to be any name"), NULL);
}
END_TEST

START_TEST(short_spans_differ_by_any_byte)
{
    char text[] = "abcdefghijklmnopqrst", other[] = "abcdefghijklmnopqrst";

    for (size_t size = 0; size < sizeof(text) - 1; size++) {
        const struct span a = { text, size }, b = { other, size };
        ck_assert(!span_equal_short(a, (struct span){ other, size + 1 }));
        for (size_t at = 0; at <= size; at++) {
            other[at] = '?';
            ck_assert(span_equal_short(a, b) == (at == size));
            other[at] = text[at];
        }
    }
}
END_TEST

TEST_SUITE("text", short_spans_differ_by_any_byte, durations_are_read_exactly_and_never_short,
           a_bad_duration_is_told_why, only_a_capital_m_that_stands_alone_is_noticed,
           times_saturate_and_round_down, every_scalar_value_and_nothing_else_is_utf8,
           checking_utf8_agrees_with_decoding_it, only_a_near_name_is_suggested)
