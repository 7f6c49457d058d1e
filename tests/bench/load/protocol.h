/* What the scenarios ask of a server, in each server's own words. A server that cannot do a thing
 * leaves it NULL. Functions that take a buffer only append a request; those that take a link also
 * wait for their answers. */
#pragma once
#include <stdint.h>

#include "base/buffer.h"

struct link;

/* Where delayed messages go. */
#define QUEUE_NAME "q/future"

enum frame_kind {
    FRAME_OTHER,
    FRAME_REPLY,
    FRAME_MESSAGE,
};

struct frame {
    enum frame_kind kind;
    struct span body; /* of a message */
    struct span id;   /* what acknowledges a job */
    int64_t count;    /* of a reply: how many things were added, removed or found */
};

struct job {
    uint32_t seq;
    struct span topic, body;
    uint32_t priority;
};

struct delayed {
    struct span body;
    struct span key; /* may be absent */
    int64_t delay_ms;
    int64_t at_ms; /* the same moment as a Unix time */
    bool durable;
};

struct protocol {
    const char *name;
    /* Reads the first frame of @input, and returns its size, or 0 if it is not all there. A refusal
     * by the server is fatal. */
    size_t (*parse)(struct span input, struct frame *frame);
    void (*greet)(struct link *link);
    void (*ping)(struct buffer *out);

    /* Publish and subscribe, with topics and patterns as mqd writes them. `subscribe` gets one
     * reply; after `mute`, `publish` gets none. */
    void (*subscribe)(struct buffer *out, struct span topic);
    void (*mute)(struct buffer *out);
    void (*publish)(struct buffer *out, struct span topic, struct span body);
    void (*publish_at)(struct buffer *out, struct span topic, struct span body, int64_t at_ms);
    void (*retain)(struct buffer *out, struct span topic, struct span body);

    /* A work queue for TOPIC_PATTERN. After `prepare`, `enqueue` gets one reply. A server that
     * pushes jobs has no `take`. */
    void (*join)(struct link *worker);
    void (*prepare)(struct buffer *out);
    void (*enqueue)(struct buffer *out, const struct job *job);
    void (*take)(struct buffer *out, int64_t count);
    void (*ack)(struct buffer *out, const struct span *ids, size_t count);

    /* Delayed messages; each request gets one reply. `count` finds -1 while the server loads. */
    void (*schedule)(struct buffer *out, const struct delayed *message);
    void (*cancel)(struct buffer *out, const struct delayed *message);
    void (*clear)(struct buffer *out);
    void (*count)(struct buffer *out);
};

extern const struct protocol protocol_mqd, protocol_floor, protocol_nats, protocol_redis,
    protocol_mqtt, protocol_beanstalk;
