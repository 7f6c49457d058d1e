/* `post`, and the commands that select or wait. */
#include "mqctl/run.h"

static struct peer *listener(void)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'subscribe','to':'q'}");
    return peer;
}

static struct peer *worker(void)
{
    struct peer *peer = run_daemon();

    OK(peer, "{'op':'subscribe','to':'q','group':'g','window':10}");
    return peer;
}

START_TEST(options_become_fields)
{
    struct peer *peer = listener();
    const char *id = OUTPUT("--what", "-7", "post", "q/t", "--tag=é", "-5", "--async", "--key", "k",
                            "--delay", "1h 30m", "--ttl", "1m");

    ADVANCE(peer, 5400000 - 1);
    NO_EVENT(peer);
    ADVANCE(peer, 1);
    EVENT(peer, "{'msg':%s,'what':-7,'tag':'é','async':true,'key':'k','body':'-5'}", id);
    OUTPUT("post", "q/t", "--", "--front");
    EVENT(peer, "{'body':'--front'}");
    OUTPUT("post", "q/t", "--tag", "");
    ck_assert_ptr_null(strstr(peer_line(peer), "body"));
}

START_TEST(a_time_of_day_follows_the_daemons_clock)
{
    listener();
    setenv("TZ", "UTC0", 1);
    ck_assert_str_eq(OUTPUT("clock", "--set", "2030-01-01T19:00:00Z"), "1893524400000\n");
    ASSERT_MATCH(match_parse(OUTPUT("--json", "post", "q/t", "--at", "18:00")),
                 "{'ok':true,'when':1893607200000}");
    ck_assert_str_eq(OUTPUT("clock", "--advance", "1.5s"), "1893524401500\n");
}

START_TEST(json_arrives_byte_for_byte)
{
    struct peer *peer = listener();

    ENDS(0, PROCESS_START(MQCTL("post", "q/t", "-"),
                          .input = "\xef\xbb\xbf{\"n\":9007199254740993,\n\"z\":\"\\u0000\"}\r\n"));
    ASSERT_CONTAINS(peer_line(peer), "\"body\":{\"n\":9007199254740993, \"z\":\"\\u0000\"}}");
}

START_TEST(lines_are_posted_as_they_arrive)
{
    struct peer *peer = listener();
    struct process *post = PROCESS_START(MQCTL("post", "q/t", "--lines"), .input_pipe = true);

    process_write(post, "\xef\xbb\xbfone\r\n\r\n\n[2]\nth");
    EVENT(peer, "{'body':'one'}");
    EVENT(peer, "{'body':[2]}");
    process_write(post, "ree");
    process_close_input(post);
    EVENT(peer, "{'body':'three'}");
    ck_assert_str_eq(process_output(ENDS(0, post)), "");
    NO_EVENT(peer);
}

START_TEST(many_lines_keep_their_order)
{
    DAEMON_START(.manual_clock = false);
    ENDS(0, PROCESS_START(SHELL("seq 50000 >in && mqctl post q/t --lines <in && "
                                "mqctl sub q --count 50000 | cmp - in"),
                          IN_SCRATCH));
}

START_TEST(a_bad_line_is_named_and_ends_the_input)
{
    struct peer *peer = listener();
    struct process *post =
        ENDS(2, PROCESS_START(MQCTL("post", "q/t", "--lines"), .input = "a\n\ncaf\xe9\nb\n"));

    ASSERT_CONTAINS(process_errors(post), "line 3 is not UTF-8");
    ASSERT_CONTAINS(process_errors(post), "1 posted");
    EVENT(peer, "{'body':'a'}");
    NO_EVENT(peer);
}

START_TEST(a_refused_line_is_named)
{
    DAEMON_START(.manual_clock = false);
    OUTPUT("create", "q", "--max-messages", "2");
    struct process *post =
        ENDS(4, PROCESS_START(MQCTL("post", "q/t", "--lines"), .input = "a\n\nb\nc\nd\n"));

    ASSERT_CONTAINS(process_errors(post), "line 4: ");
    ASSERT_CONTAINS(process_errors(post), "max_messages");
    ASSERT_CONTAINS(process_errors(post), "2 posted, 2 refused");
}

