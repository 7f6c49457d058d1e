/* Sums of entries, one for each looper: of those that were missed, or that a block gains. */
#pragma once
#include "base/address.h"
#include "base/hash.h"
#include "history/entry.h"

struct total {
    struct hash_entry by_name;
    struct list by_age;
    struct span looper;
    int64_t count;            /* a gap counts for all that it stands for */
    int64_t earliest, latest; /* of their times */
    int64_t expires_first, expires_last;
    int64_t bytes, next; /* for the owner's use; they start at 0 */
    char name[];
};

/* Must not be moved. */
struct totals {
    struct hash by_name;
    struct list all;
    uint64_t seed;
};

void totals_init(struct totals *totals, uint64_t seed);
/* Leaves them empty, with nothing to free. */
void totals_clear(struct totals *totals);
struct total *total_find(const struct totals *totals, struct span looper);
/* Finds it, or makes one of no entries. Returns NULL without memory, or among too many loopers. */
struct total *total_obtain(struct totals *totals, struct span looper);
void total_free(struct totals *totals, struct total *total);

void total_add(struct total *total, const struct entry *entry);
/* The entry that stands for those in @total. It points into that. */
struct entry total_as_gap(const struct total *total);
