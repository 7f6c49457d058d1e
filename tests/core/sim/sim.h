/* Drives the core with random requests, one step of its loopers at a time.
 *
 * A request is made of the core and of the model alike. What a looper then does by itself is its
 * own choice: each such change must be one that the model allows at that moment, and when the
 * core rests the model must have nothing left to do. After every call the two must agree. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* What a run came across, so that a test can tell that it was not an empty one. */
struct sim_tally {
    unsigned long outcomes[7], notices[8], traces[10];
    unsigned long leases, direct, repeats, refusals, evictions, safe_exits, half_routes,
        late_failures, shortages, surveys;
};

/* Adds to @tally. Aborts, with the seed and the last operations, at the first disagreement. */
void sim_run(const struct sim_plan *plan, struct sim_tally *tally);
