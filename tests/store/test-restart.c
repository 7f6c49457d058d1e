/* What comes back after a stop or a crash, and what must not. */
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "helpers.h"

#define POST "'op':'post','to':'q/t','durable':true"
/* More than a socket takes, so the end of it stays in the daemon. */
#define LARGE 900000

static struct daemon *start(void)
{
    return DAEMON_START(.state = true, .manual_clock = true, .config = "[daemon]\nstop_grace=0\n");
}

static long long rows(const struct daemon *mqd, const char *table)
{
    return store_query(store_path(mqd, ""), scratch_printf("SELECT count(*) FROM %s", table));
}

START_TEST(what_a_stop_saved_does_not_return_after_a_crash)
{
    struct daemon *mqd = start();
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'post','to':'q/t','body':'gone'}");
    OK(peer, "{'op':'post','to':'q/t','key':'k','delay':1e6}");
    OK(peer = restart(mqd), "{" POST ",'key':'k','if_pending':'keep'}");
    OK(peer, "{'op':'subscribe','to':'q'}");
    BODIES(peer, "gone");
    ASSERT_MATCH(OK(crash(mqd), "{'op':'dump','looper':'q'}"), "{'queue':[{'key':'k'}]}");
}
END_TEST

START_TEST(a_start_that_fails_later_keeps_what_the_stop_saved)
{
    struct daemon *mqd = start(), astray = *mqd;

    OK(peer_connect(mqd), "{'op':'post','to':'q/t'}");
    daemon_stop(mqd);
    astray.socket_path = scratch_write("file", "");
    ck_assert_int_eq(process_wait(daemon_spawn(&astray)), 1);
    ck_assert_int_eq(count_of(restart(mqd), "q", "pending"), 1);
}
END_TEST

START_TEST(ids_go_on_and_only_a_crash_skips_any)
{
    struct daemon *mqd = start();
    struct peer *peer = peer_connect(mqd);
    const char *series = TEXT_OF(OK(peer, "{'op':'ping'}"), "series");

    long long id = INT_OF(OK(peer, "{'op':'post','to':'main/t'}"), "msg");
    ASSERT_MATCH(OK(restart(mqd), "{'op':'barrier','looper':'main'}"), "{'barrier':%lld}", id + 1);
    peer = crash(mqd);
    long long skipped = INT_OF(OK(peer, "{'op':'post','to':'main/t'}"), "msg") - id;
    ck_assert(skipped > 1 && skipped < (1LL << 53) / 2000000);
    ASSERT_MATCH(OK(peer, "{'op':'ping'}"), "{'series':'%s'}", series);
}
END_TEST

START_TEST(a_chain_goes_no_further_than_a_link_that_expired_during_a_stop)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'post','to':'q/first','tag':'a'}");
    OK(peer, "{'op':'post','to':'q/link','after_tag':'a','tag':'b','ttl':1e7}");
    OK(peer, "{'op':'post','to':'q/last','after_tag':'b'}");
    OK(peer, "{'op':'post','to':'q/added','tag':'a'}");
    OK(peer, "{'op':'remove','to':'q/first','all':true}");
    daemon_stop(mqd);
    faults->wall_shift_s = faults->boot_shift_s = 4 * 3600;
    ck_assert_int_eq(count_of(restart(mqd), "q", "dropped"), 2);
}
END_TEST

START_TEST(limits_refuse_nothing_that_was_stored)
{
    struct daemon *mqd = start();

    post_many(peer_connect(mqd), 20, "'to':'q%d/t'");
    WAIT_UNTIL(match_test(CALL(peer_connect(mqd), "{'op':'has','to':'q19'}"), "{'found':true}"));
    daemon_configure(mqd, "[daemon]\nmax_loopers = 4\n");
    ck_assert_int_eq(cJSON_GetArraySize(LIST_OF(OK(restart(mqd), "{'op':'stats'}"), "loopers")),
                     21);
}
END_TEST

START_TEST(a_crash_counts_as_a_failed_attempt)
{
    struct daemon *mqd = start();
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{" POST "}");
    for (int attempt = 1; attempt <= 2; attempt++, peer = crash(mqd)) {
        OK(peer, "{'op':'subscribe','to':'q','group':'g','max_attempts':2}");
        EVENT(peer, "{'attempt':%d}", attempt);
        await_disk(peer);
    }
    OK(peer, "{'op':'subscribe','to':'q','group':'g','max_attempts':9}");
    ASSERT_MATCH(OK(peer = restart(mqd), "{'op':'dead','to':'q'}"),
                 "{'messages':[{'attempts':2,'reason':'the daemon crashed'}]}");
    OK(peer, "{'op':'purge','to':'q','all':true}");
    ck_assert_int_eq(count_of(crash(mqd), "q", "dead"), 0);
}
END_TEST

