/* The operations that make messages. */
#include <stdio.h>

#include "core/sim/world.h"

/* Enough for an index of keys across topics, and for an exit that takes several turns. */
#define BURST_TOPICS 40
#define BURST_MAX 280
/* Left for repeats and watches, which are never refused. */
#define MESSAGES_SPARE 100

static bool sometimes(struct world *world, unsigned one_in)
{
    return roll(world, one_in) == one_in - 1;
}

static void pick_key(struct world *world, struct post *post)
{
    post->draft.key = span_of(PICK(world, sim_keys));
    post->if_pending = (enum if_pending)(roll(world, 4) % 3);
    post->own_only = sometimes(world, 6);
    post->has_max_delay = sometimes(world, 4);
    post->max_delay_ns = pick_duration(world);
    if (post->timing != TIMING_FRONT && !post->notify && sometimes(world, 2))
        terms_set(&post->draft.terms, TERM_EVERY, NS_PER_MS + pick_duration(world));
}

static struct post pick_post(struct world *world, const char *to)
{
    static const char *const bodies[] = { NULL, "1", "[2]", "\"a body that is longer than most\"" };
    static const enum timing timings[] = { TIMING_DELAY, TIMING_DELAY, TIMING_DELAY,
                                           TIMING_DELAY, TIMING_AT,    TIMING_FRONT };
    struct post post = { .draft.to = span_of(to), .timing = PICK(world, timings) };
    struct draft *draft = &post.draft;

    post.time_ns = sometimes(world, 2) ? pick_duration(world) : 0;
    if (post.timing == TIMING_AT)
        post.time_ns = broker_to_wall(world->broker, world->model.now_ns) +
                       (sometimes(world, 3) ? -1 : 1) * pick_duration(world);
    post.notify = sometimes(world, 2);
    draft->body = span_of(PICK(world, bodies));
    draft->what = sometimes(world, 2) ? (int32_t)roll(world, 3) - 1 : 0;
    draft->tag = span_of(sometimes(world, 3) ? PICK(world, sim_tags) : NULL);
    draft->flags |= sometimes(world, 5) ? MESSAGE_ASYNC : 0;
    draft->flags |= sometimes(world, 8) ? MESSAGE_VOLATILE : 0;
    draft->flags |= sometimes(world, 3) ? MESSAGE_DURABLE : 0;
    terms_set(&draft->terms, TERM_TTL, sometimes(world, 5) ? 1 + pick_duration(world) : 0);
    if (sometimes(world, 3))
        pick_key(world, &post);
    return post;
}

static struct m_message describe(const struct actor *actor, const struct post *post,
                                 const struct m_message *old)
{
    const struct model *model = actor->looper->model;
    const struct draft *draft = &post->draft;
    struct m_message message = {
        .key = draft->key.data,
        .tag = draft->tag.data,
        .body = draft->body.data,
        .what = draft->what,
        .uid = actor->client->uid,
        .flags = draft->flags | (post->timing == TIMING_FRONT ? MESSAGE_FRONT : 0) |
                 (post->timing == TIMING_AT ? MESSAGE_AT : 0),
        .every_ns = terms_number(&draft->terms, TERM_EVERY),
        .ttl_ns = terms_number(&draft->terms, TERM_TTL),
        .when_ns = post->time_ns + (post->timing == TIMING_AT ? 0 : model->now_ns),
        .since_ns = old ? old->since_ns : model->now_ns,
        .limit_ns = old ? old->limit_ns : NS_NEVER,
    };

    span_copy(message.to, draft->to);
    if (post->has_max_delay)
        message.limit_ns = message.since_ns + post->max_delay_ns;
    if (post->timing == TIMING_FRONT) {
        message.when_ns = model->now_ns;
    } else if (ask_when(actor->looper, &message) > message.limit_ns) {
        message.flags &= ~(unsigned)MESSAGE_AT;
        message.when_ns = message.limit_ns;
    }
    return message;
}

static struct m_message *follow_post(const struct actor *actor, const struct post *post,
                                     struct m_message *old, uint64_t id)
{
    struct m_looper *looper = actor->looper;
    struct m_message draft = describe(actor, post, old);

    if (old && post->if_pending != IF_PENDING_REPLACE) {
        REQUIRE(id == old->id);
        old->flags |= draft.flags & MESSAGE_DURABLE;
        if (post->if_pending == IF_PENDING_UPDATE) {
            old->body = draft.body;
            old->uid = draft.uid;
            looper->model->traces[TRACE_POST]++;
        }
        return old;
    }
    REQUIRE(id > actor->world->newest_id);
    draft.id = actor->world->newest_id = id;
    if (old)
        model_withdraw(looper, old, OUTCOME_REPLACED);
    return model_post(looper, &draft);
}

/* The pending message with the post's key, unless that was as good as gone. */
static struct m_message *find_old(struct m_looper *looper, const struct draft *draft)
{
    struct m_message *old = ask_pending(looper, draft->to.data, draft->key.data);

