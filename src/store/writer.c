#include "store/writer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/now.h"

#define RETRY_FIRST_NS (10 * NS_PER_MS)
#define RETRY_MAX_NS NS_PER_SEC
/* Deletions that a full disk is asked for at once: their pages must fit in the log as it is. */
#define RELIEF_EDITS 64

struct writer {
    pthread_t thread;
    int event_fd;

    /* The thread's own. */
    struct db *db;
    struct batch *owed; /* taken, and not yet on disk */
    int64_t retry_ns;   /* the wait after the last failure; 0 while the disk works */
    int64_t retry_at_ns;

    pthread_mutex_t lock; /* of what follows; never held while waiting for the disk */
    pthread_cond_t wake;
    struct batch *offered;
    uint64_t offered_commit;
    struct writer_report report;
    bool stopping;
};

static int64_t now_ns(void)
{
    return now_on(CLOCK_MONOTONIC);
}

static void swap(struct batch **a, struct batch **b)
{
    struct batch *was_a = *a;

    *a = *b;
    *b = was_a;
}

static int apply(struct db *db, struct edit *const *edits, size_t count)
{
    int r = 0;

    for (size_t i = 0; i < count && r == 0; i++) {
        const struct edit *edit = edits[i];
        r = edit->size
                ? db_put(db, edit->table, edit->id, (struct span){ edit->record, edit->size })
                : db_delete(db, edit->table, edit->id);
    }
    return r;
}

/* In the order of the rows, as deleting at random is more than ten times as slow. */
int writer_apply(struct db *db, const struct batch *batch)
{
    CLEANUP(freep) struct edit **edits = batch_sorted(batch);

    db->format_needed = MAX(db->format_needed, batch->format);
    if (edits)
        return apply(db, edits, batch->rows.count);
    snprintf(db->error, sizeof(db->error), "out of memory");
    return -ENOMEM;
}

static int commit_whole(struct db *db, struct batch *batch)
{
    int r = db_begin(db);

    r = db_end(db, r < 0 ? r : writer_apply(db, batch));
    if (r == 0)
        batch_clear(batch);
    return r;
}

/* Moves to the front of @edits the deletions that do no harm ahead of the rest, and counts them:
 * those of messages, unless one that has taken their place is yet to be written. */
static size_t pick_deletions(struct edit **edits, size_t count)
{
    CLEANUP(freep) uint8_t *unwritten = calloc(1, (1U << LINEAGE_BITS) / 8);
    size_t picked = 0;

    if (!edits || !unwritten)
        return 0;
    for (size_t i = 0; i < count; i++)
        if (edits[i]->table == TABLE_MESSAGES && edits[i]->size && edits[i]->lineage)
            unwritten[edits[i]->lineage / 8] |= (uint8_t)(1U << edits[i]->lineage % 8);
    for (size_t i = 0; i < count; i++)
        if (edits[i]->table >= TABLE_MESSAGES && edits[i]->size == 0 &&
            !(unwritten[edits[i]->lineage / 8] >> edits[i]->lineage % 8 & 1))
            edits[picked++] = edits[i];
    return picked;
}

/* Makes room on a full disk by committing those first, a few at a time. Without this, a store that
 * has filled the disk by itself could never be emptied. */
static void relieve(struct db *db, struct batch *batch)
{
    CLEANUP(freep) struct edit **edits = batch_sorted(batch);
    const size_t count = pick_deletions(edits, batch->rows.count);

    db_checkpoint(db);
    for (size_t done = 0, step = RELIEF_EDITS; done < count && step;) {
        size_t end = MIN(done + step, count);
        int r = db_begin(db);
        if (db_end(db, r < 0 ? r : apply(db, edits + done, end - done)) < 0) {
            step /= 2;
            db_checkpoint(db);
            continue;
        }
        for (step = RELIEF_EDITS; done < end; done++)
            batch_drop(batch, edits[done]);
    }
    while (db_shrink(db))
        db_checkpoint(db);
}

int writer_commit(struct db *db, struct batch *batch)
{
    int r = commit_whole(db, batch);

    if (r != -ENOSPC)
        return r;
    relieve(db, batch);
    do
        r = commit_whole(db, batch);
    while (db_made_room(db, r));
    return r;
}

static void attempt(struct writer *writer)
{
    int64_t start_ns = now_ns();

    if (batch_is_empty(writer->owed) || writer_commit(writer->db, writer->owed) == 0) {
        writer->retry_ns = 0;
        return;
    }
    writer->retry_ns = MIN(MAX(writer->retry_ns * 2, RETRY_FIRST_NS), RETRY_MAX_NS);
    /* Attempts that take long themselves must not keep the disk busy. */
    int64_t end_ns = now_ns();
    writer->retry_at_ns = end_ns + MAX(writer->retry_ns, end_ns - start_ns);
}

