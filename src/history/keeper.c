#include "history/keeper.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/statvfs.h>
#include <syslog.h>

/* Of max_history, a quarter is for the log and for what a commit adds before it is trimmed. */
#define SLACK_MAX ((int64_t)(32 * MIB))
/* History leaves this much of a disk to others, or an eighth of a small one. */
#define RESERVE_MAX ((int64_t)(64 * MIB))
#define GIVE_WAY_MIN ((int64_t)(4 * MIB))
/* The least time between two deletions of what has expired, or two tries at a failing disk. */
#define TIDY_PERIOD_MS 10000
/* Blocks that one transaction may cut. For a write that is more than it can add. */
#define TIDY_STEPS 16
#define WRITE_STEPS 256

int keeper_init(struct keeper *keeper, const char *directory, keeper_log_fn *log, uint64_t seed)
{
    *keeper = (struct keeper){ .log = log, .tidy_ms = INT64_MIN };
    totals_init(&keeper->lost, seed);
    return archive_init(&keeper->archive, directory, seed);
}

void keeper_deinit(struct keeper *keeper)
{
    totals_clear(&keeper->lost);
    archive_deinit(&keeper->archive);
}

/* What the files may take now: max_history, or less on a disk that is filling up. Returns -ENOSPC
 * if others have taken half of the reserve, as history would only lose all it has to them. */
static int64_t find_limit(struct keeper *keeper)
{
    struct statvfs disk;

    if (statvfs(keeper->archive.directory, &disk) < 0 || disk.f_blocks == 0)
        return keeper->max_bytes;
    const int64_t left = (int64_t)(disk.f_bavail * disk.f_frsize);
    const int64_t reserve = MIN((int64_t)(disk.f_blocks * disk.f_frsize / 8), RESERVE_MAX);
    const int64_t limit = archive_size(&keeper->archive) + left - reserve;

    if (left < reserve / 2 || limit <= 0)
        return -ENOSPC;
    return MIN(keeper->max_bytes, limit);
}

static int64_t slack_of(int64_t limit)
{
    return MIN(limit / 4, SLACK_MAX);
}

static int begin(struct keeper *keeper, int64_t limit)
{
    struct db *db = &keeper->archive.db;
    const int64_t log_bytes = slack_of(limit) / 4;

    int r = archive_open(&keeper->archive);
    if (r == 0)
        r = sql_run(db, "PRAGMA journal_size_limit = %" PRId64 "; PRAGMA wal_autocheckpoint = %d",
                    2 * log_bytes, (int)(log_bytes / SQL_PAGE_SIZE) + 1);
    return r < 0 ? r : db_begin(db);
}

static int end(struct keeper *keeper, int r)
{
    return keeper->archive.db.sqlite ? archive_end(&keeper->archive, r) : r;
}

/* Sets the file aside if the result @r says that it is damaged, and returns whether it did. */
static bool start_over(struct keeper *keeper, int r)
{
    if (r != -EBADMSG)
        return false;
    keeper->log(LOG_ERR, "%s is damaged (%s): it is now " HISTORY_ASIDE ", and history starts anew",
                keeper->archive.db.path, keeper->archive.db.error);
    archive_set_aside(&keeper->archive);
    return true;
}

static void note_result(struct keeper *keeper, int r)
{
    const struct db *db = &keeper->archive.db;

    if (r < 0 && !keeper->failing)
        keeper->log(LOG_WARNING, "cannot write %s: %s; history has a gap until it works again",
                    db->path, r == -ENOSPC ? "the disk is full, or nearly" : db->error);
    if (r == 0 && keeper->failing)
        keeper->log(LOG_NOTICE, "writing %s works again", db->path);
    keeper->failing = r < 0;
}

static void tidy_by(struct keeper *keeper, int64_t time_ms)
{
    keeper->tidy_ms = MIN(keeper->tidy_ms, time_ms);
}

static int add(struct keeper *keeper, const struct entry *entry)
{
    tidy_by(keeper, MAX(entry->of[COLUMN_EXPIRES].number,
                        MIN(keeper->tidied_ms, keeper->now_ms) + TIDY_PERIOD_MS));
    return archive_add(&keeper->archive, entry);
}

static int lose(struct keeper *keeper, const struct entry *entry)
{
    struct total *total = total_obtain(&keeper->lost, entry->of[COLUMN_LOOPER].text);

    if (total)
        total_add(total, entry);
    return 0;
}

static int for_each_entry(struct keeper *keeper, const struct list *chunks,
                          int (*visit)(struct keeper *keeper, const struct entry *entry))
{
    struct entry entry;
    int r = 0;

    LIST_FOR_EACH(chunk, chunks, struct chunk, link) {
        for (struct span rest = { chunk->data, chunk->size }; rest.size && r == 0;) {
            entry_unpack(&entry, &rest);
            r = visit(keeper, &entry);
        }
    }
    return r;
}

static int commit(struct keeper *keeper, const struct list *chunks, int64_t limit)
{
    int r = begin(keeper, limit);

    LIST_FOR_EACH(total, &keeper->lost.all, struct total, by_age) {
        const struct entry gap = total_as_gap(total);
        r = r < 0 ? r : add(keeper, &gap);
    }
    if (r == 0)
        r = for_each_entry(keeper, chunks, add);
    if (r == 0)
        r = archive_trim(&keeper->archive, limit - slack_of(limit), WRITE_STEPS);

    const bool more = r > 0;
    r = end(keeper, r);
    if (r == 0 && (more || archive_size(&keeper->archive) > limit))
        tidy_by(keeper, keeper->now_ms);
    return r;
}

