/* Reads a clock. Not in nanos.h, which the core includes: the core is given its time. */
#pragma once
#include <time.h>

#include "base/nanos.h"

static inline int64_t now_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}
