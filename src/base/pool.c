#include "base/pool.h"

#include <assert.h>
#include <malloc.h>
#include <stdalign.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLAB_SIZE (64 * KIB)
#define SLAB_STEPS (SLAB_SIZE / POOL_STEP)
#define FIRST_STEP (sizeof(struct slab) / POOL_STEP)
/* The size of a huge page. */
#define CHUNK_SIZE (2 * MIB)
/* A pool that stays below this many slabs keeps to small pages, and so to a small footprint. */
#define SMALL_SLABS 64
/* Searching a slab is worth it once one part in so many has been freed. */
#define SEARCH_SHARE 32
#define SEARCHES_AT_ONCE 32
/* Of each size. Of small items, that is as many as a batch of requests frees. */
#define SPARE_STEPS_MAX SLAB_STEPS

#define POOLED(size) (!SANITIZED && (size) <= POOL_SIZE_MAX)

/* Aligned to its size, so that an item's address leads to it. Nothing is kept in its gaps, so their
 * pages can go. */
struct slab {
    alignas(POOL_STEP) struct slab *next;
    struct slab **link;   /* what points to it */
    uint32_t used;        /* steps, those of a run and of spares included */
    uint32_t loose_below; /* 0 unless it is in `by_gap` */
    /* A bit for each step. The last word stays 0, and so ends every gap. */
    uint64_t free[SLAB_STEPS / 64 + 1];
};

/* A freed item that its slab still counts as used. Where items come and go in no order, these save
 * nearly every search. */
struct spare {
    struct spare *next;
    size_t count; /* from here to the end of the list */
};

struct gap {
    size_t start, end; /* in steps */
};

static struct slab *slab_of(void *item)
{
    return (void *)((char *)item - (uintptr_t)item % SLAB_SIZE);
}

static size_t step_of(const void *item)
{
    return (uintptr_t)item % SLAB_SIZE / POOL_STEP;
}

static char *address_of(struct slab *slab, size_t step)
{
    return (char *)slab + step * POOL_STEP;
}

/* Turns free steps into used ones, or the reverse: up to 64 of them, or any number. */
static void flip_few(struct slab *slab, size_t start, size_t steps)
{
    const uint64_t bits = UINT64_MAX >> (64 - steps);

    slab->free[start / 64] ^= bits << start % 64;
    slab->free[start / 64 + 1] ^= bits >> 1 >> (63 - start % 64);
}

static void flip(struct slab *slab, struct gap gap)
{
    for (; gap.start < gap.end; gap.start += 64)
        flip_few(slab, gap.start, MIN(gap.end - gap.start, 64));
}

/* Moves @gap on to the first that starts at or after its end. Returns false if there is none. */
static bool next_gap(const struct slab *slab, struct gap *gap)
{
    size_t word = gap->end / 64;
    uint64_t bits = slab->free[word] & UINT64_MAX << gap->end % 64;

    while (!bits) {
        if (++word >= SLAB_STEPS / 64)
            return false;
        bits = slab->free[word];
    }
    gap->start = word * 64 + (size_t)__builtin_ctzll(bits);
    for (bits = ~bits & UINT64_MAX << gap->start % 64; !bits;)
        bits = ~slab->free[++word];
    gap->end = word * 64 + (size_t)__builtin_ctzll(bits);
    return true;
}

/* No more than POOL_STEPS_MAX; and 0 if it is too full to be worth a search. */
static size_t longest_gap(const struct slab *slab)
{
    size_t longest = 0;

    if (slab->used > SLAB_STEPS - FIRST_STEP - SLAB_STEPS / SEARCH_SHARE)
        return 0;
    for (struct gap gap = { 0 }; longest < POOL_STEPS_MAX && next_gap(slab, &gap);)
        longest = MAX(longest, gap.end - gap.start);
    return MIN(longest, POOL_STEPS_MAX);
}

