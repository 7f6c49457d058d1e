/* `mqctl cron`: runs a crontab, as a worker for the schedules that it makes of its lines. */
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/address.h"
#include "mqctl/commands/cron-sync.h"
#include "mqctl/daemon/worker.h"
#include "mqctl/print/table.h"
#include "mqctl/text/times.h"

#define JOBS_MAX 1000
#define START_PATIENCE_MS 30000

struct cron {
    struct cron_sync sync;
    const char *prefix, *home;

    /* Of the job that is about to start. */
    const char *program[4];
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

/* Returns NULL, or why it will not do. */
static const char *check_path(struct cron *cron, const char *name, const char *path)
{
    if (eaccess(path, X_OK) == 0)
        return NULL;
    snprintf(cron->problem, sizeof(cron->problem), "cannot use %s=%s: %s", name,
             EXCERPT(span_of(path)), strerror(errno));
    return cron->problem;
}

static const char *choose(void *context, const struct record *message, struct job_plan *job)
{
    struct cron *cron = context;
    const char *why;
    const struct cron_line *line = cron_sync_line_of(&cron->sync, message, &why);

    if (!line)
        return why;
    /* Or a line that fails every minute would fill its looper. */
    cron_sync_forget_failures(&cron->sync, message);

    const char *shell = setting(cron, line->entry, "SHELL", "/bin/sh");
    const char *home = setting(cron, line->entry, "HOME", cron->home);
    cron->program[0] = shell;
    cron->program[1] = "-c";
    cron->program[2] = line->entry->command;
    job->command.argv = (char *const *)cron->program;
    job->command.directory = home;
    job->input = span_of(line->entry->input);
    for (size_t i = 0; i < line->entry->variable_count; i++)
        buffer_printf(&job->command.variables, "%s%c", cron->sync.file->crontab->variables[i],
                      '\0');
    child_set_variable(&job->command, "SHELL", shell);
    child_set_variable(&job->command, "HOME", home);
    why = *shell == '/' ? check_path(cron, "SHELL", shell) : NULL;
    return why ? why : check_path(cron, "HOME", home);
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
static int64_t join(void *cron)
{
    struct cron_sync *sync = &((struct cron *)cron)->sync;
    struct connection *conn = sync->conn;
    const struct mqd_event *event;

    cron_sync_begin(sync);
    while (mqd_unanswered(conn->mq)) {
        int r = mqd_next(conn->mq, START_PATIENCE_MS, &event);
        if (r > 0 && event_is_cut_off(event))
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
    mqd_add_ns(conn->mq, "lease_time", WORKER_LEASE_NS);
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
    CONNECTION conn = connection_open(args, MQD_RECONNECT);
    CLEANUP(freep) char *pattern = must_printf("%s**", prefix), *home = find_home();
    struct cron cron = {
        .sync = { &conn, file, pattern, .zone = time_own_zone() },
        .prefix = prefix,
        .home = home,
    };
    const struct worker_plan plan = {
        .join = join,
        .max_jobs = JOBS_MAX,
        .count = INT64_MAX,
        .lease_ns = WORKER_LEASE_NS,
        .job_timeout_ns = NS_NEVER,
        .keeps_stderr = true,
        .context = &cron,
        .choose = choose,
        .on_hangup = on_hangup,
        .on_event = on_event,
    };
    const int status = worker_run(&conn, &plan);

    cron_file_free(cron.sync.file);
    return status;
}

static int run_cron(const struct args *args)
{
    const char *looper = args_has(args, "looper") ? args_text(args, "looper") : "cron";
    const char *problem = address_check(span_of(looper), ADDRESS_LOOPER);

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
