#include "store/sql.h"

#include <errno.h>
#include <stdio.h>

#define STATEMENT_MAX 256

const char *const sql_table_names[TABLES] = {
    [TABLE_BOOTS] = "boots",
    [TABLE_LOOPERS] = "loopers",
    [TABLE_GROUPS] = "groups",
    [TABLE_BARRIERS] = "barriers",
    [TABLE_MESSAGES] = "messages",
    [TABLE_PROGRESS] = "progress",
    [TABLE_PARKED_MESSAGES] = "parked_messages",
    [TABLE_PARKED_PROGRESS] = "parked_progress",
};

int sql_fail(struct db *db, int r, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(db->error, sizeof(db->error), format, args);
    va_end(args);
    return r;
}

int sql_check(struct db *db, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return 0;

    /* sqlite3_system_errno() is not kept up by a commit that fails. */
    const int cause = errno;
    const char *text =
        code == sqlite3_errcode(db->sqlite) ? sqlite3_errmsg(db->sqlite) : sqlite3_errstr(code);
    switch (code & 0xff) {
    case SQLITE_ERROR: /* our statements are sound, so a table or a column is missing */
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
        return sql_fail(db, -EBADMSG, "%s", text);
    case SQLITE_NOMEM:
        return sql_fail(db, -ENOMEM, "%s", text);
    case SQLITE_FULL:
        return sql_fail(db, -ENOSPC, "the disk is full");
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        if (cause == 0)
            break;
        return sql_fail(db, cause == ENOSPC || cause == EDQUOT || cause == EFBIG ? -ENOSPC : -EIO,
                        "%s (%s)", text, strerror(cause));
    }
    return sql_fail(db, -EIO, "%s", text);
}

int sql_run(struct db *db, const char *format, ...)
{
    char text[STATEMENT_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    return sql_check(db, sqlite3_exec(db->sqlite, text, NULL, NULL, NULL));
}

int sql_prepare(struct db *db, sqlite3_stmt **out, const char *format, ...)
{
    char text[STATEMENT_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    return sql_check(db, sqlite3_prepare_v2(db->sqlite, text, -1, out, NULL));
}

int sql_step(struct db *db, sqlite3_stmt *statement, int64_t *out)
{
    errno = 0;
    int r = sql_check(db, sqlite3_step(statement));
    if (out)
        *out = r == 0 ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);
    return r;
}

int sql_read(struct db *db, const char *query, int64_t *out)
{
    CLEANUP(sql_finalizep) sqlite3_stmt *statement = NULL;

    int r = sql_prepare(db, &statement, "%s", query);
    return r < 0 ? r : sql_step(db, statement, out);
}

int sql_prepare_common(struct db *db)
{
    int r = sql_prepare(db, &db->begin, "BEGIN IMMEDIATE");
    if (r == 0)
        r = sql_prepare(db, &db->commit, "COMMIT");
    if (r == 0)
        r = sql_prepare(db, &db->page_count, "PRAGMA page_count");
    return r < 0 ? r : sql_prepare(db, &db->free_count, "PRAGMA freelist_count");
}
