#include "mqctl/args/option.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/duration.h"
#include "base/macros.h"
#include "base/scan.h"
#include "base/size.h"
#include "base/utf8.h"
#include "mqctl/text/times.h"

static void copy_name(char room[static OPTION_NAME_MAX + 1], const char *name, char from, char to)
{
    snprintf(room, OPTION_NAME_MAX + 1, "%s", name);
    for (char *at = room; (at = strchr(at, from));)
        *at = to;
}

struct option option_from_row(const struct field *row, char room[static OPTION_NAME_MAX + 1])
{
    static const enum value_kind kinds[] = {
        [KIND_FLAG] = VALUE_SWITCH,    [KIND_INTEGER] = VALUE_INTEGER,
        [KIND_SIZE] = VALUE_SIZE,      [KIND_RATE] = VALUE_RATE,
        [KIND_SHARE] = VALUE_SHARE,    [KIND_DURATION] = VALUE_DURATION,
        [KIND_DELAY] = VALUE_DURATION, [KIND_TIME] = VALUE_TIME,
        [KIND_CHOICE] = VALUE_CHOICE,  [KIND_TEXT] = VALUE_TEXT,
    };

    assert(row->kind < ARRAY_LEN(kinds));
    copy_name(room, row->name, '_', '-');
    return (struct option){
        .name = room,
        .kind = kinds[row->kind],
        .help = row->help,
        /* An empty first choice stands for the field's absence. */
        .value = row->choices ? row->choices + (*row->choices == '|') : NULL,
        .min = row->min,
        .max = MIN(field_max(row), ID_MAX),
        .initial = row->initial,
        .needs = row->needs,
        .excludes = row->excludes,
    };
}

bool option_answers_to(const struct option *option, struct span name)
{
    char room[OPTION_NAME_MAX + 1];
    const char *field = option_field(option, room);

    return span_equal(span_of(option->name), name) || (field && span_equal(span_of(field), name));
}

const char *option_value_name(const struct option *option)
{
    static const char *const usual[] = {
        [VALUE_PATH] = "PATH", [VALUE_TEXT] = "TEXT",   [VALUE_INTEGER] = "N",
        [VALUE_SIZE] = "SIZE", [VALUE_DURATION] = "D",  [VALUE_TIME] = "TIME",
        [VALUE_RATE] = "N/D",  [VALUE_SHARE] = "SHARE",
    };

    return option->value ? option->value : usual[option->kind];
}

const char *option_field(const struct option *option, char room[static OPTION_NAME_MAX + 1])
{
    if (option->local || option->field)
        return option->field;
    copy_name(room, option->name, '-', '_');
    return room;
}

struct span option_choice(const struct option *option, int64_t position)
{
    struct span rest = span_of(option->value), choice = { 0 };

    while (position-- > 0)
        choice = span_split(&rest, '|');
    return choice;
}

static bool parse_choice(const struct option *option, const char *text, int64_t *position)
{
    struct span choice;

    for (*position = 1; (choice = option_choice(option, *position)).data; ++*position)
        if (scan_is_name(choice, text))
            return true;
    return false;
}

static const char *parse_switch(const char *text, int64_t *on)
{
    static const struct option words = { .value = "yes|no|true|false|on|off" };
    int64_t position = 1;

    if (text && !parse_choice(&words, text, &position))
        return "expected yes or no";
    *on = position % 2;
    return NULL;
}

static bool parse_integer(const struct option *option, const char *text, int64_t *number)
{
    char *end;

    errno = 0;
    *number = strtoll(text, &end, 10);
    return errno == 0 && end != text && !*end && *number >= option->min && *number <= option->max;
}

static const char *parse_size(const char *text, int64_t *bytes)
{
    uint64_t size = 0;
    const char *problem = size_parse(span_of(text), &size);

    *bytes = (int64_t)size;
    return size > SIZE_PARSE_MAX ? "that is too large" : problem;
}

static const char *parse_duration(const struct option *option, const char *text, int64_t *ns)
{
    const char *problem = duration_parse(span_of(text), option->bare_unit_ns, ns);
    if (problem || *ns >= option->min)
        return problem;
    return option->min == 1 ? "it must be longer than 0" : "it must be at least 1ms";
}

/* An empty value is most likely an unset variable, and must not pass for an absent option. */
static const char *check_text(enum value_kind kind, struct span text)
{
    if (text.size == 0)
        return "it is empty";
    return kind == VALUE_TEXT && utf8_valid_size(text) < text.size ? "it is not UTF-8" : NULL;
}

const char *option_parse(const struct option *option, const char *text, int64_t *number)
{
    static char expected[160];
    const char *problem;

    switch (option->kind) {
    case VALUE_FLAG:
        *number = 1;
        return text ? "it takes no value" : NULL;
    case VALUE_SWITCH:
        return parse_switch(text, number);
    case VALUE_CHOICE:
        snprintf(expected, sizeof(expected), "expected %s", option->value);
        return parse_choice(option, text, number) ? NULL : expected;
    case VALUE_INTEGER:
        snprintf(expected, sizeof(expected), "expected a whole number from %" PRId64 " to %" PRId64,
                 option->min, option->max);
        return parse_integer(option, text, number) ? NULL : expected;
    case VALUE_SIZE:
        return parse_size(text, number);
    case VALUE_RATE:
        snprintf(expected, sizeof(expected), "the most is %" PRId64, option->max);
        problem = rate_parse(span_of(text), number, &(int64_t){ 0 });
        return !problem && *number > option->max ? expected : problem;
    case VALUE_SHARE:
        return share_parse(span_of(text), number);
    case VALUE_DURATION:
        return parse_duration(option, text, number);
    case VALUE_TIME:
        return time_parse(span_of(text), time(NULL) * NS_PER_SEC, number);
    case VALUE_PATH:
    case VALUE_TEXT:
        break;
    }
    return check_text(option->kind, span_of(text));
}
