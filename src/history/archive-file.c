/* The format of history.db, and making, opening and removing it. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "history/archive.h"

#define APPLICATION_ID 0x6d716468 /* "mqdh" */
#define FORMAT 1
#define CHUNK_BYTES (64 * KIB)
#define BUSY_MS 1000

#define QUOTE(words) #words
#define STRING(macro) QUOTE(macro)
#define AFFINITY_INTEGER "INTEGER"
#define AFFINITY_TEXT "TEXT"
#define AFFINITY_JSON "TEXT"
#define DEFINITION(name, column, field, type) column " " AFFINITY_##type ", "
#define PARAMETER(...) "?, "
#define ROW "(?, " COLUMN_ROWS(PARAMETER) "?)"
#define TWICE(rows) rows ", " rows

/* clang-format off */
static const char schema[] =
    "PRAGMA page_size = " STRING(SQL_PAGE_SIZE) "; PRAGMA auto_vacuum = INCREMENTAL; BEGIN;"
    "PRAGMA application_id = " STRING(APPLICATION_ID) "; PRAGMA user_version = " STRING(FORMAT) ";"
    "CREATE TABLE entries (entry INTEGER PRIMARY KEY, " COLUMN_ROWS(DEFINITION) "sum INTEGER);"
    "CREATE TABLE lookup (id INTEGER PRIMARY KEY, cells);"
    /* Of a block: the number to use next, about how much it takes, and its soonest expiry. */
    "CREATE TABLE blocks (block INTEGER PRIMARY KEY AUTOINCREMENT, looper TEXT, next, bytes,"
    " earliest, latest, expires);"
    "CREATE INDEX by_looper ON blocks (looper, block, earliest, latest);"
    "CREATE INDEX by_expiry ON blocks (expires);"
    "CREATE TABLE loopers (looper TEXT PRIMARY KEY, bytes) WITHOUT ROWID;"
    "CREATE INDEX by_bytes ON loopers (bytes);"
    "CREATE TRIGGER made AFTER INSERT ON blocks BEGIN"
    " INSERT INTO loopers VALUES (new.looper, new.bytes)"
    " ON CONFLICT (looper) DO UPDATE SET bytes = bytes + new.bytes; END;"
    "CREATE TRIGGER changed AFTER UPDATE ON blocks BEGIN"
    " UPDATE loopers SET bytes = bytes + new.bytes - old.bytes WHERE looper = new.looper; END;"
    "CREATE TRIGGER dropped AFTER DELETE ON blocks BEGIN"
    " UPDATE loopers SET bytes = bytes - old.bytes WHERE looper = old.looper;"
    " DELETE FROM loopers WHERE looper = old.looper"
    " AND NOT EXISTS (SELECT 1 FROM blocks WHERE looper = old.looper); END;"
    "COMMIT";

#define IN_RANGE "entry >= ?1 AND entry < ?2"

