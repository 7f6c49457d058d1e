/* mqd's command line and its socket. */
#include <sys/file.h>
#include <sys/stat.h>

#include "wire/wire.h"

#define NO_CONFIG "--config", "/dev/null"

static void assert_fails(struct process *mqd, int status, const char *text)
{
    ck_assert_int_eq(process_wait(mqd), status);
    ASSERT_CONTAINS(process_errors(mqd), text);
}

/* Connects as soon as the file is there, which must be soon enough. */
static void assert_serves(struct process *mqd, const char *path)
{
    for (int64_t start_ms = scratch_now_ms(); access(path, F_OK) < 0;)
        if (process_ended(mqd) || scratch_now_ms() - start_ms > PATIENCE_MS)
            ck_abort_msg("no socket at %s: %s", path, process_errors(mqd));
    SYNC(peer_adopt(daemon_dial(path)));
    process_signal(mqd, SIGTERM);
    ck_assert_int_eq(process_wait(mqd), 0);
}

START_TEST(help_and_version_go_to_standard_output)
{
    struct process *help = PROCESS_RUN(ARGV("mqd", "--help")),
                   *version = PROCESS_RUN(ARGV("mqd", "--version"));
    ck_assert_int_eq(help->status, 0);
    ASSERT_CONTAINS(process_output(help), "--state-dir");
    ASSERT_CONTAINS(process_output(help), "xample");
    ck_assert_int_eq(version->status, 0);
    ASSERT_CONTAINS(process_output(version), MQD_VERSION);
}
END_TEST

START_TEST(a_usage_error_says_what_was_wrong)
{
    assert_fails(PROCESS_START(ARGV("mqd", "--sokcet", "x")), 2, "--socket");
    assert_fails(PROCESS_START(ARGV("mqd", "--socket")), 2, "--socket");
    assert_fails(PROCESS_START(ARGV("mqd", "--clock", "sundial")), 2, "manual");
    assert_fails(PROCESS_START(ARGV("mqd", "--log-level", "loud")), 2, "loud");
    assert_fails(PROCESS_START(ARGV("mqd", "stray")), 2, "stray");
}
END_TEST

START_TEST(the_socket_is_chosen_in_order)
{
    const char *flag = scratch_path("flag"), *variable = scratch_path("variable"),
               *setting = scratch_path("setting");
    const char *config =
        scratch_write("mqd.conf", scratch_printf("[daemon]\nsocket = %s\n", setting));
    const char *const *env = STRINGS(scratch_printf("MQD_SOCKET=%s", variable));
    assert_serves(PROCESS_START(ARGV("mqd", "--config", config, "--socket", flag), .env = env),
                  flag);
    assert_serves(PROCESS_START(ARGV("mqd", "--config", config, "--user"), .env = env),
                  scratch_path("mqd.sock"));
    assert_serves(PROCESS_START(ARGV("mqd", "--config", config), .env = env), variable);
    assert_serves(PROCESS_START(ARGV("mqd", "--config", config), .env = STRINGS("MQD_SOCKET")),
                  setting);
}
END_TEST

START_TEST(a_users_daemon_reads_that_users_configuration)
{
    ck_assert_int_eq(mkdir(scratch_path("mqd"), 0700), 0);
    scratch_write("mqd/mqd.conf", "[daemon]\ncolour = red\n");
    assert_fails(PROCESS_START(ARGV("mqd", "--user")), 1, "mqd/mqd.conf:2");
}
END_TEST

START_TEST(check_config_starts_nothing)
{
    const char *good = scratch_write("good.conf", "[looper a]\n"),
               *bad = scratch_write("bad.conf", "\n[looper a]\nttl = soon\n");
    ck_assert_int_eq(PROCESS_RUN(ARGV("mqd", "--check-config", "--config", good))->status, 0);
    assert_fails(PROCESS_START(ARGV("mqd", "--check-config", "--config", bad)), 1, "bad.conf:3");
    assert_fails(PROCESS_START(ARGV("mqd", "--config", bad)), 1, "bad.conf:3");
    assert_fails(PROCESS_START(ARGV("mqd", "--config", scratch_path("none.conf"))), 1, "none.conf");
    ck_assert_int_eq(access(scratch_path("absent.sock"), F_OK), -1);
}
END_TEST

START_TEST(a_stale_socket_is_taken_over)
{
    struct daemon *mqd = DAEMON_START(.state = false);
    daemon_kill(mqd);
    ck_assert_int_eq(daemon_dial(mqd->socket_path), -ECONNREFUSED);
    daemon_restart(mqd);
    SYNC(peer_connect(mqd));
}
END_TEST

START_TEST(a_running_daemon_is_left_alone)
{
    struct peer *peer = start();
    POST(peer, "'to':'a/b'");
    assert_fails(daemon_spawn(peer->daemon), 1, peer->daemon->socket_path);
    process_freeze(peer->daemon->process);
    assert_fails(daemon_spawn(peer->daemon), 1, peer->daemon->socket_path);
    process_signal(peer->daemon->process, SIGCONT);
    struct peer *later = another(peer);
    STATUS(later, "a", "'pending':1");
}
END_TEST

