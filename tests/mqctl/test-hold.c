/* `barrier`, `pause`, `idle`, `create` and `quit`. */
#include "mqctl/run.h"

#define UNTIL_GO "sh", "-c", "echo started; until [ -e go ]; do sleep 0.01; done; echo ended"

/* A member of a group that has taken one of two messages. */
static struct peer *busy_worker(long long *lease)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'subscribe','to':'q','group':'g'}");
    OK(peer, "{'op':'post','to':'q/t'}");
    OK(peer, "{'op':'post','to':'q/t'}");
    *lease = INT_OF(EVENT(peer, "{'event':'message'}"), "lease");
    return peer;
}

START_TEST(a_plain_barrier_outlives_mqctl)
{
    struct peer *peer = run_daemon();
    char *token = OUTPUT("barrier", "q");

    OUTPUT("barrier", "q", "--timeout", "1m");
    ADVANCE(peer, 59999);
    AWAIT_STATUS(peer, "q", "{'barriers':2}");
    ADVANCE(peer, 1);
    OUTPUT("unbarrier", strsep(&token, "\n"));
    AWAIT_STATUS(peer, "q", "{'barriers':0}");
}

START_TEST(a_barrier_waits_for_the_backlog)
{
    long long lease;
    struct peer *peer = busy_worker(&lease);

    FAILS(5, "was not run", "barrier", "q", "--timeout", "10ms", "--", "false");
    AWAIT_STATUS(peer, "q", "{'barriers':0}");
    struct process *barrier = PROCESS_START(MQCTL("barrier", "q", "--", "mqctl", "list"));
    AWAIT_STATUS(peer, "q", "{'barriers':1}");
    OK(peer, "{'op':'post','to':'q/late'}");
    OK(peer, "{'op':'ack','lease':%lld}", lease);
    lease = INT_OF(EVENT(peer, "{'to':'q/t'}"), "lease");
    ck_assert_str_eq(process_output(barrier), "");
    OK(peer, "{'op':'ack','lease':%lld}", lease);
    ASSERT_CONTAINS(process_output(ENDS(0, barrier)), "q       barrier        1");
    EVENT(peer, "{'to':'q/late'}");
}

START_TEST(a_pause_waits_only_for_running_jobs)
{
    long long lease;
    struct peer *peer = busy_worker(&lease);
    struct process *pause = PROCESS_START(MQCTL("pause", "q", "--", UNTIL_GO), IN_SCRATCH);

    AWAIT_STATUS(peer, "q", "{'paused':true}");
    ck_assert_str_eq(process_output(pause), "");
    OK(peer, "{'op':'ack','lease':%lld}", lease);
    process_await_output(pause, "started");
    NO_EVENT(peer);
    scratch_write("go", "");
    ENDS(0, pause);
    EVENT(peer, "{'event':'message'}");
}

START_TEST(a_held_pause_leaves_a_plain_one_standing)
{
    struct peer *peer = run_daemon();

    OUTPUT("pause", "q");
    OUTPUT("pause", "q", "--", "true");
    AWAIT_STATUS(peer, "q", "{'paused':true}");
    OUTPUT("resume", "q");
    AWAIT_STATUS(peer, "q", "{'paused':false}");
}

START_TEST(it_exits_as_the_command_did)
{
    DAEMON_START(.manual_clock = true);
    FAILS(7, "", "barrier", "q", "--timeout", "0", "--", "sh", "-c", "sleep 0.05; exit 7");
    FAILS(128 + SIGKILL, "", "pause", "q", "--", "sh", "-c", "kill -KILL $$");
    FAILS(127, "no such command", "barrier", "q", "--", "no-such-command");
    struct process *cat = PROCESS_START(MQCTL("pause", "q", "--", "cat"), .input = "mine");
    ck_assert_str_eq(process_output(ENDS(0, cat)), "mine");

    struct process *barrier = PROCESS_START(MQCTL("barrier", "q", "--", UNTIL_GO), IN_SCRATCH);
    process_await_output(barrier, "started");
    process_signal(barrier, SIGTERM);
    ENDS(128 + SIGTERM, barrier);
}

START_TEST(a_command_that_cannot_start_leaves_nothing_held)
{
    struct peer *peer = run_daemon();
    const char *script = run_script("script", "");

    OUTPUT("create", "q");
    FAILS(126, "Is a directory", "pause", "q", "--", scratch_path("."));
    scratch_write("script", "#!/no/such/shell\n");
    FAILS(127, "interpreter", "pause", "q", "--", script);
    AWAIT_STATUS(peer, "q", "{'paused':false}");
}

