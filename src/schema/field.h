/* A named value with its type and range, as requests, the configuration and mqctl read it. */
#pragma once
#include <stdint.h>

#include "base/nanos.h"
#include "base/span.h"

/* The latest time that may be named: the start of the year 2200. */
#define TIME_MAX_NS (INT64_C(7258118400) * NS_PER_SEC)
#define FIELD_SET_MAX 64
#define SHARE_WHOLE 1000000

enum field_kind {
    KIND_FLAG,
    KIND_INTEGER,
    KIND_SIZE,     /* an integer that people may write as `64M` */
    KIND_RATE,     /* an integer that people may write as `10/1s`, which sets the next row too */
    KIND_SHARE,    /* a number from 0 to 1, in parts of SHARE_WHOLE */
    KIND_DURATION, /* in nanoseconds, like the next two */
    KIND_DELAY,    /* a duration that counts as 0 if it is negative */
    KIND_TIME,
    KIND_CHOICE, /* a word of `choices`, kept as its position there */
    KIND_TEXT,
    KIND_EXCERPT, /* a text that is cut to size and never refused, as it reports a failure */
    KIND_TAIL,    /* the same, but its end is kept */
    KIND_ADDRESS,
    KIND_ID,
    KIND_LIST,
    KIND_JSON, /* any value, null too, passed on as written */
};

/* Where a term is shown. Settings always are. */
enum field_shown {
    IN_DUMPS = 1 << 0,
    IN_EVENTS = 1 << 1 | IN_DUMPS,
};

struct field {
    const char *name;
    enum field_kind kind;
    unsigned tag;
    int64_t min, max;             /* of the value or a text's size; see field_max() */
    int64_t initial;              /* what it is unless it is given */
    const char *choices;          /* words with '|' between them */
    const char *needs, *excludes; /* names of other fields, with spaces between them */
    const char *help;             /* for its flag in mqctl */
    enum field_shown shown;
    bool internal;    /* the daemon sets it, and no request may */
    bool has_auto;    /* in the configuration, 0 is written `auto` */
    bool needs_store; /* it is refused without a state directory, unless it is 0 */
};

/* The rows of one of the tables in table.h. */
struct field_set {
    const struct field *rows;
    unsigned count;
};

union value {
    int64_t number;
    struct span text;
};

static inline bool field_is_text(const struct field *field)
{
    return field->kind == KIND_TEXT;
}

static inline int64_t field_max(const struct field *field)
{
    if (field->max)
        return field->max;
    return field->kind == KIND_DURATION || field->kind == KIND_DELAY ? DURATION_MAX_NS : INT64_MAX;
}

/* These return the number of a row, or of a word in its `choices`; or -1. */
int field_tagged(const struct field_set *set, uint64_t tag);
int field_choose(const struct field *field, struct span word);
struct span field_choice(const struct field *field, int64_t number);

/* These read what people write, and return NULL or what is wrong with it. A rate is `10`, `10/1s`
 * or `100/m`; the first leaves *@per_ns alone. */
const char *rate_parse(struct span text, int64_t *rate, int64_t *per_ns);
const char *share_parse(struct span text, int64_t *share);
