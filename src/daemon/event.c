#include "daemon/event.h"

#include <inttypes.h>

#include "base/address.h"
#include "core/barrier.h"
#include "core/lifecycle.h"
#include "daemon/access.h"
#include "daemon/configure.h"
#include "daemon/conn.h"
#include "daemon/describe.h"
#include "daemon/persist/persist.h"
#include "daemon/server.h"

#define MESSAGE_START "{\"event\":\"message\",\"sub\":"

static const char *const outcome_names[] = {
    [OUTCOME_DEAD] = "dead",           [OUTCOME_ACKED] = "acked",
    [OUTCOME_DELIVERED] = "delivered", [OUTCOME_REMOVED] = "removed",
    [OUTCOME_REPLACED] = "replaced",   [OUTCOME_EXPIRED] = "expired",
    [OUTCOME_DROPPED] = "dropped",
};

static struct buffer *begin_event(struct conn *conn, const char *name)
{
    struct buffer *out = output_events(&conn->output);

    encode_begin(out);
    encode_text(out, "event", span_of(name));
    return out;
}

static FLATTEN enum room room(struct client *client)
{
    return conn_room(conn_of(client));
}

/* Has @describe go on at @to. Returns where it ended, with @room to spare; or NULL. */
static NOINLINE char *add_members(struct buffer *out, const char *to,
                                  void (*describe)(struct buffer *, const struct message *),
                                  const struct message *message, size_t room)
{
    buffer_commit(out, to);
    describe(out, message);
    return buffer_reserve(out, room);
}

/* The one line that is written by the million, so it is put together by hand. */
static void write_message(struct conn *conn, uint64_t sub, const struct message *message,
                          const struct copy *lease)
{
    struct server *server = conn->server;
    struct buffer *out = output_events(&conn->output);
    const struct span body = message_body(message);
    const size_t body_room = sizeof(",\"body\":}\n") + body.size;
    const size_t size = 96 + 6 * FORMAT_INT_MAX + ADDRESS_MAX + body_room;
    char *to =
        buffer_reserve(out, out->data ? size : MAX(size, MIN(conn->last_sent, CONN_READY_BYTES)));
    if (!to)
        return;

    to = format_id(span_copy(to, SPAN(MESSAGE_START)), sub, &conn->last_sub);
    if (lease) {
        to = format_id(span_copy(to, SPAN(",\"lease\":")), lease->lease_id, &server->sent_lease);
        to = format_uint(span_copy(to, SPAN(",\"attempt\":")), lease->attempts);
    }
    to = format_id(span_copy(to, SPAN(",\"msg\":")), message->id, &server->sent_id);

    const int64_t when_ns = message_when(message);
    if (LIKELY(message->topic->plain && when_ns >= 0)) {
        to = span_copy(span_copy(to, SPAN(",\"to\":\"")), topic_address(message->topic));
        to = format_id(span_copy(to, SPAN("\",\"when\":")), (uint64_t)when_ns / NS_PER_MS,
                       &server->sent_when);
        to = format_id(span_copy(to, SPAN(",\"uid\":")), message->uid, &server->sent_uid);
    } else if (!(to = add_members(out, to, describe_envelope, message, body_room))) {
        return;
    }
    if (message->flags & MESSAGE_RARITIES &&
        !(to = add_members(out, to, describe_rarities, message, body_room)))
        return;
    if (body.size)
        to = span_copy(span_copy(to, SPAN(",\"body\":")), body);
    buffer_commit(out, span_copy(to, SPAN("}\n")));
}

struct span event_next_plain(struct span *lines)
{
    const size_t start = strlen(MESSAGE_START);

    while (lines->size) {
        const char *newline = memchr(lines->data, '\n', lines->size);
        const struct span line = span_between(lines->data, newline + 1);
        *lines = span_skip(*lines, line.size);
        /* After the subscription comes "msg", or else "lease". */
        if (line.size > start && memcmp(line.data, MESSAGE_START, start) == 0 &&
            line.data[start + strspn(line.data + start, "0123456789,\"")] == 'm')
            return line;
    }
    return *lines;
}

struct span event_address(struct span line)
{
    const struct span name = SPAN("\"to\":\"");
    const char *at = memmem(line.data, line.size, name.data, name.size);
    struct span rest = span_between(at + name.size, span_end(line));

    return span_split(&rest, '"');
}

static FLATTEN void deliver(const struct subscription *subscription, const struct message *message,
                            const struct copy *lease)
{
    struct conn *conn = conn_of(subscription->handle.client);

    write_message(conn, subscription->handle.id, message, lease);
    if (!lease && conn->server->persist)
        persist_hold(conn->server->persist, &conn->stubs, message);
    conn_touch(conn);
}

static void write_notice(struct conn *conn, const struct notice *notice)
{
    static const struct {
        const char *event, *id, *count, *text;
    } names[] = {
        [NOTICE_GAP] = { "gap", .id = "sub", .count = "missed" },
        [NOTICE_DONE] = { "done", .id = "msg", .text = "reason" },
        [NOTICE_REACHED] = { "reached", .id = "barrier" },
        [NOTICE_LIFTED] = { "lifted", .id = "barrier", .text = "reason" },
        [NOTICE_IDLE] = { "idle", .id = "idle" },
        [NOTICE_PAUSED] = { "paused", .id = NULL },
        [NOTICE_QUIT] = { "quit", .count = "dropped" },
        [NOTICE_UNGROUPED] = { "ungrouped", .id = "sub", .text = "group" },
    };
    struct buffer *out = begin_event(conn, names[notice->kind].event);
    const bool done = notice->kind == NOTICE_DONE;

    if (names[notice->kind].id)
        encode_uint(out, names[notice->kind].id, notice->id);
    if (notice->looper)
        encode_text(out, "looper", looper_name(notice->looper));
    if (names[notice->kind].count)
        encode_uint(out, names[notice->kind].count, notice->count);
    if (done)
        encode_text(out, "outcome", span_of(outcome_names[notice->outcome]));
    if (done && notice->outcome == OUTCOME_ACKED && notice->text.data)
        encode_raw(out, "result", notice->text);
    else if (notice->text.data || (done && notice->outcome == OUTCOME_DEAD))
        encode_text(out, names[notice->kind].text, notice->text);
    encode_end(out);
}

