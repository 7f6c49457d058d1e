#include "base/index.h"

/* A node that is in the ring alone, and not in the table, points at itself. */
static bool is_oldest(const struct index_node *node)
{
    return node->entry.node.next != &node->entry.node;
}

struct index_node *index_find(const struct hash *table, uint64_t hash)
{
    if (!hash_may_hold(table, hash))
        return NULL;
    HASH_FOR_EACH(node, table, hash, struct index_node, entry.node)
        if (node->entry.hash == hash)
            return node;
    return NULL;
}

struct index_node *index_next(const struct index_node *node)
{
    struct index_node *next = CONTAINER_OF(node->ring.next, struct index_node, ring);
    return is_oldest(next) ? NULL : next;
}

struct index_node *index_previous(const struct index_node *node)
{
    return is_oldest(node) ? NULL : CONTAINER_OF(node->ring.prev, struct index_node, ring);
}

void index_add(struct hash *table, struct index_node *node, uint64_t hash)
{
    struct index_node *oldest = index_find(table, hash);

    node->entry = (struct hash_entry){ .node.next = &node->entry.node, .hash = hash };
    list_init(&node->ring);
    if (oldest)
        list_append(&oldest->ring, &node->ring);
    else
        hash_add(table, &node->entry.node, hash);
}

void index_remove(struct hash *table, struct index_node *node)
{
    if (is_oldest(node)) {
        struct index_node *heir = index_next(node);
        if (heir)
            hash_replace(table, &node->entry.node, &heir->entry.node, node->entry.hash);
        else
            hash_remove(table, &node->entry.node, node->entry.hash);
    }
    list_unlink(&node->ring);
    node->ring.next = NULL;
}

void index_move(struct hash *table, struct index_node *node, struct index_node *before)
{
    const uint64_t hash = node->entry.hash;

    if (node == before)
        return;
    index_remove(table, node);
    if (!before) {
        index_add(table, node, hash);
        return;
    }
    list_append(&before->ring, &node->ring);
    node->entry.node.next = &node->entry.node;
    if (is_oldest(before)) {
        hash_replace(table, &before->entry.node, &node->entry.node, hash);
        before->entry.node.next = &before->entry.node;
    }
}
