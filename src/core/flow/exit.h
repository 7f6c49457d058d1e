/* The end of a looper. It exits in one step, which frees its name and tells its clients; its
 * messages are freed over its next turns, so that a large one stalls nobody. */
#pragma once
#include "core/looper/looper.h"

/* Whether a looper that has no step to take is at the end of a safe quit. */
bool quit_is_complete(const struct looper *looper);
/* Frees one message or copy of a looper that has exited. Returns false if none is left. */
bool looper_reap(struct looper *looper);
/* Frees one that has nothing left to reap. */
void looper_free(struct looper *looper);
