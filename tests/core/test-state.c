/* Retained values, wills, and loopers that drop their oldest. */
#include <errno.h>

#include "core/stage.h"

#define RETAIN TERM(RETAIN, true)
#define WILL TERM(ON_CLOSE, ON_CLOSE_POST)
#define TIE TERM(ON_CLOSE, ON_CLOSE_REMOVE)

static void drop_oldest_past(int64_t max_messages)
{
    struct looper_settings settings = looper_settings_initial();

    settings.max_messages = max_messages;
    settings.when_full = WHEN_FULL_DROP_OLDEST;
    looper_configure(stage.looper, ORIGIN_CREATED, &settings);
}

START_TEST(a_late_subscriber_gets_the_values_ahead_of_what_waits)
{
    stage_begin();
    POST_NOW("waiting");
    POST("old", TO("l/a"), RETAIN, .notify = true);
    POST("b", TO("l/b"), RETAIN);
    POST("new", TO("l/a"), RETAIN);
    RUN("C done old retained");
    subscription_want_values(stage_subscribe(A, "l/**"));
    RUN("A b, A new, A waiting");
    stage_end();
}
END_TEST

START_TEST(a_will_starts_its_delay_when_its_client_leaves_and_a_tie_ends_then)
{
    stage_begin();
    stage_subscribe(A, "l/t");
    POST_AS(B, "will", WILL, .time_ns = MS(5));
    POST_AS(B, "tied", TIE, .time_ns = MS(12));
    AT(MS(10), "");
    stage_close(B);
    AT(MS(15) - 1, "");
    AT(MS(15), "A will");
    stage_end();
}
END_TEST

START_TEST(no_post_comes_before_the_last_of_many_wills)
{
    int64_t r;

    stage_begin();
    stage_subscribe(A, "l/t");
    for (int i = 0; i < 3000; i++)
        POST_AS(B, "other", WILL, TO("l/u"));
    POST_AS(B, "down", WILL);
    stage_close(B);
    while ((r = POST_NOW("up")) == -EAGAIN)
        ;
    ck_assert_int_gt(r, 0);
    RUN("A down, A up");
    stage_end();
}
END_TEST

START_TEST(a_will_is_not_merged_into_a_tie_that_ends_with_it)
{
    stage_begin();
    POST_AS(B, "tied", TIE, KEY("own"));
    POST_AS(B, "will", WILL, KEY("own"), .if_pending = IF_PENDING_UPDATE);
    POST("successor", TIE, KEY("other"));
    POST_AS(B, "late", WILL, KEY("other"), .if_pending = IF_PENDING_KEEP);
    client_end_input(stage.clients[B]);
    stage_close(B);
    stage_subscribe(A, "l/t");
    RUN("A successor, A will");
    stage_end();
}
END_TEST

START_TEST(a_value_that_is_acknowledged_under_a_selection_is_still_found)
{
    static const enum select_action actions[] = { SELECT_HAS, SELECT_REMOVE };

    for (size_t i = 0; i < ARRAY_LEN(actions); i++) {
        stage_begin();
        stage_join(A, stage_group("g", group_settings_initial()), 2, MS(10));
        POST("job", KEY("k"));
        RUN("A job#1");
        POST("value", KEY("k"), RETAIN);
        RUN("A value#1");
        struct selection *selection = stage_selection((struct select_options){
            .action = actions[i], .selector = { .pattern = SPAN("l/t"), .key = SPAN("k") } });
        ck_assert_int_eq(lease_ack(stage_lease(A), (struct span){ 0 }), 0);
        ck_assert_uint_eq(stage_conclude(selection), 1);
        ck_assert_uint_eq(looper_counts(stage.looper)->retained, actions[i] == SELECT_HAS);
        stage_end();
    }
}
END_TEST

START_TEST(the_copies_of_a_value_can_be_dropped_once_it_is_replaced)
{
    stage_begin();
    stage_group("g", group_settings_initial());
    drop_oldest_past(2);
    POST("old", TO("l/a"), RETAIN, .notify = true);
    POST("one", .notify = true);
    RUN("");
    POST("new", TO("l/a"), RETAIN);
    RUN("C done one dropped");
    ck_assert_int_gt(POST_NOW("two"), 0);
    RUN("C done old dropped");
    stage_end();
}
END_TEST

START_TEST(a_message_that_fell_due_twice_makes_room_for_one)
{
    const struct select_options move = { .action = SELECT_MOVE, .selector.tag = SPAN("moved") };

    stage_begin();
    drop_oldest_past(3);
    POST_NOW("one");
    POST("two", .draft.tag = SPAN("moved"));
    POST_NOW("three");
    POST("future", .time_ns = MS(5));
    ck_assert_uint_eq(stage_conclude(stage_selection(move)), 1);
    drop_oldest_past(1);
    ck_assert_int_eq(POST_NOW("four"), -ENOBUFS);
    ck_assert_uint_eq(looper_counts(stage.looper)->messages, 3);
    stage_end();
}
END_TEST

START_TEST(a_poster_can_drop_what_an_update_has_made_its_own)
{
    stage_begin();
    drop_oldest_past(1);
    POST_AS(B, "one", .draft.key = SPAN("k"));
    ck_assert_int_eq(POST("two", .own_only = true), -ENOBUFS);
    POST("one", .draft.key = SPAN("k"), .if_pending = IF_PENDING_UPDATE, .notify = true);
    ck_assert_int_gt(POST("two", .own_only = true), 0);
    RUN("C done one dropped");
    stage_end();
}
END_TEST

TEST_SUITE("core state", a_late_subscriber_gets_the_values_ahead_of_what_waits,
           a_will_starts_its_delay_when_its_client_leaves_and_a_tie_ends_then,
           no_post_comes_before_the_last_of_many_wills,
           a_will_is_not_merged_into_a_tie_that_ends_with_it,
           a_value_that_is_acknowledged_under_a_selection_is_still_found,
           the_copies_of_a_value_can_be_dropped_once_it_is_replaced,
           a_message_that_fell_due_twice_makes_room_for_one,
           a_poster_can_drop_what_an_update_has_made_its_own)
