/* An upgrade is all or nothing. */
#include <sys/resource.h>

#include "upgrade/upgrade.h"

/* Has a lease out and a durable message stored. */
static struct peer *start_busy(void)
{
    struct peer *peer = peer_connect(START_REPLACEABLE(.manual_clock = true, .state = true));

    SUBSCRIBE(peer, "'to':'q','group':'g'");
    POST(peer, "'to':'q/t','durable':true");
    return peer;
}

/* The old program goes on, and can still be upgraded. */
static void assert_unharmed(struct peer *peer)
{
    POST(peer, "'to':'r/t','durable':true");
    install_link(built("mqd"));
    daemon_configure(peer->daemon, "");
    UPGRADE(peer);
    ACK(peer, LEASE(peer, "'to':'q/t','attempt':1"));
    STATUS(peer, "r", "'pending':1");
}

START_TEST(a_program_that_is_not_fit_is_refused_with_the_cause)
{
    static const struct {
        const char *text, *cause;
        mode_t mode;
    } programs[] = {
        { "\177ELF", "Exec format error", 0755 },
        { "#!/bin/sh\n", "Permission denied", 0644 },
        { "#!/bin/sh\nexit 0\n", "does not take over", 0755 },
        { "#!/bin/sh\nprintf 'no \\033library\\377\\n' >&2; exit 127\n", "status 127: no", 0755 },
        { "#!/bin/sh\nkill -SEGV $$\n", "Segmentation fault", 0755 },
        { "#!/bin/sh\nexec yes\n", "prints without end", 0755 },
    };
    struct peer *peer = start_busy();
    const unsigned fds = process_count_fds(peer->daemon->process);

    for (size_t i = 0; i < ARRAY_LEN(programs); i++) {
        install_file(programs[i].text, programs[i].mode);
        NO_UPGRADE(peer, programs[i].cause);
    }
    unlink(scratch_path("mqd"));
    NO_UPGRADE(peer, "No such file");
    install_wrapper("shift; set -- --probe-handover=99999 \"$@\"", "");
    NO_UPGRADE(peer, "has version 99999");
    install_wrapper("echo >>$here/mqd", "");
    NO_UPGRADE(peer, "was written to");
    ck_assert_uint_eq(process_count_fds(peer->daemon->process), fds);
    daemon_await_log(peer->daemon, "the old program goes on");
    assert_unharmed(peer);
}
END_TEST

START_TEST(a_program_that_hangs_is_given_up_while_others_are_served)
{
    struct peer *peer = start_busy(), *other = another(peer);

    begin_upgrade(peer);
    POST(other, "'to':'s/t'");
    NO_UPGRADE(other, "another upgrade");
    REPLY(peer, "{'error':'upgrade_failed'}");
    daemon_await_log(peer->daemon, "did not answer within 5 s");
    assert_unharmed(peer);
}
END_TEST

START_TEST(a_bad_configuration_is_refused_with_its_line)
{
    struct peer *peer = start_busy();

    daemon_configure(peer->daemon, "[looper new]\nmax_mesages = 1\n");
    NO_UPGRADE(peer, ".conf:2: ");
    DONT(peer, "not_found", "", "status", "'looper':'new'");
    assert_unharmed(peer);
}
END_TEST

START_TEST(a_configuration_that_goes_bad_after_the_probe_is_taken_as_it_was)
{
    struct peer *peer = start_busy();

    daemon_configure(peer->daemon, "[looper new]\nmax_messages = 7\n");
    install_wrapper("", scratch_printf("echo nonsense >'%s'", peer->daemon->config_path));
    UPGRADE(peer);
    STATUS(peer, "new", "'max_messages':7");
    daemon_await_log(peer->daemon, "as it was when the upgrade began");
}
END_TEST

START_TEST(the_file_that_was_tried_is_the_one_that_runs)
{
    struct peer *peer = start_busy();

    begin_upgrade(peer);
    install_file("#!/bin/sh\nexit 1\n", 0755);
    finish_upgrade();
    REPLY(peer, "{'ok':true}");
    NO_UPGRADE(peer, "status 1");
    assert_unharmed(peer);
}
END_TEST

START_TEST(a_failure_of_exec_itself_changes_nothing)
{
    struct peer *peer = start_busy();

    static const char counter[] = "#!/bin/sh\nls /proc/self/fd | wc -l\n";

    install_file(counter, 0755);
    const char *inherited = TEXT_OF(NO_UPGRADE(peer, "status 0: "), "detail");
    install_wrapper("chmod a-x $here/mqd", "");
    NO_UPGRADE(peer, "cannot execute");
    install_file(counter, 0755); /* no client's socket may reach the next probe */
    ck_assert_str_eq(TEXT_OF(NO_UPGRADE(peer, ""), "detail"), inherited);
    assert_unharmed(peer);
}
END_TEST

