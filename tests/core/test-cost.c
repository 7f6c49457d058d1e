/* What requests cost, in broker.work, and that the dear ones are done in slices. */
#include <errno.h>
#include <stdio.h>

#include "core/query/shortlist.h"
#include "core/routing/waiting.h"
#include "core/stage.h"

#define MANY 2000
/* Far less than MANY, and more than any constant cost. */
#define FEW 64

/* Returns the work since the last call. */
static uint64_t spent(void)
{
    static uint64_t before;
    const uint64_t work = stage.broker->work - before;

    before = stage.broker->work;
    return work;
}

/* Returns @shape with each '#' as @number, until the next call. */
static const char *numbered(const char *shape, int number)
{
    static char text[64];
    char *at = text;

    for (; *shape; shape++)
        at += *shape == '#' ? sprintf(at, "%d", number) : sprintf(at, "%c", *shape);
    return text;
}

static void fill(const char *shape)
{
    for (int i = 0; i < MANY; i++)
        ck_assert_int_gt(POST("m", .draft.to = span_of(numbered(shape, i))), 0);
    RUN("");
    spent();
}

static int prepare(enum who who, const char *pattern, uint64_t budget)
{
    return route_prepare(stage.clients[who], stage.looper, span_of(pattern), budget);
}

START_TEST(a_pattern_is_not_tried_on_topics_that_lack_one_of_its_segments)
{
    stage_begin();
    fill("l/t#/common/x#");
    stage_subscribe(A, "l/*/common/none");
    RUN("");
    stage_subscribe(A, "l/*/common/x7");
    RUN("A m");
    stage_subscribe(A, "l/*/*/x8");
    RUN("A m");
    ck_assert_uint_eq(stage_select(SELECT_REMOVE, (struct selector){ .pattern = SPAN("l/*/*/x9") }),
                      1);
    ck_assert_uint_lt(spent(), FEW);
    stage_end();
}
END_TEST

START_TEST(nor_on_those_that_begin_differently)
{
    stage_begin();
    fill("l/t#/u/common");
    stage_subscribe(A, "l/t7/*/common");
    RUN("A m");
    ck_assert_uint_lt(spent(), FEW);
    stage_end();
}
END_TEST

START_TEST(a_rare_segment_in_the_wrong_place_is_no_match)
{
    stage_begin();
    fill("l/a/t#/common");
    POST("elsewhere", .draft.to = SPAN("l/b/t/rare"));
    POST("below", .draft.to = SPAN("l/b/t/rare/z"));
    POST("deeper", .draft.to = SPAN("l/a/t/u/rare"));
    POST("one", .draft.to = SPAN("l/a/t/rare"));
    POST("two", .draft.to = SPAN("l/a/u/rare/z"));
    RUN("");
    stage_subscribe(A, "l/a/*/rare");
    stage_subscribe(B, "l/a/*/rare/**");
    RUN("A one, B two");
    ck_assert_uint_eq(stage.looper->counts.waiting, MANY + 3);
    stage_end();
}
END_TEST

START_TEST(a_new_topic_counts_for_each_of_its_segments)
{
    stage_begin();
    POST("m", .draft.to = SPAN("l/a/b/c/d/e/f/g/h/i/j"));
    ck_assert_uint_ge(spent(), 10);
    stage_end();
}
END_TEST

START_TEST(a_route_is_made_in_slices_while_its_topics_change)
{
    struct handle *subscription;

    stage_begin();
    fill("l/t#");
    ck_assert_int_eq(prepare(A, "l/*", FEW), -EAGAIN);
    ck_assert_uint_lt(spent(), FEW + FEW);
    POST("passed", .draft.to = SPAN("l/t0"), .timing = TIMING_FRONT);
    POST("ahead", .draft.to = SPAN("l/t1999"), .timing = TIMING_FRONT);
    POST("new", .draft.to = SPAN("l/u"), .timing = TIMING_FRONT);
    RUN("");
    while (prepare(A, "l/*", FEW) == -EAGAIN)
        ;
    size_t tickets = 0;
    for (struct tree_node *node = stage.clients[A]->claim->tickets.first; node;
         node = tree_next(node))
        tickets++;
    ck_assert_uint_eq(tickets, MANY + 1);

    spent();
    ck_assert_int_eq(
        subscription_new(&subscription, stage.looper, stage.clients[A], SPAN("l/*"), 4), 0);
    RUN("A new, A ahead, A passed, A m");
    ck_assert_uint_lt(spent(), FEW);
    stage_end();
}
END_TEST

