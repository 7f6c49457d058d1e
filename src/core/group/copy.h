/* A group's copy of a message, from the moment it goes out until it is acknowledged or purged:
 *
 *     ready ─► leased ─► backoff ─► ready …, or after the last attempt ─► dead
 *
 * This keeps a copy in the right place of its group. flow/lease.h decides where it goes next. */
#pragma once
#include "core/group/group.h"

#define REASON_PREPAID 32
/* What a copy counts for against the limits on memory. */
#define COPY_BYTES (sizeof(struct copy) + REASON_PREPAID)

struct copy {
    /* While ready, its node is in the group's `ready`; in backoff or leased, it is armed. */
    struct timer timer;
    struct message *message;
    struct group *group;
    struct list by_message, by_group;
    enum copy_state state;
    /* These five are as in struct copy_view. */
    uint32_t attempts;
    bool removed, retried, overtaken;
    struct text reason;
    bool carried; /* its backoff began in an earlier boot: see restore_credit() */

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
/* Makes it ready, dead, or back off until @until_ns. The caller reviews its message. */
void copy_place(struct copy *copy, enum copy_state state, int64_t until_ns);
/* Leases a ready copy. The caller arms its timer. */
void copy_lend(struct copy *copy, struct member *member);
/* Keeps @reason, or none if that is absent. Returns 0, or -ENOMEM with nothing changed. */
int copy_set_reason(struct copy *copy, struct span reason);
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