START_TEST(a_body_past_the_daemons_limit_is_refused)
{
    DAEMON_START(.manual_clock = false);
    struct process *post =
        PROCESS_START(MQCTL("post", "q/t", "-"), .input = scratch_repeat("x", 2 * MIB));
    ASSERT_CONTAINS(process_errors(ENDS(4, post)), "too_large");
}

START_TEST(results_come_in_the_order_of_posting)
{
    struct peer *peer = worker();
    struct process *post =
        PROCESS_START(MQCTL("post", "q/t", "--lines", "--wait"), .input = "a\nb\nc\nd\n");
    long long leases[4];

    for (size_t i = 0; i < ARRAY_LEN(leases); i++)
        leases[i] = INT_OF(EVENT(peer, "{'event':'message'}"), "lease");
    OK(peer, "{'op':'ack','lease':%lld,'result':[1.0]}", leases[3]);
    OK(peer, "{'op':'nack','lease':%lld,'dead':true,'reason':'no ink'}", leases[2]);
    OK(peer, "{'op':'ack','lease':%lld}", leases[1]);
    OK(peer, "{'op':'ack','lease':%lld,'result':'first'}", leases[0]);
    ck_assert_str_eq(process_output(ENDS(1, post)), "first\n[1.0]\n");
    ASSERT_CONTAINS(process_errors(post), "line 3: ");
    ASSERT_CONTAINS(process_errors(post), "is dead: no ink");
}

START_TEST(lines_merged_by_key_are_awaited_once)
{
    struct peer *peer = run_daemon();
    struct process *post = PROCESS_START(
        MQCTL("post", "q/t", "--lines", "--wait", "--key", "k", "--if-pending", "update"),
        .input = "a\nb\n");

    WAIT_UNTIL(match_test(CALL(peer, "{'op':'dump','looper':'q','bodies':true}"),
                          "{'queue':[{'body':'b'}]}"));
    ck_assert_str_eq(OUTPUT("sub", "q", "--count", "1"), "b\n");
    ENDS(0, post);
}

START_TEST(waiting_ends_with_the_reason)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = false);
    struct peer *peer = peer_connect(mqd);

    FAILS(1, "was dropped", "post", "q/t", "--wait", "--volatile");
    FAILS(1, "expired", "post", "q/t", "--wait", "--ttl", "1ms");
    FAILS(5, "timed out", "post", "q/t", "--wait", "--timeout", "10ms");
    struct process *post = PROCESS_START(MQCTL("post", "q/t", "--wait"));
    AWAIT_STATUS(peer, "q", "{'pending':2}");
    daemon_kill(mqd);
    ASSERT_CONTAINS(process_errors(ENDS(3, post)), mqd->socket_path);
}

START_TEST(a_terminal_is_told_when_and_how_far)
{
    struct peer *peer = worker();
    struct terminal *terminal = terminal_new();

    ENDS(0, PROCESS_START(MQCTL("post", "q/t", "--delay", "4200"), ON_TERMINAL(terminal)));
    AWAIT_SHOWN(terminal, "due in 4.2s");
    struct process *post = PROCESS_START(MQCTL("post", "q/t", "--lines", "--wait"),
                                         .input = "a\nb\n", ON_TERMINAL(terminal));
    OK(peer, "{'op':'ack','lease':%lld}", INT_OF(EVENT(peer, "{'body':'a'}"), "lease"));
    AWAIT_SHOWN(terminal, "1 of 2 finished");
    OK(peer, "{'op':'ack','lease':%lld}", INT_OF(EVENT(peer, "{'body':'b'}"), "lease"));
    ENDS(0, post);
}

START_TEST(only_the_foreground_shows_progress)
{
    struct terminal *front = terminal_new(), *back = terminal_new();

    run_daemon();
    struct process *shell = PROCESS_START(
        ARGV("sh", "-mc", "mqctl post q/t --wait --timeout 400ms & wait"), IN_SESSION(back));
    PROCESS_START(MQCTL("post", "q/t", "--wait"), IN_SESSION(front));
    AWAIT_SHOWN(front, "0 of 1 finished");
    ENDS(0, shell);
    AWAIT_SHOWN(back, "mqctl: timed out");
    ck_assert_ptr_null(strstr(back->shown, "0 of 1 finished"));
}

