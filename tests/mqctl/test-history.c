/* `mqctl history`. The clock is set to noon of a day in the future, in UTC. */
#include "run.h"

#define HOUR_MS 3600000LL

static struct peer *start_at_noon(void)
{
    struct peer *peer = peer_connect(
        DAEMON_START(.state = true, .manual_clock = true,
                     .config = "[looper mail]\nhistory = 7d\n[looper sms]\nhistory = 7d\n"));

    setenv("TZ", "UTC0", 1);
    OK(peer, "{'op':'clock','set':4102488000000}");
    return peer;
}

static void fail_after(struct peer *peer, double ms, const char *fields)
{
    const long long lease = INT_OF(EVENT(peer, "{'event':'message'}"), "lease");

    ADVANCE(peer, ms);
    OK(peer, "{'op':'nack','lease':%lld,%s}", lease, fields);
}

START_TEST(it_tells_a_jobs_story_with_durations_and_details)
{
    struct peer *peer = start_at_noon();

    OK(peer, "{'op':'subscribe','to':'mail','group':'g','backoff':0,'max_attempts':2}");
    const long long msg =
        INT_OF(OK(peer, "{'op':'post','to':'mail/t','key':'u7','body':'hi'}"), "msg");
    fail_after(peer, 1500, "'reason':'exit status 3'");
    fail_after(peer, 250, "'reason':'bad\\u001b[2J','detail':'one\\r\\n\\u001b]0;two\\n'");

    const char *story = OUTPUT("history", "mail", "--key", "u7");
    const char *job = scratch_printf("mail/t  message %lld, key \"u7\", group g, attempt", msg);
    ck_assert_ptr_eq(strstr(story, "2100-01-01 12:00:00.000  post       mail/t"), story);
    ASSERT_CONTAINS(
        story, scratch_printf("12:00:01.500  nack       %s 1, took 1.5s: exit status 3\n", job));
    ck_assert_ptr_null(strchr(story, '\033'));
    ck_assert_ptr_null(strstr(strstr(story, "\n    one\n") + 1, "\n    one\n"));

    const char *dead = OUTPUT("history", "mail", "--kind", "dead");
    ASSERT_CONTAINS(dead, scratch_printf("dead       %s 2, took 250ms: bad", job));
    ASSERT_CONTAINS(dead, "\n    one\n");
}
END_TEST

static void assert_bodies(const char *expected, const char *arguments)
{
    const char *script =
        scratch_printf("mqctl history %s | sed 's/.*: //' | tr -d '\\n'", arguments);

    ck_assert_str_eq(process_output(PROCESS_RUN(SHELL(script))), expected);
}

START_TEST(times_reach_back_and_loopers_are_merged)
{
    struct peer *peer = start_at_noon();

    for (int i = 0; i < 5; i++) { /* at 12:00, 20:00, 04:00, 12:00 and 20:00 */
        OK(peer, "{'op':'post','to':'%s/t','body':%d}", i % 2 ? "sms" : "mail", i);
        ADVANCE(peer, i < 4 ? 8 * HOUR_MS : HOUR_MS);
    }
    assert_bodies("01234", "");
    assert_bodies("024", "mail");
    assert_bodies("34", "--limit 2");
    assert_bodies("34", "--since 9h");
    assert_bodies("012", "--until '10h ago'");
    assert_bodies("4", "--since 18:00");
    assert_bodies("2", "--since 22:00 --until 06:00");
    assert_bodies("234", "--since Today");
    assert_bodies("01", "--since yesterday --until yesterday");
    assert_bodies("123", "--since 'yesterday 18:00' --until 'today 13:00'");
    assert_bodies("01", "--until 2100-01-01");
    assert_bodies("1", "--since '2100-01-01 13:00' --until 2100-01-01T23:00:00Z");
    FAILS(2, "a duration such as", "history", "--since", "lately");
    FAILS(2, "later than", "history", "--since", "1h", "--until", "2h");
}
END_TEST

START_TEST(it_says_when_there_is_more_or_no_history)
{
    struct peer *peer = start_at_noon();

    for (int i = 0; i <= 100; i++)
        OK(peer, "{'op':'post','to':'mail/t','body':%d}", i);
    FAILS(0, "the newest 100", "history", "mail");
    ASSERT_CONTAINS(OUTPUT("history", "mail", "--since", "1h"), ": 0\n");
    ASSERT_MATCH(match_parse(OUTPUT("history", "--json", "--limit", "1")),
                 "{'kind':'post','body':100}");
    FAILS(0, "mqctl create main --history", "history", "main/t");
    ck_assert_str_eq(process_errors(ENDS(0, PROCESS_START(MQCTL("history", "sms")))), "");
}
END_TEST

TEST_SUITE("mqctl history", it_tells_a_jobs_story_with_durations_and_details,
           times_reach_back_and_loopers_are_merged, it_says_when_there_is_more_or_no_history)