static const char *const statements[STATEMENTS] = {
    [SQL_INSERT] = "INSERT OR FAIL INTO entries VALUES " ROW,
    [SQL_INSERT_MANY] = "INSERT OR FAIL INTO entries VALUES " TWICE(TWICE(TWICE(ROW))),
    [SQL_LAST_BLOCK] = "SELECT next FROM blocks WHERE looper = ? ORDER BY block DESC LIMIT 1",
    [SQL_GROW_BLOCK] =
        "INSERT INTO blocks VALUES (?1, ?7, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (block) DO UPDATE SET"
        " next = ?2, bytes = bytes + ?3, earliest = min(earliest, ?4), latest = max(latest, ?5),"
        " expires = min(expires, ?6)",
    [SQL_DUE_BLOCK] = "SELECT block, bytes, expires FROM blocks ORDER BY expires LIMIT 1",
    [SQL_FULLEST_BLOCK] =
        "SELECT block, bytes, expires FROM blocks WHERE looper ="
        " (SELECT looper FROM loopers ORDER BY bytes DESC LIMIT 1) ORDER BY block LIMIT 1",
    [SQL_OLDEST] = "SELECT ifnull(min(entry), ?1) FROM entries WHERE entry >= ?1",
    /* Adding 0 makes a number even of a damaged value, which could otherwise never be deleted. */
    [SQL_DELETE] =
        "DELETE FROM entries WHERE " IN_RANGE " AND ifnull(expires + 0 <= ?3, 1)",
    [SQL_SHRINK_BLOCK] =
        "UPDATE blocks SET (bytes, expires) = (SELECT blocks.bytes * count(*) / (count(*) + ?4),"
        " min(entries.expires + 0) FROM entries WHERE " IN_RANGE ") WHERE block = ?3",
    [SQL_DROP_BLOCK] = "DELETE FROM blocks WHERE block = ? AND expires ISNULL",
    [SQL_FIND_BLOCK] =
        "SELECT block FROM blocks INDEXED BY by_looper WHERE looper = ? AND block <= ?"
        " AND latest >= ? AND earliest <= ? ORDER BY block DESC LIMIT 1",
    /* It only spares reading the rows that most queries would pass over. */
    [SQL_SELECT] =
        "SELECT * FROM entries WHERE " IN_RANGE " AND looper = ?3 AND ((?4 = 0 OR msg = ?4)"
        " AND (?5 ISNULL OR key = ?5) AND (?6 ISNULL OR kind = ?6) AND (?7 ISNULL OR tag = ?7)"
        " OR missed NOTNULL) ORDER BY entry DESC",
    [SQL_MARK] =
        "INSERT OR FAIL INTO lookup VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET cells = cells | ?2",
    [SQL_LIVE_BLOCKS] = "SELECT sum(1 << block - ?1) FROM blocks WHERE block >= ?1 AND block < ?1 + 64",
    [SQL_PRUNE] = "DELETE FROM lookup WHERE id >= ?1 AND id < ?2 AND NOT ?3 >> id % 64 & 1",
    [SQL_FIND_CELLS] = "SELECT id, cells FROM lookup WHERE id >= ?1 AND id < ?2",
};
/* clang-format on */

int archive_init(struct archive *archive, const char *directory, uint64_t seed)
{
    /* An absolute path is never taken for a URI. */
    char *absolute = realpath(directory, NULL);

    *archive = (struct archive){ .db.directory_fd = -1, .directory = absolute };
    totals_init(&archive->open, seed);
    if (absolute && asprintf(&archive->db.path, "%s/" HISTORY_FILE, absolute) >= 0)
        return 0;
    archive->db.path = NULL;
    return -errno;
}

void archive_deinit(struct archive *archive)
{
    db_close(&archive->db);
    free(archive->directory);
}

void archive_close(struct archive *archive)
{
    struct db closing = { .directory_fd = -1, .sqlite = archive->db.sqlite };

    db_close(&closing);
    archive->db.sqlite = NULL;
}

struct path {
    char text[PATH_MAX + sizeof(HISTORY_ASIDE "-wal")];
};

static struct path path_with(const struct archive *archive, const char *suffix)
{
    struct path path;

    snprintf(path.text, sizeof(path.text), "%s%s", archive->db.path, suffix);
    return path;
}

static int64_t size_with(const struct archive *archive, const char *suffix)
{
    struct stat status;
    return stat(path_with(archive, suffix).text, &status) == 0 ? status.st_size : 0;
}

int64_t archive_size(const struct archive *archive)
{
    return size_with(archive, "") + size_with(archive, "-wal");
}

