/* The options that order, limit and move jobs, and how `dump` explains them. */
#include "mqctl/run.h"

#define POST(peer, fields) OK(peer, "{'op':'post'," fields "}")

START_TEST(a_groups_settings_are_sent_and_shown)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/t");
    OUTPUT("work", "q", "--ordered", "--max-in-flight", "3", "--rate", "100/M", "--jitter", ".25",
           "--max-attempts", "0", "--count", "1", "--", "true");
    ASSERT_MATCH(OK(peer, "{'op':'dump','looper':'q'}"),
                 "{'groups':[{'max_per_topic':1,'max_in_flight':3,'rate':100,'per':60000,"
                 "'jitter':0.25,'max_attempts':0}]}");
    ASSERT_CONTAINS(OUTPUT("groups", "q"),
                    "any number, 1s to 1h apart    -      1       0  max_in_flight 3, "
                    "max_per_topic 1, rate 100/1m, jitter 0.25\n");
    OUTPUT("post", "q/t");
    OUTPUT("work", "q", "--max-per-topic", "0", "--rate", "0", "--count", "1", "--", "true");
    ASSERT_CONTAINS(OUTPUT("groups", "q"), "  max_in_flight 3, jitter 0.25\n");
}

START_TEST(a_limit_of_0_is_the_daemons)
{
    run_daemon();
    OUTPUT("create", "q", "--max-messages", "1", "--max-bytes", "1");
    FAILS(4, "full", "post", "q/t");
    OUTPUT("create", "q", "--max-messages", "0", "--max-bytes", "0");
    OUTPUT("post", "q/t");
    OUTPUT("post", "q/t");
}

START_TEST(dump_names_the_limit_that_holds_a_job)
{
    static const char *const cases[][2] = {
        { "'max_per_topic':1", "its address may have only 1 job under way" },
        { "'max_in_flight':1", "as many jobs as max_in_flight allows" },
        { "'rate':1,'per':5000", "may start only 1 in 5s" },
        { "'jitter':0", "exclusive, and an earlier job with its key is running" },
    };
    struct peer *peer = run_daemon();

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *to = scratch_printf("q%zu/t", i);

        OK(peer, "{'op':'subscribe','to':'%s','group':'g','window':9,%s}", to, cases[i][0]);
        OUTPUT("post", to, "--key", "k");
        EVENT(peer, "{'to':'%s'}", to);
        OUTPUT("post", to, "--key", "k", i == 3 ? "--exclusive" : "--no-exclusive");
        ASSERT_CONTAINS(OUTPUT("dump", to), cases[i][1]);
    }
}

START_TEST(dump_says_that_higher_priorities_go_first)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'subscribe','to':'q','group':'g'}");
    OUTPUT("post", "q/running");
    OUTPUT("post", "q/low", "--priority", "-3");
    OUTPUT("post", "q/high", "--priority", "5");
    ASSERT_CONTAINS(OUTPUT("dump", "q"), "behind jobs of priority 5");
    ASSERT_CONTAINS(OUTPUT("dump", "q/low"), "priority -3\n");
    ASSERT_CONTAINS(OUTPUT("dump", "q/high"), "waits for a worker to be free");
}

START_TEST(dump_counts_what_blocks_a_message)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'subscribe','to':'q/part','group':'g'}");
    for (int i = 0; i < 3; i++)
        POST(peer, "'to':'q/part','tag':'album'");
    OK(peer, "{'op':'nack','lease':%lld,'dead':true}", INT_OF(EVENT(peer, "{}"), "lease"));
    OUTPUT("post", "q/whole", "--after-tag", "album");
    ASSERT_CONTAINS(OUTPUT("dump", "q/whole"),
                    "2 unfinished, 1 dead (retry or purge them)  after_tag \"album\"\n");
}

START_TEST(a_discarded_post_shares_the_first_ones_id_and_outcome)
{
    struct peer *peer = run_daemon();
    const char *id = OUTPUT("post", "q/t", "--key", "k", "--unique", "1h", "first");

    ck_assert_str_eq(OUTPUT("post", "q/t", "--key", "k", "--unique", "1h", "second"), id);
    ASSERT_CONTAINS(OUTPUT("dump", "q"), "unique 1h");
    ck_assert_str_eq(OUTPUT("work", "q", "--count", "1", "--", "cat"), "first\n");
    OUTPUT("post", "q/t", "--key", "k", "--unique", "1h", "--wait");
    ENDS(0, PROCESS_START(MQCTL("post", "q/t", "--key", "k", "--unique", "1h", "--wait", "--lines"),
                          .input = "a\nb\nc\n"));
    AWAIT_STATUS(peer, "q", "{'queued':0,'pending':0,'remembered':1}");
}

START_TEST(reschedule_moves_messages_and_retries)
{
    struct peer *peer = run_daemon();

    OUTPUT("post", "q/t", "--tag", "a", "--delay", "1h");
    ck_assert_str_eq(OUTPUT("reschedule", "q", "--tag", "b", "--delay", "0"), "0\n");
    ck_assert_str_eq(OUTPUT("reschedule", "q", "--tag", "a", "--at", "@4000000000"), "1\n");
    AWAIT_STATUS(peer, "q", "{'next':4e12}");
    for (int attempt = 1; attempt <= 2; attempt++) {
        ck_assert_str_eq(OUTPUT("reschedule", "q", "--all", "--delay", "0"), "1\n");
        ck_assert_str_eq(
            OUTPUT("work", "q", "--count", "1", "--", "sh", "-c", "echo $MQD_ATTEMPT; false"),
            scratch_printf("%d\n", attempt));
    }
}

START_TEST(a_job_is_told_when_it_was_due_and_what_was_missed)
{
    struct peer *peer = run_daemon();
    const long long when =
        INT_OF(POST(peer, "'to':'q/t','key':'k','every':1000,'delay':0"), "when");
    const char *echo = "echo $MQD_WHEN $MQD_MISSED";

    ADVANCE(peer, 3500);
    ck_assert_str_eq(OUTPUT("work", "q", "--count", "1", "--", "sh", "-c", echo),
                     scratch_printf("%lld 0\n", when));
    ADVANCE(peer, 500);
    ck_assert_str_eq(OUTPUT("work", "q", "--count", "1", "--", "sh", "-c", echo),
                     scratch_printf("%lld 3\n", when + 4000));
}

TEST_SUITE("limits", a_groups_settings_are_sent_and_shown, a_limit_of_0_is_the_daemons,
           dump_names_the_limit_that_holds_a_job, dump_says_that_higher_priorities_go_first,
           dump_counts_what_blocks_a_message, a_discarded_post_shares_the_first_ones_id_and_outcome,
           reschedule_moves_messages_and_retries, a_job_is_told_when_it_was_due_and_what_was_missed)
