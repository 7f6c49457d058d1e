/* A handle's life: opening, errors, waiting on the socket, and connecting again. */
#include "client/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/now.h"
#include "base/utf8.h"

#define TIMEOUT_DEFAULT_S 30
#define RETRY_DELAY_MIN_NS (10 * NS_PER_MS)
#define RETRY_DELAY_MAX_NS NS_PER_SEC

int64_t connection_now_ns(void)
{
    return now_on(CLOCK_MONOTONIC);
}

int64_t connection_deadline_ns(int64_t timeout_ms)
{
    if (timeout_ms < 0 || timeout_ms > DURATION_MAX_NS / NS_PER_MS)
        return NS_NEVER;
    return connection_now_ns() + timeout_ms * NS_PER_MS;
}

const char *mqd_default_socket(void)
{
    const char *path = secure_getenv("MQD_SOCKET");
    return path && *path ? path : "/run/mqd.sock";
}

static int connection_new(struct mqd **out, int fd, const char *path, unsigned flags)
{
    struct mqd *mq = calloc(1, sizeof(*mq) + strlen(path) + 1);
    if (!mq)
        return -ENOMEM;
    span_copy(mq->path, span_of(path));
    mq->outgoing.fd = -1;
    dialog_init(&mq->dialog, flags & (MQD_RECONNECT | MQD_CONNECT_LATER));
    channel_attach(&mq->channel, fd);
    mq->timeout_ms = TIMEOUT_DEFAULT_S * 1000;
    mq->connected_ns = connection_now_ns();
    mq->pid = getpid();
    *out = mq;
    return 0;
}

int mqd_open(struct mqd **out, const char *path, unsigned flags)
{
    *out = NULL;
    if (flags & ~(MQD_RECONNECT | MQD_CONNECT_LATER))
        return -EINVAL;
    if (!path)
        path = mqd_default_socket();

    const bool later = flags & MQD_CONNECT_LATER;
    const int fd = channel_connect(path, later ? 0 : TIMEOUT_DEFAULT_S);
    const bool may_come = *path && (fd == -ENOENT || fd == -ECONNREFUSED || fd == -EAGAIN);
    if (fd < 0 && !(later && may_come))
        return fd;
    int r = connection_new(out, MAX(fd, -1), path, flags);
    if (r < 0 && fd >= 0)
        close(fd);
    if (r == 0 && later) {
        (*out)->connect_error = MIN(fd, 0);
        (*out)->retry_ns = connection_now_ns();
        (*out)->dialog.state = fd < 0 ? DIALOG_OFFLINE : DIALOG_RESUMING;
    }
    return r;
}

int mqd_open_fd(struct mqd **out, int fd)
{
    *out = NULL;
    return fcntl(fd, F_GETFD) < 0 ? -errno : connection_new(out, fd, "", 0);
}

void mqd_close(struct mqd *mq)
{
    if (!mq)
        return;
    /* After fork() the queued requests are still the parent's to send. */
    if (mq->pid == getpid())
        channel_write(&mq->channel);
    channel_close(&mq->channel);
    poller_close(&mq->poller);
    dialog_deinit(&mq->dialog);
    outgoing_deinit(&mq->outgoing);
    incoming_deinit(&mq->event);
    incoming_deinit(&mq->reply);
    buffer_deinit(&mq->backlog);
    free(mq);
}

void mqd_set_timeout(struct mqd *mq, int64_t timeout_ms)
{
    mq->timeout_ms = timeout_ms;
}

COLD int connection_fail(struct mqd *mq, int error, const char *format, ...)
{
    va_list args;

    errno = -error;
    va_start(args, format);
    vsnprintf(mq->error_detail, sizeof(mq->error_detail), format, args);
    va_end(args);
    /* A long text may have been cut inside a character. */
    if (strlen(mq->error_detail) == sizeof(mq->error_detail) - 1)
        mq->error_detail[utf8_valid_size(span_of(mq->error_detail))] = '\0';
    *mq->error_code = '\0';
    return error;
}

COLD int connection_fail_offline(struct mqd *mq)
{
    if (mq->connect_error)
        connection_fail(mq, mq->connect_error, "cannot connect to %s: %m", mq->path);
    else
        connection_fail(mq, -ENOTCONN, "not connected: %s",
                        *mq->dialog.cause ? mq->dialog.cause : "the connection was lost");
    return -ENOTCONN;
}

const char *mqd_error_code(const struct mqd *mq)
{
    return mq->error_code;
}

const char *mqd_error_detail(const struct mqd *mq)
{
    return mq->error_detail;
}

static void schedule_retry(struct mqd *mq)
{
    mq->retry_ns = connection_now_ns() + mq->retry_delay_ns;
    mq->retry_delay_ns = MIN(MAX(mq->retry_delay_ns * 2, RETRY_DELAY_MIN_NS), RETRY_DELAY_MAX_NS);
}

