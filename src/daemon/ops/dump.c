#include "daemon/ops/dump.h"

#include "core/barrier.h"
#include "core/idler.h"
#include "core/lifecycle.h"
#include "core/waiting.h"
#include "daemon/describe.h"

/* The patterns and copies that one reply may look through before its lists are cut short. */
#define WORK_MAX 200000

/* Writes lists of objects, and notes whether any was cut short. */
struct lister {
    struct buffer *out;
    size_t limit, count, size_max;
    const struct broker *broker;
    uint64_t work_end;
    bool more;
};

static struct lister lister_for(const struct call *call, struct dump *dump)
{
    shortlist_finish(&dump->messages);
    shortlist_finish(&dump->copies);
    return (struct lister){ .out = call->reply,
                            .limit = dump->messages.limit,
                            .size_max = call_reply_max(call),
                            .broker = &call->server->broker,
                            .work_end = call->server->broker.work + WORK_MAX,
                            .more = dump->messages.more || dump->copies.more };
}

static void begin_list(struct lister *lister, const char *name)
{
    encode_open(lister->out, name, '[');
    lister->count = 0;
}

/* Returns false if there is no room for another. */
static bool begin_item(struct lister *lister)
{
    const bool spent =
        buffer_size(lister->out) > lister->size_max || lister->broker->work > lister->work_end;

    if (lister->count == lister->limit || (lister->count && spent)) {
        lister->more = true;
        return false;
    }
    lister->count++;
    encode_open(lister->out, NULL, '{');
    return true;
}

static void write_state(struct buffer *out, const struct message *message)
{
    const struct looper *looper = message_looper(message);
    const struct rank rank = message_order(message);
    const struct barrier *barrier = barrier_holding(looper, message, rank);

    if (rank.time > looper->broker->now_ns) {
        encode_text(out, "state", SPAN("future"));
    } else if (barrier) {
        encode_text(out, "state", SPAN("held"));
        encode_uint(out, "held_by", barrier->handle.id);
    } else if (looper_is_paused(looper)) {
        encode_text(out, "state", SPAN("paused"));
    } else {
        encode_text(out, "state", SPAN("waiting"));
        encode_uint(out, "takers", topic_subscribers(message->topic));
        if (topic_lacks_room(message->topic))
            encode_text(out, "limited_by", SPAN("memory"));
    }
}

static void write_message(struct buffer *out, const struct message *message, bool body)
{
    const struct terms *terms = message_terms(message);

    describe_message(out, message);
    if (message->flags & MESSAGE_FRONT)
        encode_bool(out, "front", true);
    if (terms->every_ns)
        encode_duration(out, "every", terms->every_ns);
    if (terms->ttl_ns)
        encode_duration(out, "ttl", terms->ttl_ns);
    if (message->flags & MESSAGE_DURABLE)
        encode_bool(out, "durable", true);
    if (message->flags & MESSAGE_VOLATILE)
        encode_bool(out, "volatile", true);
    write_state(out, message);
    if (body)
        describe_body(out, message);
}

static void write_barrier(struct buffer *out, const struct barrier *barrier)
{
    const struct broker *broker = barrier->handle.looper->broker;

    describe_barrier(out, barrier);
    describe_time(out, "when", broker, barrier->by_rank.rank.time);
    encode_bool(out, "detach", barrier->handle.detached);
    if (barrier_deadline(barrier) != NS_NEVER)
        describe_time(out, "until", broker, barrier_deadline(barrier));
}

/* Merges the barriers and the messages. */
static void list_queue(struct lister *lister, const struct looper *looper, const struct dump *dump)
{
    const struct shortlist_entry *entry = dump->messages.entries,
                                 *end = entry + dump->messages.count;
    const struct barrier *barrier = barrier_first(looper);

    begin_list(lister, "queue");
    while (entry < end || barrier) {
        bool barrier_next =
            barrier && (entry == end || rank_before(barrier->by_rank.rank, entry->rank));
        const struct message *message =
            barrier_next ? NULL : message_find(looper, entry++->message_id);
        if (!barrier_next && (!message || message->place == PLACE_OUT))
            continue;
        if (!begin_item(lister))
            break;
        if (barrier_next) {
            write_barrier(lister->out, barrier);
            barrier = TREE_ITEM(tree_next(&barrier->by_rank), struct barrier, by_rank);
        } else {
            write_message(lister->out, message, dump->bodies);
        }
        encode_close(lister->out, '}');
    }
    encode_close(lister->out, ']');
}

static void write_copy(struct buffer *out, const struct copy *copy, bool body)
{
    static const char *const states[] = {
        [COPY_READY] = "ready", [COPY_BACKOFF] = "backoff", [COPY_LEASED] = "leased"
    };

    describe_message(out, copy->message);
    encode_text(out, "group", group_name(copy->group));
    encode_uint(out, "attempts", copy->attempts);
    if (copy->reason.data || copy->state == COPY_DEAD)
        encode_text(out, "reason", text_span(copy->reason));
    if (copy->state != COPY_DEAD)
        encode_text(out, "state", span_of(states[copy->state]));
    if (copy->state == COPY_LEASED)
        encode_int(out, "pid", copy->member->handle.pid);
    if (copy->state == COPY_LEASED || copy->state == COPY_BACKOFF)
        describe_time(out, "until", copy->group->handle.looper->broker,
                      timer_deadline(&copy->timer));
    if (body)
        describe_body(out, copy->message);
}

