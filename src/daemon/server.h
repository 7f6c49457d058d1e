/* The daemon as a whole: its parts, and the pass of the loop that gives each its turn. */
#pragma once
#include <systemd/sd-id128.h>

#include "base/address.h"
#include "config/config.h"
#include "daemon/clock.h"
#include "daemon/descriptors.h"
#include "daemon/event.h"
#include "daemon/footprint.h"
#include "daemon/listener.h"
#include "daemon/supervisor.h"
#include "daemon/user.h"
#include "proto/encode.h"
#include "proto/request.h"

/* From the command line and the environment. The strings must outlive the server. */
struct options {
    const char *config_path;
    bool config_optional;
    const char *state_dir; /* or NULL */
    bool manual_clock;
    int log_level; /* or -1 for the configuration's */
};

struct server {
    struct broker broker;
    struct options options;
    struct config *config;
    struct buffer lost_loopers; /* see configure_note_exit() */
    struct persist *persist;    /* NULL without a state directory */
    uint64_t durable_changes;
    size_t unsent;     /* plain copies that a stop has dropped */
    sd_id128_t series; /* names the run of ids: new at each start, unless the store has one */

    struct loop loop;
    struct clock clock;
    struct listener listener;
    struct descriptors descriptors;
    struct supervisor supervisor;
    struct source signals;
    unsigned stop_signals;
    bool reload_signalled;
    int64_t started_ns;
    int64_t stop_deadline_ns; /* on the real clock; NS_NEVER until it is stopping */

    struct hash users;
    struct list all_users, starved_users;
    /* Connections. */
    struct list conns;
    size_t conn_count;
    struct list ready; /* owed a turn */
    struct list dirty; /* to be flushed */
    struct list gated; /* with replies that wait for the disk */
    /* Parked connections. */
    struct list to_settle; /* until all that can go out now has */
    struct list settling;  /* the same, once broker_mark() has been called for them */
    struct list to_store;  /* until the writer has caught up */

    struct footprint footprint;
    uint64_t peak_bytes; /* since memory was last given back */
    int64_t next_trim_ns;
    struct log_throttle hang_up_log, dead_log, barrier_log;
    /* As of the last refusal for memory. Looking for it at each would make a flood of them dear. */
    struct {
        char name[ADDRESS_MAX + 1];
        uint64_t bytes, messages; /* its own, and the daemon's at the time */
        int64_t next_log_ns;
    } fullest;

    /* Used by one connection after another. */
    struct buffer input, reply;
    struct request request;
    struct numeral sent_id, sent_lease, sent_when, sent_uid; /* of the last message */
    struct numeral replied_id, replied_when;                 /* of the last post */
};

/* Takes @config, and loads the store. Logs why if it fails. Returns 0 or a negative errno;
 * server_deinit() follows either way. @server must not be moved afterwards. */
int server_init(struct server *server, struct config *config, const struct options *options);
/* Closes the connections and saves the state. Returns 0, or a negative errno if that failed. */
int server_deinit(struct server *server);

/* One pass of the loop. With @may_block it sleeps first if there is nothing to do. Returns false
 * once a stop is complete. */
bool server_pass(struct server *server, bool may_block);
void server_update_clock(struct server *server);
/* In place of broker_step_wall(). */
void server_step_wall(struct server *server, int64_t now_ns, int64_t wall_offset_ns);
void server_run_core(struct server *server, uint64_t budget);
/* The commits up to @ticket are on disk, or with an @error have been refused. */
void server_stored(struct server *server, uint64_t ticket, const char *error);

static inline struct server *server_of(const struct broker *broker)
{
    return CONTAINER_OF(broker, struct server, broker);
}