size_t keeper_write(struct keeper *keeper, struct list *chunks)
{
    const int64_t limit = find_limit(keeper);
    const int64_t most = slack_of(limit < 0 ? keeper->max_bytes : limit) / 8;
    struct list taken;
    int64_t bytes = 0;

    list_init(&taken);
    for (struct chunk *chunk; bytes <= most && (chunk = LIST_FIRST(chunks, struct chunk, link));) {
        list_unlink(&chunk->link);
        list_append(&taken, &chunk->link);
        bytes += (int64_t)chunk->size;
    }

    int r = limit < 0 ? (int)limit : commit(keeper, &taken, limit);
    if (start_over(keeper, r))
        r = commit(keeper, &taken, limit);
    note_result(keeper, r);
    if (r < 0) {
        for_each_entry(keeper, &taken, lose);
        tidy_by(keeper, keeper->now_ms + TIDY_PERIOD_MS);
    } else {
        totals_clear(&keeper->lost);
    }
    return chunks_free(&taken);
}

/* Takes a step towards giving all free pages back. Returns whether there is more to do. */
static bool shrink_fully(struct db *db)
{
    db->shrinking = true;
    return db_shrink(db);
}

/* Takes a step towards files that fit into @limit. Returns whether there is more to do. */
static bool shrink_to(struct archive *archive, int64_t limit)
{
    struct db *db = &archive->db;

    if (db->reserved_pages * SQL_PAGE_SIZE > limit - slack_of(limit) / 2 ? shrink_fully(db)
                                                                         : db_shrink(db))
        return true;
    if (archive_size(archive) > limit)
        archive_empty_log(archive);
    return false;
}

/* Returns 1 if there is more to do now, or else 0 with the time of the next expiry. */
static int delete_some(struct keeper *keeper, int64_t *next_ms)
{
    struct archive *archive = &keeper->archive;
    const int64_t found = find_limit(keeper), limit = found < 0 ? keeper->max_bytes : found;
    int r = begin(keeper, limit);

    *next_ms = keeper->now_ms;
    for (int step = 0; step < TIDY_STEPS && r == 0 && *next_ms == keeper->now_ms; step++)
        r = archive_expire(archive, keeper->now_ms, next_ms);
    if (r == 0 && *next_ms > keeper->now_ms)
        r = archive_trim(archive, limit - slack_of(limit), TIDY_STEPS);

    const bool more = r > 0 || *next_ms == keeper->now_ms;
    if ((r = end(keeper, r)) < 0 || more)
        return r < 0 ? r : 1;
    return shrink_to(archive, limit);
}

void keeper_tidy(struct keeper *keeper)
{
    int64_t next_ms = INT64_MAX;
    struct list none;

    keeper->tidied_ms = keeper->now_ms;
    list_init(&none);
    if (!list_is_empty(&keeper->lost.all))
        keeper_write(keeper, &none);

    const int r = archive_exists(&keeper->archive) ? delete_some(keeper, &next_ms) : 0;
    if (start_over(keeper, r))
        next_ms = INT64_MAX;
    else if (r < 0)
        note_result(keeper, r);
    if ((r < 0 && r != -EBADMSG) || !list_is_empty(&keeper->lost.all))
        next_ms = keeper->now_ms;
    if (r == 0 && next_ms == INT64_MAX) /* it is empty */
        archive_close(&keeper->archive);
    keeper->tidy_ms = r > 0 ? keeper->now_ms : MAX(next_ms, keeper->now_ms + TIDY_PERIOD_MS);
}

static int ask(struct keeper *keeper, const struct question *question, struct answer *answer)
{
    struct archive *archive = &keeper->archive;
    const struct total *gap = total_find(&keeper->lost, address_looper(question->pattern));

    const int r = archive->db.sqlite || archive_size(archive) ? archive_open(archive) : 0;
    return r < 0 ? r : query_run(archive, gap, question, keeper->now_ms, answer);
}

int keeper_answer(struct keeper *keeper, const struct question *question, struct answer *answer)
{
    const int r = ask(keeper, question, answer);
    return start_over(keeper, r) ? ask(keeper, question, answer) : r;
}

/* In steps that fit into the log as it is, since the disk has no room for a longer one. */
static bool shed(struct keeper *keeper, int64_t bytes)
{
    struct archive *archive = &keeper->archive;
    int r = archive_open(archive);

    for (int more = 1; r == 0 && more > 0;) {
        db_checkpoint(&archive->db);
        r = db_begin(&archive->db);
        more = r < 0 ? r : archive_trim(archive, bytes, 1);
        r = archive_end(archive, more);
    }
    while (r == 0 && shrink_fully(&archive->db))
        db_checkpoint(&archive->db);
    return r == 0;
}

bool keeper_give_way(struct keeper *keeper)
{
    struct archive *archive = &keeper->archive;
    const int64_t size = archive_size(archive);
    const int64_t used = archive->db.sqlite ? archive->db.reserved_pages * SQL_PAGE_SIZE : size;
    const int64_t kept = used - MAX(used / 8, GIVE_WAY_MIN);

    if (archive_delete_aside(archive))
        return true;
    if (kept > 0 && shed(keeper, kept) && archive_size(archive) < size) {
        keeper->log(LOG_WARNING, "the disk is full: dropped the oldest of %s for messages",
                    archive->db.path);
        return true;
    }
    if (!archive_delete(archive))
        return false;
    keeper->log(LOG_WARNING, "the disk is full: dropped all of %s for messages", archive->db.path);
    return true;
}
