#include "history/query.h"

#include <errno.h>

#include "history/lookup.h"
#include "proto/encode.h"

#define LOOKS_MAX 100000

struct search {
    struct archive *archive;
    const struct question *question;
    struct span looper;
    int64_t now_ms;
    struct buffer *out;
    int64_t before; /* all from this number on has been dealt with */
    size_t found;
    int64_t looks;
};

static bool is_as_asked(struct span asked, const struct entry *entry, enum column column)
{
    return !asked.data || span_equal(asked, entry_text(entry, column));
}

static bool is_selected(const struct search *search, const struct entry *entry)
{
    const struct question *question = search->question;

    if (!entry_has(entry, COLUMN_ADDRESS))
        return span_equal(span_skip(question->pattern, search->looper.size), SPAN("/**")) &&
               !question->msg && !question->has_what && !question->tag.data && !question->key.data;
    return (!question->msg || question->msg == entry_number(entry, COLUMN_MSG, 0)) &&
           (!question->has_what || question->what == entry_number(entry, COLUMN_WHAT, 0)) &&
           is_as_asked(question->tag, entry, COLUMN_TAG) &&
           is_as_asked(question->key, entry, COLUMN_KEY) &&
           pattern_matches(question->pattern, entry->of[COLUMN_ADDRESS].text);
}

static bool matches(const struct search *search, const struct entry *entry)
{
    const struct question *question = search->question;
    const int64_t time_ms = entry_number(entry, COLUMN_TIME, 0);

    if (entry_number(entry, COLUMN_EXPIRES, 0) <= search->now_ms || time_ms > question->until_ms ||
        entry_number(entry, COLUMN_UNTIL, time_ms) < question->since_ms)
        return false;
    return entry_has(entry, COLUMN_MISSED) ||
           (is_as_asked(question->kind, entry, COLUMN_KIND) && is_selected(search, entry));
}

static void describe(struct buffer *out, int64_t number, const struct entry *entry)
{
    encode_open(out, NULL, '{');
    encode_int(out, "entry", number);
    for (uint32_t rest = entry->given; rest;) {
        const enum column column = columns_take(&rest);
        const char *field = columns[column].field;
        const union cell *cell = &entry->of[column];

        if (column == COLUMN_OTHER) /* its members, without the braces */
            encode_raw(out, NULL, span_between(cell->text.data + 1, span_end(cell->text) - 1));
        else if (columns[column].type == TYPE_JSON)
            encode_raw(out, field, cell->text);
        else if (columns[column].type == TYPE_TEXT)
            encode_text(out, field, cell->text);
        else if (field)
            encode_int(out, field, cell->number);
    }
    encode_close(out, '}');
}

/* Returns false if the page is full, so that @entry is left for the next. */
static bool show(struct search *search, int64_t number, struct entry *entry)
{
    const struct question *question = search->question;

    if (search->found == question->limit ||
        (search->found && buffer_size(search->out) >= question->max_bytes))
        return false;
    /* The size of an ack is its result's. */
    if (!question->with_results && !span_equal(entry_text(entry, COLUMN_KIND), SPAN("post")))
        entry->given &= ~(1U << COLUMN_RESULT | 1U << COLUMN_SIZE);
    describe(search->out, number, entry);
    search->found++;
    return true;
}

static void read_columns(sqlite3_stmt *select, uint32_t wanted, struct entry *entry)
{
    while (wanted) {
        const enum column column = columns_take(&wanted);
        /* No other thread has the connection, so the value needs no protection. */
        sqlite3_value *value = sqlite3_column_value(select, (int)column + 1);

        if (sqlite3_value_type(value) == SQLITE_NULL)
            continue;
        if (columns[column].type == TYPE_INTEGER) {
            entry_set_number(entry, column, sqlite3_value_int64(value));
        } else {
            const char *text = sqlite3_value_blob(value);
            entry_set_text(entry, column,
                           (struct span){ text ? text : "", (size_t)sqlite3_value_bytes(value) });
        }
    }
}

/* One whose JSON the disk has changed is shown as missed. */
static void read_row(sqlite3_stmt *select, struct entry *entry)
{
    entry->given = 0;
    read_columns(select, (1U << COLUMNS) - 1, entry);
    if (entry_checksum(entry) == sqlite3_column_int(select, COLUMNS + 1))
        return;
    entry->given &= (1U << (COLUMN_EXPIRES + 1)) - 1;
    entry_set_text(entry, COLUMN_KIND, KIND_GAP);
    entry_set_number(entry, COLUMN_MISSED, 1);
}

