/* The keys of each kind of section, and how their values are read. */
#pragma once
#include "base/macros.h"
#include "config/config.h"

#define CONFIG_ERROR_MAX 1024
/* The most keys that a kind of section has. */
#define CONFIG_KEYS_MAX (FIELD_SET_MAX + RIGHT_COUNT + 1)

/* Is told "FILE:LINE: cause" for what is only worth a warning. */
typedef void config_warn_fn(const char *text);

/* Where the reader is, and where its complaints go. */
struct config_place {
    const char *name;
    unsigned line;
    config_warn_fn *warn; /* or NULL */
    char *error;
};

struct config_key {
    struct field field; /* its name; and for a number, its kind and range */
    /* Stores @value in @field. Returns 0, or what config_fail() or config_no_memory() does. */
    int (*read)(const struct config_place *place, const struct config_key *key, struct span value,
                void *field);
    size_t offset; /* of the field in the section's struct */
    enum right right;
};

/* Of struct config, config_looper and config_group. Each ends with a key that has no name. */
extern const struct config_key config_daemon_keys[], config_looper_keys[], config_group_keys[];

/* Returns the syslog level called @name, in any letter case, or -EINVAL. */
int config_parse_log_level(struct span name);
/* Returns the one of @keys called @name, or NULL. */
const struct config_key *config_key_find(const struct config_key *keys, struct span name);

/* These write the error, and return -EINVAL and -ENOMEM. */
int config_fail(const struct config_place *place, const char *format, ...) PRINTF(2, 3);
int config_no_memory(const struct config_place *place);

void config_warn(const struct config_place *place, const char *format, ...) PRINTF(2, 3);
/* Cuts @text to a length that leaves room in a message for the cause. */
struct span config_excerpt(struct span text);
