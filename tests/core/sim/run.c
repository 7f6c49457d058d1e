/* A run of the daemon: its broker, its clients and its configuration. */
#include "core/sim/world.h"
#include "faults/fault.h"

struct run run_of(struct world *world)
{
    struct run run = { world->broker, { world->auditor } };
    size_t count = 1;

    EACH(client, world->model.clients)
        run.clients[count++] = client->core;
    return run;
}

void run_begin(struct world *world)
{
    struct model *model = &world->model;

    world->host = host_callbacks(false);
    world->broker =
        broker_new(&world->host, world, world->plan.seed, model->now_ns, model->wall_offset_ns);
    REQUIRE(world->broker && (world->auditor = client_new(world->broker, NULL, 0, 0)));
    world->broker->leases_at_once = model->defers ? 0 : UINT64_MAX;
    EACH(client, model->clients)
        REQUIRE((client->core = client_new(world->broker, client, client->uid, 1)));
}

void run_configure(struct world *world)
{
    const uint64_t scale = world->limits_scale;
    const struct limits tight = { .max_messages = UINT64_MAX,
                                  .max_bytes = scale * 2 * KIB,
                                  .max_memory = scale * 8 * KIB,
                                  .max_memory_per_user = scale * 6 * KIB,
                                  .max_loopers = 2,
                                  .max_handles_per_user = scale * 4 };

    broker_set_limits(world->broker, world->model.tight ? &tight : &LIMITS_NONE, MODEL_WARNING_NS);
    broker_set_defaults(world->broker, &world->model.defaults);
    EACH(looper, world->model.loopers) {
        REQUIRE((looper->core = looper_find(world->broker, span_of(looper->name))));
        model_configure(looper);
    }
}

void run_audit(struct world *world)
{
    struct handle *monitor = NULL;

    broker_set_limits(world->broker, &LIMITS_NONE, MODEL_WARNING_NS);
    REQUIRE(!world->audited || monitor_new(&monitor, world->auditor, SPAN("")) == 0);
    run_configure(world);
}

void run_end(struct world *world, const struct run *run)
{
    world->host = host_callbacks(true);
    for (struct client *const *client = run->clients; *client; client++)
        client_free(*client);
    broker_free(run->broker);
    world->host = host_callbacks(false);
}

/* Its user has gained or lost `admin`, or has lost `post`. */
static void change_rights(const struct actor *actor, struct handle *wills)
{
    struct m_looper *looper = actor->looper;
    const bool revoked = sometimes(actor->world, 4), own_only = !sometimes(actor->world, 3);

    fault.active = false;
    if (revoked)
        wills_discard(wills);
    else
        wills_restrict(wills, own_only);
    fault.active = true;
    EACH_MESSAGE(will, looper) {
        if (!will->is_will || will->post.owner != actor->client)
            continue;
        will->post.own_only = own_only;
        if (revoked)
            model_withdraw(looper, will, OUTCOME_DROPPED);
    }
    looper->testators &= revoked ? ~client_bit(looper->model, actor->client) : ~0U;
}

void op_reload(const struct actor *actor)
{
    struct world *world = actor->world;
    struct handle *wills =
        handle_find_owned(actor->looper->core, HANDLE_WILLS, actor->client->core);

    world->model.defaults = looper_settings_initial();
    if (sometimes(world, 3))
        pick_settings(world, &world->model.defaults);
    world->limits_scale = 1 + roll(world, 3);
    run_configure(world);
    broker_grant(world->broker, INT64_MAX, world->model.tight && sometimes(world, 4));
    broker_drop_caches(world->broker);
    if (wills)
        change_rights(actor, wills);
    world->tally->sights[SAW_RIGHTS] += wills != NULL;
}
