/* The clean stop, without a state directory. */
#include <sys/socket.h>

#include "wire/watch.h"

static struct peer *start_real(const char *config)
{
    return peer_connect(DAEMON_START(.config = config));
}

static void assert_shut_down(struct peer *peer)
{
    EVENT(peer, "{'event':'shutdown'}");
    CLOSED(peer);
    ck_assert_int_eq(process_wait(peer->daemon->process), 0);
}

START_TEST(sigterm_and_sigint_stop_it_cleanly)
{
    static const int signals[] = { SIGTERM, SIGINT };
    for (size_t i = 0; i < ARRAY_LEN(signals); i++) {
        struct peer *peer = start_real("[daemon]\nstop_grace = 1h\n");
        SYNC(peer);
        process_signal(peer->daemon->process, signals[i]);
        assert_shut_down(peer);
        ck_assert_int_eq(access(peer->daemon->socket_path, F_OK), -1);
    }
}
END_TEST

START_TEST(it_hands_out_nothing_new_and_waits_for_leases)
{
    struct peer *peer = start_real("[daemon]\nstop_grace = 1h\n");
    SUBSCRIBE(peer, "'to':'a','group':'g','window':2");
    POST_MANY(peer, 3, "'to':'a/b','body':%d", i);
    long long first = LEASE(peer, "'body':0"), second = LEASE(peer, "'body':1");
    process_signal(peer->daemon->process, SIGTERM);
    daemon_await_log(peer->daemon, "topping");
    ACK(peer, first);
    NO_EVENT(peer);
    ACK(peer, second);
    assert_shut_down(peer);
}
END_TEST

START_TEST(it_waits_for_output_to_be_read)
{
    struct peer *peer = start_real("[daemon]\nstop_grace = 1h\n"), *slow = another(peer);
    const char *body = scratch_repeat("x", 900 * KIB);
    SUBSCRIBE(slow, "'to':'a'");
    POST_MANY(peer, 1, "'to':'a/b','body':'%s'", body);
    process_signal(peer->daemon->process, SIGTERM);
    daemon_await_log(peer->daemon, "topping");
    MESSAGE(slow, "'body':'%s'", body);
    assert_shut_down(slow);
}
END_TEST

/* Returns a subscriber whose socket is full of *@count messages, with none left in the daemon. A
 * socket that @was_behind has had its buffer widened. */
static struct peer *fill_socket(struct peer *peer, bool was_behind, int *count)
{
    struct peer *gauge = another(peer), *full = another(peer);

    if (was_behind) {
        SUBSCRIBE(gauge, "'to':'large'");
        SUBSCRIBE(full, "'to':'large'");
        POST(peer, "'to':'large/b','body':'%s'", scratch_repeat("x", 900 * KIB));
        SYNC(peer);
        MESSAGE(gauge, "'to':'large/b'");
        MESSAGE(full, "'to':'large/b'");
    }
    /* The gauge is one message ahead, so the first that it has no room for fills the other. */
    SUBSCRIBE(gauge, "'to':'a'");
    ck_assert(post_fits(peer, gauge, "a/b", 10 * KIB));
    SUBSCRIBE(full, "'to':'a'");
    for (*count = 1; post_fits(peer, gauge, "a/b", 10 * KIB);)
        ++*count;
    leave(gauge, peer);
    return full;
}

static void read_messages(struct peer *peer, int count)
{
    while (count--)
        MESSAGE(peer, "'to':'a/b'");
}

START_TEST(it_makes_room_for_the_last_line)
{
    int count, buffer;
    struct peer *peer = start_real("[daemon]\nstop_grace = 1h\n");
    ck_assert_int_eq(
        getsockopt(peer->fd, SOL_SOCKET, SO_SNDBUF, &buffer, &(socklen_t){ sizeof(buffer) }), 0);
    NEEDS(buffer <= 256 * 1024, "the usual net.core.wmem_default");
    struct peer *full = fill_socket(peer, false, &count);

    process_signal(peer->daemon->process, SIGTERM);
    assert_shut_down(peer);
    read_messages(full, count);
    assert_shut_down(full);
}
END_TEST

