/* `mqctl schedules`: each repeat, with its next time and how its last run went. */
#include "mqctl/daemon/query.h"
#include "mqctl/print/describe.h"

/* An occurrence has a few entries of history, and a few more for each group. */
#define ENTRIES_ASKED 32

struct listing {
    struct connection *conn;
    struct table table;
    int64_t now_ms;
    bool has_history; /* the looper that is being listed */
};

/* Returns the occurrences of repeats: the pending ones, and earlier ones that are unfinished or
 * dead. Those of one repeat have one name, and the newest is first. */
static struct pile collect(struct connection *conn, const char *pattern, const char *excused)
{
    struct pile occurrences = { 0 };
    int64_t from = 0;

    do {
        mqd_begin(conn->mq, "scan");
        mqd_add_text(conn->mq, "to", pattern);
        const struct mqd_event *page = query_page(conn, LIMIT_MAX, &from, excused);
        if (!page)
            break;
        RECORD_FOR_EACH(message, event_list(page, "messages")) {
            if (!describe_is_repeat(message))
                continue;
            CLEANUP(freep)
            char *name =
                must_printf("%s %s", record_text(message, "to"), record_text(message, "key"));
            pile_add(&occurrences, message, name, -record_int(message, "msg"), 0);
        }
    } while (from);
    pile_sort(&occurrences);
    return occurrences;
}

static bool is_same_repeat(const struct pile *occurrences, size_t a, size_t b)
{
    return b < occurrences->count &&
           strcmp(occurrences->items[a].name, occurrences->items[b].name) == 0;
}

static bool is_pending(const struct record *message)
{
    RECORD_FOR_EACH(copy, record_list(message, "copies"))
        if (record_is(copy, "state", "leased") || record_int(copy, "attempts"))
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

/* Adds the state of the newest occurrence that is due, unfinished or dead. */
static void add_state(struct table *table, const struct pile *occurrences, size_t newest)
{
    struct record message;
    const char *waits = "";

    for (size_t i = newest; is_same_repeat(occurrences, newest, i); i++) {
        pile_read(occurrences, i, &message);
        if (record_has(&message, "state") && !record_is(&message, "state", "future"))
            waits = record_is(&message, "state", "paused") ? "paused" : "waiting";
        RECORD_FOR_EACH(copy, record_list(&message, "copies")) {
            if (record_is(copy, "state", "leased")) {
                table_span(table, STYLE_GOOD, SPAN("running"));
                return;
            }
            if (record_is(copy, "state", "ready")) {
                waits = "waiting";
            } else if (!*waits) {
                table_styled(table, STYLE_BAD, "%s: %s",
                             record_is(copy, "state", "dead") ? "dead" : "to be retried",
                             record_text(copy, "reason"));
                return;
            }
        }
    }
    table_span(table, STYLE_WARNING, span_of(waits));
}

/* Returns NULL for an entry of history that ends no run. */
static const char *outcome_of(const struct record *entry, enum style *style)
{
    *style = STYLE_BAD;
    if (describe_is_failure(entry))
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

/* Adds how the last run went, if the history says. */
static bool add_last(struct listing *listing, const char *to, const char *key)
{
    struct mqd *mq = listing->conn->mq;
    enum style style;

    mqd_begin(mq, "history");
    mqd_add_text(mq, "to", to);
    mqd_add_text(mq, "key", key);
    mqd_add_int(mq, "limit", ENTRIES_ASKED);
    RECORD_FOR_EACH(entry, event_list(connection_call(listing->conn), "entries")) {
        const char *outcome = outcome_of(entry, &style), *reason = record_text(entry, "reason");
        if (outcome) {
            table_styled(&listing->table, style, "%s %s%s%s", outcome,
                         describe_time(entry, "time", listing->now_ms).text, *reason ? ": " : "",
                         reason);
            return true;
        }
    }
    return false;
}

static void add_repeat(struct listing *listing, const struct pile *occurrences, size_t newest)
{
    struct table *table = &listing->table;
    struct record message;

    pile_read(occurrences, newest, &message);
    if (!is_pending(&message)) /* it has been removed, and this is what it left */
        return;
    if (listing->conn->json) {
        output_line(message.json, '\n');
        return;
    }
    const char *to = record_text(&message, "to"), *key = record_text(&message, "key");
    table_text(table, to);
    /* A crontab's keys would only say the end of the address again. */
    table_text(table, strcmp(strrchr(to, '/') + 1, key) == 0 ? "" : key);
    add_rule(table, &message);
    add_next(listing, &message);
    add_state(table, occurrences, newest);
    if (!listing->has_history || !add_last(listing, to, key))
        table_text(table, "");
}

static void add_looper(struct listing *listing, const char *pattern, const char *excused)
{
    PILE occurrences = collect(listing->conn, pattern, excused);

    listing->has_history = occurrences.count && query_has_history(listing->conn, pattern);
    for (size_t i = 0; i < occurrences.count; i++)
        if (i == 0 || !is_same_repeat(&occurrences, i - 1, i))
            add_repeat(listing, &occurrences, i);
}

static void add_all_loopers(struct listing *listing)
{
    PILE loopers = query_loopers(listing->conn);
    struct record status;

    for (size_t i = 0; pile_read(&loopers, i, &status); i++)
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
