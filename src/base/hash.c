#include "base/hash.h"

#include "base/pool.h"

#define XXH_INLINE_ALL
#ifdef __clang_analyzer__
#undef XXH_INLINE_ALL /* only our own code is to be analysed */
#endif
#include <xxhash.h>

#define CAPACITY_MIN 16
#define PREFETCH_DEPTH 4

NOINLINE uint64_t hash_bytes(struct span bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}

uint64_t hash_of_entry(const struct hash_node *node)
{
    return CONTAINER_OF(node, const struct hash_entry, node)->hash;
}

void hash_init(struct hash *table, hash_fn *hash_of)
{
    *table = (struct hash){ .buckets = &table->only_bucket,
                            .marks = &table->only_marks,
                            .size = 1,
                            .capacity = 1,
                            .hash_of = hash_of };
}

void hash_deinit(struct hash *table)
{
    if (table->buckets != &table->only_bucket)
        free(table->buckets);
    if (table->marks != &table->only_marks)
        free(table->marks);
    hash_init(table, table->hash_of);
}

/* Returns @array with room for @count items of @size, or NULL. It may still be the @only one. */
static void *resize_array(void *array, const void *only, size_t count, size_t size)
{
    void *resized = pool_resize_array(array == only ? NULL : array, count, size);
    return resized && array == only ? memcpy(resized, only, size) : resized;
}

static bool resize(struct hash *table, size_t capacity)
{
    struct hash_node **buckets =
        resize_array(table->buckets, &table->only_bucket, capacity, sizeof(*buckets));
    if (!buckets)
        return false;
    table->buckets = buckets;
    table->capacity = MIN(table->capacity, capacity);

    uint8_t *marks = resize_array(table->marks, &table->only_marks, capacity, sizeof(*marks));
    if (!marks)
        return false;
    table->marks = marks;
    table->capacity = capacity;
    return true;
}

/* Buckets are split in order, so the nodes of the coming splits can be on their way. */
static void prefetch_splits(const struct hash *table, size_t added)
{
    for (size_t depth = 0; depth < PREFETCH_DEPTH; depth++) {
        const struct hash_node *node =
            table->buckets[(added + PREFETCH_DEPTH - depth) & table->mask >> 1];
        for (size_t i = 0; i < depth && node; i++)
            node = node->next;
        __builtin_prefetch(node);
    }
}

/* Adds a bucket, and moves to it its share of the bucket that stood in for it. */
static NOINLINE void split(struct hash *table)
{
    if (table->size == table->capacity && !resize(table, MAX(table->capacity * 2, CAPACITY_MIN)))
        return;

    const size_t added = table->size++;
    if (added > table->mask)
        table->mask = table->mask * 2 + 1;
    const size_t old = added & table->mask >> 1;
    struct hash_node **tails[] = { &table->buckets[old], &table->buckets[added] };
    uint8_t marks[] = { 0, 0 };
    for (struct hash_node *node = table->buckets[old]; node; node = node->next) {
        const uint64_t hash = table->hash_of(node);
        const bool moves = (hash & table->mask) == added;
        *tails[moves] = node;
        tails[moves] = &node->next;
        marks[moves] |= hash_mark(hash);
    }
    *tails[0] = *tails[1] = NULL;
    table->marks[old] = marks[0];
    table->marks[added] = marks[1];
    prefetch_splits(table, added);
}

static NOINLINE void merge(struct hash *table)
{
    size_t last = --table->size;

    if (table->buckets[last]) {
        struct hash_node **tail = &table->buckets[last & table->mask >> 1];
        while (*tail)
            tail = &(*tail)->next;
        *tail = table->buckets[last];
        table->marks[last & table->mask >> 1] |= table->marks[last];
    }
    if (last == table->mask / 2 + 1)
        table->mask /= 2;
    if (table->size < table->capacity / 4)
        resize(table, table->capacity / 2);
}

void hash_reserve(struct hash *table, size_t count)
{
    for (size_t size = table->size; size < count; size++)
        split(table);
}

void hash_add(struct hash *table, struct hash_node *node, uint64_t hash)
{
    const size_t slot = hash_slot(table, hash);

    node->next = table->buckets[slot];
    table->buckets[slot] = node;
    table->marks[slot] |= hash_mark(hash);
    if (++table->count > table->size)
        split(table);
}

static struct hash_node **link_to(struct hash *table, const struct hash_node *node, uint64_t hash)
{
    struct hash_node **link = hash_bucket(table, hash);
    while (*link != node)
        link = &(*link)->next;
    return link;
}

void hash_remove(struct hash *table, struct hash_node *node, uint64_t hash)
{
    const size_t slot = hash_slot(table, hash);

    *link_to(table, node, hash) = node->next;
    if (!table->buckets[slot])
        table->marks[slot] = 0;
    table->count--;
    while (table->size > CAPACITY_MIN && table->count < table->size / 8)
        merge(table);
}

void hash_replace(struct hash *table, struct hash_node *old, struct hash_node *node, uint64_t hash)
{
    *link_to(table, old, hash) = node;
    node->next = old->next;
}
