#include <signal.h>
#include <unistd.h>

#include "bridge/bridge.h"
#include "support/suite.h"

#define AWAIT_CONSUMER(node, pattern) \
    NODE_AWAIT(node, "CONSUMER.LIST.mqd", "{'consumers':[" pattern "]}")
#define ALL_ANSWERED "{'num_pending':0,'num_ack_pending':0}"

struct machine {
    struct daemon *mqd;
    struct process *bridge;
    struct peer *worker;
};

static struct peer *hire(const struct daemon *mqd)
{
    struct peer *worker = peer_connect(mqd);

    OK(worker, "{'op':'subscribe','to':'jobs','group':'g','window':100}");
    return worker;
}

static struct machine join_share(const struct node *node, const char *window, const char *ack_wait)
{
    struct machine machine = { .mqd = DAEMON_START() };

    machine.worker = hire(machine.mqd);
    machine.bridge = BRIDGE_START(machine.mqd, node->url, "--import", "out/**=jobs", "--share",
                                  "render", "--window", window, "--ack-wait", ack_wait);
    return machine;
}

static long long take(struct peer *worker, int body)
{
    return INT_OF(EVENT(worker, "{'event':'message','to':'jobs/a','body':%d}", body), "lease");
}

static void ack(struct peer *worker, long long lease)
{
    OK(worker, "{'op':'ack','lease':%lld}", lease);
}

static void publish_numbers(const struct node *node, int count)
{
    for (int i = 1; i <= count; i++)
        node_publish(node, "mqd.out.a", NULL, scratch_printf("%d", i));
}

START_TEST(every_machine_gets_every_message_intact)
{
    const char *fields = "\"what\":-7,\"tag\":\" é%41\\r\\n\",\"key\":\"Nats-Msg-Id\","
                         "\"body\":{\"n\": 1.0,\"big\":123456789012345678901,\"z\":\"\\u0000\"}}";
    struct node *node = node_start(node_new(""));
    struct daemon *home = DAEMON_START(.state = true), *away = DAEMON_START(.state = true);
    struct peer *poster = peer_connect(home), *peers[] = { peer_connect(home), peer_connect(away) };

    BRIDGE_START(home, node->url, "--export", "out", "--import", "out=in");
    OK(poster, "{'op':'post','to':'out/a.b/é>',%s", fields);
    OK(poster, "{'op':'post','to':'out/none'}");
    OK(poster, "{'op':'post','to':'out/null','body':null}");
    BRIDGE_START(away, node->url, "--import", "out/**=in");

    for (size_t i = 0; i < ARRAY_LEN(peers); i++) {
        OK(peers[i], "{'op':'subscribe','to':'in'}");
        const char *line = peer_line(peers[i]);
        ASSERT_CONTAINS(line, strstr(fields, "\"body\""));
        ASSERT_MATCH(match_parse(line), "{'to':'in/a.b/é>',%s", fields);
        ck_assert(!cJSON_HasObjectItem(EVENT(peers[i], "{'to':'in/none'}"), "body"));
        ck_assert(cJSON_HasObjectItem(EVENT(peers[i], "{'to':'in/null'}"), "body"));
    }
    AWAIT_CONSUMER(node, ALL_ANSWERED "," ALL_ANSWERED);
}

START_TEST(what_is_acknowledged_survives_a_crash_of_mqd)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START(.state = true);
    struct process *bridge = BRIDGE_START(mqd, node->url, "--import", "out");

    publish_numbers(node, 20);
    AWAIT_CONSUMER(node, ALL_ANSWERED);
    bridge_stop(bridge);
    daemon_kill(mqd);
    daemon_restart(mqd);
    struct peer *peer = peer_connect(mqd);
    ASSERT_MATCH(OK(peer, "{'op':'status','looper':'out'}"), "{'pending':20}");

    /* The same machine goes on where it was. */
    publish_numbers(node, 1);
    BRIDGE_START(mqd, node->url, "--import", "out");
    AWAIT_CONSUMER(node, ALL_ANSWERED);
    ASSERT_MATCH(OK(peer, "{'op':'status','looper':'out'}"), "{'pending':21}");
}

