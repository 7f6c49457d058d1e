/* The library against the daemon. */
#include <fcntl.h>
#include <unistd.h>

#include "client/helpers.h"

START_TEST(a_delayed_post_arrives_with_its_body_untouched)
{
    const char body[] = "{ \"big\":123456789012345678901234567890, \"x\":1.0, \"z\":\"\\u0000\" }";
    struct mqd *mq = lib_open(DAEMON_START(.manual_clock = true), 0);
    int64_t subscription = mqd_subscribe(mq, "a/*", NULL);

    ck_assert_int_eq(mqd_post(mq, "a/b", body, 500), 0);
    LIB_OK(mq, "{'op':'clock','advance':499}");
    LIB_NO_EVENT(mq);
    LIB_OK(mq, "{'op':'clock','advance':1}");
    const struct mqd_event *message = LIB_NEXT(mq, MQD_MESSAGE, subscription, "{'to':'a/b'}");
    ck_assert_str_eq(mqd_get_json(message, "body", NULL), body);
    ck_assert_int_eq(mqd_ack(mq, message, NULL), -EINVAL);

    ck_assert_int_eq(mqd_unsubscribe(mq, subscription), 0);
    ck_assert_int_eq(mqd_unsubscribe(mq, subscription), -ENOENT);
    ck_assert_int_eq(mqd_post(mq, "a/b", NULL, 0), 0);
    LIB_NO_EVENT(mq);
}
END_TEST

START_TEST(the_largest_and_deepest_bodies_pass)
{
    const char *bodies[] = {
        scratch_printf("\"%s\"", scratch_repeat("x", MIB - 64)),
        scratch_printf("%s%s", scratch_repeat("[", 511), scratch_repeat("]", 511)),
    };
    struct mqd *mq = lib_open(DAEMON_START(0), 0);

    for (size_t i = 0; i < ARRAY_LEN(bodies); i++) {
        ck_assert_int_eq(mqd_post(mq, "a/b", bodies[i], 0), 0);
        const struct mqd_event *dump = LIB_OK(mq, "{'op':'dump','looper':'a','bodies':true}");
        ck_assert(strstr(mqd_get_json(dump, "queue", NULL), bodies[i]));
        int64_t request = mqd_event_request(LIB_OK(mq, "{'op':'subscribe','to':'a','count':1}"));
        const struct mqd_event *message = LIB_NEXT(mq, MQD_MESSAGE, request, "{}");
        ck_assert(strcmp(mqd_get_json(message, "body", NULL), bodies[i]) == 0);
    }
    ck_assert_int_eq(mqd_post(mq, "a/b", scratch_printf("[%s]", bodies[1]), 0), -EBADMSG);
}
END_TEST

START_TEST(a_refusal_has_the_code_and_the_detail)
{
    struct mqd *mq = lib_open(DAEMON_START(0), 0);
    const struct mqd_event *reply;

    lib_begin(mq, "{'op':'post','to':'a/b','dealy':5}");
    ck_assert_int_eq(mqd_call(mq, &reply), -EREMOTEIO);
    ck_assert_str_eq(mqd_error_code(mq), "bad_request");
    ASSERT_CONTAINS(mqd_error_detail(mq), "dealy");
    ck_assert_str_eq(mqd_get_text(reply, "detail", NULL), mqd_error_detail(mq));
    ck_assert_int_eq(mqd_subscribe(mq, "*/b", NULL), -EREMOTEIO);
    ck_assert_str_eq(mqd_error_code(mq), "bad_address");

    /* The library rewrites these two requests, which must not mend them. */
    ck_assert_int_eq(LIB_CALL(mq, "{'op':'subscribe','to':'a','count':1,'count':2}"), -EREMOTEIO);
    ck_assert_int_eq(LIB_CALL(mq, "{'op':'subscribe','to':'a','count':1.5}"), -EREMOTEIO);
    ck_assert_int_eq(LIB_CALL(mq, "{'op':'barrier','looper':'a','notify':1}"), -EREMOTEIO);
}
END_TEST

