/* A relay carries out one --export or --import. It has a thread and connections to mqd and NATS of
 * its own, so it may block, and its troubles hold up no other.
 *
 * Whatever goes wrong has one remedy: the relay halts, gives back what it cannot finish, waits,
 * and starts again from the connections up. */
#pragma once
#include <mqd.h>

#include "base/nanos.h"
#include "bridge/hub.h"

struct relay;

/* What exports and imports do differently. Those that return int give 0 or a negative errno. */
struct relay_type {
    const char *name;
    size_t size; /* of a struct that begins with the relay; the rest starts as zeroes */
    void (*init)(struct relay *relay);
    /* Optional: mqd has been connected to, and has answered a `ping` with @pong. */
    int (*attach)(struct relay *relay, const struct mqd_event *pong, struct problem *problem);
    /* The connection to mqd is about to be closed. */
    void (*detach)(struct relay *relay);
    /* Both sides are connected and the stream exists: begin to carry messages. */
    int (*start)(struct relay *relay, struct problem *problem);
    /* Something has failed, or the bridge is ending: undo `start`. */
    void (*halt)(struct relay *relay);
    /* Take what mqd and NATS send, even while the relay is halted. */
    void (*take_event)(struct relay *relay, const struct mqd_event *event);
    void (*take_msg)(struct relay *relay, natsMsg *msg);
    /* Ends each pass of the loop. Returns when it must be called again at the latest. */
    int64_t (*tick)(struct relay *relay);
    /* The bridge is stopping, and will wait while `is_busy` holds: take no new messages. */
    void (*wind_down)(struct relay *relay);
    bool (*is_busy)(const struct relay *relay);
};

struct relay {
    const struct relay_type *type;
    const struct options *options;
    const struct rule *rule;
    const char *machine; /* names this machine's mqd */
    size_t window;       /* the most messages under way */
    struct hub hub;
    struct mqd *mq; /* NULL while disconnected */
    pthread_t thread;
    atomic_int stop_requests;

    int64_t now_ns; /* monotonic, as of this pass */
    bool running;
    int64_t stream_bytes; /* the most that the stream holds, once running */
    int64_t stop_ns;      /* when to stop waiting for work in hand; 0 until asked to stop */
    int64_t retry_ns, backoff_ns;

    /* So that a lasting or flapping trouble does not flood the log. */
    struct problem logged;
    int64_t logged_ns;
    bool refused;   /* a message failed, so "running" is not logged until one has passed */
    bool announced; /* "running" has been logged since the last "waiting" */
};

/* The arguments must outlive the relay. Returns 0 or a negative errno; either way the caller owns
 * *@out. */
int relay_new(struct relay **out, const struct relay_type *type, const struct options *options,
              const struct rule *rule, const char *machine, struct problem *problem);
/* Accepts NULL. Only after hub_close() and nats_CloseAndWait(). */
void relay_free(struct relay *relay);

/* The thread of the relay @context, which ends once relay_stop() has taken effect. */
void *relay_run(void *context);
/* From any thread. A second call cuts short the wait for work in hand. */
void relay_stop(struct relay *relay);

/* The rest is for exports and imports to call. */
void relay_log(const struct relay *relay, const char *format, ...) PRINTF(2, 3);
/* A message could not pass: halts the relay for a while. */
void relay_fail(struct relay *relay, const char *format, ...) PRINTF(2, 3);
/* A message has passed. */
void relay_succeed(struct relay *relay);
/* Sends the request that is begun, waiting for mqd if much is unsent. As mqd_send(). */
int64_t relay_send(struct relay *relay, unsigned flags);
