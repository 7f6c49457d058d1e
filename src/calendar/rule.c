#include "calendar/rule.h"

#include <errno.h>

#include "base/scan.h"
#include "calendar/date.h"

enum {
    MINUTE,
    HOUR,
    DAY,
    MONTH,
    WEEKDAY
};

static const struct field {
    const char *name;
    int min, max;
    const char *names[12]; /* of the values from min on */
    const char *values;
} fields[RULE_FIELDS] = {
    [MINUTE] = { "minute", 0, 59, { 0 }, "0-59" },
    [HOUR] = { "hour", 0, 23, { 0 }, "0-23" },
    [DAY] = { "day of month", 1, 31, { 0 }, "1-31" },
    [MONTH] = { "month",
                1,
                12,
                { "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov",
                  "dec" },
                "1-12 or jan-dec" },
    [WEEKDAY] = { "day of week",
                  0,
                  7,
                  { "sun", "mon", "tue", "wed", "thu", "fri", "sat" },
                  "0-7 or sun-sat" },
};

static const struct {
    const char *name, *fields;
} shorthands[] = {
    { "@hourly", "0 * * * *" },   { "@daily", "0 0 * * *" },   { "@midnight", "0 0 * * *" },
    { "@weekly", "0 0 * * 0" },   { "@monthly", "0 0 1 * *" }, { "@yearly", "0 0 1 1 *" },
    { "@annually", "0 0 1 1 *" },
};

/* Takes a number or a name. Returns -1 if it is none of @field's. */
static int scan_value(const struct field *field, struct span *text)
{
    const struct span name = scan_while(text, SCAN_LETTERS);

    if (!name.size) {
        int number = scan_number(text);
        return number >= field->min && number <= field->max ? number : -1;
    }
    for (size_t i = 0; i < ARRAY_LEN(field->names) && field->names[i]; i++)
        if (scan_is_name(name, field->names[i]))
            return field->min + (int)i;
    return -1;
}

/* Returns what to write in place of an @item in Quartz's notation, or NULL if it is not. */
static const char *quartz_advice(const struct field *field, struct span item)
{
    if (memchr(item.data, '?', item.size))
        return "cron has no ?; write *";
    if (field != &fields[DAY] && field != &fields[WEEKDAY])
        return NULL;
    if (memchr(item.data, '#', item.size))
        return "cron has no #; write the days that it can fall on, such as 15-21 for the third, "
               "and let the job test the weekday";

    scan_while(&item, SCAN_DIGITS);
    struct span letters = scan_while(&item, SCAN_LETTERS);
    if (letters.size == 4 && scan_value(field, &(struct span){ letters.data, 3 }) >= 0)
        letters = span_skip(letters, 3);
    if (scan_is_name(letters, "L") || scan_is_name(letters, "LW"))
        return "cron has no L; write the days that it can fall on, such as 28-31, and let the job "
               "test the date";
    return NULL;
}

/* Adds the values of @item to *@set. Returns NULL; what is wrong; or "" for a value that is. */
static const char *parse_item(const struct field *field, struct span item, uint64_t *set)
{
    int first = field->min, last = field->max, step = 1;

    if (!scan_char(&item, '*')) {
        first = last = scan_value(field, &item);
        if (first >= 0 && scan_sees(item, "/"))
            return "a step needs * or a range before it, as in */10 or 5-55/10";
        if (scan_char(&item, '-')) {
            const bool named = scan_sees(item, SCAN_LETTERS);
            last = scan_value(field, &item);
            if (named && last == 0 && first > 0) /* Sunday ends the week too */
                last = 7;
        }
    }
    if (first < 0 || last < 0)
        return "";
    if (scan_char(&item, '/') && (step = scan_number(&item)) < 1)
        return "a step is a number from 1 up";
    if (item.size)
        return "";
    if (first > last)
        return "the range runs backward; write it as two, with a comma between them";

    for (int value = first; value <= last; value += step)
        *set |= UINT64_C(1) << value;
    return NULL;
}

static int parse_field(const struct field *field, struct span list, uint64_t *set, char *cause)
{
    for (struct span rest = list; rest.data;) {
        const struct span item = span_split(&rest, ',');
        const char *problem =
            item.size ? parse_item(field, item, set) : "the list has an empty item";
        if (!problem)
            continue;

        const char *advice = quartz_advice(field, item);
        if (advice)
            problem = advice;
        return cause_set(cause, -EINVAL, "bad %s \"%s\": %s%s", field->name,
                         EXCERPT(item.size ? item : list), *problem ? problem : "the values are ",
                         *problem ? "" : field->values);
    }
    return 0;
}

static int parse_shorthand(struct cron_rule *rule, struct span word, struct span rest, char *cause)
{
    for (size_t i = 0; i < ARRAY_LEN(shorthands); i++) {
        if (!scan_is_name(word, shorthands[i].name))
            continue;
        if (rest.size)
            return cause_set(cause, -EINVAL, "nothing may follow %s", shorthands[i].name);
        return cron_rule_parse(rule, span_of(shorthands[i].fields), cause);
    }
    return cause_set(cause, -EINVAL,
                     "\"%s\" is none of @hourly, @daily, @midnight, @weekly, @monthly, @yearly "
                     "and @annually",
                     EXCERPT(word));
}

/* Every date falls on each weekday in some year, so those need no look. */
static bool has_a_date(const struct cron_rule *rule)
{
    const int leap_year = 2000;

    for (int month = 1; month <= 12; month++)
        if (rule->months >> month & 1 &&
            __builtin_ctz(rule->days) <= date_month_length(leap_year, month))
            return true;
    return rule->either_day;
}

int cron_rule_parse(struct cron_rule *rule, struct span text, char cause[static CAUSE_MAX])
{
    struct span words[RULE_FIELDS], word;
    uint64_t sets[RULE_FIELDS] = { 0 };
    size_t count = 0;

    for (; (word = scan_word(&text)).size; count++) {
        if (count == 0 && scan_sees(word, "@"))
            return parse_shorthand(rule, word, text, cause);
        if (count < RULE_FIELDS)
            words[count] = word;
    }
    if (count != RULE_FIELDS)
        return cause_set(cause, -EINVAL,
                         "a rule has five fields (minute, hour, day of month, month, day of week), "
                         "not %zu%s",
                         count, count > RULE_FIELDS ? "; leave out seconds and years" : "");
    for (size_t i = 0; i < RULE_FIELDS; i++)
        if (parse_field(&fields[i], words[i], &sets[i], cause) < 0)
            return -EINVAL;

    const struct cron_rule parsed = {
        .minutes = sets[MINUTE],
        .hours = (uint32_t)sets[HOUR],
        .days = (uint32_t)sets[DAY],
        .months = (uint16_t)sets[MONTH],
        .weekdays = (uint8_t)((sets[WEEKDAY] | sets[WEEKDAY] >> 7) & 0x7f),
        .either_day = !scan_sees(words[DAY], "*") && !scan_sees(words[WEEKDAY], "*"),
        .fixed_time = !scan_sees(words[MINUTE], "*") && !scan_sees(words[HOUR], "*"),
    };
    if (!has_a_date(&parsed))
        return cause_set(cause, -ERANGE,
                         "the rule never matches: none of its months has such a day of month");
    *rule = parsed;
    return 0;
}
