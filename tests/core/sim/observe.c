/* Follows, in the model, what the core has done by itself in a call. */
#include "core/flow/watch.h"
#include "core/sim/world.h"

const struct copy *core_copy(const struct message *message, const struct m_group *group)
{
    if (message && message->progress)
        LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message)
            if (copy->group->handle.id == group->id)
                return copy;
    return NULL;
}

/* Whether a later occurrence of the same repeat has died in the group. */
static bool has_dead_successor(struct m_looper *looper, const struct m_message *message,
                               const struct m_copy *copy)
{
    EACH_MESSAGE(later, looper) {
        const struct m_copy *own = &later->copies[copy - message->copies];
        if (later->id > message->id && ask_same_repeat(later, message) && own->used && own->dead)
            return true;
    }
    return false;
}

/* At a limit, a repeat's dead copies do not pile up. */
static void observe_dead(struct world *world, struct m_looper *looper, struct m_message *message)
{
    const struct message *core = message_find(looper->core, message->id);

    EACH(copy, message->copies) {
        if (!copy->dead || core_copy(core, copy->group))
            continue;
        REQUIRE(world->model.tight || looper->settings.max_messages);
        REQUIRE(has_dead_successor(looper, message, copy));
        model_drop_copy(looper, message, copy, OUTCOME_DEAD, NULL);
    }
}

static void observe_copy(struct world *world, struct m_looper *looper, struct m_message *message,
                         struct m_copy *copy, const struct copy *core)
{
    if (copy->group->ended && !core) {
        if (ask_live_copies(message) == 1)
            model_end_pending(looper, message);
        model_drop_copy(looper, message, copy, OUTCOME_DROPPED, NULL);
    } else if (copy->leased && copy->member->departed && (!core || core->state != COPY_LEASED)) {
        model_fail(looper, message, copy, looper->model->stopping ? NACK_RELEASE : NACK_DELAY, 0,
                   "the worker's connection closed");
        world->tally->sights[SAW_LATE_FAILURE]++;
    } else if (copy->leased && (!core || core->state != COPY_LEASED)) {
        REQUIRE(copy->until_ns <= looper->model->now_ns);
        model_fail(looper, message, copy, NACK_BACKOFF, 0, "the lease expired");
    }
}

/* The core's choice of jitter, and whether it has seen that a backoff is over. */
static void observe_backoff(struct world *world, struct m_copy *copy, const struct copy *core)
{
    REQUIRE(core);
    if (copy->jitter_ns) {
        const int64_t longer_ns = copy_view(core).until_ns - copy->until_ns;
        REQUIRE(longer_ns >= 0 && longer_ns <= copy->jitter_ns);
        world->tally->sights[SAW_JITTER] += longer_ns > 0;
        copy->until_ns += longer_ns;
        copy->jitter_ns = 0;
    }
    copy->backing_off &= core->state == COPY_BACKOFF;
}

/* The core looks at an `after_tag` when a message falls due, and follows its changes in steps. */
void observe_blocking(struct world *world, struct m_looper *looper, struct m_message *message)
{
    const struct message *core = message_find(looper->core, message->id);

    if (!core || message->out || !message_fell_due(core))
        return;
    if (message->blocked && core->place != PLACE_BLOCKED) {
        REQUIRE(!message->doomed && !tags_hold_back(looper, message));
        timing_release(looper, message);
        world->tally->sights[SAW_RELEASE]++;
    } else if (!message->blocked && core->place == PLACE_BLOCKED) {
        REQUIRE(message->may_block || tags_hold_back(looper, message));
        message->blocked = true;
        message->waiting = false;
    } else if (!message->blocked && !message->fell_due) {
        REQUIRE(message->was_will || message->may_block || !tags_hold_back(looper, message));
    }
    REQUIRE(ask_due(looper, message));
    message->may_block = message->was_will = false;
    message->fell_due = true;
}

