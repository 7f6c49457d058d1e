/* An allocator for the small things that there are millions of. Compared with malloc() it spends a
 * bit for every 16 bytes in place of a header, is quicker, and uses huge pages once it has grown.
 * The gaps that one size leaves serve any other that fits. Larger sizes go to malloc(), and under
 * a sanitizer all do. Zeroes are an empty pool, which must not be moved once it is used. */
#pragma once
#include "base/list.h"

#define POOL_STEP 16
#define POOL_STEPS_MAX 64
#define POOL_SIZE_MAX ((size_t)POOL_STEPS_MAX * POOL_STEP)

struct slab;
struct spare;

/* The gap that items of one size are being cut from. */
struct pool_run {
    char *next, *end; /* NULL, or within a slab that is in no list */
};

struct pool {
    struct pool_run runs[POOL_STEPS_MAX];
    struct spare *spares[POOL_STEPS_MAX];    /* a few freed items of each size */
    struct slab *by_gap[POOL_STEPS_MAX + 1]; /* by the steps of their longest gap, when filed */
    struct slab *loose;                      /* those that may have longer gaps, and free pages */
    char *fresh, *fresh_end;                 /* mapped, and not yet used */
    size_t slab_count;
};

/* Everything must have been freed. */
void pool_deinit(struct pool *pool);
/* Returns NULL if there is no memory. */
void *pool_alloc(struct pool *pool, size_t size);
/* @size is what was asked for. */
void pool_free(struct pool *pool, void *item, size_t size);
/* reallocarray() for an array that is read at random: a large one gets huge pages. */
void *pool_resize_array(void *array, size_t count, size_t size);
/* Gives some of the pages that hold no item back to the system. Returns whether there are more. */
bool pool_trim(struct pool *pool);
