#include "mqctl/print/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/nanos.h"
#include "mqctl/print/spool.h"
#include "mqctl/text/escape.h"

#define ERASE_LINE "\r\033[K"
#define SPOOL_MAX (4 * MIB)
/* Enough for a reader that keeps up, so that our lines stay in order with those of a child. */
#define PATIENCE_NS (50 * NS_PER_MS)
#define EXIT_PATIENCE_NS (2 * NS_PER_SEC)

static struct {
    bool terminal, colour, pipe, closed, progress_shown;
    void (*on_close)(void);
    struct buffer scratch;
    bool spooled, hurried, relays;
    struct spool out, errors;
    size_t dropped; /* lines of standard error, since that was last said */
} output = { .out.fd = STDOUT_FILENO, .errors.fd = STDERR_FILENO };

static void erase_progress(void)
{
    if (output.progress_shown)
        fputs(ERASE_LINE, stderr);
    output.progress_shown = false;
}

/* Whoever shares the descriptor may have made it non-blocking, and stdio would then drop messages
 * that have been consumed. A short count means failure. */
static ssize_t write_patiently(UNUSED void *cookie, const char *bytes, size_t size)
{
    size_t done = 0;

    if (output.spooled) {
        buffer_append(&output.out.queue, (struct span){ bytes, size });
        return (ssize_t)size;
    }
    while (done < size) {
        ssize_t written = write(STDOUT_FILENO, bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){ STDOUT_FILENO, POLLOUT, 0 }, 1, -1);
        else if (errno != EINTR)
            break;
    }
    return (ssize_t)done;
}

/* Returns 0, or the negative errno of standard output. */
static int write_spools(int64_t out_ns, int64_t errors_ns)
{
    must_span(&output.out.queue);
    int r = spool_write(&output.out, out_ns);

    if (output.dropped && buffer_size(&output.errors.queue) < SPOOL_MAX / 2) {
        buffer_printf(&output.errors.queue,
                      "mqctl: dropped %zu lines, as standard error was not read\n", output.dropped);
        output.dropped = 0;
    }
    spool_write(&output.errors, errors_ns);
    return r;
}

static int write_spools_briefly(void)
{
    return write_spools(output.out.stalled ? 0 : PATIENCE_NS,
                        output.errors.stalled ? 0 : PATIENCE_NS);
}

static void finish(void)
{
    fflush(stdout);
    erase_progress();

    const int64_t patience_ns = output.hurried ? EXIT_PATIENCE_NS : NS_NEVER;
    if (output.spooled && !output.out.queue.failed)
        write_spools(patience_ns, output.relays ? patience_ns : EXIT_PATIENCE_NS);
}

