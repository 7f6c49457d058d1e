/* The thread that waits for the disk. It takes one batch at a time and reports on each. What the
 * disk refuses it keeps, merges later batches into, and tries again until it is written. */
#pragma once
#include "store/batch.h"
#include "store/db.h"

struct writer;

struct writer_report {
    uint64_t commit;          /* of the latest batch that it has dealt with */
    char error[DB_ERROR_MAX]; /* empty if that, and all before it, are on disk */
};

/* @db is the writer's from its first batch until writer_stop(). Returns 0 or a negative errno. */
int writer_start(struct writer **out, struct db *db);
/* Ends the thread and frees @writer. What has not been written goes to the front of *@open. */
void writer_stop(struct writer *writer, struct batch **open);

/* Exchanges *@open for an empty batch. The one before must have been reported. */
void writer_submit(struct writer *writer, struct batch **open, uint64_t commit);
/* Readable when there is a new report: on a batch, or that the disk has recovered. */
int writer_fd(const struct writer *writer);
void writer_read(struct writer *writer, struct writer_report *report);

/* Commits @batch on the calling thread, and empties it if that succeeds. */
int writer_commit(struct db *db, struct batch *batch);
/* The same within the caller's transaction; @batch stays as it is. */
int writer_apply(struct db *db, const struct batch *batch);
