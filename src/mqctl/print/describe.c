#include "mqctl/print/describe.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/utf8.h"
#include "mqctl/text/body.h"
#include "schema/settings.h"

#define BODY_SHOWN 60

static bool has_stranded_jobs(const struct record *status)
{
    RECORD_FOR_EACH(group, record_list(status, "groups"))
        if (!record_int(group, "members") &&
            (record_int(group, "ready") || record_int(group, "backing_off")))
            return true;
    return false;
}

const char *describe_state(const struct record *status, enum style *style)
{
    *style = STYLE_WARNING;
    if (record_flag(status, "quitting"))
        return "quitting";
    if (record_flag(status, "paused"))
        return "paused";
    if (record_int(status, "barriers"))
        return "barrier";
    if (has_stranded_jobs(status))
        return "no worker";
    if (record_int(status, "waiting") && !record_int(status, "subscribers"))
        return "waiting";
    *style = record_flag(status, "idle") ? STYLE_PLAIN : STYLE_GOOD;
    return record_flag(status, "idle") ? "idle" : "busy";
}

int64_t describe_age_ms(const struct record *figures, int64_t now_ms)
{
    return record_has(figures, "oldest") ? MAX(now_ms - record_int(figures, "oldest"), 0) : -1;
}

struct words describe_time(const struct record *record, const char *name, int64_t now_ms)
{
    return record_has(record, name) ? words_relative(record_int(record, name), now_ms) : words("-");
}

struct words describe_owner(const struct record *thing)
{
    const int64_t pid = record_int(thing, "pid");
    const struct words user = words_user(record_int(thing, "uid"));

    if (pid <= 0)
        return user;
    /* What is detached outlives its process, whose number may now be another's. */
    if (record_flag(thing, "detach"))
        return words("pid %" PRId64 " of %s", pid, user.text);
    return words("%s of %s", words_process(pid).text, user.text);
}

bool describe_is_repeat(const struct record *message)
{
    return record_has(message, "cron") || record_has(message, "every");
}

bool describe_is_failure(const struct record *trace)
{
    return record_is(trace, "kind", "dead") ||
           (record_is(trace, "kind", "nack") && !record_flag(trace, "release"));
}

void phrase_add(struct buffer *phrase, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    CLEANUP(freep) char *text = must_format(format, arguments);
    va_end(arguments);
    buffer_printf(phrase, "%s%s", buffer_size(phrase) ? ", " : "", text);
}

/* Adds the field of @row, unless it is absent or the default: `rate 10/1s`, `exclusive`. */
static void phrase_add_row(struct buffer *phrase, const struct field *row,
                           const struct record *record)
{
    const struct json_value *value = record_value(record, row->name);
    const int64_t number = record_int(record, row->name);
    const int64_t initial =
        row->kind == KIND_DURATION && row->initial > 0 ? row->initial / NS_PER_MS : row->initial;

    if (!record_has(record, row->name) || value->type == JSON_FALSE ||
        (value->type == JSON_NUMBER && number == initial))
        return;
    if (row->kind == KIND_FLAG)
        phrase_add(phrase, "%s", row->name);
    else if (row->kind == KIND_TEXT)
        phrase_add(phrase, "%s \"%s\"", row->name, record_text(record, row->name));
    else if (row->kind == KIND_CHOICE)
        phrase_add(phrase, "%s %s", row->name, record_text(record, row->name));
    else if (row->kind == KIND_DURATION)
        phrase_add(phrase, "%s %s", row->name, words_duration(number).text);
    else if (row->kind == KIND_RATE)
        phrase_add(phrase, "%s %" PRId64 "/%s", row->name, number,
                   words_duration(record_int(record, "per")).text);
    else
        phrase_add(phrase, "%s %.15g", row->name, strtod(value->text.data, NULL));
}

void phrase_add_traits(struct buffer *phrase, const struct record *message)
{
    static const char *const numbers[] = { "what", "missed", "watch" };
    static const char *const texts[] = { "tag", "key" };
    static const char *const flags[] = { "front", "async", "volatile", "durable" };

    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        if (record_int(message, numbers[i]))
            phrase_add(phrase, "%s %" PRId64, numbers[i], record_int(message, numbers[i]));
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        if (record_has(message, texts[i]))
            phrase_add(phrase, "%s \"%s\"", texts[i], record_text(message, texts[i]));
    for (unsigned i = 0; i < term_fields.count; i++)
        if (!term_fields.rows[i].internal)
            phrase_add_row(phrase, &term_fields.rows[i], message);
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        if (record_flag(message, flags[i]))
            phrase_add(phrase, "%s", flags[i]);
}

void phrase_add_unstaffed(struct buffer *phrase, const struct record *status)
{
    RECORD_FOR_EACH(group, record_list(status, "groups"))
        if (!record_int(group, "members"))
            phrase_add(phrase, "%s", record_text(group, "group"));
}