START_TEST(a_route_is_freed_in_slices)
{
    stage_begin();
    fill("l/t#");
    const struct account *account = stage.clients[A]->account;
    ck_assert_int_eq(prepare(A, "l/*", UINT64_MAX), 0);
    const uint64_t bytes = account->bytes;
    stage_close(A);
    broker_run(stage.broker, FEW);
    ck_assert_uint_eq(account->bytes, bytes / MANY * (MANY - FEW));
    RUN("");
    ck_assert_uint_eq(account->bytes, 0);
    stage_end();
}
END_TEST

START_TEST(a_route_that_has_ended_does_not_keep_a_full_daemon_from_being_drained)
{
    stage_begin();
    fill("l/t#");
    ck_assert_int_eq(prepare(A, "l/*", UINT64_MAX), 0);
    stage.broker->ledger.limits.max_memory = 1;
    ck_assert_int_eq(prepare(B, "l/**", UINT64_MAX), -ENOBUFS);
    stage_close(A);
    ck_assert_int_eq(prepare(B, "l/**", UINT64_MAX), 0);
    stage_end();
}
END_TEST

START_TEST(a_route_that_another_user_cannot_pay_for_is_made_again)
{
    stage_begin();
    fill("l/t#");
    ck_assert_int_eq(prepare(B, "l/**", UINT64_MAX), 0);
    ck_assert_int_eq(prepare(C, "l/*", FEW), -EAGAIN);
    stage.broker->ledger.limits.max_memory_per_user = stage.clients[C]->account->bytes;
    ck_assert_int_eq(prepare(A, "l/*", UINT64_MAX), 0);
    ck_assert_ptr_eq(stage.clients[A]->claim->payer, stage.clients[A]->account);
    ck_assert_int_eq(prepare(C, "l/*", FEW), 0);
    stage_end();
}
END_TEST

/* Whose slice meets the limit depends on how large the slices are. */
START_TEST(two_users_who_cannot_pay_for_a_route_are_both_refused)
{
    stage_begin();
    fill("l/t#");
    ck_assert_int_eq(prepare(B, "l/**", UINT64_MAX), 0);
    const uint64_t bytes = stage.broker->ledger.bytes;
    stage.broker->ledger.limits.max_memory = bytes + stage.clients[B]->account->bytes / 10;
    for (uint64_t budget = FEW; budget < 2 * FEW; budget++) {
        int a = -EAGAIN, c = -EAGAIN;
        for (int turns = 0; a == -EAGAIN || c == -EAGAIN; turns++) {
            ck_assert_int_lt(turns, FEW);
            a = a == -EAGAIN ? prepare(A, "l/*", budget) : a;
            c = c == -EAGAIN ? prepare(C, "l/*", budget) : c;
        }
        ck_assert_int_eq(a, -ENOBUFS);
        ck_assert_int_eq(c, -ENOBUFS);
        RUN("");
        ck_assert_uint_eq(stage.broker->ledger.bytes, bytes);
    }
    stage_end();
}
END_TEST

/* The second is walked by its namesakes. */
static const char *const growing[][2] = { { "l/t#", "l/*" }, { "l/t#/u", "l/*/u" } };

/* Makes more topics than a slice visits. */
static void outrun(const char *shape, int slice)
{
    ck_assert_int_lt(slice, 2 * MANY / FEW);
    for (int i = 0; i <= FEW; i++)
        POST("new", .draft.to = span_of(numbered(shape, MANY + slice * (FEW + 1) + i)));
    RUN("");
}

