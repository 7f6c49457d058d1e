/* What outlasts a run of the daemon, as plain values, and the way back from those into a broker.
 *
 * Loopers are restored first, then groups and barriers, then messages; each kind in the order of
 * its ids. Limits do not apply: what was accepted once is kept. Each call returns 0, -ENOMEM, or
 * -EINVAL if the value does not fit in with what has been restored so far. The host sets
 * broker.next_id afterwards. */
#pragma once
#include "core/looper.h"

struct saved_looper {
    uint64_t id;
    struct span name;
    bool has_maker; /* or else the daemon made it */
    uint32_t maker_uid;
    enum origin origin;
    bool quitting;
    uint64_t quit_dropped;
    struct looper_settings settings;
};

struct saved_group {
    uint64_t id;
    struct span name, pattern;
    uint32_t uid;
    bool configured;
    struct group_settings settings;
};

struct saved_barrier {
    uint64_t id;
    struct span looper, label;
    uint32_t uid;
    int32_t pid;
    int64_t time_ns, deadline_ns; /* the latter may be NS_NEVER */
};

struct saved_copy {
    uint64_t group_id;
    enum copy_state state;
    uint32_t attempts;
    bool retried;
    int64_t until_ns;   /* in backoff */
    struct span reason; /* may be absent */
};

/* How far a message has come. Zeroes are one that is as it was posted. */
struct saved_progress {
    bool handed_over; /* it is no longer pending */
    bool out;         /* it is in no queue, and has copies */
    bool placed;      /* an `at` that has fallen due, with this rank and expiry */
    struct rank rank;
    int64_t expiry_ns;
};

struct saved_message {
    uint64_t looper_id;
    struct draft draft;
    struct saved_progress progress;
    const struct saved_copy *copies;
    size_t copy_count;
    bool carried; /* as its copies are to be */
};

/* What restore_message() returns for one that it leaves out, because its looper has ended, or every
 * group that had a copy. */
#define RESTORE_OBSOLETE 1

int restore_looper(struct broker *broker, const struct saved_looper *saved);
int restore_group(struct broker *broker, const struct saved_group *saved);
int restore_barrier(struct broker *broker, const struct saved_barrier *saved);
/* An `at` that is not placed follows the wall clock, even if its time has passed. A leased copy
 * has failed that attempt, as if its worker's connection had closed. */
int restore_message(struct broker *broker, const struct saved_message *saved);

/* Moves the `when` of every MESSAGE_CARRIED by @by_ns. Returns 0, or -ENOMEM if any had to stay. */
int restore_shift(struct broker *broker, int64_t by_ns);
/* Time spent down that was not known at the start has turned out to be @down_ns. Takes it off each
 * barrier's timeout and ttl that was running by @before, a time and the next id then, and off
 * those of carried messages and copies. */
void restore_credit(struct broker *broker, struct rank before, int64_t down_ns);
