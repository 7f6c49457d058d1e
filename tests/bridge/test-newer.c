/* What servers from 2.10 on do, and clusters above all, played by a stand-in. */
#include "bridge/bridge.h"
#include "bridge/stand-in.h"
#include "support/suite.h"

#define PULL "$JS.API.CONSUMER.MSG.NEXT.mqd."

START_TEST(only_a_place_in_the_stream_counts_as_stored)
{
    const char *const refusals[] = {
        "{'error':{'code':503,'err_code':10077,'description':'maximum bytes exceeded'},"
        "'stream':'mqd','seq':0}",
        "{'stream':'mqd','seq': 0,'duplicate': true}",
        "{'error':{'code':409,'err_code':10158,'description':'duplicate message id is in process'},"
        "'stream':'mqd','seq':0}",
        "{'stream':'mqd','seq':0}",
    };
    struct stand_in *server = stand_in_new();
    struct daemon *mqd = DAEMON_START();
    struct peer *peer = peer_connect(mqd);
    struct process *bridge = BRIDGE_SPAWN(mqd, server->url, "--export", "out");

    OK(peer, "{'op':'post','to':'out/a','body':1}");
    struct sent first = stand_in_await(server, "mqd.out.a"), sent = first;
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++) {
        stand_in_answer(server, sent, refusals[i]);
        sent = stand_in_await(server, "mqd.out.a");
        ck_assert_str_eq(sent.headers, first.headers);
    }
    ck_assert_uint_eq(count_in(process_errors(bridge), "has not stored it"), 1);
    stand_in_answer(server, sent, "{'stream':'mqd','seq':7,'duplicate':true}");
    AWAIT_STATUS(peer, "out", "{'pending':0,'queued':0,'leased':0,'dead':0}");
}

/* Has a share with a window of 3 hear @status before the @count messages that it brings. */
static void overtake(const char *status, int count)
{
    struct stand_in *server = stand_in_new();
    struct daemon *mqd = DAEMON_START();
    struct peer *worker = peer_connect(mqd);
    struct process *bridge =
        BRIDGE_SPAWN(mqd, server->url, "--import", "out", "--share", "s", "--window", "3");
    long long lease = 0;

    OK(worker, "{'op':'subscribe','to':'out','group':'g','window':9}");
    struct sent pull = stand_in_await(server, PULL);
    stand_in_end(server, pull, status, 3 - count);
    for (int seq = 1; seq <= count; seq++) {
        stand_in_deliver(server, pull, seq);
        lease = INT_OF(EVENT(worker, "{'body':%d}", seq), "lease");
    }
    /* It asks for no more than it has room for. */
    if (count < 3)
        ASSERT_MATCH(match_parse(stand_in_await(server, PULL).payload), "{'batch':%d}", 3 - count);
    OK(worker, "{'op':'ack','lease':%lld}", lease);
    ck_assert_str_eq(stand_in_await(server, "$JS.ACK.").payload, "+ACK");
    ck_assert_ptr_null(strstr(process_errors(bridge), "waiting"));
    bridge_kill(bridge);
}

START_TEST(the_end_of_a_request_may_overtake_its_messages)
{
    overtake("409 Batch Completed", 3);
    overtake("409 Message Size Exceeds MaxBytes", 2);
    overtake("408 Request Timeout", 2);
}

#define NEWER_SETTINGS                                                                         \
    "'metadata':{'owner':'é \\u003c','max_age':'1'},'compression':'s2','allow_msg_ttl':true," \
    "'consumer_limits':{'max_ack_pending':5},'unheard_of':[{}]"

START_TEST(a_change_to_the_stream_keeps_every_other_setting)
{
    struct stand_in *server = stand_in_new();

    server->stream = "'name':'mqd','description':'Made by mqd-bridge','subjects':['mqd.a.\\u003e'],"
                     "'max_bytes':99999,'max_age':0,'duplicate_window':600000000000,"
                     "'first_seq':18446744073709551615," NEWER_SETTINGS;
    BRIDGE_SPAWN(DAEMON_START(), server->url, "--export", "out", "--max-age", "1h");
    struct sent update = stand_in_await(server, "$JS.API.STREAM.UPDATE.mqd");
    ASSERT_MATCH(match_parse(update.payload),
                 "{'subjects':['mqd.a.>','mqd.out.>'],'max_bytes':99999,'max_age':3600000000000,"
                 "'duplicate_window':600000000000," NEWER_SETTINGS "}");
    ASSERT_CONTAINS(update.payload, "18446744073709551615");
    ck_assert_uint_eq(count_in(update.payload, "\"subjects\""), 1);
}

START_TEST(a_change_to_a_consumer_keeps_every_other_setting)
{
    struct stand_in *server = stand_in_new();

    server->consumer = "'filter_subject':'mqd.out.>','ack_policy':'explicit','ack_wait':1,"
                       "'max_ack_pending':50," NEWER_SETTINGS;
    BRIDGE_SPAWN(DAEMON_START(), server->url, "--import", "out", "--ack-wait", "2s");
    ASSERT_MATCH(match_parse(stand_in_await(server, "$JS.API.CONSUMER.DURABLE.CREATE.").payload),
                 "{'config':{'ack_wait':2000000000,'max_ack_pending':50," NEWER_SETTINGS "}}");
}

START_TEST(a_bound_that_cannot_be_lifted_is_lived_with)
{
    const char *excess = "{'error':{'err_code':10121,'description':"
                         "'consumer max ack pending exceeds system limit of %d'}}";
    const char *create = "$JS.API.CONSUMER.DURABLE.CREATE.";
    struct stand_in *server = stand_in_new();

    server->consumer = "'filter_subject':'mqd.out.>','ack_policy':'explicit',"
                       "'ack_wait':30000000000,'max_ack_pending':1000";
    struct process *bridge =
        BRIDGE_SPAWN(DAEMON_START(), server->url, "--import", "out", "--share", "s");
    struct sent request = stand_in_await(server, create);
    for (int limit = 9000; limit > 0; limit -= 5000) {
        stand_in_answer(server, request, scratch_printf(excess, limit));
        request = stand_in_await(server, create);
        ASSERT_MATCH(match_parse(request.payload), "{'config':{'max_ack_pending':%d}}", limit);
    }
    stand_in_answer(server, request, "{'error':{'err_code':10012,'description':'no'}}");
    stand_in_await(server, PULL);
    ASSERT_CONTAINS(process_errors(bridge), "only 1000 messages under way");
}

TEST_SUITE("newer", only_a_place_in_the_stream_counts_as_stored,
           the_end_of_a_request_may_overtake_its_messages,
           a_change_to_the_stream_keeps_every_other_setting,
           a_change_to_a_consumer_keeps_every_other_setting,
           a_bound_that_cannot_be_lifted_is_lived_with)
