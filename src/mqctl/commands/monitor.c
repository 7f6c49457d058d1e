/* `mqctl monitor`: a line for each trace. */
#include <inttypes.h>
#include <stdio.h>

#include "mqctl/daemon/connection.h"
#include "mqctl/print/describe.h"
#include "mqctl/text/body.h"

static enum style style_of(const struct record *trace)
{
    if (record_is(trace, "kind", "dead") || record_is(trace, "kind", "nack"))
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

static void describe_message(const struct record *trace, struct buffer *phrase)
{
    phrase_add(phrase, "message %" PRId64, record_int(trace, "msg"));
    if (record_is(trace, "kind", "post"))
        describe_post(trace, phrase);
    if (record_has(trace, "outcome"))
        phrase_add(phrase, "%s", record_text(trace, "outcome"));
    if (record_has(trace, "pid"))
        phrase_add(phrase, "to pid %" PRId64, record_int(trace, "pid"));
    if (record_has(trace, "group"))
        phrase_add(phrase, "group %s, attempt %" PRId64, record_text(trace, "group"),
                   record_int(trace, "attempt"));
}

static void describe_barrier(const struct record *trace, struct buffer *phrase)
{
    phrase_add(phrase, "token %" PRId64, record_int(trace, "barrier"));
    if (record_has(trace, "label"))
        phrase_add(phrase, "label \"%s\"", record_text(trace, "label"));
    phrase_add(phrase, "pid %" PRId64 " of %s", record_int(trace, "pid"),
               words_user(record_int(trace, "uid")).text);
}

static void print_trace(const struct record *trace)
{
    CLEANUP(buffer_deinit) struct buffer phrase = { 0 }, scratch = { 0 };
    const char *kind = record_text(trace, "kind");
    int64_t time_ms = record_int(trace, "time");

    if (record_has(trace, "msg"))
        describe_message(trace, &phrase);
    else if (record_has(trace, "barrier"))
        describe_barrier(trace, &phrase);
    else
        phrase_add(&phrase, "%" PRId64 " dropped", record_int(trace, "dropped"));
    if (record_has(trace, "reason"))
        buffer_printf(&phrase, ": %s", record_text(trace, "reason"));
    if (record_value(trace, "body")) {
        buffer_append(&phrase, SPAN(": "));
        buffer_append(&phrase, body_text(record_value(trace, "body"), &scratch));
    }
    printf("%s.%03d  ", words_time(time_ms, "%T").text, (int)(time_ms % 1000));
    output_styled(style_of(trace), span_of(kind));
    printf("%*s", MAX(11 - (int)strlen(kind), 1), "");
    output_styled(STYLE_PLAIN,
                  span_of(record_text(trace, record_has(trace, "to") ? "to" : "looper")));
    fputs("  ", stdout);
    output_styled(STYLE_PLAIN, must_span(&phrase));
    putchar('\n');
}

static int run_monitor(const struct args *args)
{
    CONNECTION conn = connection_open(args, MQD_RECONNECT);
    struct record trace;

    connection_begin(&conn, "monitor");
    connection_call(&conn);
    for (const struct mqd_event *event; (event = connection_next(&conn));) {
        enum mqd_kind kind = mqd_event_kind(event);
        bool echoed = connection_echo(&conn, event);
        if (kind == MQD_ENDED)
            connection_fail(&conn, event);
        if (kind == MQD_GAP)
            say("missed %s by falling behind",
                words_count(mqd_get_int(event, "missed"), "line", "lines").text);
        if (kind == MQD_TRACE && !echoed && record_parse(&trace, event_line(event)))
            print_trace(&trace);
    }
    return STATUS_DONE;
}

const struct command command_monitor = {
    .name = "monitor",
    .usage = "[PATTERN]",
    .summary = "follow what happens, line by line",
    .about = "Prints each post, delivery, failure and barrier. It consumes nothing.",
    .examples = "mqctl monitor\n"
                "mqctl monitor 'mail/**'",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_OPERAND_OPTIONAL,
    .run = run_monitor,
};
