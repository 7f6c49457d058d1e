/* The order, limits and dependencies of jobs, by example. The simulation tries their mixtures. */
#include <errno.h>

#include "core/stage.h"

#define TAG(text) .draft.tag = SPAN(text)
#define EXCLUSIVE(key) KEY(key), TERM(EXCLUSIVE, true)
#define FRONT .timing = TIMING_FRONT

#define ACK(name) ck_assert_int_eq(lease_ack(stage_lease_of(A, name), (struct span){ 0 }), 0)
#define NACK(name, ...) \
    ck_assert_int_eq(lease_nack(stage_lease_of(A, name), &(struct nack){ __VA_ARGS__ }), 0)

/* A is the one worker of a group with these settings. */
#define BEGIN(window, ...) begin(window, (struct group_settings){ __VA_ARGS__ })

static struct group *begin(uint64_t window, struct group_settings settings)
{
    stage_begin();
    struct group *group = stage_group("g", settings);
    stage_join(A, group, window, MS(1000));
    return group;
}

START_TEST(topics_take_turns_and_a_retry_keeps_its_slot)
{
    BEGIN(1, .max_per_topic = 1, .backoff_ns = MS(10));
    POST("a1", TO("l/a"));
    POST("a2", TO("l/a"), TERM(PRIORITY, 9));
    POST("b1", TO("l/b"));
    POST("b2", TO("l/b"));
    RUN("A a1#1");
    NACK("a1", .kind = NACK_BACKOFF);
    RUN("A b1#1");
    AT(MS(10), "");
    ACK("b1");
    RUN("A a1#2");
    ACK("a1");
    RUN("A a2#1");
    stage_end();
}
END_TEST

START_TEST(a_start_may_follow_exactly_per_after_the_rateth_before_it)
{
    BEGIN(9, .rate = 2, .per_ns = MS(10));
    POST_NOW("one");
    RUN("A one#1");
    AT(MS(4), "");
    POST_NOW("two");
    POST_NOW("three");
    POST_NOW("four");
    AT(MS(10) - 1, "A two#1");
    AT(MS(10), "A three#1");
    AT(MS(20) - 2, "");
    AT(MS(20) - 1, "A four#1");
    stage_end();
}
END_TEST

START_TEST(priority_orders_front_jobs_too)
{
    BEGIN(9, 0);
    POST("least", TERM(PRIORITY, -128));
    POST("most", TERM(PRIORITY, 127));
    POST("high front", FRONT, TERM(PRIORITY, 127));
    POST("front", FRONT);
    POST("low front", FRONT, TERM(PRIORITY, -128));
    RUN("A high front#1, A front#1, A low front#1, A most#1, A least#1");
    stage_end();
}
END_TEST

/* The two keys differ in the same bit as the two users' ids. */
START_TEST(an_exclusive_job_waits_for_no_other_user_or_key)
{
    BEGIN(9, 0);
    POST_AS(A, "one", EXCLUSIVE("key"));
    RUN("A one#1");
    POST_AS(B, "other key", EXCLUSIVE("kex"));
    POST_AS(B, "other user", EXCLUSIVE("key"));
    RUN("A other key#1, A other user#1");
    POST_AS(A, "two", EXCLUSIVE("key"));
    RUN("");
    NACK("one", .kind = NACK_DELAY);
    RUN("A two#1");
    stage_end();
}
END_TEST

START_TEST(a_dead_job_that_is_retried_does_not_run_beside_a_later_exclusive_one)
{
    BEGIN(9, 0);
    POST("old", KEY("k"));
    RUN("A old#1");
    NACK("old", .kind = NACK_DEAD);
    POST("new", EXCLUSIVE("k"));
    RUN("A new#1");
    ck_assert_uint_eq(stage_select(SELECT_RETRY, (struct selector){ 0 }), 1);
    RUN("");
    ACK("new");
    RUN("A old#1");
    stage_end();
}
END_TEST

START_TEST(an_exclusive_job_that_is_updated_excludes_those_of_its_new_user)
{
    BEGIN(9, 0);
    POST_AS(B, "one", EXCLUSIVE("k"));
    RUN("A one#1");
    POST_AS(B, "two", EXCLUSIVE("k"));
    RUN("");
    POST_AS(C, "two", KEY("k"), .if_pending = IF_PENDING_UPDATE);
    RUN("A two#1");
    POST_AS(C, "three", EXCLUSIVE("k"));
    ACK("one");
    RUN("");
    ACK("two");
    RUN("A three#1");
    stage_end();
}
END_TEST

START_TEST(lanes_and_locks_are_made_within_the_limit_on_memory)
{
    for (uint64_t room = 0; room < KIB; room += 16) {
        struct limits limits = LIMITS_NONE;

        BEGIN(1, .max_per_topic = 1);
        POST("one", TO("l/a"));
        RUN("A one#1");
        POST("two", TO("l/b"), EXCLUSIVE("k"));
        const uint64_t bytes = broker_bytes(stage.broker);
        limits.max_memory = bytes + room;
        broker_set_limits(stage.broker, &limits, NS_NEVER);
        RUN("");
        if (looper_counts(stage.looper)->copies[COPY_READY])
            ck_assert_uint_le(broker_bytes(stage.broker), limits.max_memory);
        else
            ck_assert_uint_lt(room, KIB - 16);
        stage_end();
    }
}
END_TEST

