#include "daemon/ops/call.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/copy.h"
#include "daemon/access.h"
#include "daemon/persist/persist.h"

/* A user who is starved gets lists cut at half of this, and no reply that is longer. */
#define STARVED_REPLY_MAX (32 * KIB)

struct call call_begin(struct conn *conn)
{
    struct server *server = conn->server;

    server->request.error = 0;
    return (struct call){ .server = server,
                          .conn = conn,
                          .request = &server->request,
                          .reply = &server->reply,
                          .fd = -1 };
}

static void find_fullest(struct server *server)
{
    const uint64_t now = server->broker.messages.count, then = server->fullest.messages;

    if (MAX(now, then) - MIN(now, then) < now / 64 &&
        looper_find(&server->broker, span_of(server->fullest.name)))
        return;
    server->fullest.messages = now;
    server->fullest.bytes = 0;
    LIST_FOR_EACH(looper, &server->broker.all_loopers, struct looper, by_broker) {
        uint64_t bytes = looper->bytes;
        for (size_t state = 0; state < COPY_STATES; state++)
            bytes += looper->copies[state] * COPY_BYTES;
        server->broker.work++;
        if (bytes >= server->fullest.bytes) {
            server->fullest.bytes = bytes;
            *span_copy(server->fullest.name, looper_name(looper)) = '\0';
        }
    }
}

static void refuse_for_limit(struct call *call, const struct refusal *refusal)
{
    struct server *server = call->server;
    char text[256], holder[ADDRESS_MAX + 64] = "";

    snprintf(text, sizeof(text), "%s allows %" PRIu64 ", and there are %" PRIu64 " %s",
             refusal->setting, refusal->limit, refusal->used, refusal->usage);
    if (refusal->is_memory)
        find_fullest(server);
    if (refusal->is_memory && server->fullest.bytes)
        snprintf(holder, sizeof(holder), "; the looper \"%s\" holds the most, %" PRIu64,
                 server->fullest.name, server->fullest.bytes);
    if (refusal->is_memory && clock_boot_ns() >= server->fullest.next_log_ns) {
        server->fullest.next_log_ns = clock_boot_ns() + 60 * NS_PER_SEC;
        log_line(LOG_WARNING, "refusing requests of uid %" PRIu32 ": %s%s",
                 call->conn->user->account->uid, text, holder);
    }
    const bool may_know = access_rights(call->conn, span_of(server->fullest.name)) & MAY_LOOK;
    REFUSE(call, FULL, "%s%s", text, may_know ? holder : "");
}

/* The one place where the core's errors become the protocol's. */
static COLD void explain(struct call *call, int error)
{
    if (error == -ENOBUFS)
        refuse_for_limit(call, &call->server->broker.refusal);
    else if (error == -ESHUTDOWN)
        REFUSE(call, QUITTING, "the looper is quitting");
    else if (error == -EPERM)
        REFUSE(call, DENIED, "another user's pending message has this key");
    else
        REFUSE(call, FULL, "the daemon cannot do it now: %s", strerror(-error));
}

static void answer(struct call *call, int result)
{
    struct conn *conn = call->conn;
    struct server *server = call->server;
    struct span fields = buffer_span(call->reply);

    /* Only requests that change nothing have long replies. */
    if (fields.size > STARVED_REPLY_MAX && user_is_starved(server, conn->user))
        result = REFUSE(call, FULL,
                        "max_memory_per_user is used up, in part by this user's unread output");
    if (result < 0) {
        if (!call->request->error)
            explain(call, result);
        output_error(&conn->output, call->id, call->request->error, call->request->detail);
    } else if (call->reply->failed) {
        conn_hang_up(conn, "out of memory"); /* it is done, so an error would be a lie */
    } else if (call->durable && server->persist) {
        output_gated_reply(&conn->output, call->id, fields, call->quiet,
                           persist_ticket(server->persist));
        list_ensure(&server->gated, &conn->gated);
    } else {
        output_reply(&conn->output, call->id, fields, call->quiet);
    }
}

void call_end(struct call *call, int result)
{
    struct conn *conn = call->conn;

    if (result == CALL_PENDING)
        return;
    if (result != CALL_AGAIN)
        answer(call, result);
    conn->output.deferring = false;
    if (call->reply->capacity > 64 * KIB || call->reply->failed)
        buffer_deinit(call->reply);
    buffer_truncate(call->reply, 0);
    job_free(conn->job);
    conn->job = NULL;
}

void call_settle(struct call *call)
{
    conn_park(call->conn, &call->server->to_settle);
}

size_t call_reply_max(const struct call *call)
{
    if (user_is_starved(call->server, call->conn->user))
        return STARVED_REPLY_MAX / 2;
    return (size_t)MIN(call->server->config->max_backlog, 16 * MIB);
}

void *job_new(struct call *call, size_t size, int (*run)(struct call *call, struct job *job))
{
    struct job *job = malloc(size + call->id.size);

    if (!job)
        return NULL;
    memset(job, 0, size);
    char *id = (char *)job + size;
    *job = (struct job){ .run = run,
                         .id = span_between(id, span_copy(id, call->id)),
                         .quiet = call->quiet };
    return call->conn->job = job;
}

void job_resume(struct conn *conn)
{
    struct call call = call_begin(conn);

    call.id = conn->job->id;
    call.quiet = conn->job->quiet;
    call_end(&call, conn->job->run(&call, conn->job));
}

void job_free(struct job *job)
{
    if (!job)
        return;
    if (job->deinit)
        job->deinit(job);
    free(job);
}
