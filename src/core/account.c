#include "core/account.h"

#include <assert.h>
#include <errno.h>

#include "core/broker.h"

#define RESERVE_SHARE 64

static NOINLINE struct account *find_or_make(struct broker *broker, uint32_t uid)
{
    uint64_t hash = hash_mix(broker->seed ^ uid);

    HASH_FOR_EACH(account, &broker->accounts, hash, struct account, by_uid.node)
        if (account->uid == uid)
            return account;

    struct account *account = malloc(sizeof(*account));
    if (!account)
        return NULL;
    *account = (struct account){ .by_uid.hash = hash, .broker = broker, .uid = uid };
    list_init(&account->vacant_loopers);
    list_init(&account->shortages);
    list_init(&account->by_shortage);
    list_append(&broker->all_accounts, &account->by_broker);
    hash_add(&broker->accounts, &account->by_uid.node, hash);
    return account;
}

struct account *account_obtain(struct broker *broker, uint32_t uid)
{
    if (!broker->recent_account || broker->recent_account->uid != uid)
        broker->recent_account = find_or_make(broker, uid);
    return broker->recent_account;
}

void accounts_free(struct broker *broker)
{
    LIST_FOR_EACH_SAFE(account, &broker->all_accounts, struct account, by_broker) {
        assert(account->bytes == 0 && account->handles == 0 && account->loopers == 0);
        free(account);
    }
}

int limit_check(struct broker *broker, const char *setting, const char *usage, uint64_t used,
                uint64_t more, uint64_t limit)
{
    if (used + more <= limit || more == 0)
        return 0;
    broker->refusal = (struct refusal){ setting, usage, used, limit, false };
    return -ENOBUFS;
}

static bool fits(uint64_t bytes, uint64_t limit, bool with_reserve)
{
    return bytes <= limit - (with_reserve ? 0 : limit / RESERVE_SHARE);
}

bool account_has_room(const struct account *account, uint64_t bytes, bool with_reserve)
{
    const struct broker *broker = account->broker;

    return fits(account->bytes + bytes, broker->limits.max_memory_per_user, with_reserve) &&
           fits(broker->bytes + bytes, broker->limits.max_memory, with_reserve);
}

bool account_may_copy(const struct account *account, uint64_t bytes, bool with_reserve)
{
    return (with_reserve || !account->broker->cramped) &&
           account_has_room(account, bytes, with_reserve);
}

int account_admit(struct account *account, uint64_t bytes)
{
    struct broker *broker = account->broker;
    const struct limits *limits = &broker->limits;

    if (bytes == 0 || account_has_room(account, bytes, false))
        return 0;
    if (fits(account->bytes + bytes, limits->max_memory_per_user, false))
        broker->refusal =
            (struct refusal){ "max_memory", "bytes in all users' messages and buffers",
                              broker->bytes, limits->max_memory, true };
    else
        broker->refusal =
            (struct refusal){ "max_memory_per_user", "bytes in this user's messages and buffers",
                              account->bytes, limits->max_memory_per_user, true };
    return -ENOBUFS;
}

void account_charge(struct account *account, uint64_t bytes)
{
    account->bytes += bytes;
    account->broker->bytes += bytes;
    account->broker->credit -= (int64_t)bytes;
}

void account_refund(struct account *account, uint64_t bytes)
{
    assert(account->bytes >= bytes);
    account->bytes -= bytes;
    account->broker->bytes -= bytes;
}
