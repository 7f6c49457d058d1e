#include "daemon/ops/dump.h"

#include "daemon/wire/describe.h"

/* The patterns and copies that one reply may look through before its lists are cut short. */
#define WORK_MAX 200000

/* Writes lists of objects, and notes whether any was cut short. */
struct lister {
    struct buffer *out;
    struct broker *broker;
    const struct listing *listing;
    const struct looper *looper;
    size_t count, size_max;
    uint64_t work_end;
    bool more;
};

static struct lister lister_for(const struct call *call, const struct listing *listing,
                                const struct select_result *result)
{
    return (struct lister){ .out = call->reply,
                            .broker = call->broker,
                            .listing = listing,
                            .looper = result->looper,
                            .size_max = call_reply_max(call),
                            .work_end = broker_work(call->broker, 0) + WORK_MAX,
                            .more = result->more };
}

static void begin_list(struct lister *lister, const char *name)
{
    encode_open(lister->out, name, '[');
    lister->count = 0;
}

/* Returns false if there is no room for another. */
static bool begin_item(struct lister *lister)
{
    const bool spent = buffer_size(lister->out) > lister->size_max ||
                       broker_work(lister->broker, 0) > lister->work_end;

    if (lister->count == lister->listing->limit || (lister->count && spent)) {
        lister->more = true;
        return false;
    }
    lister->count++;
    encode_open(lister->out, NULL, '{');
    return true;
}

static void write_status(struct buffer *out, const struct message *message)
{
    static const char *const states[] = { [STANDING_FUTURE] = "future",
                                          [STANDING_HELD] = "held",
                                          [STANDING_PAUSED] = "paused",
                                          [STANDING_BLOCKED] = "blocked",
                                          [STANDING_WAITING] = "waiting" };
    const struct message_status status = message_status(message);

    if (status.standing == STANDING_OUT)
        return;
    encode_text(out, "state", span_of(states[status.standing]));
    if (status.standing == STANDING_BLOCKED) {
        encode_uint(out, "unfinished", status.unfinished);
        encode_uint(out, "dead", status.dead);
    }
    if (status.standing == STANDING_HELD)
        encode_uint(out, "held_by", status.held_by);
    if (status.standing == STANDING_WAITING)
        encode_uint(out, "takers", status.takers);
    if (status.lacks_room)
        encode_text(out, "limited_by", SPAN("memory"));
}

static void write_message(const struct lister *lister, const struct message *message)
{
    describe_message(lister->out, message, IN_DUMPS);
    write_status(lister->out, message);
    if (lister->listing->bodies)
        describe_body(lister->out, message);
}

static void write_barrier(const struct lister *lister, const struct handle_view *view)
{
    describe_barrier(lister->out, view);
    describe_time(lister->out, "when", lister->broker, view->barrier.time_ns);
    encode_bool(lister->out, "detach", view->detached);
    if (view->barrier.deadline_ns != NS_NEVER)
        describe_time(lister->out, "until", lister->broker, view->barrier.deadline_ns);
}

/* Merges the barriers and the messages. */
static void list_queue(struct lister *lister)
{
    const struct handle *barrier = handle_next(lister->looper, HANDLE_BARRIER, NULL);
    const struct message *message = selection_next_message(lister->listing->selection);

    begin_list(lister, "queue");
    while ((message || barrier) && begin_item(lister)) {
        const struct handle_view view = barrier ? handle_view(barrier) : (struct handle_view){ 0 };
        if (barrier && (!message || rank_before((struct rank){ view.barrier.time_ns, view.id },
                                                message_order(message)))) {
            write_barrier(lister, &view);
            barrier = handle_next(lister->looper, HANDLE_BARRIER, barrier);
        } else {
            write_message(lister, message);
            message = selection_next_message(lister->listing->selection);
        }
        encode_close(lister->out, '}');
    }
    encode_close(lister->out, ']');
}

