/* An export is a member of a local group. It publishes each message that it is lent, and
 * acknowledges the lease once JetStream has stored it.
 *
 * It keeps no bodies and never publishes twice by itself. After any failure it leaves the group
 * and releases every lease, which costs no attempt; so messages wait in mqd, in order, and can
 * still be removed there. It comes back with a window of one until a message has passed. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/list.h"
#include "bridge/api.h"
#include "bridge/envelope.h"
#include "bridge/route.h"
#include "proto/encode.h"

#define DEFAULT_WINDOW 1024
/* How long the oldest publication may go unanswered. It doubles, for a slow link's sake. */
#define PATIENCE_MIN_NS (3 * NS_PER_SEC)
#define PATIENCE_MAX_NS (120 * NS_PER_SEC)
/* Leases end by the patience above, or with the connection. */
#define LEASE_TIME_NS (DURATION_MAX_NS / 100)
/* More than a subject, headers and the server's own record can add to a body. */
#define OVERHEAD_BYTES (8 * 1024)
/* JetStream's refusal of an id that it has noted without storing the message, from 2.11 on. */
#define ID_NOT_STORED_ERR 10158

/* A publication that JetStream has yet to answer. */
struct flight {
    struct list link;
    uint64_t token; /* of its reply; modulo the window, its place in the array */
    int64_t lease;  /* 0 while unused */
};

struct export
{
    struct route route;
    char origin[sizeof("0123456789abcdef.")]; /* what message ids are prefixed with */
    int64_t subscription;                     /* its request; 0 while out of the group */
    bool probing;
    size_t window;
    struct flight *flights;
    struct list flying, spare; /* the former oldest first */
    uint64_t next_round;
    int64_t patience_ns, deadline_ns; /* the latter is 0 until the next tick sets it */
};

static struct export *export_of(const struct route *route)
{
    return CONTAINER_OF(route, struct export, route);
}

static void begin_on_lease(struct export *export, const char *op, int64_t lease)
{
    mqd_begin(export->route.mq, op);
    mqd_add_int(export->route.mq, "lease", lease);
}

static void release(struct export *export, int64_t lease)
{
    begin_on_lease(export, "nack", lease);
    mqd_add_bool(export->route.mq, "release", true);
    route_send(&export->route, MQD_QUIET);
}

static void set_aside(struct export *export, int64_t lease, const char *reason)
{
    route_log(&export->route, "set a message aside: %s; see `mqctl dead`", reason);
    begin_on_lease(export, "nack", lease);
    mqd_add_bool(export->route.mq, "dead", true);
    mqd_add_text(export->route.mq, "reason", reason);
    route_send(&export->route, MQD_QUIET);
}

/* Frees @flight, and returns its lease. */
static int64_t land(struct export *export, struct flight *flight)
{
    int64_t lease = flight->lease;

    if (export->flying.next == &flight->link)
        export->deadline_ns = 0;
    flight->lease = 0;
    list_unlink(&flight->link);
    list_prepend(&export->spare, &flight->link);
    return lease;
}

static int subscribe(struct export *export, size_t window, bool set_attempts)
{
    const struct route *route = &export->route;
    const struct mqd_event *reply;
    char group[sizeof("nats::") + OPTIONS_NAME_MAX + PATTERN_MAX];

    snprintf(group, sizeof(group), "nats:%s:%s", route->options->stream, route->rule->pattern);
    mqd_begin(route->mq, "subscribe");
    mqd_add_text(route->mq, "to", route->rule->pattern);
    mqd_add_text(route->mq, "group", group);
    mqd_add_int(route->mq, "window", (int64_t)window);
    mqd_add_ns(route->mq, "lease_time", LEASE_TIME_NS);
    if (set_attempts)
        mqd_add_int(route->mq, "max_attempts", INT32_MAX); /* a crash of ours uses one */
    int r = mqd_call(route->mq, &reply);
    export->subscription = r == 0 ? mqd_event_request(reply) : 0;
    return r;
}

