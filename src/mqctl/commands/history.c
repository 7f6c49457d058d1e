/* `mqctl history`: gathers entries from the newest back, and prints them from the oldest on. */
#include <inttypes.h>
#include <search.h>
#include <stdio.h>

#include "base/address.h"
#include "base/duration.h"
#include "base/scan.h"
#include "mqctl/daemon/query.h"
#include "mqctl/print/describe.h"
#include "mqctl/print/trace.h"
#include "mqctl/text/body.h"
#include "mqctl/text/times.h"
#include "mqctl/text/words.h"

#define DAY_MS INT64_C(86400000)
#define LIMIT_DEFAULT 100
#define UNRECORDED_NAMED 10
/* A message's deliveries to other groups may lie between an attempt's start and its end. */
#define DELIVERIES_ASKED 64

struct story {
    struct connection *conn;
    int64_t since_ns, until_ns; /* NS_NEVER if not given */
    size_t limit;
    struct pile entries;
    void *attempts; /* a search.h tree of those that have begun */
};

struct attempt {
    int64_t msg, began_ms;
    char group[GROUP_NAME_MAX + 1];
};

/* Times */

/* A time of day is the latest that is not after @now_ns. */
static const char *parse_past(struct span text, int64_t now_ns, int64_t *ns)
{
    const char *problem = time_parse(text, now_ns - 3 * DAY_MS * NS_PER_MS, ns);

    for (int64_t next; !problem && !time_parse(text, *ns, &next) && next > *ns && next <= now_ns;)
        *ns = next;
    return problem;
}

/* Writes out `today` and `yesterday` as dates, and a whole day as its start or its @end. */
static struct span write_out_day(struct span text, int64_t now_ms, bool end, struct words *room)
{
    const int64_t hour = strtol(words_time(now_ms, "%H").text, NULL, 10);
    struct span time = text, day = span_split(&time, ' ');
    struct words date;

    if (scan_is_name(day, "today"))
        date = words_time(now_ms, "%F");
    else if (scan_is_name(day, "yesterday")) /* from its noon, as a day need not have 24 hours */
        date = words_time(now_ms - (hour + 12) * (DAY_MS / 24), "%F");
    else if (!time.data && day.size == strlen("2026-12-25") && day.data[4] == '-')
        date = words("%.*s", SPAN_ARGS(day));
    else
        return text;
    if (!time.data)
        time = span_of(end ? "23:59:59.999" : "00:00");
    *room = words("%s %.*s", date.text, SPAN_ARGS(time));
    return span_of(room->text);
}

/* Unless @after_ns is NS_NEVER, a time of day is the first after that. */
static int64_t read_time(const struct args *args, const char *name, int64_t now_ms,
                         int64_t after_ns)
{
    const char *const given = args_text(args, name);
    struct span text = body_trim(span_of(given));
    struct words room;
    int64_t ns;

    if (!given)
        return NS_NEVER;
    if (text.size > strlen(" ago") && strncasecmp(span_end(text) - 4, " ago", 4) == 0)
        text.size -= strlen(" ago");
    if (!duration_parse(text, 0, &ns)) {
        if (duration_has_capital_m(text))
            say("--%s: " DURATION_CAPITAL_M, name);
        return now_ms * NS_PER_MS - ns;
    }
    text = write_out_day(text, now_ms, strcmp(name, "until") == 0, &room);

    const char *problem = after_ns == NS_NEVER ? parse_past(text, now_ms * NS_PER_MS, &ns)
                                               : time_parse(text, after_ns, &ns);
    if (problem)
        usage_error(args, "--%s '%s': %s; or a duration such as 24h, for so long ago", name, given,
                    problem);
    return ns;
}

/* Gathering */

/* Returns NULL if the looper is closed to this user, and was not asked for by name. */
static const struct mqd_event *ask_page(struct story *story, const char *pattern, int64_t before,
                                        size_t limit)
{
    struct connection *conn = story->conn;

    mqd_begin(conn->mq, "history");
    mqd_add_text(conn->mq, "to", pattern);
    connection_add_options(conn);
    mqd_add_int(conn->mq, "limit", (int64_t)MIN(limit, LIMIT_MAX));
    if (story->since_ns != NS_NEVER)
        mqd_add_ns(conn->mq, "since", story->since_ns);
    if (story->until_ns != NS_NEVER)
        mqd_add_ns(conn->mq, "until", story->until_ns);
    if (before)
        mqd_add_int(conn->mq, "before", before);
    return connection_call_unless(conn, conn->args->operand_count ? NULL : "denied");
}

