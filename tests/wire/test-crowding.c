/* What one client hoards or leaves unread costs the others nothing. */
#include "wire/users.h"

#define SMALL OPEN_TO_ALL "max_memory = 16M\n"

/* Returns ten segments, each a wildcard if its bit in @stars is set. */
static const char *starred(unsigned stars)
{
    char *segments = scratch_repeat("/x", 10);
    for (int i = 0; i < 10; i++)
        segments[2 * i + 1] = stars >> i & 1 ? '*' : 'x';
    return segments;
}

START_TEST(stuck_subscribers_cost_a_healthy_one_of_their_user_nothing)
{
    struct peer *peer = start_with(SMALL);
    for (int i = 0; i < 10; i++)
        SUBSCRIBE(another(peer), "'to':'a'");
    SUBSCRIBE(peer, "'to':'a'");
    const char *body = scratch_repeat("x", 30 * KIB);
    for (int i = 0; i < 60; i++)
        MESSAGE(peer, "'msg':%lld", POST(peer, "'to':'a/b','body':'%s'", body));
}
END_TEST

START_TEST(a_subscribers_patterns_are_not_charged_to_the_poster)
{
    NEEDS_ROOT();
    struct peer *root = start_with(SMALL);
    struct peer *poster = another_as(root, USER_BIN), *greedy = another_as(root, USER_SYS);
    POST_MANY(poster, 300, "'to':'a/x/x/x/x/x/x/x/x/x/x/%d'", i);
    DO(root, "pause", "'looper':'a'");
    for (unsigned stars = 0; stars < 1024; stars++)
        peer_send(greedy, "{'op':'subscribe','to':'a%s/*'}", starred(stars));
    for (int i = 0; i < 1024; i++)
        REPLY(greedy, "{}");
    POST(poster, "'to':'b/b','body':'%s'", scratch_repeat("x", 100 * KIB));
}
END_TEST

START_TEST(a_repeat_that_always_fails_does_not_fill_the_daemon)
{
    struct peer *peer = start_with(SMALL);
    struct peer *worker = another(peer);
    SUBSCRIBE(worker, "'to':'b','group':'g','max_attempts':1");
    POST(peer, "'to':'b/b','key':'k','every':1,'body':'%s'", scratch_repeat("x", 200 * KIB));
    for (int i = 0; i < 100; i++) {
        ADVANCE(peer, 1);
        DO(worker, "nack", "'lease':%lld", LEASE(worker, "'attempt':1"));
    }
    ck_assert_int_lt(statistic(peer, "memory"), 16 * MIB);
}
END_TEST

START_TEST(long_patterns_stay_within_their_users_share)
{
    struct peer *peer = start_with(SMALL);
    const char *tail = scratch_repeat("/x", 120);
    const cJSON *reply;
    int count = 0;
    while (match_test(reply = CALL(peer, "{'op':'subscribe','to':'a/%d%s'}", count, tail),
                      "{'ok':true}"))
        ck_assert_int_lt(count++, 5000);
    peer_assert_refusal(HERE, reply, "full", "max_memory_per_user");
    ck_assert_int_lt(statistic(peer, "memory"), 9 * MIB);
}
END_TEST

/* Judged by how many posts came before the neighbour's, and not by the clock. */
START_TEST(posts_that_are_dear_to_route_still_take_turns)
{
    struct peer *peer = start(), *neighbour = another(peer);
    for (unsigned stars = 0; stars < 1024; stars++)
        peer_send(peer, "{'op':'subscribe','quiet':true,'to':'a%s/none'}", starred(stars));
    SYNC(peer);
    process_freeze(peer->daemon->process);
    const char *posts = "";
    for (int i = 0; i < 200; i++) /* a topic remembers what it matched, so each is new */
        posts =
            scratch_printf("%s{'op':'post','quiet':true,'to':'a%s/%d'}\n", posts, starred(0), i);
    peer_send(peer, "%s", posts);
    peer_send(neighbour, "{'op':'status','looper':'a'}");
    process_signal(peer->daemon->process, SIGCONT);
    ck_assert_int_lt(INT_OF(REPLY(neighbour, "{'ok':true}"), "posted"), 50);
}
END_TEST

START_TEST(a_subscription_to_many_waiting_topics_takes_turns_and_keeps_the_order)
{
    struct peer *peer = start(), *neighbour = another(peer);
    POST_MANY(peer, 20000, "'to':'a/%d'", i);
    process_freeze(peer->daemon->process);
    peer_send(peer, "{'op':'subscribe','to':'a/*','count':2}");
    peer_send(neighbour, "{'op':'post','to':'a/19999','front':true}\n{'op':'status','looper':'a'}");
    process_signal(peer->daemon->process, SIGCONT);
    REPLY(neighbour, "{'ok':true}");
    REPLY(neighbour, "{'subscribers':0,'delivered':0}");
    REPLY(peer, "{'ok':true}");
    MESSAGE(peer, "'to':'a/19999'");
    MESSAGE(peer, "'to':'a/0'");
}
END_TEST

START_TEST(a_dump_that_is_dear_to_write_is_cut_short)
{
    struct peer *peer = start(), *stuck = another(peer);
    for (unsigned stars = 0; stars < 1024; stars++)
        peer_send(stuck, "{'op':'subscribe','quiet':true,'to':'a%s'}", starred(stars));
    SYNC(stuck);
    POST_MANY(peer, 1000, "'to':'a%s','what':%d", starred(0), i);
    const cJSON *reply = CALL(peer, "{'op':'dump','looper':'a','limit':2000}");
    ck_assert(match_test(reply, "{'more':true}"));
    const cJSON *queue = cJSON_GetObjectItem(reply, "queue");
    ck_assert_int_gt(cJSON_GetArraySize(queue), 100);
    ck_assert_int_eq(INT_OF(queue->child, "takers"), 1024);
}
END_TEST

/* `stats` does not wait, and so shows that others are served meanwhile. */
START_TEST(a_worker_with_many_leases_leaves_in_turns_and_is_found_gone)
{
    struct peer *peer = start(), *worker = another(peer), *neighbour = another(peer);
    SUBSCRIBE(worker, "'to':'a','group':'g','window':10000");
    POST_MANY(worker, 10000, "'to':'a/b'");
    process_freeze(peer->daemon->process);
    peer_close(worker);
    peer_send(neighbour, "{'op':'stats'}");
    peer_send(peer, "{'op':'remove','to':'a/b','all':true}");
    process_signal(peer->daemon->process, SIGCONT);
    REPLY(peer, "{'removed':10000,'leased':0}");
    const cJSON *stats = REPLY(neighbour, "{'clients':2}"), *looper;
    long long leased = 0;
    cJSON_ArrayForEach(looper, cJSON_GetObjectItem(stats, "loopers"))
        leased += INT_OF(looper, "leased");
    ck_assert_int_gt(leased, 0);
}
END_TEST

TEST_SUITE("wire/crowding", stuck_subscribers_cost_a_healthy_one_of_their_user_nothing,
           a_subscribers_patterns_are_not_charged_to_the_poster,
           a_repeat_that_always_fails_does_not_fill_the_daemon,
           long_patterns_stay_within_their_users_share,
           posts_that_are_dear_to_route_still_take_turns,
           a_subscription_to_many_waiting_topics_takes_turns_and_keeps_the_order,
           a_dump_that_is_dear_to_write_is_cut_short,
           a_worker_with_many_leases_leaves_in_turns_and_is_found_gone)