START_TEST(has_and_remove_select)
{
    listener();
    OUTPUT("post", "q/a", "--delay", "1h", "--what", "1");
    OUTPUT("post", "q/b", "--delay", "1h", "--tag", "x");
    ck_assert_str_eq(OUTPUT("has", "q", "--what", "1"), "");
    FAILS(1, "", "has", "q/b", "--what", "1");
    ck_assert_str_eq(OUTPUT("remove", "q/*", "--what", "0"), "1\n");
    ck_assert_str_eq(OUTPUT("remove", "q", "--all"), "1\n");
    ASSERT_MATCH(match_parse(process_output(ENDS(1, PROCESS_START(MQCTL("has", "q", "--json"))))),
                 "{'found':false}");
}

START_TEST(a_refusal_is_printed_under_json)
{
    listener();
    struct process *mqctl = ENDS(4, PROCESS_START(MQCTL("--json", "unbarrier", "99")));
    ASSERT_MATCH(match_parse(process_output(mqctl)), "{'ok':false,'error':'not_found'}");
    ASSERT_CONTAINS(process_errors(mqctl), "not_found");
}

START_TEST(watch_posts_after_mqctl_has_gone)
{
    struct peer *peer = listener();
    struct process *cat = PROCESS_START(ARGV("cat"), .input_pipe = true);
    struct process *watch =
        ENDS(0, PROCESS_START(MQCTL("watch", "--fd", "0", "q/fd"), .input_pipe = true));

    OUTPUT("watch", "--pid", scratch_printf("%d", cat->pid), "q/pid", "gone");
    NO_EVENT(peer);
    process_write(watch, "x");
    EVENT(peer, "{'to':'q/fd','events':['input']}");
    process_close_input(cat);
    EVENT(peer, "{'to':'q/pid','body':'gone'}");
}

START_TEST(a_unit_taken_for_the_body_is_warned_of)
{
    run_daemon();
    FAILS(0, "the delay is 5 ms and the body is 'Min'; did you mean --delay 5m?", "post", "q/t",
          "--delay", "5", "Min");
    ck_assert_str_eq(process_errors(PROCESS_RUN(MQCTL("post", "q/t", "--delay", "5s", "min"))), "");
    ck_assert_str_eq(process_errors(PROCESS_RUN(MQCTL("post", "q/t", "--delay", "5", "hi"))), "");
}

#define WARNINGS(...) process_errors(ENDS(0, PROCESS_START(MQCTL(__VA_ARGS__), .input = "a\nb\n")))

START_TEST(a_capital_m_is_warned_of)
{
    run_daemon();
    ASSERT_CONTAINS(WARNINGS("post", "q/t", "--key", "k", "--every", "1M"),
                    "--every '1M': M means minutes");
    ASSERT_CONTAINS(WARNINGS("create", "q", "--ttl=1M 2d"), "M means minutes");
    ck_assert_str_eq(WARNINGS("create", "q", "--ttl", "1MIN", "--max-bytes", "1M"), "");
}

START_TEST(ending_a_repeat_is_warned_of)
{
    struct peer *peer = run_daemon();
    const char *repeat = "{'op':'post','to':'q/t','key':'k','every':60000}";

    OK(peer, "%s", repeat);
    ck_assert_str_eq(WARNINGS("post", "q/t", "--key", "k", "--if-pending", "keep"), "");
    ck_assert_str_eq(WARNINGS("post", "q/t", "--key", "k", "--if-pending", "update"), "");
    ck_assert_str_eq(WARNINGS("post", "q/t", "--key", "k", "--every", "1h"), "");
    ck_assert_str_eq(WARNINGS("post", "q/u", "--key", "k"), "");
    ASSERT_CONTAINS(WARNINGS("post", "q/t", "--key", "k"), "'k' repeated, and");
    ck_assert_str_eq(WARNINGS("post", "q/t", "--key", "k"), "");

    OK(peer, "%s", repeat);
    ASSERT_CONTAINS(WARNINGS("post", "q/t", "--key", "k", "--lines"), "'k' repeated, and");
}

