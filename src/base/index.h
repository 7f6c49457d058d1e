/* Any number of items under one hash, each added and removed in O(1). The oldest stands in a hash
 * table (set up with hash_of_entry) and the rest follow it in a ring. Equal hashes are all that the
 * index knows of its items: the caller compares what they stand for. */
#pragma once
#include "base/hash.h"

struct index_node {
    struct hash_entry entry;
    struct list ring;
};

void index_add(struct hash *table, struct index_node *node, uint64_t hash);
void index_remove(struct hash *table, struct index_node *node);
/* Moves @node in front of @before, which has its hash; or with NULL behind all the others. */
void index_move(struct hash *table, struct index_node *node, struct index_node *before);
/* Returns the oldest item under @hash, or NULL. */
struct index_node *index_find(const struct hash *table, uint64_t hash);
/* Returns the item added after @node under the same hash, or NULL. */
struct index_node *index_next(const struct index_node *node);
/* Returns the item before @node, or NULL. */
struct index_node *index_previous(const struct index_node *node);

static inline struct index_node *index_last(const struct index_node *oldest)
{
    return CONTAINER_OF(oldest->ring.prev, struct index_node, ring);
}

/* @node must have started as zeroes. */
static inline bool index_is_linked(const struct index_node *node)
{
    return node->ring.next;
}
