/* What each user takes up, and the limits on that. Charging users rather than connections means
 * that more connections buy nothing. */
#pragma once
#include "base/hash.h"

struct broker;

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

/* Lasts as long as the broker: there are no more of them than users who ever connected. */
struct account {
    struct hash_entry by_uid;
    struct list by_broker;
    struct broker *broker;
    uint32_t uid;
    uint64_t bytes, handles, loopers;
    struct list vacant_loopers; /* its loopers that may make room for others */
    struct list shortages;      /* of routes whose next message waits for it to have room */
    struct list by_shortage;
};

/* Finds or makes the account of @uid. Returns NULL if there is no memory. */
struct account *account_obtain(struct broker *broker, uint32_t uid);
void accounts_free(struct broker *broker);

/* The last part of each limit on memory is a reserve, with which accepted messages get out. */
bool account_has_room(const struct account *account, uint64_t bytes, bool with_reserve);
/* The same for groups' copies. While the host is cramped, only those that may use the reserve. */
bool account_may_copy(const struct account *account, uint64_t bytes, bool with_reserve);
/* Returns 0 if @account has room for @bytes more outside the reserve, or -ENOBUFS. */
int account_admit(struct account *account, uint64_t bytes);
/* Charging does not check the limits: some things are never refused. */
void account_charge(struct account *account, uint64_t bytes);
void account_refund(struct account *account, uint64_t bytes);

/* Returns 0 if @used + @more is within @limit, or else records the refusal and returns -ENOBUFS. */
int limit_check(struct broker *broker, const char *setting, const char *usage, uint64_t used,
                uint64_t more, uint64_t limit);
