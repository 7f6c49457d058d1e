/* `sub` and `monitor`. */
#include "mqctl/run.h"

START_TEST(bodies_are_printed_as_text_or_json)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'post','to':'q/t','body':'a\\tb'}");
    OK(peer, "{'op':'post','to':'q/t','body':{'n': 9007199254740993}}");
    OK(peer, "{'op':'post','to':'q/t'}");
    OK(peer, "{'op':'post','to':'q/t','body':null}");
    OK(peer, "{'op':'post','to':'q/t','body':'\\ud800'}");
    ck_assert_str_eq(OUTPUT("sub", "q", "--count", "5"),
                     "a\tb\n{\"n\": 9007199254740993}\n\nnull\n\"\\ud800\"\n");
}

START_TEST(count_takes_exactly_that_many)
{
    struct peer *peer = run_daemon();

    for (int i = 1; i <= 4; i++)
        OK(peer, "{'op':'post','to':'q/t','body':%d}", i);
    ck_assert_str_eq(OUTPUT("sub", "q", "--count", "1", "--verbose"), "q/t 1\n");
    ASSERT_MATCH(match_parse(OUTPUT("sub", "q", "--count", "1", "--json")),
                 "{'event':'message','body':2}");
    struct process *sub = PROCESS_RUN(SHELL("mqctl sub q --count 2 --null | tr '\\0' @"));
    ck_assert_str_eq(process_output(sub), "3@4@");
}

START_TEST(a_timeout_prints_what_was_taken)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'post','to':'q/t','body':'a'}");
    struct process *sub = PROCESS_START(MQCTL("sub", "q", "--count", "2", "--timeout", "0"));
    ck_assert_str_eq(process_output(ENDS(5, sub)), "a\n");
}

START_TEST(a_signal_loses_nothing)
{
    struct peer *peer = run_daemon();
    struct process *sub = PROCESS_START(MQCTL("sub", "q"));

    AWAIT_STATUS(peer, "q", "{'subscribers':1}");
    process_freeze(sub);
    for (int i = 0; i < 3000; i++)
        peer_send(peer, "{'op':'post','to':'q/t','body':'x','quiet':true}");
    AWAIT_STATUS(peer, "q", "{'delivered':3000}");
    process_signal(sub, SIGTERM);
    process_signal(sub, SIGCONT);
    ck_assert_uint_eq(strlen(process_output(ENDS(128 + SIGTERM, sub))), 6000);
}

START_TEST(a_closed_pipe_ends_it_without_another_message)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'post','to':'q/t','body':'a'}");
    struct process *shell =
        PROCESS_START(ARGV("bash", "-o", "pipefail", "-c", "mqctl sub q | head -1"));
    ck_assert_str_eq(process_output(ENDS(0, shell)), "a\n");
    ck_assert_str_eq(process_errors(shell), "");
}

/* Returns how many bytes were waiting. */
static size_t terminal_discard(struct terminal *terminal)
{
    size_t total = 0;

    for (ssize_t size; (size = read(terminal->master, terminal->shown, 4096)) > 0;)
        total += (size_t)size;
    return total;
}

static void attach_non_blocking(void *terminal)
{
    terminal_attach(terminal);
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
}

START_TEST(a_non_blocking_output_loses_nothing)
{
    struct terminal *terminal = terminal_new();
    const size_t size = 500000;
    size_t shown = 0;

    OK(run_daemon(), "{'op':'post','to':'q/t','body':'%s'}", scratch_repeat("x", size));
    struct process *sub = PROCESS_START(MQCTL("sub", "q", "--count", "1"),
                                        .prepare = attach_non_blocking, .context = terminal);
    WAIT_UNTIL((shown += terminal_discard(terminal)) == size + strlen("\r\n"));
    ENDS(0, sub);
}

START_TEST(a_stuck_reader_cannot_keep_it_from_a_signal)
{
    struct terminal *terminal = terminal_new();

    OK(run_daemon(), "{'op':'post','to':'q/t','body':'%s'}", scratch_repeat("x", 500000));
    struct process *sub = PROCESS_START(MQCTL("sub", "q"), ON_TERMINAL(terminal));
    AWAIT_SHOWN(terminal, "x");
    process_signal(sub, SIGTERM);
    ENDS(128 + SIGTERM, sub);
}

START_TEST(a_full_disk_is_reported)
{
    OK(run_daemon(), "{'op':'post','to':'q/t','body':'a'}");
    struct process *sub = ENDS(1, PROCESS_START(SHELL("exec mqctl sub q >/dev/full")));
    ASSERT_CONTAINS(process_errors(sub), "No space left");
}

START_TEST(it_ends_when_all_its_loopers_have_quit)
{
    struct peer *peer = run_daemon();
    struct process *sub = PROCESS_START(MQCTL("sub", "a", "b/t", "b/*"));

    AWAIT_STATUS(peer, "b", "{'subscribers':2}");
    OUTPUT("quit", "a");
    OUTPUT("post", "b/t", "once");
    process_await_output(sub, "once\n");
    OUTPUT("quit", "b");
    ck_assert_str_eq(process_output(ENDS(0, sub)), "once\n");
}

START_TEST(a_gap_is_reported)
{
    struct peer *peer = peer_connect(DAEMON_START(.config = "[daemon]\nmax_backlog = 1M\n"));
    struct process *sub = PROCESS_START(MQCTL("sub", "q"));
    const char *body = scratch_repeat("x", 100000);

    AWAIT_STATUS(peer, "q", "{'subscribers':1}");
    process_freeze(sub);
    OK(peer, "{'op':'subscribe','to':'q'}");
    for (int i = 0; i < 40; i++) {
        OK(peer, "{'op':'post','to':'q/t','body':'%s'}", body);
        EVENT(peer, "{'event':'message'}");
    }
    process_signal(sub, SIGCONT);
    process_await_errors(sub, "missed");
}

