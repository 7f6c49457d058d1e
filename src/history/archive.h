/* history.db, used by one thread. Every call may wait for the disk, and fails as store/db.h says.
 *
 * A looper takes entry numbers in blocks, so that its entries lie together in the table and need no
 * index by looper, time or expiry: a row of `blocks` sums each block up. The indexes by `msg` and
 * `key` begin with a segment of the numbers. A query then has to look into each segment, but a
 * commit writes to few pages, however many entries there are and however random their keys. */
#pragma once
#include "history/total.h"
#include "store/sql.h"

#define HISTORY_FILE "history.db"
#define HISTORY_ASIDE HISTORY_FILE ".damaged"
/* What SQLite may keep in memory: enough for the indexes of the newest segment. */
#define ARCHIVE_CACHE_KIB 6144

#define BLOCK_BITS 10
#define SEGMENT_BITS 17
#define BLOCK_ENTRIES (INT64_C(1) << BLOCK_BITS)

enum statement {
    SQL_INSERT,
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
    SQL_SELECT_MSG,
    SQL_SELECT_KEY,
    STATEMENTS,
};

struct archive {
    struct db db; /* for its errors and transactions; it is open if `sqlite` is set */
    char *directory;
    sqlite3_stmt *statements[STATEMENTS];
    uint32_t bound;     /* the columns that SQL_INSERT has values for */
    int64_t next_block; /* it outlasts the file, so that numbers go on growing in a new one */
    struct totals open; /* what this transaction has added to each looper's last block */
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

/* archive.c: these are for a transaction, from db_begin() to archive_end(). */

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

static inline void sql_bind_text(sqlite3_stmt *statement, int index, struct span text)
{
    sqlite3_bind_text(statement, index, text.data, (int)text.size, SQLITE_STATIC);
}

static inline void sql_resetp(sqlite3_stmt **statement)
{
    sqlite3_reset(*statement);
}
