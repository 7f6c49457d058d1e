/* Making, checking and closing the database. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/directory.h"
#include "store/locks.h"
#include "store/sql.h"

#define APPLICATION_ID 0x6d716421 /* "mqd!" */
#define LOG_FILE STORE_FILE "-wal"
/* Twice the size at which SQLite reuses the log, so only a large commit makes it shrink again. */
#define LOG_KEPT_BYTES (8 * MIB)
#define CHUNK_BYTES (256 * KIB)
/* A reader that makes a backup may hold a lock for a moment. */
#define BUSY_MS 5000
/* In SQLite's virtual machine steps. */
#define TICK_STEPS 100000

static int fail_errno(struct db *db, int r)
{
    return sql_fail(db, r == -EBUSY || r == -EBADMSG ? -EIO : r, "%s", strerror(-r));
}

static int attach(struct db *db, const char *path)
{
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(path, &db->sqlite, flags, NULL);

    return sql_check(db, code);
}

static void detach(struct db *db)
{
    for (sqlite3_stmt *statement; db->sqlite && (statement = sqlite3_next_stmt(db->sqlite, NULL));)
        sqlite3_finalize(statement);
    sqlite3_close(db->sqlite);
    db->sqlite = NULL;
}

static int write_schema(struct db *db)
{
    int r = sql_run(db,
                    "PRAGMA page_size = %d; PRAGMA journal_mode = OFF; "
                    "PRAGMA auto_vacuum = INCREMENTAL; "
                    "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = 1",
                    SQL_PAGE_SIZE, APPLICATION_ID);

    for (size_t table = 0; table < TABLES && r == 0; table++)
        r = sql_run(db, "CREATE TABLE %s (id INTEGER PRIMARY KEY, sum, record)",
                    sql_table_names[table]);
    return r < 0 ? r : sql_run(db, "COMMIT; PRAGMA journal_mode = WAL");
}

