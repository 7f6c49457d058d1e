/* A message of the stream that this machine holds and has yet to answer. */
#pragma once
#include "base/list.h"
#include "bridge/route.h"

/* JetStream's words for them. */
#define VERDICT_DONE "+ACK"
#define VERDICT_AGAIN "-NAK"
#define VERDICT_LATER "-NAK {\"delay\":5000000000}"
#define VERDICT_NEVER "+TERM"
#define VERDICT_WORKING "+WPI"

struct job {
    struct list link;
    uint64_t seq; /* in the stream */
    bool redelivered;
    int64_t request; /* its post */
    int64_t msg;     /* its local id, once that is answered */
    char to[ADDRESS_MAX + 1];
    const char *subject, *reply;
    char strings[];
};

/* Returns an unlinked job for free(), or NULL if @msg is no delivery or memory is short. */
struct job *job_new(natsMsg *msg);

/* Sends a verdict to the subject @reply. It may be lost: then the message comes again. */
void job_answer(struct route *route, const char *reply, const char *verdict);

/* Logs why @job can't be posted, and leaves a record of it in mqd, on disk if it can. That has
 * @payload too, unless it is absent or does not fit. Returns false if mqd did not answer. */
bool job_record(struct route *route, const struct job *job, const char *reason,
                struct span payload);