START_TEST(ctrl_c_reaches_the_command_once)
{
    const char *script = "trap 'echo interrupted' INT; trap 'echo ended; exit 7' TERM;"
                         "echo started; while :; do sleep 0.01; done";
    struct terminal *terminal = terminal_new();

    run_daemon();
    struct process *pause =
        PROCESS_START(MQCTL("pause", "q", "--", "sh", "-c", script), IN_SESSION(terminal));
    AWAIT_SHOWN(terminal, "started");
    /* Or a second signal could merge with the first. */
    process_freeze(pause);
    ck_assert_int_eq(write(terminal->master, "\003", 1), 1);
    AWAIT_SHOWN(terminal, "interrupted\r\n");
    process_signal(pause, SIGCONT);
    process_signal(pause, SIGTERM);
    ENDS(7, pause);
    AWAIT_SHOWN(terminal, "ended");
    ck_assert_ptr_null(strstr(strstr(terminal->shown, "interrupted") + 1, "interrupted"));
}

START_TEST(the_timeout_does_not_bound_the_lifting)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = true);
    struct process *barrier =
        PROCESS_START(MQCTL("barrier", "q", "--timeout", "1s", "--", UNTIL_GO), IN_SCRATCH);

    process_await_output(barrier, "started");
    process_freeze(mqd->process);
    scratch_write("go", "");
    process_await_output(barrier, "ended");
    usleep(1100 * 1000);
    process_signal(mqd->process, SIGCONT);
    ENDS(0, barrier);
}

START_TEST(a_loss_is_told_at_once_and_exits_4)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = true);
    struct process *barrier = PROCESS_START(MQCTL("barrier", "a", "--", UNTIL_GO), IN_SCRATCH);
    struct process *pause = PROCESS_START(MQCTL("pause", "b", "--", UNTIL_GO), IN_SCRATCH);

    process_await_output(barrier, "started");
    process_await_output(pause, "started");
    OUTPUT("quit", "a");
    process_await_errors(barrier, "the barrier was lost");
    daemon_kill(mqd);
    process_await_errors(pause, "the pause was lost");
    scratch_write("go", "");
    ASSERT_CONTAINS(process_output(ENDS(4, barrier)), "ended");
    ASSERT_CONTAINS(process_output(ENDS(4, pause)), "ended");
}

START_TEST(unread_output_holds_up_neither_the_command_nor_a_signal)
{
    run_daemon();
    struct process *barrier = PROCESS_START(
        MQCTL("barrier", "q", "--json", "--", "sh", "-c", ": >started; exec sleep 600"), JAMMED);

    WAIT_UNTIL(access(scratch_path("started"), F_OK) == 0);
    OUTPUT("quit", "q");
    process_signal(barrier, SIGTERM);
    ENDS(4, barrier);
}

START_TEST(idle_returns_when_nothing_is_due)
{
    struct peer *peer = run_daemon();

    OUTPUT("idle", "q", "--timeout", "0");
    OUTPUT("post", "q/t");
    FAILS(5, "mqctl dump q", "idle", "q", "--timeout", "0");
    struct process *once = PROCESS_START(MQCTL("idle", "q"));
    struct process *keep = PROCESS_START(MQCTL("idle", "q", "--keep"));
    WAIT_UNTIL(match_test(OK(peer, "{'op':'dump','looper':'q'}"), "{'idlers':[{},{}]}"));
    OK(peer, "{'op':'subscribe','to':'q'}");
    ENDS(0, once);
    OUTPUT("post", "q/t");
    process_await_output(keep, "q\nq\n");
    OUTPUT("quit", "q");
    ck_assert_str_eq(process_output(ENDS(0, keep)), "q\nq\n");
}

START_TEST(a_safe_quit_returns_after_the_exit)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/t", "due");
    OUTPUT("post", "q/t", "--delay", "1h");
    struct process *quit = PROCESS_START(MQCTL("quit", "q", "--safe"));
    AWAIT_STATUS(peer, "q", "{'quitting':true}");
    ck_assert(!process_ended(quit));
    ck_assert_str_eq(OUTPUT("sub", "q"), "due\n");
    ck_assert_str_eq(process_output(ENDS(0, quit)), "1\n");
}

START_TEST(create_sets_and_clears_settings)
{
    DAEMON_START(.manual_clock = true);
    OUTPUT("create", "q", "--no-quit-allowed", "--volatile", "--max-bytes", "4.0KiB");
    FAILS(4, "denied", "quit", "q");
    FAILS(4, "max_bytes", "post", "q/t", "--no-volatile", scratch_repeat("x", 5000));
    FAILS(1, "dropped", "post", "q/t", "--wait");
    OUTPUT("post", "q/t", "--no-volatile");
    OUTPUT("create", "q", "--quit-allowed=YES");
    ck_assert_str_eq(OUTPUT("quit", "q"), "1\n");
}

TEST_SUITE("hold", a_plain_barrier_outlives_mqctl, a_barrier_waits_for_the_backlog,
           a_pause_waits_only_for_running_jobs, a_held_pause_leaves_a_plain_one_standing,
           it_exits_as_the_command_did, a_command_that_cannot_start_leaves_nothing_held,
           ctrl_c_reaches_the_command_once, the_timeout_does_not_bound_the_lifting,
           a_loss_is_told_at_once_and_exits_4,
           unread_output_holds_up_neither_the_command_nor_a_signal,
           idle_returns_when_nothing_is_due, a_safe_quit_returns_after_the_exit,
           create_sets_and_clears_settings)
