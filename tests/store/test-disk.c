/* A disk that is full, failing or slow. These also run with the daemon under ThreadSanitizer. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "helpers.h"
#include "support/random.h"

#define DURABLE "'op':'post','to':'q/t','durable':true"

static void await_recovery(struct peer *peer)
{
    WAIT_UNTIL(match_test(CALL(peer, "{'op':'post','to':'main/t','durable':true,'volatile':true}"),
                          "{'ok':true}"));
}

static void hang_disk(struct daemon *mqd)
{
    struct peer *peer = peer_connect(mqd);

    await_disk(peer);
    faults->syncs_hang = true;
    peer_send(peer, "{'op':'post','to':'main/hang','durable':true}");
    WAIT_UNTIL(faults->hanging);
}

static long long resident_bytes(struct peer *peer)
{
    return INT_OF(OK(peer, "{'op':'stats'}"), "rss");
}

/* Sanitizers keep freed memory aside. Under ThreadSanitizer, only the daemon has one. */
static bool is_sanitized(void)
{
    const char *build = getenv("MQD_BUILD");
    return SANITIZED || (build && strstr(build, "/tsan"));
}

START_TEST(a_failed_sync_is_no_success_and_the_change_is_written_later)
{
    struct daemon *mqd = rig_start(NULL);
    uint64_t random = 1;

    faults->keep_synced = true;
    daemon_restart(mqd);
    struct peer *peer = restart(mqd);
    OK(peer, "{" DURABLE ",'body':'kept'}");
    OK(peer, "{" DURABLE ",'body':'cancelled','tag':'c'}");

    faults->syncs_fail = true;
    REFUSED(peer, "store_failed", "Input/output error", "{" DURABLE ",'body':'stands'}");
    REFUSED(peer, "full", "state_dir", "{" DURABLE ",'body':'refused'}");
    REFUSED(peer, "store_failed", "", "{'op':'remove','to':'q','tag':'c'}");
    OK(peer, "{'op':'post','to':'q/t','body':'plain'}");
    ck_assert_int_eq(count_of(peer, "q", "pending"), 3);
    daemon_await_log(mqd, "cannot write");

    faults->syncs_fail = false;
    daemon_await_log(mqd, "mqd.db works again"); /* with no request to prompt it */
    daemon_kill(mqd);
    rig_cut_power(mqd, 0, &random);
    OK(peer = restart(mqd), "{'op':'subscribe','to':'q'}");
    BODIES(peer, "kept stands");
}
END_TEST

/* Returns how many posts stand: the confirmed ones, and the one that failed. */
static int fill_disk(struct peer *peer, const char *fields)
{
    const char *body = scratch_repeat("x", 30000);
    const cJSON *reply;
    int count = 0;

    do
        reply = CALL(peer, "{" DURABLE ",%s'body':'%s'}", scratch_printf(fields, count++), body);
    while (match_test(reply, "{'ok':true}"));
    peer_assert_refusal(HERE, reply, "store_failed", "full");
    REFUSED(peer, "full", "state_dir", "{" DURABLE "}");
    return count;
}

START_TEST(a_full_disk_recovers_when_it_has_room)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    faults->room_bytes = 2 * MIB;
    int count = fill_disk(peer, "");
    ck_assert_int_gt(count, 10);
    faults->room_bytes = 0;
    await_recovery(peer);
    ck_assert_int_eq(count_of(crash(mqd), "q", "pending"), count);
}
END_TEST

START_TEST(a_disk_that_the_store_has_filled_is_emptied_by_taking_messages)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    faults->room_bytes = 12 * MIB;
    int count = fill_disk(peer, "'key':'%d',");
    OK(peer, "{'op':'subscribe','to':'q'}");
    for (int i = 0; i < count; i++)
        ck_assert_ptr_nonnull(peer_line(peer));
    await_recovery(peer);
    WAIT_UNTIL(file_size(store_path(mqd, "")) < (long long)(2 * MIB));
    OK(peer, "{'op':'post','to':'q/t','durable':true,'delay':1000}");
    ck_assert_int_eq(count_of(crash(mqd), "q", "pending"), 1);
}
END_TEST

