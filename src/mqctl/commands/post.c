/* `mqctl post`: one message, or one for each line of input, and with --wait their outcomes. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/address.h"
#include "base/scan.h"
#include "base/utf8.h"
#include "mqctl/args/input.h"
#include "mqctl/daemon/connection.h"
#include "mqctl/daemon/outcomes.h"
#include "mqctl/text/times.h"
#include "mqctl/text/words.h"
#include "schema/settings.h"

/* How far posting may run ahead of the daemon's replies. */
#define WINDOW 4096
#define UNSENT_MAX MIB
#define PROGRESS_NS (200 * NS_PER_MS)

struct poster {
    struct connection *conn;
    struct outcomes outcomes;
    struct buffer input, json;
    struct buffer to; /* of an addressed line */
    const char *zone; /* for a rule that is given none, or NULL */
    size_t searched;  /* bytes of `input` that are known to hold no line end */
    bool more_input;  /* standard input has not ended */
    bool stopped;     /* by an error: no more lines are posted */
    uint64_t line, sent, answered, refused;
    uint64_t lines[WINDOW]; /* of the requests in flight, by their count */
    int status;
    int64_t progress_ns; /* when to show it next */
};

static void say_when_due(const struct args *args, const struct mqd_event *reply, int64_t now_ms)
{
    int64_t when_ms = mqd_get_int(reply, "when");
    bool kept = mqd_get_bool(reply, "existed") && args_number(args, "if-pending", 0) > 1;
    bool timed = kept || args_number(args, "delay", 0) || args_has(args, "at") ||
                 args_has(args, "every") || args_has(args, "cron");
    const char *prefix = kept ? "already pending, and " : "";

    if (mqd_get_bool(reply, "existed") && args_has(args, "unique"))
        say("already posted, so this one is discarded");
    else if (args_number(args, "on-close", 0) == ON_CLOSE_POST)
        say("to be posted as mqctl exits");
    else if (args_has(args, "cron") && !when_ms)
        say("due by its rule, once the daemon's clock is set");
    else if (args_has(args, "after-tag") && (!timed || when_ms <= now_ms))
        say("due once all with the tag '%s' are finished", args_text(args, "after-tag"));
    else if (!timed || when_ms <= now_ms)
        say("%sdue now", prefix);
    else
        say("%sdue %s, at %s", prefix, words_relative(when_ms, now_ms).text,
            words_time(when_ms, when_ms - now_ms < 12 * 3600 * 1000 ? "%T" : "%F %T").text);
}

static void warn_of_ended_repeat(const struct args *args, const struct mqd_event *reply)
{
    if (mqd_get_bool(reply, "ended_repeat"))
        say("warning: the key '%s' repeated, and this post has ended that; give --every or --cron "
            "to go on repeating",
            args_text(args, "key"));
}

static void begin_post(struct poster *poster)
{
    struct connection *conn = poster->conn;
    struct span to = must_span(&poster->to);

    connection_begin(conn, "post");
    if (to.size)
        mqd_add_text_n(conn->mq, "to", to.data, to.size);
    mqd_add_text(conn->mq, "tz", poster->zone);
    connection_add_json(conn, "body", &poster->json);
}

static void post_one(struct poster *poster)
{
    struct connection *conn = poster->conn;
    bool interactive = output_is_terminal() && !conn->json;
    int64_t now_ms = interactive ? connection_clock(conn) : 0;

    begin_post(poster);
    const struct mqd_event *reply = connection_call(conn);
    poster->sent = poster->answered = 1;
    warn_of_ended_repeat(conn->args, reply);
    if (args_has(conn->args, "wait"))
        outcomes_expect(&poster->outcomes, mqd_get_int(reply, "msg"), 0);
    else if (!connection_echo(conn, reply))
        printf("%" PRId64 "\n", mqd_get_int(reply, "msg"));
    if (interactive)
        say_when_due(conn->args, reply, now_ms);
}

static void stop(struct poster *poster, int status)
{
    poster->stopped = true;
    poster->status = poster->status ? poster->status : status;
}

