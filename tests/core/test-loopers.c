/* Idle turns, quitting, and the limits. */
#include <stdio.h>

#include "core/stage.h"

static void add_idler(enum who who, bool keep, bool now)
{
    struct handle *idler;
    ck_assert_int_eq(idler_new(&idler, stage.looper, stage.clients[who], keep, now), 0);
}

static int make_looper(const char *name, enum who who)
{
    struct looper *looper;
    return looper_new(&looper, stage.broker, span_of(name), stage.clients[who]);
}

static void assert_refused(int64_t result, const char *setting)
{
    ck_assert_int_eq(result, -ENOBUFS);
    ck_assert_str_eq(stage.broker->ledger.refusal.setting, setting);
}

START_TEST(an_idle_handler_waits_for_a_turn_unless_it_asks_for_now)
{
    stage_begin();
    add_idler(A, true, false);
    add_idler(B, false, true);
    add_idler(B, false, false);
    RUN("B idle 2");
    stage_subscribe(C, "l/t");
    POST_NOW("one");
    POST_NOW("two");
    RUN("C one, C two, A idle 1, B idle 3");
    POST_NOW("three");
    RUN("C three, A idle 1");
    stage_end();
}
END_TEST

START_TEST(the_turns_that_a_slow_reader_misses_become_one)
{
    stage_begin();
    add_idler(A, true, false);
    stage_subscribe(B, "l/t");
    stage_set_room(A, ROOM_BEHIND);
    for (int i = 0; i < 3; i++) {
        POST_NOW("one");
        RUN("B one");
    }
    stage_set_room(A, ROOM_READY);
    RUN("A idle 1");
    stage_end();
}
END_TEST

START_TEST(a_safe_quit_keeps_what_is_due_and_waits_for_its_taker)
{
    stage_begin();
    POST("due", .time_ns = MS(5));
    POST("early", .time_ns = MS(5) + 1, .notify = true);
    stage_set_time(MS(5));
    stage_barrier(B);
    POST("held", .notify = true);
    quit_safely(stage.looper);
    ck_assert_uint_eq(stage_select(SELECT_TRIM, (struct selector){ 0 }), 1);
    ck_assert_int_eq(POST_NOW("refused"), -ESHUTDOWN);
    AT(MS(1000), "C done early dropped");
    stage_subscribe(A, "l/t");
    RUN("A due, B reached, B lifted (quit), C done held dropped, A quit 2, B quit 2");
    ck_assert_ptr_null(looper_find(stage.broker, SPAN("l")));
    stage_end();
}
END_TEST

START_TEST(the_name_is_free_while_a_large_looper_is_still_being_cleared)
{
    stage_begin();
    for (int i = 0; i < 2000; i++)
        POST_NOW("old");
    ck_assert_uint_eq(looper_exit(stage.looper), 2000);
    ck_assert_uint_gt(stage.broker->messages.count, 0);
    ck_assert_int_eq(looper_new(&stage.looper, stage.broker, SPAN("l"), NULL), 0);
    stage_subscribe(A, "l/t");
    POST_NOW("new");
    RUN("A new");
    ck_assert_uint_eq(stage.broker->messages.count, 0);
    stage_end();
}
END_TEST

START_TEST(a_full_looper_still_replaces_and_repeats)
{
    stage_begin();
    stage.broker->ledger.limits.max_messages = 2;
    stage_join(A, stage_group("g", group_settings_initial()), 1, MS(30));
    ck_assert_int_gt(POST("tick", .draft.key = SPAN("r"), TERM(EVERY, MS(1))), 0);
    ck_assert_int_gt(POST("one", .draft.key = SPAN("k")), 0);
    assert_refused(POST_NOW("more"), "max_messages");
    ck_assert_int_gt(POST("two", .draft.key = SPAN("k")), 0);
    RUN("A tick#1");
    ck_assert_uint_eq(stage.looper->counts.messages, 3);
    stage_end();
}
END_TEST

START_TEST(max_bytes_holds_to_the_byte)
{
    stage_begin();
    POST("1234", .draft.key = SPAN("j"));
    stage.broker->ledger.limits.max_bytes = 2 * stage.looper->counts.bytes;
    assert_refused(POST("12345", .draft.key = SPAN("k")), "max_bytes");
    ck_assert_int_gt(POST("1234", .draft.key = SPAN("k")), 0);
    assert_refused(POST("12345", .draft.key = SPAN("k")), "max_bytes");
    ck_assert_int_gt(POST("123", .draft.key = SPAN("k")), 0);
    stage_end();
}
END_TEST

START_TEST(a_user_at_the_memory_limit_can_still_take_messages_out)
{
    stage_begin();
    POST_NOW("one");
    stage.broker->ledger.limits.max_memory_per_user = stage.broker->ledger.bytes;
    assert_refused(POST_NOW("two"), "max_memory_per_user");
    stage_subscribe(C, "l/t");
    RUN("C one");
    stage_end();
}
END_TEST

START_TEST(only_a_vacant_looper_makes_room)
{
    stage_begin();
    stage.broker->ledger.limits.max_loopers = 3;
    ck_assert_int_eq(make_looper("used", A), 0);
    ck_assert_int_eq(make_looper("vacant", A), 0);
    stage.looper = looper_find(stage.broker, SPAN("used"));
    POST("one", .draft.to = SPAN("used/t"));
    RUN("");
    ck_assert_int_eq(make_looper("next", B), 0);
    ck_assert_ptr_null(looper_find(stage.broker, SPAN("vacant")));
    stage.looper = looper_find(stage.broker, SPAN("next"));
    stage_subscribe(B, "next/t");
    RUN("");
    assert_refused(make_looper("last", B), "max_loopers");
    stage_end();
}
END_TEST

/* In the core's own count of work, so that the machine's speed plays no part. */
START_TEST(selecting_costs_what_it_finds_and_not_what_there_is)
{
    char to[16], key[16];

    stage_begin();
    for (int i = 0; i < 5000; i++) {
        snprintf(to, sizeof(to), "l/%d", i % 100);
        snprintf(key, sizeof(key), "%d", i);
        POST("one",
             .draft = { .to = span_of(to), .key = span_of(key), .tag = span_of(key), .what = i });
    }
    ck_assert_uint_eq(stage_select(SELECT_HAS, (struct selector){ .key = SPAN("4999") }), 1);

    const struct selector selectors[] = {
        { .key = SPAN("7") },
        { .id = 100 },
        { .pattern = SPAN("l/1"), .tag = SPAN("4901") },
        { .pattern = SPAN("l/2"), .has_what = true, .what = 4902 },
        { .pattern = SPAN("l/0"), .has_what = true, .what = 0 },
    };
    for (size_t i = 0; i < ARRAY_LEN(selectors); i++) {
        const uint64_t work = stage.broker->work;
        ck_assert_uint_eq(stage_select(SELECT_REMOVE, selectors[i]), 1);
        ck_assert_uint_le(stage.broker->work - work, 4);
    }
    stage_end();
}
END_TEST

TEST_SUITE("core loopers", an_idle_handler_waits_for_a_turn_unless_it_asks_for_now,
           the_turns_that_a_slow_reader_misses_become_one,
           a_safe_quit_keeps_what_is_due_and_waits_for_its_taker,
           the_name_is_free_while_a_large_looper_is_still_being_cleared,
           a_full_looper_still_replaces_and_repeats, max_bytes_holds_to_the_byte,
           a_user_at_the_memory_limit_can_still_take_messages_out, only_a_vacant_looper_makes_room,
           selecting_costs_what_it_finds_and_not_what_there_is)
