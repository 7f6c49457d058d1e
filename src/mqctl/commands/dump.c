/* `mqctl dump`: says what holds each message up, and who is listening. */
#include <inttypes.h>
#include <stdio.h>

#include "mqctl/daemon/connection.h"
#include "mqctl/print/describe.h"
#include "mqctl/print/pile.h"

struct dump {
    struct connection *conn;
    struct record reply;
    const char *looper;
    int64_t now_ms;
    bool paused;
    bool has_shown; /* a message that matches */
    bool has_more;  /* than the limit */
    bool has_dead;  /* that are only counted */
};

static bool has_items(const struct dump *dump, const char *name)
{
    struct json_reader list = record_list(&dump->reply, name);
    return json_read_element(&list, &(struct json_value){ 0 }) > 0;
}

static void print_section(struct table *table)
{
    if (!table_is_empty(table))
        putchar('\n');
    table_print(table);
}

static void print_headline(const struct dump *dump)
{
    if (record_flag(&dump->reply, "quitting"))
        output_sentence(STYLE_WARNING,
                        "%s is quitting: it finishes what is due, and refuses posts.",
                        dump->looper);
    else if (!dump->paused)
        output_sentence(STYLE_PLAIN, "%s is running.", dump->looper);
    if (dump->paused && !has_items(dump, "holds"))
        output_sentence(STYLE_WARNING, "%s is paused: nothing goes out until 'mqctl resume %s'.",
                        dump->looper, dump->looper);
    RECORD_FOR_EACH(hold, record_list(&dump->reply, "holds"))
        output_sentence(STYLE_WARNING, "%s is paused for as long as %s holds it.", dump->looper,
                        describe_owner(hold).text);
}

static void print_barrier(const struct dump *dump, const struct record *barrier)
{
    CLEANUP(buffer_deinit) struct buffer ends = { 0 };
    int64_t token = record_int(barrier, "barrier");
    const char *label = record_text(barrier, "label");

    if (record_flag(barrier, "detach"))
        phrase_add(&ends, "'mqctl unbarrier %" PRId64 "' lifts it", token);
    else
        phrase_add(&ends, "It ends with that process's connection");
    if (record_has(barrier, "until"))
        phrase_add(&ends, "or it times out %s", describe_time(barrier, "until", dump->now_ms).text);
    output_sentence(STYLE_WARNING, "Barrier %" PRId64 "%s%s%s was put up %s by %s. %.*s.", token,
                    *label ? " \"" : "", label, *label ? "\"" : "",
                    describe_time(barrier, "when", dump->now_ms).text, describe_owner(barrier).text,
                    SPAN_ARGS(must_span(&ends)));
}

static enum style explain_blocked(const struct record *message, struct buffer *why)
{
    const int64_t dead = record_int(message, "dead");

    phrase_add(why, "blocked by its after_tag: %" PRId64 " unfinished",
               record_int(message, "unfinished"));
    if (dead)
        phrase_add(why, "%" PRId64 " dead (retry or purge them)", dead);
    return dead ? STYLE_BAD : STYLE_WARNING;
}

static enum style explain_message(const struct record *message, struct buffer *why)
{
    int64_t takers = record_int(message, "takers");

    if (record_is(message, "state", "future")) {
        phrase_add(why, record_has(message, "when") ? "not due yet" : "the clock is not set");
        return STYLE_PLAIN;
    }
    if (record_is(message, "state", "blocked"))
        return explain_blocked(message, why);
    if (record_is(message, "state", "held"))
        phrase_add(why, "held by barrier %" PRId64, record_int(message, "held_by"));
    else if (record_is(message, "state", "paused"))
        phrase_add(why, "the looper is paused");
    else if (!record_is(message, "state", "waiting"))
        phrase_add(why, "%s", record_text(message, "state"));
    else if (record_is(message, "limited_by", "memory"))
        phrase_add(why, "waiting: there is no memory for its copies yet");
    else if (takers == 0)
        phrase_add(why, "waiting: nobody subscribes to it");
    else
        phrase_add(why, "waiting: its %s behind with reading",
                   takers == 1 ? "subscriber is" : "subscribers are");
    return STYLE_WARNING;
}

