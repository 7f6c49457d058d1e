/* Puts a configuration into force: its limits, its loopers and its groups. */
#pragma once
#include "config/load.h"
#include "daemon/session/service.h"

struct configurer {
    struct service *service;
    const char *path;
    bool optional;      /* a file that is missing counts as empty */
    int log_level;      /* from the command line, or -1 */
    struct buffer lost; /* the names of configured loopers that have exited, each before a slash */
};

/* Applies the service's configuration for the first time, on top of what the store held. Returns 0
 * or a negative errno. */
int configure_start(struct configurer *configurer);
/* The same after an upgrade, where it acts as a reload. @old needs only its socket, its state_dir
 * and the loopers that it had paused. */
int configure_continue(struct configurer *configurer, const struct config *old);
/* Rereads the file and applies it whole. Or else logs the error, copies it to @error, changes
 * nothing and returns a negative errno. */
int configure_reload(struct configurer *configurer, char error[static CONFIG_ERROR_MAX]);
/* A looper that the configuration names has to come back after a quit. The first call notes its
 * name, and the second, outside the core's callbacks, makes it and its groups again. */
void configure_note_exit(struct configurer *configurer, const struct looper *looper);
void configure_restore(struct configurer *configurer);
/* For config_load(). */
void configure_warn(const char *text);
