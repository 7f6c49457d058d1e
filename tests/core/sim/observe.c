#include "core/flow/watch.h"
#include "core/sim/world.h"
#include "faults/fault.h"

const struct copy *core_copy(const struct message *message, const struct m_group *group)
{
    if (message && message->progress)
        LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message)
            if (copy->group->handle.id == group->id)
                return copy;
    return NULL;
}

static uint64_t copy_order(const struct message *message, const struct m_group *group)
{
    uint64_t order = 0;

    REQUIRE(core_copy(message, group));
    LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message) {
        if (copy->group->handle.id == group->id)
            break;
        order++;
    }
    return order;
}

static bool take_delivery(struct world *world, const struct m_handle *taker,
                          const struct m_message *message, struct m_delivery *out)
{
    EACH(delivery, world->deliveries) {
        if (delivery->sub == taker->id && delivery->message_id == message->id) {
            *out = *delivery;
            delivery->used = false;
            return true;
        }
    }
    return false;
}

/* Not early, not late, not held, and not before anything that should go first. */
static void require_next_out(struct m_looper *looper, const struct m_message *message)
{
    struct rank next = ask_next_out(looper);

    if (message->out || !ask_may_lack_room(looper))
        REQUIRE(next.time == message->rank.time && next.seq == message->rank.seq);
    EACH_MESSAGE(other, looper)
        REQUIRE(message->out || !ask_turn_has_come(looper, other) ||
                !rank_before(other->rank, message->rank) || strcmp(other->to, message->to) != 0);
    REQUIRE(ask_due(looper, message) && !ask_held(looper, message));
    REQUIRE(message->expiry_ns > looper->model->now_ns);
    EACH(member, looper->handles)
        REQUIRE(!member->departed);
}

static bool observe_plain_copy(struct world *world, struct m_looper *looper,
                               struct m_message *message, struct m_handle *subscription)
{
    struct m_delivery delivery;

    if (!take_delivery(world, subscription, message, &delivery)) {
        REQUIRE(host_room(subscription->client) == ROOM_NONE);
        subscription->missed++;
        return false;
    }
    REQUIRE(!delivery.lease_id && !subscription->missed);
    model_hand_over(looper, message);
    if (subscription->remaining && --subscription->remaining == 0)
        model_end(subscription);
    return true;
}

static void observe_going_out(struct world *world, struct m_looper *looper,
                              struct m_message *message)
{
    const struct message *core = message_find(looper->core, message->id);
    bool sent = false;

    require_next_out(looper, message);
    /* Only a repeat's next occurrence, and an empty group's copy, may take memory past a limit. */
    if (ask_group_holds(looper, message) && !message->every_ns &&
        world->broker->ledger.bytes > world->bytes_before)
        REQUIRE(account_has_room(message_account(core), 0, true));
    model_overtake(looper, message);
    EACH(group, looper->groups)
        if (!group->ended && ask_matches(group->pattern, message->to))
            message->copies[group - looper->groups] =
                (struct m_copy){ .used = true, .group = group, .order = copy_order(core, group) };
    EACH(handle, looper->handles)
        if (handle->kind == HANDLE_SUBSCRIPTION && ask_matches(handle->pattern, message->to))
            sent |= observe_plain_copy(world, looper, message, handle);
    REQUIRE(sent || ask_live_copies(message));
    model_settle(looper, message, sent ? OUTCOME_DELIVERED : OUTCOME_DROPPED, NULL);
}

static void observe_turn(struct world *world, struct m_looper *looper, struct m_message *message,
                         bool waits)
{
    const bool unwanted = message->flags & MESSAGE_VOLATILE && !message->waiting &&
                          !ask_has_taker(looper, message, ROOM_NONE);

    REQUIRE(ask_turn_has_come(looper, message));
    if (waits) {
        REQUIRE(!unwanted);
        REQUIRE(!ask_has_taker(looper, message, ROOM_READY) || ask_may_lack_room(looper));
        world->tally->shortages += ask_has_taker(looper, message, ROOM_READY);
        message->waiting = true;
    } else if (unwanted) {
        model_end_pending(looper, message);
        model_withdraw(looper, message, OUTCOME_DROPPED);
    } else {
        observe_going_out(world, looper, message);
    }
}

static void observe_lease(struct world *world, struct m_looper *looper, struct m_message *message,
                          struct m_handle *member)
{
    struct m_copy *copy = &message->copies[member->group - looper->groups];
    struct m_delivery delivery;

    if (!take_delivery(world, member, message, &delivery))
        return;
    REQUIRE(copy->used && !copy->leased && ask_may_lease(looper, copy, member));
    REQUIRE(delivery.lease_id > copy->lease_id && delivery.attempt == copy->attempts + 1);
    REQUIRE(!message->expired || copy->retried);
    require_next_out(looper, message);

    copy->leased = true;
    copy->attempts++;
    copy->member = member;
    copy->lease_id = delivery.lease_id;
    copy->until_ns = looper->model->now_ns + member->lease_ns;
    member->leased++;
    model_hand_over(looper, message);
    if (member->remaining && --member->remaining == 0)
        model_retire(member);
    world->tally->leases++;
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
        world->tally->late_failures++;
    } else if (copy->leased && (!core || core->state != COPY_LEASED)) {
        REQUIRE(copy->until_ns <= looper->model->now_ns);
        model_fail(looper, message, copy, NACK_BACKOFF, 0, "the lease expired");
    }
}

