/* mqd, and the floors, which pass on lines shaped like its events. Requests are spaced as Python's
 * json.dumps() writes them. */
#include <inttypes.h>

#include "body.h"
#include "link.h"
#include "load.h"
#include "support/random.h"
#include "text.h"
#include "topic.h"

#define MESSAGE_START "{\"event\":\"message\",\"sub\":"
#define LEASE_MARK ",\"lease\":"
#define ID_START "{\"id\":"

/* The body comes last, and is a string of known size or else the line's only inner object. */
static void parse_message(struct span line, struct frame *frame)
{
    const char *const end = span_end(line) - 1;
    const char *const body =
        options.size ? end - options.size : memchr(line.data + 1, '{', line.size - 1);

    if (!body)
        unexpected(line);
    frame->kind = FRAME_MESSAGE;
    frame->body = span_between(body, end);

    struct span rest = span_skip(line, strlen(MESSAGE_START));
    rest = span_skip(rest, leading_digits(rest).size);
    if (STARTS(rest, LEASE_MARK))
        frame->id = leading_digits(span_skip(rest, strlen(LEASE_MARK)));
}

static int64_t reply_count(struct span fields)
{
    if (STARTS(fields, ",\"msg\":"))
        return fields.data[fields.size - 2] != 'e'; /* 0 if it ends in "existed":true */
    if (STARTS(fields, ",\"removed\":"))
        return leading_number(span_skip(fields, strlen(",\"removed\":")));
    return leading_number(text_after(fields, SPAN("\"pending\":")));
}

static size_t parse(struct span input, struct frame *frame)
{
    const bool is_message = STARTS(input, MESSAGE_START);
    /* A long body need not be searched for the line's end. */
    const size_t skip = is_message ? MIN((size_t)options.size, input.size) : 0;
    const char *const end = memchr(input.data + skip, '\n', input.size - skip);

    if (!end)
        return 0;
    const struct span line = span_between(input.data, end);
    if (is_message) {
        parse_message(line, frame);
        return line.size + 1;
    }
    struct span rest = span_skip(line, STARTS(line, ID_START) ? strlen(ID_START) : 0);
    rest = span_skip(rest, leading_digits(rest).size + 1);
    if (!STARTS(rest, "\"ok\":true"))
        unexpected(line);
    frame->kind = FRAME_REPLY;
    frame->count = reply_count(span_skip(rest, strlen("\"ok\":true")));
    return line.size + 1;
}

static void ping(struct buffer *out)
{
    APPEND(out, "{\"op\":\"ping\"}\n");
}

static void subscribe(struct buffer *out, struct span topic)
{
    buffer_printf(out, "{\"op\":\"subscribe\",\"to\":\"%.*s\"}\n", SPAN_ARGS(topic));
}

static void end_with_body(struct buffer *out, struct span body)
{
    APPEND(out, ", \"body\": ");
    buffer_append(out, body);
    APPEND(out, "}\n");
}

static void begin_post(struct buffer *out, struct span topic)
{
    APPEND(out, "{\"op\": \"post\", \"to\": \"");
    buffer_append(out, topic);
    APPEND(out, "\"");
}

static void append_key(struct buffer *out, struct span key)
{
    APPEND(out, ", \"key\": \"");
    buffer_append(out, key);
    APPEND(out, "\"");
}

/* The four fields of a post and up to three more, in any order, with or without spaces. */
static void publish_mixed(struct buffer *out, struct span topic, struct span body)
{
    static uint64_t random;
    const struct {
        const char *name, *quote;
        struct span value;
    } fields[] = {
        { "op", "\"", SPAN("post") },     { "to", "\"", topic },
        { "quiet", "", SPAN("true") },    { "body", "", body },
        { "what", "", SPAN("17") },       { "tag", "\"", SPAN("batch-7") },
        { "durable", "", SPAN("false") },
    };
    const char *const space = random_below(&random, 2) ? " " : "";
    unsigned left = 0xf | (unsigned)(random_next(&random) & 0x70);

    for (const char *separator = "{"; left; separator = *space ? ", " : ",") {
        unsigned i;
        while (!(left >> (i = random_below(&random, ARRAY_LEN(fields))) & 1))
            ;
        left &= ~(1U << i);
        buffer_printf(out, "%s\"%s\":%s%s%.*s%s", separator, fields[i].name, space, fields[i].quote,
                      SPAN_ARGS(fields[i].value), fields[i].quote);
    }
    APPEND(out, "}\n");
}

