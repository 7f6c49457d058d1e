/* Whatever the disk does, history costs no message, and says what it has missed. */
#include <fcntl.h>
#include <sched.h>
#include <sqlite3.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "helpers.h"
#include "history/history.h"
#include "support/random.h"

#define BOTH KEEPS_HISTORY "[looper quiet]\nhistory = 7d\n"

static long long count_with_gaps(const struct daemon *mqd)
{
    return store_query(history_path(mqd, ""),
                       "SELECT total(ifnull(missed, 1)) FROM entries WHERE looper = 'q'");
}

START_TEST(a_disk_that_hangs_leaves_a_gap_in_the_looper_that_floods)
{
    struct daemon *mqd = rig_start(BOTH "[daemon]\nmax_memory = 8M\n");
    struct peer *peer = peer_connect(mqd), *asker = peer_connect(mqd);

    await_disk(peer);
    faults->syncs_hang = true;
    OK(peer, "{'op':'post','to':'q/t','volatile':true}");
    peer_send(asker, "{'op':'history','to':'q','limit':1}");
    WAIT_UNTIL(faults->hanging);

    post_passing(peer, "q", 10000, 4000);
    OK(peer, "{'op':'subscribe','to':'quiet'}");
    OK(peer, "{'op':'post','to':'quiet/t','body':'heard'}");
    BODIES(peer, "heard");
    post_many(peer, 1000, scratch_printf("'to':'main/t','body':'%s'", scratch_repeat("x", 1000)));
    ck_assert_int_eq(count_of(peer, "main", "pending"), 1000);

    faults->syncs_hang = false;
    REPLY(asker, "{'ok':true}");
    OK(peer, "{'op':'history','to':'q','limit':1}");
    OK(peer, "{'op':'post','to':'q/t','key':'k','delay':1000}");
    ENTRIES(peer, "'to':'q/t','key':'k','kind':'post'", "[{'kind':'gap'},{'key':'k'}]");
    ENTRIES(peer, "'to':'quiet'", "[{'kind':'post'},{'kind':'deliver'}]");
    ck_assert_int_eq(count_with_gaps(mqd), 2 * 10001 + 1);
    daemon_await_log(
        mqd, scratch_printf("it lacks %lld entries",
                            store_query(history_path(mqd, ""), "SELECT sum(missed) FROM entries")));
}
END_TEST

START_TEST(a_disk_that_refuses_leaves_a_gap_which_queries_show_at_once)
{
    struct daemon *mqd = rig_start(BOTH);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'post','to':'q/t','body':'before'}");
    await_history(peer);
    await_disk(peer); /* or the store would take history's room */
    faults->room_bytes = 1;
    const long long began = ADVANCE(peer, 10);
    post_passing(peer, "q", 100, 4000);
    await_history(peer);
    ADVANCE(peer, 10);
    post_passing(peer, "q", 100, 4000);

    const char *story =
        scratch_printf("{'body':'before'},{'kind':'gap','missed':400,'time':%lld,'until':%lld}",
                       began, began + 10);
    ENTRIES(peer, "'to':'q','limit':1", "[%s]", story);
    ENTRIES(peer, "'to':'quiet'", "[]");
    daemon_await_log(mqd, "history has a gap");

    faults->room_bytes = 0;
    ADVANCE(peer, 10);
    OK(peer, "{'op':'post','to':'q/t','body':'after'}");
    ENTRIES(peer, "'to':'q'", "[%s,{'body':'after'}]", story);
    ENTRIES(peer, scratch_printf("'to':'q','msg':1,'since':%lld", began + 10), "[{'missed':400}]");
    ENTRIES(peer, scratch_printf("'to':'q','msg':1,'since':%lld", began + 11), "[]");
    daemon_await_log(mqd, "history.db works again");
}
END_TEST

