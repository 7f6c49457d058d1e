/* What each user takes up, and the limits on that. Charging users rather than connections means
 * that more connections buy nothing. */
#pragma once
#include "base/hash.h"
#include "core/host.h"

/* Every user's account, and their sum. */
struct ledger {
    struct broker *broker;
    const struct host *host;
    uint64_t seed;
    struct limits limits;
    struct refusal refusal;
    uint64_t bytes;
    int64_t credit; /* these two are from broker_grant() */
    bool cramped;

    struct hash by_uid;
    struct list accounts;
    struct list short_accounts; /* those that have shortages */
    struct account *recent;     /* users are few, so the last one is likely to be the next */
};

/* Lasts as long as the ledger: there are no more of them than users who ever connected. */
struct account {
    struct hash_entry by_uid;
    struct list by_ledger;
    struct ledger *ledger;
    uint32_t uid;
    uint64_t bytes, handles, loopers;
    struct list vacant_loopers; /* its loopers that may make room for others */
    struct list shortages;      /* see routing/shortage.h */
    struct list by_shortage;
};

void ledger_init(struct ledger *ledger, struct broker *broker, const struct host *host,
                 uint64_t seed);
/* Everything must have been refunded. */
void ledger_deinit(struct ledger *ledger);

/* Finds or makes the account of @uid. Returns NULL if there is no memory. */
struct account *account_obtain(struct ledger *ledger, uint32_t uid);

/* The last 64th of each limit on memory is a reserve, with which accepted messages get out. */
bool account_has_room(const struct account *account, uint64_t bytes, bool with_reserve);
/* The same for groups' copies. While the host is cramped, only those that may use the reserve. */
bool account_may_copy(const struct account *account, uint64_t bytes, bool with_reserve);
/* Returns 0 if @account has room for @bytes more outside the reserve, or -ENOBUFS. */
int account_admit(struct account *account, uint64_t bytes);
/* The same for a post, for which the host must have the memory too. */
int account_admit_post(struct account *account, uint64_t bytes);
/* Whether a small post that was refused fits in the allowance above max_memory_per_user. */
bool account_allows_small(struct account *account, uint64_t bytes);
/* Charging does not check the limits: some things are never refused. */
void account_charge(struct account *account, uint64_t bytes);
void account_refund(struct account *account, uint64_t bytes);

/* Returns 0 if @used + @more is within @limit, or else records the refusal and returns -ENOBUFS. */
int limit_check(struct ledger *ledger, const char *setting, const char *usage, uint64_t used,
                uint64_t more, uint64_t limit);