START_TEST(refused_messages_stay_in_the_stream)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START(.config = "[looper out]\nmax_messages = 3");
    struct peer *peer = peer_connect(mqd);
    struct process *bridge = BRIDGE_START(mqd, node->url, "--import", "out", "--ack-wait", "1s");
    unsigned seen = 0;

    publish_numbers(node, 8);
    process_await_errors(bridge, "give it a state directory, or give the bridge --in-memory");
    bridge_stop(bridge);

    bridge = BRIDGE_START(mqd, node->url, "--import", "out", "--in-memory");
    process_await_errors(bridge, "max_messages");
    OK(peer, "{'op':'subscribe','to':'out'}");
    while (seen != 0x1fe)
        seen |= 1U << INT_OF(EVENT(peer, "{'event':'message'}"), "body");
    AWAIT_CONSUMER(node, ALL_ANSWERED);
}

START_TEST(a_trouble_is_logged_once_though_its_figures_change)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START(.config = "[looper out]\nmax_bytes = 4K");
    struct peer *peer = peer_connect(mqd);
    struct process *bridge = BRIDGE_START(mqd, node->url, "--import", "out", "--in-memory");

    OK(peer, "{'op':'post','to':'out/a','body':'%s'}", scratch_repeat("x", 2000));
    node_publish(node, "mqd.out.a", NULL, scratch_printf("\"%s\"", scratch_repeat("x", 3000)));
    process_await_errors(bridge, "max_bytes");
    OK(peer, "{'op':'post','to':'out/a'}");
    FILE *pulls = node_subscribe(node, "$JS.API.CONSUMER.MSG.NEXT.>");
    node_receive(pulls);
    node_receive(pulls); /* so a refusal lay between them */
    ck_assert_uint_eq(count_in(process_errors(bridge), "max_bytes"), 1);
}

START_TEST(it_is_not_running_while_mqd_turns_it_away)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START();
    struct peer *peer = peer_connect(mqd);

    daemon_configure(mqd, "[daemon]\nmax_clients_per_user = 1");
    OK(peer, "{'op':'reload'}");
    struct process *bridge = BRIDGE_SPAWN(mqd, node->url, "--import", "out", "--in-memory");
    process_await_errors(bridge, "max_clients_per_user");
    usleep(200000);
    ck_assert_ptr_null(strstr(process_errors(bridge), ": running"));
    peer_close(peer);
    process_await_errors(bridge, ": running");
}

START_TEST(a_job_that_never_fits_does_not_block_its_share)
{
    struct node *node = node_start(node_new(""));
    struct machine machine = join_share(node, "1", "1h");

    OK(machine.worker, "{'op':'create','looper':'jobs','max_bytes':4096}");
    node_publish(node, "mqd.out.a", NULL, scratch_printf("\"%s\"", scratch_repeat("x", 9000)));
    publish_numbers(node, 1);
    ack(machine.worker, take(machine.worker, 1));
    AWAIT_CONSUMER(node, "{'num_pending':0,'num_ack_pending':1}");
}

START_TEST(messages_from_outside_are_read_leniently)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START();
    struct peer *peer = peer_connect(mqd);

    BRIDGE_START(mqd, node->url, "--import", "out/*", "--in-memory");
    OK(peer, "{'op':'subscribe','to':'out'}");
    node_publish(node, "mqd.out.not.this", NULL, "1");
    node_publish(node, "mqd.out.café", "mqd-what: 5\r\nMQD-TAG: é b\r\nStatus: 408\r\n",
                 "\xef\xbb\xbf{\r\n  \"a\": 1\r\n}\r\n");
    EVENT(peer, "{'to':'out/café','what':5,'tag':'é b','key':null,'body':{'a':1}}");
}

START_TEST(priority_and_exclusive_cross_and_retain_does_unless_it_is_shared)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START(0);
    struct peer *peer = peer_connect(mqd);

    BRIDGE_START(mqd, node->url, "--export", "out", "--import", "out=all", "--in-memory");
    BRIDGE_START(mqd, node->url, "--import", "out=one", "--share", "s");
    OK(peer, "{'op':'post','to':'out/t','retain':true,'body':81,'key':'k','exclusive':true,"
             "'priority':-128}");
    AWAIT_STATUS(peer, "all", "{'retained':1}");
    ASSERT_MATCH(OK(peer, "{'op':'get','to':'all'}"), "{'values':[{'body':81}]}");
    AWAIT_STATUS(peer, "one", "{'retained':0,'pending':1}");
    ASSERT_MATCH(OK(peer, "{'op':'dump','looper':'one'}"),
                 "{'queue':[{'priority':-128,'exclusive':true,'retain':null}]}");
}
END_TEST

