/* One request being carried out: what its op is given, and how it is answered. */
#pragma once
#include <errno.h>

#include "core/request.h"
#include "core/view.h"
#include "daemon/session/access.h"
#include "daemon/wire/wire.h"

/* An op returns 0; or a negative errno from the core or from REFUSE(); or one of these. */
#define CALL_PENDING 1 /* it has become a task, which will answer */
#define CALL_AGAIN 2   /* it has changed nothing, and gets the line again in a later turn */

#define REFUSE(call, code, ...) wire_refuse(&(call)->request->error, WIRE_##code, __VA_ARGS__)

struct call {
    struct wire *wire;
    struct broker *broker;
    struct conn *conn;
    struct request *request; /* in a task's later slices, good for REFUSE() alone */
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

typedef int op_fn(struct call *call);

struct call call_begin(struct conn *conn);
/* Answers as @result says. */
void call_end(struct call *call, int result);
/* Has the connection's later requests wait until all that can go out now has. */
void call_sync(struct call *call);
/* How long a reply with lists may grow before they are cut short. */
size_t call_reply_max(const struct call *call);
/* Returns 0 if the caller has one of the rights in @needs on the looper @name, or else refuses. */
int call_authorize(struct call *call, struct span name, unsigned needs);
/* Returns 0 if there is a state directory, or else refuses the field @name. */
int call_need_store(struct call *call, const char *name);

/* Makes the connection's task: @size zeroed bytes that start with a struct task. call_end() frees
 * it unless the op returns CALL_PENDING. Returns NULL if there is no memory. */
void *task_new(struct call *call, size_t size, int (*run)(struct call *call, struct task *task));
void task_resume(struct conn *conn);
