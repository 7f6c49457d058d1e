#include "core/flow/turn.h"

#include "core/broker.h"
#include "core/flow/deliver.h"
#include "core/flow/exit.h"
#include "core/flow/idler.h"
#include "core/flow/lease.h"
#include "core/flow/pause.h"
#include "core/life/barrier.h"
#include "core/life/lifecycle.h"

/* How long a looper rests when a step finds no memory. */
#define RETRY_NS (50 * NS_PER_MS)
/* What a step returns, beside 0 and -ENOMEM, if there was nothing to do. */
#define NOTHING 1

static void catch_up(struct looper *looper)
{
    looper->broker->agenda.owing -= looper->owing;
    looper->owing = false;
}

/* The first due message whose turn has come, or NULL. */
static struct message *next_due(const struct looper *looper)
{
    struct message *ordinary = queue_first(&looper->due[0]);

    if (ordinary && barrier_holding(looper, ordinary, message_rank(ordinary)))
        ordinary = NULL;
    return message_earlier(ordinary, queue_first(&looper->due[1]));
}

static struct rank rank_of(const struct message *message)
{
    return message ? message_rank(message) : RANK_LAST;
}

/* What such a group will lend may rank anywhere. */
static bool a_choosy_group_is_ready(const struct looper *looper)
{
    return looper->ready_groups.last && !rank_before(looper->ready_groups.last->rank, RANK_CHOOSY);
}

/* Of all that could go out, sends what ranks first, unless that is behind @limit. */
static int send_next(struct looper *looper, struct rank limit)
{
    struct message *due = next_due(looper);
    struct group *group = NULL;
    struct route *route = NULL;
    struct rank best = rank_of(due);

    if (!list_is_empty(&looper->values.replays))
        return deliver_values(LIST_FIRST(&looper->values.replays, struct subscription, by_replay));
    if (!list_is_empty(&looper->values.unchecked))
        return deliver_deserted(looper);
    if (rank_before(tree_first_rank(&looper->routing.ready), best)) {
        route = TREE_FIRST(&looper->routing.ready, struct route, ready);
        best = route->ready.rank;
    }
    if (rank_before(tree_first_rank(&looper->ready_groups), best)) {
        group = TREE_FIRST(&looper->ready_groups, struct group, by_readiness);
        best = group->by_readiness.rank;
    }
    if (!rank_before(best, limit))
        return NOTHING;

    if (looper->owing && !rank_before(best, looper->broker->agenda.horizon) &&
        !a_choosy_group_is_ready(looper))
        catch_up(looper);
    return group ? lease_next(group) : route ? deliver_waiting(route) : deliver_due(due);
}

/* Timers go first, so that nothing goes out that has expired. Delayed messages move to `due` only
 * as their turn nears, so that the first of a million goes out at once. */
static FLATTEN int step(struct looper *looper)
{
    struct timer *timer = TREE_FIRST(&looper->timers, struct timer, node);
    struct message *message;

    if (timer && timer_deadline(timer) <= looper->broker->now_ns)
        return timer->fire(timer);
    if (looper->owing_chores) { /* they may have released messages, or posted wills */
        looper->owing_chores = false;
        looper->broker->agenda.horizon = broker_horizon(looper->broker);
    }
    if ((message = looper_due_at(looper)))
        return message_fall_due(message, false);

    message = looper_due_delayed(looper);
    bool running = !looper_is_paused(looper) && !looper->broker->stopping;
    int r = running ? send_next(looper, rank_of(message)) : NOTHING;
    return r == NOTHING && message ? message_fall_due(message, false) : r;
}

static void requeue(struct looper *looper)
{
    list_unlink(&looper->runnable);
    list_append(&looper->broker->agenda.runnable, &looper->runnable);
}

static void sleep_until(struct looper *looper, int64_t deadline_ns)
{
    struct tree *deadlines = &looper->broker->agenda.deadlines;
    struct tree_node *node = &looper->by_deadline;

    list_unlink(&looper->runnable);
    looper->finding.arrears = 0;
    catch_up(looper);
    if (deadline_ns == NS_NEVER)
        tree_discard(deadlines, node);
    else if (!tree_contains(deadlines, node) || node->rank.time != deadline_ns)
        tree_put(deadlines, node, (struct rank){ deadline_ns, 0 });
    if (looper->account && !list_is_linked(&looper->vacant) && looper_is_vacant(looper))
        list_append(&looper->account->vacant_loopers, &looper->vacant);
}

static void reap(struct looper *looper, uint64_t end)
{
    bool more;

    while ((more = looper_reap(looper)) && ++looper->broker->work < end)
        ;
    if (more)
        requeue(looper);
    else
        looper_free(looper);
}

void turn_take(struct looper *looper, uint64_t budget)
{
    struct broker *broker = looper->broker;
    const uint64_t end = broker->work + budget;
    int r;

    if (looper->exited) {
        reap(looper, end);
        return;
    }
    if (looper->finding.frozen) {
        broker->work = end;
        requeue(looper);
        return;
    }

    do
        r = step(looper);
    while (++broker->work < end && r == 0);

    looper->finding.arrears -= MIN(looper->finding.arrears, budget);
    looper->resting = r < 0;
    int64_t warning_ns = barriers_report(looper);
    pause_report(looper);
    if (r == 0) {
        requeue(looper);
    } else if (r < 0) {
        sleep_until(looper, ns_add(broker->now_ns, RETRY_NS));
    } else if (quit_is_complete(looper)) {
        looper_exit(looper);
    } else {
        idlers_run(looper);
        int64_t next_ns = MIN(looper_next_due(looper), tree_first_rank(&looper->timers).time);
        sleep_until(looper, MIN(next_ns, warning_ns));
    }
}
