/* Stores that the daemon must not use, and must leave as they are unless it may set them aside. */
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helpers.h"

#define MESSAGES 300
#define SET_ASIDE "[daemon]\non_store_error = set_aside\n"

static struct daemon *start_filled(void)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    post_many(peer, MESSAGES, "'to':'q/t','durable':true,'body':'precious %090d'");
    await_disk(peer);
    return mqd;
}

static void expect_refusal(const struct daemon *mqd, const char *cause)
{
    const char *paths[] = { store_path(mqd, ""), store_path(mqd, "-wal") };
    const struct span before[] = { file_read(paths[0]), file_read(paths[1]) };
    struct process *process = daemon_spawn(mqd);

    ck_assert_int_eq(process_wait(process), 1);
    ASSERT_CONTAINS(process_errors(process), paths[0]);
    ASSERT_CONTAINS(process_errors(process), cause);
    ASSERT_CONTAINS(process_errors(process), "mqd.db* away");
    for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
        struct span after = file_read(paths[i]);
        ck_assert(span_equal(after, before[i]) && !after.data == !before[i].data);
    }
}

static void damage(const char *path, const char *near)
{
    struct span content = file_read(path);
    char *at = memmem(content.data, content.size, near, strlen(near));

    ck_assert_ptr_nonnull(at);
    *at ^= 1;
    file_write(path, content);
}

START_TEST(a_newer_store_is_refused)
{
    struct daemon *mqd = start_filled();

    daemon_stop(mqd);
    store_query(store_path(mqd, ""), "PRAGMA user_version = 3");
    expect_refusal(mqd, "newer mqd: its format has version 3");
    daemon_configure(mqd, SET_ASIDE);
    expect_refusal(mqd, "newer mqd");
}
END_TEST

START_TEST(another_programs_database_is_refused)
{
    struct daemon *mqd = rig_start(NULL);

    daemon_stop(mqd);
    unlink(store_path(mqd, ""));
    store_query(store_path(mqd, ""), "CREATE TABLE photos (name)");
    expect_refusal(mqd, "not mqd's");
}
END_TEST

START_TEST(a_flipped_bit_in_a_body_is_refused_and_the_log_left_alone)
{
    struct daemon *mqd = start_filled();

    OK(restart(mqd), "{'op':'create','looper':'logged'}");
    await_disk(peer_connect(mqd));
    daemon_kill(mqd);
    ck_assert_int_gt(file_size(store_path(mqd, "-wal")), 0);
    damage(store_path(mqd, ""), scratch_printf("precious %090d", MESSAGES / 2));
    expect_refusal(mqd, "of messages fails its checksum");
}
END_TEST

START_TEST(a_store_that_is_cut_short_is_refused)
{
    struct daemon *mqd = start_filled();

    daemon_stop(mqd);
    for (off_t size = 48 * KIB;; size /= 20) {
        ck_assert_int_eq(truncate(store_path(mqd, ""), size), 0);
        expect_refusal(mqd, "is damaged");
        if (size == 0)
            break;
    }
}
END_TEST

START_TEST(a_log_that_is_no_log_or_has_no_database_is_refused)
{
    struct daemon *mqd = start_filled();

    daemon_kill(mqd);
    damage(store_path(mqd, "-wal"), "\x37\x7f\x06");
    expect_refusal(mqd, "mqd.db-wal beside it is not a SQLite log");
    unlink(store_path(mqd, ""));
    expect_refusal(mqd, "it is missing");
}
END_TEST

START_TEST(rows_that_do_not_fit_together_are_refused)
{
    static const char *const edits[] = { "DELETE FROM boots", "DELETE FROM loopers",
                                         "DROP TABLE progress", "UPDATE groups SET id = id + 1" };
    struct daemon *mqd = start_filled();

    OK(peer_connect(mqd), "{'op':'subscribe','to':'other','group':'g'}");
    daemon_stop(mqd);
    const struct span sound = file_read(store_path(mqd, ""));
    for (size_t i = 0; i < ARRAY_LEN(edits); i++) {
        file_write(store_path(mqd, ""), sound);
        store_query(store_path(mqd, ""), edits[i]);
        expect_refusal(mqd, "is damaged");
    }
}
END_TEST

