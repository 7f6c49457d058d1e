/* Runs the blocks of docs/recipes.md as they stand, on a manual clock. */
#include "mqctl/run.h"

#define MINUTE 60000

/* Starts block number @index, from 0, under the heading that begins with @title. */
static struct process *recipe(const char *title, int index)
{
    char *at = strstr(scratch_read("docs/recipes.md"), scratch_printf("\n## %s", title));

    ck_assert_msg(at, "no recipe '%s'", title);
    while (index-- >= 0) {
        at = strstr(at + 1, "```sh\n");
        ck_assert_ptr_nonnull(at);
    }
    at += strlen("```sh\n");
    return PROCESS_START(SHELL(scratch_printf("%.*s", (int)(strstr(at, "```") - at), at)),
                         IN_SCRATCH, .env = STRINGS("MAKEFLAGS", "MAKELEVEL"));
}

/* Moves the clock, and waits until the jobs that this sets off have ended. */
static void pass(struct peer *peer, const char *looper, double ms)
{
    ADVANCE(peer, ms);
    OUTPUT("idle", looper);
}

START_TEST(every_recipe_has_a_test)
{
    size_t blocks = 0;

    for (const char *at = scratch_read("docs/recipes.md"); (at = strstr(at + 1, "```sh\n"));)
        blocks++;
    ck_assert_uint_eq(blocks, 16);
}

START_TEST(building_after_the_last_change)
{
    struct peer *peer = run_daemon();

    ENDS(0, PROCESS_START(ARGV("mkdir", "src"), IN_SCRATCH));
    scratch_write("Makefile", "all:\n\t@cat src/page\n");
    process_await_errors(recipe("Build when", 0), "Watches established");
    struct process *builder = recipe("Build when", 1);
    scratch_write("src/page", "draft\n");
    AWAIT_STATUS(peer, "site", "{'pending':1}");
    scratch_write("src/page", "final\n");
    ENDS(0, PROCESS_START(ARGV("mkdir", "src/last"), IN_SCRATCH));
    WAIT_UNTIL(strstr(OUTPUT("dump", "site", "--bodies"), "last"));
    pass(peer, "site", 1999);
    ck_assert_str_eq(process_output(builder), "");
    pass(peer, "site", 1);
    pass(peer, "site", MINUTE);
    ck_assert_str_eq(process_output(builder), "final\n");
}

START_TEST(a_reminder)
{
    struct peer *peer = run_daemon();

    run_script("send-reminder", "cat");
    struct process *sender = recipe("A reminder", 2);
    ENDS(0, recipe("A reminder", 0));
    ck_assert_str_eq(process_output(ENDS(0, recipe("A reminder", 1))), "1\n");
    pass(peer, "mail", 24 * 60 * MINUTE);
    ENDS(0, recipe("A reminder", 0));
    pass(peer, "mail", 24 * 60 * MINUTE);
    ck_assert_str_eq(process_output(sender), "{\"user\":7}\n");
}

START_TEST(a_batch)
{
    struct peer *peer = run_daemon();

    run_script("process", "read n; [ $n != 13 ] || [ -e mended ]");
    recipe("A batch", 0);
    struct process *batch = recipe("A batch", 1);
    AWAIT_STATUS(peer, "batch", "{'posted':100}");
    for (int attempt = 0; attempt < 3; attempt++) {
        OUTPUT("idle", "batch");
        ADVANCE(peer, 5000);
    }
    ASSERT_CONTAINS(process_errors(ENDS(1, batch)), "line 13: ");
    ASSERT_CONTAINS(process_errors(batch), "1 of 100 messages failed");
    scratch_write("mended", "");
    ASSERT_CONTAINS(process_output(ENDS(0, recipe("A batch", 2))), "exit status 1  13\n1\n");
    AWAIT_STATUS(peer, "batch", "{'idle':true,'dead':0,'queued':0}");
}

START_TEST(a_backup)
{
    run_daemon();
    run_script("backup", "mqctl list");
    ASSERT_CONTAINS(process_output(ENDS(0, recipe("A backup", 0))), "jobs    paused");
    ASSERT_CONTAINS(process_output(ENDS(0, recipe("A backup", 1))), "jobs    barrier");
    OUTPUT("idle", "jobs", "--timeout", "0");
}

START_TEST(a_dead_mans_switch)
{
    struct peer *peer = run_daemon();
    struct process *alarm = recipe("A dead-man", 1);

    for (int i = 0; i < 3; i++) {
        ENDS(0, recipe("A dead-man", 0));
        pass(peer, "alarm", 9 * MINUTE);
    }
    ck_assert_str_eq(process_output(alarm), "");
    pass(peer, "alarm", MINUTE);
    ck_assert_str_eq(process_output(alarm), "nightly-sync has gone quiet\n");
}

START_TEST(a_repeat)
{
    struct peer *peer = peer_connect(DAEMON_START(.manual_clock = true, .state = true));

    run_script("sync", "echo tick");
    struct process *worker = recipe("Every five", 1);
    ENDS(0, recipe("Every five", 0));
    pass(peer, "cron", 4 * MINUTE);
    ENDS(0, recipe("Every five", 0));
    pass(peer, "cron", MINUTE);
    ck_assert_str_eq(process_output(worker), "tick\n");
    pass(peer, "cron", 60 * MINUTE);
    ck_assert_str_eq(process_output(worker), "tick\ntick\n");
}

START_TEST(a_repeat_survives_a_crash_and_never_overlaps)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = true, .state = true);

    ENDS(0, recipe("Every five", 0));
    daemon_kill(mqd);
    daemon_restart(mqd);
    struct peer *peer = peer_connect(mqd), *workers = peer_connect(mqd);
    for (int i = 0; i < 2; i++)
        OK(workers, "{'op':'subscribe','to':'cron/sync','group':'cron/sync','lease_time':1e8}");
    ADVANCE(peer, 6 * MINUTE);
    AWAIT_STATUS(peer, "cron", "{'leased':1}");
    ADVANCE(peer, 5 * MINUTE);
    AWAIT_STATUS(peer, "cron", "{'leased':1,'queued':1}");
}

START_TEST(a_question)
{
    run_daemon();
    recipe("A question", 0);
    ck_assert_str_eq(process_output(ENDS(0, recipe("A question", 1))), "HELLO\n");
}

TEST_SUITE("recipes", every_recipe_has_a_test, building_after_the_last_change, a_reminder, a_batch,
           a_backup, a_dead_mans_switch, a_repeat, a_repeat_survives_a_crash_and_never_overlaps,
           a_question)