START_TEST(a_disk_that_fails_at_first_is_used_once_it_works)
{
    struct daemon *mqd = rig_start(BOTH);
    struct peer *peer = peer_connect(mqd);

    await_disk(peer);
    faults->syncs_fail = true;
    post_passing(peer, "q", 3, 2);
    await_history(peer);
    daemon_await_log(mqd, "history has a gap");
    faults->syncs_fail = false;
    ENTRIES(restart(mqd), "'to':'q'", "[{'kind':'gap','missed':6}]");
    ck_assert_int_eq(file_size(history_path(mqd, ".damaged")), 0);
}
END_TEST

START_TEST(a_locked_history_holds_up_no_durable_post)
{
    struct daemon *mqd = start_keeping("");
    struct peer *peer = peer_connect(mqd), *asker = peer_connect(mqd);
    sqlite3 *other;

    OK(peer, "{'op':'post','to':'q/t'}");
    await_history(peer);
    await_history(peer);
    ck_assert_int_eq(sqlite3_open(history_path(mqd, ""), &other), SQLITE_OK);
    sqlite3_busy_timeout(other, PATIENCE_MS);
    ck_assert_int_eq(sqlite3_exec(other, "BEGIN IMMEDIATE", NULL, NULL, NULL), SQLITE_OK);
    OK(peer, "{'op':'post','to':'q/t','durable':true}");
    peer_send(asker, "{'op':'history','to':'q'}");
    OK(peer, "{'op':'post','to':'main/t','durable':true}");
    REPLY(asker, "{'entries':[{'kind':'gap','missed':1},{'kind':'post'}]}");
    sqlite3_close(other);
}
END_TEST

START_TEST(numbers_go_on_after_the_file_was_dropped_and_an_upgrade)
{
    struct daemon *mqd = rig_start(BOTH);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'post','to':'q/t'}");
    const long long last = INT_OF(entries_of(peer, "'to':'q'")->child, "entry");
    faults->room_bytes = 1;
    REFUSED(peer, "store_failed", "full",
            "{'op':'post','to':'main/t','durable':true,'body':'%0500000d'}", 0);
    daemon_await_log(mqd, "dropped all of");
    faults->room_bytes = 0;
    OK(peer, "{'op':'upgrade'}");
    OK(peer, "{'op':'post','to':'q/t','body':'after'}");
    ck_assert_int_gt(INT_OF(ENTRIES(peer, "'to':'q'", "[{'body':'after'}]")->child, "entry"), last);
}
END_TEST

static void log_nothing(UNUSED int level, UNUSED const char *format, ...)
{
}

/* As when a slow disk fails an upgrade. */
START_TEST(a_stop_that_takes_too_long_is_called_off_and_loses_nothing)
{
    const struct total one = { .looper = SPAN("q"), .count = 1, .expires_last = 1 };
    const struct entry entry = total_as_gap(&one);
    struct history *history;

    ck_assert_int_eq(history_new(&history, scratch_path(""), log_nothing, 1,
                                 (struct history_terms){ .max_bytes = MIB }, 0),
                     0);
    for (int i = 0; i < 50; i++) {
        history_add(history, &entry);
        ck_assert(!history_stop(history, 0));
        history_add(history, &entry);
        history_stop(history, i * 20000);
    }
    ck_assert(history_stop(history, NS_NEVER));
    ck_assert_int_eq(store_query(scratch_path(HISTORY_FILE), "SELECT count(*) FROM entries"), 100);
    history_free(history);
}
END_TEST

static void unmount(void *path)
{
    umount2(path, MNT_DETACH);
}

/* Gives the test a disk of 32 MiB that no other process sees. Returns its path, or NULL. */
static char *mount_small_disk(void)
{
    char *path = scratch_path("state");

    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mkdir(path, 0700) < 0 || mount("tmpfs", path, "tmpfs", 0, "size=32m") < 0)
        return NULL;
    scratch_defer(unmount, path);
    return path;
}

