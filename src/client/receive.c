/* mqd_next(), and the backlog that it serves first. */
#include "client/connection.h"
#include "client/reuse.h"

/* Stands before each line in the backlog, unaligned. */
struct kept {
    struct incoming_facts facts;
    size_t size;
};

int backlog_keep(struct mqd *mq)
{
    if (!mq->reply_unkept)
        return 0;

    struct span line = buffer_span(&mq->reply.text);
    struct kept kept = { mq->reply.facts, line.size };
    char *to = reuse_reserve(&mq->backlog, sizeof(kept) + line.size);
    if (!to)
        return -ENOMEM;
    buffer_commit(&mq->backlog, span_copy(span_copy(to, RECORD_SPAN(kept)), line));
    mq->reply_unkept = false;
    return 0;
}

static NOINLINE int backlog_take(struct mqd *mq)
{
    const char *at = buffer_span(&mq->backlog).data;
    struct kept kept;

    memcpy(&kept, at, sizeof(kept));
    int r = incoming_load(&mq->event, (struct span){ at + sizeof(kept), kept.size });
    if (r < 0)
        return r;
    mq->event.facts = kept.facts;
    reuse_consume(&mq->backlog, sizeof(kept) + kept.size);
    return 1;
}

static int take_buffered(struct mqd *mq)
{
    int r = backlog_keep(mq);
    if (r < 0)
        return r;
    if (buffer_size(&mq->backlog) == 0)
        return connection_step(mq, &mq->event);
    r = connection_renew(mq);
    return r < 0 ? r : backlog_take(mq);
}

static NOINLINE int wait_and_take(struct mqd *mq, int64_t timeout_ms)
{
    int64_t deadline_ns = connection_deadline_ns(timeout_ms);

    for (;;) {
        if (mq->dialog.state == DIALOG_OFFLINE && !mq->dialog.renews)
            return -ENOTCONN;
        int r = connection_transfer(mq, deadline_ns);
        if (r <= 0 || (r = connection_step(mq, &mq->event)) != 0)
            return r;
    }
}

FLATTEN int mqd_next(struct mqd *mq, int64_t timeout_ms, const struct mqd_event **event)
{
    int r = take_buffered(mq);
    if (r == 0)
        r = wait_and_take(mq, timeout_ms);
    connection_settle(mq);

    *event = r > 0 ? &mq->event : NULL;
    if (r < 0)
        return r == -ENOTCONN ? connection_fail_offline(mq) : connection_fail(mq, r, "%m");
    if (r > 0) {
        mq->unanswered -= mq->event.facts.awaited;
        mq->generation_seen = mq->event.facts.generation;
    }
    return r;
}

int mqd_process(struct mqd *mq, const struct mqd_event **event)
{
    return mqd_next(mq, 0, event);
}
