/* What is left of a change that was too large to make in one piece. A chore is a timer that is
 * always due, so its looper does it, a step at a time, before anything else. */
#pragma once
#include "core/looper.h"

#define CHORE_DEADLINE_NS INT64_MIN

/* @step cannot fail, and is called until it disarms @timer. */
static inline void chore_add(struct looper *looper, struct timer *timer,
                             int (*step)(struct timer *timer))
{
    looper_arm(looper, timer, CHORE_DEADLINE_NS, step);
}

static inline bool chores_are_left(const struct looper *looper)
{
    return looper->timers.first && looper->timers.first->rank.time == CHORE_DEADLINE_NS;
}

/* Does a step of the first one, for a request that has to wait for them. */
static inline void chores_step(struct looper *looper)
{
    struct timer *timer = TREE_FIRST(&looper->timers, struct timer, node);

    looper->broker->work++;
    timer->fire(timer);
}