void output_init(void)
{
    static char room[64 * KIB];
    const char *no_colour = getenv("NO_COLOR"), *term = getenv("TERM");
    struct stat st;

    /* Otherwise the socket could take the number of a closed standard descriptor. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    signal(SIGPIPE, SIG_IGN);
    stdout = must(fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_patiently }));
    setvbuf(stdout, room, _IOFBF, sizeof(room));
    output.terminal = isatty(STDOUT_FILENO);
    output.colour =
        output.terminal && !(no_colour && *no_colour) && !(term && strcmp(term, "dumb") == 0);
    output.pipe = fstat(STDOUT_FILENO, &st) == 0 && (S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode));
    atexit(finish);
}

bool output_is_terminal(void)
{
    return output.terminal;
}

bool output_has_colour(void)
{
    return output.colour;
}

static struct span escaped(struct span text)
{
    buffer_truncate(&output.scratch, 0);
    escape_append(&output.scratch, text);
    return must_span(&output.scratch);
}

static void output_closed(void)
{
    if (!output.on_close)
        exit(STATUS_DONE);
    if (!output.closed) {
        output.closed = true;
        output.on_close();
    }
}

static void stdout_failed(int cause)
{
    if (cause != EPIPE && cause != ECONNRESET)
        die(STATUS_NO, "cannot write to standard output: %s", strerror(cause));
    output_closed();
}

static void check_stdout(void)
{
    if (!ferror_unlocked(stdout))
        return;
    int cause = errno;
    clearerr(stdout);
    stdout_failed(cause);
}

static void put(struct span bytes)
{
    if (output.terminal)
        erase_progress();
    fwrite_unlocked(bytes.data, 1, bytes.size, stdout);
    check_stdout();
}

void output_text(struct span text)
{
    put(output.terminal ? escaped(text) : text);
}

void output_line(struct span text, char end)
{
    output_text(text);
    put((struct span){ &end, 1 });
}

void output_styled(enum style style, struct span text)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "\033[1m",     [STYLE_DIM] = "\033[2m",  [STYLE_GOOD] = "\033[32m",
        [STYLE_WARNING] = "\033[33m", [STYLE_BAD] = "\033[31m",
    };
    bool styled = output.colour && style != STYLE_PLAIN && text.size;

    if (styled)
        put(span_of(codes[style]));
    put(escaped(text));
    if (styled)
        put(SPAN("\033[0m"));
}

char *must_format(const char *format, va_list arguments)
{
    char *text;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *must_printf(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = must_format(format, arguments);
    va_end(arguments);
    return text;
}

void output_sentence(enum style style, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    CLEANUP(freep) char *text = must_format(format, arguments);
    va_end(arguments);
    output_styled(style, span_of(text));
    put(SPAN("\n"));
}

void output_flush(void)
{
    fflush(stdout);
    check_stdout();
    int r = output.spooled ? write_spools_briefly() : 0;
    if (r < 0)
        stdout_failed(-r);
}

void output_on_close(void (*handler)(void))
{
    output.on_close = handler;
}

void output_never_block(void)
{
    output.spooled = true;
}

void output_hurry(void)
{
    output.hurried = true;
}

bool output_is_backed_up(void)
{
    return buffer_size(&output.out.queue) > SPOOL_MAX;
}

void output_relay_errors(struct span bytes)
{
    buffer_append(&output.errors.queue, bytes);
    output.relays |= bytes.size > 0;
}

bool output_errors_are_backed_up(void)
{
    return buffer_size(&output.errors.queue) > SPOOL_MAX / 4;
}

void output_before_poll(struct pollfd fds[static OUTPUT_FDS])
{
    output_flush();
    bool watched = output.out.stalled || (output.pipe && !output.closed);
    fds[0] = (struct pollfd){ watched ? STDOUT_FILENO : -1, output.out.stalled ? POLLOUT : 0, 0 };
    fds[1] = (struct pollfd){ output.errors.stalled ? STDERR_FILENO : -1, POLLOUT, 0 };
}

void output_after_poll(const struct pollfd fds[static OUTPUT_FDS])
{
    if (output.pipe && (fds[0].revents & ~POLLOUT))
        output_closed();
}

PRINTF(1, 0) static void say_list(const char *format, va_list arguments)
{
    CLEANUP(freep) char *text = must_format(format, arguments);

    fflush(stdout);
    erase_progress();
    struct span line = escaped(span_of(text));
    if (!output.spooled)
        fprintf(stderr, "mqctl: %.*s\n", SPAN_ARGS(line));
    else if (buffer_size(&output.errors.queue) < SPOOL_MAX)
        buffer_printf(&output.errors.queue, "mqctl: %.*s\n", SPAN_ARGS(line));
    else
        output.dropped++;
}

void say(const char *format, ...)
{
    va_list arguments;

    output_flush();
    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
    output_flush();
}

void die(int status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say_list(format, arguments);
    va_end(arguments);
    exit(status);
}

void say_progress(const char *format, ...)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    va_list arguments;

    if (foreground > 0 && foreground != getpgrp()) {
        output.progress_shown = false; /* the line is the shell's now */
        return;
    }
    va_start(arguments, format);
    CLEANUP(freep) char *text = must_format(format, arguments);
    va_end(arguments);
    output_flush();
    fprintf(stderr, ERASE_LINE "%s", text);
    output.progress_shown = true;
}

void die_of_signal(int number)
{
    sigset_t set;

    output_hurry();
    finish();
    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
    exit(128 + number); /* process 1 is spared by its own signals */
}

void *must(void *allocation)
{
    if (allocation)
        return allocation;
    fputs("mqctl: out of memory\n", stderr);
    exit(STATUS_NO);
}

struct span must_span(const struct buffer *buffer)
{
    if (buffer->failed)
        must(NULL);
    return buffer_span(buffer);
}
