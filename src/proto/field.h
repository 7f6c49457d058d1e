/* The fields of requests that an op reads by hand. Those that are stored as they come, the terms of
 * a post and the settings, are in schema/table.h. */
#pragma once
#include "base/address.h"
#include "schema/field.h"

#define REQUEST_ID_MAX 128
/* The longest name of a field, an op or a choice that is looked at. */
#define WORD_MAX 64

#define FIELD_ROWS(X)                                                                  \
    X(OP, "op", KIND_TEXT, .max = WORD_MAX)                                            \
    X(ID, "id", KIND_ID, .max = REQUEST_ID_MAX)                                        \
    X(QUIET, "quiet", KIND_FLAG)                                                       \
    X(TO, "to", KIND_ADDRESS, .max = ADDRESS_MAX)                                      \
    X(LOOPER, "looper", KIND_ADDRESS, .max = ADDRESS_MAX)                              \
    X(BODY, "body", KIND_JSON)                                                         \
    X(DELAY, "delay", KIND_DELAY)                                                      \
    X(AT, "at", KIND_TIME, .min = -DURATION_MAX_NS, .max = TIME_MAX_NS)                \
    X(FRONT, "front", KIND_FLAG)                                                       \
    X(ASYNC, "async", KIND_FLAG)                                                       \
    X(WHAT, "what", KIND_INTEGER, .min = INT32_MIN, .max = INT32_MAX)                  \
    X(TAG, "tag", KIND_TEXT, .max = 255)                                               \
    X(VOLATILE, "volatile", KIND_FLAG)                                                 \
    X(KEY, "key", KIND_TEXT, .min = 1, .max = 1024)                                    \
    X(IF_PENDING, "if_pending", KIND_CHOICE, .choices = "replace|keep|update|declare") \
    X(MAX_DELAY, "max_delay", KIND_DURATION)                                           \
    X(NOTIFY, "notify", KIND_FLAG)                                                     \
    X(DURABLE, "durable", KIND_FLAG)                                                   \
    X(COUNT, "count", KIND_INTEGER, .min = 1)                                          \
    X(SUB, "sub", KIND_INTEGER)                                                        \
    X(MSG, "msg", KIND_INTEGER, .min = 1)                                              \
    X(ALL, "all", KIND_FLAG)                                                           \
    X(DETACH, "detach", KIND_FLAG)                                                     \
    X(TIMEOUT, "timeout", KIND_DURATION)                                               \
    X(LABEL, "label", KIND_TEXT, .max = 255)                                           \
    X(BARRIER, "barrier", KIND_INTEGER)                                                \
    X(KEEP, "keep", KIND_FLAG)                                                         \
    X(NOW, "now", KIND_FLAG)                                                           \
    X(IDLE, "idle", KIND_INTEGER)                                                      \
    X(HOLD, "hold", KIND_FLAG)                                                         \
    X(SAFE, "safe", KIND_FLAG)                                                         \
    X(FORCE, "force", KIND_FLAG)                                                       \
    X(LIMIT, "limit", KIND_INTEGER, .max = 10000)                                      \
    X(BODIES, "bodies", KIND_FLAG)                                                     \
    X(EVENTS, "events", KIND_LIST)                                                     \
    X(WATCH, "watch", KIND_INTEGER)                                                    \
    X(SEQ, "seq", KIND_INTEGER)                                                        \
    X(GROUP, "group", KIND_TEXT, .min = 1, .max = 255)                                 \
    X(WINDOW, "window", KIND_INTEGER, .min = 1)                                        \
    X(LEASE_TIME, "lease_time", KIND_DURATION, .min = 1)                               \
    X(LEASE, "lease", KIND_INTEGER)                                                    \
    X(RESULT, "result", KIND_JSON)                                                     \
    X(REASON, "reason", KIND_EXCERPT, .max = 1024)                                     \
    X(DEAD, "dead", KIND_FLAG)                                                         \
    X(RELEASE, "release", KIND_FLAG)                                                   \
    X(ADVANCE, "advance", KIND_DURATION)                                               \
    X(SET, "set", KIND_TIME, .max = TIME_MAX_NS)                                       \
    X(DETAIL, "detail", KIND_TAIL, .max = 4096)                                        \
    X(INTERRUPT, "interrupt", KIND_FLAG)                                               \
    X(RETAINED, "retained", KIND_FLAG)                                                 \
    X(GROUPS, "groups", KIND_FLAG)                                                     \
    X(FROM, "from", KIND_INTEGER)                                                      \
    X(KIND, "kind", KIND_TEXT, .min = 1, .max = WORD_MAX)                              \
    X(SINCE, "since", KIND_TIME, .min = -DURATION_MAX_NS, .max = TIME_MAX_NS)          \
    X(UNTIL, "until", KIND_TIME, .min = -DURATION_MAX_NS, .max = TIME_MAX_NS)          \
    X(BEFORE, "before", KIND_INTEGER)

#define FIELD_NAME(name, ...) FIELD_##name,

enum field_id {
    FIELD_ROWS(FIELD_NAME) FIELDS
};

/* A set of these fields is a uint64_t of such bits. */
#define F(name) (UINT64_C(1) << FIELD_##name)

extern const struct field request_fields[FIELDS];
