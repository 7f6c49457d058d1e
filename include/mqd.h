/* libmqd, the C client of mqd. libmqd(3) is the guide; mqd-protocol(7) has the ops and fields.
 *
 *     struct mqd *mq;
 *     int r = mqd_open(&mq, NULL, 0);
 *     if (r == 0)
 *         r = mqd_post(mq, "mail/send", "{\"to\":\"root\"}", 5000);
 *     mqd_close(mq);
 *
 * A function that can fail returns a negative errno. The library has no global state, starts no
 * thread, prints nothing and raises no signal. A handle belongs to one thread at a time, and does
 * not survive fork(): a child may only close it. */
#ifndef MQD_H
#define MQD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct mqd;       /* a connection to the daemon */
struct mqd_event; /* a reply or an event, owned by its connection */

/* Connecting */

/* For mqd_open(): after losing the daemon, connect again and renew subscriptions and monitors. */
#define MQD_RECONNECT 1U
/* The same, and the daemon need not be there yet. The handle starts as one that has lost it, so its
 * first event is MQD_RECONNECTED, whether the daemon was there or not. */
#define MQD_CONNECT_LATER 2U

/* Returns $MQD_SOCKET, or "/run/mqd.sock" if that is unset or empty or the program is setuid. */
const char *mqd_default_socket(void);

/* Connects to the socket at @path, or with NULL to mqd_default_socket(). Only with
 * MQD_CONNECT_LATER may the daemon be absent. Returns 0, or what connect(2) gives, with *@out set
 * to NULL. */
int mqd_open(struct mqd **out, const char *path, unsigned flags);
/* The same on a connected stream socket, which the handle owns once this succeeds. */
int mqd_open_fd(struct mqd **out, int fd);
/* Writes what it can without waiting (see mqd_flush()) and frees everything. Accepts NULL. */
void mqd_close(struct mqd *mq);

/* Bounds mqd_call(), mqd_flush() and the shorthands. Negative is for ever; the default is 30 s. */
void mqd_set_timeout(struct mqd *mq, int64_t timeout_ms);

/* Describe the last failure on @mq, until the next one; never NULL. After -EREMOTEIO they are the
 * daemon's `error` and `detail`. Otherwise the code is "" and the detail is the library's. */
const char *mqd_error_code(const struct mqd *mq);
const char *mqd_error_detail(const struct mqd *mq);

/* Shorthands. Each is one mqd_call(), and fails as that does. */

/* Posts @body (JSON, or NULL for none), due after @delay_ms. Returns 0. */
int mqd_post(struct mqd *mq, const char *to, const char *body, int64_t delay_ms);
/* Subscribes to @pattern, as a member of @group unless that is NULL. Returns the number of the
 * request, which names the subscription for as long as it lasts, across reconnections too. */
int64_t mqd_subscribe(struct mqd *mq, const char *pattern, const char *group);
/* Ends the subscription or monitor that request number @request made, even while disconnected.
 * Messages already received still come. Returns 0, or -ENOENT if it has ended. */
int mqd_unsubscribe(struct mqd *mq, int64_t request);
/* Finish the lease that came with @message. @result is JSON and @reason is text; either may be
 * NULL. They return 0, -EINVAL if it has no lease, or -ENOTCONN if that ended with its connection.
 */
int mqd_ack(struct mqd *mq, const struct mqd_event *message, const char *result);
int mqd_nack(struct mqd *mq, const struct mqd_event *message, const char *reason);

/* Any request: mqd_begin(), then its fields, then mqd_call() or mqd_send().
 *
 * Arguments are copied. A NULL @text or @json leaves the field out. The first mistake is kept for
 * mqd_call() or mqd_send() to return, and nothing is sent: -EILSEQ (text that is not UTF-8),
 * -EBADMSG (not one JSON value), -EBADF, -ENOMEM, or -EINVAL (no mqd_begin(), a malformed name, or
 * `id` or `quiet`, which are the library's). */

/* Starts a request, and forgets one that was begun and not sent. */
void mqd_begin(struct mqd *mq, const char *op);
void mqd_add_int(struct mqd *mq, const char *name, int64_t value);
void mqd_add_bool(struct mqd *mq, const char *name, bool value);
/* A duration or a Unix time finer than the protocol's milliseconds, which mqd_add_int() takes. */
void mqd_add_ns(struct mqd *mq, const char *name, int64_t ns);
/* Writes @text as a JSON string. */
void mqd_add_text(struct mqd *mq, const char *name, const char *text);
void mqd_add_text_n(struct mqd *mq, const char *name, const char *text, size_t size);
/* Writes the value in @json byte for byte, except that line ends in it become spaces. */
void mqd_add_json(struct mqd *mq, const char *name, const char *json);
void mqd_add_json_n(struct mqd *mq, const char *name, const char *json, size_t size);
/* Attaches a duplicate of @fd. A `watch` needs exactly one, and no other op takes any. */
void mqd_add_fd(struct mqd *mq, int fd);

