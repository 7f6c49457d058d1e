#include "daemon/os/log.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/nanos.h"
#include "base/printable.h"
#include "daemon/os/clock.h"

#define TEXT_MAX 2048
#define THROTTLE_LINES 100
#define THROTTLE_WINDOW_NS (10 * NS_PER_SEC)
#define JOURNAL_BUFFER_BYTES (1 * MIB)

static const struct log_subject no_subject;
static struct sockaddr_un journal = { .sun_family = AF_UNIX };
static int journal_fd = -1;
static atomic_int max_level = LOG_INFO;
static atomic_bool may_wait = true;
static atomic_ulong dropped;

void log_init(const char *journal_path)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char own[64];

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return;
    snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    if (strcmp(own, stream) != 0)
        return;
    snprintf(journal.sun_path, sizeof(journal.sun_path), "%s", journal_path);
    journal_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (journal_fd >= 0)
        setsockopt(journal_fd, SOL_SOCKET, SO_SNDBUF, &(int){ JOURNAL_BUFFER_BYTES }, sizeof(int));
}

void log_set_level(int level)
{
    max_level = level;
}

void log_stop_waiting(void)
{
    may_wait = false;
}

struct entry {
    size_t size;
    char text[PRINTABLE_SIZE(TEXT_MAX) + 1024];
};

/* No value has a newline: texts are escaped, and a looper's name has no control characters. */
static PRINTF(2, 3) void add_field(struct entry *entry, const char *format, ...)
{
    char *field = entry->text + entry->size;
    va_list args;

    va_start(args, format);
    vsnprintf(field, sizeof(entry->text) - entry->size, format, args);
    va_end(args);
    entry->size += strlen(field);
    entry->text[entry->size++] = '\n';
}

/* In the journal's native protocol, as sd_journal_send() cannot be told not to wait. */
static int send_to_journal(int level, const struct log_subject *subject, const char *text)
{
    struct entry entry = { .size = 0 };

    add_field(&entry, "MESSAGE=%s", text);
    add_field(&entry, "PRIORITY=%d", level);
    add_field(&entry, "SYSLOG_IDENTIFIER=mqd");
    if (subject->looper.size)
        add_field(&entry, "MQD_LOOPER=%.*s", SPAN_ARGS(subject->looper));
    if (subject->message_id)
        add_field(&entry, "MQD_MSG=%" PRIu64, subject->message_id);
    if (subject->pid) {
        add_field(&entry, "MQD_CLIENT_PID=%" PRId32, subject->pid);
        add_field(&entry, "MQD_CLIENT_UID=%" PRIu32, subject->uid);
    }
    ssize_t sent = sendto(journal_fd, entry.text, entry.size, may_wait ? 0 : MSG_DONTWAIT,
                          (struct sockaddr *)&journal, sizeof(journal));
    return sent < 0 ? -errno : 0;
}

/* O_NONBLOCK would affect all who share the file. A pipe that polls as ready takes PIPE_BUF. */
static int write_to_stderr(int level, const char *text)
{
    char line[PIPE_BUF];

    if (poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, may_wait ? -1 : 0) == 0)
        return -EAGAIN;
    int wanted =
        snprintf(line, sizeof(line), "mqd: %s%s", level == LOG_WARNING ? "warning: " : "", text);
    size_t size = MIN((size_t)wanted, sizeof(line) - 1);
    line[size++] = '\n';
    return write(STDERR_FILENO, line, size) < 0 ? -errno : 0;
}

/* Returns false if the log is blocked. */
static bool deliver(int level, const struct log_subject *subject, const char *text)
{
    int r = journal_fd >= 0 ? send_to_journal(level, subject, text) : -ENOTCONN;

    if (r < 0 && r != -EAGAIN)
        r = write_to_stderr(level, text);
    return r != -EAGAIN;
}

bool log_catch_up(void)
{
    char text[80];

    if (LIKELY(!dropped))
        return true;
    const unsigned long count = atomic_exchange(&dropped, 0);
    snprintf(text, sizeof(text), "%lu lines were left out while the log was blocked", count);
    if (!count || deliver(LOG_WARNING, &no_subject, text))
        return true;
    dropped += count;
    return false;
}

static PRINTF(3, 0) void emit(int level, const struct log_subject *subject, const char *format,
                              va_list args)
{
    char raw[TEXT_MAX], text[PRINTABLE_SIZE(TEXT_MAX)];

    if (level > max_level)
        return;
    vsnprintf(raw, sizeof(raw), format, args);
    printable_copy(text, span_of(raw));
    if (!log_catch_up() || !deliver(level, subject, text))
        dropped++;
}

void log_line(int level, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    emit(level, &no_subject, format, args);
    va_end(args);
}

void log_about(struct log_throttle *throttle, int level, const struct log_subject *subject,
               const char *format, ...)
{
    int64_t now_ns = clock_boot_ns();
    va_list args;

    if (now_ns >= throttle->window_end_ns) {
        if (throttle->suppressed)
            log_line(level, "%" PRIu64 " lines like the next were left out", throttle->suppressed);
        *throttle = (struct log_throttle){ .window_end_ns = now_ns + THROTTLE_WINDOW_NS };
    }
    if (throttle->lines == THROTTLE_LINES) {
        if (throttle->suppressed++ == 0)
            log_line(level, "too many lines like the last; leaving them out for a few seconds");
        return;
    }
    throttle->lines++;
    va_start(args, format);
    emit(level, subject, format, args);
    va_end(args);
}