static void add_message(struct table *table, const struct dump *dump, const struct record *message)
{
    TABLE_FIELDS(table, message, "msg", "to");
    table_text(table, describe_time(message, "when", dump->now_ms).text);
}

static void print_queue(struct dump *dump)
{
    struct table table = { .headings = ">MSG|TO|DUE|WHY IT HAS NOT GONE OUT|POSTED WITH|BODY" };

    RECORD_FOR_EACH(item, record_list(&dump->reply, "queue")) {
        struct buffer why = { 0 };
        if (!record_has(item, "msg")) {
            print_barrier(dump, item);
            continue;
        }
        add_message(&table, dump, item);
        table_phrase(&table, explain_message(item, &why), &why);
        table_traits(&table, item);
        table_body(&table, item);
    }
    dump->has_shown |= !table_is_empty(&table);
    print_section(&table);
}

/* Returns the highest priority among each of @groups' listed copies that wait only for a worker. */
static int64_t *find_top_priorities(const struct dump *dump, const struct pile *groups)
{
    int64_t *tops = must(calloc(groups->count + 1, sizeof(*tops)));

    for (size_t i = 0; i < groups->count; i++)
        tops[i] = INT64_MIN;
    RECORD_FOR_EACH(copy, record_list(&dump->reply, "copies")) {
        int64_t *top = &tops[pile_find(groups, record_text(copy, "group"))];

        if (record_is(copy, "state", "ready") && !record_has(copy, "limited_by"))
            *top = MAX(*top, record_int(copy, "priority"));
    }
    return tops;
}

static void explain_limit(const struct record *copy, const struct record *group, struct buffer *why)
{
    if (record_is(copy, "limited_by", "exclusive"))
        phrase_add(why, "ready, but exclusive, and an earlier job with its key is running");
    else if (group && record_is(copy, "limited_by", "max_per_topic"))
        phrase_add(why, "ready, but its address may have only %s under way",
                   words_count(record_int(group, "max_per_topic"), "job", "jobs").text);
    else if (group && record_is(copy, "limited_by", "rate"))
        phrase_add(why, "ready, but the group may start only %" PRId64 " in %s",
                   record_int(group, "rate"), words_duration(record_int(group, "per")).text);
    else if (record_is(copy, "limited_by", "max_in_flight"))
        phrase_add(why, "ready, but the group runs as many jobs as max_in_flight allows");
    else
        phrase_add(why, "ready, but limited by %s", record_text(copy, "limited_by"));
}

/* @group is NULL if that was cut from the list. */
static enum style explain_copy(const struct dump *dump, const struct record *copy,
                               const struct record *group, int64_t top_priority, struct buffer *why)
{
    if (record_is(copy, "state", "leased")) {
        phrase_add(why, "being worked on by %s", words_process(record_int(copy, "pid")).text);
        return STYLE_GOOD;
    }
    if (record_is(copy, "state", "backoff"))
        phrase_add(why, "%s %s",
                   record_int(copy, "attempts") ? "failed, and is tried again"
                                                : "rescheduled, and is tried",
                   describe_time(copy, "until", dump->now_ms).text);
    else if (dump->paused)
        phrase_add(why, "ready, but the looper is paused");
    else if (group && record_int(group, "members") == 0)
        phrase_add(why, "ready, but the group has no worker");
    else if (record_has(copy, "limited_by"))
        explain_limit(copy, group, why);
    else if (group && record_int(copy, "priority") < top_priority && !record_flag(copy, "front"))
        phrase_add(why, "ready, but behind jobs of priority %" PRId64, top_priority);
    else
        phrase_add(why, "ready, and waits for a worker to be free");
    return STYLE_WARNING;
}

