#include "bridge/import.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "bridge/arrival.h"
#include "bridge/envelope.h"
#include "bridge/stream.h"
#include "bridge/subject.h"

/* A request is lost without a word when the consumer's leader dies, so none waits for long. */
#define PULL_EXPIRY_NS (3 * NS_PER_SEC)
#define PULL_PATIENCE_NS (PULL_EXPIRY_NS + 2 * NS_PER_SEC)
/* What one request may bring, or more if the server allows single messages near that size. */
#define PULL_BYTES (INT64_C(16) << 20)
/* A backoff this long means that the relay has failed three times in a row. */
#define STUCK_NS (200 * NS_PER_MS)

struct import {
    struct relay relay;
    char consumer[sizeof("share--0123456789abcdef") + OPTIONS_NAME_MAX];
    size_t held;
    struct list posting, working; /* of arrivals, oldest first: before and after mqd's reply */
    uint64_t pull;                /* the token of the latest request */
    size_t wanted;                /* how many messages that may still bring */
    int64_t pull_deadline_ns;
    struct consumer_limits limits;
    int64_t keep_alive_ns;
};

static struct import *import_of(const struct relay *relay)
{
    return CONTAINER_OF(relay, struct import, relay);
}

static void import_init(struct relay *relay)
{
    struct import *import = import_of(relay);
    const char *share = relay->options->share;
    const struct rule *rule = relay->rule;

    /* A consumer has one filter. The machines of a share may each post into another looper. */
    uint64_t seed = share ? 0 : XXH64(rule->looper, strlen(rule->looper), 0);
    snprintf(import->consumer, sizeof(import->consumer), "%s-%s-%016" PRIx64,
             share ? "share" : "all", share ? share : relay->machine,
             (uint64_t)XXH64(rule->pattern, strlen(rule->pattern), seed));
    list_init(&import->posting);
    list_init(&import->working);
}

static void finish(struct import *import, struct arrival *arrival, const char *verdict)
{
    if (verdict)
        arrival_answer(&import->relay, arrival->reply, verdict);
    list_unlink(&arrival->link);
    import->held--;
    free(arrival);
}

static void set_aside(struct import *import, struct arrival *arrival, const char *reason,
                      struct span payload)
{
    bool answered = arrival_record(&import->relay, arrival, reason, payload);

    finish(import, arrival, answered ? VERDICT_NEVER : VERDICT_AGAIN);
}

/* Without the connection no reply or outcome will come, so the stream gets every message back. */
static void import_detach(struct relay *relay)
{
    struct import *import = import_of(relay);

    list_splice(&import->working, &import->posting);
    LIST_FOR_EACH_SAFE(arrival, &import->working, struct arrival, link)
        finish(import, arrival, VERDICT_AGAIN);
}

static int import_start(struct relay *relay, struct problem *problem)
{
    struct import *import = import_of(relay);
    int64_t known = import->limits.unanswered;

    import->keep_alive_ns = 0;
    int r = stream_ensure_consumer(&relay->hub, relay->options, relay->rule, import->consumer,
                                   &import->limits, problem);
    int64_t most = import->limits.unanswered;
    if (r == 0 && most != known &&
        most < (relay->options->share ? INT32_MAX : (int64_t)relay->window))
        relay_log(relay,
                  "NATS lets the consumer %s have only %" PRId64 " messages under way, over "
                  "all machines (max_ack_pending)",
                  import->consumer, most);
    return r;
}

/* Only pulling stops. Verdicts on what is held wait in libnats for the connection to come back. */
static void import_halt(struct relay *relay)
{
    import_of(relay)->wanted = 0;
}

static int post(struct import *import, struct arrival *arrival, natsMsg *msg,
                struct problem *problem)
{
    struct relay *relay = &import->relay;
    const char *cause =
        subject_to_address(arrival->to, span_of(arrival->subject), span_of(relay->rule->looper));

    if (cause)
        return problem_set(problem, -EBADMSG, "its subject is no address: %s", cause);
    mqd_begin(relay->mq, "post");
    mqd_add_text(relay->mq, "to", arrival->to);
    if (relay->options->share)
        mqd_add_bool(relay->mq, "notify", true);
    else if (!relay->options->in_memory)
        mqd_add_bool(relay->mq, "durable", true);
    int r = envelope_unpack(relay->mq, msg, relay->options->share, problem);
    if (r < 0)
        return r;
    arrival->request = relay_send(relay, 0);
    if (arrival->request < 0)
        return problem_set(problem, -EIO, "cannot post: %s", mqd_error_detail(relay->mq));
    return 0;
}

