/* Retained values: `count` updates go round the topics, and a new subscriber must then get the last
 * of each, once. */
#include <err.h>
#include <inttypes.h>

#include "body.h"
#include "link.h"
#include "load.h"
#include "meter.h"
#include "topic.h"

static void update_all(void)
{
    struct link *link = link_open();

    for (int64_t seq = 0; seq < options.count; seq++) {
        options.protocol->retain(&link->out, topic_name((uint32_t)(seq % options.topics)),
                                 body_make((uint32_t)seq));
        if (buffer_size(&link->out) >= LINK_BATCH_BYTES)
            link_flush(link);
    }
    options.protocol->ping(&link->out);
    link_call(link);
}

static void on_value(struct link *link, const struct frame *frame)
{
    bool *seen = link->context;
    const uint32_t seq = body_read(frame->body);

    if (seq + options.topics < options.count || seen[seq % options.topics])
        errx(1, "value %" PRIu32 " is stale or repeated", seq);
    seen[seq % options.topics] = true;
}

static void take_all(void)
{
    struct link *link = link_open();

    link->on_message = on_value;
    link->context = allocate((size_t)options.topics, sizeof(bool));
    options.protocol->subscribe(&link->out, SPAN(TOPIC_PATTERN));
    loop_add(link);
    while (link->messages < MIN(options.topics, options.count))
        loop_turn(NS_NEVER);
}

/* Times the updates. */
void scenario_retain(void)
{
    meter_start();
    update_all();
    meter_stop(options.count);
    take_all();
}

/* Times the subscriber, after a `retain` with the same settings. */
void scenario_recall(void)
{
    meter_start();
    take_all();
    meter_stop(MIN(options.topics, options.count));
}
