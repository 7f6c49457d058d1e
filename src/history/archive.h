/* history.db, used by one thread. Every call may wait for the disk, and fails as store/db.h says.
 *
 * A looper takes entry numbers in blocks, so that its entries lie together in the table and need no
 * index by looper, time or expiry: a row of `blocks` sums each block up. */
#pragma once
#include "history/total.h"
#include "store/sql.h"

#define HISTORY_FILE "history.db"
#define HISTORY_ASIDE HISTORY_FILE ".damaged"
#define ARCHIVE_CACHE_KIB 4096

#define BLOCK_BITS 10
#define BLOCK_ENTRIES (INT64_C(1) << BLOCK_BITS)
/* More than will ever be used, and few enough for the ids of lookup.h. */
#define BLOCKS_MAX (INT64_C(1) << 37)

/* Of SQL_INSERT_MANY, which halves the cost of each. */
#define ROWS_AT_ONCE 8

enum statement {
    SQL_INSERT,
    SQL_INSERT_MANY,
    SQL_LAST_BLOCK,
    SQL_GROW_BLOCK,
    SQL_DUE_BLOCK,
    SQL_FULLEST_BLOCK,
    SQL_OLDEST,
    SQL_DELETE,
    SQL_SHRINK_BLOCK,
    SQL_DROP_BLOCK,
    SQL_FIND_BLOCK,
    SQL_SELECT,
    SQL_MARK,
    SQL_LIVE_BLOCKS,
    SQL_PRUNE,
    SQL_FIND_CELLS,
    STATEMENTS,
};

struct archive {
    struct db db; /* for its errors and transactions; it is open if `sqlite` is set */
    char *directory;
    sqlite3_stmt *statements[STATEMENTS];
    /* The columns that have values bound: in each row of SQL_INSERT_MANY, and in SQL_INSERT. */
    uint32_t bound[ROWS_AT_ONCE + 1];
    struct row {
        int64_t number;
        struct entry entry;
    } rows[ROWS_AT_ONCE]; /* that have yet to be inserted */
    size_t row_count;
    int64_t next_block;  /* it outlasts the file, so that numbers go on growing in a new one */
    struct totals open;  /* what this transaction has added to each looper's last block */
    struct buffer marks; /* the same for the table `lookup` */
};

/* archive-file.c */

/* Returns 0 or a negative errno. It opens no database yet. */
int archive_init(struct archive *archive, const char *directory, uint64_t seed);
void archive_deinit(struct archive *archive);
bool archive_exists(const struct archive *archive);
/* Opens or makes the database, unless it is open. */
int archive_open(struct archive *archive);
void archive_close(struct archive *archive);
/* Closes it and renames it to HISTORY_ASIDE, in place of an earlier one. */
void archive_set_aside(struct archive *archive);
/* These delete HISTORY_ASIDE, or close and delete the database. Return whether it was there. */
bool archive_delete_aside(struct archive *archive);
bool archive_delete(struct archive *archive);
/* What the database and its log take on the disk. */
int64_t archive_size(const struct archive *archive);
/* Copies the log into the open database and cuts it to nothing, unless somebody is reading. */
void archive_empty_log(struct archive *archive);

/* archive.c: these are for a transaction, from db_begin() to archive_end(). */

/* The texts of @entry must last until the transaction ends. */
int archive_add(struct archive *archive, const struct entry *entry);
/* Deletes one block's entries that expire by @now_ms. If there are none, *@next_ms is when the
 * first will, or INT64_MAX; or else it is @now_ms. */
int archive_expire(struct archive *archive, int64_t now_ms, int64_t *next_ms);
/* Takes the oldest entries of whichever looper has most, until at most @max_bytes are in use or
 * @steps blocks have been cut. Returns 1 if there is more to do. */
int archive_trim(struct archive *archive, int64_t max_bytes, unsigned steps);
/* As db_end(). */
int archive_end(struct archive *archive, int r);

/* Returns 1 if @statement has a row, which stays until it is reset; 0 at its end; or an error. */
int archive_step(struct archive *archive, sqlite3_stmt *statement);
/* Runs a statement that yields nothing, with @count integers. */
int archive_run(struct archive *archive, enum statement which, const int64_t *values, int count);

static inline void sql_bind_text(sqlite3_stmt *statement, int index, struct span text)
{
    sqlite3_bind_text(statement, index, text.data, (int)text.size, SQLITE_STATIC);
}

static inline void sql_resetp(sqlite3_stmt **statement)
{
    sqlite3_reset(*statement);
}