START_TEST(a_full_disk_shrinks_through_a_log_that_holds_few_pages)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    post_many(peer, 200, "'to':'q/t','durable':true,'body':'%010000d'");
    post_many(peer, 50, "'to':'kept/t','durable':true,'body':'%010000d'");
    await_disk(peer);
    OK(peer = restart(mqd), "{'op':'post','to':'kept/t','durable':true,'body':'%0100000d'}", 0);
    faults->room_bytes = 1;
    CALL(peer, "{'op':'remove','to':'q','all':true}");
    WAIT_UNTIL(file_size(store_path(mqd, "")) <= (long long)MIB);
    faults->room_bytes = 0;
    ck_assert_int_eq(count_of(crash(mqd), "kept", "pending"), 51);
}
END_TEST

START_TEST(a_full_disk_is_emptied_of_messages_that_stay_remembered)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    post_many(peer, 3000, "'to':'q/t','durable':true,'key':'%1$d','unique':1e9,'body':'%1$0900d'");
    await_disk(peer);
    OK(peer = restart(mqd), "{'op':'post','to':'main/t','durable':true,'body':'%0600000d'}", 0);
    faults->room_bytes = file_size(store_path(mqd, "")) + file_size(store_path(mqd, "-wal"));
    OK(peer, "{'op':'subscribe','to':'q'}");
    for (int i = 0; i < 3000; i++)
        ck_assert_ptr_nonnull(peer_line(peer));
    await_recovery(peer);
    ck_assert_int_eq(count_of(crash(mqd), "q", "remembered"), 3000);
}
END_TEST

START_TEST(a_full_disk_is_emptied_however_its_keyed_messages_end)
{
    static const struct {
        const char *terms, *ending;
    } ways[] = {
        { "'ttl':1000,", "'op':'clock','advance':1000" },
        { "", "'op':'quit','looper':'q','force':true" },
        { "", "'op':'ungroup','looper':'q','group':'g'" },
        { "'every':1000,'ttl':1,", "'op':'remove','to':'q','all':true" },
    };

    for (size_t i = 0; i < ARRAY_LEN(ways); i++) {
        struct daemon *mqd = rig_start(NULL);
        struct peer *peer = peer_connect(mqd);
        const char *fields = scratch_printf("'to':'q/t','durable':true,'key':'%%d',%s'body':'%s'",
                                            ways[i].terms, scratch_repeat("x", 900));

        OK(peer, "{'op':'unsubscribe','sub':%lld}",
           INT_OF(OK(peer, "{'op':'subscribe','to':'q','group':'g'}"), "sub"));
        post_many(peer, 3000, fields);
        await_disk(peer);
        /* Deleting them all at once takes more log than there is. */
        OK(peer = restart(mqd), "{'op':'post','to':'main/t','durable':true,'body':'%0200000d'}", 0);
        faults->room_bytes = 1;
        if (strstr(ways[i].terms, "every"))
            ADVANCE(peer, 2000);
        CALL(peer, "{%s}", ways[i].ending);
        OK(peer, "{'op':'clock','advance':1000}");
        WAIT_UNTIL(store_query(store_path(mqd, ""), "SELECT count(*) FROM messages") == 1);
        await_recovery(peer);
        faults->room_bytes = 0;
        daemon_stop(mqd);
    }
}
END_TEST

START_TEST(a_full_disk_never_ends_a_repeat_whose_next_occurrence_is_unwritten)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{" DURABLE ",'key':'k','every':1e6,'volatile':true,'body':'%0900000d'}", 0);
    peer = restart(mqd);
    faults->room_bytes = file_size(store_path(mqd, "")) + 100 * KIB;
    ADVANCE(peer, 1e6);
    daemon_await_log(mqd, "cannot write");
    daemon_kill(mqd);
    faults->room_bytes = 0;
    ck_assert_int_eq(count_of(restart(mqd), "q", "pending"), 1);
}
END_TEST

START_TEST(a_stop_needs_little_more_room_than_its_messages_and_keeps_the_oldest_that_fit)
{
    for (int room = 12; room > 0; room -= 7) {
        struct daemon *mqd = rig_start(NULL);
        struct peer *peer = peer_connect(mqd);

        post_many(peer, 8000, "'to':'q/t','body':'%0950d'");
        OK(peer, "{'op':'sync'}");
        faults->room_bytes = room * (int)MIB;
        process_signal(mqd->process, SIGTERM);
        ck_assert_int_eq(process_wait(mqd->process), room < 8);
        const char *log = daemon_log(mqd);

        const long long kept = count_of(peer = restart(mqd), "q", "pending");
        ck_assert_int_ge(kept, room < 8 ? 2000 : 8000);
        if (room < 8)
            ASSERT_CONTAINS(log, scratch_printf("; %lld of the messages", 8000 - kept));
        OK(peer, "{'op':'subscribe','to':'q','count':1}");
        EVENT(peer, "{'body':'%0950d'}", 0);
        faults->room_bytes = 0;
        daemon_stop(mqd);
    }
}
END_TEST