/* Takes the next whole line out of the input, without its line end. */
static bool take_line(struct poster *poster, struct span *line)
{
    struct span all = buffer_span(&poster->input);
    const char *end = memchr(all.data + poster->searched, '\n', all.size - poster->searched);

    poster->searched = end ? 0 : all.size;
    if (!end && (poster->more_input || all.size == 0))
        return false;
    *line = end ? span_between(all.data, end) : all;
    buffer_consume(&poster->input, line->size + (end != NULL));
    poster->searched = 0;
    poster->line++;
    line->size -= line->size && line->data[line->size - 1] == '\r';
    *line = utf8_skip_bom(*line);
    return true;
}

/* Takes the address off @line, whose rest is absent if it has no body. Returns NULL, or what is
 * wrong with the address. */
static const char *take_address(struct poster *poster, struct span *line)
{
    const struct args *args = poster->conn->args;
    struct span address = span_split(line, ' ');

    buffer_truncate(&poster->to, 0);
    if (args->operand_count) {
        struct span prefix = span_of(args->operands[0]);

        prefix.size -= prefix.data[prefix.size - 1] == '/';
        buffer_printf(&poster->to, "%.*s/", SPAN_ARGS(prefix));
        address = span_skip(address, span_starts_with(address, SPAN("/")));
    }
    buffer_append(&poster->to, address);
    address = must_span(&poster->to);
    return utf8_valid_size(address) < address.size ? "it is not UTF-8"
                                                   : address_check(address, ADDRESS_TOPIC);
}

static void post_line(struct poster *poster, struct span line)
{
    struct connection *conn = poster->conn;
    struct body_problem problem;

    const bool addressed = args_has(conn->args, "addressed");
    if (addressed && !scan_trim_end(line, " \t").size)
        return;
    const char *fault = addressed ? take_address(poster, &line) : NULL;
    if (fault) {
        struct span to = buffer_span(&poster->to);

        say("line %" PRIu64 " has the bad address '%.*s': %s", poster->line,
            (int)MIN(to.size, ADDRESS_MAX), to.data, fault);
        stop(poster, STATUS_USAGE);
        return;
    }
    buffer_truncate(&poster->json, 0);
    if (line.data && !body_encode(&poster->json, line,
                                  (enum body_form)args_number(conn->args, "as", 0), &problem)) {
        say("line %" PRIu64 " is %s", poster->line, problem.text);
        stop(poster, STATUS_USAGE);
        return;
    }
    begin_post(poster);
    if (connection_send(conn))
        poster->lines[poster->sent++ % WINDOW] = poster->line;
}

static bool has_room(const struct poster *poster)
{
    return !poster->stopped && poster->sent - poster->answered < WINDOW &&
           mqd_unsent(poster->conn->mq) < UNSENT_MAX;
}

/* Posts the lines that have been read, as far as there is room. Returns whether to read more. */
static bool post_lines(struct poster *poster)
{
    for (struct span line; has_room(poster) && take_line(poster, &line);)
        if (line.size)
            post_line(poster, line);
    if (poster->searched > BODY_MAX && !poster->stopped) {
        say("line %" PRIu64 " is longer than %zu MiB", ++poster->line, BODY_MAX / MIB);
        stop(poster, STATUS_USAGE);
    }
    return has_room(poster) && poster->more_input;
}

static void on_reply(struct poster *poster, const struct mqd_event *reply)
{
    struct connection *conn = poster->conn;
    const char *error = event_text(reply, "error");

    if (event_is_cut_off(reply))
        return;
    uint64_t line = poster->lines[poster->answered++ % WINDOW];
    warn_of_ended_repeat(conn->args, reply);
    if (!*error && args_has(conn->args, "wait")) {
        outcomes_expect(&poster->outcomes, mqd_get_int(reply, "msg"), line);
        return;
    }
    connection_echo(conn, reply);
    if (*error && poster->refused++ == 0) {
        say("line %" PRIu64 ": %s (%s)", line, event_text(reply, "detail"), error);
        stop(poster, STATUS_REFUSED);
    }
}

static void on_event(struct poster *poster, const struct mqd_event *event)
{
    enum mqd_kind kind = mqd_event_kind(event);

    if (kind == MQD_REPLY) {
        on_reply(poster, event);
    } else if (kind == MQD_DONE) {
        outcomes_finish(&poster->outcomes, event, !connection_echo(poster->conn, event));
    } else if (kind == MQD_DISCONNECTED) {
        connection_say_lost(poster->conn, event_text(event, "detail"));
        poster->status = STATUS_UNREACHABLE;
    }
}

