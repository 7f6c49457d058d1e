/* NATS: core publish and subscribe, and a JetStream work queue in memory with a push consumer. */
#include <inttypes.h>

#include "link.h"
#include "load.h"
#include "text.h"

/* MSG SUBJECT SID [REPLY] SIZE. JetStream's answers come to subscription 0. */
static bool parse_message(struct span line, struct span *rest, struct frame *frame)
{
    size_t size = (size_t)leading_number(take_last_word(&line));
    if (!take_bytes(rest, size, &frame->body))
        return false;

    frame->id = take_last_word(&line);
    frame->kind = span_equal(frame->id, SPAN("0")) ? FRAME_REPLY : FRAME_MESSAGE;
    if (frame->kind == FRAME_REPLY && text_after(frame->body, SPAN("\"error\"")).data)
        unexpected(frame->body);
    return true;
}

static size_t parse(struct span input, struct frame *frame)
{
    struct span rest = input, line;

    if (!take_line(&rest, &line))
        return 0;
    if (STARTS(line, "MSG ")) {
        if (!parse_message(line, &rest, frame))
            return 0;
    } else if (STARTS(line, "PONG")) {
        frame->kind = FRAME_REPLY;
    } else if (!STARTS(line, "INFO ") &&
               !STARTS(line, "PING")) { /* a run is too short to owe one */
        unexpected(line);
    }
    return input.size - rest.size;
}

static void ping(struct buffer *out)
{
    APPEND(out, "PING\r\n");
}

static void greet(struct link *link)
{
    APPEND(&link->out, "CONNECT {\"verbose\":false,\"pedantic\":false}\r\n");
    ping(&link->out);
    link_call(link);
}

static void subscribe(struct buffer *out, struct span topic)
{
    static unsigned sid;
    APPEND(out, "SUB ");
    append_replacing(out, topic, '/', '.');
    buffer_printf(out, " %u\r\n", ++sid);
    ping(out);
}

/* @reply has a space on each side, or is one. */
static void request(struct buffer *out, struct span topic, struct span reply, struct span body)
{
    APPEND(out, "PUB ");
    append_replacing(out, topic, '/', '.');
    buffer_append(out, reply);
    append_sized(out, body);
}

static void publish(struct buffer *out, struct span topic, struct span body)
{
    request(out, topic, SPAN(" "), body);
}

static void call_api(struct link *link, const char *subject, struct span body)
{
    buffer_printf(&link->out, "PUB $JS.API.%s api ", subject);
    append_sized(&link->out, body);
    link_call(link);
}

static void join(struct link *worker)
{
    CLEANUP(buffer_deinit) struct buffer consumer = { 0 };

    buffer_printf(&consumer,
                  "{\"stream_name\":\"s\",\"config\":{\"durable_name\":\"w\",\"deliver_subject\":"
                  "\"push\",\"ack_policy\":\"explicit\",\"max_ack_pending\":%" PRId64 "}}",
                  options.window);
    APPEND(&worker->out, "SUB api 0\r\nSUB push 1\r\n");
    call_api(worker, "STREAM.CREATE.s",
             SPAN("{\"name\":\"s\",\"subjects\":[\"q.*.order\"],\"storage\":\"memory\","
                  "\"retention\":\"workqueue\"}"));
    call_api(worker, "CONSUMER.DURABLE.CREATE.s.w", buffer_span(&consumer));
}

static void prepare(struct buffer *out)
{
    APPEND(out, "SUB stored 0\r\n");
}

static void enqueue(struct buffer *out, const struct job *job)
{
    request(out, job->topic, SPAN(" stored "), job->body);
}

static void ack(struct buffer *out, const struct span *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        publish(out, ids[i], SPAN(""));
}

const struct protocol protocol_nats = {
    .name = "nats",
    .parse = parse,
    .greet = greet,
    .ping = ping,
    .subscribe = subscribe,
    .publish = publish,
    .join = join,
    .prepare = prepare,
    .enqueue = enqueue,
    .ack = ack,
};