START_TEST(any_page_that_is_wiped_is_noticed)
{
    struct daemon *mqd = start_filled();

    daemon_stop(mqd);
    const char *path = store_path(mqd, "");
    const long long pages = store_query(path, "PRAGMA page_count");
    const struct span sound = file_read(path);
    for (long long page = 0; page < pages; page++) {
        char *copy = scratch_keep(malloc(sound.size));
        span_copy(copy, sound);
        memset(copy + page * 4096, page % 2 ? 0 : 0xa5, 4096);
        file_write(path, (struct span){ copy, sound.size });
        expect_refusal(mqd, "is damaged");
    }
}
END_TEST

START_TEST(a_store_that_another_daemon_holds_is_refused)
{
    struct daemon *mqd = DAEMON_START(.state = true, .config = SET_ASIDE), second = *mqd;

    second.socket_path = scratch_path("second.sock");
    struct process *process = daemon_spawn(&second);
    ck_assert_int_eq(process_wait(process), 1);
    ASSERT_CONTAINS(process_errors(process),
                    scratch_printf("%s is held by another mqd", mqd->state_path));
    OK(peer_connect(mqd), "{'op':'post','to':'q/t','durable':true}");
}
END_TEST

static const char *series_of(struct peer *peer)
{
    return TEXT_OF(OK(peer, "{'op':'ping'}"), "series");
}

START_TEST(the_latest_damaged_store_is_set_aside_whole)
{
    struct daemon *mqd = start_filled();
    const char *folder = scratch_printf("%s/damaged", mqd->state_path);
    const char *moved[] = { scratch_printf("%s/mqd.db", folder),
                            scratch_printf("%s/mqd.db-wal", folder) };

    daemon_configure(mqd, SET_ASIDE);
    struct peer *peer = restart(mqd);
    const char *series = series_of(peer);
    ck_assert(!cJSON_HasObjectItem(OK(peer, "{'op':'stats'}"), "set_aside"));
    daemon_kill(mqd);
    damage(store_path(mqd, ""), scratch_printf("precious %090d", MESSAGES / 2));
    const struct span before[] = { file_read(store_path(mqd, "")),
                                   file_read(store_path(mqd, "-wal")) };

    peer = restart(mqd);
    ASSERT_CONTAINS(daemon_log(mqd), "fails its checksum. It has been moved");
    ASSERT_MATCH(OK(peer, "{'op':'stats'}"), "{'set_aside':'%s','loopers':[{'looper':'main'}]}",
                 folder);
    ck_assert_str_ne(series_of(peer), series);
    for (size_t i = 0; i < ARRAY_LEN(moved); i++)
        ck_assert(before[i].size && span_equal(file_read(moved[i]), before[i]));
    OK(peer, "{'op':'post','to':'q/t','durable':true}");
    ck_assert_int_eq(count_of(crash(mqd), "q", "pending"), 1);

    daemon_stop(mqd);
    file_write(store_path(mqd, ""), SPAN("rubbish"));
    ASSERT_MATCH(OK(restart(mqd), "{'op':'has','to':'q'}"), "{'found':false}");
    ck_assert(span_equal(file_read(moved[0]), SPAN("rubbish")) && !file_read(moved[1]).data);
}
END_TEST

/* The limit is in place of a disk with no room at all, not even for SQLite's index of its log. */
static void allow_bytes(pid_t pid, rlim_t bytes)
{
    prlimit(pid, RLIMIT_FSIZE, &(struct rlimit){ bytes, RLIM_INFINITY }, NULL);
}

static void leave_no_room(UNUSED void *nothing)
{
    allow_bytes(0, 2 * KIB); /* the daemon's own log is a file too */
}

static struct peer *start_without_room(struct daemon *mqd)
{
    mqd->options.process.prepare = leave_no_room;
    struct peer *peer = restart(mqd);
    mqd->options.process.prepare = NULL;
    REFUSED(peer, "full", "state_dir", "{'op':'post','to':'other/t','durable':true}");
    OK(peer, "{'op':'subscribe','to':'other'}");
    OK(peer, "{'op':'post','to':'other/t','body':'plain'}");
    BODIES(peer, "plain");
    return peer;
}

static void make_room(struct daemon *mqd)
{
    allow_bytes(mqd->process->pid, RLIM_INFINITY);
    daemon_await_log(mqd, "mqd.db works again");
}