START_TEST(each_group_keeps_its_own_progress)
{
    for (int crashed = 0; crashed < 2; crashed++) {
        struct daemon *mqd = start();
        struct peer *peer = peer_connect(mqd);

        for (int i = 0; i < 3; i++)
            OK(peer, "{'op':'subscribe','to':'q','group':'g%d'}", i);
        OK(peer, "{" POST "}");
        OK(peer, "{'op':'ack','lease':%lld}", INT_OF(EVENT(peer, "{}"), "lease"));
        OK(peer, "{'op':'nack','lease':%lld,'dead':true}", INT_OF(EVENT(peer, "{}"), "lease"));
        await_disk(peer);
        ck_assert_int_eq(count_of(peer = crashed ? crash(mqd) : restart(mqd), "q", "dead"), 1);
        ASSERT_MATCH(OK(peer, "{'op':'dump','looper':'q'}"), "{'copies':[{'attempts':%d}]}",
                     crashed);
    }
}
END_TEST

START_TEST(a_unique_job_that_died_of_a_crash_stays_remembered)
{
    struct daemon *mqd = start();
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'subscribe','to':'q','group':'g','max_attempts':1}");
    OK(peer, "{" POST ",'key':'k','unique':1e9}");
    EVENT(peer, "{'attempt':1}");
    await_disk(peer);
    ck_assert_int_eq(count_of(crash(mqd), "q", "dead"), 1);
    ASSERT_MATCH(OK(restart(mqd), "{" POST ",'key':'k','unique':1e9}"), "{'existed':true}");
}
END_TEST

START_TEST(a_job_removed_while_leased_does_not_return)
{
    struct daemon *mqd = start();
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'subscribe','to':'q','group':'g'}");
    OK(peer, "{" POST "}");
    EVENT(peer, "{}");
    ASSERT_MATCH(OK(peer, "{'op':'remove','to':'q','all':true}"), "{'leased':1}");
    ck_assert_int_eq(count_of(peer = crash(mqd), "q", "bytes"), 0);
    await_disk(peer);
    ck_assert_int_eq(rows(mqd, "messages") + rows(mqd, "progress"), 0);
}
END_TEST

/* Posts a message that stays in the output of a subscriber who doesn't read. */
static struct peer *post_unsent(struct daemon *mqd, struct peer *peer, const char *fields)
{
    struct peer *slow = peer_connect(mqd);

    OK(slow, "{'op':'subscribe','to':'q'}");
    OK(peer, "{" POST ",%s'body':'%s'}", fields, scratch_repeat("x", LARGE));
    await_disk(peer);
    return slow;
}

START_TEST(a_message_stays_until_its_plain_copy_is_written)
{
    struct daemon *mqd = start();
    struct peer *peer = peer_connect(mqd);

    post_unsent(mqd, peer, "");
    ck_assert_int_eq(count_of(peer, "q", "pending"), 0);
    ck_assert_int_eq(count_of(peer = crash(mqd), "q", "pending"), 1);
    OK(peer, "{'op':'subscribe','to':'q'}");
    ck_assert_int_eq(count_of(peer = restart(mqd), "q", "pending"), 1);

    OK(peer, "{'op':'subscribe','to':'q'}");
    EVENT(peer, "{'to':'q/t'}");
    await_disk(peer);
    ck_assert_int_eq(count_of(crash(mqd), "q", "pending"), 0);
}
END_TEST

START_TEST(an_unsent_copy_does_not_bring_back_what_was_removed)
{
    struct daemon *mqd = start();
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'unsubscribe','sub':%lld}",
       INT_OF(OK(peer, "{'op':'subscribe','to':'q','group':'g'}"), "sub"));
    post_unsent(mqd, peer, "");
    ASSERT_MATCH(OK(peer, "{'op':'remove','to':'q','all':true}"), "{'removed':1}");
    ck_assert_int_eq(count_of(crash(mqd), "q", "bytes"), 0);
}
END_TEST

START_TEST(an_unsent_repeat_returns_without_doubling_its_series)
{
    struct daemon *mqd = start();
    struct peer *peer = peer_connect(mqd);

    post_unsent(mqd, peer, "'key':'k','every':1e6,'delay':0,");
    OK(peer = crash(mqd), "{'op':'subscribe','to':'q'}");
    EVENT(peer, "{'key':'k'}");
    ck_assert_int_eq(count_of(peer, "q", "pending"), 1);
}
END_TEST

