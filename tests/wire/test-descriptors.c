/* No descriptor leaks or stalls the loop, and running out of them stops nobody. */
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "wire/watch.h"

START_TEST(unused_descriptors_are_closed_with_their_connection)
{
    struct peer *peer = start(), *gone = another(peer);
    struct pipe pipe = pipe_open();
    peer_send_fds(gone, (int[]){ pipe.reader, pipe.reader, pipe.reader }, 3);
    WATCH(gone, pipe.reader, INPUT);
    peer_close(gone);
    pipe_await_release(pipe);
}
END_TEST

START_TEST(a_client_cannot_hoard_unused_descriptors)
{
    struct peer *peer = start();
    SYNC(peer);
    unsigned before = process_count_fds(peer->daemon->process);
    struct peer *hoarder = another(peer);
    struct pipe pipe = pipe_open();
    int fds[250];
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        fds[i] = pipe.reader;
    process_freeze(peer->daemon->process);
    for (int i = 0; i < 3; i++)
        peer_send_fds(hoarder, fds, ARRAY_LEN(fds));
    peer_send(hoarder, "{'op':'sync'}");
    process_signal(peer->daemon->process, SIGCONT);

    peer_line(hoarder);
    WAIT_UNTIL(process_count_fds(peer->daemon->process) < before + 300);
    peer_close(hoarder);
    pipe_await_release(pipe);
    WAIT_UNTIL(process_count_fds(peer->daemon->process) == before);
}
END_TEST

/* While the daemon holds a copy of the client's end, the client's death shows as no hang-up. */
START_TEST(a_client_that_sends_its_own_connection_still_goes_away)
{
    struct peer *peer = start(), *unused = another(peer), *watched = another(peer);
    BARRIER(unused, "'looper':'a'");
    BARRIER(watched, "'looper':'a'");
    peer_send_fds(unused, &unused->fd, 1);
    peer_send_fds(watched, &watched->fd, 1);
    peer_send(watched, "{'op':'watch'," INPUT "}");
    peer_line(watched);
    peer_close(unused);
    peer_close(watched);
    WAIT_UNTIL(statistic(peer, "clients") == 1);
    STATUS(peer, "a", "'barriers':0");
}
END_TEST

struct lingering {
    int fd;       /* whose last close blocks, */
    int listener; /* until this is closed */
};

static struct lingering lingering_open(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(listen(listener, 1), 0);
    ck_assert_int_eq(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, size), 0);
    static const char filler[64 * KIB];
    while (send(fd, filler, sizeof(filler), MSG_DONTWAIT) > 0)
        continue;
    struct linger linger = { .l_onoff = 1, .l_linger = 3 * PATIENCE_MS / 1000 };
    ck_assert_int_eq(setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)), 0);
    return (struct lingering){ fd, listener };
}

/* Leaves the daemon with the only copy. Returns the listener. */
static int hand_over_lingering(struct peer *peer)
{
    struct lingering lingering = lingering_open();
    peer_send_fds(peer, &lingering.fd, 1);
    close(lingering.fd);
    return lingering.listener;
}

START_TEST(a_close_that_blocks_does_not_stall_the_loop)
{
    struct peer *peer = start(), *gone = another(peer);
    process_freeze(peer->daemon->process);
    int listeners[] = { hand_over_lingering(peer), hand_over_lingering(peer),
                        hand_over_lingering(gone) };
    process_signal(peer->daemon->process, SIGCONT);

    DO(peer, "unwatch", "'watch':%lld", INT_OF(DO(peer, "watch", INPUT), "watch"));
    DONT(peer, "bad_address", "", "watch", "'to':'a','events':['input']");
    leave(gone, peer);
    SYNC(another(peer));
    for (size_t i = 0; i < ARRAY_LEN(listeners); i++)
        close(listeners[i]);
}
END_TEST

START_TEST(nor_does_one_left_unread_in_a_refused_connection)
{
    struct peer *peer = start_with("[daemon]\nmax_clients = 1\n");
    SYNC(peer);
    process_freeze(peer->daemon->process);
    struct peer *last = NULL;
    for (int i = 0; i < 64; i++) /* past root's reserve too */
        last = peer_connect(peer->daemon);
    int listener = hand_over_lingering(last);
    process_signal(peer->daemon->process, SIGCONT);

    LINE(last, "{'error':'full'}");
    SYNC(peer);
    close(listener);
}
END_TEST

static void limit_descriptors(void *limit)
{
    if (setrlimit(RLIMIT_NOFILE, limit) < 0)
        abort();
}

static struct peer *start_limited(struct rlimit *limit)
{
    struct peer *peer =
        peer_connect(DAEMON_START(.process = { .prepare = limit_descriptors, .context = limit }));
    SYNC(peer);
    return peer;
}

START_TEST(the_soft_limit_is_raised)
{
    struct peer *peer = start_limited(&(struct rlimit){ 32, 1024 });
    for (int i = 0; i < 100; i++)
        another(peer);
    ck_assert_int_eq(statistic(peer, "clients"), 101);
}
END_TEST

