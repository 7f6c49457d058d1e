/* `work`. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "mqctl/run.h"

#define WORK(...) PROCESS_START(MQCTL("work", "q", __VA_ARGS__), IN_SCRATCH)
/* A job that says which process it left in the background, and then waits for that. */
#define LINGER "sh", "-c", "sleep 600 & echo $! >pid; echo started; wait"
#define UNTIL_GO "sh", "-c", "echo started; until [ -e go ]; do sleep 0.01; done; cat"

static bool lingerer_is_gone(void)
{
    char state = 'Z';
    FILE *file = fopen(
        scratch_printf("/proc/%ld/stat", strtol(scratch_read(scratch_path("pid")), NULL, 10)), "r");

    if (!file)
        return true;
    int fields = fscanf(file, "%*d %*s %c", &state);
    fclose(file);
    return fields < 1 || state == 'Z';
}

START_TEST(a_job_gets_the_body_and_the_fields)
{
    run_daemon();
    char *id = OUTPUT("post", "q/t", "$(id); x", "--what", "3", "--tag", "a b", "--key", "k");
    OUTPUT("post", "q/u");
    struct process *work =
        WORK("--count", "2", "--", "sh", "-c",
             "cat; echo $MQD_TO,$MQD_ATTEMPT,$MQD_WHAT,$MQD_TAG,$MQD_KEY,$MQD_MSG");

    ASSERT_CONTAINS(process_output(ENDS(0, work)),
                    scratch_printf("$(id); x\nq/t,1,3,a b,k,%s\nq/u,1,0,,,", id));
    OUTPUT("idle", "q", "--timeout", "0");
    ASSERT_CONTAINS(OUTPUT("groups", "q"), "q/**");
}

START_TEST(a_relative_socket_still_serves_a_command_that_changes_directory)
{
    const char *socket = basename(run_daemon()->daemon->socket_path);

    OUTPUT("post", "q/t");
    ENDS(0, WORK("--socket", socket, "--count", "1", "--", "sh", "-c", "cd / && mqctl post r/t"));
    ENDS(0, PROCESS_START(MQCTL("barrier", "q", "--", "sh", "-c", "cd / && mqctl post r/t"),
                          .env = STRINGS(scratch_printf("MQD_SOCKET=%s", socket)), IN_SCRATCH));
    ck_assert_str_eq(OUTPUT("remove", "r/t", "--all"), "2\n");
}

START_TEST(a_socket_stays_relative_where_its_whole_path_is_too_long)
{
    const char *socket = scratch_printf("../%s", basename(run_daemon()->daemon->socket_path));
    char *deep = scratch_path(scratch_repeat("d", 110));

    ck_assert_int_eq(mkdir(deep, 0700), 0);
    ENDS(0, PROCESS_START(MQCTL("barrier", "q", "--socket", socket, "--", "mqctl", "post", "r/t"),
                          .prepare = run_enter, .context = deep));
}

START_TEST(failures_are_retried_and_then_dead)
{
    run_daemon();
    OUTPUT("post", "q/t", "poison");
    ENDS(0, WORK("--count", "2", "--max-attempts", "2", "--backoff", "0", "--", "sh", "-c",
                 "[ $MQD_ATTEMPT = 2 ] && kill -KILL $$; exit 3"));
    ASSERT_CONTAINS(OUTPUT("dead", "q"), "2  killed by SIGKILL  poison\n");
    ck_assert_str_eq(OUTPUT("retry", "q"), "1\n");
    ENDS(0, WORK("--count", "2", "--", "false"));
    ASSERT_CONTAINS(OUTPUT("dead", "q"), "exit status 1");
    ck_assert_str_eq(OUTPUT("purge", "q", "--all", "--group", "q/**"), "1\n");
    ck_assert_str_eq(OUTPUT("ungroup", "q", "q/**"), "0\n");
}

