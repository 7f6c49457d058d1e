/* What history's thread does with the archive: it keeps that within its bounds, and goes on
 * whatever the disk does. What cannot be written becomes a gap; a damaged file is set aside. */
#pragma once
#include "history/backlog.h"
#include "history/query.h"

/* As syslog(). It is called on history's thread. */
typedef void keeper_log_fn(int level, const char *format, ...) PRINTF(2, 3);

struct keeper {
    struct archive archive;
    keeper_log_fn *log;
    /* The caller keeps these two current. */
    int64_t now_ms;
    int64_t max_bytes;

    struct totals lost; /* gaps that have yet to be written */
    bool failing;       /* and that has been logged */
    int64_t tidied_ms;
    int64_t tidy_ms; /* when keeper_tidy() is next due; INT64_MAX for never */
};

/* Returns 0 or a negative errno; keeper_deinit() follows either way. */
int keeper_init(struct keeper *keeper, const char *directory, keeper_log_fn *log, uint64_t seed);
void keeper_deinit(struct keeper *keeper);

/* Commits the gaps that are owed and the first few of @chunks, which it frees. Returns the bytes
 * that were in those. */
size_t keeper_write(struct keeper *keeper, struct list *chunks);
/* Takes a short step of deleting what has expired or is too much, or of shrinking the file. */
void keeper_tidy(struct keeper *keeper);
/* Returns 0, or a negative errno with the cause in archive.db.error. */
int keeper_answer(struct keeper *keeper, const struct question *question, struct answer *answer);
/* Gives part of its room on the disk back. Returns false if it has none left. */
bool keeper_give_way(struct keeper *keeper);
