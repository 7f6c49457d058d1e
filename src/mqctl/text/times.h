/* Points in time as people write them: RFC 3339, `2026-12-25 18:00[:00]`, `18:00`, `@SECONDS`. */
#pragma once
#include <stdint.h>

#include "base/span.h"

/* Reads @text as Unix time, rounding up to nanoseconds. A time without an offset is in the local
 * zone, and one without a date is the first such after @now_ns; no clock is read. Returns NULL, or
 * what is wrong with @text. */
const char *time_parse(struct span text, int64_t now_ns, int64_t *unix_ns);

/* Returns $TZ, less any leading colon, if that names a zone of the system's database; or NULL. */
const char *time_own_zone(void);
