/* One message at a time from a publisher to a subscriber, with blocking calls. */
#include "body.h"
#include "link.h"
#include "load.h"
#include "meter.h"
#include "topic.h"

/* Long enough for the server to have gone to sleep on its timer. */
#define TIMER_LEAD_MS 3

static int64_t early_timers;

static void on_message(struct link *link, const struct frame *frame)
{
    body_expect(frame->body, link->messages);
    if (!options.protocol->subscribe)
        options.protocol->ack(&link->out, &frame->id, 1);
}

static struct link *open_subscriber(void)
{
    struct link *link = link_open();

    link->on_message = on_message;
    if (options.protocol->subscribe)
        link_subscribe(link, SPAN(TOPIC_PATTERN));
    return link;
}

static void transfer(struct link *publisher, struct link *subscriber)
{
    int64_t before = subscriber->messages;

    link_flush(publisher);
    while (subscriber->messages == before)
        link_read(subscriber);
}

static void time_message(struct link *publisher, struct link *subscriber, const struct job *job)
{
    options.protocol->publish(&publisher->out, job->topic, job->body);
    int64_t start_ns = now_ns();
    transfer(publisher, subscriber);
    meter_sample(now_ns() - start_ns);
}

/* For a server with nothing but jobs. Asking for one and acknowledging it are not timed. */
static void time_job(struct link *producer, struct link *worker, const struct job *job)
{
    bool acknowledging = buffer_size(&worker->out) > 0;

    options.protocol->take(&worker->out, 1);
    if (acknowledging)
        link_call(worker);
    link_flush(worker);

    options.protocol->enqueue(&producer->out, job);
    int64_t start_ns = now_ns();
    transfer(producer, worker);
    meter_sample(now_ns() - start_ns);
    link_call(producer);
}

static void time_timer(struct link *publisher, struct link *subscriber, const struct job *job)
{
    int64_t at_ms = ns_to_ms(clock_ns(CLOCK_REALTIME)) + TIMER_LEAD_MS;

    options.protocol->publish_at(&publisher->out, job->topic, job->body, at_ms);
    transfer(publisher, subscriber);
    int64_t late_ns = clock_ns(CLOCK_REALTIME) - at_ms * NS_PER_MS;
    meter_sample(late_ns);
    early_timers += late_ns < 0;
}

static void repeat(void (*time_one)(struct link *, struct link *, const struct job *))
{
    struct link *subscriber = open_subscriber(), *publisher = link_open_publisher();
    int64_t sent = 0;

    meter_start();
    for (uint32_t seq = 0; seq < meter_quota(seq); sent = ++seq)
        time_one(publisher, subscriber,
                 &(struct job){ seq, topic_name(topic_draw(seq)), body_make(seq), 0 });
    meter_stop(sent);
}

void scenario_latency(void)
{
    repeat(options.protocol->subscribe ? time_message : time_job);
}

void scenario_timer(void)
{
    repeat(time_timer);
    meter_report("early", early_timers);
}