START_TEST(a_full_disk_never_loses_a_message_to_its_unwritten_replacement)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{" DURABLE ",'key':'k','body':'old'}");
    faults->room_bytes = MIB;
    REFUSED(peer, "store_failed", "full", "{" DURABLE ",'key':'k','body':'%s'}",
            scratch_repeat("x", 900000));
    daemon_kill(mqd);
    OK(peer = restart(mqd), "{'op':'subscribe','to':'q'}");
    BODIES(peer, "old");
}
END_TEST

START_TEST(a_stop_that_cannot_save_says_so_and_keeps_the_durable)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{" DURABLE ",'body':'durable'}");
    OK(peer, "{'op':'post','to':'q/t','body':'%s'}", scratch_repeat("x", 900000));
    faults->room_bytes = MIB;
    process_signal(mqd->process, SIGTERM);
    ck_assert_int_eq(process_wait(mqd->process), 1);
    ASSERT_CONTAINS(daemon_log(mqd), "the messages that are not durable are lost");
    OK(peer = restart(mqd), "{'op':'subscribe','to':'q'}");
    BODIES(peer, "durable");
}
END_TEST

START_TEST(a_stop_writes_what_the_disk_had_refused)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    await_disk(peer);
    faults->syncs_fail = true;
    REFUSED(peer, "store_failed", "", "{" DURABLE ",'body':'stands'}");
    faults->syncs_fail = false;
    OK(peer = restart(mqd), "{'op':'subscribe','to':'q'}");
    BODIES(peer, "stands");
}
END_TEST

START_TEST(a_full_disk_keeps_a_value_and_a_will_until_their_successors_are_written)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd), *service = peer_connect(mqd);
    const char *body = scratch_repeat("x", 900000);

    OK(service, "{'op':'post','to':'will/t','durable':true,'on_close':'post'}");
    OK(peer, "{" DURABLE ",'retain':true,'body':'old'}");
    OK(peer, "{'op':'post','to':'mark/t','durable':true}");
    faults->room_bytes = MIB;
    REFUSED(peer, "store_failed", "full", "{" DURABLE ",'retain':true,'body':'%s'}", body);
    peer_close(service);
    WAIT_UNTIL(count_of(peer, "will", "pending") == 1);

    /* Once this later deletion is on disk, the two have had their chance. */
    REFUSED(peer, "store_failed", "full", "{'op':'remove','to':'mark','all':true}");
    WAIT_UNTIL(
        !store_query(store_path(mqd, ""),
                     "SELECT count(*) FROM messages WHERE instr(record, CAST('mark/t' AS BLOB))"));
    daemon_kill(mqd);
    faults->room_bytes = 0;
    ck_assert_int_eq(count_of(peer = restart(mqd), "will", "pending"), 1);
    OK(peer, "{'op':'subscribe','to':'q'}");
    BODIES(peer, "old");
}
END_TEST

START_TEST(a_start_that_cannot_write_keeps_what_the_stop_saved)
{
    struct daemon *mqd = rig_start(NULL);

    OK(peer_connect(mqd), "{'op':'post','to':'q/t'}");
    daemon_stop(mqd);
    faults->room_bytes = 1;
    struct process *process = daemon_spawn(mqd);
    ck_assert_int_eq(process_wait(process), 1);
    ASSERT_CONTAINS(process_errors(process), "mqd.db: the disk is full");
    faults->room_bytes = 0;
    ck_assert_int_eq(count_of(restart(mqd), "q", "pending"), 1);
}
END_TEST

START_TEST(a_hanging_disk_holds_up_only_those_who_wait_for_it)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *poster = peer_connect(mqd), *other = peer_connect(mqd);

    hang_disk(mqd);
    OK(other, "{'op':'subscribe','to':'q'}");
    peer_send(poster, "{" DURABLE ",'id':1,'body':'durable'}");
    peer_send(poster, "{'op':'ping','id':2}");
    BODIES(other, "durable");
    OK(other, "{'op':'post','to':'q/t','body':'plain'}");
    OK(other, "{'op':'barrier','looper':'b','detach':true}");
    BODIES(other, "plain");
    ck_assert_int_eq(poll(&(struct pollfd){ poster->fd, POLLIN, 0 }, 1, 0), 0);

    faults->syncs_hang = false;
    REPLY(poster, "{'id':1,'ok':true}");
    REPLY(poster, "{'id':2,'ok':true}");
}
END_TEST

