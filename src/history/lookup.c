#include "history/lookup.h"

#include <errno.h>

#define HASHES (UINT32_C(1) << 25) /* half of them for keys */
#define SEGMENT_IDS ((int64_t)HASHES * SEGMENT_BLOCKS)
/* Neighbours share a row, as they mostly lie together. */
#define MSGS_PER_HASH 16
#define FEW_BLOCKS 4

struct mark {
    int64_t id;
    uint64_t cells;
};

uint32_t lookup_hash_msg(int64_t msg)
{
    return (uint32_t)((uint64_t)msg / MSGS_PER_HASH % (HASHES / 2)) + HASHES / 2;
}

uint32_t lookup_hash_key(struct span looper, struct span key)
{
    return (uint32_t)(hash_bytes(key, hash_bytes(looper, 0)) % (HASHES / 2));
}

static int64_t first_id(int64_t segment, uint32_t hash)
{
    return segment * SEGMENT_IDS + (int64_t)hash * SEGMENT_BLOCKS;
}

/* Most have the id of one of the last few, which spares sorting them. */
static void mark(struct buffer *marks, int64_t number, uint32_t hash)
{
    const int64_t block = number / BLOCK_ENTRIES;
    const struct mark new = { first_id(block / SEGMENT_BLOCKS, hash) + block % SEGMENT_BLOCKS,
                              UINT64_C(1) << number % BLOCK_ENTRIES / CELL_ENTRIES };
    struct mark *all = (void *)marks->data;
    const size_t count = buffer_size(marks) / sizeof(new);

    for (size_t i = count - MIN(count, 16); i < count; i++) {
        if (all[i].id == new.id) {
            all[i].cells |= new.cells;
            return;
        }
    }
    buffer_append(marks, (struct span){ (const char *)&new, sizeof(new) });
}

void lookup_add(struct archive *archive, int64_t number, const struct entry *entry)
{
    if (entry_has(entry, COLUMN_MSG))
        mark(&archive->marks, number, lookup_hash_msg(entry->of[COLUMN_MSG].number));
    if (entry_has(entry, COLUMN_KEY) || entry_has(entry, COLUMN_MISSED))
        mark(&archive->marks, number,
             lookup_hash_key(entry->of[COLUMN_LOOPER].text, entry_text(entry, COLUMN_KEY)));
}

static int compare_marks(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

int lookup_flush(struct archive *archive)
{
    CLEANUP(buffer_deinit) struct buffer marks = archive->marks;
    struct mark *all = (void *)marks.data;
    const size_t count = buffer_size(&marks) / sizeof(*all);
    int r = marks.failed ? sql_fail(&archive->db, -ENOMEM, "out of memory") : 0;

    archive->marks = (struct buffer){ 0 };
    if (count)
        qsort(all, count, sizeof(*all), compare_marks);
    for (size_t i = 0; i < count && r == 0; i++) {
        if (i + 1 < count && all[i + 1].id == all[i].id)
            all[i + 1].cells |= all[i].cells;
        else
            r = archive_run(archive, SQL_MARK, (int64_t[]){ all[i].id, (int64_t)all[i].cells }, 2);
    }
    return r;
}

/* A block's rows are all over its segment, so they are left until half of the blocks are gone. */
int lookup_prune(struct archive *archive, int64_t block)
{
    const int64_t segment = block / SEGMENT_BLOCKS;
    sqlite3_stmt *find = archive->statements[SQL_LIVE_BLOCKS];
    int64_t live = 0;

    sqlite3_bind_int64(find, 1, segment * SEGMENT_BLOCKS);
    const int r = sql_step(&archive->db, find, &live);
    const int left = __builtin_popcountll((uint64_t)live);
    if (r < 0 || (left > FEW_BLOCKS && (left & (left - 1))))
        return r;
    return archive_run(archive, SQL_PRUNE,
                       (int64_t[]){ first_id(segment, 0), first_id(segment + 1, 0), live }, 3);
}

int lookup_find(struct archive *archive, int64_t segment, uint32_t hash,
                uint64_t cells[static SEGMENT_BLOCKS])
{
    CLEANUP(sql_resetp) sqlite3_stmt *find = archive->statements[SQL_FIND_CELLS];
    int r;

    sqlite3_bind_int64(find, 1, first_id(segment, hash));
    sqlite3_bind_int64(find, 2, first_id(segment, hash + 1));
    while ((r = archive_step(archive, find)) > 0)
        cells[(uint64_t)sqlite3_column_int64(find, 0) % SEGMENT_BLOCKS] |=
            (uint64_t)sqlite3_column_int64(find, 1);
    return r;
}
