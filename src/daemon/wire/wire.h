/* The daemon as its protocol sees it: the service, and what requests and events need beside it. It
 * is the owner of the broker. */
#pragma once
#include "daemon/session/configure.h"
#include "daemon/session/conn.h"
#include "daemon/wire/recorder.h"
#include "proto/encode.h"
#include "proto/request.h"

struct wire {
    struct service service;
    struct configurer configurer;
    struct recorder recorder;
    sd_id128_t series; /* names the run of ids: new at each start, unless the store has one */
    int64_t started_ns;
    struct list *upgrading; /* where the connection waits that has asked for it; or NULL */

    /* Used by one connection after another. */
    struct buffer input, reply;
    struct request request;
    unsigned short_reads; /* how many more of the bulk senders' reads are to be short */
    struct {
        struct numeral sub, lease, msg, when, uid;
    } sent, replied; /* the numbers in the last `message` event, and the last reply to a post */

    struct log_throttle dead_log, barrier_log;
    /* As of the last refusal for memory. Looking for it at each would make a flood of them dear. */
    struct {
        char name[ADDRESS_MAX + 1];
        uint64_t bytes, messages; /* its own, and the daemon's at the time */
        int64_t next_log_ns;
    } fullest;
};

static inline struct wire *wire_of(const struct conn *conn)
{
    return CONTAINER_OF(conn->service, struct wire, service);
}

/* broker_run(), and what has to follow it. */
static inline void wire_run_core(struct wire *wire, uint64_t budget)
{
    broker_run(wire->service.broker, budget);
    configure_restore(&wire->configurer);
}