void archive_empty_log(struct archive *archive)
{
    sqlite3 *sqlite = archive->db.sqlite;

    sqlite3_busy_timeout(sqlite, 0);
    sqlite3_wal_checkpoint_v2(sqlite, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_busy_timeout(sqlite, BUSY_MS);
}

bool archive_exists(const struct archive *archive)
{
    return access(archive->db.path, F_OK) == 0;
}

bool archive_delete_aside(struct archive *archive)
{
    unlink(path_with(archive, ".damaged-wal").text);
    return unlink(path_with(archive, ".damaged").text) == 0;
}

/* Without copying the log into a database that is damaged, or has no room. */
static void abandon(struct archive *archive)
{
    if (archive->db.sqlite)
        sqlite3_db_config(archive->db.sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    archive_close(archive);
    unlink(path_with(archive, "-shm").text);
}

bool archive_delete(struct archive *archive)
{
    abandon(archive);
    unlink(path_with(archive, "-wal").text);
    return unlink(archive->db.path) == 0;
}

void archive_set_aside(struct archive *archive)
{
    abandon(archive);
    archive_delete_aside(archive);
    rename(path_with(archive, "-wal").text, path_with(archive, ".damaged-wal").text);
    rename(archive->db.path, path_with(archive, ".damaged").text);
    archive_delete(archive); /* in case a full disk had no room for the names */
}

static int check_or_make(struct db *db)
{
    int64_t pages = 0, application = 0, format = 0;

    int r = sql_read(db, "PRAGMA page_count", &pages);
    if (r == 0 && pages == 0)
        return sql_check(db, sqlite3_exec(db->sqlite, schema, NULL, NULL, NULL));
    if (r == 0)
        r = sql_read(db, "PRAGMA application_id", &application);
    if (r == 0)
        r = sql_read(db, "PRAGMA user_version", &format);
    if (r == 0 && (application != APPLICATION_ID || format != FORMAT))
        return sql_fail(db, -EBADMSG, "it is not a history of this version of mqd");
    return r;
}

static int prepare(struct archive *archive)
{
    struct db *db = &archive->db;
    int64_t last_block = 0;

    /* Only checkpoints wait for the disk: a power cut may cost the latest commits, but no more. */
    int r = sql_run(db,
                    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; "
                    "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF; "
                    "PRAGMA cache_size = -%d; PRAGMA cell_size_check = ON",
                    ARCHIVE_CACHE_KIB);
    if (r == 0)
        r = sql_prepare_common(db);
    for (size_t i = 0; i < STATEMENTS && r == 0; i++)
        r = sql_check(db,
                      sqlite3_prepare_v3(db->sqlite, statements[i], -1, SQLITE_PREPARE_PERSISTENT,
                                         &archive->statements[i], NULL));
    if (r == 0)
        r = sql_read(db, "SELECT max(seq) FROM sqlite_sequence", &last_block);
    if (last_block < 0 || last_block > BLOCKS_MAX)
        return sql_fail(db, -EBADMSG, "its numbers make no sense");
    archive->next_block = MAX(archive->next_block, last_block + 1);
    sqlite3_file_control(db->sqlite, "main", SQLITE_FCNTL_CHUNK_SIZE, &(int){ CHUNK_BYTES });
    return r;
}

int archive_open(struct archive *archive)
{
    struct db *db = &archive->db;

    if (db->sqlite)
        return 0;
    *db = (struct db){ .directory_fd = -1, .path = db->path };
    memset(archive->bound, 0, sizeof(archive->bound));

    /* SQLite would let all read it. */
    if (mknod(db->path, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        return sql_fail(db, errno == ENOSPC || errno == EDQUOT ? -ENOSPC : -EIO, "%s",
                        strerror(errno));
    const int code =
        sqlite3_open_v2(db->path, &db->sqlite, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    int r = sql_check(db, code);
    if (r == 0) {
        sqlite3_busy_timeout(db->sqlite, BUSY_MS);
        r = check_or_make(db);
    }
    if (r == 0)
        r = prepare(archive);
    if (r == -EBADMSG)
        abandon(archive);
    else if (r < 0)
        archive_close(archive);
    return r;
}
