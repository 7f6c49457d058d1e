#include "mqctl/daemon/connection.h"

#include <errno.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/now.h"
#include "mqctl/daemon/unreachable.h"
#include "mqctl/run/signals.h"
#include "mqctl/text/times.h"
#include "mqctl/text/words.h"

/* So that a flood of events can't starve signals, deadlines and the output. */
#define EVENTS_PER_TURN 1024

int64_t now_ns(void)
{
    return now_on(CLOCK_BOOTTIME);
}

char *connection_socket(const struct args *args)
{
    const char *directory = getenv("XDG_RUNTIME_DIR");

    if (args_text(args, "socket"))
        return must(strdup(args_text(args, "socket")));
    if (!args_has(args, "user"))
        return must(strdup(mqd_default_socket()));
    return directory && *directory ? must_printf("%s/mqd.sock", directory) : NULL;
}

/* For the commands that mqctl runs. They may change directory, so they get the whole path, unless
 * that is too long for a socket. */
static void export_socket(const char *path)
{
    CLEANUP(freep) char *directory = *path == '/' ? NULL : getcwd(NULL, 0);
    CLEANUP(freep) char *whole = directory ? must_printf("%s/%s", directory, path) : NULL;
    const bool fits = whole && strlen(whole) < sizeof((struct sockaddr_un){ 0 }.sun_path);

    if (setenv("MQD_SOCKET", fits ? whole : path, 1) < 0)
        must(NULL);
}

/* "18:00" is the next such time by the daemon's clock, which may be a manual one. */
static void resolve_time(struct connection *conn, struct given *given)
{
    const char *problem =
        time_parse(span_of(given->text), connection_clock(conn) * NS_PER_MS, &given->number);

    if (problem)
        usage_error(conn->args, "--%s '%s': %s", given->option->name, given->text, problem);
}

struct connection connection_open(const struct args *args, unsigned flags)
{
    struct connection conn = {
        .args = args,
        .path = connection_socket(args),
        .json = args_has(args, "json"),
        .reconnects = flags & MQD_RECONNECT,
        .deadline_ns = ns_add(now_ns(), args_number(args, "timeout", NS_NEVER)),
    };

    if (!conn.path)
        die(STATUS_UNREACHABLE, "--user needs $XDG_RUNTIME_DIR, which a login session sets; "
                                "set it, or name the socket with --socket");
    export_socket(conn.path);
    int r = mqd_open(&conn.mq, conn.path, flags);
    if (r < 0)
        die_unreachable(conn.path, -r, args_has(args, "user") && !args_has(args, "socket"));
    if (args_has(args, "timeout"))
        mqd_set_timeout(conn.mq,
                        MAX(args_number(args, "timeout", 0) / NS_PER_MS, CONNECTION_GRACE_MS));
    for (size_t i = 0; i < args->given_count; i++)
        if (args->given[i].option->kind == VALUE_TIME)
            resolve_time(&conn, &args->given[i]);
    return conn;
}

void connection_close(struct connection *conn)
{
    mqd_close(conn->mq);
    free(conn->path);
}

void connection_drop(struct connection *conn)
{
    mqd_close(conn->mq);
    conn->mq = NULL;
}

static void add_rate(struct mqd *mq, const char *field, const char *text)
{
    int64_t rate, per_ns = 0;

    rate_parse(span_of(text), &rate, &per_ns);
    mqd_add_int(mq, field, rate);
    if (per_ns)
        mqd_add_ns(mq, "per", per_ns);
}

static void add_option(struct mqd *mq, const struct given *given)
{
    char room[OPTION_NAME_MAX + 1];
    const char *field = option_field(given->option, room);
    struct span choice;

    if (!field)
        return;
    switch (given->option->kind) {
    case VALUE_FLAG:
    case VALUE_SWITCH:
        mqd_add_bool(mq, field, given->number);
        break;
    case VALUE_PATH:
    case VALUE_TEXT:
        mqd_add_text(mq, field, given->text);
        break;
    case VALUE_CHOICE:
        choice = option_choice(given->option, given->number);
        mqd_add_text_n(mq, field, choice.data, choice.size);
        break;
    case VALUE_INTEGER:
    case VALUE_SIZE:
        mqd_add_int(mq, field, given->number);
        break;
    case VALUE_RATE:
        add_rate(mq, field, given->text);
        break;
    case VALUE_SHARE:
        mqd_add_json(mq, field, words("%g", (double)given->number / SHARE_WHOLE).text);
        break;
    case VALUE_DURATION:
    case VALUE_TIME:
        mqd_add_ns(mq, field, given->number);
        break;
    }
}

