/* Pausing a looper: plainly, or with a hold that belongs to one client. */
#pragma once
#include "core/looper/handle.h"
#include "core/looper/looper.h"

struct hold {
    struct handle handle;
    struct list unannounced;
};

/* Tells the holders, if no lease is left. */
void pause_report(struct looper *looper);
