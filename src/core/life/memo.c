#include "core/life/memo.h"

#include <errno.h>

/* In the order of the choices of TERM_MEMO, from 1. */
static const enum outcome stored_outcomes[] = { OUTCOME_DEAD, OUTCOME_ACKED, OUTCOME_DELIVERED,
                                                OUTCOME_RETAINED };

static struct span address_of(const struct memo *memo)
{
    return (struct span){ memo->text, memo->address_size };
}

static struct span key_of(const struct memo *memo)
{
    return (struct span){ memo->text + memo->address_size, memo->key_size };
}

static size_t size_for(struct span address, struct span key)
{
    return offsetof(struct memo, text) + address.size + key.size;
}

static uint32_t name_hash(const struct looper *looper, struct span address, struct span key)
{
    return (uint32_t)hash_bytes(address, looper_hash(looper, key));
}

uint64_t memo_hash(const struct hash_node *node)
{
    return hash_mix(CONTAINER_OF(node, const struct memo, by_name)->hash);
}

static bool has_name(const struct memo *memo, struct span address, struct span key)
{
    return span_equal(address_of(memo), address) && span_equal(key_of(memo), key);
}

static bool is_listed_by_name(const struct memo *memo)
{
    return memo->by_name.next != &memo->by_name;
}

static struct memo *memo_by_key(struct index_node *node)
{
    return node ? CONTAINER_OF(node, struct memo, by_key) : NULL;
}

static struct memo *first_with_key(const struct looper *looper, struct span key)
{
    const uint64_t hash = looper_hash(looper, key);

    __builtin_prefetch(
        hash_bucket(&looper->broker->memo_keys, hash)); /* if it is new, for adding */
    return memo_by_key(index_find(&looper->broker->memo_keys, hash));
}

/* Returns the next after @previous, which may be NULL, that has @address and @key; or NULL. */
static struct memo *next_named(const struct looper *looper, struct span address, struct span key,
                               const struct memo *previous)
{
    struct memo *memo = previous ? NULL : first_with_key(looper, key);

    if (!previous && (!memo || (!is_listed_by_name(memo) && has_name(memo, address, key))))
        return memo;

    const uint32_t hash = name_hash(looper, address, key);
    for (struct hash_node *node = previous && is_listed_by_name(previous)
                                      ? previous->by_name.next
                                      : *hash_bucket(&looper->broker->memos, hash_mix(hash));
         node; node = node->next) {
        memo = CONTAINER_OF(node, struct memo, by_name);
        if (memo->hash == hash && has_name(memo, address, key))
            return memo;
    }
    return NULL;
}

static struct memo *find(const struct looper *looper, struct span address, struct span key,
                         uint32_t uid)
{
    struct memo *memo = NULL;

    while ((memo = next_named(looper, address, key, memo)) && memo->uid != uid)
        ;
    return memo;
}

static struct memo *memo_of(const struct message *message)
{
    struct memo *memo = find(message_looper(message), topic_address(message->topic),
                             message_key(message), message->uid);
    return memo && memo_message_id(memo) == message->id ? memo : NULL;
}

static void changed(struct looper *looper, const struct memo *memo, enum change change)
{
    if (memo->durable && looper->broker->host->memo_changed)
        looper->broker->host->memo_changed(looper->broker, looper, memo, change);
}

struct memo *memo_new(struct looper *looper, const struct draft *draft, int64_t since_ns)
{
    const size_t size = size_for(draft->to, draft->key);
    struct account *account = account_obtain(&looper->broker->ledger, draft->uid);
    struct memo *memo =
        account ? pool_alloc(&looper->broker->pool, MAX(size, sizeof(*memo))) : NULL;

    if (!memo)
        return NULL;
    *memo = (struct memo){
        .by_expiry.rank.time = ns_add(since_ns, terms_number(&draft->terms, TERM_UNIQUE)),
        .by_name.next = &memo->by_name,
        .uid = draft->uid,
        .key_size = draft->key.size & (2 * KEY_MAX - 1),
        .durable = (draft->flags & MESSAGE_DURABLE) != 0,
        .address_size = (uint8_t)draft->to.size,
    };
    span_copy(span_copy(memo->text, draft->to), draft->key);
    account_charge(account, size);
    return memo;
}

void memo_abandon(struct looper *looper, struct memo *memo)
{
    const size_t size = size_for(address_of(memo), key_of(memo));

    account_refund(account_obtain(&looper->broker->ledger, memo->uid), size);
    pool_free(&looper->broker->pool, memo, MAX(size, sizeof(*memo)));
}

void memo_link(struct looper *looper, struct memo *memo, uint64_t message_id)
{
    struct memo *other = find(looper, address_of(memo), key_of(memo), memo->uid);

    if (other)
        memo_forget(looper, other);
    memo->by_expiry.rank.seq = message_id;
    index_add(&looper->broker->memo_keys, &memo->by_key, looper_hash(looper, key_of(memo)));
    if (index_previous(&memo->by_key)) {
        memo->hash = name_hash(looper, address_of(memo), key_of(memo));
        hash_add(&looper->broker->memos, &memo->by_name, hash_mix(memo->hash));
    }
    looper->counts.remembered++;
}

static int expire_first(struct timer *timer)
{
    struct looper *looper = CONTAINER_OF(timer, struct looper, memos.timer);

    memo_forget(looper, TREE_FIRST(&looper->memos.by_expiry, struct memo, by_expiry));
    return 0;
}

