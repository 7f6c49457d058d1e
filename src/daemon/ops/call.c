#include "daemon/ops/call.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/wire/reply.h"

/* A user who is starved gets lists cut at half of this, and no reply that is longer. */
#define STARVED_REPLY_MAX (32 * KIB)

struct call call_begin(struct conn *conn)
{
    struct wire *wire = wire_of(conn);

    wire->request.error.code = WIRE_OK;
    return (struct call){ .wire = wire,
                          .broker = wire->service.broker,
                          .conn = conn,
                          .request = &wire->request,
                          .reply = &wire->reply,
                          .fd = -1 };
}

static void find_fullest(struct wire *wire)
{
    struct broker *broker = wire->service.broker;
    const uint64_t now = broker_view(broker).messages, then = wire->fullest.messages;

    if (MAX(now, then) - MIN(now, then) < now / 64 &&
        looper_find(broker, span_of(wire->fullest.name)))
        return;
    wire->fullest.messages = now;
    wire->fullest.bytes = 0;
    for (const struct looper *looper = NULL; (looper = looper_next(broker, looper));) {
        broker_work(broker, 1);
        if (looper_memory(looper) >= wire->fullest.bytes) {
            wire->fullest.bytes = looper_memory(looper);
            *span_copy(wire->fullest.name, looper_name(looper)) = '\0';
        }
    }
}

static void refuse_for_limit(struct call *call, const struct refusal *refusal)
{
    struct wire *wire = call->wire;
    char text[256], holder[ADDRESS_MAX + 64] = "";

    snprintf(text, sizeof(text), "%s allows %" PRIu64 ", and there are %" PRIu64 " %s",
             refusal->setting, refusal->limit, refusal->used, refusal->usage);
    if (refusal->is_memory)
        find_fullest(wire);
    if (refusal->is_memory && wire->fullest.bytes)
        snprintf(holder, sizeof(holder), "; the looper \"%s\" holds the most, %" PRIu64,
                 wire->fullest.name, wire->fullest.bytes);
    if (refusal->is_memory && clock_boot_ns() >= wire->fullest.next_log_ns) {
        wire->fullest.next_log_ns = clock_boot_ns() + 60 * NS_PER_SEC;
        log_line(LOG_WARNING, "refusing requests of uid %" PRIu32 ": %s%s", call->conn->user->uid,
                 text, holder);
    }
    const bool may_know = access_rights(call->conn, span_of(wire->fullest.name)) & MAY_LOOK;
    REFUSE(call, FULL, "%s%s", text, may_know ? holder : "");
}

/* The one place where the core's errors become the protocol's. */
static COLD void explain(struct call *call, int error)
{
    if (error == -ENOBUFS)
        refuse_for_limit(call, broker_refusal(call->broker));
    else if (error == -ESHUTDOWN)
        REFUSE(call, QUITTING, "the looper is quitting");
    else if (error == -EPERM)
        REFUSE(call, DENIED,
               "another user's pending message has this key, or another user's value this address");
    else if (error == -EBUSY)
        REFUSE(
            call, BAD_REQUEST,
            "the pending message with this key has \"on_close\", so it cannot become \"durable\"");
    else
        REFUSE(call, FULL, "the daemon cannot do it now: %s", strerror(-error));
}

static void answer(struct call *call, int result)
{
    struct conn *conn = call->conn;
    struct service *service = conn->service;
    struct span fields = buffer_span(call->reply);

    /* Only requests that change nothing have long replies. */
    if (fields.size > STARVED_REPLY_MAX && conn_is_starved(conn))
        result = REFUSE(call, FULL,
                        "max_memory_per_user is used up, in part by this user's unread output");
    if (result < 0) {
        if (!call->request->error.code)
            explain(call, result);
        reply_error(&conn->output, call->id, &call->request->error);
    } else if (call->reply->failed) {
        conn_hang_up(conn, "out of memory"); /* it is done, so an error would be a lie */
    } else if (call->durable && service->persist) {
        reply_when_stored(&conn->output, call->id, fields, call->quiet,
                          persist_commit(service->persist));
        list_ensure(&service->gated, &conn->gated);
    } else {
        reply_ok(&conn->output, call->id, fields, call->quiet);
    }
}

void call_end(struct call *call, int result)
{
    if (result == CALL_PENDING)
        return;
    if (result != CALL_AGAIN)
        answer(call, result);
    call->conn->output.deferring = false;
    if (call->reply->capacity > 64 * KIB || call->reply->failed)
        buffer_deinit(call->reply);
    buffer_truncate(call->reply, 0);
    conn_end_task(call->conn);
}

void call_sync(struct call *call)
{
    conn_suspend(call->conn, &call->conn->service->to_sync);
}

size_t call_reply_max(const struct call *call)
{
    if (conn_is_starved(call->conn))
        return STARVED_REPLY_MAX / 2;
    return (size_t)MIN(call->conn->service->config->max_backlog, 16 * MIB);
}

int call_authorize(struct call *call, struct span name, unsigned needs)
{
    call->rights = access_rights(call->conn, name);
    if (call->rights & needs)
        return 0;
    return REFUSE(call, DENIED, "uid %" PRIu32 " lacks the right \"%s\" on the looper \"%.*s\"",
                  call->conn->user->uid,
                  needs & MAY_POST        ? "post"
                  : needs & MAY_SUBSCRIBE ? "subscribe"
                                          : "admin",
                  SPAN_ARGS(name));
}

int call_need_store(struct call *call, const char *name)
{
    if (call->conn->service->persist)
        return 0;
    return REFUSE(call, NO_STORE, "\"%s\" needs mqd to be started with a state directory", name);
}

void *task_new(struct call *call, size_t size, int (*run)(struct call *call, struct task *task))
{
    struct task *task = malloc(size + call->id.size);

    if (!task)
        return NULL;
    memset(task, 0, size);
    char *id = (char *)task + size;
    *task = (struct task){ .run = run,
                           .id = span_between(id, span_copy(id, call->id)),
                           .quiet = call->quiet };
    return call->conn->task = task;
}

void task_resume(struct conn *conn)
{
    struct call call = call_begin(conn);

    call.id = conn->task->id;
    call.quiet = conn->task->quiet;
    call_end(&call, conn->task->run(&call, conn->task));
}
