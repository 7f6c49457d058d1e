#include "daemon/os/clock.h"

#include <errno.h>
#include <sys/timerfd.h>

#include "base/macros.h"
#include "base/now.h"

/* A daemon that runs is never this late. */
#define STALL_NS (200 * NS_PER_MS)

int64_t clock_boot_ns(void)
{
    return now_on(CLOCK_BOOTTIME);
}

int64_t clock_wall_offset_ns(void)
{
    int64_t best_ns = INT64_MIN;

    /* Being preempted between the two readings spoils one try, but hardly three. */
    for (int i = 0; i < 3; i++) {
        int64_t wall_ns = now_on(CLOCK_REALTIME), offset_ns = wall_ns - clock_boot_ns();
        best_ns = MAX(best_ns, offset_ns);
    }
    return best_ns;
}

/* The furthest time that every time_t holds. */
#define FAR_SECONDS (sizeof(time_t) < 8 ? INT32_MAX : NS_NEVER / NS_PER_SEC)

/* A timer that never expires, but is cancelled when the wall clock is set. */
static int watch_steps(struct clock *clock)
{
    const struct itimerspec never = { .it_value.tv_sec = (time_t)FAR_SECONDS };

    int r =
        timerfd_settime(clock->steps.fd, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, NULL);
    return r < 0 && errno != ECANCELED ? -errno : 0;
}

static void on_step(struct source *source, UNUSED uint32_t events)
{
    struct clock *clock = CONTAINER_OF(source, struct clock, steps);

    clock->stepped = true;
    watch_steps(clock);
}

/* Both timers are edge-triggered, so neither has to be read. */
static void on_timer(struct source *source, UNUSED uint32_t events)
{
    CONTAINER_OF(source, struct clock, timer)->armed_ns = NS_NEVER;
}

int clock_init(struct clock *clock, struct loop *loop, bool manual)
{
    const int flags = TFD_CLOEXEC | TFD_NONBLOCK;

    *clock = (struct clock){
        .manual = manual, .timer = { -1, on_timer }, .steps = { -1, on_step }, .armed_ns = NS_NEVER
    };
    clock->suspended_ns = clock_boot_ns() - now_on(CLOCK_MONOTONIC);
    int r =
        loop_adopt(loop, &clock->timer, timerfd_create(CLOCK_BOOTTIME, flags), EPOLLIN | EPOLLET);
    if (r < 0 || manual)
        return r;
    r = loop_adopt(loop, &clock->steps, timerfd_create(CLOCK_REALTIME, flags), EPOLLIN | EPOLLET);
    return r < 0 ? r : watch_steps(clock);
}

void clock_deinit(struct clock *clock)
{
    source_close(&clock->timer);
    source_close(&clock->steps);
}

void clock_interrupted(struct clock *clock)
{
    clock->asleep_until_ns = 0;
}

void clock_paused(struct clock *clock)
{
    clock->paused = true;
}

/* How much of the time from @last_ns to @now_ns the daemon may have lost. It cannot tell when
 * during a wait it was stopped, so all of that counts: leases then end late, and never early. */
static NOINLINE int64_t time_lost(struct clock *clock, int64_t last_ns, int64_t now_ns)
{
    const int64_t suspended_ns = now_ns - now_on(CLOCK_MONOTONIC);
    const int64_t newly_ns = MIN(suspended_ns - clock->suspended_ns, now_ns - last_ns);

    clock->suspended_ns = suspended_ns;
    if (clock->paused || now_ns - STALL_NS > clock->asleep_until_ns)
        return now_ns - last_ns;
    return newly_ns > STALL_NS ? newly_ns : 0;
}

struct clock_reading clock_read(struct clock *clock, int64_t last_ns, int64_t wall_offset_ns)
{
    struct clock_reading reading = { .now_ns = clock_boot_ns(), .wall_offset_ns = wall_offset_ns };

    /* The kernel's news of a step comes only with a poll, and may queue behind other events. That
     * would make an `at` early. Read last, the wall clock is behind only if it was set back. */
    reading.stepped = clock->stepped || now_on(CLOCK_REALTIME) - reading.now_ns < wall_offset_ns;
    if (reading.stepped) {
        reading.wall_offset_ns = clock_wall_offset_ns();
        reading.now_ns = clock_boot_ns();
    }
    if (clock->paused || reading.now_ns - last_ns > STALL_NS)
        reading.lost_ns = time_lost(clock, last_ns, reading.now_ns);
    clock->asleep_until_ns = 0;
    clock->stepped = clock->paused = false;
    return reading;
}

void clock_arm(struct clock *clock, int64_t deadline_ns)
{
    struct itimerspec setting = { 0 };

    clock->asleep_until_ns = deadline_ns;
    if (deadline_ns == clock->armed_ns)
        return;
    if (deadline_ns != NS_NEVER) {
        int64_t ns = MAX(deadline_ns, 1); /* 0 would disarm it */
        setting.it_value.tv_sec = (time_t)MIN(ns / NS_PER_SEC, FAR_SECONDS);
        setting.it_value.tv_nsec = (long)(ns % NS_PER_SEC);
    }
    timerfd_settime(clock->timer.fd, TFD_TIMER_ABSTIME, &setting, NULL);
    clock->armed_ns = deadline_ns;
}
