/* The processes of `work`'s jobs: what ends them, what stops them, and what spares them. */
#include <stdio.h>
#include <termios.h>

#include "mqctl/run.h"

#define WORK(...) PROCESS_START(MQCTL("work", "q", __VA_ARGS__), IN_SCRATCH)
/* How many processes a job of `./family` lists in the file `pids`. */
#define FAMILY ((size_t)4)

/* The job lists itself, a plain child, one in a group of its own, and an orphan in a session of its
 * own that ignores SIGTERM. Then it runs its body. */
static void write_family(void)
{
    scratch_write("pids", "");
    run_script("member", "echo $$ >>pids; echo $$ >>pids.$1; exec sleep 600");
    run_script("family", "echo $$ >>pids; : >pids.$$\n"
                         "./member $$ & timeout 600 ./member $$ &\n"
                         "(trap '' TERM; setsid ./member $$ &)\n"
                         "until [ $(wc -l <pids.$$) = 3 ]; do sleep 0.01; done\n"
                         "eval \"$(cat)\"");
}

static struct peer *prepare_family(void)
{
    write_family();
    return run_daemon();
}

/* Returns the letter that ps(1) would show, or Z for a process that is gone. */
static char state_of(long pid)
{
    char state = 'Z';
    FILE *file = fopen(scratch_printf("/proc/%ld/stat", pid), "r");

    if (!file)
        return state;
    int fields = fscanf(file, "%*d %*s %c", &state);
    fclose(file);
    return (char)(fields == 1 ? state : 'Z');
}

/* Counts the listed processes that are in one of @states. */
static size_t listed(const char *states)
{
    char *at = scratch_read(scratch_path("pids"));
    size_t count = 0;

    for (long pid; (pid = strtol(at, &at, 10));)
        count += strchr(states, state_of(pid)) != NULL;
    return count;
}

#define AWAIT_RUNNING(count) WAIT_UNTIL(listed("RSD") == (count))
#define AWAIT_STOPPED(count) WAIT_UNTIL(listed("T") == (count))
#define AWAIT_GONE(count) WAIT_UNTIL(listed("ZX") == (count))

static void assert_untried(struct peer *peer)
{
    ASSERT_MATCH(OK(peer, "{'op':'dump','looper':'q'}"),
                 "{'copies':[{'state':'ready','attempts':0}]}");
}

START_TEST(a_killed_worker_takes_every_job_along)
{
    prepare_family();
    for (int i = 0; i < 3; i++)
        OUTPUT("post", "q/t", "wait");
    struct process *work = WORK("--jobs", "3", "--", "./family");
    AWAIT_RUNNING(3 * FAMILY);
    process_signal(work, SIGKILL);
    AWAIT_GONE(3 * FAMILY);
}

START_TEST(a_timeout_ends_all_before_the_attempt_fails)
{
    prepare_family();
    WORK("--job-timeout", "500ms", "--max-attempts", "1", "--", "./family");
    FAILS(1, "timed out", "post", "q/t", "wait", "--wait");
    ck_assert_uint_eq(listed("RSDT"), 0);
}

START_TEST(a_lost_lease_ends_all)
{
    struct peer *peer = prepare_family();

    OUTPUT("post", "q/t", "wait");
    struct process *work = WORK("--max-attempts", "1", "--lease-time", "900ms", "--", "./family");
    AWAIT_RUNNING(FAMILY);
    ADVANCE(peer, 1000);
    process_await_errors(work, "lost the lease");
    AWAIT_GONE(FAMILY);
}

START_TEST(a_lost_connection_ends_all)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = true);

    write_family();
    OUTPUT("post", "q/t", "wait");
    WORK("--", "./family");
    AWAIT_RUNNING(FAMILY);
    daemon_kill(mqd);
    AWAIT_GONE(FAMILY);
}