static void observe_message(struct world *world, struct m_looper *looper, struct m_message *message)
{
    const struct message *core = message_find(looper->core, message->id);

    EACH(copy, message->copies)
        observe_copy(world, looper, message, copy, core_copy(core, copy->group));
    if (!message->used)
        return;

    observe_blocking(world, looper, message);
    if (message->doomed && !core) {
        model_end_pending(looper, message);
        model_withdraw(looper, message, OUTCOME_DROPPED);
        world->tally->sights[SAW_BROKEN_CHAIN]++;
    } else if (message->expiry_ns <= looper->model->now_ns &&
               (!core || core->state & MESSAGE_EXPIRED)) {
        message->expired = true;
        message->expiry_ns = NS_NEVER;
        model_end_pending(looper, message);
        model_withdraw(looper, message, OUTCOME_EXPIRED);
    } else if (!message->out && (!core || core->place == PLACE_OUT)) {
        observe_turn(world, looper, message, false);
    } else if (!message->out && !message->waiting && core->place == PLACE_WAITING) {
        observe_turn(world, looper, message, true);
    } else if (world->deliveries[0].lease_id && world->deliveries[0].message_id == message->id) {
        EACH(member, looper->handles)
            if (member->kind == HANDLE_MEMBER)
                observe_lease(world, looper, message, member);
    }
}

/* Of those that have the address and key of @core; or of all, if that is NULL. */
static struct m_message *first_without_id(struct m_looper *looper, const struct message *core)
{
    struct m_message *first = NULL;

    EACH_MESSAGE(message, looper)
        if (!message->id && (!first || message->born < first->born) &&
            (!core || (span_equal(topic_address(core->topic), span_of(message->post.to)) &&
                       span_equal(message_key(core), span_of(message->post.key)))))
            first = message;
    return first;
}

/* Gives the messages that the model has posted by itself the ids of the core's, which are above
 * @id. The order of repeats that go on in one call is the core's to choose. */
static void adopt(struct world *world, struct m_looper *looper, uint64_t id)
{
    for (struct m_message *message; (message = first_without_id(looper, NULL));) {
        do
            REQUIRE(++id < world->broker->next_id);
        while (!message_find(looper->core, id));
        if (repeats(&message->post) && !message->was_will) {
            message = first_without_id(looper, message_find(looper->core, id));
            REQUIRE(message);
            message->born = message->row = message->rank.seq = ++looper->model->seq;
        }
        message->id = id;
        world->newest_id = MAX(world->newest_id, id);
        world->tally->sights[SAW_REPEAT] += message->post.every_ns != 0;
        world->tally->sights[SAW_CRON] += message->post.cron != NULL;
        world->tally->sights[SAW_WILL_POSTED] += message->was_will;
        observe_blocking(world, looper, message);
    }
}

static void observe_memos(struct m_looper *looper)
{
    struct draft draft;

    EACH_MEMO(memo, looper) {
        if (!memo->finished || memo->until_ns > looper->model->now_ns)
            continue;
        memo->used = false;
        for (const struct memo *core = NULL;
             !memo->used && (core = memo_next(looper->core, core));) {
            memo_draft(core, &draft);
            memo->used = draft.id == memo->id + 1;
        }
    }
}

static void post_for_watch(struct world *world, struct m_looper *looper, struct m_handle *watch)
{
    struct m_message *earlier = ask_message(looper, watch->message_id);
    struct m_post post = {
        .body = "\"ready\"",
        .uid = watch->uid,
        .flags = MESSAGE_FRONT | (looper->settings.is_volatile ? MESSAGE_VOLATILE : 0) |
                 (looper->settings.durable ? MESSAGE_DURABLE : 0),
        .ttl_ns = looper->settings.ttl_ns,
        .watch_id = watch->id,
        .watch_seq = watch->seq,
    };

    memcpy(post.to, watch->pattern, sizeof(post.to));
    if (earlier)
        model_withdraw(looper, earlier, OUTCOME_REPLACED);
    struct m_message *message =
        posting_add(looper, &post, (struct m_times){ .when_ns = looper->model->now_ns });
    adopt(world, looper, world->newest_id);
    watch->message_id = message->id;
}

