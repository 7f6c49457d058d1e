/* The commands that are one request, or one request and one event. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "mqctl/input.h"
#include "mqctl/session.h"
#include "mqctl/words.h"

static void print_field(const struct mqd_event *event, const char *name)
{
    printf("%" PRId64 "\n", mqd_get_int(event, name));
}

int run_request(const struct args *args)
{
    SESSION session = session_open(args, 0);
    const struct mqd_event *reply = session_ask(&session, args->command->name);

    if (reply && args->command->prints)
        print_field(reply, args->command->prints);
    return STATUS_DONE;
}

int run_remove(const struct args *args)
{
    SESSION session = session_open(args, 0);
    const struct mqd_event *reply = session_ask(&session, "remove");

    if (!reply)
        return STATUS_DONE;
    print_field(reply, "removed");
    int64_t leased = mqd_get_int(reply, "leased");
    if (leased)
        say("%s being worked on, and will not be retried",
            words_count(leased, "copy is", "copies are").text);
    return STATUS_DONE;
}

int run_has(const struct args *args)
{
    SESSION session = session_open(args, 0);

    session_begin(&session, "has");
    const struct mqd_event *reply = session_call(&session);
    session_echo(&session, reply);
    return mqd_get_bool(reply, "found") ? STATUS_DONE : STATUS_NO;
}

int run_ping(const struct args *args)
{
    SESSION session = session_open(args, 0);
    const struct mqd_event *reply = session_ask(&session, "ping");

    if (reply)
        output_sentence(STYLE_PLAIN, "mqd %s, protocol %" PRId64, event_text(reply, "version"),
                        mqd_get_int(reply, "protocol"));
    return STATUS_DONE;
}

int run_clock(const struct args *args)
{
    SESSION session = session_open(args, 0);
    const struct mqd_event *reply = session_ask(&session, "clock");

    if (reply)
        print_field(reply, "now");
    if (reply && output_is_terminal())
        say("that is %s", words_time(mqd_get_int(reply, "now"), "%F %T %Z").text);
    return STATUS_DONE;
}

int run_quit(const struct args *args)
{
    SESSION session = session_open(args, 0);

    session_ask(&session, "quit");
    const struct mqd_event *event = session_await(&session, MQD_QUIT);
    if (!event)
        die(STATUS_TIMED_OUT, "timed out, and %s is still quitting; 'mqctl dump %s' says why",
            args->operands[0], args->operands[0]);
    if (!session_echo(&session, event))
        print_field(event, "dropped");
    return STATUS_DONE;
}

int run_idle(const struct args *args)
{
    SESSION session = session_open(args, 0);
    const char *looper = args->operands[0];
    bool keep = args_has(args, OPT_KEEP);

    session_begin(&session, "idle");
    mqd_add_bool(session.mq, "now", !keep);
    session_call(&session);
    for (const struct mqd_event *event; (event = session_await(&session, MQD_IDLE));) {
        session_echo(&session, event);
        if (mqd_event_kind(event) == MQD_QUIT && !keep)
            die(STATUS_NO, "%s quit before it was idle", looper);
        if (mqd_event_kind(event) == MQD_QUIT || !keep)
            return STATUS_DONE;
        if (!session.json)
            output_line(span_of(looper), '\n');
        if (now_ns() >= session.deadline_ns)
            break;
    }
    if (!keep)
        say("timed out before %s was idle; 'mqctl dump %s' says why", looper, looper);
    return STATUS_TIMED_OUT;
}

/* Called before connecting, when the number of --fd can't yet be the connection's. */
static int open_watched(const struct args *args)
{
    if (!args_has(args, OPT_PID) && !args_has(args, OPT_FD))
        usage_error(args, "say what to watch: --pid PID or --fd N");
    enum option_id id = args_has(args, OPT_PID) ? OPT_PID : OPT_FD;
    int number = (int)args->numbers[id];
    int fd = id == OPT_PID ? pidfd_open(number, 0) : fcntl(number, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        die(STATUS_USAGE, "cannot watch --%s %d: %s", options[id].name, number, strerror(errno));
    return fd;
}

int run_watch(const struct args *args)
{
    CLEANUP(buffer_deinit) struct buffer body = { 0 };
    int fd = open_watched(args);

    input_body(args, &body);
    SESSION session = session_open(args, 0);
    session_begin(&session, "watch");
    mqd_add_json(session.mq, "events", "[\"input\"]");
    mqd_add_bool(session.mq, "detach", true);
    input_add_body(session.mq, "body", &body);
    mqd_add_fd(session.mq, fd);
    close(fd);
    session_echo(&session, session_call(&session));
    return STATUS_DONE;
}
