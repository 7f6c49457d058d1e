/* Sending the request that was built: pipelined, or as a call that waits for its reply. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "client/connection.h"

#define WRITE_BATCH (64 * KIB)
#define UNSENT_MAX (64 * MIB)
#define UNREAD_MAX (256 * MIB)

size_t mqd_unsent(const struct mqd *mq)
{
    return buffer_size(&mq->channel.out);
}

size_t mqd_unanswered(const struct mqd *mq)
{
    return mq->unanswered;
}

static bool can_send(const struct mqd *mq)
{
    return mq->dialog.state == DIALOG_ONLINE && !mq->channel.error;
}

/* Describes an @error that came from below, and returns it. */
static COLD int explain(struct mqd *mq, int error)
{
    switch (error) {
    case -ENOTCONN:
        return connection_fail_offline(mq);
    case -ECONNRESET:
        return connection_fail(mq, error, "the connection was lost%s%s",
                               *mq->dialog.cause ? ": " : "", mq->dialog.cause);
    case -ETIMEDOUT:
        return connection_fail(mq, error, "the daemon did not respond in %" PRId64 " ms",
                               mq->timeout_ms);
    case -ENOBUFS:
        return connection_fail(mq, error, "%zu MiB are waiting for mqd_next()", UNREAD_MAX / MIB);
    default:
        return connection_fail(mq, error, "%m");
    }
}

static int finish_request(struct mqd *mq)
{
    int r = outgoing_finish(&mq->outgoing);
    return r < 0 ? connection_fail(mq, r, "%s", mq->outgoing.detail) : 0;
}

static int64_t submit(struct mqd *mq, bool quiet)
{
    int64_t request =
        can_send(mq) ? dialog_submit(&mq->dialog, &mq->channel, &mq->outgoing, quiet) : -ENOTCONN;

    mq->unanswered += request > 0 && !quiet;
    return request;
}

static int64_t send_request(struct mqd *mq, unsigned flags)
{
    if (flags & ~MQD_QUIET)
        return connection_fail(mq, -EINVAL, "unknown flags %#x", flags);
    int r = finish_request(mq);
    if (r < 0)
        return r;
    if (mqd_unsent(mq) >= UNSENT_MAX)
        return connection_fail(mq, -ENOBUFS, "%zu MiB of requests are unsent", UNSENT_MAX / MIB);

    int64_t request = submit(mq, flags & MQD_QUIET);
    if (request < 0)
        return explain(mq, (int)request);
    if (mq->channel.queued - mq->channel.queued_at_write >= WRITE_BATCH)
        channel_write(&mq->channel);
    return request;
}

FLATTEN int64_t mqd_send(struct mqd *mq, unsigned flags)
{
    bool was_writing = mqd_unsent(mq);
    int64_t request = send_request(mq, flags);

    outgoing_clear(&mq->outgoing);
    /* Of all that mqd_fd() shows, sending can change only whether there is output. */
    if (!was_writing || !mqd_unsent(mq))
        connection_settle(mq);
    return request;
}

/* connection_transfer() for those who wait through signals. Returns 0 to go on. */
static int transfer(struct mqd *mq, int64_t deadline_ns)
{
    int r = connection_transfer(mq, deadline_ns);
    if (r == 0)
        return -ETIMEDOUT;
    return r > 0 || r == -EINTR ? 0 : r;
}

/* It reads as well, since the daemon stops reading from a client that leaves replies unread. */
static int flush(struct mqd *mq)
{
    int64_t deadline_ns = connection_deadline_ns(mq->timeout_ms);

    for (channel_write(&mq->channel); mqd_unsent(mq); channel_write(&mq->channel)) {
        if (buffer_size(&mq->channel.in) >= UNREAD_MAX)
            return -ENOBUFS;
        if (connection_now_ns() >= deadline_ns)
            return -ETIMEDOUT;
        int r = connection_wait(mq, deadline_ns);
        if (r < 0 && r != -EINTR)
            return r;
    }
    return mq->channel.written < mq->channel.queued ? -ECONNRESET : 0;
}

int mqd_flush(struct mqd *mq)
{
    int r = flush(mq);
    connection_settle(mq);
    return r < 0 ? explain(mq, r) : 0;
}

/* Handles one line, or waits once. Returns 1 if `reply` now answers @request, or else 0 to go on;
 * any other line goes to the backlog. */
static int advance(struct mqd *mq, int64_t request, int64_t deadline_ns)
{
    int r = backlog_keep(mq);
    if (r < 0)
        return r;
    if (buffer_size(&mq->backlog) >= UNREAD_MAX)
        return -ENOBUFS;

    r = connection_step(mq, &mq->reply);
    if (r <= 0)
        return r < 0 ? r : transfer(mq, deadline_ns);
    if (mq->reply.facts.kind == MQD_REPLY && mq->reply.facts.request == request)
        return 1;
    mq->reply_unkept = true;
    return connection_now_ns() >= deadline_ns ? -ETIMEDOUT : 0;
}

static int await_connection(struct mqd *mq, int64_t deadline_ns)
{
    int r = 0;

    while (r == 0 && !can_send(mq))
        r = advance(mq, 0, deadline_ns);
    return r == -ETIMEDOUT ? -ENOTCONN : r;
}

int connection_await_claim(struct mqd *mq, int64_t request)
{
    int64_t deadline_ns = connection_deadline_ns(mq->timeout_ms);
    const struct claim *claim;
    int r = 0;

    while (r == 0 && (claim = claims_find_request(&mq->dialog.claims, request)) &&
           (claim->state == CLAIM_ASKED || claim->state == CLAIM_RENEWING))
        r = advance(mq, 0, deadline_ns);
    connection_settle(mq);
    return r < 0 ? explain(mq, r) : 0;
}

static int await_reply(struct mqd *mq, int64_t deadline_ns)
{
    uint64_t start = mq->channel.queued;
    int64_t request = submit(mq, false);
    int r = 0;

    if (request < 0)
        return (int)request;
    channel_write(&mq->channel);
    while (r == 0)
        r = advance(mq, request, deadline_ns);
    if (r < 0)
        return r;

    mq->unanswered--;
    if (!mq->reply.facts.lost)
        return 0;
    if (mq->channel.written > start)
        return -ECONNRESET;
    mq->dialog.last_request--; /* none of it left, so its fate is not in doubt */
    return -ENOTCONN;
}

static int call(struct mqd *mq)
{
    int64_t deadline_ns = connection_deadline_ns(mq->timeout_ms);

    if (!mq->dialog.renews || mq->outgoing.op->bound)
        return await_reply(mq, deadline_ns);
    for (;;) {
        int r = await_connection(mq, deadline_ns);
        if (r < 0 || (r = await_reply(mq, deadline_ns)) != -ENOTCONN)
            return r;
    }
}

static int refused(struct mqd *mq)
{
    const char *code = mqd_get_text(&mq->reply, "error", NULL);
    const char *detail = mqd_get_text(&mq->reply, "detail", NULL);

    connection_fail(mq, -EREMOTEIO, "%s", detail ? detail : "");
    snprintf(mq->error_code, sizeof(mq->error_code), "%s", code ? code : "");
    return -EREMOTEIO;
}

int mqd_call(struct mqd *mq, const struct mqd_event **reply)
{
    int r = finish_request(mq);

    if (r == 0 && (r = call(mq)) < 0)
        explain(mq, r);
    outgoing_clear(&mq->outgoing);
    connection_settle(mq);
    if (reply)
        *reply = r == 0 ? &mq->reply : NULL;
    return r < 0 || incoming_is_ok(&mq->reply) ? r : refused(mq);
}