/* Under another name, so that a store is whole or absent, and an empty file is known for damage. */
static int create(struct db *db)
{
    CLEANUP(freep) char *path = NULL;

    if (asprintf(&path, "%s.new", db->path) < 0) {
        path = NULL;
        return fail_errno(db, -ENOMEM);
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(db, -errno);

    int r = attach(db, path);
    if (r == 0)
        r = write_schema(db);
    detach(db);
    if (r == 0 && (fsync(fd) < 0 || rename(path, db->path) < 0 || fsync(db->directory_fd) < 0))
        r = fail_errno(db, -errno);
    if (r < 0)
        unlink(path);
    close(fd);
    return r;
}

/* Returns a file's size, or a negative errno. */
static int64_t size_of(const struct db *db, const char *name)
{
    struct stat status;
    return fstatat(db->directory_fd, name, &status, 0) < 0 ? -errno : status.st_size;
}

/* SQLite takes a log that it does not recognise for an empty one, and would lose what it held. A
 * power cut can leave zeroes in a log that held nothing yet. */
static int check_log(struct db *db)
{
    char magic[3] = { 0 };
    int fd = openat(db->directory_fd, LOG_FILE, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail_errno(db, -errno);
    int r = read(fd, magic, sizeof(magic)) < 0 ? fail_errno(db, -errno) : 0;
    close(fd);
    if (memcmp(magic, "\x37\x7f\x06", 3) != 0 && memcmp(magic, "\0\0\0", 3) != 0)
        return sql_fail(db, -EBADMSG, LOG_FILE " beside it is not a SQLite log");
    return r;
}

static int check_version(struct db *db)
{
    int64_t application = 0, version = 0;

    int r = sql_read(db, "PRAGMA application_id", &application);
    if (r == 0)
        r = sql_read(db, "PRAGMA user_version", &version);
    if (r < 0)
        return r;
    if (application != APPLICATION_ID || version < 1)
        return sql_fail(db, -EBADMSG, "it is a database, but not mqd's");
    if (version > STORE_FORMAT)
        return sql_fail(db, -EPROTONOSUPPORT,
                        "its format has version %" PRId64 ", and this mqd reads up to %d", version,
                        STORE_FORMAT);
    db->format = (unsigned)version;
    return 0;
}

/* The records' checksums cannot tell of rows that are missing, or of a broken list of free pages.
 */
static int check_pages(struct db *db)
{
    CLEANUP(sql_finalizep) sqlite3_stmt *statement = NULL;

    int r = sql_prepare(db, &statement, "PRAGMA quick_check(1)");
    if (r == 0)
        r = sql_check(db, sqlite3_step(statement));
    if (r < 0)
        return r;

    const char *verdict = (const char *)sqlite3_column_text(statement, 0);
    if (!verdict)
        return fail_errno(db, -ENOMEM);
    const char *last_line = strrchr(verdict, '\n');
    if (strcmp(verdict, "ok") != 0)
        return sql_fail(db, -EBADMSG, "%s", last_line ? last_line + 1 : verdict);
    return 0;
}

static int locate(struct db *db, const char *directory)
{
    db->directory_fd = directory_claim(directory);
    if (db->directory_fd == -EBUSY)
        return sql_fail(db, -EBUSY, "another mqd is using it");
    if (db->directory_fd < 0)
        return fail_errno(db, db->directory_fd);

    /* An absolute path is never taken for a URI. */
    CLEANUP(freep) char *absolute = realpath(directory, NULL);
    if (!absolute || asprintf(&db->path, "%s/" STORE_FILE, absolute) < 0) {
        db->path = NULL;
        return fail_errno(db, -errno);
    }
    return 0;
}

/* Makes sure that there is a database, and that SQLite will not pass over a loss in silence. */
static int check_files(struct db *db, bool has_log)
{
    int64_t size = size_of(db, STORE_FILE);

    if (size == -ENOENT && has_log)
        return sql_fail(db, -EBADMSG, "it is missing, but its log " LOG_FILE " is there");
    if (size == -ENOENT)
        return create(db);
    if (size < 0)
        return fail_errno(db, (int)size);
    if (size == 0)
        return sql_fail(db, -EBADMSG, "the file is empty");
    return has_log ? check_log(db) : 0;
}

/* Without @shared memory, SQLite keeps the index of the log on the heap and all others out. */
static int attach_to_read(struct db *db, bool shared)
{
    const bool has_log = size_of(db, LOG_FILE) > 0;

    int r = check_files(db, has_log);
    if (r == 0)
        r = attach(db, db->path);
    if (r < 0)
        return r;
    /* Closing would copy a log into the database. Without one it only removes what opening made. */
    sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)has_log, NULL);
    sqlite3_busy_timeout(db->sqlite, BUSY_MS);
    r = sql_run(db, "PRAGMA locking_mode = %s; PRAGMA query_only = ON",
                shared ? "NORMAL" : "EXCLUSIVE");
    return r < 0 ? r : check_version(db);
}

static int check(struct db *db, int (*tick)(void *context), void *context)
{
    sqlite3_progress_handler(db->sqlite, TICK_STEPS, tick, context);
    int r = sql_run(db, "PRAGMA mmap_size = %d", INT32_MAX);
    return r < 0 ? r : check_pages(db);
}

static int tie_locks(struct db *db)
{
    if (locks_tie_to_descriptors())
        return 0;
    return sql_fail(db, -ENOSYS, "SQLite %s does not let its locks be made safe",
                    sqlite3_libversion());
}

/* Each connection holds this lock; see UNIX_SHM_DMS in SQLite's os_unix.c. */
int db_pin_index(const struct db *db)
{
    const struct flock in_use = { .l_type = F_RDLCK, .l_start = 128, .l_len = 1 };
    const int fd = openat(db->directory_fd, STORE_FILE "-shm", O_RDONLY | O_CLOEXEC);

    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &in_use) == 0)
        return fd;
    close(fd);
    return -1;
}

int db_reopen(struct db *db, const char *path, int directory_fd)
{
    *db = (struct db){ .directory_fd = directory_fd, .path = strdup(path) };
    int r = db->path ? tie_locks(db) : fail_errno(db, -ENOMEM);
    if (r == 0)
        r = attach(db, path);
    if (r < 0)
        return r;
    sqlite3_busy_timeout(db->sqlite, BUSY_MS);
    return check_version(db);
}