static void print_copies(const struct dump *dump)
{
    struct table table = {
        .headings = ">MSG|TO|DUE|GROUP|WHY IT IS NOT FINISHED|>TRIES|LAST FAILURE|POSTED WITH|BODY"
    };
    PILE groups = pile_of(record_list(&dump->reply, "groups"), "group");
    CLEANUP(freep) int64_t *tops = find_top_priorities(dump, &groups);
    struct record room;

    RECORD_FOR_EACH(copy, record_list(&dump->reply, "copies")) {
        const size_t at = pile_find(&groups, record_text(copy, "group"));
        const struct record *group = pile_read(&groups, at, &room) ? &room : NULL;
        struct buffer why = { 0 };

        add_message(&table, dump, copy);
        table_text(&table, record_text(copy, "group"));
        table_phrase(&table, explain_copy(dump, copy, group, tops[at], &why), &why);
        table_number(&table, record_int(copy, "attempts"));
        table_span(&table, STYLE_BAD, span_of(record_text(copy, "reason")));
        table_traits(&table, copy);
        table_body(&table, copy);
    }
    print_section(&table);
    print_details(record_list(&dump->reply, "copies"));
}

static void print_wills(const struct dump *dump)
{
    struct table table = { .headings = ">WILL|TO|POSTED WHEN THIS DISCONNECTS|POSTED WITH|BODY" };

    RECORD_FOR_EACH(will, record_list(&dump->reply, "wills")) {
        TABLE_FIELDS(&table, will, "msg", "to");
        table_text(&table, describe_owner(will).text);
        table_traits(&table, will);
        table_body(&table, will);
    }
    print_section(&table);
}

static bool is_selective(const struct args *args)
{
    return args_has(args, "msg") || args_has(args, "what") || args_has(args, "tag") ||
           args_has(args, "key");
}

static void count_dead(struct dump *dump)
{
    RECORD_FOR_EACH(group, record_list(&dump->reply, "groups"))
        if (record_int(group, "dead")) {
            output_sentence(STYLE_BAD, "The group '%s' gave up on %s; 'mqctl dead %s' says why.",
                            record_text(group, "group"),
                            words_count(record_int(group, "dead"), "message", "messages").text,
                            dump->looper);
            dump->has_dead = true;
        }
}

static void add_limit(struct connection *conn)
{
    if (args_has(conn->args, "limit"))
        mqd_add_int(conn->mq, "limit", args_number(conn->args, "limit", 0));
}

/* A group's count of dead copies would not say whether the one that is asked for is among them. */
static void print_dead(struct dump *dump)
{
    connection_begin(dump->conn, "dead");
    add_limit(dump->conn);
    const struct mqd_event *reply = connection_call(dump->conn);
    struct table table = describe_dead(event_list(reply, "messages"), dump->now_ms);

    if (table_is_empty(&table))
        return;
    dump->has_shown = true;
    dump->has_more |= mqd_get_bool(reply, "more");
    putchar('\n');
    output_sentence(STYLE_BAD, "Given up as dead, until 'mqctl retry' with the same selector:");
    table_print(&table);
    print_details(event_list(reply, "messages"));
}

static void print_values(struct dump *dump)
{
    struct table table = { .headings = ">MSG|CURRENT VALUE OF|SET|POSTED WITH|BODY" };

    mqd_begin(dump->conn->mq, "get");
    mqd_add_text(dump->conn->mq, "to", dump->conn->args->operands[0]);
    add_limit(dump->conn);
    const struct mqd_event *reply = connection_call_unless(dump->conn, "unknown_op");
    if (!reply)
        return;
    RECORD_FOR_EACH(value, event_list(reply, "values")) {
        add_message(&table, dump, value);
        table_traits(&table, value);
        if (args_has(dump->conn->args, "bodies"))
            table_body(&table, value);
        else
            table_text(&table, "");
        dump->has_shown = true;
    }
    dump->has_more |= mqd_get_int(reply, "next") > 0;
    print_section(&table);
}

/* Neither `get` nor the list of wills heeds a selector, but `has` finds what is in them. */
static void explain_none(const struct dump *dump)
{
    connection_begin(dump->conn, "has");
    if (mqd_get_bool(connection_call(dump->conn), "found"))
        output_sentence(STYLE_PLAIN,
                        "What matches is not queued: it is a current value or a will.");
    else
        output_sentence(STYLE_PLAIN,
                        "No matching message is queued. Any that was posted %shas gone out, "
                        "expired or been removed; 'mqctl history %s' says which, if the looper "
                        "keeps one.",
                        dump->has_dead ? "is dead, or " : "", dump->looper);
}

