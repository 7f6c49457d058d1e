/* The core's callbacks. Most only take notes, which observe.c reads after the call. */
#include <stdio.h>

#include "core/idle-host.h"
#include "core/sim/world.h"

/* In lines of output. */
#define BEHIND_AT 3
#define FULL_AT 6

static struct world *world_of(struct broker *broker)
{
    return broker_owner(broker);
}

static struct m_client *client_of(const struct client *client)
{
    return client_owner(client);
}

static bool is_auditor(const struct client *client)
{
    return !client_of(client);
}

static struct m_handle *handle_of(struct world *world, enum handle_kind kind, uint64_t id)
{
    EACH(looper, world->model.loopers)
        if (ask_handle(looper, kind, id))
            return ask_handle(looper, kind, id);
    return NULL;
}

enum room host_room(const struct m_client *client)
{
    return client->unsent < BEHIND_AT ? ROOM_READY
           : client->unsent < FULL_AT ? ROOM_BEHIND
                                      : ROOM_NONE;
}

static enum room on_room(struct client *client)
{
    return is_auditor(client) ? ROOM_READY : host_room(client_of(client));
}

static void write_line(struct m_client *client)
{
    client->unsent += client->slow;
}

static void on_deliver(struct client *taker, const struct delivery *given)
{
    const struct message *message = given->message;
    struct m_client *client = client_of(taker);
    struct world *world = world_of(taker->broker);
    struct m_delivery *delivery = world->deliveries;

    REQUIRE(host_room(client) >= (given->lease || given->retained ? ROOM_READY : ROOM_BEHIND));
    write_line(client);
    while (delivery->used)
        REQUIRE(++delivery < world->deliveries + ARRAY_LEN(world->deliveries));
    *delivery = (struct m_delivery){ true,        given->retained, given->sub,
                                     message->id, given->lease,    given->attempt };

    /* The message may be gone by the end of the call. */
    struct m_message *known = NULL;
    EACH(looper, world->model.loopers)
        known = known ? known : ask_message(looper, message->id);
    REQUIRE(known || message->id > world->newest_id); /* sent during its own post */
    REQUIRE(
        span_equal(message_body(message), span_of(known ? known->post.body : world->posted_body)));
}

static void on_gap(struct world *world, const struct notice *notice)
{
    struct m_handle *subscription = handle_of(world, HANDLE_SUBSCRIPTION, notice->id);

    REQUIRE(notice->count > 0);
    if (subscription) {
        REQUIRE(notice->count == subscription->missed);
        subscription->missed = 0;
    } else {
        REQUIRE(handle_find(world->broker, HANDLE_MONITOR, notice->id));
    }
}

static void on_notify(struct client *client, const struct notice *notice)
{
    struct world *world = world_of(client->broker);

    world->tally->notices[notice->kind]++;
    if (notice->kind == NOTICE_GAP) {
        on_gap(world, notice);
        return;
    }
    REQUIRE(world->notice_count < EVENTS_MAX);
    struct m_notice *note = &world->notices[world->notice_count++];
    *note = (struct m_notice){ client_of(client),
                               notice->kind,
                               notice->id,
                               notice->count,
                               notice->looper ? notice->looper->id : 0,
                               notice->outcome,
                               "" };
    REQUIRE(notice->text.size < sizeof(note->text));
    span_copy(note->text, notice->text);
    write_line(note->client);
}

static bool on_may_monitor(const struct client *client, const struct looper *looper)
{
    return is_auditor(client) || looper->name[0] != 'b';
}

static void on_trace(struct client *client, uint64_t sub, const struct trace *trace)
{
    struct world *world = world_of(client->broker);
    char pattern[16], address[16];

    if (is_auditor(client)) {
        world->traces[trace->kind]++;
        world->tally->traces[trace->kind]++;
        return;
    }
    REQUIRE(on_may_monitor(client, trace->looper) && on_room(client) != ROOM_NONE);
    write_line(client_of(client));
    const struct handle *monitor = handle_find(world->broker, HANDLE_MONITOR, sub);
    *span_copy(pattern, handle_view(monitor).taker.pattern) = '\0';
    REQUIRE(pattern[0] == trace->looper->name[0]);
    if (trace->message) {
        *span_copy(address, topic_address(trace->message->topic)) = '\0';
        REQUIRE(ask_matches(pattern, address));
    }
}

static int64_t on_rule_next(UNUSED struct broker *broker, struct span rule, struct span zone,
                            int64_t after_ns)
{
    return rule_next(rule, zone, after_ns);
}

static int64_t on_rule_count(UNUSED struct broker *broker, struct span rule, struct span zone,
                             int64_t after_ns, int64_t until_ns)
{
    return rule_count(rule, zone, after_ns, until_ns);
}

static void on_barrier_lingers(struct broker *broker, const struct handle *barrier)
{
    world_of(broker)->lingering = barrier->id;
}

static void on_copy_died(UNUSED struct broker *broker, const struct copy *copy)
{
    REQUIRE(copy->state == COPY_DEAD);
}

static void on_watch_ended(struct broker *broker, const struct handle *watch)
{
    struct m_handle *known = handle_of(world_of(broker), HANDLE_WATCH, watch->id);

    REQUIRE(known && !known->released);
    known->released = true;
}

struct host host_callbacks(bool deaf)
{
    struct host host = idle_host;

    host.rule_next = on_rule_next;
    host.rule_count = on_rule_count;
    if (deaf)
        return host;
    host.room = on_room;
    host.deliver = on_deliver;
    host.notify = on_notify;
    host.may_monitor = on_may_monitor;
    host.trace = on_trace;
    host.message_changed = store_message;
    host.memo_changed = store_memo;
    host.barrier_lingers = on_barrier_lingers;
    host.copy_died = on_copy_died;
    host.watch_ended = on_watch_ended;
    return host;
}
