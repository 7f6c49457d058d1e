/* Finds or makes the stream and its consumers. Each call blocks for a few round trips. */
#pragma once
#include "bridge/hub.h"

/* Makes sure that the stream exists and takes what @rule matches. Returns 0, with the size of the
 * largest message that it could ever hold in *@max_bytes, or a negative errno. */
int stream_ensure(struct hub *hub, const struct options *options, const struct rule *rule,
                  int64_t *max_bytes, struct problem *problem);

/* What a consumer allows. */
struct consumer_limits {
    int64_t ack_wait_ns; /* for an answer to a message */
    int64_t batch;       /* messages in one request */
    int64_t unanswered;  /* messages over all machines */
};

/* As stream_ensure(), for the durable pull consumer @name. */
int stream_ensure_consumer(struct hub *hub, const struct options *options, const struct rule *rule,
                           const char *name, struct consumer_limits *limits,
                           struct problem *problem);
