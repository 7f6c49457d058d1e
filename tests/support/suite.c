#include "support/suite.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static const char *suite_name;
/* Check knows only passes and failures. This is shared with the process of each test. */
static int *skipped;

Suite *suite_of(const char *name, const TTest *const *tests, size_t count)
{
    suite_name = name;
    Suite *suite = suite_create(name);
    for (size_t i = 0; i < count; i++) {
        TCase *tcase = tcase_create(tests[i]->name);
        tcase_set_timeout(tcase, 120);
        tcase_add_test(tcase, tests[i]);
        suite_add_tcase(suite, tcase);
    }
    return suite;
}

void suite_skip(const char *what)
{
    printf("%s: skipped, needs %s\n", tcase_name(), what);
    ++*skipped;
}

int suite_run(Suite *suite)
{
    skipped =
        mmap(NULL, sizeof(*skipped), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (skipped == MAP_FAILED)
        err(EXIT_FAILURE, "mmap");

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_SILENT);

    int failed = srunner_ntests_failed(runner);
    TestResult **failures = srunner_failures(runner);
    for (int i = 0; i < failed; i++)
        printf("%s:%d: %s FAILED: %s\n", tr_lfile(failures[i]), tr_lno(failures[i]),
               tr_tcname(failures[i]), tr_msg(failures[i]));
    printf("%s: %d passed, %d failed, %d skipped\n", suite_name,
           srunner_ntests_run(runner) - failed - *skipped, failed, *skipped);
    free(failures);
    srunner_free(runner);
    return failed;
}
