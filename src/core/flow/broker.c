#include "core/broker.h"

#include <assert.h>

#include "core/flow/turn.h"
#include "core/life/lifecycle.h"
#include "core/life/memo.h"
#include "core/life/repeat.h"
#include "core/routing/shortage.h"

/* The most work that one looper does while another waits. */
#define TURN_BUDGET 128
#define LEASES_AT_ONCE 1024

struct broker *broker_new(const struct host *host, void *owner, uint64_t seed, int64_t now_ns,
                          int64_t wall_offset_ns)
{
    struct broker *broker = malloc(sizeof(*broker));

    if (!broker)
        return NULL;
    *broker = (struct broker){
        .host = host,
        .owner = owner,
        .barrier_warning_ns = NS_NEVER,
        .defaults = looper_settings_initial(),
        .leases_at_once = LEASES_AT_ONCE,
        .seed = seed,
        .now_ns = now_ns,
        .wall_offset_ns = wall_offset_ns,
        .next_id = 1,
        .next_handle_id = 1,
        .forest = { .seed = seed, .work = &broker->work },
    };
    ledger_init(&broker->ledger, broker, host, seed);
    hash_init(&broker->loopers, hash_of_entry);
    hash_init(&broker->topics.by_address, hash_of_entry);
    hash_init(&broker->forest.nodes, hash_of_entry);
    hash_init(&broker->forest.namesakes, hash_of_entry);
    hash_init(&broker->groups, hash_of_entry);
    hash_init(&broker->messages, message_hash);
    hash_init(&broker->handles, handle_hash);
    hash_init(&broker->leases, lease_hash);
    hash_init(&broker->catalog, hash_of_entry);
    hash_init(&broker->monitor_index, hash_of_entry);
    hash_init(&broker->lanes, hash_of_entry);
    hash_init(&broker->locks, hash_of_entry);
    hash_init(&broker->tallies, hash_of_entry);
    hash_init(&broker->memos, memo_hash);
    hash_init(&broker->memo_keys, hash_of_entry);
    list_init(&broker->all_loopers);
    list_init(&broker->monitors);
    list_init(&broker->claims);
    list_init(&broker->topics.idle);
    list_init(&broker->agenda.runnable);
    return broker;
}

void broker_free(struct broker *broker)
{
    struct hash *tables[] = { &broker->loopers,      &broker->topics.by_address,
                              &broker->forest.nodes, &broker->forest.namesakes,
                              &broker->groups,       &broker->messages,
                              &broker->handles,      &broker->leases,
                              &broker->catalog,      &broker->monitor_index,
                              &broker->lanes,        &broker->locks,
                              &broker->tallies,      &broker->memos,
                              &broker->memo_keys };

    LIST_FOR_EACH_SAFE(looper, &broker->all_loopers, struct looper, by_broker)
        looper_exit(looper);
    broker_run(broker, UINT64_MAX);
    ledger_deinit(&broker->ledger);
    pool_deinit(&broker->pool);
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        hash_deinit(tables[i]);
    free(broker);
}

void *broker_owner(const struct broker *broker)
{
    return broker->owner;
}

void broker_set_limits(struct broker *broker, const struct limits *limits,
                       int64_t barrier_warning_ns)
{
    broker->ledger.limits = *limits;
    broker->barrier_warning_ns = barrier_warning_ns;
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker)
        looper_wake(looper);
}

const struct refusal *broker_refusal(const struct broker *broker)
{
    return &broker->ledger.refusal;
}

void broker_stop(struct broker *broker)
{
    broker->stopping = true;
}

bool broker_is_stopping(const struct broker *broker)
{
    return broker->stopping;
}

uint64_t broker_bytes(const struct broker *broker)
{
    return broker->ledger.bytes;
}

void broker_grant(struct broker *broker, int64_t credit, bool cramped)
{
    broker->ledger.credit = credit;
    broker->ledger.cramped = cramped;
}

bool broker_needs_credit(const struct broker *broker)
{
    return broker->ledger.credit < 0 || broker->ledger.cramped;
}

void broker_drop_caches(struct broker *broker)
{
    topics_free_idle(broker, 0);
}

struct pool *broker_pool(struct broker *broker)
{
    return &broker->pool;
}

uint64_t broker_work(struct broker *broker, uint64_t more)
{
    return broker->work += more;
}

int64_t broker_now(const struct broker *broker)
{
    return broker->now_ns;
}

int64_t broker_to_wall(const struct broker *broker, int64_t boot_ns)
{
    return to_wall(broker, boot_ns);
}

struct rank broker_horizon(const struct broker *broker)
{
    return (struct rank){ broker->now_ns, broker->next_id };
}

bool broker_is_caught_up(const struct broker *broker)
{
    return broker->agenda.owing == 0;
}

int64_t broker_deadline(const struct broker *broker)
{
    return broker->agenda.deadlines.first ? broker->agenda.deadlines.first->rank.time : NS_NEVER;
}

void broker_set_time(struct broker *broker, int64_t now_ns)
{
    assert(now_ns >= broker->now_ns);
    broker->now_ns = now_ns;
    while (broker_deadline(broker) <= now_ns) {
        struct looper *looper = TREE_FIRST(&broker->agenda.deadlines, struct looper, by_deadline);
        tree_remove(&broker->agenda.deadlines, &looper->by_deadline);
        list_ensure(&broker->agenda.runnable, &looper->runnable);
    }
}

/* Fixes the place of every `at` that is due. One that there is no memory for is tried again in its
 * looper's turn. */
static void fix_due_ats(struct broker *broker, bool stepped_over)
{
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker) {
        if (!queue_first(&looper->wall))
            continue;
        for (struct message *message; (message = looper_due_at(looper));)
            if (message_fall_due(message, stepped_over) < 0)
                break;
        looper_wake(looper);
    }
}

void broker_step_wall(struct broker *broker, int64_t now_ns, int64_t wall_offset_ns)
{
    const int64_t before_wall_ns = to_wall(broker, now_ns);

    fix_due_ats(broker, false);
    broker->wall_offset_ns = wall_offset_ns;
    broker_set_time(broker, now_ns);
    crons_follow_step(broker, before_wall_ns);
    fix_due_ats(broker, true);
}

bool broker_is_busy(const struct broker *broker)
{
    return !list_is_empty(&broker->agenda.runnable) ||
           (!list_is_empty(&broker->ledger.short_accounts) && shortages_are_over(&broker->ledger));
}

void broker_run(struct broker *broker, uint64_t budget)
{
    const uint64_t start = broker->work;

    while (broker_is_busy(broker) && broker->work - start < budget) {
        if (!list_is_empty(&broker->ledger.short_accounts))
            shortages_review(&broker->ledger);
        turn_take(LIST_FIRST(&broker->agenda.runnable, struct looper, runnable),
                  MIN(budget - (broker->work - start), TURN_BUDGET));
    }
}

void broker_mark(struct broker *broker)
{
    shortages_review(&broker->ledger);
    broker->agenda.marks++;
    broker->agenda.horizon = broker_horizon(broker);
    LIST_FOR_EACH(looper, &broker->agenda.runnable, struct looper, runnable) {
        broker->agenda.owing += !looper->owing;
        looper->owing = true;
        looper->owing_chores = chores_are_left(looper);
    }
}
