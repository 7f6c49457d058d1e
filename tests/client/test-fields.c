/* The fields of jobs, schedules and state, through the library. */
#include "client/helpers.h"

#define NUMBER_OF(mq, ...) mqd_event_request(LIB_OK(mq, __VA_ARGS__))
#define WILL "'op':'post','on_close':'post'"
#define TIED "'op':'post','on_close':'remove','delay':60000"

START_TEST(a_groups_settings_and_a_jobs_fields_take_effect)
{
    struct mqd *mq = lib_open(DAEMON_START(.manual_clock = true), 0);

    LIB_OK(mq, "{'op':'post','to':'q/zip','after_tag':'t','delay':1}");
    LIB_OK(mq, "{'op':'post','to':'q/low','tag':'t','priority':-3,'key':'k','unique':0}");
    ck_assert(
        mqd_get_bool(LIB_OK(mq, "{'op':'post','to':'q/low','key':'k','unique':0}"), "existed"));
    LIB_OK(mq, "{'op':'post','to':'q/high','priority':9,'key':'k','exclusive':true}");
    lib_begin(mq, "{'op':'subscribe','to':'q','group':'g','max_per_topic':1,'max_in_flight':1,"
                  "'rate':100,'per':1000,'max_attempts':0}");
    mqd_add_json(mq, "jitter", "0.2");
    const int64_t member = mqd_event_request(lib_called(HERE, mq));

    const struct mqd_event *job = LIB_NEXT(mq, MQD_MESSAGE, member, "{'to':'q/high'}");
    const long long lease = mqd_get_int(job, "lease");
    LIB_OK(mq, "{'op':'clock','advance':1}");
    LIB_OK(mq, "{'op':'remove','to':'q/high','all':true,'interrupt':true}");
    LIB_NEXT(mq, MQD_INTERRUPT, 0, "{'lease':%lld}", lease);
    LIB_OK(mq, "{'op':'nack','lease':%lld}", lease);

    job = LIB_NEXT(mq, MQD_MESSAGE, member, "{'to':'q/low'}");
    ck_assert_int_eq(mqd_get_int(job, "priority"), -3);
    LIB_OK(mq, "{'op':'nack','lease':%lld,'detail':'trace'}", (long long)mqd_get_int(job, "lease"));
    ASSERT_CONTAINS(mqd_get_json(LIB_OK(mq, "{'op':'dump','looper':'q'}"), "copies", NULL),
                    "trace");
    LIB_NO_EVENT(mq);
    LIB_OK(mq, "{'op':'reschedule','to':'q/low','all':true,'delay':0}");
    ck_assert_int_eq(mqd_ack(mq, LIB_NEXT(mq, MQD_MESSAGE, member, "{'attempt':2}"), NULL), 0);
    LIB_NEXT(mq, MQD_MESSAGE, member, "{'to':'q/zip'}");
}
END_TEST

START_TEST(a_schedule_is_declared_again_without_moving)
{
    const char *post = "{'op':'post','to':'q/t','key':'k','cron':'30 3 * * *','tz':'Asia/Tokyo',"
                       "'if_pending':'declare'}";
    struct mqd *mq = lib_open(DAEMON_START(.manual_clock = true), 0);

    const struct mqd_event *reply = LIB_OK(mq, "%s", post);
    const int64_t msg = mqd_get_int(reply, "msg");
    ck_assert_int_eq(mqd_get_int(reply, "when") / 60000 % 1440, 18 * 60 + 30);
    ck_assert_int_eq(mqd_get_int(LIB_OK(mq, "%s", post), "msg"), msg);
}
END_TEST

START_TEST(a_renewed_subscription_gets_the_values_again)
{
    struct daemon *daemon = DAEMON_START(.state = true);
    struct mqd *mq = lib_open(daemon, MQD_RECONNECT);

    LIB_OK(mq, "{'op':'post','to':'power/battery','retain':true,'body':81}");
    LIB_NO_EVENT(mq);
    ASSERT_CONTAINS(mqd_get_json(LIB_OK(mq, "{'op':'get','to':'power'}"), "values", NULL),
                    "\"body\":81");
    const int64_t live = NUMBER_OF(mq, "{'op':'subscribe','to':'power','retained':false}");
    const int64_t all = mqd_subscribe(mq, "power", NULL);
    ck_assert(mqd_get_bool(LIB_NEXT(mq, MQD_MESSAGE, all, "{'body':81}"), "retained"));

    daemon_restart(daemon);
    LIB_NEXT(mq, MQD_SHUTDOWN, 0, "{}");
    LIB_NEXT(mq, MQD_DISCONNECTED, 0, "{}");
    LIB_NEXT(mq, MQD_RECONNECTED, 0, "{}");
    LIB_NEXT(mq, MQD_RENEWED, live, "{}");
    LIB_NEXT(mq, MQD_RENEWED, all, "{}");
    LIB_NEXT(mq, MQD_MESSAGE, all, "{'body':81,'retained':true}");
    LIB_NO_EVENT(mq);
}
END_TEST

START_TEST(wills_and_tied_messages_are_reported_after_a_loss)
{
    struct daemon *daemon = DAEMON_START(0);
    struct mqd *mq = lib_open(daemon, MQD_RECONNECT);

    LIB_OK(mq, "{" WILL ",'to':'up/a','key':'k'}");
    const struct mqd_event *reply = LIB_OK(mq, "{" WILL ",'to':'up/a','key':'k'}");
    const long long msg = mqd_get_int(reply, "msg"), will = mqd_event_request(reply);
    const int64_t other = LIB_SEND(mq, MQD_QUIET, "{" WILL ",'to':'up/a','key':'other'}");
    const long long withdrawn = mqd_get_int(LIB_OK(mq, "{" WILL ",'to':'up/b'}"), "msg");
    LIB_OK(mq, "{'op':'remove','to':'up/b','msg':%lld}", withdrawn);
    LIB_OK(mq, "{'op':'remove','to':'up/b','msg':%lld}", msg); /* finds nothing */
    LIB_OK(mq, "{" TIED ",'to':'up/x'}");
    const int64_t tie = NUMBER_OF(mq, "{" TIED ",'to':'up/y'}");
    ck_assert_int_eq(LIB_CALL(mq, "{" WILL ",'to':'no/t','notify':true}"), -EREMOTEIO);
    LIB_OK(mq, "{'op':'post','to':'no/t','on_close':null}");

    daemon_kill(daemon);
    daemon_restart(daemon);
    LIB_NEXT(mq, MQD_DISCONNECTED, 0, "{}");
    LIB_NEXT(mq, MQD_ENDED, will, "{'op':'post','on_close':'post','looper':'up','msg':%lld}", msg);
    LIB_NEXT(mq, MQD_ENDED, other, "{'on_close':'post','error':'disconnected'}");
    LIB_NEXT(mq, MQD_ENDED, tie, "{'op':'post','on_close':'remove','looper':'up'}");
    LIB_NEXT(mq, MQD_RECONNECTED, 0, "{}");
    LIB_NO_EVENT(mq);
}
END_TEST

TEST_SUITE("client fields", a_groups_settings_and_a_jobs_fields_take_effect,
           a_schedule_is_declared_again_without_moving,
           a_renewed_subscription_gets_the_values_again,
           wills_and_tied_messages_are_reported_after_a_loss)
