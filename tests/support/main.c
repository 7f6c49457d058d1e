#include <stdlib.h>

#include "support/suite.h"

int main(void)
{
    return suite_run(test_suite()) ? EXIT_FAILURE : EXIT_SUCCESS;
}
