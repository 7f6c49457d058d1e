/* Idle handlers, and the idle turn that calls them. */
#pragma once
#include "core/looper/handle.h"

struct idler {
    struct handle handle;
    bool keep;
    struct list eager; /* until its first firing, if it does not wait for a turn */
};

/* Takes the idle turn if it is time to, and fires the handlers that do not wait for one. */
void idlers_run(struct looper *looper);
