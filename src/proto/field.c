#include "proto/field.h"

#include "base/address.h"
#include "base/nanos.h"
#include "proto/names.h"

/* clang-format off */
#define NAME(name) name, { ",\"" name "\":", sizeof(name) + 3 }
/* clang-format on */

const struct field_rule field_rules[FIELDS] = {
    [FIELD_OP] = { NAME("op"), KIND_OP, 0, WORD_MAX },
    [FIELD_ID] = { NAME("id"), KIND_ID, 0, REQUEST_ID_MAX },
    [FIELD_QUIET] = { NAME("quiet"), KIND_FLAG, 0, 0 },
    [FIELD_TO] = { NAME("to"), KIND_ADDRESS, 0, ADDRESS_MAX },
    [FIELD_LOOPER] = { NAME("looper"), KIND_ADDRESS, 0, ADDRESS_MAX },
    [FIELD_BODY] = { NAME("body"), KIND_JSON, 0, 0 },
    [FIELD_DELAY] = { NAME("delay"), KIND_DELAY, 0, DURATION_MAX_NS },
    [FIELD_AT] = { NAME("at"), KIND_TIME, -DURATION_MAX_NS, REQUEST_TIME_MAX_NS },
    [FIELD_FRONT] = { NAME("front"), KIND_FLAG, 0, 0 },
    [FIELD_ASYNC] = { NAME("async"), KIND_FLAG, 0, 0 },
    [FIELD_WHAT] = { NAME("what"), KIND_INTEGER, INT32_MIN, INT32_MAX },
    [FIELD_TAG] = { NAME("tag"), KIND_TEXT, 0, 255 },
    [FIELD_TTL] = { NAME("ttl"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_VOLATILE] = { NAME("volatile"), KIND_FLAG, 0, 0 },
    [FIELD_KEY] = { NAME("key"), KIND_TEXT, 1, 1024 },
    [FIELD_IF_PENDING] = { NAME("if_pending"), KIND_TEXT, 0, WORD_MAX },
    [FIELD_MAX_DELAY] = { NAME("max_delay"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_EVERY] = { NAME("every"), KIND_DURATION, NS_PER_MS, DURATION_MAX_NS },
    [FIELD_NOTIFY] = { NAME("notify"), KIND_FLAG, 0, 0 },
    [FIELD_DURABLE] = { NAME("durable"), KIND_FLAG, 0, 0 },
    [FIELD_COUNT] = { NAME("count"), KIND_INTEGER, 1, INT64_MAX },
    [FIELD_SUB] = { NAME("sub"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_MSG] = { NAME("msg"), KIND_INTEGER, 1, INT64_MAX },
    [FIELD_ALL] = { NAME("all"), KIND_FLAG, 0, 0 },
    [FIELD_DETACH] = { NAME("detach"), KIND_FLAG, 0, 0 },
    [FIELD_TIMEOUT] = { NAME("timeout"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_LABEL] = { NAME("label"), KIND_TEXT, 0, 255 },
    [FIELD_BARRIER] = { NAME("barrier"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_KEEP] = { NAME("keep"), KIND_FLAG, 0, 0 },
    [FIELD_NOW] = { NAME("now"), KIND_FLAG, 0, 0 },
    [FIELD_IDLE] = { NAME("idle"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_PAUSED] = { NAME("paused"), KIND_FLAG, 0, 0 },
    [FIELD_QUIT_ALLOWED] = { NAME("quit_allowed"), KIND_FLAG, 0, 0 },
    [FIELD_MAX_MESSAGES] = { NAME("max_messages"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_MAX_BYTES] = { NAME("max_bytes"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_MAX_IN_FLIGHT] = { NAME("max_in_flight"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_HOLD] = { NAME("hold"), KIND_FLAG, 0, 0 },
    [FIELD_SAFE] = { NAME("safe"), KIND_FLAG, 0, 0 },
    [FIELD_FORCE] = { NAME("force"), KIND_FLAG, 0, 0 },
    [FIELD_LIMIT] = { NAME("limit"), KIND_INTEGER, 0, 10000 },
    [FIELD_BODIES] = { NAME("bodies"), KIND_FLAG, 0, 0 },
    [FIELD_EVENTS] = { NAME("events"), KIND_LIST, 0, 0 },
    [FIELD_WATCH] = { NAME("watch"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_SEQ] = { NAME("seq"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_GROUP] = { NAME("group"), KIND_TEXT, 1, 255 },
    [FIELD_WINDOW] = { NAME("window"), KIND_INTEGER, 1, INT64_MAX },
    [FIELD_LEASE_TIME] = { NAME("lease_time"), KIND_DURATION, 1, DURATION_MAX_NS },
    [FIELD_MAX_ATTEMPTS] = { NAME("max_attempts"), KIND_INTEGER, 1, UINT32_MAX },
    [FIELD_BACKOFF] = { NAME("backoff"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_MAX_BACKOFF] = { NAME("max_backoff"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_LEASE] = { NAME("lease"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_RESULT] = { NAME("result"), KIND_JSON, 0, 0 },
    [FIELD_REASON] = { NAME("reason"), KIND_EXCERPT, 0, 1024 },
    [FIELD_DEAD] = { NAME("dead"), KIND_FLAG, 0, 0 },
    [FIELD_RELEASE] = { NAME("release"), KIND_FLAG, 0, 0 },
    [FIELD_ADVANCE] = { NAME("advance"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_SET] = { NAME("set"), KIND_TIME, 0, REQUEST_TIME_MAX_NS },
};

static_assert(FIELDS <= NAMES_MAX, "a set of fields is one uint64_t");
