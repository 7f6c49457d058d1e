#include "core/stage.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/idle-host.h"

struct stage stage;

static size_t who_is(const struct client *client)
{
    return (size_t)((struct client **)client_owner(client) - stage.clients);
}

static PRINTF(2, 3) void note(const struct client *client, const char *format, ...)
{
    const size_t who = who_is(client), used = strlen(stage.events);
    char text[128];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    snprintf(stage.events + used, sizeof(stage.events) - used, "%s%c %s", used ? ", " : "",
             (char)('A' + who), text);
    if (stage.credits[who] && --stage.credits[who] == 0)
        stage.rooms[who] = ROOM_NONE;
}

static enum room on_room(struct client *client)
{
    return stage.rooms[who_is(client)];
}

static void on_deliver(struct client *client, const struct delivery *delivery)
{
    char attempt[16] = "", missed[32] = "";
    struct draft draft;

    message_draft(delivery->message, &draft);
    if (delivery->lease) {
        stage.lease_id = stage.leases[draft.id % ARRAY_LEN(stage.leases)] = delivery->lease;
        snprintf(attempt, sizeof(attempt), "#%" PRIu32, delivery->attempt);
    }
    if (terms_number(&draft.terms, TERM_MISSED))
        snprintf(missed, sizeof(missed), " missed %" PRId64,
                 terms_number(&draft.terms, TERM_MISSED));
    note(client, "%.*s%s%s", SPAN_ARGS(draft.body), attempt, missed);
}

static void on_notify(struct client *client, const struct notice *notice)
{
    static const char *const kinds[NOTICE_KINDS] = { "gap",    "done",      "reached",
                                                     "lifted", "idle",      "paused",
                                                     "quit",   "ungrouped", "interrupt" };
    static const char *const outcomes[OUTCOMES] = {
        "dead", "acked", "delivered", "removed", "replaced", "expired", "dropped", "retained"
    };
    char about[48] = "";

    if (notice->kind == NOTICE_DONE)
        snprintf(about, sizeof(about), " %s %s", stage.names[notice->id % ARRAY_LEN(stage.names)],
                 outcomes[notice->outcome]);
    else if (notice->kind == NOTICE_GAP || notice->kind == NOTICE_QUIT)
        snprintf(about, sizeof(about), " %" PRIu64, notice->count);
    else if (notice->kind == NOTICE_IDLE)
        snprintf(about, sizeof(about), " %" PRIu64, notice->id);
    if (notice->text.size)
        note(client, "%s%s (%.*s)", kinds[notice->kind], about, SPAN_ARGS(notice->text));
    else
        note(client, "%s%s", kinds[notice->kind], about);
}

static bool on_may_monitor(UNUSED const struct client *client, UNUSED const struct looper *looper)
{
    return true;
}

static void on_trace(struct client *client, UNUSED uint64_t sub, const struct trace *trace)
{
    static const char *const kinds[TRACE_KINDS] = { "post",      "deliver", "remove", "expire",
                                                    "ack",       "nack",    "dead",   "barrier",
                                                    "unbarrier", "quit",    "retry",  "purge",
                                                    "reschedule" };
    note(client, "sees %s", kinds[trace->kind]);
}

static void on_barrier_lingers(UNUSED struct broker *broker, const struct handle *barrier)
{
    note(handle_view(barrier).client, "is warned of");
}

static int64_t on_rule_next(UNUSED struct broker *broker, UNUSED struct span rule,
                            UNUSED struct span zone, int64_t after_ns)
{
    return (after_ns / MS(10) + 1) * MS(10);
}

static int64_t on_rule_count(UNUSED struct broker *broker, UNUSED struct span rule,
                             UNUSED struct span zone, int64_t after_ns, int64_t until_ns)
{
    return until_ns / MS(10) - after_ns / MS(10);
}

static struct host host;

static void connect_client(enum who who)
{
    stage.clients[who] = client_new(stage.broker, &stage.clients[who], 1000 + who, 1);
    ck_assert_ptr_nonnull(stage.clients[who]);
    stage.rooms[who] = ROOM_READY;
}

