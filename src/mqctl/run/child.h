/* Running the user's command, with no shell. */
#pragma once
#include <sys/types.h>

#include "base/buffer.h"
#include "mqctl/text/words.h"

struct child_plan {
    char *const *argv;
    struct buffer variables;   /* added to our environment: each is NAME=value and a NUL */
    int input, output, errors; /* descriptors for it, or 0 to share ours */
    const char *directory;     /* or NULL for ours */
    /* If set, runs first in the child, with all signals blocked. Returns 0, or -1 and errno. */
    int (*prepare)(void *context);
    void *context;
};

/* The caller frees @plan's `variables` afterwards. Of two with one name, the later counts. */
void child_set_variable(struct child_plan *plan, const char *name, const char *value);

/* Returns 0 if @name can be found and executed, or else the negative errno that starting would. */
int child_check(const char *name);
/* Lets us open as many descriptors as the hard limit allows. Children keep the soft one. */
void child_widen_own_limit(void);
/* Returns the pid once the program is running, or the negative errno of fork() or exec(). */
pid_t child_start(const struct child_plan *plan);

/* Says on standard error why @name can't be started, from the negative errno of either. */
void child_report(const char *name, int error);
/* "exit status 3", "killed by SIGSEGV". */
struct words child_describe(int wait_status);
