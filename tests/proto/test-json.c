/* The scanner, and its strings and numbers as C values. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/expect.h"
#include "proto/json-wide.h"
#include "proto/strict.h"
#include "support/random.h"

static struct json_value scanned(const char *text)
{
    struct json_reader reader = json_reader(span_of(text), JSON_DEPTH_REQUEST);
    struct json_value value;

    EXPECT(json_read(&reader, &value) == 0, "%s", text);
    return value;
}

START_TEST(members_come_as_they_were_written)
{
    static const char *const wanted[][2] = { { "\"a\"", "1.0" },
                                             { "\"\\u0062\"", "[ 1e999 ,{}]" },
                                             { "\"\"", "\"\\u0000\"" } };
    struct json_reader reader = json_reader(
        SPAN(" {\"a\":1.0,\t\"\\u0062\" : [ 1e999 ,{}] ,\"\":\"\\u0000\"}\r"), JSON_DEPTH_REQUEST);
    struct json_value name, value;

    for (size_t i = 0; i < ARRAY_LEN(wanted); i++) {
        ck_assert_int_eq(json_read_member(&reader, &name, &value), 1);
        ck_assert(span_equal(name.text, span_of(wanted[i][0])));
        ck_assert(span_equal(value.text, span_of(wanted[i][1])));
    }
    ck_assert_int_eq(json_read_member(&reader, &name, &value), 0);
}
END_TEST

START_TEST(an_error_has_its_offset_and_its_cause)
{
    static const struct {
        const char *text;
        size_t offset;
        const char *cause;
    } cases[] = {
        { "", 0, "value" },
        { "{\"a\":1,}", 7, "name" },
        { "{\"a\" 1}", 5, "':'" },
        { "{\"a\":01}", 6, "',' or '}'" },
        { "[[1}]", 3, "',' or ']'" },
        { "[1.]", 3, "digit" },
        { "{} x", 3, "after" },
        { "[\"a\tb\"]", 3, "control" },
        { "\"\\x\"", 1, "escape" },
        { "\"\\u12g4\"", 1, "hex" },
        { "\"a\xc0\xaf\"", 2, "UTF-8" },
        { "\"abc", 4, "unterminated" },
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct json_reader reader = json_reader(span_of(cases[i].text), JSON_DEPTH_REQUEST);
        ck_assert_int_eq(json_read(&reader, &(struct json_value){ 0 }), -EBADMSG);
        ck_assert_msg(json_offset(&reader) == cases[i].offset &&
                          strstr(reader.cause, cases[i].cause),
                      "%s: %s at %zu", cases[i].text, reader.cause, json_offset(&reader));
    }
}
END_TEST

START_TEST(the_depth_limit_counts_the_outermost_level)
{
    char text[2 * (JSON_DEPTH_REQUEST + 1)];
    struct json_value value;

    memset(text, '[', sizeof(text) / 2);
    memset(text + sizeof(text) / 2, ']', sizeof(text) / 2);
    for (size_t skip = 0; skip < 2; skip++) {
        struct span nest = { text + skip, sizeof(text) - 2 * skip };
        struct json_reader whole = json_reader(nest, JSON_DEPTH_REQUEST), parts = whole;
        ck_assert_int_eq(json_read(&whole, &value), skip ? 0 : -E2BIG);
        ck_assert_int_eq(json_read_element(&parts, &value), skip ? 1 : -E2BIG);
    }
}
END_TEST

/* Both ways of scanning @text give the strict parser's verdict, which is returned. The wide one is
 * asked by itself too, as its caller would cover for it if it gave up. */
static bool check_paths(struct span text, unsigned depth, bool is_usual)
{
    CLEANUP(freep) char *tight = malloc(text.size);
    struct json_reader wide = json_reader(span_between(tight, span_copy(tight, text)), depth),
                       portable = wide;
    const bool valid = strict_is_json(text, depth);
    struct json_value value;

    portable.portable = true;
    if (valid && is_usual && json_wide_is_supported()) {
        const char *start = tight + strspn(tight, " ");
        EXPECT(json_wide_skip_container(&wide, start, depth) == wide.end, "%.*s", SPAN_ARGS(text));
    }
    const int verdict = json_read(&portable, &value);
    EXPECT((verdict == 0) == valid && json_read(&wide, &value) == verdict &&
               (valid || (wide.at == portable.at && wide.cause == portable.cause)),
           "%.*s", SPAN_ARGS(text));
    return valid;
}

static char *write_string(char *to, uint64_t *seed)
{
    static const char *const pieces[] = { "a", "{[", "]}", ", :",     "\\\"", "\\\\",
                                          "é", "€",  "😀",  "\\u00e9", "\\n",  "0" };

    *to++ = '"';
    for (unsigned count = random_below(seed, 5); count--;) {
        const size_t plain = random_below(seed, 20) ? 0 : random_below(seed, 300);
        to = stpcpy((char *)memset(to, 'x', plain) + plain,
                    pieces[random_below(seed, ARRAY_LEN(pieces))]);
    }
    return stpcpy(to, "\"");
}

