/* The operations on handles, groups, leases and loopers. */
#include "core/sim/world.h"

/* Few, so that messages often find no taker. */
#define HANDLES_OF_A_KIND 4

struct m_handle *handle_vacancy(const struct actor *actor, enum handle_kind kind)
{
    struct m_handle *vacancy = actor->looper->handles;
    unsigned count = 0;

    EACH(handle, actor->looper->handles)
        count += handle->kind == kind;
    if (count == HANDLES_OF_A_KIND)
        return NULL;
    while (vacancy->used)
        vacancy++;
    *vacancy = (struct m_handle){ .kind = kind, .client = actor->client };
    return vacancy;
}

void handle_confirm(struct m_handle *handle, const struct handle *core)
{
    handle->used = true;
    handle->id = core->id;
}

struct m_handle *pick_handle(const struct actor *actor, enum handle_kind kind)
{
    struct m_handle *found[MODEL_HANDLES];
    unsigned count = 0;

    EACH(handle, actor->looper->handles)
        if (handle->kind == kind)
            found[count++] = handle;
    return count ? found[roll(actor->world, count)] : NULL;
}

void op_subscribe(const struct actor *actor)
{
    struct m_handle *handle = handle_vacancy(actor, HANDLE_SUBSCRIPTION);
    struct handle *core = NULL;

    if (!handle)
        return;
    pick_pattern(actor, handle->pattern);
    if (actor->world->prepared[0] == handle->pattern[0] && roll(actor->world, 2))
        memcpy(handle->pattern, actor->world->prepared, sizeof(handle->pattern));
    handle->remaining = roll(actor->world, 4);
    if (!call_accepted(actor->world,
                       subscription_new(&core, actor->looper->core, actor->client->core,
                                        span_of(handle->pattern), handle->remaining)))
        return;
    handle_confirm(handle, core);

    const unsigned bit = handle_bit(actor->looper, handle);
    const bool wants_values = !sometimes(actor->world, 4);
    if (wants_values)
        subscription_want_values(core);
    EACH_MESSAGE(message, actor->looper) {
        message->unsent &= ~bit;
        if (wants_values && message->is_value && ask_matches(handle->pattern, message->post.to))
            message->unsent |= bit;
    }
}

/* Leaves a route half made, for any later request to meet. Often it is one that was begun before.
 */
void op_prepare(const struct actor *actor)
{
    struct world *world = actor->world;
    struct client *client = actor->client->core;
    char pattern[16];

    pick_pattern(actor, pattern);
    if (world->prepared[0] == pattern[0] && roll(world, 4))
        memcpy(pattern, world->prepared, sizeof(pattern));
    memcpy(world->prepared, pattern, sizeof(pattern));
    int r = route_prepare(client, actor->looper->core, span_of(pattern), 1 + roll(world, 4));
    world->tally->sights[SAW_HALF_ROUTE] += r == -EAGAIN;
    if (r != -EAGAIN)
        call_accepted(world, r);
    if (roll(world, 8) == 1)
        route_let_go(client);
}

/* The host checks what it is shown. It lasts as long as its client. */
void op_monitor(const struct actor *actor)
{
    struct handle *core = NULL;
    char pattern[16];

    pick_pattern(actor, pattern);
    call_accepted(actor->world, monitor_new(&core, actor->client->core, span_of(pattern)));
}

void op_unsubscribe(const struct actor *actor)
{
    struct m_handle *handle =
        pick_handle(actor, roll(actor->world, 3) ? HANDLE_SUBSCRIPTION : HANDLE_MEMBER);

    if (!handle || handle->departed)
        return;
    REQUIRE(actor->client == handle->client || !subscription_find(actor->client->core, handle->id));
    struct handle *core = subscription_find(handle->client->core, handle->id);
    REQUIRE(!core == handle->retired);
    if (!core)
        return;
    subscription_cancel(core);
    if (handle->group)
        model_retire(handle);
    else
        model_end(handle);
}

static struct group_settings pick_group_settings(struct world *world)
{
    struct group_settings settings = group_settings_initial();

    settings.max_attempts = 1 + roll(world, 4);
    settings.backoff_ns = pick_duration(world);
    settings.max_backoff_ns = pick_duration(world);
    if (uses(world, FEATURE_ORDERED, 1))
        settings.max_per_topic = (1 + roll(world, 4)) % 3;
    if (uses(world, FEATURE_THROTTLES, 3))
        settings.max_in_flight = 1 + roll(world, 3);
    if (uses(world, FEATURE_THROTTLES, 2)) {
        settings.rate = 1 + roll(world, MODEL_RATE_MAX);
        settings.per_ns = 1 + pick_duration(world);
    }
    if (uses(world, FEATURE_THROTTLES, 2))
        settings.jitter = SHARE_WHOLE / (1 + roll(world, 4));
    if (uses(world, FEATURE_THROTTLES, 4))
        settings.max_attempts = 0;
    return settings;
}

