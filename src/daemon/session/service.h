/* What all connections share: the core, its time, the store and the configuration; and the lists by
 * which a pass of the loop finds the connections that need something. */
#pragma once
#include "config/config.h"
#include "daemon/os/clock.h"
#include "daemon/os/log.h"
#include "daemon/os/socket.h"
#include "daemon/persist/persist.h"
#include "daemon/session/output.h"
#include "daemon/session/user.h"
#include "daemon/session/zones.h"
#include "history/history.h"

/* The little that a session has to know of what its output says. */
struct protocol {
    output_failure_fn *write_failure;
    /* Takes from whole @lines all up to and including the next plain copy of a message. Returns
     * false if there is none. Unless @to is NULL, gives its address and the end of its body. */
    bool (*next_plain)(struct span *lines, struct span *to, const char **body_end);
};

struct service {
    const struct protocol *protocol;
    struct broker *broker;
    struct config *config;
    struct persist *persist;         /* NULL without a state directory */
    struct history *_Atomic history; /* the same; the recorder's. The store's thread reads it too */
    struct loop loop;
    struct clock clock;
    struct footprint footprint;
    struct supervisor supervisor;
    struct socket_file socket;
    /* An epoll of their own, keyed by id, so that a stale event finds nothing. */
    struct source watches;
    struct users users;
    struct zones zones;

    struct list conns;
    struct list ready; /* owed a turn */
    struct list dirty; /* to be flushed */
    struct list gated; /* with replies that wait for the disk */
    /* Suspended connections. */
    struct list to_sync;  /* until all that can go out now has */
    struct list syncing;  /* the same, once broker_mark() has been called for them */
    struct list to_store; /* until the writer has caught up */
    struct list to_zones; /* until a round of reading zones is over */

    size_t unsent; /* plain copies that a stop has dropped */
    struct log_throttle hang_up_log;
};

/* Sets up its lists. Its descriptors are -1, and it has no broker yet. */
void service_init(struct service *service, const struct protocol *protocol, struct config *config);
/* Brings the core up to the present, unless the clock is manual. */
void service_update_clock(struct service *service);
struct history_terms service_history_terms(const struct service *service);
/* Follows a change of the configuration, or of a manual clock. */
void service_update_history(const struct service *service);
/* In place of broker_step_wall(), as the store has to follow. */
void service_step_wall(struct service *service, int64_t now_ns, int64_t wall_offset_ns);
