/* The run itself: choices, time, clients, and the loopers' steps. */
#include <stdio.h>

#include "core/sim/world.h"
#include "faults/fault.h"
#include "support/random.h"

/* More than the core can need to come to rest. */
#define STEPS_MAX 100000

const char *const sim_keys[3] = { "k", "key", "kex" };
const char *const sim_tags[2] = { "k", "tag" };
const char *const sim_groups[2] = { "g", "h" };

unsigned roll(struct world *world, unsigned bound)
{
    struct sim_plan *plan = &world->plan;

    if (!plan->script)
        return random_below(&plan->seed, bound);
    if (!plan->script_size)
        return 0;
    plan->script_size--;
    return *plan->script++ % bound;
}

bool sometimes(struct world *world, unsigned one_in)
{
    return roll(world, one_in) == one_in - 1;
}

bool uses(struct world *world, enum feature feature, unsigned one_in)
{
    return world->features >> feature & 1 && sometimes(world, one_in);
}

void pick_address(const struct actor *actor, char out[static 16])
{
    static const char *const topics[] = { "x", "x", "y", "x/y", "y/y", "x/y/z" };
    snprintf(out, 16, "%s/%s", actor->looper->name, PICK(actor->world, topics));
}

void pick_pattern(const struct actor *actor, char out[static 16])
{
    static const char *const topics[] = {
        "**", "**", "x", "y", "*", "*/y", "x/**", "*/*/z", "y/*"
    };
    snprintf(out, 16, "%s/%s", actor->looper->name,
             uses(actor->world, FEATURE_WORK, 2) ? "**" : PICK(actor->world, topics));
}

/* Few and round, so that times often tie. */
int64_t pick_duration(struct world *world)
{
    static const int64_t choices_ms[] = { 0, 1, 2, 5, 10, 10, 20, 50 };
    return PICK(world, choices_ms) * NS_PER_MS;
}

static void call_begin(struct world *world)
{
    EACH(client, world->model.clients)
        client->room = host_room(client);
    world->failed_before = fault.failed;
    world->bytes_before = world->broker->ledger.bytes;
}

void call_end(struct world *world)
{
    observe(world);
    selections_sweep(world);
    compare(world);
    call_begin(world);
}

bool call_accepted(struct world *world, int result)
{
    REQUIRE(result == 0 || (result == -ENOMEM && fault.failed > world->failed_before) ||
            (result == -ENOBUFS && world->model.tight));
    world->tally->sights[SAW_REFUSAL] += result < 0;
    return result == 0;
}

static void step(struct world *world)
{
    broker_run(world->broker, 1);
    call_end(world);
}

static void advance(struct world *world, int64_t by_ns)
{
    world->model.now_ns += by_ns;
    broker_set_time(world->broker, world->model.now_ns);
    timing_fix_ats(&world->model, false);
}

static void come_to_rest(struct world *world)
{
    selections_unfreeze(world);
    call_end(world);
    for (unsigned steps = 0;
         broker_is_busy(world->broker) || world->failed_rested != fault.failed;) {
        REQUIRE(++steps < STEPS_MAX);
        if (broker_is_busy(world->broker)) {
            step(world);
        } else { /* a looper that found no memory tries again a little later */
            world->failed_rested = fault.failed;
            advance(world, 100 * NS_PER_MS);
        }
    }
    compare_at_rest(world);
}

static void op_rest(const struct actor *actor)
{
    come_to_rest(actor->world);
}

static void op_steps(const struct actor *actor)
{
    for (unsigned count = 1 + roll(actor->world, 8); count; count--)
        step(actor->world);
}

static void op_sync(const struct actor *actor)
{
    struct world *world = actor->world;

    selections_unfreeze(world);
    call_end(world);
    broker_mark(world->broker);
    EACH(looper, world->model.loopers)
        EACH_MESSAGE(message, looper)
            message->unsynced = tags_hold_back(looper, message);
    for (unsigned steps = 0; !broker_is_caught_up(world->broker); step(world))
        REQUIRE(++steps < STEPS_MAX);
    if (world->failed_rested == fault.failed)
        EACH(looper, world->model.loopers)
            EACH_MESSAGE(message, looper)
                REQUIRE(message->unsynced || !ask_must_go_out(looper, message));
}

