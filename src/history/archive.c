/* Adding and deleting entries, and keeping their blocks in step. */
#include "history/archive.h"

#include <errno.h>

#include "history/lookup.h"

#define LARGE_ENTRY 2048

struct block {
    int64_t id, bytes, expires_ms;
};

int archive_step(struct archive *archive, sqlite3_stmt *statement)
{
    errno = 0;
    const int code = sqlite3_step(statement);

    if (code == SQLITE_CONSTRAINT)
        return sql_fail(&archive->db, -EBADMSG, "its blocks do not agree with its entries");
    return code == SQLITE_ROW ? 1 : sql_check(&archive->db, code);
}

int archive_run(struct archive *archive, enum statement which, const int64_t *values, int count)
{
    CLEANUP(sql_resetp) sqlite3_stmt *statement = archive->statements[which];

    for (int i = 0; i < count; i++)
        sqlite3_bind_int64(statement, i + 1, values[i]);
    return archive_step(archive, statement);
}

/* Adds @total to its block's row, and frees it. */
static int settle(struct archive *archive, struct total *total)
{
    sqlite3_stmt *grow = archive->statements[SQL_GROW_BLOCK];
    const int64_t values[] = { (total->next - 1) >> BLOCK_BITS,
                               total->next,
                               total->bytes,
                               total->earliest,
                               total->latest,
                               total->expires_first };

    sql_bind_text(grow, ARRAY_LEN(values) + 1, total->looper);
    const int r = archive_run(archive, SQL_GROW_BLOCK, values, ARRAY_LEN(values));
    total_free(&archive->open, total);
    return r;
}

/* Most columns are NULL in entry after entry, and are left bound so. */
static void bind_row(sqlite3_stmt *insert, int first, const struct row *row, uint32_t *bound)
{
    const struct entry *entry = &row->entry;

    sqlite3_bind_int64(insert, first, row->number);
    for (uint32_t rest = entry->given | *bound; rest;) {
        const enum column column = columns_take(&rest);
        const int index = first + 1 + (int)column;

        if (!entry_has(entry, column))
            sqlite3_bind_null(insert, index);
        else if (columns[column].type == TYPE_INTEGER)
            sqlite3_bind_int64(insert, index, entry->of[column].number);
        else
            sql_bind_text(insert, index, entry->of[column].text);
    }
    *bound = entry->given;
    sqlite3_bind_int(insert, first + 1 + COLUMNS, entry_checksum(entry));
}

static int insert_rows(struct archive *archive)
{
    const size_t count = archive->row_count;
    int r = 0;

    archive->row_count = 0;
    if (count == ROWS_AT_ONCE) {
        for (int i = 0; i < ROWS_AT_ONCE; i++)
            bind_row(archive->statements[SQL_INSERT_MANY], 1 + i * (COLUMNS + 2), &archive->rows[i],
                     &archive->bound[i]);
        return archive_run(archive, SQL_INSERT_MANY, NULL, 0);
    }
    for (size_t i = 0; i < count && r == 0; i++) {
        bind_row(archive->statements[SQL_INSERT], 1, &archive->rows[i],
                 &archive->bound[ROWS_AT_ONCE]);
        r = archive_run(archive, SQL_INSERT, NULL, 0);
    }
    return r;
}

/* Writes all that archive_add() has put off. */
static int settle_all(struct archive *archive)
{
    int r = insert_rows(archive);
    if (r == 0)
        r = lookup_flush(archive);

    for (struct total *total;
         r == 0 && (total = LIST_FIRST(&archive->open.all, struct total, by_age));)
        r = settle(archive, total);
    return r;
}

/* Goes on in the looper's last block, or if that is full or gone in a new one. */
static int find_next(struct archive *archive, struct total *total)
{
    CLEANUP(sql_resetp) sqlite3_stmt *last = archive->statements[SQL_LAST_BLOCK];

    sql_bind_text(last, 1, total->looper);
    const int r = archive_step(archive, last);
    total->next = r > 0 ? sqlite3_column_int64(last, 0) : 0;
    if (total->next % BLOCK_ENTRIES == 0 || total->next >> BLOCK_BITS >= archive->next_block)
        total->next = archive->next_block++ * BLOCK_ENTRIES;
    return MIN(r, 0);
}

