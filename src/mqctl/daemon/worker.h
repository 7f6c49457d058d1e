/* A worker: a member of a group that runs a job for each lease, keeps the leases alive, reports how
 * each job went, and handles signals as the manual's table for `work` says. It reads no option. */
#pragma once
#include "mqctl/daemon/connection.h"

struct worker_plan {
    /* Subscribes, and returns the number of that request. */
    int64_t (*join)(struct connection *conn);
    char *const *program;
    size_t max_jobs;
    int64_t count; /* how many leases to take in all */
    int64_t lease_ns, job_timeout_ns;
    bool replies; /* a job's output is its result */
};

/* Returns the exit status, or ends the program by the signal that stopped it. */
int worker_run(struct connection *conn, const struct worker_plan *plan);