/* Often to the very nanosecond of the next deadline, or to the one before. */
static void op_advance(const struct actor *actor)
{
    struct world *world = actor->world;
    const int64_t until_ns = ask_deadline(actor->looper), now_ns = world->model.now_ns;
    const unsigned choice = roll(world, 6);

    if (choice < 2 && until_ns > now_ns && until_ns < now_ns + NS_PER_SEC)
        advance(world, until_ns - now_ns - choice);
    else
        advance(world, pick_duration(world));
}

/* The daemon has not run for a while, which does not count against leases. */
static void op_oversleep(const struct actor *actor)
{
    struct model *model = &actor->world->model;
    const int64_t lost_ns = pick_duration(actor->world);

    advance(actor->world, lost_ns);
    broker_extend_leases(actor->world->broker, lost_ns);
    EACH(looper, model->loopers)
        EACH_MESSAGE(message, looper)
            EACH(copy, message->copies)
                if (copy->leased)
                    copy->until_ns =
                        MIN(copy->until_ns + lost_ns, model->now_ns + copy->member->lease_ns);
}

/* Mostly a small step; now and then one of hours, or into 1970 and back. */
int64_t pick_wall_offset(struct world *world)
{
    const int64_t offset_ns = world->model.wall_offset_ns, sign = roll(world, 2) ? 1 : -1;

    if (wall_is_unset(wall_now(&world->model)))
        return world->set_offset_ns;
    world->set_offset_ns = offset_ns;
    if (uses(world, FEATURE_SCHEDULES, 8))
        return 0;
    if (uses(world, FEATURE_SCHEDULES, 4))
        return offset_ns + sign * (2 + 2 * roll(world, 2)) * 3600 * NS_PER_SEC;
    return offset_ns + sign * pick_duration(world);
}

static void op_step_wall(const struct actor *actor)
{
    struct world *world = actor->world;
    struct model *model = &world->model;

    model->now_ns += roll(world, 2) * NS_PER_MS;
    const int64_t offset_ns = pick_wall_offset(world);
    /* Without memory an `at` keeps following the clock for a while, which the model does not. */
    fault.active = false;
    broker_step_wall(world->broker, model->now_ns, offset_ns);
    fault.active = true;
    timing_set_wall(model, offset_ns);
}

static void op_fall_behind(const struct actor *actor)
{
    actor->client->slow = true;
    actor->client->unsent += roll(actor->world, 7);
}

static void op_catch_up(const struct actor *actor)
{
    struct m_client *client = &PICK(actor->world, actor->world->model.clients);

    if (!client->used)
        return;
    const bool was_behind = host_room(client) != ROOM_READY;
    client->unsent = 0;
    client->slow &= roll(actor->world, 2);
    call_begin(actor->world);
    if (was_behind)
        client_wake(client->core);
}

static bool has_estate(const struct actor *actor)
{
    const struct model *model = &actor->world->model;

    EACH(looper, model->loopers)
        if ((looper->testators | looper->tied) & client_bit(model, actor->client))
            return true;
    return false;
}

static void op_half_close(const struct actor *actor)
{
    /* A will could change a message under a selection. And without memory it is posted late. */
    const bool faults = fault.active;

    if (has_estate(actor)) {
        selections_finish(actor->world);
        fault.active = false;
    }
    client_end_input(actor->client->core);
    fault.active = faults;
    model_end_input(&actor->world->model, actor->client);
}

void op_close(const struct actor *actor)
{
    if (has_estate(actor)) { /* the order of what ends together is the core's to choose */
        op_half_close(actor);
        call_end(actor->world);
    }
    client_leave(actor->client->core);
    REQUIRE(!client_is_listening(actor->client->core));
    client_free(actor->client->core);
    model_close(&actor->world->model, actor->client);
}

/* The real thing is never undone, but this way the run can go on. */
static void op_stop(const struct actor *actor)
{
    struct world *world = actor->world;

    world->broker->stopping = world->model.stopping = roll(world, 8) == 1;
    EACH(looper, world->model.loopers)
        looper_wake(looper->core);
}

