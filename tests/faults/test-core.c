/* Fails each allocation of some simulated runs in turn. The simulation checks that the request is
 * refused with nothing changed, or that the looper does its step later. */
#include "core/sim/sim.h"
#include "core/stage.h"
#include "faults/fault.h"

#define SEEDS 6
#define OPERATIONS 115

static void simulate(uint64_t seed, unsigned long spared, unsigned long doomed)
{
    fault = (struct fault){ .spared = spared, .doomed = doomed };
    sim_run(&(struct sim_plan){ .seed = seed, .operations = OPERATIONS, .small = true },
            &(struct sim_tally){ 0 });
}

static void fail_each(unsigned long at_a_time)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        simulate(seed, 0, 0);
        const unsigned long allocations = fault.counted;
        ck_assert_uint_gt(allocations, 20);
        for (unsigned long spared = 0; spared < allocations; spared++) {
            simulate(seed, spared, at_a_time);
            ck_assert_uint_gt(fault.failed, 0);
        }
    }
}

START_TEST(any_one_allocation_may_fail)
{
    fail_each(1);
}
END_TEST

START_TEST(so_may_the_ones_after_it)
{
    fail_each(10);
}
END_TEST

/* A close cannot be refused. The simulation spares those that post wills. */
START_TEST(wills_that_find_no_memory_are_posted_later_in_their_order)
{
    unsigned long spared = 0;

    do {
        stage_begin();
        stage_subscribe(A, "l/**");
        POST_AS(B, "one", TERM(ON_CLOSE, ON_CLOSE_POST));
        POST_AS(B, "two", TERM(ON_CLOSE, ON_CLOSE_POST), TO("l/u"), TERM(RETAIN, true));
        POST_AS(B, "tied", TERM(ON_CLOSE, ON_CLOSE_REMOVE), .time_ns = MS(5));
        RUN("");
        fault = (struct fault){ .active = true, .spared = spared++, .doomed = 3 };
        client_leave(stage.clients[B]);
        fault.active = false;
        AT(MS(5), "A one, A two");
        stage_end();
    } while (fault.failed);
    ck_assert_uint_gt(spared, 1);
}
END_TEST

TEST_SUITE("core faults", any_one_allocation_may_fail, so_may_the_ones_after_it,
           wills_that_find_no_memory_are_posted_later_in_their_order)
