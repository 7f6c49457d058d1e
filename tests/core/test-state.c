/* Retained values, wills, and loopers that drop their oldest. */
#include <errno.h>

#include "core/stage.h"

#define RETAIN TERM(RETAIN, true)
#define WILL TERM(ON_CLOSE, ON_CLOSE_POST)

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
    POST_AS(B, "tied", TERM(ON_CLOSE, ON_CLOSE_REMOVE), .time_ns = MS(12));
    AT(MS(10), "");
    stage_close(B);
    AT(MS(15) - 1, "");
    AT(MS(15), "A will");
    stage_end();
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
           the_copies_of_a_value_can_be_dropped_once_it_is_replaced,
           a_message_that_fell_due_twice_makes_room_for_one,
           a_poster_can_drop_what_an_update_has_made_its_own)
