#include "bridge/export.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/list.h"
#include "bridge/api.h"
#include "bridge/envelope.h"
#include "proto/encode.h"

/* How long the oldest publication may go unanswered. It doubles, for a slow link's sake. */
#define PATIENCE_MIN_NS (3 * NS_PER_SEC)
#define PATIENCE_MAX_NS (120 * NS_PER_SEC)
/* In effect for ever: the export releases a lease itself when its patience runs out. */
#define LEASE_TIME_NS (DURATION_MAX_NS / 100)
/* More than a subject, headers and the server's own record can add to a body. */
#define OVERHEAD_BYTES (8 * 1024)
/* JetStream's refusal of an id that it has noted without storing the message, from 2.11 on. */
#define ID_NOT_STORED_ERR 10158

/* A publication that JetStream has yet to answer. */
struct publication {
    struct list link;
    uint64_t token; /* of its reply; modulo the window, its place in the array */
    int64_t lease;  /* 0 while unused */
};

struct export
{
    struct relay relay;
    char origin[sizeof("0123456789abcdef.")]; /* what message ids are prefixed with */
    int64_t subscription; /* the id of its `subscribe`; 0 while out of the group */
    bool probing;         /* the window is 1 until a message has passed */
    struct publication *publications;
    struct list unanswered, spare; /* of publications, the unanswered oldest first */
    uint64_t next_round;
    int64_t patience_ns;
    int64_t deadline_ns; /* for the oldest publication; 0 until the next tick sets it */
};

static struct export *export_of(const struct relay *relay)
{
    return CONTAINER_OF(relay, struct export, relay);
}

static void begin_on_lease(struct export *export, const char *op, int64_t lease)
{
    mqd_begin(export->relay.mq, op);
    mqd_add_int(export->relay.mq, "lease", lease);
}

static void release(struct export *export, int64_t lease)
{
    begin_on_lease(export, "nack", lease);
    mqd_add_bool(export->relay.mq, "release", true);
    relay_send(&export->relay, MQD_QUIET);
}

static void set_aside(struct export *export, int64_t lease, const char *reason)
{
    relay_log(&export->relay, "set a message aside: %s; see `mqctl dead`", reason);
    begin_on_lease(export, "nack", lease);
    mqd_add_bool(export->relay.mq, "dead", true);
    mqd_add_text(export->relay.mq, "reason", reason);
    relay_send(&export->relay, MQD_QUIET);
}

/* Frees @publication, and returns its lease. */
static int64_t retire(struct export *export, struct publication *publication)
{
    int64_t lease = publication->lease;

    if (export->unanswered.next == &publication->link)
        export->deadline_ns = 0;
    publication->lease = 0;
    list_unlink(&publication->link);
    list_prepend(&export->spare, &publication->link);
    return lease;
}

static int subscribe(struct export *export, size_t window, bool set_attempts)
{
    const struct relay *relay = &export->relay;
    const struct mqd_event *reply;
    char group[sizeof("nats::") + OPTIONS_NAME_MAX + PATTERN_MAX];

    snprintf(group, sizeof(group), "nats:%s:%s", relay->options->stream, relay->rule->pattern);
    mqd_begin(relay->mq, "subscribe");
    mqd_add_text(relay->mq, "to", relay->rule->pattern);
    mqd_add_text(relay->mq, "group", group);
    mqd_add_int(relay->mq, "window", (int64_t)window);
    mqd_add_ns(relay->mq, "lease_time", LEASE_TIME_NS);
    if (set_attempts)
        mqd_add_int(relay->mq, "max_attempts", INT32_MAX); /* each crash of the bridge uses one */
    int r = mqd_call(relay->mq, &reply);
    export->subscription = r == 0 ? mqd_event_request(reply) : 0;
    return r;
}

static int join(struct export *export, size_t window, struct problem *problem)
{
    struct mqd *mq = export->relay.mq;
    int r = subscribe(export, window, true);

    /* A configured group can be joined, but not changed. */
    if (r == -EREMOTEIO && strcmp(mqd_error_code(mq), "denied") == 0)
        r = subscribe(export, window, false);
    return r < 0 ? problem_set(problem, r, "cannot subscribe: %s", mqd_error_detail(mq)) : 0;
}

