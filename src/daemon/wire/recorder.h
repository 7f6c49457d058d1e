/* Turns the traces of loopers that keep a history into its entries, and brings its answers back to
 * the loop. */
#pragma once
#include "daemon/session/service.h"
#include "history/history.h"

struct recorder {
    struct service *service;
    struct source answers; /* made for the first query */
    struct list waiting;   /* connections, until the next answer */
    struct buffer other;
    bool has_allowance; /* in the footprint */
};

void recorder_init(struct recorder *recorder, struct service *service);
/* Makes the service's history, once the store has locked @directory; see history_new(). */
int recorder_open(struct recorder *recorder, const char *directory, int64_t next_block);
/* Adds a gap that the last program could not write. */
void recorder_add_gap(struct recorder *recorder, const struct total *gap);
/* Follows the store's end, which may need history's room; and comes before the broker's, whose
 * loopers have not really quit. */
void recorder_deinit(struct recorder *recorder);

void recorder_add(struct recorder *recorder, const struct trace *trace);
/* As history_ask(), but *@out is NULL if there can be no entries. `waiting` is resumed after it. */
int recorder_ask(struct recorder *recorder, const struct question *question, struct query **out);
