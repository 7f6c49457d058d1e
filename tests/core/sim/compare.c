/* What must hold after every call, and what must once the core has nothing left to do. */
#include "core/group/rate.h"
#include "core/life/lifecycle.h"
#include "core/sim/world.h"
#include "faults/fault.h"

struct counts {
    uint64_t messages, pending, waiting, durable, retained, bytes;
    uint64_t copies[COPY_STATES];
};

static void compare_fields(struct m_looper *looper, const struct m_message *message,
                           const struct message *core)
{
    struct draft draft;

    message_draft(core, &draft);
    REQUIRE(span_equal(draft.to, span_of(message->post.to)));
    REQUIRE(span_equal(draft.body, span_of(message->post.body)));
    REQUIRE(span_equal(draft.key, span_of(message->post.key)));
    REQUIRE(span_equal(draft.tag, span_of(message->post.tag)));
    REQUIRE(draft.what == message->post.what && draft.uid == message->post.uid);
    REQUIRE(terms_number(&draft.terms, TERM_PRIORITY) == message->post.priority);
    REQUIRE(span_equal(terms_text(&draft.terms, TERM_AFTER_TAG), span_of(message->post.after_tag)));
    if (message->is_will) {
        REQUIRE(terms_have(&draft.terms, TERM_OWN_ONLY) == message->post.own_only);
        return;
    }
    REQUIRE((draft.flags & ~(unsigned)MESSAGE_CARRIED) == message->post.flags);
    REQUIRE(terms_number(&draft.terms, TERM_MISSED) == message->times.missed);
    REQUIRE(terms_number(&draft.terms, TERM_WATCH) == (int64_t)message->post.watch_id);
    REQUIRE(terms_number(&draft.terms, TERM_WATCH_SEQ) == (int64_t)message->post.watch_seq);
    REQUIRE(message_when(core) == ask_wall_when(looper, message));
    REQUIRE(message_order(core).time == ask_order(looper, message).time);
    REQUIRE(!message->expired || message_expiry(core) <= looper->model->now_ns);
}

static void compare_copy(struct m_looper *looper, const struct m_copy *copy,
                         const struct copy *core)
{
    REQUIRE(core && core->attempts == copy->attempts);
    REQUIRE((core->state == COPY_LEASED) == copy->leased &&
            (core->state == COPY_DEAD) == copy->dead);
    REQUIRE(span_equal(copy_reason(core), span_of(copy->reason)) ||
            (fault.failed && !copy_reason(core).data));
    if (core->state == COPY_READY)
        REQUIRE(copy->until_ns <= looper->model->now_ns);
    else if (!copy->dead)
        REQUIRE(timer_deadline(&core->timer) == copy->until_ns);
    if (copy->leased)
        EACH(client, looper->model->clients)
            REQUIRE(lease_find(client->core, copy->lease_id) ==
                    (client == copy->member->client ? core : NULL));
}

static void compare_message(struct world *world, struct m_looper *looper,
                            const struct m_message *message, struct counts *counts)
{
    const struct message *core = message_find(looper->core, message->id);

    REQUIRE(core && (core->place == PLACE_WILL) == message->is_will);
    REQUIRE(message->is_will || (core->place == PLACE_OUT) == message->out);
    REQUIRE(message_progress(core).retained == message->is_value);
    REQUIRE(!(core->state & MESSAGE_PENDING) == !message->pending);
    REQUIRE(message_is_withdrawable(core) == ask_withdrawable(message));
    compare_fields(looper, message, core);
    EACH(copy, message->copies) {
        const struct copy *own = core_copy(core, copy->group);
        compare_copy(looper, copy, own);
        counts->copies[own->state]++;
    }
    if (message->post.flags & MESSAGE_DURABLE) {
        const struct record *record = store_find(world, message->id);
        REQUIRE(record && record->fingerprint == store_fingerprint(core));
        counts->durable++;
    }
    counts->messages++;
    counts->pending += message->pending;
    counts->waiting += message->waiting;
    counts->retained += message->is_value;
    counts->bytes += message_bytes(core);
}

