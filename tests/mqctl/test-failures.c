/* What `work` makes of a job that fails or is interrupted, and what is kept of it. */
#include "mqctl/run.h"

#define WORK(...) PROCESS_START(MQCTL("work", "q", __VA_ARGS__), IN_SCRATCH)
#define FAIL_ONCE(script) \
    ENDS(0, WORK("--keep-stderr", "--max-attempts", "1", "--count", "1", "--", "sh", "-c", script))

static const cJSON *first_dead(struct peer *peer)
{
    return cJSON_GetArrayItem(LIST_OF(OK(peer, "{'op':'dead','to':'q'}"), "messages"), 0);
}

START_TEST(the_end_of_the_errors_is_kept_and_all_is_passed_on)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/t");
    struct process *work = FAIL_ONCE("seq 500000 >&2; exit 3");
    const char *all = process_output(ENDS(0, PROCESS_START(ARGV("seq", "500000"))));
    const size_t size = strlen(all);

    ck_assert_int_eq(strncmp(process_errors(work), all, size), 0);
    ASSERT_CONTAINS(process_errors(work) + size, "failed attempt 1: exit status 3");
    ck_assert_str_eq(TEXT_OF(first_dead(peer), "detail"), all + size - 4096);
}

START_TEST(the_end_begins_with_a_whole_character)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/t", scratch_repeat("€", 2000));
    FAIL_ONCE("tr -d '\\n' >&2; false");
    ck_assert_str_eq(TEXT_OF(first_dead(peer), "detail"), scratch_repeat("€", 1365));
}

START_TEST(errors_that_are_not_text_are_mended_and_shown_safely)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/t");
    FAIL_ONCE("printf 'caf\\351\\0\\r\\n\\033[2Jgone\\n' >&2; false");
    ck_assert_str_eq(TEXT_OF(first_dead(peer), "detail"), "caf\ufffd\ufffd\r\n\033[2Jgone\n");
    ASSERT_CONTAINS(OUTPUT("dead", "q"), "with:\n    caf\ufffd\ufffd\n    \\x1b[2Jgone\n");
}

START_TEST(dump_shows_the_errors_of_a_job_that_is_to_be_retried)
{
    run_daemon();
    OUTPUT("post", "q/t");
    ENDS(0, WORK("--keep-stderr", "--count", "1", "--", "sh", "-c",
                 "head -c 4096 /dev/zero | tr '\\0' '\\1' >&2; echo no ink >&2; false"));
    ASSERT_CONTAINS(OUTPUT("dump", "q"), "\\x01no ink\n");
}

START_TEST(a_failure_is_reported_even_if_its_errors_do_not_fit)
{
    struct peer *peer = peer_connect(DAEMON_START(.config = "[daemon]\nmax_line = 1K\n"));

    OUTPUT("post", "q/t");
    FAIL_ONCE("seq 1000 >&2; exit 3");
    ASSERT_MATCH(first_dead(peer), "{'reason':'exit status 3','detail':null}");
}

START_TEST(what_a_job_leaves_behind_can_still_write_its_errors)
{
    run_daemon();
    OUTPUT("post", "q/t");
    const char *script =
        "(timeout 60 sh -c 'until [ -e go ]; do sleep 0.01; done'; echo later >&2) &";
    struct process *work = FAIL_ONCE(script);
    scratch_write("go", "");
    WAIT_UNTIL(strstr(process_errors(work), "later\n"));
}

START_TEST(unread_errors_hold_up_the_job_and_none_are_lost)
{
    run_daemon();
    OUTPUT("post", "q/t");
    struct process *work =
        PROCESS_START(MQCTL("work", "q", "--keep-stderr", "--count", "1", "--", "sh", "-c",
                            "touch began; yes abcdefg | head -n 750000 >&2; touch ended"),
                      JAMMED);

    WAIT_UNTIL(access(scratch_path("began"), F_OK) == 0);
    usleep(200 * 1000);
    ck_assert_int_ne(access(scratch_path("ended"), F_OK), 0);
    struct process *reader = PROCESS_START(SHELL("grep -c abcdefg jam"), IN_SCRATCH);
    ENDS(0, work);
    ck_assert_str_eq(process_output(ENDS(0, reader)), "750000\n");
}

START_TEST(the_pipes_of_many_jobs_are_not_held_to_the_jobs_limit)
{
    struct peer *peer = run_daemon();
    const char *script = "ulimit -Sn 24; seq 16 | mqctl post q/t --lines; "
                         "exec mqctl work q --jobs 16 --keep-stderr --reply -- "
                         "sh -c 'ulimit -Sn >>limits; exec sleep 600'";

    scratch_write("limits", "");
    PROCESS_START(SHELL(script), IN_SCRATCH);
    WAIT_UNTIL(strcmp(scratch_read(scratch_path("limits")), scratch_repeat("24\n", 16)) == 0);
    AWAIT_STATUS(peer, "q", "{'leased':16,'failed':0}");
}

START_TEST(some_statuses_give_a_job_up_at_once)
{
    struct peer *peer = run_daemon();

    ENDS(0,
         PROCESS_START(MQCTL("post", "q/t", "--lines"), .input = "exit 9\nkill -9 $$\nexit 8\n"));
    struct process *work = ENDS(0, WORK("--dead-on", "7,9", "--count", "3", "--", "sh"));
    ASSERT_CONTAINS(process_errors(work), "attempt 1 and is given up: exit status 9");
    ASSERT_MATCH(first_dead(peer), "{'body':'exit 9','attempts':1}");
    AWAIT_STATUS(peer, "q", "{'dead':1,'queued':2}");
}

START_TEST(an_interrupt_ends_that_job_alone)
{
    struct peer *peer = run_daemon();
    struct process *work = WORK("--jobs", "2", "--count", "2", "--", "sh", "-c",
                                "touch $MQD_TAG; until [ -e go ]; do sleep 0.01; done");
    struct process *doomed = PROCESS_START(MQCTL("post", "q/t", "--tag", "a", "--wait"));
    struct process *spared = PROCESS_START(MQCTL("post", "q/t", "--tag", "b", "--wait"));

    AWAIT_STATUS(peer, "q", "{'leased':2}");
    FAILS(0, "1 copy is being interrupted", "remove", "q", "--tag", "a", "--interrupt");
    ASSERT_CONTAINS(process_errors(ENDS(1, doomed)), "was removed");
    scratch_write("go", "");
    ENDS(0, spared);
    ASSERT_CONTAINS(process_errors(ENDS(0, work)), "failed attempt 1: interrupted");
}

TEST_SUITE("failures", the_end_of_the_errors_is_kept_and_all_is_passed_on,
           the_end_begins_with_a_whole_character,
           errors_that_are_not_text_are_mended_and_shown_safely,
           dump_shows_the_errors_of_a_job_that_is_to_be_retried,
           a_failure_is_reported_even_if_its_errors_do_not_fit,
           what_a_job_leaves_behind_can_still_write_its_errors,
           unread_errors_hold_up_the_job_and_none_are_lost,
           the_pipes_of_many_jobs_are_not_held_to_the_jobs_limit,
           some_statuses_give_a_job_up_at_once, an_interrupt_ends_that_job_alone)