static void limit(const struct peer *peer, __rlimit_resource_t resource, rlim_t soft)
{
    struct rlimit now;

    ck_assert_int_eq(prlimit(peer->daemon->process->pid, resource, NULL, &now), 0);
    now.rlim_cur = MIN(soft, now.rlim_max);
    ck_assert_int_eq(prlimit(peer->daemon->process->pid, resource, &now, NULL), 0);
}

START_TEST(too_few_descriptors_fail_it_at_any_step)
{
    struct peer *peer = start_busy();
    unsigned failures = 0;

    for (rlim_t most = process_count_fds(peer->daemon->process);; most++, failures++) {
        limit(peer, RLIMIT_NOFILE, most);
        const cJSON *reply = CALL(peer, "{'op':'upgrade'}");
        if (match_test(reply, "{'ok':true}"))
            break;
        ASSERT_MATCH(reply, "{'error':'upgrade_failed'}");
        ASSERT_CONTAINS(TEXT_OF(reply, "detail"), "Too many open files");
    }
    ck_assert_uint_gt(failures, 1);
    assert_unharmed(peer);
}
END_TEST

START_TEST(no_room_for_the_handover_fails_it)
{
    struct peer *peer = start_busy();

    POST_MANY(peer, 8, "'to':'big/t','body':'%s'", scratch_repeat("x", 500 * KIB));
    limit(peer, RLIMIT_FSIZE, 2 * MIB);
    NO_UPGRADE(peer, "cannot write the handover");
    limit(peer, RLIMIT_FSIZE, RLIM_INFINITY);
    assert_unharmed(peer);
    STATUS(peer, "big", "'pending':8");
}
END_TEST

START_TEST(a_stop_ends_an_upgrade_and_refuses_the_next)
{
    struct peer *peer = start_busy();
    const long long lease = LEASE(peer, "'to':'q/t'");

    begin_upgrade(peer);
    process_signal(peer->daemon->process, SIGTERM);
    REPLY(peer, "{'error':'upgrade_failed','detail':'the daemon is stopping'}");
    NO_UPGRADE(peer, "stopping");
    ACK(peer, lease);
    ck_assert_int_eq(process_wait(peer->daemon->process), 0);
}
END_TEST

START_TEST(a_signal_in_the_pause_reaches_the_new_program)
{
    struct peer *peer = peer_connect(START_REPLACEABLE(.state = true));

    /* Not by a shell, which would unblock it. */
    install_file(scratch_printf("#!/usr/bin/env python3\nimport os, sys\n"
                                "if 'MQD_HANDOVER' in os.environ: os.kill(os.getpid(), %d)\n"
                                "os.execv('%s', sys.argv)\n",
                                SIGTERM, built("mqd")),
                 0755);
    UPGRADE(peer);
    EVENT(peer, "{'event':'shutdown'}");
    ck_assert_int_eq(process_wait(peer->daemon->process), 0);
}
END_TEST

START_TEST(a_crash_half_way_keeps_what_is_durable)
{
    struct daemon *mqd = START_REPLACEABLE(.state = true);
    struct peer *peer = peer_connect(mqd);

    POST(peer, "'to':'q/t','durable':true,'body':1");
    install_wrapper("", "truncate -s 40 /proc/self/fd/$MQD_HANDOVER");
    peer_send(peer, "{'op':'upgrade'}");
    ck_assert_int_eq(process_wait(mqd->process), 1);
    daemon_await_log(mqd, "cannot read the handover");
    install_link(built("mqd"));
    daemon_restart(mqd);
    SUBSCRIBE(peer = peer_connect(mqd), "'to':'q'");
    BODIES(peer, "1");
}
END_TEST

START_TEST(only_root_and_the_daemons_user_may_upgrade)
{
    NEEDS_ROOT();
    struct peer *root = start_with("[daemon]\nsocket_mode = 0666\n[looper q]\npost = 1234\n");
    struct peer *user = another_as(root, 1234);

    REFUSED(user, "denied", "root", "{'op':'upgrade'}");
    UPGRADE(root);
    REFUSED(user, "denied", "root", "{'op':'upgrade'}");
    POST(user, "'to':'q/t'");
    DONT(user, "denied", "subscribe", "subscribe", "'to':'q'");
}
END_TEST

TEST_SUITE("upgrade failures", a_program_that_is_not_fit_is_refused_with_the_cause,
           a_program_that_hangs_is_given_up_while_others_are_served,
           a_bad_configuration_is_refused_with_its_line,
           a_configuration_that_goes_bad_after_the_probe_is_taken_as_it_was,
           the_file_that_was_tried_is_the_one_that_runs, a_failure_of_exec_itself_changes_nothing,
           too_few_descriptors_fail_it_at_any_step, no_room_for_the_handover_fails_it,
           a_stop_ends_an_upgrade_and_refuses_the_next,
           a_signal_in_the_pause_reaches_the_new_program, a_crash_half_way_keeps_what_is_durable,
           only_root_and_the_daemons_user_may_upgrade)
