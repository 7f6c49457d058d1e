/* The configuration file, read into plain data. Applying it is the server's business. */
#pragma once
#include <sys/types.h>

#include "base/span.h"
#include "schema/settings.h"

enum right {
    RIGHT_POST,
    RIGHT_SUBSCRIBE,
    RIGHT_ADMIN,
    RIGHT_COUNT,
};

/* One user or group holding one right. */
struct grant {
    enum right right;
    bool is_group;
    id_t id;
};

struct rights {
    bool listed; /* the section has a list, even one that is empty or names nobody known */
    struct grant *grants;
    size_t count;
};

struct config_looper {
    char *name;
    struct looper_settings settings;
    struct rights rights;
};

struct config_group {
    char *pattern; /* written out, as by pattern_expand() */
    char *name;
    struct group_settings settings;
};

enum on_store_error {
    ON_STORE_ERROR_REFUSE,
    ON_STORE_ERROR_SET_ASIDE,
};

/* Every value is filled in: what the file leaves out has its default. */
struct config {
    char *socket, *state_dir; /* or NULL */
    mode_t socket_mode;
    gid_t socket_group; /* or (gid_t)-1 */
    int log_level;      /* as in syslog.h */
    int64_t barrier_warning_ns, stop_grace_ns, commit_delay_ns;
    int64_t on_store_error;

    uint64_t max_line, max_messages, max_bytes, max_backlog;
    uint64_t max_memory, max_memory_per_user, max_history;
    uint64_t max_clients, max_clients_per_user, max_loopers, max_handles_per_user;

    struct rights default_rights; /* these two are of [looper *] */
    struct looper_settings default_settings;
    struct config_looper *loopers; /* sorted by name */
    size_t looper_count;
    struct config_group *groups; /* sorted by looper */
    size_t group_count;
};

/* Accepts NULL. */
void config_free(struct config *config);

static inline void config_freep(struct config **config)
{
    config_free(*config);
}

/* Returns the section of the looper @name, or NULL. */
const struct config_looper *config_find_looper(const struct config *config, struct span name);
/* These go through the groups of one looper, and return NULL at the end. */
const struct config_group *config_first_group(const struct config *config, struct span looper);
const struct config_group *config_next_group(const struct config *config,
                                             const struct config_group *group);