static char *write_space(char *to, uint64_t *seed)
{
    const size_t size = random_below(seed, random_below(seed, 50) ? 2 : 140);
    return (char *)memset(to, ' ', size) + size;
}

static char *write_value(char *to, uint64_t *seed, unsigned depth)
{
    static const char *const bare[] = { "0",    "-12",       "48213", "100",   "19.9", "0.05",
                                        "1E+5", "-0.25e-03", "true",  "false", "null" };
    const unsigned kind =
        depth == 0 ? 2 + random_below(seed, 2) : random_below(seed, depth < 3 ? 4 : 2);

    if (kind < 2)
        return kind ? write_string(to, seed)
                    : stpcpy(to, bare[random_below(seed, ARRAY_LEN(bare))]);
    *to++ = kind == 2 ? '[' : '{';
    for (unsigned count = random_below(seed, 4); count--;) {
        if (kind == 3)
            to = stpcpy(write_space(write_string(write_space(to, seed), seed), seed), ":");
        to = write_space(write_value(write_space(to, seed), seed, depth + 1), seed);
        to = stpcpy(to, count ? "," : "");
    }
    return stpcpy(to, kind == 2 ? "]" : "}");
}

START_TEST(both_paths_judge_whole_and_damaged_documents_as_the_strict_parser_does)
{
    static const char damage[] = "{}[],:\" \t\\0-.eux\x80\xc3\xed\xf4";
    static char text[128 * KIB];
    unsigned survived = 0;
    uint64_t seed = 1;

    memset(text, ' ', 64);
    for (int round = 0; round < 2000; round++) {
        const size_t size = (size_t)(write_value(text + 64, &seed, 0) - text);
        ck_assert(check_paths((struct span){ text, size }, 3, true));
        check_paths((struct span){ text, size }, 2, true);
        check_paths((struct span){ text, 64 + random_below(&seed, (unsigned)size - 64) }, 3, false);
        for (int i = 0; i < 20; i++) {
            char *const at = text + 64 + random_below(&seed, (unsigned)size - 64), was = *at;
            *at = damage[random_below(&seed, sizeof(damage))];
            survived += check_paths((struct span){ text, size }, 3, false);
            *at = was;
        }
    }
    ck_assert(survived > 4000 && survived < 36000);
}
END_TEST

/* Lists the values of an object, and how reading it ended. Returns how many took the short cut. */
static int list_values(struct span text, const struct json_keys *keys, char *list)
{
    struct json_reader reader = json_reader(text, 4);
    struct json_value values[JSON_KEYS_MAX], name, value;
    uint64_t found = 0;
    int r;

    memset(list, '.', text.size);
    while ((r = keys ? json_read_expected(&reader, keys, values, &found) : 1) > 0 &&
           (r = json_read_member(&reader, &name, &value)) > 0)
        memset(list + (value.text.data - text.data), '0' + (int)value.type, value.text.size);
    for (size_t i = 0; i < JSON_KEYS_MAX; i++)
        if (found >> i & 1)
            memset(list + (values[i].text.data - text.data), '0' + (int)values[i].type,
                   values[i].text.size);
    sprintf(list + text.size, "%d %zu", r, r < 0 ? json_offset(&reader) : 0);
    return __builtin_popcountll(found);
}

START_TEST(the_short_cut_for_expected_names_reads_what_the_long_way_does)
{
    static const char *const names[] = { "op", "lease", "lease_time", "durable", "body" };
    static const char line[] =
        "{\"op\": \"ack\",\"lease\":12, \"lease_time\": 3, \"durable\": true, "
        "\"op\":1,\"body\": [1, {\"op\": 2}]}";
    char wanted[256], got[256];
    struct json_keys keys;

    json_keys_init(&keys, names, ARRAY_LEN(names));
    ck_assert_int_eq(
        list_values(SPAN("{\"op\":1, \"durable\": 2,\"body\":\"some text\"}"), &keys, got), 3);
    for (size_t size = 1; size < sizeof(line); size++) {
        CLEANUP(freep) char *text = malloc(size);
        for (size_t i = 0; i < 256 * (size == strlen(line) ? size : 1); i++) {
            memcpy(text, line, size);
            text[size - 1 - i / 256] = (char)i;
            list_values((struct span){ text, size }, NULL, wanted);
            list_values((struct span){ text, size }, &keys, got);
            EXPECT(strcmp(got, wanted) == 0, "%.*s", (int)size, text);
        }
    }
}
END_TEST

