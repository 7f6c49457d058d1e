/* Drives the core with random requests, one step of its loopers at a time.
 *
 * A request is made of the core and of the model alike. What a looper then does by itself is its
 * own choice: each such change must be one that the model allows at that moment, and when the
 * core rests the model must have nothing left to do. After every call the two must agree. */
#pragma once
#include "core/view.h"

struct sim_plan {
    uint64_t seed;
    unsigned operations;
    /* If given, the choices come from these bytes instead, and the run ends with them. */
    const uint8_t *script;
    size_t script_size;
    /* Whether it makes allocations fail by itself. Otherwise `fault` is the caller's to set. */
    bool starves;
    /* Whether it leaves out the bursts of many posts, which take most of the time. */
    bool small;
};

enum sight {
    SAW_LEASE,
    SAW_DIRECT_POST,
    SAW_REPEAT,
    SAW_REFUSAL,
    SAW_LOOPER_EVICTED,
    SAW_SAFE_EXIT,
    SAW_HALF_ROUTE,
    SAW_LATE_FAILURE,
    SAW_SHORTAGE,
    SAW_SURVEY,
    SAW_JITTER,
    SAW_RELEASE,
    SAW_BROKEN_CHAIN,
    SAW_CRON,
    SAW_VALUE_SENT,
    SAW_WILL_POSTED,
    SAW_OLDEST_DROPPED,
    SAW_RIGHTS,
    SAW_UPGRADE,
    SAW_CLEAN_STOP,
    SAW_CRASH,
    SAW_REBOOT,
    SIGHTS,
};

/* What a run came across, so that a test can tell that it was not an empty one. */
struct sim_tally {
    unsigned long outcomes[OUTCOMES], notices[NOTICE_KINDS], traces[TRACE_KINDS];
    unsigned long limits[LIMIT_RATE + 1], verdicts[6], sights[SIGHTS];
};

/* Adds to @tally. Aborts, with the seed and the last operations, at the first disagreement. */
void sim_run(const struct sim_plan *plan, struct sim_tally *tally);
