/* A guard is a process between mqctl and one command. It adopts the command's orphans, so it can
 * find all that the command started, and it acts when mqctl cannot:
 *
 *   the command fails, or is terminated   all that is left is killed
 *   the command succeeds                  all that is left runs on
 *   mqctl dies                            all is killed
 *   mqctl falls silent                    all is suspended, and later killed
 *
 * The guard exits last. It has no controlling terminal, so a prompt fails instead of hanging. */
#pragma once
#include <limits.h>
#include <stdint.h>

#include "mqctl/run/child.h"

/* How long mqctl may go without GUARD_BEAT before the command is suspended, and killed. */
struct guard_patience {
    int64_t suspend_ns, kill_ns;
};

struct guard {
    pid_t pid;               /* 0 unless it runs */
    struct guard_page *page; /* in memory that the two processes share */
};

enum guard_order {
    GUARD_BEAT = -1,      /* mqctl is running */
    GUARD_SUSPEND = -2,   /* mqctl is about to be stopped */
    GUARD_RESUME = -3,    /* ends a suspension, if a beat has come since that began */
    GUARD_TERMINATE = -4, /* SIGTERM; then SIGKILL, when the command has ended or in 5 seconds */
};

/* What guard_finish() returns if the command was killed because mqctl was silent. */
#define GUARD_ABANDONED INT_MIN

/* Starts @plan under a guard. Returns 0 or a negative errno. */
int guard_start(struct guard *guard, struct child_plan plan, struct guard_patience patience);
/* @order is a guard_order, or a signal to pass on. Does nothing unless the guard runs. */
void guard_order(const struct guard *guard, int order);
/* Call it when the guard has been reaped with @wait_status. Returns the command's wait status. */
int guard_finish(struct guard *guard, int wait_status);
