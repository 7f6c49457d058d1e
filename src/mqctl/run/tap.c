#include "mqctl/run/tap.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/utf8.h"
#include "mqctl/args/input.h"
#include "mqctl/print/output.h"
#include "mqctl/run/child.h"

int tap_open(struct tap *tap, int *theirs)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    tap->fd = ends[0];
    *theirs = ends[1];
    return 0;
}

static void close_pipe(struct tap *tap)
{
    close(tap->fd);
    tap->fd = -1;
}

static void keep_end(struct buffer *end)
{
    if (buffer_size(end) <= TAP_ERRORS_MAX)
        return;
    buffer_consume(end, buffer_size(end) - TAP_ERRORS_MAX);
    /* The rest of a character that was cut in two. */
    for (int i = 0; i < 3 && (*buffer_span(end).data & 0xc0) == 0x80; i++)
        buffer_consume(end, 1);
}

size_t tap_read(struct tap *tap)
{
    const size_t before = buffer_size(&tap->kept);
    const ssize_t size = input_read(tap->fd, &tap->kept);

    if (size <= 0 && size != -EAGAIN)
        close_pipe(tap);
    if (tap->is_errors) {
        output_relay_errors(span_skip(buffer_span(&tap->kept), before));
        keep_end(&tap->kept);
    } else if (tap->overflowed || buffer_size(&tap->kept) > TAP_OUTPUT_MAX) {
        tap->overflowed = true;
        buffer_truncate(&tap->kept, 0);
    }
    return (size_t)MAX(size, 0);
}

static int leave_session(UNUSED void *context)
{
    return setsid() < 0 ? -1 : 0;
}

/* The writers may outlive mqctl, and would die of SIGPIPE without a reader. */
static void leave_to_cat(int fd)
{
    fcntl(fd, F_SETFL, 0);
    child_start(&(struct child_plan){ .argv = (char *[]){ (char[]){ "/bin/cat" }, NULL },
                                      .input = fd,
                                      .output = STDERR_FILENO,
                                      .prepare = leave_session });
}

void tap_close(struct tap *tap)
{
    struct pollfd pipe = { .fd = tap->fd };
    int unread = 0;

    if (tap->fd < 0)
        return;
    const bool has_writers = poll(&pipe, 1, 0) <= 0;
    /* Only what is there now: a process left in the background may hold the pipe for ever. */
    ioctl(tap->fd, FIONREAD, &unread);
    for (size_t size = 1; unread > 0 && size; unread -= (int)size)
        size = tap_read(tap);
    if (has_writers && tap->is_errors)
        leave_to_cat(tap->fd);
    close_pipe(tap);
}

void tap_text(const struct tap *tap, struct buffer *text)
{
    for (struct span rest = buffer_span(&tap->kept); rest.size;) {
        const size_t size = *rest.data ? utf8_char_size(rest) : 0;

        buffer_append(text, size ? (struct span){ rest.data, size } : SPAN("\xef\xbf\xbd"));
        rest = span_skip(rest, MAX(size, 1));
    }
}