START_TEST(what_mqd_cannot_take_is_set_aside)
{
    const struct {
        const char *subject, *headers, *payload, *reason;
    } cases[] = {
        { "mqd.out.a", NULL, "hello", "not JSON" },
        { "mqd.out.a", NULL, "\"\xff\"", "not JSON" },
        { "mqd.out.a", NULL, "1,\"op\":\"quit\"", "at byte 1" },
        { "mqd.out.a", NULL, scratch_repeat("[", 600), "not JSON" },
        { "mqd.out.a", NULL, scratch_printf("\"%s\"", scratch_repeat("x", 9000)), "max_line" },
        { "mqd.out.\x1b[2J", NULL, "1", "control character" },
        { "mqd.out.a", "Mqd-What: 2147483648\r\n", "1", "32-bit" },
        { "mqd.out.a", "Mqd-Priority: 128\r\n", "1", "8-bit" },
        { "mqd.out.a", "Mqd-Retain: 1\r\n", "1", "neither true nor false" },
        { "mqd.out.a", "Mqd-Exclusive: True\r\n", "1", "key" },
        { "mqd.out.a", "Mqd-Tag: 50%\r\n", "1", "hex digits" },
        { "mqd.out.a", "Mqd-Key: %00\r\n", "1", "not UTF-8 text" },
        { "mqd.out.a", scratch_printf("Mqd-Tag: %s\r\n", scratch_repeat("t", 256)), "1", "255" },
        { "mqd.out.a", "Mqd-Tag: a\r\nmqd-tag: b\r\n", "1", "tag" },
        { "mqd.out.a", "Mqd-Key: \r\nOther: x\r\n", "1", "Mqd-Key is empty" },
        { "mqd.out.a", "Other:\r\nMqd-Key: x\r\n", "1", "Other is empty" },
        { "mqd.out.a", "Mqd-Key: \r\n", "1", "malformed" },
        { "mqd.out.a", "no colon\r\n", "1", "malformed" },
    };
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START(.config = "[daemon]\nmax_line = 8K");
    struct peer *peer = peer_connect(mqd);
    struct process *bridge = BRIDGE_START(mqd, node->url, "--import", "out", "--in-memory");

    OK(peer, "{'op':'subscribe','to':'out'}");
    OK(peer, "{'op':'subscribe','to':'mqd-bridge/rejected'}");
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        node_publish(node, cases[i].subject, cases[i].headers, cases[i].payload);
        const cJSON *record = EVENT(peer, "{'body':{'stream':'mqd','seq':%zu}}", i + 1);
        ASSERT_CONTAINS(TEXT_OF(cJSON_GetObjectItem(record, "body"), "reason"), cases[i].reason);
    }
    node_publish(node, "mqd.out.a", NULL, "50% \xff");
    EVENT(peer, "{'body':{'subject':'mqd.out.a','payload':'%s'}}", "50%25%20%FF");
    node_publish(node, "mqd.out.a", NULL, scratch_repeat("x", 9000));
    EVENT(peer, "{'body':{'subject':'mqd.out.a','payload':null}}");
    publish_numbers(node, 1);
    EVENT(peer, "{'to':'out/a','body':1}");
    AWAIT_CONSUMER(node, ALL_ANSWERED);
    ASSERT_CONTAINS(process_errors(bridge), "message 6 of the stream, on mqd.out.\\x1b[2J: ");
}