static bool is_finished(const struct poster *poster)
{
    if (poster->status == STATUS_UNREACHABLE)
        return true;
    if (poster->answered < poster->sent)
        return false;
    return poster->stopped ||
           (!poster->more_input && !buffer_size(&poster->input) && !poster->outcomes.waiting);
}

static void show_progress(struct poster *poster)
{
    const struct outcomes *outcomes = &poster->outcomes;
    uint64_t finished = outcomes->succeeded + outcomes->failed;
    uint64_t total = finished + outcomes->waiting;

    if (now_ns() < poster->progress_ns)
        return;
    poster->progress_ns = now_ns() + PROGRESS_NS;
    if (!args_has(poster->conn->args, "wait"))
        say_progress("%" PRIu64 " posted", poster->answered - poster->refused);
    else
        say_progress("[%-20.*s] %" PRIu64 " of %" PRIu64 "%s finished, %" PRIu64 " failed",
                     (int)(20 * finished / MAX(total, 1)), "####################", finished, total,
                     poster->more_input ? "+" : "", outcomes->failed);
}

/* Posts the input and takes the replies and outcomes, until all are in or it has to stop. */
static void pump(struct poster *poster)
{
    struct connection *conn = poster->conn;

    for (;;) {
        for (const struct mqd_event *event;
             !is_finished(poster) && (event = connection_take(conn));)
            on_event(poster, event);
        bool wants_input = post_lines(poster);
        if (is_finished(poster))
            return;
        if (now_ns() >= conn->deadline_ns) {
            say("timed out with %s unfinished",
                words_count((int64_t)(poster->outcomes.waiting + poster->sent - poster->answered),
                            "message", "messages")
                    .text);
            stop(poster, STATUS_TIMED_OUT);
            return;
        }
        show_progress(poster);
        struct pollfd fds[] = { [CONNECTION_FDS] = { wants_input ? STDIN_FILENO : -1, POLLIN, 0 } };
        connection_wait(conn, fds, ARRAY_LEN(fds), MIN(conn->deadline_ns, poster->progress_ns));
        if (fds[CONNECTION_FDS].revents)
            poster->more_input = input_read_stdin(&poster->input);
    }
}

/* After an error, says what became of the input, so that the rest can be posted again. */
static void summarise(const struct poster *poster)
{
    const struct outcomes *outcomes = &poster->outcomes;

    if (poster->status)
        say("stopped at line %" PRIu64 ": %" PRIu64 " posted, %" PRIu64 " refused, %" PRIu64
            " unconfirmed",
            poster->line, poster->answered - poster->refused, poster->refused,
            poster->sent - poster->answered);
    else if (outcomes->failed)
        say("%" PRIu64 " of %" PRIu64 " messages failed", outcomes->failed,
            outcomes->failed + outcomes->succeeded);
}

/* With input unposted or outcomes unknown, an exit status of 0 would be a lie. */
static void on_closed_output(void)
{
    die_of_signal(SIGPIPE);
}

/* `--delay 5 min` is 5 ms and the body "min", which is valid but hardly meant. */
static void warn_of_stray_unit(const struct args *args)
{
    static const char *const units[] = { "s",       "sec", "secs", "seconds", "m",   "min", "mins",
                                         "minutes", "h",   "hour", "hours",   "day", "days" };
    const char *delay = args_text(args, "delay");

    if (!delay || args->operand_count < 2 || delay[strspn(delay, "0123456789.")])
        return;
    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        if (strcasecmp(args->operands[1], units[i]) == 0)
            say("warning: the delay is %s ms and the body is '%s'; did you mean --delay %s%c?",
                delay, args->operands[1], delay, *units[i]);
}