static void publish(struct buffer *out, struct span topic, struct span body)
{
    if (options.mixed) {
        publish_mixed(out, topic, body);
        return;
    }
    begin_post(out, topic);
    APPEND(out, ", \"quiet\": true");
    end_with_body(out, body);
}

static void publish_at(struct buffer *out, struct span topic, struct span body, int64_t at_ms)
{
    begin_post(out, topic);
    APPEND(out, ", \"quiet\": true, \"at\": ");
    append_number(out, at_ms);
    end_with_body(out, body);
}

static void retain(struct buffer *out, struct span topic, struct span body)
{
    begin_post(out, topic);
    APPEND(out, ", \"quiet\": true, \"retain\": true");
    end_with_body(out, body);
}

static void join(struct link *worker)
{
    buffer_printf(&worker->out,
                  "{\"op\": \"subscribe\", \"to\": \"" TOPIC_PATTERN
                  "\", \"group\": \"workers\", \"window\": %" PRId64,
                  options.window);
    if (options.max_per_topic)
        buffer_printf(&worker->out, ", \"max_per_topic\": %" PRId64, options.max_per_topic);
    if (options.rate)
        buffer_printf(&worker->out, ", \"rate\": %" PRId64 ", \"per\": 1", options.rate);
    APPEND(&worker->out, "}\n");
    link_call(worker);
}

static void enqueue(struct buffer *out, const struct job *job)
{
    begin_post(out, job->topic);
    APPEND(out, ", \"id\": ");
    append_number(out, job->seq);
    if (options.priorities) {
        APPEND(out, ", \"priority\": ");
        append_number(out, job->priority);
    }
    if (options.keyed) { /* scattered, as an index likes them least */
        APPEND(out, ", \"key\": \"");
        append_number(out, (uint32_t)(job->seq * 2654435761U));
        APPEND(out, "\"");
    }
    if (options.unique) {
        append_key(out, body_key(job->body));
        APPEND(out, ", \"unique\": ");
        append_number(out, options.unique);
    }
    end_with_body(out, job->body);
}

static void ack(struct buffer *out, const struct span *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        APPEND(out, "{\"op\": \"ack\", \"quiet\": true, \"lease\": ");
        buffer_append(out, ids[i]);
        APPEND(out, "}\n");
    }
}

static void schedule(struct buffer *out, const struct delayed *message)
{
    begin_post(out, SPAN(QUEUE_NAME));
    APPEND(out, ", \"delay\": ");
    append_number(out, message->delay_ms);
    if (message->key.data)
        append_key(out, message->key);
    if (message->durable)
        APPEND(out, ", \"durable\": true");
    end_with_body(out, message->body);
}

static void cancel(struct buffer *out, const struct delayed *message)
{
    APPEND(out, "{\"op\": \"remove\", \"to\": \"" QUEUE_NAME "\"");
    append_key(out, message->key);
    APPEND(out, "}\n");
}

static void clear(struct buffer *out)
{
    APPEND(out, "{\"op\":\"remove\",\"to\":\"" QUEUE_NAME "\",\"all\":true}\n");
}

static void count(struct buffer *out)
{
    APPEND(out, "{\"op\":\"status\",\"looper\":\"q\"}\n");
}

const struct protocol protocol_mqd = {
    .name = "mqd",
    .parse = parse,
    .ping = ping,
    .subscribe = subscribe,
    .publish = publish,
    .publish_at = publish_at,
    .retain = retain,
    .join = join,
    .enqueue = enqueue,
    .ack = ack,
    .schedule = schedule,
    .cancel = cancel,
    .clear = clear,
    .count = count,
};

static void floor_subscribe(struct buffer *out, UNUSED struct span topic)
{
    APPEND(out, "S");
}

/* A whole event, so that the relay's rate shows how fast the generator can read mqd's. */
static void floor_publish(struct buffer *out, struct span topic, struct span body)
{
    APPEND(out, MESSAGE_START "1,\"msg\":1000000,\"to\":\"");
    buffer_append(out, topic);
    APPEND(out, "\",\"when\":1800000000000,\"uid\":0,\"body\":");
    buffer_append(out, body);
    APPEND(out, "}\n");
}

static void floor_publish_at(struct buffer *out, struct span topic, struct span body, int64_t at_ms)
{
    append_number(out, at_ms);
    floor_publish(out, topic, body);
}

const struct protocol protocol_floor = {
    .name = "floor",
    .parse = parse,
    .subscribe = floor_subscribe,
    .publish = floor_publish,
    .publish_at = floor_publish_at,
};
