/* Puts a configuration into force: its limits, its loopers and its groups. */
#pragma once
#include "config/config.h"

struct looper;
struct server;

/* Applies server->config for the first time, on top of what the store held. Returns 0 or a
 * negative errno. */
int configure_start(struct server *server);
/* Rereads the file and applies it whole. Or else logs the error, copies it to @error, changes
 * nothing and returns a negative errno. */
int configure_reload(struct server *server, char error[static CONFIG_ERROR_MAX]);
/* A looper that the configuration names has to come back after a quit. The first call notes its
 * name, and the second, outside the core's callbacks, makes it and its groups again. */
void configure_note_exit(struct server *server, const struct looper *looper);
void configure_restore(struct server *server);
/* For config_load(). */
void configure_warn(const char *text);