static struct daemon *start_on(const char *disk)
{
    static const char *arguments[3] = { "--state-dir" };

    arguments[1] = disk;
    struct daemon *mqd = DAEMON_START(.manual_clock = true, .config = BOTH, .arguments = arguments);
    mqd->state_path = disk;
    return mqd;
}

/* Leaves not a byte. Returns the path of the file that has taken it. */
static char *fill_disk(const char *disk)
{
    static const char zeroes[64 * KIB];
    char *path = scratch_printf("%s/filler", disk);
    const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    while (write(fd, zeroes, sizeof(zeroes)) > 0)
        continue;
    close(fd);
    return path;
}

static void fill_history(struct peer *peer, int mebibytes)
{
    for (int i = 0; i < mebibytes; i++) {
        post_passing(peer, "q", 1000, 800);
        await_history(peer);
    }
}

static void post_durably(struct peer *peer, int mebibytes)
{
    const char *body = scratch_repeat("x", MIB / 4);

    for (int i = 0; i < 4 * mebibytes; i++)
        OK(peer, "{'op':'post','to':'main/t','durable':true,'body':'%s'}", body);
}

START_TEST(history_fills_no_disk_and_gives_way_to_durable_posts)
{
    const char *disk = mount_small_disk();
    NEEDS(disk, "a mount namespace");
    struct daemon *mqd = start_on(disk);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'post','to':'quiet/t','body':'older'}");
    fill_history(peer, 32);
    ck_assert_int_le(history_size(mqd), 28 * MIB);
    ENTRIES(peer, "'to':'q','kind':'gap'", "[]");

    const char *filler = fill_disk(disk);
    post_durably(peer, 2);
    daemon_await_log(mqd, "dropped the oldest of");
    ENTRIES(peer, "'to':'quiet'", "[{'body':'older'}]");
    post_durably(peer, 14);

    unlink(filler);
    OK(peer, "{'op':'post','to':'q/t','body':'after'}");
    ASSERT_MATCH(OK(peer, "{'op':'history','to':'q','limit':1}"), "{'entries':[{'body':'after'}]}");
    ck_assert_int_eq(count_of(crash(mqd), "main", "pending"), 4 * 16);
}
END_TEST

START_TEST(history_gives_way_to_what_a_stop_saves)
{
    const char *disk = mount_small_disk();
    NEEDS(disk, "a mount namespace");
    struct daemon *mqd = start_on(disk);
    struct peer *peer = peer_connect(mqd);

    fill_history(peer, 12);
    post_many(peer, 4000, scratch_printf("'to':'main/t','body':'%s'", scratch_repeat("x", 1000)));
    OK(peer, "{'op':'sync'}");
    const char *filler = fill_disk(disk);
    daemon_stop(mqd);
    unlink(filler);
    ck_assert_int_eq(count_of(restart(mqd), "main", "pending"), 4000);
}
END_TEST

START_TEST(history_gives_way_to_a_start)
{
    const char *disk = mount_small_disk();
    NEEDS(disk, "a mount namespace");
    struct daemon *mqd = start_on(disk);
    struct peer *peer = peer_connect(mqd);

    fill_history(peer, 1);
    OK(peer, "{'op':'post','to':'main/t','durable':true}");
    daemon_stop(mqd);
    fill_disk(disk);
    OK(peer = restart(mqd), "{'op':'post','to':'main/t','durable':true}");
    ck_assert_int_eq(count_of(peer, "main", "pending"), 2);
}
END_TEST

static struct daemon *leave_history(void)
{
    struct daemon *mqd = start_keeping("");
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'post','to':'q/t','durable':true,'key':'k','body':'first'}");
    post_passing(peer, "q", 600, 50);
    daemon_stop(mqd);
    return mqd;
}