static void observe_handle(struct world *world, struct m_looper *looper, struct m_handle *handle)
{
    if (handle->kind == HANDLE_BARRIER && !handle_find(world->broker, HANDLE_BARRIER, handle->id)) {
        REQUIRE(handle->until_ns <= looper->model->now_ns);
        model_lift(looper, handle, "timeout");
    }

    struct handle *watch =
        handle->firing ? handle_find(world->broker, HANDLE_WATCH, handle->id) : NULL;
    if (handle->firing &&
        !(watch && tree_contains(&looper->core->timers, &watch_of(watch)->firing.node))) {
        handle->firing = false;
        if (!looper->quitting)
            post_for_watch(world, looper, handle);
        if (handle->detached)
            model_end(handle);
    }
}

static void observe_idle_turn(struct m_looper *looper)
{
    const bool idle = !looper->quitting && ask_idle(looper);
    const bool turn = looper->idle_turn && !looper->core->idle_turn;

    REQUIRE(!turn || (idle && !ask_paused(looper)));
    looper->idle_turn &= !turn;
    EACH(idler, looper->handles) {
        idler->must_fire |= turn && idler->kind == HANDLE_IDLER;
        idler->may_fire |= idler->must_fire || (idle && idler->eager);
    }
}

static bool is_gone(struct world *world, const struct m_looper *looper)
{
    const struct looper *core = looper_find(world->broker, span_of(looper->name));
    return !core || core->id != looper->id;
}

void observe_evictions(struct world *world)
{
    EACH(looper, world->model.loopers) {
        if (is_gone(world, looper)) {
            REQUIRE(world->model.tight && ask_vacant(looper));
            looper->used = false;
            world->tally->sights[SAW_LOOPER_EVICTED]++;
        }
    }
}

static void observe_groups(struct world *world, struct m_looper *looper)
{
    EACH_MESSAGE(message, looper)
        EACH(copy, message->copies)
            if (copy->backing_off)
                observe_backoff(world, copy,
                                core_copy(message_find(looper->core, message->id), copy->group));
    EACH(group, looper->groups) {
        lending_review(looper, group);
        group->resorting &= chores_are_left(looper->core);
    }
}

/* Messages that the core has made in this call have ids above @old_id. */
static void observe_looper(struct world *world, struct m_looper *looper, uint64_t old_id)
{
    EACH(handle, looper->handles)
        observe_handle(world, looper, handle);
    observe_values(world, looper);
    /* One that goes out may take earlier ones along, so it is looked at first. */
    EACH_MESSAGE(message, looper)
        if (message->id && !message->out)
            observe_message(world, looper, message);
    EACH_MESSAGE(message, looper)
        if (message->out && !message->is_will)
            observe_message(world, looper, message);
    EACH_MESSAGE(message, looper)
        observe_dead(world, looper, message);
    adopt(world, looper, old_id);
    observe_groups(world, looper);
    observe_memos(looper);
    observe_idle_turn(looper);
}

static void observe_warning(struct world *world, struct m_looper *looper)
{
    struct m_handle *barrier = ask_handle(looper, HANDLE_BARRIER, world->lingering);

    if (!barrier)
        return;
    REQUIRE(!barrier->warned && ask_lingers(looper, barrier));
    barrier->warned = true;
    world->lingering = 0;
}

void observe(struct world *world)
{
    const uint64_t old_id = world->newest_id;

    /* A looper may report in the very step in which it exits. */
    EACH(looper, world->model.loopers)
        if (!is_gone(world, looper))
            observe_looper(world, looper, old_id);
    observe_notices(world, true);
    EACH(looper, world->model.loopers) {
        observe_warning(world, looper);
        if (is_gone(world, looper)) {
            REQUIRE(ask_quit_complete(looper));
            model_exit(looper);
            world->tally->sights[SAW_SAFE_EXIT]++;
        }
    }
    observe_notices(world, false);
    world->notice_count = 0;
    REQUIRE(!world->lingering);
    EACH(delivery, world->deliveries)
        REQUIRE(!"a delivery that nothing accounts for");
}
