#include "base/size.h"

#include <math.h>
#include <stdio.h>
#include <strings.h>

#include "base/macros.h"

/* Returns the bytes in the unit called @name, or 0 if there is none. */
static uint64_t unit_of(const char *name)
{
    static const char *const units[][4] = {
        { "", "B", "iB", "bytes" }, { "K", "KB", "KiB" }, { "M", "MB", "MiB" },
        { "G", "GB", "GiB" },       { "T", "TB", "TiB" },
    };

    for (size_t power = 0; power < ARRAY_LEN(units); power++)
        for (size_t i = 0; i < ARRAY_LEN(units[power]) && units[power][i]; i++)
            if (strcasecmp(units[power][i], name) == 0)
                return UINT64_C(1) << (10 * power);
    return 0;
}

const char *size_parse(struct span text, uint64_t *bytes)
{
    char copy[128], *end;
    bool fits = (size_t)snprintf(copy, sizeof(copy), "%.*s", SPAN_ARGS(text)) == text.size &&
                text.size < sizeof(copy);
    double number = strtod(copy, &end);
    uint64_t unit = unit_of(end + strspn(end, " \t"));
    /* A few bytes with a point are a slip: 1.5 lacks its unit, and 1.000 may mean a thousand. */
    bool slip = unit == 1 && number < 1000 && strchr(copy, '.');

    if (!fits || end == copy || !isfinite(number) || signbit(number) || !unit || slip)
        return "expected a size such as 4096, 64K, 512M or 1.5G";
    *bytes = (uint64_t)MIN(number * (double)unit, 0x1p63);
    return NULL;
}
