/* Stores that the daemon must not use, and must leave as they are. */
#include <sys/stat.h>
#include <unistd.h>

#include "helpers.h"

#define MESSAGES 300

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
    struct daemon *mqd = DAEMON_START(.state = true), second = *mqd;

    second.socket_path = scratch_path("second.sock");
    struct process *process = daemon_spawn(&second);
    ck_assert_int_eq(process_wait(process), 1);
    ASSERT_CONTAINS(process_errors(process),
                    scratch_printf("%s is held by another mqd", mqd->state_path));
    OK(peer_connect(mqd), "{'op':'post','to':'q/t','durable':true}");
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
           the_state_directory_is_made_private_whatever_its_name)
