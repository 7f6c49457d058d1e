/* What `top` knows: each looper's latest figures, and its recent rates and backlog. */
#pragma once
#include "mqctl/print/output.h"
#include "mqctl/print/pile.h"

#define BOARD_HISTORY 64

enum figure {
    FIGURE_POST_RATE,
    FIGURE_DELIVERY_RATE,
    FIGURE_BACKLOG,
    FIGURE_AGE, /* in seconds */
    FIGURE_LEASED,
    FIGURE_DEAD,
    FIGURE_BARRIERS,
    FIGURE_SUBSCRIBERS,
    FIGURE_END,
};

struct board_row {
    const char *name;
    const char *state;
    enum style style;
    int64_t posted, delivered;
    double figures[FIGURE_END];
    /* The latest is last; only the last `samples` are real. */
    double traffic[BOARD_HISTORY], backlog[BOARD_HISTORY];
    size_t samples;
};

/* All zeroes is an empty board. */
struct board {
    struct pile loopers;    /* the latest status of each, by name */
    struct board_row *rows; /* one for each of those */
    double totals[FIGURE_END];
    struct buffer unstaffed; /* names the groups that have no worker */
    char version[32];
    int64_t uptime_ms, clients, rss;
    int64_t sampled_ns; /* 0 if the next sample has none before it to give rates */
};

void board_deinit(struct board *board);
/* Takes a reply to `stats` with `groups` that came at @now_ns. */
void board_update(struct board *board, const struct record *stats, int64_t now_ns);
