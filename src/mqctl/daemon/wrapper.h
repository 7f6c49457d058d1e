/* Runs the one command that follows `--`, with our standard streams and terminal, and meanwhile
 * attends to the connection. */
#pragma once
#include "mqctl/daemon/connection.h"

struct wrapper {
    struct connection *conn;
    /* Takes each event, and may call connection_drop(). */
    void (*on_event)(void *context, const struct mqd_event *event);
    void *context;
    /* The command is a service: it is also passed SIGUSR1 and SIGUSR2, and gets SIGTERM if mqctl
     * is killed. */
    bool is_service;
};

/* Call it before the daemon is asked for anything. Ends the program, with the status that a shell
 * gives, if there is a command and it cannot be run. */
void wrapper_prepare(const struct args *args);
/* Returns the command's wait status. */
int wrapper_run(const struct wrapper *wrapper);
/* Returns the exit status that a shell makes of @wait_status, or dies as the command did. */
int wrapper_exit_status(int wait_status);