static void leave(struct export *export)
{
    if (export->subscription)
        mqd_unsubscribe(export->relay.mq, export->subscription);
    export->subscription = 0;
}

static void export_init(struct relay *relay)
{
    export_of(relay)->patience_ns = PATIENCE_MIN_NS;
}

/* Message ids are unique within the daemon's series. The machine counts too, as a copied disk
 * image may bring its series along. */
static int learn_origin(struct export *export, const struct mqd_event *pong,
                        struct problem *problem)
{
    const struct relay *relay = &export->relay;
    const char *series = mqd_get_text(pong, "series", NULL);

    if (!series)
        return problem_set(problem, -EPROTO, "mqd does not name its series of message ids");
    uint64_t seed = XXH64(relay->machine, strlen(relay->machine), 0);
    snprintf(export->origin, sizeof(export->origin), "%016" PRIx64 ".",
             (uint64_t)XXH64(series, strlen(series), seed));
    return 0;
}

/* Makes the group at once, so that it collects messages even if NATS is down. */
static int export_attach(struct relay *relay, const struct mqd_event *pong, struct problem *problem)
{
    struct export *export = export_of(relay);

    list_init(&export->unanswered);
    list_init(&export->spare);
    export->publications = calloc(relay->window, sizeof(*export->publications));
    if (!export->publications)
        return problem_set(problem, -ENOMEM, "out of memory");
    for (size_t i = 0; i < relay->window; i++)
        list_append(&export->spare, &export->publications[i].link);

    int r = learn_origin(export, pong, problem);
    if (r == 0)
        r = join(export, 1, problem);
    leave(export);
    return r;
}

static void export_detach(struct relay *relay)
{
    struct export *export = export_of(relay);

    free(export->publications);
    export->publications = NULL;
}

static int export_start(struct relay *relay, struct problem *problem)
{
    export_of(relay)->probing = true;
    return join(export_of(relay), 1, problem);
}

static void export_halt(struct relay *relay)
{
    struct export *export = export_of(relay);

    leave(export);
    LIST_FOR_EACH_SAFE(publication, &export->unanswered, struct publication, link)
        release(export, retire(export, publication));
}

static natsStatus publish(struct export *export, const struct mqd_event *message, uint64_t token)
{
    char id[sizeof(export->origin) + FORMAT_INT_MAX], reply[HUB_REPLY_ROOM];
    natsMsg *msg;

    *format_int(span_copy(id, span_of(export->origin)), mqd_get_int(message, "msg")) = '\0';
    hub_reply_subject(&export->relay.hub, reply, token);
    natsStatus status = envelope_pack(&msg, message, id, reply);
    /* The server would only ever answer that the stream is full. */
    if (status == NATS_OK &&
        natsMsg_GetDataLength(msg) > export->relay.stream_bytes - OVERHEAD_BYTES)
        status = NATS_MAX_PAYLOAD;
    if (status == NATS_OK)
        status = natsConnection_PublishMsg(export->relay.hub.connection, msg);
    natsMsg_Destroy(msg);
    return status;
}

static void take_message(struct export *export, const struct mqd_event *message)
{
    struct publication *publication = LIST_FIRST(&export->spare, struct publication, link);
    int64_t lease = mqd_get_int(message, "lease");
    struct problem problem;

    if (!publication || mqd_event_request(message) != export->subscription) {
        release(export, lease);
        return;
    }
    publication->token =
        ++export->next_round * export->relay.window + (size_t)(publication - export->publications);
    publication->lease = lease;
    list_unlink(&publication->link);
    list_append(&export->unanswered, &publication->link);

    natsStatus status = publish(export, message, publication->token);
    if (status == NATS_MAX_PAYLOAD)
        set_aside(export, retire(export, publication),
                  "too large for NATS: past the server's max_payload or the stream's size");
    else if (problem_of_nats(&problem, status, "cannot publish") < 0)
        relay_fail(&export->relay, "%s", problem.text);
}

