#include "mqctl/run/child.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/compat.h"
#include "mqctl/print/output.h"
#include "mqctl/run/signals.h"

/* The limit on descriptors that we were started with, if ours is no longer that. */
static struct rlimit original_limit;

void child_widen_own_limit(void)
{
    if (getrlimit(RLIMIT_NOFILE, &original_limit) == 0)
        setrlimit(RLIMIT_NOFILE,
                  &(struct rlimit){ original_limit.rlim_max, original_limit.rlim_max });
}

void child_set_variable(struct child_plan *plan, const char *name, const char *value)
{
    buffer_printf(&plan->variables, "%s=%s%c", name, value, '\0');
}

static int check_file(const char *path)
{
    struct stat st;

    if (stat(path, &st) < 0 || eaccess(path, X_OK) < 0)
        return -errno;
    return S_ISDIR(st.st_mode) ? -EISDIR : 0;
}

int child_check(const char *name)
{
    const char *search = getenv("PATH");
    int result = -ENOENT;

    if (!*name || strchr(name, '/'))
        return check_file(name);
    for (struct span rest = span_of(search ? search : "/bin:/usr/bin"); rest.data && result;) {
        struct span directory = span_split(&rest, ':');
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%.*s%s%s", SPAN_ARGS(directory), directory.size ? "/" : "",
                 name);
        int r = check_file(path);
        if (r == 0 || (r == -EACCES && access(path, F_OK) == 0))
            result = r;
    }
    return result;
}

/* Returns only if it fails, with errno set. */
static void become(const struct child_plan *plan, const sigset_t *mask)
{
    if (plan->prepare && plan->prepare(plan->context) < 0)
        return;
    if ((plan->input && dup2(plan->input, STDIN_FILENO) < 0) ||
        (plan->output && dup2(plan->output, STDOUT_FILENO) < 0) ||
        (plan->errors && dup2(plan->errors, STDERR_FILENO) < 0) ||
        (plan->directory && chdir(plan->directory) < 0))
        return;
    for (struct span rest = buffer_span(&plan->variables); rest.size;)
        if (putenv((char *)span_split(&rest, '\0').data) != 0)
            return;
    if (original_limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &original_limit);
    signals_uncatch();
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(plan->argv[0], plan->argv);
}

pid_t child_start(const struct child_plan *plan)
{
    sigset_t all, mask;
    int report[2], error = 0;

    must_span(&plan->variables);
    output_flush();
    if (pipe2(report, O_CLOEXEC) < 0)
        return -errno;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &mask);
    pid_t pid = fork();
    if (pid == 0) {
        become(plan, &mask);
        error = errno;
        _exit(write(report[1], &error, sizeof(error)) < 0 ? 126 : 127);
    }
    error = pid < 0 ? errno : 0;
    sigprocmask(SIG_SETMASK, &mask, NULL);
    close(report[1]);
    if (pid > 0 && read(report[0], &error, sizeof(error)) > 0)
        waitpid(pid, NULL, 0);
    close(report[0]);
    return error ? -error : pid;
}

static const char *problem(const char *name, int error)
{
    if (error != -ENOENT)
        return strerror(-error);
    if (child_check(name) == 0)
        return "the interpreter on its #! line is missing, or the line ends in CRLF";
    if (strpbrk(name, " |;&<>$"))
        return "no such command; it is run without a shell, so use sh -c '...' for a command line";
    return strchr(name, '/') ? strerror(ENOENT) : "no such command in $PATH";
}

void child_report(const char *name, int error)
{
    say("cannot run '%s': %s", name, problem(name, error));
}

struct words child_describe(int wait_status)
{
    if (WIFEXITED(wait_status))
        return words("exit status %d", WEXITSTATUS(wait_status));
    const char *name = sigabbrev_np(WTERMSIG(wait_status));
    return name ? words("killed by SIG%s", name)
                : words("killed by signal %d", WTERMSIG(wait_status));
}