START_TEST(a_failure_ends_its_own_processes_and_a_success_none)
{
    prepare_family();
    struct process *work = WORK("--max-attempts", "1", "--", "./family");
    OUTPUT("post", "q/t", "exit 0", "--wait");
    FAILS(1, "exit status 3", "post", "q/t", "exit 3", "--wait");
    process_signal(work, SIGKILL);
    process_wait(work);
    size_t spared = listed("RSD"), gone = listed("ZX");

    PROCESS_RUN(SHELL("kill -KILL $(sed -n 2,4p pids)"), IN_SCRATCH);
    ck_assert_uint_eq(spared, FAMILY - 1);
    ck_assert_uint_eq(gone, FAMILY + 1);
}

START_TEST(a_killed_guard_takes_the_process_group_along)
{
    prepare_family();
    WORK("--max-attempts", "1", "--", "sh");
    FAILS(1, "killed by SIGKILL", "post", "q/t", "--wait",
          "sleep 600 & echo $$ $! >pids; kill -KILL $PPID; wait");
    AWAIT_GONE(2);
}

/* SIGTSTP does nothing to an orphaned process group, which the test's may be. */
static void enter_own_group(void *folder)
{
    run_enter(folder);
    setpgid(0, 0);
}

START_TEST(ctrl_z_suspends_a_job_until_its_lease_is_confirmed)
{
    struct peer *peer = prepare_family();

    OUTPUT("post", "q/t", "echo started; wait");
    struct process *work =
        PROCESS_START(MQCTL("work", "q", "--max-attempts", "1", "--", "./family"),
                      .prepare = enter_own_group, .context = scratch_path("."));
    /* A shell that is caught in vfork() never shows as stopped. */
    process_await_output(work, "started");
    for (int round = 0; round < 2; round++) {
        WAIT_UNTIL(listed("S") == FAMILY);
        process_signal(work, SIGTSTP);
        WAIT_UNTIL(state_of(work->pid) == 'T');
        AWAIT_STOPPED(FAMILY);
        ADVANCE(peer, round ? 60000 : 0);
        process_signal(work, SIGCONT);
    }
    process_await_errors(work, "lost the lease");
    AWAIT_GONE(FAMILY);
}

START_TEST(a_silent_worker_has_its_job_suspended_and_then_killed)
{
    struct peer *peer = prepare_family();

    OUTPUT("post", "q/t", "echo started; wait");
    struct process *work = WORK("--count", "1", "--lease-time", "300ms", "--", "./family");
    process_await_output(work, "started");
    process_freeze(work);
    AWAIT_STOPPED(FAMILY);
    AWAIT_GONE(FAMILY);
    process_signal(work, SIGCONT);
    ASSERT_CONTAINS(process_errors(ENDS(0, work)), "stopped for longer than the lease time");
    assert_untried(peer);
}

START_TEST(a_stopped_daemon_costs_no_job)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/t", "echo started; sleep 0.5; echo ended");
    struct process *work = WORK("--count", "1", "--lease-time", "300ms", "--", "sh");
    process_await_output(work, "started");
    process_freeze(peer->daemon->process);
    usleep(600 * 1000);
    process_signal(peer->daemon->process, SIGCONT);
    ck_assert_str_eq(process_output(ENDS(0, work)), "started\nended\n");
}

START_TEST(an_operators_stop_ends_all_and_spends_no_attempt)
{
    struct peer *peer = prepare_family();

    OUTPUT("post", "q/t", "trap 'exit 1' INT; echo started; wait");
    for (const int *number = (const int[]){ SIGHUP, SIGINT, 0 }; *number; number++) {
        struct process *work = WORK("--max-attempts", "1", "--", "./family");
        process_await_output(work, "started");
        process_signal(work, *number);
        ASSERT_CONTAINS(process_errors(ENDS(128 + *number, work)), "is released");
        ck_assert_uint_eq(listed("RSDT"), 0);
        assert_untried(peer);
    }
}

