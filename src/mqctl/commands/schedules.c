/* `mqctl schedules`: each repeat, with its next time and how its last run went. */
#include "base/address.h"
#include "mqctl/daemon/loopers.h"
#include "mqctl/print/describe.h"

/* An occurrence has a few entries of history, and a few more for each group. */
#define ENTRIES_ASKED 32

/* A message of a repeat: the pending one, or an earlier one that is unfinished or dead. */
struct occurrence {
    char *to, *key, *json;
    int64_t msg;
};

struct listing {
    struct connection *conn;
    struct table table;
    int64_t now_ms;
    struct buffer occurrences; /* of one looper */
    bool has_history;
};

static void collect(struct listing *listing, const char *pattern, const char *excused)
{
    struct mqd *mq = listing->conn->mq;
    struct record message;
    int64_t from = 0;

    do {
        mqd_begin(mq, "scan");
        mqd_add_text(mq, "to", pattern);
        mqd_add_int(mq, "limit", LIMIT_MAX);
        if (from)
            mqd_add_int(mq, "from", from);
        const struct mqd_event *reply = connection_call_unless(listing->conn, excused);
        if (!reply)
            return;
        for (struct json_reader list = event_list(reply, "messages"); record_next(&list, &message);)
            if (record_has(&message, "cron") || record_has(&message, "every")) {
                const struct occurrence found = {
                    must(strdup(record_text(&message, "to"))),
                    must(strdup(record_text(&message, "key"))),
                    must(strndup(message.json.data, message.json.size)),
                    record_int(&message, "msg"),
                };
                buffer_append(&listing->occurrences,
                              (struct span){ (const char *)&found, sizeof(found) });
            }
        from = mqd_get_int(reply, "next");
    } while (from);
}

static int compare_repeats(const struct occurrence *a, const struct occurrence *b)
{
    const int order = strcmp(a->to, b->to);
    return order ? order : strcmp(a->key, b->key);
}

/* Within a repeat, the newest first. */
static int compare_occurrences(const void *left, const void *right)
{
    const struct occurrence *a = left, *b = right;
    const int order = compare_repeats(a, b);
    return order ? order : (a->msg < b->msg) - (a->msg > b->msg);
}

static bool is_pending(const struct record *message)
{
    struct record copy;

    for (struct json_reader list = record_list(message, "copies"); record_next(&list, &copy);)
        if (record_is(&copy, "state", "leased") || record_int(&copy, "attempts"))
            return false;
    return true;
}

static void add_rule(struct table *table, const struct record *message)
{
    if (record_has(message, "cron"))
        table_text(table, record_text(message, "cron"));
    else
        table_styled(table, STYLE_PLAIN, "every %s",
                     words_duration(record_int(message, "every")).text);
    table_text(table, record_text(message, "tz"));
}

static void add_next(struct listing *listing, const struct record *message)
{
    const int64_t when_ms = record_int(message, "when");

    if (record_has(message, "when"))
        table_styled(&listing->table, when_ms < listing->now_ms ? STYLE_WARNING : STYLE_PLAIN,
                     "%s (%s)", words_time(when_ms, "%a %F %R %Z").text,
                     words_relative(when_ms, listing->now_ms).text);
    else
        table_span(&listing->table, STYLE_WARNING, SPAN("waits for the clock or its zone"));
}

/* What the newest occurrence that is due, unfinished or dead is at. */
static void add_state(struct listing *listing, const struct occurrence *first, size_t count)
{
    struct record message, copy;
    const char *waits = "";

    for (size_t i = 0; i < count; i++) {
        record_parse(&message, span_of(first[i].json));
        if (record_has(&message, "state") && !record_is(&message, "state", "future"))
            waits = record_is(&message, "state", "paused") ? "paused" : "waiting";
        for (struct json_reader list = record_list(&message, "copies");
             record_next(&list, &copy);) {
            if (record_is(&copy, "state", "leased")) {
                table_span(&listing->table, STYLE_GOOD, SPAN("running"));
                return;
            }
            if (record_is(&copy, "state", "ready")) {
                waits = "waiting";
            } else if (!*waits) {
                table_styled(&listing->table, STYLE_BAD, "%s: %s",
                             record_is(&copy, "state", "dead") ? "dead" : "to be retried",
                             record_text(&copy, "reason"));
                return;
            }
        }
    }
    table_span(&listing->table, STYLE_WARNING, span_of(waits));
}

