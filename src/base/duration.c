#include "base/duration.h"

#include <ctype.h>

#include "base/macros.h"
#include "base/nanos.h"
#include "base/scan.h"

static const char malformed[] = "expected a duration such as 500ms, 1.5s, 5m, 1h30m or 2d";

static const struct unit {
    const char *names[5];
    int64_t ns;
} units[] = {
    { { "us", "usec" }, NS_PER_US },
    { { "ms", "msec" }, NS_PER_MS },
    { { "s", "sec", "secs", "second", "seconds" }, NS_PER_SEC },
    { { "m", "min", "mins", "minute", "minutes" }, 60 * NS_PER_SEC },
    { { "h", "hr", "hrs", "hour", "hours" }, 3600 * NS_PER_SEC },
    { { "d", "day", "days" }, 86400 * NS_PER_SEC },
    { { "w", "week", "weeks" }, 7 * INT64_C(86400) * NS_PER_SEC },
};

static struct span take(struct span *text, int (*wanted)(int))
{
    struct span taken = { text->data, 0 };
    while (taken.size < text->size && wanted((unsigned char)text->data[taken.size]))
        taken.size++;
    *text = span_skip(*text, taken.size);
    return taken;
}

static int64_t unit_named(struct span name)
{
    for (const struct unit *unit = units; unit < units + ARRAY_LEN(units); unit++)
        for (size_t i = 0; i < ARRAY_LEN(unit->names) && unit->names[i]; i++)
            if (scan_is_name(name, unit->names[i]))
                return unit->ns;
    return 0;
}

/* Returns whole.fraction times @unit_ns, rounded up, or NS_NEVER if that is far too long. */
static int64_t multiply(struct span whole, struct span fraction, int64_t unit_ns)
{
    int64_t count = 0, part_ns = 0;

    for (size_t i = 0; i < whole.size; i++) {
        count = count * 10 + (whole.data[i] - '0');
        if (count > DURATION_MAX_NS / MAX(unit_ns, 10))
            return NS_NEVER;
    }
    for (size_t i = fraction.size; i--;)
        part_ns = (part_ns + (fraction.data[i] - '0') * unit_ns + 9) / 10;
    return count * unit_ns + part_ns;
}

const char *duration_parse(struct span text, int64_t bare_unit_ns, int64_t *ns)
{
    int64_t total_ns = 0;
    bool first = true;

    take(&text, isspace);
    if (span_starts_with(text, SPAN("-")))
        return "a duration cannot be negative";
    do {
        struct span whole = take(&text, isdigit), fraction = { 0 };
        if (span_starts_with(text, SPAN("."))) {
            text = span_skip(text, 1);
            fraction = take(&text, isdigit);
        }
        if (whole.size + fraction.size == 0)
            return malformed;
        take(&text, isspace);
        struct span name = take(&text, isalpha);
        take(&text, isspace);

        int64_t unit_ns = unit_named(name);
        if (name.size && !unit_ns)
            return "unknown unit; use ms, s, m, h or d";
        if (!name.size) {
            if (text.size)
                return malformed;
            if (!first || (!bare_unit_ns && multiply(whole, fraction, NS_PER_SEC) != 0))
                return "the number needs a unit: ms, s, m, h or d";
            unit_ns = bare_unit_ns;
        }
        total_ns = ns_add(total_ns, multiply(whole, fraction, unit_ns));
        first = false;
    } while (text.size);

    if (total_ns > DURATION_MAX_NS)
        return "a duration is at most 100 years";
    *ns = total_ns;
    return NULL;
}

bool duration_has_capital_m(struct span text)
{
    while (text.size) {
        struct span name = take(&text, isalpha);
        if (name.size == 1 && name.data[0] == 'M')
            return true;
        if (!name.size)
            text = span_skip(text, 1);
    }
    return false;
}
