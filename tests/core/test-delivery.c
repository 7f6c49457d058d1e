/* Takers that come late or fall behind, barriers, and `sync`. */
#include "core/stage.h"

START_TEST(a_message_waits_for_a_taker_and_holds_up_no_other_topic)
{
    stage_begin();
    stage_subscribe(A, "l/u");
    POST_NOW("one");
    POST("two", TO("l/u"));
    POST("three", TO("l/v/w"));
    POST_NOW("four");
    POST("front", TO("l/v/w"), .timing = TIMING_FRONT);
    RUN("A two");
    stage_subscribe(B, "l/**");
    RUN("B front, B one, B three, B four");
    stage_end();
}
END_TEST

START_TEST(a_volatile_message_waits_only_for_a_taker_that_is_there)
{
    stage_begin();
    stage_subscribe(A, "l/u");
    stage_set_room(A, ROOM_BEHIND);
    POST("lost", .draft.flags = MESSAGE_VOLATILE, .notify = true);
    POST("kept", .draft.flags = MESSAGE_VOLATILE, TO("l/u"));
    RUN("C done lost dropped");
    stage_set_room(A, ROOM_READY);
    RUN("A kept");
    stage_end();
}
END_TEST

START_TEST(a_lone_slow_subscriber_loses_nothing)
{
    stage_begin();
    stage_subscribe(A, "l/t");
    stage.credits[A] = 1;
    POST_NOW("one");
    POST_NOW("two");
    POST_NOW("three");
    RUN("A one");
    ck_assert(client_is_owed(stage.clients[A], RANK_LAST));
    stage_set_room(A, ROOM_READY);
    RUN("A two, A three");
    ck_assert(!client_is_owed(stage.clients[A], RANK_LAST));
    stage_end();
}
END_TEST

START_TEST(one_that_catches_up_after_a_mark_is_still_owed_its_backlog)
{
    stage_begin();
    stage_subscribe(A, "l/t");
    stage.credits[A] = 1;
    POST_NOW("one");
    POST_NOW("two");
    const struct rank horizon = { stage.broker->now_ns, stage.broker->next_id };
    POST_NOW("later");
    broker_mark(stage.broker);
    RUN("A one");
    stage_set_room(A, ROOM_READY);
    ck_assert(broker_is_caught_up(stage.broker) && client_is_owed(stage.clients[A], horizon));

    stage.credits[A] = 1;
    broker_mark(stage.broker);
    RUN("A two");
    stage_set_room(A, ROOM_READY);
    ck_assert(!client_is_owed(stage.clients[A], horizon));
    stage_end();
}
END_TEST

START_TEST(one_that_falls_behind_another_is_told_in_place)
{
    stage_begin();
    stage_subscribe(A, "l/t");
    stage_subscribe(B, "l/t");
    stage_set_room(B, ROOM_NONE);
    POST_NOW("one");
    POST_NOW("two");
    RUN("A one, A two");
    stage_set_room(B, ROOM_BEHIND);
    POST_NOW("three");
    RUN("A three, B gap 2, B three");
    stage_end();
}
END_TEST

START_TEST(a_barrier_stands_between_this_nanosecond_and_the_next)
{
    stage_begin();
    stage_subscribe(A, "l/t");
    POST("behind", .time_ns = MS(5) + 1);
    POST("ahead", .time_ns = MS(5));
    stage_set_time(MS(5));
    struct handle *barrier = stage_barrier(B);
    POST("tied", .timing = TIMING_AT, .time_ns = STAGE_WALL_NS + MS(5));
    POST("before", .timing = TIMING_AT, .time_ns = STAGE_WALL_NS + MS(5) - 1);
    POST("async", .draft.flags = MESSAGE_ASYNC);
    POST("front", .timing = TIMING_FRONT);
    AT(MS(6), "A front, A before, A ahead, A async, B reached");
    barrier_lift(barrier, stage.clients[C]);
    RUN("B lifted (unbarrier), A tied, A behind");
    stage_end();
}
END_TEST

START_TEST(a_barrier_is_reached_after_those_before_it)
{
    stage_begin();
    stage_barrier(A);
    POST_NOW("one");
    stage_barrier(B);
    RUN("A reached");
    stage_close(A);
    RUN("");
    stage_subscribe(A, "l/t");
    RUN("A one, B reached");
    stage_end();
}
END_TEST

START_TEST(a_detached_barrier_lasts_until_its_timeout)
{
    const struct barrier_options options = { .timeout_ns = MS(5), .detach = true };
    struct handle *barrier;

    stage_begin();
    stage_subscribe(A, "l/t");
    ck_assert_int_eq(barrier_new(&barrier, stage.looper, stage.clients[B], &options), 0);
    stage_close(B);
    POST_NOW("one");
    AT(MS(5) - 1, "");
    AT(MS(5), "A one");
    stage_end();
}
END_TEST

START_TEST(a_barrier_is_reported_once_it_has_held_something_for_long)
{
    stage_begin();
    stage.broker->barrier_warning_ns = MS(60);
    stage_barrier(A);
    AT(MS(100), "A reached");
    POST_NOW("one");
    AT(MS(160) - 1, "");
    AT(MS(160), "A is warned of");
    POST_NOW("two");
    AT(MS(1000), "");
    stage_end();
}
END_TEST

START_TEST(a_mark_is_reached_although_posts_keep_coming)
{
    stage_begin();
    stage_subscribe(A, "l/t");
    pause_plain(stage.looper);
    for (int i = 0; i < 20; i++)
        POST_NOW("old");
    pause_resume(stage.looper, NULL);
    broker_mark(stage.broker);
    for (int steps = 0; !broker_is_caught_up(stage.broker); steps++) {
        ck_assert_int_lt(steps, 50);
        POST_NOW("new");
        broker_run(stage.broker, 1);
    }
    ck_assert_uint_ge(stage.looper->counts.delivered, 20);
    stage_end();
}
END_TEST

START_TEST(the_first_of_many_that_fall_due_together_goes_out_at_once)
{
    stage_begin();
    stage_subscribe(A, "l/t");
    for (int i = 0; i < 5000; i++)
        POST("one", .time_ns = MS(5));
    stage_set_time(MS(5));
    broker_run(stage.broker, 16);
    ck_assert_uint_gt(stage.looper->counts.delivered, 0);
    ck_assert_uint_le(stage.looper->counts.delivered, 16);
    stage_end();
}
END_TEST

TEST_SUITE("core delivery", a_message_waits_for_a_taker_and_holds_up_no_other_topic,
           a_volatile_message_waits_only_for_a_taker_that_is_there,
           a_lone_slow_subscriber_loses_nothing,
           one_that_catches_up_after_a_mark_is_still_owed_its_backlog,
           one_that_falls_behind_another_is_told_in_place,
           a_barrier_stands_between_this_nanosecond_and_the_next,
           a_barrier_is_reached_after_those_before_it, a_detached_barrier_lasts_until_its_timeout,
           a_barrier_is_reported_once_it_has_held_something_for_long,
           a_mark_is_reached_although_posts_keep_coming,
           the_first_of_many_that_fall_due_together_goes_out_at_once)
