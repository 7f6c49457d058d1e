/* Times here are seconds: Unix ones, or "local" ones, which have a zone's offset added. */
#include "calendar/next.h"

#include "calendar/date.h"

#define NONE INT64_MAX
#define MINUTES_PER_DAY 1440

/* Returns the first member of @set from @min on, or -1. */
static int first_from(uint64_t set, int min)
{
    return set >> min ? min + __builtin_ctzll(set >> min) : -1;
}

static int count_below(uint64_t set, int limit)
{
    return __builtin_popcountll(set & ((UINT64_C(1) << limit) - 1));
}

/* Returns the set of the days that match in one month. */
static uint64_t days_in(const struct cron_rule *rule, int year, int month)
{
    if (!(rule->months >> month & 1))
        return 0;

    const uint64_t six_weeks = rule->weekdays * UINT64_C(0x810204081); /* a bit in every seven */
    const uint64_t by_weekday = six_weeks >> date_weekday(date_first_of(year, month)) << 1;
    const uint64_t all = (UINT64_C(2) << date_month_length(year, month)) - 2;
    return all & (rule->either_day ? rule->days | by_weekday : rule->days & by_weekday);
}

/* Returns the first minute of a day that matches, from @min on; or -1. */
static int minute_from(const struct cron_rule *rule, int min)
{
    int hour = min / 60,
        minute = rule->hours >> hour & 1 ? first_from(rule->minutes, min % 60) : -1;

    if (minute < 0) {
        hour = first_from(rule->hours, hour + 1);
        minute = first_from(rule->minutes, 0);
    }
    return hour < 0 ? -1 : hour * 60 + minute;
}

/* Returns the first local time that matches, from @local on; or NONE. */
static int64_t match_from(const struct cron_rule *rule, int64_t local)
{
    const int64_t minutes = floor_divide(local + 59, 60);
    const int today = (int)floor_divide(minutes, MINUTES_PER_DAY);
    const int later_today = minute_from(rule, (int)(minutes - today * MINUTES_PER_DAY));

    for (struct date date = date_of(today + (later_today < 0)); date.year <= DATE_END_YEAR;) {
        int day = first_from(days_in(rule, date.year, date.month), date.day);
        if (day >= 0) {
            day += date_first_of(date.year, date.month) - 1;
            return day * SECONDS_PER_DAY + 60 * (day == today ? later_today : minute_from(rule, 0));
        }
        date = (struct date){ date.year + date.month / 12, date.month % 12 + 1, 1 };
    }
    return NONE;
}

/* Returns the first time from @time on, or NONE. *@at moves from the period of the one to that of
 * the other; @time may be that period's end. */
static int64_t time_from(const struct cron_rule *rule, const struct zone *zone,
                         const struct zone_period **at, int64_t time)
{
    /* No local time between these two matches, which spares a rare rule a search in each period. */
    int64_t searched = NONE, match = NONE;

    for (const struct zone_period *period = *at; period->start < DATE_END_SECONDS; period++) {
        int64_t local = MAX(time, period->start) + period->offset;

        /* A fixed time carries on from where the clocks stood before they changed. */
        if (rule->fixed_time && period > zone->periods) {
            const int64_t reached = period->start + period[-1].offset;
            local = time <= period->start ? reached : MAX(local, reached);
        }
        if (local < searched || local > match) {
            searched = local;
            match = match_from(rule, local);
        }
        if (match < period[1].start + period->offset) {
            *at = period;
            return MAX(match - period->offset, period->start);
        }
    }
    return NONE;
}

static int64_t second_after(int64_t wall_ns)
{
    return wall_ns < 0 ? 0 : wall_ns / NS_PER_SEC + 1;
}

int64_t cron_rule_next(const struct cron_rule *rule, const struct zone *zone, int64_t after_wall_ns)
{
    const int64_t from = second_after(after_wall_ns);
    const struct zone_period *period = zone_period_at(zone, from);
    const int64_t time = time_from(rule, zone, &period, from);

    return time == NONE ? NS_NEVER : time * NS_PER_SEC;
}

/* Counts the matches in the first @seconds of a month in which @days match. */
static int count_before(const struct cron_rule *rule, uint64_t days, int64_t seconds)
{
    const int minutes = (int)(seconds + 59) / 60;
    const int day = 1 + minutes / MINUTES_PER_DAY, hour = minutes / 60 % 24;
    int hours = count_below(days, day) * count_below(rule->hours, 24), rest = 0;

    if (days >> day & 1) {
        hours += count_below(rule->hours, hour);
        rest = rule->hours >> hour & 1 ? count_below(rule->minutes, minutes % 60) : 0;
    }
    return hours * count_below(rule->minutes, 60) + rest;
}

/* Counts the local times that match from @local until *@stop, which it keeps within the month. */
static int count_in_month(const struct cron_rule *rule, int64_t local, int64_t *stop)
{
    const struct date date = date_of((int)floor_divide(local, SECONDS_PER_DAY));
    const int64_t first = date_first_of(date.year, date.month) * SECONDS_PER_DAY;
    const uint64_t days = days_in(rule, date.year, date.month);

    *stop = MIN(*stop, date_first_of(date.year, date.month + 1) * SECONDS_PER_DAY);
    return count_before(rule, days, *stop - first) - count_before(rule, days, local - first);
}

uint32_t cron_rule_count(const struct cron_rule *rule, const struct zone *zone,
                         int64_t after_wall_ns, int64_t until_wall_ns, uint32_t cap)
{
    const int64_t end = second_after(until_wall_ns);
    int64_t time = second_after(after_wall_ns), count = 0;
    const struct zone_period *period = zone_period_at(zone, time);

    while (count < cap && (time = time_from(rule, zone, &period, time)) < end) {
        /* The end of a gap is a time that need not match. */
        if (time == period->start) {
            count++;
            time++;
            continue;
        }
        int64_t stop = MIN(period[1].start, end) + period->offset;
        count += count_in_month(rule, time + period->offset, &stop);
        time = stop - period->offset;
    }
    return (uint32_t)MIN(count, cap);
}
