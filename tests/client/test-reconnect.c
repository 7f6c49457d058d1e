/* MQD_RECONNECT, across real stops and crashes of the daemon. */
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "client/helpers.h"

#define NUMBER_OF(mq, ...) mqd_event_request(LIB_OK(mq, __VA_ARGS__))

static void crash(struct daemon *daemon)
{
    daemon_kill(daemon);
    daemon_restart(daemon);
}

static int64_t add_watch(struct mqd *mq, bool detach, int64_t *id)
{
    int fd = eventfd(0, EFD_CLOEXEC);

    lib_begin(mq, "{'op':'watch','to':'a/b','events':['input']}");
    mqd_add_bool(mq, "detach", detach);
    mqd_add_fd(mq, fd);
    close(fd);
    const struct mqd_event *reply = lib_called(HERE, mq);
    *id = mqd_get_int(reply, "watch");
    return mqd_event_request(reply);
}

START_TEST(subscriptions_and_monitors_are_renewed)
{
    struct daemon *daemon = DAEMON_START(0);
    struct mqd *mq = lib_open(daemon, MQD_RECONNECT);
    int64_t counted = NUMBER_OF(mq, "{'op':'subscribe','to':'a/b','count':2}");
    int64_t monitor = NUMBER_OF(mq, "{'op':'monitor','to':'m'}");

    ck_assert_int_eq(mqd_post(mq, "a/b", "1", 0), 0);
    LIB_NEXT(mq, MQD_MESSAGE, counted, "{'body':1}");
    daemon_restart(daemon);
    LIB_NEXT(mq, MQD_SHUTDOWN, 0, "{}");
    LIB_NEXT(mq, MQD_DISCONNECTED, 0, "{'detail':'the daemon has stopped','unconfirmed':0}");
    LIB_NEXT(mq, MQD_RECONNECTED, 0, "{}");
    LIB_NEXT(mq, MQD_RENEWED, counted, "{'op':'subscribe','looper':'a'}");
    LIB_NEXT(mq, MQD_RENEWED, monitor, "{'op':'monitor'}");

    ck_assert_int_eq(mqd_post(mq, "a/b", "2", 0), 0);
    ck_assert_int_eq(mqd_post(mq, "a/b", "3", 0), 0);
    LIB_NEXT(mq, MQD_MESSAGE, counted, "{'body':2}");
    LIB_NO_EVENT(mq);
    ck_assert_int_eq(mqd_post(mq, "m/x", NULL, 0), 0);
    LIB_NEXT(mq, MQD_TRACE, monitor, "{'to':'m/x'}");
    ck_assert_int_eq(mqd_unsubscribe(mq, monitor), 0);
    ck_assert_int_eq(mqd_post(mq, "m/x", NULL, 0), 0);
    LIB_NO_EVENT(mq);
}
END_TEST

START_TEST(a_handle_may_be_opened_before_the_daemon_is_there)
{
    struct daemon *daemon = DAEMON_START(0);
    struct mqd *early = lib_open(daemon, MQD_CONNECT_LATER), *none;
    const struct mqd_event *event;

    LIB_NEXT(early, MQD_RECONNECTED, 0, "{}");
    daemon_stop(daemon);
    struct mqd *calling = lib_open(daemon, MQD_CONNECT_LATER);
    struct mqd *polling = lib_open(daemon, MQD_CONNECT_LATER);
    struct pollfd ready = { mqd_fd(polling), (short)mqd_events(polling), 0 };
    mqd_set_timeout(calling, 20);
    ck_assert_int_eq(mqd_post(calling, "a/b", "1", 0), -ENOTCONN);
    ASSERT_CONTAINS(mqd_error_detail(calling), "No such file");
    ck_assert_int_eq(mqd_process(polling, &event), 0);

    daemon_restart(daemon);
    mqd_set_timeout(calling, PATIENCE_MS);
    ck_assert_int_eq(mqd_post(calling, "a/b", "2", 0), 0);
    do
        ck_assert_int_eq(poll(&ready, 1, PATIENCE_MS), 1);
    while (mqd_process(polling, &event) == 0);
    ck_assert_int_eq(mqd_event_kind(event), MQD_RECONNECTED);
    const int64_t subscription = mqd_subscribe(polling, "a", NULL);
    LIB_NEXT(polling, MQD_MESSAGE, subscription, "{'body':2}");

    ck_assert_int_eq(mqd_open(&none, scratch_repeat("x", 200), MQD_CONNECT_LATER), -ENAMETOOLONG);
    ck_assert_int_eq(mqd_open(&none, "", MQD_CONNECT_LATER), -ENOENT);
}
END_TEST