static void check_usage(const struct args *args)
{
    if (args_has(args, "lines") && args->operand_count > 1 && strcmp(args->operands[1], "-") != 0)
        usage_error(args, "--lines reads the bodies from standard input, so it takes no BODY");
    if (args_has(args, "timeout") && !args_has(args, "wait"))
        usage_error(args, "--timeout needs --wait; to have the message expire, use --ttl");
    if (args_number(args, "on-close", 0) == ON_CLOSE_REMOVE && !args_has(args, "lines") &&
        !args_has(args, "wait"))
        say("warning: mqctl exits at once, and so removes the message; --wait and --lines stay");
}

static int run_post(const struct args *args)
{
    bool lines = args_has(args, "lines");
    struct poster poster = { .more_input = lines, .progress_ns = NS_NEVER };

    check_usage(args);
    warn_of_stray_unit(args);
    if (!lines)
        input_body(args, &poster.json);
    CONNECTION conn = connection_open(args, 0);
    conn.silent = true;
    poster.conn = &conn;
    poster.zone = args_has(args, "cron") && !args_has(args, "tz") ? time_own_zone() : NULL;
    outcomes_init(&poster.outcomes);
    if (lines || args_has(args, "wait"))
        output_on_close(on_closed_output);
    if (isatty(STDERR_FILENO) && !(lines && isatty(STDIN_FILENO)))
        poster.progress_ns = now_ns() + PROGRESS_NS;

    if (!lines)
        post_one(&poster);
    pump(&poster);
    outcomes_deinit(&poster.outcomes);
    if (lines)
        summarise(&poster);
    buffer_deinit(&poster.input);
    buffer_deinit(&poster.json);
    buffer_deinit(&poster.to);
    return poster.status ? poster.status : poster.outcomes.failed ? STATUS_NO : STATUS_DONE;
}

static const struct option post_options[] = {
    { "delay", VALUE_DURATION, .help = "due after this long; a bare number is milliseconds",
      .excludes = "at front", .bare_unit_ns = NS_PER_MS },
    { "at", VALUE_TIME, .help = "due at this time", .excludes = "front" },
    { "front", VALUE_FLAG, .help = "go ahead of everything queued" },
    { "async", VALUE_FLAG, .help = "pass barriers" },
    { "what", VALUE_INTEGER, .help = "a number to select it by", .min = INT32_MIN,
      .max = INT32_MAX },
    { "tag", VALUE_TEXT, .help = "a text to select it by", .value = "TAG", .may_be_empty = true },
    { "volatile", VALUE_SWITCH, .help = "drop it if nobody subscribes when it is due" },
    { "key", VALUE_TEXT, .help = "keep at most one message pending with this key", .value = "KEY" },
    { "if-pending", VALUE_CHOICE,
      .help = "what becomes of one already pending (replace, or with --cron declare)",
      .value = "replace|keep|update|declare", .needs = "key" },
    { "max-delay", VALUE_DURATION, .help = "however often replaced, be due within this long",
      .needs = "key" },
    { "durable", VALUE_SWITCH, .help = "survive a crash or a power cut" },
    OPTION_AS,
    { "lines", VALUE_FLAG, .help = "post each non-empty line of standard input", .local = true },
    { "addressed", VALUE_FLAG,
      .help = "each line is an address, a space and a body; ADDRESS is left out, or is a prefix",
      .needs = "lines", .local = true },
    { "wait", VALUE_FLAG, .help = "wait for the outcome, and print the result", .field = "notify" },
    { "timeout", VALUE_DURATION, .help = "with --wait: give up after this long, and exit 5",
      .local = true },
    { 0 },
};

const struct command command_post = {
    .name = "post",
    .usage = "ADDRESS [BODY | -]",
    .summary = "post a message, due now or later",
    .about = "Prints the message's id. It waits in its looper until it is due and somebody\n"
             "takes it. A JSON object or array is sent as JSON, anything else as text; '-'\n"
             "reads the body from standard input.",
    .examples = "mqctl post --delay 500ms queue/topic hello\n"
                "mqctl post mail/remind --key user7 --at 18:00 '{\"user\":7}'\n"
                "mqctl post ops/backup --key nightly --cron '30 3 * * *'\n"
                "mqctl post power/battery --retain 81\n"
                "seq 100 | mqctl post batch/job --lines --wait",
    .operands = { OPERAND_ADDRESS, OPERAND_BODY },
    .options = post_options,
    .rows = &term_fields,
    .prefix_option = "addressed",
    .run = run_post,
};
