/* Order and limits in a group: priorities, lanes, rates and exclusive keys. */
#include "wire/wire.h"

static struct peer *restart(struct peer *peer, bool crash)
{
    struct daemon *daemon = (struct daemon *)peer->daemon;

    if (crash)
        daemon_kill(daemon);
    daemon_restart(daemon);
    return peer_connect(daemon);
}

static void work_through(struct peer *worker, const char *list)
{
    const cJSON *body, *bodies = match_parse(scratch_printf("[%s]", list));

    cJSON_ArrayForEach(body, bodies)
        ACK(worker, LEASE(worker, "'body':%s", match_show(body)));
    NO_EVENT(worker);
}

START_TEST(bad_values_and_pairs_are_named_and_make_nothing)
{
    static const char *const posts[][2] = {
        { "'priority':128", "priority" },
        { "'exclusive':true", "key" },
        { "'key':'k','unique':1,'max_delay':1", "max_delay" },
        { "'tag':'t','after_tag':'t'", "after_tag" },
        { "'key':'k','if_pending':'declare'", "every" },
        { "'retain':true,'volatile':true", "volatile" },
        { "'on_close':'explode'", "remove" },
        { "'on_close':'post','notify':true", "notify" },
        { "'memo':'acked'", "memo" },
    };
    struct peer *peer = start();

    for (size_t i = 0; i < ARRAY_LEN(posts); i++)
        DONT(peer, "bad_request", posts[i][1], "post", "'to':'a/b',%s", posts[i][0]);
    DONT(peer, "bad_request", "jitter", "subscribe", "'to':'a','group':'g','jitter':1.0001");
    DONT(peer, "bad_request", "rate", "subscribe", "'to':'a','group':'g','rate':1000001");
    DONT(peer, "bad_request", "per", "subscribe", "'to':'a','group':'g','per':0");
    DONT(peer, "bad_request", "group", "subscribe", "'to':'a','max_per_topic':1");
    DONT(peer, "bad_request", "delay", "reschedule", "'to':'a','all':true");
    DONT(peer, "not_found", "looper", "status", "'looper':'a'");
}
END_TEST

START_TEST(priorities_order_a_backlog_that_came_before_the_group)
{
    struct peer *peer = start();

    POST_MANY(peer, 6, "'to':'a/%d','priority':%d,'body':%d", i % 2, i % 3 - 1, i);
    POST(peer, "'to':'a/0','priority':-128,'front':true,'body':6");
    SUBSCRIBE(peer, "'to':'a','group':'g'");
    work_through(peer, "6,2,5,1,4,0,3");
}
END_TEST

START_TEST(a_change_of_max_per_topic_applies_to_the_copies_that_are_there)
{
    struct peer *peer = start(), *worker = another(peer);

    SUBSCRIBE(worker, "'to':'a','group':'g','count':1");
    POST_MANY(peer, 5, "'to':'a/%d','body':%d", i / 3, i);
    const long long first = LEASE(worker, "'body':0");
    SUBSCRIBE(peer, "'to':'a','group':'g','window':9,'max_per_topic':1");
    work_through(peer, "3,4");
    ASSERT_MATCH(nth(DO(peer, "dump", "'looper':'a'"), "copies", 1),
                 "{'limited_by':'max_per_topic'}");
    DO(worker, "nack", "'lease':%lld", first);
    NO_EVENT(peer);
    SUBSCRIBE(worker, "'to':'a','group':'g','max_per_topic':0");
    STATUS(peer, "a", "'leased':2,'queued':1");
}
END_TEST

START_TEST(a_job_keeps_its_topics_slot_over_a_stop_and_a_crash)
{
    struct peer *peer = start_stored(NULL);

    SUBSCRIBE(peer, "'to':'a','group':'g','max_per_topic':1,'count':1");
    POST(peer, "'to':'a/b','durable':true,'body':1");
    DO(peer, "nack", "'lease':%lld,'release':true", LEASE(peer, "'body':1"));
    POST(peer, "'to':'a/b','durable':true,'front':true,'body':2");
    peer = restart(peer, false);
    SUBSCRIBE(peer, "'to':'a','group':'g','window':9");
    DO(peer, "nack", "'lease':%lld,'delay':60000", LEASE(peer, "'body':1"));
    POST(peer, "'to':'a/b','durable':true,'body':3");
    peer = restart(peer, true);
    SUBSCRIBE(peer, "'to':'a','group':'g','window':9");
    NO_EVENT(peer);
    DO(peer, "reschedule", "'to':'a','all':true,'delay':0");
    work_through(peer, "1,2,3");
}
END_TEST

START_TEST(a_rate_is_exact_and_holds_over_a_stop)
{
    struct peer *peer = start_stored(NULL);

    SUBSCRIBE(peer, "'to':'a','group':'g','rate':2,'per':3600000");
    POST_MANY(peer, 5, "'to':'a/b','body':%d", i);
    work_through(peer, "0,1");
    peer = restart(peer, false);
    SUBSCRIBE(peer, "'to':'a','group':'g','rate':2");
    NO_EVENT(peer);
    ADVANCE(peer, 3600001);
    work_through(peer, "2,3");
    ASSERT_MATCH(nth(DO(peer, "dump", "'looper':'a'"), "copies", 0), "{'limited_by':'rate'}");
    ADVANCE(peer, 3599999);
    NO_EVENT(peer);
    ADVANCE(peer, 1);
    work_through(peer, "4");
}
END_TEST

