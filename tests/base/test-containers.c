/* The tree, the hash table, the index and the buffer, each against an array. */
#include "base/buffer.h"
#include "base/expect.h"
#include "base/index.h"
#include "base/tree.h"
#include "support/random.h"

#define ITEMS 2000
#define STEPS 40000

static struct item {
    bool in;
    unsigned added; /* the step that last added it */
    struct tree_node tree;
    struct index_node index;
} items[ITEMS];

/* Fills up and empties again, several times. */
static bool wants_more(uint64_t *seed, unsigned step)
{
    return random_below(seed, 64) < (step / 10000 % 2 ? 1U : 56U);
}

static size_t count_in(void)
{
    size_t count = 0;
    for (size_t i = 0; i < ITEMS; i++)
        count += items[i].in;
    return count;
}

static void check_tree(struct tree *tree, struct rank probe)
{
    const struct item *previous = NULL, *after = NULL;
    size_t count = 0;

    TREE_FOR_EACH(item, tree, struct item, tree) {
        EXPECT(item->in, "item %zu", count);
        EXPECT(!previous || rank_before(previous->tree.rank, item->tree.rank) ||
                   (!rank_before(item->tree.rank, previous->tree.rank) &&
                    previous->added < item->added),
               "item %zu", count);
        if (!after && rank_before(probe, item->tree.rank))
            after = item;
        previous = item;
        count++;
    }
    ck_assert_uint_eq(count, count_in());
    ck_assert_ptr_eq(TREE_ITEM(tree->last, struct item, tree), previous);
    ck_assert_ptr_eq(TREE_ITEM(tree_after(tree, probe), struct item, tree), after);
}

/* Ranks are random, and rise by one every @period steps. */
static void churn_tree(unsigned spread, unsigned period)
{
    struct tree tree = { 0 };
    uint64_t seed = 1;

    for (unsigned step = 0; step < STEPS; step++) {
        struct item *item = &items[random_below(&seed, ITEMS)];
        struct rank rank = { random_below(&seed, spread) + step / period, 0 };
        rank.seq = random_below(&seed, 3);
        EXPECT(tree_contains(&tree, &item->tree) == item->in, "step %u", step);
        item->in = wants_more(&seed, step);
        item->added = step;
        if (item->in)
            tree_put(&tree, &item->tree, rank);
        else
            tree_discard(&tree, &item->tree);
        if (step % 97 == 0)
            check_tree(&tree, rank);
    }
}

START_TEST(a_tree_keeps_order_and_ties_as_they_came)
{
    churn_tree(50, STEPS);
}
END_TEST

START_TEST(a_tree_keeps_order_when_most_come_last)
{
    churn_tree(3, 1);
}
END_TEST

static unsigned height(const struct tree_node *node)
{
    const unsigned left = node ? height(node->child[0]) : 0,
                   right = node ? height(node->child[1]) : 0;
    return node ? 1 + MAX(left, right) : 0;
}

START_TEST(a_tree_filled_in_order_is_shallow_once_searched)
{
    struct tree tree = { 0 };

    for (unsigned i = 0; i < ITEMS; i++)
        tree_put(&tree, &items[i].tree, (struct rank){ i, 0 });
    ck_assert_ptr_null(tree_after(&tree, RANK_LAST));
    ck_assert_uint_lt(height(tree.root), 64);
}
END_TEST

static bool table_has(const struct hash *table, const struct item *wanted)
{
    HASH_FOR_EACH(item, table, wanted->index.entry.hash, struct item, index.entry.node)
        if (item == wanted)
            return hash_may_hold(table, item->index.entry.hash);
    return false;
}

START_TEST(a_hash_table_loses_nothing_as_it_grows_and_shrinks)
{
    struct hash table;
    uint64_t seed = 2;
    size_t largest = 0;

    hash_init(&table, hash_of_entry);
    for (unsigned step = 0; step < STEPS; step++) {
        struct item *item = &items[random_below(&seed, ITEMS)];
        struct hash_entry *entry = &item->index.entry;
        if (item->in)
            hash_remove(&table, &entry->node, entry->hash);
        item->in = wants_more(&seed, step);
        entry->hash = hash_id(random_below(&seed, 4 * ITEMS));
        if (item->in)
            hash_add(&table, &entry->node, entry->hash);
        largest = MAX(largest, table.capacity);
        for (size_t i = 0; step % 97 == 0 && i < ITEMS; i++)
            EXPECT(table_has(&table, &items[i]) == items[i].in, "step %u", step);
    }
    ck_assert_uint_eq(table.count, count_in());
    ck_assert_uint_lt(table.capacity, largest);
    hash_deinit(&table);
}
END_TEST

