/* What random sessions do not reach: upgrades in the middle of things, and on the real clock. */
#include <sys/socket.h>
#include <sys/un.h>

#include "upgrade/upgrade.h"
#include "wire/watch.h"

START_TEST(requests_before_and_behind_it_are_answered_in_order)
{
    struct peer *peer = start_stored(""), *other = another(peer);

    POST_MANY(other, 20000, "'to':'many/t%d'", i);
    peer_send(other, "{'op':'remove','to':'many','all':true}");
    peer_write(peer, SPAN("{\"op\":\"post\",\"id\":1,\"to\":\"q/t\",\"durable\":true}\n"
                          "{\"op\":\"upgrade\",\"id\":\"\\u0032\"}\n"
                          "{\"op\":\"upgrade\",\"quiet\":true}\n"
                          "{\"op\":\"ping\",\"id\":3}"));
    peer_half_close(peer);
    LINE(peer, "{'id':1,'ok':true}");
    LINE(peer, "{'id':'2','ok':true}");
    LINE(peer, "{'id':3,'ok':true}");
    CLOSED(peer);
    REPLY(other, "{'removed':20000}");
}
END_TEST

START_TEST(it_goes_ahead_when_the_asker_has_gone)
{
    struct peer *peer = peer_connect(START_REPLACEABLE(.manual_clock = true)),
                *other = another(peer);

    begin_upgrade(peer);
    peer_send(peer, "{'op':'post','to':'q/t','body':1}");
    peer_close(peer);
    finish_upgrade();
    SUBSCRIBE(other, "'to':'q'");
    MESSAGE(other, "'body':1");
    daemon_await_log(other->daemon, "upgraded to version");
    WAIT_UNTIL(statistic(other, "clients") == 1);
}
END_TEST

START_TEST(a_line_that_is_being_skipped_is_skipped_to_its_end)
{
    struct peer *peer = start_with("[daemon]\nmax_line = 4K\n"), *rambler = another(peer);

    peer_write(rambler, span_of(scratch_repeat("x", 5000)));
    REPLY(rambler, "{'error':'too_large'}");
    UPGRADE(peer);
    peer_send(rambler, "{'op':'post','to':'q/t'}");
    DONT(rambler, "not_found", "", "status", "'looper':'q'");
}
END_TEST

START_TEST(a_sync_still_waits_for_its_client_to_read)
{
    struct peer *peer = start(), *slow = another(peer);

    POST_MANY(peer, 40, "'to':'q/t','body':[%d,'%s']", i, scratch_repeat("x", 100 * KIB));
    peer_send(slow, "{'op':'subscribe','to':'q'}\n{'op':'sync','id':7}");
    WAIT_UNTIL(count_in(peer, "q", "pending") < 40);
    UPGRADE(peer);
    LINE(slow, "{'ok':true}");
    for (int i = 0; i < 40; i++)
        ASSERT_MATCH(nth(LINE(slow, "{'event':'message'}"), "body", 0), "%d", i);
    LINE(slow, "{'id':7,'ok':true}");
}
END_TEST

START_TEST(a_stalled_reader_learns_what_it_missed_and_gets_the_other_values)
{
    struct peer *peer = start_with("[daemon]\nmax_backlog = 512K\n");
    struct peer *slow = another(peer), *late = another(peer);
    const char *body = scratch_repeat("x", 50 * KIB);
    long long seen = 0;

    SUBSCRIBE(slow, "'to':'q'");
    SUBSCRIBE(peer, "'to':'q'");
    POST_MANY(peer, 60, "'to':'q/t%d','retain':true,'body':'%s'", i, body);
    SUBSCRIBE(late, "'to':'q'");
    UPGRADE(peer);
    const cJSON *event;
    while (match_test(event = peer_event(HERE, slow), "{'event':'message'}"))
        seen++;
    ASSERT_MATCH(event, "{'event':'gap','missed':%lld}", 60 - seen);
    for (int i = 0; i < 60; i++)
        MESSAGE(late, "'to':'q/t%d','retained':true", i);
    NO_EVENT(late);
}
END_TEST