void stage_begin(void)
{
    memset(&stage, 0, sizeof(stage));
    host = idle_host;
    host.room = on_room;
    host.deliver = on_deliver;
    host.notify = on_notify;
    host.may_monitor = on_may_monitor;
    host.trace = on_trace;
    host.rule_next = on_rule_next;
    host.rule_count = on_rule_count;
    host.barrier_lingers = on_barrier_lingers;
    stage.broker = broker_new(&host, NULL, 1, STAGE_BOOT_NS, STAGE_WALL_NS - STAGE_BOOT_NS);
    ck_assert_ptr_nonnull(stage.broker);
    for (enum who who = A; who < STAGE_CLIENTS; who++)
        connect_client(who);
    ck_assert_int_eq(looper_new(&stage.looper, stage.broker, SPAN("l"), NULL), 0);
}

void stage_end(void)
{
    for (enum who who = A; who < STAGE_CLIENTS; who++)
        client_free(stage.clients[who]);
    broker_free(stage.broker);
}

const char *stage_run(void)
{
    static char events[sizeof(stage.events)];

    broker_run(stage.broker, UINT64_MAX);
    memcpy(events, stage.events, strlen(stage.events) + 1);
    stage.events[0] = '\0';
    return events;
}

void stage_set_time(int64_t ns)
{
    broker_set_time(stage.broker, STAGE_BOOT_NS + ns);
}

void stage_set_room(enum who who, enum room room)
{
    stage.rooms[who] = room;
    if (room == ROOM_READY)
        client_wake(stage.clients[who]);
}

void stage_close(enum who who)
{
    client_free(stage.clients[who]);
    connect_client(who);
}

int64_t stage_post(enum who who, const char *name, struct post post)
{
    post.draft.body = span_of(name);
    if (!post.draft.to.data)
        post.draft.to = SPAN("l/t");
    for (enum term term = 0; term < TERMS; term++)
        post.draft.terms.given |= post.draft.terms.of[term].number ? TERM_BIT(term) : 0;
    post.topic = topic_find(stage.broker, post.draft.to);
    post.always_queue = true;
    int r = post_submit(stage.looper, stage.clients[who], &post);
    if (r < 0)
        return r;
    const struct message *survivor = message_by_id(stage.broker, post.id);
    if (survivor)
        snprintf(stage.names[post.id % ARRAY_LEN(stage.names)], sizeof(stage.names[0]), "%.*s",
                 SPAN_ARGS(message_envelope(survivor).body));
    return (int64_t)post.id;
}

struct handle *stage_subscribe(enum who who, const char *pattern)
{
    struct handle *subscription;

    ck_assert_int_eq(
        subscription_new(&subscription, stage.looper, stage.clients[who], span_of(pattern), 0), 0);
    return subscription;
}

struct group *stage_group(const char *name, struct group_settings settings)
{
    struct group *group;

    ck_assert_int_eq(
        group_new(&group, stage.looper, 1000 + A, span_of(name), SPAN("l/**"), &settings, false),
        0);
    return group;
}

struct handle *stage_join(enum who who, struct group *group, uint64_t window, int64_t lease_ns)
{
    const struct member_options options = { .window = window, .lease_ns = lease_ns };
    struct handle *member;

    ck_assert_int_eq(member_new(&member, group, stage.clients[who], &options), 0);
    return member;
}

struct copy *stage_lease(enum who who)
{
    struct copy *copy = lease_find(stage.clients[who], stage.lease_id);

    ck_assert_ptr_nonnull(copy);
    return copy;
}

struct copy *stage_lease_of(enum who who, const char *name)
{
    for (size_t id = 0; id < ARRAY_LEN(stage.names); id++)
        if (strcmp(stage.names[id], name) == 0)
            stage.lease_id = stage.leases[id];
    return stage_lease(who);
}

struct handle *stage_barrier(enum who who)
{
    const struct barrier_options options = { .timeout_ns = NS_NEVER, .notify = true };
    struct handle *barrier;

    ck_assert_int_eq(barrier_new(&barrier, stage.looper, stage.clients[who], &options), 0);
    return barrier;
}

struct selection *stage_selection(struct select_options options)
{
    if (!options.selector.pattern.data)
        options.selector.pattern = SPAN("l/**");
    struct selection *selection = selection_new(stage.broker, &options);
    ck_assert_ptr_nonnull(selection);
    return selection;
}

uint64_t stage_conclude(struct selection *selection)
{
    struct select_result result;

    while (!selection_run(selection, 64, &result))
        ;
    selection_free(selection);
    return result.count;
}

uint64_t stage_select(enum select_action action, struct selector selector)
{
    return stage_conclude(
        stage_selection((struct select_options){ .action = action, .selector = selector }));
}
