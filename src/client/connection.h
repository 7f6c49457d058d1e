/* struct mqd, and the waiting that its calls share.
 *
 *   mqd_add_*() ─► outgoing ─► dialog ─► channel ─► socket ─► channel ─► dialog ─► mqd_next()
 *                                                                        └─► backlog ─┘
 */
#pragma once
#include <sys/types.h>

#include "client/dialog.h"
#include "client/poller.h"

struct mqd {
    struct outgoing outgoing;
    struct dialog dialog;
    struct channel channel;
    struct poller poller;

    struct mqd_event event; /* what mqd_next() gave */
    struct mqd_event reply; /* what mqd_call() gave, or is looking at */
    struct buffer backlog;  /* what mqd_call() passed over */
    bool reply_unkept;      /* `reply` has yet to go to the backlog */
    size_t unanswered;
    uint64_t generation_seen; /* how many MQD_DISCONNECTED the caller has taken */

    int64_t timeout_ms;
    int64_t connected_ns, retry_ns, retry_delay_ns;
    int connect_error; /* of the last attempt */
    pid_t pid;
    char error_code[64], error_detail[1024];
    char path[];
};

/* Sets the error that mqd_error_detail() gives, and returns @error. @format may use %m for it. */
int connection_fail(struct mqd *mq, int error, const char *format, ...) PRINTF(3, 4);
/* The same with -ENOTCONN and what is known of the cause. */
int connection_fail_offline(struct mqd *mq);

/* Monotonic time, and the time after @timeout_ms, which is NS_NEVER if that is negative. */
int64_t connection_now_ns(void);
int64_t connection_deadline_ns(int64_t timeout_ms);

/* Waits until the socket has input, or room for unsent output, and reads what there is. Returns 1
 * if it is worth going on, 0 at @deadline_ns, -EINTR or -ENOMEM. */
int connection_wait(struct mqd *mq, int64_t deadline_ns);
/* The same, but writes first; or while offline makes the next attempt to connect, when due. */
int connection_transfer(struct mqd *mq, int64_t deadline_ns);
/* dialog_step(), with what it entails for the socket. */
int connection_step(struct mqd *mq, struct mqd_event *event);
/* Renews subscriptions if the time has come. Returns 0 or -ENOMEM. */
int connection_renew(struct mqd *mq);
/* Brings mqd_fd() up to date. Every public function that changes the state ends with this. */
void connection_settle(struct mqd *mq);

/* Waits, as mqd_call() does, until the claim of @request has no reply outstanding. */
int connection_await_claim(struct mqd *mq, int64_t request);

/* Moves `reply` to the backlog if `reply_unkept` says so. Returns 0 or -ENOMEM. */
int backlog_keep(struct mqd *mq);
