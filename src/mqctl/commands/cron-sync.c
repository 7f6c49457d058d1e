#include "mqctl/commands/cron-sync.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "mqctl/daemon/query.h"

#define DAY_NS (86400 * NS_PER_SEC)
#define HISTORY_NS (7 * DAY_NS)
#define LONGEST_BOOT_NS (3650 * DAY_NS)
#define BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

/* A timed line's key is the end of its address, since history finds a key quickly. */
static const char *key_of(const struct cron_sync *sync, const struct cron_line *line)
{
    return line->entry->kind == CRONTAB_REBOOT ? sync->boot_id : strrchr(line->address, '/') + 1;
}

const struct cron_line *cron_sync_line_of(const struct cron_sync *sync,
                                          const struct record *message, const char **why)
{
    const struct cron_line *line = cron_file_find(sync->file, record_text(message, "to"));

    if (record_int(message, "uid") != geteuid())
        *why = "it was not posted by the crontab's user";
    else if (!line)
        *why = "the crontab has no such line";
    else if (record_has(message, "key") && !record_is(message, "key", key_of(sync, line)))
        *why = "it does not have the key of its line";
    else
        return line;
    return NULL;
}

static void send_for_schedule(const struct cron_sync *sync, const char *op,
                              const struct record *message)
{
    if (!record_has(message, "key"))
        return;
    mqd_begin(sync->conn->mq, op);
    mqd_add_text(sync->conn->mq, "to", record_text(message, "to"));
    mqd_add_text(sync->conn->mq, "key", record_text(message, "key"));
    connection_send(sync->conn);
}

void cron_sync_forget_failures(const struct cron_sync *sync, const struct record *message)
{
    send_for_schedule(sync, "purge", message);
}

/* Removes the schedules of deleted lines, and what an earlier boot left of a @reboot. */
static void remove_stale(const struct cron_sync *sync, struct json_reader list)
{
    const char *why;

    RECORD_FOR_EACH(message, list)
        if (record_int(message, "uid") == geteuid() && !cron_sync_line_of(sync, message, &why)) {
            send_for_schedule(sync, "remove", message);
            cron_sync_forget_failures(sync, message);
        }
}

static void post(struct cron_sync *sync, struct cron_line *line)
{
    const struct crontab_entry *entry = line->entry;
    struct mqd *mq = sync->conn->mq;

    mqd_begin(mq, "post");
    mqd_add_text(mq, "to", line->address);
    mqd_add_text(mq, "key", key_of(sync, line));
    mqd_add_bool(mq, "volatile", false);
    if (entry->kind == CRONTAB_REBOOT) {
        mqd_add_ns(mq, "unique", LONGEST_BOOT_NS);
        mqd_add_bool(mq, "durable", !sync->has_no_store);
    } else {
        mqd_add_text(mq, "cron", entry->rule_text);
        mqd_add_text(mq, "tz", entry->zone ? entry->zone : sync->zone);
    }
    line->request = connection_send(sync->conn);
}

static bool read_boot_id(struct cron_sync *sync, const struct cron_line *line)
{
    FILE *file = *sync->boot_id ? NULL : fopen(BOOT_ID_PATH, "re");
    const bool known = *sync->boot_id || (file && fgets(sync->boot_id, BOOT_ID_SIZE + 1, file));

    if (!known)
        say("%s:%zu: cannot read " BOOT_ID_PATH ": %s", sync->file->path, line->entry->line,
            strerror(errno));
    if (file)
        fclose(file);
    return known;
}

void cron_sync_begin(struct cron_sync *sync)
{
    struct mqd *mq = sync->conn->mq;

    sync->accepted = sync->refused = 0;
    sync->has_no_store = false;
    for (size_t i = 0; i < sync->file->crontab->entry_count; i++) {
        struct cron_line *line = &sync->file->lines[i];
        if (line->entry->kind == CRONTAB_REBOOT)
            line->is_off = !read_boot_id(sync, line);
    }

    query_begin(mq, "status", sync->pattern);
    sync->status = connection_send(sync->conn);
    mqd_begin(mq, "dump");
    mqd_add_text(mq, "to", sync->pattern);
    mqd_add_int(mq, "limit", LIMIT_MAX);
    sync->dump = connection_send(sync->conn);
}

/* The reply is ignored: it is a refusal if there is no state directory, if the looper is a
 * configured one, or if this user lacks the right. */
static void ask_for_history(const struct cron_sync *sync)
{
    query_begin(sync->conn->mq, "create", sync->pattern);
    mqd_add_ns(sync->conn->mq, "history", HISTORY_NS);
    connection_send(sync->conn);
}

static void on_dump(struct cron_sync *sync, const struct mqd_event *reply, const char *error)
{
    if (*error && strcmp(error, "not_found") != 0) {
        event_say_refusal(reply);
        sync->refused++;
        return;
    }
    remove_stale(sync, event_list(reply, "queue"));
    remove_stale(sync, event_list(reply, "copies"));
    for (size_t i = 0; i < sync->file->crontab->entry_count; i++)
        if (!sync->file->lines[i].is_off)
            post(sync, &sync->file->lines[i]);
}

static void on_posted(struct cron_sync *sync, struct cron_line *line, const struct mqd_event *reply,
                      const char *error)
{
    if (!*error) {
        sync->accepted++;
    } else if (strcmp(error, "no_store") == 0 && line->entry->kind == CRONTAB_REBOOT) {
        sync->has_no_store = true;
        post(sync, line);
    } else {
        say("%s:%zu: the daemon refuses the line: %s (%s)", sync->file->path, line->entry->line,
            event_text(reply, "detail"), error);
        sync->refused++;
    }
}

void cron_sync_continue(struct cron_sync *sync, const struct mqd_event *event)
{
    const int64_t request = mqd_event_request(event);
    const char *error = event_text(event, "error");

    /* The next connection gets a round of its own. */
    if (mqd_event_kind(event) != MQD_REPLY || !request || event_is_cut_off(event))
        return;
    if (request == sync->status && !mqd_get_int(event, "history"))
        ask_for_history(sync);
    if (request == sync->dump)
        on_dump(sync, event, error);
    for (size_t i = 0; i < sync->file->crontab->entry_count; i++)
        if (request == sync->file->lines[i].request)
            on_posted(sync, &sync->file->lines[i], event, error);
}
