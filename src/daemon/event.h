/* The core's host: turns what it reports into event lines, log lines and changes to the store. */
#pragma once
#include "core/host.h"
#include "proto/encode.h"

struct conn;
struct topic;

/* What the last `message` event said, encoded. It is the same for all takers of a message, and
 * mostly for the next message too. */
struct event_cache {
    struct numeral message, lease;
    struct buffer envelope; /* `to`, `when` and `uid`; the rest says of what */
    const struct topic *topic;
    uint64_t topic_hash; /* tells a new topic from a freed one at the same place */
    uint64_t from_ns;    /* the start of the millisecond */
    uint32_t uid;
};

extern const struct host event_host;

void event_shutdown(struct conn *conn);
