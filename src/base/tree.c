#include "base/tree.h"

#include "base/hash.h"

/* The most nodes that a search passes one by one. */
#define CHAIN_MAX 32

/* A node's address is as good as a random number here, and takes no room. */
static uint64_t priority(const struct tree *tree, const struct tree_node *node)
{
    return node == tree->loose ? 0 : hash_mix((uintptr_t)node) | 1;
}

static struct tree_node **link_to(struct tree *tree, const struct tree_node *node)
{
    return node->parent ? &node->parent->child[node->parent->child[1] == node] : &tree->root;
}

/* Makes @node its parent's parent, keeping the order. */
static void rotate_up(struct tree *tree, struct tree_node *node)
{
    struct tree_node *parent = node->parent;
    bool side = parent->child[1] == node;

    *link_to(tree, parent) = node;
    node->parent = parent->parent;
    parent->child[side] = node->child[!side];
    if (parent->child[side])
        parent->child[side]->parent = parent;
    node->child[!side] = parent;
    parent->parent = node;
}

static struct tree_node *neighbour(const struct tree_node *node, bool side)
{
    struct tree_node *next = node->child[side];

    if (next) {
        while (next->child[!side])
            next = next->child[!side];
        return next;
    }
    while (node->parent && node->parent->child[side] == node)
        node = node->parent;
    return node->parent;
}

struct tree_node *tree_next(const struct tree_node *node)
{
    return neighbour(node, true);
}

static void balance(struct tree *tree, struct tree_node *node)
{
    while (node->parent && priority(tree, node) > priority(tree, node->parent))
        rotate_up(tree, node);
}

/* Balances the loose nodes that a search for @rank would pass. */
static void tighten(struct tree *tree, struct rank rank)
{
    for (struct tree_node *node; (node = tree->loose) && !rank_before(rank, node->rank);) {
        tree->loose = node->child[1];
        balance(tree, node);
    }
}

static NOINLINE void insert(struct tree *tree, struct tree_node *node, struct rank rank)
{
    struct tree_node *parent = NULL, **link = &tree->root;

    tighten(tree, rank);
    for (; *link; link = &parent->child[!rank_before(rank, parent->rank)])
        parent = *link;
    *node = (struct tree_node){ .parent = parent, .rank = rank };
    *link = node;
    if (rank_before(rank, tree->first->rank))
        tree->first = node;
    balance(tree, node);
}

/* Balances the last of the loose nodes alone. The others stay a chain, which hangs to its left. */
static NOINLINE void cut_chain(struct tree *tree)
{
    struct tree_node *first = tree->loose, *last = tree->last;

    last->parent->child[1] = NULL;
    *link_to(tree, first) = last;
    last->parent = first->parent;
    last->child[0] = first;
    first->parent = last;
    tree->loose = NULL;
    balance(tree, last);
}

void tree_put(struct tree *tree, struct tree_node *node, struct rank rank)
{
    if (tree->first == node && tree->last == node) {
        node->rank = rank;
        return;
    }
    tree_discard(tree, node);

    struct tree_node *last = tree->last;
    if (last && rank_before(rank, last->rank)) {
        insert(tree, node, rank);
        return;
    }
    *node = (struct tree_node){ .parent = last, .rank = rank };
    tree->last = node;
    if (!last) {
        tree->root = tree->first = tree->loose = node;
        return;
    }
    last->child[1] = node;
    if (!tree->loose)
        tree->loose = node;
    else if (++tree->chained % CHAIN_MAX == 0)
        cut_chain(tree);
}

void tree_remove(struct tree *tree, struct tree_node *node)
{
    if (tree->first == node)
        tree->first = neighbour(node, true);
    if (tree->last == node)
        tree->last = neighbour(node, false);
    if (tree->loose == node)
        tree->loose = node->child[1];
    while (node->child[0] && node->child[1])
        rotate_up(tree,
                  node->child[priority(tree, node->child[1]) > priority(tree, node->child[0])]);

    struct tree_node *child = node->child[!node->child[0]];
    *link_to(tree, node) = child;
    if (child)
        child->parent = node->parent;
    node->parent = NULL;
}

struct tree_node *tree_after(struct tree *tree, struct rank rank)
{
    struct tree_node *found = NULL;

    tighten(tree, rank);

    for (struct tree_node *node = tree->root; node;) {
        bool after = rank_before(rank, node->rank);
        if (after)
            found = node;
        node = node->child[!after];
    }
    return found;
}
