/* Delays, `at`, ttl, keys and repeats, each to the nanosecond. */
#include "core/routing/position.h"
#include "core/stage.h"

#define TTL(ms) TERM(TTL, MS(ms))
#define EVERY(ms) KEY("k"), TERM(EVERY, MS(ms)), .time_ns = MS(ms)
#define WALL(ms) .timing = TIMING_AT, .time_ns = STAGE_WALL_NS + MS(ms)

static void begin_with_subscriber(void)
{
    stage_begin();
    stage_subscribe(A, "l/**");
}

static void step_wall(int64_t by_ns)
{
    broker_step_wall(stage.broker, stage.broker->now_ns, stage.broker->wall_offset_ns + by_ns);
}

START_TEST(a_delay_ends_on_its_nanosecond)
{
    begin_with_subscriber();
    POST("one", .time_ns = MS(5) + 1);
    RUN("");
    ck_assert_int_eq(broker_deadline(stage.broker), STAGE_BOOT_NS + MS(5) + 1);
    AT(MS(5), "");
    AT(MS(5) + 1, "A one");
    ck_assert_int_eq(broker_deadline(stage.broker), NS_NEVER);
    stage_end();
}
END_TEST

START_TEST(the_longest_delay_is_kept)
{
    begin_with_subscriber();
    POST("one", .time_ns = DURATION_MAX_NS, TERM(TTL, DURATION_MAX_NS));
    AT(DURATION_MAX_NS - 1, "");
    AT(DURATION_MAX_NS, "A one");
    stage_end();
}
END_TEST

START_TEST(ties_keep_the_order_of_posting_and_front_reverses_it)
{
    begin_with_subscriber();
    POST("delay", .time_ns = MS(5));
    POST("at", WALL(5));
    stage_set_time(MS(5));
    POST_NOW("now");
    POST("front1", .timing = TIMING_FRONT);
    POST("past", WALL(-1000));
    POST("front2", .timing = TIMING_FRONT);
    RUN("A front2, A front1, A past, A delay, A at, A now");
    stage_end();
}
END_TEST

START_TEST(an_at_follows_the_wall_clock_and_a_delay_does_not)
{
    begin_with_subscriber();
    POST("at", WALL(10));
    POST("delay", .time_ns = MS(10));
    step_wall(-MS(20));
    AT(MS(10), "A delay");
    AT(MS(30) - 1, "");
    AT(MS(30), "A at");
    stage_end();
}
END_TEST

START_TEST(an_at_that_is_due_stays_due_when_the_clock_goes_back)
{
    begin_with_subscriber();
    POST("at", WALL(10));
    stage_set_time(MS(10));
    step_wall(-MS(1000));
    RUN("A at");
    stage_end();
}
END_TEST

START_TEST(an_at_that_the_clock_steps_over_does_not_pass_a_barrier)
{
    begin_with_subscriber();
    int64_t id = POST("at", WALL(10));
    struct handle *barrier = stage_barrier(B);
    step_wall(MS(1000));
    RUN("B reached");
    ck_assert_int_eq(message_when(message_find(stage.looper, (uint64_t)id)),
                     STAGE_WALL_NS + MS(10));
    barrier_lift(barrier, stage.clients[B]);
    RUN("A at");
    stage_end();
}
END_TEST

START_TEST(a_ttl_counts_from_when)
{
    stage_begin();
    POST("late", .time_ns = MS(10), TTL(5), .notify = true);
    POST("just", .time_ns = MS(10) + 1, TTL(5));
    AT(MS(15) - 1, "");
    stage_set_time(MS(15));
    stage_subscribe(A, "l/t");
    RUN("C done late expired, A just");
    stage_end();
}
END_TEST

START_TEST(a_jump_past_both_ends_of_a_ttl_delivers_nothing)
{
    begin_with_subscriber();
    POST("delay", .time_ns = MS(10), TTL(5), .notify = true);
    AT(MS(15), "C done delay expired");
    POST("at", WALL(10), TTL(5), .notify = true);
    RUN("C done at expired");
    stage_end();
}
END_TEST

START_TEST(replacing_puts_off_but_not_past_max_delay)
{
    begin_with_subscriber();
    POST("one", KEY("k"), .time_ns = MS(10), .has_max_delay = true, .max_delay_ns = MS(25),
         .notify = true);
    AT(MS(9), "");
    POST("two", KEY("k"), .time_ns = MS(10));
    AT(MS(18), "C done one replaced");
    POST("three", KEY("k"), WALL(28));
    AT(MS(25) - 1, "");
    AT(MS(25), "A three");
    POST("anew", KEY("k"), .time_ns = MS(30));
    AT(MS(55) - 1, "");
    AT(MS(55), "A anew");
    stage_end();
}
END_TEST

