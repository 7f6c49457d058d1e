/* Reads the machine's clocks, and wakes the loop for a deadline. */
#pragma once
#include "daemon/os/loop.h"

struct clock {
    bool manual;  /* only the `clock` op moves the broker's time */
    bool stepped; /* the wall clock has been set, and the broker has yet to hear */
    bool paused;  /* see clock_paused() */
    struct source timer, steps;
    int64_t armed_ns;
    /* For telling how long the daemon has not run. */
    int64_t asleep_until_ns; /* by when the last wait should have ended; 0 if there was none */
    int64_t suspended_ns;    /* the boot clock minus the monotonic one */
};

struct clock_reading {
    int64_t now_ns, wall_offset_ns;
    bool stepped;    /* the wall clock has been set since the last one */
    int64_t lost_ns; /* how much of the time since then the daemon may not have run */
};

int64_t clock_boot_ns(void);
/* Wall clock minus boot clock. It errs on the low side, so that an `at` is never early. */
int64_t clock_wall_offset_ns(void);

/* Returns 0 or a negative errno; clock_deinit() follows either way. */
int clock_init(struct clock *clock, struct loop *loop, bool manual);
void clock_deinit(struct clock *clock);
/* The wait was interrupted, as it is when the daemon has been stopped or frozen. */
void clock_interrupted(struct clock *clock);
/* No request has been served since the last reading, so all of that time is lost, however short. */
void clock_paused(struct clock *clock);
/* @last_ns and @wall_offset_ns are from the last reading. */
struct clock_reading clock_read(struct clock *clock, int64_t last_ns, int64_t wall_offset_ns);
/* The loop is about to wait. Wakes it when the real boot clock reaches @deadline_ns, or with
 * NS_NEVER not at all. */
void clock_arm(struct clock *clock, int64_t deadline_ns);
