#include "daemon/wire/event.h"

#include "daemon/wire/describe.h"

#define MESSAGE_START "{\"event\":\"message\",\"sub\":"

static struct buffer *begin_event(struct conn *conn, const char *name)
{
    struct buffer *out = output_events(&conn->output);

    encode_begin(out);
    encode_text(out, "event", span_of(name));
    return out;
}

/* Writes from @to on what few messages need. Returns where it ended, with @room to spare; or NULL.
 */
static NOINLINE char *add_unusual(struct buffer *out, const char *to, const struct message *message,
                                  bool with_envelope, size_t room)
{
    const struct envelope envelope = message_envelope(message);

    buffer_commit(out, to);
    if (with_envelope)
        describe_envelope(out, &envelope);
    describe_extras(out, message, IN_EVENTS);
    return buffer_reserve(out, room);
}

/* The one line that is written by the million, so it is put together by hand. */
static void write_message(struct conn *conn, const struct delivery *delivery,
                          const struct envelope *envelope)
{
    struct wire *wire = wire_of(conn);
    struct buffer *out = output_events(&conn->output);
    const size_t body_room = sizeof(",\"body\":}\n") + envelope->body.size;
    const size_t size = 96 + 6 * FORMAT_INT_MAX + ADDRESS_MAX + body_room;
    const bool is_usual = envelope->to_is_plain && envelope->when_wall_ns >= 0;
    char *to =
        buffer_reserve(out, out->data ? size : MAX(size, MIN(conn->last_sent, CONN_READY_BYTES)));

    if (!to)
        return;
    to = format_id(span_copy(to, SPAN(MESSAGE_START)), delivery->sub, &wire->sent.sub);
    if (delivery->retained)
        to = span_copy(to, SPAN(",\"retained\":true"));
    if (delivery->lease) {
        to = format_id(span_copy(to, SPAN(",\"lease\":")), delivery->lease, &wire->sent.lease);
        to = format_uint(span_copy(to, SPAN(",\"attempt\":")), delivery->attempt);
    }
    to = format_id(span_copy(to, SPAN(",\"msg\":")), envelope->id, &wire->sent.msg);
    if (LIKELY(is_usual)) {
        to = span_copy(span_copy(to, SPAN(",\"to\":\"")), envelope->to);
        to = format_id(span_copy(to, SPAN("\",\"when\":")),
                       (uint64_t)envelope->when_wall_ns / NS_PER_MS, &wire->sent.when);
        to = format_id(span_copy(to, SPAN(",\"uid\":")), envelope->uid, &wire->sent.uid);
    }
    if ((!is_usual || !envelope->is_bare) &&
        !(to = add_unusual(out, to, delivery->message, !is_usual, body_room)))
        return;
    if (envelope->body.size)
        to = span_copy(span_copy(to, SPAN(",\"body\":")), envelope->body);
    buffer_commit(out, span_copy(to, SPAN("}\n")));
}

FLATTEN void event_message(struct client *client, const struct delivery *delivery)
{
    const struct envelope envelope = message_envelope(delivery->message);
    struct conn *conn = conn_of(client);

    write_message(conn, delivery, &envelope);
    if (conn->service->persist && !delivery->lease && !delivery->retained)
        persist_note_copy(conn->service->persist, &conn->stubs, delivery->message, &envelope);
    conn_touch(conn);
}

static struct span address_in(struct span line)
{
    const struct span name = SPAN("\"to\":\"");
    const char *at = memmem(line.data, line.size, name.data, name.size);
    struct span rest = span_between(at + name.size, span_end(line));

    return span_split(&rest, '"');
}

bool event_next_plain(struct span *lines, struct span *to, const char **body_end)
{
    const size_t start = strlen(MESSAGE_START);

    while (lines->size) {
        const struct span line = span_split(lines, '\n');
        /* After the subscription comes "msg", or else "lease" or "retained". */
        if (!span_starts_with(line, SPAN(MESSAGE_START)) ||
            line.data[start + strspn(line.data + start, "0123456789,\"")] != 'm')
            continue;
        if (to) {
            *to = address_in(line);
            *body_end = span_end(line) - strlen("}");
        }
        return true;
    }
    return false;
}

static void write_notice(struct conn *conn, const struct notice *notice)
{
    static const struct {
        const char *event, *id, *count, *text;
    } names[NOTICE_KINDS] = {
        [NOTICE_GAP] = { "gap", .id = "sub", .count = "missed" },
        [NOTICE_DONE] = { "done", .id = "msg", .text = "reason" },
        [NOTICE_REACHED] = { "reached", .id = "barrier" },
        [NOTICE_LIFTED] = { "lifted", .id = "barrier", .text = "reason" },
        [NOTICE_IDLE] = { "idle", .id = "idle" },
        [NOTICE_PAUSED] = { "paused", .id = NULL },
        [NOTICE_QUIT] = { "quit", .count = "dropped" },
        [NOTICE_UNGROUPED] = { "ungrouped", .id = "sub", .text = "group" },
        [NOTICE_INTERRUPT] = { "interrupt", .id = "lease", .count = "msg" },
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
        encode_text(out, "outcome", span_of(outcome_name(notice->outcome)));
    if (done && notice->outcome == OUTCOME_ACKED && notice->text.data)
        encode_raw(out, "result", notice->text);
    else if (notice->text.data || (done && notice->outcome == OUTCOME_DEAD))
        encode_text(out, names[notice->kind].text, notice->text);
    encode_end(out);
}

void event_notice(struct client *client, const struct notice *notice)
{
    struct conn *conn = conn_of(client);
    struct output *output = &conn->output;
    const size_t backlog = meter_read(&output->notices), before = output_unsent(output);

    if (backlog > conn->service->config->max_backlog)
        conn_hang_up(conn, "its unread events are past max_backlog");
    else if (backlog + notice->text.size > CONN_READY_BYTES && conn_is_starved(conn))
        conn_hang_up(conn, "it has unread events, and its user is past max_memory_per_user");
    if (conn->gone)
        return;
    write_notice(conn, notice);
    output->notices.newer += output_unsent(output) - before;
    conn_touch(conn);
}

void event_trace(struct client *client, uint64_t sub, const struct trace *trace)
{
    struct conn *conn = conn_of(client);
    struct buffer *out = begin_event(conn, "trace");

    encode_uint(out, "sub", sub);
    describe_trace(out, conn->service->broker, trace);
    encode_end(out);
    conn_touch(conn);
}

void event_shutdown(struct conn *conn)
{
    conn->output.deferring = false;
    encode_end(begin_event(conn, "shutdown"));
    conn_touch(conn);
}
