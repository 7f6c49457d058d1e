/* `dump`, `list`, `status` and `stats`. */
#include "mqctl/run.h"

START_TEST(dump_says_why_a_message_has_not_gone)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'subscribe','to':'q/typo'}");
    OK(peer, "{'op':'post','to':'q/a'}");
    long long barrier =
        INT_OF(OK(peer, "{'op':'barrier','looper':'q','label':'backup'}"), "barrier");
    OK(peer, "{'op':'post','to':'q/b'}");
    OK(peer, "{'op':'post','to':'q/c','delay':5200,'key':'k'}");
    ADVANCE(peer, 1000);

    const char *dump = OUTPUT("dump", "q");
    ASSERT_CONTAINS(dump, "q/a  1s ago   waiting: nobody subscribes to it\n");
    ASSERT_CONTAINS(dump, scratch_printf("q/b  1s ago   held by barrier %lld\n", barrier));
    ASSERT_CONTAINS(dump, "q/c  in 4.2s  not due yet                       key \"k\"\n");
    ASSERT_CONTAINS(dump, scratch_printf("\"backup\" was put up 1s ago by pid %d (", getpid()));
    ASSERT_CONTAINS(dump, "q/typo");
    ck_assert_ptr_null(strstr(OUTPUT("dump", "q", "--key", "k"), "q/a"));
    ASSERT_CONTAINS(OUTPUT("dump", "q", "--limit", "1"), "There is more");
    ASSERT_CONTAINS(OUTPUT("dump", "q/none"), "'mqctl history q' says which");
}

START_TEST(dump_says_who_has_paused_it)
{
    struct peer *peer = run_daemon();

    OUTPUT("pause", "q");
    OUTPUT("post", "q/t");
    ASSERT_CONTAINS(OUTPUT("dump", "q"), "until 'mqctl resume q'");
    ASSERT_CONTAINS(OUTPUT("dump", "q"), "the looper is paused");
    OK(peer, "{'op':'pause','looper':'q','hold':true}");
    ASSERT_CONTAINS(OUTPUT("dump", "q"), scratch_printf("as long as pid %d", getpid()));
}

START_TEST(dump_says_why_a_job_is_not_finished)
{
    struct peer *peer = run_daemon();
    long long sub = INT_OF(OK(peer, "{'op':'subscribe','to':'q','group':'g'}"), "sub");

    for (int i = 0; i < 4; i++)
        OK(peer, "{'op':'post','to':'q/t'}");
    OK(peer, "{'op':'nack','lease':%lld,'dead':true}", INT_OF(EVENT(peer, "{}"), "lease"));
    OK(peer, "{'op':'nack','lease':%lld,'reason':'no ink'}", INT_OF(EVENT(peer, "{}"), "lease"));
    EVENT(peer, "{'event':'message'}");

    const char *dump = OUTPUT("dump", "q");
    ASSERT_CONTAINS(dump, "'g' gave up on 1 message");
    ASSERT_CONTAINS(dump, "is tried again in 1s");
    ASSERT_CONTAINS(dump, "no ink");
    ASSERT_CONTAINS(dump, scratch_printf("being worked on by pid %d", getpid()));
    ASSERT_CONTAINS(dump, "waits for a worker to be free");
    OK(peer, "{'op':'unsubscribe','sub':%lld}", sub);
    ASSERT_CONTAINS(OUTPUT("dump", "q"), "the group has no worker");
}

START_TEST(dump_shows_bodies_exactly_and_safely)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'post','to':'q/t','body':[9007199254740993,1.0]}");
    OK(peer, "{'op':'post','to':'q/t','tag':'\\u001b[2J','body':'a\\nb'}");
    const char *dump = OUTPUT("dump", "q", "--bodies");
    ASSERT_CONTAINS(dump, "  [9007199254740993,1.0]\n");
    ASSERT_CONTAINS(dump, "tag \"\\x1b[2J\"  a\\nb\n");
}

START_TEST(list_is_sorted_and_aligned)
{
    run_daemon();
    OUTPUT("post", "日本語/t", "--delay", "90s");
    OUTPUT("barrier", "alpha-long");
    ck_assert_str_eq(OUTPUT("list"), "LOOPER      STATE    PENDING  WAITING  QUEUED  LEASED  DEAD  "
                                     "BARRIERS  SUBS  NEXT       AGE\n"
                                     "alpha-long  barrier        0        0       0       0     0  "
                                     "       1     0  -            -\n"
                                     "main        idle           0        0       0       0     0  "
                                     "       0     0  -            -\n"
                                     "日本語      idle           1        0       0       0     0  "
                                     "       0     0  in 1m 30s    -\n");
}

START_TEST(status_and_stats_show_the_figures)
{
    run_daemon();
    OUTPUT("post", "q/t", "--delay", "2h");
    OUTPUT("clock", "--advance", "1h");
    ASSERT_CONTAINS(OUTPUT("status", "q"), "next         in 1h\n");
    ASSERT_CONTAINS(OUTPUT("status", "q"), "pending      1\n");
    ASSERT_CONTAINS(OUTPUT("stats"), "clients  2\n");
    ASSERT_MATCH(match_parse(OUTPUT("status", "q", "--json")), "{'looper':'q','pending':1}");
    FAILS(4, "not_found", "status", "absent");
}

