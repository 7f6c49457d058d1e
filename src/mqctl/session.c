#include "mqctl/session.h"

#include <errno.h>
#include <stdio.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/now.h"
#include "mqctl/moment.h"
#include "mqctl/signals.h"
#include "mqctl/unreachable.h"
#include "mqctl/value.h"

/* So that a flood of events can't starve signals, deadlines and the output. */
#define EVENTS_PER_TURN 1024

int64_t now_ns(void)
{
    return now_on(CLOCK_BOOTTIME);
}

char *session_socket(const struct args *args)
{
    const char *directory = getenv("XDG_RUNTIME_DIR");
    char *path;

    if (args->texts[OPT_SOCKET])
        return must(strdup(args->texts[OPT_SOCKET]));
    if (!args_has(args, OPT_USER))
        return must(strdup(mqd_default_socket()));
    if (!directory || !*directory)
        return NULL;
    return must(asprintf(&path, "%s/mqd.sock", directory) < 0 ? NULL : path);
}

/* Returns @path from the root, for the caller to free; or as it is, if that is too long to use. */
static char *from_root(const char *path)
{
    struct sockaddr_un address;
    char *full = address.sun_path;

    if (*path == '/' || !getcwd(full, sizeof(address.sun_path)))
        return must(strdup(path));
    const size_t used = strlen(full), room = sizeof(address.sun_path) - used;
    const bool fits = (size_t)snprintf(full + used, room, "/%s", path) < room;
    return must(strdup(fits ? full : path));
}

/* "18:00" is the next such time by the daemon's clock, which may be a manual one. */
static void resolve_time(struct session *session, enum option_id id)
{
    const char *text = session->args->texts[id];
    if (!text)
        return;
    const char *problem =
        moment_parse(span_of(text), session_clock(session) * NS_PER_MS, &session->time_ns);
    if (problem)
        usage_error(session->args, "--%s '%s': %s", options[id].name, text, problem);
}

struct session session_open(const struct args *args, unsigned flags)
{
    struct session session = {
        .args = args,
        .path = session_socket(args),
        .json = args_has(args, OPT_JSON),
        .reconnects = flags & MQD_RECONNECT,
        .deadline_ns = ns_add(now_ns(), args_number(args, OPT_TIMEOUT, NS_NEVER)),
    };

    if (!session.path)
        die(STATUS_UNREACHABLE, "--user needs $XDG_RUNTIME_DIR, which a login session sets; "
                                "set it, or name the socket with --socket");
    session.full_path = from_root(session.path);
    int r = mqd_open(&session.mq, session.path, flags);
    if (r < 0)
        die_unreachable(session.path, -r, args_has(args, OPT_USER) && !args_has(args, OPT_SOCKET));
    if (args_has(args, OPT_TIMEOUT))
        mqd_set_timeout(session.mq, MAX(args->numbers[OPT_TIMEOUT] / NS_PER_MS, SESSION_GRACE_MS));
    resolve_time(&session, OPT_AT);
    resolve_time(&session, OPT_SET);
    return session;
}

void session_close(struct session *session)
{
    mqd_close(session->mq);
    free(session->path);
    free(session->full_path);
}

static void add_option(struct session *session, enum option_id id)
{
    const struct option *option = &options[id];
    int64_t number = session->args->numbers[id];
    struct span choice;

    switch (option->kind) {
    case VALUE_FLAG:
    case VALUE_SWITCH:
        mqd_add_bool(session->mq, option->field, number);
        break;
    case VALUE_PATH:
    case VALUE_TEXT:
        mqd_add_text(session->mq, option->field, session->args->texts[id]);
        break;
    case VALUE_CHOICE:
        choice = value_choice(option, number);
        mqd_add_text_n(session->mq, option->field, choice.data, choice.size);
        break;
    case VALUE_INTEGER:
    case VALUE_SIZE:
        mqd_add_int(session->mq, option->field, number);
        break;
    case VALUE_DURATION:
    case VALUE_TIME:
        mqd_add_ns(session->mq, option->field,
                   option->kind == VALUE_TIME ? session->time_ns : number);
        break;
    }
}

void session_add_options(struct session *session)
{
    for (uint64_t rest = session->args->given; rest; rest &= rest - 1) {
        enum option_id id = (enum option_id)__builtin_ctzll(rest);
        if (options[id].field)
            add_option(session, id);
    }
}

void session_begin(struct session *session, const char *op)
{
    static const char *const fields[OPERAND_BODY + 1] = {
        [OPERAND_LOOPER] = "looper",
        [OPERAND_ADDRESS] = "to",
        [OPERAND_PATTERN] = "to",
        [OPERAND_GROUP] = "group",
    };
    const struct args *args = session->args;

    mqd_begin(session->mq, op);
    for (size_t i = 0; i < args->operand_count; i++) {
        enum operand_kind kind = args_operand_kind(args, i);
        if (kind == OPERAND_TOKEN)
            mqd_add_int(session->mq, "barrier", args->token);
        else if (fields[kind])
            mqd_add_text(session->mq, fields[kind], args->operands[i]);
    }
    session_add_options(session);
}

bool session_echo(const struct session *session, const struct mqd_event *event)
{
    if (session->json && mqd_event_kind(event) < MQD_DISCONNECTED)
        output_line(event_line(event), '\n');
    return session->json;
}

noreturn static void die_lost(const struct session *session, const char *detail)
{
    die(STATUS_UNREACHABLE, "lost the connection to the daemon at %s (%s); check its log",
        session->path, detail);
}

