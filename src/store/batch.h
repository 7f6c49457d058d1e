/* Changes that are to be committed together: for each row its latest record, or its deletion. So a
 * batch never outgrows the rows that are live or on disk, however long it has to wait. */
#pragma once
#include "base/hash.h"
#include "store/table.h"

#define LINEAGE_BITS 24

struct edit {
    struct hash_node by_row;
    struct list by_batch;
    uint64_t id;
    uint32_t size; /* of the record; 0 deletes the row */
    unsigned table : 8;
    /* The same for the rows of messages that may take each other's place; or else 0. */
    unsigned lineage : LINEAGE_BITS;
    char record[];
};

struct batch {
    struct hash rows;
    struct list edits;
    size_t bytes;
    unsigned format; /* that its records need */
    /* No row with a higher id is on disk, or in an earlier batch. */
    uint64_t written_id;
    uint64_t highest_id; /* the same, once this batch is written */
};

/* Returns NULL if there is no memory. */
struct batch *batch_new(void);
/* Accepts NULL. */
void batch_free(struct batch *batch);
void batch_clear(struct batch *batch);

/* These return 0, or -ENOMEM with nothing changed. @record is copied, and is not empty. */
int batch_put(struct batch *batch, enum table table, uint64_t id, unsigned lineage,
              struct span record);
int batch_delete(struct batch *batch, enum table table, uint64_t id, unsigned lineage);
/* Moves the edits of @later, which follows @batch, into it. */
void batch_merge(struct batch *batch, struct batch *later);
void batch_drop(struct batch *batch, struct edit *edit);

/* Returns its rows.count edits by table and id, in an array to free; or NULL. */
struct edit **batch_sorted(const struct batch *batch);

/* Tells @batch that the rows before it have ids up to @id. */
static inline void batch_follow(struct batch *batch, uint64_t id)
{
    batch->written_id = batch->highest_id = id;
}

static inline bool batch_is_empty(const struct batch *batch)
{
    return list_is_empty(&batch->edits);
}
