/* `list`, `status`, `stats`, `groups`, `dead` and `scan`. */
#include <inttypes.h>
#include <stdio.h>

#include "mqctl/daemon/query.h"
#include "mqctl/print/describe.h"
#include "mqctl/print/prometheus.h"

static void add_next(struct table *table, const struct record *status, int64_t now_ms)
{
    table_span(table, record_has(status, "next") ? STYLE_PLAIN : STYLE_DIM,
               span_of(describe_time(status, "next", now_ms).text));
}

static void add_looper(struct table *table, const struct record *status, int64_t now_ms)
{
    struct buffer unstaffed = { 0 };
    enum style style;
    const char *state = describe_state(status, &style);

    table_text(table, record_text(status, "looper"));
    table_span(table, style, span_of(state));
    TABLE_FIELDS(table, status, "pending", "waiting", "queued", "leased", "dead", "barriers",
                 "subscribers");
    add_next(table, status, now_ms);
    phrase_add_unstaffed(&unstaffed, status);
    table_phrase(table, STYLE_WARNING, &unstaffed);
    table_age(table, status, now_ms);
    if (record_int(status, "retained"))
        table_number(table, record_int(status, "retained"));
    else
        table_text(table, "");
}

static int run_list(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    struct table table = {
        .headings = "LOOPER|STATE|>PENDING|>WAITING|>QUEUED|>LEASED|>DEAD|>BARRIERS|>SUBS|NEXT|"
                    "GROUPS WITH NO WORKER|>AGE|>VALUES"
    };
    const struct mqd_event *reply = query_figures(&conn);
    PILE loopers = pile_of(event_list(reply, "loopers"), "looper");
    struct record status;

    if (connection_echo(&conn, reply))
        return STATUS_DONE;
    for (size_t i = 0; pile_read(&loopers, i, &status); i++)
        add_looper(&table, &status, mqd_get_int(reply, "now"));
    table_print(&table);
    return STATUS_DONE;
}

static void add_pair(struct table *table, const char *name, const char *value)
{
    table_span(table, STYLE_BOLD, span_of(name));
    table_text(table, value);
}

static void add_figure(struct table *table, const struct record *record, const char *name)
{
    table_span(table, STYLE_BOLD, span_of(name));
    table_number(table, record_int(record, name));
}

static int run_status(const struct args *args)
{
    static const char *const flags[] = { "idle", "polling", "paused", "quitting" };
    static const char *const figures[] = { "pending",     "waiting",  "queued",     "leased",
                                           "dead",        "retained", "remembered", "barriers",
                                           "subscribers", "posted",   "delivered",  "dropped",
                                           "refused",     "acked",    "failed",     "died" };
    CONNECTION conn = connection_open(args, 0);
    int64_t now_ms = connection_clock(&conn);
    struct table table = { .headings = "|" };
    const struct mqd_event *reply = connection_ask(&conn, "status");
    struct record status;

    if (!reply || !record_parse(&status, event_line(reply)))
        return STATUS_DONE;
    add_pair(&table, "looper", record_text(&status, "looper"));
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        add_pair(&table, flags[i], record_flag(&status, flags[i]) ? "yes" : "no");
    table_span(&table, STYLE_BOLD, SPAN("next"));
    add_next(&table, &status, now_ms);
    table_span(&table, STYLE_BOLD, SPAN("age"));
    table_age(&table, &status, now_ms);
    if (record_int(&status, "history"))
        add_pair(&table, "history", words_duration(record_int(&status, "history")).text);
    add_pair(&table, "size", words_size(record_int(&status, "bytes")).text);
    for (size_t i = 0; i < ARRAY_LEN(figures); i++)
        add_figure(&table, &status, figures[i]);
    table_print(&table);
    return STATUS_DONE;
}

static void print_totals(const struct record *stats)
{
    struct table table = {
        .headings =
            "LOOPER|>POSTED|>DELIVERED|>DROPPED|>PENDING|>SIZE|>REFUSED|>ACKED|>FAILED|>DIED"
    };
    PILE loopers = pile_of(record_list(stats, "loopers"), "looper");
    struct record status;

    for (size_t i = 0; pile_read(&loopers, i, &status); i++) {
        TABLE_FIELDS(&table, &status, "looper", "posted", "delivered", "dropped", "pending");
        table_text(&table, words_size(record_int(&status, "bytes")).text);
        TABLE_FIELDS(&table, &status, "refused", "acked", "failed", "died");
    }
    table_print(&table);
}

static int run_stats(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    struct table daemon = { .headings = "|" };
    const struct mqd_event *reply = query_figures(&conn);
    struct record stats;

    if (connection_echo(&conn, reply))
        return STATUS_DONE;
    record_parse(&stats, event_line(reply));
    if (args_has(args, "prometheus")) {
        prometheus_print(&stats);
        return STATUS_DONE;
    }
    add_pair(&daemon, "version", record_text(&stats, "version"));
    add_pair(&daemon, "uptime", words_duration(record_int(&stats, "uptime")).text);
    add_figure(&daemon, &stats, "clients");
    add_figure(&daemon, &stats, "wakeups");
    add_pair(&daemon, "rss", words_size(record_int(&stats, "rss")).text);
    add_pair(&daemon, "memory", words_size(record_int(&stats, "memory")).text);
    table_print(&daemon);
    if (record_flag(&stats, "store_failing"))
        output_sentence(STYLE_BAD, "The store cannot be written; the daemon's log says why.");
    if (record_has(&stats, "set_aside"))
        output_sentence(STYLE_BAD, "A damaged store was set aside in %s.",
                        record_text(&stats, "set_aside"));
    putchar('\n');
    print_totals(&stats);
    return STATUS_DONE;
}