/* Links it in `by_expiry` or takes it out, and keeps the timer set for the first. */
static void set_finished(struct looper *looper, struct memo *memo, bool finished)
{
    struct memos *memos = &looper->memos;
    const struct tree_node *first = memos->by_expiry.first;

    if (finished)
        tree_put(&memos->by_expiry, &memo->by_expiry, memo->by_expiry.rank);
    else
        tree_discard(&memos->by_expiry, &memo->by_expiry);
    if (!memos->by_expiry.first)
        looper_disarm(looper, &memos->timer);
    else if (memos->by_expiry.first != first)
        looper_arm(looper, &memos->timer, memos->by_expiry.first->rank.time, expire_first);
}

void memo_forget(struct looper *looper, struct memo *memo)
{
    changed(looper, memo, CHANGE_ENDED);
    set_finished(looper, memo, false);
    if (is_listed_by_name(memo))
        hash_remove(&looper->broker->memos, &memo->by_name, hash_mix(memo->hash));
    index_remove(&looper->broker->memo_keys, &memo->by_key);
    looper->counts.remembered--;
    looper_wake(looper);
    memo_abandon(looper, memo);
}

static bool has_expired(const struct looper *looper, const struct memo *memo)
{
    return memo->by_expiry.rank.time <= looper->broker->now_ns;
}

struct memo *memo_find(struct looper *looper, const struct draft *draft)
{
    struct memo *memo = find(looper, draft->to, draft->key, draft->uid);
    return memo && memo_is_finished(looper, memo) && has_expired(looper, memo) ? NULL : memo;
}

NOINLINE void memo_finish(const struct message *message, enum outcome outcome)
{
    struct looper *looper = message_looper(message);
    struct memo *memo = memo_of(message);

    if (!memo)
        return;
    if (has_expired(looper, memo) || looper->exited) {
        memo_forget(looper, memo);
        return;
    }
    memo->when_wall_ns = message_when(message);
    memo->outcome = outcome & 15;
    memo->durable = (message->flags & MESSAGE_DURABLE) != 0;
    set_finished(looper, memo, true);
    changed(looper, memo, CHANGE_MADE);
}

void memo_reopen(const struct message *message)
{
    struct memo *memo = memo_of(message);

    if (!memo)
        return;
    changed(message_looper(message), memo, CHANGE_ENDED);
    set_finished(message_looper(message), memo, false);
}

NOINLINE void memo_forget_message(const struct message *message)
{
    struct memo *memo = memo_of(message);

    if (memo)
        memo_forget(message_looper(message), memo);
}

static bool is_selected(const struct looper *looper, const struct memo *memo,
                        const struct selector *selector)
{
    return memo_is_finished(looper, memo) && span_equal(key_of(memo), selector->key) &&
           (!selector->has_uid || memo->uid == selector->uid) &&
           (!selector->id || memo_message_id(memo) == selector->id) &&
           pattern_matches(selector->pattern, address_of(memo));
}

/* The next after @previous, which may be NULL, that @selector might name. */
static struct memo *next_candidate(const struct looper *looper, const struct selector *selector,
                                   const struct memo *previous)
{
    if (!pattern_has_wildcard(selector->pattern))
        return next_named(looper, selector->pattern, selector->key, previous);
    return previous ? memo_by_key(index_next(&previous->by_key))
                    : first_with_key(looper, selector->key);
}

bool memos_forget(struct looper *looper, const struct selector *selector)
{
    const bool in_bucket = !pattern_has_wildcard(selector->pattern);
    bool durable = false;

    for (struct memo *memo = next_candidate(looper, selector, NULL), *next; memo; memo = next) {
        next = next_candidate(looper, selector, memo);
        looper->broker->work++;
        if (!is_selected(looper, memo, selector))
            continue;
        durable |= memo->durable;
        memo_forget(looper, memo);
        if (in_bucket) /* which may have been reordered */
            next = next_candidate(looper, selector, NULL);
    }
    return durable;
}

const struct memo *memo_next(const struct looper *looper, const struct memo *previous)
{
    return TREE_ITEM(previous ? tree_next(&previous->by_expiry) : looper->memos.by_expiry.first,
                     struct memo, by_expiry);
}

const struct memo *message_memo(const struct message *message)
{
    return message_has(message, TERM_UNIQUE) && message_is_finished(message) ? memo_of(message)
                                                                             : NULL;
}

void memo_draft(const struct memo *memo, struct draft *out)
{
    *out = (struct draft){ .id = memo_message_id(memo) + 1,
                           .to = address_of(memo),
                           .key = key_of(memo),
                           .uid = memo->uid,
                           .flags = MESSAGE_AT | (memo->durable ? MESSAGE_DURABLE : 0),
                           .due_ns = memo->when_wall_ns,
                           .since_ns = memo->by_expiry.rank.time,
                           .limit_ns = NS_NEVER };
    for (size_t i = 0; i < ARRAY_LEN(stored_outcomes); i++)
        if (stored_outcomes[i] == memo->outcome)
            terms_set(&out->terms, TERM_MEMO, (int64_t)i + 1);
}

int memo_restore(struct looper *looper, const struct draft *draft)
{
    const struct memo *known = find(looper, draft->to, draft->key, draft->uid);
    const uint64_t outcome = (uint64_t)terms_number(&draft->terms, TERM_MEMO) - 1;

    if (outcome >= ARRAY_LEN(stored_outcomes))
        return -EINVAL;
    if (known && memo_message_id(known) == draft->id - 1) /* its message has come back unsent */
        return 0;
    struct memo *memo = memo_new(looper, draft, draft->since_ns);
    if (!memo)
        return -ENOMEM;
    memo->when_wall_ns = draft->due_ns;
    memo->outcome = stored_outcomes[outcome] & 15;
    memo_link(looper, memo, draft->id - 1);
    set_finished(looper, memo, true);
    return 0;
}
