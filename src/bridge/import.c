/* An import pulls as many messages from a durable consumer as its window has room for, and posts
 * them. It acknowledges each once mqd has it on disk or, in a share, once the job is done; until
 * then it keeps telling JetStream that it is alive.
 *
 * It makes the pull requests itself: libnats' fetch blocks, and mqd must be heard meanwhile. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "bridge/envelope.h"
#include "bridge/job.h"
#include "bridge/stream.h"
#include "bridge/subject.h"

#define DEFAULT_WINDOW 1024
#define DEFAULT_SHARE_WINDOW 1
/* A request is lost without a word when the consumer's leader dies, so none waits for long. */
#define PULL_EXPIRY_NS (3 * NS_PER_SEC)
#define PULL_PATIENCE_NS (PULL_EXPIRY_NS + 2 * NS_PER_SEC)
/* What one request may bring, or more if the server allows single messages near that size. */
#define PULL_BYTES (INT64_C(16) << 20)
/* The route's backoff after three failures in a row. */
#define STUCK_NS (200 * NS_PER_MS)

struct import {
    struct route route;
    char consumer[sizeof("share--0123456789abcdef") + OPTIONS_NAME_MAX];
    size_t window, held;
    struct list posting, working; /* of jobs, oldest first: before and after mqd's reply */
    uint64_t pull;                /* the token of the latest request */
    size_t wanted;                /* how many messages that may still bring */
    int64_t pull_deadline_ns;
    struct consumer_limits limits;
    int64_t touch_ns;
};

static struct import *import_of(const struct route *route)
{
    return CONTAINER_OF(route, struct import, route);
}

static void import_init(struct route *route)
{
    struct import *import = import_of(route);
    const char *share = route->options->share;
    const struct rule *rule = route->rule;

    /* A consumer has one filter. The machines of a share may each post into another looper. */
    uint64_t seed = share ? 0 : XXH64(rule->looper, strlen(rule->looper), 0);
    snprintf(import->consumer, sizeof(import->consumer), "%s-%s-%016" PRIx64,
             share ? "share" : "all", share ? share : route->machine,
             (uint64_t)XXH64(rule->pattern, strlen(rule->pattern), seed));
    import->window = share ? DEFAULT_SHARE_WINDOW : DEFAULT_WINDOW;
    if (route->options->window)
        import->window = (size_t)route->options->window;
    list_init(&import->posting);
    list_init(&import->working);
}

static void finish(struct import *import, struct job *job, const char *verdict)
{
    if (verdict)
        job_answer(&import->route, job->reply, verdict);
    list_unlink(&job->link);
    import->held--;
    free(job);
}

static void set_aside(struct import *import, struct job *job, const char *reason,
                      struct span payload)
{
    bool answered = job_record(&import->route, job, reason, payload);

    finish(import, job, answered ? VERDICT_NEVER : VERDICT_AGAIN);
}

static int import_attach(UNUSED struct route *route, UNUSED const struct mqd_event *pong,
                         UNUSED struct problem *problem)
{
    return 0;
}

/* Nobody will tell us how these end. */
static void import_detach(struct route *route)
{
    struct import *import = import_of(route);

    list_splice(&import->working, &import->posting);
    LIST_FOR_EACH_SAFE(job, &import->working, struct job, link)
        finish(import, job, VERDICT_AGAIN);
}

static int import_start(struct route *route, struct problem *problem)
{
    struct import *import = import_of(route);
    int64_t known = import->limits.unanswered;

    import->touch_ns = 0;
    int r = stream_ensure_consumer(&route->hub, route->options, route->rule, import->consumer,
                                   &import->limits, problem);
    int64_t most = import->limits.unanswered;
    if (r == 0 && most != known &&
        most < (route->options->share ? INT32_MAX : (int64_t)import->window))
        route_log(route,
                  "NATS lets the consumer %s have only %" PRId64 " messages under way, over "
                  "all machines (max_ack_pending)",
                  import->consumer, most);
    return r;
}

/* Jobs go on: their verdicts wait in libnats for the connection to come back. */
static void import_halt(struct route *route)
{
    import_of(route)->wanted = 0;
}

