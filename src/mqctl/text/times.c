#include "mqctl/text/times.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

#include "base/nanos.h"
#include "base/scan.h"
#include "calendar/zone-load.h"

/* Nanoseconds in 64 bits end in the year 2262. */
#define SECONDS_MAX (INT64_MAX / NS_PER_SEC - 2)

static const char malformed[] =
    "expected a time such as 18:00, '2026-12-25 18:00', 2026-12-25T18:00:00Z or @1798221600";
static const char out_of_range[] = "the year must be from 1970 to 2261";

static bool skip(struct span *text, const char *any_of)
{
    return scan_sees(*text, any_of) && scan_char(text, text->data[0]);
}

static bool take_digit(struct span *text, int *digit)
{
    *digit = text->size ? text->data[0] - '0' : 0;
    return skip(text, SCAN_DIGITS);
}

static bool take_number(struct span *text, int min_digits, int max_digits, int *number)
{
    int count = 0;

    *number = 0;
    for (int digit; count < max_digits && take_digit(text, &digit); count++)
        *number = *number * 10 + digit;
    return count >= min_digits;
}

/* Takes `.DIGITS` if it is there. */
static bool take_fraction(struct span *text, int64_t *ns)
{
    int64_t worth_ns = NS_PER_SEC;
    bool finer = false;

    if (!skip(text, "."))
        return true;
    for (int digit; take_digit(text, &digit);) {
        worth_ns /= 10;
        *ns += digit * worth_ns;
        finer |= worth_ns == 0 && digit != 0;
    }
    *ns += finer;
    return worth_ns != NS_PER_SEC;
}

static bool take_date(struct span *text, struct tm *tm)
{
    struct span rest = *text;

    if (!take_number(&rest, 4, 4, &tm->tm_year) || !skip(&rest, "-") ||
        !take_number(&rest, 2, 2, &tm->tm_mon) || !skip(&rest, "-") ||
        !take_number(&rest, 2, 2, &tm->tm_mday))
        return false;
    tm->tm_year -= 1900;
    tm->tm_mon -= 1;
    *text = rest;
    return true;
}

/* Leaves in @extra_ns what struct tm can't hold: a fraction, or a leap second. */
static bool take_time(struct span *text, struct tm *tm, int64_t *extra_ns)
{
    if (!take_number(text, 1, 2, &tm->tm_hour) || !skip(text, ":") ||
        !take_number(text, 2, 2, &tm->tm_min))
        return false;
    if (skip(text, ":") && !(take_number(text, 2, 2, &tm->tm_sec) && take_fraction(text, extra_ns)))
        return false;
    if (tm->tm_sec == 60) {
        tm->tm_sec = 59;
        *extra_ns += NS_PER_SEC;
    }
    return true;
}

static bool take_offset(struct span *text, int *offset_s)
{
    int hours, minutes = 0, sign = span_starts_with(*text, SPAN("-")) ? -1 : 1;

    if (skip(text, "Zz"))
        return true;
    if (!skip(text, "+-") || !take_number(text, 2, 2, &hours))
        return false;
    if ((skip(text, ":") || text->size) && !take_number(text, 2, 2, &minutes))
        return false;
    *offset_s = sign * (hours * 60 + minutes) * 60;
    return hours < 24 && minutes < 60;
}

static bool same_reading(const struct tm *a, const struct tm *b)
{
    return a->tm_mday == b->tm_mday && a->tm_mon == b->tm_mon && a->tm_hour == b->tm_hour &&
           a->tm_min == b->tm_min && a->tm_sec == b->tm_sec;
}

/* Finds, in order, the moments at which local clocks read @tm: none when they skip it, and two
 * when they go back over it. It tries the offsets in force a day before and a day after. */
static size_t local_moments(struct tm tm, int64_t seconds[static 2])
{
    time_t as_utc = timegm(&tm);
    size_t count = 0;

    for (time_t shift = -86400; shift <= 86400; shift += 2 * 86400) {
        struct tm local;
        if (!localtime_r(&(time_t){ as_utc + shift }, &local))
            continue;
        time_t moment = as_utc - local.tm_gmtoff;
        if (localtime_r(&moment, &local) && same_reading(&local, &tm) &&
            (count == 0 || seconds[0] != moment))
            seconds[count++] = moment;
    }
    return count;
}

