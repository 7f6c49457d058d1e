/* What must hold after every call, and what must once the core has nothing left to do. */
#include "core/life/lifecycle.h"
#include "core/sim/world.h"
#include "faults/fault.h"

struct counts {
    uint64_t messages, pending, waiting, durable, bytes;
    uint64_t copies[COPY_STATES];
};

static void compare_fields(struct m_looper *looper, const struct m_message *message,
                           const struct message *core)
{
    struct draft draft;

    message_draft(core, &draft);
    REQUIRE(span_equal(draft.to, span_of(message->to)));
    REQUIRE(span_equal(draft.body, span_of(message->body)));
    REQUIRE(span_equal(draft.key, span_of(message->key)));
    REQUIRE(span_equal(draft.tag, span_of(message->tag)));
    REQUIRE(draft.what == message->what && draft.uid == message->uid);
    REQUIRE(draft.flags == message->flags);
    REQUIRE(terms_number(&draft.terms, TERM_MISSED) == message->missed);
    REQUIRE(terms_number(&draft.terms, TERM_WATCH) == (int64_t)message->watch_id);
    REQUIRE(terms_number(&draft.terms, TERM_WATCH_SEQ) == (int64_t)message->watch_seq);
    REQUIRE(message_when(core) == ask_when(looper, message) + looper->model->wall_offset_ns);
    REQUIRE(message_order(core).time == ask_order(looper, message).time);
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

static void compare_record(const struct world *world, const struct message *core)
{
    for (size_t i = 0; i < world->record_count; i++) {
        if (world->records[i].id == core->id) {
            REQUIRE(world->records[i].fingerprint == host_fingerprint(core));
            return;
        }
    }
    REQUIRE(!"a durable message that the store was not told of");
}

static void compare_message(struct world *world, struct m_looper *looper,
                            const struct m_message *message, struct counts *counts)
{
    const struct message *core = message_find(looper->core, message->id);

    REQUIRE(core && (core->place == PLACE_OUT) == message->out);
    REQUIRE(!(core->state & MESSAGE_PENDING) == !message->pending);
    REQUIRE(message_is_withdrawable(core) == ask_withdrawable(message));
    compare_fields(looper, message, core);
    EACH(copy, message->copies) {
        const struct copy *own = core_copy(core, copy->group);
        compare_copy(looper, copy, own);
        counts->copies[own->state]++;
    }
    if (message->flags & MESSAGE_DURABLE) {
        compare_record(world, core);
        counts->durable++;
    }
    counts->messages++;
    counts->pending += message->pending;
    counts->waiting += message->waiting;
    counts->bytes += message_bytes(core);
}

static void compare_handles(struct world *world, struct m_looper *looper)
{
    size_t counts[HANDLE_KINDS] = {
        [HANDLE_HOLD] = (size_t)__builtin_popcount(looper->holds),
        [HANDLE_WITNESS] = (size_t)__builtin_popcount(looper->witnesses),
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

static void compare_looper(struct world *world, struct m_looper *looper)
{
    const struct looper *core = looper->core;
    struct counts counts = { 0 };

    EACH_MESSAGE(message, looper)
        compare_message(world, looper, message, &counts);
    compare_handles(world, looper);
    REQUIRE(core->counts.messages == counts.messages && core->counts.bytes == counts.bytes);
    REQUIRE(core->counts.pending == counts.pending && core->counts.waiting == counts.waiting);
    REQUIRE(core->counts.durable == counts.durable);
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
    if (handle->must_fire || (handle->eager && !looper->quitting && ask_idle(looper)))
        REQUIRE(handle->keep && !reading);
    if (handle->kind != HANDLE_BARRIER)
        return;
    if (handle->notify && handle->client && ask_reached(looper, handle))
        REQUIRE(handle->reached);
    if (ask_running(looper) && ask_lingers(looper, handle))
        REQUIRE(handle->warned);
}

static void looper_at_rest(struct world *world, struct m_looper *looper)
{
    REQUIRE(!rank_before(ask_next_out(looper), RANK_LAST));
    REQUIRE(broker_deadline(world->broker) <= ask_deadline(looper));
    REQUIRE(looper_is_idle(looper->core) == ask_idle(looper));
    REQUIRE(!looper->idle_turn || !ask_idle(looper) || ask_paused(looper) || looper->quitting);
    REQUIRE(!looper->unannounced || ask_leases(looper, NULL));
    REQUIRE(!ask_quit_complete(looper));
    EACH_MESSAGE(message, looper) {
        REQUIRE(message->waiting || !ask_turn_has_come(looper, message));
        if (ask_turn_has_come(looper, message) && ask_has_taker(looper, message, ROOM_READY))
            REQUIRE(!list_is_empty(&world->broker->ledger.short_accounts));
        EACH(copy, message->copies)
            REQUIRE(!copy->group->ended);
    }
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
        durable += looper->core->counts.durable;
    }
    REQUIRE(broker_deadline(world->broker) > world->model.now_ns);
    REQUIRE(broker_is_caught_up(world->broker) && world->model.owed_count == 0);
    REQUIRE(world->broker->messages.count == messages && world->record_count == durable);
}