static void observe_message(struct world *world, struct m_looper *looper, struct m_message *message)
{
    const struct message *core = message_find(looper->core, message->id);

    EACH(copy, message->copies)
        observe_copy(world, looper, message, copy, core_copy(core, copy->group));
    if (!message->used)
        return;

    if (message->expiry_ns <= looper->model->now_ns && (!core || core->state & MESSAGE_EXPIRED)) {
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

/* Gives a message that the model has posted by itself the id of the core's. */
static void adopt(struct world *world, struct m_looper *looper, struct m_message *message)
{
    do
        REQUIRE(++world->newest_id < world->broker->next_id);
    while (!message_find(looper->core, world->newest_id));
    message->id = world->newest_id;
    world->tally->repeats += message->every_ns != 0;
}

static void post_for_watch(struct world *world, struct m_looper *looper, struct m_handle *watch)
{
    struct m_message *earlier = ask_message(looper, watch->message_id);
    struct m_message draft = {
        .body = "\"ready\"",
        .uid = watch->uid,
        .flags = MESSAGE_FRONT | (looper->settings.is_volatile ? MESSAGE_VOLATILE : 0) |
                 (looper->settings.durable ? MESSAGE_DURABLE : 0),
        .ttl_ns = looper->settings.ttl_ns,
        .watch_id = watch->id,
        .watch_seq = watch->seq,
        .when_ns = looper->model->now_ns,
    };

    memcpy(draft.to, watch->pattern, sizeof(draft.to));
    if (earlier)
        model_withdraw(looper, earlier, OUTCOME_REPLACED);
    struct m_message *message = model_post(looper, &draft);
    adopt(world, looper, message);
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
            world->tally->evictions++;
        }
    }
}

static void observe_looper(struct world *world, struct m_looper *looper)
{
    EACH(handle, looper->handles)
        observe_handle(world, looper, handle);
    /* An occurrence that goes out takes the one before it along, so it is looked at first. */
    EACH_MESSAGE(message, looper)
        if (message->id && message->every_ns && !message->out)
            observe_message(world, looper, message);
    EACH_MESSAGE(message, looper)
        if (message->id)
            observe_message(world, looper, message);
    EACH_MESSAGE(message, looper)
        observe_dead(world, looper, message);
    EACH_MESSAGE(message, looper)
        if (!message->id)
            adopt(world, looper, message);
    observe_idle_turn(looper);
}

static bool is_same(const struct m_notice *owed, const struct m_notice *given)
{
    /* A reason that there was no memory for is the one thing that may be lost. */
    const bool excused =
        fault.failed && given->kind == NOTICE_DONE && given->outcome == OUTCOME_DEAD;

    return owed->client == given->client && owed->kind == given->kind && owed->id == given->id &&
           owed->count == given->count && owed->looper_id == given->looper_id &&
           owed->outcome == given->outcome && (excused || strcmp(owed->text, given->text) == 0);
}

static bool take_owed(struct world *world, const struct m_notice *notice)
{
    struct model *model = &world->model;

    for (size_t i = 0; i < model->owed_count; i++) {
        if (is_same(&model->owed[i], notice)) {
            model->owed[i] = model->owed[--model->owed_count];
            world->tally->outcomes[notice->outcome] += notice->kind == NOTICE_DONE;
            return true;
        }
    }
    return false;
}

/* The notices that tell of a state, rather than of a change. */
static bool take_report(struct m_looper *looper, const struct m_notice *notice)
{
    const unsigned bit = client_bit(looper->model, notice->client);
    struct m_handle *barrier = ask_handle(looper, HANDLE_BARRIER, notice->id);
    struct m_handle *idler = ask_handle(looper, HANDLE_IDLER, notice->id);

    if (notice->kind == NOTICE_REACHED && barrier) {
        REQUIRE(barrier->client == notice->client && barrier->notify && !barrier->reached);
        REQUIRE(ask_reached(looper, barrier));
        barrier->reached = true;
    } else if (notice->kind == NOTICE_IDLE && idler) {
        REQUIRE(idler->client == notice->client && idler->may_fire);
        idler->may_fire = idler->must_fire = idler->eager = false;
        idler->used = idler->keep;
    } else if (notice->kind == NOTICE_PAUSED && notice->looper_id == looper->id) {
        REQUIRE(looper->unannounced & bit && !ask_leases(looper, NULL));
        looper->unannounced &= ~bit;
    } else {
        return false;
    }
    return true;
}

static void observe_notices(struct world *world, bool reports)
{
    for (size_t i = 0; i < world->notice_count; i++) {
        struct m_notice *notice = &world->notices[i];
        if (!notice->client || !notice->client->used)
            continue;
        bool taken = !reports && take_owed(world, notice);
        EACH(looper, world->model.loopers)
            taken = taken || (reports && take_report(looper, notice));
        REQUIRE(taken || reports);
        if (taken)
            notice->client = NULL;
    }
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
    /* A looper may report in the very step in which it exits. */
    EACH(looper, world->model.loopers)
        if (!is_gone(world, looper))
            observe_looper(world, looper);
    observe_notices(world, true);
    EACH(looper, world->model.loopers) {
        observe_warning(world, looper);
        if (is_gone(world, looper)) {
            REQUIRE(ask_quit_complete(looper));
            model_exit(looper);
            world->tally->safe_exits++;
        }
    }
    observe_notices(world, false);
    world->notice_count = 0;
    REQUIRE(!world->lingering);
    EACH(delivery, world->deliveries)
        REQUIRE(!"a delivery that nothing accounts for");
}
