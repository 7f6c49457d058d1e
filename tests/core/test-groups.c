/* Leases, retries and dead copies. */
#include "core/stage.h"

#define LEASE_NS MS(30)

static struct group *begin(uint32_t max_attempts, int64_t backoff_ns, int64_t max_backoff_ns)
{
    stage_begin();
    struct group *group =
        stage_group("g", (struct group_settings){ .max_attempts = max_attempts,
                                                  .backoff_ns = backoff_ns,
                                                  .max_backoff_ns = max_backoff_ns });
    stage_join(A, group, 1, LEASE_NS);
    return group;
}

#define NACK(who, ...) \
    ck_assert_int_eq(lease_nack(stage_lease(who), &(struct nack){ __VA_ARGS__ }), 0)
#define ACK(who, result) ck_assert_int_eq(lease_ack(stage_lease(who), span_of(result)), 0)

START_TEST(backoff_doubles_up_to_its_cap)
{
    begin(4, MS(10), MS(25));
    POST("job", .notify = true);
    RUN("A job#1");
    NACK(A, .kind = NACK_BACKOFF);
    AT(MS(10) - 1, "");
    AT(MS(10), "A job#2");
    NACK(A, .kind = NACK_BACKOFF);
    AT(MS(30) - 1, "");
    AT(MS(30), "A job#3");
    NACK(A, .kind = NACK_BACKOFF);
    AT(MS(55) - 1, "");
    AT(MS(55), "A job#4");
    NACK(A, .reason = SPAN("no"));
    RUN("C done job dead (no)");
    stage_end();
}
END_TEST

START_TEST(backoff_does_not_overflow_after_many_attempts)
{
    begin(UINT32_MAX, MS(1), DURATION_MAX_NS);
    POST_NOW("job");
    for (int i = 0; i < 100; i++) {
        stage_run();
        NACK(A, .kind = NACK_DELAY);
    }
    RUN("A job#101");
    NACK(A, .kind = NACK_BACKOFF);
    AT(DURATION_MAX_NS - 1, "");
    AT(DURATION_MAX_NS, "A job#102");
    stage_end();
}
END_TEST

START_TEST(a_lease_runs_from_its_last_touch)
{
    begin(1, 0, 0);
    POST("job", .notify = true);
    RUN("A job#1");
    AT(LEASE_NS - 1, "");
    lease_touch(stage_lease(A));
    AT(2 * LEASE_NS - 2, "");
    AT(2 * LEASE_NS - 1, "C done job dead (the lease expired)");
    ck_assert_ptr_null(lease_find(stage.clients[A], stage.lease_id));
    stage_end();
}
END_TEST

START_TEST(a_release_is_not_counted_and_a_close_is_not_backed_off)
{
    struct group *group = begin(2, MS(10), MS(10));
    POST_NOW("job");
    RUN("A job#1");
    NACK(A, .kind = NACK_RELEASE);
    RUN("A job#1");
    stage_join(B, group, 1, LEASE_NS);
    stage_close(A);
    RUN("B job#2");
    stage_end();
}
END_TEST

START_TEST(members_take_turns_within_their_windows)
{
    stage_begin();
    struct group *group = stage_group("g", group_settings_initial());
    stage_join(A, group, 3, LEASE_NS);
    stage_join(B, group, 2, LEASE_NS);
    for (const char *const *name = (const char *[]){ "1", "2", "3", "4", "5", "6", 0 }; *name;
         name++)
        POST_NOW(*name);
    RUN("A 1#1, B 2#1, A 3#1, B 4#1, A 5#1");
    ACK(A, NULL);
    RUN("A 6#1");
    stage_end();
}
END_TEST

START_TEST(max_in_flight_runs_jobs_one_at_a_time)
{
    stage_join(B, begin(2, 0, 0), 5, LEASE_NS);
    looper_configure(stage.looper, ORIGIN_CREATED, &(struct looper_settings){ .max_in_flight = 1 });
    POST_NOW("one");
    POST_NOW("two");
    RUN("A one#1");
    ACK(A, NULL);
    RUN("B two#1");
    stage_end();
}
END_TEST

START_TEST(a_retry_holds_up_a_barrier_but_no_later_job)
{
    begin(2, MS(10), MS(10));
    POST_NOW("one");
    POST_NOW("two");
    stage_barrier(B);
    POST_NOW("held");
    RUN("A one#1");
    NACK(A, .kind = NACK_BACKOFF);
    RUN("A two#1");
    ACK(A, NULL);
    RUN("");
    AT(MS(10), "A one#2");
    ACK(A, NULL);
    RUN("B reached");
    stage_end();
}
END_TEST