START_TEST(keep_and_update_leave_the_time_and_the_id)
{
    begin_with_subscriber();
    int64_t id = POST("one", KEY("k"), .time_ns = MS(10));
    ck_assert_int_eq(POST("two", KEY("k"), .if_pending = IF_PENDING_UPDATE), id);
    ck_assert_int_eq(POST("three", KEY("k"), .if_pending = IF_PENDING_KEEP, .notify = true), id);
    ck_assert_int_gt(
        POST("other", KEY("k"), .draft.to = SPAN("l/u"), .if_pending = IF_PENDING_KEEP), id);
    AT(MS(10) - 1, "A other");
    AT(MS(10), "A two, C done two delivered");
    stage_end();
}
END_TEST

START_TEST(a_post_is_not_merged_into_a_message_that_is_as_good_as_gone)
{
    stage_begin();
    POST("stale", KEY("k"), TTL(5), .notify = true);
    stage_set_time(MS(5));
    POST("orphan", KEY("k"), .if_pending = IF_PENDING_KEEP, .notify = true);
    struct group *group = stage_group("g", group_settings_initial());
    RUN("C done stale expired");
    group_remove(group, NULL);
    POST("fresh", KEY("k"), .if_pending = IF_PENDING_UPDATE);
    stage_subscribe(A, "l/t");
    RUN("C done orphan dropped, A fresh");
    stage_end();
}
END_TEST

START_TEST(a_repeat_neither_drifts_nor_piles_up)
{
    begin_with_subscriber();
    POST("tick", EVERY(10));
    AT(MS(13), "A tick");
    AT(MS(20) - 1, "");
    AT(MS(20), "A tick");
    AT(MS(60), "A tick");
    AT(MS(70) - 1, "");
    AT(MS(70), "A tick missed 3");
    ck_assert_uint_eq(stage_select(SELECT_REMOVE, (struct selector){ .key = SPAN("k") }), 1);
    AT(MS(1000), "");
    stage_end();
}
END_TEST

START_TEST(a_repeat_outlives_an_occurrence_that_nobody_takes)
{
    stage_begin();
    POST("ttl", EVERY(10), TTL(1));
    POST("volatile", EVERY(10), .draft.to = SPAN("l/u"), .draft.flags = MESSAGE_VOLATILE);
    AT(MS(11), "");
    stage_subscribe(A, "l/**");
    AT(MS(20) - 1, "");
    AT(MS(20), "A ttl, A volatile");
    stage_end();
}
END_TEST

START_TEST(a_repeat_behind_a_busy_worker_is_one_message)
{
    stage_begin();
    stage_join(A, stage_group("g", group_settings_initial()), 1, MS(1000));
    stage_subscribe(B, "l/t");
    POST("tick", EVERY(10));
    AT(MS(10), "B tick, A tick#1");
    AT(MS(20), "B tick");
    AT(MS(30), "B tick");
    ck_assert_uint_eq(stage.looper->counts.copies[COPY_READY], 1);
    stage_end();
}
END_TEST

START_TEST(has_finds_a_repeat_that_goes_out_between_its_slices)
{
    begin_with_subscriber();
    POST("tick", EVERY(10));
    struct selection *has =
        stage_selection((struct select_options){ .action = SELECT_HAS, .selector.key = SPAN("k") });
    AT(MS(10), "A tick");
    ck_assert_uint_eq(stage_conclude(has), 1);
    stage_end();
}
END_TEST

START_TEST(the_trace_of_the_next_occurrence_does_not_crowd_out_this_one)
{
    struct handle *monitor;

    begin_with_subscriber();
    stage_group("g", group_settings_initial());
    POST("tick", EVERY(10));
    ck_assert_int_eq(monitor_new(&monitor, stage.clients[A], SPAN("")), 0);
    stage.credits[A] = 1;
    AT(MS(10), "A tick");
    ck_assert_uint_eq(stage.looper->counts.pending, 1);
    stage_end();
}
END_TEST

TEST_SUITE("core time", a_delay_ends_on_its_nanosecond, the_longest_delay_is_kept,
           ties_keep_the_order_of_posting_and_front_reverses_it,
           an_at_follows_the_wall_clock_and_a_delay_does_not,
           an_at_that_is_due_stays_due_when_the_clock_goes_back,
           an_at_that_the_clock_steps_over_does_not_pass_a_barrier, a_ttl_counts_from_when,
           a_jump_past_both_ends_of_a_ttl_delivers_nothing,
           replacing_puts_off_but_not_past_max_delay, keep_and_update_leave_the_time_and_the_id,
           a_post_is_not_merged_into_a_message_that_is_as_good_as_gone,
           a_repeat_neither_drifts_nor_piles_up, a_repeat_outlives_an_occurrence_that_nobody_takes,
           a_repeat_behind_a_busy_worker_is_one_message,
           has_finds_a_repeat_that_goes_out_between_its_slices,
           the_trace_of_the_next_occurrence_does_not_crowd_out_this_one)
