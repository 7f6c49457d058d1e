/* What each test program provides; tests/support/main.c runs it. */
#pragma once
#include <check.h>
#include <unistd.h>

#include "base/macros.h"

Suite *test_suite(void);

/* Makes a suite of @count @tests. Its time limit is there to catch hangs, not slowness. */
Suite *suite_of(const char *name, const TTest *const *tests, size_t count);

/* Runs @suite and prints its failures and totals. Returns how many tests failed. */
int suite_run(Suite *suite);

/* Notes that the running test is about to return untried, for want of @what. */
void suite_skip(const char *what);

/* Unless @condition holds, ends the test, which then counts as skipped. For a test's own body. */
#define NEEDS(condition, what) \
    do {                       \
        if (!(condition)) {    \
            suite_skip(what);  \
            return;            \
        }                      \
    } while (0)

#define NEEDS_ROOT() NEEDS(geteuid() == 0, "root")

/* Defines test_suite() from a name and a list of tests. */
#define TEST_SUITE(name, ...)                           \
    Suite *test_suite(void)                             \
    {                                                   \
        const TTest *const tests[] = { __VA_ARGS__ };   \
        return suite_of(name, tests, ARRAY_LEN(tests)); \
    }
