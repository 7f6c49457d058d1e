/* A group's copy of a message, from the moment it goes out until it is acknowledged or purged:
 *
 *     ready ─► leased ─► backoff ─► ready …, or after the last attempt ─► dead */
#pragma once
#include "base/text.h"
#include "core/group.h"

#define REASON_MAX 1024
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
    uint32_t attempts; /* the present one included */
    bool removed;      /* while it was leased, so it is not retried */
    bool retried;      /* it has been dead, and no ttl applies */
    /* While leased: a later occurrence of its repeat has gone out, so it is not retried. While
     * dead: that is why. */
    bool overtaken;
    bool carried;       /* its backoff began in an earlier boot: see restore_credit() */
    struct text reason; /* why the last attempt failed */

    /* While leased. */
    uint64_t lease_id;
    struct hash_node by_lease;
    struct subscription *member;
    struct list by_member;
};

/* Returns a ready copy, or NULL if there is no memory. */
struct copy *copy_new(struct message *message, struct group *group);
/* Frees it in any state. The caller calls message_settle() afterwards. */
void copy_free(struct copy *copy);
/* Does both. */
void copy_drop(struct copy *copy, enum outcome outcome);
/* Gives a dead copy fresh attempts. */
void copy_retry(struct copy *copy);
/* Sees to it that no earlier occurrence of the repeat @message, which goes out, is lent again. */
void copies_overtake(const struct message *message);
/* Makes it ready, dead, or back off until @until_ns. The caller settles its message. */
void copy_place(struct copy *copy, enum copy_state state, int64_t until_ns);
/* Keeps @reason, or none if that is absent. Returns 0, or -ENOMEM with nothing changed. */
int copy_set_reason(struct copy *copy, struct span reason);

static inline bool copy_is_queued(const struct copy *copy)
{
    return copy->state == COPY_READY || copy->state == COPY_BACKOFF;
}

struct nack {
    enum nack_kind {
        NACK_BACKOFF,
        NACK_DELAY, /* by delay_ns */
        NACK_DEAD,
        NACK_RELEASE,
    } kind;
    int64_t delay_ns;
    struct span reason; /* may be absent */
};

void lease_start(struct copy *copy, struct subscription *member);
/* Returns the copy that @client holds under the lease @id, or NULL. */
struct copy *lease_find(const struct client *client, uint64_t id);
void lease_touch(struct copy *copy);
/* Gives every lease @by_ns more, up to its whole time, as the daemon did not run for so long. */
void leases_extend(struct broker *broker, int64_t by_ns);
/* These end the lease, and may free the copy. @result may be absent. They return 0 or -ENOMEM. */
int lease_ack(struct copy *copy, struct span result);
int lease_nack(struct copy *copy, const struct nack *nack);
/* Its holder has gone. */
void lease_abandon(struct copy *copy);
uint64_t lease_hash(const struct hash_node *node);
