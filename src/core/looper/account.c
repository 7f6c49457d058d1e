#include "core/looper/account.h"

#include <assert.h>
#include <errno.h>

#define RESERVE_SHARE 64
#define SMALL_POSTS_BYTES (256 * KIB)

void ledger_init(struct ledger *ledger, struct broker *broker, const struct host *host,
                 uint64_t seed)
{
    *ledger = (struct ledger){
        .broker = broker, .host = host, .seed = seed, .limits = LIMITS_NONE, .credit = INT64_MAX
    };
    hash_init(&ledger->by_uid, hash_of_entry);
    list_init(&ledger->accounts);
    list_init(&ledger->short_accounts);
}

void ledger_deinit(struct ledger *ledger)
{
    assert(ledger->bytes == 0);
    LIST_FOR_EACH_SAFE(account, &ledger->accounts, struct account, by_ledger) {
        assert(account->bytes == 0 && account->handles == 0 && account->loopers == 0);
        free(account);
    }
    hash_deinit(&ledger->by_uid);
}

static NOINLINE struct account *find_or_make(struct ledger *ledger, uint32_t uid)
{
    uint64_t hash = hash_mix(ledger->seed ^ uid);

    HASH_FOR_EACH(account, &ledger->by_uid, hash, struct account, by_uid.node)
        if (account->uid == uid)
            return account;

    struct account *account = malloc(sizeof(*account));
    if (!account)
        return NULL;
    *account = (struct account){ .by_uid.hash = hash, .ledger = ledger, .uid = uid };
    list_init(&account->vacant_loopers);
    list_init(&account->shortages);
    list_init(&account->by_shortage);
    list_append(&ledger->accounts, &account->by_ledger);
    hash_add(&ledger->by_uid, &account->by_uid.node, hash);
    return account;
}

struct account *account_obtain(struct ledger *ledger, uint32_t uid)
{
    if (!ledger->recent || ledger->recent->uid != uid)
        ledger->recent = find_or_make(ledger, uid);
    return ledger->recent;
}

int limit_check(struct ledger *ledger, const char *setting, const char *usage, uint64_t used,
                uint64_t more, uint64_t limit)
{
    if (used + more <= limit || more == 0)
        return 0;
    ledger->refusal = (struct refusal){ setting, usage, used, limit, false };
    return -ENOBUFS;
}

static bool fits(uint64_t bytes, uint64_t limit, bool with_reserve)
{
    return bytes <= limit - (with_reserve ? 0 : limit / RESERVE_SHARE);
}

bool account_has_room(const struct account *account, uint64_t bytes, bool with_reserve)
{
    const struct ledger *ledger = account->ledger;

    return fits(account->bytes + bytes, ledger->limits.max_memory_per_user, with_reserve) &&
           fits(ledger->bytes + bytes, ledger->limits.max_memory, with_reserve);
}

bool account_may_copy(const struct account *account, uint64_t bytes, bool with_reserve)
{
    return (with_reserve || !account->ledger->cramped) &&
           account_has_room(account, bytes, with_reserve);
}

int account_admit(struct account *account, uint64_t bytes)
{
    struct ledger *ledger = account->ledger;
    const struct limits *limits = &ledger->limits;

    if (bytes == 0 || account_has_room(account, bytes, false))
        return 0;
    if (fits(account->bytes + bytes, limits->max_memory_per_user, false))
        ledger->refusal =
            (struct refusal){ "max_memory", "bytes in all users' messages and buffers",
                              ledger->bytes, limits->max_memory, true };
    else
        ledger->refusal =
            (struct refusal){ "max_memory_per_user", "bytes in this user's messages and buffers",
                              account->bytes, limits->max_memory_per_user, true };
    return -ENOBUFS;
}

static bool has_credit(struct ledger *ledger, uint64_t bytes)
{
    return bytes == 0 || (int64_t)bytes <= ledger->credit ||
           ledger->host->extend_credit(ledger->broker, bytes, &ledger->refusal);
}

int account_admit_post(struct account *account, uint64_t bytes)
{
    int r = account_admit(account, bytes);
    return r < 0 || has_credit(account->ledger, bytes) ? r : -ENOBUFS;
}

bool account_allows_small(struct account *account, uint64_t bytes)
{
    struct ledger *ledger = account->ledger;
    const uint64_t limit = ledger->limits.max_memory_per_user, total = account->bytes + bytes;

    return (total <= limit || total - limit <= MIN(SMALL_POSTS_BYTES, limit / 8)) &&
           fits(ledger->bytes + bytes, ledger->limits.max_memory, false) &&
           has_credit(ledger, bytes);
}

void account_charge(struct account *account, uint64_t bytes)
{
    account->bytes += bytes;
    account->ledger->bytes += bytes;
    account->ledger->credit -= (int64_t)bytes;
}

void account_refund(struct account *account, uint64_t bytes)
{
    assert(account->bytes >= bytes);
    account->bytes -= bytes;
    account->ledger->bytes -= bytes;
}
