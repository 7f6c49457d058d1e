/* Addresses, order, subscriptions, `remove`, `has` and `sync`. */
#include "wire/wire.h"

START_TEST(a_message_carries_only_what_differs_from_the_default)
{
    struct peer *peer = start();
    long long now = NOW(peer), sub = SUBSCRIBE(peer, "'to':'a'");
    long long msg = POST(peer, "'to':'a/b','what':0,'async':false");
    const cJSON *event = MESSAGE(peer, "'sub':%lld,'msg':%lld,'to':'a/b','when':%lld,'uid':%u", sub,
                                 msg, now, geteuid());
    ck_assert_int_eq(cJSON_GetArraySize(event), 6);
    POST(peer, "'to':'a/b','what':-3,'tag':'t','key':'k','async':true,'body':{'n':[1]}");
    MESSAGE(peer, "'what':-3,'tag':'t','key':'k','async':true,'body':{'n':[1]}");
}
END_TEST

/* The daemon keeps the text of the last address and time. */
START_TEST(each_event_has_its_own_address_and_time)
{
    struct peer *peer = start();
    long long now = NOW(peer);
    SUBSCRIBE(peer, "'to':'a'");
    for (int size = 1; size < 80; size++) {
        for (int at = 0; at < size; at += size / 2 + 1) {
            char *name = scratch_printf("%s", scratch_repeat("x", size));
            name[at] = 'y';
            long long msg = POST(peer, "'to':'a/%s'", name);
            MESSAGE(peer, "'msg':%lld,'to':'a/%s','when':%lld", msg, name, now);
        }
    }
    for (int quarters = 0; quarters < 9; quarters++) {
        POST(peer, "'to':'a/b'");
        MESSAGE(peer, "'when':%lld", now + quarters / 4);
        DO(peer, "clock", "'advance':0.25");
    }
}
END_TEST

START_TEST(patterns_match_by_segment)
{
    static const char *const addresses[] = { "a/b",   "a/B",     "a/bc", "a/b/c",
                                             "a/x/c", "a/b/c/d", "ab/b" };
    static const struct {
        const char *pattern, *bodies;
    } cases[] = {
        { "a", "0,1,2,3,4,5" }, { "a/**", "0,1,2,3,4,5" }, { "a/b", "0" },      { "a/*", "0,1,2" },
        { "a/b/**", "3,5" },    { "a/*/c", "3,4" },        { "a/*/*/**", "5" }, { "A", "" },
    };
    struct peer *peer = start(), *subscribers[ARRAY_LEN(cases)];
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        subscribers[i] = another(peer);
        SUBSCRIBE(subscribers[i], "'to':'%s'", cases[i].pattern);
    }
    for (size_t i = 0; i < ARRAY_LEN(addresses); i++)
        POST(peer, "'to':'%s','body':%zu", addresses[i], i);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        BODIES(subscribers[i], cases[i].bodies);
}
END_TEST

START_TEST(order_is_by_time_then_posting_with_front_first)
{
    struct peer *peer = start();
    long long now = NOW(peer);
    DO(peer, "pause", "'looper':'a'");
    SUBSCRIBE(peer, "'to':'a'");
    POST(peer, "'to':'a/x','delay':20,'body':7");
    POST(peer, "'to':'a/y','delay':10,'body':4");
    POST(peer, "'to':'a/x','at':%lld,'body':5", now + 10);
    POST(peer, "'to':'a/z','delay':10,'async':true,'body':6");
    ASSERT_MATCH(DO(peer, "post", "'to':'a/y','front':true,'body':2"), "{'when':%lld}", now);
    POST(peer, "'to':'a/x','at':1,'body':3");
    ADVANCE(peer, 20);
    POST(peer, "'to':'a/z','front':true,'body':1");
    DO(peer, "resume", "'looper':'a'");
    BODIES(peer, "1,2,3,4,5,6,7");
}
END_TEST

