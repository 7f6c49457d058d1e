/* One request being carried out: what its op is given, and how it is answered. */
#pragma once
#include <errno.h>

#include "daemon/conn.h"
#include "daemon/server.h"
#include "proto/encode.h"

/* An op returns 0; or a negative errno from the core or from REFUSE(); or one of these. */
#define CALL_PENDING 1 /* it has become a job, which will answer */
#define CALL_AGAIN 2   /* it has changed nothing, and gets the line again, maybe after parking */

#define REFUSE(call, error, ...) request_refuse((call)->request, WIRE_##error, __VA_ARGS__)

struct call {
    struct server *server;
    struct conn *conn;
    struct request *request; /* in a job's later slices, good for REFUSE() alone */
    struct buffer *reply;    /* for the members that follow `ok` */
    struct span id;
    bool quiet;
    bool durable; /* set by the op: the reply must wait for the disk */

    /* For an op that names a looper. */
    struct span to;        /* checked; a pattern is written out */
    struct looper *looper; /* NULL if there is none and the op does not make one */
    struct topic *topic;   /* that of `to`, if it has one */
    bool made_looper;
    unsigned rights;
    int fd; /* for `watch`: from descriptors_take(). The op sets it to -1 if it keeps it */
};

/* A request that takes more than one turn. Its connection's later requests wait. */
struct job {
    /* Does a slice, and returns as an op does. */
    int (*run)(struct call *call, struct job *job);
    void (*deinit)(struct job *job); /* may be NULL */
    struct span id;
    bool quiet;
};

struct call call_begin(struct conn *conn);
/* Answers as @result says. */
void call_end(struct call *call, int result);
/* Has the connection's later requests wait until all that can go out now has. */
void call_settle(struct call *call);
/* How long a reply with lists may grow before they are cut short. */
size_t call_reply_max(const struct call *call);

/* Makes the connection's job: @size zeroed bytes that start with a struct job. call_end() frees it
 * unless the op returns CALL_PENDING. Returns NULL if there is no memory. */
void *job_new(struct call *call, size_t size, int (*run)(struct call *call, struct job *job));
void job_resume(struct conn *conn);
/* Accepts NULL. */
void job_free(struct job *job);
