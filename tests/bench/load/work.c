/* One producer whose posts are confirmed, and one worker that acknowledges every job. */
#include <err.h>
#include <inttypes.h>

#include "body.h"
#include "link.h"
#include "load.h"
#include "meter.h"
#include "probe.h"
#include "support/random.h"
#include "topic.h"

static struct span *held; /* the ids of the jobs in the present read */
static size_t held_count;
static uint32_t *lane_next; /* the lowest number that may come next in each lane */

static uint32_t priority_of(uint32_t seq)
{
    return options.priorities ? random_below(&(uint64_t){ ~seq }, (unsigned)options.priorities) : 0;
}

/* Jobs keep their order within a lane. */
static uint32_t lane_of(uint32_t seq)
{
    return options.max_per_topic ? topic_draw(seq) : priority_of(seq);
}

static void acknowledge(struct link *worker)
{
    if (held_count)
        options.protocol->ack(&worker->out, held, held_count);
    held_count = 0;
}

static void on_job(struct link *worker, const struct frame *frame)
{
    if (held_count == (size_t)options.window) {
        if (options.protocol != &protocol_mqtt) /* Mosquitto 2.0.11 does, now and then */
            errx(1, "the server sent more jobs than the window allows");
        acknowledge(worker);
    }
    const uint32_t seq = body_read(frame->body), lane = lane_of(seq);
    if (seq < lane_next[lane])
        errx(1, "job %" PRIu32 " is repeated or out of order", seq);
    lane_next[lane] = seq + 1;
    held[held_count++] = frame->id;
}

static struct link *open_worker(void)
{
    struct link *worker = link_open();

    held = allocate((size_t)options.window, sizeof(*held));
    lane_next = allocate((size_t)MAX(options.topics, options.priorities), sizeof(*lane_next));
    if (options.protocol->join)
        options.protocol->join(worker);
    worker->on_message = on_job;
    worker->on_read = acknowledge;
    loop_add(worker);
    return worker;
}

static struct link *open_producer(void)
{
    struct link *producer = link_open();

    if (options.protocol->prepare)
        options.protocol->prepare(&producer->out);
    loop_add(producer);
    return producer;
}

/* Where jobs must be asked for, asks for a whole window at once, and only for jobs that are known
 * to be there: no request is wasted, and none blocks the acknowledgements behind it. */
static void ask_for_jobs(struct link *worker, int64_t confirmed)
{
    static int64_t asked;

    if (!options.protocol->take || worker->messages < asked || confirmed <= asked)
        return;
    int64_t count = MIN(options.window, confirmed - asked);
    options.protocol->take(&worker->out, count);
    asked += count;
}

/* A worker that never reads takes all that the group lends of one more topic. */
static void queue_stuck_jobs(void)
{
    struct link *stalled = link_open(), *link = link_open();

    if (options.max_per_topic != options.window)
        errx(2, "stuck= needs a max_per_topic= that equals the window");
    options.protocol->join(stalled);
    for (int64_t i = 0; i < MAX(options.stuck, options.window); i++) {
        options.protocol->publish(&link->out, SPAN("q/stuck/order"), body_make(0));
        if (buffer_size(&link->out) >= LINK_BATCH_BYTES)
            link_flush(link);
    }
    buffer_append(&link->out, SPAN("{\"op\":\"sync\"}\n"));
    link_call(link);
}

static void enqueue(struct link *producer, uint32_t seq)
{
    const struct job job = { seq, topic_name(topic_draw(seq)), body_make(seq), priority_of(seq) };
    options.protocol->enqueue(&producer->out, &job);
}

void scenario_work(void)
{
    if (options.stuck)
        queue_stuck_jobs();

    struct link *worker = open_worker(), *producer = open_producer();
    int64_t sent = 0;

    if (options.pace && !options.probed)
        errx(2, "pace= needs probed=, which keeps the loop turning");
    probe_open();
    meter_start();
    probe_start();
    const int64_t start_ns = now_ns();
    for (;;) {
        int64_t quota = meter_quota(sent);
        if (worker->messages == quota && producer->replies == quota)
            break;
        int64_t limit = MIN(quota, worker->messages + options.backlog);
        if (options.pace)
            limit = MIN(limit, (now_ns() - start_ns) * options.pace / NS_PER_SEC);
        while (sent < limit && buffer_size(&producer->out) < LINK_BATCH_BYTES)
            enqueue(producer, (uint32_t)sent++);
        ask_for_jobs(worker, producer->replies);
        probe_turn(sent < limit && !producer->blocked);
    }
    probe_stop();
    options.protocol->ping(&worker->out); /* a refused acknowledgement would come first */
    link_call(worker);
    meter_stop(sent);
}