START_TEST(new_topics_do_not_keep_a_route_from_being_made)
{
    for (size_t i = 0; i < ARRAY_LEN(growing); i++) {
        stage_begin();
        fill(growing[i][0]);
        for (int slice = 0; prepare(A, growing[i][1], FEW) == -EAGAIN; slice++)
            outrun(growing[i][0], slice);
        size_t tickets = 0;
        for (struct tree_node *node = stage.clients[A]->claim->tickets.first; node;
             node = tree_next(node))
            tickets++;
        ck_assert_uint_eq(tickets, stage.looper->counts.waiting);
        stage_end();
    }
}
END_TEST

START_TEST(nor_a_selection_from_ending)
{
    for (size_t i = 0; i < ARRAY_LEN(growing); i++) {
        struct select_result result;

        stage_begin();
        fill(growing[i][0]);
        struct selection *selection = stage_selection((struct select_options){
            .action = SELECT_HAS,
            .selector = { .pattern = span_of(growing[i][1]), .tag = SPAN("none") } });
        for (int slice = 0; !selection_run(selection, FEW, &result); slice++)
            outrun(growing[i][0], slice);
        selection_free(selection);
        stage_end();
    }
}
END_TEST

START_TEST(a_half_made_route_ends_with_its_looper)
{
    stage_begin();
    fill("l/t#");
    ck_assert_int_eq(prepare(A, "l/*", FEW), -EAGAIN);
    looper_exit(stage.looper);
    RUN("");
    ck_assert_ptr_null(stage.clients[A]->claim);
    ck_assert_uint_eq(stage.broker->forest.nodes.count, 0);
    stage_end();
}
END_TEST

START_TEST(taking_one_message_at_a_time_finds_the_topics_once)
{
    struct handle *subscription;

    stage_begin();
    fill("l/t#");
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(prepare(A, "l/*", UINT64_MAX), 0);
        ck_assert_int_eq(
            subscription_new(&subscription, stage.looper, stage.clients[A], SPAN("l/*"), 1), 0);
        route_let_go(stage.clients[A]);
        RUN("A m");
        ck_assert_uint_lt(spent(), i == 0 ? MANY + FEW : FEW);
    }
    stage_end();
}
END_TEST

START_TEST(a_what_and_a_tag_are_looked_for_by_the_rarer)
{
    stage_begin();
    for (int i = 0; i < MANY; i++)
        POST("m", .draft.what = 1, .draft.tag = SPAN("common"));
    POST("m", .draft.what = 2, .draft.tag = SPAN("common"));
    POST("m", .draft.what = 1, .draft.tag = SPAN("rare"));
    spent();
    struct selector selector = { .has_what = true, .what = 2, .tag = SPAN("common") };
    ck_assert_uint_eq(stage_select(SELECT_REMOVE, selector), 1);
    ck_assert_uint_lt(spent(), FEW);
    selector = (struct selector){ .has_what = true, .what = 1, .tag = SPAN("rare") };
    ck_assert_uint_eq(stage_select(SELECT_REMOVE, selector), 1);
    ck_assert_uint_lt(spent(), FEW);
    stage_end();
}
END_TEST

/* A holds a lease of each of MANY jobs. The first is "first", and one more, "last", is ready. */
static struct group *lease_many(void)
{
    stage_begin();
    stage.broker->leases_at_once = FEW;
    struct group *group = stage_group("g", group_settings_initial());
    stage_join(A, group, MANY, MS(30));
    for (int i = 0; i <= MANY; i++)
        POST_NOW(i == 0 ? "first" : i < MANY ? "m" : "last");
    stage_run();
    return group;
}

