/* SIM_FIRST and SIM_RUNS choose other seeds: SIM_FIRST=17 SIM_RUNS=1 repeats one run. */
#include "core/sim/sim.h"
#include "support/suite.h"

#define RUNS 44
#define OPERATIONS 600

static uint64_t setting(const char *name, uint64_t fallback)
{
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : fallback;
}

static void assert_all_seen(const unsigned long *counts, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ck_assert_msg(counts[i] > 0, "kind %zu of %zu never came up", i, size);
}

static void simulate(bool starves)
{
    const uint64_t first = setting("SIM_FIRST", 0), runs = setting("SIM_RUNS", RUNS);
    struct sim_tally tally = { 0 };

    for (uint64_t seed = first; seed < first + runs; seed++)
        sim_run(&(struct sim_plan){ .seed = seed, .operations = OPERATIONS, .starves = starves },
                &tally);
    if (runs < RUNS)
        return;
    assert_all_seen(tally.outcomes, ARRAY_LEN(tally.outcomes));
    assert_all_seen(tally.notices, ARRAY_LEN(tally.notices));
    assert_all_seen(tally.traces, ARRAY_LEN(tally.traces));
    assert_all_seen(tally.limits, ARRAY_LEN(tally.limits));
    assert_all_seen(tally.verdicts, ARRAY_LEN(tally.verdicts));
    assert_all_seen(tally.sights, ARRAY_LEN(tally.sights));
}

START_TEST(the_core_keeps_to_the_model)
{
    simulate(false);
}
END_TEST

START_TEST(it_does_so_when_memory_runs_short)
{
    simulate(true);
}
END_TEST

TEST_SUITE("simulation", the_core_keeps_to_the_model, it_does_so_when_memory_runs_short)
