/* Runs mqctl and checks how it ends. */
#pragma once
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/peer.h"
#include "support/suite.h"

#define MQCTL(...) ARGV("mqctl", __VA_ARGS__)

/* Waits for @process, checks its exit status, and returns it. */
#define ENDS(status, process) run_assert_end(HERE, status, process)
/* Runs mqctl, which must succeed, and returns its output. */
#define OUTPUT(...) process_output(ENDS(0, PROCESS_START(MQCTL(__VA_ARGS__))))
/* Runs mqctl, which must exit with @status and have @text in its errors. */
#define FAILS(status, text, ...) \
    run_assert_errors(HERE, ENDS(status, PROCESS_START(MQCTL(__VA_ARGS__))), text)
/* Waits until the status of @looper matches @pattern. */
#define AWAIT_STATUS(peer, looper, pattern) \
    WAIT_UNTIL(match_test(CALL(peer, "{'op':'status','looper':'%s'}", looper), pattern))

static inline struct process *run_assert_end(struct place place, int status,
                                             struct process *process)
{
    if (process_wait(process) != status)
        match_fail(place, "exit status %d, not %d: %.1000s", process->status, status,
                   process_errors(process));
    return process;
}

static inline void run_assert_errors(struct place place, struct process *process, const char *text)
{
    if (!strstr(process_errors(process), text))
        match_fail(place, "no \"%s\" in \"%.1000s\"", text, process_errors(process));
}

/* Starts a daemon on a manual clock, and returns a client of it. */
static inline struct peer *run_daemon(void)
{
    return peer_connect(DAEMON_START(.manual_clock = true));
}

/* A `prepare` that undoes what nohup, or a shell's `&`, did to the test run. */
static inline void run_heed_signals(UNUSED void *context)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
}

/* The same, and it moves into the test's folder. */
static inline void run_enter(void *folder)
{
    run_heed_signals(NULL);
    if (chdir(folder) < 0)
        _exit(99);
}

#define IN_SCRATCH .prepare = run_enter, .context = scratch_path(".")

/* Writes an executable shell script in the test's folder, and returns its path. */
static inline char *run_script(const char *name, const char *text)
{
    char *path = scratch_write(name, scratch_printf("#!/bin/sh\n%s\n", text));
    ENDS(0, PROCESS_START(ARGV("chmod", "+x", path)));
    return path;
}

/* A `prepare` that does as run_enter(), and puts standard output and standard error on a pipe that
 * is full. The test's FIFO `jam` reads from it. */
static inline void run_jam(void *folder)
{
    run_enter(folder);
    int fd = mkfifo("jam", 0600) == 0 ? open("jam", O_RDWR | O_NONBLOCK) : -1;
    while (write(fd, "\n\n\n\n\n\n\n\n", 8) > 0)
        continue;
    if (fcntl(fd, F_SETFL, 0) < 0 || dup2(fd, STDOUT_FILENO) < 0 || dup2(fd, STDERR_FILENO) < 0)
        _exit(99);
}

#define JAMMED .prepare = run_jam, .context = scratch_path(".")

/* A pseudo-terminal, for a program's standard output and standard error. */
struct terminal {
    int master, slave;
    char shown[16384];
    size_t size;
};

static inline void terminal_attach(void *context)
{
    const struct terminal *terminal = context;

    dup2(terminal->slave, STDOUT_FILENO);
    dup2(terminal->slave, STDERR_FILENO);
}

#define ON_TERMINAL(terminal) .prepare = terminal_attach, .context = (terminal)

/* The same, and it controls a new session, so that keys and job control work. */
static inline void terminal_control(void *context)
{
    terminal_attach(context);
    run_heed_signals(NULL);
    if (setsid() < 0 || ioctl(STDERR_FILENO, TIOCSCTTY, 0) < 0)
        _exit(99);
}

#define IN_SESSION(terminal) .prepare = terminal_control, .context = (terminal)

static inline struct terminal *terminal_new(void)
{
    struct terminal *terminal = scratch_keep(calloc(1, sizeof(*terminal)));

    ck_assert_int_eq(openpty(&terminal->master, &terminal->slave, NULL, NULL, NULL), 0);
    fcntl(terminal->master, F_SETFL, O_NONBLOCK);
    return terminal;
}

/* Returns all that has been written to it. */
static inline const char *terminal_shown(struct terminal *terminal)
{
    ssize_t size = read(terminal->master, terminal->shown + terminal->size,
                        sizeof(terminal->shown) - 1 - terminal->size);
    terminal->size += (size_t)MAX(size, 0);
    return terminal->shown;
}

#define AWAIT_SHOWN(terminal, text) WAIT_UNTIL(strstr(terminal_shown(terminal), text))
