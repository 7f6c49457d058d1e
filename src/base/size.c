#include "base/size.h"

#include <strings.h>

#include "base/macros.h"

/* Takes the bytes that are among @set off the front of @text, and returns them. */
static struct span take_any(struct span *text, struct span set)
{
    struct span taken = { text->data, 0 };

    while (taken.size < text->size && memchr(set.data, text->data[taken.size], set.size))
        taken.size++;
    *text = span_skip(*text, taken.size);
    return taken;
}

uint64_t size_unit(struct span name)
{
    static const char *const units[][4] = {
        { "", "B", "iB", "bytes" }, { "K", "KB", "KiB" }, { "M", "MB", "MiB" },
        { "G", "GB", "GiB" },       { "T", "TB", "TiB" },
    };

    take_any(&name, SPAN(" \t"));
    for (size_t power = 0; power < ARRAY_LEN(units); power++)
        for (size_t i = 0; i < ARRAY_LEN(units[power]) && units[power][i]; i++)
            if (strlen(units[power][i]) == name.size &&
                strncasecmp(units[power][i], name.data, name.size) == 0)
                return UINT64_C(1) << (10 * power);
    return 0;
}

static uint64_t scale(struct span whole, struct span fraction, uint64_t unit)
{
    uint64_t units = 0, part = 0;

    for (size_t i = 0; i < whole.size; i++)
        units = MIN(units * 10 + (unsigned)(whole.data[i] - '0'), SIZE_PARSE_MAX / unit + 1);
    for (size_t i = fraction.size; i--;)
        part = (part + (unsigned)(fraction.data[i] - '0') * unit) / 10;
    return units * unit + part;
}

const char *size_parse(struct span text, uint64_t *bytes)
{
    struct span whole = take_any(&text, SPAN("0123456789"));
    struct span point = take_any(&text, SPAN("."));
    struct span fraction = take_any(&text, SPAN("0123456789"));

    uint64_t unit = whole.size ? size_unit(text) : 0;
    if (!unit || point.size > 1 || (point.size && unit == 1))
        return "expected a size such as 4096, 64K, 512M or 1.5G";
    *bytes = scale(whole, fraction, unit);
    return NULL;
}
