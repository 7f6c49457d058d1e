/* The commands that are one request, or one request and one event. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/compat.h"
#include "mqctl/args/input.h"
#include "mqctl/daemon/query.h"
#include "mqctl/text/words.h"
#include "schema/settings.h"

static void print_field(const struct mqd_event *event, const char *name)
{
    printf("%" PRId64 "\n", mqd_get_int(event, name));
}

static int run_request(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    const struct command *command = args->command;
    const struct mqd_event *reply = connection_ask(&conn, command->name);

    if (!reply || !command->prints)
        return STATUS_DONE;
    print_field(reply, command->prints);
    if (mqd_get_int(reply, "leased")) /* after a `remove` */
        say("%s being %s, and will not be retried",
            words_count(mqd_get_int(reply, "leased"), "copy is", "copies are").text,
            args_has(args, "interrupt") ? "interrupted" : "worked on");
    else if ((command->flags & COMMAND_SELECTS) && !mqd_get_int(reply, command->prints))
        query_say_if_absent(&conn, args->operands[0]);
    return STATUS_DONE;
}

static int run_reschedule(const struct args *args)
{
    if (!args_has(args, "delay") && !args_has(args, "at"))
        usage_error(args, "say when they are due: --delay D or --at TIME");
    return run_request(args);
}

static int run_upgrade(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    const struct mqd_event *reply = connection_ask(&conn, "upgrade");

    if (reply)
        output_sentence(STYLE_PLAIN, "mqd %s", event_text(reply, "version"));
    return STATUS_DONE;
}

static int run_has(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);

    connection_begin(&conn, "has");
    const struct mqd_event *reply = connection_call(&conn);
    connection_echo(&conn, reply);
    return mqd_get_bool(reply, "found") ? STATUS_DONE : STATUS_NO;
}

static int run_ping(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    const struct mqd_event *reply = connection_ask(&conn, "ping");

    if (reply)
        output_sentence(STYLE_PLAIN, "mqd %s, protocol %" PRId64, event_text(reply, "version"),
                        mqd_get_int(reply, "protocol"));
    return STATUS_DONE;
}

static int run_clock(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    const struct mqd_event *reply = connection_ask(&conn, "clock");

    if (reply)
        print_field(reply, "now");
    if (reply && output_is_terminal())
        say("that is %s", words_time(mqd_get_int(reply, "now"), "%F %T %Z").text);
    return STATUS_DONE;
}

static int run_quit(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);

    connection_ask(&conn, "quit");
    const struct mqd_event *event = connection_await(&conn, MQD_QUIT);
    if (!event)
        die(STATUS_TIMED_OUT, "timed out, and %s is still quitting; 'mqctl dump %s' says why",
            args->operands[0], args->operands[0]);
    if (!connection_echo(&conn, event))
        print_field(event, "dropped");
    return STATUS_DONE;
}

static int run_idle(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    const char *looper = args->operands[0];
    bool keep = args_has(args, "keep");

    connection_begin(&conn, "idle");
    mqd_add_bool(conn.mq, "now", !keep);
    connection_call(&conn);
    for (const struct mqd_event *event; (event = connection_await(&conn, MQD_IDLE));) {
        connection_echo(&conn, event);
        if (mqd_event_kind(event) == MQD_QUIT && !keep)
            die(STATUS_NO, "%s quit before it was idle", looper);
        if (mqd_event_kind(event) == MQD_QUIT || !keep)
            return STATUS_DONE;
        if (!conn.json)
            output_line(span_of(looper), '\n');
        if (now_ns() >= conn.deadline_ns)
            break;
    }
    if (!keep)
        say("timed out before %s was idle; 'mqctl dump %s' says why", looper, looper);
    return STATUS_TIMED_OUT;
}

