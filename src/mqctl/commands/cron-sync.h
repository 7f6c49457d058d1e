/* Makes the daemon's schedules match a crontab. It never waits, so jobs keep their leases. */
#pragma once
#include "mqctl/commands/cron-file.h"
#include "mqctl/daemon/connection.h"

#define BOOT_ID_SIZE 36

/* Set the members of the first part, and leave the rest zero. */
struct cron_sync {
    struct connection *conn;
    struct cron_file *file;
    const char *pattern; /* matches the file's addresses */
    const char *zone;    /* for lines with no CRON_TZ; NULL for the daemon's */

    char boot_id[BOOT_ID_SIZE + 1];
    int64_t status, dump; /* the requests that await their replies */
    bool has_no_store;
    size_t accepted, refused; /* this round's posts, and a refused `dump` */
};

/* Begins a round, in place of any that is under way. */
void cron_sync_begin(struct cron_sync *sync);
/* Goes on with it, if @event is one of its replies. Says what the daemon refuses. */
void cron_sync_continue(struct cron_sync *sync, const struct mqd_event *event);

/* Returns the line that @message is a run of. Or else NULL, with the reason in *@why. */
const struct cron_line *cron_sync_line_of(const struct cron_sync *sync,
                                          const struct record *message, const char **why);
/* Deletes the dead copies of @message's schedule, if this user may. */
void cron_sync_forget_failures(const struct cron_sync *sync, const struct record *message);
