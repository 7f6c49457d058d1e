/* A job: one run of a command under a guard, with its input, its output and its time limit. */
#pragma once
#include "base/buffer.h"
#include "mqctl/run/guard.h"
#include "mqctl/run/tap.h"

struct job_plan {
    struct child_plan command; /* less its descriptors and `prepare` */
    struct span input;
    bool taps_output, taps_errors; /* or else they go straight to our own */
    int64_t deadline_ns;           /* on the clock of job_enforce() */
    struct guard_patience patience;
};

struct job {
    struct guard guard;
    struct tap output, errors;
    bool timed_out;
    int64_t deadline_ns;
    uint32_t signals; /* a bit for each that was passed on to it */
};

void job_init(struct job *job);
/* Frees what it has collected. */
void job_deinit(struct job *job);

/* Returns 0 or a negative errno. */
int job_start(struct job *job, const struct job_plan *plan);
/* Terminates the job if its deadline has come. */
void job_enforce(struct job *job, int64_t now_ns);
/* Passes @signal on, if the job is running. */
void job_signal(struct job *job, int signal);

/* Call it when the guard has been reaped. Takes the rest of the output, and returns what
 * guard_finish() does. */
int job_ended(struct job *job, int wait_status);
/* Whether the failure @wait_status is put down to a signal that was passed on. */
bool job_was_signalled(const struct job *job, int wait_status);

static inline bool job_is_running(const struct job *job)
{
    return job->guard.pid;
}