START_TEST(what_no_socket_has_taken_is_still_kept_by_a_stop)
{
    struct daemon *mqd =
        DAEMON_START(.manual_clock = true, .state = true, .config = "[daemon]\nstop_grace = 0\n");
    static const char *const kinds[] = { "", ",'durable':true", ",'tag':'t','ttl':9000000",
                                         ",'durable':true,'what':3,'priority':1" };
    struct peer *peer = peer_connect(mqd), *slow[2] = { another(peer), another(peer) };
    const char *body = scratch_repeat("x", 20 * KIB);
    bool taken[100] = { false };

    SUBSCRIBE(slow[0], "'to':'q'");
    SUBSCRIBE(slow[1], "'to':'q/t0'");
    POST_MANY(peer, 100, "'to':'q/t%d','body':[%d,'%s']%s", i % 3 / 2, i, body, kinds[i % 4]);
    UPGRADE(peer);
    UPGRADE(peer);
    daemon_stop(mqd);
    for (size_t i = 0; i < ARRAY_LEN(slow); i++) {
        char *text = scratch_keep(calloc(1, 4 * MIB)), *end;
        ck_assert_int_gt(recv(slow[i]->fd, text, 4 * MIB - 1, MSG_WAITALL), 0);
        for (; (end = strchr(text, '\n')); text = end + 1) {
            *end = '\0';
            const cJSON *line = match_parse(text);
            if (match_test(line, "{'event':'message'}"))
                taken[nth(line, "body", 0)->valueint] = true;
        }
    }

    daemon_restart(mqd);
    SUBSCRIBE(peer = peer_connect(mqd), "'to':'q'");
    for (int i = 0; i < 100; i++)
        if (!taken[i])
            ASSERT_MATCH(nth(MESSAGE(peer, "'tag':%s,'priority':%s", i % 4 == 2 ? "'t'" : "null",
                                     i % 4 == 3 ? "1" : "null"),
                             "body", 0),
                         "%d", i);
    NO_EVENT(peer);
    ck_assert(taken[0] && !taken[99]);
}
END_TEST

START_TEST(the_configuration_is_applied_as_by_a_reload)
{
    struct peer *peer =
        start_with("[looper resumed]\npaused = yes\n[looper freed]\npaused = yes\n");

    DO(peer, "resume", "'looper':'resumed'");
    daemon_configure(peer->daemon, "[looper resumed]\npaused = yes\n[looper freed]\n"
                                   "[looper new]\npaused = yes\n[daemon]\nsocket_mode = 0606\n");
    UPGRADE(peer);
    STATUS(peer, "resumed", "'paused':false");
    STATUS(peer, "freed", "'paused':false");
    STATUS(peer, "new", "'paused':true");
    struct stat status;
    ck_assert_int_eq(stat(peer->daemon->socket_path, &status), 0);
    ck_assert_uint_eq(status.st_mode & 0777, 0606);
}
END_TEST

START_TEST(only_a_changed_socket_or_state_dir_is_warned_of)
{
    struct peer *peer = start_stored("[daemon]\nsocket = /a\nstate_dir = /b\n");

    UPGRADE(peer);
    ck_assert_ptr_null(strstr(daemon_log(peer->daemon), "takes effect"));
    daemon_configure(peer->daemon, "[daemon]\nsocket = /c\n");
    UPGRADE(peer);
    ASSERT_CONTAINS(daemon_log(peer->daemon), "the new socket takes effect at the next start");
    ASSERT_CONTAINS(daemon_log(peer->daemon), "the new state_dir takes effect at the next start");
}
END_TEST

START_TEST(the_log_level_holds_from_the_first_line_of_each_program)
{
    struct daemon *mqd = DAEMON_START(.arguments = STRINGS("--log-level", "error"),
                                      .config = "[looper q]\npost = no-such-user\n");

    UPGRADE(peer_connect(mqd));
    ck_assert_str_eq(daemon_log(mqd), "");
}
END_TEST

static void close_standard_descriptors(UNUSED void *nothing)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
}

START_TEST(a_daemon_without_standard_descriptors_serves_and_is_upgraded)
{
    UPGRADE(peer_connect(DAEMON_START(.process.prepare = close_standard_descriptors)));
}
END_TEST

START_TEST(the_process_keeps_its_name_its_locks_and_no_more_descriptors)
{
    struct daemon *mqd = DAEMON_START(.state = true);
    struct peer *peer = peer_connect(mqd);
    const struct pipe pipe = pipe_open();
    const long long watch = WATCH(peer, pipe.reader, INPUT);
    const unsigned fds = process_count_fds(mqd->process);

    for (int i = 0; i < 3; i++)
        UPGRADE(peer);
    WAIT_UNTIL(process_count_fds(mqd->process) <= fds); /* a commit may have one more open */
    ck_assert_str_eq(scratch_read(scratch_printf("/proc/%d/comm", mqd->process->pid)), "mqd\n");
    struct process *second = daemon_spawn(mqd);
    ck_assert_int_eq(process_wait(second), 1);
    ASSERT_CONTAINS(process_errors(second), "held by another mqd");
    DO(peer, "unwatch", "'watch':%lld", watch);
    pipe_await_release(pipe);
    daemon_stop(mqd);
    ck_assert_int_eq(access(mqd->socket_path, F_OK), -1);
}
END_TEST

