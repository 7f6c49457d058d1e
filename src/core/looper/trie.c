#include "core/looper/trie.h"

/* What making a node counts for in forest.work: it takes fresh memory and joins two tables. */
#define NODE_WORK 4

static struct span node_segment(const struct node *node)
{
    return (struct span){ node->segment, node->segment_size };
}

static uint64_t child_hash(const struct forest *forest, const struct node *parent,
                           struct span segment)
{
    return hash_bytes(segment, hash_mix(forest->seed ^ (uintptr_t)parent));
}

static struct node *find_child(const struct forest *forest, const struct node *parent,
                               struct span segment)
{
    if (list_is_empty(&parent->children))
        return NULL;

    uint64_t hash = child_hash(forest, parent, segment);
    HASH_FOR_EACH(node, &forest->nodes, hash, struct node, by_name.node)
        if (node->parent == parent && span_equal(node_segment(node), segment))
            return node;
    return NULL;
}

static struct node *node_new(struct span segment)
{
    struct node *node = malloc(sizeof(*node) + segment.size);

    if (!node)
        return NULL;
    *node = (struct node){ .refs = 1, .segment_size = (uint8_t)segment.size };
    list_init(&node->children);
    span_copy(node->segment, segment);
    return node;
}

/* Where its parent keeps @node at hand if it is a wildcard, or NULL. */
static struct node **shortcut(const struct node *node)
{
    if (node->segment[0] != '*')
        return NULL;
    return node->segment_size == 1 ? &node->parent->any : &node->parent->rest;
}

/* The depth is kept whole, as a walk relies on namesakes having the same. */
static uint64_t namesake_hash(const struct forest *forest, const struct node *root, unsigned depth,
                              struct span segment)
{
    return (uint64_t)depth << 56 | hash_mix(child_hash(forest, root, segment) + depth) >> 8;
}

static struct node *namesake(struct index_node *link)
{
    return link ? CONTAINER_OF(link, struct node, namesakes) : NULL;
}

static struct node *oldest_namesake(const struct forest *forest, uint64_t hash)
{
    return namesake(index_find(&forest->namesakes, hash));
}

/* Counts a new node among its ancestors' descendants, and its namesakes. */
static void enlist(struct forest *forest, struct node *node)
{
    struct node *root = node;

    while (root->parent)
        (root = root->parent)->descendants++;
    if (node->parent == root)
        return;
    const uint64_t hash = namesake_hash(forest, root, node->depth, node_segment(node));
    index_add(&forest->namesakes, &node->namesakes, hash);
    oldest_namesake(forest, hash)->namesake_count++;
}

static void delist(struct forest *forest, struct node *node)
{
    for (struct node *above = node->parent; above; above = above->parent)
        above->descendants--;
    if (!index_is_linked(&node->namesakes))
        return;
    const uint64_t hash = node->namesakes.entry.hash;
    const uint32_t left = oldest_namesake(forest, hash)->namesake_count - 1;
    index_remove(&forest->namesakes, &node->namesakes);
    if (left)
        oldest_namesake(forest, hash)->namesake_count = left;
}

static struct node *obtain_child(struct forest *forest, struct node *parent, struct span segment)
{
    struct node *node = find_child(forest, parent, segment);

    if (node) {
        node->refs++;
        return node;
    }
    node = node_new(segment);
    if (!node)
        return NULL;
    node->parent = parent;
    node->walks_known = forest->walks;
    node->depth = (uint8_t)(parent->depth + 1);
    node->by_name.hash = child_hash(forest, parent, segment);
    hash_add(&forest->nodes, &node->by_name.node, node->by_name.hash);
    list_append(&parent->children, &node->by_parent);
    parent->refs++;
    enlist(forest, node);
    *forest->work += NODE_WORK;
    if (shortcut(node))
        *shortcut(node) = node;
    return node;
}

struct node *trie_new(void)
{
    return node_new(SPAN(""));
}

struct node *trie_obtain(struct forest *forest, struct node *root, struct span address)
{
    struct node *node = root;

    root->refs++;
    span_split(&address, '/');
    while (node && address.data) {
        struct node *parent = node;
        node = obtain_child(forest, parent, span_split(&address, '/'));
        trie_release(forest, parent);
    }
    return node;
}

void trie_release(struct forest *forest, struct node *node)
{
    while (node && --node->refs == 0) {
        struct node *parent = node->parent;
        if (parent) {
            if (shortcut(node))
                *shortcut(node) = NULL;
            delist(forest, node);
            list_unlink(&node->by_parent);
            hash_remove(&forest->nodes, &node->by_name.node, node->by_name.hash);
        }
        free(node);
        node = parent;
    }
}

size_t trie_bytes(struct span address)
{
    size_t bytes = address.size;
    for (size_t i = 0; i < address.size; i++)
        bytes += address.data[i] == '/' ? sizeof(struct node) : 0;
    return bytes;
}

