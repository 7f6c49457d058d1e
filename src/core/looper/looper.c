#include "core/looper/looper.h"

struct looper *looper_find(struct broker *broker, struct span name)
{
    const uint64_t hash = hash_bytes(name, broker->seed);

    HASH_FOR_EACH(looper, &broker->loopers, hash, struct looper, by_name.node)
        if (looper->by_name.hash == hash && span_equal(looper_name(looper), name))
            return looper;
    return NULL;
}

struct span looper_name(const struct looper *looper)
{
    return (struct span){ looper->name, looper->name_size };
}

bool looper_do_chores(struct looper *looper, uint64_t budget)
{
    for (; budget && chores_are_left(looper); budget--) {
        struct timer *timer = TREE_FIRST(&looper->timers, struct timer, node);
        looper->broker->work++;
        timer->fire(timer);
    }
    return !chores_are_left(looper);
}

void looper_owe_idle_turn(struct looper *looper)
{
    looper->idle_turn = true;
    looper_wake(looper);
}

bool looper_is_vacant(const struct looper *looper)
{
    if (looper->origin != ORIGIN_PASSING || looper->counts.messages || looper->counts.remembered ||
        looper->settings.paused || looper->quitting || !list_is_empty(&looper->finding.cursors))
        return false;
    for (size_t kind = 0; kind < HANDLE_KINDS; kind++)
        if (looper->handle_counts[kind])
            return false;
    return true;
}

/* The daemon's limit holds even if it has been lowered since the looper got its own. */
static uint64_t effective(int64_t own, uint64_t daemons)
{
    return own ? MIN((uint64_t)own, daemons) : daemons;
}

uint64_t looper_max_messages(const struct looper *looper)
{
    return effective(looper->settings.max_messages, looper->broker->ledger.limits.max_messages);
}

uint64_t looper_max_bytes(const struct looper *looper)
{
    return effective(looper->settings.max_bytes, looper->broker->ledger.limits.max_bytes);
}

void looper_count_refusal(struct looper *looper)
{
    looper->counts.refused++;
}

int looper_admit(struct looper *looper, uint64_t messages, uint64_t bytes)
{
    struct ledger *ledger = &looper->broker->ledger;

    int r = limit_check(ledger, "max_messages", "messages in this looper, dead ones included",
                        looper->counts.messages, messages, looper_max_messages(looper));
    if (r < 0)
        return r;
    return limit_check(ledger, "max_bytes", "bytes in this looper's messages, dead ones included",
                       looper->counts.bytes, bytes, looper_max_bytes(looper));
}

bool looper_is_idle(const struct looper *looper)
{
    const struct looper_counts *counts = &looper->counts;

    return !looper->barriers.first && !counts->waiting && !queue_count(&looper->due[0]) &&
           !queue_count(&looper->due[1]) && !counts->copies[COPY_READY] &&
           !counts->copies[COPY_LEASED] && !looper_due_delayed(looper) && !looper_due_at(looper);
}

int64_t looper_next_due(const struct looper *looper)
{
    const struct message *delayed = queue_first(&looper->future), *at = queue_first(&looper->wall);

    return MIN(delayed ? delayed->due_ns : NS_NEVER,
               at ? to_boot(looper->broker, at->due_ns) : NS_NEVER);
}
