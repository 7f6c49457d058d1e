/* A user's crontab, as crontab(5) has it, read into plain data. Pure, and linear in the text. Its
 * strings are the file's own bytes, which need not be UTF-8. Lines count from 1. */
#pragma once
#include "calendar/rule.h"

enum crontab_kind {
    CRONTAB_TIMED,
    CRONTAB_REBOOT,
    CRONTAB_OFF, /* its rule never matches */
};

struct crontab_entry {
    size_t line;
    enum crontab_kind kind;
    struct cron_rule rule; /* if it is timed */
    const char *rule_text; /* as written */
    const char *zone;      /* the CRON_TZ in force, or NULL for the default */
    const char *command;   /* for the shell: up to the first `%`, with `%` for each `\%` */
    const char *input;     /* the rest, as lines that all end in a newline; perhaps none */
    size_t variable_count; /* this many of the first are in force; of one name, the last */
};

struct crontab_note {
    size_t line;
    const char *text;
};

struct crontab {
    struct crontab_entry *entries;
    const char **variables; /* "NAME=value" */
    /* Each CRON_TZ that is not empty, used or not, for the caller to look up. An entry's zone is
     * the same pointer as the text of one. */
    struct crontab_note *zones;
    struct crontab_note *warnings;
    size_t entry_count, variable_count, zone_count, warning_count;
    char *strings;
};

struct crontab_error {
    size_t line;
    char cause[CAUSE_MAX];
};

/* Says whether a user is called @name, for the warning of a line in /etc/crontab's form. */
typedef bool crontab_user_fn(const char *name);

/* The caller owns *@out, which does not point into @text. If @is_user is NULL, only root is one.
 * Returns 0, or -EINVAL or -ENOMEM with the first @error. */
int crontab_parse(struct crontab **out, struct span text, crontab_user_fn *is_user,
                  struct crontab_error *error);
/* Accepts NULL. */
void crontab_free(struct crontab *crontab);

static inline void crontab_freep(struct crontab **crontab)
{
    crontab_free(*crontab);
}

/* Returns the value that the file gives @name for @entry, or NULL. It searches the variables. */
const char *crontab_variable(const struct crontab *crontab, const struct crontab_entry *entry,
                             const char *name);
