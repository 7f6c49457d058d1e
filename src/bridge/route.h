/* A route carries out one rule. It has a thread and connections to mqd and NATS of its own, so it
 * may block, and its troubles hold up no other.
 *
 * Whatever goes wrong has one remedy: the route halts, gives back what it cannot finish, waits,
 * and starts again from the connections up. */
#pragma once
#include <mqd.h>

#include "base/nanos.h"
#include "bridge/hub.h"

struct route;

/* What exports and imports do differently. Those that return int give 0 or a negative errno. */
struct route_type {
    const char *name;
    size_t size; /* of a struct that begins with the route; the rest starts as zeroes */
    void (*init)(struct route *route);
    /* mqd has answered a `ping` with @pong, or is about to be disconnected. */
    int (*attach)(struct route *route, const struct mqd_event *pong, struct problem *problem);
    void (*detach)(struct route *route);
    /* Both sides are there and the stream exists; or no longer. */
    int (*start)(struct route *route, struct problem *problem);
    void (*halt)(struct route *route);
    /* From mqd and from NATS, running or not. */
    void (*take_event)(struct route *route, const struct mqd_event *event);
    void (*take_msg)(struct route *route, natsMsg *msg);
    /* Ends each pass. Returns when it must be called again at the latest. */
    int64_t (*tick)(struct route *route);
    /* The bridge is stopping: take nothing new. It waits while the route is busy. */
    void (*wind_down)(struct route *route);
    bool (*is_busy)(const struct route *route);
};

extern const struct route_type export_type, import_type;

struct route {
    const struct route_type *type;
    const struct options *options;
    const struct rule *rule;
    const char *machine; /* names this machine's mqd */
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
    bool refused;   /* the trouble came from a message, so only a message can show its end */
    bool announced; /* the log's last word is that it works */
};

/* The arguments must outlive the route. Returns 0 or a negative errno; either way the caller owns
 * *@out. */
int route_new(struct route **out, const struct options *options, const struct rule *rule,
              const char *machine, struct problem *problem);
/* Accepts NULL. Only after hub_close() and nats_CloseAndWait(). */
void route_free(struct route *route);

/* The thread of the route @context, which ends once route_stop() has taken effect. */
void *route_run(void *context);
/* From any thread. A second call cuts short the wait for work in hand. */
void route_stop(struct route *route);

/* For the types. */
void route_log(const struct route *route, const char *format, ...) PRINTF(2, 3);
/* A message could not pass: halts the route for a while. */
void route_fail(struct route *route, const char *format, ...) PRINTF(2, 3);
/* A message has passed. */
void route_succeed(struct route *route);
/* Sends the request that is begun, waiting for mqd if much is unsent. As mqd_send(). */
int64_t route_send(struct route *route, unsigned flags);
