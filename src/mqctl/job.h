/* One attempt at one message: a command under a guard, with its input and output. */
#pragma once
#include <mqd.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/list.h"
#include "mqctl/guard.h"

/* The most of a command's output that is kept for --reply. */
#define JOB_OUTPUT_MAX (32 * MIB)

struct job {
    struct list link;
    int64_t msg, attempt, what;
    int64_t lease; /* 0 once it is lost */
    char *to, *tag, *key;
    struct buffer body; /* until it starts */

    struct guard guard;
    int output_fd; /* -1 unless its output is being collected */
    struct buffer output;
    bool overflowed, timed_out;
    uint32_t signals;    /* a bit for each that was passed on to it */
    int64_t deadline_ns; /* of --job-timeout */

    bool finished, succeeded; /* what the daemon has been told */
    int64_t touch, verdict;   /* the requests about it that await their replies, or 0 */
};

/* Copies what it needs from @message, and joins the end of @jobs. */
struct job *job_new(struct list *jobs, const struct mqd_event *message);
void job_free(struct job *job);

/* Starts @argv, which is told of @socket. Returns 0 or a negative errno. */
int job_start(struct job *job, char *const *argv, const char *socket, bool collect);
/* Takes some of the output, without waiting. Returns how many bytes. */
size_t job_read(struct job *job);

/* Passes @signal on, if the job is running. */
void job_signal(struct job *job, int signal);
/* Whether @wait_status, a failure, is put down to a signal that was passed on. */
bool job_was_signalled(const struct job *job, int wait_status);

/* Call it when the guard has been reaped. Takes the rest of the output, and returns what
 * guard_finish() does. */
int job_ended(struct job *job, int wait_status);