START_TEST(jobs_run_side_by_side_up_to_the_limit)
{
    struct peer *peer = run_daemon();

    ENDS(0, PROCESS_START(SHELL("seq 5 | mqctl post q/t --lines")));
    struct process *work = WORK("--jobs", "3", "--count", "5", "--", UNTIL_GO);
    process_await_output(work, "started\nstarted\nstarted\n");
    AWAIT_STATUS(peer, "q", "{'leased':3,'queued':2}");
    scratch_write("go", "");
    ENDS(0, work);
    AWAIT_STATUS(peer, "q", "{'idle':true}");
}

START_TEST(large_bodies_and_outputs_do_not_deadlock)
{
    const char *body = scratch_repeat("x", 900000);

    run_daemon();
    WORK("--reply", "--", "sh", "-c", "[ $MQD_WHAT = 1 ] || cat");
    struct process *echo = PROCESS_START(MQCTL("post", "q/t", "-", "--wait"), .input = body);
    ck_assert_uint_eq(strlen(process_output(ENDS(0, echo))), 900001);
    ENDS(0, PROCESS_START(MQCTL("post", "q/t", "-", "--wait", "--what", "1"), .input = body));
}

START_TEST(a_reply_follows_the_rule_for_bodies)
{
    run_daemon();
    WORK("--reply", "--max-attempts", "1", "--", "sh");
    ASSERT_CONTAINS(OUTPUT("post", "q/t", "--wait", "--json", "echo [1.0]"), "\"result\":[1.0]}");
    ASSERT_CONTAINS(OUTPUT("post", "q/t", "--wait", "--json", "echo 42"), "\"result\":\"42\"}");
    ck_assert_str_eq(
        OUTPUT("post", "q/t", "--wait", "echo a; tail -f /dev/null --pid $PPID & exit"), "a\n");
    FAILS(1, "not UTF-8", "post", "q/t", "--wait", "printf '\\377'");
    FAILS(1, "result was refused", "post", "q/t", "--wait", "yes | head -c 2000000");
    FAILS(1, "too large", "post", "q/t", "--wait", "yes | head -c 40000000");
}

START_TEST(a_command_that_cannot_start_costs_no_attempt)
{
    run_daemon();
    OUTPUT("post", "q/t");
    FAILS(2, "'no-such-command': no such command", "work", "q", "--", "no-such-command");
    FAILS(2, "without a shell", "work", "q", "--", "echo hi");
    FAILS(2, "Permission denied", "work", "q", "--", scratch_write("data", ""));

    const char *script = run_script("script", "");
    scratch_write("script", "#!/bin/sh\r\n");
    FAILS(2, "CRLF", "work", "q", "--", script);
    ck_assert_str_eq(process_output(ENDS(0, WORK("--count", "1", "--", "printenv", "MQD_ATTEMPT"))),
                     "1\n");
}

static void close_inherited(UNUSED void *context)
{
    closefrom(STDERR_FILENO + 1);
}

/* Leaves @process room for just @spare more descriptors. */
static void limit_fds(const struct process *process, unsigned spare)
{
    rlim_t limit = process_count_fds(process) + spare;
    ck_assert_int_eq(prlimit(process->pid, RLIMIT_NOFILE, &(struct rlimit){ limit, limit }, NULL),
                     0);
}

START_TEST(a_failed_start_leaves_no_pipe_open)
{
    struct peer *peer = run_daemon();
    const char *script = run_script("script", "cat");
    struct process *work = PROCESS_START(
        MQCTL("work", "q", "--reply", "--jobs", "2", "--max-attempts", "1", "--", script),
        .prepare = close_inherited);

    OUTPUT("post", "q/t", "--wait");
    /* Two jobs fail in one turn, with room to start one: its input and two pipes. */
    process_freeze(work);
    limit_fds(work, 5);
    int writer = open(script, O_WRONLY | O_CLOEXEC);
    for (int i = 0; i < 2; i++)
        OK(peer, "{'op':'post','to':'q/t','notify':true}");
    AWAIT_STATUS(peer, "q", "{'leased':2}");
    process_signal(work, SIGCONT);
    for (int i = 0; i < 2; i++)
        EVENT(peer, "{'outcome':'dead','reason':'cannot start the command: Text file busy'}");
    close(writer);
    ck_assert_str_eq(OUTPUT("post", "q/t", "--wait", "back"), "back\n");

    limit_fds(work, 0);
    FAILS(1, "cannot start the command: Too many open files", "post", "q/t", "--wait");
}

