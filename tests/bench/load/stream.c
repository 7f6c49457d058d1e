/* One publisher, and subscribers that must each get every message, each topic in order. */
#include <assert.h>
#include <err.h>
#include <inttypes.h>
#include <sys/socket.h>

#include "body.h"
#include "link.h"
#include "load.h"
#include "meter.h"
#include "probe.h"
#include "topic.h"

static struct link **subscribers;

static void on_message(struct link *link, const struct frame *frame)
{
    if (!options.loopers) {
        body_expect(frame->body, link->messages);
        return;
    }
    uint32_t *received = link->context; /* by topic */
    uint32_t seq = body_read(frame->body), count = (uint32_t)options.topics;
    if (seq / count != received[seq % count]++)
        errx(1, "message %" PRIu32 " is out of its topic's order", seq);
}

static void open_subscribers(void)
{
    subscribers = allocate((size_t)options.subscribers, sizeof(*subscribers));
    for (int64_t i = 0; i < options.subscribers; i++) {
        struct link *link = subscribers[i] = link_open();
        link->on_message = on_message;
        link->context = allocate((size_t)options.topics, sizeof(uint32_t));
        for (uint32_t topic = 0; options.loopers && topic < options.topics; topic++)
            link_subscribe(link, topic_name(topic));
        if (!options.loopers)
            link_subscribe(link, SPAN(TOPIC_PATTERN));
        loop_add(link);
    }
}

static int64_t received_by_all(void)
{
    int64_t least = INT64_MAX;
    for (int64_t i = 0; i < options.subscribers; i++)
        least = MIN(least, subscribers[i]->messages);
    return least;
}

static void visit_as_monitor(void)
{
    struct link *link = link_open();

    buffer_append(&link->out, SPAN("{\"op\":\"monitor\"}\n"));
    link_call(link);
    shutdown(link->fd, SHUT_RDWR);
}

/* Requests are written once, and only their bodies' stamps change from one round to the next. */
struct ring {
    struct buffer requests;
    size_t count;
    struct slot {
        size_t start, body; /* offsets in `requests` */
    } * slots;              /* one more, for the end */
};

static void ring_init(struct ring *ring)
{
    const size_t topics = (size_t)options.topics;

    ring->count = options.loopers ? topics * (BODY_CYCLE / topics + 1)
                  : options.size  ? LINK_BATCH_BYTES / (size_t)options.size + 1
                                  : BODY_CYCLE;
    ring->slots = allocate(ring->count + 1, sizeof(*ring->slots));
    for (uint32_t i = 0; i < ring->count; i++) {
        const struct span body = body_make(i);
        options.protocol->publish(&ring->requests, topic_name(topic_draw(i)), body);
        if (ring->requests.failed)
            errx(1, "out of memory");
        const struct span request = span_skip(buffer_span(&ring->requests), ring->slots[i].start);
        const char *found = memmem(request.data, request.size, body.data, body.size);
        ring->slots[i].body = (size_t)(found - ring->requests.data);
        ring->slots[i + 1].start = buffer_size(&ring->requests);
    }
}

/* Lends @link one batch of the messages from @sent up to @limit, and returns where it stopped. */
static int64_t ring_publish(struct ring *ring, struct link *link, int64_t sent, int64_t limit)
{
    assert(ring->count > 0);
    const struct slot *const first = &ring->slots[(size_t)sent % ring->count], *slot = first;

    for (; sent < limit && slot < ring->slots + ring->count &&
           slot->start - first->start < LINK_BATCH_BYTES;
         slot++)
        body_stamp(ring->requests.data + slot->body, (uint32_t)sent++);
    link->lent = (struct span){ ring->requests.data + first->start, slot->start - first->start };
    return sent;
}

void scenario_stream(void)
{
    struct ring ring = { 0 };
    int64_t sent = 0;

    if (options.monitored)
        visit_as_monitor();
    open_subscribers();
    ring_init(&ring);
    struct link *publisher = link_open_publisher();
    loop_add(publisher);
    probe_open();

    meter_start();
    probe_start();
    for (;;) {
        int64_t quota = meter_quota(sent), received = received_by_all();
        if (received == quota)
            break;
        int64_t limit = MIN(quota, received + options.backlog);
        if (!publisher->blocked)
            sent = ring_publish(&ring, publisher, sent, limit);
        probe_turn(sent < limit && !publisher->blocked);
    }
    meter_stop(sent * options.subscribers);
    probe_stop();
    buffer_deinit(&ring.requests);
    free(ring.slots);
}

/* Posts `count` messages for one moment, `ms` ahead, and times their delivery from then. If
 * posting them takes longer than that, it reports nothing but `overran`. */
void scenario_due(void)
{
    open_subscribers();
    probe_open();
    struct link *link = link_open();
    int64_t at_ms = ns_to_ms(clock_ns(CLOCK_REALTIME)) + options.ms;

    for (int64_t seq = 0; seq < options.count; seq++) {
        options.protocol->publish_at(&link->out, topic_name(topic_draw((uint32_t)seq)),
                                     body_make((uint32_t)seq), at_ms);
        if (buffer_size(&link->out) >= LINK_BATCH_BYTES)
            link_flush(link);
    }
    options.protocol->ping(&link->out);
    link_call(link);

    bool overran = clock_ns(CLOCK_REALTIME) >= at_ms * NS_PER_MS;
    meter_report("overran", overran);
    if (overran)
        return;
    struct timespec at = { (time_t)(at_ms / 1000), (long)(at_ms % 1000 * NS_PER_MS) };
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &at, NULL);
    meter_start();
    probe_start();
    while (received_by_all() < options.count)
        probe_turn(false);
    meter_stop(options.count);
    probe_stop();
}
