#include <sys/socket.h>
#include <sys/syscall.h>

#include "wire/watch.h"

START_TEST(a_ready_descriptor_posts_once_and_is_left_unread)
{
    struct peer *peer = start();
    struct pipe pipe = pipe_open();
    long long watch = WATCH(peer, pipe.reader, INPUT ",'body':[1.0]");
    SUBSCRIBE(peer, "'to':'a'");
    NO_EVENT(peer);
    pipe_make_readable(pipe);
    MESSAGE(peer, "'to':'a/b','watch':%lld,'events':['input'],'seq':0,'uid':%u,'body':[1]", watch,
            geteuid());
    pipe_make_readable(pipe);
    NO_EVENT(peer);
    ASSERT_MATCH(DO(peer, "dump", "'looper':'a'"),
                 "{'watches':[{'watch':%lld,'to':'a/b','events':['input'],'seq':0,'armed':false,"
                 "'detach':false,'pid':%d}]}",
                 watch, getpid());
    char bytes[3];
    ck_assert_int_eq(read(pipe.reader, bytes, sizeof(bytes)), 2);
}
END_TEST

START_TEST(its_message_goes_to_the_front_even_of_a_full_looper)
{
    struct peer *peer = start();
    struct pipe pipe = pipe_open();
    POST(peer, "'to':'a/b','body':2");
    BARRIER(peer, "'looper':'a'");
    WATCH(peer, pipe.reader, INPUT ",'body':1");
    DO(peer, "create", "'looper':'a','max_messages':1");
    pipe_make_readable(pipe);
    WAIT_UNTIL(count_in(peer, "a", "pending") == 2);
    SUBSCRIBE(peer, "'to':'a'");
    BODIES(peer, "1,2");
}
END_TEST

START_TEST(rearm_sets_the_mask_and_raises_seq)
{
    struct peer *peer = start();
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    ck_assert_int_eq(write(ends[1], "x", 1), 1);
    SUBSCRIBE(peer, "'to':'a'");
    long long watch = WATCH(peer, ends[0], INPUT);
    MESSAGE(peer, "'events':['input'],'seq':0");
    DO(peer, "rearm", "'watch':%lld,'events':['output'],'seq':0", watch);
    MESSAGE(peer, "'events':['output'],'seq':1");

    DONT(peer, "stale", "", "rearm", "'watch':%lld,'events':['input'],'seq':0", watch);
    DONT(peer, "stale", "", "rearm", "'watch':%lld,'events':[],'seq':0", watch);
    NO_EVENT(peer);
    DO(peer, "rearm", "'watch':%lld,'events':['output','input']", watch);
    MESSAGE(peer, "'events':['input','output'],'seq':2");
    DO(peer, "rearm", "'watch':%lld,'events':[]", watch);
    DONT(peer, "not_found", "", "unwatch", "'watch':%lld", watch);
}
END_TEST

START_TEST(error_is_always_watched)
{
    struct peer *peer = start();
    struct pipe pipe = pipe_open();
    SUBSCRIBE(peer, "'to':'a'");
    WATCH(peer, pipe.reader, "'to':'a/b','events':['output']");
    pipe_make_readable(pipe);
    NO_EVENT(peer);
    close(pipe.writer);
    MESSAGE(peer, "'events':['error']");
    NO_EVENT(peer);
}
END_TEST

START_TEST(descriptors_are_taken_oldest_first_even_by_a_refused_watch)
{
    struct peer *peer = start();
    struct pipe pipes[] = { pipe_open(), pipe_open(), pipe_open(), pipe_open() };
    peer_send_fds(peer, (int[]){ pipes[0].reader, pipes[1].reader, pipes[2].reader }, 3);
    peer_send_fds(peer, &pipes[3].reader, 1);
    DONT(peer, "bad_address", "", "watch", "'to':'a','events':['input']");
    DONT(peer, "bad_request", "colour", "watch", INPUT ",'colour':1");
    DO(peer, "watch", INPUT ",'body':2");
    DO(peer, "watch", INPUT ",'body':3");
    DONT(peer, "bad_fd", "", "watch", INPUT);

    pipe_await_release(pipes[0]);
    pipe_await_release(pipes[1]);
    SUBSCRIBE(peer, "'to':'a'");
    pipe_make_readable(pipes[3]);
    MESSAGE(peer, "'body':3");
    pipe_make_readable(pipes[2]);
    MESSAGE(peer, "'body':2");
}
END_TEST

START_TEST(what_epoll_cannot_watch_is_a_bad_fd)
{
    struct peer *peer = start();
    const int fds[] = { open(peer->daemon->config_path, O_RDONLY), open("/", O_RDONLY),
                        open("/dev/null", O_RDONLY), open("/dev/null", O_PATH),
                        open("/proc/self/mounts", O_RDONLY) };
    for (size_t i = 0; i < ARRAY_LEN(fds); i++) {
        peer_send_fds(peer, &fds[i], 1);
        DONT(peer, "bad_fd", "", "watch", INPUT);
    }
    DONT(peer, "not_found", "", "status", "'looper':'a'");
}
END_TEST

