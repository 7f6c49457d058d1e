#include "core/broker.h"

#include <assert.h>

#include "core/copy.h"
#include "core/lifecycle.h"
#include "core/looper.h"
#include "core/quit.h"
#include "core/turn.h"
#include "core/waiting.h"

/* The most work that one looper does while another waits. */
#define TURN_BUDGET 128
#define LEASES_AT_ONCE 1024

void broker_init(struct broker *broker, const struct host *host, uint64_t seed, int64_t now_ns,
                 int64_t wall_offset_ns)
{
    *broker = (struct broker){
        .host = host,
        .limits = LIMITS_NONE,
        .credit = INT64_MAX,
        .barrier_warning_ns = NS_NEVER,
        .leases_at_once = LEASES_AT_ONCE,
        .seed = seed,
        .now_ns = now_ns,
        .wall_offset_ns = wall_offset_ns,
        .next_id = 1,
        .next_handle_id = 1,
    };
    hash_init(&broker->loopers, hash_of_entry);
    hash_init(&broker->topics, hash_of_entry);
    hash_init(&broker->nodes, hash_of_entry);
    hash_init(&broker->groups, hash_of_entry);
    hash_init(&broker->messages, message_hash);
    hash_init(&broker->handles, handle_hash);
    hash_init(&broker->leases, lease_hash);
    hash_init(&broker->labels, hash_of_entry);
    hash_init(&broker->namesakes, hash_of_entry);
    hash_init(&broker->monitor_index, hash_of_entry);
    hash_init(&broker->accounts, hash_of_entry);
    list_init(&broker->all_loopers);
    list_init(&broker->all_accounts);
    list_init(&broker->monitors);
    list_init(&broker->claims);
    list_init(&broker->short_accounts);
    list_init(&broker->idle_topics);
    list_init(&broker->runnable);
}

void broker_deinit(struct broker *broker)
{
    LIST_FOR_EACH_SAFE(looper, &broker->all_loopers, struct looper, by_broker)
        looper_exit(looper);
    broker_run(broker, UINT64_MAX);
    assert(broker->bytes == 0);
    accounts_free(broker);
    pool_deinit(&broker->pool);

    struct hash *tables[] = { &broker->loopers,       &broker->topics,   &broker->nodes,
                              &broker->groups,        &broker->messages, &broker->handles,
                              &broker->leases,        &broker->labels,   &broker->accounts,
                              &broker->monitor_index, &broker->namesakes };
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        hash_deinit(tables[i]);
}

int64_t broker_deadline(const struct broker *broker)
{
    return broker->deadlines.first ? broker->deadlines.first->rank.time : NS_NEVER;
}

void broker_set_time(struct broker *broker, int64_t now_ns)
{
    assert(now_ns >= broker->now_ns);
    broker->now_ns = now_ns;
    while (broker_deadline(broker) <= now_ns) {
        struct looper *looper = TREE_FIRST(&broker->deadlines, struct looper, by_deadline);
        tree_remove(&broker->deadlines, &looper->by_deadline);
        list_ensure(&broker->runnable, &looper->runnable);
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
    fix_due_ats(broker, false);
    broker->wall_offset_ns = wall_offset_ns;
    broker_set_time(broker, now_ns);
    fix_due_ats(broker, true);
}

bool broker_is_busy(const struct broker *broker)
{
    return !list_is_empty(&broker->runnable) ||
           (!list_is_empty(&broker->short_accounts) && shortages_are_over(broker));
}

void broker_run(struct broker *broker, uint64_t budget)
{
    const uint64_t start = broker->work;

    while (broker_is_busy(broker) && broker->work - start < budget) {
        if (!list_is_empty(&broker->short_accounts))
            shortages_review(broker);
        turn_take(LIST_FIRST(&broker->runnable, struct looper, runnable),
                  MIN(budget - (broker->work - start), TURN_BUDGET));
    }
}

void broker_mark(struct broker *broker)
{
    shortages_review(broker);
    broker->marks++;
    broker->horizon = (struct rank){ broker->now_ns, broker->next_id };
    LIST_FOR_EACH(looper, &broker->runnable, struct looper, runnable) {
        broker->owing += !looper->owing;
        looper->owing = true;
    }
}