START_TEST(messages_wait_in_order_for_a_subscriber)
{
    struct peer *peer = start();
    POST_MANY(peer, 6, "'to':'a/%d','body':%d", i % 3, i);
    POST(peer, "'to':'a/2','front':true,'body':-1");
    STATUS(peer, "a", "'pending':7,'waiting':7");
    long long sub = SUBSCRIBE(peer, "'to':'a/1'");
    BODIES(peer, "1,4");
    DO(peer, "unsubscribe", "'sub':%lld", sub);
    SUBSCRIBE(peer, "'to':'a'");
    BODIES(peer, "-1,0,2,3,5");
}
END_TEST

START_TEST(every_matching_subscription_gets_one_copy)
{
    struct peer *peer = start(), *other = another(peer);
    long long first = SUBSCRIBE(peer, "'to':'a/b'"), second = SUBSCRIBE(peer, "'to':'a/*'");
    SUBSCRIBE(other, "'to':'a'");
    long long msg = POST(peer, "'to':'a/b','body':1");
    long long one = INT_OF(MESSAGE(peer, "'msg':%lld", msg), "sub");
    MESSAGE(peer, "'msg':%lld,'sub':%lld", msg, one == first ? second : first);
    NO_EVENT(peer);
    BODIES(other, "1");
}
END_TEST

START_TEST(count_takes_exactly_that_many)
{
    struct peer *peer = start();
    POST_MANY(peer, 5, "'to':'a/b','body':%d", i);
    long long sub = SUBSCRIBE(peer, "'to':'a','count':2");
    BODIES(peer, "0,1");
    DONT(peer, "not_found", "", "unsubscribe", "'sub':%lld", sub);
    STATUS(peer, "a", "'pending':3,'subscribers':0");
}
END_TEST

START_TEST(a_subscription_ends_by_request_or_with_its_connection)
{
    struct peer *peer = start(), *other = another(peer);
    long long sub = SUBSCRIBE(peer, "'to':'a'");
    SUBSCRIBE(other, "'to':'a'");
    DONT(other, "not_found", "", "unsubscribe", "'sub':%lld", sub);
    DO(peer, "unsubscribe", "'sub':%lld", sub);
    leave(other, peer);
    POST(peer, "'to':'a/b'");
    NO_EVENT(peer);
    STATUS(peer, "a", "'waiting':1,'subscribers':0");
}
END_TEST

START_TEST(selectors_narrow_remove_and_has)
{
    static const struct {
        const char *fields;
        int removed;
        const char *left;
    } cases[] = {
        { "'to':'a','all':true", 4, "" },
        { "'to':'a/x','all':true", 2, "3,4" },
        { "'to':'a/*','what':7", 2, "2,4" },
        { "'to':'a','what':0", 1, "1,3,4" },
        { "'to':'a','tag':'t'", 2, "3,4" },
        { "'to':'a','tag':'t','what':7", 1, "2,3,4" },
        { "'to':'a','tag':'t','all':true", 2, "3,4" },
        { "'to':'a','key':'k'", 2, "1,3" },
        { "'to':'a/y/z','key':'k'", 1, "1,2,3" },
        { "'to':'a/y','key':'k'", 0, "1,2,3,4" },
    };
    struct peer *peer = start();
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        POST(peer, "'to':'a/x','what':7,'tag':'t','body':1");
        POST(peer, "'to':'a/x','tag':'t','key':'k','delay':1,'body':2");
        POST(peer, "'to':'a/y','what':7,'async':true,'delay':2,'body':3");
        POST(peer, "'to':'a/y/z','what':8,'key':'k','at':%lld,'body':4", NOW(peer) + 3);
        const char *fields = cases[i].fields;
        ASSERT_MATCH(DO(peer, "has", "%s", fields), "{'found':%s}",
                     cases[i].removed ? "true" : "false");
        ASSERT_MATCH(DO(peer, "remove", "%s", fields), "{'removed':%d,'leased':0}",
                     cases[i].removed);
        ASSERT_MATCH(DO(peer, "has", "%s", fields), "{'found':false}");
        long long sub = SUBSCRIBE(peer, "'to':'a'");
        ADVANCE(peer, 3);
        BODIES(peer, cases[i].left);
        DO(peer, "unsubscribe", "'sub':%lld", sub);
    }
}
END_TEST

