/* `barrier` and `pause`, alone or held while a command runs. A held one belongs to the connection,
 * so it ends with mqctl however that ends. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "mqctl/child.h"
#include "mqctl/session.h"
#include "mqctl/signals.h"

/* Lifting gets the usual time for a reply, as --timeout bounds the wait alone. */
#define RELEASE_TIMEOUT_MS 30000

struct hold {
    struct session *session;
    const char *noun;
    int64_t barrier; /* 0 for a pause */
    bool lost;
};

/* With the statuses that a shell gives. */
noreturn static void die_cannot_run(const char *name, int error)
{
    die(error == -ENOENT ? 127 : 126, "cannot run '%s': %s", name, child_problem(name, error));
}

/* Returns how @event ends the hold, or NULL if it doesn't. */
static const char *loss_of(const struct mqd_event *event)
{
    switch (mqd_event_kind(event)) {
    case MQD_LIFTED:
        return strcmp(event_text(event, "reason"), "quit") == 0 ? "the looper quit"
                                                                : "somebody lifted it";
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
    if (cause && !hold->lost)
        say("the %s was lost while %s ran: %s", hold->noun, hold->session->args->program[0], cause);
    hold->lost |= cause != NULL;
}

static void await_quiet(struct hold *hold)
{
    const struct args *args = hold->session->args;
    const struct mqd_event *event =
        session_await(hold->session, hold->barrier ? MQD_REACHED : MQD_PAUSED);

    if (!event)
        die(STATUS_TIMED_OUT, "timed out waiting for %s, so %s was not run; see 'mqctl dump %s'",
            hold->barrier ? "the earlier messages" : "the running jobs", args->program[0],
            args->operands[0]);
    session_echo(hold->session, event);
    if (loss_of(event))
        die(STATUS_REFUSED, "the %s was lost, so %s was not run: %s", hold->noun, args->program[0],
            loss_of(event));
}

static void check_hold(struct hold *hold)
{
    for (const struct mqd_event *event; !hold->lost && (event = session_take(hold->session));)
        lose(hold, loss_of(event));
}

/* Returns the wait status. A terminal sends its SIGINT and SIGQUIT to the command by itself. */
static int supervise(struct hold *hold, pid_t pid)
{
    int status;

    for (check_hold(hold); waitpid(pid, &status, WNOHANG) != pid; check_hold(hold)) {
        struct pollfd fds[SESSION_FDS] = { { signals_fd(), POLLIN, 0 } };
        if (hold->lost) {
            output_before_poll(fds + 1);
            poll(fds, 1 + OUTPUT_FDS, -1);
            output_after_poll(fds + 1);
        } else {
            session_wait(hold->session, fds, SESSION_FDS, NS_NEVER);
        }
        for (int number; (number = signals_take());) {
            if (number == SIGCHLD)
                continue;
            output_hurry();
            if (!signals_from_terminal(number))
                kill(pid, number);
        }
    }
    signals_uncatch();
    return status;
}

static void release(struct hold *hold)
{
    struct mqd *mq = hold->session->mq;

    mqd_set_timeout(mq, RELEASE_TIMEOUT_MS);
    mqd_begin(mq, hold->barrier ? "unbarrier" : "resume");
    if (hold->barrier)
        mqd_add_int(mq, "barrier", hold->barrier);
    else
        mqd_add_text(mq, "looper", hold->session->args->operands[0]);
    if (mqd_call(mq, NULL) < 0)
        lose(hold, mqd_error_detail(mq));
}

/* Standard output is the command's, and so is the decision what to do when it closes. */
static void leave_output_to_command(void)
{
}

static int run_held(struct hold *hold)
{
    struct session *session = hold->session;
    char **program = session->args->program;

    output_on_close(leave_output_to_command);
    output_never_block();
    await_quiet(hold);
    session->silent = true;
    signals_catch((const int[]){ SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, 0 });
    pid_t pid = child_start(&(struct child_plan){
        .argv = program,
        .environment = (const char *[]){ "MQD_SOCKET", session->full_path, NULL } });
    if (pid < 0)
        die_cannot_run(program[0], pid);

    int status = supervise(hold, pid);
    if (!hold->lost)
        release(hold);
    if (hold->lost)
        return STATUS_REFUSED;
    /* A shell stops its loop only if its child died of the interrupt. */
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
        die_of_signal(SIGINT);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* A misspelt command should not hold the looper first. */
static void check_program(const struct args *args)
{
    int r = args->program ? child_check(args->program[0]) : 0;

    if (r < 0)
        die_cannot_run(args->program[0], r);
}

int run_barrier(const struct args *args)
{
    check_program(args);
    SESSION session = session_open(args, 0);

    session_begin(&session, "barrier");
    mqd_add_bool(session.mq, args->program ? "notify" : "detach", true);
    if (!args->program && args_has(args, OPT_TIMEOUT))
        mqd_add_ns(session.mq, "timeout", args->numbers[OPT_TIMEOUT]);
    const struct mqd_event *reply = session_call(&session);
    int64_t barrier = mqd_get_int(reply, "barrier");
    if (args->program)
        return run_held(&(struct hold){ &session, "barrier", .barrier = barrier });
    if (!session_echo(&session, reply))
        printf("%" PRId64 "\n", barrier);
    return STATUS_DONE;
}

int run_pause(const struct args *args)
{
    if (!args->program && args_has(args, OPT_TIMEOUT))
        usage_error(args, "--timeout needs a command: a plain pause lasts until 'mqctl resume'");
    if (!args->program)
        return run_request(args);
    check_program(args);
    SESSION session = session_open(args, 0);

    session_begin(&session, "pause");
    mqd_add_bool(session.mq, "hold", true);
    session_call(&session);
    return run_held(&(struct hold){ &session, .noun = "pause" });
}