START_TEST(retried_exclusive_jobs_run_one_at_a_time)
{
    struct peer *peer = start();

    SUBSCRIBE(peer, "'to':'a','group':'g','window':9,'max_attempts':1");
    for (int i = 0; i < 3; i++) {
        POST(peer, "'to':'a/b','key':'k','exclusive':true,'body':%d", i);
        DO(peer, "nack", "'lease':%lld", LEASE(peer, "'body':%d", i));
    }
    DO(peer, "retry", "'to':'a'");
    for (int i = 0; i < 3; i++) {
        const long long lease = LEASE(peer, "'body':%d", i);
        NO_EVENT(peer);
        ACK(peer, lease);
    }
}
END_TEST

START_TEST(a_post_sent_again_runs_once_whatever_happened_between)
{
    static const char post[] = "'to':'a/b','key':'k','unique':3600000,'durable':true";
    struct peer *peer = start_stored(NULL);
    const long long msg = POST(peer, "%s", post);

    for (int round = 0; round < 4; round++) {
        if (round == 2) {
            SUBSCRIBE(peer, "'to':'a','group':'g'");
            ACK(peer, LEASE(peer, "'msg':%lld", msg));
        }
        POST(peer, "'to':'other/b','durable':true");
        peer = restart(peer, round % 2 == 0);
        ASSERT_MATCH(DO(peer, "post", "%s", post), "{'existed':true,'msg':%lld}", msg);
    }
    STATUS(peer, "a", "'messages':0,'remembered':1");
    ASSERT_MATCH(DO(peer, "remove", "'to':'a','key':'k'"), "{'removed':0}");
    peer = restart(peer, true);
    ASSERT_MATCH(DO(peer, "post", "%s", post), "{'existed':null}");
}
END_TEST

START_TEST(what_is_remembered_is_small_and_ends_on_time)
{
    struct peer *peer = start();

    SUBSCRIBE(peer, "'to':'a','count':1000");
    const long long before = statistic(peer, "memory");
    POST_MANY(peer, 1000, "'to':'a/b','key':'%04d','unique':100", i);
    STATUS(peer, "a", "'messages':0,'remembered':1000");
    const long long during = statistic(peer, "memory");
    ADVANCE(peer, 99);
    STATUS(peer, "a", "'remembered':1000");
    ADVANCE(peer, 1);
    STATUS(peer, "a", "'remembered':0");
    ck_assert_int_gt(during, before);
    ck_assert_int_le(during - statistic(peer, "memory"), 1000LL * (100 + 3 + 4) + 16384);
}
END_TEST

START_TEST(a_chain_stops_at_a_link_that_expires)
{
    struct peer *peer = start();

    POST(peer, "'to':'a/first','tag':'1'");
    const long long second =
        POST(peer, "'to':'a/b','after_tag':'1','tag':'2','ttl':100,'notify':true");
    const long long third = POST(peer, "'to':'a/b','after_tag':'2','tag':'3','notify':true");
    const long long fourth = POST(peer, "'to':'a/b','after_tag':'3','notify':true");
    SUBSCRIBE(peer, "'to':'a/b'");
    ADVANCE(peer, 100);
    DONE(peer, second, "expired");
    DONE(peer, third, "dropped");
    DONE(peer, fourth, "dropped");
    NO_EVENT(peer);
}
END_TEST

START_TEST(new_times_survive_a_crash)
{
    struct peer *peer = start_stored(NULL);

    POST(peer, "'to':'a/part','tag':'t','durable':true");
    const long long released = POST(peer, "'to':'a/whole','after_tag':'t','durable':true");
    const long long moved = POST(peer, "'to':'a/moved','at':1,'durable':true");
    const long long now = ADVANCE(peer, 1);
    DO(peer, "remove", "'to':'a','tag':'t'");
    DO(peer, "reschedule", "'to':'a','msg':%lld,'at':%lld", moved, now + 3600000);
    peer = restart(peer, true);
    ASSERT_MATCH(DO(peer, "dump", "'looper':'a'"),
                 "{'queue':[{'msg':%lld,'when':%lld,'state':'waiting'},{'msg':%lld,'when':%lld,'"
                 "state':'future'}]}",
                 released, now, moved, now + 3600000);
}
END_TEST

START_TEST(a_quitting_looper_refuses_to_put_a_message_off)
{
    struct peer *peer = start();

    POST(peer, "'to':'a/b'");
    DO(peer, "quit", "'looper':'a','safe':true");
    DONT(peer, "quitting", "quit", "reschedule", "'to':'a','all':true,'delay':1");
    STATUS(peer, "a", "'waiting':1");
}
END_TEST

