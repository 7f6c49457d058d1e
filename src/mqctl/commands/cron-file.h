/* A crontab as `mqctl cron` runs it: read, checked, and with an address for each line. */
#pragma once
#include "calendar/crontab.h"

/* So that one `dump` lists the schedules of two versions of a file. */
#define CRON_LINES_MAX 5000
#define CRON_NEXT_TIMES 3

struct cron_line {
    const struct crontab_entry *entry;
    char *address;
    size_t repeats; /* how many later lines have its command */
    /* In its zone as this program finds that; none if the line is not timed, or is off. */
    struct cron_time {
        int64_t unix_seconds, offset_seconds;
    } next[CRON_NEXT_TIMES];
    size_t next_count;
    bool is_off;
    int64_t request; /* the post that awaits its reply, or 0 */
};

struct cron_file {
    const char *path; /* as it was typed */
    struct crontab *crontab;
    struct cron_line *lines; /* one for each entry */
    void *by_address;        /* a search.h tree of them */
};

/* Returns what the addresses of this user's file at @path begin with, for the caller to free. */
char *cron_file_prefix(const char *looper, const char *path);

/* Says its warnings. Returns NULL, having said why, if it cannot be read or has errors. A file
 * that is @only_checked may be a pipe, and needs this program's own zone. @path must outlive it. */
struct cron_file *cron_file_load(const char *path, const char *prefix, bool only_checked);
/* Accepts NULL. */
void cron_file_free(struct cron_file *file);

/* Returns the line at @address, or NULL if there is none or it is off. */
const struct cron_line *cron_file_find(const struct cron_file *file, const char *address);
