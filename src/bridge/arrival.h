/* A message of the stream that this machine holds and has yet to answer. */
#pragma once
#include "base/list.h"
#include "bridge/relay.h"

/* The answers that JetStream takes to a message. */
#define VERDICT_DONE "+ACK"
#define VERDICT_AGAIN "-NAK"
#define VERDICT_LATER "-NAK {\"delay\":5000000000}"
#define VERDICT_NEVER "+TERM"
#define VERDICT_WORKING "+WPI"

struct arrival {
    struct list link;
    uint64_t seq; /* in the stream */
    bool redelivered;
    int64_t request; /* the id of the request that posts it */
    int64_t msg;     /* its id in mqd, from the reply to that */
    char to[ADDRESS_MAX + 1];
    const char *subject, *reply;
    char strings[];
};

/* Returns an unlinked arrival for free(), or NULL if @msg is no delivery or memory is short. */
struct arrival *arrival_new(natsMsg *msg);

/* Sends a verdict to the subject @reply. It may be lost: then the message comes again. */
void arrival_answer(struct relay *relay, const char *reply, const char *verdict);

/* Logs why @arrival can't be posted, and leaves a record of it in mqd, on disk if it can. That has
 * @payload too, unless it is absent or does not fit. Returns false if mqd did not answer. */
bool arrival_record(struct relay *relay, const struct arrival *arrival, const char *reason,
                    struct span payload);