START_TEST(the_lease_is_kept_alive)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/t", "done");
    struct process *work = WORK("--count", "1", "--lease-time", "90ms", "--", UNTIL_GO);
    process_await_output(work, "started");
    for (int i = 0; i < 4; i++) {
        long long now = ADVANCE(peer, 60);
        WAIT_UNTIL(match_test(OK(peer, "{'op':'dump','looper':'q'}"), "{'copies':[{'until':%lld}]}",
                              now + 90));
    }
    scratch_write("go", "");
    ck_assert_str_eq(process_output(ENDS(0, work)), "started\ndone\n");
}

START_TEST(a_slow_job_times_out)
{
    run_daemon();
    WORK("--job-timeout", "50ms", "--max-attempts", "1", "--", "sleep", "600");
    FAILS(1, "timed out after 50ms", "post", "q/t", "--wait");
}

START_TEST(a_job_that_ignores_sigterm_is_killed)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/t");
    struct process *work = WORK("--max-attempts", "1", "--lease-time", "90ms", "--", "sh", "-c",
                                "trap '' TERM; echo $$ >pid; echo started; sleep 600");
    process_await_output(work, "started");
    ADVANCE(peer, 1000);
    WAIT_UNTIL(lingerer_is_gone());
}

START_TEST(sigterm_finishes_the_running_jobs)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/t", "first");
    OUTPUT("post", "q/t", "second");
    struct process *work = WORK("--", UNTIL_GO);
    process_await_output(work, "started");
    process_signal(work, SIGTERM);
    process_await_errors(work, "finishing 1 job");
    scratch_write("go", "");
    ck_assert_str_eq(process_output(ENDS(0, work)), "started\nfirst\n");
    ASSERT_MATCH(OK(peer, "{'op':'dump','looper':'q'}"), "{'copies':[{'attempts':0}]}");
}

START_TEST(a_user_signal_is_only_passed_on)
{
    run_daemon();
    OUTPUT("post", "q/t", "trap exit USR1; echo started; while :; do sleep 0.01; done");
    struct process *work = WORK("--max-attempts", "1", "--", "sh");
    process_await_output(work, "started");
    process_signal(work, SIGUSR1);
    OUTPUT("post", "q/t", "--wait", "true");
}

START_TEST(nohup_covers_it_and_its_jobs)
{
    run_daemon();
    struct process *work = PROCESS_START(
        ARGV("nohup", "mqctl", "work", "q", "--count", "2", "--max-attempts", "1", "--", "sh"));
    OUTPUT("post", "q/t", "--wait", "kill -HUP $PPID $$");
    OUTPUT("post", "q/t", "--wait", "true");
    ENDS(0, work);
}

START_TEST(quitting_ends_it)
{
    run_daemon();
    OUTPUT("post", "q/t");
    struct process *work = WORK("--", LINGER);
    process_await_output(work, "started");
    OUTPUT("quit", "q");
    ENDS(0, work);
    WAIT_UNTIL(lingerer_is_gone());
}

START_TEST(removing_its_group_ends_it)
{
    struct peer *peer = run_daemon();
    struct process *work = WORK("--group", "g", "--", "true");

    AWAIT_STATUS(peer, "q", "{'subscribers':1}");
    OUTPUT("ungroup", "q", "g");
    ASSERT_CONTAINS(process_errors(ENDS(0, work)), "'g' was removed");
}

START_TEST(it_rides_through_a_crash)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = false);
    struct process *work = WORK("--reply", "--", "sh");

    OUTPUT("post", "q/t", "sleep 600 & echo $! >pid; echo started >&2; wait");
    process_await_errors(work, "started");
    daemon_kill(mqd);
    WAIT_UNTIL(lingerer_is_gone());
    daemon_restart(mqd);
    ck_assert_str_eq(OUTPUT("post", "q/t", "--wait", "echo back"), "back\n");
}

