/* Socket activation, readiness and the watchdog, with the test in the service manager's place. */
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "wire/wire.h"

static int bind_socket(const char *path, int type)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    ck_assert(type == SOCK_DGRAM || listen(fd, 16) == 0);
    return fd;
}

static void pass_socket(void *fd)
{
    if (dup2(*(int *)fd, 3) < 0 || fcntl(3, F_SETFD, 0) < 0)
        abort();
    setenv("LISTEN_FDS", "1", 1);
    setenv("LISTEN_PID", scratch_printf("%d", getpid()), 1);
}

static struct process *activate(int fd)
{
    return PROCESS_START(
        ARGV("mqd", "--config", "/dev/null", "--socket", scratch_path("unused.sock")),
        .prepare = pass_socket, .context = &fd);
}

START_TEST(a_passed_socket_comes_first_and_outlives_the_daemon)
{
    const char *path = scratch_path("passed.sock");
    int listener = bind_socket(path, SOCK_STREAM);
    for (int run = 0; run < 2; run++) {
        struct peer *early = peer_adopt(daemon_dial(path));
        peer_send(early, "{'op':'ping'}");
        struct process *mqd = activate(listener);
        REPLY(early, "{'protocol':1}");
        SYNC(early);
        ck_assert_int_eq(access(scratch_path("unused.sock"), F_OK), -1);
        process_signal(mqd, SIGTERM);
        ck_assert_int_eq(process_wait(mqd), 0);
    }
}
END_TEST

START_TEST(a_client_that_comes_during_a_stop_is_left_for_the_next_run)
{
    const char *path = scratch_path("passed.sock");
    int listener = bind_socket(path, SOCK_STREAM);
    struct process *mqd = activate(listener);
    struct peer *slow = peer_adopt(daemon_dial(path)), *poster = peer_adopt(daemon_dial(path));
    SUBSCRIBE(slow, "'to':'a'");
    POST_MANY(poster, 2, "'to':'a/b','body':'%s'", scratch_repeat("x", 900 * KIB));
    process_signal(mqd, SIGTERM);
    process_await_errors(mqd, "topping");

    struct peer *late = peer_adopt(daemon_dial(path));
    peer_send(late, "{'op':'post','to':'b/b'}");
    peer_close(slow);
    ck_assert_int_eq(process_wait(mqd), 0);
    activate(listener);
    LINE(late, "{'ok':true}");
    STATUS(late, "b", "'pending':1");
}
END_TEST

START_TEST(a_passed_socket_of_the_wrong_kind_is_refused)
{
    struct process *mqd = activate(bind_socket(scratch_path("passed.sock"), SOCK_DGRAM));
    ck_assert_int_eq(process_wait(mqd), 1);
    ASSERT_CONTAINS(process_errors(mqd), "stream");
}
END_TEST

/* Skips notifications up to one that holds @text. */
static void await_notification(int manager, const char *text)
{
    char state[1024] = "";
    while (!strstr(state, text)) {
        ck_assert_msg(poll(&(struct pollfd){ manager, POLLIN, 0 }, 1, PATIENCE_MS) == 1,
                      "never told %s", text);
        ssize_t size = recv(manager, state, sizeof(state) - 1, 0);
        ck_assert_int_gt(size, 0);
        state[size] = '\0';
    }
}

START_TEST(the_manager_is_told_of_start_and_stop)
{
    const char *path = scratch_path("notify");
    int manager = bind_socket(path, SOCK_DGRAM);
    struct daemon *mqd =
        DAEMON_START(.process.env = STRINGS(scratch_printf("NOTIFY_SOCKET=%s", path)));
    await_notification(manager, "READY=1");
    daemon_stop(mqd);
    await_notification(manager, "STOPPING=1");
}
END_TEST

START_TEST(a_stop_asks_the_manager_for_all_of_its_grace)
{
    const char *path = scratch_path("notify");
    int manager = bind_socket(path, SOCK_DGRAM);
    daemon_stop(DAEMON_START(.config = "[daemon]\nstop_grace = 1h\n",
                             .process.env = STRINGS(scratch_printf("NOTIFY_SOCKET=%s", path))));
    await_notification(manager, "EXTEND_TIMEOUT_USEC=3630000000\n");
}
END_TEST

START_TEST(the_watchdog_is_fed_on_either_clock)
{
    for (int manual = 0; manual < 2; manual++) {
        const char *path = scratch_path(scratch_printf("notify%d", manual));
        int manager = bind_socket(path, SOCK_DGRAM);
        DAEMON_START(.manual_clock = manual,
                     .process.env =
                         STRINGS(scratch_printf("NOTIFY_SOCKET=%s", path), "WATCHDOG_USEC=40000"));
        for (int i = 0; i < 3; i++)
            await_notification(manager, "WATCHDOG=1");
        close(manager);
    }
}
END_TEST

TEST_SUITE("wire/systemd", a_passed_socket_comes_first_and_outlives_the_daemon,
           a_client_that_comes_during_a_stop_is_left_for_the_next_run,
           a_passed_socket_of_the_wrong_kind_is_refused, the_manager_is_told_of_start_and_stop,
           a_stop_asks_the_manager_for_all_of_its_grace, the_watchdog_is_fed_on_either_clock)