/* The list of `dead` needs no `state`. */
static void write_copy(const struct lister *lister, const struct copy *handle, bool with_state)
{
    static const char *const states[COPY_STATES] = { [COPY_READY] = "ready",
                                                     [COPY_BACKOFF] = "backoff",
                                                     [COPY_LEASED] = "leased",
                                                     [COPY_DEAD] = "dead" };
    static const char *const limits[] = { [LIMIT_MAX_PER_TOPIC] = "max_per_topic",
                                          [LIMIT_EXCLUSIVE] = "exclusive",
                                          [LIMIT_MAX_IN_FLIGHT] = "max_in_flight",
                                          [LIMIT_RATE] = "rate" };
    const struct copy_view view = copy_view(handle), *copy = &view;
    const enum limit limit = copy_limit(handle);
    struct buffer *out = lister->out;

    encode_text(out, "group", copy->group);
    encode_uint(out, "attempts", copy->attempts);
    if (copy->reason.data || copy->state == COPY_DEAD)
        encode_text(out, "reason", copy->reason);
    if (copy->detail.data)
        encode_text(out, "detail", copy->detail);
    if (with_state)
        encode_text(out, "state", span_of(states[copy->state]));
    if (limit != LIMIT_NONE)
        encode_text(out, "limited_by", span_of(limits[limit]));
    if (copy->state == COPY_DEAD)
        describe_wall_time(out, "died_at", copy->died_wall_ns ? copy->died_wall_ns : NS_NEVER);
    if (copy->state == COPY_LEASED)
        encode_int(out, "pid", copy->pid);
    if (copy->state == COPY_LEASED || copy->state == COPY_BACKOFF)
        describe_time(out, "until", lister->broker, copy->until_ns);
}

static void list_copies(struct lister *lister, const char *name, bool bodies)
{
    begin_list(lister, name);
    for (const struct copy *copy;
         (copy = selection_next_copy(lister->listing->selection)) && begin_item(lister);) {
        const struct copy_view view = copy_view(copy);
        describe_message(lister->out, view.message, IN_DUMPS);
        write_copy(lister, copy, view.state != COPY_DEAD);
        if (bodies)
            describe_body(lister->out, view.message);
        encode_close(lister->out, '}');
    }
    encode_close(lister->out, ']');
}

static void write_subscriber(struct buffer *out, const struct handle_view *view)
{
    const struct taker_view *taker = &view->taker;

    encode_uint(out, "sub", view->id);
    encode_text(out, "to", taker->pattern);
    encode_bool(out, "ready",
                conn_room(conn_of(view->client)) == ROOM_READY &&
                    (!taker->group || taker->leased < taker->window));
    if (taker->remaining)
        encode_uint(out, "count", taker->remaining);
    if (taker->group) {
        encode_text(out, "group", group_view(taker->group).name);
        encode_uint(out, "window", taker->window);
        encode_uint(out, "leased", taker->leased);
        encode_duration(out, "lease_time", taker->lease_ns);
    }
}

static void write_idler(struct buffer *out, const struct handle_view *view)
{
    encode_uint(out, "idle", view->id);
    encode_bool(out, "keep", view->idler.keep);
}

static void write_watch(struct buffer *out, const struct handle_view *view)
{
    encode_uint(out, "watch", view->id);
    encode_text(out, "to", view->watch.to);
    describe_events(out, view->watch.events);
    encode_uint(out, "seq", view->watch.seq);
    encode_bool(out, "armed", view->watch.armed);
    encode_bool(out, "detach", view->detached);
}

typedef void handle_writer(struct buffer *out, const struct handle_view *view);

/* @write may be NULL. */
static void add_handles(struct lister *lister, enum handle_kind kind, handle_writer *write)
{
    for (const struct handle *handle = NULL;
         (handle = handle_next(lister->looper, kind, handle));) {
        const struct handle_view view = handle_view(handle);
        if (kind == HANDLE_MEMBER && view.taker.retired)
            continue;
        if (!begin_item(lister))
            break;
        if (write)
            write(lister->out, &view);
        describe_owner(lister->out, &view);
        encode_close(lister->out, '}');
    }
}

