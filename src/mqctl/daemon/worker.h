/* A worker: a member of a group that runs a job for each lease, keeps the leases alive, reports how
 * each job went, and handles signals as the manual's table for `work` says. It reads no option. */
#pragma once
#include "mqctl/daemon/connection.h"

/* What to run for one message. It need last only until the next call of a hook. */
struct worker_task {
    char *const *program;
    const char *const *environment; /* name, value, ..., NULL: set after the MQD_ ones; or NULL */
    const char *directory;          /* or NULL for ours */
    struct span input;
};

struct worker_plan {
    /* Subscribes, and returns the number of that request. */
    int64_t (*join)(struct connection *conn);
    char *const *program; /* for every message; NULL if `choose` says */
    size_t max_jobs;
    int64_t count; /* how many leases to take in all */
    int64_t lease_ns, job_timeout_ns;
    bool replies;      /* a job's output is its result */
    bool keeps_stderr; /* the end of a failed job's standard error is its `detail` */
    bool dead_on[256]; /* the exit statuses that give a message up at once */

    /* Hooks, each of which may be NULL. */
    void *context;
    /* Called as a job is about to start, to change @task, whose input is the body. Returns NULL,
     * or the reason to give the message up as dead. */
    const char *(*choose)(void *context, const struct record *message, struct worker_task *task);
    /* Takes SIGHUP, which then neither reaches the jobs nor ends the worker. */
    void (*on_hangup)(void *context);
    /* Sees each event after the worker, replies and MQD_RECONNECTED included. */
    void (*on_event)(void *context, const struct mqd_event *event);
};

/* Returns the exit status, or ends the program by the signal that stopped it. */
int worker_run(struct connection *conn, const struct worker_plan *plan);
