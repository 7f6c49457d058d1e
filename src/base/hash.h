/* Intrusive hash tables that grow and shrink a bucket at a time (linear hashing), so that no call
 * stalls. Adding cannot fail: without memory the chains just get longer. */
#pragma once
#include <stdint.h>

#include "base/list.h"
#include "base/span.h"

struct hash_node {
    struct hash_node *next;
};

typedef uint64_t hash_fn(const struct hash_node *node);

/* Points into itself: it must not be copied or moved. */
struct hash {
    struct hash_node **buckets;
    uint8_t *marks;        /* for each bucket, at least the hash_mark() of each of its items */
    size_t size, capacity; /* buckets in use, and allocated */
    size_t mask;           /* the smallest 2^n - 1 that covers every bucket in use */
    size_t count;
    hash_fn *hash_of;
    struct hash_node *only_bucket;
    uint8_t only_marks;
};

/* A node that remembers its hash. Its table's hash_of is hash_of_entry(). */
struct hash_entry {
    struct hash_node node;
    uint64_t hash;
};

/* Visits the items that may have @hash; the caller compares. */
/* NOLINTBEGIN(bugprone-macro-parentheses): @type and @item are part of a declaration */
#define HASH_FOR_EACH(item, table, hash, type, member)                                    \
    for (type *item = hash_item(*hash_bucket(table, hash), offsetof(type, member)); item; \
         item = hash_item(item->member.next, offsetof(type, member)))
/* NOLINTEND(bugprone-macro-parentheses) */

void hash_init(struct hash *table, hash_fn *hash_of);
/* Frees the buckets, not the items. */
void hash_deinit(struct hash *table);
/* Makes room for @count items at once, which spares moving them as they are added. */
void hash_reserve(struct hash *table, size_t count);
/* @hash must be what the table's hash_of gives for @node. */
void hash_add(struct hash *table, struct hash_node *node, uint64_t hash);
void hash_remove(struct hash *table, struct hash_node *node, uint64_t hash);
/* Puts @node in the place of @old, whose hash it shares. */
void hash_replace(struct hash *table, struct hash_node *old, struct hash_node *node, uint64_t hash);

uint64_t hash_of_entry(const struct hash_node *node);
/* XXH3-64, and it must stay that: it is also the checksum in stores. */
uint64_t hash_bytes(struct span bytes, uint64_t seed);

static inline uint64_t hash_mix(uint64_t value)
{
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
    return value ^ value >> 32;
}

/* For ids that we count up. Runs of them get neighbouring buckets, which the cache likes. */
static inline uint64_t hash_id(uint64_t id)
{
    return hash_mix(id >> 6) + id;
}

static inline size_t hash_slot(const struct hash *table, uint64_t hash)
{
    size_t index = (size_t)hash & table->mask;
    return index < table->size ? index : index & table->mask >> 1;
}

static inline struct hash_node **hash_bucket(const struct hash *table, uint64_t hash)
{
    return &table->buckets[hash_slot(table, hash)];
}

static inline uint8_t hash_mark(uint64_t hash)
{
    return (uint8_t)(1U << (hash >> 61));
}

/* False for most hashes that no item has. Among millions, that saves waiting for their memory. */
static inline bool hash_may_hold(const struct hash *table, uint64_t hash)
{
    return table->marks[hash_slot(table, hash)] & hash_mark(hash);
}

static inline void *hash_item(struct hash_node *node, size_t offset)
{
    return node ? (char *)node - offset : NULL;
}