START_TEST(the_pause_counts_against_no_lease_and_loses_no_timer)
{
    struct peer *peer = peer_connect(START_REPLACEABLE(.state = false)), *listener = another(peer);

    SUBSCRIBE(listener, "'to':'r'");
    SUBSCRIBE(peer, "'to':'q','group':'g','lease_time':60000");
    POST(peer, "'to':'q/t'");
    const long long until = INT_OF(nth(DO(peer, "dump", "'looper':'q'"), "copies", 0), "until");
    const long long when = INT_OF(DO(peer, "post", "'to':'r/t','delay':50"), "when");
    install_wrapper("", "sleep 0.1"); /* less than what counts as a stall in any case */
    UPGRADE(peer);
    ck_assert_int_ge(INT_OF(nth(DO(peer, "dump", "'looper':'q'"), "copies", 0), "until"),
                     until + 100);
    MESSAGE(listener, "'when':%lld", when);
    ACK(peer, LEASE(peer, "'attempt':1"));
}
END_TEST

static void name_watchdog(void *path)
{
    setenv("NOTIFY_SOCKET", path, 1);
    setenv("WATCHDOG_USEC", "600000000", 1);
    setenv("WATCHDOG_PID", scratch_printf("%d", getpid()), 1);
}

START_TEST(the_watchdog_is_fed_on_both_sides_of_the_exec)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    char state[256];
    unsigned fed = 0;

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", scratch_path("notify"));
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    UPGRADE(peer_connect(
        DAEMON_START(.process = { .prepare = name_watchdog, .context = address.sun_path })));
    for (ssize_t size; (size = recv(fd, state, sizeof(state), MSG_DONTWAIT)) > 0;)
        fed += span_equal((struct span){ state, (size_t)size }, SPAN("WATCHDOG=1"));
    ck_assert_uint_eq(fed, 2);
}
END_TEST

START_TEST(a_zone_that_has_gone_stays_as_it_was_last_read)
{
    const char *environment[] = { scratch_printf("TZDIR=%s", scratch_path("")), NULL };

    ck_assert_int_eq(symlink("/usr/share/zoneinfo/Asia/Kolkata", scratch_path("Legacy")), 0);
    struct peer *peer =
        peer_connect(DAEMON_START(.manual_clock = true, .process.env = environment));
    OK(peer, "{'op':'clock','set':1800000000000}"); /* 13:30 there */
    OK(peer, "{'op':'subscribe','to':'q'}");
    OK(peer, "{'op':'post','to':'q/t','cron':'0 * * * *','tz':'Legacy','key':'k','body':1}");
    ck_assert_int_eq(unlink(scratch_path("Legacy")), 0);
    for (int hour = 0; hour < 3; hour++) {
        UPGRADE(peer);
        ADVANCE(peer, 1799999);
        NO_EVENT(peer);
        ADVANCE(peer, 1);
        BODIES(peer, "1");
        ADVANCE(peer, 1800000);
    }
}
END_TEST

TEST_SUITE("upgrades midway", a_zone_that_has_gone_stays_as_it_was_last_read,
           requests_before_and_behind_it_are_answered_in_order,
           it_goes_ahead_when_the_asker_has_gone,
           a_line_that_is_being_skipped_is_skipped_to_its_end,
           a_sync_still_waits_for_its_client_to_read,
           a_stalled_reader_learns_what_it_missed_and_gets_the_other_values,
           what_no_socket_has_taken_is_still_kept_by_a_stop,
           the_configuration_is_applied_as_by_a_reload,
           only_a_changed_socket_or_state_dir_is_warned_of,
           the_log_level_holds_from_the_first_line_of_each_program,
           a_daemon_without_standard_descriptors_serves_and_is_upgraded,
           the_process_keeps_its_name_its_locks_and_no_more_descriptors,
           the_pause_counts_against_no_lease_and_loses_no_timer,
           the_watchdog_is_fed_on_both_sides_of_the_exec)
