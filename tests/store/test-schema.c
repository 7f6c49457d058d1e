/* Every row of schema/table.h through its record, and when the format's version rises. */
#include "core/broker.h"
#include "core/request.h"
#include "helpers.h"
#include "store/db.h"
#include "store/record.h"

#define SAMPLES 3

/* The ends of its range, and a value next to its initial one. */
static union value sample(const struct field *field, unsigned which)
{
    int64_t max = field->kind == KIND_FLAG ? 1 : field_max(field);

    if (field->kind == KIND_CHOICE)
        for (max = 0; strchr(field_choice(field, max).data, '|');)
            max++;
    const int64_t near = field->initial < max ? field->initial + 1 : field->initial - 1;
    const int64_t number = (int64_t[]){ field->min, max, MAX(near, field->min) }[which];
    if (!field_is_text(field))
        return (union value){ number };
    return (union value){ .text = span_of(scratch_repeat("x", (size_t)number)) };
}

static struct unpacker unpacker_of(struct packer *out)
{
    scratch_keep(out->bytes.data);
    return (struct unpacker){ .rest = buffer_span(&out->bytes) };
}

/* Returns the format that it needed. */
static unsigned round_trip_terms(const struct terms *terms)
{
    const struct draft draft = { .id = 7, .to = SPAN("q/t"), .body = SPAN("1"), .terms = *terms };
    struct packer out = { .format = 1 };
    struct saved_message saved;

    record_pack_message(&out, &draft, 1);
    struct unpacker in = unpacker_of(&out);
    ck_assert_int_eq(record_unpack_message(&in, 7, &saved), 0);
    ck_assert(span_equal(saved.draft.body, draft.body));
    for (enum term term = 0; term < TERMS; term++) {
        const struct field *field = &term_fields.rows[term];
        const struct terms *got = &saved.draft.terms;
        ck_assert_msg(terms_have(got, term) == terms_have(terms, term) &&
                          (field_is_text(field)
                               ? span_equal(terms_text(got, term), terms_text(terms, term))
                               : terms_number(got, term) == terms_number(terms, term)),
                      "%s does not come back", field->name);
    }
    return out.format;
}

static void set_sample(struct terms *terms, enum term term, unsigned which)
{
    const struct field *field = &term_fields.rows[term];

    if (field_is_text(field))
        terms_set_text(terms, term, sample(field, which).text);
    else
        terms_set(terms, term, sample(field, which).number);
}

START_TEST(every_term_comes_back_alone_and_with_all_others)
{
    for (unsigned which = 0; which < SAMPLES; which++) {
        struct terms all = { 0 };
        for (enum term term = 0; term < TERMS; term++) {
            struct terms one = { 0 };
            if (term == TERM_WATCH_SEQ || term == TERM_WATCH_EVENTS)
                terms_set(&one, TERM_WATCH, 1);
            set_sample(&one, term, which);
            set_sample(&all, term, which);
            ck_assert_uint_eq(round_trip_terms(&one),
                              term_fields.rows[term].tag && terms_have(&one, term) ? 2 : 1);
        }
        round_trip_terms(&all);
    }
}
END_TEST

static void ignore_looper(UNUSED struct broker *broker, UNUSED const struct looper *looper,
                          UNUSED enum change change)
{
}

static void ignore_group(UNUSED struct broker *broker, UNUSED const struct group *group,
                         UNUSED enum change change)
{
}

/* Returns the format that they needed. */
static unsigned round_trip_settings(const struct looper_settings *of_looper,
                                    const struct group_settings *of_group)
{
    static const struct host host = { .looper_changed = ignore_looper,
                                      .group_changed = ignore_group };
    struct broker *broker = broker_new(&host, NULL, 1, 0, 0);
    struct looper_view looper = { 1, SPAN("q"), .origin = ORIGIN_CREATED, .settings = *of_looper };
    struct group_view group = { 2, SPAN("g"), SPAN("q/**"), .settings = *of_group };
    struct packer first = { .format = 1 }, second = { .format = 1 };

    ck_assert_int_eq(restore_looper(broker, &looper), 0);
    ck_assert_int_eq(restore_group(broker, &group), 0);
    record_pack_looper(&first, looper_find(broker, SPAN("q")));
    record_pack_group(&second, group_find(looper_find(broker, SPAN("q")), SPAN("g")));
    broker_free(broker);

    struct unpacker in[] = { unpacker_of(&first), unpacker_of(&second) };
    ck_assert_int_eq(record_unpack_looper(&in[0], 1, &looper), 0);
    ck_assert_int_eq(record_unpack_group(&in[1], 2, &group), 0);
    for (unsigned row = 0; row < looper_fields.count; row++)
        ck_assert_msg(looper.settings.by_row[row] == of_looper->by_row[row],
                      "a looper's %s does not come back", looper_fields.rows[row].name);
    for (unsigned row = 0; row < group_fields.count; row++)
        ck_assert_msg(group.settings.by_row[row] == of_group->by_row[row],
                      "a group's %s does not come back", group_fields.rows[row].name);
    return MAX(first.format, second.format);
}