static long cpu_ticks(const struct process *process)
{
    char *field = strrchr(scratch_read(scratch_printf("/proc/%d/stat", process->pid)), ')');
    for (int i = 0; i < 12; i++)
        field = strchr(field + 1, ' ');
    long user = strtol(field, &field, 10);
    return user + strtol(field, NULL, 10);
}

START_TEST(out_of_descriptors_it_serves_on_without_spinning_or_flooding_the_log)
{
    struct peer *peer = start_limited(&(struct rlimit){ 128, 128 }), *crowd[200];
    for (size_t i = 0; i < ARRAY_LEN(crowd); i++)
        crowd[i] = peer_connect(peer->daemon);
    LINE(crowd[ARRAY_LEN(crowd) - 1], "{'ok':false,'error':'full'}");
    SUBSCRIBE(peer, "'to':'a'");
    MESSAGE(peer, "'msg':%lld", POST(peer, "'to':'a/b','delay':1"));
    OK(peer, "{'op':'reload'}");

    long before = cpu_ticks(peer->daemon->process);
    usleep(300 * 1000);
    ck_assert_int_lt(cpu_ticks(peer->daemon->process) - before, sysconf(_SC_CLK_TCK) / 10);
    ck_assert_uint_lt(occurrences(daemon_log(peer->daemon), "\n"), 20);

    for (size_t i = 0; i < ARRAY_LEN(crowd); i++)
        peer_close(crowd[i]);
    WAIT_UNTIL(process_count_fds(peer->daemon->process) < 30);
    SYNC(another(peer));
}
END_TEST

START_TEST(a_reload_needs_no_free_descriptor)
{
    struct peer *peer = start_limited(&(struct rlimit){ 128, 128 });
    const struct process *mqd = peer->daemon->process;
    struct rlimit none_free = { 0, 128 };

    while (access(scratch_printf("/proc/%d/fd/%d", mqd->pid, (int)none_free.rlim_cur), F_OK) == 0)
        none_free.rlim_cur++;
    ck_assert_int_eq(prlimit(mqd->pid, RLIMIT_NOFILE, &none_free, NULL), 0);
    OK(peer, "{'op':'reload'}");
    OK(peer, "{'op':'reload'}");
    ck_assert_int_eq(prlimit(mqd->pid, RLIMIT_NOFILE, &(struct rlimit){ 128, 128 }, NULL), 0);
}
END_TEST

START_TEST(watches_cannot_use_up_the_daemons_descriptors)
{
    struct peer *peer = start_limited(&(struct rlimit){ 128, 128 }), *greedy = another(peer);
    struct pipe pipe = pipe_open();
    const cJSON *reply;
    do {
        peer_send_fds(greedy, &pipe.reader, 1);
        reply = CALL(greedy, "{'op':'watch'," INPUT "}");
    } while (match_test(reply, "{'ok':true}"));
    ASSERT_MATCH(reply, "{'error':'full'}");
    SYNC(another(peer));
    peer_close(greedy);
    pipe_await_release(pipe);
}
END_TEST

/* The kernel drops those that it has no room for, and does not say how many they were. */
START_TEST(after_descriptors_are_lost_no_watch_takes_the_wrong_one)
{
    struct peer *peer = start_limited(&(struct rlimit){ 128, 128 });
    const pid_t pid = peer->daemon->process->pid;
    struct pipe first = pipe_open(), lost = pipe_open(), later = pipe_open();
    peer_send_fds(peer, &first.reader, 1);
    SYNC(peer);
    ck_assert_int_eq(prlimit(pid, RLIMIT_NOFILE, &(struct rlimit){ 0, 128 }, NULL), 0);
    peer_send_fds(peer, (int[]){ lost.reader, lost.reader }, 2);
    SYNC(peer);
    ck_assert_int_eq(prlimit(pid, RLIMIT_NOFILE, &(struct rlimit){ 128, 128 }, NULL), 0);

    pipe_make_readable(first);
    SUBSCRIBE(peer, "'to':'a'");
    MESSAGE(peer, "'watch':%lld", INT_OF(DO(peer, "watch", INPUT), "watch"));
    DONT(peer, "full", "RLIMIT_NOFILE", "watch", INPUT);
    peer_send_fds(peer, &later.reader, 1);
    for (int i = 0; i < 2; i++)
        DONT(peer, "full", "connect again", "watch", INPUT);
    pipe_await_release(later);
    struct peer *fresh = another(peer);
    WATCH(fresh, lost.reader, INPUT);
}
END_TEST

TEST_SUITE("wire/descriptors", unused_descriptors_are_closed_with_their_connection,
           a_client_cannot_hoard_unused_descriptors,
           a_client_that_sends_its_own_connection_still_goes_away,
           a_close_that_blocks_does_not_stall_the_loop,
           nor_does_one_left_unread_in_a_refused_connection, the_soft_limit_is_raised,
           out_of_descriptors_it_serves_on_without_spinning_or_flooding_the_log,
           a_reload_needs_no_free_descriptor, watches_cannot_use_up_the_daemons_descriptors,
           after_descriptors_are_lost_no_watch_takes_the_wrong_one)
