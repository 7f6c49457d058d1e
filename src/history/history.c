#include "history/history.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <syslog.h>

#include "base/now.h"

/* Entries are gathered for so long, or until there is so much, as a commit writes whole pages. */
#define GATHER_NS (500 * NS_PER_MS)
#define GATHER_BYTES (2 * MIB)
/* How long the store waits for room, should the disk hold this thread up. */
#define GIVE_WAY_NS (20 * NS_PER_SEC)

struct history {
    struct keeper keeper; /* the thread's, while that runs */
    pthread_t thread;
    bool used;

    pthread_mutex_t lock; /* of what follows; never held while waiting for the disk */
    pthread_cond_t wake;  /* for the thread */
    pthread_cond_t done;  /* it has given way, or ended */
    bool running, stopping;
    struct history_terms terms;
    struct backlog backlog;
    int64_t write_ns; /* by when the backlog is to be written; NS_NEVER if it is empty */
    struct list queries;
    int done_fd;
    bool room_wanted, room_made;
};

static void wait_until(struct history *history, pthread_cond_t *condition, clockid_t clock,
                       int64_t ns)
{
    const int64_t seconds = MIN(ns / NS_PER_SEC, sizeof(time_t) < 8 ? INT32_MAX : INT64_MAX);
    const struct timespec until = { (time_t)seconds, (long)(ns % NS_PER_SEC) };

    pthread_cond_clockwait(condition, &history->lock, clock, &until);
}

static void query_free(struct query *query)
{
    buffer_deinit(&query->answer.entries);
    free(query);
}

/* The thread. Each of these functions is called with the lock, and lets go of it for the disk. */

static void take_terms(struct history *history)
{
    struct keeper *keeper = &history->keeper;
    const struct history_terms *terms = &history->terms;

    if (terms->max_bytes < keeper->max_bytes) /* at once */
        keeper->tidy_ms = INT64_MIN;
    keeper->max_bytes = terms->max_bytes;
    keeper->now_ms =
        terms->manual_ms == INT64_MIN ? ns_to_ms(now_on(CLOCK_REALTIME)) : terms->manual_ms;
}

static void give_way_if_wanted(struct history *history)
{
    if (!history->room_wanted)
        return;
    pthread_mutex_unlock(&history->lock);
    const bool made = keeper_give_way(&history->keeper);
    pthread_mutex_lock(&history->lock);
    history->room_made = made;
    history->room_wanted = false;
    pthread_cond_broadcast(&history->done);
}

static void log_missed(struct history *history)
{
    const uint64_t missed = history->backlog.missed;

    history->backlog.missed = 0;
    pthread_mutex_unlock(&history->lock);
    history->keeper.log(LOG_WARNING, "writing %s has fallen behind: it lacks %" PRIu64 " entries",
                        history->keeper.archive.db.path, missed);
    pthread_mutex_lock(&history->lock);
}

static void write_backlog(struct history *history)
{
    struct backlog *backlog = &history->backlog;
    struct list chunks;

    backlog_close_gaps(backlog);
    list_init(&chunks);
    list_splice(&chunks, &backlog->chunks);
    history->write_ns = NS_NEVER;
    while (!list_is_empty(&chunks)) {
        pthread_mutex_unlock(&history->lock);
        const size_t bytes = keeper_write(&history->keeper, &chunks);
        pthread_mutex_lock(&history->lock);
        backlog_release(backlog, bytes);
        give_way_if_wanted(history);
    }
    if (!list_is_empty(&backlog->chunks)) /* gaps are added without history_add() */
        history->write_ns = MIN(history->write_ns, now_on(CLOCK_MONOTONIC) + GATHER_NS);
    if (backlog->missed)
        log_missed(history);
}

static void answer(struct history *history, struct query *query)
{
    struct keeper *keeper = &history->keeper;

    pthread_mutex_unlock(&history->lock);
    if (keeper_answer(keeper, &query->question, &query->answer) < 0)
        snprintf(query->error, sizeof(query->error), "%s", keeper->archive.db.error);
    pthread_mutex_lock(&history->lock);
    if (query->state == QUERY_ABANDONED) {
        query_free(query);
    } else {
        query->state = QUERY_DONE;
        eventfd_write(history->done_fd, 1);
    }
}

