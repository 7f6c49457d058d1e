/* MQTT 3.1.1, for Mosquitto: QoS 0 to publish, and QoS 1 as the work queue. */
#include "link.h"
#include "text.h"
#include "topic.h"

/* A packet's first byte. */
enum {
    CONNECT = 0x10,
    CONNACK = 0x20,
    PUBLISH = 0x30,
    PUBLISH_RETAINED = 0x31,
    PUBLISH_QOS_1 = 0x32,
    PUBACK = 0x40,
    SUBSCRIBE = 0x82,
    PINGREQ = 0xc0,
};

static void parse_packet(uint8_t type, struct span packet, struct frame *frame)
{
    const uint8_t *bytes = (const uint8_t *)packet.data;

    if (type == PUBLISH || type == PUBLISH_RETAINED || type == PUBLISH_QOS_1) {
        struct span rest = span_skip(packet, 2 + (size_t)(bytes[0] << 8 | bytes[1]));
        frame->kind = FRAME_MESSAGE;
        frame->id = (struct span){ rest.data, type == PUBLISH_QOS_1 ? 2 : 0 };
        frame->body = span_skip(rest, frame->id.size);
    } else if (type == CONNACK && bytes[1] != 0) {
        errx(1, "the server refused the connection with code %u", bytes[1]);
    } else {
        frame->kind = FRAME_REPLY;
    }
}

static size_t parse(struct span input, struct frame *frame)
{
    const uint8_t *bytes = (const uint8_t *)input.data;
    size_t size = 0, at = 1;

    do {
        if (at >= input.size)
            return 0;
        size |= (size_t)(bytes[at] & 0x7f) << 7 * (at - 1);
    } while (bytes[at++] & 0x80);
    if (input.size < at + size)
        return 0;
    parse_packet(bytes[0], (struct span){ input.data + at, size }, frame);
    return at + size;
}

static void append_byte(struct buffer *out, size_t value)
{
    char byte = (char)value;
    buffer_append(out, (struct span){ &byte, 1 });
}

static void append_header(struct buffer *out, uint8_t type, size_t size)
{
    append_byte(out, type);
    for (; size > 0x7f; size >>= 7)
        append_byte(out, size | 0x80);
    append_byte(out, size);
}

static void append_u16(struct buffer *out, size_t value)
{
    append_byte(out, value >> 8);
    append_byte(out, value);
}

static void append_string(struct buffer *out, struct span text)
{
    append_u16(out, text.size);
    buffer_append(out, text);
}

static void append_packet_id(struct buffer *out)
{
    static size_t id;
    id = id % UINT16_MAX + 1;
    append_u16(out, id);
}

static void greet(struct link *link)
{
    /* Level 4, a clean session, no keep-alive, and an id of the server's choosing. */
    struct span packet = SPAN("\0\4MQTT\4\2\0\0\0\0");
    append_header(&link->out, CONNECT, packet.size);
    buffer_append(&link->out, packet);
    link_call(link);
}

static void ping(struct buffer *out)
{
    append_header(out, PINGREQ, 0);
}

static void subscribe_with_qos(struct buffer *out, struct span topic, uint8_t qos)
{
    append_header(out, SUBSCRIBE, 2 + 2 + topic.size + 1);
    append_packet_id(out);
    append_u16(out, topic.size);
    append_replacing(out, topic, '*', '+');
    append_byte(out, qos);
}

static void subscribe(struct buffer *out, struct span topic)
{
    subscribe_with_qos(out, topic, 0);
}

static void publish_as(struct buffer *out, uint8_t type, struct span topic, struct span body)
{
    append_header(out, type, 2 + topic.size + (type == PUBLISH_QOS_1 ? 2 : 0) + body.size);
    append_string(out, topic);
    if (type == PUBLISH_QOS_1)
        append_packet_id(out);
    buffer_append(out, body);
}

static void publish(struct buffer *out, struct span topic, struct span body)
{
    publish_as(out, PUBLISH, topic, body);
}

static void retain(struct buffer *out, struct span topic, struct span body)
{
    publish_as(out, PUBLISH_RETAINED, topic, body);
}

/* The window is the server's max_inflight_messages. */
static void join(struct link *worker)
{
    subscribe_with_qos(&worker->out, SPAN(TOPIC_PATTERN), 1);
    link_call(worker);
}

static void enqueue(struct buffer *out, const struct job *job)
{
    publish_as(out, PUBLISH_QOS_1, job->topic, job->body);
}

static void ack(struct buffer *out, const struct span *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        append_header(out, PUBACK, ids[i].size);
        buffer_append(out, ids[i]);
    }
}

const struct protocol protocol_mqtt = {
    .name = "mqtt",
    .parse = parse,
    .greet = greet,
    .ping = ping,
    .subscribe = subscribe,
    .publish = publish,
    .retain = retain,
    .join = join,
    .enqueue = enqueue,
    .ack = ack,
};
