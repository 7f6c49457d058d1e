/* A message that is posted when a descriptor is ready. The host does the watching. */
#pragma once
#include "core/looper/handle.h"
#include "core/message/timer.h"

struct watch {
    struct handle handle;
    int fd; /* the host's; -1 until it sets it */
    unsigned events;
    bool armed;
    uint64_t seq;
    uint64_t message_id; /* of its latest firing */
    struct timer firing; /* armed from watch_fire() until the message is posted */
    unsigned fired_events;
    size_t to_size, body_size;
    char text[]; /* the address, then the body */
};

static inline struct watch *watch_of(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct watch, handle);
}

static inline struct span watch_address(const struct watch *watch)
{
    return (struct span){ watch->text, watch->to_size };
}