static void assert_set_aside(struct daemon *mqd)
{
    const struct span damaged = file_read(history_path(mqd, ""));
    struct peer *peer = restart(mqd);

    OK(peer, "{'op':'post','to':'q/t','body':'after'}");
    ENTRIES(peer, "'to':'q'", "[{'body':'after'}]");
    ck_assert_int_eq(count_of(peer, "q", "pending"), 2);
    daemon_await_log(mqd, "history.db.damaged");
    ck_assert(span_equal(file_read(history_path(mqd, ".damaged")), damaged));
}

START_TEST(a_file_that_is_no_database_is_set_aside)
{
    struct daemon *mqd = leave_history();

    file_write(history_path(mqd, ""), span_of(scratch_repeat("damaged ", 1000)));
    assert_set_aside(mqd);
}
END_TEST

START_TEST(a_file_of_a_later_version_is_set_aside)
{
    struct daemon *mqd = leave_history();

    store_query(history_path(mqd, ""), "PRAGMA user_version = 2");
    assert_set_aside(mqd);
}
END_TEST

START_TEST(a_body_that_the_disk_has_changed_is_a_gap)
{
    struct daemon *mqd = leave_history();

    store_query(history_path(mqd, ""), "UPDATE entries SET body = '}' || char(10) WHERE key = 'k'");
    ENTRIES(restart(mqd), "'to':'q','key':'k'", "[{'kind':'gap','missed':1,'body':null}]");
}
END_TEST

START_TEST(an_entry_whose_expiry_is_damaged_goes_with_its_block)
{
    struct daemon *mqd = leave_history();

    store_query(history_path(mqd, ""), "UPDATE entries SET expires = 'x' WHERE key = 'k'");
    struct peer *peer = restart(mqd);
    ADVANCE(peer, 8 * DAY_MS);
    await_history(peer);
    WAIT_UNTIL(store_query(history_path(mqd, ""), "SELECT count(*) FROM entries") == 0);
}
END_TEST

START_TEST(no_damage_stops_the_daemon_or_its_history)
{
    struct daemon *mqd = leave_history();
    const struct span whole = file_read(history_path(mqd, ""));
    char *copy = scratch_keep(malloc(whole.size));

    for (uint64_t seed = 0; seed < 24; seed++) {
        uint64_t random = seed;

        span_copy(copy, whole);
        for (unsigned left = 1U << seed % 8; left; left--)
            copy[random_below(&random, (unsigned)whole.size)] = (char)random_below(&random, 256);
        file_write(history_path(mqd, ""),
                   (struct span){ copy, whole.size - (seed == 8) * whole.size / 2 });

        struct peer *peer = restart(mqd);
        entries_of(peer, "'to':'q','limit':10000");
        entries_of(peer, "'to':'q','key':'k'");
        OK(peer, "{'op':'post','to':'q/t','volatile':true,'tag':'new'}");
        ASSERT_MATCH(OK(peer, "{'op':'history','to':'q','limit':1}"),
                     "{'entries':[{'tag':'new'}]}");
        ADVANCE(peer, 8 * DAY_MS);
        await_history(peer);
        daemon_stop(mqd);
    }
}
END_TEST

TEST_SUITE("history's disk", a_disk_that_hangs_leaves_a_gap_in_the_looper_that_floods,
           a_disk_that_refuses_leaves_a_gap_which_queries_show_at_once,
           a_disk_that_fails_at_first_is_used_once_it_works,
           a_locked_history_holds_up_no_durable_post,
           numbers_go_on_after_the_file_was_dropped_and_an_upgrade,
           a_stop_that_takes_too_long_is_called_off_and_loses_nothing,
           history_fills_no_disk_and_gives_way_to_durable_posts,
           history_gives_way_to_what_a_stop_saves, history_gives_way_to_a_start,
           a_file_that_is_no_database_is_set_aside, a_file_of_a_later_version_is_set_aside,
           a_body_that_the_disk_has_changed_is_a_gap,
           an_entry_whose_expiry_is_damaged_goes_with_its_block,
           no_damage_stops_the_daemon_or_its_history)
