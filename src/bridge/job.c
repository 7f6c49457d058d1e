#include "bridge/job.h"

#include <errno.h>
#include <inttypes.h>

#include "bridge/percent.h"
#include "proto/encode.h"

#define RECORD_ADDRESS "mqd-bridge/rejected"

struct job *job_new(natsMsg *msg)
{
    const char *subject = natsMsg_GetSubject(msg), *reply = natsMsg_GetReply(msg);
    jsMsgMetaData *meta;

    if (natsMsg_GetMetaData(&meta, msg) != NATS_OK)
        return NULL;
    struct job *job = malloc(sizeof(*job) + strlen(subject) + strlen(reply) + 2);
    if (job) {
        *job = (struct job){ .seq = meta->Sequence.Stream, .redelivered = meta->NumDelivered > 1 };
        char *second = stpcpy(job->strings, subject) + 1;
        stpcpy(second, reply);
        job->subject = job->strings;
        job->reply = second;
        list_init(&job->link);
    }
    jsMsgMetaData_Destroy(meta);
    return job;
}

void job_answer(struct route *route, const char *reply, const char *verdict)
{
    if (route->hub.connection)
        natsConnection_PublishString(route->hub.connection, reply, verdict);
}

static int post_body(struct mqd *mq, struct span body, bool durable)
{
    mqd_begin(mq, "post");
    mqd_add_text(mq, "to", RECORD_ADDRESS);
    if (durable)
        mqd_add_bool(mq, "durable", true);
    mqd_add_json_n(mq, "body", body.data, body.size);
    int r = mqd_call(mq, NULL);
    return r == -EREMOTEIO && strcmp(mqd_error_code(mq), "store_failed") == 0 ? 0 : r;
}

static int post_record(struct route *route, const struct job *job, const char *reason,
                       const char *payload)
{
    CLEANUP(buffer_deinit) struct buffer body = { 0 };

    encode_begin(&body);
    encode_text(&body, "reason", span_of(reason));
    encode_text(&body, "stream", span_of(route->options->stream));
    encode_uint(&body, "seq", job->seq);
    encode_text(&body, "subject", span_of(job->subject));
    if (payload)
        encode_text(&body, "payload", span_of(payload));
    encode_end(&body);

    /* The stream may delete the message, and then this is the only copy. */
    int r = post_body(route->mq, buffer_span(&body), !route->options->in_memory);
    if (r == -EREMOTEIO && !route->options->in_memory)
        r = post_body(route->mq, buffer_span(&body), false);
    return r;
}

static bool is_silence(int r)
{
    return r == -ENOTCONN || r == -ECONNRESET || r == -ETIMEDOUT;
}

bool job_record(struct route *route, const struct job *job, const char *reason, struct span payload)
{
    CLEANUP(freep) char *encoded = payload.data ? malloc(PERCENT_ROOM(payload.size)) : NULL;

    route_log(route, "set aside message %" PRIu64 " of the stream, on %.200s: %s", job->seq,
              job->subject, reason);
    if (encoded)
        percent_encode_value(encoded, payload);
    int r = post_record(route, job, reason, encoded);
    if (r < 0 && encoded && !is_silence(r))
        r = post_record(route, job, reason, NULL);
    if (r < 0)
        route_log(route, "cannot post to " RECORD_ADDRESS ": %s", mqd_error_detail(route->mq));
    return !is_silence(r);
}