static const char *parse_epoch(struct span text, int64_t *unix_ns)
{
    int64_t seconds = 0, fraction_ns = 0;
    size_t size = text.size;

    for (int digit; take_digit(&text, &digit);) {
        seconds = seconds * 10 + digit;
        if (seconds > SECONDS_MAX)
            return "it is past the year 2261; @ takes seconds, not milliseconds";
    }
    if (text.size == size || !take_fraction(&text, &fraction_ns) || text.size)
        return malformed;
    *unix_ns = seconds * NS_PER_SEC + fraction_ns;
    return NULL;
}

static const char *next_time_of_day(struct tm tm, int64_t extra_ns, int64_t now_ns,
                                    int64_t *unix_ns)
{
    struct tm today;

    if (!localtime_r(&(time_t){ (time_t)(now_ns / NS_PER_SEC) }, &today))
        return out_of_range;
    tm.tm_year = today.tm_year;
    tm.tm_mon = today.tm_mon;
    /* Today's may have passed, and tomorrow's be skipped by a change of clocks. */
    for (tm.tm_mday = today.tm_mday; tm.tm_mday <= today.tm_mday + 2; tm.tm_mday++) {
        int64_t seconds[2];
        for (size_t i = 0, count = local_moments(tm, seconds); i < count; i++) {
            if (seconds[i] < 0 || seconds[i] > SECONDS_MAX)
                continue;
            *unix_ns = seconds[i] * NS_PER_SEC + extra_ns;
            if (*unix_ns > now_ns)
                return NULL;
        }
    }
    return out_of_range;
}

/* Resolves a date and time, given what follows them: an offset or nothing. */
static const char *dated_seconds(struct tm tm, struct span rest, int64_t *seconds)
{
    struct tm normal = tm;
    int64_t moments[2];
    int offset_s = 0;

    if (tm.tm_year < 70 || tm.tm_year > 361)
        return out_of_range;
    *seconds = timegm(&normal);
    if (!same_reading(&normal, &tm))
        return "there is no such date";
    if (rest.size) {
        skip(&rest, " ");
        if (!take_offset(&rest, &offset_s) || rest.size)
            return malformed;
        *seconds -= offset_s;
        return NULL;
    }
    size_t count = local_moments(tm, moments);
    if (count == 0)
        return "local clocks skip that time; add an offset such as +01:00";
    if (count == 2)
        return "local clocks show that time twice; add an offset such as +01:00";
    *seconds = moments[0];
    return NULL;
}

const char *time_parse(struct span text, int64_t now_ns, int64_t *unix_ns)
{
    struct tm tm = { 0 };
    int64_t extra_ns = 0, seconds;

    scan_while(&text, " \t");
    while (text.size && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    if (skip(&text, "@"))
        return parse_epoch(text, unix_ns);

    bool dated = take_date(&text, &tm);
    if (dated && text.size == 0)
        return "the date needs a time of day, as in '2026-12-25 18:00'";
    if ((dated && !skip(&text, "Tt ")) || !take_time(&text, &tm, &extra_ns))
        return malformed;
    if (tm.tm_hour > 23 || tm.tm_min > 59 || tm.tm_sec > 59)
        return "there is no such time of day";
    tzset();
    if (!dated)
        return text.size ? malformed : next_time_of_day(tm, extra_ns, now_ns, unix_ns);

    const char *problem = dated_seconds(tm, text, &seconds);
    if (!problem)
        *unix_ns = seconds * NS_PER_SEC + extra_ns;
    return problem;
}

const char *time_own_zone(void)
{
    const char *name = getenv("TZ");
    char cause[CAUSE_MAX];
    struct zone *zone;

    if (!name)
        return NULL;
    name += *name == ':';
    if (zone_load(&zone, span_of(name), cause) < 0)
        return NULL;
    free(zone);
    return name;
}
