/* Durations as people write them: `500ms`, `1.5s`, `5min`, `1h 30m`, `2d`, `0`. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/span.h"

/* Reads @text, in any letter case, rounding up to nanoseconds. A bare number other than 0 counts
 * in @bare_unit_ns, or is refused if that is 0. Returns NULL, or what is wrong with @text. */
const char *duration_parse(struct span text, int64_t bare_unit_ns, int64_t *ns);
/* Says whether @text has `M` as a whole unit, as in `1M` or `1M 2d` but not `1MS`. That is read as
 * minutes, while systemd and ISO 8601 mean months by it, so it deserves DURATION_CAPITAL_M. */
bool duration_has_capital_m(struct span text);

#define DURATION_CAPITAL_M "M means minutes, not months; write m for minutes, or 30d for a month"
