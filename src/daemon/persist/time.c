/* Deadlines from earlier boots, as the wall clock is set and stepped. store/boot.h has the terms.
 *
 * A delay with an anchor is carried as an `at`. While the wall clock is unset, that is shifted by
 * as much as the clock is behind the latest dated boot's, so that the delay goes on with what was
 * left of it. */
#include "daemon/persist/state.h"

static size_t count_dated(const struct persist *persist)
{
    return buffer_size(&persist->dated) / sizeof(struct boot);
}

struct boot *persist_anchor(const struct persist *persist, uint64_t id)
{
    struct boot *boots = (void *)persist->dated.data;
    size_t low = 0, high = count_dated(persist);

    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (id < boots[middle].next_id)
            high = middle;
        else
            low = middle + 1;
    }
    return low < count_dated(persist) ? &boots[low] : NULL;
}

struct boot *persist_anchor_of(const struct persist *persist, const struct draft *draft)
{
    const uint64_t after = (uint64_t)terms_number(&draft->terms, TERM_DELAYED_AFTER);

    return persist_anchor(persist, MAX(draft->id, after));
}

const struct boot *persist_latest_dated(const struct persist *persist)
{
    const struct boot *boots = (void *)persist->dated.data;
    return count_dated(persist) ? &boots[count_dated(persist) - 1] : NULL;
}

int64_t persist_shift(const struct persist *persist, const struct boot *boot)
{
    const struct boot *latest = persist_latest_dated(persist);
    return latest && !boot_is_dated(boot) ? ns_add(boot->wall_offset_ns, -latest->wall_offset_ns)
                                          : 0;
}

static void shift_to(struct persist *persist, int64_t shift_ns)
{
    if (restore_shift(persist->broker, ns_add(shift_ns, -persist->shift_ns)) < 0)
        log_line(LOG_ERR, "out of memory: delays from before the reboot have moved with the clock");
    persist->shift_ns = shift_ns;
}

/* What the timeline has missed since the latest dated boot shows in the two offsets. */
static void count_time_down(struct persist *persist, const struct boot *present)
{
    const struct boot *latest = persist_latest_dated(persist);
    const int64_t down_ns = latest ? ns_add(present->wall_offset_ns, -latest->wall_offset_ns) : 0;

    if (down_ns > 0)
        restore_credit(persist->broker,
                       (struct rank){ ns_add(latest->last_ns, -present->base_ns), latest->next_id },
                       down_ns);
    persist->down_unknown = false;
}

void persist_step_wall(struct persist *persist, int64_t now_ns, int64_t wall_offset_ns)
{
    struct boot present = persist->boot;

    boot_mark(&present, now_ns, wall_offset_ns);
    if (persist->down_unknown && boot_is_dated(&present))
        count_time_down(persist, &present);

    /* In the order in which nothing is due for a moment that is not due afterwards. */
    const int64_t shift_ns = persist_shift(persist, &present);
    if (shift_ns > persist->shift_ns)
        shift_to(persist, shift_ns);
    broker_step_wall(persist->broker, now_ns, wall_offset_ns);
    if (shift_ns < persist->shift_ns)
        shift_to(persist, shift_ns);
    persist->boot_stale = true;
}
