#include "mqctl/run/job.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/nanos.h"

void job_init(struct job *job)
{
    *job = (struct job){ .output.fd = -1,
                         .errors = { -1, .is_errors = true },
                         .deadline_ns = NS_NEVER };
}

void job_deinit(struct job *job)
{
    buffer_deinit(&job->output.kept);
    buffer_deinit(&job->errors.kept);
}

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* The input is a file in memory and not a pipe, so nothing waits for the command to read it. */
static int open_input(struct span body)
{
    int fd = memfd_create("mqctl-body", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;

    for (size_t done = 0; done < body.size;) {
        ssize_t size = pwrite(fd, body.data + done, body.size - done, (off_t)done);
        if (size < 0) {
            int error = errno;
            close(fd);
            return -error;
        }
        done += (size_t)size;
    }
    return fd;
}

int job_start(struct job *job, const struct job_plan *plan)
{
    CLEANUP(close_fd) int input = open_input(plan->input);
    CLEANUP(close_fd) int output = -1;
    CLEANUP(close_fd) int errors = -1;
    int r = MIN(input, 0);

    if (r == 0 && plan->taps_output)
        r = tap_open(&job->output, &output);
    if (r == 0 && plan->taps_errors)
        r = tap_open(&job->errors, &errors);

    struct child_plan command = plan->command;
    command.input = input;
    command.output = MAX(output, 0);
    command.errors = MAX(errors, 0);
    if (r < 0 || (r = guard_start(&job->guard, command, plan->patience)) < 0) {
        close_fd(&job->output.fd);
        close_fd(&job->errors.fd);
        return r;
    }
    job->deadline_ns = plan->deadline_ns;
    return 0;
}

void job_enforce(struct job *job, int64_t now_ns)
{
    if (now_ns < job->deadline_ns)
        return;
    job->timed_out = true;
    job->deadline_ns = NS_NEVER;
    guard_order(&job->guard, GUARD_TERMINATE);
}

void job_signal(struct job *job, int signal)
{
    if (job_is_running(job))
        job->signals |= 1U << signal;
    guard_order(&job->guard, signal);
}

bool job_was_signalled(const struct job *job, int wait_status)
{
    int fatal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;

    /* A command that catches a signal to stop may exit with any status. */
    return (job->signals & ~(1U << SIGUSR1 | 1U << SIGUSR2)) ||
           ((fatal == SIGUSR1 || fatal == SIGUSR2) && (job->signals & 1U << fatal));
}

int job_ended(struct job *job, int wait_status)
{
    job->deadline_ns = NS_NEVER;
    tap_close(&job->output);
    tap_close(&job->errors);
    return guard_finish(&job->guard, wait_status);
}