static int post(struct import *import, struct job *job, natsMsg *msg, struct problem *problem)
{
    struct route *route = &import->route;
    const char *cause =
        subject_to_address(job->to, span_of(job->subject), span_of(route->rule->looper));

    if (cause)
        return problem_set(problem, -EBADMSG, "its subject is no address: %s", cause);
    mqd_begin(route->mq, "post");
    mqd_add_text(route->mq, "to", job->to);
    if (route->options->share)
        mqd_add_bool(route->mq, "notify", true);
    else if (!route->options->in_memory)
        mqd_add_bool(route->mq, "durable", true);
    int r = envelope_unpack(route->mq, msg, problem);
    if (r < 0)
        return r;
    job->request = route_send(route, 0);
    if (job->request < 0)
        return problem_set(problem, -EIO, "cannot post: %s", mqd_error_detail(route->mq));
    return 0;
}

static bool holds(struct list *jobs, uint64_t seq)
{
    LIST_FOR_EACH(job, jobs, struct job, link)
        if (job->seq == seq)
            return true;
    return false;
}

static void take_delivery(struct import *import, struct job *job, natsMsg *msg)
{
    struct route *route = &import->route;
    bool again = job->redelivered &&
                 (holds(&import->working, job->seq) || holds(&import->posting, job->seq));
    struct problem problem;

    import->wanted -= import->wanted > 0;
    import->pull_deadline_ns = route->now_ns + PULL_PATIENCE_NS;
    import->held++;
    if (again) {
        finish(import, job, NULL); /* the verdict on the first delivery counts for this one */
        return;
    }
    /* A request that was given up on may bring messages after all. */
    if (!route->running || route->stop_ns || import->held > import->window) {
        finish(import, job, VERDICT_AGAIN);
        return;
    }

    list_append(&import->posting, &job->link);
    int r = post(import, job, msg, &problem);
    if (r == -EBADMSG) {
        set_aside(import, job, problem.text, hub_payload_of(msg));
    } else if (r < 0) {
        finish(import, job, VERDICT_AGAIN);
        route_fail(route, "%s", problem.text);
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
        route_fail(&import->route, "cannot pull: %s",
                   description.data ? description.data : "the consumer does not answer");
        return;
    }
    import->wanted -= unsent ? MIN(strtoul(unsent, NULL, 10), import->wanted) : import->wanted;
    if (!import->wanted)
        route_succeed(&import->route);
}

static void import_take_msg(struct route *route, natsMsg *msg)
{
    struct import *import = import_of(route);
    uint64_t token = hub_token_of(&route->hub, msg);
    struct job *job = token ? NULL : job_new(msg);

    if (job)
        take_delivery(import, job, msg);
    else if (token == import->pull && import->wanted)
        take_status(import, msg);
}

/* Takes a job back from mqd unless it is being worked on. Either way, `done` follows. */
static void withdraw(struct import *import, const struct job *job)
{
    mqd_begin(import->route.mq, "remove");
    mqd_add_text(import->route.mq, "to", job->to);
    mqd_add_int(import->route.mq, "msg", job->msg);
    route_send(&import->route, 0);
}

static void take_refusal(struct import *import, struct job *job, const struct mqd_event *reply)
{
    struct span error = span_of(mqd_get_text(reply, "error", NULL));
    struct problem problem;

    problem_set(&problem, 0, "mqd refuses: %s", mqd_get_text(reply, "detail", NULL));
    if (span_equal(error, SPAN("too_large")) || span_starts_with(error, SPAN("bad_"))) {
        set_aside(import, job, problem.text, (struct span){ 0 });
        return;
    }
    /* It may never fit. Given back at once it would come first again, and hold up the share. */
    bool stuck = import->route.options->share && span_equal(error, SPAN("full")) &&
                 import->route.backoff_ns >= STUCK_NS;
    finish(import, job, stuck ? VERDICT_LATER : VERDICT_AGAIN);
    if (span_equal(error, SPAN("no_store")))
        route_fail(&import->route,
                   "mqd cannot keep messages on disk: give it a state directory, or give "
                   "the bridge --in-memory");
    else if (!span_equal(error, SPAN("disconnected")))
        route_fail(&import->route, "%s", problem.text);
}

