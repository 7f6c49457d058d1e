/* Upgrades with a disk that fails and a clock that is not set, on the store's rig. */
#include <time.h>

#include "../history/helpers.h"

#define POST "{'op':'post','to':'q/t','durable':true,"

static struct peer *upgraded(struct peer *peer)
{
    OK(peer, "{'op':'upgrade'}");
    return peer;
}

START_TEST(what_the_disk_has_refused_is_written_by_the_new_program)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, POST "'body':'removed','tag':'t'}");
    faults->syncs_fail = true;
    REFUSED(peer, "store_failed", "", POST "'body':'owed'}");
    REFUSED(peer, "store_failed", "", "{'op':'remove','to':'q','tag':'t'}");
    REFUSED(upgraded(peer), "full", "refusing writes", POST "'body':'refused'}");
    faults->syncs_fail = false;
    daemon_await_log(mqd, "mqd.db works again");
    OK(peer = crash(mqd), "{'op':'subscribe','to':'q'}");
    BODIES(peer, "owed");
}
END_TEST

START_TEST(the_index_keeps_its_room_which_a_full_disk_would_not_give_back)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, POST "'body':'before'}");
    ck_assert_int_eq(truncate(store_path(mqd, "-shm"), 64 * KIB), 0);
    upgraded(upgraded(peer));
    ck_assert_int_eq(file_size(store_path(mqd, "-shm")), 64 * KIB);
    OK(peer, POST "'body':'after'}");
    OK(peer = crash(mqd), "{'op':'subscribe','to':'q'}");
    BODIES(peer, "before after");
}
END_TEST

START_TEST(a_reply_that_waits_for_the_disk_comes_only_when_that_has_answered)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd), *poster = peer_connect(mqd);

    await_disk(peer);
    faults->syncs_hang = true;
    peer_send(poster, POST "'body':'slow'}");
    WAIT_UNTIL(faults->hanging);
    peer_send(peer, "{'op':'upgrade'}");
    faults->syncs_hang = false;
    REPLY(poster, "{'ok':true}");
    REPLY(peer, "{'ok':true}");
    OK(peer = crash(mqd), "{'op':'subscribe','to':'q'}");
    BODIES(peer, "slow");
}
END_TEST

START_TEST(a_disk_that_hangs_fails_the_upgrade_and_not_the_daemon)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, POST "'ttl':10}");
    faults->syncs_hang = true;
    ADVANCE(peer, 10); /* a change that nobody waits for */
    WAIT_UNTIL(faults->hanging);
    REFUSED(peer, "upgrade_failed", "take too long", "{'op':'upgrade'}");
    faults->syncs_hang = false;
    await_disk(upgraded(peer));
}
END_TEST

START_TEST(a_store_that_has_been_deleted_is_no_reason_to_lose_the_daemon)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    ck_assert_int_eq(unlink(store_path(mqd, "")), 0);
    REFUSED(peer, "upgrade_failed", "No such file", "{'op':'upgrade'}");
    daemon_kill(mqd);
}
END_TEST

START_TEST(a_delay_from_before_a_boot_without_a_clock_is_still_carried)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);
    const long long when =
        INT_OF(OK(peer, POST "'delay':%lld,'body':'due'}", 10 * HOUR_MS), "when");

    OK(peer, "{'op':'post','to':'brief/t','durable':true,'ttl':%lld}", HOUR_MS);
    daemon_stop(mqd);
    faults->boot++;
    faults->wall_shift_s = 9 - time(NULL);
    OK(upgraded(peer = restart(mqd)), "{'op':'subscribe','to':'q'}");
    OK(peer, "{'op':'clock','set':%lld}", 100 * HOUR_MS);
    OK(upgraded(peer), "{'op':'clock','set':%lld}", when - HOUR_MS);
    ck_assert_int_eq(count_of(peer, "brief", "pending"), 0);
    ADVANCE(upgraded(peer), HOUR_MS - 1);
    NO_EVENT(peer);
    ADVANCE(peer, 1);
    BODIES(peer, "due");
}
END_TEST

START_TEST(history_has_what_the_new_configuration_ends)
{
    NEEDS_ROOT();
    struct daemon *mqd = start_keeping("[daemon]\nsocket_mode = 0666\n");
    struct peer *peer = peer_connect(mqd), *worker = peer_connect_as(mqd, 1001, 0);

    OK(worker, "{'op':'subscribe','to':'q','group':'g','max_attempts':1}");
    OK(peer, "{'op':'post','to':'q/t'}");
    OK(peer, "{'op':'sync'}");
    ck_assert_int_eq(count_of(peer, "q", "leased"), 1);
    daemon_configure(mqd, KEEPS_HISTORY "admin = root\n");
    ENTRIES(upgraded(peer), "'to':'q'",
            "[{'kind':'post'},{'kind':'deliver'},{'kind':'nack'},{'kind':'dead'}]");
}
END_TEST

START_TEST(a_gap_that_the_disk_has_refused_is_written_by_the_new_program)
{
    struct daemon *mqd = rig_start(KEEPS_HISTORY);
    struct peer *peer = peer_connect(mqd);

    await_disk(peer);
    faults->syncs_fail = true;
    post_passing(peer, "q", 3, 2);
    ENTRIES(upgraded(peer), "'to':'q'", "[{'kind':'gap','missed':6}]");
    faults->syncs_fail = false;
    ENTRIES(restart(mqd), "'to':'q'", "[{'kind':'gap','missed':6}]");
}
END_TEST

TEST_SUITE("upgrades and the store", what_the_disk_has_refused_is_written_by_the_new_program,
           the_index_keeps_its_room_which_a_full_disk_would_not_give_back,
           a_reply_that_waits_for_the_disk_comes_only_when_that_has_answered,
           a_disk_that_hangs_fails_the_upgrade_and_not_the_daemon,
           a_store_that_has_been_deleted_is_no_reason_to_lose_the_daemon,
           a_delay_from_before_a_boot_without_a_clock_is_still_carried,
           history_has_what_the_new_configuration_ends,
           a_gap_that_the_disk_has_refused_is_written_by_the_new_program)