static bool holds(struct list *arrivals, uint64_t seq)
{
    LIST_FOR_EACH(arrival, arrivals, struct arrival, link)
        if (arrival->seq == seq)
            return true;
    return false;
}

static void take_delivery(struct import *import, struct arrival *arrival, natsMsg *msg)
{
    struct relay *relay = &import->relay;
    bool again = arrival->redelivered &&
                 (holds(&import->working, arrival->seq) || holds(&import->posting, arrival->seq));
    struct problem problem;

    import->wanted -= import->wanted > 0;
    import->pull_deadline_ns = relay->now_ns + PULL_PATIENCE_NS;
    import->held++;
    if (again) {
        finish(import, arrival, NULL); /* the verdict on the first delivery counts for this one */
        return;
    }
    /* A request that was given up on may bring messages after all. */
    if (!relay->running || relay->stop_ns || import->held > relay->window) {
        finish(import, arrival, VERDICT_AGAIN);
        return;
    }

    list_append(&import->posting, &arrival->link);
    int r = post(import, arrival, msg, &problem);
    if (r == -EBADMSG) {
        set_aside(import, arrival, problem.text, hub_payload_of(msg));
    } else if (r < 0) {
        finish(import, arrival, VERDICT_AGAIN);
        relay_fail(relay, "%s", problem.text);
    }
}

static struct span header_of(natsMsg *msg, const char *name)
{
    const char *value = NULL;

    natsMsgHeader_Get(msg, name, &value);
    return span_of(value);
}

/* Takes the end of a request. In a cluster it can overtake the messages, which wait for a quorum;
 * so only those that it counts as unsent are no longer expected. */
static void take_status(struct import *import, natsMsg *msg)
{
    struct span description = header_of(msg, "Description");
    const char *unsent = header_of(msg, "Nats-Pending-Messages").data;

    if (span_equal(description, SPAN("Batch Completed")))
        return;
    if (!span_equal(header_of(msg, "Status"), SPAN("408")) &&
        !span_equal(description, SPAN("Message Size Exceeds MaxBytes"))) {
        relay_fail(&import->relay, "cannot pull: %s",
                   description.data ? description.data : "the consumer does not answer");
        return;
    }
    import->wanted -= unsent ? MIN(strtoul(unsent, NULL, 10), import->wanted) : import->wanted;
    if (!import->wanted)
        relay_succeed(&import->relay);
}

static void import_take_msg(struct relay *relay, natsMsg *msg)
{
    struct import *import = import_of(relay);
    uint64_t token = hub_token_of(&relay->hub, msg);
    struct arrival *arrival = token ? NULL : arrival_new(msg);

    if (arrival)
        take_delivery(import, arrival, msg);
    else if (token == import->pull && import->wanted)
        take_status(import, msg);
}

/* Takes a job back from mqd unless it is being worked on. Either way, `done` follows. */
static void withdraw(struct import *import, const struct arrival *arrival)
{
    mqd_begin(import->relay.mq, "remove");
    mqd_add_text(import->relay.mq, "to", arrival->to);
    mqd_add_int(import->relay.mq, "msg", arrival->msg);
    relay_send(&import->relay, 0);
}

static void take_refusal(struct import *import, struct arrival *arrival,
                         const struct mqd_event *reply)
{
    struct span error = span_of(mqd_get_text(reply, "error", NULL));
    struct problem problem;

    problem_set(&problem, 0, "mqd refuses: %s", mqd_get_text(reply, "detail", NULL));
    if (span_equal(error, SPAN("too_large")) || span_starts_with(error, SPAN("bad_"))) {
        set_aside(import, arrival, problem.text, (struct span){ 0 });
        return;
    }
    /* The job may never fit in the looper. Given back at once it would come first again, and hold
     * up the share. */
    bool stuck = import->relay.options->share && span_equal(error, SPAN("full")) &&
                 import->relay.backoff_ns >= STUCK_NS;
    finish(import, arrival, stuck ? VERDICT_LATER : VERDICT_AGAIN);
    if (span_equal(error, SPAN("no_store")))
        relay_fail(&import->relay,
                   "mqd cannot keep messages on disk: give it a state directory, or give "
                   "the bridge --in-memory");
    else if (!span_equal(error, SPAN("disconnected")))
        relay_fail(&import->relay, "%s", problem.text);
}

static void take_reply(struct import *import, const struct mqd_event *reply)
{
    struct arrival *arrival = LIST_FIRST(&import->posting, struct arrival, link);

    if (!arrival || arrival->request != mqd_event_request(reply))
        return;
    if (!mqd_get_bool(reply, "ok")) {
        take_refusal(import, arrival, reply);
        return;
    }
    relay_succeed(&import->relay);
    if (!import->relay.options->share) {
        finish(import, arrival, VERDICT_DONE);
        return;
    }
    arrival->msg = mqd_get_int(reply, "msg");
    list_unlink(&arrival->link);
    list_append(&import->working, &arrival->link);
    if (import->relay.stop_ns)
        withdraw(import, arrival);
}