START_TEST(an_id_selects_only_within_the_pattern)
{
    struct peer *peer = start();
    long long msg = POST(peer, "'to':'a/x'");
    POST(peer, "'to':'a/x'");
    POST(peer, "'to':'b/x'");
    ASSERT_MATCH(DO(peer, "remove", "'to':'b','msg':%lld", msg), "{'removed':0}");
    ASSERT_MATCH(DO(peer, "remove", "'to':'a/y','msg':%lld", msg), "{'removed':0}");
    ASSERT_MATCH(DO(peer, "remove", "'to':'a','msg':%lld,'what':1", msg), "{'removed':0}");
    ASSERT_MATCH(DO(peer, "remove", "'to':'a','msg':%lld", msg), "{'removed':1}");
    ASSERT_MATCH(DO(peer, "has", "'to':'a'"), "{'found':true}");
}
END_TEST

START_TEST(a_missing_looper_has_no_messages)
{
    struct peer *peer = start();
    ASSERT_MATCH(DO(peer, "has", "'to':'a'"), "{'found':false}");
    ASSERT_MATCH(DO(peer, "remove", "'to':'a','all':true"), "{'removed':0,'leased':0}");
    DONT(peer, "not_found", "", "status", "'looper':'a'");
}
END_TEST

START_TEST(a_large_remove_takes_what_was_there_and_no_more)
{
    struct peer *peer = start();
    POST_MANY(peer, 20000, "'to':'a/%d','delay':%d,'what':%d", i % 100, i % 7, i % 2);
    peer_send(peer, "{'op':'remove','to':'a','what':1}\n{'op':'post','to':'a/1','what':1}");
    REPLY(peer, "{'removed':10000}");
    REPLY(peer, "{'ok':true}");
    STATUS(peer, "a", "'pending':10001");
}
END_TEST

START_TEST(sync_follows_its_events_and_holds_later_requests)
{
    struct peer *peer = start();
    POST_MANY(peer, 1500, "'to':'a/b'");
    peer_send(peer, "{'op':'idle','looper':'a','quiet':true}\n"
                    "{'op':'subscribe','to':'a','quiet':true}\n"
                    "{'op':'sync','id':1}\n"
                    "{'op':'has','to':'a','id':2}");
    for (int i = 0; i < 1500; i++)
        LINE(peer, "{'event':'message'}");
    LINE(peer, "{'event':'idle'}");
    LINE(peer, "{'id':1}");
    LINE(peer, "{'id':2,'found':false}");
}
END_TEST

START_TEST(a_burst_falling_due_together_keeps_its_order)
{
    struct peer *peer = start();
    SUBSCRIBE(peer, "'to':'a'");
    POST_MANY(peer, 20000, "'to':'a/%d','delay':%d,'body':%d", i % 50, 20000 - i, 19999 - i);
    DO(peer, "clock", "'advance':20000");
    for (int i = 0; i < 20000; i++)
        ASSERT_ENDS(peer_line(peer), scratch_printf("\"body\":%d}", i));
    NO_EVENT(peer);
    STATUS(peer, "a", "'pending':0,'bytes':0,'delivered':20000");
}
END_TEST

TEST_SUITE("wire/delivery", a_message_carries_only_what_differs_from_the_default,
           each_event_has_its_own_address_and_time, patterns_match_by_segment,
           order_is_by_time_then_posting_with_front_first, messages_wait_in_order_for_a_subscriber,
           every_matching_subscription_gets_one_copy, count_takes_exactly_that_many,
           a_subscription_ends_by_request_or_with_its_connection, selectors_narrow_remove_and_has,
           an_id_selects_only_within_the_pattern, a_missing_looper_has_no_messages,
           a_large_remove_takes_what_was_there_and_no_more,
           sync_follows_its_events_and_holds_later_requests,
           a_burst_falling_due_together_keeps_its_order)
