/* The ops that concern the daemon as a whole. */
#include "daemon/ops/ops.h"
#include "daemon/wire/describe.h"

#define PROTOCOL_VERSION 1
/* Leaves room on the boot clock for the longest delay. */
#define MANUAL_TIME_MAX_NS (NS_NEVER - DURATION_MAX_NS - 1)

int op_ping(struct call *call)
{
    encode_text(call->reply, "version", SPAN(MQD_VERSION));
    encode_int(call->reply, "protocol", PROTOCOL_VERSION);
    encode_text(call->reply, "series", span_of(SD_ID128_TO_STRING(call->wire->series)));
    return 0;
}

/* Runs when the loopers have caught up. What waits for this client to read is owed to it too. */
static int finish_sync(struct call *call, struct task *task)
{
    struct conn *conn = call->conn;

    if (conn->gone ||
        !client_is_owed(conn->client, CONTAINER_OF(task, struct sync_task, task)->horizon))
        return 0;
    conn->awaits_room = true;
    return CALL_PENDING;
}

int op_sync(struct call *call)
{
    struct sync_task *sync = task_new(call, sizeof(*sync), finish_sync);

    if (!sync)
        return -ENOMEM;
    sync->horizon = broker_horizon(call->broker);
    call->conn->output.deferring = false;
    call_sync(call);
    return CALL_PENDING;
}

static int move_clock(struct call *call)
{
    struct service *service = call->conn->service;
    struct broker *broker = call->broker;
    const int64_t now_ns =
        ns_add(broker_now(broker), request_number(call->request, FIELD_ADVANCE, 0));

    if (!service->clock.manual)
        return REFUSE(call, DENIED, "only the clock of mqd --clock manual can be moved");
    if (request_exclusive(call->request, F(ADVANCE) | F(SET)) < 0)
        return -EINVAL;
    if (broker_to_wall(broker, now_ns) > TIME_MAX_NS)
        return REFUSE(call, BAD_REQUEST, "\"advance\" would take the clock past the year 2200");
    if (now_ns > MANUAL_TIME_MAX_NS)
        return REFUSE(call, BAD_REQUEST, "\"advance\" can add up to 190 years at most");

    if (call->request->present & F(SET))
        service_step_wall(service, now_ns, request_number(call->request, FIELD_SET, 0) - now_ns);
    else
        broker_set_time(broker, now_ns);
    service_update_history(service);
    call_sync(call);
    return 0;
}

int op_clock(struct call *call)
{
    const struct broker *broker = call->broker;

    int r = call->request->present & (F(ADVANCE) | F(SET)) ? move_clock(call) : 0;
    if (r == 0)
        describe_time(call->reply, "now", broker, broker_now(broker));
    return r;
}

static void list_groups(struct call *call, const struct looper *looper)
{
    encode_open(call->reply, "groups", '[');
    for (const struct group *group = NULL; (group = group_next(looper, group));) {
        broker_work(call->broker, 1);
        encode_open(call->reply, NULL, '{');
        describe_group(call->reply, call->broker, group);
        encode_close(call->reply, '}');
    }
    encode_close(call->reply, ']');
}

int op_stats(struct call *call)
{
    const struct service *service = call->conn->service;
    struct buffer *out = call->reply;

    encode_text(out, "version", SPAN(MQD_VERSION));
    encode_int(out, "uptime", ns_to_ms(clock_boot_ns() - call->wire->started_ns));
    encode_uint(out, "clients", service->users.conns);
    encode_uint(out, "wakeups", service->loop.wakeups);
    encode_uint(out, "rss", footprint_resident());
    encode_uint(out, "memory", broker_bytes(call->broker));
    encode_uint(out, "max_memory", service->config->max_memory);
    encode_uint(out, "max_clients", service->config->max_clients);
    if (service->persist)
        encode_bool(out, "store_failing", persist_admit(service->persist) == -EIO);
    if (service->persist && persist_set_aside(service->persist))
        encode_text(out, "set_aside", span_of(persist_set_aside(service->persist)));
    describe_time(out, "now", call->broker, broker_now(call->broker));
    encode_open(out, "loopers", '[');
    for (const struct looper *looper = NULL; (looper = looper_next(call->broker, looper));) {
        broker_work(call->broker, 1);
        const unsigned rights = access_rights(call->conn, looper_name(looper));
        if (!(rights & MAY_LOOK))
            continue;
        encode_open(out, NULL, '{');
        describe_looper(out, call->broker, looper);
        if (call->request->present & F(GROUPS) && rights & MAY_SUBSCRIBE)
            list_groups(call, looper);
        encode_close(out, '}');
    }
    encode_close(out, ']');
    return 0;
}

static int await_zones(struct call *call, UNUSED struct task *task)
{
    struct service *service = call->conn->service;

    if (!zones_are_reloading(&service->zones))
        return 0;
    conn_suspend(call->conn, &service->to_zones);
    return CALL_PENDING;
}

int op_reload(struct call *call)
{
    char error[CONFIG_ERROR_MAX];

    if (!call->conn->user->privileged)
        return REFUSE(call, DENIED, "only root and the daemon's own user may reload");
    if (!task_new(call, sizeof(struct task), await_zones))
        return -ENOMEM;
    if (configure_reload(&call->wire->configurer, error) < 0)
        return REFUSE(call, BAD_CONFIG, "%s", error);
    return await_zones(call, NULL);
}
