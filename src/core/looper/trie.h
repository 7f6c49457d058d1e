/* A looper's topics and patterns, by segment. A wildcard is a segment like any other, so one trie
 * finds both the patterns that match a topic and the topics that match a pattern.
 *
 * Nodes of one trie with the same depth and segment are `namesakes`. They lead past a wildcard:
 * the walk for a pattern starts at those of its rarest segment, if that is the shorter way. */
#pragma once
#include "base/address.h"
#include "base/index.h"

/* One byte and a slash for each segment. */
#define TRIE_DEPTH_MAX (PATTERN_MAX / 2)

/* The tables that all tries share. */
struct forest {
    uint64_t seed;
    struct hash nodes, namesakes;
    uint64_t walks; /* how many have begun, for routes and selections */
    uint64_t *work; /* the broker's count */
};

struct node {
    struct hash_entry by_name; /* by parent and segment */
    struct node *parent;       /* NULL at the root */
    struct node *any, *rest;   /* the children `*` and `**` */
    struct list children, by_parent;
    struct topic *topic;         /* whose address ends here, or NULL */
    void *takers;                /* of the pattern that ends here, or NULL: a route, or monitors */
    uint64_t walks_known;        /* forest.forest.walks, when it was made */
    struct index_node namesakes; /* not linked at the root or its children */
    uint32_t namesake_count;     /* kept by the oldest of them */
    uint32_t descendants, refs;
    uint8_t depth, segment_size;
    char segment[];
};

/* A pattern's topic segments, for trie_next(). It borrows the pattern's text. */
struct trie_pattern {
    const char *text;
    uint16_t starts[TRIE_DEPTH_MAX + 1]; /* one more than there are segments */
    uint8_t count;
    bool open;       /* it ends in `**` */
    uint8_t anchor;  /* the depth of the namesakes that the walk starts at, or 0 for the root */
    uint64_t serial; /* if set from forest.forest.walks, nodes made since then may be left out */
};

/* Returns a root with one reference, or NULL. */
struct node *trie_new(void);
/* Finds or makes the node of @address (or of a pattern that is written out), and gives the caller a
 * reference to it. Returns NULL if there is no memory. */
struct node *trie_obtain(struct forest *forest, struct node *root, struct span address);
void trie_release(struct forest *forest, struct node *node);
/* The most memory that trie_obtain() can take for @address. */
size_t trie_bytes(struct span address);

/* Calls @found for the takers of each pattern under @root that matches the address that ends at
 * @node, which may be in another trie. NULL stands for its own root. */
void trie_match_in(struct forest *forest, const struct node *root, const struct node *node,
                   void (*found)(void *takers, void *context), void *context);

static inline void trie_match(struct forest *forest, const struct node *node,
                              void (*found)(void *takers, void *context), void *context)
{
    trie_match_in(forest, NULL, node, found, context);
}

/* @text must be written out. */
void trie_pattern_init(struct trie_pattern *pattern, struct span text);
/* Walks, from the root, the nodes that lie on the way to @pattern's matches. Returns NULL at the
 * end. The first call sets `anchor`, which is all its state, so the trie may change between calls
 * as long as @node is held. */
struct node *trie_next(const struct forest *forest, struct trie_pattern *pattern,
                       const struct node *node);
/* Returns the matching topic at a node from trie_next(), or NULL. */
struct topic *trie_topic(const struct trie_pattern *pattern, const struct node *node);
