/* The ops that steer a looper: its settings, pauses, barriers and idle handlers. */
#include <inttypes.h>

#include "core/barrier.h"
#include "core/idler.h"
#include "core/pause.h"
#include "daemon/access.h"
#include "daemon/describe.h"
#include "daemon/ops/ops.h"

static struct looper_settings read_settings(const struct request *request,
                                            const struct looper_settings *old)
{
    return (struct looper_settings){
        .max_messages =
            (uint64_t)request_number(request, FIELD_MAX_MESSAGES, (int64_t)old->max_messages),
        .max_bytes = (uint64_t)request_number(request, FIELD_MAX_BYTES, (int64_t)old->max_bytes),
        .max_in_flight =
            (uint64_t)request_number(request, FIELD_MAX_IN_FLIGHT, (int64_t)old->max_in_flight),
        .paused = request_flag(request, FIELD_PAUSED, old->paused),
        .quit_allowed = request_flag(request, FIELD_QUIT_ALLOWED, old->quit_allowed),
        .ttl_ns = request_number(request, FIELD_TTL, old->ttl_ns),
        .is_volatile = request_flag(request, FIELD_VOLATILE, old->is_volatile),
        .durable = request_flag(request, FIELD_DURABLE, old->durable),
    };
}

static int check_limit(struct call *call, enum field field, const char *name, uint64_t max)
{
    if ((uint64_t)request_number(call->request, field, 0) <= max)
        return 0;
    return REFUSE(call, DENIED, "\"%s\" is above the daemon's own, %" PRIu64, name, max);
}

int op_create(struct call *call)
{
    const struct config *config = call->server->config;
    struct looper *looper = call->looper;
    const struct looper_settings settings = read_settings(call->request, &looper->settings);

    if (looper->origin == ORIGIN_CONFIGURED)
        return REFUSE(call, DENIED, "the looper is set in the configuration; change it there");
    if (settings.quit_allowed && span_equal(looper_name(looper), SPAN("main")))
        return REFUSE(call, DENIED, "\"quit_allowed\" is never on for the looper \"main\"");
    if (call->request->present & F(DURABLE) && !call->server->persist)
        return REFUSE(call, NO_STORE, "\"durable\" needs mqd to be started with a state directory");
    if (check_limit(call, FIELD_MAX_MESSAGES, "max_messages", config->max_messages) < 0 ||
        check_limit(call, FIELD_MAX_BYTES, "max_bytes", config->max_bytes) < 0)
        return -EINVAL;

    looper->idle_turn |= call->made_looper;
    looper_configure(looper, ORIGIN_CREATED, &settings);
    encode_bool(call->reply, "created", call->made_looper);
    return 0;
}

int op_status(struct call *call)
{
    describe_looper(call->reply, call->looper);
    return 0;
}

int op_pause(struct call *call)
{
    if (call->request->present & F(HOLD))
        return pause_hold(call->looper, &call->conn->client);
    pause_plain(call->looper);
    return 0;
}

int op_resume(struct call *call)
{
    pause_resume(call->looper, &call->conn->client);
    return 0;
}

int op_barrier(struct call *call)
{
    const struct request *request = call->request;
    const struct barrier_options options = {
        .label = request_text(request, FIELD_LABEL),
        .timeout_ns = request_number(request, FIELD_TIMEOUT, NS_NEVER),
        .detach = request->present & F(DETACH),
        .notify = request->present & F(NOTIFY),
    };
    struct barrier *barrier = NULL;

    int r = barrier_new(&barrier, call->looper, &call->conn->client, &options);
    if (r == 0)
        encode_uint(call->reply, "barrier", barrier->handle.id);
    return r;
}

int op_unbarrier(struct call *call)
{
    const uint64_t id = (uint64_t)request_number(call->request, FIELD_BARRIER, 0);
    struct barrier *barrier = barrier_find(&call->server->broker, id);

    if (!barrier)
        return REFUSE(call, NOT_FOUND, "there is no barrier %" PRIu64 "; it may have been lifted",
                      id);
    int r = ops_authorize(call, looper_name(barrier->handle.looper), MAY_ADMIN);
    if (r == 0)
        barrier_lift(barrier, &call->conn->client);
    return r;
}

int op_idle(struct call *call)
{
    const uint64_t present = call->request->present;
    struct idler *idler = NULL;

    int r =
        idler_new(&idler, call->looper, &call->conn->client, present & F(KEEP), present & F(NOW));
    if (r == 0)
        encode_uint(call->reply, "idle", idler->handle.id);
    return r;
}

int op_unidle(struct call *call)
{
    const uint64_t id = (uint64_t)request_number(call->request, FIELD_IDLE, 0);
    struct handle *handle = handle_find(&call->server->broker, HANDLE_IDLER, id);

    if (!handle || handle->client != &call->conn->client)
        return REFUSE(call, NOT_FOUND, "this connection has no idle handler %" PRIu64, id);
    handle_end(handle);
    return 0;
}
