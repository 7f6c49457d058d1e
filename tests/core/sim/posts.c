/* The operations that make messages. */
#include <stdio.h>

#include "core/sim/world.h"
#include "faults/fault.h"

/* Enough for an index of keys across topics, and for an exit that takes several turns. */
#define BURST_TOPICS 40
#define BURST_MAX 280
/* Left for repeats and watches, which are never refused. */
#define MESSAGES_SPARE 100

/* Whether the core's @result is a refusal that the post has earned. Any other must have a cause. */
static bool is_refused(struct world *world, struct m_looper *looper, const struct m_post *post,
                       const struct m_verdict *verdict, int result)
{
    if (result == -ENOBUFS && !verdict->error && !world->model.tight) {
        REQUIRE(room_refuses(looper, post, verdict, true));
        REQUIRE(strcmp(broker_refusal(world->broker)->setting, "max_messages") == 0);
        return true;
    }
    if ((verdict->error && result == verdict->error) || !call_accepted(world, result))
        return true;
    REQUIRE(!verdict->error && !room_refuses(looper, post, verdict, false));
    return false;
}

static void check_reply(const struct actor *actor, const struct post *reply,
                        const struct m_verdict *verdict, const struct m_message *survivor)
{
    const struct m_memo *memo = verdict->memo;

    REQUIRE(reply->existed == (verdict->old || memo));
    REQUIRE(reply->id == (memo ? memo->id : survivor->id));
    if (memo)
        REQUIRE(reply->when_wall_ns == memo->when_wall_ns &&
                reply->affects_durable >= memo->durable);
    else
        REQUIRE(reply->when_wall_ns ==
                (survivor->is_will ? NS_NEVER : ask_wall_when(actor->looper, survivor)));
}

static void follow(const struct actor *actor, const struct m_post *post, const struct post *reply,
                   const struct m_verdict *verdict)
{
    struct m_looper *looper = actor->looper;
    struct world *world = actor->world;

    world->tally->verdicts[verdict->kind]++;
    world->tally->sights[SAW_DIRECT_POST] += world->deliveries[0].used;
    room_observe(world, looper, post, verdict);
    struct m_message *survivor = posting_accept(looper, post, verdict, reply->id);
    check_reply(actor, reply, verdict, survivor);
    if (!survivor) {
        if (reply->notify)
            model_owe(looper->model,
                      (struct m_notice){ .client = actor->client,
                                         .kind = NOTICE_DONE,
                                         .id = reply->id,
                                         .outcome = verdict->memo->outcome },
                      NULL);
        return;
    }
    if (verdict->kind != VERDICT_MERGE && verdict->kind != VERDICT_DECLARE) {
        REQUIRE(reply->id > world->newest_id);
        world->newest_id = reply->id;
    }
    survivor->waiters |= reply->notify ? client_bit(looper->model, actor->client) : 0;
    observe_blocking(world, looper, survivor);
}

static void submit(const struct actor *actor, const struct m_post *post, bool notify,
                   bool always_queue)
{
    struct m_looper *looper = actor->looper;
    struct m_message *pending = ask_pending(looper, post->to, post->key);
    struct post core = post_for_core(post);

    if (ask_messages(looper) >= MODEL_MESSAGES - MESSAGES_SPARE)
        return;
    core.notify = notify && !repeats(post) && post->on_close != ON_CLOSE_POST;
    core.always_queue = always_queue;
    core.topic = topic_find(actor->world->broker, core.draft.to);
    actor->world->posted_body = post->body;
    /* Without memory an exclusive job that changes hands stays as it was in its groups. */
    fault.active = !(pending && pending->post.exclusive && post->if_pending == IF_PENDING_UPDATE);
    const uint64_t changes = actor->world->durable_changes;
    const int r = post_submit(looper->core, actor->client->core, &core);
    fault.active = true;
    REQUIRE(r < 0 || post->flags & MESSAGE_DURABLE || core.affects_durable ||
            actor->world->durable_changes == changes);

    /* A post is never merged into a message that is as good as gone. */
    if (pending && post->on_close != ON_CLOSE_POST && posting_is_doomed(looper, pending) &&
        !message_find(looper->core, pending->id))
        posting_bury(looper, pending);
    const struct m_verdict verdict = posting_judge(looper, post);
    if (is_refused(actor->world, looper, post, &verdict, r))
        return;
    REQUIRE(verdict.old != pending || !posting_is_doomed(looper, pending));
    follow(actor, post, &core, &verdict);
}

/* A selection that is under way could miss a message whose what or tag changes, or see it twice. */
static bool would_confuse_selections(const struct actor *actor, const struct m_post *post)
{
    EACH(selection, actor->world->selections)
        return post->if_pending == IF_PENDING_DECLARE;
    return false;
}

void op_post(const struct actor *actor)
{
    struct world *world = actor->world;
    struct m_post post = pick_post(actor);
    bool notify = sometimes(world, 2);

    if (world->plain && sometimes(world, 2)) {
        notify = false;
        post.flags &= ~(unsigned)MESSAGE_DURABLE;
    }
    if (!would_confuse_selections(actor, &post))
        submit(actor, &post, notify, !world->plain && sometimes(world, 2));
}

void op_burst(const struct actor *actor)
{
    const unsigned count = sometimes(actor->world, 16) ? BURST_MAX : BURST_TOPICS;
    const bool notify = sometimes(actor->world, 2);
    struct m_post post = pick_post(actor);

    if (actor->world->plan.small || post.cron || post.if_pending == IF_PENDING_DECLARE)
        return;
    post.every_ns = 0;
    if (count == BURST_MAX)
        post.exclusive = post.is_unique = post.has_max_delay = false;
    for (unsigned i = 0; i < count; i++) {
        snprintf(post.to, sizeof(post.to), "%s/y/%u", actor->looper->name, i % BURST_TOPICS);
        post.key = count == BURST_TOPICS ? sim_keys[i % ARRAY_LEN(sim_keys)] : NULL;
        submit(actor, &post, notify, true);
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