/* Takes one more than the limit, to know whether that cuts any off. */
static void gather(struct story *story, const char *pattern)
{
    const struct mqd_event *reply;
    int64_t before = 0, order_ms = INT64_MAX;
    size_t wanted = story->limit + 1;

    while (wanted && (reply = ask_page(story, pattern, before, wanted))) {
        RECORD_FOR_EACH(entry, event_list(reply, "entries")) {
            /* Loopers are merged by time, but each keeps its order where the clock was set back. */
            order_ms = MIN(order_ms, record_int(entry, "time"));
            pile_add(&story->entries, entry, "", order_ms, record_int(entry, "entry"));
            wanted--;
        }
        if (!(before = mqd_get_int(reply, "before")))
            break;
    }
}

/* Returns whether any looper keeps a history now. Names those in use that keep none, or else their
 * absence would read as if nothing had happened there. */
static bool gather_all(struct story *story)
{
    PILE loopers = query_loopers(story->conn);
    CLEANUP(buffer_deinit) struct buffer names = { 0 };
    struct record status;
    size_t unrecorded = 0;
    bool keeping = false;

    for (size_t i = 0; pile_read(&loopers, i, &status); i++) {
        gather(story, record_text(&status, "looper"));
        if (record_int(&status, "history"))
            keeping = true;
        else if ((record_int(&status, "posted") || record_int(&status, "bytes")) &&
                 unrecorded++ < UNRECORDED_NAMED)
            phrase_add(&names, "%s", record_text(&status, "looper"));
    }
    if (keeping && unrecorded)
        say("no history is kept of %.*s%s; 'mqctl dead' has what was given up there",
            SPAN_ARGS(must_span(&names)), unrecorded > UNRECORDED_NAMED ? " and others" : "");
    return keeping;
}

/* Returns whether the looper of @pattern has or keeps a history. */
static bool gather_named(struct story *story, const char *pattern)
{
    gather(story, pattern);
    return story->entries.count || query_has_history(story->conn, pattern);
}

/* Telling */

static int compare_attempts(const void *left, const void *right)
{
    const struct attempt *a = left, *b = right;
    return a->msg != b->msg ? (a->msg > b->msg) - (a->msg < b->msg) : strcmp(a->group, b->group);
}

/* For an attempt whose start is not among those that are shown. Returns -1 if it is not kept. */
static int64_t ask_when_begun(struct story *story, const struct record *end)
{
    struct mqd *mq = story->conn->mq;

    mqd_begin(mq, "history");
    mqd_add_text(mq, "to", record_text(end, "to"));
    mqd_add_int(mq, "msg", record_int(end, "msg"));
    mqd_add_text(mq, "kind", "deliver");
    mqd_add_int(mq, "before", record_int(end, "entry"));
    mqd_add_int(mq, "limit", DELIVERIES_ASKED);
    RECORD_FOR_EACH(start, event_list(connection_call(story->conn), "entries")) {
        if (record_is(start, "kind", "gap"))
            break;
        if (record_is(start, "group", record_text(end, "group")))
            return record_int(start, "time");
    }
    return -1;
}

/* Returns how long the attempt took that @entry ends, or -1. */
static int64_t time_attempt(struct story *story, const struct record *entry)
{
    struct attempt key = { record_int(entry, "msg"), record_int(entry, "time"), "" };
    const bool begins = record_is(entry, "kind", "deliver");
    int64_t began_ms = -1;

    if (!record_has(entry, "group") ||
        !(begins || record_is(entry, "kind", "ack") || record_is(entry, "kind", "nack") ||
          record_is(entry, "kind", "dead")))
        return -1;
    snprintf(key.group, sizeof(key.group), "%s", record_text(entry, "group"));

    struct attempt **known = tfind(&key, &story->attempts, compare_attempts);
    if (known) {
        CLEANUP(freep) struct attempt *attempt = *known;
        began_ms = attempt->began_ms;
        tdelete(&key, &story->attempts, compare_attempts);
    }
    if (begins) {
        must(tsearch(memcpy(must(malloc(sizeof(key))), &key, sizeof(key)), &story->attempts,
                     compare_attempts));
        return -1;
    }
    began_ms = began_ms < 0 ? ask_when_begun(story, entry) : began_ms;
    return began_ms < 0 ? -1 : record_int(entry, "time") - began_ms;
}