static int join(struct export *export, size_t window, struct problem *problem)
{
    struct mqd *mq = export->route.mq;
    int r = subscribe(export, window, true);

    /* A configured group can be joined, but not changed. */
    if (r == -EREMOTEIO && strcmp(mqd_error_code(mq), "denied") == 0)
        r = subscribe(export, window, false);
    return r < 0 ? problem_set(problem, r, "cannot subscribe: %s", mqd_error_detail(mq)) : 0;
}

static void leave(struct export *export)
{
    if (export->subscription)
        mqd_unsubscribe(export->route.mq, export->subscription);
    export->subscription = 0;
}

static void export_init(struct route *route)
{
    struct export *export = export_of(route);

    export->window = route->options->window ? (size_t)route->options->window : DEFAULT_WINDOW;
    export->patience_ns = PATIENCE_MIN_NS;
}

/* Message ids are unique within the daemon's series. The machine counts too, as a copied disk
 * image may bring its series along. */
static int learn_origin(struct export *export, const struct mqd_event *pong,
                        struct problem *problem)
{
    const struct route *route = &export->route;
    const char *series = mqd_get_text(pong, "series", NULL);

    if (!series)
        return problem_set(problem, -EPROTO, "mqd does not name its series of message ids");
    uint64_t seed = XXH64(route->machine, strlen(route->machine), 0);
    snprintf(export->origin, sizeof(export->origin), "%016" PRIx64 ".",
             (uint64_t)XXH64(series, strlen(series), seed));
    return 0;
}

/* Makes the group at once, so that it collects messages even if NATS is down. */
static int export_attach(struct route *route, const struct mqd_event *pong, struct problem *problem)
{
    struct export *export = export_of(route);

    list_init(&export->flying);
    list_init(&export->spare);
    export->flights = calloc(export->window, sizeof(*export->flights));
    if (!export->flights)
        return problem_set(problem, -ENOMEM, "out of memory");
    for (size_t i = 0; i < export->window; i++)
        list_append(&export->spare, &export->flights[i].link);

    int r = learn_origin(export, pong, problem);
    if (r == 0)
        r = join(export, 1, problem);
    leave(export);
    return r;
}

static void export_detach(struct route *route)
{
    struct export *export = export_of(route);

    free(export->flights);
    export->flights = NULL;
}

static int export_start(struct route *route, struct problem *problem)
{
    export_of(route)->probing = true;
    return join(export_of(route), 1, problem);
}

static void export_halt(struct route *route)
{
    struct export *export = export_of(route);

    leave(export);
    LIST_FOR_EACH_SAFE(flight, &export->flying, struct flight, link)
        release(export, land(export, flight));
}

static natsStatus publish(struct export *export, const struct mqd_event *message, uint64_t token)
{
    char id[sizeof(export->origin) + FORMAT_INT_MAX], reply[HUB_REPLY_ROOM];
    natsMsg *msg;

    *format_int(span_copy(id, span_of(export->origin)), mqd_get_int(message, "msg")) = '\0';
    hub_reply_subject(&export->route.hub, reply, token);
    natsStatus status = envelope_pack(&msg, message, id, reply);
    /* The server would only ever answer that the stream is full. */
    if (status == NATS_OK &&
        natsMsg_GetDataLength(msg) > export->route.stream_bytes - OVERHEAD_BYTES)
        status = NATS_MAX_PAYLOAD;
    if (status == NATS_OK)
        status = natsConnection_PublishMsg(export->route.hub.connection, msg);
    natsMsg_Destroy(msg);
    return status;
}

static void take_message(struct export *export, const struct mqd_event *message)
{
    struct flight *flight = LIST_FIRST(&export->spare, struct flight, link);
    int64_t lease = mqd_get_int(message, "lease");
    struct problem problem;

    if (!flight || mqd_event_request(message) != export->subscription) {
        release(export, lease);
        return;
    }
    flight->token = ++export->next_round * export->window + (size_t)(flight - export->flights);
    flight->lease = lease;
    list_unlink(&flight->link);
    list_append(&export->flying, &flight->link);

    natsStatus status = publish(export, message, flight->token);
    if (status == NATS_MAX_PAYLOAD)
        set_aside(export, land(export, flight),
                  "too large for NATS: past the server's max_payload or the stream's size");
    else if (hub_explain(&problem, status, "cannot publish") < 0)
        route_fail(&export->route, "%s", problem.text);
}

