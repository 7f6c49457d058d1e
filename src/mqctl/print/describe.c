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
    struct record group;

    for (struct json_reader list = record_list(status, "groups"); record_next(&list, &group);)
        if (!record_int(&group, "members") &&
            (record_int(&group, "ready") || record_int(&group, "backing_off")))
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

void phrase_add(struct buffer *phrase, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    CLEANUP(freep) char *text = must_format(format, arguments);
    va_end(arguments);
    buffer_printf(phrase, "%s%s", buffer_size(phrase) ? ", " : "", text);
}

void phrase_add_row(struct buffer *phrase, const struct field *row, const struct record *record)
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
    struct record group;

    for (struct json_reader list = record_list(status, "groups"); record_next(&list, &group);)
        if (!record_int(&group, "members"))
            phrase_add(phrase, "%s", record_text(&group, "group"));
}

void phrase_add_owner(struct buffer *phrase, const struct record *thing)
{
    int64_t pid = record_int(thing, "pid");
    struct words user = words_user(record_int(thing, "uid"));

    /* What is detached outlives its process, whose number may now be another's. */
    if (pid <= 0)
        phrase_add(phrase, "%s", user.text);
    else if (record_flag(thing, "detach"))
        phrase_add(phrase, "pid %" PRId64 " of %s", pid, user.text);
    else
        phrase_add(phrase, "%s of %s", words_process(pid).text, user.text);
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

void table_owner(struct table *table, const struct record *thing)
{
    struct buffer phrase = { 0 };

    phrase_add_owner(&phrase, thing);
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
    struct buffer shown = { 0 };
    bool cut = output_is_terminal() && text.size > BODY_SHOWN;

    if (cut)
        text.size = utf8_valid_size((struct span){ text.data, BODY_SHOWN });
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
    struct record copy;

    while (record_next(&copies, &copy)) {
        if (body_trim(span_of(record_text(&copy, "detail"))).size == 0)
            continue;
        putchar('\n');
        output_sentence(STYLE_BOLD, "Message %" PRId64 " failed in the group '%s' with:",
                        record_int(&copy, "msg"), record_text(&copy, "group"));
        print_detail(&copy);
    }
}

struct table describe_dead(struct json_reader copies, int64_t now_ms)
{
    struct table table = { .headings = ">MSG|TO|GROUP|DUE|DIED|>ATTEMPTS|REASON|POSTED WITH|BODY" };
    struct record copy;

    while (record_next(&copies, &copy)) {
        table_number(&table, record_int(&copy, "msg"));
        table_text(&table, record_text(&copy, "to"));
        table_text(&table, record_text(&copy, "group"));
        table_text(&table, words_relative(record_int(&copy, "when"), now_ms).text);
        table_text(&table, record_has(&copy, "died_at")
                               ? words_relative(record_int(&copy, "died_at"), now_ms).text
                               : "");
        table_number(&table, record_int(&copy, "attempts"));
        table_span(&table, STYLE_BAD, span_of(record_text(&copy, "reason")));
        table_traits(&table, &copy);
        table_body(&table, &copy);
    }
    return table;
}

static void add_attempts(struct table *table, const struct record *group)
{
    const int64_t backoff_ms = record_int(group, "backoff");
    char attempts[24] = "any number";

    if (record_int(group, "max_attempts"))
        snprintf(attempts, sizeof(attempts), "%" PRId64, record_int(group, "max_attempts"));
    table_styled(table, STYLE_PLAIN, "%s, %s to %s apart", attempts,
                 words_duration(backoff_ms).text,
                 words_duration(MAX(backoff_ms, record_int(group, "max_backoff"))).text);
}

static void add_other_settings(struct table *table, const struct record *group)
{
    static const char shown_elsewhere[] = " max_attempts backoff max_backoff per ";
    struct buffer phrase = { 0 };

    for (unsigned i = 0; i < group_fields.count; i++) {
        char name[64];

        snprintf(name, sizeof(name), " %s ", group_fields.rows[i].name);
        if (!strstr(shown_elsewhere, name))
            phrase_add_row(&phrase, &group_fields.rows[i], group);
    }
    table_phrase(table, STYLE_PLAIN, &phrase);
}

struct table describe_groups(struct json_reader groups, int64_t now_ms)
{
    struct table table = { .headings = "GROUP|PATTERN|>WORKERS|>READY|>BACKOFF|>LEASED|>DEAD|"
                                       "ATTEMPTS|ORIGIN|>AGE|>ACKED|>FAILED|SETTINGS" };
    static const char *const counts[] = { "members", "ready", "backing_off", "leased", "dead" };
    struct record group;

    while (record_next(&groups, &group)) {
        table_text(&table, record_text(&group, "group"));
        table_text(&table, record_text(&group, "to"));
        for (size_t i = 0; i < ARRAY_LEN(counts); i++)
            table_number(&table, record_int(&group, counts[i]));
        add_attempts(&table, &group);
        table_text(&table, record_flag(&group, "configured") ? "configured" : "");
        table_age(&table, &group, now_ms);
        table_number(&table, record_int(&group, "acked"));
        table_number(&table, record_int(&group, "failed"));
        add_other_settings(&table, &group);
    }
    return table;
}
