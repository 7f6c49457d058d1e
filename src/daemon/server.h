/* The daemon as a whole: its start and stop, and the pass of the loop that gives each part its
 * turn. */
#pragma once
#include "daemon/listener.h"
#include "daemon/upgrade/upgrade.h"

/* From the command line and the environment. The strings must outlive the server. */
struct options {
    const char *config_path;
    bool config_optional;
    const char *state_dir; /* or NULL */
    bool manual_clock;
    int log_level;     /* or -1 for the configuration's */
    char *const *argv; /* for an upgrade; may be NULL */
    /* From upgrade_inherit(), or NULL. It takes the place of the store and the socket. */
    struct handover_file *handover;
};

struct server {
    struct wire wire;
    struct listener listener;
    struct upgrade upgrade;
    struct source signals;
    unsigned stop_signals;
    bool reload_signalled;
    int64_t stop_deadline_ns; /* on the real clock; NS_NEVER until it is stopping */
};

/* Takes @config, and loads the store. Logs why if it fails. Returns 0 or a negative errno;
 * server_deinit() follows either way. @server must not be moved afterwards. */
int server_init(struct server *server, struct config *config, const struct options *options);
/* Closes the connections and saves the state. Returns 0, or a negative errno if that failed. */
int server_deinit(struct server *server);

/* One pass of the loop. With @may_block it sleeps first if there is nothing to do. Returns false
 * once a stop is complete. */
bool server_pass(struct server *server, bool may_block);
