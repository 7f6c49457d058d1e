#include "calendar/cause.h"

#include <stdarg.h>
#include <stdio.h>

const char *cause_excerpt(char *to, struct span text)
{
    char *end = printable_copy(to, (struct span){ text.data, MIN(text.size, EXCERPT_MAX) });

    if (text.size > EXCERPT_MAX)
        memcpy(end, "...", sizeof("..."));
    return to;
}

int cause_set(char cause[static CAUSE_MAX], int error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(cause, CAUSE_MAX, format, arguments);
    va_end(arguments);
    return error;
}
