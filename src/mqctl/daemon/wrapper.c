#include "mqctl/daemon/wrapper.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mqctl/run/child.h"
#include "mqctl/run/signals.h"

noreturn static void die_cannot_run(const char *name, int error)
{
    child_report(name, error);
    exit(error == -ENOENT ? 127 : 126);
}

/* Standard output is the command's, and so is the decision what to do when it closes. */
static void leave_output_to_command(void)
{
}

void wrapper_prepare(const struct args *args)
{
    if (!args->program)
        return;
    int r = child_check(args->program[0]);
    if (r < 0)
        die_cannot_run(args->program[0], r);
    output_on_close(leave_output_to_command);
    output_never_block();
}

static void take_events(const struct wrapper *wrapper)
{
    for (const struct mqd_event *event;
         wrapper->conn->mq && (event = connection_take(wrapper->conn));)
        wrapper->on_event(wrapper->context, event);
}

/* A terminal sends its SIGINT and SIGQUIT to the command by itself. */
static void pass_signals_on(pid_t pid)
{
    for (int number; (number = signals_take());) {
        if (number == SIGCHLD)
            continue;
        output_hurry();
        if (!signals_from_terminal(number))
            kill(pid, number);
    }
}

static int end_with_parent(void *parent)
{
    return prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != *(const pid_t *)parent ? -1 : 0;
}

int wrapper_run(const struct wrapper *wrapper)
{
    struct connection *conn = wrapper->conn;
    char **program = conn->args->program;
    int status;

    signals_catch((const int[]){ SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, 0 });
    if (wrapper->is_service)
        signals_catch((const int[]){ SIGUSR1, SIGUSR2, 0 });
    pid_t pid = child_start(&(struct child_plan){
        .argv = program,
        .prepare = wrapper->is_service ? end_with_parent : NULL,
        .context = &(pid_t){ getpid() },
    });
    if (pid < 0)
        die_cannot_run(program[0], pid);

    for (take_events(wrapper); waitpid(pid, &status, WNOHANG) != pid; take_events(wrapper)) {
        struct pollfd fds[CONNECTION_FDS];

        connection_wait(conn, fds, CONNECTION_FDS, NS_NEVER);
        pass_signals_on(pid);
    }
    signals_uncatch();
    return status;
}

int wrapper_exit_status(int wait_status)
{
    /* A shell stops its loop only if its child died of the interrupt. */
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGINT)
        die_of_signal(SIGINT);
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}
