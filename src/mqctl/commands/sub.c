/* `sub`, which takes messages and prints them, and `get`, which prints retained values alike. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/address.h"
#include "mqctl/daemon/query.h"
#include "mqctl/run/signals.h"
#include "mqctl/text/body.h"
#include "mqctl/text/words.h"

/* How long after a signal the messages already on their way may take to be printed. */
#define DRAIN_SECONDS 2

struct subscriber {
    struct connection *conn;
    int64_t *requests; /* for each pattern; 0 once it has ended */
    size_t live;
    int64_t remaining, last_msg, last_request;
    int status;
};

static void print_message(const struct args *args, const char *to, struct span body)
{
    bool verbose = args_has(args, "verbose");

    if (verbose || (!body.data && output_is_terminal())) {
        output_styled(STYLE_DIM, span_of(to));
        output_text(body.data ? SPAN(" ") : SPAN(""));
    }
    output_line(body.data ? body : SPAN(""), args_has(args, "null") ? '\0' : '\n');
}

static void on_message(struct subscriber *subscriber, const struct mqd_event *message)
{
    int64_t msg = mqd_get_int(message, "msg"), request = mqd_event_request(message);
    /* Patterns that overlap bring a copy each, one after the other. */
    bool again = msg == subscriber->last_msg && request != subscriber->last_request;

    subscriber->last_msg = msg;
    subscriber->last_request = request;
    subscriber->remaining--;
    if (!connection_echo(subscriber->conn, message) && !again)
        print_message(subscriber->conn->args, event_text(message, "to"),
                      event_body(message, "body"));
}

static void on_quit(struct subscriber *subscriber, struct span looper)
{
    const struct args *args = subscriber->conn->args;

    for (size_t i = 0; i < args->operand_count; i++) {
        if (subscriber->requests[i] &&
            span_equal(address_looper(span_of(args->operands[i])), looper)) {
            subscriber->requests[i] = 0;
            subscriber->live--;
        }
    }
}

static void on_event(struct subscriber *subscriber, const struct mqd_event *event)
{
    enum mqd_kind kind = mqd_event_kind(event);

    if (kind == MQD_MESSAGE) {
        on_message(subscriber, event);
        return;
    }
    bool refused = *event_text(event, "error") && !event_is_cut_off(event) && !subscriber->status;
    if (kind != MQD_REPLY || refused)
        connection_echo(subscriber->conn, event);
    if (refused) {
        event_say_refusal(event);
        subscriber->status = STATUS_REFUSED;
    } else if (kind == MQD_GAP) {
        say("missed %s by falling behind another subscriber",
            words_count(mqd_get_int(event, "missed"), "message", "messages").text);
    } else if (kind == MQD_QUIT) {
        on_quit(subscriber, span_of(event_text(event, "looper")));
    } else if (kind == MQD_DISCONNECTED) {
        subscriber->last_msg = 0;
    }
}

/* The requests go out together, so that the topics of one looper keep their order. */
static void subscribe(struct subscriber *subscriber)
{
    struct connection *conn = subscriber->conn;

    for (size_t i = 0; i < subscriber->live; i++) {
        mqd_begin(conn->mq, "subscribe");
        mqd_add_text(conn->mq, "to", conn->args->operands[i]);
        connection_add_options(conn);
        subscriber->requests[i] = connection_send(conn);
    }
    mqd_begin(conn->mq, "ping");
    connection_call(conn);
}

/* What the daemon has sent is consumed, so it is printed before leaving. */
static void drain(struct subscriber *subscriber)
{
    struct connection *conn = subscriber->conn;
    const struct mqd_event *event;

    mqd_set_timeout(conn->mq, CONNECTION_GRACE_MS);
    for (size_t i = 0; i < conn->args->operand_count; i++)
        if (subscriber->requests[i] && mqd_unsubscribe(conn->mq, subscriber->requests[i]) < 0)
            subscriber->requests[i] = 0;
    while (mqd_process(conn->mq, &event) > 0)
        on_event(subscriber, event);
}

