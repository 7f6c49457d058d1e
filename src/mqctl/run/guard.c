#include "mqctl/run/guard.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/compat.h"
#include "base/macros.h"
#include "base/nanos.h"
#include "base/now.h"
#include "mqctl/run/descendants.h"

/* Orders are the values of a queued signal, so that a guard costs mqctl no descriptor. */
#define ORDER_SIGNAL SIGRTMIN
#define KILL_AFTER_NS (5 * NS_PER_SEC)
/* Lets a filter of a failed command's output, such as tee(1), write the last lines. */
#define LINGER_NS (250 * NS_PER_MS)
#define RESCAN_NS (20 * NS_PER_MS)
#define SUSPEND_SCANS 8

struct guard_page {
    struct guard_patience patience;
    pid_t mqctl, command;
    int wait_status;
};

/* The guard process's own state. */
static struct {
    struct guard_page *page;
    bool command_ended, childless, orphaned, suspended;
} self;

static int64_t from_now(int64_t ns)
{
    return ns_add(now_on(CLOCK_MONOTONIC), ns);
}

static void signal_all(int number)
{
    descendants_signal(self.page->command, number);
}

static void suspend(void)
{
    size_t found = 0, before;
    int scans = 0;

    do {
        before = found;
        found = descendants_signal(self.page->command, SIGSTOP);
    } while (found != before && ++scans < SUSPEND_SCANS);
    self.suspended = true;
}

static void resume(void)
{
    if (self.suspended)
        signal_all(SIGCONT);
    self.suspended = false;
}

/* SIGUSR1 and SIGUSR2 are not meant to end the job, so they stay within its process group. */
static void pass_on(int number)
{
    if (number == SIGUSR1 || number == SIGUSR2)
        kill(-self.page->command, number);
    else
        signal_all(number);
    if (!self.suspended)
        signal_all(SIGCONT); /* a stopped process would not act on it */
}

static void reap(void)
{
    int wait_status;
    pid_t pid;

    while ((pid = waitpid(-1, &wait_status, WNOHANG)) > 0) {
        if (pid == self.page->command && !self.command_ended) {
            self.command_ended = true;
            self.page->wait_status = wait_status;
        }
    }
    self.childless = pid < 0;
}

/* Handles one signal, if one comes by @until_ns. Returns the guard_order that it brings, or 0. */
static int await_signal(int64_t until_ns)
{
    const int64_t left_ns = MAX(until_ns - from_now(0), 0);
    const struct timespec left = { (time_t)(left_ns / NS_PER_SEC), (long)(left_ns % NS_PER_SEC) };
    siginfo_t info;
    sigset_t all;

    sigfillset(&all);
    int number = sigtimedwait(&all, &info, &left);
    int order = number == ORDER_SIGNAL && info.si_code == SI_QUEUE ? info.si_value.sival_int : 0;
    self.orphaned = getppid() != self.page->mqctl;
    if (order > 0)
        pass_on(order);
    else if (number == SIGCHLD)
        reap();
    else if (number > 0 && number != ORDER_SIGNAL && !self.orphaned)
        kill(self.page->mqctl, number); /* a job that signals its parent means mqctl */
    return MIN(order, 0);
}

static void await(const bool *condition, int64_t patience_ns)
{
    for (int64_t until_ns = from_now(patience_ns);
         !*condition && !self.orphaned && from_now(0) < until_ns;)
        await_signal(until_ns);
}

/* Returns 0 when the command has ended, GUARD_TERMINATE, or GUARD_ABANDONED. */
static int follow_orders(struct guard_patience patience)
{
    int64_t until_ns = from_now(patience.suspend_ns);
    bool heard = true; /* a beat has come since the last suspension */

    while (!self.command_ended) {
        int order = await_signal(until_ns);
        bool silent = !order && !self.command_ended && from_now(0) >= until_ns;
        if (self.orphaned || (silent && !heard))
            return GUARD_ABANDONED;
        if (order == GUARD_TERMINATE)
            return order;
        if (order == GUARD_BEAT) {
            heard = true;
            until_ns = from_now(patience.suspend_ns);
        } else if (order == GUARD_RESUME && heard) {
            resume();
        } else if (order == GUARD_SUSPEND || silent) {
            suspend();
            heard = false;
            /* From now, in case the guard was frozen along with mqctl. */
            until_ns = from_now(patience.kill_ns - (silent ? patience.suspend_ns : 0));
        }
    }
    return 0;
}

/* It gives up on leftovers that cannot be killed, such as another user's, but not the command. */
static void kill_all(void)
{
    const int64_t until_ns = from_now(KILL_AFTER_NS);

    signal_all(SIGKILL);
    while (!self.childless && from_now(0) < until_ns) {
        await_signal(from_now(RESCAN_NS));
        descendants_signal(0, SIGKILL);
    }
    await(&self.command_ended, NS_NEVER);
}

noreturn static void run_guard(void)
{
    /* Under another name, so that killing mqctl by its name leaves the guard to clean up. */
    prctl(PR_SET_NAME, "guard");
    strncpy(program_invocation_name, "guard", strlen(program_invocation_name));
    closefrom(0);

    int ending = follow_orders(self.page->patience);
    if (ending == GUARD_TERMINATE) {
        signal_all(SIGTERM);
        signal_all(SIGCONT);
        await(&self.command_ended, KILL_AFTER_NS);
    } else if (ending == 0) {
        resume();
        if (self.page->wait_status == 0)
            _exit(0);
        await(&self.childless, LINGER_NS);
    }
    if (!self.childless)
        kill_all();
    if (ending == GUARD_ABANDONED)
        self.page->wait_status = GUARD_ABANDONED;
    _exit(0);
}

/* Turns the new child, whose signals are all blocked, into the guard. Returns in the guard's own
 * child, which goes on to be the command. */
static int fork_guard(void *context)
{
    self.page = context;
    if (setsid() < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
        prctl(PR_SET_PDEATHSIG, ORDER_SIGNAL) < 0 || getppid() != self.page->mqctl)
        return -1;
    pid_t pid = fork();
    if (pid < 0)
        return -1;
    /* Both note it, as the command may run, and even kill the guard, before the guard goes on. */
    self.page->command = pid ? pid : getpid();
    if (pid > 0)
        run_guard();
    return setpgid(0, 0) < 0 ? -1 : prctl(PR_SET_PDEATHSIG, SIGKILL);
}

int guard_start(struct guard *guard, struct child_plan plan, struct guard_patience patience)
{
    guard->page =
        mmap(NULL, sizeof(*guard->page), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (guard->page == MAP_FAILED)
        return -errno;
    *guard->page = (struct guard_page){ patience, .mqctl = getpid() };
    plan.prepare = fork_guard;
    plan.context = guard->page;

    pid_t pid = child_start(&plan);
    if (pid < 0) {
        munmap(guard->page, sizeof(*guard->page));
        return pid;
    }
    madvise(guard->page, sizeof(*guard->page), MADV_DONTFORK);
    guard->pid = pid;
    return 0;
}

void guard_order(const struct guard *guard, int order)
{
    if (guard->pid)
        sigqueue(guard->pid, ORDER_SIGNAL, (union sigval){ .sival_int = order });
}

int guard_finish(struct guard *guard, int wait_status)
{
    if (wait_status == 0)
        wait_status = guard->page->wait_status;
    else if (guard->page->command) /* the guard was killed, and only the group can be found */
        kill(-guard->page->command, SIGKILL);
    munmap(guard->page, sizeof(*guard->page));
    guard->pid = 0;
    return wait_status;
}
