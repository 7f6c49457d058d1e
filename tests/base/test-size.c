#include "base/macros.h"
#include "base/size.h"
#include "support/suite.h"

static uint64_t size_of(const char *text)
{
    uint64_t bytes = 0;

    ck_assert_pstr_eq(size_parse(span_of(text), &bytes), NULL);
    return bytes;
}

START_TEST(units_are_powers_of_1024_in_any_case)
{
    ck_assert_uint_eq(size_of("0"), 0);
    ck_assert_uint_eq(size_of("4096 bytes"), 4096);
    ck_assert_uint_eq(size_of("64k"), 65536);
    ck_assert_uint_eq(size_of("512 MIB"), 536870912);
    ck_assert_uint_eq(size_of("1.5GB"), 1610612736);
    ck_assert_uint_eq(size_of("2.5 TiB"), 2748779069440);
    ck_assert_uint_eq(size_of("0.999K"), 1022);
}

START_TEST(a_huge_size_does_not_wrap)
{
    ck_assert_uint_eq(size_of("9007199254740991"), SIZE_PARSE_MAX);
    ck_assert_uint_gt(size_of("18446744073709551616"), SIZE_PARSE_MAX);
    ck_assert_uint_gt(size_of("17179869184G"), SIZE_PARSE_MAX);
    ck_assert_uint_gt(size_of("16777216T"), SIZE_PARSE_MAX);
}

START_TEST(what_is_no_size_is_refused)
{
    static const char *const cases[] = {
        "", "M", "-1", "1.5", "1..5K", "1,5K", "1 2", "1P", "1Kx"
    };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        ck_assert_msg(size_parse(span_of(cases[i]), &(uint64_t){ 0 }), "took '%s'", cases[i]);
}

TEST_SUITE("size", units_are_powers_of_1024_in_any_case, a_huge_size_does_not_wrap,
           what_is_no_size_is_refused)
