/* `mqctl announce`: retains "up" while a command runs. "down" is the connection's last will, so it
 * follows however mqctl ends. */
#include "mqctl/daemon/wrapper.h"

/* All share one key. So "up" replaces a "down" that is still delayed, and the will of the next
 * announcer of the address replaces that of this one. */
static void begin_post(struct connection *conn, const char *body)
{
    connection_begin(conn, "post");
    mqd_add_text(conn->mq, "key", "announce");
    mqd_add_bool(conn->mq, "retain", true);
    mqd_add_text(conn->mq, "body", body);
}

static void begin_will(struct connection *conn)
{
    begin_post(conn, "down");
    mqd_add_text(conn->mq, "on_close", "post");
    mqd_add_ns(conn->mq, "delay", args_number(conn->args, "delay", 0));
}

struct announcer {
    struct connection *conn;
    int64_t will; /* the request that awaits its reply, or 0 */
};

/* "up" waits for the will, since without that it would outlast the command. */
static void on_event(void *context, const struct mqd_event *event)
{
    struct announcer *announcer = context;
    struct connection *conn = announcer->conn;

    if (mqd_event_kind(event) == MQD_RECONNECTED) {
        begin_will(conn);
        announcer->will = connection_send(conn);
    } else if (mqd_event_kind(event) != MQD_REPLY || event_is_cut_off(event)) {
        return;
    } else if (!mqd_get_bool(event, "ok")) {
        say("cannot announce it again: %s", event_text(event, "detail"));
    } else if (mqd_event_request(event) == announcer->will) {
        begin_post(conn, "up");
        connection_send(conn);
    }
}

static int run_announce(const struct args *args)
{
    wrapper_prepare(args);
    CONNECTION conn = connection_open(args, MQD_RECONNECT);

    begin_will(&conn);
    connection_call(&conn);
    begin_post(&conn, "up");
    connection_call(&conn);
    return wrapper_exit_status(wrapper_run(&(struct wrapper){
        &conn, on_event, &(struct announcer){ .conn = &conn }, .is_service = true }));
}

static const struct option announce_options[] = {
    { "delay", VALUE_DURATION, .help = "say \"down\" only if it is not up again within this long",
      .bare_unit_ns = NS_PER_MS, .local = true },
    { 0 },
};

const struct command command_announce = {
    .name = "announce",
    .usage = "ADDRESS -- CMD...",
    .summary = "retain \"up\" while a command runs, and \"down\" after it",
    .about = "The daemon itself posts \"down\", so that comes even if mqctl is killed. It says\n"
             "\"up\" again after a restart of the daemon, and exits as CMD did.",
    .examples = "mqctl announce up/camera -- ./camera\n"
                "mqctl announce up/web --delay 5s -- ./serve",
    .operands = { OPERAND_ADDRESS },
    .flags = COMMAND_MAY_RUN | COMMAND_MUST_RUN,
    .options = announce_options,
    .run = run_announce,
};