START_TEST(the_leases_of_a_worker_that_has_gone_fail_in_slices_and_keep_their_order)
{
    struct group *group = lease_many();

    stage_join(B, group, 2, MS(30));
    stage_close(A);
    ck_assert_uint_eq(group->member_count, 1);
    ck_assert_ptr_null(lease_find(stage.clients[A], stage.lease_id));
    broker_run(stage.broker, FEW);
    ck_assert_uint_eq(stage.broker->leased, MANY - FEW);
    AT(MS(30), "B first#2, B m#2");
    ck_assert_uint_eq(group->copies[COPY_READY], MANY - 1);
    stage_end();
}
END_TEST

START_TEST(the_leases_of_a_group_that_has_ended_are_dropped_in_slices)
{
    ck_assert_uint_eq(group_remove(lease_many(), NULL), MANY + 1);
    ck_assert_ptr_null(lease_find(stage.clients[A], stage.lease_id));
    ck_assert_uint_eq(stage.broker->leased, MANY);
    RUN("A ungrouped (g)");
    ck_assert_uint_eq(stage.broker->ledger.bytes, 0);
    stage_end();
}
END_TEST

START_TEST(and_so_are_those_of_a_looper_that_exits_while_they_fail)
{
    lease_many();
    stage_close(A);
    broker_run(stage.broker, FEW);
    ck_assert_uint_eq(looper_exit(stage.looper), MANY + 1);
    ck_assert_uint_gt(stage.broker->leased, MANY / 2);
    RUN("");
    ck_assert_uint_eq(stage.broker->ledger.bytes, 0);
    stage_end();
}
END_TEST

static struct handle *monitor(enum who who, const char *pattern)
{
    struct handle *made;

    ck_assert_int_eq(monitor_new(&made, stage.clients[who], span_of(pattern)), 0);
    return made;
}

START_TEST(a_post_costs_nothing_for_the_monitors_of_other_loopers_and_topics)
{
    stage_begin();
    struct handle *oldest = monitor(A, "l/t/*");
    for (int i = 0; i < MANY; i++) {
        monitor(A, numbered("k#/**", i));
        monitor(A, numbered("l/*/x#", i));
    }
    monitor(B, "l/*/x7");
    subscription_cancel(oldest);
    spent();
    POST("m", .draft.to = SPAN("l/t/y"));
    RUN("");
    POST("m", .draft.to = SPAN("l/t/x7"));
    RUN("A sees post, B sees post");
    ck_assert_uint_lt(spent(), FEW);
    stage_end();
}
END_TEST

START_TEST(a_barrier_costs_nothing_for_the_monitors_of_other_loopers)
{
    stage_begin();
    for (int i = 0; i < MANY; i++)
        monitor(A, numbered("k#/**", i));
    monitor(B, "l/none");
    spent();
    stage_barrier(C);
    RUN("B sees barrier, C reached");
    ck_assert_uint_lt(spent(), FEW);
    stage_end();
}
END_TEST

/* Each topic's messages rank before all that the survey has seen. */
START_TEST(a_survey_gives_up_where_it_would_see_every_message)
{
    struct shortlist messages, copies;
    const int count = 100 * 1000;

    stage_begin();
    for (int i = 0; i < count; i++) {
        POST("m", .draft.to = span_of(numbered("l/t#", i / 100)), .timing = TIMING_FRONT);
        broker_run(stage.broker, UINT64_MAX);
    }
    spent();
    ck_assert(shortlist_init(&messages, 100) == 0 && shortlist_init(&copies, 100) == 0);
    ck_assert(!shortlist_survey(&messages, &copies, stage.looper));
    ck_assert_uint_lt(spent(), (unsigned)count / 2);
    ck_assert(messages.count == 0 && !messages.more);
    shortlist_deinit(&messages);
    shortlist_deinit(&copies);
    stage_end();
}
END_TEST

START_TEST(the_copies_of_one_message_are_listed_in_one_pass)
{
    struct shortlist messages, copies;
    const struct copy *copy = NULL;

    stage_begin();
    for (int i = 0; i < MANY; i++)
        stage_group(numbered("g#", i), group_settings_initial());
    POST_NOW("m");
    RUN("");
    ck_assert(shortlist_init(&messages, MANY) == 0 && shortlist_init(&copies, MANY) == 0);
    ck_assert(shortlist_survey(&messages, &copies, stage.looper));
    shortlist_finish(&copies);
    spent();
    for (int i = 0; i < MANY; i++)
        ck_assert_ptr_nonnull(copy = shortlist_find_copy(stage.looper, &copies.entries[i], copy));
    ck_assert_uint_eq(spent(), MANY);
    shortlist_deinit(&messages);
    shortlist_deinit(&copies);
    stage_end();
}
END_TEST