START_TEST(a_unique_post_is_answered_by_the_first_until_its_time_has_passed)
{
    BEGIN(1, 0);
    const int64_t id = POST("one", KEY("k"), TERM(UNIQUE, MS(10)));
    RUN("A one#1");
    ACK("one");
    AT(MS(10) - 1, "");
    ck_assert_int_eq(POST("two", KEY("k"), TERM(UNIQUE, 1), .notify = true), id);
    AT(MS(10), "C done one acked");
    ck_assert_int_gt(POST("three", KEY("k"), TERM(UNIQUE, 1)), id);
    RUN("A three#1");
    stage_end();
}
END_TEST

START_TEST(a_chain_does_not_go_on_past_a_link_that_expires)
{
    BEGIN(9, 0);
    POST("one", TAG("1"));
    POST("two", TAG("2"), TEXT_TERM(AFTER_TAG, "1"), TERM(TTL, MS(5)), .notify = true);
    POST("three", TEXT_TERM(AFTER_TAG, "2"), .notify = true);
    POST("beside", TEXT_TERM(AFTER_TAG, "1"));
    RUN("A one#1");
    AT(MS(5), "C done two expired, C done three dropped");
    NACK("one", .kind = NACK_DEAD);
    RUN("");
    ck_assert_uint_eq(stage_select(SELECT_PURGE, (struct selector){ 0 }), 1);
    RUN("A beside#1");
    stage_end();
}
END_TEST

START_TEST(a_mark_is_not_reached_before_what_an_ack_has_released)
{
    const unsigned followers = 5;

    BEGIN(9, 0);
    POST("one", TAG("1"));
    for (unsigned i = 0; i < followers; i++)
        POST("two", TEXT_TERM(AFTER_TAG, "1"));
    RUN("A one#1");
    ACK("one");
    for (broker_mark(stage.broker); !broker_is_caught_up(stage.broker);)
        broker_run(stage.broker, 1);
    ck_assert_uint_eq(looper_counts(stage.looper)->copies[COPY_LEASED], followers);
    stage_end();
}
END_TEST

START_TEST(a_rule_goes_on_from_where_an_occurrence_was_moved_to)
{
    stage_begin();
    stage_subscribe(A, "l/t");
    const int64_t id = POST("tick", KEY("k"), TEXT_TERM(CRON, "*"));
    ck_assert_int_eq(POST("tock", KEY("k"), TEXT_TERM(CRON, "*"), .if_pending = IF_PENDING_DECLARE),
                     id);
    ck_assert_uint_eq(stage_conclude(stage_selection(
                          (struct select_options){ .action = SELECT_MOVE, .time_ns = MS(25) })),
                      1);
    AT(MS(25) - 1, "");
    AT(MS(45), "A tock");
    AT(MS(50) - 1, "");
    AT(MS(50), "A tock missed 2");
    stage_end();
}
END_TEST

START_TEST(a_message_that_waits_is_blocked_as_soon_as_its_tag_is_in_use)
{
    stage_begin();
    POST("whole", TEXT_TERM(AFTER_TAG, "part"));
    stage_barrier(B);
    RUN("");
    POST("part", TO("l/u"), TAG("part"), .time_ns = MS(5));
    RUN("B reached");
    ck_assert_uint_eq(looper_counts(stage.looper)->waiting, 0);
    stage_end();
}
END_TEST

static struct select_result reschedule(int64_t delay_ns)
{
    struct selection *selection =
        stage_selection((struct select_options){ .action = SELECT_MOVE, .time_ns = delay_ns });
    struct select_result result;

    ck_assert(selection_run(selection, 10000, &result));
    selection_free(selection);
    return result;
}

START_TEST(rescheduling_keeps_within_the_limit_on_memory)
{
    struct limits limits = LIMITS_NONE;

    stage_begin();
    limits.max_memory = 64 * KIB;
    broker_set_limits(stage.broker, &limits, NS_NEVER);
    while (POST("m", .time_ns = MS(5)) > 0)
        ;
    ck_assert_uint_eq(reschedule(MS(9)).count, looper_counts(stage.looper)->messages);

    const struct select_result result = reschedule(0); /* which makes an `at` of each */
    ck_assert_int_eq(result.error, -ENOBUFS);
    ck_assert_uint_gt(result.count, 0);
    ck_assert_uint_le(broker_bytes(stage.broker), limits.max_memory);
    stage_end();
}
END_TEST

START_TEST(a_quitting_looper_lets_nothing_be_put_off)
{
    BEGIN(1, .backoff_ns = MS(10));
    POST_NOW("one");
    RUN("A one#1");
    NACK("one", .kind = NACK_BACKOFF);
    quit_safely(stage.looper);
    ck_assert_int_eq(reschedule(1).error, -ESHUTDOWN);
    ck_assert_uint_eq(reschedule(0).count, 1);
    RUN("A one#2");
    stage_end();
}
END_TEST

TEST_SUITE("core jobs", topics_take_turns_and_a_retry_keeps_its_slot,
           a_message_that_waits_is_blocked_as_soon_as_its_tag_is_in_use,
           rescheduling_keeps_within_the_limit_on_memory, a_quitting_looper_lets_nothing_be_put_off,
           a_start_may_follow_exactly_per_after_the_rateth_before_it,
           priority_orders_front_jobs_too, an_exclusive_job_waits_for_no_other_user_or_key,
           a_dead_job_that_is_retried_does_not_run_beside_a_later_exclusive_one,
           an_exclusive_job_that_is_updated_excludes_those_of_its_new_user,
           lanes_and_locks_are_made_within_the_limit_on_memory,
           a_unique_post_is_answered_by_the_first_until_its_time_has_passed,
           a_chain_does_not_go_on_past_a_link_that_expires,
           a_mark_is_not_reached_before_what_an_ack_has_released,
           a_rule_goes_on_from_where_an_occurrence_was_moved_to)
