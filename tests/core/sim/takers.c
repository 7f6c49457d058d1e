/* Follows what the core has handed to subscriptions and groups. */
#include "core/sim/world.h"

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
        if (!delivery->retained && delivery->sub == taker->id &&
            delivery->message_id == message->id) {
            *out = *delivery;
            delivery->used = false;
            return true;
        }
    }
    return false;
}

static void require_in_order(struct m_looper *looper, const struct m_message *message)
{
    if (message->out ? !looper->choosy : !ask_may_lack_room(looper))
        REQUIRE(!rank_before(ask_next_out(looper, !looper->choosy), message->rank));
    if (message->out || !ask_has_taker(looper, message, ROOM_NONE))
        return;
    REQUIRE(ask_has_taker(looper, message, ROOM_READY));
    EACH_MESSAGE(other, looper)
        REQUIRE(other->topic != message->topic || !rank_before(other->rank, message->rank) ||
                !ask_turn_has_come(looper, other));
}

/* Not early, not late, not held, and not before anything that should go first. */
static void require_next_out(struct m_looper *looper, const struct m_message *message)
{
    /* A value whose last taker has left while it waited is in nobody's order. */
    if (!message->waiting || ask_has_taker(looper, message, ROOM_NONE))
        require_in_order(looper, message);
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
    REQUIRE(subscription->client->room != ROOM_READY || !ask_next_value(looper, subscription));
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
    if (ask_group_holds(looper, message) && !repeats(&message->post) &&
        world->broker->ledger.bytes > world->bytes_before)
        REQUIRE(account_has_room(message_account(core), 0, true));
    if (message->post.retain)
        model_retain(looper, message);
    model_overtake(looper, message);
    EACH(group, looper->groups)
        if (!group->ended && ask_matches(group->pattern, message->post.to))
            message->copies[group - looper->groups] =
                (struct m_copy){ .used = true, .group = group, .order = copy_order(core, group) };
    EACH(handle, looper->handles)
        if (handle->kind == HANDLE_SUBSCRIPTION && ask_matches(handle->pattern, message->post.to))
            sent |= observe_plain_copy(world, looper, message, handle);
    REQUIRE(sent || ask_live_copies(message) || message->post.retain);
    if (message->post.retain) {
        looper->delivered += !sent && ask_has_copies(message);
        model_end_pending(looper, message);
    }
    model_settle(looper, message,
                 sent                      ? OUTCOME_DELIVERED
                 : ask_has_copies(message) ? OUTCOME_DROPPED
                                           : OUTCOME_RETAINED,
                 NULL);
}

static bool would_take_anothers_value(struct m_looper *looper, const struct m_post *post)
{
    const struct m_message *value = post->retain ? ask_value(looper, post->to) : NULL;
    return value && post->own_only && value->post.uid != post->uid;
}

void observe_turn(struct world *world, struct m_looper *looper, struct m_message *message,
                  bool waits)
{
    const bool has_taker = ask_has_taker(looper, message, ROOM_NONE);
    const bool unwanted = message->post.flags & MESSAGE_VOLATILE && !message->waiting && !has_taker;

    REQUIRE(ask_turn_has_come(looper, message) && !tags_hold_back(looper, message));
    if (waits) {
        REQUIRE(!unwanted && (has_taker || !message->post.retain));
        REQUIRE(!ask_has_taker(looper, message, ROOM_READY) || ask_may_lack_room(looper));
        world->tally->sights[SAW_SHORTAGE] += ask_has_taker(looper, message, ROOM_READY);
        message->waiting = true;
    } else if (unwanted || would_take_anothers_value(looper, &message->post)) {
        model_end_pending(looper, message);
        model_withdraw(looper, message, OUTCOME_DROPPED);
    } else {
        observe_going_out(world, looper, message);
    }
}

void observe_lease(struct world *world, struct m_looper *looper, struct m_message *message,
                   struct m_handle *member)
{
    struct m_copy *copy = &message->copies[member->group - looper->groups];
    struct m_delivery delivery;

    if (!take_delivery(world, member, message, &delivery))
        return;
    REQUIRE(copy->used && lending_has_room(looper, member));
    lending_require_next(looper, message, copy);
    REQUIRE(delivery.lease_id > copy->lease_id && delivery.attempt == copy->attempts + 1);
    REQUIRE(!message->expired || copy->retried);
    require_next_out(looper, message);

    lending_start(looper, message, copy);
    copy->member = member;
    copy->lease_id = delivery.lease_id;
    copy->until_ns = looper->model->now_ns + member->lease_ns;
    member->leased++;
    model_hand_over(looper, message);
    if (member->remaining && --member->remaining == 0)
        model_retire(member);
    world->tally->sights[SAW_LEASE]++;
}

void observe_values(struct world *world, struct m_looper *looper)
{
    EACH(delivery, world->deliveries) {
        struct m_handle *subscription =
            delivery->retained ? ask_handle(looper, HANDLE_SUBSCRIPTION, delivery->sub) : NULL;
        if (!subscription)
            continue;
        struct m_message *value = ask_next_value(looper, subscription);
        REQUIRE(ask_running(looper) && value && value->id == delivery->message_id);
        REQUIRE(value->expiry_ns > looper->model->now_ns && !subscription->missed);
        value->unsent &= ~handle_bit(looper, subscription);
        delivery->used = false;
        looper->model->traces[TRACE_DELIVER]++;
        world->tally->sights[SAW_VALUE_SENT]++;
        if (subscription->remaining && --subscription->remaining == 0)
            model_end(subscription);
    }
}