static void list_copies(struct lister *lister, const struct looper *looper, const struct dump *dump,
                        bool dead)
{
    const struct copy *copy = NULL;

    begin_list(lister, dead ? "messages" : "copies");
    for (size_t i = 0; looper && i < dump->copies.count; i++) {
        copy = shortlist_find_copy(looper, &dump->copies.entries[i], copy);
        if (!copy || (copy->state == COPY_DEAD) != dead)
            continue;
        if (!begin_item(lister))
            break;
        write_copy(lister->out, copy, dead || dump->bodies);
        encode_close(lister->out, '}');
    }
    encode_close(lister->out, ']');
}

static void write_subscriber(struct buffer *out, struct handle *handle)
{
    const struct subscription *subscription = subscription_of(handle);
    const struct group *group = subscription->group;

    encode_uint(out, "sub", handle->id);
    encode_text(out, "to", group ? group_pattern(group) : subscription_pattern(subscription));
    encode_bool(out, "ready",
                client_room(handle->client) == ROOM_READY &&
                    (!group || subscription->leased < subscription->window));
    if (subscription->remaining)
        encode_uint(out, "count", subscription->remaining);
    if (group) {
        encode_text(out, "group", group_name(group));
        encode_uint(out, "window", subscription->window);
        encode_uint(out, "leased", subscription->leased);
        encode_duration(out, "lease_time", subscription->lease_ns);
    }
}

static void write_group(struct buffer *out, struct handle *handle)
{
    const struct group *group = CONTAINER_OF(handle, struct group, handle);

    encode_text(out, "group", group_name(group));
    encode_text(out, "to", group_pattern(group));
    encode_uint(out, "max_attempts", group->settings.max_attempts);
    encode_duration(out, "backoff", group->settings.backoff_ns);
    encode_duration(out, "max_backoff", group->settings.max_backoff_ns);
    encode_bool(out, "configured", group->configured);
    encode_uint(out, "members", group->member_count);
    encode_uint(out, "ready", group->copies[COPY_READY]);
    encode_uint(out, "backing_off", group->copies[COPY_BACKOFF]);
    encode_uint(out, "leased", group->copies[COPY_LEASED]);
    encode_uint(out, "dead", group->copies[COPY_DEAD]);
}

static void write_idler(struct buffer *out, struct handle *handle)
{
    encode_uint(out, "idle", handle->id);
    encode_bool(out, "keep", CONTAINER_OF(handle, struct idler, handle)->keep);
}

static void write_watch(struct buffer *out, struct handle *handle)
{
    const struct watch *watch = CONTAINER_OF(handle, struct watch, handle);

    encode_uint(out, "watch", handle->id);
    encode_text(out, "to", watch_address(watch));
    describe_events(out, watch->events);
    encode_uint(out, "seq", watch->seq);
    encode_bool(out, "armed", watch->armed);
    encode_bool(out, "detach", handle->detached);
}

static void add_handles(struct lister *lister, const struct looper *looper, enum handle_kind kind,
                        void (*write)(struct buffer *out, struct handle *handle))
{
    LIST_FOR_EACH(handle, &looper->handles[kind], struct handle, by_looper) {
        if (kind == HANDLE_MEMBER && subscription_of(handle)->retired)
            continue;
        if (!begin_item(lister))
            break;
        if (write)
            write(lister->out, handle);
        if (kind != HANDLE_GROUP)
            describe_owner(lister->out, handle);
        encode_close(lister->out, '}');
    }
}

static void list_handles(struct lister *lister, const struct looper *looper)
{
    static const struct {
        const char *name;
        enum handle_kind kind;
        void (*write)(struct buffer *out, struct handle *handle);
    } lists[] = {
        { "subscribers", HANDLE_SUBSCRIPTION, write_subscriber },
        { "groups", HANDLE_GROUP, write_group },
        { "idlers", HANDLE_IDLER, write_idler },
        { "watches", HANDLE_WATCH, write_watch },
        { "holds", HANDLE_HOLD, NULL },
    };

    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        begin_list(lister, lists[i].name);
        add_handles(lister, looper, lists[i].kind, lists[i].write);
        if (lists[i].kind == HANDLE_SUBSCRIPTION)
            add_handles(lister, looper, HANDLE_MEMBER, write_subscriber);
        encode_close(lister->out, ']');
    }
}

void dump_looper(struct call *call, struct looper *looper, struct dump *dump)
{
    struct lister lister = lister_for(call, dump);

    encode_text(call->reply, "looper", looper_name(looper));
    describe_time(call->reply, "now", looper->broker, looper->broker->now_ns);
    encode_bool(call->reply, "paused", looper_is_paused(looper));
    encode_bool(call->reply, "quitting", looper->quitting);
    list_handles(&lister, looper);
    list_queue(&lister, looper, dump);
    list_copies(&lister, looper, dump, false);
    encode_bool(call->reply, "more", lister.more);
}

void dump_dead(struct call *call, const struct looper *looper, struct dump *dump)
{
    struct lister lister = lister_for(call, dump);

    list_copies(&lister, looper, dump, true);
    encode_bool(call->reply, "more", lister.more);
}
