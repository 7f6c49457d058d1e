/* An option is one row in the table of its command, or is made from a row of schema/table.h. Its
 * parsing, help and completion follow from that, and so does its field in the request. */
#pragma once
#include <stdint.h>

#include "schema/field.h"

#define ID_MAX ((INT64_C(1) << 53) - 1)
#define LIMIT_MAX 10000 /* of the entries in one reply */
#define LIMIT_PAGE 1000 /* for long listings, whose entries may have bodies */
#define OPTION_NAME_MAX 31

enum value_kind {
    VALUE_FLAG,
    VALUE_SWITCH, /* a flag that also has a --no- form */
    VALUE_PATH,
    VALUE_TEXT,
    VALUE_CHOICE, /* one of the words in `value`, which '|' separates */
    VALUE_INTEGER,
    VALUE_SIZE,
    VALUE_RATE,  /* its time goes into the field `per` */
    VALUE_SHARE, /* in parts of SHARE_WHOLE */
    VALUE_DURATION,
    VALUE_TIME,
};

/* Options may stand before the command, so a name has the same kind in every table. */
struct option {
    const char *name; /* NULL ends a table */
    enum value_kind kind;
    bool local;        /* it adds no field to the request */
    bool may_be_empty; /* empty counts as not given, so that a job can pass "$MQD_TAG" on */
    bool may_repeat;   /* the last one counts, so that it can override an alias */
    const char *help;
    const char *value;    /* what the help calls its value, if not the usual word for its kind */
    int64_t min, max;     /* an integer's range; a duration's `min` is 0, 1 ns or 1 ms */
    int64_t initial;      /* if above 0, the help gives it as the default */
    int64_t bare_unit_ns; /* of a duration that is only a number; 0 refuses that */
    const char *needs, *excludes; /* names of options or of their fields, separated by spaces */
    const char *field;            /* of the request, if that is not the name with '_' for '-' */
};

/* Returns the option that stands for @row. Its name lies in @room. */
struct option option_from_row(const struct field *row, char room[static OPTION_NAME_MAX + 1]);

/* Whether @name is that of @option, or of its field. */
bool option_answers_to(const struct option *option, struct span name);
/* Returns what the help calls the value of @option, or NULL if it takes none. */
const char *option_value_name(const struct option *option);
/* Returns the choice of @option at @position, from 1; absent after the last. */
struct span option_choice(const struct option *option, int64_t position);
/* Returns the name of the field that @option adds, which may lie in @room; or NULL. */
const char *option_field(const struct option *option, char room[static OPTION_NAME_MAX + 1]);

/* Reads @text, which is NULL for a bare flag, as nanoseconds, bytes, an integer, a choice's
 * position or 1 for a flag that is on. Returns NULL, or what is wrong, which lasts until the next
 * call. */
const char *option_parse(const struct option *option, const char *text, int64_t *number);