static void explain_subscriber(const struct record *subscriber, struct buffer *state)
{
    if (record_has(subscriber, "group"))
        phrase_add(state, "works for the group '%s', on %" PRId64 " of at most %" PRId64,
                   record_text(subscriber, "group"), record_int(subscriber, "leased"),
                   record_int(subscriber, "window"));
    else
        phrase_add(state, record_flag(subscriber, "ready") ? "ready" : "behind with reading");
    if (record_int(subscriber, "count"))
        phrase_add(state, "takes %" PRId64 " more", record_int(subscriber, "count"));
}

static void explain_idler(const struct record *idler, struct buffer *state)
{
    phrase_add(state, record_flag(idler, "keep") ? "fires at each idle turn" : "fires once");
}

static void explain_watch(const struct record *watch, struct buffer *state)
{
    const struct json_value *events = record_value(watch, "events");

    if (record_flag(watch, "armed") && events)
        phrase_add(state, "waits for %.*s", SPAN_ARGS(events->text));
    else
        phrase_add(state, "has fired, and is not rearmed");
}

/* Prints a list of things that clients own. @id names their id. */
static void print_owned(const struct dump *dump, const char *name, const char *id,
                        const char *headings,
                        void (*explain)(const struct record *, struct buffer *))
{
    struct table table = { .headings = headings };

    RECORD_FOR_EACH(item, record_list(&dump->reply, name)) {
        struct buffer state = { 0 };
        table_number(&table, record_int(item, id));
        table_text(&table, record_text(item, "to"));
        table_text(&table, describe_owner(item).text);
        explain(item, &state);
        table_phrase(&table, STYLE_PLAIN, &state);
    }
    print_section(&table);
}

static int run_dump(const struct args *args)
{
    CONNECTION conn = connection_open(args, 0);
    struct dump dump = { .conn = &conn };

    connection_begin(&conn, "dump");
    add_limit(&conn);
    mqd_add_bool(conn.mq, "bodies", args_has(args, "bodies"));
    const struct mqd_event *reply = connection_call(&conn);
    if (connection_echo(&conn, reply))
        return STATUS_DONE;
    /* The reply would not outlast the requests that follow. */
    CLEANUP(freep) char *line = must(strdup(mqd_event_line(reply, NULL)));
    record_parse(&dump.reply, span_of(line));
    dump.looper = record_text(&dump.reply, "looper");
    dump.now_ms = record_int(&dump.reply, "now");
    dump.paused = record_flag(&dump.reply, "paused");
    dump.has_shown = has_items(&dump, "copies");
    dump.has_more = record_flag(&dump.reply, "more");

    print_headline(&dump);
    if (!is_selective(args))
        count_dead(&dump);
    print_queue(&dump);
    print_copies(&dump);
    if (is_selective(args))
        print_dead(&dump);
    else
        print_values(&dump);
    if (!dump.has_shown)
        explain_none(&dump);
    print_wills(&dump);
    struct table groups = describe_groups(record_list(&dump.reply, "groups"), dump.now_ms);
    print_section(&groups);
    print_owned(&dump, "subscribers", "sub", ">SUBSCRIBER|PATTERN|OWNER|STATE", explain_subscriber);
    print_owned(&dump, "idlers", "idle", ">IDLE HANDLER||OWNER|STATE", explain_idler);
    print_owned(&dump, "watches", "watch", ">WATCH|POSTS TO|OWNER|STATE", explain_watch);
    if (dump.has_more)
        puts("\nThere is more: raise --limit, narrow it by pattern or selector, or use 'mqctl "
             "scan'.");
    return STATUS_DONE;
}

static const struct option dump_options[] = {
    { "bodies", VALUE_FLAG, .help = "show the bodies too", .local = true },
    { "limit", VALUE_INTEGER, .help = "show at most N of each kind (100)", .min = 1,
      .max = LIMIT_MAX, .local = true },
    { 0 },
};

const struct command command_dump = {
    .name = "dump",
    .usage = "PATTERN",
    .summary = "say why each message has not arrived",
    .about = "Lists what is queued and what holds it up, the current values, and who is\n"
             "listening. With a selector it shows dead copies too. It consumes nothing.",
    .examples = "mqctl dump mail\n"
                "mqctl dump mail/remind --key user7 --bodies",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_SELECTS,
    .options = dump_options,
    .run = run_dump,
};
