#include "bridge/arrival.h"

#include <errno.h>
#include <inttypes.h>

#include "bridge/percent.h"
#include "proto/encode.h"

#define RECORD_ADDRESS "mqd-bridge/rejected"

struct arrival *arrival_new(natsMsg *msg)
{
    const char *subject = natsMsg_GetSubject(msg), *reply = natsMsg_GetReply(msg);
    jsMsgMetaData *meta;

    if (natsMsg_GetMetaData(&meta, msg) != NATS_OK)
        return NULL;
    struct arrival *arrival = malloc(sizeof(*arrival) + strlen(subject) + strlen(reply) + 2);
    if (arrival) {
        *arrival =
            (struct arrival){ .seq = meta->Sequence.Stream, .redelivered = meta->NumDelivered > 1 };
        char *second = stpcpy(arrival->strings, subject) + 1;
        stpcpy(second, reply);
        arrival->subject = arrival->strings;
        arrival->reply = second;
        list_init(&arrival->link);
    }
    jsMsgMetaData_Destroy(meta);
    return arrival;
}

void arrival_answer(struct relay *relay, const char *reply, const char *verdict)
{
    if (relay->hub.connection)
        natsConnection_PublishString(relay->hub.connection, reply, verdict);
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

static int post_record(struct relay *relay, const struct arrival *arrival, const char *reason,
                       const char *payload)
{
    CLEANUP(buffer_deinit) struct buffer body = { 0 };

    encode_begin(&body);
    encode_text(&body, "reason", span_of(reason));
    encode_text(&body, "stream", span_of(relay->options->stream));
    encode_uint(&body, "seq", arrival->seq);
    encode_text(&body, "subject", span_of(arrival->subject));
    if (payload)
        encode_text(&body, "payload", span_of(payload));
    encode_end(&body);

    /* The stream may delete the message, and then this is the only copy. */
    int r = post_body(relay->mq, buffer_span(&body), !relay->options->in_memory);
    if (r == -EREMOTEIO && !relay->options->in_memory)
        r = post_body(relay->mq, buffer_span(&body), false);
    return r;
}

static bool is_silence(int r)
{
    return r == -ENOTCONN || r == -ECONNRESET || r == -ETIMEDOUT;
}

bool arrival_record(struct relay *relay, const struct arrival *arrival, const char *reason,
                    struct span payload)
{
    CLEANUP(freep) char *encoded = payload.data ? malloc(PERCENT_ROOM(payload.size)) : NULL;

    relay_log(relay, "set aside message %" PRIu64 " of the stream, on %.200s: %s", arrival->seq,
              arrival->subject, reason);
    if (encoded)
        percent_encode_value(encoded, payload);
    int r = post_record(relay, arrival, reason, encoded);
    if (r < 0 && encoded && !is_silence(r))
        r = post_record(relay, arrival, reason, NULL);
    if (r < 0)
        relay_log(relay, "cannot post to " RECORD_ADDRESS ": %s", mqd_error_detail(relay->mq));
    return !is_silence(r);
}