/* Returns NULL for an entry of history that ends no run. */
static const char *outcome_of(const struct record *entry, enum style *style)
{
    *style = STYLE_BAD;
    if (record_is(entry, "kind", "dead") ||
        (record_is(entry, "kind", "nack") && !record_flag(entry, "release")))
        return "failed";
    if (record_is(entry, "kind", "expire"))
        return "expired";
    if (record_is(entry, "outcome", "dropped"))
        return "dropped";
    *style = STYLE_PLAIN;
    if (record_is(entry, "kind", "deliver") && !record_has(entry, "group"))
        return "delivered";
    return record_is(entry, "kind", "ack") ? "succeeded" : NULL;
}

static void add_last(struct listing *listing, const struct occurrence *occurrence)
{
    struct mqd *mq = listing->conn->mq;
    struct json_reader entries = json_reader(SPAN("[]"), 1);
    struct record entry;
    enum style style;

    if (listing->has_history) {
        mqd_begin(mq, "history");
        mqd_add_text(mq, "to", occurrence->to);
        mqd_add_text(mq, "key", occurrence->key);
        mqd_add_int(mq, "limit", ENTRIES_ASKED);
        entries = event_list(connection_call(listing->conn), "entries");
    }
    while (record_next(&entries, &entry)) {
        const char *outcome = outcome_of(&entry, &style), *reason = record_text(&entry, "reason");
        if (outcome) {
            table_styled(&listing->table, style, "%s %s%s%s", outcome,
                         words_relative(record_int(&entry, "time"), listing->now_ms).text,
                         *reason ? ": " : "", reason);
            return;
        }
    }
    table_text(&listing->table, "");
}

static void add_repeat(struct listing *listing, const struct occurrence *newest, size_t count)
{
    struct record message;

    record_parse(&message, span_of(newest->json));
    if (!is_pending(&message)) /* it has been removed, and this is what it left */
        return;
    if (listing->conn->json) {
        output_line(message.json, '\n');
        return;
    }
    table_text(&listing->table, newest->to);
    /* A crontab's keys would only say the end of the address again. */
    table_text(&listing->table,
               strcmp(strrchr(newest->to, '/') + 1, newest->key) == 0 ? "" : newest->key);
    add_rule(&listing->table, &message);
    add_next(listing, &message);
    add_state(listing, newest, count);
    add_last(listing, newest);
}

static void add_looper(struct listing *listing, const char *pattern, const char *excused)
{
    const struct span looper = address_looper(span_of(pattern));

    collect(listing, pattern, excused);
    const size_t count = must_span(&listing->occurrences).size / sizeof(struct occurrence);
    struct occurrence *all = (void *)listing->occurrences.data;
    if (!all)
        return;
    mqd_begin(listing->conn->mq, "status");
    mqd_add_text_n(listing->conn->mq, "looper", looper.data, looper.size);
    const struct mqd_event *status = connection_call_unless(listing->conn, "not_found");
    listing->has_history = status && mqd_get_int(status, "history");

    qsort(all, count, sizeof(*all), compare_occurrences);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_repeats(&all[first], &all[end]) == 0)
            end++;
        add_repeat(listing, &all[first], end - first);
    }
    for (size_t i = 0; i < count; i++) {
        free(all[i].to);
        free(all[i].key);
        free(all[i].json);
    }
    buffer_deinit(&listing->occurrences);
}

static void add_all_loopers(struct listing *listing)
{
    LOOPERS loopers = loopers_ask(listing->conn);
    struct record status;

    while (loopers_next(&loopers, &status))
        if (record_int(&status, "pending"))
            add_looper(listing, record_text(&status, "looper"), "denied");
}

static int run_schedules(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    struct listing listing = {
        .conn = &conn,
        .table.headings = "TO|KEY|RULE|ZONE|NEXT|STATE|LAST RUN",
        .now_ms = connection_clock(&conn),
    };

    if (args->operand_count)
        add_looper(&listing, args->operands[0], NULL);
    else
        add_all_loopers(&listing);
    if (table_is_empty(&listing.table) && !conn.json && output_is_terminal())
        say("there are no schedules");
    table_print(&listing.table);
    return STATUS_DONE;
}

const struct command command_schedules = {
    .name = "schedules",
    .usage = "[PATTERN]",
    .summary = "list the repeats and their next times",
    .about = "Shows each message that has --cron or --every: its rule, its next time, whether\n"
             "it is running or has failed, and with history how its last run went.",
    .examples = "mqctl schedules\n"
                "mqctl schedules ops",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_OPERAND_OPTIONAL,
    .run = run_schedules,
};