START_TEST(a_user_signal_excuses_only_the_job_that_it_kills)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/t", "kill -USR1 $PPID; exec sleep 600");
    ENDS(0, WORK("--count", "1", "--", "sh"));
    assert_untried(peer);
    struct process *work =
        WORK("--count", "1", "--", "sh", "-c",
             "trap 'exit 3' USR1; kill -USR1 $PPID; while :; do sleep 0.01; done");
    ASSERT_CONTAINS(process_errors(ENDS(0, work)), "failed attempt 1: exit status 3");
}

START_TEST(a_prompt_fails_with_its_reason)
{
    struct terminal *terminal = terminal_new();

    run_daemon();
    OUTPUT("post", "q/t", "read answer </dev/tty");
    ENDS(0, PROCESS_START(MQCTL("work", "q", "--count", "1", "--", "sh"), IN_SESSION(terminal)));
    AWAIT_SHOWN(terminal, "/dev/tty");
    AWAIT_SHOWN(terminal, "failed attempt 1");
}

#define SLOW_WORK                                                                                \
    MQCTL("work", "q", "--json", "--max-attempts", "1", "--job-timeout", "100ms", "--", "sleep", \
          "600")

static void time_two_jobs_out(void)
{
    for (int i = 0; i < 2; i++)
        FAILS(1, "timed out", "post", "q/t", "--wait");
}

START_TEST(a_full_pipe_holds_nothing_up_and_loses_nothing)
{
    run_daemon();
    PROCESS_START(SLOW_WORK, JAMMED);
    time_two_jobs_out();
    struct process *reader = PROCESS_START(SHELL("grep -m 4 . jam"), IN_SCRATCH);
    ASSERT_CONTAINS(process_output(ENDS(0, reader)), "\"event\":\"message\"");
    ASSERT_CONTAINS(process_output(reader), "failed attempt 1");
}

START_TEST(a_stopped_terminal_holds_nothing_up)
{
    struct terminal *terminal = terminal_new();

    run_daemon();
    ck_assert_int_eq(tcflow(terminal->slave, TCOOFF), 0);
    PROCESS_START(SLOW_WORK, ON_TERMINAL(terminal));
    time_two_jobs_out();
    ck_assert_int_eq(tcflow(terminal->slave, TCOON), 0);
    AWAIT_SHOWN(terminal, "failed attempt 1");
}

START_TEST(unread_events_are_bounded_by_starting_no_more_jobs)
{
    struct peer *peer = run_daemon();
    const char *body = scratch_repeat("x", 1000000);

    for (int i = 0; i < 6; i++)
        ENDS(0, PROCESS_START(MQCTL("post", "q/t", "-"), .input = body));
    struct process *work =
        PROCESS_START(MQCTL("work", "q", "--json", "--count", "6", "--", "true"), JAMMED);
    AWAIT_STATUS(peer, "q", "{'leased':1,'queued':1}");
    usleep(100 * 1000);
    AWAIT_STATUS(peer, "q", "{'leased':1,'queued':1}");
    struct process *reader = PROCESS_START(SHELL("grep -c xxx jam"), IN_SCRATCH);
    ENDS(0, work);
    ck_assert_str_eq(process_output(ENDS(0, reader)), "6\n");
}

TEST_SUITE("jobs", a_killed_worker_takes_every_job_along,
           a_timeout_ends_all_before_the_attempt_fails, a_lost_lease_ends_all,
           a_lost_connection_ends_all, a_failure_ends_its_own_processes_and_a_success_none,
           a_killed_guard_takes_the_process_group_along,
           ctrl_z_suspends_a_job_until_its_lease_is_confirmed,
           a_silent_worker_has_its_job_suspended_and_then_killed, a_stopped_daemon_costs_no_job,
           an_operators_stop_ends_all_and_spends_no_attempt,
           a_user_signal_excuses_only_the_job_that_it_kills, a_prompt_fails_with_its_reason,
           a_full_pipe_holds_nothing_up_and_loses_nothing, a_stopped_terminal_holds_nothing_up,
           unread_events_are_bounded_by_starting_no_more_jobs)