static int run_sub(const struct args *args)
{
    if (args_has(args, "count") && args->operand_count > 1)
        usage_error(args, "--count needs a single pattern");

    CONNECTION conn = connection_open(args, MQD_RECONNECT);
    CLEANUP(freep) int64_t *requests = must(calloc(args->operand_count, sizeof(*requests)));
    struct subscriber subscriber = {
        .conn = &conn,
        .requests = requests,
        .live = args->operand_count,
        .remaining = args_number(args, "count", INT64_MAX),
    };
    const struct mqd_event *event;

    signals_catch((const int[]){ SIGINT, SIGTERM, SIGHUP, 0 });
    signals_insist(DRAIN_SECONDS);
    subscribe(&subscriber);
    while (subscriber.live && subscriber.remaining && !subscriber.status &&
           (event = connection_next(&conn)))
        on_event(&subscriber, event);
    if (subscriber.live && subscriber.remaining)
        drain(&subscriber);
    if (conn.signal)
        die_of_signal(conn.signal);
    if (subscriber.status || !subscriber.live || !subscriber.remaining)
        return subscriber.status;
    if (args_has(args, "count"))
        say("timed out with %s still to come",
            words_count(subscriber.remaining, "message", "messages").text);
    return STATUS_TIMED_OUT;
}

static void print_value(const struct args *args, const struct record *value)
{
    CLEANUP(buffer_deinit) struct buffer scratch = { 0 };
    const struct json_value *body = record_value(value, "body");

    print_message(args, record_text(value, "to"),
                  body ? body_text(body, &scratch) : (struct span){ 0 });
}

static int run_get(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    int status = STATUS_NO;
    int64_t from = 0;

    do {
        connection_begin(&conn, "get");
        const struct mqd_event *page = query_page(&conn, LIMIT_PAGE, &from, NULL);

        connection_echo(&conn, page);
        RECORD_FOR_EACH(value, event_list(page, "values")) {
            status = STATUS_DONE;
            if (!conn.json)
                print_value(args, value);
        }
    } while (from);
    if (status == STATUS_NO && output_is_terminal() &&
        !query_say_if_absent(&conn, args->operands[0]))
        say("no current value matches; only a post with --retain leaves one");
    return status;
}

#define LINE_OPTIONS                                                                      \
    { "verbose", VALUE_FLAG, .help = "put the address before each body", .local = true }, \
    {                                                                                     \
        "null", VALUE_FLAG, .help = "end each with NUL, not a newline", .local = true     \
    }

static const struct option sub_options[] = {
    { "count", VALUE_INTEGER, .help = "take exactly N messages; needs a single pattern", .min = 1,
      .max = ID_MAX },
    { "timeout", VALUE_DURATION, .help = "end the run after this long, and exit 5", .local = true },
    { "retained", VALUE_SWITCH, .help = "begin with the retained values (yes)" },
    LINE_OPTIONS,
    { 0 },
};

const struct command command_sub = {
    .name = "sub",
    .usage = "PATTERN...",
    .summary = "take messages and print their bodies",
    .about = "Consumes what it prints; to look without taking, use monitor or dump. It rides\n"
             "through restarts of the daemon, and exits 0 when its loopers quit.",
    .examples = "mqctl sub queue\n"
                "mqctl sub --verbose 'sensors/*/temperature' 'alerts/**'\n"
                "mqctl sub queue/topic --count 1 --timeout 5s",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_OPERAND_REPEATS,
    .options = sub_options,
    .run = run_sub,
};

static const struct option get_options[] = { LINE_OPTIONS, { 0 } };

const struct command command_get = {
    .name = "get",
    .usage = "PATTERN",
    .summary = "print the retained values",
    .about = "Prints the latest body that was posted with --retain to each address, and exits\n"
             "1 if there is none. It consumes nothing.",
    .examples = "mqctl get power/battery\n"
                "mqctl get --verbose 'up/*'",
    .operands = { OPERAND_PATTERN },
    .options = get_options,
    .run = run_get,
};
