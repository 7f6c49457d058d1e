/* The Gregorian calendar, with days counted from 1970-01-01. libc's functions for this take a lock
 * and may read a file. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define SECONDS_PER_HOUR 3600
#define SECONDS_PER_DAY INT64_C(86400)

/* Zones and rules are followed from 1970 until this year begins in UTC. */
#define DATE_END_YEAR 2200
#define DATE_END_SECONDS INT64_C(7258118400)

struct date {
    int year, month, day; /* the last two count from 1 */
};

static inline int64_t floor_divide(int64_t number, int64_t divisor)
{
    return number / divisor - (number % divisor < 0);
}

static inline bool date_is_leap(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* Month 13 is the next year's first. */
static inline int date_first_of(int year, int month)
{
    const int days_before = (367 * month - 362) / 12 - 2 * (month > 2); /* in a common year */
    const int last = year - (month <= 2); /* the last year whose February is over */
    const int leap_days = last / 4 - last / 100 + last / 400 - (1969 / 4 - 1969 / 100 + 1969 / 400);

    return (year - 1970) * 365 + leap_days + days_before;
}

static inline int date_month_length(int year, int month)
{
    return date_first_of(year, month + 1) - date_first_of(year, month);
}

/* Sunday is 0. */
static inline int date_weekday(int days)
{
    return (days % 7 + 11) % 7;
}

static inline struct date date_of(int days)
{
    int year = 1970 + days / 365;

    while (date_first_of(year, 1) > days)
        year--;
    int month = 1 + (days - date_first_of(year, 1)) / 31;
    if (date_first_of(year, month + 1) <= days)
        month++;
    return (struct date){ year, month, days - date_first_of(year, month) + 1 };
}