START_TEST(what_cannot_be_renewed_is_reported)
{
    struct daemon *daemon = DAEMON_START(0);
    struct mqd *mq = lib_open(daemon, MQD_RECONNECT);
    int64_t id, watch = add_watch(mq, false, &id);
    int64_t barrier = NUMBER_OF(mq, "{'op':'barrier','looper':'b'}");
    int64_t idle = NUMBER_OF(mq, "{'op':'idle','looper':'c'}");
    int64_t hold = NUMBER_OF(mq, "{'op':'pause','looper':'d','hold':true}");

    LIB_OK(mq, "{'op':'rearm','watch':%lld,'events':['input']}", (long long)id);
    LIB_NEXT(mq, MQD_PAUSED, 0, "{}");
    crash(daemon);
    LIB_NEXT(mq, MQD_DISCONNECTED, 0, "{}");
    LIB_NEXT(mq, MQD_ENDED, watch, "{'op':'watch','looper':'a','watch':%lld}", (long long)id);
    LIB_NEXT(mq, MQD_ENDED, barrier, "{'op':'barrier','looper':'b','error':'disconnected'}");
    LIB_NEXT(mq, MQD_ENDED, idle, "{'op':'idle','looper':'c'}");
    LIB_NEXT(mq, MQD_ENDED, hold, "{'op':'pause','looper':'d'}");
    LIB_NEXT(mq, MQD_RECONNECTED, 0, "{}");
    LIB_NO_EVENT(mq);
}
END_TEST

START_TEST(what_had_ended_is_neither_renewed_nor_reported)
{
    struct daemon *daemon = DAEMON_START(.manual_clock = true);
    struct mqd *mq = lib_open(daemon, MQD_RECONNECT);
    const struct mqd_event *event;
    int64_t id;

    add_watch(mq, true, &id);
    add_watch(mq, false, &id);
    LIB_OK(mq, "{'op':'unwatch','watch':%lld}", (long long)id);
    add_watch(mq, false, &id);
    LIB_OK(mq, "{'op':'rearm','watch':%lld,'events':[ ]}", (long long)id);
    id = mqd_get_int(LIB_OK(mq, "{'op':'subscribe','to':'a'}"), "sub");
    LIB_OK(mq, "{'op':'unsubscribe','sub':%lld}", (long long)id);
    id = mqd_get_int(LIB_OK(mq, "{'op':'idle','looper':'a','keep':true}"), "idle");
    LIB_OK(mq, "{'op':'unidle','idle':%lld}", (long long)id);
    id = mqd_get_int(LIB_OK(mq, "{'op':'barrier','looper':'b'}"), "barrier");
    LIB_OK(mq, "{'op':'unbarrier','barrier':%lld}", (long long)id);
    LIB_OK(mq, "{'op':'barrier','looper':'b','detach':true}");
    LIB_OK(mq, "{'op':'barrier','looper':'c','timeout':1,'notify':false}");
    LIB_OK(mq, "{'op':'clock','advance':1}");
    LIB_NO_EVENT(mq);

    int64_t member = mqd_subscribe(mq, "h", "g");
    OK(peer_connect(daemon), "{'op':'ungroup','looper':'h','group':'g'}");
    LIB_NEXT(mq, MQD_UNGROUPED, member, "{'group':'g'}");
    ck_assert_int_gt(mqd_subscribe(mq, "h", "g"), 0);
    LIB_OK(mq, "{'op':'ungroup','looper':'h','group':'g'}");
    LIB_OK(mq, "{'op':'idle','looper':'d','now':true}");
    LIB_OK(mq, "{'op':'pause','looper':'e','hold':true}");
    LIB_OK(mq, "{'op':'resume','looper':'e'}");
    LIB_OK(mq, "{'op':'pause','looper':'e'}");
    LIB_OK(mq, "{'op':'subscribe','to':'f/x'}");
    LIB_OK(mq, "{'op':'quit','looper':'f'}");
    LIB_OK(mq, "{'op':'subscribe','to':'g/x','count':1}");
    LIB_OK(mq, "{'op':'post','to':'g/x'}");
    LIB_OK(mq, "{'op':'sync'}");
    while (mqd_process(mq, &event) > 0)
        continue;

    crash(daemon);
    LIB_NEXT(mq, MQD_DISCONNECTED, 0, "{}");
    LIB_NEXT(mq, MQD_RECONNECTED, 0, "{}");
    LIB_NO_EVENT(mq);
}
END_TEST