static void tell(struct story *story)
{
    const size_t count = story->entries.count;
    int64_t nacked = 0; /* the message of the line before, if that was a nack */
    struct record entry;

    pile_sort(&story->entries);
    for (size_t i = count - MIN(count, story->limit); pile_read(&story->entries, i, &entry); i++) {
        if (story->conn->json) {
            output_line(entry.json, '\n');
            continue;
        }
        if (record_is(&entry, "kind", "gap")) { /* attempts may have ended and begun in it */
            tdestroy(story->attempts, free);
            story->attempts = NULL;
        }
        const bool repeats =
            record_is(&entry, "kind", "dead") && record_int(&entry, "msg") == nacked;
        print_trace(&entry,
                    &(struct hindsight){ repeats ? -1 : time_attempt(story, &entry), !repeats });
        nacked = record_is(&entry, "kind", "nack") ? record_int(&entry, "msg") : 0;
    }
    tdestroy(story->attempts, free);
    if (count > story->limit && !args_has(story->conn->args, "limit"))
        say("these are the newest %zu: for more, give --since or --limit", story->limit);
}

static void explain_none(const struct args *args, bool keeping)
{
    const struct span looper =
        args->operand_count ? address_looper(span_of(args->operands[0])) : SPAN("LOOPER");

    if (!keeping)
        say("%s no history; 'mqctl create %.*s --history 7d' starts one, or 'history' in "
            "mqd.conf",
            args->operand_count ? "that looper keeps" : "the loopers keep", SPAN_ARGS(looper));
    else if (output_is_terminal())
        say("no entries match");
}

static int run_history(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    const int64_t now_ms = connection_clock(&conn);
    const int64_t usual = args_has(args, "since") ? INT32_MAX : LIMIT_DEFAULT;
    struct story story = { .conn = &conn,
                           .since_ns = read_time(args, "since", now_ms, NS_NEVER),
                           .limit = (size_t)args_number(args, "limit", usual) };

    story.until_ns = read_time(args, "until", now_ms, story.since_ns);
    if (story.since_ns != NS_NEVER && story.since_ns > story.until_ns)
        usage_error(args, "--since is later than --until");

    const char *pattern = args->operand_count ? args->operands[0] : NULL;
    const bool keeping = pattern ? gather_named(&story, pattern) : gather_all(&story);
    tell(&story);
    if (!story.entries.count && (!pattern || !query_say_if_absent(&conn, pattern)))
        explain_none(args, keeping);
    pile_deinit(&story.entries);
    return STATUS_DONE;
}

static const struct option history_options[] = {
    { "kind", VALUE_CHOICE, .help = "only entries of this kind",
      .value = "post|deliver|ack|nack|dead|remove|expire|retry|purge|reschedule|barrier|unbarrier|"
               "quit|gap" },
    { "since", VALUE_TEXT, .help = "from this time or day on, or from this long ago",
      .value = "WHEN", .local = true },
    { "until", VALUE_TEXT, .help = "up to this time or day, or to this long ago", .value = "WHEN",
      .local = true },
    { "limit", VALUE_INTEGER, .help = "show only the newest N (100, or all with --since)", .min = 1,
      .max = INT32_MAX, .local = true },
    { 0 },
};

const struct command command_history = {
    .name = "history",
    .usage = "[PATTERN]",
    .summary = "show what has happened",
    .about = "Prints what a monitor would have shown, oldest first, with how long each attempt\n"
             "took and why it failed. A looper keeps that once it has the setting --history.\n"
             "Without a pattern it covers all loopers.",
    .examples = "mqctl history mail --key user7 --since yesterday\n"
                "mqctl history --kind dead --since 18:00",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_SELECTS | COMMAND_OPERAND_OPTIONAL,
    .options = history_options,
    .run = run_history,
};