static void tidy(struct history *history)
{
    pthread_mutex_unlock(&history->lock);
    keeper_tidy(&history->keeper);
    pthread_mutex_lock(&history->lock);
}

static bool is_write_due(const struct history *history)
{
    return history->write_ns != NS_NEVER &&
           (history->backlog.bytes >= GATHER_BYTES || now_on(CLOCK_MONOTONIC) >= history->write_ns);
}

static void sleep_until_due(struct history *history)
{
    const int64_t tidy_ms = history->keeper.tidy_ms;

    if (history->write_ns != NS_NEVER)
        wait_until(history, &history->wake, CLOCK_MONOTONIC, history->write_ns);
    else if (tidy_ms < NS_NEVER / NS_PER_MS && history->terms.manual_ms == INT64_MIN)
        wait_until(history, &history->wake, CLOCK_REALTIME, tidy_ms * NS_PER_MS);
    else
        pthread_cond_wait(&history->wake, &history->lock);
}

/* Returns whether the thread may end, as the stop may have been called off meanwhile. */
static bool close_archive(struct history *history)
{
    pthread_mutex_unlock(&history->lock);
    archive_close(&history->keeper.archive);
    pthread_mutex_lock(&history->lock);
    return history->stopping && history->write_ns == NS_NEVER && list_is_empty(&history->queries);
}

/* A round has one query and one step of tidying, so that neither holds up the entries. */
static void *run(void *context)
{
    struct history *history = context;
    struct keeper *keeper = &history->keeper;

    pthread_mutex_lock(&history->lock);
    for (bool last = false; !last || !close_archive(history);) {
        struct query *query = LIST_FIRST(&history->queries, struct query, link);

        last = history->stopping && !query;
        if (query)
            list_unlink(&query->link);
        take_terms(history);
        if (query || last || is_write_due(history))
            write_backlog(history);
        else if (!history->room_wanted && keeper->now_ms < keeper->tidy_ms)
            sleep_until_due(history);
        if (query)
            answer(history, query);
        give_way_if_wanted(history);
        if (keeper->now_ms >= keeper->tidy_ms || (last && !list_is_empty(&keeper->lost.all)))
            tidy(history);
    }
    history->running = false;
    pthread_cond_broadcast(&history->done);
    pthread_mutex_unlock(&history->lock);
    return NULL;
}

/* Called with the lock. The thread takes no signals. */
static int start(struct history *history)
{
    sigset_t all, old;

    if (history->running)
        return 0;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    const int r = -pthread_create(&history->thread, NULL, run, history);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (r == 0)
        pthread_setname_np(history->thread, "mqd-history");
    history->used = true;
    history->running = r == 0;
    return r;
}

int history_new(struct history **out, const char *directory, keeper_log_fn *log, uint64_t seed,
                struct history_terms terms, int64_t next_block)
{
    struct history *history = malloc(sizeof(*history));

    if (!history)
        return -ENOMEM;
    *history = (struct history){ .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .wake = PTHREAD_COND_INITIALIZER,
                                 .done = PTHREAD_COND_INITIALIZER,
                                 .terms = terms,
                                 .write_ns = NS_NEVER };
    backlog_init(&history->backlog, seed);
    list_init(&history->queries);
    const int r = keeper_init(&history->keeper, directory, log, seed);
    if (r < 0) {
        history_free(history);
        return r;
    }
    history->keeper.archive.next_block = MAX(next_block, 1);
    history->used = archive_exists(&history->keeper.archive);
    history_resume(history);
    *out = history;
    return 0;
}

void history_resume(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    if (history->used)
        start(history);
    pthread_mutex_unlock(&history->lock);
}

void history_set_terms(struct history *history, struct history_terms terms)
{
    pthread_mutex_lock(&history->lock);
    history->terms = terms;
    pthread_mutex_unlock(&history->lock);
    pthread_cond_signal(&history->wake);
}

