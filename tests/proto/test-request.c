/* One struct request reads line after line. Nothing of an earlier line may show. */
#include "base/buffer.h"
#include "proto/request.h"
#include "schema/settings.h"
#include "support/random.h"
#include "support/suite.h"

#define NUMBERS (F(DELAY) | F(WHAT))
#define TEXTS (F(OP) | F(TO) | F(TAG) | F(BODY))

static const char *const members[] = {
    "\"op\":\"post\"",      "\"op\":\"posts\"", "\"to\":\"a/b\"",    "\"to\":\"a/bc\"",
    "\"t\\u006f\":\"a/b\"", "\"delay\":1",      "\"delay\":12",      "\"delay\":1.5",
    "\"delay\":null",       "\"delay\":\"1\"",  "\"what\":-7",       "\"quiet\":true",
    "\"quiet\":false",      "\"async\":false",  "\"async\":true",    "\"tag\":\"\"",
    "\"tag\":\"x\\n\"",     "\"tag\":null",     " \"tag\" : \"x\" ", "\"id\":5",
    "\"id\":\"five\"",      "\"body\":[1,2]",   "\"body\":null",     "\"body\":{\"a\":1",
    "\"window\":1",         "\"window\":null",  "\"nonsense\":1",    "\"ttl\":3",
    "\"priority\":-1",
};

static const struct request_shape shapes[] = {
    { F(TO), NUMBERS | TEXTS | F(ASYNC), 0, &term_fields },
    { 0, NUMBERS | TEXTS | F(WINDOW), F(TAG) | F(WHAT), NULL },
};

static int parse(struct request *request, struct span line, const struct request_shape *shape)
{
    int r = request_scan(request, line);
    return r < 0 ? r : request_check(request, shape);
}

static bool same_fields(const struct request *a, const struct request *b)
{
    bool same = a->op == b->op && a->present == b->present && a->given == b->given &&
                a->rows_given == b->rows_given;

    for (enum field_id field = 0; field < FIELDS; field++) {
        if (NUMBERS >> field & 1)
            same = same && request_number(a, field, 0) == request_number(b, field, 0);
        if (TEXTS >> field & 1)
            same = same && span_equal(request_text(a, field), request_text(b, field));
    }
    return same;
}

START_TEST(a_line_reads_the_same_whatever_came_before)
{
    static struct request used, fresh;
    unsigned chosen[5] = { 0, 2, 5, 11, 21 }, accepted = 0;
    uint64_t seed = 1;

    request_init(&used);
    names_add(&used.ops, 1, "post");
    for (unsigned step = 0; step < 50000; step++) {
        CLEANUP(buffer_deinit) struct buffer line = { 0 };
        const unsigned count = 1 + random_below(&seed, ARRAY_LEN(chosen));
        const unsigned changed = random_below(&seed, ARRAY_LEN(chosen));
        const struct request_shape *shape = &shapes[random_below(&seed, ARRAY_LEN(shapes))];

        chosen[changed] = random_below(&seed, changed || step % 8 == 0 ? ARRAY_LEN(members) : 2);
        for (unsigned i = 0; i < count; i++)
            buffer_printf(&line, "%c%s", i ? ',' : '{', members[chosen[i]]);
        buffer_append(&line, SPAN("}"));
        if (step % 16 == 0)
            buffer_truncate(&line, 1 + random_below(&seed, (unsigned)buffer_size(&line)));

        request_init(&fresh);
        names_add(&fresh.ops, 1, "post");
        int r = parse(&fresh, buffer_span(&line), shape);
        bool same = parse(&used, buffer_span(&line), shape) == r && span_equal(used.id, fresh.id) &&
                    (r == 0 ? same_fields(&used, &fresh)
                            : strcmp(used.error.detail, fresh.error.detail) == 0);
        if (!same)
            ck_abort_msg("step %u: %.*s", step, SPAN_ARGS(buffer_span(&line)));
        accepted += r == 0;
        memset(line.data, '?', buffer_size(&line)); /* nothing may point into it any more */
    }
    ck_assert_uint_gt(accepted, 5000);
}
END_TEST

TEST_SUITE("request", a_line_reads_the_same_whatever_came_before)
