#include "mqctl/run/job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/nanos.h"
#include "mqctl/args/input.h"

void job_init(struct job *job)
{
    *job = (struct job){ .output_fd = -1, .errors.fd = -1, .deadline_ns = NS_NEVER };
}

void job_deinit(struct job *job)
{
    buffer_deinit(&job->output);
    buffer_deinit(&job->errors.end);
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

static int open_pipe(int *ours, int *theirs)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    *ours = ends[0];
    *theirs = ends[1];
    return 0;
}

int job_start(struct job *job, const struct job_plan *plan)
{
    CLEANUP(close_fd) int input = open_input(plan->input);
    CLEANUP(close_fd) int output = -1;
    CLEANUP(close_fd) int errors = -1;
    int r = MIN(input, 0);

    if (r == 0 && plan->collects_output)
        r = open_pipe(&job->output_fd, &output);
    if (r == 0 && plan->taps_errors)
        r = open_pipe(&job->errors.fd, &errors);
    if (r == 0)
        r = guard_start(&job->guard,
                        (struct child_plan){ plan->argv, plan->environment, input, MAX(output, 0),
                                             MAX(errors, 0), .directory = plan->directory },
                        plan->patience);
    if (r < 0) {
        close_fd(&job->output_fd);
        close_fd(&job->errors.fd);
        return r;
    }
    job->deadline_ns = plan->deadline_ns;
    return 0;
}

size_t job_read(struct job *job)
{
    ssize_t size = input_read(job->output_fd, &job->output);

    if (size <= 0 && size != -EAGAIN)
        close_fd(&job->output_fd);
    job->overflowed |= buffer_size(&job->output) > JOB_OUTPUT_MAX;
    if (job->overflowed)
        buffer_truncate(&job->output, 0);
    return (size_t)MAX(size, 0);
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
    int unread = 0;

    job->deadline_ns = NS_NEVER;

    /* Only what is there now: a process left in the background may hold the pipe for ever. */
    if (job->output_fd >= 0)
        ioctl(job->output_fd, FIONREAD, &unread);
    for (size_t size = 1; unread > 0 && size; unread -= (int)size)
        size = job_read(job);
    close_fd(&job->output_fd);
    tap_close(&job->errors);
    return guard_finish(&job->guard, wait_status);
}