START_TEST(subscribers_are_counted_by_the_pattern)
{
    stage_begin();
    stage_set_room(A, ROOM_BEHIND);
    for (int i = 0; i < MANY; i++)
        stage_subscribe(A, i % 2 ? "l/t" : "l/*");
    POST_NOW("m");
    struct topic *topic = topic_find(stage.broker, SPAN("l/t"));
    ck_assert_uint_eq(topic_subscribers(topic), MANY);
    RUN("");
    stage_group("g", group_settings_initial());
    spent();
    ck_assert_uint_eq(topic_subscribers(topic), MANY);
    ck_assert_uint_lt(spent(), FEW);
    stage_end();
}
END_TEST

static unsigned height(const struct tree_node *node)
{
    const unsigned left = node ? height(node->child[0]) : 0,
                   right = node ? height(node->child[1]) : 0;
    return node ? 1 + MAX(left, right) : 0;
}

START_TEST(timers_that_were_armed_in_order_leave_no_long_search_for_a_later_one)
{
    stage_begin();
    for (int i = 0; i < 10 * MANY; i++)
        POST("m", TERM(TTL, MS(1000) + i));
    ck_assert_uint_lt(height(stage.looper->timers.root), 256);
    for (int i = 0; i < MANY; i++)
        POST("m", TERM(TTL, MS(1000) + i * 7919 % (10 * MANY)));
    AT(MS(1000) + MANY, "");
    ck_assert_uint_lt(height(stage.looper->timers.root), 256);
    stage_end();
}
END_TEST

/* A is the one worker of a group with @settings. */
static struct group *begin_working(struct group_settings settings, uint64_t window)
{
    stage_begin();
    struct group *group = stage_group("g", settings);
    stage_join(A, group, window, MS(1000));
    return group;
}

static void ack_latest(void)
{
    ck_assert_int_eq(lease_ack(stage_lease(A), (struct span){ 0 }), 0);
}

/* Each of a few jobs like @post goes through, at a cost that has nothing to do with MANY. */
static void assert_jobs_are_cheap(struct post post)
{
    stage_run();
    spent();
    for (int i = 0; i < 3; i++) {
        ck_assert_int_gt(stage_post(C, "job", post), 0);
        RUN("A job#1");
        ack_latest();
        RUN("");
        ck_assert_uint_lt(spent(), FEW);
    }
    stage_end();
}

START_TEST(a_stuck_topic_costs_the_others_nothing)
{
    begin_working((struct group_settings){ .max_per_topic = 1 }, 2);
    for (int i = 0; i < MANY; i++)
        POST("m", TO("l/stuck"), TERM(PRIORITY, 1));
    assert_jobs_are_cheap((struct post){ 0 });
}
END_TEST

START_TEST(nor_do_many_stuck_topics)
{
    begin_working((struct group_settings){ .max_per_topic = 1 }, MANY / 2 + 1);
    for (int i = 0; i < MANY; i++)
        POST("m", .draft.to = span_of(numbered("l/t#", i / 2)));
    assert_jobs_are_cheap((struct post){ 0 });
}
END_TEST

START_TEST(nor_do_jobs_that_wait_for_their_keys)
{
    begin_working(group_settings_initial(), MANY + 1);
    for (int i = 0; i < 2 * MANY; i++) {
        POST("m", .draft.key = span_of(numbered("#", i % MANY)), TERM(EXCLUSIVE, true));
        stage_run();
    }
    ck_assert_uint_eq(stage.looper->counts.copies[COPY_READY], MANY);
    assert_jobs_are_cheap((struct post){ .draft.key = SPAN("k"), TERM(EXCLUSIVE, true) });
}
END_TEST

