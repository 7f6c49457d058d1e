/* The `stream` scenario with one subscriber, written as a user of libmqd would write it. */
#include <err.h>
#include <mqd.h>
#include <poll.h>

#include "body.h"
#include "link.h"
#include "load.h"
#include "meter.h"
#include "topic.h"

#define SILENCE_MAX_MS 30000

static int64_t must(struct mqd *mq, int64_t result)
{
    if (result < 0)
        errx(1, "libmqd: %s", mqd_error_detail(mq));
    return result;
}

static struct mqd *open_handle(struct pollfd *poller)
{
    struct mqd *mq;
    int r = mqd_open(&mq, options.address, 0);

    if (r < 0)
        errx(1, "%s: %s", options.address, strerror(-r));
    *poller = (struct pollfd){ (int)must(mq, mqd_fd(mq)), (short)mqd_events(mq), 0 };
    return mq;
}

static void post(struct mqd *mq, uint32_t seq)
{
    const struct span body = body_make(seq);

    mqd_begin(mq, "post");
    mqd_add_text(mq, "to", topic_name(topic_draw(seq)).data);
    mqd_add_json_n(mq, "body", body.data, body.size);
    must(mq, mqd_send(mq, MQD_QUIET));
}

/* Checks what has arrived after message @received, and returns the new total. */
static int64_t receive(struct mqd *mq, int64_t received)
{
    const struct mqd_event *event;

    while (must(mq, mqd_process(mq, &event))) {
        struct span body = { 0 };
        if (mqd_event_kind(event) != MQD_MESSAGE)
            errx(1, "the server said: %s", mqd_event_line(event, NULL));
        body.data = mqd_get_json(event, "body", &body.size);
        body_expect(body, received++);
    }
    return received;
}

void scenario_library(void)
{
    struct pollfd pollers[2];
    struct mqd *publisher = open_handle(&pollers[0]), *subscriber = open_handle(&pollers[1]);
    int64_t sent = 0, received = 0;

    must(subscriber, mqd_subscribe(subscriber, TOPIC_PATTERN, NULL));
    meter_start();
    for (int64_t quota; received < (quota = meter_quota(sent));) {
        int64_t limit = MIN(quota, received + options.backlog);
        while (sent < limit && mqd_unsent(publisher) < LINK_BATCH_BYTES)
            post(publisher, (uint32_t)sent++);
        receive(publisher, -1); /* writes the rest; nothing is due to arrive here */
        if (poll(pollers, ARRAY_LEN(pollers), SILENCE_MAX_MS) == 0)
            errx(1, "the server has gone silent: a message is missing");
        received = receive(subscriber, received);
    }
    meter_stop(sent);
}