static void export_take_event(struct route *route, const struct mqd_event *event)
{
    if (mqd_event_kind(event) == MQD_MESSAGE)
        take_message(export_of(route), event);
    /* A `subscribe` that timed out has worked after all. Each release would come straight back. */
    else if (mqd_event_kind(event) == MQD_REPLY && mqd_get_int(event, "sub"))
        mqd_unsubscribe(route->mq, mqd_event_request(event));
}

/* A cluster notes a message's id before it stores the message, and may keep the id after refusing
 * it. Until the id is forgotten the message has to wait: under a new id it might be stored twice.
 */
static void wait_for_id(struct export *export)
{
    route_fail(&export->route, "the stream has noted a message's id but has not stored it; this "
                               "ends with its duplicate window, by default within two minutes");
}

static void take_refusal(struct export *export, struct flight *flight, struct span error)
{
    struct span why = api_member(error, "description");
    int64_t number = api_number(error, "err_code");

    if (number == JSStreamMessageExceedsMaximumErr)
        set_aside(export, land(export, flight),
                  "too large for NATS: past the stream's max_msg_size");
    else if (number == ID_NOT_STORED_ERR)
        wait_for_id(export);
    else if (number == JSStreamStoreFailedErr && span_starts_with(why, SPAN("\"maximum")))
        route_fail(&export->route, "the stream is full: %.*s; see --max-bytes and --max-age",
                   SPAN_ARGS(why));
    else
        route_fail(&export->route, "JetStream refuses: %.*s", SPAN_ARGS(why.data ? why : error));
}

static void take_success(struct export *export, struct flight *flight)
{
    bool widen = export->probing && export->subscription;
    struct problem problem;

    if (widen)
        leave(export);
    begin_on_lease(export, "ack", land(export, flight));
    route_send(&export->route, MQD_QUIET);
    route_succeed(&export->route);
    export->probing = false;
    export->patience_ns = PATIENCE_MIN_NS;
    if (widen && join(export, export->window, &problem) < 0)
        route_fail(&export->route, "%s", problem.text);
}

static void export_take_msg(struct route *route, natsMsg *msg)
{
    struct export *export = export_of(route);
    struct span answer = hub_payload_of(msg);
    uint64_t token = hub_token_of(&route->hub, msg);
    struct flight *flight = route->running ? &export->flights[token % export->window] : NULL;

    if (!flight || !flight->lease || flight->token != token)
        return;

    /* A plain subscriber to the subject might answer too, with anything. */
    struct span error = api_member(answer, "error");
    if (!api_member(answer, "stream").data) {
        if (natsMsg_IsNoResponders(msg))
            route_fail(route, "the stream does not answer");
    } else if (error.data) {
        take_refusal(export, flight, error);
    } else if (api_number(answer, "seq") > 0) {
        take_success(export, flight); /* now, or as a duplicate before */
    } else if (api_member(answer, "seq").data) {
        wait_for_id(export);
    }
}

static bool export_is_busy(const struct route *route)
{
    return route->running && !list_is_empty(&export_of(route)->flying);
}

static int64_t export_tick(struct route *route)
{
    struct export *export = export_of(route);

    if (!export_is_busy(route))
        return NS_NEVER;
    if (!export->deadline_ns)
        export->deadline_ns = route->now_ns + export->patience_ns;
    if (route->now_ns < export->deadline_ns)
        return export->deadline_ns;
    export->patience_ns = MIN(2 * export->patience_ns, PATIENCE_MAX_NS);
    route_fail(route, "the stream does not answer");
    return NS_NEVER;
}

static void export_wind_down(struct route *route)
{
    leave(export_of(route));
}

const struct route_type export_type = {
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