static const char *verdict_of(const struct import *import, struct span outcome)
{
    bool dead = span_equal(outcome, SPAN("dead")), removed = span_equal(outcome, SPAN("removed"));

    if (import->relay.stop_ns && (dead || removed))
        return VERDICT_AGAIN; /* withdraw() has cut its attempts short */
    if (dead)
        return VERDICT_NEVER;
    if (span_equal(outcome, SPAN("expired")) || span_equal(outcome, SPAN("dropped")))
        return VERDICT_LATER;
    return VERDICT_DONE;
}

static void take_done(struct import *import, const struct mqd_event *done)
{
    int64_t msg = mqd_get_int(done, "msg");

    LIST_FOR_EACH(arrival, &import->working, struct arrival, link) {
        if (arrival->msg == msg) {
            finish(import, arrival,
                   verdict_of(import, span_of(mqd_get_text(done, "outcome", NULL))));
            return;
        }
    }
}

static void import_take_event(struct relay *relay, const struct mqd_event *event)
{
    if (mqd_event_kind(event) == MQD_REPLY)
        take_reply(import_of(relay), event);
    else if (mqd_event_kind(event) == MQD_DONE)
        take_done(import_of(relay), event);
}

static void pull(struct import *import)
{
    struct relay *relay = &import->relay;
    char subject[256], reply[HUB_REPLY_ROOM], request[128];
    struct problem problem;

    import->wanted = (size_t)MIN((int64_t)(relay->window - import->held), import->limits.batch);
    import->pull_deadline_ns = relay->now_ns + PULL_PATIENCE_NS;
    hub_reply_subject(&relay->hub, reply, ++import->pull);
    snprintf(subject, sizeof(subject), "$JS.API.CONSUMER.MSG.NEXT.%s.%s", relay->options->stream,
             import->consumer);
    snprintf(request, sizeof(request),
             "{\"batch\":%zu,\"max_bytes\":%" PRId64 ",\"expires\":%" PRId64 "}", import->wanted,
             MAX(PULL_BYTES, 2 * natsConnection_GetMaxPayload(relay->hub.connection)),
             PULL_EXPIRY_NS);
    natsStatus status =
        natsConnection_PublishRequestString(relay->hub.connection, subject, reply, request);
    if (problem_of_nats(&problem, status, "cannot pull") < 0)
        relay_fail(relay, "%s", problem.text);
}

/* Tells JetStream now and then that what is held is being worked on. Returns when to do so next. */
static int64_t keep_alive(struct import *import)
{
    struct relay *relay = &import->relay;

    if (import->held && relay->now_ns < import->keep_alive_ns)
        return import->keep_alive_ns;
    import->keep_alive_ns = relay->now_ns + import->limits.ack_wait_ns / 3;
    if (import->held && hub_is_connected(&relay->hub)) {
        LIST_FOR_EACH(arrival, &import->working, struct arrival, link)
            arrival_answer(relay, arrival->reply, VERDICT_WORKING);
        LIST_FOR_EACH(arrival, &import->posting, struct arrival, link)
            arrival_answer(relay, arrival->reply, VERDICT_WORKING);
    }
    return import->held ? import->keep_alive_ns : NS_NEVER;
}

static int64_t import_tick(struct relay *relay)
{
    struct import *import = import_of(relay);
    int64_t next_ns = keep_alive(import);

    if (import->wanted && relay->now_ns >= import->pull_deadline_ns)
        relay_fail(relay, "cannot pull: the consumer does not answer");
    if (relay->running && !relay->stop_ns && !import->wanted && import->held < relay->window)
        pull(import);
    return import->wanted ? MIN(next_ns, import->pull_deadline_ns) : next_ns;
}

static void import_wind_down(struct relay *relay)
{
    struct import *import = import_of(relay);

    hub_stop_receiving(&relay->hub);
    import->wanted = 0;
    LIST_FOR_EACH(arrival, &import->working, struct arrival, link)
        withdraw(import, arrival);
}

static bool import_is_busy(const struct relay *relay)
{
    return import_of(relay)->held > 0;
}

const struct relay_type import_type = {
    .name = "import",
    .size = sizeof(struct import),
    .init = import_init,
    .detach = import_detach,
    .start = import_start,
    .halt = import_halt,
    .take_event = import_take_event,
    .take_msg = import_take_msg,
    .tick = import_tick,
    .wind_down = import_wind_down,
    .is_busy = import_is_busy,
};
