/* A connection to NATS for one thread. What libnats' own threads receive waits in a mailbox. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "bridge/options.h"
#include "bridge/problem.h"

#define HUB_REPLY_ROOM 64
/* How long a call waits for the server. */
#define HUB_TIMEOUT_MS 2000

struct hub {
    int wake_fd; /* readable when there is mail, or the connection has come or gone */
    natsOptions *settings;
    natsConnection *connection;
    natsInbox *inbox;
    natsSubscription *subscription;
    atomic_bool lost, closed;

    pthread_mutex_t lock;
    struct buffer mail;  /* of natsMsg *, under the lock */
    struct buffer taken; /* what hub_collect() has moved out of the mail */
};

/* Connects to nothing yet. Returns 0 or a negative errno; either way, deinit follows. */
int hub_init(struct hub *hub, const struct options *options, const char *name,
             struct problem *problem);
/* Only after hub_close() and nats_CloseAndWait(), as libnats calls back until then. */
void hub_deinit(struct hub *hub);

/* Returns 0 if connected, which may take a few seconds; -EAGAIN while libnats is reconnecting, as
 * it does for ever; or another negative errno. */
int hub_connect(struct hub *hub, struct problem *problem);
/* Sends what is buffered, if it can, and disconnects for good. */
void hub_close(struct hub *hub);
bool hub_is_connected(struct hub *hub);
/* Whether the connection has been lost since the last call. */
bool hub_was_lost(struct hub *hub);

/* From any thread. */
void hub_wake(struct hub *hub);
/* Empties wake_fd, and takes the mail so far for hub_next(), which must have returned NULL. */
void hub_collect(struct hub *hub);
/* Returns the next message, for the caller to destroy, or NULL. */
natsMsg *hub_next(struct hub *hub);
/* Withdraws the inbox. What was on its way to it is in the mailbox on return. */
void hub_stop_receiving(struct hub *hub);

/* Writes a subject in the inbox that carries @token, which is not 0. */
void hub_reply_subject(const struct hub *hub, char subject[static HUB_REPLY_ROOM], uint64_t token);
/* Returns the token of the subject that @msg was sent to, or 0. */
uint64_t hub_token_of(const struct hub *hub, const natsMsg *msg);

static inline struct span hub_payload_of(const natsMsg *msg)
{
    return (struct span){ natsMsg_GetData(msg), (size_t)natsMsg_GetDataLength(msg) };
}