START_TEST(a_refused_renewal_ends_that_subscription_alone)
{
    struct daemon *daemon = DAEMON_START(0);
    struct mqd *mq = lib_open(daemon, MQD_RECONNECT);
    int64_t refused = mqd_subscribe(mq, "a/x", "g"), kept = mqd_subscribe(mq, "b", NULL);
    int64_t sub = mqd_get_int(LIB_OK(mq, "{'op':'monitor','to':'m'}"), "sub");

    ck_assert_int_eq(LIB_CALL(mq, "{'op':'unsubscribe','sub':%lld,'x':1}", (long long)sub),
                     -EREMOTEIO);
    daemon_configure(daemon, "[group a/y g]\n");
    crash(daemon);
    LIB_NEXT(mq, MQD_DISCONNECTED, 0, "{}");
    LIB_NEXT(mq, MQD_RECONNECTED, 0, "{}");
    LIB_NEXT(mq, MQD_ENDED, refused, "{'op':'subscribe','error':'bad_request'}");
    LIB_NEXT(mq, MQD_RENEWED, kept, "{}");
    LIB_NEXT(mq, MQD_RENEWED, kept + 1, "{'op':'monitor'}");
    ck_assert_int_eq(mqd_unsubscribe(mq, refused), -ENOENT);
}
END_TEST

START_TEST(unsubscribing_works_at_every_stage_of_a_reconnection)
{
    struct daemon *daemon = DAEMON_START(0);
    struct mqd *mq = lib_open(daemon, MQD_RECONNECT);
    int64_t unaware = mqd_subscribe(mq, "a", NULL), offline = mqd_subscribe(mq, "a", NULL);
    int64_t renewing = mqd_subscribe(mq, "a", NULL);

    crash(daemon);
    ck_assert_int_eq(mqd_unsubscribe(mq, unaware), 0);
    LIB_NEXT(mq, MQD_DISCONNECTED, 0, "{}");
    ck_assert_int_eq(mqd_unsubscribe(mq, offline), 0);
    LIB_NEXT(mq, MQD_RECONNECTED, 0, "{}");
    ck_assert_int_eq(mqd_unsubscribe(mq, renewing), 0);
    LIB_NEXT(mq, MQD_RENEWED, renewing, "{}");
    ck_assert_int_eq(mqd_post(mq, "a/b", NULL, 0), 0);
    LIB_NO_EVENT(mq);
}
END_TEST

START_TEST(a_poster_that_only_calls_rides_out_a_restart)
{
    struct daemon *daemon = DAEMON_START(0);
    struct mqd *mq = lib_open(daemon, MQD_RECONNECT);

    daemon_restart(daemon);
    ck_assert_int_eq(mqd_post(mq, "a/b", NULL, 0), 0);
    ck_assert_int_eq(mqd_get_int(LIB_OK(mq, "{'op':'status','looper':'a'}"), "posted"), 1);

    daemon_kill(daemon);
    mqd_set_timeout(mq, 200);
    ck_assert_int_eq(mqd_post(mq, "a/b", NULL, 0), -ENOTCONN);
    WAIT_UNTIL(mqd_post(mq, "a/b", NULL, 0) == -ENOTCONN &&
               strstr(mqd_error_detail(mq), daemon->socket_path));
    daemon_restart(daemon);
    mqd_set_timeout(mq, PATIENCE_MS);
    ck_assert_int_eq(mqd_post(mq, "a/b", NULL, 0), 0);
    ck_assert_int_eq(mqd_get_int(LIB_OK(mq, "{'op':'status','looper':'a'}"), "posted"), 1);
}
END_TEST