START_TEST(a_stop_that_outruns_the_disk_still_answers)
{
    struct daemon *mqd = rig_start("[daemon]\nstop_grace = 50ms\n");
    struct peer *poster = peer_connect(mqd);

    hang_disk(mqd);
    peer_send(poster, "{" DURABLE ",'id':1}");
    peer_send(poster, "{'op':'ping','id':2}");
    WAIT_UNTIL(match_test(CALL(peer_connect(mqd), "{'op':'status','looper':'q'}"), "{'posted':1}"));
    process_signal(mqd->process, SIGTERM);
    REPLY(poster, "{'id':1,'ok':false,'error':'store_failed'}");
    REPLY(poster, "{'id':2,'ok':true}");
    EVENT(poster, "{'event':'shutdown'}");
    faults->syncs_hang = false;
}
END_TEST

START_TEST(durable_posts_wait_while_the_backlog_is_full)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *watcher = peer_connect(mqd), *posters[100];
    const char *body = scratch_repeat("x", 60000);

    OK(watcher, "{'op':'create','looper':'q'}");
    hang_disk(mqd);
    for (size_t i = 0; i < ARRAY_LEN(posters); i++)
        peer_send(posters[i] = peer_connect(mqd), "{" DURABLE ",'body':'%s'}", body);
    OK(peer_connect(mqd), "{'op':'ping'}");
    WAIT_UNTIL(count_of(watcher, "q", "pending") >= 30);
    ck_assert_int_le(count_of(watcher, "q", "pending"), 2 * MIB / 60000 + 1);

    faults->syncs_hang = false;
    for (size_t i = 0; i < ARRAY_LEN(posters); i++)
        REPLY(posters[i], "{'ok':true}");
    ck_assert_int_eq(count_of(crash(mqd), "q", "pending"), ARRAY_LEN(posters));
}
END_TEST

/* A durable repeat needs no post, so nothing can be refused to slow it down. */
static void repeat_through_outage(bool hang)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{" DURABLE ",'key':'k','every':1,'volatile':true,'body':'%s'}",
       scratch_repeat("x", 100000));
    if (hang)
        hang_disk(mqd);
    faults->syncs_fail = !hang;
    const long long before = resident_bytes(peer);
    for (int i = 0; i < 200; i++)
        ADVANCE(peer, 1);
    ck_assert(is_sanitized() || resident_bytes(peer) - before < (long long)(10 * MIB));

    const int written = faults->written_bytes;
    faults->syncs_fail = faults->syncs_hang = false;
    await_recovery(peer);
    ck_assert_int_lt(faults->written_bytes - written, MIB);
    ck_assert_int_eq(count_of(crash(mqd), "q", "pending"), 1);
}

START_TEST(the_backlog_stays_small_while_the_disk_fails)
{
    repeat_through_outage(false);
}
END_TEST

START_TEST(the_backlog_stays_small_while_the_disk_hangs)
{
    repeat_through_outage(true);
}
END_TEST

START_TEST(a_message_finished_before_its_commit_is_never_written)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *poster = peer_connect(mqd), *worker = peer_connect(mqd);

    OK(worker, "{'op':'subscribe','to':'q','group':'g'}");
    hang_disk(mqd);
    peer_send(poster, "{" DURABLE ",'body':'fleeting'}");
    OK(worker, "{'op':'ack','lease':%lld}", INT_OF(EVENT(worker, "{}"), "lease"));
    faults->syncs_hang = false;
    REPLY(poster, "{'ok':true}");
    OK(poster, "{'op':'post','to':'other/t','durable':true,'body':'lasting'}");

    struct span log = file_read(store_path(mqd, "-wal"));
    ck_assert_ptr_nonnull(memmem(log.data, log.size, "lasting", 7));
    ck_assert_ptr_null(memmem(log.data, log.size, "fleeting", 8));
}
END_TEST

