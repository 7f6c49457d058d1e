#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/address.h"
#include "mqctl/session.h"
#include "mqctl/signals.h"
#include "mqctl/words.h"

/* How long after a signal the messages already on their way may take to be printed. */
#define DRAIN_SECONDS 2

struct subscriber {
    struct session *session;
    int64_t *requests; /* for each pattern; 0 once it has ended */
    size_t live;
    int64_t remaining, last_msg, last_request;
    int status;
};

static void print_message(const struct args *args, const struct mqd_event *message)
{
    struct span body = event_body(message, "body");
    bool verbose = args_has(args, OPT_VERBOSE);

    if (verbose || (!body.data && output_is_terminal())) {
        output_styled(STYLE_DIM, span_of(event_text(message, "to")));
        output_text(body.data ? SPAN(" ") : SPAN(""));
    }
    output_line(body.data ? body : SPAN(""), args_has(args, OPT_NULL) ? '\0' : '\n');
}

static void on_message(struct subscriber *subscriber, const struct mqd_event *message)
{
    int64_t msg = mqd_get_int(message, "msg"), request = mqd_event_request(message);
    /* Patterns that overlap bring a copy each, one after the other. */
    bool again = msg == subscriber->last_msg && request != subscriber->last_request;

    subscriber->last_msg = msg;
    subscriber->last_request = request;
    subscriber->remaining--;
    if (!session_echo(subscriber->session, message) && !again)
        print_message(subscriber->session->args, message);
}

static void on_quit(struct subscriber *subscriber, struct span looper)
{
    const struct args *args = subscriber->session->args;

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
    const char *error = event_text(event, "error");
    bool refused = *error && strcmp(error, "disconnected") != 0 && !subscriber->status;
    if (kind != MQD_REPLY || refused)
        session_echo(subscriber->session, event);
    if (refused) {
        say("%s (%s)", event_text(event, "detail"), error);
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
    struct session *session = subscriber->session;

    for (size_t i = 0; i < subscriber->live; i++) {
        mqd_begin(session->mq, "subscribe");
        mqd_add_text(session->mq, "to", session->args->operands[i]);
        session_add_options(session);
        subscriber->requests[i] = session_send(session);
    }
    mqd_begin(session->mq, "ping");
    session_call(session);
}

/* What the daemon has sent is consumed, so it is printed before leaving. */
static void drain(struct subscriber *subscriber)
{
    struct session *session = subscriber->session;
    const struct mqd_event *event;

    mqd_set_timeout(session->mq, SESSION_GRACE_MS);
    for (size_t i = 0; i < session->args->operand_count; i++)
        if (subscriber->requests[i] && mqd_unsubscribe(session->mq, subscriber->requests[i]) < 0)
            subscriber->requests[i] = 0;
    while (mqd_process(session->mq, &event) > 0)
        on_event(subscriber, event);
}

int run_sub(const struct args *args)
{
    if (args_has(args, OPT_COUNT) && args->operand_count > 1)
        usage_error(args, "--count needs a single pattern");

    SESSION session = session_open(args, MQD_RECONNECT);
    CLEANUP(freep) int64_t *requests = must(calloc(args->operand_count, sizeof(*requests)));
    struct subscriber subscriber = {
        .session = &session,
        .requests = requests,
        .live = args->operand_count,
        .remaining = args_number(args, OPT_COUNT, INT64_MAX),
    };
    const struct mqd_event *event;

    signals_catch((const int[]){ SIGINT, SIGTERM, SIGHUP, 0 });
    signals_insist(DRAIN_SECONDS);
    subscribe(&subscriber);
    while (subscriber.live && subscriber.remaining && !subscriber.status &&
           (event = session_next(&session)))
        on_event(&subscriber, event);
    if (subscriber.live && subscriber.remaining)
        drain(&subscriber);
    if (session.signal)
        die_of_signal(session.signal);
    if (subscriber.status || !subscriber.live || !subscriber.remaining)
        return subscriber.status;
    if (args_has(args, OPT_COUNT))
        say("timed out with %s still to come",
            words_count(subscriber.remaining, "message", "messages").text);
    return STATUS_TIMED_OUT;
}
