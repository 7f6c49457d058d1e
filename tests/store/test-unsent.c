/* What becomes of messages whose plain copies are still in the daemon when it ends. */
#include <signal.h>
#include <sys/socket.h>

#include "helpers.h"

/* Of the size of post_burst()'s, this many are more than a socket and a backlog take together. */
#define BURST 1500
/* More than a socket takes. */
#define LARGE 900000

static struct daemon *start(void)
{
    return rig_start("[daemon]\nstop_grace = 0\n");
}

static struct peer *subscriber(struct daemon *mqd, const char *to)
{
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'subscribe','to':'%s'}", to);
    return peer;
}

static void post_burst(struct peer *peer, const char *fields)
{
    post_many(peer, BURST,
              scratch_printf("'to':'q/t',%s'body':['%s',%%d]", fields, scratch_repeat("x", 700)));
    await_disk(peer);
}

/* Returns how many whole messages of the burst a stopped daemon had sent. */
static int count_sent(struct peer *peer)
{
    int count = 0;

    for (ssize_t size = 1; size > 0;) {
        char *room = buffer_reserve(&peer->input, MIB);
        size = recv(peer->fd, room, MIB, 0);
        buffer_commit(&peer->input, room + MAX(size, 0));
    }
    struct span rest = buffer_span(&peer->input);
    for (struct span line; line = span_split(&rest, '\n'), rest.data;)
        count += span_starts_with(line, SPAN("{\"event\":\"message\""));
    return count;
}

static void expect_rest(struct daemon *mqd, int first)
{
    struct peer *peer = subscriber(mqd, "q");

    ck_assert_int_gt(first, 0);
    ck_assert_int_lt(first, BURST);
    for (int i = first; i < BURST; i++)
        ASSERT_CONTAINS(peer_line(peer), scratch_printf("x\",%d]}", i));
    NO_EVENT(peer);
}

START_TEST(what_a_lone_subscriber_was_not_sent_is_kept_in_order)
{
    for (const char *const *fields = STRINGS("", "'durable':true,", "'at':1,", "'ttl':1e9,");
         *fields; fields++) {
        struct daemon *mqd = start();
        struct peer *slow = subscriber(mqd, "q");

        post_burst(peer_connect(mqd), *fields);
        daemon_restart(mqd);
        expect_rest(mqd, count_sent(slow));
        ck_assert_int_eq(count_of(restart(mqd), "q", "pending"), 0);
        daemon_stop(mqd);
    }
}
END_TEST

/* Replies that wait for the disk stand between its messages. */
START_TEST(a_subscriber_that_posts_to_itself_gets_nothing_twice)
{
    struct daemon *mqd = start();
    struct peer *slow = subscriber(mqd, "q"), *peer = peer_connect(mqd);

    post_many(slow, 100, "'to':'q/t','durable':true,'body':'%0700d'");
    WAIT_UNTIL(count_of(peer, "q", "delivered") == 100);
    post_burst(peer, "");
    daemon_restart(mqd);
    expect_rest(mqd, count_sent(slow) - 100);
}
END_TEST

START_TEST(only_what_none_of_its_subscribers_was_sent_is_kept)
{
    for (const char *const *fields = STRINGS("", "'durable':true,"); *fields; fields++) {
        struct daemon *mqd = start();
        struct peer *slow = subscriber(mqd, "q"), *quicker = subscriber(mqd, "q/*");
        struct peer *peer = peer_connect(mqd);

        post_burst(peer, *fields);
        for (int i = 0; i < 400; i++)
            peer_line(quicker);
        OK(peer, "{'op':'sync'}");
        daemon_restart(mqd);
        const int sent = 400 + count_sent(quicker);
        ck_assert_int_lt(count_sent(slow), sent);
        expect_rest(mqd, sent);
        daemon_stop(mqd);
    }
}
END_TEST