/* Kills the rig as soon as the commit that holds the start of @request has been written. */
static void crash_amid(struct daemon *mqd, struct peer *peer, const char *request)
{
    await_disk(peer);
    faults->syncs_hang = true;
    peer_send(peer, "%s", request);
    WAIT_UNTIL(faults->hanging);
    daemon_kill(mqd);
    faults->syncs_hang = false;
    ck_assert_int_gt(rows(mqd, "messages"), 1000);
}

START_TEST(a_unique_job_that_ends_with_its_looper_does_not_store_that_again)
{
    struct daemon *mqd = start();
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'subscribe','to':'q','group':'quick'}");
    OK(peer, "{'op':'unsubscribe','sub':%lld}",
       INT_OF(OK(peer, "{'op':'subscribe','to':'q','group':'slow'}"), "sub"));
    OK(peer, "{" POST ",'key':'k','unique':1e9}");
    OK(peer, "{'op':'ack','lease':%lld}", INT_OF(EVENT(peer, "{'attempt':1}"), "lease"));
    OK(peer, "{'op':'quit','looper':'q','force':true}");
    OK(peer, "{" POST "}");
    ck_assert_int_eq(count_of(restart(mqd), "q", "pending"), 1);
}
END_TEST

START_TEST(a_looper_that_has_quit_does_not_return_with_its_rows)
{
    /* A configured one has a successor of the same name at once. */
    for (int configured = 0; configured < 2; configured++) {
        struct daemon *mqd = rig_start(configured ? "[looper q]\nquit_allowed = yes\n" : NULL);
        struct peer *peer = peer_connect(mqd);

        post_many(peer, 10000, "'to':'q/t','durable':true");
        crash_amid(mqd, peer, "{'op':'quit','looper':'q','force':true}");
        ck_assert_int_eq(rows(mqd, "loopers"), 1 + configured);
        ASSERT_MATCH(OK(peer = restart(mqd), "{'op':'has','to':'q'}"), "{'found':false}");
        await_disk(peer);
        ck_assert_int_eq(rows(mqd, "messages"), 0);
        daemon_stop(mqd);
    }
}
END_TEST

START_TEST(a_group_that_has_ended_leaves_nothing_but_its_repeats)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'unsubscribe','sub':%lld}",
       INT_OF(OK(peer, "{'op':'subscribe','to':'q','group':'g'}"), "sub"));
    post_many(peer, 10000, "'to':'q/t','durable':true");
    OK(peer, "{" POST ",'key':'k','every':1e6,'delay':0}");
    crash_amid(mqd, peer, "{'op':'ungroup','looper':'q','group':'g'}");
    ASSERT_MATCH(OK(restart(mqd), "{'op':'dump','looper':'q'}"),
                 "{'queue':[{'key':'k'}],'copies':[],'groups':[]}");
}
END_TEST

START_TEST(disk_use_follows_live_data)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{" POST ",'body':'old'}");
    post_many(peer, 2000, "'to':'bulk/t','durable':true,'body':'%010000d'");
    OK(peer, "{" POST ",'body':'new'}");
    ck_assert_int_gt(file_size(store_path(mqd, "")), 20000000);
    OK(peer, "{'op':'remove','to':'bulk','all':true}");
    WAIT_UNTIL(file_size(store_path(mqd, "")) < (long long)(2 * MIB));
    WAIT_UNTIL(file_size(store_path(mqd, "-wal")) <= (long long)(8 * MIB));
    OK(peer = crash(mqd), "{'op':'subscribe','to':'q'}");
    BODIES(peer, "old new");
}
END_TEST

static void limit_descriptors(UNUSED void *context)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 48, 48 });
}

START_TEST(it_goes_on_storing_with_no_descriptor_left)
{
    struct daemon *mqd = DAEMON_START(.state = true, .process.prepare = limit_descriptors);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'ping'}");
    for (int i = 0; i < 60; i++)
        ck_assert_int_ge(daemon_dial(mqd->socket_path), 0);
    daemon_await_log(mqd, "descriptors");
    /* Enough for checkpoints, and for the file to shrink. */
    post_many(peer, 1000, "'to':'bulk/t','durable':true,'body':'%010000d'");
    OK(peer, "{'op':'remove','to':'bulk','all':true}");
    OK(peer, "{" POST "}");
    WAIT_UNTIL(file_size(store_path(mqd, "")) < (long long)(2 * MIB));
    ck_assert_int_eq(count_of(crash(mqd), "q", "pending"), 1);
}
END_TEST