static void op_starve(const struct actor *actor)
{
    if (!actor->world->plan.starves)
        return;
    fault.spared = roll(actor->world, 8);
    fault.doomed = 1 + roll(actor->world, 4);
}

#define OP(name, weight)         \
    {                            \
#name, op_##name, weight \
    }

/* The weights add up to less than 256, so that a script's byte can choose any. */
static const struct choice {
    const char *name;
    operation *run;
    unsigned weight;
} choices[] = {
    OP(rest, 20),        OP(steps, 21),      OP(sync, 3),
    OP(advance, 17),     OP(step_wall, 3),   OP(post, 46),
    OP(burst, 1),        OP(watch, 2),       OP(watch_fire, 3),
    OP(watch_change, 3), OP(prepare, 5),     OP(subscribe, 6),
    OP(join, 7),         OP(monitor, 1),     OP(unsubscribe, 4),
    OP(regroup, 3),      OP(ungroup, 2),     OP(answer, 26),
    OP(barrier, 4),      OP(unbarrier, 7),   OP(idle, 3),
    OP(unidle, 1),       OP(pause, 2),       OP(resume, 9),
    OP(configure, 2),    OP(exit, 1),        OP(quit_safely, 1),
    OP(select, 12),      OP(slice, 8),       OP(abandon_selection, 1),
    OP(survey, 2),       OP(fall_behind, 5), OP(catch_up, 7),
    OP(half_close, 1),   OP(close, 2),       OP(stop, 4),
    OP(starve, 3),       OP(oversleep, 1),   OP(reload, 2),
    OP(upgrade, 2),      OP(restart, 2),
};

static bool hinders_work(operation *run)
{
    return run == op_subscribe || run == op_barrier || run == op_pause || run == op_exit ||
           run == op_quit_safely || run == op_ungroup || run == op_fall_behind || run == op_stop ||
           run == op_close || run == op_half_close || run == op_prepare || run == op_step_wall;
}

static const struct choice *pick_operation(struct world *world)
{
    const struct choice *choice = choices;
    unsigned total = 0;

    for (size_t i = 0; i < ARRAY_LEN(choices); i++)
        total += choices[i].weight;
    for (unsigned at = roll(world, total); at >= choice->weight; choice++)
        at -= choice->weight;
    return choice;
}

static const struct choice *choice_of(operation *run)
{
    const struct choice *choice = choices;

    while (choice->run != run)
        choice++;
    return choice;
}

/* By chance alone, a run would spend most of its time with no job running. */
static const struct choice *steer(const struct actor *actor, const struct choice *choice)
{
    struct m_looper *looper = actor->looper;
    struct world *world = actor->world;

    if (!looper->used)
        return choice;
    if (looper->quitting && choice->run == op_post && sometimes(world, 4))
        return choice_of(op_exit);
    if (choice->run != op_answer)
        return choice;
    if (ask_leases(looper, NULL))
        return !sometimes(world, 16) ? choice : choice_of(roll(world, 2) ? op_upgrade : op_restart);
    if (!uses(world, FEATURE_WORK, 1))
        return choice;
    if (!pick_handle(actor, HANDLE_MEMBER))
        return choice_of(op_join);
    return choice_of(looper->core->counts.pending && roll(world, 2) ? op_rest : op_post);
}

static bool obtain_client(struct world *world, struct m_client *client)
{
    const unsigned index = (unsigned)(client - world->model.clients);

    if (client->used && client->input_ended && roll(world, 8) == 1) {
        op_close(&(struct actor){ .world = world, .client = client });
        call_end(world);
    }
    if (client->used)
        return !client->input_ended;
    *client = (struct m_client){ .uid = 1000 + index % 2, .room = ROOM_READY };
    client->core = client_new(world->broker, client, client->uid, (int32_t)index + 1);
    client->used = call_accepted(world, client->core ? 0 : -ENOMEM);
    return client->used;
}