START_TEST(a_record_outlasts_a_crash_of_mqd_before_or_after_it)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START(.state = true);
    struct process *bridge =
        BRIDGE_START(mqd, node->url, "--import", "out", "--retention", "workqueue");

    process_freeze(mqd->process);
    node_publish(node, "mqd.out.a", NULL, "hello");
    process_await_errors(bridge, "set aside");
    daemon_kill(mqd);
    daemon_restart(mqd);
    NODE_AWAIT(node, "STREAM.INFO.mqd", "{'state':{'messages':0}}");
    daemon_kill(mqd);
    daemon_restart(mqd);

    struct peer *peer = peer_connect(mqd);
    OK(peer, "{'op':'subscribe','to':'mqd-bridge/rejected'}");
    EVENT(peer, "{'body':{'payload':'hello'}}");
}

START_TEST(a_backlog_larger_than_one_request_arrives_in_order)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START();
    struct peer *peer = peer_connect(mqd);
    const char *body = scratch_printf("\"%s\"", scratch_repeat("x", 900000));

    NODE_DO(node, "STREAM.CREATE.mqd", "{'name':'mqd','subjects':['mqd.>']}");
    for (int i = 0; i < 24; i++)
        node_publish(node, scratch_printf("mqd.out.%d", i), NULL, body);
    struct process *bridge = BRIDGE_START(mqd, node->url, "--import", "out", "--in-memory");
    OK(peer, "{'op':'subscribe','to':'out'}");
    for (int i = 0; i < 24; i++)
        EVENT(peer, "{'to':'out/%d'}", i);
    ck_assert_ptr_null(strstr(process_errors(bridge), "MaxBytes"));
}

START_TEST(a_machine_takes_only_its_window_and_answers_when_done)
{
    struct node *node = node_start(node_new(""));
    struct machine machine = join_share(node, "2", "30s");

    publish_numbers(node, 4);
    long long first = take(machine.worker, 1), second = take(machine.worker, 2);
    AWAIT_CONSUMER(node, "{'num_pending':2,'num_ack_pending':2}");
    NO_EVENT(machine.worker);

    ack(machine.worker, second);
    long long third = take(machine.worker, 3);
    OK(machine.worker, "{'op':'nack','lease':%lld,'dead':true}", third);
    ack(machine.worker, take(machine.worker, 4));
    AWAIT_CONSUMER(node, "{'num_pending':0,'num_ack_pending':1}");
    ack(machine.worker, first);
    AWAIT_CONSUMER(node, ALL_ANSWERED);
}

/* Fills the stream through an export, which is quicker than a connection for each message. */
static void export_many(const struct node *node, int count)
{
    struct daemon *mqd = DAEMON_START();
    struct peer *peer = peer_connect(mqd);

    for (int i = 0; i < count; i++)
        peer_send(peer, "{'op':'post','to':'out/a','quiet':true}");
    BRIDGE_START(mqd, node->url, "--export", "out");
    NODE_AWAIT(node, "STREAM.INFO.mqd", "{'state':{'messages':%d}}", count);
}

START_TEST(a_share_holds_all_that_its_windows_allow)
{
    struct node *node = node_start(node_new(""));

    export_many(node, 1500);
    struct machine first = join_share(node, "1100", "1h");
    join_share(node, "200", "2h");
    AWAIT_CONSUMER(node, "{'num_pending':200,'num_ack_pending':1300}");
    ck_assert_ptr_null(strstr(process_errors(first.bridge), "max_ack_pending"));
}

START_TEST(a_consumer_with_the_servers_default_bound_is_freed_of_it)
{
    struct node *node = node_start(node_new(""));

    bridge_stop(join_share(node, "1", "1h").bridge);
    const char *name = TEXT_OF(LIST_OF(AWAIT_CONSUMER(node, "{}"), "consumers")->child, "name");
    NODE_DO(node, scratch_printf("CONSUMER.DELETE.mqd.%s", name), "");
    NODE_DO(node, scratch_printf("CONSUMER.DURABLE.CREATE.mqd.%s", name),
            scratch_printf("{'stream_name':'mqd','config':{'durable_name':'%s','ack_policy':"
                           "'explicit','filter_subject':'mqd.out.>','description':'old'}}",
                           name));
    AWAIT_CONSUMER(node, "{'config':{'max_ack_pending':1000}}");
    join_share(node, "1", "30s");
    AWAIT_CONSUMER(node, "{'config':{'max_ack_pending':2147483647,'description':'old'}}");
}