static void compare_handles(struct world *world, struct m_looper *looper)
{
    size_t counts[HANDLE_KINDS] = {
        [HANDLE_HOLD] = (size_t)__builtin_popcount(looper->holds),
        [HANDLE_WITNESS] = (size_t)__builtin_popcount(looper->witnesses),
        [HANDLE_WILLS] = (size_t)__builtin_popcount(looper->testators),
        [HANDLE_TIES] = (size_t)__builtin_popcount(looper->tied),
    };

    EACH(group, looper->groups)
        counts[HANDLE_GROUP] += !group->ended;
    EACH(handle, looper->handles) {
        const struct handle *core = handle_find(world->broker, handle->kind, handle->id);
        REQUIRE(core && core->client == (handle->client ? handle->client->core : NULL));
        counts[handle->kind]++;
    }
    REQUIRE(memcmp(counts, looper->core->handle_counts, sizeof(counts)) == 0);
}

static bool are_equal(struct job_counts a, struct job_counts b)
{
    return a.acked == b.acked && a.failed == b.failed && a.died == b.died;
}

static void compare_group(const struct m_looper *looper, const struct m_group *group)
{
    const struct group *core = group_find(looper->core, span_of(group->name));
    const int64_t now_ns = looper->model->now_ns, opens_ns = rate_opens_at(core);

    REQUIRE(are_equal(core->jobs, group->jobs));
    REQUIRE(opens_ns == lending_opens_at(group) ||
            (opens_ns <= now_ns && lending_opens_at(group) <= now_ns));
}

/* Returns how many the store has. */
static uint64_t compare_memos(struct world *world, struct m_looper *looper)
{
    uint64_t count = 0, stored = 0;

    EACH_MEMO(memo, looper) {
        if (memo->finished && memo->durable) {
            REQUIRE(store_find(world, memo->id + 1));
            stored++;
        }
        count++;
    }
    REQUIRE(looper->core->counts.remembered == count);
    return stored;
}

static void compare_looper(struct world *world, struct m_looper *looper)
{
    const struct looper *core = looper->core;
    struct counts counts = { 0 };

    EACH_MESSAGE(message, looper)
        compare_message(world, looper, message, &counts);
    compare_handles(world, looper);
    REQUIRE(core->counts.messages == counts.messages && core->counts.bytes == counts.bytes);
    REQUIRE(core->counts.pending == counts.pending && core->counts.waiting == counts.waiting);
    compare_memos(world, looper);
    REQUIRE(core->counts.durable == counts.durable && core->counts.retained == counts.retained);
    REQUIRE(are_equal(core->counts.jobs, looper->jobs));
    EACH(group, looper->groups)
        if (!group->ended)
            compare_group(looper, group);
    REQUIRE(memcmp(core->counts.copies, counts.copies, sizeof(counts.copies)) == 0);
    REQUIRE(core->counts.posted == looper->posted && core->counts.delivered == looper->delivered);
    REQUIRE(core->counts.dropped == looper->dropped && core->idle_turn == looper->idle_turn);
    REQUIRE(looper_is_paused(core) == ask_paused(looper));
}

void compare(struct world *world)
{
    uint64_t leases = 0;

    EACH(looper, world->model.loopers) {
        compare_looper(world, looper);
        leases += ask_leases(looper, NULL);
    }
    REQUIRE(world->broker->leased == leases ||
            (world->model.defers && broker_is_busy(world->broker)));
    REQUIRE(!world->audited || !memcmp(world->traces, world->model.traces, sizeof(world->traces)));
}

static void handle_at_rest(struct m_looper *looper, const struct m_handle *handle)
{
    const bool reading = handle->client && handle->client->room == ROOM_READY;

    REQUIRE(!handle->departed && (!handle->missed || !reading));
    REQUIRE(!reading || !ask_running(looper) || !ask_next_value(looper, handle));
    if (handle->must_fire || (handle->eager && !looper->quitting && ask_idle(looper)))
        REQUIRE(handle->keep && !reading);
    if (handle->kind != HANDLE_BARRIER)
        return;
    if (handle->notify && handle->client && ask_reached(looper, handle))
        REQUIRE(handle->reached);
    if (ask_running(looper) && ask_lingers(looper, handle))
        REQUIRE(handle->warned);
}