START_TEST(a_worker_fails_and_then_finishes_a_job)
{
    struct mqd *mq = lib_open(DAEMON_START(.manual_clock = true), 0);
    int64_t member = mqd_subscribe(mq, "jobs/x", "workers");

    LIB_OK(mq, "{'op':'post','to':'jobs/x','notify':true}");
    const struct mqd_event *job = LIB_NEXT(mq, MQD_MESSAGE, member, "{'attempt':1}");
    ck_assert_int_eq(mqd_nack(mq, job, "busy"), 0);
    ck_assert_int_eq(mqd_ack(mq, job, NULL), -EREMOTEIO);
    ck_assert_str_eq(mqd_error_code(mq), "not_found");
    ASSERT_CONTAINS(mqd_event_line(LIB_OK(mq, "{'op':'dump','looper':'jobs'}"), NULL), "busy");

    LIB_OK(mq, "{'op':'clock','advance':1000}");
    job = LIB_NEXT(mq, MQD_MESSAGE, member, "{'attempt':2}");
    ck_assert_int_eq(mqd_ack(mq, job, "[1.0]"), 0);
    const struct mqd_event *done = LIB_NEXT(mq, MQD_DONE, 0, "{'outcome':'acked'}");
    ck_assert_str_eq(mqd_get_json(done, "result", NULL), "[1.0]");
}
END_TEST

START_TEST(pipelined_watches_each_get_their_own_descriptor)
{
    struct mqd *mq = lib_open(DAEMON_START(0), 0);
    int64_t subscription = mqd_subscribe(mq, "a", NULL);
    int writers[40];

    for (size_t i = 0; i < ARRAY_LEN(writers); i++) {
        int ends[2];
        ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
        LIB_SEND(mq, MQD_QUIET, "{'op':'ping'}");
        lib_begin(mq, "{'op':'watch','to':'a/b','events':['input'],'body':%zu}", i);
        mqd_add_fd(mq, ends[0]);
        close(ends[0]);
        lib_sent(HERE, mq, MQD_QUIET);
        writers[i] = ends[1];
    }
    LIB_NO_EVENT(mq);
    for (size_t i = ARRAY_LEN(writers); i-- > 0;) {
        ck_assert_int_eq(write(writers[i], "x", 1), 1);
        LIB_NEXT(mq, MQD_MESSAGE, subscription, "{'body':%zu,'events':['input']}", i);
    }
}
END_TEST

START_TEST(quiet_requests_report_only_their_refusals)
{
    struct mqd *mq = lib_open(DAEMON_START(.config = "[daemon]\nmax_line = 1K\n"), 0);

    LIB_SEND(mq, MQD_QUIET, "{'op':'post','to':'a/b'}");
    LIB_SEND(mq, MQD_QUIET, "{'op':'post','to':'a'}");
    LIB_SEND(mq, MQD_QUIET, "{'op':'post','to':'a/b','body':'%s'}", scratch_repeat("x", 980));
    LIB_SEND(mq, MQD_QUIET, "{'op':'post','to':'a/b','body':'%s'}", scratch_repeat("x", 1000));
    LIB_SEND(mq, MQD_QUIET, "{'op':'nonsense'}");
    LIB_SEND(mq, 0, "{'op':'status','looper':'a'}");
    ck_assert_uint_eq(mqd_unanswered(mq), 1);

    LIB_NEXT(mq, MQD_REPLY, 2, "{'error':'bad_address'}");
    LIB_NEXT(mq, MQD_REPLY, 4, "{'error':'too_large'}");
    LIB_NEXT(mq, MQD_REPLY, 5, "{'error':'unknown_op'}");
    LIB_NEXT(mq, MQD_REPLY, 6, "{'pending':2}");
    ck_assert_uint_eq(mqd_unanswered(mq), 0);
}
END_TEST