void table_fields(struct table *table, const struct record *record, const char **names)
{
    for (; *names; names++) {
        const struct json_value *value = record_value(record, *names);

        if (value && value->type == JSON_STRING)
            table_text(table, record_text(record, *names));
        else
            table_number(table, record_int(record, *names));
    }
}

void table_phrase(struct table *table, enum style style, struct buffer *phrase)
{
    table_span(table, style, must_span(phrase));
    buffer_deinit(phrase);
}

void table_traits(struct table *table, const struct record *message)
{
    struct buffer phrase = { 0 };

    phrase_add_traits(&phrase, message);
    table_phrase(table, STYLE_PLAIN, &phrase);
}

void table_age(struct table *table, const struct record *figures, int64_t now_ms)
{
    const int64_t age_ms = describe_age_ms(figures, now_ms);

    table_span(table, age_ms < 0 ? STYLE_DIM : STYLE_PLAIN,
               span_of(age_ms < 0 ? "-" : words_duration(age_ms).text));
}

void table_body(struct table *table, const struct record *message)
{
    CLEANUP(buffer_deinit) struct buffer scratch = { 0 };
    struct span text = body_text(record_value(message, "body"), &scratch);
    bool cut = output_is_terminal() && text.size > BODY_SHOWN;

    if (cut)
        text.size = utf8_valid_size((struct span){ text.data, BODY_SHOWN });
    struct buffer shown = { 0 };
    buffer_append(&shown, text);
    buffer_append(&shown, cut ? SPAN("...") : SPAN(""));
    table_phrase(table, STYLE_PLAIN, &shown);
}

void print_detail(const struct record *failure)
{
    for (struct span rest = body_trim(span_of(record_text(failure, "detail"))); rest.size;) {
        struct span line = span_split(&rest, '\n');

        line.size -= line.size && line.data[line.size - 1] == '\r';
        output_sentence(STYLE_PLAIN, "%s%.*s", line.size ? "    " : "", SPAN_ARGS(line));
    }
}

void print_details(struct json_reader copies)
{
    RECORD_FOR_EACH(copy, copies) {
        if (body_trim(span_of(record_text(copy, "detail"))).size == 0)
            continue;
        putchar('\n');
        output_sentence(STYLE_BOLD, "Message %" PRId64 " failed in the group '%s' with:",
                        record_int(copy, "msg"), record_text(copy, "group"));
        print_detail(copy);
    }
}

struct table describe_dead(struct json_reader copies, int64_t now_ms)
{
    struct table table = { .headings = ">MSG|TO|GROUP|DUE|DIED|>ATTEMPTS|REASON|POSTED WITH|BODY" };

    RECORD_FOR_EACH(copy, copies) {
        TABLE_FIELDS(&table, copy, "msg", "to", "group");
        table_text(&table, describe_time(copy, "when", now_ms).text);
        table_text(&table,
                   record_has(copy, "died_at") ? describe_time(copy, "died_at", now_ms).text : "");
        table_number(&table, record_int(copy, "attempts"));
        table_span(&table, STYLE_BAD, span_of(record_text(copy, "reason")));
        table_traits(&table, copy);
        table_body(&table, copy);
    }
    return table;
}

static void add_attempts(struct table *table, const struct record *group)
{
    const int64_t backoff_ms = record_int(group, "backoff");
    const int64_t most = record_int(group, "max_attempts");

    table_styled(table, STYLE_PLAIN, "%s, %s to %s apart",
                 most ? words("%" PRId64, most).text : "any number",
                 words_duration(backoff_ms).text,
                 words_duration(MAX(backoff_ms, record_int(group, "max_backoff"))).text);
}

static void add_other_settings(struct table *table, const struct record *group)
{
    static const char shown_elsewhere[] = " max_attempts backoff max_backoff per ";
    struct buffer phrase = { 0 };

    for (unsigned i = 0; i < group_fields.count; i++)
        if (!strstr(shown_elsewhere, words(" %s ", group_fields.rows[i].name).text))
            phrase_add_row(&phrase, &group_fields.rows[i], group);
    table_phrase(table, STYLE_PLAIN, &phrase);
}

struct table describe_groups(struct json_reader groups, int64_t now_ms)
{
    struct table table = { .headings = "GROUP|PATTERN|>WORKERS|>READY|>BACKOFF|>LEASED|>DEAD|"
                                       "ATTEMPTS|ORIGIN|>AGE|>ACKED|>FAILED|SETTINGS" };

    RECORD_FOR_EACH(group, groups) {
        TABLE_FIELDS(&table, group, "group", "to", "members", "ready", "backing_off", "leased",
                     "dead");
        add_attempts(&table, group);
        table_text(&table, record_flag(group, "configured") ? "configured" : "");
        table_age(&table, group, now_ms);
        TABLE_FIELDS(&table, group, "acked", "failed");
        add_other_settings(&table, group);
    }
    return table;
}
