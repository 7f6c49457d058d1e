#include "mqctl/print/spool.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/nanos.h"
#include "base/now.h"

#define INTERRUPT_US 10000

static void on_timer(UNUSED int number)
{
}

/* A write can block even after poll(), as when another process takes the room first. O_NONBLOCK
 * would affect all who share the descriptor, so a timer interrupts the write instead. */
static ssize_t write_briefly(int fd, struct span bytes)
{
    const struct timeval period = { .tv_usec = INTERRUPT_US };
    struct sigaction action;
    struct itimerval timer;
    sigset_t alarm, mask;

    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_timer }, &action);
    sigprocmask(SIG_UNBLOCK, &alarm, &mask);
    setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, &timer);
    ssize_t result = write(fd, bytes.data, bytes.size);
    result = result < 0 ? -errno : result;
    setitimer(ITIMER_REAL, &timer, NULL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    sigaction(SIGALRM, &action, NULL);
    return result;
}

/* As many whole lines as a pipe takes in one piece, so that other writers can't split them. */
static struct span next_piece(struct span queue)
{
    const char *end = memrchr(queue.data, '\n', MIN(queue.size, PIPE_BUF));
    return end ? span_between(queue.data, end + 1) : queue;
}

int spool_write(struct spool *spool, int64_t patience_ns)
{
    const int64_t until_ns = ns_add(now_on(CLOCK_MONOTONIC), patience_ns);
    int error = 0;

    for (int64_t left_ns = patience_ns; buffer_size(&spool->queue) && left_ns >= 0;
         left_ns = until_ns - now_on(CLOCK_MONOTONIC)) {
        struct pollfd writable = { spool->fd, POLLOUT, 0 };
        if (poll(&writable, 1, (int)MIN(left_ns / NS_PER_MS + (left_ns > 0), INT_MAX)) <= 0)
            continue;
        ssize_t size = write_briefly(spool->fd, next_piece(buffer_span(&spool->queue)));
        if (size >= 0) {
            buffer_consume(&spool->queue, (size_t)size);
        } else if (size != -EINTR && size != -EAGAIN) {
            buffer_deinit(&spool->queue);
            error = (int)size;
        }
    }
    spool->stalled = buffer_size(&spool->queue) > 0;
    buffer_trim(&spool->queue);
    return error;
}
