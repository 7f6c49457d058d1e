#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "bridge/bridge.h"
#include "bridge/stand-in.h"
#include "support/suite.h"

#define AWAIT_STORED(node, count) \
    NODE_AWAIT(node, "STREAM.INFO.mqd", "{'state':{'messages':%d}}", count)
#define AWAIT_EMPTY(peer) AWAIT_STATUS(peer, "out", "{'pending':0,'queued':0,'leased':0}")

static void post_numbers(struct peer *peer, int count, size_t padding)
{
    const char *pad = scratch_repeat("x", padding);

    for (int i = 0; i < count; i++)
        peer_send(peer, "{'op':'post','to':'out/a','quiet':true,'body':[%d,'%s']}", i, pad);
    OK(peer, "{'op':'sync'}");
}

static void expect_numbers(FILE *tap, int count)
{
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(strtol(node_receive(tap).payload + 1, NULL, 10), i);
}

START_TEST(plain_clients_see_subject_headers_and_body)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START(.manual_clock = true);
    struct peer *peer = peer_connect(mqd);
    FILE *tap = node_subscribe(node, "mqd.>");
    BRIDGE_START(mqd, node->url, "--export", "out");

    OK(peer, "{'op':'post','to':'out/late','delay':1000}");
    OK(peer, "{'op':'post','to':'out/a.b/é>','what':-7,'tag':' Nats-Msg-Id: x\\r\\n',"
             "'key':'/srv/50%%','body':{'n': 1.0, 'big':123456789012345678901,'z':'\\u0000'}}");
    struct sighting seen = node_receive(tap);
    ck_assert_str_eq(seen.subject, "mqd.out.a%2Eb.%C3%A9%3E");
    ck_assert_str_eq(seen.payload, "{\"n\": 1.0, \"big\":123456789012345678901,\"z\":\"\\u0000\"}");
    ASSERT_CONTAINS(seen.headers, "\r\nMqd-What: -7\r\n");
    ASSERT_CONTAINS(seen.headers, "\r\nMqd-Tag: %20%4Eats-Msg-Id:%20x%0D%0A\r\n");
    ASSERT_CONTAINS(seen.headers, "\r\nMqd-Key: /srv/50%25\r\n");

    ADVANCE(peer, 1000);
    seen = node_receive(tap);
    ck_assert_str_eq(seen.subject, "mqd.out.late");
    ck_assert_str_eq(seen.payload, "");
    ck_assert_ptr_null(strstr(seen.headers, "Mqd-"));
    AWAIT_EMPTY(peer);
    NODE_AWAIT(node, "STREAM.INFO.mqd",
               "{'config':{'subjects':['mqd.out.>'],'discard':'new','storage':'file','max_age':0,"
               "'max_bytes':1073741824,'retention':'limits'},'state':{'messages':2}}");
}

START_TEST(messages_wait_in_mqd_through_outages)
{
    struct node *node = node_new("");
    struct daemon *mqd = DAEMON_START(.config = "[group out/** nats:mqd:out/**]\nmax_attempts = 1");
    struct peer *peer = peer_connect(mqd);
    struct process *bridge = BRIDGE_SPAWN(mqd, node->url, "--export", "out/**");

    process_await_errors(bridge, "waiting: cannot connect to NATS");
    post_numbers(peer, 3000, 0);
    OK(peer, "{'op':'post','to':'out/a','tag':'regret'}");
    AWAIT_STATUS(peer, "out", "{'queued':3001,'leased':0}");
    ASSERT_MATCH(OK(peer, "{'op':'remove','to':'out','tag':'regret'}"), "{'removed':1}");
    AWAIT_STORED(node_start(node), 3000);
    AWAIT_EMPTY(peer);

    /* This time with publications under way. */
    process_freeze(node->process);
    post_numbers(peer, 3000, 0);
    node_kill(node);
    AWAIT_STATUS(peer, "out", "{'queued':3000,'leased':0}");
    AWAIT_STORED(node_start(node), 6000);
    AWAIT_STATUS(peer, "out", "{'queued':0,'leased':0,'dead':0}");
}

START_TEST(a_backlog_crosses_in_order)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START();
    FILE *tap = node_subscribe(node, "mqd.>");

    post_numbers(peer_connect(mqd), 500, 0);
    BRIDGE_START(mqd, node->url, "--export", "out/a", "--window", "16");
    expect_numbers(tap, 500);
}

