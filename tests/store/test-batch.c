/* Batches against a model, and the fields of records. */
#include <errno.h>

#include "store/batch.h"
#include "store/pack.h"
#include "support/random.h"
#include "support/suite.h"

#define IDS 2000

/* The one-byte record of each row of two tables; 0 where there is none. */
struct rows {
    char at[2][IDS];
};

static void commit(struct rows *disk, struct batch *batch)
{
    CLEANUP(freep) struct edit **edits = batch_sorted(batch);

    for (size_t i = 0; i < batch->rows.count; i++) {
        const struct edit *edit = edits[i], *before = i ? edits[i - 1] : NULL;
        ck_assert(!before || before->table * IDS + before->id < edit->table * IDS + edit->id);
        disk->at[edit->table][edit->id] = (char)(edit->size ? edit->record[0] : 0);
    }
    batch_clear(batch);
}

START_TEST(merged_batches_leave_the_disk_as_the_changes_would)
{
    static struct rows wanted, disk;
    struct batch *open = batch_new(), *owed = batch_new();
    uint64_t random = 1;

    for (unsigned step = 0; step < 10 * (IDS - 20); step++) {
        const unsigned table = random_below(&random, 2);
        const unsigned id = 1 + step / 10 + random_below(&random, 16);
        char *row = &wanted.at[table][id];

        *row = (char)random_below(&random, 3);
        ck_assert_int_eq(*row ? batch_put(open, table, id, 0, (struct span){ row, 1 })
                              : batch_delete(open, table, id, 0),
                         0);
        if (random_below(&random, 20))
            continue;
        batch_merge(owed, open);
        if (random_below(&random, 3))
            continue;
        commit(&disk, owed);
        ck_assert_mem_eq(&disk, &wanted, sizeof(disk));
    }
    batch_free(open);
    batch_free(owed);
}
END_TEST

START_TEST(a_row_that_was_never_written_leaves_no_trace)
{
    struct batch *batch = batch_new();

    batch_follow(batch, 7);
    for (uint64_t id = 7; id < 100; id++) {
        ck_assert_int_eq(batch_put(batch, TABLE_MESSAGES, id, 0, SPAN("record")), 0);
        ck_assert_int_eq(batch_delete(batch, TABLE_MESSAGES, id, 0), 0);
    }
    ck_assert_uint_eq(batch->rows.count, 1);
    ck_assert_uint_eq(LIST_FIRST(&batch->edits, struct edit, by_batch)->id, 7);
    ck_assert_uint_eq(batch->bytes, sizeof(struct edit));
    batch_free(batch);
}
END_TEST

START_TEST(fields_read_back_and_fail_when_cut_short)
{
    static const int64_t values[] = { 0, -1, 63, 64, -65, INT32_MIN, INT64_MAX, INT64_MIN };

    for (size_t i = 0; i < ARRAY_LEN(values); i++) {
        struct packer out = { 0 };
        pack_int(&out, values[i]);
        pack_text(&out, SPAN("text"));
        const struct span whole = buffer_span(&out.bytes);
        for (size_t size = 0; size <= whole.size; size++) {
            struct unpacker in = { .rest = { whole.data, size } };
            const int64_t value = unpack_int(&in);
            const struct span text = unpack_text(&in, 4);
            ck_assert_int_eq(in.error, size < whole.size ? -EINVAL : 0);
            ck_assert(in.error || (value == values[i] && span_equal(text, SPAN("text"))));
        }
        buffer_deinit(&out.bytes);
    }
}
END_TEST

START_TEST(a_field_past_its_limit_fails)
{
    struct unpacker in = { .rest = SPAN("\x80\x01\x80\x01") };

    ck_assert_uint_eq(unpack_uint(&in, 128), 128);
    ck_assert_int_eq(in.error, 0);
    ck_assert_uint_eq(unpack_uint(&in, 127), 0);
    ck_assert_int_eq(in.error, -EINVAL);
}
END_TEST

TEST_SUITE("batch", merged_batches_leave_the_disk_as_the_changes_would,
           a_row_that_was_never_written_leaves_no_trace, fields_read_back_and_fail_when_cut_short,
           a_field_past_its_limit_fails)
