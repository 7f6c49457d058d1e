/* `barrier` and `pause`, alone or held while a command runs. A held one belongs to the connection,
 * so it ends with mqctl however that ends. */
#include <inttypes.h>
#include <stdio.h>

#include "mqctl/daemon/wrapper.h"

/* Lifting gets the usual time for a reply, as --timeout bounds the wait alone. */
#define LIFT_TIMEOUT_MS 30000

struct hold {
    struct connection *conn;
    const char *noun;
    int64_t barrier; /* 0 for a pause */
    bool lost;
};

/* Returns how @event ends the hold, or NULL if it doesn't. */
static const char *loss_of(const struct mqd_event *event)
{
    switch (mqd_event_kind(event)) {
    case MQD_LIFTED:
        return event_is(event, "reason", "quit") ? "the looper quit" : "somebody lifted it";
    case MQD_QUIT:
        return "the looper quit";
    case MQD_SHUTDOWN:
        return "the daemon stopped";
    case MQD_DISCONNECTED:
        return "the connection to the daemon broke";
    default:
        return NULL;
    }
}

static void lose(struct hold *hold, const char *cause)
{
    if (!cause)
        return;
    say("the %s was lost while %s ran: %s", hold->noun, hold->conn->args->program[0], cause);
    hold->lost = true;
    connection_drop(hold->conn);
}

static void await_earlier_work(struct hold *hold)
{
    const struct args *args = hold->conn->args;
    const struct mqd_event *event =
        connection_await(hold->conn, hold->barrier ? MQD_REACHED : MQD_PAUSED);

    if (!event)
        die(STATUS_TIMED_OUT, "timed out waiting for %s, so %s was not run; see 'mqctl dump %s'",
            hold->barrier ? "the earlier messages" : "the running jobs", args->program[0],
            args->operands[0]);
    connection_echo(hold->conn, event);
    if (loss_of(event))
        die(STATUS_REFUSED, "the %s was lost, so %s was not run: %s", hold->noun, args->program[0],
            loss_of(event));
}

static void on_event(void *hold, const struct mqd_event *event)
{
    lose(hold, loss_of(event));
}

static void lift(struct hold *hold)
{
    struct mqd *mq = hold->conn->mq;

    mqd_set_timeout(mq, LIFT_TIMEOUT_MS);
    mqd_begin(mq, hold->barrier ? "unbarrier" : "resume");
    if (hold->barrier)
        mqd_add_int(mq, "barrier", hold->barrier);
    else
        mqd_add_text(mq, "looper", hold->conn->args->operands[0]);
    if (mqd_call(mq, NULL) < 0)
        lose(hold, mqd_error_detail(mq));
}

static int run_held(struct hold *hold)
{
    await_earlier_work(hold);
    hold->conn->silent = true;

    int status = wrapper_run(&(struct wrapper){ hold->conn, on_event, .context = hold });
    if (!hold->lost)
        lift(hold);
    return hold->lost ? STATUS_REFUSED : wrapper_exit_status(status);
}

static int run_barrier(const struct args *args)
{
    wrapper_prepare(args);
    CONNECTION conn = connection_open(args, 0);

    connection_begin(&conn, "barrier");
    mqd_add_bool(conn.mq, args->program ? "notify" : "detach", true);
    if (!args->program && args_has(args, "timeout"))
        mqd_add_ns(conn.mq, "timeout", args_number(args, "timeout", 0));
    const struct mqd_event *reply = connection_call(&conn);
    int64_t barrier = mqd_get_int(reply, "barrier");
    if (args->program)
        return run_held(&(struct hold){ &conn, "barrier", .barrier = barrier });
    if (!connection_echo(&conn, reply))
        printf("%" PRId64 "\n", barrier);
    return STATUS_DONE;
}

static int run_pause(const struct args *args)
{
    if (!args->program && args_has(args, "timeout"))
        usage_error(args, "--timeout needs a command: a plain pause lasts until 'mqctl resume'");
    wrapper_prepare(args);
    CONNECTION conn = connection_open(args, 0);

    if (!args->program) {
        connection_ask(&conn, "pause");
        return STATUS_DONE;
    }
    connection_begin(&conn, "pause");
    mqd_add_bool(conn.mq, "hold", true);
    connection_call(&conn);
    return run_held(&(struct hold){ &conn, .noun = "pause" });
}

static const struct option barrier_options[] = {
    { "timeout", VALUE_DURATION, .help = "lift it after this long; with CMD, bound the wait",
      .local = true },
    { "label", VALUE_TEXT, .help = "what dump shows beside it", .value = "TEXT",
      .may_be_empty = true },
    { 0 },
};

const struct command command_barrier = {
    .name = "barrier",
    .usage = "LOOPER [-- CMD...]",
    .summary = "hold new messages, until lifted or while a command runs",
    .about = "Alone, it prints a token for unbarrier. With CMD, it waits until the earlier\n"
             "messages are finished, runs CMD, lifts the barrier and exits as CMD did, or\n"
             "with 4 if the barrier was lost meanwhile. Messages posted with --async or\n"
             "--front pass.",
    .examples = "token=$(mqctl barrier ui --label layout --timeout 1m)\n"
                "mqctl barrier jobs --timeout 10m -- ./migrate",
    .operands = { OPERAND_LOOPER },
    .flags = COMMAND_MAY_RUN,
    .options = barrier_options,
    .run = run_barrier,
};

static const struct option pause_options[] = {
    { "timeout", VALUE_DURATION, .help = "with CMD: give up waiting after this long, and exit 5",
      .local = true },
    { 0 },
};

const struct command command_pause = {
    .name = "pause",
    .usage = "LOOPER [-- CMD...]",
    .summary = "hold all messages, until resumed or while a command runs",
    .about = "With CMD, it waits for the jobs that are running, runs CMD with the backlog\n"
             "still queued, resumes, and exits as CMD did, or with 4 if the pause was lost\n"
             "meanwhile.",
    .examples = "mqctl pause jobs\n"
                "mqctl pause jobs -- ./backup",
    .operands = { OPERAND_LOOPER },
    .flags = COMMAND_MAY_RUN,
    .options = pause_options,
    .run = run_pause,
};
