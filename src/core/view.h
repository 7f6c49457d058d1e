/* The core's state as plain values, for replies and for the store. Spans and pointers are valid
 * until the core is next changed. The functions that go through a list take NULL for the start, and
 * return NULL at the end. */
#pragma once
#include "core/host.h"

struct broker_view {
    uint64_t next_id; /* of messages, barriers, loopers and groups */
    uint64_t messages, leases;
    struct limits limits;
    int64_t barrier_warning_ns;
};

struct broker_view broker_view(const struct broker *broker);

/* Loopers */

struct looper_view {
    uint64_t id;
    struct span name;
    bool has_maker; /* or else the daemon made it */
    uint32_t maker_uid;
    enum origin origin;
    bool quitting;
    uint64_t quit_dropped;
    struct looper_settings settings; /* its own */
};

struct looper_status {
    bool idle, polling, paused;
    int64_t next_ns; /* when its next message falls due, or NS_NEVER */
    uint64_t barriers, subscribers;
    uint64_t max_messages, max_bytes; /* in force */
};

struct looper *looper_next(const struct broker *broker, const struct looper *previous);
struct looper_view looper_view(const struct looper *looper);
struct looper_status looper_status(const struct looper *looper);
uint64_t looper_id(const struct looper *looper);
struct span looper_name(const struct looper *looper);
/* With the daemon's defaults applied. */
const struct looper_settings *looper_settings(const struct looper *looper);
const struct looper_counts *looper_counts(const struct looper *looper);
/* What its messages and their copies count for against the limits on memory. */
uint64_t looper_memory(const struct looper *looper);

/* The earliest `when` of what is due and has not gone out, or is ready; or NS_NEVER. */
int64_t looper_oldest(const struct looper *looper);

/* A memo remembers a finished message that had `unique`. For the store it passes as a draft with
 * TERM_MEMO, whose id is one more than its message's; restore_message() takes that back. */
const struct memo *memo_next(const struct looper *looper, const struct memo *previous);
/* NULL if @message is unfinished, or not remembered. */
const struct memo *message_memo(const struct message *message);
void memo_draft(const struct memo *memo, struct draft *out);

/* Groups */

struct group_view {
    uint64_t id;
    struct span name, pattern;
    uint32_t uid;
    bool configured;
    struct group_settings settings;
    /* Only while the broker is stopping: the latest starts that count for its rate, as
     * little-endian int64_t after starts_base_ns. */
    struct span starts;
    int64_t starts_base_ns;
    /* Not stored. */
    struct looper *looper;
    uint64_t members, copies[COPY_STATES];
    struct job_counts jobs;
};

struct group *group_next(const struct looper *looper, const struct group *previous);
struct group_view group_view(const struct group *group);

/* The earliest `when` of its ready copies, or NS_NEVER. */
int64_t group_oldest(const struct group *group);

/* Other handles */

struct handle_view {
    enum handle_kind kind;
    uint64_t id;
    struct looper *looper; /* NULL for a monitor */
    struct client *client; /* NULL once that has gone */
    uint32_t uid;
    int32_t pid;
    bool detached;
    union {
        /* Of a subscription, a monitor or a member. */
        struct taker_view {
            struct span pattern;
            uint64_t remaining;  /* messages until it ends; 0 for no end */
            struct group *group; /* the rest is a member's */
            uint64_t window, leased;
            int64_t lease_ns;
            bool retired; /* it has ended, but for the leases that it still holds */
        } taker;
        struct barrier_view {
            struct span label;
            int64_t time_ns, deadline_ns; /* the latter may be NS_NEVER */
        } barrier;
        struct idler_view {
            bool keep;
        } idler;
        struct watch_view {
            struct span to;
            int fd; /* -1 until the host has set it */
            unsigned events;
            uint64_t seq;
            bool armed;
        } watch;
    };
};