static bool is_retry_due(const struct writer *writer)
{
    return writer->retry_ns && now_ns() >= writer->retry_at_ns;
}

/* Called with the lock held. */
static void wait_for_work(struct writer *writer)
{
    const struct timespec until = { (time_t)(writer->retry_at_ns / NS_PER_SEC),
                                    (long)(writer->retry_at_ns % NS_PER_SEC) };

    while (!writer->stopping && writer->offered_commit == writer->report.commit &&
           !is_retry_due(writer)) {
        if (writer->retry_ns)
            pthread_cond_timedwait(&writer->wake, &writer->lock, &until);
        else
            pthread_cond_wait(&writer->wake, &writer->lock);
    }
}

/* `offered` is the thread's from its commit's arrival until that is reported. */
static void take_offer(struct writer *writer)
{
    if (batch_is_empty(writer->owed))
        swap(&writer->owed, &writer->offered);
    else
        batch_merge(writer->owed, writer->offered);
}

static void report(struct writer *writer, uint64_t commit)
{
    pthread_mutex_lock(&writer->lock);
    bool news = commit != writer->report.commit || !writer->retry_ns;
    writer->report.commit = commit;
    snprintf(writer->report.error, sizeof(writer->report.error), "%s",
             writer->retry_ns ? writer->db->error : "");
    pthread_mutex_unlock(&writer->lock);
    if (news)
        eventfd_write(writer->event_fd, 1);
}

static void *run(void *context)
{
    struct writer *writer = context;

    for (bool shrinking = false;; shrinking = !writer->retry_ns && db_shrink(writer->db)) {
        pthread_mutex_lock(&writer->lock);
        if (!shrinking)
            wait_for_work(writer);
        const uint64_t commit = writer->offered_commit;
        const bool offered = commit != writer->report.commit, stopping = writer->stopping;
        pthread_mutex_unlock(&writer->lock);

        if (offered)
            take_offer(writer);
        if (stopping)
            return NULL;
        if (!offered && !writer->retry_ns)
            continue;
        if (!writer->retry_ns || is_retry_due(writer))
            attempt(writer);
        report(writer, commit);
    }
}

static void writer_free(struct writer *writer)
{
    if (writer->event_fd >= 0)
        close(writer->event_fd);
    batch_free(writer->owed);
    batch_free(writer->offered);
    pthread_cond_destroy(&writer->wake);
    pthread_mutex_destroy(&writer->lock);
    free(writer);
}

/* The thread takes no signals. */
static int spawn(struct writer *writer)
{
    sigset_t all, old;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int r = -pthread_create(&writer->thread, NULL, run, writer);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (r == 0)
        pthread_setname_np(writer->thread, "mqd-store");
    return r;
}

int writer_start(struct writer **out, struct db *db)
{
    struct writer *writer = malloc(sizeof(*writer));
    pthread_condattr_t monotonic;

    if (!writer)
        return -ENOMEM;
    *writer = (struct writer){ .db = db, .owed = batch_new(), .offered = batch_new() };
    pthread_mutex_init(&writer->lock, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&writer->wake, &monotonic);
    pthread_condattr_destroy(&monotonic);

    writer->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int r = writer->event_fd < 0 ? -errno : 0;
    if (r == 0)
        r = writer->owed && writer->offered ? spawn(writer) : -ENOMEM;
    if (r < 0)
        writer_free(writer);
    else
        *out = writer;
    return r;
}

void writer_stop(struct writer *writer, struct batch **open)
{
    pthread_mutex_lock(&writer->lock);
    writer->stopping = true;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->wake);
    pthread_join(writer->thread, NULL);

    if (!batch_is_empty(writer->owed)) {
        batch_merge(writer->owed, *open);
        swap(&writer->owed, open);
    }
    writer_free(writer);
}

void writer_submit(struct writer *writer, struct batch **open, uint64_t commit)
{
    const uint64_t highest_id = (*open)->highest_id;

    pthread_mutex_lock(&writer->lock);
    swap(&writer->offered, open);
    writer->offered_commit = commit;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->wake);
    batch_follow(*open, highest_id);
}

int writer_fd(const struct writer *writer)
{
    return writer->event_fd;
}

void writer_read(struct writer *writer, struct writer_report *report)
{
    eventfd_t ignored;

    eventfd_read(writer->event_fd, &ignored);
    pthread_mutex_lock(&writer->lock);
    *report = writer->report;
    pthread_mutex_unlock(&writer->lock);
}