START_TEST(what_a_killed_bridge_had_sent_is_stored_once)
{
    struct stand_in *server = stand_in_new();
    struct daemon *mqd = DAEMON_START();
    struct peer *peer = peer_connect(mqd);
    struct process *bridge = BRIDGE_SPAWN(mqd, server->url, "--export", "out");

    post_numbers(peer, 1, 0);
    struct sent sent = stand_in_await(server, "mqd.out.a");
    bridge_kill(bridge);

    /* The publication reaches the stream, with nobody left to hear of that. */
    struct node *node = node_start(node_new(""));
    NODE_DO(node, "STREAM.CREATE.mqd", "{'name':'mqd','subjects':['mqd.>']}");
    node_publish(node, sent.subject, sent.headers, sent.payload);

    FILE *tap = node_subscribe(node, "mqd.>");
    BRIDGE_START(mqd, node->url, "--export", "out");
    node_receive(tap);
    AWAIT_EMPTY(peer);
    ASSERT_MATCH(node_try(node, "STREAM.INFO.mqd", ""), "{'state':{'messages':1}}");
}

static int listen_at(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    ck_assert_int_eq(listen(fd, 2), 0);
    return fd;
}

/* Passes on what either socket has received so far. */
static void shuttle(const int fds[2])
{
    char bytes[4096];

    for (int i = 0; i < 2; i++)
        for (ssize_t size; (size = recv(fds[i], bytes, sizeof(bytes), MSG_DONTWAIT)) > 0;)
            send(fds[!i], bytes, (size_t)size, MSG_NOSIGNAL);
}

static bool has_unread(int fd, const char *text)
{
    char bytes[4096] = "";

    return recv(fd, bytes, sizeof(bytes) - 1, MSG_PEEK | MSG_DONTWAIT) > 0 && strstr(bytes, text);
}

START_TEST(a_stop_uses_up_no_attempt)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START(.config = "[group out/** nats:mqd:out/**]\nmax_attempts = 1");
    struct peer *peer = peer_connect(mqd), *upstream = peer_connect(mqd);
    struct daemon go_between = { .socket_path = scratch_path("go-between.sock") };
    int listener = listen_at(go_between.socket_path);
    struct process *bridge = BRIDGE_SPAWN(&go_between, node->url, "--export", "out");

    close(accept(listener, NULL, NULL)); /* its check that mqd is there */
    const int fds[] = { accept(listener, NULL, NULL), upstream->fd };
    WAIT_UNTIL((shuttle(fds), strstr(process_errors(bridge), ": running")));

    /* The message reaches the bridge when that has already asked to leave the group. */
    post_numbers(peer, 1, 0);
    AWAIT_STATUS(peer, "out", "{'leased':1}");
    process_signal(bridge, SIGTERM);
    WAIT_UNTIL(has_unread(fds[0], "unsubscribe"));
    WAIT_UNTIL((shuttle(fds), process_ended(bridge)));
    shuttle(fds);
    peer_close(upstream);
    ck_assert_int_eq(bridge->status, 0);
    AWAIT_STATUS(peer, "out", "{'leased':0}");
    ASSERT_MATCH(OK(peer, "{'op':'status','looper':'out'}"), "{'queued':1,'dead':0}");
}

START_TEST(equal_local_ids_are_not_taken_for_duplicates)
{
    struct node *node = node_start(node_new(""));
    struct daemon *first = DAEMON_START(), *second = DAEMON_START();
    const char *post = "{'op':'post','to':'out/a','at':0}";
    long long id = INT_OF(OK(peer_connect(first), "%s", post), "msg");

    ASSERT_MATCH(OK(peer_connect(second), "%s", post), "{'msg':%lld}", id);
    struct process *bridge = BRIDGE_START(first, node->url, "--export", "out", "--name", "twin");
    BRIDGE_START(second, node->url, "--export", "out", "--name", "twin");
    AWAIT_STORED(node, 2);

    process_freeze(bridge);
    daemon_kill(first);
    daemon_restart(first);
    ASSERT_MATCH(OK(peer_connect(first), "%s", post), "{'msg':%lld}", id);
    process_signal(bridge, SIGCONT);
    AWAIT_STORED(node, 3);
}

START_TEST(a_full_stream_loses_nothing)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START();
    struct peer *peer = peer_connect(mqd);
    struct process *bridge = BRIDGE_START(mqd, node->url, "--export", "out", "--max-bytes", "64k");

    post_numbers(peer, 200, 1000);
    process_await_errors(bridge, "waiting: the stream is full");
    bridge_stop(bridge);
    ck_assert_uint_eq(count_in(process_errors(bridge), "is full"), 1);
    const cJSON *state = cJSON_GetObjectItem(node_try(node, "STREAM.INFO.mqd", ""), "state");
    ASSERT_MATCH(state, "{'first_seq':1}");
    AWAIT_STATUS(peer, "out", "{'queued':%lld,'dead':0}", 200 - INT_OF(state, "messages"));

    BRIDGE_START(mqd, node->url, "--export", "out", "--max-bytes=1.5 MiB", "--max-age", "1min");
    NODE_AWAIT(node, "STREAM.INFO.mqd",
               "{'config':{'max_bytes':1572864,'max_age':60000000000},'state':{'messages':200}}");
}

