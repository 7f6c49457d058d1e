#include "bridge/problem.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int problem_set(struct problem *problem, int error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(problem->text, sizeof(problem->text), format, args);
    va_end(args);
    return error;
}

int problem_of_nats(struct problem *problem, natsStatus status, const char *doing)
{
    natsStatus last;
    const char *text = nats_GetLastError(&last);

    if (status == NATS_OK)
        return 0;
    /* The text starts with a place in libnats' source, which is left out. */
    const char *rest = text && last == status ? strstr(text, "): ") : NULL;
    return problem_set(problem, -EIO, "%s: %s", doing,
                       rest ? rest + strlen("): ") : natsStatus_GetText(status));
}
