/* The plain values that cross the core's face. None points into the core's structures.
 *
 * Times are signed nanoseconds on the boot clock, unless their name says `wall`. Patterns are
 * written out, as by pattern_expand(). */
#pragma once
#include "base/address.h"
#include "base/tree.h"
#include "schema/settings.h"

#define TAG_MAX 255
#define KEY_MAX 1024
#define REASON_MAX 1024
#define DETAIL_MAX 4096
#define BARRIER_LABEL_MAX 255

/* Outside the core these are only ever passed back to it. */
struct broker;
struct client;
struct copy;
struct group;
struct handle;
struct looper;
struct memo;
struct message;
struct topic;

struct limits {
    uint64_t max_messages, max_bytes; /* of a looper that sets none of its own */
    uint64_t max_memory, max_memory_per_user;
    uint64_t max_loopers, max_handles_per_user;
};

#define LIMITS_NONE \
    ((struct limits){ UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX })

/* Why the last -ENOBUFS was returned. */
struct refusal {
    const char *setting;
    const char *usage; /* what `used` counts, as in "5 messages in this looper" */
    uint64_t used, limit;
    bool is_memory;
};

/* How much more output a client can take. */
enum room {
    ROOM_NONE,   /* it misses plain copies */
    ROOM_BEHIND, /* it gets a copy of what goes out to others, but is no reason to send */
    ROOM_READY,
};

/* How a message ended. */
enum outcome {
    OUTCOME_DEAD,
    OUTCOME_ACKED,
    OUTCOME_DELIVERED,
    OUTCOME_REMOVED,
    OUTCOME_REPLACED,
    OUTCOME_EXPIRED,
    OUTCOME_DROPPED,
    OUTCOME_RETAINED,
    OUTCOMES,
};

/* How a looper came to be. */
enum origin {
    ORIGIN_PASSING, /* by a request that needed it; it may be dropped to make room */
    ORIGIN_CREATED,
    ORIGIN_CONFIGURED,
};

enum copy_state {
    COPY_READY,
    COPY_BACKOFF,
    COPY_LEASED,
    COPY_DEAD,
    COPY_STATES,
};

/* What a client or a user has put on a looper, other than messages. */
enum handle_kind {
    HANDLE_SUBSCRIPTION, /* a plain one */
    HANDLE_MEMBER,
    HANDLE_MONITOR,
    HANDLE_BARRIER,
    HANDLE_IDLER,
    HANDLE_WATCH,
    HANDLE_HOLD,
    HANDLE_WITNESS, /* it has asked for a quit, and is to be told of the exit */
    HANDLE_WILLS,   /* its messages with `on_close`: those to be posted, and those to be removed */
    HANDLE_TIES,
    HANDLE_GROUP,
    HANDLE_KINDS,
};

enum watch_event {
    WATCH_INPUT = 1 << 0,
    WATCH_OUTPUT = 1 << 1,
    WATCH_ERROR = 1 << 2,
};

enum draft_flag {
    MESSAGE_AT = 1 << 0, /* its time is on the wall clock */
    MESSAGE_ASYNC = 1 << 1,
    MESSAGE_FRONT = 1 << 2,
    MESSAGE_VOLATILE = 1 << 3,
    MESSAGE_DURABLE = 1 << 4,
    MESSAGE_CARRIED = 1 << 5, /* an `at` that stands for a delay of an earlier boot */
    DRAFT_FLAGS = (1 << 6) - 1,
};

/* All that a message is made from. */
struct draft {
    uint64_t id;
    struct span to, body, tag, key; /* all but `to` may be empty */
    int32_t what;
    uint32_t uid;
    unsigned flags;
    int64_t due_ns; /* with MESSAGE_AT on the wall clock */
    /* With a key: the first of the posts that have replaced each other, and the end of their
     * `max_delay` or NS_NEVER. */
    int64_t since_ns, limit_ns;
    struct terms terms;
};

/* Attempts that have succeeded and failed, and copies that were given up, so far. */
struct job_counts {
    uint64_t acked, failed, died;
};

struct looper_counts {
    uint64_t messages, bytes, pending, waiting, durable, retained, remembered;
    uint64_t copies[COPY_STATES];
    uint64_t posted, delivered, dropped, refused; /* so far */
    struct job_counts jobs;
};

/* Which messages a request is about. Zero or empty matches anything. */
struct selector {
    struct span pattern; /* required */
    uint64_t id;
    bool has_what, has_uid;
    int32_t what;
    uint32_t uid;
    struct span tag, key, group;
};

/* Whether a wall clock that reads @wall_ns has yet to be told the time: it is before 2020. */
static inline bool wall_is_unset(int64_t wall_ns)
{
    return wall_ns < INT64_C(1577836800) * NS_PER_SEC;
}
