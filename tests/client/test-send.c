/* What the library writes, with the test in the daemon's place. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/helpers.h"

static const char *sent_line(struct mqd *mq, struct peer *peer, unsigned flags)
{
    lib_sent(HERE, mq, flags);
    ck_assert_int_eq(mqd_flush(mq), 0);
    return peer_line(peer);
}

static bool has_input(const struct peer *peer)
{
    return poll(&(struct pollfd){ .fd = peer->fd, .events = POLLIN }, 1, 0) > 0;
}

static void assert_mistake(struct mqd *mq, int error, const char *detail)
{
    ck_assert_int_eq(mqd_send(mq, 0), error);
    ASSERT_CONTAINS(mqd_error_detail(mq), detail);
    ck_assert_str_eq(mqd_error_code(mq), "");
    ck_assert_uint_eq(mqd_unsent(mq), 0);
}

START_TEST(each_type_of_field_is_written_exactly)
{
    struct peer *peer;
    struct mqd *mq = lib_pair(&peer);

    mqd_begin(mq, "post");
    mqd_add_text(mq, "to", "a/é");
    mqd_add_text(mq, "key", NULL);
    mqd_add_json(mq, "result", NULL);
    mqd_add_text_n(mq, "tag", "\"\\\n\0!?", 5);
    mqd_add_int(mq, "what", INT64_MIN);
    mqd_add_bool(mq, "async", true);
    mqd_add_bool(mq, "durable", false);
    mqd_add_ns(mq, "delay", 1500001);
    mqd_add_json(mq, "body", "{ \"n\" : 1.0e0, \"z\":\"\\u0000\\ud800\"}");
    ck_assert_str_eq(sent_line(mq, peer, 0),
                     "{\"op\":\"post\",\"to\":\"a/é\",\"tag\":\"\\\"\\\\\\n\\u0000!\","
                     "\"what\":-9223372036854775808,\"async\":true,\"durable\":false,"
                     "\"delay\":1.500001,\"body\":{ \"n\" : 1.0e0, \"z\":\"\\u0000\\ud800\"}}");
}
END_TEST

START_TEST(json_from_a_file_becomes_one_line)
{
    struct peer *peer;
    struct mqd *mq = lib_pair(&peer);

    mqd_begin(mq, "post");
    mqd_add_json(mq, "body", "\xef\xbb\xbf[\r\n1,\n\"\\n\"]\r\n");
    ck_assert_str_eq(sent_line(mq, peer, 0), "{\"op\":\"post\",\"body\":[  1, \"\\n\"]}");
}
END_TEST

START_TEST(a_body_cannot_smuggle_fields_or_requests)
{
    static const char *const bodies[] = { "", "hello", "1,\"delay\":5", "1}\n{\"op\":\"quit\"",
                                          "\"a\nb\"" };
    struct peer *peer;
    struct mqd *mq = lib_pair(&peer);

    for (size_t i = 0; i < ARRAY_LEN(bodies); i++) {
        mqd_begin(mq, "post");
        mqd_add_json(mq, "body", bodies[i]);
        assert_mistake(mq, -EBADMSG, "body is not valid JSON at byte ");
    }
}
END_TEST

START_TEST(the_first_mistake_is_named_and_nothing_is_sent)
{
    struct peer *peer;
    struct mqd *mq = lib_pair(&peer);

    mqd_add_int(mq, "what", 1);
    assert_mistake(mq, -EINVAL, "no request was begun");
    mqd_begin(mq, "post");
    mqd_add_text(mq, "tag", "ab\xff");
    mqd_add_json(mq, "body", "{");
    assert_mistake(mq, -EILSEQ, "tag is not valid UTF-8 at byte 2");
    mqd_begin(mq, "post");
    mqd_add_int(mq, "a\":1,\"b", 1);
    assert_mistake(mq, -EINVAL, "name");
    lib_begin(mq, "{'op':'ping','id':1}");
    assert_mistake(mq, -EINVAL, "id is set by the library");
    lib_begin(mq, "{'op':'ping','quiet':true}");
    assert_mistake(mq, -EINVAL, "quiet is set by the library");
    mqd_begin(mq, "watch");
    assert_mistake(mq, -EBADF, "watch needs a descriptor");
    mqd_begin(mq, "watch");
    mqd_add_fd(mq, -1);
    assert_mistake(mq, -EBADF, "descriptor -1");
    mqd_begin(mq, "post");
    mqd_add_fd(mq, peer->fd);
    assert_mistake(mq, -EINVAL, "only watch");
    mqd_begin(mq, "ping");
    ck_assert_int_eq(mqd_send(mq, 2), -EINVAL);

    ck_assert_int_eq(LIB_SEND(mq, 0, "{'op':'ping'}"), 1);
}
END_TEST

START_TEST(requests_are_written_in_batches)
{
    struct peer *peer;
    struct mqd *mq = lib_pair(&peer);
    const size_t size = sizeof("{'op':'ping'}");

    for (size_t queued = size; queued < 64 * KIB; queued += size) {
        LIB_SEND(mq, 0, "{'op':'ping'}");
        ck_assert_uint_eq(mqd_unsent(mq), queued);
    }
    ck_assert(!has_input(peer));
    LIB_SEND(mq, 0, "{'op':'ping'}");
    ck_assert(has_input(peer));
}
END_TEST

START_TEST(a_daemon_that_does_not_read_bounds_the_queue)
{
    struct peer *peer;
    struct mqd *mq = lib_pair(&peer);
    const char *body = scratch_repeat("x", MIB);
    int64_t r = 0;

    for (int i = 0; i < 70 && r >= 0; i++) {
        mqd_begin(mq, "post");
        mqd_add_text(mq, "body", body);
        r = mqd_send(mq, 0);
    }
    ck_assert_int_eq(r, -ENOBUFS);
    ck_assert_uint_ge(mqd_unsent(mq), 64 * MIB);
    mqd_set_timeout(mq, 10);
    ck_assert_int_eq(mqd_flush(mq), -ETIMEDOUT);
    peer_close(peer);
    ck_assert_int_eq(mqd_flush(mq), -ECONNRESET);
}
END_TEST

START_TEST(writing_to_a_closed_socket_raises_no_signal)
{
    struct peer *peer;
    struct mqd *mq = lib_pair(&peer);

    signal(SIGPIPE, SIG_DFL);
    peer_close(peer);
    ck_assert_int_eq(mqd_post(mq, "a/b", NULL, 0), -ENOTCONN);
    ck_assert_str_eq(mqd_error_detail(mq), "not connected: the daemon closed the connection");
    LIB_NEXT(mq, MQD_DISCONNECTED, 0, "{'unconfirmed':0}");
}
END_TEST

START_TEST(closing_writes_what_is_queued_but_not_in_a_child)
{
    struct mqd *mq;
    int fds[2], status;

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    ck_assert_int_eq(mqd_open_fd(&mq, fds[1]), 0);
    struct peer *peer = peer_adopt(fds[0]);
    LIB_SEND(mq, 0, "{'op':'ping'}");
    pid_t child = fork();
    mqd_close(mq);
    if (child == 0)
        _exit(0);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    LINE(peer, "{'op':'ping'}");
    CLOSED(peer);
}
END_TEST

START_TEST(opening_fails_with_the_cause)
{
    struct mqd *mq;

    ck_assert_int_eq(mqd_open(&mq, scratch_path("absent"), MQD_RECONNECT), -ENOENT);
    ck_assert_ptr_null(mq);
    ck_assert_int_eq(mqd_open(&mq, "", 0), -ENOENT);
    ck_assert_int_eq(mqd_open(&mq, scratch_write("file", ""), 0), -ECONNREFUSED);
    ck_assert_int_eq(mqd_open(&mq, scratch_repeat("x", 108), 0), -ENAMETOOLONG);
    ck_assert_int_eq(mqd_open(&mq, scratch_path("absent"), 4), -EINVAL);
    ck_assert_int_eq(mqd_open_fd(&mq, -1), -EBADF);

    setenv("MQD_SOCKET", "", 1);
    ck_assert_str_eq(mqd_default_socket(), "/run/mqd.sock");
    setenv("MQD_SOCKET", "elsewhere", 1);
    ck_assert_str_eq(mqd_default_socket(), "elsewhere");
}
END_TEST

TEST_SUITE("client send", each_type_of_field_is_written_exactly, json_from_a_file_becomes_one_line,
           a_body_cannot_smuggle_fields_or_requests, the_first_mistake_is_named_and_nothing_is_sent,
           requests_are_written_in_batches, a_daemon_that_does_not_read_bounds_the_queue,
           writing_to_a_closed_socket_raises_no_signal,
           closing_writes_what_is_queued_but_not_in_a_child, opening_fails_with_the_cause)
