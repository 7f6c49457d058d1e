/* `mqctl cron`: runs a crontab, as a worker for the schedules that it makes of its lines. */
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/address.h"
#include "base/utf8.h"
#include "mqctl/commands/cron-sync.h"
#include "mqctl/daemon/worker.h"
#include "mqctl/print/table.h"
#include "mqctl/text/times.h"

#define JOBS_MAX 1000
#define LEASE_TIME_NS (30 * NS_PER_SEC)
#define START_PATIENCE_MS 30000

struct cron {
    struct connection conn;
    struct cron_sync sync;
    const char *prefix;
    char *home;

    /* Of the job that is about to start. */
    const char *program[4];
    struct buffer names;
    const char **environment;
    char problem[CAUSE_MAX];
};

static void add_time(struct table *table, struct cron_time time)
{
    const time_t local = (time_t)(time.unix_seconds + time.offset_seconds);
    struct tm fields;
    char text[64];

    gmtime_r(&local, &fields);
    fields.tm_gmtoff = (long)time.offset_seconds;
    strftime(text, sizeof(text), "%a %F %R %z", &fields);
    table_text(table, text);
}

static void print_times(const struct cron_file *file)
{
    struct table table = { .headings = ">LINE|RULE|ZONE|NEXT TIMES|COMMAND" };

    for (size_t i = 0; i < file->crontab->entry_count; i++) {
        const struct cron_line *line = &file->lines[i];
        table_number(&table, (int64_t)line->entry->line);
        table_text(&table, line->entry->rule_text);
        table_text(&table, line->entry->zone ? line->entry->zone : "");
        if (line->next_count)
            add_time(&table, line->next[0]);
        else
            table_text(&table, line->is_off ? "never" : "once in each boot");
        table_text(&table, line->entry->command);
        for (size_t n = 1; n < line->next_count; n++) {
            for (int column = 0; column < 3; column++)
                table_text(&table, "");
            add_time(&table, line->next[n]);
            table_text(&table, "");
        }
    }
    table_print(&table);
}

static const char *setting(const struct cron *cron, const struct crontab_entry *entry,
                           const char *name, const char *otherwise)
{
    const char *value = crontab_variable(cron->sync.file->crontab, entry, name);

    return value && *value ? value : otherwise;
}

static void set_environment(struct cron *cron, const struct crontab_entry *entry,
                            struct worker_task *task)
{
    const char *const *variables = cron->sync.file->crontab->variables;
    const char *const last[] = { "SHELL", cron->program[0], "HOME", task->directory, NULL };
    const size_t count = entry->variable_count;

    buffer_truncate(&cron->names, 0);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&cron->names, "%.*s%c", (int)strcspn(variables[i], "="), variables[i], '\0');
    const char **pair = cron->environment =
        must(reallocarray(cron->environment, 2 * count + ARRAY_LEN(last), sizeof(*pair)));
    const char *name = must_span(&cron->names).data;
    for (size_t i = 0; i < count; i++, name += strlen(name) + 1) {
        *pair++ = name;
        *pair++ = variables[i] + strlen(name) + 1;
    }
    memcpy(pair, last, sizeof(last));
    task->environment = cron->environment;
}

/* Returns NULL, or why it will not do. */
static const char *check_path(struct cron *cron, const char *name, const char *path)
{
    if (eaccess(path, X_OK) == 0)
        return NULL;
    snprintf(cron->problem, sizeof(cron->problem), "cannot use %s=%s: %s", name,
             EXCERPT(span_of(path)), strerror(errno));
    return cron->problem;
}

static const char *choose(void *context, const struct record *message, struct worker_task *task)
{
    struct cron *cron = context;
    const char *why;
    const struct cron_line *line = cron_sync_line_of(&cron->sync, message, &why);

    if (!line)
        return why;
    /* Or a line that fails every minute would fill its looper. */
    cron_sync_forget_failures(&cron->sync, message);
    cron->program[0] = setting(cron, line->entry, "SHELL", "/bin/sh");
    cron->program[1] = "-c";
    cron->program[2] = line->entry->command;
    task->program = (char *const *)cron->program;
    task->directory = setting(cron, line->entry, "HOME", cron->home);
    task->input = span_of(line->entry->input);
    set_environment(cron, line->entry, task);
    why = *cron->program[0] == '/' ? check_path(cron, "SHELL", cron->program[0]) : NULL;
    return why ? why : check_path(cron, "HOME", task->directory);
}

static void on_hangup(void *context)
{
    struct cron *cron = context;
    struct cron_file *file = cron_file_load(cron->sync.file->path, cron->prefix, false);

    if (!file) {
        say("the schedules stay as they were");
        return;
    }
    cron_file_free(cron->sync.file);
    cron->sync.file = file;
    say("read %s again", file->path);
    cron_sync_begin(&cron->sync);
}

