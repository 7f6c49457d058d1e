#include "mqctl/print/prometheus.h"

#include <inttypes.h>
#include <stdio.h>

#include "mqctl/print/output.h"

/* A name that ends in _total is a counter's, and any other a gauge's. */
struct metric {
    const char *field, *name, *help;
};

static const struct metric daemon_metrics[] = {
    { "clients", "clients", "Open connections." },
    { "wakeups", "wakeups_total", "Returns from a blocking poll." },
    { "rss", "resident_memory_bytes", "The daemon's resident memory." },
    { "memory", "charged_memory_bytes", "Messages and buffers, as counted against max_memory." },
};

static const struct metric looper_metrics[] = {
    { "pending", "looper_pending_messages", "Messages not yet handed to a client." },
    { "waiting", "looper_waiting_messages", "Messages whose turn has come, with no ready taker." },
    { "queued", "looper_queued_copies", "Groups' copies that are not leased." },
    { "leased", "looper_leased_copies", "Copies being worked on." },
    { "dead", "looper_dead_copies", "Copies that a group gave up on." },
    { "barriers", "looper_barriers", "Barriers standing." },
    { "subscribers", "looper_subscribers", "Subscriptions." },
    { "bytes", "looper_message_bytes", "Memory that messages take." },
    { "idle", "looper_idle", "1 if the looper is idle." },
    { "paused", "looper_paused", "1 if the looper is paused." },
    { "quitting", "looper_quitting", "1 if the looper is quitting." },
    { "posted", "looper_posted_total", "Messages posted." },
    { "delivered", "looper_delivered_total", "Messages delivered." },
    { "dropped", "looper_dropped_total", "Messages dropped." },
};

static void print_header(const char *name, const char *help)
{
    printf("# HELP mqd_%s %s\n# TYPE mqd_%s %s\n", name, help, name,
           strstr(name, "_total") ? "counter" : "gauge");
}

/* Names hold no line feed, the one other character that would need an escape. */
static void print_labelled(const char *name, const char *label, const char *text, int64_t value)
{
    printf("mqd_%s{%s=\"", name, label);
    while (*text) {
        size_t plain = strcspn(text, "\"\\");
        output_text((struct span){ text, plain });
        text += plain;
        if (*text)
            printf("\\%c", *text++);
    }
    printf("\"} %" PRId64 "\n", value);
}

void prometheus_print(const struct record *stats)
{
    struct record status;

    print_header("build_info", "The daemon's version, as a label.");
    print_labelled("build_info", "version", record_text(stats, "version"), 1);
    print_header("uptime_seconds", "Time since the daemon started.");
    printf("mqd_uptime_seconds %.3f\n", (double)record_int(stats, "uptime") / 1000);
    for (size_t i = 0; i < ARRAY_LEN(daemon_metrics); i++) {
        const struct metric *metric = &daemon_metrics[i];
        print_header(metric->name, metric->help);
        printf("mqd_%s %" PRId64 "\n", metric->name, record_int(stats, metric->field));
    }
    for (size_t i = 0; i < ARRAY_LEN(looper_metrics); i++) {
        const struct metric *metric = &looper_metrics[i];
        print_header(metric->name, metric->help);
        for (struct json_reader list = record_list(stats, "loopers"); record_next(&list, &status);)
            print_labelled(metric->name, "looper", record_text(&status, "looper"),
                           record_int(&status, metric->field) +
                               record_flag(&status, metric->field));
    }
}