START_TEST(the_servers_limits_are_kept_to_and_named)
{
    struct node *node = node_new("");
    char *config = scratch_read(node->config_path), *end = strstr(config, " }");

    scratch_write(strrchr(node->config_path, '/') + 1,
                  scratch_printf("%.*s, limits { max_ack_pending: 1200, max_request_batch: 100 }%s",
                                 (int)(end - config), config, end));
    export_many(node_start(node), 1500);
    struct machine machine = join_share(node, "2000", "1h");
    AWAIT_CONSUMER(node, "{'num_pending':300,'num_ack_pending':1200}");
    ASSERT_CONTAINS(process_errors(machine.bridge), "only 1200 messages under way");
}

START_TEST(a_long_job_stays_until_its_machine_dies)
{
    struct node *node = node_start(node_new(""));
    struct machine first = join_share(node, "1", "2s");

    publish_numbers(node, 1);
    take(first.worker, 1);
    struct machine second = join_share(node, "1", "2s");
    usleep(2500000);
    NO_EVENT(second.worker);

    bridge_kill(first.bridge);
    ack(second.worker, take(second.worker, 1));
    AWAIT_CONSUMER(node, ALL_ANSWERED);
}

START_TEST(jobs_move_at_once_when_mqd_dies)
{
    struct node *node = node_start(node_new(""));
    struct machine first = join_share(node, "1", "1h");

    publish_numbers(node, 1);
    take(first.worker, 1);
    struct machine second = join_share(node, "1", "1h");
    daemon_kill(first.mqd);
    take(second.worker, 1);
}

START_TEST(a_stop_finishes_running_jobs_and_gives_back_the_rest)
{
    struct node *node = node_start(node_new(""));
    struct machine first = join_share(node, "2", "1h");

    OK(first.worker, "{'op':'create','looper':'jobs','max_in_flight':1}");
    publish_numbers(node, 2);
    long long running = take(first.worker, 1);
    AWAIT_STATUS(first.worker, "jobs", "{'queued':1}");
    struct machine second = join_share(node, "2", "1h");

    process_signal(first.bridge, SIGTERM);
    ack(second.worker, take(second.worker, 2));
    ck_assert(!process_ended(first.bridge));
    ack(first.worker, running);
    ck_assert_int_eq(process_wait(first.bridge), 0);
    AWAIT_CONSUMER(node, ALL_ANSWERED);
    NO_EVENT(first.worker);
    NO_EVENT(second.worker);
}

START_TEST(a_job_that_spans_an_outage_runs_once)
{
    struct node *node = node_start(node_new(""));
    struct machine machine = join_share(node, "3", "1s");

    publish_numbers(node, 1);
    long long lease = take(machine.worker, 1);
    process_signal(node->process, SIGINT);
    process_wait(node->process);
    usleep(1200000);
    node_start(node);
    node_publish(node, "mqd.out.a", NULL, "2");
    ack(machine.worker, take(machine.worker, 2));
    ack(machine.worker, lease);
    AWAIT_CONSUMER(node, ALL_ANSWERED);
    NO_EVENT(machine.worker);
}

TEST_SUITE("import", every_machine_gets_every_message_intact,
           what_is_acknowledged_survives_a_crash_of_mqd, refused_messages_stay_in_the_stream,
           a_trouble_is_logged_once_though_its_figures_change,
           it_is_not_running_while_mqd_turns_it_away,
           a_job_that_never_fits_does_not_block_its_share, messages_from_outside_are_read_leniently,
           priority_and_exclusive_cross_and_retain_does_unless_it_is_shared,
           what_mqd_cannot_take_is_set_aside, a_record_outlasts_a_crash_of_mqd_before_or_after_it,
           a_backlog_larger_than_one_request_arrives_in_order,
           a_machine_takes_only_its_window_and_answers_when_done,
           a_share_holds_all_that_its_windows_allow,
           a_consumer_with_the_servers_default_bound_is_freed_of_it,
           the_servers_limits_are_kept_to_and_named, a_long_job_stays_until_its_machine_dies,
           jobs_move_at_once_when_mqd_dies, a_stop_finishes_running_jobs_and_gives_back_the_rest,
           a_job_that_spans_an_outage_runs_once)
