/* Reading and writing rows. */
#include <errno.h>
#include <inttypes.h>

#include "base/hash.h"
#include "store/sql.h"

/* Free pages are left for reuse while they are few, or less than a quarter of the file. */
#define FREE_PAGES_KEPT 256
#define SHRINK_STEP_PAGES 256
/* More than a row takes beside its record. */
#define ROW_OVERHEAD 32

/* The format says XXH3-64, which a test holds hash_bytes() to. */
static int32_t checksum(uint64_t id, struct span record)
{
    return (int32_t)(hash_bytes(record, id) & INT32_MAX);
}

/* Where the end of a record goes that is too long for its own row. */
static int64_t tail_of(uint64_t id)
{
    return -(int64_t)id;
}

int db_count(struct db *db, enum table table, int64_t *out)
{
    CLEANUP(sql_finalizep) sqlite3_stmt *count = NULL;

    int r = sql_prepare(db, &count, "SELECT count(*) FROM %s", sql_table_names[table]);
    return r < 0 ? r : sql_step(db, count, out);
}

int db_cursor_open(struct db_cursor *cursor, struct db *db, enum table table)
{
    *cursor = (struct db_cursor){ .db = db, .table = table };
    int r =
        sql_prepare(db, &cursor->select, "SELECT id, sum, record FROM %s WHERE id >= 0 ORDER BY id",
                    sql_table_names[table]);
    return r < 0 ? r : db_cursor_next(cursor);
}

static struct span column_bytes(sqlite3_stmt *select, int column)
{
    /* No other thread has the connection, so the value needs no protection. */
    sqlite3_value *value = sqlite3_column_value(select, column);
    const char *data = sqlite3_value_blob(value);

    return (struct span){ data, (size_t)sqlite3_value_bytes(value) };
}

static bool is_whole(const struct db_cursor *cursor)
{
    return cursor->record.data &&
           sqlite3_column_int64(cursor->select, 1) == checksum(cursor->id, cursor->record);
}

/* Adds its tail to the cursor's record, if it has one. */
static int join_tail(struct db_cursor *cursor)
{
    CLEANUP(sql_finalizep) sqlite3_stmt *select = NULL;
    struct db *db = cursor->db;

    int r = sql_prepare(db, &select, "SELECT record FROM %s WHERE id = %" PRId64,
                        sql_table_names[cursor->table], tail_of(cursor->id));
    if (r < 0)
        return r;
    int code = sqlite3_step(select);
    if (code != SQLITE_ROW)
        return sql_check(db, code);

    const struct span tail = column_bytes(select, 0);
    buffer_deinit(&cursor->joined);
    if (!buffer_reserve(&cursor->joined, cursor->record.size + tail.size))
        return sql_fail(db, -ENOMEM, "out of memory");
    buffer_append(&cursor->joined, cursor->record);
    buffer_append(&cursor->joined, tail);
    cursor->record = buffer_span(&cursor->joined);
    db->has_tails = true;
    return 0;
}

int db_cursor_next(struct db_cursor *cursor)
{
    int code = sqlite3_step(cursor->select);

    if (code != SQLITE_ROW) {
        cursor->id = DB_END;
        return sql_check(cursor->db, code);
    }
    cursor->id = (uint64_t)sqlite3_column_int64(cursor->select, 0);
    cursor->record = column_bytes(cursor->select, 2);
    if (is_whole(cursor))
        return 0;
    int r = join_tail(cursor);
    if (r < 0 || is_whole(cursor))
        return r;
    return sql_fail(cursor->db, -EBADMSG, "row %" PRIu64 " of %s fails its checksum", cursor->id,
                    sql_table_names[cursor->table]);
}

int db_cursor_reject(struct db_cursor *cursor, int error)
{
    if (error == -EPROTONOSUPPORT)
        return sql_fail(cursor->db, error, "row %" PRIu64 " of %s has a field that this mqd lacks",
                        cursor->id, sql_table_names[cursor->table]);
    return sql_fail(cursor->db, -EBADMSG, "row %" PRIu64 " of %s makes no sense", cursor->id,
                    sql_table_names[cursor->table]);
}

void db_cursor_close(struct db_cursor *cursor)
{
    sqlite3_finalize(cursor->select);
    cursor->select = NULL;
    buffer_deinit(&cursor->joined);
}

