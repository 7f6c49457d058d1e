/* Signals for every process below this one, whatever group or session it has moved to. */
#pragma once
#include <sys/types.h>

/* Sends @signal once to the process group @group, unless that is 0, and to each descendant outside
 * it. Returns how many descendants it found; one that is forked meanwhile may be missed. */
size_t descendants_signal(pid_t group, int signal);
