/* Retained values, `get`, `announce`, and what ends with a connection. */
#include <stdio.h>

#include "mqctl/run.h"

#define UNTIL_GO "sh", "-c", "echo started; until [ -e go ]; do sleep 0.01; done; exit 7"
#define ANNOUNCE(...) PROCESS_START(MQCTL("announce", "up/cam", __VA_ARGS__), IN_SCRATCH)
#define AWAIT_WILL() \
    WAIT_UNTIL(strstr(process_output(PROCESS_RUN(MQCTL("dump", "up"))), "THIS DISCONNECTS"))
#define AWAIT_VALUE(text) \
    WAIT_UNTIL(strcmp(process_output(PROCESS_RUN(MQCTL("get", "up/cam"))), text "\n") == 0)

START_TEST(get_prints_the_values_as_sub_does)
{
    run_daemon();
    FAILS(1, "", "get", "q");
    OUTPUT("post", "q/a", "--retain", "old");
    OUTPUT("post", "q/b", "--retain", "[9007199254740993, 1.0]");
    OUTPUT("post", "q/c", "--retain");
    OUTPUT("post", "q/a", "--retain", "--wait", "new");

    const char *values = OUTPUT("get", "q", "--verbose");
    ck_assert_str_eq(values, "q/b [9007199254740993, 1.0]\nq/c\nq/a new\n");
    ck_assert_str_eq(OUTPUT("sub", "q", "--verbose", "--count", "3"), values);
    ASSERT_MATCH(match_parse(OUTPUT("get", "q/a", "--json")), "{'values':[{'body':'new'}]}");
    FAILS(5, "still to come", "sub", "q", "--no-retained", "--count", "1", "--timeout", "0");
    ck_assert_str_eq(OUTPUT("remove", "q", "--all"), "3\n");
    FAILS(1, "", "get", "q", "--json");
}

START_TEST(get_goes_through_every_page)
{
    run_daemon();
    ENDS(0, PROCESS_START(SHELL("seq 2500 | sed 's|.*|q/& &|' | "
                                "mqctl post --lines --addressed --retain")));
    ck_assert_str_eq(OUTPUT("get", "q"), process_output(PROCESS_RUN(ARGV("seq", "2500"))));
}

START_TEST(a_full_looper_can_drop_its_oldest)
{
    run_daemon();
    OUTPUT("create", "q", "--max-messages", "2", "--when-full", "DROP_OLDEST");
    ENDS(0, PROCESS_START(MQCTL("post", "q/t", "--lines"), .input = "1\n2\n3\n4\n"));
    ck_assert_str_eq(OUTPUT("sub", "q", "--count", "2"), "3\n4\n");
}

START_TEST(a_job_can_end_with_its_poster)
{
    struct peer *peer = run_daemon();
    struct process *post = PROCESS_START(MQCTL("post", "q/t", "--on-close", "remove", "--wait"));

    AWAIT_STATUS(peer, "q", "{'pending':1}");
    process_signal(post, SIGKILL);
    AWAIT_STATUS(peer, "q", "{'pending':0}");
    FAILS(0, "warning: mqctl exits at once", "post", "q/t", "--on-close", "remove");
}

START_TEST(a_will_waits_for_the_end_of_the_input)
{
    run_daemon();
    struct process *post =
        PROCESS_START(MQCTL("post", "q/t", "--on-close", "post", "--lines"), .input_pipe = true);

    process_write(post, "gone\n");
    WAIT_UNTIL(strstr(process_output(PROCESS_RUN(MQCTL("dump", "q"))),
                      scratch_printf("q/t  pid %d (mqctl)", post->pid)));
    process_close_input(post);
    ck_assert_str_eq(OUTPUT("sub", "q", "--count", "1"), "gone\n");
}

START_TEST(announce_says_up_and_then_down)
{
    run_daemon();
    struct process *sub = PROCESS_START(MQCTL("sub", "up", "--count", "2"));
    struct process *announce = ANNOUNCE("--", UNTIL_GO);

    process_await_output(sub, "up\n");
    scratch_write("go", "");
    ck_assert_str_eq(process_output(ENDS(7, announce)), "started\n");
    ck_assert_str_eq(process_output(ENDS(0, sub)), "up\ndown\n");
}

START_TEST(announce_says_up_again_after_a_restart)
{
    struct daemon *mqd = DAEMON_START(.state = true);
    struct process *announce = ANNOUNCE("--", UNTIL_GO);

    process_await_output(announce, "started");
    for (int crash = 0; crash < 2; crash++) {
        if (crash)
            daemon_kill(mqd);
        daemon_restart(mqd);
        AWAIT_WILL(); /* the value alone might be the stored one */
        AWAIT_VALUE("up");
    }
    scratch_write("go", "");
    ENDS(7, announce);
    AWAIT_VALUE("down");
}

START_TEST(a_killed_announcer_is_down_and_ends_its_command)
{
    run_daemon();
    const char *script = "trap 'echo reopened' USR1; trap 'echo ended; exit' TERM; "
                         "echo started; while :; do sleep 0.01; done";
    struct process *announce = ANNOUNCE("--", "sh", "-c", script);

    process_await_output(announce, "started");
    process_signal(announce, SIGUSR1);
    process_await_output(announce, "reopened");
    process_signal(announce, SIGKILL);
    AWAIT_VALUE("down");
    WAIT_UNTIL(strstr(process_output(announce), "ended"));
}

START_TEST(a_service_that_is_back_in_time_was_never_down)
{
    struct peer *peer = run_daemon();

    ENDS(0, ANNOUNCE("--delay", "5s", "--", "true"));
    AWAIT_STATUS(peer, "up", "{'pending':1}");
    ADVANCE(peer, 4000);
    struct process *again = ANNOUNCE("--delay", "5s", "--", UNTIL_GO);
    process_await_output(again, "started");
    ADVANCE(peer, 60000);
    ck_assert_str_eq(OUTPUT("get", "up"), "up\n");

    scratch_write("go", "");
    ENDS(7, again);
    AWAIT_STATUS(peer, "up", "{'pending':1}");
    ADVANCE(peer, 5000);
    ck_assert_str_eq(OUTPUT("get", "up"), "down\n");
}

START_TEST(a_command_that_cannot_run_is_not_announced)
{
    run_daemon();
    FAILS(127, "no such command", "announce", "up/cam", "--", "no-such-camera");
    FAILS(1, "", "get", "up");
}

TEST_SUITE("values", get_prints_the_values_as_sub_does, get_goes_through_every_page,
           a_full_looper_can_drop_its_oldest, a_job_can_end_with_its_poster,
           a_will_waits_for_the_end_of_the_input, announce_says_up_and_then_down,
           announce_says_up_again_after_a_restart, a_killed_announcer_is_down_and_ends_its_command,
           a_service_that_is_back_in_time_was_never_down,
           a_command_that_cannot_run_is_not_announced)