START_TEST(reschedule_moves_each_of_very_many_once)
{
    struct peer *peer = start();

    POST_MANY(peer, 9000, "'to':'a/%d','tag':'t','what':%d,'key':'k%d','delay':5", i % 40, i % 2,
              i / 40);
    ASSERT_MATCH(DO(peer, "reschedule", "'to':'a','all':true,'delay':50"), "{'moved':9000}");
    ASSERT_MATCH(DO(peer, "reschedule", "'to':'a','tag':'t','delay':60"), "{'moved':9000}");
    ASSERT_MATCH(DO(peer, "reschedule", "'to':'a','what':0,'delay':70"), "{'moved':4500}");
    for (int i = 0; i < 2; i++)
        ASSERT_MATCH(DO(peer, "reschedule", "'to':'a','key':'k7','delay':70"), "{'moved':40}");
    ADVANCE(peer, 60);
    STATUS(peer, "a", "'waiting':4480,'pending':9000");
}
END_TEST

START_TEST(a_failures_detail_keeps_its_end_and_outlasts_a_crash)
{
    struct peer *peer = start_stored(NULL);
    const char *detail =
        scratch_printf("%0903d\xe2\x82\xac%04094d", 0, 0); /* cut in the euro sign */

    SUBSCRIBE(peer, "'to':'a','group':'g'");
    POST(peer, "'to':'a/b','durable':true,'notify':true");
    DO(peer, "nack", "'lease':%lld,'dead':true,'reason':'short','detail':'%s'",
       LEASE(peer, "'attempt':1"), detail);
    EVENT(peer, "{'event':'done','reason':'short','detail':null}");
    STATUS(peer, "a", "'acked':0,'failed':1,'died':1");
    const long long now = NOW(peer);
    POST(peer, "'to':'other/b','durable':true");
    peer = restart(peer, true);
    ASSERT_MATCH(DO(peer, "dead", "'to':'a'"),
                 "{'messages':[{'reason':'short','died_at':%lld,'detail':'%s'}]}", now,
                 detail + 906);
}
END_TEST

START_TEST(oldest_is_the_earliest_that_could_run_whatever_its_place)
{
    struct peer *peer = start();
    const long long now = NOW(peer);

    DO(peer, "unsubscribe", "'sub':%lld", SUBSCRIBE(peer, "'to':'a/job','group':'g'"));
    POST(peer, "'to':'a/job','delay':1000");
    STATUS(peer, "a", "'oldest':null");
    POST(peer, "'to':'a/job','priority':-1");
    ADVANCE(peer, 5);
    POST(peer, "'to':'a/job','front':true");
    POST(peer, "'to':'a/job','priority':3");
    POST(peer, "'to':'a/other','at':%lld", now - 7);
    STATUS(peer, "a", "'oldest':%lld", now - 7);
    ASSERT_MATCH(nth(DO(peer, "stats", "'groups':true"), "loopers", 1),
                 "{'groups':[{'oldest':%lld}]}", now);
}
END_TEST

/* Returns how many messages the pages have, and checks that they come in order. */
static int scan_all(struct peer *peer, const char *fields)
{
    long long from = 0, last = 0;
    int count = 0;

    for (;;) {
        const cJSON *message, *page = DO(peer, "scan", "%s,'from':%lld", fields, from);
        cJSON_ArrayForEach(message, LIST_OF(page, "messages")) {
            if (INT_OF(message, "msg") <= last)
                ck_abort_msg("%s is out of order", match_show(message));
            last = INT_OF(message, "msg");
            count++;
        }
        if (match_test(page, "{'next':null}"))
            return count;
        from = INT_OF(page, "next");
    }
}

START_TEST(scan_lists_each_message_once_across_gaps_in_the_ids)
{
    struct peer *peer = start_stored(NULL);

    POST(peer, "'to':'a/early','durable':true");
    peer = restart(peer, true);
    POST_MANY(peer, 33000, "'to':'a/%d','what':%d", i % 7, i % 11000 == 0);
    ck_assert_int_eq(scan_all(peer, "'to':'a','limit':10000"), 33001);
    ck_assert_int_eq(scan_all(peer, "'to':'a','what':1,'limit':2"), 3);
    ck_assert_int_eq(scan_all(peer, "'to':'missing'"), 0);
}
END_TEST

TEST_SUITE("wire/job-controls", bad_values_and_pairs_are_named_and_make_nothing,
           priorities_order_a_backlog_that_came_before_the_group,
           a_change_of_max_per_topic_applies_to_the_copies_that_are_there,
           a_job_keeps_its_topics_slot_over_a_stop_and_a_crash,
           a_rate_is_exact_and_holds_over_a_stop, retried_exclusive_jobs_run_one_at_a_time,
           a_post_sent_again_runs_once_whatever_happened_between,
           what_is_remembered_is_small_and_ends_on_time, a_chain_stops_at_a_link_that_expires,
           new_times_survive_a_crash, reschedule_moves_each_of_very_many_once,
           a_quitting_looper_refuses_to_put_a_message_off,
           a_failures_detail_keeps_its_end_and_outlasts_a_crash,
           oldest_is_the_earliest_that_could_run_whatever_its_place,
           scan_lists_each_message_once_across_gaps_in_the_ids)
