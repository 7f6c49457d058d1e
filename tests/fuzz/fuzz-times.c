/* Durations, and mqctl's points in time. What is accepted reads the same when written again. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/duration.h"
#include "base/nanos.h"
#include "fuzz/fuzz.h"
#include "mqctl/text/times.h"

/* The evening before this zone's clocks go forward. */
#define ZONE "CET-1CEST,M3.5.0,M10.5.0/3"
#define NOW_NS (INT64_C(1774728000) * NS_PER_SEC)

static void check_duration(struct span text, int64_t bare_unit_ns)
{
    int64_t ns = -1, again_ns;
    char written[64];

    if (duration_parse(text, bare_unit_ns, &ns)) {
        assert(ns == -1);
        return;
    }
    assert(ns >= 0 && ns <= DURATION_MAX_NS);
    snprintf(written, sizeof(written), "%" PRId64 ".%09" PRId64 "s", ns / NS_PER_SEC,
             ns % NS_PER_SEC);
    assert(!duration_parse(span_of(written), 0, &again_ns) && again_ns == ns);
}

static void check_time(struct span text)
{
    int64_t ns, again_ns;
    char written[64];
    struct tm tm;

    if (time_parse(text, NOW_NS, &ns))
        return;
    if (!memchr(text.data, '-', text.size) && !memchr(text.data, '@', text.size))
        assert(ns > NOW_NS && ns <= NOW_NS + INT64_C(49) * 3600 * NS_PER_SEC);
    if (ns < 0 || !gmtime_r(&(time_t){ (time_t)(ns / NS_PER_SEC) }, &tm) || tm.tm_year > 361)
        return;
    size_t size = strftime(written, sizeof(written), "%FT%T", &tm);
    snprintf(written + size, sizeof(written) - size, ".%09" PRId64 "Z", ns % NS_PER_SEC);
    assert(!time_parse(span_of(written), NOW_NS, &again_ns) && again_ns == ns);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct span text = { (const char *)data, size };

    setenv("TZ", ZONE, 1);
    check_duration(text, 0);
    check_duration(text, NS_PER_MS);
    check_time(text);
    return 0;
}