static int put_row(struct db *db, enum table table, int64_t id, int32_t sum, struct span bytes)
{
    sqlite3_stmt *put = db->put[table];

    sqlite3_bind_int64(put, 1, id);
    sqlite3_bind_int(put, 2, sum);
    int r = sql_check(db, sqlite3_bind_blob64(put, 3, bytes.data, bytes.size, SQLITE_STATIC));
    if (r == 0)
        r = sql_step(db, put, NULL);
    sqlite3_bind_null(put, 3); /* a reset keeps the binding, which must not outlive @bytes */
    return r;
}

static int delete_row(struct db *db, enum table table, int64_t id)
{
    db->has_deleted = true;
    sqlite3_bind_int64(db->remove[table], 1, id);
    return sql_step(db, db->remove[table], NULL);
}

static int delete_tail(struct db *db, enum table table, uint64_t id)
{
    return db->has_tails ? delete_row(db, table, tail_of(id)) : 0;
}

int db_put(struct db *db, enum table table, uint64_t id, struct span record)
{
    const size_t room = (size_t)sqlite3_limit(db->sqlite, SQLITE_LIMIT_LENGTH, -1) - ROW_OVERHEAD;
    const struct span head = { record.data, MIN(record.size, room) };
    const struct span tail = span_skip(record, head.size);

    db->has_tails |= tail.size > 0;
    int r = tail.size ? put_row(db, table, tail_of(id), 0, tail) : delete_tail(db, table, id);
    return r < 0 ? r : put_row(db, table, (int64_t)id, checksum(id, record), head);
}

int db_delete(struct db *db, enum table table, uint64_t id)
{
    int r = delete_tail(db, table, id);
    return r < 0 ? r : delete_row(db, table, (int64_t)id);
}

int db_clear(struct db *db, enum table table)
{
    db->has_deleted = true;
    return sql_run(db, "DELETE FROM %s", sql_table_names[table]);
}

/* Books room in the database for what goes to the log. On a disk that had room for the log alone no
 * checkpoint could succeed, so the log could never be reused, not even to delete. */
static int reserve(struct db *db)
{
    int64_t pages;

    int r = sql_step(db, db->page_count, &pages);
    if (r < 0)
        return r;
    sqlite3_int64 bytes = pages * SQL_PAGE_SIZE;
    if (pages > db->reserved_pages &&
        sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_SIZE_HINT, &bytes) != SQLITE_OK)
        return sql_fail(db, -ENOSPC, "the disk is full, or does not let " STORE_FILE " grow");
    db->reserved_pages = pages;
    return 0;
}

int db_end(struct db *db, int r)
{
    if (db->provisional)
        return r;
    if (r == 0 && db->format_needed > db->format)
        r = sql_run(db, "PRAGMA user_version = %u", db->format_needed);
    if (r == 0)
        r = reserve(db);
    if (r == 0)
        r = sql_step(db, db->commit, NULL);
    if (r < 0) {
        db->reserved_pages = 0;
    } else {
        db->format = MAX(db->format, db->format_needed);
        db->clears_parked = false;
    }
    if (!sqlite3_get_autocommit(db->sqlite))
        sqlite3_exec(db->sqlite, "ROLLBACK", NULL, NULL, NULL);
    return r;
}

void db_checkpoint(struct db *db)
{
    if (!db->provisional)
        sqlite3_wal_checkpoint_v2(db->sqlite, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}

/* The pages that it moves go through the log, which on a full disk may have room for only a few.
 * Returns how many it has asked for, or a negative errno. */
static int give_pages_back(struct db *db)
{
    for (int pages = SHRINK_STEP_PAGES;; pages /= 4) {
        int r = db_begin(db);
        r = db_end(db, r < 0 ? r : sql_run(db, "PRAGMA incremental_vacuum(%d)", pages));
        if (r != -ENOSPC || pages == 1)
            return r < 0 ? r : pages;
        db_checkpoint(db);
    }
}

bool db_shrink(struct db *db)
{
    int64_t free_pages;

    if ((!db->has_deleted && !db->shrinking) || sql_step(db, db->free_count, &free_pages) < 0)
        return false;
    db->has_deleted = false;
    if (!db->shrinking && free_pages < MAX(FREE_PAGES_KEPT, db->reserved_pages / 4))
        return false;

    const int pages = give_pages_back(db);
    db->has_deleted = pages < 0; /* to try again after the next commit */
    db->shrinking = pages > 0 && free_pages > pages;
    if (!db->shrinking)
        db_checkpoint(db); /* only now does the file get shorter */
    return db->shrinking;
}
