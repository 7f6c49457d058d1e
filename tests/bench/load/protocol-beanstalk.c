/* beanstalkd, on its default tube. It has jobs and delays, but no subscriptions or keys. */
#include "protocol.h"
#include "text.h"

static size_t parse(struct span input, struct frame *frame)
{
    struct span rest = input, line;

    if (!take_line(&rest, &line))
        return 0;
    frame->kind = STARTS(line, "RESERVED ") ? FRAME_MESSAGE : FRAME_REPLY;
    if (frame->kind == FRAME_MESSAGE || STARTS(line, "OK ")) {
        if (!take_bytes(&rest, (size_t)leading_number(take_last_word(&line)), &frame->body))
            return 0;
        frame->id = take_last_word(&line);
        if (frame->kind == FRAME_REPLY)
            frame->count = leading_number(text_after(frame->body, SPAN("current-jobs-delayed: ")));
    } else if (STARTS(line, "INSERTED ")) {
        frame->count = 1;
    } else if (!STARTS(line, "DELETED") && !STARTS(line, "USING ")) {
        unexpected(line);
    }
    return input.size - rest.size;
}

static void ping(struct buffer *out)
{
    APPEND(out, "list-tube-used\r\n");
}

static void schedule(struct buffer *out, const struct delayed *message)
{
    APPEND(out, "put 0 ");
    append_number(out, message->delay_ms / 1000);
    APPEND(out, " 30 ");
    append_sized(out, message->body);
}

static void enqueue(struct buffer *out, const struct job *job)
{
    schedule(out, &(struct delayed){ .body = job->body });
}

static void take(struct buffer *out, int64_t count)
{
    while (count--)
        APPEND(out, "reserve\r\n");
}

static void ack(struct buffer *out, const struct span *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        APPEND(out, "delete ");
        buffer_append(out, ids[i]);
        APPEND(out, "\r\n");
    }
}

static void count(struct buffer *out)
{
    APPEND(out, "stats\r\n");
}

const struct protocol protocol_beanstalk = {
    .name = "beanstalk",
    .parse = parse,
    .ping = ping,
    .enqueue = enqueue,
    .take = take,
    .ack = ack,
    .schedule = schedule,
    .count = count,
};
