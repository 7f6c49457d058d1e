#include "history/total.h"

/* Loopers may come and go without end while a disk hangs. */
#define TOTALS_MAX 65536

void totals_init(struct totals *totals, uint64_t seed)
{
    hash_init(&totals->by_name, hash_of_entry);
    list_init(&totals->all);
    totals->seed = seed;
}

void totals_clear(struct totals *totals)
{
    LIST_FOR_EACH_SAFE(total, &totals->all, struct total, by_age)
        free(total);
    hash_deinit(&totals->by_name);
    totals_init(totals, totals->seed);
}

struct total *total_find(const struct totals *totals, struct span looper)
{
    HASH_FOR_EACH(total, &totals->by_name, hash_bytes(looper, totals->seed), struct total,
                  by_name.node)
        if (span_equal(total->looper, looper))
            return total;
    return NULL;
}

struct total *total_obtain(struct totals *totals, struct span looper)
{
    struct total *total = total_find(totals, looper);

    if (total || totals->by_name.count >= TOTALS_MAX)
        return total;
    total = malloc(sizeof(*total) + looper.size);
    if (!total)
        return NULL;
    *total = (struct total){ .by_name.hash = hash_bytes(looper, totals->seed),
                             .earliest = INT64_MAX,
                             .latest = INT64_MIN,
                             .expires_first = INT64_MAX,
                             .expires_last = INT64_MIN };
    total->looper = span_between(total->name, span_copy(total->name, looper));
    hash_add(&totals->by_name, &total->by_name.node, total->by_name.hash);
    list_append(&totals->all, &total->by_age);
    return total;
}

void total_free(struct totals *totals, struct total *total)
{
    hash_remove(&totals->by_name, &total->by_name.node, total->by_name.hash);
    list_unlink(&total->by_age);
    free(total);
}

void total_add(struct total *total, const struct entry *entry)
{
    const int64_t time = entry->of[COLUMN_TIME].number, expires = entry->of[COLUMN_EXPIRES].number;
    const int64_t until = entry_number(entry, COLUMN_UNTIL, time);

    total->count += entry_number(entry, COLUMN_MISSED, 1);
    total->earliest = MIN(total->earliest, time);
    total->latest = MAX(total->latest, until);
    total->expires_first = MIN(total->expires_first, expires);
    total->expires_last = MAX(total->expires_last, expires);
}

struct entry total_as_gap(const struct total *total)
{
    struct entry gap = { 0 };

    entry_set_text(&gap, COLUMN_KIND, KIND_GAP);
    entry_set_text(&gap, COLUMN_LOOPER, total->looper);
    entry_set_number(&gap, COLUMN_TIME, total->earliest);
    entry_set_number(&gap, COLUMN_EXPIRES, total->expires_last);
    entry_set_number(&gap, COLUMN_MISSED, total->count);
    entry_set_number(&gap, COLUMN_UNTIL, total->latest);
    return gap;
}