START_TEST(every_short_text_gets_the_strict_parsers_verdict)
{
    static const char *const tokens[] = { "{", "}", "[", "]", ",", ":", "\"\"", "\"",
                                          "0", "1", "-", ".", "e", " ", "\\",   "null" };
    unsigned valid = 0;

    for (unsigned code = 0x10; code < 0x200000; code++) {
        char text[128], *end = text;
        unsigned rest = code;
        for (; rest > 0xf; rest >>= 4)
            end = stpcpy(end, tokens[rest & 0xf]);
        if (rest != 1)
            continue;
        const int size = (int)(end - text), lead = 58 + (int)(code % 7);
        valid += check_paths(span_between(text, end), 4, false);
        /* Once more inside a container, and across the end of its first block. */
        memmove(text + lead, text, (size_t)size);
        memcpy(memset(text, ' ', (size_t)lead), code % 3 ? "[" : "{\"\":", code % 3 ? 1 : 4);
        check_paths(span_between(text, stpcpy(end + lead, code % 3 ? "]     " : "}     ")), 4,
                    false);
    }
    ck_assert_uint_gt(valid, 1000);
}
END_TEST

START_TEST(the_vector_path_stops_where_the_portable_one_does)
{
    for (size_t size = 1; size <= 50; size++) {
        CLEANUP(freep) char *text = malloc(size);
        for (size_t at = 0; at < size; at++) {
            memset(text, 'a', size);
            for (unsigned byte = 0; byte < 256; byte++) {
                text[at] = (char)byte;
                const bool plain = byte >= 0x20 && byte < 0x80 && byte != '"' && byte != '\\';
                const char *stop = json_skip_plain_portable(text, text + size);
                EXPECT(stop == text + (plain ? size : at), "byte %u", byte);
                EXPECT(json_skip_plain(text, text + size) == stop, "byte %u at %zu", byte, at);
            }
        }
    }
}
END_TEST

static int decode(const char *json, size_t max, struct span *text)
{
    static char scratch[64];
    const struct json_value value = scanned(json);

    return json_to_text(&value, scratch, max, text);
}

START_TEST(escapes_are_decoded_and_lone_surrogates_refused)
{
    static const char *const lone[] = { "\"\\ud83d\"", "\"\\ude00\"", "\"\\ud83dx\"",
                                        "\"\\ud83d\\u0041\"", "\"\\ud83d\\n\"" };
    struct span text;

    ck_assert_int_eq(
        decode("\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u0000\\u00E9\\ud83d\\uDE00\"", 15, &text), 0);
    ck_assert(span_equal(text, SPAN("\"\\/\b\f\n\r\t\0é😀")));
    ck_assert_int_eq(decode("\"a\\u00e9\"", 2, &text), -EMSGSIZE);
    ck_assert_int_eq(decode("\"abc\"", 2, &text), -EMSGSIZE);
    for (size_t i = 0; i < ARRAY_LEN(lone); i++)
        ck_assert_int_eq(decode(lone[i], 16, &text), -EILSEQ);
}
END_TEST

static void assert_scaled(const char *text, int scale, int result, int64_t wanted)
{
    const struct json_value value = scanned(text);
    int64_t got;

    EXPECT(json_to_scaled(&value, scale, &got) == result && got == wanted, "%s", text);
}

START_TEST(numbers_are_scaled_exactly_or_rounded_up)
{
    assert_scaled("-0", 6, 0, 0);
    assert_scaled("0e999999999999", 6, 0, 0);
    assert_scaled("1798200000500.000001", 6, 0, INT64_C(1798200000500000001));
    assert_scaled("0.0000001", 6, 1, 1);
    assert_scaled("1e-999999999999", 6, 1, 1);
    assert_scaled("-1.5", 0, 1, -1);
    assert_scaled("1500E-2", 0, 0, 15);
    assert_scaled("0.000000000000000000000012e+24", 0, 0, 12);
    assert_scaled("9223372036854775807", 0, 0, INT64_MAX);
    assert_scaled("9223372036854775807.1", 0, -ERANGE, INT64_MAX);
    assert_scaled("9223372036854775808", 0, -ERANGE, INT64_MAX);
    assert_scaled("-1e19", 0, -ERANGE, INT64_MIN);
}
END_TEST

START_TEST(a_number_is_the_same_wherever_its_point_is_put)
{
    uint64_t seed = 1;

    for (int i = 0; i < 20000; i++) {
        const unsigned shift = 1 + random_below(&seed, 62);
        const int64_t value = (int64_t)(random_next(&seed) >> shift) | 1;
        char digits[24], text[64];
        const int size = snprintf(digits, sizeof(digits), "%" PRId64, value);
        const int whole = 1 + (int)random_below(&seed, (unsigned)size);
        snprintf(text, sizeof(text), "%.*s.%s0e%d", whole, digits, digits + whole,
                 size - whole - 6);
        assert_scaled(text, 6, 0, value);
        assert_scaled(text, 5, 1, value / 10 + 1);
    }
}
END_TEST

TEST_SUITE("json", members_come_as_they_were_written, an_error_has_its_offset_and_its_cause,
           the_depth_limit_counts_the_outermost_level,
           every_short_text_gets_the_strict_parsers_verdict,
           both_paths_judge_whole_and_damaged_documents_as_the_strict_parser_does,
           the_short_cut_for_expected_names_reads_what_the_long_way_does,
           the_vector_path_stops_where_the_portable_one_does,
           escapes_are_decoded_and_lone_surrogates_refused,
           numbers_are_scaled_exactly_or_rounded_up, a_number_is_the_same_wherever_its_point_is_put)