/* In `a"b\c`, a group with an odd name has given one job up, has left one for 90 s, and is gone. */
static void leave_a_group_behind(struct peer *peer)
{
    const long long sub = INT_OF(
        OK(peer, "{'op':'subscribe','to':'a\\\"b\\\\c','group':'} 1\\\"','count':2}"), "sub");

    for (int i = 0; i < 3; i++)
        OUTPUT("post", "a\"b\\c/t");
    OK(peer, "{'op':'ack','lease':%lld}", INT_OF(EVENT(peer, "{'sub':%lld}", sub), "lease"));
    OK(peer, "{'op':'nack','lease':%lld,'dead':true}", INT_OF(EVENT(peer, "{}"), "lease"));
    ADVANCE(peer, 90500);
}

START_TEST(late_work_and_missing_workers_are_named)
{
    leave_a_group_behind(run_daemon());
    ASSERT_CONTAINS(OUTPUT("list"), "a\"b\\c   no worker ");
    ASSERT_CONTAINS(OUTPUT("list"), "-     } 1\"                   1m 30s\n");
    ASSERT_CONTAINS(OUTPUT("status", "a\"b\\c"), "age          1m 30s\n");
    ASSERT_CONTAINS(OUTPUT("status", "a\"b\\c"),
                    "acked        1\nfailed       1\ndied         1\n");
    ASSERT_CONTAINS(OUTPUT("dead", "a\"b\\c"), "1m 30s ago  1m 30s ago");
}

START_TEST(metrics_keep_names_as_text)
{
    leave_a_group_behind(run_daemon());
    const char *metrics = OUTPUT("stats", "--prometheus");

    ASSERT_CONTAINS(metrics, "\nmqd_looper_oldest_age_seconds{looper=\"a\\\"b\\\\c\"} 90.500\n");
    ASSERT_CONTAINS(metrics, "\nmqd_looper_oldest_age_seconds{looper=\"main\"} 0.000\n");
    ASSERT_CONTAINS(metrics,
                    "\nmqd_group_died_total{looper=\"a\\\"b\\\\c\",group=\"} 1\\\"\"} 1\n");
    ASSERT_CONTAINS(metrics, "\nmqd_looper_idle{looper=\"main\"} 1\n");
    ASSERT_CONTAINS(metrics, "\n# TYPE mqd_looper_posted_total counter\n");
}

START_TEST(promtool_accepts_the_metrics_and_the_alert_rules)
{
    NEEDS(PROCESS_RUN(SHELL("command -v promtool"))->status == 0, "promtool");
    leave_a_group_behind(run_daemon());
    ENDS(0, PROCESS_START(ARGV("promtool", "check", "metrics"),
                          .input = OUTPUT("stats", "--prometheus")));
    ENDS(0, PROCESS_START(ARGV("promtool", "test", "rules", "tests/mqctl/alerts.yml")));
}

START_TEST(the_alert_rules_use_only_series_that_exist)
{
    leave_a_group_behind(peer_connect(DAEMON_START(.manual_clock = true, .state = true)));
    const char *metrics = OUTPUT("stats", "--prometheus");
    char *names = process_output(
        ENDS(0, PROCESS_START(ARGV("grep", "-oE", "mqd_[a-z_]+", "conf/mqd-alerts.yml"))));

    for (char *name; *(name = strsep(&names, "\n"));)
        ck_assert_msg(strstr(metrics, scratch_printf("\n%s ", name)) ||
                          strstr(metrics, scratch_printf("\n%s{", name)),
                      "no series %s", name);
}

START_TEST(scan_prints_every_message_exactly)
{
    struct peer *peer = run_daemon();

    ck_assert_str_eq(OUTPUT("scan", "q"), "");
    ENDS(0, PROCESS_START(SHELL("seq 10500 | mqctl post q/t --lines")));
    OK(peer, "{'op':'post','to':'q/t','tag':'odd','body':[9007199254740993, 1.0]}");
    ASSERT_CONTAINS(OUTPUT("scan", "q", "--tag", "odd"), "\"body\":[9007199254740993, 1.0]");
    ck_assert_str_eq(process_output(PROCESS_RUN(SHELL("mqctl scan q | sort -u | wc -l"))),
                     "10501\n");
    AWAIT_STATUS(peer, "q", "{'pending':10501}");
}

TEST_SUITE("inspect", late_work_and_missing_workers_are_named, metrics_keep_names_as_text,
           the_alert_rules_use_only_series_that_exist, scan_prints_every_message_exactly,
           dump_says_why_a_message_has_not_gone, dump_says_who_has_paused_it,
           dump_says_why_a_job_is_not_finished, dump_shows_bodies_exactly_and_safely,
           list_is_sorted_and_aligned, status_and_stats_show_the_figures,
           promtool_accepts_the_metrics_and_the_alert_rules)