START_TEST(the_duplicate_window_follows_the_age_both_ways)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START();
    const struct {
        const char *age;
        int window_s;
    } steps[] = { { "5s", 5 }, { "1min", 60 }, { "1d", 120 }, { "10s", 10 }, { "1h", 120 } };

    for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
        bridge_stop(BRIDGE_START(mqd, node->url, "--export", "out", "--max-age", steps[i].age));
        ASSERT_MATCH(NODE_DO(node, "STREAM.INFO.mqd", ""),
                     "{'config':{'duplicate_window':%d000000000}}", steps[i].window_s);
    }
}

static void expect_one_set_aside(struct node *node, const char *reason, const char *max_bytes)
{
    struct daemon *mqd = DAEMON_START();
    struct peer *peer = peer_connect(mqd);

    post_numbers(peer, 1, 100000);
    post_numbers(peer, 2, 0);
    BRIDGE_START(mqd, node->url, "--export", "out", "--max-bytes", max_bytes);
    AWAIT_STORED(node, 2);
    const cJSON *dead = LIST_OF(OK(peer, "{'op':'dead','to':'out','all':true}"), "messages");
    ck_assert_int_eq(cJSON_GetArraySize(dead), 1);
    ASSERT_CONTAINS(TEXT_OF(dead->child, "reason"), reason);
}

START_TEST(a_message_too_large_for_nats_is_set_aside)
{
    expect_one_set_aside(node_start(node_new("max_payload: 100020")), "max_payload", "1G");
    expect_one_set_aside(node_start(node_new("")), "the stream's size", "64K");

    struct node *node = node_start(node_new(""));
    NODE_DO(node, "STREAM.CREATE.mqd", "{'name':'mqd','subjects':['mqd.>'],'max_msg_size':999}");
    expect_one_set_aside(node, "max_msg_size", "1G");
    NODE_AWAIT(node, "STREAM.INFO.mqd", "{'config':{'subjects':['mqd.>'],'max_bytes':-1}}");
}

START_TEST(streams_divide_the_loopers)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START();
    struct peer *peer = peer_connect(mqd);

    BRIDGE_START(mqd, node->url, "--export", "a", "--export", "b/x");
    BRIDGE_START(mqd, node->url, "--export", "c", "--stream", "more", "--retention", "WorkQueue");
    for (const char *looper = "abc"; *looper; looper++)
        OK(peer, "{'op':'post','to':'%c/x'}", *looper);
    AWAIT_STORED(node, 2);
    NODE_AWAIT(node, "STREAM.INFO.more",
               "{'config':{'retention':'workqueue'},'state':{'messages':1}}");

    NODE_DO(node, "STREAM.CREATE.theirs", "{'name':'theirs','subjects':['mqd.d.x']}");
    process_await_errors(BRIDGE_SPAWN(mqd, node->url, "--export", "d", "--stream", "theirs"),
                         "the stream theirs does not take the subject mqd.d.>");
    process_await_errors(BRIDGE_SPAWN(mqd, node->url, "--export", "a", "--stream", "third"),
                         "subjects overlap with an existing stream");
}

START_TEST(it_outlives_its_stream_group_and_looper)
{
    struct node *node = node_start(node_new(""));
    struct daemon *mqd = DAEMON_START();
    struct peer *peer = peer_connect(mqd);
    BRIDGE_START(mqd, node->url, "--export", "out");

    NODE_DO(node, "STREAM.DELETE.mqd", "");
    post_numbers(peer, 1, 0);
    AWAIT_STORED(node, 1);
    OK(peer, "{'op':'ungroup','looper':'out','group':'nats:mqd:out/**'}");
    post_numbers(peer, 1, 0);
    AWAIT_STORED(node, 2);
    OK(peer, "{'op':'quit','looper':'out'}");
    EVENT(peer, "{'event':'quit'}");
    post_numbers(peer, 1, 0);
    AWAIT_STORED(node, 3);
}

TEST_SUITE("export", plain_clients_see_subject_headers_and_body,
           messages_wait_in_mqd_through_outages, a_backlog_crosses_in_order,
           what_a_killed_bridge_had_sent_is_stored_once, a_stop_uses_up_no_attempt,
           equal_local_ids_are_not_taken_for_duplicates, a_full_stream_loses_nothing,
           the_duplicate_window_follows_the_age_both_ways,
           a_message_too_large_for_nats_is_set_aside, streams_divide_the_loopers,
           it_outlives_its_stream_group_and_looper)