static void notify(struct client *client, const struct notice *notice)
{
    struct conn *conn = conn_of(client);
    struct output *output = &conn->output;
    const size_t backlog = meter_read(&output->notices), before = output_unsent(output);

    if (backlog > conn->server->config->max_backlog)
        conn_hang_up(conn, "its unread events are past max_backlog");
    else if (backlog + notice->text.size > CONN_READY_BYTES &&
             user_is_starved(conn->server, conn->user))
        conn_hang_up(conn, "it has unread events, and its user is past max_memory_per_user");
    if (conn->gone)
        return;
    write_notice(conn, notice);
    output->notices.newer += output_unsent(output) - before;
    conn_touch(conn);
}

void event_shutdown(struct conn *conn)
{
    conn->output.deferring = false;
    encode_end(begin_event(conn, "shutdown"));
    conn_touch(conn);
}

static bool may_monitor(const struct client *client, const struct looper *looper)
{
    return access_rights(conn_of(client), looper_name(looper)) & MAY_SUBSCRIBE;
}

static void trace(const struct subscription *monitor, const struct trace *trace)
{
    static const char *const kinds[] = {
        [TRACE_POST] = "post",     [TRACE_DELIVER] = "deliver", [TRACE_REMOVE] = "remove",
        [TRACE_EXPIRE] = "expire", [TRACE_ACK] = "ack",         [TRACE_NACK] = "nack",
        [TRACE_DEAD] = "dead",     [TRACE_BARRIER] = "barrier", [TRACE_UNBARRIER] = "unbarrier",
        [TRACE_QUIT] = "quit",
    };
    const struct broker *broker = trace->looper->broker;
    struct conn *conn = conn_of(monitor->handle.client);
    struct buffer *out = begin_event(conn, "trace");

    encode_uint(out, "sub", monitor->handle.id);
    encode_text(out, "kind", span_of(kinds[trace->kind]));
    encode_text(out, "looper", looper_name(trace->looper));
    describe_time(out, "time", broker, broker->now_ns);
    if (trace->message)
        describe_message(out, trace->message);
    if (trace->barrier)
        describe_barrier(out, trace->barrier);
    if (trace->taker)
        encode_int(out, "pid", trace->taker->pid);
    if (trace->copy) {
        encode_text(out, "group", group_name(trace->copy->group));
        encode_uint(out, "attempt", trace->copy->attempts);
    }
    if (trace->reason.data)
        encode_text(out, "reason", trace->reason);
    if (trace->kind == TRACE_REMOVE || trace->kind == TRACE_EXPIRE)
        encode_text(out, "outcome", span_of(outcome_names[trace->outcome]));
    if (trace->kind == TRACE_QUIT)
        encode_uint(out, "dropped", trace->looper->quit_dropped);
    if (trace->kind == TRACE_POST && trace->message)
        describe_body(out, trace->message);
    encode_end(out);
    conn_touch(conn);
}

static void changed(struct broker *broker, enum change change, const void *object)
{
    struct server *server = server_of(broker);

    if (change == CHANGE_LOOPER_ENDED)
        configure_note_exit(server, object);
    server->durable_changes += change <= CHANGE_MESSAGE_ENDED;
    if (server->persist)
        persist_changed(server->persist, change, object);
}

static void barrier_lingers(const struct barrier *barrier)
{
    const struct handle *handle = &barrier->handle;
    struct server *server = server_of(handle->looper->broker);
    const struct log_subject subject = { .looper = looper_name(handle->looper),
                                         .pid = handle->pid,
                                         .uid = handle->account->uid };

    log_about(&server->barrier_log, LOG_WARNING, &subject,
              "barrier %" PRIu64 "%s%.*s%s of pid %" PRId32 ", uid %" PRIu32
              " has held messages in %.*s for %g s; `mqctl unbarrier %" PRIu64 "` lifts it",
              handle->id, barrier->label_size ? " (" : "", SPAN_ARGS(barrier_label(barrier)),
              barrier->label_size ? ")" : "", subject.pid, subject.uid, SPAN_ARGS(subject.looper),
              (double)server->broker.barrier_warning_ns / NS_PER_SEC, handle->id);
}

static void copy_died(const struct copy *copy)
{
    const struct looper *looper = copy->group->handle.looper;
    const struct log_subject subject = { .looper = looper_name(looper),
                                         .message_id = copy->message->id };
    const struct span reason =
        copy->reason.size ? text_span(copy->reason) : SPAN("no reason given");

    log_about(&server_of(looper->broker)->dead_log, LOG_WARNING, &subject,
              "message %" PRIu64 " to %.*s is dead in group %.*s after attempt %" PRIu32 ": %.*s",
              subject.message_id, SPAN_ARGS(topic_address(copy->message->topic)),
              SPAN_ARGS(group_name(copy->group)), copy->attempts, SPAN_ARGS(reason));
}

const struct host event_host = {
    .room = room,
    .deliver = deliver,
    .notify = notify,
    .may_monitor = may_monitor,
    .trace = trace,
    .changed = changed,
    .barrier_lingers = barrier_lingers,
    .copy_died = copy_died,
    .watch_ended = descriptors_unwatch,
    .extend_credit = footprint_extend_credit,
};