START_TEST(what_is_not_durable_costs_no_write)
{
    struct daemon *mqd = rig_start("[daemon]\nmax_loopers = 8\n");
    struct peer *peer = peer_connect(mqd);

    await_disk(peer);
    const int written = faults->written_bytes;
    for (int i = 0; i < 50; i++) {
        OK(peer, "{'op':'post','to':'passing%d/t','volatile':true}", i);
        OK(peer, "{'op':'sync'}");
    }
    OK(peer, "{'op':'post','to':'q/t','key':'k','delay':5}");
    OK(peer, "{'op':'barrier','looper':'q'}");
    OK(peer, "{'op':'quit','looper':'q'}");
    ADVANCE(peer, 10);
    OK(peer, "{'op':'post','to':'main/t','durable':true,'volatile':true}");
    ck_assert_int_eq(faults->written_bytes, written);
}
END_TEST

/* Runs out of memory for the record of a replacement, whose predecessor has already gone. */
static struct peer *lose_a_change(struct daemon *mqd)
{
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{" DURABLE ",'key':'k','what':1}");
    faults->large_mallocs_left = 2;
    REFUSED(peer, "store_failed", "out of memory", "{" DURABLE ",'key':'k','what':2,'body':'%s'}",
            scratch_repeat("x", 200000));
    REFUSED(peer, "full", "", "{" DURABLE "}");
    return peer;
}

START_TEST(without_memory_for_a_change_a_crash_finds_the_last_whole_commit)
{
    struct daemon *mqd = rig_start(NULL);

    lose_a_change(mqd);
    ASSERT_MATCH(OK(crash(mqd), "{'op':'dump','looper':'q'}"), "{'queue':[{'what':1}]}");
}
END_TEST

START_TEST(without_memory_for_a_change_a_stop_saves_everything)
{
    struct daemon *mqd = rig_start(NULL);

    OK(lose_a_change(mqd), "{'op':'post','to':'q/t','what':3}");
    ASSERT_MATCH(OK(restart(mqd), "{'op':'dump','looper':'q'}"),
                 "{'queue':[{'what':2},{'what':3}]}");
}
END_TEST

/* For ThreadSanitizer above all: batches change hands while the disk comes and goes. */
START_TEST(a_flickering_disk_loses_nothing_that_stands)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peers[4];
    uint64_t random = 1;
    int standing = 0;

    for (size_t i = 0; i < ARRAY_LEN(peers); i++)
        peers[i] = peer_connect(mqd);
    for (int round = 0; round < 40; round++) {
        for (int i = 0; i < 20; i++)
            peer_send(peers[i % 4], "{" DURABLE ",'body':%d}", i);
        faults->syncs_fail = random_below(&random, 4) == 0;
        for (int i = 0; i < 20; i++)
            standing += !match_test(REPLY(peers[i % 4], "{}"), "{'error':'full'}");
        faults->syncs_fail = false;
        await_recovery(peers[0]);
    }
    ck_assert_int_eq(count_of(crash(mqd), "q", "pending"), standing);
}
END_TEST

TEST_SUITE("disk", a_failed_sync_is_no_success_and_the_change_is_written_later,
           a_full_disk_recovers_when_it_has_room,
           a_disk_that_the_store_has_filled_is_emptied_by_taking_messages,
           a_full_disk_shrinks_through_a_log_that_holds_few_pages,
           a_full_disk_is_emptied_of_messages_that_stay_remembered,
           a_full_disk_is_emptied_however_its_keyed_messages_end,
           a_full_disk_never_ends_a_repeat_whose_next_occurrence_is_unwritten,
           a_stop_needs_little_more_room_than_its_messages_and_keeps_the_oldest_that_fit,
           a_full_disk_never_loses_a_message_to_its_unwritten_replacement,
           a_stop_that_cannot_save_says_so_and_keeps_the_durable,
           a_stop_writes_what_the_disk_had_refused,
           a_full_disk_keeps_a_value_and_a_will_until_their_successors_are_written,
           a_start_that_cannot_write_keeps_what_the_stop_saved,
           a_hanging_disk_holds_up_only_those_who_wait_for_it,
           a_stop_that_outruns_the_disk_still_answers, durable_posts_wait_while_the_backlog_is_full,
           the_backlog_stays_small_while_the_disk_fails,
           the_backlog_stays_small_while_the_disk_hangs,
           a_message_finished_before_its_commit_is_never_written,
           what_is_not_durable_costs_no_write,
           without_memory_for_a_change_a_crash_finds_the_last_whole_commit,
           without_memory_for_a_change_a_stop_saves_everything,
           a_flickering_disk_loses_nothing_that_stands)
