#include "calendar/posix-tz.h"

#include "base/scan.h"
#include "calendar/date.h"

/* What glibc takes for a zone that has summer time and does not say when. */
#define DEFAULT_CHANGES ",M3.2.0,M11.1.0"

static bool scan_between(struct span *text, int min, int max, int *number)
{
    *number = scan_number(text);
    return *number >= min && *number <= max;
}

static bool scan_abbreviation(struct span *text)
{
    if (!scan_char(text, '<'))
        return scan_while(text, SCAN_LETTERS).size >= 3;
    return scan_while(text, SCAN_LETTERS SCAN_DIGITS "+-").size >= 3 && scan_char(text, '>');
}

/* [+-]H[:M[:S]] */
static bool scan_time(struct span *text, int max_hours, int *total)
{
    const bool negative = !scan_char(text, '+') && scan_char(text, '-');
    int hours, minutes = 0, seconds = 0;

    if (!scan_between(text, 0, max_hours, &hours) ||
        (scan_char(text, ':') && !scan_between(text, 0, 59, &minutes)) ||
        (scan_char(text, ':') && !scan_between(text, 0, 59, &seconds)))
        return false;
    *total = (hours * SECONDS_PER_HOUR + minutes * 60 + seconds) * (negative ? -1 : 1);
    return true;
}

/* POSIX counts to the west. */
static bool scan_offset(struct span *text, int *offset)
{
    if (!scan_time(text, 24, offset))
        return false;
    *offset = -*offset;
    return true;
}

static bool scan_day(struct span *text, struct posix_change *change)
{
    if (scan_char(text, 'M')) {
        change->form = 'M';
        return scan_between(text, 1, 12, &change->month) && scan_char(text, '.') &&
               scan_between(text, 1, 5, &change->week) && scan_char(text, '.') &&
               scan_between(text, 0, 6, &change->day);
    }
    if (scan_char(text, 'J'))
        change->form = 'J';
    return scan_between(text, change->form == 'J', 365, &change->day);
}

static bool scan_change(struct span *text, struct posix_change *change)
{
    change->seconds = 2 * SECONDS_PER_HOUR;
    return scan_char(text, ',') && scan_day(text, change) &&
           (!scan_char(text, '/') || scan_time(text, 167, &change->seconds));
}

bool posix_tz_parse(struct posix_tz *tz, struct span text)
{
    *tz = (struct posix_tz){ 0 };
    if (!scan_abbreviation(&text) || !scan_offset(&text, &tz->standard_offset))
        return false;
    if (!text.size)
        return true;

    tz->has_summer = true;
    tz->summer_offset = tz->standard_offset + SECONDS_PER_HOUR;
    if (!scan_abbreviation(&text) ||
        (scan_sees(text, SCAN_DIGITS "+-") && !scan_offset(&text, &tz->summer_offset)))
        return false;
    if (!text.size)
        text = SPAN(DEFAULT_CHANGES);
    return scan_change(&text, &tz->start) && scan_change(&text, &tz->end) && !text.size;
}

static int day_of(const struct posix_change *change, int year)
{
    if (change->form == 'J')
        return date_first_of(year, 1) + change->day - 1 + (change->day >= 60 && date_is_leap(year));
    if (change->form != 'M')
        return date_first_of(year, 1) + change->day;

    const int first = date_first_of(year, change->month);
    const int day = first + (change->day - date_weekday(first) + 7) % 7 + 7 * (change->week - 1);
    return day < date_first_of(year, change->month + 1) ? day : day - 7; /* week 5 is the last */
}

int64_t posix_tz_instant(const struct posix_change *change, int year, int offset)
{
    return day_of(change, year) * SECONDS_PER_DAY + change->seconds - offset;
}