static bool obtain_looper(const struct actor *actor)
{
    struct m_looper *looper = actor->looper;
    struct world *world = actor->world;

    if (looper->used)
        return true;
    memset(looper, 0, offsetof(struct m_looper, memos));
    looper->model = &world->model;
    looper->name[0] = (char)('a' + (looper - world->model.loopers));
    int r = looper_new(&looper->core, world->broker, span_of(looper->name), actor->client->core);
    observe_evictions(world);
    if (!call_accepted(world, r))
        return false;
    looper->id = looper->core->id;
    looper->passing = looper->used = true;
    model_configure(looper);
    return true;
}

void do_chores(struct world *world, struct m_looper *looper)
{
    while (chores_are_left(looper->core)) {
        looper_do_chores(looper->core, 1);
        call_end(world);
    }
}

/* A new route may do its looper's chores, many in one call. Those of `after_tag` can only be
 * followed one at a time. */
static void do_chores_before(const struct actor *actor, operation *run)
{
    struct world *world = actor->world;

    if (uses(world, FEATURE_AFTER_TAG, 1) &&
        (run == op_subscribe || run == op_join || run == op_prepare || run == op_regroup))
        do_chores(world, actor->looper);
}

static void operate(struct world *world)
{
    static const unsigned loopers[] = { 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2 };
    struct actor actor = { world, &world->model.loopers[PICK(world, loopers)], NULL };

    actor.client = &PICK(world, world->model.clients);
    const struct choice *choice = steer(&actor, pick_operation(world));
    if (world->plain && (choice->run == op_join || choice->run == op_monitor))
        return;
    if (hinders_work(choice->run) && uses(world, FEATURE_WORK, 1) && !sometimes(world, 4))
        return;
    if (world->plain && choice->run == op_post && roll(world, 2))
        come_to_rest(world);
    history.names[history.count++ % HISTORY] = choice->name;
    call_begin(world);
    if (obtain_client(world, actor.client) && obtain_looper(&actor)) {
        do_chores_before(&actor, choice->run);
        choice->run(&actor);
    }
    call_end(world);
}

static void begin(struct world *world)
{
    struct model *model = &world->model;

    model->now_ns = 1000 * NS_PER_SEC;
    model->wall_offset_ns = INT64_C(1800000000) * NS_PER_SEC;
    model->defaults = looper_settings_initial();
    world->failed_rested = fault.failed;
    world->plain = roll(world, 4) == 1;
    if (!sometimes(world, 5))
        for (unsigned feature = 0; feature < FEATURES; feature++)
            world->features |= roll(world, 2) << feature;
    world->features |= sometimes(world, 3) ? 1U << FEATURE_WORK : 0;
    world->audited = !world->plain && roll(world, 3);
    model->defers = roll(world, 2);
    model->tight = roll(world, 5) == 1;
    world->limits_scale = 2;
    run_begin(world);
    run_audit(world);
}

/* Every message has its outcome, and every count returns to zero. */
static void end(struct world *world)
{
    come_to_rest(world);
    EACH(looper, world->model.loopers) {
        looper_exit(looper->core);
        model_exit(looper);
        call_end(world);
    }
    come_to_rest(world);
    EACH(client, world->model.clients)
        op_close(&(struct actor){ .world = world, .client = client });
    client_free(world->auditor);
    REQUIRE(world->broker->ledger.bytes == 0 && world->broker->leased == 0);
    REQUIRE(world->broker->topics.by_address.count == 0 && world->broker->forest.nodes.count == 0);
    REQUIRE(world->broker->forest.namesakes.count == 0);
    REQUIRE(world->broker->catalog.count == 0 && world->broker->handles.count == 0);
    REQUIRE(world->broker->lanes.count == 0 && world->broker->locks.count == 0);
    REQUIRE(world->broker->tallies.count == 0 && world->broker->memos.count == 0);
    broker_free(world->broker);
}

void sim_run(const struct sim_plan *plan, struct sim_tally *tally)
{
    CLEANUP(freep) struct world *world = calloc(1, sizeof(*world));

    REQUIRE(world);
    world->plan = *plan;
    world->tally = tally;
    history = (struct history){ .seed = plan->seed, .model = &world->model };
    if (plan->starves)
        fault = (struct fault){ 0 };
    begin(world);
    fault.active = true;
    while (plan->script ? world->plan.script_size > 0 : history.count < plan->operations)
        operate(world);
    end(world);
    fault.active = false;
    history.model = NULL;
}