START_TEST(a_terminal_is_kept_safe)
{
    struct peer *peer = run_daemon();
    struct terminal *plain = terminal_new(), *coloured = terminal_new();

    OK(peer, "{'op':'post','to':'q/t','body':'\\u001b[2J\\u009b'}");
    OK(peer, "{'op':'post','to':'q/bare'}");
    OK(peer, "{'op':'post','to':'q/bare'}");
    ENDS(0, PROCESS_START(MQCTL("sub", "q", "--count", "2"), ON_TERMINAL(plain),
                          .env = STRINGS("NO_COLOR=1", "TERM=xterm")));
    AWAIT_SHOWN(plain, "\\x1b[2J\\u009b\r\nq/bare\r\n");
    ENDS(0, PROCESS_START(MQCTL("sub", "q", "--count", "1"), ON_TERMINAL(coloured),
                          .env = STRINGS("NO_COLOR", "TERM=xterm")));
    AWAIT_SHOWN(coloured, "\033[2mq/bare\033[0m");
}

/* A monitor whose reader leaves after the first line that has @last. */
#define MONITOR_UNTIL(arguments, last) \
    ARGV("bash", "-o", "pipefail", "-c", "mqctl monitor " arguments " | sed -u /" last "/q")

/* Nothing tells when a monitor is attached but its output. */
static void await_monitor(struct process *monitor, const char *word)
{
    WAIT_UNTIL((OUTPUT("post", "probe/t", word), strstr(process_output(monitor), word)));
}

START_TEST(monitor_tells_what_happens_and_takes_nothing)
{
    struct peer *peer = run_daemon();
    struct process *monitor = PROCESS_START(MONITOR_UNTIL("", "quit"));

    await_monitor(monitor, "attached");
    OK(peer, "{'op':'post','to':'q/t','delay':1500,'tag':'x','body':'two\\nlines'}");
    process_await_output(monitor, "due in 1.5s, tag \"x\": two\\nlines\n");
    ADVANCE(peer, 1500);
    OK(peer, "{'op':'subscribe','to':'q','group':'g'}");
    OK(peer, "{'op':'nack','lease':%lld,'reason':'no ink'}", INT_OF(EVENT(peer, "{}"), "lease"));
    process_await_output(monitor, "group g, attempt 1: no ink\n");
    OUTPUT("barrier", "q", "--label", "backup");
    process_await_output(monitor, "label \"backup\"");
    OUTPUT("post", "q/t", "--delay", "1h", "--key", "k");
    OUTPUT("remove", "q", "--key", "k");
    process_await_output(monitor, ", removed\n");
    OUTPUT("quit", "q");
    ASSERT_CONTAINS(process_output(ENDS(0, monitor)), "quit       q  1 dropped\n");
}

START_TEST(monitor_narrows_to_a_pattern_and_prints_json)
{
    run_daemon();
    struct process *monitor = PROCESS_START(MONITOR_UNTIL("probe --json", "last"));

    await_monitor(monitor, "attached");
    OUTPUT("post", "elsewhere/t");
    OUTPUT("post", "probe/t", "last");
    char *lines = process_output(ENDS(0, monitor));
    ck_assert_ptr_null(strstr(lines, "elsewhere"));
    ASSERT_MATCH(match_parse(strsep(&lines, "\n")),
                 "{'event':'trace','kind':'post','body':'attached'}");
}

START_TEST(monitor_says_what_it_missed)
{
    struct peer *peer = peer_connect(DAEMON_START(.config = "[daemon]\nmax_backlog = 1M\n"));
    struct process *monitor = PROCESS_START(MQCTL("monitor"));
    const char *body = scratch_repeat("x", 100000);

    await_monitor(monitor, "attached");
    process_freeze(monitor);
    for (int i = 0; i < 40; i++)
        OK(peer, "{'op':'post','to':'q/t','body':'%s'}", body);
    process_signal(monitor, SIGCONT);
    process_await_errors(monitor, "lines by falling behind");
}

START_TEST(both_ride_through_a_restart)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = false);
    struct process *sub = PROCESS_START(MQCTL("sub", "q", "--count", "3"));
    struct process *monitor = PROCESS_START(MQCTL("monitor"));

    await_monitor(monitor, "before");
    OUTPUT("post", "q/t", "one");
    process_await_output(sub, "one\n");
    daemon_restart(mqd);
    OUTPUT("post", "q/t", "two");
    process_await_output(sub, "two\n");
    daemon_kill(mqd);
    daemon_restart(mqd);
    ENDS(0, PROCESS_START(MQCTL("post", "q/t", "--lines"), .input = "three\nfour\n"));
    ck_assert_str_eq(process_output(ENDS(0, sub)), "one\ntwo\nthree\n");
    OUTPUT("has", "q");
    await_monitor(monitor, "after");
}

TEST_SUITE("sub", bodies_are_printed_as_text_or_json, count_takes_exactly_that_many,
           a_timeout_prints_what_was_taken, a_signal_loses_nothing,
           a_closed_pipe_ends_it_without_another_message, a_non_blocking_output_loses_nothing,
           a_stuck_reader_cannot_keep_it_from_a_signal, a_full_disk_is_reported,
           it_ends_when_all_its_loopers_have_quit, a_gap_is_reported, a_terminal_is_kept_safe,
           monitor_tells_what_happens_and_takes_nothing,
           monitor_narrows_to_a_pattern_and_prints_json, monitor_says_what_it_missed,
           both_ride_through_a_restart)
