/* The commonest requests as one call each. */
#include <errno.h>
#include <inttypes.h>

#include "client/connection.h"

int mqd_post(struct mqd *mq, const char *to, const char *body, int64_t delay_ms)
{
    mqd_begin(mq, "post");
    mqd_add_text(mq, "to", to);
    if (delay_ms > 0)
        mqd_add_int(mq, "delay", delay_ms);
    mqd_add_json(mq, "body", body);
    return mqd_call(mq, NULL);
}

int64_t mqd_subscribe(struct mqd *mq, const char *pattern, const char *group)
{
    mqd_begin(mq, "subscribe");
    mqd_add_text(mq, "to", pattern);
    mqd_add_text(mq, "group", group);
    int r = mqd_call(mq, NULL);
    return r < 0 ? r : mqd_event_request(&mq->reply);
}

static struct claim *find_subscription(const struct mqd *mq, int64_t request)
{
    struct claim *claim = claims_find_request(&mq->dialog.claims, request);
    return claim && claim_is_renewable(claim) ? claim : NULL;
}

/* Whether @error leaves the subscription ended anyway. */
static bool is_moot(const struct mqd *mq, int error)
{
    return error == -ENOTCONN || error == -ECONNRESET ||
           (error == -EREMOTEIO && strcmp(mq->error_code, "not_found") == 0);
}

int mqd_unsubscribe(struct mqd *mq, int64_t request)
{
    struct claim *claim = find_subscription(mq, request);
    if (!claim)
        return connection_fail(mq, -ENOENT, "request %" PRId64 " has no subscription", request);

    int r = connection_await_claim(mq, request);
    claim = find_subscription(mq, request);
    if (r < 0 || !claim)
        return r;
    if (claim->state == CLAIM_DORMANT) {
        claims_remove(&mq->dialog.claims, claim);
        return 0;
    }
    claim->cancelled = true; /* even if the request cannot be sent */
    mqd_begin(mq, "unsubscribe");
    mqd_add_int(mq, "sub", claim->id);
    r = mqd_call(mq, NULL);
    return is_moot(mq, r) ? 0 : r;
}

static int finish_lease(struct mqd *mq, const struct mqd_event *message)
{
    if (message->facts.generation != mq->dialog.generation) {
        outgoing_clear(&mq->outgoing);
        return connection_fail(mq, -ENOTCONN, "the lease ended with its connection");
    }
    if (!incoming_has(message, SPAN("lease"))) {
        outgoing_clear(&mq->outgoing);
        return connection_fail(mq, -EINVAL, "only a group's message has a lease");
    }
    mqd_add_int(mq, "lease", mqd_get_int(message, "lease"));
    return mqd_call(mq, NULL);
}

int mqd_ack(struct mqd *mq, const struct mqd_event *message, const char *result)
{
    mqd_begin(mq, "ack");
    mqd_add_json(mq, "result", result);
    return finish_lease(mq, message);
}

int mqd_nack(struct mqd *mq, const struct mqd_event *message, const char *reason)
{
    mqd_begin(mq, "nack");
    mqd_add_text(mq, "reason", reason);
    return finish_lease(mq, message);
}
