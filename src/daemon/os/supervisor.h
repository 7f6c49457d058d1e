/* What systemd is told. Without systemd all of this does nothing. */
#pragma once
#include "daemon/os/loop.h"

struct supervisor {
    struct source watchdog;
    int64_t next_extension_ns;
    int spare_fd; /* sd_notify() and a reload must find a descriptor free */
};

/* Returns 0 or a negative errno; supervisor_deinit() follows either way. */
int supervisor_init(struct supervisor *supervisor, struct loop *loop);
void supervisor_deinit(struct supervisor *supervisor);
/* Sends @state, as in sd_notify(3). */
void supervisor_notify(struct supervisor *supervisor, const char *state);
/* Feeds the watchdog if it is time to, for work that keeps the loop from running. */
void supervisor_feed(struct supervisor *supervisor);
/* Says that a stop has begun, and asks for @grace_ns and some more before being killed. */
void supervisor_stopping(struct supervisor *supervisor, int64_t grace_ns);
/* To be called at least every second or so by work that keeps the loop from running, at start or
 * stop. */
void supervisor_extend(struct supervisor *supervisor);
