/* Gives the broker its time, and wakes the loop for it. */
#pragma once
#include "core/broker.h"
#include "daemon/loop.h"

struct clock {
    bool manual;  /* only the `clock` op moves the broker's time */
    bool stepped; /* the wall clock has been set, and the broker has yet to hear */
    struct source timer, steps;
    int64_t armed_ns;
    /* For telling how long the daemon has not run. */
    int64_t asleep_until_ns; /* by when the last wait should have ended; 0 if there was none */
    int64_t suspended_ns;    /* the boot clock minus the monotonic one */
};

int64_t clock_boot_ns(void);
/* Wall clock minus boot clock. It errs on the low side, so that an `at` is never early. */
int64_t clock_wall_offset_ns(void);

/* Returns 0 or a negative errno; clock_deinit() follows either way. */
int clock_init(struct clock *clock, struct loop *loop, bool manual);
void clock_deinit(struct clock *clock);
/* The wait was interrupted, as it is when the daemon has been stopped or frozen. */
void clock_interrupted(struct clock *clock);
/* Brings the broker up to the present, and extends its leases by any time for which the daemon has
 * not run. */
void clock_update(struct clock *clock, struct broker *broker);
/* The loop is about to wait. Wakes it when the real boot clock reaches @deadline_ns, or with
 * NS_NEVER not at all. */
void clock_arm(struct clock *clock, int64_t deadline_ns);