static COLD void hang_up(struct mqd *mq)
{
    poller_forget_socket(&mq->poller);
    channel_close(&mq->channel);
    /* A daemon that accepts and closes at once, as a full one does, must not make us spin. */
    if (connection_now_ns() - mq->connected_ns > RETRY_DELAY_MAX_NS)
        mq->retry_delay_ns = 0;
    schedule_retry(mq);
}

static void reconnect(struct mqd *mq)
{
    int fd = channel_connect(mq->path, 0);

    mq->connect_error = MIN(fd, 0);
    if (fd < 0) {
        schedule_retry(mq);
        return;
    }
    channel_attach(&mq->channel, fd);
    mq->connected_ns = connection_now_ns();
    mq->dialog.state = DIALOG_RESUMING;
}

/* Returns the socket's poll events, 0 at @deadline_ns, -EINTR or -ENOMEM. */
static int wait_until(const struct channel *channel, int64_t deadline_ns)
{
    struct pollfd target = { channel->fd, buffer_size(&channel->out) ? POLLIN | POLLOUT : POLLIN,
                             0 };
    int64_t left_ms = MAX(deadline_ns - connection_now_ns(), 0) / NS_PER_MS + 1;

    if (poll(&target, 1, deadline_ns == NS_NEVER ? -1 : (int)MIN(left_ms, INT_MAX)) < 0)
        return -errno;
    return target.revents;
}

static int transfer_offline(struct mqd *mq, int64_t deadline_ns)
{
    int64_t now_ns = connection_now_ns();

    if (now_ns >= mq->retry_ns) {
        reconnect(mq);
        return 1;
    }
    if (now_ns >= deadline_ns)
        return 0;
    int r = wait_until(&mq->channel, MIN(deadline_ns, mq->retry_ns));
    return r < 0 ? r : 1;
}

int connection_wait(struct mqd *mq, int64_t deadline_ns)
{
    if (connection_now_ns() >= deadline_ns)
        return channel_read(&mq->channel);
    int r = wait_until(&mq->channel, deadline_ns);
    if (r > 0 && r != POLLOUT)
        r = channel_read(&mq->channel);
    return r < 0 ? r : 1;
}

int connection_transfer(struct mqd *mq, int64_t deadline_ns)
{
    if (mq->channel.fd < 0)
        return transfer_offline(mq, deadline_ns);
    channel_write(&mq->channel);
    return connection_wait(mq, deadline_ns);
}

/* A new daemon counts leases from 1 again. So no subscription is renewed until the caller has heard
 * that the old leases have ended, lest it acknowledge a new message by an old number. */
int connection_renew(struct mqd *mq)
{
    if (list_is_empty(&mq->dialog.claims.dormant) || mq->channel.error ||
        mq->generation_seen != mq->dialog.generation)
        return 0;
    return dialog_renew(&mq->dialog, &mq->channel);
}

int connection_step(struct mqd *mq, struct mqd_event *event)
{
    int r = connection_renew(mq);
    if (r < 0)
        return r;

    bool was_online = mq->dialog.state == DIALOG_ONLINE;
    r = dialog_step(&mq->dialog, &mq->channel, event);
    if (was_online && mq->dialog.state != DIALOG_ONLINE)
        hang_up(mq);
    return r;
}

static NOINLINE void update_poller(struct mqd *mq, bool work_at_hand)
{
    const struct channel *channel = &mq->channel;
    bool retrying = mq->dialog.state == DIALOG_OFFLINE && mq->dialog.renews;
    bool listening = mq->dialog.state == DIALOG_ONLINE && !channel->ended;
    struct poller_wish wish = {
        .socket_fd = channel->fd,
        .writing = buffer_size(&channel->out),
        .now = work_at_hand || !(retrying || listening),
        .deadline_ns = retrying ? mq->retry_ns : NS_NEVER,
    };
    poller_update(&mq->poller, wish);
}

void connection_settle(struct mqd *mq)
{
    if (!mq->poller.open)
        return;

    bool work_at_hand = mq->channel.scanned != buffer_size(&mq->channel.in) ||
                        buffer_size(&mq->backlog) || mq->reply_unkept;
    /* While the descriptor is readable anyway, its other reasons to be can wait. */
    if (!work_at_hand || !mq->poller.wish.now)
        update_poller(mq, work_at_hand);
}

int mqd_fd(struct mqd *mq)
{
    int r = mq->poller.open ? 0 : poller_open(&mq->poller);
    if (r < 0)
        return connection_fail(mq, r, "cannot make a descriptor to poll: %m");
    connection_settle(mq);
    return mq->poller.fd;
}

int mqd_events(UNUSED const struct mqd *mq)
{
    return POLLIN;
}
