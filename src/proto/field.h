/* Every field that a request can have, with its type and range. */
#pragma once
#include <stdint.h>

#include "base/span.h"

#define REQUEST_ID_MAX 128
/* The longest name of a field or an op, or value of `if_pending`, that is looked at. */
#define WORD_MAX 64
/* The latest time that a request may name: the start of the year 2200. */
#define REQUEST_TIME_MAX_NS (INT64_C(7258118400) * 1000000000)

enum field {
    FIELD_OP,
    FIELD_ID,
    FIELD_QUIET,
    FIELD_TO,
    FIELD_LOOPER,
    FIELD_BODY,
    FIELD_DELAY,
    FIELD_AT,
    FIELD_FRONT,
    FIELD_ASYNC,
    FIELD_WHAT,
    FIELD_TAG,
    FIELD_TTL,
    FIELD_VOLATILE,
    FIELD_KEY,
    FIELD_IF_PENDING,
    FIELD_MAX_DELAY,
    FIELD_EVERY,
    FIELD_NOTIFY,
    FIELD_DURABLE,
    FIELD_COUNT,
    FIELD_SUB,
    FIELD_MSG,
    FIELD_ALL,
    FIELD_DETACH,
    FIELD_TIMEOUT,
    FIELD_LABEL,
    FIELD_BARRIER,
    FIELD_KEEP,
    FIELD_NOW,
    FIELD_IDLE,
    FIELD_PAUSED,
    FIELD_QUIT_ALLOWED,
    FIELD_MAX_MESSAGES,
    FIELD_MAX_BYTES,
    FIELD_MAX_IN_FLIGHT,
    FIELD_HOLD,
    FIELD_SAFE,
    FIELD_FORCE,
    FIELD_LIMIT,
    FIELD_BODIES,
    FIELD_EVENTS,
    FIELD_WATCH,
    FIELD_SEQ,
    FIELD_GROUP,
    FIELD_WINDOW,
    FIELD_LEASE_TIME,
    FIELD_MAX_ATTEMPTS,
    FIELD_BACKOFF,
    FIELD_MAX_BACKOFF,
    FIELD_LEASE,
    FIELD_RESULT,
    FIELD_REASON,
    FIELD_DEAD,
    FIELD_RELEASE,
    FIELD_ADVANCE,
    FIELD_SET,
    FIELDS,
};

/* A set of fields is a uint64_t of these. */
#define F(name) (UINT64_C(1) << FIELD_##name)
/* Those that may be any JSON, null too, and are passed on as written. */
#define VERBATIM_FIELDS (F(BODY) | F(RESULT))

enum field_kind {
    KIND_OP,
    KIND_ID,
    KIND_FLAG,
    KIND_INTEGER,
    KIND_DURATION,
    KIND_DELAY, /* a duration that counts as 0 if it is negative */
    KIND_TIME,
    KIND_TEXT,
    KIND_EXCERPT, /* a text that is cut to size and never refused, as it reports a failure */
    KIND_ADDRESS,
    KIND_LIST,
    KIND_JSON, /* see VERBATIM_FIELDS */
};

struct field_rule {
    const char *name;
    struct span lead; /* what stands between the member before and its value */
    enum field_kind kind;
    int64_t min, max; /* of the value, or of a text's size */
};

extern const struct field_rule field_rules[FIELDS];