void session_fail(const struct session *session, const struct mqd_event *event)
{
    const char *error = event_text(event, "error"), *detail = event_text(event, "detail");

    if (mqd_event_kind(event) == MQD_DISCONNECTED || strcmp(error, "disconnected") == 0)
        die_lost(session, detail);
    session_echo(session, event);
    die(STATUS_REFUSED, "%s (%s)", detail, error);
}

void session_check(const struct session *session, int r, const struct mqd_event *reply)
{
    if (r == -EREMOTEIO && reply)
        session_fail(session, reply);
    if (r == -ETIMEDOUT)
        die(STATUS_TIMED_OUT, "the daemon at %s does not answer; it may yet carry the request out",
            session->path);
    if (r == -ECONNRESET || r == -ENOTCONN)
        die_lost(session, mqd_error_detail(session->mq));
    if (r < 0)
        die(r == -EREMOTEIO ? STATUS_REFUSED : STATUS_NO, "%s", mqd_error_detail(session->mq));
}

const struct mqd_event *session_call(struct session *session)
{
    const struct mqd_event *reply;

    output_flush();
    int r = mqd_call(session->mq, &reply);
    session_check(session, r, reply);
    return reply;
}

const struct mqd_event *session_ask(struct session *session, const char *op)
{
    session_begin(session, op);
    const struct mqd_event *reply = session_call(session);
    return session_echo(session, reply) ? NULL : reply;
}

bool session_ask_record(struct session *session, const char *op, struct record *reply)
{
    const struct mqd_event *event = session_ask(session, op);
    return event && record_parse(reply, event_line(event));
}

int64_t session_send(struct session *session)
{
    int64_t request = mqd_send(session->mq, 0);

    if (request < 0 && request != -ENOTCONN)
        die(STATUS_NO, "cannot send the request: %s", mqd_error_detail(session->mq));
    return MAX(request, 0);
}

int64_t session_clock(struct session *session)
{
    mqd_begin(session->mq, "clock");
    return mqd_get_int(session_call(session), "now");
}

const struct mqd_event *session_take(struct session *session)
{
    const struct mqd_event *event;

    if (session->taken++ >= EVENTS_PER_TURN)
        return NULL;
    int r = mqd_process(session->mq, &event);
    if (r == -ENOMEM)
        must(NULL);
    if (r <= 0 || session->silent)
        return r > 0 ? event : NULL;

    enum mqd_kind kind = mqd_event_kind(event);
    if (kind == MQD_DISCONNECTED && !session->reconnects)
        session_fail(session, event);
    if (kind == MQD_DISCONNECTED)
        say("disconnected (%s); reconnecting", event_text(event, "detail"));
    if (kind == MQD_RECONNECTED)
        say("reconnected");
    return event;
}

void session_wait(struct session *session, struct pollfd *fds, size_t count, int64_t until_ns)
{
    /* poll() stands still in suspend, so a long wait looks at the clock now and then. */
    int64_t left_ms = MIN(MAX(until_ns - now_ns(), 0) / NS_PER_MS + 1, 10000);

    output_before_poll(fds + 2);
    session->taken = 0;
    fds[0] = (struct pollfd){ mqd_fd(session->mq), (short)mqd_events(session->mq), 0 };
    fds[1] = (struct pollfd){ signals_fd(), POLLIN, 0 };
    if (fds[0].fd < 0)
        die(STATUS_NO, "cannot wait for the daemon: %s", strerror(-fds[0].fd));
    if (poll(fds, count, until_ns == NS_NEVER ? -1 : (int)left_ms) < 0 && errno != EINTR)
        die(STATUS_NO, "cannot wait for the daemon: %s", strerror(errno));
    output_after_poll(fds + 2);
}

const struct mqd_event *session_next(struct session *session)
{
    const struct mqd_event *event;
    struct pollfd fds[SESSION_FDS];

    while (!(event = session_take(session))) {
        if (now_ns() >= session->deadline_ns)
            return NULL;
        session_wait(session, fds, SESSION_FDS, session->deadline_ns);
        if (fds[1].revents && (session->signal = signals_take()))
            return NULL;
    }
    return event;
}

const struct mqd_event *session_await(struct session *session, enum mqd_kind kind)
{
    for (bool last_look = false;; last_look = true) {
        for (const struct mqd_event *event; (event = session_next(session));) {
            enum mqd_kind got = mqd_event_kind(event);
            if (got == kind || got == MQD_LIFTED || got == MQD_QUIT)
                return event;
        }
        if (last_look)
            return NULL;
        mqd_set_timeout(session->mq, SESSION_GRACE_MS);
        mqd_begin(session->mq, "sync");
        session_call(session);
    }
}

void request_groups(struct mqd *mq, struct span looper)
{
    mqd_begin(mq, "dump");
    mqd_add_text_n(mq, "looper", looper.data, looper.size);
    mqd_add_int(mq, "limit", options[OPT_LIMIT].max);
    mqd_add_int(mq, "msg", options[OPT_MSG].max);
}

const char *event_text(const struct mqd_event *event, const char *name)
{
    const char *text = mqd_get_text(event, name, NULL);
    return text ? text : "";
}

struct span event_line(const struct mqd_event *event)
{
    struct span line;

    line.data = mqd_event_line(event, &line.size);
    return line;
}

struct json_reader event_list(const struct mqd_event *event, const char *name)
{
    const char *list = mqd_get_json(event, name, NULL);
    return json_reader(span_of(list ? list : "[]"), JSON_DEPTH_MAX);
}

struct span event_body(const struct mqd_event *event, const char *name)
{
    struct span body = { 0 };

    body.data = mqd_get_text(event, name, &body.size);
    if (!body.data)
        body.data = mqd_get_json(event, name, &body.size);
    return body.data ? body : (struct span){ 0 };
}
