/* A command's connection to the daemon. Failures that end the command end the program here, with
 * the right message and exit status. */
#pragma once
#include <mqd.h>
#include <poll.h>

#include "base/nanos.h"
#include "mqctl/args.h"
#include "mqctl/output.h"
#include "mqctl/record.h"

/* What the daemon is given to answer, beyond --timeout. */
#define SESSION_GRACE_MS 1000

struct session {
    const struct args *args;
    struct mqd *mq;
    char *path;
    char *full_path; /* for commands, which may change directory */
    bool json;
    bool reconnects;
    bool silent;         /* the command shows losses of the connection in its own way */
    int64_t deadline_ns; /* from --timeout, on now_ns()'s clock */
    int64_t time_ns;     /* the value of --at or --set */
    int signal;          /* what made session_next() give up, if not the deadline */
    unsigned taken;      /* events since the last wait */
};

#define SESSION CLEANUP(session_close) struct session

/* The boot clock, which the daemon's durations run on too. */
int64_t now_ns(void);

/* Returns the socket's path, for the caller to free; NULL if --user has no directory. */
char *session_socket(const struct args *args);
/* @flags are mqd_open()'s. */
struct session session_open(const struct args *args, unsigned flags);
void session_close(struct session *session);

/* Begins a request with the fields that the operands and the options stand for. */
void session_begin(struct session *session, const char *op);
/* Adds only the options' fields. */
void session_add_options(struct session *session);
/* Ends the program if mqd_call() returned the failure @r. */
void session_check(const struct session *session, int r, const struct mqd_event *reply);
/* Sends the request and returns its reply, which is valid until the next call. */
const struct mqd_event *session_call(struct session *session);
/* Begins and calls. With --json it prints the reply, and the result is NULL. */
const struct mqd_event *session_ask(struct session *session, const char *op);
/* The same for a reply that has lists. With --json it returns false. */
bool session_ask_record(struct session *session, const char *op, struct record *reply);
/* Queues the request and returns its number; or 0 if the connection has been lost, which an event
 * will tell. */
int64_t session_send(struct session *session);
/* The daemon's wall clock, in Unix milliseconds. */
int64_t session_clock(struct session *session);

/* Prints the line of @event if --json is given and it is the daemon's. Returns whether --json is.
 */
bool session_echo(const struct session *session, const struct mqd_event *event);
/* Ends the program because of a refusal or a lost connection, whichever @event tells of. */
noreturn void session_fail(const struct session *session, const struct mqd_event *event);

/* Returns an event that has arrived, or NULL when it is time to call session_wait(). */
const struct mqd_event *session_take(struct session *session);

/* The descriptors that session_wait() fills in, at the start of the caller's. */
#define SESSION_FDS (2 + OUTPUT_FDS)
/* Flushes the output, then waits for the daemon, a signal, the rest of @fds or @until_ns. */
void session_wait(struct session *session, struct pollfd *fds, size_t count, int64_t until_ns);

/* Waits for an event. Returns NULL at the deadline or on a caught signal. */
const struct mqd_event *session_next(struct session *session);
/* Waits for an event of @kind, `lifted` or `quit`. Returns NULL at the deadline, but only after the
 * daemon has had its turn, so that a timeout of 0 asks how things are now. */
const struct mqd_event *session_await(struct session *session, enum mqd_kind kind);

/* Begins a request whose reply lists all the `groups` of @looper, and no message. */
void request_groups(struct mqd *mq, struct span looper);

/* A string of @event, or "". */
const char *event_text(const struct mqd_event *event, const char *name);
struct span event_line(const struct mqd_event *event);
struct json_reader event_list(const struct mqd_event *event, const char *name);
/* A body or a result as `sub` prints it; absent if there is none. */
struct span event_body(const struct mqd_event *event, const char *name);