static void on_event(void *context, const struct mqd_event *event)
{
    struct cron *cron = context;

    if (mqd_event_kind(event) == MQD_RECONNECTED) /* perhaps to a daemon that has kept nothing */
        cron_sync_begin(&cron->sync);
    cron_sync_continue(&cron->sync, event);
}

/* The schedules come first, so that no run of a deleted line is lent. */
static int64_t join(struct connection *conn)
{
    struct cron_sync *sync = &CONTAINER_OF(conn, struct cron, conn)->sync;
    const struct mqd_event *event;

    cron_sync_begin(sync);
    while (mqd_unanswered(conn->mq)) {
        int r = mqd_next(conn->mq, START_PATIENCE_MS, &event);
        if (r > 0 && strcmp(event_text(event, "error"), "disconnected") == 0)
            connection_fail(conn, event);
        if (r > 0)
            cron_sync_continue(sync, event);
        else if (r != -EINTR)
            connection_check(conn, r ? r : -ETIMEDOUT, NULL);
    }
    if (sync->refused && !sync->accepted)
        exit(STATUS_REFUSED);

    mqd_begin(conn->mq, "subscribe");
    mqd_add_text(conn->mq, "to", sync->pattern);
    mqd_add_text(conn->mq, "group", sync->pattern);
    mqd_add_int(conn->mq, "window", JOBS_MAX);
    mqd_add_int(conn->mq, "max_attempts", 1);
    mqd_add_int(conn->mq, "max_per_topic", 1);
    mqd_add_ns(conn->mq, "lease_time", LEASE_TIME_NS);
    return mqd_event_request(connection_call(conn));
}

static char *find_home(void)
{
    const char *home = getenv("HOME");
    const struct passwd *user = home && *home ? NULL : getpwuid(geteuid());

    return must(strdup(user ? user->pw_dir : home && *home ? home : "/"));
}

/* Takes @file. */
static int run_file(const struct args *args, struct cron_file *file, const char *prefix)
{
    CLEANUP(freep) char *pattern = NULL;
    struct cron cron = {
        .conn = connection_open(args, MQD_RECONNECT),
        .sync = { .conn = &cron.conn,
                  .file = file,
                  .pattern = must(asprintf(&pattern, "%s**", prefix) < 0 ? NULL : pattern),
                  .zone = time_own_zone() },
        .prefix = prefix,
        .home = find_home(),
    };
    const struct worker_plan plan = {
        .join = join,
        .max_jobs = JOBS_MAX,
        .count = INT64_MAX,
        .lease_ns = LEASE_TIME_NS,
        .job_timeout_ns = NS_NEVER,
        .keeps_stderr = true,
        .context = &cron,
        .choose = choose,
        .on_hangup = on_hangup,
        .on_event = on_event,
    };
    const int status = worker_run(&cron.conn, &plan);

    connection_close(&cron.conn);
    cron_file_free(cron.sync.file);
    buffer_deinit(&cron.names);
    free(cron.environment);
    free(cron.home);
    return status;
}

static int run_cron(const struct args *args)
{
    const char *looper = args_has(args, "looper") ? args_text(args, "looper") : "cron";
    const char *problem = utf8_valid_size(span_of(looper)) < strlen(looper)
                              ? "it is not UTF-8"
                              : address_check(span_of(looper), ADDRESS_LOOPER);

    if (problem)
        usage_error(args, "--looper '%.300s': %s", looper, problem);
    CLEANUP(freep) char *prefix = cron_file_prefix(looper, args->operands[0]);
    struct cron_file *file = cron_file_load(args->operands[0], prefix, args_has(args, "check"));
    if (!file)
        return STATUS_USAGE;
    if (!args_has(args, "check"))
        return run_file(args, file, prefix);
    print_times(file);
    cron_file_free(file);
    return STATUS_DONE;
}

static const struct option cron_options[] = {
    { "check", VALUE_FLAG, .help = "only print each line's next three times; needs no daemon",
      .excludes = "json", .local = true },
    { "looper", VALUE_TEXT, .help = "keep the schedules in this looper (cron)", .value = "NAME",
      .local = true },
    { 0 },
};

const struct command command_cron = {
    .name = "cron",
    .usage = "FILE",
    .summary = "run a crontab",
    .about = "Makes a schedule of each line of a user's crontab, and runs the commands until\n"
             "it is stopped. No line overlaps itself, and a run that was missed comes once.\n"
             "SIGHUP reads the file again.",
    .examples = "crontab -l | mqctl cron --check -\n"
                "crontab -l > ~/crontab\n"
                "mqctl cron ~/crontab",
    .operands = { OPERAND_FILE },
    .options = cron_options,
    .run = run_cron,
};