    if (!old || old->every_ns || looper->quitting)
        return old;
    bool orphan = old->out;
    EACH(copy, old->copies)
        orphan &= copy->group->ended;
    if (!orphan && old->expiry_ns > looper->model->now_ns)
        return old;
    model_withdraw(looper, old, orphan ? OUTCOME_DROPPED : OUTCOME_EXPIRED);
    return NULL;
}

static void submit(const struct actor *actor, const struct post *request)
{
    struct m_looper *looper = actor->looper;
    const int64_t max = looper->settings.max_messages;
    struct post post = *request;

    if (ask_messages(looper) >= MODEL_MESSAGES - MESSAGES_SPARE)
        return;
    struct m_message *old = find_old(looper, &request->draft);
    post.topic = topic_find(actor->world->broker, post.draft.to);
    int r = post_submit(looper->core, actor->client->core, &post);
    if (looper->quitting) {
        REQUIRE(r == -ESHUTDOWN);
    } else if (old && post.own_only && old->uid != actor->client->uid) {
        REQUIRE(r == -EPERM);
    } else if (!old && max && ask_messages(looper) >= max) {
        REQUIRE(r == -ENOBUFS &&
                strcmp(actor->world->broker->ledger.refusal.setting, "max_messages") == 0);
    } else if (call_accepted(actor->world, r)) {
        actor->world->tally->direct += actor->world->deliveries[0].used;
        REQUIRE(post.existed == (old != NULL));
        struct m_message *survivor = follow_post(actor, request, old, post.id);
        survivor->waiters |= post.notify ? client_bit(looper->model, actor->client) : 0;
    }
}

void op_post(const struct actor *actor)
{
    char to[16];

    pick_address(actor, to);
    struct post post = pick_post(actor->world, to);
    if (actor->world->plain && sometimes(actor->world, 2)) {
        post.notify = false;
        post.draft.flags &= ~(unsigned)MESSAGE_DURABLE;
    }
    post.always_queue = !actor->world->plain && !sometimes(actor->world, 2);
    actor->world->posted_body = post.draft.body.data;
    submit(actor, &post);
}

void op_burst(const struct actor *actor)
{
    const unsigned count = sometimes(actor->world, 16) ? BURST_MAX : BURST_TOPICS;
    struct post post = pick_post(actor->world, NULL);
    char to[16];

    if (actor->world->plan.small)
        return;
    terms_set(&post.draft.terms, TERM_EVERY, 0);
    post.always_queue = true;
    for (unsigned i = 0; i < count; i++) {
        snprintf(to, sizeof(to), "%s/y/%u", actor->looper->name, i % BURST_TOPICS);
        post.draft.to = span_of(to);
        post.draft.key = span_of(count == BURST_TOPICS ? sim_keys[i % ARRAY_LEN(sim_keys)] : NULL);
        submit(actor, &post);
    }
}

void op_watch(const struct actor *actor)
{
    struct m_looper *looper = actor->looper;
    struct m_handle *handle = handle_vacancy(actor, HANDLE_WATCH);
    const int64_t max = looper->settings.max_messages;
    struct handle *watch = NULL;

    if (!handle)
        return;
    pick_address(actor, handle->pattern);
    handle->detached = sometimes(actor->world, 3);
    handle->uid = actor->client->uid;
    int r = watch_new(&watch, looper->core, actor->client->core,
                      &(struct watch_options){ span_of(handle->pattern), SPAN("\"ready\""),
                                               WATCH_INPUT, handle->detached });
    if (looper->quitting)
        REQUIRE(r == -ESHUTDOWN);
    else if (max && ask_messages(looper) >= max)
        REQUIRE(r == -ENOBUFS);
    else if (call_accepted(actor->world, r))
        handle_confirm(handle, watch);
}

void op_watch_fire(const struct actor *actor)
{
    struct m_handle *handle = pick_handle(actor, HANDLE_WATCH);
    struct handle *watch =
        handle ? handle_find(actor->world->broker, HANDLE_WATCH, handle->id) : NULL;

    if (!watch || !handle_view(watch).watch.armed)
        return;
    watch_fire(watch, WATCH_INPUT);
    handle->firing = true;
}

void op_watch_change(const struct actor *actor)
{
    struct m_handle *handle = pick_handle(actor, HANDLE_WATCH);

    if (!handle)
        return;
    struct handle *watch = handle_find(actor->world->broker, HANDLE_WATCH, handle->id);
    struct m_message *message = ask_message(actor->looper, handle->message_id);
    if (sometimes(actor->world, 3)) {
        watch_cancel(watch);
        if (message)
            model_withdraw(actor->looper, message, OUTCOME_REMOVED);
        model_end(handle);
    } else {
        watch_rearm(watch, WATCH_INPUT);
        handle->firing = false;
        handle->seq++;
    }
}
