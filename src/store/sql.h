/* SQLite's calls with db.h's way of failing, for the store and the history. */
#pragma once
#include "base/macros.h"
#include "store/db.h"

#define SQL_PAGE_SIZE 4096

extern const char *const sql_table_names[TABLES];

/* Sets db.error and returns @r. */
int sql_fail(struct db *db, int r, const char *format, ...) PRINTF(3, 4);
/* Returns 0 if SQLite's result @code is a success. */
int sql_check(struct db *db, int code);

/* A statement is short, and made of our own words alone. */
int sql_run(struct db *db, const char *format, ...) PRINTF(2, 3);
int sql_prepare(struct db *db, sqlite3_stmt **out, const char *format, ...) PRINTF(3, 4);
/* Runs and resets @statement. Unless @out is NULL it gets the integer that this yields. */
int sql_step(struct db *db, sqlite3_stmt *statement, int64_t *out);
/* The same for a @query that is run only once. */
int sql_read(struct db *db, const char *query, int64_t *out);
/* Prepares the statements that any struct db needs: for transactions, and for counting pages. */
int sql_prepare_common(struct db *db);

static inline void sql_finalizep(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}