START_TEST(with_a_full_disk_it_starts_and_withholds_what_is_stored)
{
    struct daemon *mqd = DAEMON_START(.state = true);
    struct peer *peer = peer_connect(mqd);
    const char *series = series_of(peer);

    OK(peer, "{'op':'post','to':'q/t','body':'durable','durable':true}");
    OK(peer, "{'op':'post','to':'q/t','body':'parked'}");
    OK(peer, "{'op':'post','to':'rest/t'}");
    daemon_stop(mqd);
    mqd->options.process.prepare = leave_no_room;
    ck_assert_int_eq(process_wait(daemon_spawn(mqd)), 1);

    daemon_configure(mqd, SET_ASIDE);
    const char *first = series_of(start_without_room(mqd));
    process_signal(mqd->process, SIGTERM);
    ck_assert_int_eq(process_wait(mqd->process), 1);
    ASSERT_CONTAINS(daemon_log(mqd), "stays as it was");

    const char *second = series_of(peer = start_without_room(mqd));
    ck_assert(strcmp(first, series) != 0 && strcmp(second, series) != 0);
    ck_assert_str_ne(first, second);
    OK(peer, "{'op':'subscribe','to':'q'}");
    OK(peer, "{'op':'post','to':'q/t','body':'new'}");
    NO_EVENT(peer);
    make_room(mqd);
    BODIES(peer, "durable parked new");
    await_disk(peer);

    ck_assert_str_eq(series_of(peer = crash(mqd)), second);
    ASSERT_MATCH(OK(peer, "{'op':'has','to':'q'}"), "{'found':false}");
    ASSERT_MATCH(OK(peer, "{'op':'has','to':'rest'}"), "{'found':false}");
}
END_TEST

START_TEST(a_full_disk_after_a_crash_loses_nothing_of_the_log)
{
    struct daemon *mqd = start_filled();

    daemon_kill(mqd);
    daemon_configure(mqd, SET_ASIDE);
    ck_assert_int_eq(count_of(start_without_room(mqd), "q", "pending"), MESSAGES);
    make_room(mqd);
    ck_assert_int_eq(count_of(crash(mqd), "q", "pending"), MESSAGES);
}
END_TEST

START_TEST(a_store_that_there_is_no_room_to_make_is_made_later)
{
    struct daemon *mqd = DAEMON_START(.state = true, .config = SET_ASIDE);

    daemon_stop(mqd);
    file_write(store_path(mqd, ""), SPAN("rubbish"));
    struct peer *peer = start_without_room(mqd);
    make_room(mqd);
    OK(peer, "{'op':'post','to':'q/t','durable':true}");
    ck_assert_int_eq(count_of(crash(mqd), "q", "pending"), 1);
}
END_TEST

START_TEST(the_state_directory_is_made_private_whatever_its_name)
{
    struct daemon *mqd = DAEMON_START(.state = true);
    struct stat status;

    umask(0);
    mqd->state_path = scratch_path("new/deep/file:it's 100%?#/");
    OK(restart(mqd), "{'op':'post','to':'q/t','durable':true}");
    ck_assert(stat(mqd->state_path, &status) == 0 && (status.st_mode & 0777) == 0700);
    for (const char *const *suffix = STRINGS("", "-wal", "-shm"); *suffix; suffix++)
        ck_assert(stat(store_path(mqd, *suffix), &status) == 0 && (status.st_mode & 0777) == 0600);

    daemon_stop(mqd);
    mqd->state_path = scratch_write("file", "");
    struct process *process = daemon_spawn(mqd);
    ck_assert_int_eq(process_wait(process), 1);
    ASSERT_CONTAINS(process_errors(process), "/file: Not a directory");
}
END_TEST

TEST_SUITE("refuse", a_newer_store_is_refused, another_programs_database_is_refused,
           a_flipped_bit_in_a_body_is_refused_and_the_log_left_alone,
           a_store_that_is_cut_short_is_refused, a_log_that_is_no_log_or_has_no_database_is_refused,
           rows_that_do_not_fit_together_are_refused, any_page_that_is_wiped_is_noticed,
           a_store_that_another_daemon_holds_is_refused,
           the_latest_damaged_store_is_set_aside_whole,
           with_a_full_disk_it_starts_and_withholds_what_is_stored,
           a_full_disk_after_a_crash_loses_nothing_of_the_log,
           a_store_that_there_is_no_room_to_make_is_made_later,
           the_state_directory_is_made_private_whatever_its_name)
