/* Under a sanitizer a pool is just malloc(), so it is the plain build that tests it. */
#include <string.h>
#include <sys/mman.h>

#include "base/expect.h"
#include "base/pool.h"
#include "support/random.h"

#define ITEMS 20000
#define STEPS 200000

static struct item {
    unsigned char *data;
    size_t size;
} items[ITEMS];

/* Each is filled with its own number, so one that overlaps another shows. */
static void obtain(struct pool *pool, size_t index, size_t size)
{
    items[index] = (struct item){ pool_alloc(pool, size), size };
    EXPECT(items[index].data && !((uintptr_t)items[index].data & 7), "item %zu", index);
    memset(items[index].data, (unsigned char)index, size);
}

static void release(struct pool *pool, size_t index)
{
    struct item *item = &items[index];

    if (!item->data)
        return;
    EXPECT(item->data[0] == (unsigned char)index &&
               memcmp(item->data, item->data + 1, item->size - 1) == 0,
           "item %zu", index);
    pool_free(pool, item->data, item->size);
    item->data = NULL;
}

static void trim(struct pool *pool)
{
    while (pool_trim(pool))
        ;
}

START_TEST(items_never_overlap_and_memory_goes_back)
{
    struct pool pool = { 0 };
    uint64_t seed = 1;

    for (unsigned step = 0; step < STEPS; step++) {
        const size_t index = random_below(&seed, ITEMS);
        release(&pool, index);
        if (step % 1000 == 0)
            pool_trim(&pool);
        if (step / 40000 % 2)
            continue;
        obtain(&pool, index, 1 + random_below(&seed, POOL_SIZE_MAX + POOL_STEP));
    }

    for (size_t index = 0; index < ITEMS; index++)
        release(&pool, index);
    trim(&pool);
    ck_assert_uint_eq(pool.slab_count, 0);
    pool_deinit(&pool);
}
END_TEST

START_TEST(gaps_serve_other_sizes)
{
    struct pool pool = { 0 };

    for (size_t index = 0; index < ITEMS; index++)
        obtain(&pool, index, 200);
    const size_t slabs = pool.slab_count;
    for (size_t size = 100; size <= 1000; size += 150) {
        for (size_t index = 0; index < ITEMS; index++)
            if (index % 20)
                release(&pool, index);
        for (size_t index = 0; index < MIN(ITEMS, ITEMS * 120 / size); index++)
            if (index % 20)
                obtain(&pool, index, size);
        EXPECT(pool.slab_count == slabs, "%zu slabs for size %zu", pool.slab_count, size);
    }
    for (size_t index = 0; index < ITEMS; index++)
        release(&pool, index);
    pool_deinit(&pool);
}
END_TEST

START_TEST(pages_between_items_go_back)
{
    const size_t page = (size_t)getpagesize(), size = 256, apart = 128;
    struct pool pool = { 0 };
    size_t resident = 0;

    NEEDS(!SANITIZED && page == 4 * KIB, "a plain build and pages of 4 KiB");
    for (size_t index = 0; index < ITEMS; index++)
        obtain(&pool, index, size);
    for (size_t index = 0; index < ITEMS; index++)
        if (index % apart)
            release(&pool, index);
    trim(&pool);
    for (size_t index = 0; index < ITEMS; index += apart) {
        unsigned char *next = items[index].data - (uintptr_t)items[index].data % page + 2 * page;
        unsigned char state = 0;
        resident += mincore(next, page, &state) == 0 && state & 1;
    }
    /* Some of those pages hold the start of a slab. */
    ck_assert_uint_lt(resident, ITEMS / apart / 4);
    for (size_t index = 0; index < ITEMS; index++)
        release(&pool, index);
    trim(&pool);
    ck_assert_uint_eq(pool.slab_count, 0);
    pool_deinit(&pool);
}
END_TEST

TEST_SUITE("pool", items_never_overlap_and_memory_goes_back, gaps_serve_other_sizes,
           pages_between_items_go_back)