struct match {
    struct forest *forest;
    const struct node *path[TRIE_DEPTH_MAX + 1]; /* the address's own nodes, by depth */
    unsigned depth;
    void (*found)(void *takers, void *context);
    void *context;
};

/* @node matches the address as far as its own depth. */
static void match_below(const struct match *match, const struct node *node)
{
    while (node && node->depth < match->depth) {
        if (node->rest && node->rest->takers)
            match->found(node->rest->takers, match->context);
        if (node->any) {
            ++*match->forest->work;
            match_below(match, node->any);
        }
        /* Until a wildcard is taken, the address's own nodes are the way, with no look-up. */
        const struct node *own = match->path[node->depth + 1];
        node = own->parent == node ? own : find_child(match->forest, node, node_segment(own));
    }
    if (node && node->takers)
        match->found(node->takers, match->context);
}

void trie_match_in(struct forest *forest, const struct node *root, const struct node *node,
                   void (*found)(void *takers, void *context), void *context)
{
    struct match match;

    match.forest = forest;
    match.depth = node->depth;
    match.found = found;
    match.context = context;
    for (; node->parent; node = node->parent)
        match.path[node->depth] = node;
    match_below(&match, root ? root : node);
}

void trie_pattern_init(struct trie_pattern *pattern, struct span text)
{
    pattern->text = text.data;
    pattern->count = pattern->anchor = 0;
    pattern->serial = UINT64_MAX;
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '/')
            pattern->starts[pattern->count++] = (uint16_t)(i + 1);
    pattern->starts[pattern->count] = (uint16_t)(text.size + 1);
    pattern->open = span_equal(span_skip(text, text.size - 2), SPAN("**"));
}

/* Whether every child of a node at @depth is on the way. */
static bool takes_all(const struct trie_pattern *pattern, unsigned depth)
{
    return depth < pattern->count ? pattern->text[pattern->starts[depth]] == '*' : pattern->open;
}

static struct span pattern_segment(const struct trie_pattern *pattern, unsigned depth)
{
    const uint16_t *start = &pattern->starts[depth];
    return span_between(pattern->text + start[0], pattern->text + start[1] - 1);
}

/* Whether @node is a namesake whose ancestors do not match. */
static bool is_astray(const struct trie_pattern *pattern, const struct node *node)
{
    if (node->depth != pattern->anchor)
        return false;
    for (; node->parent; node = node->parent)
        if (!takes_all(pattern, node->parent->depth) &&
            !span_equal(node_segment(node), pattern_segment(pattern, node->parent->depth)))
            return true;
    return false;
}

static struct node *first_child(const struct forest *forest, const struct trie_pattern *pattern,
                                const struct node *node)
{
    if (takes_all(pattern, node->depth))
        return LIST_FIRST(&node->children, struct node, by_parent);
    if (node->depth >= pattern->count)
        return NULL;
    return find_child(forest, node, pattern_segment(pattern, node->depth));
}

/* Sets the anchor, and returns the first node of the walk. */
static struct node *first_node(const struct forest *forest, struct trie_pattern *pattern,
                               const struct node *root)
{
    const struct node *fork = root;

    pattern->anchor = 0;
    while (fork && fork->depth < pattern->count && !takes_all(pattern, fork->depth))
        fork = first_child(forest, pattern, fork);
    if (!fork)
        return NULL;

    struct node *first = first_child(forest, pattern, root);
    uint32_t fewest = fork->descendants;
    for (unsigned depth = fork->depth; depth < pattern->count; depth++) {
        if (takes_all(pattern, depth))
            continue;
        struct node *oldest = oldest_namesake(
            forest, namesake_hash(forest, root, depth + 1, pattern_segment(pattern, depth)));
        if (!oldest)
            return NULL;
        if (oldest->namesake_count < fewest) {
            fewest = oldest->namesake_count;
            first = oldest;
            pattern->anchor = oldest->depth;
        }
    }
    return first;
}

/* Siblings and namesakes stand in order of age. A walk that went on to the new ones could be kept
 * from its end for ever. */
static struct node *unless_new(const struct trie_pattern *pattern, struct node *node)
{
    return node && node->walks_known < pattern->serial ? node : NULL;
}

struct node *trie_next(const struct forest *forest, struct trie_pattern *pattern,
                       const struct node *node)
{
    if (!node->parent)
        return first_node(forest, pattern, node);

    struct node *next = is_astray(pattern, node) ? NULL : first_child(forest, pattern, node);
    for (; !next && node->depth > pattern->anchor; node = node->parent)
        if (takes_all(pattern, node->parent->depth))
            next = unless_new(pattern, LIST_ITEM(node->by_parent.next, &node->parent->children,
                                                 struct node, by_parent));
    if (next || !pattern->anchor)
        return next;
    return unless_new(pattern, namesake(index_next(&node->namesakes)));
}

struct topic *trie_topic(const struct trie_pattern *pattern, const struct node *node)
{
    return node->depth >= pattern->count && !is_astray(pattern, node) ? node->topic : NULL;
}