void connection_add_options(struct connection *conn)
{
    for (size_t i = 0; i < conn->args->given_count; i++)
        add_option(conn->mq, &conn->args->given[i]);
}

void connection_add_json(struct connection *conn, const char *name, const struct buffer *json)
{
    struct span text = must_span(json);

    if (text.size)
        mqd_add_json_n(conn->mq, name, text.data, text.size);
}

void connection_begin(struct connection *conn, const char *op)
{
    static const char *const fields[OPERAND_BODY + 1] = {
        [OPERAND_LOOPER] = "looper",
        [OPERAND_ADDRESS] = "to",
        [OPERAND_PATTERN] = "to",
        [OPERAND_GROUP] = "group",
    };
    const struct args *args = conn->args;

    mqd_begin(conn->mq, op);
    for (size_t i = 0; i < args->operand_count; i++) {
        enum operand_kind kind = args_operand_kind(args, i);
        if (kind == OPERAND_TOKEN)
            mqd_add_int(conn->mq, "barrier", args->token);
        else if (fields[kind])
            mqd_add_text(conn->mq, fields[kind], args->operands[i]);
    }
    connection_add_options(conn);
}

bool connection_echo(const struct connection *conn, const struct mqd_event *event)
{
    if (conn->json && mqd_event_kind(event) < MQD_DISCONNECTED)
        output_line(event_line(event), '\n');
    return conn->json;
}

void connection_say_lost(const struct connection *conn, const char *detail)
{
    say("lost the connection to the daemon at %s (%s); check its log", conn->path, detail);
}

noreturn static void die_lost(const struct connection *conn, const char *detail)
{
    connection_say_lost(conn, detail);
    exit(STATUS_UNREACHABLE);
}

void connection_fail(const struct connection *conn, const struct mqd_event *event)
{
    const char *detail = event_text(event, "detail");

    if (mqd_event_kind(event) == MQD_DISCONNECTED || event_is_cut_off(event))
        die_lost(conn, detail);
    connection_echo(conn, event);
    die(STATUS_REFUSED, "%s (%s)", detail, event_text(event, "error"));
}

/* A package's upgrade may leave the old daemon running, which does not know what is new. */
noreturn static void die_not_understood(const struct connection *conn,
                                        const struct mqd_event *refusal)
{
    const struct mqd_event *pong;

    connection_echo(conn, refusal);
    event_say_refusal(refusal);
    mqd_begin(conn->mq, "ping");
    if (mqd_call(conn->mq, &pong) >= 0 && strverscmp(event_text(pong, "version"), MQD_VERSION) < 0)
        say("the daemon is mqd %s, and this is mqctl " MQD_VERSION
            "; if the newer mqd is installed, restart the daemon",
            event_text(pong, "version"));
    exit(STATUS_REFUSED);
}

void connection_check(const struct connection *conn, int r, const struct mqd_event *reply)
{
    if (r == -EREMOTEIO && reply) {
        if (event_is(reply, "error", "unknown_op") || event_is(reply, "error", "bad_request"))
            die_not_understood(conn, reply);
        connection_fail(conn, reply);
    }
    if (r == -ETIMEDOUT)
        die(STATUS_TIMED_OUT, "the daemon at %s does not answer; it may yet carry the request out",
            conn->path);
    if (r == -ECONNRESET || r == -ENOTCONN)
        die_lost(conn, mqd_error_detail(conn->mq));
    if (r < 0)
        die(r == -EREMOTEIO ? STATUS_REFUSED : STATUS_NO, "%s", mqd_error_detail(conn->mq));
}