/* Called before connecting, when the number of --fd can't yet be the connection's. */
static int open_watched(const struct args *args)
{
    if (!args_has(args, "pid") && !args_has(args, "fd"))
        usage_error(args, "say what to watch: --pid PID or --fd N");
    const char *name = args_has(args, "pid") ? "pid" : "fd";
    int number = (int)args_number(args, name, 0);
    int fd = args_has(args, "pid") ? pidfd_open(number, 0) : fcntl(number, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        die(STATUS_USAGE, "cannot watch --%s %d: %s", name, number, strerror(errno));
    return fd;
}

static int run_watch(const struct args *args)
{
    CLEANUP(buffer_deinit) struct buffer body = { 0 };
    int fd = open_watched(args);

    input_body(args, &body);
    CONNECTION conn = connection_open(args, 0);
    connection_begin(&conn, "watch");
    mqd_add_json(conn.mq, "events", "[\"input\"]");
    mqd_add_bool(conn.mq, "detach", true);
    connection_add_json(&conn, "body", &body);
    mqd_add_fd(conn.mq, fd);
    close(fd);
    connection_echo(&conn, connection_call(&conn));
    return STATUS_DONE;
}

static const struct option remove_options[] = {
    { "interrupt", VALUE_FLAG, .help = "also have workers end the jobs that are running" },
    { 0 },
};

const struct command command_remove = {
    .name = "remove",
    .usage = "PATTERN (--msg | --what | --tag | --key | --all)",
    .summary = "cancel pending messages",
    .about = "Prints how many were removed, retained values included. A job that is running\n"
             "is not retried, and goes on unless it is interrupted.",
    .examples = "mqctl remove mail/remind --key user7\n"
                "mqctl remove mail --all",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_SELECTS | COMMAND_MUST_SELECT,
    .options = remove_options,
    .run = run_request,
    .prints = "removed",
};

static const struct option reschedule_options[] = {
    { "delay", VALUE_DURATION, .help = "due after this long; a bare number is milliseconds",
      .excludes = "at", .bare_unit_ns = NS_PER_MS },
    { "at", VALUE_TIME, .help = "due at this time" },
    { 0 },
};

const struct command command_reschedule = {
    .name = "reschedule",
    .usage = "PATTERN SELECTOR... (--delay D | --at TIME)",
    .summary = "change when pending messages are due",
    .about = "Prints how many were moved. A job that waits for a retry is moved too, and of a\n"
             "repeat only the next occurrence.",
    .examples = "mqctl reschedule mail/remind --key user7 --at 18:00\n"
                "mqctl reschedule hooks --all --delay 0",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_SELECTS | COMMAND_MUST_SELECT,
    .options = reschedule_options,
    .run = run_reschedule,
    .prints = "moved",
};

const struct command command_has = {
    .name = "has",
    .usage = "PATTERN",
    .summary = "ask whether a message is pending",
    .about = "Prints nothing: exits 0 if one is, and 1 if none is.",
    .examples = "mqctl has mail/remind --key user7 && echo 'still to come'",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_SELECTS,
    .run = run_has,
};

static const struct option watch_options[] = {
    { "pid", VALUE_INTEGER, .help = "post when this process exits", .value = "PID", .min = 1,
      .max = INT32_MAX, .local = true },
    { "fd", VALUE_INTEGER, .help = "post when this descriptor is readable", .max = INT32_MAX,
      .excludes = "pid", .local = true },
    OPTION_AS,
    { 0 },
};

const struct command command_watch = {
    .name = "watch",
    .usage = "(--pid PID | --fd N) ADDRESS [BODY]",
    .summary = "post when a process exits or a descriptor is readable",
    .about = "Returns at once. The daemon does the waiting, and posts once.",
    .examples = "make & mqctl watch --pid $! builds/done 'make has ended'\n"
                "mqctl watch --fd 3 serial/input 3</dev/ttyUSB0",
    .operands = { OPERAND_ADDRESS, OPERAND_BODY },
    .options = watch_options,
    .run = run_watch,
};

static const struct option dead_options[] = {
    { "group", VALUE_TEXT, .help = "only this group's copies", .value = "NAME" },
    { 0 },
};

const struct command command_retry = {
    .name = "retry",
    .usage = "PATTERN",
    .summary = "give dead messages fresh attempts",
    .about = "Prints how many will be tried again.",
    .examples = "mqctl retry mail\n"
                "mqctl retry mail --msg 42",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_SELECTS,
    .options = dead_options,
    .run = run_request,
    .prints = "retried",
};

const struct command command_purge = {
    .name = "purge",
    .usage = "PATTERN (--msg | --what | --tag | --key | --all)",
    .summary = "delete dead messages",
    .about = "Prints how many were deleted.",
    .examples = "mqctl purge mail --all",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_SELECTS | COMMAND_MUST_SELECT,
    .options = dead_options,
    .run = run_request,
    .prints = "purged",
};

const struct command command_ungroup = {
    .name = "ungroup",
    .usage = "LOOPER GROUP",
    .summary = "delete a group and its backlog",
    .about = "A group collects messages, workers or not, until this ends it. Prints how many\n"
             "copies were dropped.",
    .examples = "mqctl ungroup mail 'mail/**'",
    .operands = { OPERAND_LOOPER, OPERAND_GROUP },
    .run = run_request,
    .prints = "dropped",
};

const struct command command_unbarrier = {
    .name = "unbarrier",
    .usage = "TOKEN",
    .summary = "lift a barrier",
    .about = "The token is what barrier printed; dump shows it too.",
    .examples = "mqctl unbarrier \"$token\"",
    .operands = { OPERAND_TOKEN },
    .run = run_request,
};

const struct command command_resume = {
    .name = "resume",
    .usage = "LOOPER",
    .summary = "end a pause",
    .about = "A pause that is held for a command ends only with that command.",
    .examples = "mqctl resume jobs",
    .operands = { OPERAND_LOOPER },
    .run = run_request,
};

static const struct option idle_options[] = {
    { "keep", VALUE_FLAG, .help = "go on, and print a line at each idle turn" },
    { "timeout", VALUE_DURATION, .help = "give up after this long, and exit 5", .local = true },
    { 0 },
};

const struct command command_idle = {
    .name = "idle",
    .usage = "LOOPER",
    .summary = "wait until a looper has nothing to do",
    .about = "A looper is idle when it has no barrier, nothing due and no job running.",
    .examples = "mqctl idle jobs --timeout 1h && poweroff\n"
                "mqctl idle ui --keep",
    .operands = { OPERAND_LOOPER },
    .options = idle_options,
    .run = run_idle,
};

const struct command command_create = {
    .name = "create",
    .usage = "LOOPER",
    .summary = "make a looper, or change its settings",
    .about = "Posting or subscribing makes a looper too; this is for its settings. Those\n"
             "that are not given stay as they are.",
    .examples = "mqctl create mail --durable --max-messages 10000\n"
                "mqctl create deploy --max-in-flight 1 --no-quit-allowed",
    .operands = { OPERAND_LOOPER },
    .rows = &looper_fields,
    .run = run_request,
};

static const struct option quit_options[] = {
    { "safe", VALUE_FLAG, .help = "first finish what is already due" },
    { "force", VALUE_FLAG, .help = "even if it has durable messages" },
    { "timeout", VALUE_DURATION, .help = "stop waiting after this long, and exit 5",
      .local = true },
    { 0 },
};

const struct command command_quit = {
    .name = "quit",
    .usage = "LOOPER",
    .summary = "end a looper, dropping its messages",
    .about = "Returns when the looper has exited, and prints how many messages were dropped.",
    .examples = "mqctl quit batch --safe",
    .operands = { OPERAND_LOOPER },
    .options = quit_options,
    .run = run_quit,
};

static const struct option ping_options[] = {
    { "timeout", VALUE_DURATION, .help = "give up after this long, and exit 5 (30s)",
      .local = true },
    { 0 },
};

const struct command command_ping = {
    .name = "ping",
    .summary = "check that the daemon answers",
    .about = "Prints its version and its protocol's.",
    .examples = "mqctl --user ping",
    .options = ping_options,
    .run = run_ping,
};

const struct command command_reload = {
    .name = "reload",
    .summary = "have the daemon reread its configuration",
    .about = "Returns when it is in force. After an error the old one stays.",
    .examples = "sudo mqctl reload",
    .run = run_request,
};

const struct command command_upgrade = {
    .name = "upgrade",
    .summary = "have the daemon run its new program, keeping its clients",
    .about = "The daemon executes the file that is now at the path it was started from, and\n"
             "this prints the new version. After a failure the old program goes on.",
    .examples = "sudo make install && sudo mqctl upgrade",
    .run = run_upgrade,
};

static const struct option clock_options[] = {
    { "advance", VALUE_DURATION, .help = "move time forward", .excludes = "set" },
    { "set", VALUE_TIME, .help = "step the wall clock alone" },
    { 0 },
};

const struct command command_clock = {
    .name = "clock",
    .usage = "[--advance D | --set TIME]",
    .summary = "read the daemon's clock, or move a manual one",
    .about = "Prints Unix milliseconds. Only the clock of 'mqd --clock manual' can be moved.",
    .examples = "mqctl clock --advance 24h",
    .options = clock_options,
    .run = run_clock,
};