/* Returns the group called @name, or NULL. */
static struct m_group *find_group(const struct actor *actor, const char *name)
{
    const struct group *core = group_find(actor->looper->core, span_of(name));

    EACH(group, actor->looper->groups) {
        if (!group->ended && group->name == name) {
            REQUIRE(core && core->handle.id == group->id);
            return group;
        }
    }
    REQUIRE(!core);
    return NULL;
}

static struct m_group *make_group(const struct actor *actor, const char *name)
{
    struct m_group *group = actor->looper->groups;
    struct group *core = NULL;

    while (group->used)
        if (++group == actor->looper->groups + MODEL_GROUPS)
            return NULL;
    *group = (struct m_group){ .name = name, .settings = pick_group_settings(actor->world) };
    actor->looper->choosy |= group->settings.max_per_topic != 0;
    pick_pattern(actor, group->pattern);
    if (!call_accepted(actor->world,
                       group_new(&core, actor->looper->core, actor->client->uid, span_of(name),
                                 span_of(group->pattern), &group->settings, false)))
        return NULL;
    group->used = true;
    group->id = core->handle.id;
    return group;
}

static struct group *core_group(const struct actor *actor, const struct m_group *group)
{
    return group_find(actor->looper->core, span_of(group->name));
}

void op_join(const struct actor *actor)
{
    const char *name = PICK(actor->world, sim_groups);
    struct m_group *group = find_group(actor, name);
    struct m_handle *member = handle_vacancy(actor, HANDLE_MEMBER);
    struct handle *core = NULL;

    if (!member || !(member->group = group ? group : make_group(actor, name)))
        return;
    member->window = 1 + roll(actor->world, 3);
    member->remaining = roll(actor->world, 2) ? 0 : roll(actor->world, 4);
    member->lease_ns = 1 + 2 * pick_duration(actor->world);
    const struct member_options options = { member->window, member->remaining, member->lease_ns };
    if (call_accepted(actor->world, member_new(&core, core_group(actor, member->group),
                                               actor->client->core, &options)))
        handle_confirm(member, core);
}

void op_regroup(const struct actor *actor)
{
    struct m_group *group = find_group(actor, PICK(actor->world, sim_groups));
    char pattern[16];

    if (!group)
        return;
    const struct group_settings settings =
        sometimes(actor->world, 3) ? group->settings : pick_group_settings(actor->world);
    lending_configure(actor->looper, group, &settings);
    group_configure(core_group(actor, group), &settings, false);
    if (sometimes(actor->world, 2))
        return;
    pick_pattern(actor, pattern);
    if (call_accepted(actor->world, group_reroute(core_group(actor, group), span_of(pattern))))
        memcpy(group->pattern, pattern, sizeof(pattern));
}

void op_ungroup(const struct actor *actor)
{
    struct m_looper *looper = actor->looper;
    struct m_group *group = find_group(actor, PICK(actor->world, sim_groups));
    uint64_t copies = 0;

    if (!group)
        return;
    EACH_MESSAGE(message, looper)
        copies += message->copies[group - looper->groups].used;
    REQUIRE(group_remove(core_group(actor, group), actor->client->core) == copies);
    EACH(member, looper->handles) {
        if (member->group != group)
            continue;
        if (member->client != actor->client && !member->retired)
            model_owe(looper->model,
                      (struct m_notice){ .client = member->client,
                                         .kind = NOTICE_UNGROUPED,
                                         .id = member->id,
                                         .looper_id = looper->id },
                      group->name);
        model_dismiss(looper, member, false);
    }
    group->ended = true;
}

static void answer(const struct actor *actor, struct m_message *message, struct m_copy *copy)
{
    static const char *const texts[] = { NULL, "one", "another" };
    struct world *world = actor->world;
    struct copy *core = lease_find(copy->member->client->core, copy->lease_id);
    const char *text = PICK(world, texts);
    const unsigned choice = roll(world, 9);

    if (choice < 3) {
        if (call_accepted(world, lease_ack(core, span_of(text))))
            model_ack(actor->looper, message, copy, text);
    } else if (choice == 3) {
        lease_touch(core);
        copy->until_ns = world->model.now_ns + copy->member->lease_ns;
    } else {
        const struct nack nack = { choice % 4, pick_duration(world), .reason = span_of(text) };
        if (call_accepted(world, lease_nack(core, &nack)))
            model_fail(actor->looper, message, copy, nack.kind, nack.delay_ns, text);
    }
}