START_TEST(a_hash_table_rules_out_most_of_what_it_lacks)
{
    struct hash table;
    size_t doubts = 0;

    hash_init(&table, hash_of_entry);
    for (size_t i = 0; i < ITEMS; i++) {
        items[i].index.entry.hash = hash_mix(i);
        hash_add(&table, &items[i].index.entry.node, hash_mix(i));
    }
    for (size_t i = 0; i < ITEMS; i++)
        doubts += hash_may_hold(&table, hash_mix(ITEMS + i));
    ck_assert_uint_lt(doubts, ITEMS / 5);
    for (size_t i = 0; i < ITEMS; i++)
        hash_remove(&table, &items[i].index.entry.node, hash_mix(i));
    ck_assert(!hash_may_hold(&table, hash_mix(1)));
    hash_deinit(&table);
}
END_TEST

static void check_index(const struct hash *table, uint64_t hash)
{
    struct index_node *oldest = index_find(table, hash), *newest = NULL;
    size_t found = 0, wanted = 0;

    for (struct index_node *node = oldest; node; newest = node, node = index_next(node), found++) {
        const struct item *item = CONTAINER_OF(node, struct item, index);
        EXPECT(item->in && node->entry.hash == hash, "item %zu", found);
        EXPECT(index_previous(node) == newest, "item %zu", found);
        EXPECT(!newest || CONTAINER_OF(newest, struct item, index)->added < item->added, "item %zu",
               found);
    }
    for (size_t i = 0; i < ITEMS; i++)
        wanted += items[i].in && items[i].index.entry.hash == hash;
    ck_assert_uint_eq(found, wanted);
    ck_assert(!oldest || index_last(oldest) == newest);
}

START_TEST(an_index_lists_a_hash_from_oldest_to_newest)
{
    struct hash table;
    uint64_t seed = 3;

    hash_init(&table, hash_of_entry);
    for (unsigned step = 0; step < STEPS; step++) {
        struct item *item = &items[random_below(&seed, ITEMS)];
        const uint64_t hash = hash_mix(random_below(&seed, 100));
        EXPECT(index_is_linked(&item->index) == item->in, "step %u", step);
        if (item->in)
            index_remove(&table, &item->index);
        item->in = wants_more(&seed, step);
        item->added = step;
        if (item->in)
            index_add(&table, &item->index, hash);
        if (step % 31 == 0)
            check_index(&table, hash);
    }
    hash_deinit(&table);
}
END_TEST

START_TEST(a_buffer_is_a_queue_that_reuses_its_room)
{
    static char stream[STEPS * 16];
    CLEANUP(buffer_deinit) struct buffer buffer = { 0 };
    size_t head = 0, tail = 0, fullest = 0;
    uint64_t seed = 4;

    for (size_t i = 0; i < sizeof(stream); i++)
        stream[i] = (char)random_next(&seed);
    for (size_t size; tail + (size = random_below(&seed, 600)) <= sizeof(stream);) {
        buffer_append(&buffer, (struct span){ stream + tail, size });
        tail += size;
        fullest = MAX(fullest, tail - head);
        size = random_below(&seed, (unsigned)(tail - head) + 1);
        if (random_below(&seed, 8)) {
            buffer_consume(&buffer, size);
            head += size;
        } else {
            buffer_truncate(&buffer, size);
            tail = head + size;
        }
        EXPECT(span_equal(buffer_span(&buffer), span_between(stream + head, stream + tail)),
               "at %zu", head);
    }
    ck_assert_uint_le(buffer.capacity, 4 * fullest);
}
END_TEST

START_TEST(a_buffer_that_has_failed_takes_nothing_more)
{
    CLEANUP(buffer_deinit) struct buffer buffer = { 0 };

    buffer_printf(&buffer, "%0256d", 7);
    ck_assert_ptr_null(buffer_reserve(&buffer, SIZE_MAX));
    buffer_append(&buffer, SPAN("more"));
    ck_assert(buffer.failed && buffer_size(&buffer) == 256 &&
              buffer_span(&buffer).data[255] == '7');
}
END_TEST

TEST_SUITE("containers", a_tree_keeps_order_and_ties_as_they_came,
           a_tree_keeps_order_when_most_come_last, a_tree_filled_in_order_is_shallow_once_searched,
           a_hash_table_loses_nothing_as_it_grows_and_shrinks,
           a_hash_table_rules_out_most_of_what_it_lacks,
           an_index_lists_a_hash_from_oldest_to_newest, a_buffer_is_a_queue_that_reuses_its_room,
           a_buffer_that_has_failed_takes_nothing_more)
