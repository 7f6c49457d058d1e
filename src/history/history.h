/* Traces, kept in a database of their own by a thread of their own. The thread starts with the
 * first entry, or at once if there is a file whose entries will expire. Nothing here waits for the
 * disk, but history_stop(), history_free() and history_give_way(). */
#pragma once
#include "history/keeper.h"

/* The most that it takes, apart from the answers to queries. */
#define HISTORY_MEMORY (BACKLOG_MAX + 2 * KIB * ARCHIVE_CACHE_KIB)

struct history;

struct history_terms {
    int64_t max_bytes;
    int64_t manual_ms; /* the time, if that is not the wall clock's; or else INT64_MIN */
};

struct query {
    struct question question;
    /* Once it is done. */
    struct answer answer;
    char error[DB_ERROR_MAX]; /* empty if it has succeeded */

    /* The rest is history's. */
    enum query_state {
        QUERY_ASKED,
        QUERY_DONE,
        QUERY_ABANDONED,
    } state;
    struct list link;
    char texts[];
};

/* Numbers its entries from @next_block on, or from where its file has got to if that is further.
 * Returns 0 or a negative errno. */
int history_new(struct history **out, const char *directory, keeper_log_fn *log, uint64_t seed,
                struct history_terms terms, int64_t next_block);
void history_set_terms(struct history *history, struct history_terms terms);
/* Writes all that waits, answers all queries, closes the database and ends the thread, until
 * history_resume() or the next entry or query. Returns false, and goes on as before, if that takes
 * longer than @patience_ns. */
bool history_stop(struct history *history, int64_t patience_ns);
void history_resume(struct history *history);
/* While it is stopped: the @next_block for the history that follows it. */
int64_t history_next_block(const struct history *history);
/* While it is stopped: the gap after @gap, or the first, that could not be written; or NULL. */
const struct total *history_next_gap(const struct history *history, const struct total *gap);
/* Stops it first. Accepts NULL. */
void history_free(struct history *history);
/* Whether its thread has ever been needed. If not, there are no entries. */
bool history_is_used(const struct history *history);

/* It is on the disk in half a second, or counted in a gap. */
void history_add(struct history *history, const struct entry *entry);

/* Copies @question, and writes to the eventfd @done_fd once it is answered, with all that was added
 * before. Returns 0 or a negative errno. */
int history_ask(struct history *history, const struct question *question, int done_fd,
                struct query **out);
bool history_has_answered(struct history *history, const struct query *query);
/* Frees @query, now or once it is answered. */
void history_forget(struct history *history, struct query *query);

/* For any thread that has found the disk full. Returns whether history has made some room. */
bool history_give_way(struct history *history);
