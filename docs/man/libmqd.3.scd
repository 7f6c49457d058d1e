libmqd(3)

# NAME

libmqd - C client library of the mqd message queue daemon

# SYNOPSIS

```
#include <mqd.h>

@DECLARATIONS@
```

*cc* _program.c_ *$(pkg-config --cflags --libs mqd)*

# DESCRIPTION

libmqd speaks *mqd-protocol*(7) on one connection, a *struct mqd*. This page
shows how its parts fit together. The contract of each function, with its
errors, stands beside its declaration in _mqd.h_.

Both structs are opaque. Requests are built, and replies and events read, by the
protocol's field names, so the library can use every op of a daemon newer than
itself. It needs only libc, has no global state, starts no thread, prints
nothing and raises no signal. A handle belongs to one thread at a time.

[[ *Purpose*
:< *Functions*
|  connecting
:  mqd_open, mqd_open_fd, mqd_close, mqd_default_socket
|  shorthands
:  mqd_post, mqd_subscribe, mqd_unsubscribe, mqd_ack, mqd_nack
|  any request
:  mqd_begin, mqd_add\_\*, mqd_call, mqd_set_timeout
|  pipelining
:  mqd_send, mqd_flush, mqd_unsent, mqd_unanswered
|  receiving
:  mqd_next, mqd_event\_\*, mqd_get\_\*
|  event loops
:  mqd_fd, mqd_events, mqd_process
|  errors
:  mqd_error_code, mqd_error_detail

## Posting

This posts a message that is due in five seconds:

```
struct mqd *mq;
int r = mqd_open(&mq, NULL, 0);
if (r == 0)
    r = mqd_post(mq, "mail/send", "[1,2,3]", 5000);
mqd_close(mq);
```

## Working

This is a member of the group "mailers":

```
const struct mqd_event *event;

if (mqd_subscribe(mq, "mail/send", "mailers") < 0)
    errx(1, "%s", mqd_error_detail(mq));
while (mqd_next(mq, -1, &event) > 0) {
    if (mqd_event_kind(event) != MQD_MESSAGE)
        continue;
    if (send_mail(mqd_get_json(event, "body", NULL)) == 0)
        mqd_ack(mq, event, NULL);
    else
        mqd_nack(mq, event, "the relay is down");
}
```

An event stays valid until the next *mqd_next*() or *mqd_process*(), so a worker
may make other calls while it holds one.

A worker that reads events during a job gets *MQD_INTERRUPT*, with the *lease*,
if the job is removed with *interrupt*. It still has to end the lease with
*mqd_ack*() or *mqd_nack*().

## Any request

Name the op, add its fields, and call. Only the last step needs checking, as it
returns the first mistake of those before it.

```
const struct mqd_event *reply;

mqd_begin(mq, "post");
mqd_add_text(mq, "to", "search/reindex");
mqd_add_text(mq, "key", path);
mqd_add_int(mq, "delay", 2000);
mqd_add_text(mq, "body", path);
if (mqd_call(mq, &reply) == 0)
    msg = mqd_get_int(reply, "msg");
```

Add a flag with *mqd_add_bool*(), and a fraction, such as a *jitter* of "0.2",
with *mqd_add_json*(). For a field that a shorthand lacks, build its request
yourself:

```
mqd_begin(mq, "nack");
mqd_add_int(mq, "lease", mqd_get_int(event, "lease"));
mqd_add_text(mq, "reason", "the relay is down");
mqd_add_text(mq, "detail", transcript);
r = mqd_call(mq, NULL);
```

A body that is plain text goes in with *mqd_add_text*() and comes out with
*mqd_get_text*(). JSON goes in with *mqd_add_json*() and comes out with
*mqd_get_json*(). It is checked but never reformatted, so large integers and
escapes survive. As a request is one line, line ends between its tokens become
spaces, and a byte order mark and space around the value are dropped. Use a JSON
library to look inside bodies, and inside the lists of replies such as *dump*'s.
To read retained values without one, subscribe: they come first, with *retained*
true, and again each time the subscription is renewed.

A *watch* takes its descriptor with *mqd_add_fd*():

```
mqd_begin(mq, "watch");
mqd_add_text(mq, "to", "children/exited");
mqd_add_json(mq, "events", "[\\"input\\"]");
mqd_add_fd(mq, pidfd);
r = mqd_call(mq, NULL);
```

## Pipelining

*mqd_send*() queues a request instead of waiting for it, and returns its number.
The reply comes from *mqd_next*() as an *MQD_REPLY* with that number in
*mqd_event_request*(). Requests are written, and replies read, in batches: there
is no allocation or system call for each. Keep a window of requests in flight:

```
for (size_t i = 0; i < count || mqd_unanswered(mq) > 0;) {
    if (i < count && mqd_unanswered(mq) < 16384) {
        mqd_begin(mq, "post");
        mqd_add_text(mq, "to", "log/lines");
        mqd_add_text(mq, "body", lines[i++]);
        if (mqd_send(mq, 0) < 0)
            errx(1, "%s", mqd_error_detail(mq));
    } else if (mqd_next(mq, -1, &event) < 0) {
        errx(1, "%s", mqd_error_detail(mq));
    } else if (mqd_event_kind(event) == MQD_REPLY &&
               !mqd_get_bool(event, "ok")) {
        warnx("%s", mqd_get_text(event, "detail", NULL));
    }
}
```

With *MQD_QUIET* only refusals come back. Then call *mqd_flush*() whenever
*mqd_unsent*() grows large, and end with a request that is not quiet: its reply
confirms all before it.

A queued request may stay unwritten while *mqd_next*() has events to return. A
worker that queues its *ack* and then starts a long job should flush first.

## Event loops

Register *mqd_fd*() for *mqd_events*() once, with *poll*(2),
*sd_event_add_io*(3) or libuv's uv_poll_start(). When it is ready, call
*mqd_process*(): once, or until it returns 0. No timer or hook before sleeping
is needed, and the descriptor stays the same across reconnections. An
edge-triggered loop must go on until 0.

Send with *mqd_send*(). *mqd_call*(), *mqd_flush*() and the shorthands may be
mixed in, but they block.

## Losing the daemon

When the connection is lost, *mqd_next*() returns, in this order:

. All that the daemon had sent, ending in *MQD_SHUTDOWN* if it stopped cleanly.
. An *MQD_REPLY* with the error "disconnected" for each unanswered request that
  was not quiet. The request may or may not have been carried out.
. *MQD_DISCONNECTED*. All leases have ended, and no *done* event that was owed
  will come.
. An *MQD_ENDED* for each barrier, idle handler, watch and held pause that
  belonged to the connection, and for its wills and tied messages.

For wills and tied messages, the event has the *op* "post" and their *on_close*.
There is one for each address and key that had a will, with the latest will's
*msg*, unless this handle has removed that will by its *msg*. There is one for
each looper that was posted tied messages, whether or not any were left. The
library posts neither kind again: do that yourself after *MQD_RECONNECTED*.

To learn when a barrier has ended, the library asks for its *notify* events, and
drops them unless the caller asked too.

Without the flag *MQD_RECONNECT*, subscriptions and monitors are reported as
ended too, and the handle then only fails with *-ENOTCONN*.

## Reconnecting

With *MQD_RECONNECT*, the library connects again: at once, and then at intervals
that double from 10 ms to 1 s. *MQD_RECONNECTED* follows, and for each
subscription and monitor *MQD_RENEWED*, or *MQD_ENDED* if the daemon now refuses
it. The daemon's *sub* changes, but *mqd_event_request*() of its messages does
not, and that is the number that *mqd_unsubscribe*() takes.

A request of which any byte was written is never sent again. To make a post safe
to repeat, give it a *key* and *unique*. A program that only makes blocking
calls need not read events: *mqd_call*() connects again by itself. Subscriptions
are renewed only once the program has taken *MQD_DISCONNECTED*, as a new daemon
may give out the same lease numbers; forget the old ones then.

*MQD_CONNECT_LATER* is for a program that may start before the daemon. It
implies *MQD_RECONNECT*, and the handle begins as if it had lost the daemon:
blocking calls wait for it, and an event loop sends its first requests at
*MQD_RECONNECTED*, which comes even if the daemon was there all along.

# ERRORS

A function that fails returns a negative errno, and *mqd_error_detail*() gives a
sentence for people. *-EREMOTEIO* means that the daemon refused, and
*mqd_error_code*() is then the protocol's error, such as "full". *mqd_open*()
leaves no handle when it fails, so use *strerror*(3) there.

A detail, like any field, may hold another user's text: escape it before showing
it on a terminal.

# ENVIRONMENT

*MQD_SOCKET*
	The socket that *mqd_open*() uses when given no path, in place of
	_/run/mqd.sock_. A setuid program ignores it.

# EXAMPLES

Whole programs are in _docs/examples_ in the source, and among the documents of
the package libmqd-dev.

# SEE ALSO

*mqd-protocol*(7), *mqctl*(1), *mqd*(8)
