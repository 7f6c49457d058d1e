#include "mqctl/print/board.h"

#include <stdio.h>

#include "base/nanos.h"
#include "mqctl/print/describe.h"

void board_deinit(struct board *board)
{
    pile_deinit(&board->loopers);
    free(board->rows);
    buffer_deinit(&board->unstaffed);
}

/* A total that has fallen belongs to a new looper of the same name. */
static double rate(int64_t *total, int64_t latest, double seconds)
{
    int64_t added = latest >= *total ? latest - *total : latest;

    *total = latest;
    return seconds > 0 ? (double)added / seconds : 0;
}

static void remember(double history[static BOARD_HISTORY], double value)
{
    memmove(history, history + 1, (BOARD_HISTORY - 1) * sizeof(*history));
    history[BOARD_HISTORY - 1] = value;
}

static void update_row(struct board_row *row, const struct record *status, int64_t now_ms,
                       double seconds)
{
    double *figures = row->figures;

    row->state = describe_state(status, &row->style);
    figures[FIGURE_POST_RATE] = rate(&row->posted, record_int(status, "posted"), seconds);
    figures[FIGURE_DELIVERY_RATE] = rate(&row->delivered, record_int(status, "delivered"), seconds);
    /* A message that only a group has queued is both pending and queued. */
    figures[FIGURE_BACKLOG] =
        (double)MAX(record_int(status, "pending"), record_int(status, "queued"));
    figures[FIGURE_AGE] = (double)MAX(describe_age_ms(status, now_ms), 0) / 1000;
    figures[FIGURE_LEASED] = (double)record_int(status, "leased");
    figures[FIGURE_DEAD] = (double)record_int(status, "dead");
    figures[FIGURE_BARRIERS] = (double)record_int(status, "barriers");
    figures[FIGURE_SUBSCRIBERS] = (double)record_int(status, "subscribers");
    remember(row->traffic, figures[FIGURE_DELIVERY_RATE]);
    remember(row->backlog, figures[FIGURE_BACKLOG]);
    row->samples = MIN(row->samples + 1, BOARD_HISTORY);
}

static void note_unstaffed(struct board *board, const struct record *status)
{
    CLEANUP(buffer_deinit) struct buffer groups = { 0 };

    phrase_add_unstaffed(&groups, status);
    if (buffer_size(&groups))
        phrase_add(&board->unstaffed, "%.*s (in %s)", SPAN_ARGS(must_span(&groups)),
                   record_text(status, "looper"));
}

void board_update(struct board *board, const struct record *stats, int64_t now_ns)
{
    double seconds = board->sampled_ns ? (double)(now_ns - board->sampled_ns) / NS_PER_SEC : 0;
    struct board next = {
        .loopers = pile_of(record_list(stats, "loopers"), "looper"),
        .uptime_ms = record_int(stats, "uptime"),
        .clients = record_int(stats, "clients"),
        .rss = record_int(stats, "rss"),
        .sampled_ns = now_ns,
    };
    struct record status;

    snprintf(next.version, sizeof(next.version), "%s", record_text(stats, "version"));
    next.rows = must(calloc(next.loopers.count + 1, sizeof(*next.rows)));
    for (size_t n = 0; pile_read(&next.loopers, n, &status); n++) {
        const size_t old = pile_find(&board->loopers, next.loopers.items[n].name);
        struct board_row *row = &next.rows[n];

        if (old < board->loopers.count)
            *row = board->rows[old];
        row->name = next.loopers.items[n].name;
        update_row(row, &status, record_int(stats, "now"), seconds);
        note_unstaffed(&next, &status);
        for (size_t i = 0; i < FIGURE_END; i++)
            next.totals[i] += row->figures[i];
    }
    board_deinit(board);
    *board = next;
}