static void push(struct slab **head, struct slab *slab)
{
    slab->link = head;
    slab->next = *head;
    if (*head)
        (*head)->link = &slab->next;
    *head = slab;
}

static struct slab *detach(struct slab *slab)
{
    *slab->link = slab->next;
    if (slab->next)
        slab->next->link = slab->link;
    slab->loose_below = 0;
    return slab;
}

static void file(struct pool *pool, struct slab *slab, size_t longest)
{
    push(&pool->by_gap[longest], slab);
    slab->loose_below = slab->used - slab->used / SEARCH_SHARE;
}

static bool map_chunk(struct pool *pool)
{
    char *area =
        mmap(NULL, 2 * CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (area == MAP_FAILED)
        return false;
    size_t lead = -(uintptr_t)area % CHUNK_SIZE;
    if (lead)
        munmap(area, lead);
    munmap(area + lead + CHUNK_SIZE, CHUNK_SIZE - lead);
    pool->fresh = area + lead;
    pool->fresh_end = pool->fresh + CHUNK_SIZE;
    madvise(pool->fresh, CHUNK_SIZE,
            pool->slab_count < SMALL_SLABS ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
    return true;
}

static struct slab *new_slab(struct pool *pool)
{
    if (pool->fresh == pool->fresh_end && !map_chunk(pool))
        return NULL;

    struct slab *slab = (void *)pool->fresh;
    pool->fresh += SLAB_SIZE;
    pool->slab_count++;
    flip(slab, (struct gap){ FIRST_STEP, SLAB_STEPS });
    return slab;
}

/* The tightest fit first, and pages that were given back last. A loose slab may prove useless. */
static struct slab *take_slab(struct pool *pool, size_t steps, bool try_loose)
{
    for (; steps < POOL_STEPS_MAX; steps++)
        if (pool->by_gap[steps])
            return detach(pool->by_gap[steps]);
    if (pool->loose && try_loose)
        return detach(pool->loose);
    return pool->by_gap[steps] ? detach(pool->by_gap[steps]) : new_slab(pool);
}

/* Makes @run of the next gap from step @from on that fits. If there is none, puts @slab away. */
static bool run_on(struct pool *pool, struct pool_run *run, size_t steps, struct slab *slab,
                   size_t from)
{
    for (struct gap gap = { .end = from }; next_gap(slab, &gap);) {
        if (gap.end - gap.start < steps)
            continue;
        gap.end -= (gap.end - gap.start) % steps;
        flip(slab, gap);
        slab->used += (uint32_t)(gap.end - gap.start);
        *run = (struct pool_run){ address_of(slab, gap.start), address_of(slab, gap.end) };
        return true;
    }

    const size_t longest = longest_gap(slab);
    if (longest < POOL_STEPS_MAX)
        file(pool, slab, longest);
    else
        push(&pool->loose, slab);
    *run = (struct pool_run){ 0 };
    return false;
}

static NOINLINE bool renew_run(struct pool *pool, struct pool_run *run, size_t steps)
{
    if (run->end && run_on(pool, run, steps, slab_of(run->end - 1), step_of(run->end - 1) + 1))
        return true;
    for (unsigned searches = 0;; searches++) {
        struct slab *slab = take_slab(pool, steps, searches < SEARCHES_AT_ONCE);
        if (!slab)
            return false;
        if (run_on(pool, run, steps, slab, 0))
            return true;
    }
}

static size_t steps_of(size_t size)
{
    assert(size > 0);
    return (size + POOL_STEP - 1) / POOL_STEP;
}

void *pool_alloc(struct pool *pool, size_t size)
{
    if (!POOLED(size))
        return malloc(size);

    const size_t steps = steps_of(size);
    struct spare *spare = pool->spares[steps - 1];
    if (spare) {
        pool->spares[steps - 1] = spare->next;
        return spare;
    }

    struct pool_run *run = &pool->runs[steps - 1];
    if (run->next == run->end && !renew_run(pool, run, steps))
        return NULL;

    void *item = run->next;
    run->next += steps * POOL_STEP;
    return item;
}

static void put_back(struct pool *pool, void *item, size_t steps)
{
    struct slab *slab = slab_of(item);

    flip_few(slab, step_of(item), steps);
    slab->used -= (uint32_t)steps;
    if (slab->used < slab->loose_below)
        push(&pool->loose, detach(slab));
}

void pool_free(struct pool *pool, void *item, size_t size)
{
    if (!POOLED(size)) {
        free(item);
        return;
    }

    const size_t steps = steps_of(size);
    struct spare *next = pool->spares[steps - 1];
    const size_t count = next ? next->count : 0;

    if (count * steps < SPARE_STEPS_MAX) {
        pool->spares[steps - 1] = item;
        *pool->spares[steps - 1] = (struct spare){ next, count + 1 };
    } else {
        put_back(pool, item, steps);
    }
}

static void end_run(struct pool *pool, struct pool_run *run)
{
    struct slab *slab = slab_of(run->end - 1);
    const size_t end = step_of(run->end - 1) + 1;
    const size_t steps = (size_t)(run->end - run->next) / POOL_STEP;

    flip(slab, (struct gap){ end - steps, end });
    slab->used -= (uint32_t)steps;
    push(&pool->loose, slab);
    *run = (struct pool_run){ 0 };
}

static void release_pages(struct slab *slab)
{
    const size_t page = (size_t)getpagesize() / POOL_STEP;
    bool any = false;

    for (struct gap gap = { 0 }; next_gap(slab, &gap);) {
        const size_t start = (gap.start + page - 1) / page * page, end = gap.end / page * page;
        if (start >= end)
            continue;
        /* Or the kernel would in time fill the holes, to make a huge page again. */
        if (!any)
            madvise((char *)slab - (uintptr_t)slab % CHUNK_SIZE, CHUNK_SIZE, MADV_NOHUGEPAGE);
        any = true;
        madvise(address_of(slab, start), (end - start) * POOL_STEP, MADV_DONTNEED);
    }
}

bool pool_trim(struct pool *pool)
{
    for (size_t i = 0; i < POOL_STEPS_MAX; i++) {
        for (; pool->spares[i]; pool->spares[i] = pool->spares[i]->next)
            put_back(pool, pool->spares[i], i + 1);
        if (pool->runs[i].end)
            end_run(pool, &pool->runs[i]);
    }

    for (unsigned i = 0; i < SEARCHES_AT_ONCE && pool->loose; i++) {
        struct slab *slab = detach(pool->loose);
        /* The kernel refuses a process that would have too many mappings. */
        if (slab->used == 0 && munmap(slab, SLAB_SIZE) == 0) {
            pool->slab_count--;
        } else {
            release_pages(slab);
            file(pool, slab, longest_gap(slab));
        }
    }
    return pool->loose;
}

void pool_deinit(struct pool *pool)
{
    while (pool_trim(pool))
        ;
    for (size_t i = 0; i < ARRAY_LEN(pool->by_gap); i++) {
        while (pool->by_gap[i]) {
            assert(pool->by_gap[i]->used == 0);
            munmap(detach(pool->by_gap[i]), SLAB_SIZE);
        }
    }
    if (pool->fresh != pool->fresh_end)
        munmap(pool->fresh, (size_t)(pool->fresh_end - pool->fresh));
    *pool = (struct pool){ 0 };
}

void *pool_resize_array(void *array, size_t count, size_t size)
{
    char *resized = reallocarray(array, count, size);

    /* All of its mapping, as realloc() cannot move one that has been split. */
    if (resized && count * size >= 2 * CHUNK_SIZE) {
        size_t lead = (uintptr_t)resized % (size_t)getpagesize();
        madvise(resized - lead, lead + malloc_usable_size(resized), MADV_HUGEPAGE);
    }
    return resized;
}