/* Barriers come in their looper's order, the rest by age. */
struct handle *handle_next(const struct looper *looper, enum handle_kind kind,
                           const struct handle *previous);
struct handle *client_next_handle(const struct client *client, const struct handle *previous);
/* Whether @test is true for the looper of any message whose outcome @client awaits. */
bool client_awaits_in(const struct client *client,
                      bool (*test)(const struct client *client, const struct looper *looper));
struct handle_view handle_view(const struct handle *handle);
uint64_t handle_id(const struct handle *handle);

/* Goes through a HANDLE_WILLS or HANDLE_TIES. */
const struct message *handle_next_message(const struct handle *handle,
                                          const struct message *previous);

/* Messages */

/* How far a message has come. Zeroes are one that is as it was posted. */
struct progress_view {
    bool handed_over; /* it is no longer pending */
    bool out;         /* it is in no queue, and has copies */
    bool retained;    /* it is in no queue, and is its address's value */
    bool placed;      /* an `at` that has fallen due, with this rank and expiry */
    struct rank rank;
    int64_t expiry_ns;
};

/* Why a message has not gone out. */
struct message_status {
    enum message_standing {
        STANDING_FUTURE,
        STANDING_HELD, /* by the barrier held_by */
        STANDING_PAUSED,
        STANDING_BLOCKED, /* by so many unfinished and dead messages */
        STANDING_WAITING, /* with so many takers, perhaps for room for its copies */
        STANDING_OUT,     /* it has */
    } standing;
    uint64_t held_by, takers, unfinished, dead;
    bool lacks_room;
};

/* What keeps a ready copy from being lent. */
enum limit {
    LIMIT_NONE,
    LIMIT_MAX_PER_TOPIC,
    LIMIT_EXCLUSIVE,
    LIMIT_MAX_IN_FLIGHT,
    LIMIT_RATE,
};

struct copy_view {
    uint64_t group_id;
    enum copy_state state;
    uint32_t attempts; /* the present one included */
    bool retried;      /* it has been dead, and no ttl applies */
    bool overtaken;    /* by a later occurrence of its repeat, while it was leased; or dead so */
    int64_t until_ns;  /* the end of its backoff or lease */
    struct span reason, detail; /* may be absent */
    int64_t died_wall_ns;       /* 0 if it is not dead, or that is not known */
    bool keeps_slot;            /* of its topic, though it has had no attempt that counts */
    /* Not stored. */
    const struct message *message;
    struct span group;
    bool removed; /* or replaced, while it was leased; so it is not retried */
    int32_t pid;  /* of its holder */
};

const struct message *message_by_id(const struct broker *broker, uint64_t id);
/* Returns the messages that are @durable, or the others, by id, in an array to free that ends with
 * NULL; or NULL if there is no memory. */
const struct message **broker_list_messages(const struct broker *broker, bool durable);

uint64_t message_id(const struct message *message);
struct looper *message_looper(const struct message *message);
struct envelope message_envelope(const struct message *message);
/* With its present body. */
void message_draft(const struct message *message, struct draft *out);
/* One that is ending counts as queued again, for a plain copy that may never be sent. */
struct progress_view message_progress(const struct message *message);
/* False if its progress has never been other than zeroes. */
bool message_may_have_progressed(const struct message *message);
struct message_status message_status(const struct message *message);
/* Its place in its looper's order by the present clocks, wherever it is. */
struct rank message_order(const struct message *message);

const struct copy *copy_next(const struct message *message, const struct copy *previous);
struct copy_view copy_view(const struct copy *copy);
enum limit copy_limit(const struct copy *copy);

/* A snapshot is all of a message but its body, in a form that is quick to take and outlasts it. It
 * needs message_snapshot_size() bytes, aligned to 8. */
size_t message_snapshot_size(const struct message *message);
void message_snapshot(const struct message *message, void *snapshot);
void snapshot_read(const void *snapshot, struct draft *draft, struct progress_view *progress);