void op_answer(const struct actor *actor)
{
    const unsigned leases = ask_leases(actor->looper, NULL);
    unsigned chosen = leases ? roll(actor->world, leases) : 0;

    EACH_MESSAGE(message, actor->looper) {
        EACH(copy, message->copies) {
            if (copy->leased && chosen-- == 0 && !copy->member->departed) {
                answer(actor, message, copy);
                return;
            }
        }
    }
}

void op_barrier(const struct actor *actor)
{
    struct world *world = actor->world;
    struct m_handle *handle = handle_vacancy(actor, HANDLE_BARRIER);
    struct barrier_options options = { .label = SPAN("label") };
    struct handle *core = NULL;

    if (!handle)
        return;
    options.timeout_ns = roll(world, 2) ? pick_duration(world) : NS_NEVER;
    options.detach = handle->detached = roll(world, 4) == 1;
    options.notify = handle->notify = roll(world, 4);
    int r = barrier_new(&core, actor->looper->core, actor->client->core, &options);
    if (actor->looper->quitting) {
        REQUIRE(r == -ESHUTDOWN);
    } else if (call_accepted(world, r)) {
        handle_confirm(handle, core);
        handle->rank = (struct rank){ world->model.now_ns, ++world->model.seq };
        handle->until_ns = ns_add(world->model.now_ns, options.timeout_ns);
        world->model.traces[TRACE_BARRIER]++;
    }
}

void op_unbarrier(const struct actor *actor)
{
    struct m_handle *handle = pick_handle(actor, HANDLE_BARRIER);

    if (!handle)
        return;
    barrier_lift(handle_find(actor->world->broker, HANDLE_BARRIER, handle->id),
                 actor->client->core);
    model_lift(actor->looper, handle, handle->client == actor->client ? NULL : "unbarrier");
}

void op_idle(const struct actor *actor)
{
    struct m_handle *handle = handle_vacancy(actor, HANDLE_IDLER);
    struct handle *core = NULL;

    if (!handle)
        return;
    handle->keep = roll(actor->world, 2);
    handle->eager = roll(actor->world, 3) == 1;
    int r = idler_new(&core, actor->looper->core, actor->client->core, handle->keep, handle->eager);
    if (actor->looper->quitting)
        REQUIRE(r == -ESHUTDOWN);
    else if (call_accepted(actor->world, r))
        handle_confirm(handle, core);
}

void op_unidle(const struct actor *actor)
{
    struct m_handle *handle = pick_handle(actor, HANDLE_IDLER);

    if (!handle)
        return;
    handle_end(handle_find(actor->world->broker, HANDLE_IDLER, handle->id));
    model_end(handle);
}

void op_pause(const struct actor *actor)
{
    struct m_looper *looper = actor->looper;

    if (roll(actor->world, 2)) {
        pause_plain(looper->core);
        looper->settings.paused = true;
    } else if (call_accepted(actor->world, pause_hold(looper->core, actor->client->core))) {
        looper->holds |= client_bit(looper->model, actor->client);
        looper->unannounced |= client_bit(looper->model, actor->client);
    }
}

void op_resume(const struct actor *actor)
{
    struct m_looper *looper = actor->looper;
    const unsigned bit = client_bit(looper->model, actor->client);

    pause_resume(looper->core, actor->client->core);
    if (!(looper->holds & bit))
        looper->settings.paused = false;
    looper->holds &= ~bit;
    looper->unannounced &= ~bit;
}

void pick_settings(struct world *world, struct looper_settings *settings)
{
    settings->max_in_flight = roll(world, 3);
    settings->when_full = uses(world, FEATURE_DROP_OLDEST, 1) && !sometimes(world, 4);
    settings->max_messages = settings->when_full || sometimes(world, 4) ? roll(world, 12) : 0;
    settings->ttl_ns = roll(world, 4) == 1 ? pick_duration(world) : 0;
    settings->is_volatile = roll(world, 4) == 1;
    settings->durable = roll(world, 4) == 1;
}

void op_configure(const struct actor *actor)
{
    struct m_looper *looper = actor->looper;

    pick_settings(actor->world, &looper->own_settings);
    model_configure(looper);
    looper_configure(looper->core, ORIGIN_CREATED, &looper->own_settings);
    looper->passing = false;
}

void op_exit(const struct actor *actor)
{
    struct m_looper *looper = actor->looper;

    if (!call_accepted(actor->world, quit_witness(looper->core, actor->client->core)))
        return;
    looper->witnesses |= client_bit(looper->model, actor->client);
    uint64_t dropped = looper_exit(looper->core);
    model_exit(looper);
    REQUIRE(dropped == looper->quit_dropped);
}