static void list_handles(struct lister *lister, const char *name, enum handle_kind kind,
                         handle_writer *write)
{
    begin_list(lister, name);
    add_handles(lister, kind, write);
    if (kind == HANDLE_SUBSCRIPTION)
        add_handles(lister, HANDLE_MEMBER, write);
    encode_close(lister->out, ']');
}

static void list_groups(struct lister *lister)
{
    begin_list(lister, "groups");
    for (const struct group *group = NULL;
         (group = group_next(lister->looper, group)) && begin_item(lister);) {
        describe_group(lister->out, lister->broker, group);
        encode_close(lister->out, '}');
    }
    encode_close(lister->out, ']');
}

static void list_wills(struct lister *lister)
{
    bool room = true;

    begin_list(lister, "wills");
    for (const struct handle *wills = NULL;
         room && (wills = handle_next(lister->looper, HANDLE_WILLS, wills));) {
        for (const struct message *will = NULL; (will = handle_next_message(wills, will));) {
            if (!selection_picks(lister->listing->selection, will))
                continue;
            if (!(room = begin_item(lister)))
                break;
            describe_message(lister->out, will, IN_DUMPS);
            encode_int(lister->out, "pid", handle_view(wills).pid);
            if (lister->listing->bodies)
                describe_body(lister->out, will);
            encode_close(lister->out, '}');
        }
    }
    encode_close(lister->out, ']');
}

void dump_looper(struct call *call, const struct listing *listing,
                 const struct select_result *result)
{
    struct lister lister = lister_for(call, listing, result);

    encode_text(call->reply, "looper", looper_name(result->looper));
    describe_time(call->reply, "now", call->broker, broker_now(call->broker));
    encode_bool(call->reply, "paused", looper_status(result->looper).paused);
    encode_bool(call->reply, "quitting", looper_view(result->looper).quitting);
    list_handles(&lister, "subscribers", HANDLE_SUBSCRIPTION, write_subscriber);
    list_groups(&lister);
    list_handles(&lister, "idlers", HANDLE_IDLER, write_idler);
    list_handles(&lister, "watches", HANDLE_WATCH, write_watch);
    list_handles(&lister, "holds", HANDLE_HOLD, NULL);
    list_wills(&lister);
    list_queue(&lister);
    list_copies(&lister, "copies", listing->bodies);
    encode_bool(call->reply, "more", lister.more);
}

void dump_dead(struct call *call, const struct listing *listing, const struct select_result *result)
{
    struct lister lister = lister_for(call, listing, result);

    list_copies(&lister, "messages", true);
    encode_bool(call->reply, "more", lister.more);
}

/* A list by id, and the `next` to go on from. */
static void list_page(struct call *call, const struct listing *listing,
                      const struct select_result *result, const char *name,
                      void (*write)(const struct lister *lister, const struct message *message))
{
    struct lister lister = lister_for(call, listing, result);
    const struct message *message;
    uint64_t last_id = listing->from;

    begin_list(&lister, name);
    while ((message = selection_next_message(listing->selection)) && begin_item(&lister)) {
        write(&lister, message);
        encode_close(lister.out, '}');
        last_id = message_id(message);
    }
    encode_close(lister.out, ']');
    if (lister.more)
        encode_uint(lister.out, "next", message ? last_id : result->next);
    else
        encode_raw(lister.out, "next", SPAN("null"));
}

static void write_with_copies(const struct lister *lister, const struct message *message)
{
    write_message(lister, message);
    encode_open(lister->out, "copies", '[');
    for (const struct copy *copy = NULL; (copy = copy_next(message, copy));) {
        encode_open(lister->out, NULL, '{');
        write_copy(lister, copy, true);
        encode_close(lister->out, '}');
    }
    encode_close(lister->out, ']');
}

void dump_scan(struct call *call, const struct listing *listing, const struct select_result *result)
{
    list_page(call, listing, result, "messages", write_with_copies);
}

static void write_value(const struct lister *lister, const struct message *value)
{
    describe_message(lister->out, value, IN_EVENTS);
    describe_body(lister->out, value);
}

void dump_values(struct call *call, const struct listing *listing,
                 const struct select_result *result)
{
    list_page(call, listing, result, "values", write_value);
}