START_TEST(a_connection_may_have_253_descriptors_unused)
{
    struct peer *peer = start();
    struct pipe pipe = pipe_open();
    int fds[253];
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        fds[i] = pipe.reader;
    peer_send_fds(peer, fds, ARRAY_LEN(fds));
    peer_send_fds(peer, fds, 1);
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        DO(peer, "watch", INPUT);
    DONT(peer, "full", "253", "watch", INPUT);
    WATCH(peer, pipe.reader, INPUT);
}
END_TEST

START_TEST(rearming_does_not_pile_up_messages)
{
    struct peer *peer = start();
    struct pipe pipe = pipe_open();
    pipe_make_readable(pipe);
    long long watch = WATCH(peer, pipe.reader, INPUT);
    for (int fired = 1; fired <= 5; fired++) {
        WAIT_UNTIL(count_in(peer, "a", "posted") >= fired);
        DO(peer, "rearm", "'watch':%lld,'events':['input']", watch);
    }
    ck_assert_int_le(count_in(peer, "a", "pending"), 1);
}
END_TEST

START_TEST(ending_a_watch_withdraws_its_message)
{
    struct peer *peer = start();
    struct pipe pipe = pipe_open();
    long long first = WATCH(peer, pipe.reader, INPUT), second = WATCH(peer, pipe.reader, INPUT);
    pipe_make_readable(pipe);
    WAIT_UNTIL(count_in(peer, "a", "pending") == 2);
    DONT(another(peer), "not_found", "", "unwatch", "'watch':%lld", first);
    DO(peer, "unwatch", "'watch':%lld", first);
    DO(peer, "rearm", "'watch':%lld,'events':[]", second);
    STATUS(peer, "a", "'pending':0");
    pipe_await_release(pipe);
}
END_TEST

/* epoll keeps reporting a closed descriptor while the client's copy of it is open. */
START_TEST(nothing_fires_after_the_end_of_a_watch)
{
    struct peer *peer = start(), *gone = another(peer);
    struct pipe pipe = pipe_open();
    DO(peer, "unwatch", "'watch':%lld", WATCH(peer, pipe.reader, INPUT));
    WATCH(gone, pipe.reader, INPUT);
    leave(gone, peer);
    WATCH(peer, pipe.reader, "'to':'b/b','events':['input']");
    DO(peer, "quit", "'looper':'b'");

    pipe_make_readable(pipe);
    pipe_await_release(pipe);
    STATUS(peer, "a", "'posted':0");
    DONT(peer, "not_found", "", "status", "'looper':'b'");
}
END_TEST

START_TEST(a_quitting_looper_takes_no_watch)
{
    struct peer *peer = start();
    struct pipe old = pipe_open(), refused = pipe_open();
    POST(peer, "'to':'a/b'");
    WATCH(peer, old.reader, INPUT);
    DO(peer, "quit", "'looper':'a','safe':true");
    peer_send_fds(peer, &refused.reader, 1);
    DONT(peer, "quitting", "", "watch", INPUT);
    pipe_make_readable(old);
    pipe_await_release(refused);
    STATUS(peer, "a", "'pending':1");
}
END_TEST

START_TEST(a_detached_watch_outlives_its_connection_and_fires_once)
{
    struct peer *peer = start(), *gone = another(peer);
    struct pipe pipe = pipe_open();
    long long watch = WATCH(gone, pipe.reader, INPUT ",'detach':true");
    long long ended = WATCH(gone, pipe.reader, INPUT ",'detach':true");
    leave(gone, peer);
    DO(peer, "unwatch", "'watch':%lld", ended);
    pipe_make_readable(pipe);
    pipe_await_release(pipe);
    DONT(peer, "not_found", "", "rearm", "'watch':%lld,'events':['input']", watch);
    SUBSCRIBE(peer, "'to':'a'");
    MESSAGE(peer, "'watch':%lld", watch);
    NO_EVENT(peer);
}
END_TEST

START_TEST(a_pidfd_posts_when_its_process_exits)
{
    struct peer *peer = start();
    struct process *child = PROCESS_START(ARGV("cat"), .input_pipe = true);
    int pidfd = (int)syscall(SYS_pidfd_open, child->pid, 0);
    NEEDS(pidfd >= 0 || errno != ENOSYS, "pidfd_open(2)");
    SUBSCRIBE(peer, "'to':'a'");
    long long watch = WATCH(peer, pidfd, INPUT ",'detach':true");
    NO_EVENT(peer);
    process_close_input(child);
    MESSAGE(peer, "'watch':%lld", watch);
}
END_TEST

TEST_SUITE("wire/watches", a_ready_descriptor_posts_once_and_is_left_unread,
           its_message_goes_to_the_front_even_of_a_full_looper, rearm_sets_the_mask_and_raises_seq,
           error_is_always_watched, descriptors_are_taken_oldest_first_even_by_a_refused_watch,
           what_epoll_cannot_watch_is_a_bad_fd, a_connection_may_have_253_descriptors_unused,
           rearming_does_not_pile_up_messages, ending_a_watch_withdraws_its_message,
           nothing_fires_after_the_end_of_a_watch, a_quitting_looper_takes_no_watch,
           a_detached_watch_outlives_its_connection_and_fires_once,
           a_pidfd_posts_when_its_process_exits)