int archive_add(struct archive *archive, const struct entry *entry)
{
    struct total *total = total_obtain(&archive->open, entry->of[COLUMN_LOOPER].text);

    if (!total)
        return sql_fail(&archive->db, -ENOMEM, "out of memory");
    int r = total->next ? 0 : find_next(archive, total);
    if (r < 0)
        return r;
    lookup_add(archive, total->next, entry);
    archive->rows[archive->row_count++] = (struct row){ total->next++, *entry };
    if (archive->row_count == ROWS_AT_ONCE)
        r = insert_rows(archive);
    total_add(total, entry);
    total->bytes += (int64_t)entry_packed_size(entry);
    return r == 0 && total->next % BLOCK_ENTRIES == 0 ? settle(archive, total) : r;
}

/* Returns 1 with @block, 0 if there is none, or an error. */
static int find_block(struct archive *archive, enum statement which, struct block *block)
{
    CLEANUP(sql_resetp) sqlite3_stmt *find = archive->statements[which];

    int r = settle_all(archive);
    if (r == 0)
        r = archive_step(archive, find);
    if (r <= 0)
        return r;
    *block = (struct block){ sqlite3_column_int64(find, 0), sqlite3_column_int64(find, 1),
                             sqlite3_column_int64(find, 2) };
    if (block->id < 1 || block->id >= archive->next_block)
        return sql_fail(&archive->db, -EBADMSG, "its numbers make no sense");
    return 1;
}

/* Deletes up to @count of the block's oldest entries that expire by @now_ms. */
static int cut(struct archive *archive, const struct block *block, int64_t count, int64_t now_ms)
{
    const int64_t first = block->id * BLOCK_ENTRIES, end = first + BLOCK_ENTRIES;
    int64_t stop = end;
    int r = 0;

    if (count < BLOCK_ENTRIES) {
        sqlite3_stmt *oldest = archive->statements[SQL_OLDEST];
        sqlite3_bind_int64(oldest, 1, first);
        r = sql_step(&archive->db, oldest, &stop);
        stop = MIN(stop, end - count) + count;
    }
    archive->db.has_deleted = true;
    if (r == 0)
        r = archive_run(archive, SQL_DELETE, (int64_t[]){ first, stop, now_ms }, 3);
    if (r == 0)
        r = archive_run(archive, SQL_SHRINK_BLOCK,
                        (int64_t[]){ first, end, block->id, sqlite3_changes(archive->db.sqlite) },
                        4);
    if (r == 0)
        r = archive_run(archive, SQL_DROP_BLOCK, &block->id, 1);
    return r == 0 && sqlite3_changes(archive->db.sqlite) ? lookup_prune(archive, block->id) : r;
}

int archive_expire(struct archive *archive, int64_t now_ms, int64_t *next_ms)
{
    struct block block = { .expires_ms = INT64_MAX };
    const int r = find_block(archive, SQL_DUE_BLOCK, &block);

    *next_ms = MAX(block.expires_ms, now_ms);
    if (r <= 0 || block.expires_ms > now_ms)
        return MIN(r, 0);
    return cut(archive, &block, BLOCK_ENTRIES, now_ms);
}

static int count_used(struct db *db, int64_t *bytes)
{
    int64_t pages = 0, free_pages = 0;

    int r = sql_step(db, db->page_count, &pages);
    if (r == 0)
        r = sql_step(db, db->free_count, &free_pages);
    *bytes = (pages - free_pages) * SQL_PAGE_SIZE;
    return r;
}

int archive_trim(struct archive *archive, int64_t max_bytes, unsigned steps)
{
    for (struct block block; steps; steps--) {
        int64_t used;

        int r = count_used(&archive->db, &used);
        if (r < 0 || used <= max_bytes || (r = find_block(archive, SQL_FULLEST_BLOCK, &block)) <= 0)
            return r;
        /* A block of large entries may be much of the whole. */
        const int64_t share = MAX(max_bytes / 32, SQL_PAGE_SIZE);
        r = cut(archive, &block, block.bytes > share ? MAX(share / LARGE_ENTRY, 1) : BLOCK_ENTRIES,
                INT64_MAX);
        if (r < 0)
            return r;
    }
    return 1;
}

int archive_end(struct archive *archive, int r)
{
    r = db_end(&archive->db, r < 0 ? r : settle_all(archive));
    totals_clear(&archive->open);
    buffer_deinit(&archive->marks);
    archive->row_count = 0;
    return r;
}
