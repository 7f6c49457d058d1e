#include <inttypes.h>
#include <stdio.h>

#include "base/expect.h"
#include "proto/encode.h"
#include "support/random.h"

static void assert_formats(uint64_t value)
{
    char got[FORMAT_INT_MAX], wanted[FORMAT_INT_MAX];

    snprintf(wanted, sizeof(wanted), "%" PRIu64, value);
    EXPECT(span_equal(span_between(got, format_uint(got, value)), span_of(wanted)), "%s", wanted);
    snprintf(wanted, sizeof(wanted), "%" PRId64, (int64_t)value);
    EXPECT(span_equal(span_between(got, format_int(got, (int64_t)value)), span_of(wanted)), "%s",
           wanted);
}

START_TEST(integers_come_out_as_from_printf)
{
    uint64_t seed = 1;

    /* Every value of each of the two lanes that are divided at once. */
    for (uint64_t lane = 0; lane < 10000; lane++) {
        assert_formats(lane);
        assert_formats(lane * 10000 + 9999 - lane);
    }
    for (uint64_t power = 1, digits = 1; digits <= 20; power *= 10, digits++) {
        assert_formats(power - 1);
        assert_formats(power);
        assert_formats(-power);
    }
    assert_formats((uint64_t)INT64_MIN);
    assert_formats(INT64_MAX);
    for (unsigned i = 0; i < 100000; i++)
        assert_formats(random_next(&seed) >> i % 64);
}
END_TEST

START_TEST(an_id_comes_out_the_same_whatever_came_before)
{
    static const uint64_t starts[] = { 0, 95, 99999990, INT64_MAX - 30 };
    char got[FORMAT_INT_MAX], wanted[FORMAT_INT_MAX];
    struct numeral last = { 0 };
    uint64_t seed = 1;

    for (unsigned i = 0; i < 4000; i++) {
        const uint64_t id = starts[i / 100 % ARRAY_LEN(starts)] + (i ? random_below(&seed, 30) : 1);
        snprintf(wanted, sizeof(wanted), "%" PRIu64, id);
        EXPECT(span_equal(span_between(got, format_id(got, id, &last)), span_of(wanted)), "%s",
               wanted);
    }
}
END_TEST

static void assert_holds(struct buffer *out, const char *wanted)
{
    buffer_append(out, (struct span){ "", 1 });
    ck_assert_str_eq(buffer_span(out).data, wanted);
}

START_TEST(any_bytes_make_a_valid_string)
{
    CLEANUP(buffer_deinit) struct buffer out = { 0 };

    encode_string(&out, SPAN("\"\\/\n\r\t\0\x1b\x7f é😀\xff\xe2\x82"));
    assert_holds(&out, "\"\\\"\\\\/\\n\\r\\t\\u0000\\u001b\x7f é😀\\ufffd\\ufffd\\ufffd\"");
}
END_TEST

START_TEST(commas_place_themselves)
{
    CLEANUP(buffer_deinit) struct buffer out = { 0 };

    encode_begin(&out);
    encode_open(&out, "list", '[');
    encode_open(&out, NULL, '{');
    encode_close(&out, '}');
    encode_text(&out, NULL, SPAN("["));
    encode_bool(&out, NULL, false);
    encode_close(&out, ']');
    encode_raw(&out, "body", SPAN("[ 1.0 ]"));
    encode_end(&out);
    encode_begin(&out);
    encode_int(&out, "n", -1);
    encode_end(&out);
    assert_holds(&out, "{\"list\":[{},\"[\",false],\"body\":[ 1.0 ]}\n{\"n\":-1}\n");
}
END_TEST

START_TEST(a_duration_keeps_its_nanoseconds)
{
    CLEANUP(buffer_deinit) struct buffer out = { 0 };

    encode_duration(&out, NULL, 2000000);
    encode_duration(&out, NULL, 2000001);
    encode_duration(&out, NULL, -1);
    assert_holds(&out, "2,2.000001,-0.000001");
}
END_TEST

TEST_SUITE("encode", integers_come_out_as_from_printf,
           an_id_comes_out_the_same_whatever_came_before, any_bytes_make_a_valid_string,
           commas_place_themselves, a_duration_keeps_its_nanoseconds)
