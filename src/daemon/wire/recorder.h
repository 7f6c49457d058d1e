/* Turns the traces of loopers that keep a history into its entries, and brings its answers back to
 * the loop. */
#pragma once
#include <stdatomic.h>

#include "daemon/session/service.h"
#include "history/history.h"

struct recorder {
    struct service *service;
    struct history *_Atomic history; /* NULL without a state directory; the store's thread looks */
    struct source answers;           /* made for the first query */
    struct list waiting;             /* connections, until the next answer */
    struct buffer other;
    bool has_allowance; /* in the footprint */
};

void recorder_init(struct recorder *recorder, struct service *service);
/* The store has locked @directory. Returns 0 or a negative errno. */
int recorder_open(struct recorder *recorder, const char *directory);
/* For an upgrade: writes all that waits and closes the database; and goes on if that has failed. */
void recorder_rest(struct recorder *recorder);
void recorder_resume(struct recorder *recorder);
/* The gaps that the disk has yet to take go from a recorder at rest to the next program's. */
const struct total *recorder_next_gap(const struct recorder *recorder, const struct total *gap);
void recorder_add_gap(struct recorder *recorder, const struct total *gap);
/* Follows the store's end, which may need history's room; and comes before the broker's, whose
 * loopers have not really quit. */
void recorder_deinit(struct recorder *recorder);

void recorder_add(struct recorder *recorder, const struct trace *trace);
/* As history_ask(), but *@out is NULL if there can be no entries. `waiting` is resumed after it. */
int recorder_ask(struct recorder *recorder, const struct question *question, struct query **out);
/* For the store, on any thread, when the disk is full. Returns whether there is more room now. */
bool recorder_make_room(struct recorder *recorder);