START_TEST(of_daemons_started_together_one_serves)
{
    struct daemon *mqd = DAEMON_START(.state = false);
    daemon_kill(mqd);
    struct process *rivals[6];
    for (size_t i = 0; i < ARRAY_LEN(rivals); i++)
        rivals[i] = daemon_spawn(mqd);
    int64_t start_ms = scratch_now_ms();
    for (size_t running = ARRAY_LEN(rivals); running != 1;) {
        ck_assert_msg(running && scratch_pause(start_ms), "%zu daemons run", running);
        running = 0;
        for (size_t i = 0; i < ARRAY_LEN(rivals); i++)
            running += !process_ended(rivals[i]);
    }
    int fd;
    WAIT_UNTIL((fd = daemon_dial(mqd->socket_path)) >= 0);
    SYNC(peer_adopt(fd));
}
END_TEST

START_TEST(a_stale_socket_is_left_to_a_daemon_that_is_starting)
{
    struct daemon *mqd = DAEMON_START(.state = false);
    const char *lock_path = scratch_printf("%s~lock", mqd->socket_path);
    daemon_kill(mqd);
    int lock = open(lock_path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ck_assert_int_eq(flock(lock, LOCK_EX), 0);
    assert_fails(daemon_spawn(mqd), 1, "another daemon is starting");
    ck_assert_int_eq(daemon_dial(mqd->socket_path), -ECONNREFUSED);

    close(lock); /* as if that one had crashed */
    daemon_restart(mqd);
    SYNC(peer_connect(mqd));
    ck_assert_int_eq(access(lock_path, F_OK), -1);
}
END_TEST

START_TEST(a_stopping_daemon_leaves_its_successors_socket)
{
    struct daemon *mqd = DAEMON_START(.state = false);
    struct process *old = mqd->process;
    ck_assert_int_eq(unlink(mqd->socket_path), 0);
    struct process *successor = daemon_spawn(mqd);
    WAIT_UNTIL(access(mqd->socket_path, F_OK) == 0);
    process_signal(old, SIGTERM);
    ck_assert_int_eq(process_wait(old), 0);
    assert_serves(successor, mqd->socket_path);
}
END_TEST

START_TEST(a_path_that_cannot_be_the_socket_is_refused_and_untouched)
{
    const char *file = scratch_write("notes", "precious"), *lost = scratch_path("none/mqd.sock");
    assert_fails(PROCESS_START(ARGV("mqd", NO_CONFIG, "--socket", file)), 1, file);
    ck_assert_str_eq(scratch_read(file), "precious");
    assert_fails(PROCESS_START(ARGV("mqd", NO_CONFIG, "--socket", lost)), 1, lost);
}
END_TEST

START_TEST(a_socket_path_has_at_most_107_bytes)
{
    const char *longest = scratch_path(scratch_repeat("x", 107 - strlen(scratch_path(""))));
    assert_serves(PROCESS_START(ARGV("mqd", NO_CONFIG, "--socket", longest)), longest);
    assert_fails(PROCESS_START(ARGV("mqd", NO_CONFIG, "--socket", scratch_printf("%sx", longest))),
                 1, "107");
}
END_TEST

START_TEST(the_socket_has_the_configured_mode)
{
    struct stat status;
    umask(077);
    ck_assert_int_eq(stat(DAEMON_START(.config = "")->socket_path, &status), 0);
    ck_assert_uint_eq(status.st_mode, S_IFSOCK | 0660);
    ck_assert_int_eq(
        stat(DAEMON_START(.config = "[daemon]\nsocket_mode = 0606\n")->socket_path, &status), 0);
    ck_assert_uint_eq(status.st_mode, S_IFSOCK | 0606);
}
END_TEST

START_TEST(the_log_level_is_obeyed)
{
    struct daemon *mqd = DAEMON_START(.config = "[daemon]\nlog_level = debug\n",
                                      .arguments = STRINGS("--log-level", "warning"));
    daemon_stop(mqd);
    ck_assert_str_eq(daemon_log(mqd), "");
}
END_TEST

static void break_standard_error(UNUSED void *context)
{
    int ends[2];
    if (pipe(ends) < 0 || dup2(ends[1], STDERR_FILENO) < 0)
        abort();
    close(ends[0]);
}

START_TEST(a_closed_log_does_not_kill_it)
{
    struct peer *peer = peer_connect(DAEMON_START(.process.prepare = break_standard_error));
    OK(peer, "{'op':'reload'}");
}
END_TEST

TEST_SUITE("wire/start", help_and_version_go_to_standard_output, a_usage_error_says_what_was_wrong,
           the_socket_is_chosen_in_order, a_users_daemon_reads_that_users_configuration,
           check_config_starts_nothing, a_stale_socket_is_taken_over,
           a_running_daemon_is_left_alone, of_daemons_started_together_one_serves,
           a_stale_socket_is_left_to_a_daemon_that_is_starting,
           a_stopping_daemon_leaves_its_successors_socket,
           a_path_that_cannot_be_the_socket_is_refused_and_untouched,
           a_socket_path_has_at_most_107_bytes, the_socket_has_the_configured_mode,
           the_log_level_is_obeyed, a_closed_log_does_not_kill_it)
