#include "mqctl/job.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mqctl/input.h"
#include "mqctl/session.h"
#include "proto/encode.h"

struct job *job_new(struct list *jobs, const struct mqd_event *message)
{
    struct job *job = must(malloc(sizeof(*job)));

    *job = (struct job){
        .msg = mqd_get_int(message, "msg"),
        .attempt = mqd_get_int(message, "attempt"),
        .what = mqd_get_int(message, "what"),
        .lease = mqd_get_int(message, "lease"),
        .to = must(strdup(event_text(message, "to"))),
        .tag = must(strdup(event_text(message, "tag"))),
        .key = must(strdup(event_text(message, "key"))),
        .output_fd = -1,
        .deadline_ns = NS_NEVER,
    };
    buffer_append(&job->body, event_body(message, "body"));
    buffer_append(&job->body, SPAN("\n"));
    list_append(jobs, &job->link);
    return job;
}

static void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void job_free(struct job *job)
{
    list_unlink(&job->link);
    close_fd(&job->output_fd);
    buffer_deinit(&job->body);
    buffer_deinit(&job->output);
    free(job->to);
    free(job->tag);
    free(job->key);
    free(job);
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

static const char *decimal(char room[static FORMAT_INT_MAX], int64_t number)
{
    *format_int(room, number) = '\0';
    return room;
}

static int launch(struct job *job, char *const *argv, const char *socket, int input, int output)
{
    char msg[FORMAT_INT_MAX], attempt[FORMAT_INT_MAX], what[FORMAT_INT_MAX];
    /* clang-format off */
    const char *environment[] = {
        "MQD_TO", job->to,
        "MQD_MSG", decimal(msg, job->msg),
        "MQD_ATTEMPT", decimal(attempt, job->attempt),
        "MQD_WHAT", decimal(what, job->what),
        "MQD_TAG", job->tag,
        "MQD_KEY", job->key,
        "MQD_SOCKET", socket,
        NULL,
    };
    /* clang-format on */

    return guard_start(&job->guard,
                       (struct child_plan){ argv, environment, input, .output = output });
}

int job_start(struct job *job, char *const *argv, const char *socket, bool collect)
{
    CLEANUP(close_fd) int input = open_input(must_span(&job->body));
    CLEANUP(close_fd) int output = -1;
    int ends[2];

    if (input < 0)
        return input;
    if (collect) {
        if (pipe2(ends, O_CLOEXEC) < 0)
            return -errno;
        job->output_fd = ends[0];
        output = ends[1];
        fcntl(job->output_fd, F_SETFL, O_NONBLOCK);
    }
    int r = launch(job, argv, socket, input, MAX(output, 0));
    if (r < 0) {
        close_fd(&job->output_fd);
        return r;
    }
    buffer_deinit(&job->body);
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

void job_signal(struct job *job, int signal)
{
    if (job->guard.pid)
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
    return guard_finish(&job->guard, wait_status);
}
