/* `mqctl work`: joins a group, and runs one command for each of its messages. */
#include "base/address.h"
#include "mqctl/daemon/query.h"
#include "mqctl/daemon/worker.h"
#include "schema/settings.h"

static void warn_of_overlaps(struct connection *conn, const char *group, struct span pattern)
{
    const struct mqd_event *reply;

    query_begin_groups(conn->mq, conn->args->operands[0]);
    if (mqd_call(conn->mq, &reply) < 0)
        return;
    RECORD_FOR_EACH(other, event_list(reply, "groups"))
        if (!record_is(other, "group", group) &&
            patterns_overlap(pattern, span_of(record_text(other, "to"))))
            say("warning: the new group '%s' overlaps the group '%s', so a message that matches "
                "both is worked on twice; 'mqctl ungroup' removes a group",
                group, record_text(other, "group"));
}

static int64_t join_group(void *context)
{
    struct connection *conn = context;
    char scratch[PATTERN_MAX];
    struct span pattern = pattern_expand(span_of(conn->args->operands[0]), scratch);
    CLEANUP(freep) char *unnamed = must(strndup(pattern.data, pattern.size));
    const char *group = args_text(conn->args, "group");

    connection_begin(conn, "subscribe");
    if (args_has(conn->args, "ordered"))
        mqd_add_int(conn->mq, "max_per_topic", 1);
    if (!group)
        mqd_add_text(conn->mq, "group", group = unnamed);
    const struct mqd_event *reply = connection_call(conn);
    int64_t request = mqd_event_request(reply);
    if (mqd_get_bool(reply, "created"))
        warn_of_overlaps(conn, group, pattern);
    return request;
}

static void read_dead_on(const struct args *args, struct worker_plan *plan)
{
    static const struct option status = { .kind = VALUE_INTEGER, .min = 1, .max = 255 };
    const char *list = args_text(args, "dead-on");
    CLEANUP(freep) char *copy = list ? must(strdup(list)) : NULL;

    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        int64_t number;

        if (option_parse(&status, word, &number))
            usage_error(args, "--dead-on '%.200s': expected statuses from 1 to 255, as in 64,65",
                        list);
        plan->dead_on[number] = true;
    }
}

static int run_work(const struct args *args)
{
    struct worker_plan plan = {
        .join = join_group,
        .program = args->program,
        .max_jobs = (size_t)args_number(args, "jobs", 1),
        .count = args_number(args, "count", INT64_MAX),
        .lease_ns = args_number(args, "lease-time", WORKER_LEASE_NS),
        .job_timeout_ns = args_number(args, "job-timeout", NS_NEVER),
        .replies = args_has(args, "reply"),
        .keeps_stderr = args_number(args, "keep-stderr", false),
    };

    read_dead_on(args, &plan);
    if (args_has(args, "per") && args_has(args, "rate") && strchr(args_text(args, "rate"), '/'))
        usage_error(args, "--rate '%s' has its time, so it takes no --per",
                    args_text(args, "rate"));
    int r = child_check(args->program[0]);

    if (r < 0) {
        child_report(args->program[0], r);
        return STATUS_USAGE;
    }
    CONNECTION conn = connection_open(args, MQD_RECONNECT);
    plan.context = &conn;
    return worker_run(&conn, &plan);
}

static const struct option work_options[] = {
    { "group", VALUE_TEXT, .help = "share the messages within this group (the pattern)",
      .value = "NAME" },
    { "jobs", VALUE_INTEGER, .help = "run up to N at a time (1)", .min = 1, .max = 1000,
      .field = "window" },
    { "count", VALUE_INTEGER, .help = "exit after N attempts", .min = 1, .max = ID_MAX },
    { "job-timeout", VALUE_DURATION, .help = "terminate a job that runs longer", .min = NS_PER_MS,
      .local = true },
    { "reply", VALUE_FLAG, .help = "send CMD's output to the poster as the result", .local = true },
    { "keep-stderr", VALUE_SWITCH, .help = "keep the end of CMD's standard error with a failure",
      .local = true },
    { "dead-on", VALUE_TEXT, .help = "give a message up at once if CMD exits with one of these",
      .value = "STATUS,...", .local = true },
    { "lease-time", VALUE_DURATION, .help = "lose a job if mqctl freezes for this long",
      .min = NS_PER_MS, .initial = WORKER_LEASE_NS },
    { "ordered", VALUE_FLAG, .help = "finish each address's jobs in order: --max-per-topic 1",
      .excludes = "max-per-topic", .local = true },
    { 0 },
};

const struct command command_work = {
    .name = "work",
    .usage = "PATTERN -- CMD...",
    .summary = "run a command for each message, with retries",
    .about = "CMD gets the body on standard input, and MQD_TO, MQD_MSG, MQD_ATTEMPT,\n"
             "MQD_WHAT, MQD_TAG, MQD_KEY, MQD_WHEN and MQD_MISSED in its environment. Exit 0\n"
             "acknowledges the message; anything else fails the attempt. On SIGTERM the\n"
             "running jobs finish and no more start. The options from --ordered on change the\n"
             "group's settings, and so hold for all its workers.",
    .examples = "mqctl work site/build -- make\n"
                "mqctl work mail --jobs 4 --job-timeout 1m -- sendmail -t\n"
                "mqctl work hooks --jobs 50 --ordered --rate 100/m -- ./deliver\n"
                "mqctl work math/eval --reply -- bc",
    .operands = { OPERAND_PATTERN },
    .flags = COMMAND_MAY_RUN | COMMAND_MUST_RUN,
    .options = work_options,
    .rows = &group_fields,
    .run = run_work,
};