START_TEST(a_ttl_spares_a_lease_but_not_its_retry)
{
    begin(2, 0, 0);
    POST("job", TERM(TTL, MS(5)), .notify = true);
    RUN("A job#1");
    AT(MS(6), "");
    NACK(A, .kind = NACK_BACKOFF);
    RUN("C done job expired");
    stage_end();
}
END_TEST

START_TEST(a_dead_copy_is_retried_afresh_past_barriers_and_its_ttl)
{
    begin(1, 0, 0);
    POST("job", TERM(TTL, MS(5)));
    RUN("A job#1");
    NACK(A, .kind = NACK_BACKOFF);
    stage_barrier(B);
    AT(MS(100), "B reached");
    ck_assert_uint_eq(stage_select(SELECT_HAS, (struct selector){ 0 }), 0);
    ck_assert_uint_eq(stage_select(SELECT_RETRY, (struct selector){ .group = SPAN("h") }), 0);
    ck_assert_uint_eq(stage_select(SELECT_RETRY, (struct selector){ .group = SPAN("g") }), 1);
    RUN("A job#1");
    stage_end();
}
END_TEST

START_TEST(a_removed_lease_is_not_retried)
{
    begin(5, 0, 0);
    POST("job", .notify = true);
    RUN("A job#1");
    ck_assert_uint_eq(stage_select(SELECT_REMOVE, (struct selector){ 0 }), 0);
    NACK(A, .kind = NACK_BACKOFF);
    RUN("C done job removed");
    stage_end();
}
END_TEST

START_TEST(keys_go_on_merging_behind_a_busy_worker)
{
    begin(1, 0, 0);
    POST("one", .draft.key = SPAN("k"));
    RUN("A one#1");
    POST("two", .draft.key = SPAN("k"), .notify = true);
    RUN("");
    POST("three", .draft.key = SPAN("k"));
    ACK(A, NULL);
    RUN("C done two replaced, A three#1");
    stage_end();
}
END_TEST

START_TEST(the_outcome_waits_for_every_group_and_has_the_first_result)
{
    begin(1, 0, 0);
    struct group *other = stage_group("h", group_settings_initial());
    POST("job", .notify = true);
    RUN("A job#1");
    ACK(A, "first");
    stage_join(B, other, 1, LEASE_NS);
    RUN("B job#1");
    ACK(B, "second");
    RUN("C done job acked (first)");
    stage_end();
}
END_TEST

START_TEST(a_hold_is_announced_when_the_last_lease_ends)
{
    begin(1, 0, 0);
    POST_NOW("one");
    POST_NOW("two");
    RUN("A one#1");
    ck_assert_int_eq(pause_hold(stage.looper, stage.clients[B]), 0);
    RUN("");
    ACK(A, NULL);
    RUN("B paused");
    stage_close(B);
    RUN("A two#1");
    stage_end();
}
END_TEST

START_TEST(a_cramped_host_makes_copies_only_as_they_are_taken)
{
    stage_begin();
    struct group *group = stage_group("g", group_settings_initial());
    stage.broker->ledger.cramped = true;
    POST_NOW("one");
    POST_NOW("two");
    POST_NOW("three");
    POST_NOW("four");
    RUN("");
    ck_assert_uint_eq(group->copies[COPY_READY], 1);

    stage_join(A, group, 1, MS(1000));
    RUN("A one#1");
    ck_assert_uint_eq(group->copies[COPY_READY], 1);

    stage.broker->ledger.cramped = false;
    RUN("");
    ck_assert_uint_eq(group->copies[COPY_READY], 3);
    stage_end();
}
END_TEST

TEST_SUITE("core groups", backoff_doubles_up_to_its_cap,
           backoff_does_not_overflow_after_many_attempts, a_lease_runs_from_its_last_touch,
           a_release_is_not_counted_and_a_close_is_not_backed_off,
           members_take_turns_within_their_windows, max_in_flight_runs_jobs_one_at_a_time,
           a_retry_holds_up_a_barrier_but_no_later_job, a_ttl_spares_a_lease_but_not_its_retry,
           a_dead_copy_is_retried_afresh_past_barriers_and_its_ttl, a_removed_lease_is_not_retried,
           keys_go_on_merging_behind_a_busy_worker,
           the_outcome_waits_for_every_group_and_has_the_first_result,
           a_hold_is_announced_when_the_last_lease_ends,
           a_cramped_host_makes_copies_only_as_they_are_taken)