static void take_reply(struct import *import, const struct mqd_event *reply)
{
    struct job *job = LIST_FIRST(&import->posting, struct job, link);

    if (!job || job->request != mqd_event_request(reply))
        return;
    if (!mqd_get_bool(reply, "ok")) {
        take_refusal(import, job, reply);
        return;
    }
    route_succeed(&import->route);
    if (!import->route.options->share) {
        finish(import, job, VERDICT_DONE);
        return;
    }
    job->msg = mqd_get_int(reply, "msg");
    list_unlink(&job->link);
    list_append(&import->working, &job->link);
    if (import->route.stop_ns)
        withdraw(import, job);
}

static const char *verdict_of(const struct import *import, struct span outcome)
{
    bool dead = span_equal(outcome, SPAN("dead")), removed = span_equal(outcome, SPAN("removed"));

    if (import->route.stop_ns && (dead || removed))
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

    LIST_FOR_EACH(job, &import->working, struct job, link) {
        if (job->msg == msg) {
            finish(import, job, verdict_of(import, span_of(mqd_get_text(done, "outcome", NULL))));
            return;
        }
    }
}

static void import_take_event(struct route *route, const struct mqd_event *event)
{
    if (mqd_event_kind(event) == MQD_REPLY)
        take_reply(import_of(route), event);
    else if (mqd_event_kind(event) == MQD_DONE)
        take_done(import_of(route), event);
}

static void pull(struct import *import)
{
    struct route *route = &import->route;
    char subject[256], reply[HUB_REPLY_ROOM], request[128];
    struct problem problem;

    import->wanted = (size_t)MIN((int64_t)(import->window - import->held), import->limits.batch);
    import->pull_deadline_ns = route->now_ns + PULL_PATIENCE_NS;
    hub_reply_subject(&route->hub, reply, ++import->pull);
    snprintf(subject, sizeof(subject), "$JS.API.CONSUMER.MSG.NEXT.%s.%s", route->options->stream,
             import->consumer);
    snprintf(request, sizeof(request),
             "{\"batch\":%zu,\"max_bytes\":%" PRId64 ",\"expires\":%" PRId64 "}", import->wanted,
             MAX(PULL_BYTES, 2 * natsConnection_GetMaxPayload(route->hub.connection)),
             PULL_EXPIRY_NS);
    natsStatus status =
        natsConnection_PublishRequestString(route->hub.connection, subject, reply, request);
    if (hub_explain(&problem, status, "cannot pull") < 0)
        route_fail(route, "%s", problem.text);
}

/* Returns when it is next due. */
static int64_t keep_alive(struct import *import)
{
    struct route *route = &import->route;

    if (import->held && route->now_ns < import->touch_ns)
        return import->touch_ns;
    import->touch_ns = route->now_ns + import->limits.ack_wait_ns / 3;
    if (import->held && hub_is_connected(&route->hub)) {
        LIST_FOR_EACH(job, &import->working, struct job, link)
            job_answer(route, job->reply, VERDICT_WORKING);
        LIST_FOR_EACH(job, &import->posting, struct job, link)
            job_answer(route, job->reply, VERDICT_WORKING);
    }
    return import->held ? import->touch_ns : NS_NEVER;
}

static int64_t import_tick(struct route *route)
{
    struct import *import = import_of(route);
    int64_t next_ns = keep_alive(import);

    if (import->wanted && route->now_ns >= import->pull_deadline_ns)
        route_fail(route, "cannot pull: the consumer does not answer");
    if (route->running && !route->stop_ns && !import->wanted && import->held < import->window)
        pull(import);
    return import->wanted ? MIN(next_ns, import->pull_deadline_ns) : next_ns;
}

static void import_wind_down(struct route *route)
{
    struct import *import = import_of(route);

    hub_stop_receiving(&route->hub);
    import->wanted = 0;
    LIST_FOR_EACH(job, &import->working, struct job, link)
        withdraw(import, job);
}

static bool import_is_busy(const struct route *route)
{
    return import_of(route)->held > 0;
}

const struct route_type import_type = {
    .name = "import",
    .size = sizeof(struct import),
    .init = import_init,
    .attach = import_attach,
    .detach = import_detach,
    .start = import_start,
    .halt = import_halt,
    .take_event = import_take_event,
    .take_msg = import_take_msg,
    .tick = import_tick,
    .wind_down = import_wind_down,
    .is_busy = import_is_busy,
};