int db_open(struct db *db, const char *directory, int (*tick)(void *context), void *context)
{
    *db = (struct db){ 0 };
    int r = locate(db, directory);
    if (r == 0)
        r = tie_locks(db);
    if (r == 0)
        r = attach_to_read(db, true);
    return r < 0 ? r : check(db, tick, context);
}

int db_open_cramped(struct db *db, int (*tick)(void *context), void *context)
{
    detach(db);
    db->provisional = true;
    if (size_of(db, STORE_FILE) == -ENOENT) {
        int r = attach(db, ":memory:");
        return r < 0 ? r : write_schema(db);
    }
    int r = attach_to_read(db, false);
    return r < 0 ? r : check(db, tick, context);
}

static int prepare_statements(struct db *db)
{
    int r = 0;

    for (size_t table = 0; table < TABLES && r == 0; table++) {
        const char *name = sql_table_names[table];
        r = sql_prepare(db, &db->put[table], "REPLACE INTO %s VALUES (?, ?, ?)", name);
        if (r == 0)
            r = sql_prepare(db, &db->remove[table], "DELETE FROM %s WHERE id = ?", name);
    }
    return r < 0 ? r : sql_prepare_common(db);
}

static int allow_writing(struct db *db)
{
    int chunk_bytes = CHUNK_BYTES;

    sqlite3_progress_handler(db->sqlite, 0, NULL, NULL);
    sqlite3_db_config(db->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk_bytes);
    /* With no temporary files, SQLite needs no further descriptor. A copy made by VACUUM INTO has
     * no log; Debian's default is to overwrite all that is deleted. */
    int r = sql_run(db,
                    "PRAGMA query_only = OFF; PRAGMA mmap_size = 0; "
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; "
                    "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF; "
                    "PRAGMA journal_size_limit = %zu",
                    LOG_KEPT_BYTES);
    return r < 0 ? r : prepare_statements(db);
}

int db_accept(struct db *db)
{
    if (!db->provisional)
        return allow_writing(db);
    detach(db);
    return 0;
}

static int attach_to_write(struct db *db)
{
    int r = attach_to_read(db, true);
    if (r == 0)
        r = allow_writing(db);
    if (r < 0)
        detach(db);
    db->provisional = r < 0;
    return r;
}

int db_begin(struct db *db)
{
    int r = db->provisional ? attach_to_write(db) : 0;
    if (r == 0)
        r = sql_step(db, db->begin, NULL);
    if (r == 0 && db->clears_parked)
        r = db_clear(db, TABLE_PARKED_MESSAGES);
    return r == 0 && db->clears_parked ? db_clear(db, TABLE_PARKED_PROGRESS) : r;
}

/* The database goes first: without its log it could pass for whole. */
int db_set_aside(struct db *db)
{
    static const char *const names[] = { STORE_FILE, LOG_FILE, STORE_FILE "-shm" };
    const int here = db->directory_fd;

    detach(db);
    if (mkdirat(here, STORE_ASIDE, 0700) < 0 && errno != EEXIST)
        return -errno;
    const int aside = openat(here, STORE_ASIDE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int r = aside < 0 ? -errno : 0;

    for (size_t i = 0; i < ARRAY_LEN(names) && r == 0; i++)
        if (unlinkat(aside, names[i], 0) < 0 && errno != ENOENT)
            r = -errno;
    for (size_t i = 0; i < ARRAY_LEN(names) && r == 0; i++)
        if (renameat(here, names[i], aside, names[i]) < 0 && errno != ENOENT)
            r = -errno;
    if (r == 0 && (fsync(aside) < 0 || fsync(here) < 0))
        r = -errno;
    if (aside >= 0)
        close(aside);
    return r;
}

void db_close(struct db *db)
{
    detach(db);
    free(db->path);
    if (db->directory_fd >= 0)
        close(db->directory_fd);
}