START_TEST(a_rule_is_in_the_zone_that_mqctl_is_in)
{
    static const char *const cases[][3] = {
        { "TZ=Asia/Tokyo", "", "cron \"@daily\", tz \"Asia/Tokyo\"\n" },
        { "TZ=:Asia/Tokyo", "", "cron \"@daily\", tz \"Asia/Tokyo\"\n" },
        { "TZ=Asia/Tokyo", "--tz UTC", "cron \"@daily\", tz \"UTC\"\n" },
        { "TZ=JST-9", "", "cron \"@daily\"\n" },
        { "TZ=/etc/localtime", "", "cron \"@daily\"\n" },
        { "TZ", "", "cron \"@daily\"\n" },
    };

    run_daemon();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        const char *post = scratch_printf("mqctl post q/t --key k --cron @daily %s", cases[i][1]);

        ENDS(0, PROCESS_START(SHELL(post), .env = STRINGS(cases[i][0])));
        ASSERT_CONTAINS(OUTPUT("dump", "q"), cases[i][2]);
    }
    FAILS(4, "hour", "post", "q/t", "--key", "k", "--cron", "0 24 * * *");
    ASSERT_CONTAINS(WARNINGS("post", "q/t", "--key", "k"), "'k' repeated, and");
}

#define POST_ADDRESSED(lines, ...) \
    PROCESS_START(MQCTL("post", "--lines", __VA_ARGS__), .input = (lines))

START_TEST(addressed_lines_come_out_as_they_went_in)
{
    const char *lines = "q/a one two\nq/b/c {\"n\": 1.0}\nq/none\nq/empty \nq/d  indented\n";

    run_daemon();
    ENDS(0, POST_ADDRESSED(lines, "--addressed"));
    ck_assert_str_eq(OUTPUT("sub", "q", "--verbose", "--count", "5"), lines);

    ENDS(0, POST_ADDRESSED("\ufeffa 1\r\n\r\n \t\r\n/b/c 2", "--addressed", "q"));
    ENDS(0, POST_ADDRESSED("/d 3\n", "--addressed", "q/in/"));
    ck_assert_str_eq(OUTPUT("sub", "q", "--verbose", "--count", "3"), "q/a 1\nq/b/c 2\nq/in/d 3\n");
}

START_TEST(a_bad_address_is_named_and_ends_the_input)
{
    struct peer *peer = run_daemon();
    struct process *post = ENDS(2, POST_ADDRESSED("q/a 1\nlonely 2\nq/c 3\n", "--addressed"));

    ASSERT_CONTAINS(process_errors(post), "line 2 has the bad address 'lonely'");
    ASSERT_CONTAINS(process_errors(ENDS(2, POST_ADDRESSED("caf\351 1\n", "--addressed", "q"))),
                    "not UTF-8");
    AWAIT_STATUS(peer, "q", "{'posted':1}");
}

TEST_SUITE("post", a_rule_is_in_the_zone_that_mqctl_is_in, addressed_lines_come_out_as_they_went_in,
           a_bad_address_is_named_and_ends_the_input, a_capital_m_is_warned_of,
           ending_a_repeat_is_warned_of, a_unit_taken_for_the_body_is_warned_of,
           options_become_fields, a_time_of_day_follows_the_daemons_clock,
           json_arrives_byte_for_byte, lines_are_posted_as_they_arrive, many_lines_keep_their_order,
           a_bad_line_is_named_and_ends_the_input, a_refused_line_is_named,
           a_body_past_the_daemons_limit_is_refused, results_come_in_the_order_of_posting,
           lines_merged_by_key_are_awaited_once, waiting_ends_with_the_reason,
           a_terminal_is_told_when_and_how_far, only_the_foreground_shows_progress,
           has_and_remove_select, a_refusal_is_printed_under_json, watch_posts_after_mqctl_has_gone)
