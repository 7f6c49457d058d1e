/* The ops that steer a looper: its settings, pauses, barriers and idle handlers. */
#include <inttypes.h>

#include "daemon/ops/ops.h"
#include "daemon/wire/describe.h"

static int check_limit(struct call *call, const char *name, int64_t old, int64_t new, uint64_t max)
{
    if (new == old || (uint64_t) new <= max)
        return 0;
    return REFUSE(call, DENIED, "\"%s\" is above the daemon's own, %" PRIu64, name, max);
}

static int check_settings(struct call *call, const struct looper_settings *old,
                          const struct looper_settings *new)
{
    const struct config *config = call->conn->service->config;

    if (new->quit_allowed && span_equal(looper_name(call->looper), SPAN("main")))
        return REFUSE(call, DENIED, "\"quit_allowed\" is never on for the looper \"main\"");
    for (uint64_t rest = call->request->rows_given; rest;) {
        const unsigned row = rows_take(&rest);
        if (looper_fields.rows[row].needs_store && new->by_row[row] &&
            call_need_store(call, looper_fields.rows[row].name) < 0)
            return -EINVAL;
    }
    int r = check_limit(call, "max_messages", old->max_messages, new->max_messages,
                        config->max_messages);
    return r < 0
               ? r
               : check_limit(call, "max_bytes", old->max_bytes, new->max_bytes, config->max_bytes);
}

int op_create(struct call *call)
{
    const struct looper_view view = looper_view(call->looper);
    struct looper_settings settings = view.settings;

    if (view.origin == ORIGIN_CONFIGURED)
        return REFUSE(call, DENIED, "the looper is set in the configuration; change it there");
    request_settings(call->request, settings.by_row);
    settings.pinned |= call->request->rows_given;
    if (check_settings(call, &view.settings, &settings) < 0)
        return -EINVAL;

    if (call->made_looper)
        looper_owe_idle_turn(call->looper);
    looper_configure(call->looper, ORIGIN_CREATED, &settings);
    encode_bool(call->reply, "created", call->made_looper);
    return 0;
}

int op_status(struct call *call)
{
    describe_looper(call->reply, call->broker, call->looper);
    return 0;
}

int op_pause(struct call *call)
{
    if (call->request->present & F(HOLD))
        return pause_hold(call->looper, call->conn->client);
    pause_plain(call->looper);
    return 0;
}

int op_resume(struct call *call)
{
    pause_resume(call->looper, call->conn->client);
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
    struct handle *barrier = NULL;

    int r = barrier_new(&barrier, call->looper, call->conn->client, &options);
    if (r == 0)
        encode_uint(call->reply, "barrier", handle_id(barrier));
    return r;
}

int op_unbarrier(struct call *call)
{
    const uint64_t id = (uint64_t)request_number(call->request, FIELD_BARRIER, 0);
    struct handle *barrier = handle_find(call->broker, HANDLE_BARRIER, id);

    if (!barrier)
        return REFUSE(call, NOT_FOUND, "there is no barrier %" PRIu64 "; it may have been lifted",
                      id);
    int r = call_authorize(call, looper_name(handle_view(barrier).looper), MAY_ADMIN);
    if (r == 0)
        barrier_lift(barrier, call->conn->client);
    return r;
}

int op_idle(struct call *call)
{
    const uint64_t present = call->request->present;
    struct handle *idler = NULL;

    int r =
        idler_new(&idler, call->looper, call->conn->client, present & F(KEEP), present & F(NOW));
    if (r == 0)
        encode_uint(call->reply, "idle", handle_id(idler));
    return r;
}

int op_unidle(struct call *call)
{
    const uint64_t id = (uint64_t)request_number(call->request, FIELD_IDLE, 0);
    struct handle *handle = handle_find(call->broker, HANDLE_IDLER, id);

    if (!handle || handle_view(handle).client != call->conn->client)
        return REFUSE(call, NOT_FOUND, "this connection has no idle handler %" PRIu64, id);
    handle_end(handle);
    return 0;
}