/* Called with the lock. Has the thread see to *@wish, and withdraws that after @patience_ns. */
static void await_thread(struct history *history, bool *wish, int64_t patience_ns)
{
    const int64_t until_ns = ns_add(now_on(CLOCK_MONOTONIC), patience_ns);

    *wish = true;
    pthread_cond_signal(&history->wake);
    while (history->running && *wish && now_on(CLOCK_MONOTONIC) < until_ns)
        wait_until(history, &history->done, CLOCK_MONOTONIC, until_ns);
    *wish = false;
}

bool history_stop(struct history *history, int64_t patience_ns)
{
    pthread_mutex_lock(&history->lock);
    const bool was_running = history->running;
    await_thread(history, &history->stopping, patience_ns);
    const bool stopped = !history->running;
    pthread_mutex_unlock(&history->lock);
    if (was_running && stopped)
        pthread_join(history->thread, NULL);
    return stopped;
}

int64_t history_next_block(const struct history *history)
{
    return history->keeper.archive.next_block;
}

const struct total *history_next_gap(const struct history *history, const struct total *gap)
{
    const struct list *all = &history->keeper.lost.all;
    return LIST_ITEM(gap ? gap->by_age.next : all->next, all, struct total, by_age);
}

void history_free(struct history *history)
{
    if (!history)
        return;
    history_stop(history, NS_NEVER);
    backlog_deinit(&history->backlog);
    keeper_deinit(&history->keeper);
    free(history);
}

bool history_is_used(const struct history *history)
{
    return history->used;
}

void history_add(struct history *history, const struct entry *entry)
{
    pthread_mutex_lock(&history->lock);
    const bool is_first = history->write_ns == NS_NEVER;
    const bool was_small = history->backlog.bytes < GATHER_BYTES;

    backlog_add(&history->backlog, entry);
    if (is_first) {
        history->write_ns = now_on(CLOCK_MONOTONIC) + GATHER_NS;
        start(history);
    }
    const bool wakes = is_first || (was_small && history->backlog.bytes >= GATHER_BYTES);
    pthread_mutex_unlock(&history->lock);
    if (wakes)
        pthread_cond_signal(&history->wake);
}

int history_ask(struct history *history, const struct question *question, int done_fd,
                struct query **out)
{
    struct query *query = malloc(sizeof(*query) + question->pattern.size + question->kind.size +
                                 question->tag.size + question->key.size);

    if (!query)
        return -ENOMEM;
    *query = (struct query){ .question = *question };

    struct span *texts[] = { &query->question.pattern, &query->question.kind, &query->question.tag,
                             &query->question.key };
    char *to = query->texts;
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        const char *const copy = to;
        to = span_copy(to, *texts[i]);
        texts[i]->data = texts[i]->data ? copy : NULL;
    }

    pthread_mutex_lock(&history->lock);
    history->done_fd = done_fd;
    const int r = start(history);
    if (r == 0)
        list_append(&history->queries, &query->link);
    pthread_mutex_unlock(&history->lock);
    pthread_cond_signal(&history->wake);
    if (r < 0)
        free(query);
    else
        *out = query;
    return r;
}

bool history_has_answered(struct history *history, const struct query *query)
{
    pthread_mutex_lock(&history->lock);
    const bool done = query->state == QUERY_DONE;
    pthread_mutex_unlock(&history->lock);
    return done;
}

void history_forget(struct history *history, struct query *query)
{
    pthread_mutex_lock(&history->lock);
    const bool in_hand = query->state == QUERY_ASKED && !list_is_linked(&query->link);
    query->state = QUERY_ABANDONED;
    list_unlink(&query->link);
    pthread_mutex_unlock(&history->lock);
    if (!in_hand)
        query_free(query);
}

bool history_give_way(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    history->room_made = false;
    await_thread(history, &history->room_wanted, GIVE_WAY_NS);
    const bool made = history->room_made;
    pthread_mutex_unlock(&history->lock);
    return made;
}