START_TEST(a_clean_restart_runs_each_job_once)
{
    struct daemon *mqd = DAEMON_START(.state = true, .config = "[daemon]\nstop_grace = 1m\n");
    struct process *work = WORK("--count", "2", "--", UNTIL_GO);

    OUTPUT("post", "q/t", "first");
    OUTPUT("post", "q/t", "second");
    process_await_output(work, "started");
    process_signal(mqd->process, SIGTERM);
    scratch_write("go", "");
    ENDS(0, mqd->process);
    daemon_restart(mqd);
    ck_assert_str_eq(process_output(ENDS(0, work)), "started\nfirst\nstarted\nsecond\n");
    OUTPUT("idle", "q", "--timeout", "0");
}

START_TEST(a_closed_pipe_ends_it_quietly)
{
    run_daemon();
    OUTPUT("post", "q/t", "only");
    struct process *shell = ENDS(0, PROCESS_START(SHELL("mqctl work q -- cat | head -1")));
    ck_assert_str_eq(process_output(shell), "only\n");
    ck_assert_str_eq(process_errors(shell), "");
}

START_TEST(a_closed_pipe_is_no_sigterm)
{
    run_daemon();
    OUTPUT("post", "q/t");
    ENDS(0, PROCESS_START(SHELL("trap '' TERM; mqctl work q -- cat | head -1")));
}

START_TEST(many_jobs_leave_nothing_behind)
{
    run_daemon();
    struct process *work = WORK("--jobs", "4", "--reply", "--", "cat");
    OUTPUT("post", "q/t", "--wait");
    unsigned fds = process_count_fds(work);

    ENDS(0, PROCESS_START(SHELL("seq 100 >in; mqctl post q/t --lines --wait <in | cmp - in"),
                          IN_SCRATCH));
    ck_assert_uint_eq(process_count_fds(work), fds);
    ck_assert_str_eq(
        scratch_read(scratch_printf("/proc/%d/task/%d/children", work->pid, work->pid)), "");
    process_signal(work, SIGTERM);
    ENDS(0, work);
}

START_TEST(an_overlapping_group_is_warned_of)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'subscribe','to':'q/a','group':'older'}");
    process_await_errors(WORK("--", "true"), "'q/**' overlaps the group 'older'");
    FAILS(4, "bad_request", "work", "q/b", "--group", "older", "--", "true");
}

START_TEST(a_job_lives_through_an_upgrade)
{
    run_daemon();
    OUTPUT("post", "q/t");
    struct process *work = ENDS(0, WORK("--count", "1", "--", "mqctl", "upgrade"));

    ck_assert_str_eq(process_output(work), "mqd " MQD_VERSION "\n");
    ck_assert_str_eq(process_errors(work), "");
    FAILS(1, "", "has", "q");
}

TEST_SUITE("work", a_job_lives_through_an_upgrade, a_job_gets_the_body_and_the_fields,
           a_relative_socket_still_serves_a_command_that_changes_directory,
           a_socket_stays_relative_where_its_whole_path_is_too_long,
           failures_are_retried_and_then_dead, jobs_run_side_by_side_up_to_the_limit,
           large_bodies_and_outputs_do_not_deadlock, a_reply_follows_the_rule_for_bodies,
           a_command_that_cannot_start_costs_no_attempt, a_failed_start_leaves_no_pipe_open,
           the_lease_is_kept_alive, a_slow_job_times_out, a_job_that_ignores_sigterm_is_killed,
           sigterm_finishes_the_running_jobs, a_user_signal_is_only_passed_on,
           nohup_covers_it_and_its_jobs, quitting_ends_it, removing_its_group_ends_it,
           it_rides_through_a_crash, a_clean_restart_runs_each_job_once,
           a_closed_pipe_ends_it_quietly, a_closed_pipe_is_no_sigterm,
           many_jobs_leave_nothing_behind, an_overlapping_group_is_warned_of)
