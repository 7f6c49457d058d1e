/* A worker: a member of a group that runs a job for each lease, keeps the leases alive, reports how
 * each job went, and handles signals as the manual's table for `work` says. It reads no option. */
#pragma once
#include "mqctl/daemon/connection.h"
#include "mqctl/run/job.h"

#define WORKER_LEASE_NS (30 * NS_PER_SEC) /* unless the user says otherwise */

struct worker_plan {
    char *const *program; /* for every message; NULL if `choose` says */
    size_t max_jobs;
    int64_t count; /* how many leases to take in all */
    int64_t lease_ns, job_timeout_ns;
    bool replies;      /* a job's output is its result */
    bool keeps_stderr; /* the end of a failed job's standard error is its `detail` */
    bool dead_on[256]; /* the exit statuses that give a message up at once */

    /* Hooks, all but the first of which may be NULL. */
    void *context;
    /* Subscribes, and returns the number of that request. */
    int64_t (*join)(void *context);
    /* May change the @job that is about to start; what it puts there must last until the next
     * hook. Returns NULL, or the reason to give the message up as dead. */
    const char *(*choose)(void *context, const struct record *message, struct job_plan *job);
    /* Takes SIGHUP, which then neither reaches the jobs nor ends the worker. */
    void (*on_hangup)(void *context);
    /* Sees each event after the worker, replies and MQD_RECONNECTED included. */
    void (*on_event)(void *context, const struct mqd_event *event);
};

/* Returns the exit status, or ends the program by the signal that stopped it. */
int worker_run(struct connection *conn, const struct worker_plan *plan);
