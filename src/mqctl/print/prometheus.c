#include "mqctl/print/prometheus.h"

#include <inttypes.h>
#include <stdio.h>

#include "mqctl/print/describe.h"

/* A name that ends in _total is a counter's, and any other a gauge's. */
struct metric {
    const char *field, *name, *help;
};

static const struct metric daemon_metrics[] = {
    { "uptime", "uptime_seconds", "Time since the daemon started." },
    { "clients", "clients", "Open connections." },
    { "max_clients", "max_clients", "The limit on connections." },
    { "wakeups", "wakeups_total", "Returns from a blocking poll." },
    { "rss", "resident_memory_bytes", "The daemon's resident memory." },
    { "memory", "charged_memory_bytes", "Messages and buffers, as counted against max_memory." },
    { "max_memory", "max_memory_bytes", "The limit on charged memory." },
    { "store_failing", "store_failing", "1 if the store cannot be written." },
    { "set_aside", "store_set_aside", "1 if a damaged store was set aside at the start." },
};

static const struct metric looper_metrics[] = {
    { "pending", "looper_pending_messages", "Messages not yet handed to a client." },
    { "waiting", "looper_waiting_messages", "Messages whose turn has come, with no ready taker." },
    { "queued", "looper_queued_copies", "Groups' copies that are not leased." },
    { "leased", "looper_leased_copies", "Copies being worked on." },
    { "dead", "looper_dead_copies", "Copies that a group gave up on." },
    { "oldest", "looper_oldest_age_seconds",
      "The longest that a due message or a ready copy has waited." },
    { "retained", "looper_retained_values", "Addresses with a current value." },
    { "remembered", "looper_remembered_keys", "Unique posts that are remembered." },
    { "barriers", "looper_barriers", "Barriers standing." },
    { "subscribers", "looper_subscribers", "Subscriptions." },
    { "bytes", "looper_message_bytes", "Memory that messages take." },
    { "max_bytes", "looper_max_bytes", "The limit on that memory." },
    { "messages", "looper_messages", "Messages, as counted against max_messages." },
    { "max_messages", "looper_max_messages", "The limit on messages." },
    { "idle", "looper_idle", "1 if the looper is idle." },
    { "paused", "looper_paused", "1 if the looper is paused." },
    { "quitting", "looper_quitting", "1 if the looper is quitting." },
    { "posted", "looper_posted_total", "Messages posted." },
    { "delivered", "looper_delivered_total", "Messages delivered." },
    { "dropped", "looper_dropped_total", "Messages dropped." },
    { "refused", "looper_refused_total", "Posts refused because a limit was reached." },
    { "acked", "looper_acked_total", "Attempts that succeeded." },
    { "failed", "looper_failed_total", "Attempts that failed." },
    { "died", "looper_died_total", "Copies given up as dead." },
};

static const struct metric group_metrics[] = {
    { "members", "group_members", "Workers' subscriptions." },
    { "ready", "group_ready_copies", "Copies that wait for a worker or a limit." },
    { "backing_off", "group_backing_off_copies", "Copies that wait for a retry." },
    { "leased", "group_leased_copies", "Copies being worked on." },
    { "dead", "group_dead_copies", "Copies that the group gave up on." },
    { "oldest", "group_oldest_age_seconds", "The longest that a ready copy has been due." },
    { "acked", "group_acked_total", "Attempts that succeeded." },
    { "failed", "group_failed_total", "Attempts that failed." },
    { "died", "group_died_total", "Copies given up as dead." },
};

static void print_header(const char *name, const char *help)
{
    printf("# HELP mqd_%s %s\n# TYPE mqd_%s %s\n", name, help, name,
           strstr(name, "_total") ? "counter" : "gauge");
}

static void print_label(char opener, const char *label, const char *text)
{
    printf("%c%s=\"", opener, label);
    while (*text) {
        size_t plain = strcspn(text, "\"\\\n");

        output_text((struct span){ text, plain });
        text += plain;
        if (*text) {
            printf("\\%c", *text == '\n' ? 'n' : *text);
            text++;
        }
    }
    putchar('"');
}

/* @looper and @group are the records whose names label the series, or NULL. */
static void print_series(const struct metric *metric, const struct record *stats,
                         const struct record *looper, const struct record *group)
{
    const struct record *figures = group ? group : looper ? looper : stats;
    const struct json_value *value = record_value(figures, metric->field);

    /* An older daemon lacks some figures, and a limit of 0 would set off an alert. */
    if (!value && strcmp(metric->field, "set_aside") != 0)
        return;
    printf("mqd_%s", metric->name);
    if (looper)
        print_label('{', "looper", record_text(looper, "looper"));
    if (group)
        print_label(',', "group", record_text(group, "group"));
    fputs(looper ? "} " : " ", stdout);

    int64_t number = value && (value->type == JSON_TRUE || value->type == JSON_STRING)
                         ? 1
                         : record_int(figures, metric->field);
    if (strcmp(metric->field, "oldest") == 0)
        number = MAX(describe_age_ms(figures, record_int(stats, "now")), 0);
    if (strstr(metric->name, "_seconds"))
        printf("%.3f\n", (double)number / 1000);
    else
        printf("%" PRId64 "\n", number);
}

static void print_by_looper(const struct metric *metric, const struct record *stats, bool by_group)
{
    print_header(metric->name, metric->help);
    RECORD_FOR_EACH(looper, record_list(stats, "loopers")) {
        if (!by_group)
            print_series(metric, stats, looper, NULL);
        else
            RECORD_FOR_EACH(group, record_list(looper, "groups"))
                print_series(metric, stats, looper, group);
    }
}

void prometheus_print(const struct record *stats)
{
    print_header("build_info", "The daemon's version, as a label.");
    fputs("mqd_build_info", stdout);
    print_label('{', "version", record_text(stats, "version"));
    puts("} 1");

    for (size_t i = 0; i < ARRAY_LEN(daemon_metrics); i++) {
        print_header(daemon_metrics[i].name, daemon_metrics[i].help);
        print_series(&daemon_metrics[i], stats, NULL, NULL);
    }
    for (size_t i = 0; i < ARRAY_LEN(looper_metrics); i++)
        print_by_looper(&looper_metrics[i], stats, false);
    for (size_t i = 0; i < ARRAY_LEN(group_metrics); i++)
        print_by_looper(&group_metrics[i], stats, true);
}