START_TEST(every_setting_comes_back)
{
    for (unsigned i = 0; i < SAMPLES * (looper_fields.count + group_fields.count); i++) {
        struct looper_settings looper = looper_settings_initial();
        struct group_settings group = group_settings_initial();
        const bool is_loopers = i / SAMPLES < looper_fields.count;
        const unsigned row = i / SAMPLES - (is_loopers ? 0 : looper_fields.count);
        const struct field *field = &(is_loopers ? &looper_fields : &group_fields)->rows[row];

        const int64_t value = (is_loopers ? looper.by_row : group.by_row)[row] =
            sample(field, i % SAMPLES).number;
        const bool is_new = (field->tag && value != field->initial) || !group.max_attempts;
        ck_assert_uint_eq(round_trip_settings(&looper, &group), is_new ? 2 : 1);
    }
}
END_TEST

START_TEST(no_two_rows_have_one_tag)
{
    const struct field_set *const sets[] = { &term_fields, &looper_fields, &group_fields };

    for (size_t i = 0; i < ARRAY_LEN(sets); i++)
        for (unsigned row = 0; row < sets[i]->count; row++)
            if (sets[i]->rows[row].tag)
                ck_assert_int_eq(field_tagged(sets[i], sets[i]->rows[row].tag), row);
}
END_TEST

static long long version_of(const struct daemon *mqd)
{
    return store_query(store_path(mqd, ""), "PRAGMA user_version");
}

START_TEST(the_version_rises_only_once_something_new_is_stored)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer,
       "{'op':'create','looper':'q','durable':true,'ttl':9000,'max_bytes':9000,'paused':false}");
    OK(peer, "{'op':'subscribe','to':'q/job','group':'g','max_attempts':3,'count':1}");
    OK(peer, "{'op':'post','to':'q/job','priority':0}");
    OK(peer, "{'op':'nack','lease':%lld,'reason':'no'}", INT_OF(EVENT(peer, "{}"), "lease"));
    OK(peer, "{'op':'post','to':'q/t','key':'k','every':1000,'tag':'t','what':1}");
    OK(peer, "{'op':'barrier','looper':'q','detach':true}");
    OK(peer, "{'op':'post','to':'other/t'}");
    peer = restart(mqd);
    OK(peer, "{'op':'post','to':'other/t','priority':1}");
    await_disk(peer);
    ck_assert_int_eq(version_of(mqd), 1);

    crash(mqd);
    daemon_stop(mqd);
    ck_assert_int_eq(version_of(mqd), 1);
    const struct span first = file_read(store_path(mqd, ""));
    for (int durable = 0; durable <= 1; durable++) {
        file_write(store_path(mqd, ""), first);
        OK(restart(mqd), "{'op':'post','to':'other/t','priority':1,'durable':%s}",
           durable ? "true" : "false");
        (durable ? daemon_kill : daemon_stop)(mqd);
        ck_assert_int_eq(version_of(mqd), 2);
    }
}
END_TEST

START_TEST(an_unknown_tag_is_of_a_newer_release_and_no_damage)
{
    struct daemon *mqd = rig_start("[daemon]\non_store_error = set_aside\n");
    struct db_cursor cursor;
    struct db db;

    OK(peer_connect(mqd), "{'op':'create','looper':'q'}");
    daemon_stop(mqd);
    ck_assert_int_eq(db_open(&db, mqd->state_path, NULL, NULL), 0);
    ck_assert_int_eq(db_accept(&db), 0);
    ck_assert_int_eq(db_cursor_open(&cursor, &db, TABLE_LOOPERS), 0);
    struct packer out = { 0 };
    const uint64_t id = cursor.id;
    buffer_append(&out.bytes, cursor.record);
    db_cursor_close(&cursor);
    pack_tag(&out, 1000);
    pack_int(&out, 1);
    ck_assert_int_eq(db_put(&db, TABLE_LOOPERS, id, unpacker_of(&out).rest), 0);
    db_close(&db);

    struct process *process = daemon_spawn(mqd);
    ck_assert_int_eq(process_wait(process), 1);
    ASSERT_CONTAINS(process_errors(process), "is from a newer mqd");
}
END_TEST

TEST_SUITE("schema", every_term_comes_back_alone_and_with_all_others, every_setting_comes_back,
           no_two_rows_have_one_tag, the_version_rises_only_once_something_new_is_stored,
           an_unknown_tag_is_of_a_newer_release_and_no_damage)
