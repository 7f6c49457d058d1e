#include "mqctl/print/trace.h"

#include <inttypes.h>
#include <stdio.h>

#include "mqctl/print/describe.h"
#include "mqctl/text/body.h"

static enum style style_of(const struct record *trace)
{
    if (describe_is_failure(trace))
        return STYLE_BAD;
    if (record_is(trace, "kind", "deliver") || record_is(trace, "kind", "ack"))
        return STYLE_GOOD;
    return record_is(trace, "kind", "post") ? STYLE_BOLD : STYLE_WARNING;
}

static void describe_post(const struct record *trace, struct buffer *phrase)
{
    int64_t when_ms = record_int(trace, "when"), time_ms = record_int(trace, "time");

    phrase_add(phrase, "by %s", words_user(record_int(trace, "uid")).text);
    if (when_ms > time_ms)
        phrase_add(phrase, "due %s", words_relative(when_ms, time_ms).text);
    phrase_add_traits(phrase, trace);
}

static void describe_message(const struct record *trace, const struct hindsight *past,
                             struct buffer *phrase)
{
    phrase_add(phrase, "message %" PRId64, record_int(trace, "msg"));
    if (record_is(trace, "kind", "post"))
        describe_post(trace, phrase);
    else if (past && record_has(trace, "key"))
        phrase_add(phrase, "key \"%s\"", record_text(trace, "key"));
    if (record_has(trace, "outcome"))
        phrase_add(phrase, "%s", record_text(trace, "outcome"));
    if (record_has(trace, "pid"))
        phrase_add(phrase, "to pid %" PRId64, record_int(trace, "pid"));
    if (record_has(trace, "group"))
        phrase_add(phrase, "group %s, attempt %" PRId64, record_text(trace, "group"),
                   record_int(trace, "attempt"));
    if (record_flag(trace, "release"))
        phrase_add(phrase, "released");
    if (past && past->took_ms >= 0)
        phrase_add(phrase, "took %s", words_duration(past->took_ms).text);
}

static void describe_barrier(const struct record *trace, struct buffer *phrase)
{
    phrase_add(phrase, "token %" PRId64, record_int(trace, "barrier"));
    if (record_has(trace, "label"))
        phrase_add(phrase, "label \"%s\"", record_text(trace, "label"));
    phrase_add(phrase, "pid %" PRId64 " of %s", record_int(trace, "pid"),
               words_user(record_int(trace, "uid")).text);
}

static void describe_gap(const struct record *gap, struct buffer *phrase)
{
    phrase_add(phrase, "%s not kept",
               words_count(record_int(gap, "missed"), "entry", "entries").text);
    if (record_int(gap, "until") > record_int(gap, "time"))
        phrase_add(phrase, "until %s", words_time(record_int(gap, "until"), "%F %T").text);
}

void print_trace(const struct record *trace, const struct hindsight *past)
{
    CLEANUP(buffer_deinit) struct buffer phrase = { 0 }, scratch = { 0 };
    const char *kind = record_text(trace, "kind");
    const struct json_value *value =
        record_value(trace, record_is(trace, "kind", "ack") ? "result" : "body");
    int64_t time_ms = record_int(trace, "time");

    if (record_has(trace, "msg"))
        describe_message(trace, past, &phrase);
    else if (record_is(trace, "kind", "gap"))
        describe_gap(trace, &phrase);
    else if (record_has(trace, "barrier"))
        describe_barrier(trace, &phrase);
    else
        phrase_add(&phrase, "%" PRId64 " dropped", record_int(trace, "dropped"));
    if (record_has(trace, "reason"))
        buffer_printf(&phrase, ": %s", record_text(trace, "reason"));
    if (record_has(trace, "size"))
        buffer_printf(&phrase, ": (%s, not kept)", words_size(record_int(trace, "size")).text);
    if (value) {
        buffer_append(&phrase, SPAN(": "));
        buffer_append(&phrase, body_text(value, &scratch));
    }
    printf("%s.%03d  ", words_time(time_ms, past ? "%F %T" : "%T").text, (int)(time_ms % 1000));
    output_styled(style_of(trace), span_of(kind));
    printf("%*s", MAX(11 - (int)strlen(kind), 1), "");
    output_styled(STYLE_PLAIN,
                  span_of(record_text(trace, record_has(trace, "to") ? "to" : "looper")));
    fputs("  ", stdout);
    output_styled(STYLE_PLAIN, must_span(&phrase));
    putchar('\n');
    if (past && past->with_detail)
        print_detail(trace);
}
