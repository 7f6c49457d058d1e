/* The entries that wait for the disk. It is bounded: what finds no room is counted, and a gap takes
 * its place. It has no lock of its own. */
#pragma once
#include "history/total.h"

#define BACKLOG_MAX (32 * MIB)

/* Packed entries, in pages of their own, so that a burst leaves nothing behind in the heap. */
struct chunk {
    struct list link;
    size_t size;
    char data[];
};

struct backlog {
    struct list chunks;
    size_t bytes;          /* with those that have been taken, until backlog_release() */
    uint64_t missed;       /* entries that have found no room, until the owner resets it */
    struct totals crowded; /* while room is short: what each looper has added, and missed */
};

void backlog_init(struct backlog *backlog, uint64_t seed);
void backlog_deinit(struct backlog *backlog);
void backlog_add(struct backlog *backlog, const struct entry *entry);
/* Appends a gap for each looper that has missed entries so far. */
void backlog_close_gaps(struct backlog *backlog);
/* Takes note that chunks with @bytes in them have been dealt with. */
void backlog_release(struct backlog *backlog, size_t bytes);

/* Frees a list of chunks, and returns the bytes that were in them. */
size_t chunks_free(struct list *chunks);
