/* Something that a looper does at a set time, in its turn. Zeroes are a timer that is not armed. */
#pragma once
#include "base/tree.h"

struct timer {
    struct tree_node node; /* in its looper's `timers` */
    /* Disarms, rearms or frees the timer and returns 0; or returns -ENOMEM, to be called again. */
    int (*fire)(struct timer *timer);
};

static inline int64_t timer_deadline(const struct timer *timer)
{
    return timer->node.rank.time;
}