/* Goes down through the @count numbers from @low on. Returns 1 if the page is full. */
static int search_range(struct search *search, int64_t low, int64_t count)
{
    CLEANUP(sql_resetp) sqlite3_stmt *select = search->archive->statements[SQL_SELECT];
    struct entry entry;
    int r;

    if (low >= search->before)
        return 0;
    search->before = MIN(search->before, low + count);
    if ((search->looks += count) > LOOKS_MAX)
        return 1;
    sqlite3_bind_int64(select, 1, low);
    sqlite3_bind_int64(select, 2, search->before);
    while ((r = archive_step(search->archive, select)) > 0) {
        const int64_t number = sqlite3_column_int64(select, 0);

        if (number >= search->before || number < low)
            return sql_fail(&search->archive->db, -EBADMSG, "its entries are out of order");
        read_row(select, &entry);
        if (matches(search, &entry) && !show(search, number, &entry))
            return 1;
        search->before = number;
    }
    search->before = low;
    return r;
}

/* Returns 1 with the next @block that may have a match, or 0. */
static int find_block(struct search *search, int64_t *block)
{
    CLEANUP(sql_resetp) sqlite3_stmt *find = search->archive->statements[SQL_FIND_BLOCK];
    const int64_t highest = (search->before - 1) >> BLOCK_BITS;

    sql_bind_text(find, 1, search->looper);
    sqlite3_bind_int64(find, 2, highest);
    sqlite3_bind_int64(find, 3, search->question->since_ms);
    sqlite3_bind_int64(find, 4, search->question->until_ms);
    const int r = archive_step(search->archive, find);
    if (r <= 0)
        return r;

    *block = sqlite3_column_int64(find, 0);
    if (*block < 1 || *block > highest)
        return sql_fail(&search->archive->db, -EBADMSG, "its blocks are out of order");
    return 1;
}

/* Goes down from @last to the start of its segment, through the cells that may have a match. */
static int search_segment(struct search *search, int64_t last)
{
    const struct question *question = search->question;
    const int64_t segment = last / SEGMENT_BLOCKS, first = segment * SEGMENT_BLOCKS;
    const uint32_t hash = question->msg ? lookup_hash_msg(question->msg)
                                        : lookup_hash_key(search->looper, question->key);
    uint64_t cells[SEGMENT_BLOCKS] = { 0 };

    int r = lookup_find(search->archive, segment, hash, cells);
    if (r == 0)
        r = lookup_find(search->archive, segment, lookup_hash_key(search->looper, SPAN("")), cells);
    for (int64_t block = last; block >= first && r == 0; block--) {
        for (uint64_t rest = cells[block - first]; rest && r == 0;) {
            const int cell = 63 - __builtin_clzll(rest);

            rest ^= UINT64_C(1) << cell;
            r = search_range(search, block * BLOCK_ENTRIES + cell * CELL_ENTRIES, CELL_ENTRIES);
        }
    }
    if (r == 0)
        search->before = first * BLOCK_ENTRIES;
    return r;
}

/* Returns 1 if there is more. */
static int search_archive(struct search *search)
{
    const struct question *question = search->question;
    sqlite3_stmt *select = search->archive->statements[SQL_SELECT];
    int r;

    sql_bind_text(select, 3, search->looper);
    sqlite3_bind_int64(select, 4, question->msg);
    sql_bind_text(select, 5, question->key);
    sql_bind_text(select, 6, question->kind);
    sql_bind_text(select, 7, question->tag);
    for (int64_t block = 0; (r = find_block(search, &block)) > 0;) {
        r = question->msg || question->key.data
                ? search_segment(search, block)
                : search_range(search, block * BLOCK_ENTRIES, BLOCK_ENTRIES);
        if (r != 0)
            break;
    }
    return r;
}

int query_run(struct archive *archive, const struct total *gap, const struct question *question,
              int64_t now_ms, struct answer *answer)
{
    /* No entry has this number yet, so it will do for the gap. */
    const int64_t end = archive->next_block * BLOCK_ENTRIES;
    struct search search = { .archive = archive,
                             .question = question,
                             .looper = address_looper(question->pattern),
                             .now_ms = now_ms,
                             .out = &answer->entries,
                             .before = MIN(question->before, end + 1) };
    int r = 0;

    buffer_truncate(&answer->entries, 0);
    if (gap && end < search.before) {
        struct entry entry = total_as_gap(gap);
        r = matches(&search, &entry) && !show(&search, end, &entry);
        search.before = end + r;
    }
    if (r == 0 && archive->db.sqlite) {
        /* In one transaction, or each statement would take a lock of its own. */
        r = sql_run(&archive->db, "BEGIN");
        if (r == 0)
            r = search_archive(&search);
        sqlite3_exec(archive->db.sqlite, "ROLLBACK", NULL, NULL, NULL);
    }
    answer->before = r > 0 ? search.before : 0;
    if (r >= 0 && answer->entries.failed)
        return sql_fail(&archive->db, -ENOMEM, "out of memory");
    return MIN(r, 0);
}