START_TEST(or_waits_for_room_for_it)
{
    for (int hurried = 0; hurried < 2; hurried++) {
        int count;
        struct peer *peer = start_real("[daemon]\nstop_grace = 1h\n");
        struct peer *full = fill_socket(peer, true, &count);

        process_signal(peer->daemon->process, SIGTERM);
        daemon_await_log(peer->daemon, "topping");
        SYNC(peer);
        SYNC(peer);
        read_messages(full, 2); /* room enough, but too little to wake the daemon */
        if (hurried) {
            process_signal(peer->daemon->process, SIGTERM);
            assert_shut_down(peer);
        }
        read_messages(full, count - 2);
        assert_shut_down(full);
        ck_assert_ptr_null(strstr(daemon_log(peer->daemon), "dropping"));
    }
}
END_TEST

/* The grace runs on the real clock, or a daemon on a manual one could never stop. */
START_TEST(it_waits_no_longer_than_the_grace)
{
    for (int manual = 0; manual < 2; manual++) {
        struct peer *peer = peer_connect(
            DAEMON_START(.manual_clock = manual, .config = "[daemon]\nstop_grace = 100ms\n"));
        SUBSCRIBE(another(peer), "'to':'deaf'");
        POST(peer, "'to':'deaf/b','body':'%s'", scratch_repeat("x", 900 * KIB));
        SUBSCRIBE(peer, "'to':'a','group':'g','lease_time':3600000");
        POST(peer, "'to':'a/b'");
        LEASE(peer, "'attempt':1");
        int64_t start_ms = scratch_now_ms();
        process_signal(peer->daemon->process, SIGTERM);
        assert_shut_down(peer);
        ck_assert_int_ge(scratch_now_ms() - start_ms, 100);
    }
}
END_TEST

/* Under the sanitizers this shows that each kind of thing is freed. */
START_TEST(it_stops_with_one_of_everything_in_use)
{
    struct peer *peer = start_with("[daemon]\nstop_grace = 0\n[group c/**]\n");
    struct pipe pipe = pipe_open();
    SUBSCRIBE(peer, "'to':'a/job','group':'g'");
    POST_MANY(peer, 4, "'to':'a/job','notify':true,'ttl':9999");
    DO(peer, "nack", "'lease':%lld,'dead':true,'reason':'why'", LEASE(peer, "'attempt':1"));
    POST(peer, "'to':'a/b','key':'k','every':5");
    POST(peer, "'to':'c/b','at':%lld", NOW(peer) + 5);
    BARRIER(peer, "'looper':'a','detach':true,'timeout':5,'notify':true,'label':'why'");
    IDLE(peer, "'looper':'a'");
    WATCH(peer, pipe.reader, INPUT ",'detach':true,'body':1");
    peer_send_fds(peer, &pipe.reader, 1);
    DO(peer, "pause", "'looper':'a','hold':true");
    DO(peer, "quit", "'looper':'a','safe':true");
    OK(peer, "{'op':'monitor'}");
    peer_write(peer, SPAN("{\"op\":"));

    process_signal(peer->daemon->process, SIGTERM);
    while (!match_test(LINE(peer, "{}"), "{'event':'shutdown'}"))
        continue;
    ck_assert_int_eq(process_wait(peer->daemon->process), 0);
}
END_TEST

START_TEST(without_a_store_it_starts_empty_and_says_so)
{
    struct daemon *mqd = DAEMON_START(.state = false);
    POST(peer_connect(mqd), "'to':'main/b'");
    daemon_restart(mqd);
    daemon_await_log(mqd, "memory");
    struct peer *peer = peer_connect(mqd);
    STATUS(peer, "main", "'pending':0");
}
END_TEST

TEST_SUITE("wire/stop", sigterm_and_sigint_stop_it_cleanly,
           it_hands_out_nothing_new_and_waits_for_leases, it_waits_for_output_to_be_read,
           it_makes_room_for_the_last_line, or_waits_for_room_for_it,
           it_waits_no_longer_than_the_grace, it_stops_with_one_of_everything_in_use,
           without_a_store_it_starts_empty_and_says_so)