START_TEST(what_a_group_has_finished_stays_finished_beside_a_stalled_subscriber)
{
    for (int kind = 0; kind < 3; kind++) {
        struct daemon *mqd = start();
        struct peer *peer = peer_connect(mqd);

        subscriber(mqd, "q");
        OK(peer, "{'op':'subscribe','to':'q','group':'g'}");
        OK(peer, "{'op':'post','to':'q/t','durable':%s,'body':'%s'}", kind ? "true" : "false",
           scratch_repeat("x", LARGE));
        OK(peer, "{'op':'ack','lease':%lld}", INT_OF(EVENT(peer, "{}"), "lease"));
        await_disk(peer);
        ck_assert_int_eq(count_of(kind == 2 ? crash(mqd) : restart(mqd), "q", "bytes"), 0);
        daemon_stop(mqd);
    }
}
END_TEST

START_TEST(an_unsent_message_keeps_its_terms)
{
    struct daemon *mqd = start();
    struct peer *peer = peer_connect(mqd);

    subscriber(mqd, "q");
    post_many(peer, 1, "'to':'q/t','tag':'half','body':'%0250000d'");
    OK(peer, "{'op':'post','to':'q/t','tag':'brief','ttl':1e6}");
    OK(peer, "{'op':'post','to':'q/\\\"é','what':7,'key':'k','async':true,'body':'old'}");
    OK(peer, "{'op':'post','to':'q/\\\"é','key':'k','delay':1e9,'body':'new'}");
    OK(peer, "{'op':'post','to':'q/t','key':'r','every':1e9,'delay':0,'body':'tick'}");
    OK(peer, "{'op':'post','to':'q/t'}");
    ck_assert_int_eq(count_of(peer, "q", "delivered"), 5);

    ADVANCE(peer = restart(mqd), 1e6);
    OK(peer, "{'op':'subscribe','to':'q'}");
    EVENT(peer, "{'tag':'half'}");
    EVENT(peer, "{'to':'q/\\\"é','what':7,'key':'k','async':true,'body':'old'}");
    EVENT(peer, "{'body':'tick'}");
    ck_assert(!cJSON_HasObjectItem(EVENT(peer, "{'to':'q/t'}"), "body"));
    NO_EVENT(peer);
    ck_assert_int_eq(count_of(peer, "q", "pending"), 2);
}
END_TEST

START_TEST(a_subscriber_that_dies_during_the_stop_takes_nothing_with_it)
{
    struct daemon *mqd = rig_start("[daemon]\nstop_grace = 1min\n");
    struct peer *slow = subscriber(mqd, "q");

    OK(peer_connect(mqd), "{'op':'post','to':'q/t','body':'%s'}", scratch_repeat("x", LARGE));
    process_signal(mqd->process, SIGTERM);
    daemon_await_log(mqd, "stopping");
    peer_close(slow);
    ck_assert_int_eq(process_wait(mqd->process), 0);
    ck_assert_int_eq(count_of(restart(mqd), "q", "pending"), 1);
}
END_TEST

START_TEST(without_a_store_the_stop_says_what_was_not_sent)
{
    struct daemon *mqd = DAEMON_START(.config = "[daemon]\nstop_grace = 0\n");

    subscriber(mqd, "q");
    OK(peer_connect(mqd), "{'op':'post','to':'q/t','body':'%s'}", scratch_repeat("x", LARGE));
    daemon_stop(mqd);
    ASSERT_CONTAINS(daemon_log(mqd), "dropping 1 messages that slow subscribers had not been sent");
}
END_TEST

TEST_SUITE("unsent", what_a_lone_subscriber_was_not_sent_is_kept_in_order,
           a_subscriber_that_posts_to_itself_gets_nothing_twice,
           only_what_none_of_its_subscribers_was_sent_is_kept,
           what_a_group_has_finished_stays_finished_beside_a_stalled_subscriber,
           an_unsent_message_keeps_its_terms,
           a_subscriber_that_dies_during_the_stop_takes_nothing_with_it,
           without_a_store_the_stop_says_what_was_not_sent)
