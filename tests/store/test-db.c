/* Rows, without a daemon. */
#include <errno.h>

#define XXH_INLINE_ALL
#ifdef __clang_analyzer__
#undef XXH_INLINE_ALL
#endif
#include <xxhash.h>

#include "helpers.h"
#include "store/db.h"
#include "support/random.h"

/* In place of SQLite's 1,000,000,000 bytes, which take too long to write. */
#define ROW_LIMIT 2000

static struct db db;
static char noise[2 * ROW_LIMIT];

static void close_db(UNUSED void *nothing)
{
    db_close(&db);
}

static void open_db(void)
{
    ck_assert_int_eq(db_open(&db, scratch_path("state"), NULL, NULL), 0);
    ck_assert_int_eq(db_accept(&db), 0);
    sqlite3_limit(db.sqlite, SQLITE_LIMIT_LENGTH, ROW_LIMIT);
}

static void start(void)
{
    uint64_t random = 1;

    for (size_t i = 0; i < sizeof(noise); i++)
        noise[i] = (char)random_next(&random);
    open_db();
    scratch_defer(close_db, NULL);
}

static void reopen(void)
{
    db_close(&db);
    open_db();
}

static void put(uint64_t id, size_t size)
{
    int r = db_put(&db, TABLE_MESSAGES, id, (struct span){ noise, size });
    ck_assert_msg(r == 0, "%zu bytes: %s", size, db.error);
}

static long long rows(void)
{
    int64_t count;

    ck_assert_int_eq(db_count(&db, TABLE_MESSAGES, &count), 0);
    return count;
}

static int read_first(void)
{
    CLEANUP(db_cursor_close) struct db_cursor cursor = { 0 };
    return db_cursor_open(&cursor, &db, TABLE_MESSAGES);
}

START_TEST(records_on_both_sides_of_the_row_limit_come_back_whole)
{
    const uint64_t last = ROW_LIMIT + ROW_LIMIT / 2;
    struct db_cursor cursor;

    start();
    ck_assert_int_eq(db_begin(&db), 0);
    for (uint64_t id = 1; id <= last; id++)
        put(id, (size_t)id);
    ck_assert_int_eq(db_end(&db, 0), 0);

    reopen();
    ck_assert_int_eq(db_cursor_open(&cursor, &db, TABLE_MESSAGES), 0);
    for (uint64_t id = 1; id <= last; id++) {
        ck_assert_uint_eq(cursor.id, id);
        ck_assert(span_equal(cursor.record, (struct span){ noise, (size_t)id }));
        ck_assert_int_eq(db_cursor_next(&cursor), 0);
    }
    ck_assert_uint_eq(cursor.id, DB_END);
    db_cursor_close(&cursor);
}
END_TEST

START_TEST(a_long_record_leaves_nothing_behind)
{
    start();
    put(1, ROW_LIMIT + 1);
    put(2, ROW_LIMIT + 1);
    put(2, 10);
    ck_assert_int_eq(rows(), 3);

    reopen();
    ck_assert_int_eq(read_first(), 0);
    ck_assert_int_eq(db_delete(&db, TABLE_MESSAGES, 1), 0);
    ck_assert_int_eq(rows(), 1);
}
END_TEST

START_TEST(a_long_record_with_a_wrong_or_missing_end_is_damage)
{
    start();
    put(1, ROW_LIMIT + 1);
    sqlite3_exec(db.sqlite, "UPDATE messages SET record = x'00' WHERE id = -1", NULL, NULL, NULL);
    ck_assert_int_eq(read_first(), -EBADMSG);
    sqlite3_exec(db.sqlite, "DELETE FROM messages WHERE id = -1", NULL, NULL, NULL);
    ck_assert_int_eq(read_first(), -EBADMSG);
}
END_TEST

START_TEST(no_statement_points_at_a_record_once_that_is_put)
{
    start();
    put(1, 10);
    char *text = sqlite3_expanded_sql(db.put[TABLE_MESSAGES]);
    ASSERT_CONTAINS(text, "NULL)");
    sqlite3_free(text);
}
END_TEST

/* XXH3 has a way of its own for each of several ranges of sizes. */
START_TEST(the_sum_is_xxh3_at_every_size)
{
    sqlite3_stmt *sums;

    start();
    ck_assert_int_eq(db_begin(&db), 0);
    for (uint64_t id = 1; id <= 1100; id++)
        put(id, (size_t)id);
    sqlite3_prepare_v2(db.sqlite, "SELECT sum FROM messages ORDER BY id", -1, &sums, NULL);
    for (uint64_t id = 1; id <= 1100; id++) {
        ck_assert_int_eq(sqlite3_step(sums), SQLITE_ROW);
        ck_assert_int_eq(sqlite3_column_int64(sums, 0),
                         XXH3_64bits_withSeed(noise, (size_t)id, id) & INT32_MAX);
    }
    sqlite3_finalize(sums);
}
END_TEST

TEST_SUITE("db", records_on_both_sides_of_the_row_limit_come_back_whole,
           a_long_record_leaves_nothing_behind, a_long_record_with_a_wrong_or_missing_end_is_damage,
           no_statement_points_at_a_record_once_that_is_put, the_sum_is_xxh3_at_every_size)