START_TEST(a_backup_of_a_running_store_opens)
{
    struct daemon *mqd = start();
    const char *backup = scratch_path("backup.db");

    OK(peer_connect(mqd), "{" POST "}");
    store_query(store_path(mqd, ""), scratch_printf("VACUUM INTO '%s'", backup));
    OK(peer_connect(mqd), "{" POST "}");
    daemon_stop(mqd);
    ck_assert_int_eq(rename(backup, store_path(mqd, "")), 0);
    ck_assert_int_eq(count_of(restart(mqd), "q", "pending"), 1);
}
END_TEST

START_TEST(the_log_shrinks_again_after_a_backup)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);
    const char *log = store_path(mqd, "-wal");
    sqlite3 *reader;

    await_disk(peer);
    ck_assert_int_eq(sqlite3_open(store_path(mqd, ""), &reader), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(reader, "BEGIN; SELECT * FROM boots", NULL, NULL, NULL),
                     SQLITE_OK);
    post_many(peer, 1000, "'to':'q/t','durable':true,'body':'%010000d'");
    await_disk(peer);
    ck_assert_int_gt(file_size(log), 8 * MIB);
    sqlite3_close(reader);
    OK(peer, "{" POST "}");
    OK(peer, "{" POST "}");
    ck_assert_int_le(file_size(log), 8 * MIB);
}
END_TEST

/* A process's POSIX locks on a file all end when it closes any descriptor of that file. */
START_TEST(a_backup_does_no_harm_after_a_client_has_sent_the_stores_own_files)
{
    struct daemon *mqd = start();
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{" POST "}");
    const unsigned before = process_count_fds(mqd->process);
    for (const char *const *suffix = STRINGS("", "-shm", "-wal"); *suffix; suffix++) {
        int fd = open(store_path(mqd, *suffix), O_RDONLY | O_CLOEXEC);
        peer_send_fds(peer, &fd, 1);
        close(fd);
        REFUSED(peer, "bad_fd", "regular", "{'op':'watch','to':'q/w','events':['input']}");
    }
    WAIT_UNTIL(process_count_fds(mqd->process) <= before);

    store_query(store_path(mqd, ""), scratch_printf("VACUUM INTO '%s'", scratch_path("backup.db")));
    OK(peer, "{" POST "}");
    ck_assert_int_eq(count_of(crash(mqd), "q", "pending"), 2);
    daemon_stop(mqd);
    ck_assert_int_eq(access(store_path(mqd, "-wal"), F_OK), -1);
}
END_TEST

START_TEST(mqctl_rides_through_a_stop_and_a_crash)
{
    struct daemon *mqd = DAEMON_START(.state = true);
    struct process *clients[] = { PROCESS_START(ARGV("mqctl", "sub", "q/plain")),
                                  PROCESS_START(ARGV("mqctl", "work", "q/job", "--", "cat")),
                                  PROCESS_START(ARGV("mqctl", "monitor", "q")) };

    for (int run = 0; run < 3; run++) {
        struct peer *peer = run == 0 ? peer_connect(mqd) : run == 1 ? restart(mqd) : crash(mqd);
        const char *word = scratch_printf("run%d", run);
        OK(peer, "{'op':'post','to':'q/plain','body':'%s'}", word);
        OK(peer, "{'op':'post','to':'q/job','body':'%s'}", word);
        process_await_output(clients[0], word);
        process_await_output(clients[1], word);
        WAIT_UNTIL(OK(peer, "{'op':'post','to':'q/seen%d','volatile':true}", run) &&
                   strstr(process_output(clients[2]), scratch_printf("q/seen%d", run)));
    }
}
END_TEST

TEST_SUITE("restart", what_a_stop_saved_does_not_return_after_a_crash,
           a_start_that_fails_later_keeps_what_the_stop_saved, ids_go_on_and_only_a_crash_skips_any,
           a_chain_goes_no_further_than_a_link_that_expired_during_a_stop,
           limits_refuse_nothing_that_was_stored, a_crash_counts_as_a_failed_attempt,
           each_group_keeps_its_own_progress, a_unique_job_that_died_of_a_crash_stays_remembered,
           a_job_removed_while_leased_does_not_return,
           a_message_stays_until_its_plain_copy_is_written,
           an_unsent_copy_does_not_bring_back_what_was_removed,
           an_unsent_repeat_returns_without_doubling_its_series,
           a_unique_job_that_ends_with_its_looper_does_not_store_that_again,
           a_looper_that_has_quit_does_not_return_with_its_rows,
           a_group_that_has_ended_leaves_nothing_but_its_repeats, disk_use_follows_live_data,
           it_goes_on_storing_with_no_descriptor_left, a_backup_of_a_running_store_opens,
           the_log_shrinks_again_after_a_backup,
           a_backup_does_no_harm_after_a_client_has_sent_the_stores_own_files,
           mqctl_rides_through_a_stop_and_a_crash)