START_TEST(nor_do_blocked_jobs)
{
    begin_working(group_settings_initial(), 1);
    POST("m", .draft.tag = SPAN("late"), .time_ns = MS(1));
    for (int i = 0; i < MANY; i++)
        POST("m", TEXT_TERM(AFTER_TAG, "late"));
    assert_jobs_are_cheap((struct post){ .draft.tag = SPAN("late") });
}
END_TEST

START_TEST(nor_does_what_is_remembered)
{
    begin_working(group_settings_initial(), 1);
    for (int i = 0; i < MANY; i++) {
        POST("m", .draft.key = span_of(numbered("#", i)), TERM(UNIQUE, MS(1)));
        stage_run();
        ack_latest();
    }
    stage_run();
    spent();
    POST("m", .draft.key = SPAN("7"), TERM(UNIQUE, 1));
    ck_assert_uint_eq(stage_select(SELECT_REMOVE, (struct selector){ .key = SPAN("8") }), 0);
    RUN("");
    ck_assert_uint_lt(spent(), FEW);
    ck_assert_uint_eq(stage.looper->counts.remembered, MANY - 1);
    stage_end();
}
END_TEST

START_TEST(a_priority_passes_a_backlog_and_a_rate_holds_it_at_no_cost)
{
    begin_working((struct group_settings){ .rate = 1, .per_ns = MS(1) }, MANY);
    for (int i = 0; i < MANY; i++)
        POST("m", TERM(PRIORITY, i % 100));
    RUN("A m#1");
    spent();
    POST("urgent", TERM(PRIORITY, 100));
    AT(MS(1), "A urgent#1");
    AT(MS(2), "A m#1");
    ck_assert_uint_lt(spent(), FEW);
    stage_end();
}
END_TEST

START_TEST(blocked_jobs_are_released_in_slices)
{
    begin_working(group_settings_initial(), 1);
    POST("first", .draft.tag = SPAN("first"));
    for (int i = 0; i < MANY; i++)
        POST("m", TEXT_TERM(AFTER_TAG, "first"));
    RUN("A first#1");
    spent();
    ack_latest();
    broker_run(stage.broker, FEW);
    ck_assert_uint_lt(spent(), 2 * FEW);
    RUN("A m#1");
    ck_assert_uint_lt(spent(), 4 * MANY);
    stage_end();
}
END_TEST

START_TEST(one_of_many_repeats_is_declared_moved_and_sent_at_no_cost)
{
    const struct select_options move = { .action = SELECT_MOVE,
                                         .selector = { SPAN("l/t"), .key = SPAN("7") } };

    stage_begin();
    stage_subscribe(A, "l/t");
    for (int i = 0; i < MANY; i++)
        POST("m", .draft.key = span_of(numbered("#", i)), TEXT_TERM(CRON, "*"));
    RUN("");
    spent();
    POST("new", .draft.key = SPAN("7"), TEXT_TERM(CRON, "*"), .if_pending = IF_PENDING_DECLARE);
    ck_assert_uint_eq(stage_conclude(stage_selection(move)), 1);
    RUN("A new");
    ck_assert_uint_lt(spent(), FEW);
    stage_end();
}
END_TEST

START_TEST(one_of_many_values_is_replaced_and_found_at_no_cost)
{
    stage_begin();
    for (int i = 0; i < MANY; i++)
        POST("m", .draft.to = span_of(numbered("l/t#", i)), TERM(RETAIN, true));
    RUN("");
    spent();
    POST("new", TO("l/t7"), TERM(RETAIN, true));
    RUN("");
    subscription_want_values(stage_subscribe(A, "l/t7"));
    RUN("A new");
    ck_assert_uint_lt(spent(), FEW);
    stage_end();
}
END_TEST