const struct mqd_event *connection_call_unless(struct connection *conn, const char *excused)
{
    const struct mqd_event *reply;

    output_flush();
    int r = mqd_call(conn->mq, &reply);
    if (r == -EREMOTEIO && excused && strcmp(mqd_error_code(conn->mq), excused) == 0)
        return NULL;
    connection_check(conn, r, reply);
    return reply;
}

const struct mqd_event *connection_call(struct connection *conn)
{
    return connection_call_unless(conn, NULL);
}

const struct mqd_event *connection_ask(struct connection *conn, const char *op)
{
    connection_begin(conn, op);
    const struct mqd_event *reply = connection_call(conn);
    return connection_echo(conn, reply) ? NULL : reply;
}

int64_t connection_send(struct connection *conn)
{
    int64_t request = mqd_send(conn->mq, 0);

    if (request < 0 && request != -ENOTCONN)
        die(STATUS_NO, "cannot send the request: %s", mqd_error_detail(conn->mq));
    return MAX(request, 0);
}

int64_t connection_clock(struct connection *conn)
{
    mqd_begin(conn->mq, "clock");
    return mqd_get_int(connection_call(conn), "now");
}

const struct mqd_event *connection_take(struct connection *conn)
{
    const struct mqd_event *event;

    if (conn->taken++ >= EVENTS_PER_TURN)
        return NULL;
    int r = mqd_process(conn->mq, &event);
    if (r == -ENOMEM)
        must(NULL);
    if (r <= 0 || conn->silent)
        return r > 0 ? event : NULL;

    enum mqd_kind kind = mqd_event_kind(event);
    if (kind == MQD_DISCONNECTED && !conn->reconnects)
        connection_fail(conn, event);
    if (kind == MQD_DISCONNECTED)
        say("disconnected (%s); reconnecting", event_text(event, "detail"));
    if (kind == MQD_RECONNECTED)
        say("reconnected");
    return event;
}

void connection_wait(struct connection *conn, struct pollfd *fds, size_t count, int64_t until_ns)
{
    /* poll() stands still in suspend, so a long wait looks at the clock now and then. */
    int64_t left_ms = MIN(MAX(until_ns - now_ns(), 0) / NS_PER_MS + 1, 10000);

    output_before_poll(fds + 2);
    conn->taken = 0;
    fds[0] = conn->mq ? (struct pollfd){ mqd_fd(conn->mq), (short)mqd_events(conn->mq), 0 }
                      : (struct pollfd){ .fd = -1 };
    fds[1] = (struct pollfd){ signals_fd(), POLLIN, 0 };
    if (conn->mq && fds[0].fd < 0)
        die(STATUS_NO, "cannot wait for the daemon: %s", strerror(-fds[0].fd));
    if (poll(fds, count, until_ns == NS_NEVER ? -1 : (int)left_ms) < 0 && errno != EINTR)
        die(STATUS_NO, "cannot wait for the daemon: %s", strerror(errno));
    output_after_poll(fds + 2);
}

const struct mqd_event *connection_next(struct connection *conn)
{
    const struct mqd_event *event;
    struct pollfd fds[CONNECTION_FDS];

    while (!(event = connection_take(conn))) {
        if (now_ns() >= conn->deadline_ns)
            return NULL;
        connection_wait(conn, fds, CONNECTION_FDS, conn->deadline_ns);
        if (fds[1].revents && (conn->signal = signals_take()))
            return NULL;
    }
    return event;
}

const struct mqd_event *connection_await(struct connection *conn, enum mqd_kind kind)
{
    for (bool last_look = false;; last_look = true) {
        for (const struct mqd_event *event; (event = connection_next(conn));) {
            enum mqd_kind got = mqd_event_kind(event);
            if (got == kind || got == MQD_LIFTED || got == MQD_QUIT)
                return event;
        }
        if (last_look)
            return NULL;
        mqd_set_timeout(conn->mq, CONNECTION_GRACE_MS);
        mqd_begin(conn->mq, "sync");
        connection_call(conn);
    }
}
