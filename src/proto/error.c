#include "proto/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define ROW(code, name) [WIRE_##code] = (name),

const char *wire_code_name(enum wire_code code)
{
    static const char *const names[] = { WIRE_ERRORS(ROW) };
    return names[code];
}

COLD int wire_refuse(struct wire_error *error, enum wire_code code, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(error->detail, sizeof(error->detail), format, args);
    va_end(args);
    error->code = code;
    return -EINVAL;
}