/* What a dump says of why it has not gone out. */
static void compare_status(struct m_looper *looper, const struct m_message *message,
                           struct message_status status)
{
    const struct m_blockers blockers = tags_count_blockers(looper, message);

    if (!ask_due(looper, message))
        REQUIRE(status.standing == STANDING_FUTURE);
    else if (ask_held(looper, message))
        REQUIRE(status.standing == STANDING_HELD);
    else if (ask_paused(looper))
        REQUIRE(status.standing == STANDING_PAUSED);
    else if (blockers.unfinished || blockers.dead)
        REQUIRE(status.standing == STANDING_BLOCKED && status.unfinished == blockers.unfinished &&
                status.dead == blockers.dead);
    else
        REQUIRE(status.standing == STANDING_WAITING);
}

static void copy_at_rest(struct world *world, struct m_looper *looper,
                         const struct m_message *message, const struct m_copy *copy)
{
    REQUIRE(!copy->group->ended);
    if (!lending_is_ready(looper, copy))
        return;
    const enum limit limit =
        copy_limit(core_copy(message_find(looper->core, message->id), copy->group));
    REQUIRE(limit == lending_limit(looper, message, copy) ||
            (limit == LIMIT_EXCLUSIVE && lending_may_exclude(looper, message, copy)));
    world->tally->limits[limit]++;
}

static void message_at_rest(struct world *world, struct m_looper *looper,
                            const struct m_message *message)
{
    REQUIRE(message->waiting || !ask_turn_has_come(looper, message));
    REQUIRE(!message->doomed);
    if (!message->out && !(message->waiting && message->post.retain))
        REQUIRE(message->blocked == (ask_due(looper, message) && tags_hold_back(looper, message)));
    if (ask_turn_has_come(looper, message) && ask_has_taker(looper, message, ROOM_READY))
        REQUIRE(!list_is_empty(&world->broker->ledger.short_accounts));
    if (!message->out)
        compare_status(looper, message, message_status(message_find(looper->core, message->id)));
    EACH(copy, message->copies)
        copy_at_rest(world, looper, message, copy);
}

static void looper_at_rest(struct world *world, struct m_looper *looper)
{
    REQUIRE(!rank_before(ask_next_out(looper, true), RANK_LAST));
    REQUIRE(world->model.stepped || looper_oldest(looper->core) == ask_oldest(looper));
    REQUIRE(broker_deadline(world->broker) <= ask_deadline(looper));
    REQUIRE(looper_is_idle(looper->core) == ask_idle(looper));
    REQUIRE(!looper->idle_turn || !ask_idle(looper) || ask_paused(looper) || looper->quitting);
    REQUIRE(!looper->unannounced || ask_leases(looper, NULL));
    REQUIRE(!ask_quit_complete(looper));
    EACH_MESSAGE(message, looper)
        message_at_rest(world, looper, message);
    EACH_MEMO(memo, looper)
        REQUIRE(!memo->finished || memo->until_ns > looper->model->now_ns);
    EACH(group, looper->groups)
        group->used = !group->ended;
    EACH(handle, looper->handles)
        handle_at_rest(looper, handle);
}

void compare_at_rest(struct world *world)
{
    uint64_t messages = 0, durable = 0;

    EACH(looper, world->model.loopers) {
        looper_at_rest(world, looper);
        messages += looper->core->counts.messages;
        durable += looper->core->counts.durable + compare_memos(world, looper);
    }
    REQUIRE(broker_deadline(world->broker) > world->model.now_ns);
    REQUIRE(broker_is_caught_up(world->broker) && world->model.owed_count == 0);
    REQUIRE(world->broker->messages.count == messages && world->record_count == durable);
}