static void export_take_event(struct relay *relay, const struct mqd_event *event)
{
    if (mqd_event_kind(event) == MQD_MESSAGE)
        take_message(export_of(relay), event);
    /* A `subscribe` that timed out has worked after all: end it, or mqd would lend it every
     * message that is released. */
    else if (mqd_event_kind(event) == MQD_REPLY && mqd_get_int(event, "sub"))
        mqd_unsubscribe(relay->mq, mqd_event_request(event));
}

/* A cluster notes a message's id before it stores the message, and may keep the id after refusing
 * it. Until the id is forgotten the message has to wait: under a new id it might be stored twice.
 */
static void wait_for_id(struct export *export)
{
    relay_fail(&export->relay, "the stream has noted a message's id but has not stored it; this "
                               "ends with its duplicate window, by default within two minutes");
}

static void take_refusal(struct export *export, struct publication *publication, struct span error)
{
    struct span why = api_member(error, "description");
    int64_t number = api_number(error, "err_code");

    if (number == JSStreamMessageExceedsMaximumErr)
        set_aside(export, retire(export, publication),
                  "too large for NATS: past the stream's max_msg_size");
    else if (number == ID_NOT_STORED_ERR)
        wait_for_id(export);
    else if (number == JSStreamStoreFailedErr && span_starts_with(why, SPAN("\"maximum")))
        relay_fail(&export->relay, "the stream is full: %.*s; see --max-bytes and --max-age",
                   SPAN_ARGS(why));
    else
        relay_fail(&export->relay, "JetStream refuses: %.*s", SPAN_ARGS(why.data ? why : error));
}

static void take_success(struct export *export, struct publication *publication)
{
    bool widen = export->probing && export->subscription;
    struct problem problem;

    if (widen)
        leave(export);
    begin_on_lease(export, "ack", retire(export, publication));
    relay_send(&export->relay, MQD_QUIET);
    relay_succeed(&export->relay);
    export->probing = false;
    export->patience_ns = PATIENCE_MIN_NS;
    if (widen && join(export, export->relay.window, &problem) < 0)
        relay_fail(&export->relay, "%s", problem.text);
}

static void export_take_msg(struct relay *relay, natsMsg *msg)
{
    struct export *export = export_of(relay);
    struct span answer = hub_payload_of(msg);
    uint64_t token = hub_token_of(&relay->hub, msg);
    struct publication *publication =
        relay->running ? &export->publications[token % relay->window] : NULL;

    if (!publication || !publication->lease || publication->token != token)
        return;

    /* A plain subscriber to the subject might answer too, with anything. */
    struct span error = api_member(answer, "error");
    if (!api_member(answer, "stream").data) {
        if (natsMsg_IsNoResponders(msg))
            relay_fail(relay, "the stream does not answer");
    } else if (error.data) {
        take_refusal(export, publication, error);
    } else if (api_number(answer, "seq") > 0) {
        take_success(export, publication); /* now, or as a duplicate before */
    } else if (api_member(answer, "seq").data) {
        wait_for_id(export);
    }
}

static bool export_is_busy(const struct relay *relay)
{
    return relay->running && !list_is_empty(&export_of(relay)->unanswered);
}

static int64_t export_tick(struct relay *relay)
{
    struct export *export = export_of(relay);

    if (!export_is_busy(relay))
        return NS_NEVER;
    if (!export->deadline_ns)
        export->deadline_ns = relay->now_ns + export->patience_ns;
    if (relay->now_ns < export->deadline_ns)
        return export->deadline_ns;
    export->patience_ns = MIN(2 * export->patience_ns, PATIENCE_MAX_NS);
    relay_fail(relay, "the stream does not answer");
    return NS_NEVER;
}

static void export_wind_down(struct relay *relay)
{
    leave(export_of(relay));
}

const struct relay_type export_type = {
    .name = "export",
    .size = sizeof(struct export),
    .init = export_init,
    .attach = export_attach,
    .detach = export_detach,
    .start = export_start,
    .halt = export_halt,
    .take_event = export_take_event,
    .take_msg = export_take_msg,
    .tick = export_tick,
    .wind_down = export_wind_down,
    .is_busy = export_is_busy,
};
