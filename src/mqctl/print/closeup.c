#include "mqctl/print/closeup.h"

#include "mqctl/print/describe.h"
#include "mqctl/print/pile.h"
#include "mqctl/text/body.h"

#define FAILURES_SHOWN 20

void closeup_deinit(struct closeup *closeup)
{
    buffer_deinit(&closeup->dump);
    buffer_deinit(&closeup->dead);
}

static void write_line(const struct table_sink *sink, enum style style, const char *text)
{
    sink->put(sink->context, 0, style, span_of(text));
    sink->end_line(sink->context);
}

static void write_section(const struct table_sink *sink, struct table table, const char *if_empty)
{
    if (table_is_empty(&table))
        write_line(sink, STYLE_DIM, if_empty);
    table_write(&table, sink);
    sink->end_line(sink->context);
}

static void add_schedule(struct table *table, const struct record *message, int64_t now_ms)
{
    table_text(table, record_text(message, "to"));
    table_text(table, record_text(message, "key"));
    if (record_has(message, "cron"))
        table_styled(table, STYLE_PLAIN, "%s%s%s", record_text(message, "cron"),
                     record_has(message, "tz") ? " " : "", record_text(message, "tz"));
    else
        table_styled(table, STYLE_PLAIN, "every %s",
                     words_duration(record_int(message, "every")).text);
    table_text(table, describe_time(message, "when", now_ms).text);
    table_text(table, record_text(message, "state"));
}

/* An occurrence that has fallen due is among the copies. */
static struct table describe_schedules(const struct record *dump)
{
    static const char *const lists[] = { "copies", "queue" };
    struct table table = { .headings = "SCHEDULE|KEY|RULE|DUE|STATE" };

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        RECORD_FOR_EACH(item, record_list(dump, lists[i]))
            if (describe_is_repeat(item))
                add_schedule(&table, item, record_int(dump, "now"));
    return table;
}

/* The latest first. The daemon gives no time for a failure that is to be retried, so those go
 * before the dead, by their ids. */
static struct pile collect_failures(const struct record *dump, const struct record *dead)
{
    struct pile failures = { 0 };

    RECORD_FOR_EACH(copy, record_list(dump, "copies"))
        if (record_has(copy, "reason"))
            pile_add(&failures, copy, "", INT64_MIN, -record_int(copy, "msg"));
    RECORD_FOR_EACH(copy, record_list(dead, "messages"))
        pile_add(&failures, copy, "", -record_int(copy, "died_at"), -(int64_t)failures.count);
    pile_sort(&failures);
    return failures;
}

static struct span last_line(const char *text)
{
    struct span rest = body_trim(span_of(text));
    const char *end = memrchr(rest.data, '\n', rest.size);

    return end ? span_between(end + 1, span_end(rest)) : rest;
}

static struct table describe_failures(const struct record *dump, const struct record *dead)
{
    struct table table = { .headings = ">FAILED|TO|>TRIES|STATE|REASON|LAST WORDS" };
    PILE failures = collect_failures(dump, dead);
    struct record copy;

    for (size_t i = 0; i < FAILURES_SHOWN && pile_read(&failures, i, &copy); i++) {
        TABLE_FIELDS(&table, &copy, "msg", "to", "attempts");
        if (record_has(&copy, "died_at"))
            table_styled(&table, STYLE_BAD, "died %s",
                         describe_time(&copy, "died_at", record_int(dump, "now")).text);
        else
            table_text(&table, record_has(&copy, "state") ? record_text(&copy, "state") : "dead");
        table_span(&table, STYLE_BAD, span_of(record_text(&copy, "reason")));
        table_span(&table, STYLE_PLAIN, last_line(record_text(&copy, "detail")));
    }
    return table;
}

void closeup_write(const struct closeup *closeup, const struct table_sink *sink)
{
    struct record dump, dead;

    if (!record_parse(&dump, must_span(&closeup->dump)) ||
        !record_parse(&dead, must_span(&closeup->dead)))
        return;
    if (!record_flag(&dump, "ok")) {
        write_line(sink, STYLE_BAD, record_text(&dump, "detail"));
        return;
    }
    write_section(sink, describe_groups(record_list(&dump, "groups"), record_int(&dump, "now")),
                  "No groups");
    write_section(sink, describe_schedules(&dump), "No schedules");
    write_section(sink, describe_failures(&dump, &dead), "No failures");
    if (record_flag(&dump, "more") || record_flag(&dead, "more"))
        write_line(sink, STYLE_WARNING,
                   "It holds more than was looked at: see 'mqctl schedules' and 'mqctl scan'.");
}
