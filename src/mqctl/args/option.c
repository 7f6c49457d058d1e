#include "mqctl/args/option.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "base/duration.h"
#include "base/size.h"
#include "base/utf8.h"
#include "mqctl/text/times.h"

const char *option_value_name(const struct option *option)
{
    static const char *const usual[] = {
        [VALUE_PATH] = "PATH", [VALUE_TEXT] = "TEXT",  [VALUE_INTEGER] = "N",
        [VALUE_SIZE] = "SIZE", [VALUE_DURATION] = "D", [VALUE_TIME] = "TIME",
    };

    return option->value ? option->value : usual[option->kind];
}

const char *option_field(const struct option *option, char room[static OPTION_NAME_MAX + 1])
{
    if (option->local || option->field)
        return option->field;
    for (size_t i = 0; (room[i] = option->name[i]); i++)
        if (room[i] == '-')
            room[i] = '_';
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
        if (strlen(text) == choice.size && strncasecmp(text, choice.data, choice.size) == 0)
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
    return !problem && *ns < option->min ? "it must be at least 1ms" : problem;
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
