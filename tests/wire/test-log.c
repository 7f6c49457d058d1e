/* Where the log goes, and what happens when nobody reads it. */
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "daemon/os/log.h"
#include "wire/watch.h"

static void log_to_pipe(void *fd)
{
    dup2(*(int *)fd, STDERR_FILENO);
}

/* Returns what can be read at once: from a socket, one datagram. */
static char *take(int fd)
{
    static char text[64 * KIB];
    ssize_t size = read(fd, text, sizeof(text) - 1);

    text[MAX(size, 0)] = '\0';
    return text;
}

START_TEST(a_blocked_log_stalls_nobody_and_its_losses_are_counted)
{
    struct pipe log = pipe_open();
    ck_assert_int_eq(fcntl(log.writer, F_SETFL, 0), 0);
    struct daemon *mqd =
        DAEMON_START(.process = { .prepare = log_to_pipe, .context = &log.writer });
    struct peer *peer = peer_connect(mqd);
    ASSERT_CONTAINS(take(log.reader), "listening");

    const size_t room = (size_t)fcntl(log.writer, F_SETPIPE_SZ, 4096);
    ck_assert_int_eq(write(log.writer, scratch_repeat("x", room), room), room);
    for (int i = 0; i < 3; i++)
        OK(peer, "{'op':'reload'}");
    for (size_t taken = 0; taken < room; taken++)
        ck_assert_int_eq(read(log.reader, &(char){ 0 }, 1), 1);
    SYNC(peer);
    SYNC(peer);
    ck_assert_str_eq(take(log.reader),
                     "mqd: warning: 3 lines were left out while the log was blocked\n");
    OK(peer, "{'op':'reload'}");
    ck_assert_uint_eq(occurrences(take(log.reader), "\n"), 1);
}
END_TEST

/* The rest call the log themselves, as mqd knows only the machine's own journal. */

static int start_journal(void)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", scratch_path("journal"));
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    return fd;
}

/* Returns the other end of standard error. */
static int start_log(bool stream_is_named)
{
    struct pipe errors = pipe_open();
    struct stat status;

    dup2(errors.writer, STDERR_FILENO);
    ck_assert_int_eq(fstat(errors.writer, &status), 0);
    setenv("JOURNAL_STREAM",
           scratch_printf("%ju:%ju", (uintmax_t)status.st_dev,
                          (uintmax_t)status.st_ino + !stream_is_named),
           1);
    log_init(scratch_path("journal"));
    return errors.reader;
}

START_TEST(the_journal_gets_fields_that_no_text_can_forge)
{
    int journal = start_journal(), errors = start_log(true);

    log_line(LOG_DEBUG, "unwanted");
    log_line(LOG_INFO, "a\nPRIORITY=0");
    ck_assert_str_eq(take(journal), "MESSAGE=a\\nPRIORITY=0\nPRIORITY=6\nSYSLOG_IDENTIFIER=mqd\n");
    log_about(&(struct log_throttle){ 0 }, LOG_WARNING,
              &(struct log_subject){ SPAN("mail"), .message_id = 7, .pid = 8, .uid = 0 }, "b");
    ck_assert_str_eq(take(journal), "MESSAGE=b\nPRIORITY=4\nSYSLOG_IDENTIFIER=mqd\n"
                                    "MQD_LOOPER=mail\nMQD_MSG=7\n"
                                    "MQD_CLIENT_PID=8\nMQD_CLIENT_UID=0\n");
    ck_assert_str_eq(take(errors), "");
}
END_TEST

START_TEST(a_redirected_standard_error_is_not_taken_for_the_journal)
{
    int journal = start_journal(), errors = start_log(false);

    log_line(LOG_WARNING, "a");
    ck_assert_str_eq(take(errors), "mqd: warning: a\n");
    ck_assert_str_eq(take(journal), "");
}
END_TEST

START_TEST(without_the_journals_socket_lines_go_to_its_stream)
{
    int errors = start_log(true);

    log_line(LOG_INFO, "a");
    ck_assert_str_eq(take(errors), "mqd: a\n");
    log_line(LOG_INFO, "%s", scratch_repeat("\1", 2000));
    const char *line = take(errors);
    ck_assert_uint_eq(strlen(line), PIPE_BUF);
    ASSERT_ENDS(line, "\n");
}
END_TEST

START_TEST(every_line_for_a_blocked_journal_arrives_or_is_counted)
{
    int journal = start_journal(), missing = 20000;

    start_log(true);
    log_stop_waiting();
    for (int i = 0; i < missing; i++)
        log_line(LOG_INFO, "a");
    while (*take(journal))
        missing--;
    log_line(LOG_INFO, "b");
    ASSERT_CONTAINS(take(journal), scratch_printf("MESSAGE=%d lines were left out", missing));
    ASSERT_CONTAINS(take(journal), "MESSAGE=b\n");
}
END_TEST

START_TEST(a_burst_is_cut_short_and_counted)
{
    int errors = start_log(false);
    struct log_throttle throttle = { 0 };
    const struct log_subject none = { 0 };

    for (int i = 0; i < 105; i++)
        log_about(&throttle, LOG_INFO, &none, "a");
    const char *burst = take(errors);
    ck_assert_uint_eq(occurrences(burst, "mqd: a\n"), 100);
    ck_assert_uint_eq(occurrences(burst, "too many lines"), 1);
    throttle.window_end_ns = 0;
    log_about(&throttle, LOG_INFO, &none, "b");
    ck_assert_str_eq(take(errors), "mqd: 5 lines like the next were left out\nmqd: b\n");
}
END_TEST

TEST_SUITE("wire/log", a_blocked_log_stalls_nobody_and_its_losses_are_counted,
           the_journal_gets_fields_that_no_text_can_forge,
           a_redirected_standard_error_is_not_taken_for_the_journal,
           without_the_journals_socket_lines_go_to_its_stream,
           every_line_for_a_blocked_journal_arrives_or_is_counted, a_burst_is_cut_short_and_counted)
