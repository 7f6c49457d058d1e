#include "core/stage.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/topic.h"

struct stage stage;

static PRINTF(2, 3) void note(const struct client *client, const char *format, ...)
{
    const size_t who = (size_t)(client - stage.clients), used = strlen(stage.events);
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
    return stage.rooms[client - stage.clients];
}

static void on_deliver(const struct subscription *subscription, const struct message *message,
                       const struct copy *lease)
{
    char attempt[16] = "", missed[32] = "";

    if (lease) {
        stage.lease_id = lease->lease_id;
        snprintf(attempt, sizeof(attempt), "#%" PRIu32, lease->attempts);
    }
    if (message_terms(message)->missed)
        snprintf(missed, sizeof(missed), " missed %" PRIu64, message_terms(message)->missed);
    note(subscription->handle.client, "%.*s%s%s", SPAN_ARGS(message_body(message)), attempt,
         missed);
}

static void on_notify(struct client *client, const struct notice *notice)
{
    static const char *const kinds[] = { "gap",  "done",   "reached", "lifted",
                                         "idle", "paused", "quit",    "ungrouped" };
    static const char *const outcomes[] = { "dead",     "acked",   "delivered", "removed",
                                            "replaced", "expired", "dropped" };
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

static void on_trace(const struct subscription *monitor, const struct trace *trace)
{
    static const char *const kinds[] = { "post", "deliver", "remove",  "expire",    "ack",
                                         "nack", "dead",    "barrier", "unbarrier", "quit" };
    note(monitor->handle.client, "sees %s", kinds[trace->kind]);
}

static void on_changed(UNUSED struct broker *broker, UNUSED enum change change,
                       UNUSED const void *object)
{
}

static void on_barrier_lingers(const struct barrier *barrier)
{
    note(barrier->handle.client, "is warned of");
}

static void on_copy_died(UNUSED const struct copy *copy)
{
}

static void on_watch_ended(UNUSED const struct watch *watch)
{
}

static const struct host host = {
    .room = on_room,
    .deliver = on_deliver,
    .notify = on_notify,
    .may_monitor = on_may_monitor,
    .trace = on_trace,
    .changed = on_changed,
    .barrier_lingers = on_barrier_lingers,
    .copy_died = on_copy_died,
    .watch_ended = on_watch_ended,
};

static void connect_client(enum who who)
{
    ck_assert_int_eq(client_init(&stage.clients[who], &stage.broker, 1000 + who, 1), 0);
    stage.rooms[who] = ROOM_READY;
}

void stage_begin(void)
{
    memset(&stage, 0, sizeof(stage));
    broker_init(&stage.broker, &host, 1, STAGE_BOOT_NS, STAGE_WALL_NS - STAGE_BOOT_NS);
    for (enum who who = A; who < STAGE_CLIENTS; who++)
        connect_client(who);
    ck_assert_int_eq(looper_new(&stage.looper, &stage.broker, SPAN("l"), NULL), 0);
}

void stage_end(void)
{
    for (enum who who = A; who < STAGE_CLIENTS; who++)
        client_deinit(&stage.clients[who]);
    broker_deinit(&stage.broker);
}

const char *stage_run(void)
{
    static char events[sizeof(stage.events)];

    broker_run(&stage.broker, UINT64_MAX);
    memcpy(events, stage.events, strlen(stage.events) + 1);
    stage.events[0] = '\0';
    return events;
}

void stage_set_time(int64_t ns)
{
    broker_set_time(&stage.broker, STAGE_BOOT_NS + ns);
}

void stage_set_room(enum who who, enum room room)
{
    stage.rooms[who] = room;
    if (room == ROOM_READY)
        client_wake(&stage.clients[who]);
}

void stage_close(enum who who)
{
    client_deinit(&stage.clients[who]);
    connect_client(who);
}

int64_t stage_post(const char *name, struct post post)
{
    post.draft.body = span_of(name);
    if (!post.draft.to.data)
        post.draft.to = SPAN("l/t");
    post.topic = topic_find(stage.looper->broker, post.draft.to);
    int r = post_submit(stage.looper, &stage.clients[C], &post);
    if (r < 0)
        return r;
    char *known = stage.names[post.survivor->id % ARRAY_LEN(stage.names)];
    snprintf(known, sizeof(stage.names[0]), "%.*s", SPAN_ARGS(message_body(post.survivor)));
    return (int64_t)post.survivor->id;
}

struct subscription *stage_subscribe(enum who who, const char *pattern)
{
    struct subscription *subscription;

    ck_assert_int_eq(
        subscription_new(&subscription, stage.looper, &stage.clients[who], span_of(pattern), 0), 0);
    return subscription;
}

struct group *stage_group(const char *name, struct group_settings settings)
{
    struct group *group;

    ck_assert_int_eq(group_new(&group, stage.looper, stage.clients[A].account, span_of(name),
                               SPAN("l/**"), &settings, false),
                     0);
    return group;
}

struct subscription *stage_join(enum who who, struct group *group, uint64_t window,
                                int64_t lease_ns)
{
    const struct member_options options = { .window = window, .lease_ns = lease_ns };
    struct subscription *member;

    ck_assert_int_eq(member_new(&member, group, &stage.clients[who], &options), 0);
    return member;
}

struct copy *stage_lease(enum who who)
{
    struct copy *copy = lease_find(&stage.clients[who], stage.lease_id);

    ck_assert_ptr_nonnull(copy);
    return copy;
}

struct barrier *stage_barrier(enum who who)
{
    const struct barrier_options options = { .timeout_ns = NS_NEVER, .notify = true };
    struct barrier *barrier;

    ck_assert_int_eq(barrier_new(&barrier, stage.looper, &stage.clients[who], &options), 0);
    return barrier;
}

uint64_t stage_select(enum select_action action, struct selector selector)
{
    struct selection selection = { .selector = selector, .action = action };

    if (!selector.pattern.data)
        selection.selector.pattern = SPAN("l/**");
    selection_start(&selection, stage.looper);
    while (!selection_run(&selection, 64))
        ;
    return selection.count;
}