START_TEST(an_old_lease_never_finishes_a_new_job)
{
    struct daemon *daemon = DAEMON_START(0);
    struct mqd *mq = lib_open(daemon, MQD_RECONNECT);
    int64_t member = mqd_subscribe(mq, "a/b", "g");

    ck_assert_int_eq(mqd_post(mq, "a/b", "1", 0), 0);
    const struct mqd_event *job = LIB_NEXT(mq, MQD_MESSAGE, member, "{'body':1}");
    long long lease = mqd_get_int(job, "lease");
    crash(daemon);
    ck_assert_int_eq(mqd_ack(mq, job, NULL), -ENOTCONN);

    ck_assert_int_eq(mqd_post(mq, "a/b", "2", 0), 0);
    LIB_OK(mq, "{'op':'sync'}");
    ck_assert_int_eq(mqd_ack(mq, job, NULL), -ENOTCONN);
    ck_assert_int_eq(LIB_CALL(mq, "{'op':'ack','lease':%lld}", lease), -EREMOTEIO);

    LIB_NEXT(mq, MQD_DISCONNECTED, 0, "{}");
    LIB_NEXT(mq, MQD_RECONNECTED, 0, "{}");
    LIB_NEXT(mq, MQD_RENEWED, member, "{}");
    job = LIB_NEXT(mq, MQD_MESSAGE, member, "{'body':2,'attempt':1}");
    ck_assert_int_eq(mqd_ack(mq, job, NULL), 0);
}
END_TEST

/* Takes the next event as an event loop does, and counts the turns that it took. */
static enum mqd_kind poll_for_event(struct mqd *mq, int fd, unsigned *turns)
{
    const struct mqd_event *event;
    int r;

    do {
        struct pollfd target = { .fd = fd, .events = (short)mqd_events(mq) };
        ck_assert_int_eq(poll(&target, 1, PATIENCE_MS), 1);
        ++*turns;
    } while ((r = mqd_process(mq, &event)) == 0);
    ck_assert_int_eq(r, 1);
    return mqd_event_kind(event);
}

START_TEST(one_descriptor_serves_across_an_outage_without_spinning)
{
    struct daemon *daemon = DAEMON_START(0);
    struct mqd *mq = lib_open(daemon, MQD_RECONNECT);
    struct pollfd target = { .fd = mqd_fd(mq), .events = (short)mqd_events(mq) };
    const struct mqd_event *event;
    unsigned turns = 0;

    ck_assert_int_gt(mqd_subscribe(mq, "a", NULL), 0);
    daemon_kill(daemon);
    ck_assert_int_eq(poll_for_event(mq, target.fd, &turns), MQD_DISCONNECTED);
    for (int64_t start_ms = scratch_now_ms(); scratch_now_ms() - start_ms < 100; turns++) {
        ck_assert_int_eq(poll(&target, 1, PATIENCE_MS), 1);
        ck_assert_int_eq(mqd_process(mq, &event), 0);
    }
    mqd_begin(mq, "ping");
    ck_assert_int_eq(mqd_send(mq, 0), -ENOTCONN);

    daemon_restart(daemon);
    OK(peer_connect(daemon), "{'op':'post','to':'a/b'}");
    ck_assert_int_eq(poll_for_event(mq, target.fd, &turns), MQD_RECONNECTED);
    ck_assert_int_eq(poll_for_event(mq, target.fd, &turns), MQD_RENEWED);
    ck_assert_int_eq(poll_for_event(mq, target.fd, &turns), MQD_MESSAGE);
    ck_assert_uint_lt(turns, 20);
    ck_assert_int_eq(poll(&target, 1, 0), 0);
}
END_TEST

START_TEST(a_renewal_that_is_cut_off_is_made_again)
{
    struct daemon *daemon = DAEMON_START(0);
    struct mqd *mq = lib_open(daemon, MQD_RECONNECT);
    int64_t subscription = mqd_subscribe(mq, "a", NULL);

    for (int i = 0; i < 2; i++) {
        crash(daemon);
        LIB_NEXT(mq, MQD_DISCONNECTED, 0, "{'unconfirmed':0}");
        LIB_NEXT(mq, MQD_RECONNECTED, 0, "{}");
    }
    LIB_NEXT(mq, MQD_RENEWED, subscription, "{}");
    LIB_NO_EVENT(mq);
}
END_TEST

TEST_SUITE("client reconnect", subscriptions_and_monitors_are_renewed,
           a_handle_may_be_opened_before_the_daemon_is_there, what_cannot_be_renewed_is_reported,
           what_had_ended_is_neither_renewed_nor_reported,
           a_refused_renewal_ends_that_subscription_alone,
           unsubscribing_works_at_every_stage_of_a_reconnection,
           a_poster_that_only_calls_rides_out_a_restart, an_old_lease_never_finishes_a_new_job,
           one_descriptor_serves_across_an_outage_without_spinning,
           a_renewal_that_is_cut_off_is_made_again)
