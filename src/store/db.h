/* The store's SQLite database. One thread uses it at a time, and every call may wait for the disk.
 *
 * A call that fails puts the cause in db.error and returns -EBADMSG (the store is damaged),
 * -ENOSPC, -ENOMEM or another negative errno. */
#pragma once
#include <errno.h>
#include <sqlite3.h>
#include <stdint.h>

#include "base/buffer.h"
#include "store/table.h"

#define DB_ERROR_MAX 256
#define DB_END UINT64_MAX

struct db {
    int directory_fd;
    char *path;
    sqlite3 *sqlite;
    sqlite3_stmt *put[TABLES], *remove[TABLES];
    sqlite3_stmt *begin, *commit, *page_count, *free_count;
    int64_t reserved_pages; /* that the file is known to have room for */
    bool has_deleted;       /* since db_shrink() last looked */
    bool shrinking;
    unsigned format;        /* on disk */
    unsigned format_needed; /* by the records that are being put; the commit raises it to that */
    bool has_tails;         /* a record that takes two rows has been read or written */
    /* The disk was too full to open it for writing, which db_begin() goes on trying. */
    bool provisional;
    bool clears_parked; /* each transaction begins with that, until one is committed */
    /* May be set by the owner. It is called on a full disk, by whichever thread is writing, and
     * returns whether it has freed some. */
    bool (*make_room)(void *context);
    void *context;
    char error[DB_ERROR_MAX];
};

struct db_cursor {
    struct db *db;
    enum table table;
    sqlite3_stmt *select;
    uint64_t id; /* DB_END after the last row */
    struct span record;
    struct buffer joined; /* holds a record that takes two rows */
};

/* Claims @directory, makes the database if there is none, and checks it. Nothing is written to one
 * that was there until db_accept(). @tick is called every so often from here to there. Meanwhile
 * the file is mapped, so a sector that cannot be read raises SIGBUS. Also returns -EBUSY (another
 * daemon holds it) and -EPROTONOSUPPORT (it is of a later version). db_close() follows in any case.
 */
int db_open(struct db *db, const char *directory, int (*tick)(void *context), void *context);
/* The same for the database at @path that this process had open before it executed another program,
 * and whose directory it still holds by @directory_fd. It is not checked again. */
int db_reopen(struct db *db, const char *path, int directory_fd);
/* The first to open a database empties its index file and writes it anew, for which a full disk may
 * have no room. Returns a descriptor that prevents that for as long as it is open, or -1. */
int db_pin_index(const struct db *db);
/* Ends the reading, and allows writing. */
int db_accept(struct db *db);
/* After db_open() has given -ENOSPC: reads the database without a byte of room, or an empty one if
 * there is none. From db_accept() on it is `provisional`. */
int db_open_cramped(struct db *db, int (*tick)(void *context), void *context);
/* After -EBADMSG: moves the files to STORE_ASIDE, in place of those that are there. */
int db_set_aside(struct db *db);
void db_close(struct db *db);

int db_count(struct db *db, enum table table, int64_t *out);
/* Goes through a table by id, starting at its first row. A record is valid until the next step, and
 * has passed its checksum. Zeroes are a cursor that needs no closing. */
int db_cursor_open(struct db_cursor *cursor, struct db *db, enum table table);
int db_cursor_next(struct db_cursor *cursor);
/* Fails for a record that has passed its checksum, but whose unpacking gave the @error -EINVAL or
 * -EPROTONOSUPPORT. */
int db_cursor_reject(struct db_cursor *cursor, int error);
void db_cursor_close(struct db_cursor *cursor);

int db_begin(struct db *db);
/* A record may be nearly twice as long as SQLite allows a row to be. If the table may have such a
 * record, a cursor must have passed that before it is replaced or deleted. */
int db_put(struct db *db, enum table table, uint64_t id, struct span record);
int db_delete(struct db *db, enum table table, uint64_t id);
int db_clear(struct db *db, enum table table);
/* Commits and syncs if @r, the result of the transaction so far, is 0; or else rolls it back. */
int db_end(struct db *db, int r);

/* Whether a transaction that has ended with @r is worth another try, as room has been made. */
static inline bool db_made_room(struct db *db, int r)
{
    return r == -ENOSPC && db->make_room && db->make_room(db->context);
}

/* Takes a short step towards giving unused pages back to the file system, if enough of them are.
 * Returns whether there is more to do. */
bool db_shrink(struct db *db);
/* Copies the log into the database, so that the next commit can reuse its room. */
void db_checkpoint(struct db *db);
