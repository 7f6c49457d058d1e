/* A group's copy of a message, from the moment it goes out until it is acknowledged or purged:
 *
 *     ready ─► leased ─► backoff ─► ready …, or after the last attempt ─► dead
 *
 * This keeps a copy in the right place of its group. flow/lease.c decides where it goes next. */
#pragma once
#include "core/group/group.h"

#define REASON_PREPAID 32
/* What a copy counts for against the limits on memory. */
#define COPY_BYTES (sizeof(struct copy) + REASON_PREPAID)

/* Where a ready copy waits; see lineup.h. */
enum line {
    LINE_NONE,
    LINE_GROUP,
    LINE_FRESH,
    LINE_STARTED,
    LINE_LOCK,
};

/* Why an attempt failed. */
struct failure {
    uint16_t reason_size, detail_size;
    bool has_reason, has_detail;
    char text[];
};

struct copy {
    /* While ready, its node is in its line; in backoff or leased, it is armed; and once dead, its
     * deadline is when it died, on the wall clock. */
    struct timer timer;
    struct message *message;
    struct group *group;
    struct list by_message, by_group;
    struct lane *lane; /* these three may be NULL */
    struct lock *lock;
    struct failure *failure; /* the last one */
    uint32_t attempts;
    uint8_t state, line;
    /* Its lease is its last: unless that is acknowledged, it ends as removed or as replaced. */
    bool removed : 1, replaced : 1;
    bool interrupted : 1;            /* its holder has been told */
    bool started : 1;                /* it is under way: lent, and not dead since */
    bool retried : 1, overtaken : 1; /* as in struct copy_view */
    bool carried : 1; /* its backoff began in an earlier boot: see restore_credit() */

    /* While leased. */
    uint64_t lease_id;
    struct hash_node by_lease;
    struct member *member;
    struct list by_member;
};

/* Returns a ready copy, or NULL if there is no memory. */
struct copy *copy_new(struct message *message, struct group *group);
/* Frees it in any state. The caller calls message_review() afterwards. */
void copy_free(struct copy *copy);
/* Makes it ready; or back off until @time_ns; or dead since then, on the wall clock. The caller
 * reviews its message. */
void copy_place(struct copy *copy, enum copy_state state, int64_t time_ns);
/* Has a ready one count as under way, as an earlier run had lent it. */
void copy_resume(struct copy *copy);
/* Leases a ready copy. The caller arms its timer. */
void copy_lend(struct copy *copy, struct member *member);
/* Either text may be absent. Returns 0, or -ENOMEM with nothing changed. */
int copy_set_failure(struct copy *copy, struct span reason, struct span detail);
struct span copy_reason(const struct copy *copy);
struct span copy_detail(const struct copy *copy);
uint64_t lease_hash(const struct hash_node *node);

static inline struct looper *copy_looper(const struct copy *copy)
{
    return copy->group->handle.looper;
}

static inline bool copy_is_queued(const struct copy *copy)
{
    return copy->state == COPY_READY || copy->state == COPY_BACKOFF;
}

/* Whether it has had all its attempts. */
static inline bool copy_is_spent(const struct copy *copy)
{
    const int64_t max = copy->group->settings.max_attempts;
    return max && copy->attempts >= max;
}
