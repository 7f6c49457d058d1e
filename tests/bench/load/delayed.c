/* Confirmed requests about messages that are due hours from now. Each scenario checks the replies,
 * and that the server then holds as many messages as it should. */
#include <err.h>
#include <inttypes.h>
#include <unistd.h>

#include "body.h"
#include "link.h"
#include "load.h"
#include "meter.h"
#include "probe.h"
#include "support/random.h"

#define HOUR_MS 3600000

typedef void request_fn(struct buffer *out, const struct delayed *message);

struct client {
    struct link *link;
    int64_t sent;
};

struct batch {
    request_fn *request;
    uint32_t *order; /* the messages' numbers; NULL for 0, 1, 2 and so on */
    uint64_t random;
    int64_t start_ms;
    int64_t sent, replies, counted;
};

static void expect_count(const char *what, int64_t got, int64_t expected)
{
    if (got != expected)
        errx(1, "%s %" PRId64 " messages, not %" PRId64, what, got, expected);
}

static int64_t count_held(struct link *link)
{
    options.protocol->count(&link->out);
    return link_call(link);
}

static uint32_t *shuffled_numbers(void)
{
    uint32_t *order = allocate((size_t)options.count, sizeof(*order));
    uint64_t random = 1;

    for (uint32_t i = 0; i < options.count; i++) {
        uint32_t other = random_below(&random, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static void batch_request(struct batch *batch, struct client *client)
{
    const struct span body =
        body_make(batch->order ? batch->order[batch->sent] : (uint32_t)batch->sent);
    struct delayed message = {
        .body = body,
        .key = options.keyed ? body_key(body) : (struct span){ 0 },
        .delay_ms = HOUR_MS + random_below(&batch->random, 24 * HOUR_MS),
        .durable = options.durable,
    };
    message.at_ms = batch->start_ms + message.delay_ms;
    batch->request(&client->link->out, &message);
    batch->sent++;
    client->sent++;
}

/* Queues a client's next requests. Returns whether it could go on once they are sent. */
static bool batch_feed(struct batch *batch, struct client *client, int64_t quota)
{
    struct link *link = client->link;

    while (batch->sent < quota && client->sent - link->replies < options.backlog) {
        if (buffer_size(&link->out) >= LINK_BATCH_BYTES)
            return !link->blocked;
        batch_request(batch, client);
    }
    return false;
}

static void batch_run(struct batch *batch)
{
    CLEANUP(freep) struct client *clients = allocate((size_t)options.clients, sizeof(*clients));

    for (int64_t i = 0; i < options.clients; i++)
        loop_add(clients[i].link = link_open());
    batch->start_ms = ns_to_ms(clock_ns(CLOCK_REALTIME));
    meter_start();
    for (int64_t quota; batch->replies < (quota = meter_quota(batch->sent));) {
        bool busy = false;
        for (int64_t i = 0; i < options.clients; i++)
            busy |= batch_feed(batch, &clients[i], quota);
        loop_turn(busy ? 0 : NS_NEVER);

        batch->replies = batch->counted = 0;
        for (int64_t i = 0; i < options.clients; i++) {
            batch->replies += clients[i].link->replies;
            batch->counted += clients[i].link->counted;
        }
    }
    meter_stop(batch->sent);
}

void scenario_schedule(void)
{
    struct batch batch = { .request = options.protocol->schedule, .random = 2 };

    batch_run(&batch);
    expect_count("the server added", batch.counted, batch.sent);
    expect_count("the server holds", count_held(link_open()), batch.sent);
}

/* The scenarios from here on follow a `schedule` of `count` messages. */

void scenario_replace(void)
{
    struct batch batch = { options.protocol->schedule, shuffled_numbers(), .random = 3 };

    batch_run(&batch);
    expect_count("the server added", batch.counted, 0);
    expect_count("the server holds", count_held(link_open()), options.count);
}

void scenario_cancel(void)
{
    struct batch batch = { .request = options.protocol->cancel, .order = shuffled_numbers() };

    batch_run(&batch);
    expect_count("the server removed", batch.counted, batch.sent);
    expect_count("the server holds", count_held(link_open()), options.count - batch.sent);
}

/* Removes them all with one request. */
void scenario_clear(void)
{
    struct link *link = link_open();

    loop_add(link);
    probe_open();
    meter_start();
    probe_start();
    options.protocol->clear(&link->out);
    while (!link->replies)
        probe_turn(false);
    meter_stop(options.count);
    probe_stop();
    expect_count("the server removed", link->counted, options.count);
    expect_count("the server holds", count_held(link), 0);
}

/* Reports when a server that is starting first says that it holds them all. */
void scenario_count(void)
{
    struct link *link = link_open();
    int64_t held;

    while ((held = count_held(link)) < 0)
        usleep(2000);
    meter_report("answered_ns", now_ns());
    meter_report("server_ns", server_cpu_ns());
    expect_count("the server holds", held, options.count);
}