/* Enough replies that the daemon stops reading until some are taken. */
START_TEST(a_long_pipeline_neither_deadlocks_nor_reorders)
{
    enum {
        COUNT = 45000
    };
    struct mqd *mq = lib_open(DAEMON_START(0), 0);
    int64_t subscription = mqd_subscribe(mq, "a", NULL), replies = 0, messages = 0;
    const struct mqd_event *event;

    for (int i = 0; i < COUNT; i++) {
        mqd_begin(mq, "post");
        mqd_add_text(mq, "to", "a/b");
        mqd_add_int(mq, "body", i);
        lib_sent(HERE, mq, 0);
    }
    ck_assert_int_eq(mqd_flush(mq), 0);
    while (replies + messages < 2 * COUNT) {
        if (mqd_next(mq, PATIENCE_MS, &event) != 1)
            ck_abort_msg("it stalled");
        bool in_order = mqd_event_kind(event) == MQD_MESSAGE
                            ? mqd_get_int(event, "body") == messages++
                            : mqd_event_request(event) == subscription + ++replies;
        if (!in_order)
            ck_abort_msg("out of order: %s", mqd_event_line(event, NULL));
    }
    ck_assert_int_eq(messages, COUNT);
}
END_TEST

START_TEST(each_event_has_its_kind_and_its_request)
{
    struct mqd *mq = lib_open(DAEMON_START(.manual_clock = true), 0);

    int64_t request = LIB_SEND(mq, MQD_QUIET, "{'op':'idle','looper':'a','now':true}");
    LIB_NEXT(mq, MQD_IDLE, request, "{'looper':'a'}");
    request = LIB_SEND(mq, MQD_QUIET, "{'op':'barrier','looper':'a','notify':true,'timeout':1}");
    LIB_NEXT(mq, MQD_REACHED, request, "{}");
    LIB_OK(mq, "{'op':'clock','advance':1}");
    LIB_NEXT(mq, MQD_LIFTED, request, "{'reason':'timeout'}");
    LIB_OK(mq, "{'op':'pause','looper':'a','hold':true}");
    LIB_NEXT(mq, MQD_PAUSED, 0, "{'looper':'a'}");
    LIB_OK(mq, "{'op':'quit','looper':'a'}");
    LIB_NEXT(mq, MQD_QUIT, 0, "{'looper':'a'}");
    request = LIB_SEND(mq, MQD_QUIET, "{'op':'monitor'}");
    ck_assert_int_eq(mqd_post(mq, "a/b", NULL, 0), 0);
    LIB_NEXT(mq, MQD_TRACE, request, "{'kind':'post'}");
}
END_TEST

START_TEST(a_full_daemon_gives_its_reason)
{
    struct peer *peer;
    struct mqd *mq = lib_pair(&peer);

    peer_send(peer, "{'ok':false,'error':'full','detail':'max_clients'}");
    peer_close(peer);
    ck_assert_int_eq(mqd_post(mq, "a/b", NULL, 0), -EREMOTEIO);
    ck_assert_str_eq(mqd_error_code(mq), "full");

    mq = lib_pair(&peer);
    peer_send(peer, "{'ok':false,'error':'full','detail':'max_clients'}");
    peer_close(peer);
    LIB_NEXT(mq, MQD_DISCONNECTED, 0, "{'detail':'max_clients'}");
}
END_TEST

TEST_SUITE("client calls", a_delayed_post_arrives_with_its_body_untouched,
           the_largest_and_deepest_bodies_pass, a_refusal_has_the_code_and_the_detail,
           a_worker_fails_and_then_finishes_a_job, pipelined_watches_each_get_their_own_descriptor,
           quiet_requests_report_only_their_refusals,
           a_long_pipeline_neither_deadlocks_nor_reorders, each_event_has_its_kind_and_its_request,
           a_full_daemon_gives_its_reason)
