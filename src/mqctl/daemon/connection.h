/* A command's connection to the daemon. Failures that end the command end the program here, with
 * the right message and exit status. */
#pragma once
#include <poll.h>

#include "mqctl/args/args.h"
#include "mqctl/daemon/event.h"
#include "mqctl/print/output.h"
#include "mqctl/text/record.h"

/* What the daemon is given to answer, beyond --timeout. */
#define CONNECTION_GRACE_MS 1000

struct connection {
    const struct args *args;
    struct mqd *mq;
    char *path;
    bool json;
    bool reconnects;
    bool silent;         /* the command shows losses of the connection in its own way */
    bool plain_stats;    /* the daemon is too old to give `groups` with them */
    int64_t deadline_ns; /* from --timeout, on now_ns()'s clock */
    int signal;          /* what made connection_next() give up, if not the deadline */
    unsigned taken;      /* events since the last wait */
};

#define CONNECTION CLEANUP(connection_close) struct connection

/* The boot clock, which the daemon's durations run on too. */
int64_t now_ns(void);

/* Returns the socket's path, for the caller to free; NULL if --user has no directory. */
char *connection_socket(const struct args *args);
/* @flags are mqd_open()'s. It also sets $MQD_SOCKET, for the commands that mqctl runs. */
struct connection connection_open(const struct args *args, unsigned flags);
void connection_close(struct connection *conn);
/* Hangs up early. After that only connection_wait() and connection_close() may be called. */
void connection_drop(struct connection *conn);

/* Begins a request with the fields that the operands and the options stand for. */
void connection_begin(struct connection *conn, const char *op);
/* Adds only the options' fields. */
void connection_add_options(struct connection *conn);
/* Adds @json as the field @name, unless it is empty. */
void connection_add_json(struct connection *conn, const char *name, const struct buffer *json);
/* Ends the program if mqd_call() returned the failure @r. */
void connection_check(const struct connection *conn, int r, const struct mqd_event *reply);
/* Sends the request and returns its reply, which is valid until the next call. */
const struct mqd_event *connection_call(struct connection *conn);
/* The same, but NULL in place of a refusal with the code @excused, unless that is NULL. */
const struct mqd_event *connection_call_unless(struct connection *conn, const char *excused);
/* Begins and calls. With --json it prints the reply, and the result is NULL. */
const struct mqd_event *connection_ask(struct connection *conn, const char *op);
/* Queues the request and returns its number; or 0 if the connection has been lost, which an event
 * will tell. */
int64_t connection_send(struct connection *conn);
/* The daemon's wall clock, in Unix milliseconds. */
int64_t connection_clock(struct connection *conn);

/* Returns whether --json is given, and then prints @event, unless libmqd made that up. */
bool connection_echo(const struct connection *conn, const struct mqd_event *event);
void connection_say_lost(const struct connection *conn, const char *detail);
/* Ends the program because of a refusal or a lost connection, whichever @event tells of. */
noreturn void connection_fail(const struct connection *conn, const struct mqd_event *event);

/* Returns an event that has arrived, or NULL when it is time to call connection_wait(). */
const struct mqd_event *connection_take(struct connection *conn);

/* The descriptors that connection_wait() fills in, at the start of the caller's. */
#define CONNECTION_FDS (2 + OUTPUT_FDS)
/* Flushes the output, then waits for the daemon, a signal, the rest of @fds or @until_ns. */
void connection_wait(struct connection *conn, struct pollfd *fds, size_t count, int64_t until_ns);

/* Waits for an event. Returns NULL at the deadline or on a caught signal. */
const struct mqd_event *connection_next(struct connection *conn);
/* Waits for an event of @kind, `lifted` or `quit`. Returns NULL at the deadline, but only after the
 * daemon has had its turn, so that a timeout of 0 asks how things are now. */
const struct mqd_event *connection_await(struct connection *conn, enum mqd_kind kind);