static int run_groups(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);

    query_begin_groups(conn.mq, args->operands[0]);
    const struct mqd_event *reply = connection_call(&conn);
    if (connection_echo(&conn, reply))
        return STATUS_DONE;
    struct table table = describe_groups(event_list(reply, "groups"), mqd_get_int(reply, "now"));
    if (table_is_empty(&table) && output_is_terminal())
        say("%s has no groups", args->operands[0]);
    table_print(&table);
    return STATUS_DONE;
}

/* Prints the @reply to `dead`, after an empty line unless it @is_first. Returns whether it did. */
static bool show_dead(struct connection *conn, const struct mqd_event *reply, int64_t now_ms,
                      bool is_first)
{
    if (!reply || connection_echo(conn, reply))
        return reply;
    struct table table = describe_dead(event_list(reply, "messages"), now_ms);
    if (table_is_empty(&table))
        return false;
    if (!is_first)
        putchar('\n');
    table_print(&table);
    print_details(event_list(reply, "messages"));
    if (mqd_get_bool(reply, "more"))
        say("there are more: raise --limit, narrow the pattern, or use 'mqctl scan'");
    return true;
}

static bool show_all_dead(struct connection *conn, int64_t now_ms)
{
    PILE loopers = query_loopers(conn);
    struct record status;
    bool found = false;

    for (size_t i = 0; pile_read(&loopers, i, &status); i++) {
        if (!record_int(&status, "dead"))
            continue;
        connection_begin(conn, "dead");
        mqd_add_text(conn->mq, "to", record_text(&status, "looper"));
        found |= show_dead(conn, connection_call_unless(conn, "denied"), now_ms, !found);
    }
    return found;
}

static int run_dead(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    const int64_t now_ms = connection_clock(&conn);

    if (args->operand_count) {
        connection_begin(&conn, "dead");
        if (show_dead(&conn, connection_call(&conn), now_ms, true) ||
            query_say_if_absent(&conn, args->operands[0]))
            return STATUS_DONE;
    } else if (show_all_dead(&conn, now_ms)) {
        return STATUS_DONE;
    }
    if (output_is_terminal())
        say("no dead messages match");
    return STATUS_DONE;
}

static int run_scan(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    int64_t from = 0;

    do {
        connection_begin(&conn, "scan");
        mqd_add_bool(conn.mq, "bodies", true);
        const struct mqd_event *page = query_page(&conn, LIMIT_PAGE, &from, NULL);

        if (!connection_echo(&conn, page))
            RECORD_FOR_EACH(message, event_list(page, "messages"))
                output_line(message->json, '\n');
    } while (from);
    return STATUS_DONE;
}

const struct command command_scan = {
    .name = "scan",
    .usage = "PATTERN",
    .summary = "print every unfinished or dead message as JSON",
    .about = "Prints a line for each, with its body and its copies, however many there are.\n"
             "It consumes nothing.",
    .examples = "mqctl scan mail >mail.jsonl\n"
                "mqctl scan img --tag album7 | jq -r .body",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_SELECTS,
    .run = run_scan,
};

const struct command command_groups = {
    .name = "groups",
    .usage = "LOOPER",
    .summary = "list a looper's groups",
    .about = "Shows each group's workers, backlog and settings.",
    .examples = "mqctl groups mail",
    .operands = { OPERAND_LOOPER },
    .run = run_groups,
};

static const struct option dead_options[] = {
    { "group", VALUE_TEXT, .help = "only this group's copies", .value = "NAME" },
    { "limit", VALUE_INTEGER, .help = "show at most N (100)", .min = 1, .max = LIMIT_MAX },
    { 0 },
};

const struct command command_dead = {
    .name = "dead",
    .usage = "[PATTERN]",
    .summary = "list the messages that groups gave up on",
    .about = "Shows each dead copy with the reason for its last failure, and its body.\n"
             "Without a pattern it covers all loopers. 'mqctl retry' tries them again.",
    .examples = "mqctl dead\n"
                "mqctl dead mail --key user7",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_SELECTS | COMMAND_OPERAND_OPTIONAL,
    .options = dead_options,
    .run = run_dead,
};

const struct command command_list = {
    .name = "list",
    .summary = "list the loopers",
    .about = "Shows the state and the counts of each looper that you may see.",
    .examples = "mqctl list",
    .run = run_list,
};

const struct command command_status = {
    .name = "status",
    .usage = "LOOPER",
    .summary = "show one looper's state and counts",
    .about = "For the messages behind the counts, use dump.",
    .examples = "mqctl status mail",
    .operands = { OPERAND_LOOPER },
    .run = run_status,
};

static const struct option stats_options[] = {
    { "prometheus", VALUE_FLAG, .help = "print Prometheus's text format", .excludes = "json",
      .local = true },
    { 0 },
};

const struct command command_stats = {
    .name = "stats",
    .summary = "show the daemon's figures",
    .about = "Shows its version, uptime, clients and memory, and each looper's totals.",
    .examples = "mqctl stats\n"
                "mqctl stats --prometheus >mqd.prom.new && mv mqd.prom.new mqd.prom",
    .options = stats_options,
    .run = run_stats,
};
