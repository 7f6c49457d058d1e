/* An intrusive ordered set (a treap). It allocates nothing, so no call can fail. Adding at the end
 * and taking from the front cost O(1), the rest O(log n), all on average. Zeroes are an empty tree,
 * and a node that is in none. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* The order of everything that is queued: by time, then by sequence. */
struct rank {
    int64_t time;
    uint64_t seq;
};

#define RANK_LAST ((struct rank){ INT64_MAX, UINT64_MAX })

static inline bool rank_before(struct rank a, struct rank b)
{
    return a.time != b.time ? a.time < b.time : a.seq < b.seq;
}

struct tree_node {
    struct tree_node *parent, *child[2];
    struct rank rank;
};

struct tree {
    struct tree_node *root, *first, *last;
    /* Nodes added at the end hang in a plain chain from here on, until a search has to pass them.
     * So a tree that is used as a FIFO hardly rotates. */
    struct tree_node *loose;
    unsigned chained; /* counts them, so that no chain grows long */
};

#define TREE_ITEM(node, type, member) ((type *)tree_item(node, offsetof(type, member)))
#define TREE_FIRST(tree, type, member) TREE_ITEM((tree)->first, type, member)
/* NOLINTBEGIN(bugprone-macro-parentheses): @type and @item are part of a declaration */
#define TREE_FOR_EACH(item, tree, type, member)             \
    for (type *item = TREE_FIRST(tree, type, member); item; \
         item = TREE_ITEM(tree_next(&item->member), type, member))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Adds @node, or moves it if it is in @tree already. It goes after nodes of equal rank. */
void tree_put(struct tree *tree, struct tree_node *node, struct rank rank);
/* @node must be in @tree. */
void tree_remove(struct tree *tree, struct tree_node *node);
struct tree_node *tree_next(const struct tree_node *node);
/* Returns the first node that ranks after @rank, or NULL. */
struct tree_node *tree_after(struct tree *tree, struct rank rank);

static inline void *tree_item(struct tree_node *node, size_t offset)
{
    return node ? (char *)node - offset : NULL;
}

/* RANK_LAST if it is empty. */
static inline struct rank tree_first_rank(const struct tree *tree)
{
    return tree->first ? tree->first->rank : RANK_LAST;
}

/* @node must be in @tree or in none. */
static inline bool tree_contains(const struct tree *tree, const struct tree_node *node)
{
    return node->parent || tree->root == node;
}

static inline void tree_discard(struct tree *tree, struct tree_node *node)
{
    if (tree_contains(tree, node))
        tree_remove(tree, node);
}
