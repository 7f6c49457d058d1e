#include "daemon/os/supervisor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/timerfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/nanos.h"
#include "daemon/os/clock.h"
#include "daemon/os/spare.h"

#define US_PER_SEC 1000000
#define EXTENSION_US (INT64_C(30) * US_PER_SEC)

void supervisor_feed(struct supervisor *supervisor)
{
    uint64_t ticks;

    if (supervisor->watchdog.fd >= 0 && read(supervisor->watchdog.fd, &ticks, sizeof(ticks)) > 0)
        supervisor_notify(supervisor, "WATCHDOG=1");
}

static void on_watchdog(struct source *source, UNUSED uint32_t events)
{
    supervisor_feed(CONTAINER_OF(source, struct supervisor, watchdog));
}

int supervisor_init(struct supervisor *supervisor, struct loop *loop)
{
    uint64_t timeout_us;

    *supervisor = (struct supervisor){ .watchdog = { -1, on_watchdog } };
    spare_hold(&supervisor->spare_fd);
    if (sd_watchdog_enabled(0, &timeout_us) <= 0)
        return 0;

    int r = loop_adopt(loop, &supervisor->watchdog,
                       timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), EPOLLIN);
    if (r < 0)
        return r;
    const uint64_t period_us = MAX(timeout_us / 2, 1);
    const struct timespec period = { (time_t)(period_us / US_PER_SEC),
                                     (long)(period_us % US_PER_SEC * 1000) };
    r = timerfd_settime(supervisor->watchdog.fd, 0, &(struct itimerspec){ period, period }, NULL);
    return r < 0 ? -errno : 0;
}

void supervisor_deinit(struct supervisor *supervisor)
{
    source_close(&supervisor->watchdog);
    spare_release(&supervisor->spare_fd);
}

void supervisor_notify(struct supervisor *supervisor, const char *state)
{
    spare_release(&supervisor->spare_fd);
    sd_notify(0, state);
    spare_hold(&supervisor->spare_fd);
}

static void notify_extending(struct supervisor *supervisor, const char *state, int64_t extra_us)
{
    char text[64];

    snprintf(text, sizeof(text), "EXTEND_TIMEOUT_USEC=%" PRId64 "\n%s", extra_us + EXTENSION_US,
             state);
    supervisor_notify(supervisor, text);
}

void supervisor_stopping(struct supervisor *supervisor, int64_t grace_ns)
{
    notify_extending(supervisor, "STOPPING=1", grace_ns / 1000);
}

void supervisor_extend(struct supervisor *supervisor)
{
    const int64_t now_ns = clock_boot_ns();

    if (now_ns < supervisor->next_extension_ns)
        return;
    notify_extending(supervisor, "WATCHDOG=1", 0);
    supervisor->next_extension_ns = now_ns + NS_PER_SEC;
}