/* Sends the request and waits for its reply, through signals. Whatever else arrives is kept for
 * mqd_next(). Unless @reply is NULL, *@reply is the daemon's reply, good or bad, or NULL if there
 * is none; it is valid until the next mqd_call() or shorthand. Returns 0, a mistake as above, or
 *
 *   -EREMOTEIO   the daemon refused: see mqd_error_code()
 *   -ENOTCONN    not connected, and the request was not sent. With MQD_RECONNECT it first tries to
 *                connect until the timeout, unless the op needs the old connection, as `ack` does
 *   -ECONNRESET  the connection was lost; the request may have been carried out
 *   -ETIMEDOUT   it may yet be carried out; a late reply goes to mqd_next()
 *   -ENOBUFS     256 MiB are waiting for mqd_next(); as for -ETIMEDOUT
 *   -ENOMEM      as for -ETIMEDOUT */
int mqd_call(struct mqd *mq, const struct mqd_event **reply);

/* For mqd_send(): no MQD_REPLY on success. A later request's reply confirms it. */
#define MQD_QUIET 1U

/* Queues the request and never waits. Queued requests are written when 64 KiB have gathered, by
 * mqd_call() and mqd_flush(), and when mqd_next() or mqd_process() has nothing left to return.
 * Exactly one MQD_REPLY follows, in order, even if the connection is lost.
 * Returns the request's number (they count up from 1), a mistake as above, -ENOTCONN, or -ENOBUFS
 * if 64 MiB are unsent. */
int64_t mqd_send(struct mqd *mq, unsigned flags);
/* Waits until every queued request is written, keeping what arrives for mqd_next(). Returns 0,
 * -ETIMEDOUT, -ECONNRESET, -ENOBUFS or -ENOMEM. */
int mqd_flush(struct mqd *mq);

/* For flow control: the bytes not yet written, and the requests, other than quiet ones, whose
 * reply the caller has not yet been given. */
size_t mqd_unsent(const struct mqd *mq);
size_t mqd_unanswered(const struct mqd *mq);

/* Receiving */

/* Waits up to @timeout_ms (negative: for ever) for the next reply or event. *@event is valid until
 * the next mqd_next() or mqd_process(), whatever is sent or called meanwhile. Returns 1, 0 if the
 * time ran out, -EINTR, -ENOMEM (nothing is lost: try again), or, after MQD_DISCONNECTED without
 * MQD_RECONNECT, -ENOTCONN. */
int mqd_next(struct mqd *mq, int64_t timeout_ms, const struct mqd_event **event);

/* For an event loop: whenever mqd_fd() has mqd_events() (poll(2) bits), call mqd_process(), which
 * is mqd_next() without waiting. The descriptor is level-triggered, and covers unsent requests,
 * buffered events and the reconnection timer. It and the bits stay the same until mqd_close(), so
 * register them once. Only the first mqd_fd() can fail. */
int mqd_fd(struct mqd *mq);
int mqd_events(const struct mqd *mq);
int mqd_process(struct mqd *mq, const struct mqd_event **event);

/* Ignore kinds that you don't know: more may be added. */
enum mqd_kind {
    MQD_UNKNOWN = 0, /* an event newer than this library; its name is the field `event` */
    MQD_REPLY = 1,   /* has `ok`. If the connection was lost first, `error` is "disconnected" */

    /* The daemon's events. */
    MQD_MESSAGE = 2,
    MQD_DONE = 3,
    MQD_GAP = 4,
    MQD_IDLE = 5,
    MQD_REACHED = 6,
    MQD_LIFTED = 7,
    MQD_PAUSED = 8,
    MQD_QUIT = 9,
    MQD_TRACE = 10,
    MQD_SHUTDOWN = 11,
    MQD_UNGROUPED = 12,
    MQD_INTERRUPT = 13,

    /* The library's own, which have lines and fields like the rest. */

    /* Every lease has ended, and no MQD_DONE that was owed will come. `detail` gives the cause, and
     * `unconfirmed` counts the last requests, quiet ones included, whose fate is unknown. */
    MQD_DISCONNECTED = 64,
    /* Follows it for each thing that ended with the connection: `op` is "barrier", "idle", "watch",
     * "pause" (held), "post" (with `on_close`), or without MQD_RECONNECT "subscribe" or "monitor".
     * It also reports a renewal that the daemon refused. It has `looper`, `error`, `detail`, and
     * the thing's id. */
    MQD_ENDED = 65,
    /* Requests can be sent again. They go behind the renewals. */
    MQD_RECONNECTED = 66,
    /* A subscription or monitor is back, with a new `sub` and what was left of its `count`. */
    MQD_RENEWED = 67,
};

enum mqd_kind mqd_event_kind(const struct mqd_event *event);
/* Returns the number of the request that @event answers, or that made the subscription, monitor,
 * idle handler or attached barrier that it is about; or else 0. */
int64_t mqd_event_request(const struct mqd_event *event);

/* What these return lasts as long as @event, and ends with a NUL that *@size does not count.
 * @size may be NULL. A field that is absent or of another type gives NULL, 0 or false. */

/* The whole line as it was received, without its line end. */
const char *mqd_event_line(const struct mqd_event *event, size_t *size);
/* A field of any type, byte for byte: this is how to get `body` and `result`. */
const char *mqd_get_json(const struct mqd_event *event, const char *name, size_t *size);
/* A string, decoded; NULL if it has a lone surrogate. Only a body or a result can hold NUL. */
const char *mqd_get_text(const struct mqd_event *event, const char *name, size_t *size);
/* A number, rounded up to an integer and clamped. */
int64_t mqd_get_int(const struct mqd_event *event, const char *name);
bool mqd_get_bool(const struct mqd_event *event, const char *name);

#ifdef __cplusplus
}
#endif
#endif
