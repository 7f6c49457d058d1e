#include "store/batch.h"

#include <errno.h>

static uint64_t row_hash(enum table table, uint64_t id)
{
    return hash_id(id) + hash_mix(table);
}

static uint64_t edit_hash(const struct hash_node *node)
{
    const struct edit *edit = CONTAINER_OF(node, const struct edit, by_row);
    return row_hash(edit->table, edit->id);
}

struct batch *batch_new(void)
{
    struct batch *batch = malloc(sizeof(*batch));

    if (!batch)
        return NULL;
    *batch = (struct batch){ 0 };
    hash_init(&batch->rows, edit_hash);
    list_init(&batch->edits);
    return batch;
}

/* Leaves the edits to the caller. */
static void forget(struct batch *batch)
{
    hash_deinit(&batch->rows);
    list_init(&batch->edits);
    batch->bytes = 0;
    batch->written_id = batch->highest_id;
}

void batch_clear(struct batch *batch)
{
    LIST_FOR_EACH_SAFE(edit, &batch->edits, struct edit, by_batch)
        free(edit);
    forget(batch);
}

void batch_free(struct batch *batch)
{
    if (batch)
        batch_clear(batch);
    free(batch);
}

void batch_drop(struct batch *batch, struct edit *edit)
{
    hash_remove(&batch->rows, &edit->by_row, row_hash(edit->table, edit->id));
    list_unlink(&edit->by_batch);
    batch->bytes -= sizeof(*edit) + edit->size;
    free(edit);
}

static void drop_row(struct batch *batch, enum table table, uint64_t id)
{
    HASH_FOR_EACH(edit, &batch->rows, row_hash(table, id), struct edit, by_row) {
        if (edit->id == id && edit->table == table) {
            batch_drop(batch, edit);
            return;
        }
    }
}

/* Takes @edit over. */
static void add(struct batch *batch, struct edit *edit)
{
    drop_row(batch, edit->table, edit->id);
    if (edit->size == 0 && edit->id > batch->written_id) {
        free(edit);
        return;
    }
    hash_add(&batch->rows, &edit->by_row, row_hash(edit->table, edit->id));
    list_append(&batch->edits, &edit->by_batch);
    batch->bytes += sizeof(*edit) + edit->size;
    batch->highest_id = MAX(batch->highest_id, edit->id);
}

int batch_put(struct batch *batch, enum table table, uint64_t id, unsigned lineage,
              struct span record)
{
    struct edit *edit = malloc(sizeof(*edit) + record.size);

    if (!edit)
        return -ENOMEM;
    *edit = (struct edit){ .id = id,
                           .size = (uint32_t)record.size,
                           .table = (uint8_t)table,
                           .lineage = lineage % (1U << LINEAGE_BITS) };
    span_copy(edit->record, record);
    add(batch, edit);
    return 0;
}

int batch_delete(struct batch *batch, enum table table, uint64_t id, unsigned lineage)
{
    return batch_put(batch, table, id, lineage, (struct span){ 0 });
}

void batch_merge(struct batch *batch, struct batch *later)
{
    LIST_FOR_EACH_SAFE(edit, &later->edits, struct edit, by_batch)
        add(batch, edit);
    batch->format = MAX(batch->format, later->format);
    forget(later);
}

static int compare(const void *left, const void *right)
{
    const struct edit *a = *(struct edit *const *)left, *b = *(struct edit *const *)right;

    if (a->table != b->table)
        return a->table - b->table;
    return (a->id > b->id) - (a->id < b->id);
}

struct edit **batch_sorted(const struct batch *batch)
{
    struct edit **edits = reallocarray(NULL, batch->rows.count + 1, sizeof(*edits));
    size_t count = 0;

    if (!edits)
        return NULL;
    LIST_FOR_EACH(edit, &batch->edits, struct edit, by_batch)
        edits[count++] = edit;
    qsort(edits, count, sizeof(*edits), compare);
    return edits;
}
