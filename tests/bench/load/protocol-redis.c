/* Redis: Pub/Sub, a stream with a consumer group, and a sorted set of bodies by due time. */
#include "link.h"
#include "text.h"

#define BULK_QUEUE "$8\r\n" QUEUE_NAME "\r\n"
_Static_assert(sizeof(QUEUE_NAME) - 1 == 8, "BULK_QUEUE states the name's size");

/* Takes @count values off @input. An array counts as one, apart from its elements. */
static bool take_values(struct span *input, struct span *values, size_t count)
{
    for (struct span *value = values; value < values + count; value++) {
        if (!take_line(input, value))
            return false;
        if (STARTS(*value, "$") &&
            !take_bytes(input, (size_t)leading_number(span_skip(*value, 1)), value))
            return false;
    }
    return true;
}

/* Only four kinds of array arrive, and their sizes tell them apart. */
static bool parse_array(struct span head, struct span *rest, struct frame *frame)
{
    struct span values[6];

    if (span_equal(head, SPAN("*3"))) { /* kind, channel, payload */
        if (!take_values(rest, values, 3))
            return false;
        frame->kind = span_equal(values[0], SPAN("message")) ? FRAME_MESSAGE : FRAME_REPLY;
        frame->body = values[2];
    } else if (span_equal(head, SPAN("*4"))) { /* kind, pattern, channel, payload */
        if (!take_values(rest, values, 4))
            return false;
        *frame = (struct frame){ .kind = FRAME_MESSAGE, .body = values[3] };
    } else if (span_equal(head, SPAN("*2"))) { /* a stream's entry: id, [t, topic, b, body] */
        if (!take_values(rest, values, 6))
            return false;
        *frame = (struct frame){ .kind = FRAME_MESSAGE, .id = values[0], .body = values[5] };
    } else if (span_equal(head, SPAN("*1"))) { /* what precedes the entries: [key, [ */
        return take_values(rest, values, 3);
    } else {
        unexpected(head);
    }
    return true;
}

static size_t parse(struct span input, struct frame *frame)
{
    struct span rest = input, head;

    if (!take_values(&rest, &head, 1))
        return 0;
    if (input.data[0] == '*')
        return parse_array(head, &rest, frame) ? input.size - rest.size : 0;

    frame->kind = FRAME_REPLY;
    if (input.data[0] == ':')
        frame->count = leading_number(span_skip(head, 1));
    else if (STARTS(head, "-LOADING"))
        frame->count = -1;
    else if (input.data[0] == '-')
        unexpected(head);
    return input.size - rest.size;
}

static void append_bulk(struct buffer *out, struct span bytes)
{
    APPEND(out, "$");
    append_sized(out, bytes);
}

static void append_bulk_number(struct buffer *out, int64_t number)
{
    char digits[FORMAT_INT_MAX];
    append_bulk(out, span_between(digits, format_int(digits, number)));
}

static void ping(struct buffer *out)
{
    APPEND(out, "PING\r\n");
}

static void subscribe(struct buffer *out, struct span topic)
{
    buffer_printf(out, "%sSUBSCRIBE %.*s\r\n", memchr(topic.data, '*', topic.size) ? "P" : "",
                  SPAN_ARGS(topic));
}

static void mute(struct buffer *out)
{
    APPEND(out, "CLIENT REPLY OFF\r\n");
}

static void publish(struct buffer *out, struct span topic, struct span body)
{
    APPEND(out, "*3\r\n$7\r\nPUBLISH\r\n");
    append_bulk(out, topic);
    append_bulk(out, body);
}

static void join(struct link *worker)
{
    APPEND(&worker->out, "XGROUP CREATE " QUEUE_NAME " g $ MKSTREAM\r\n");
    link_call(worker);
}

/* A group reads one stream, so the topic is a field of the entry. */
static void enqueue(struct buffer *out, const struct job *job)
{
    APPEND(out, "*7\r\n$4\r\nXADD\r\n" BULK_QUEUE "$1\r\n*\r\n$1\r\nt\r\n");
    append_bulk(out, job->topic);
    APPEND(out, "$1\r\nb\r\n");
    append_bulk(out, job->body);
}

static void take(struct buffer *out, int64_t count)
{
    APPEND(out, "XREADGROUP GROUP g w COUNT ");
    append_number(out, count);
    APPEND(out, " STREAMS " QUEUE_NAME " >\r\n");
}

static void ack(struct buffer *out, const struct span *ids, size_t count)
{
    APPEND(out, "*");
    append_number(out, (int64_t)count + 3);
    APPEND(out, "\r\n$4\r\nXACK\r\n" BULK_QUEUE "$1\r\ng\r\n");
    for (size_t i = 0; i < count; i++)
        append_bulk(out, ids[i]);
}

/* The body is the member, and so its own key: one command and one copy for each message. */
static void schedule(struct buffer *out, const struct delayed *message)
{
    APPEND(out, "*4\r\n$4\r\nZADD\r\n" BULK_QUEUE);
    append_bulk_number(out, message->at_ms);
    append_bulk(out, message->body);
}

static void cancel(struct buffer *out, const struct delayed *message)
{
    APPEND(out, "*3\r\n$4\r\nZREM\r\n" BULK_QUEUE);
    append_bulk(out, message->body);
}

static void count(struct buffer *out)
{
    APPEND(out, "ZCARD " QUEUE_NAME "\r\n");
}

const struct protocol protocol_redis = {
    .name = "redis",
    .parse = parse,
    .ping = ping,
    .subscribe = subscribe,
    .mute = mute,
    .publish = publish,
    .join = join,
    .enqueue = enqueue,
    .take = take,
    .ack = ack,
    .schedule = schedule,
    .cancel = cancel,
    .count = count,
};