static void drop_oldest_from_now(void)
{
    looper_configure(
        stage.looper, ORIGIN_CREATED,
        &(struct looper_settings){ .max_messages = (int64_t)stage.looper->counts.messages,
                                   .when_full = WHEN_FULL_DROP_OLDEST });
}

/* The first to be dropped has them all listed. */
static void assert_dropping_is_cheap(void)
{
    POST_NOW("m");
    stage_run();
    drop_oldest_from_now();
    spent();
    for (int i = 0; i < MANY; i++)
        ck_assert_int_gt(POST("m", TO("l/u")), 0);
    ck_assert_uint_eq(stage.looper->counts.dropped, MANY);
    ck_assert_uint_lt(spent(), 8 * MANY);
    stage_end();
}

START_TEST(the_oldest_is_found_at_no_cost_for_values_and_the_future)
{
    stage_begin();
    for (int i = 0; i < MANY; i++) {
        POST("m", .draft.to = span_of(numbered("l/t#", i)), TERM(RETAIN, true));
        POST("m", .time_ns = MS(1));
    }
    assert_dropping_is_cheap();
}
END_TEST

START_TEST(nor_for_those_that_block_another)
{
    stage_begin();
    for (int i = 0; i < MANY; i++)
        POST("m", .draft.tag = SPAN("part"));
    POST_AS(B, "whole", TEXT_TERM(AFTER_TAG, "part"), .draft.key = SPAN("k"), TERM(EVERY, MS(1)));
    assert_dropping_is_cheap();
}
END_TEST

START_TEST(nor_for_leases_and_repeats_that_wait)
{
    begin_working(group_settings_initial(), MANY);
    for (int i = 0; i < MANY; i++)
        POST_NOW("m");
    for (int i = 0; i < MANY; i++)
        POST("m", .draft.key = span_of(numbered("#", i)), TERM(EVERY, MS(1)));
    assert_dropping_is_cheap();
}
END_TEST

TEST_SUITE("core cost", a_stuck_topic_costs_the_others_nothing, nor_do_many_stuck_topics,
           nor_do_jobs_that_wait_for_their_keys, nor_do_blocked_jobs, nor_does_what_is_remembered,
           a_priority_passes_a_backlog_and_a_rate_holds_it_at_no_cost,
           blocked_jobs_are_released_in_slices,
           one_of_many_repeats_is_declared_moved_and_sent_at_no_cost,
           one_of_many_values_is_replaced_and_found_at_no_cost,
           the_oldest_is_found_at_no_cost_for_values_and_the_future,
           nor_for_those_that_block_another, nor_for_leases_and_repeats_that_wait,
           a_pattern_is_not_tried_on_topics_that_lack_one_of_its_segments,
           nor_on_those_that_begin_differently, a_rare_segment_in_the_wrong_place_is_no_match,
           a_new_topic_counts_for_each_of_its_segments,
           a_route_is_made_in_slices_while_its_topics_change, a_route_is_freed_in_slices,
           a_route_that_has_ended_does_not_keep_a_full_daemon_from_being_drained,
           a_route_that_another_user_cannot_pay_for_is_made_again,
           two_users_who_cannot_pay_for_a_route_are_both_refused,
           new_topics_do_not_keep_a_route_from_being_made, nor_a_selection_from_ending,
           a_half_made_route_ends_with_its_looper,
           taking_one_message_at_a_time_finds_the_topics_once,
           a_what_and_a_tag_are_looked_for_by_the_rarer,
           the_leases_of_a_worker_that_has_gone_fail_in_slices_and_keep_their_order,
           the_leases_of_a_group_that_has_ended_are_dropped_in_slices,
           and_so_are_those_of_a_looper_that_exits_while_they_fail,
           a_post_costs_nothing_for_the_monitors_of_other_loopers_and_topics,
           a_barrier_costs_nothing_for_the_monitors_of_other_loopers,
           a_survey_gives_up_where_it_would_see_every_message,
           the_copies_of_one_message_are_listed_in_one_pass, subscribers_are_counted_by_the_pattern,
           timers_that_were_armed_in_order_leave_no_long_search_for_a_later_one)
