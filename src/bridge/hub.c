#include "bridge/hub.h"

#include <errno.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "bridge/log.h"
#include "bridge/login.h"
#include "proto/encode.h"

#define RECONNECT_WAIT_MS 500
#define WRITE_TIMEOUT_MS 10000
/* A server that has gone without a word is noticed after three of these. */
#define PING_INTERVAL_MS 5000
/* It need only hold the acknowledgements of jobs that finish during an outage. */
#define RECONNECT_BUFFER_BYTES (2 * 1024 * 1024)

void hub_wake(struct hub *hub)
{
    eventfd_write(hub->wake_fd, 1);
}

static void on_message(UNUSED natsConnection *connection, UNUSED natsSubscription *subscription,
                       natsMsg *msg, void *context)
{
    struct hub *hub = context;

    pthread_mutex_lock(&hub->lock);
    bool first = buffer_size(&hub->mail) == 0;
    bool failed = hub->closed;
    if (!failed)
        buffer_append(&hub->mail, (struct span){ (const char *)&msg, sizeof(msg) });
    failed |= hub->mail.failed;
    hub->mail.failed = false;
    pthread_mutex_unlock(&hub->lock);

    if (failed)
        natsMsg_Destroy(msg); /* like a loss on the network, which a timeout mends */
    else if (first)
        hub_wake(hub);
}

static void on_lost(UNUSED natsConnection *connection, void *context)
{
    struct hub *hub = context;

    hub->lost = true;
    hub_wake(hub);
}

static void on_back(UNUSED natsConnection *connection, void *hub)
{
    hub_wake(hub);
}

/* Logs errors that belong to no call, such as a missing permission to publish. */
static void on_error(natsConnection *connection, UNUSED natsSubscription *subscription,
                     natsStatus status, UNUSED void *context)
{
    const char *text = NULL;

    natsConnection_GetLastError(connection, &text);
    log_line("NATS reports: %s", text && *text ? text : natsStatus_GetText(status));
}

static bool tune(struct hub *hub, const char *name)
{
    natsOptions *nats = hub->settings;

    return natsOptions_SetName(nats, name) == NATS_OK &&
           natsOptions_SetMaxReconnect(nats, -1) == NATS_OK &&
           natsOptions_SetReconnectWait(nats, RECONNECT_WAIT_MS) == NATS_OK &&
           natsOptions_SetReconnectBufSize(nats, RECONNECT_BUFFER_BYTES) == NATS_OK &&
           natsOptions_SetWriteDeadline(nats, WRITE_TIMEOUT_MS) == NATS_OK &&
           natsOptions_SetPingInterval(nats, PING_INTERVAL_MS) == NATS_OK &&
           natsOptions_SetDisconnectedCB(nats, on_lost, hub) == NATS_OK &&
           natsOptions_SetReconnectedCB(nats, on_back, hub) == NATS_OK &&
           natsOptions_SetErrorHandler(nats, on_error, hub) == NATS_OK;
}

int hub_init(struct hub *hub, const struct options *options, const char *name,
             struct problem *problem)
{
    *hub = (struct hub){ .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                         .lock = PTHREAD_MUTEX_INITIALIZER };
    if (hub->wake_fd < 0)
        return problem_set(problem, -errno, "cannot make an eventfd: %m");
    if (natsOptions_Create(&hub->settings) != NATS_OK || !tune(hub, name) ||
        natsInbox_Create(&hub->inbox) != NATS_OK)
        return problem_set(problem, -ENOMEM, "out of memory");
    return login_configure(hub->settings, options, problem);
}

void hub_deinit(struct hub *hub)
{
    buffer_deinit(&hub->mail);
    buffer_deinit(&hub->taken);
    if (hub->wake_fd >= 0)
        close(hub->wake_fd);
}

static void disconnect(struct hub *hub)
{
    natsSubscription_Destroy(hub->subscription);
    natsConnection_Destroy(hub->connection);
    hub->subscription = NULL;
    hub->connection = NULL;
}

void hub_close(struct hub *hub)
{
    if (hub_is_connected(hub))
        natsConnection_FlushTimeout(hub->connection, HUB_TIMEOUT_MS);
    disconnect(hub);
    natsOptions_Destroy(hub->settings);
    natsInbox_Destroy(hub->inbox);

    /* A message can't be destroyed once libnats has been closed. */
    hub->closed = true;
    hub_collect(hub);
    for (natsMsg *msg; (msg = hub_next(hub));)
        natsMsg_Destroy(msg);
}

static natsStatus dial(struct hub *hub)
{
    char subject[HUB_REPLY_ROOM];

    snprintf(subject, sizeof(subject), "%s.*", hub->inbox);

    natsStatus status = natsConnection_Connect(&hub->connection, hub->settings);
    if (status == NATS_OK)
        status =
            natsConnection_Subscribe(&hub->subscription, hub->connection, subject, on_message, hub);
    /* Only what was asked for arrives, so the window bounds it. */
    if (status == NATS_OK)
        status = natsSubscription_SetPendingLimits(hub->subscription, -1, -1);
    return status;
}

/* The first connection is ours to retry: libnats would, but without saying why it fails. It also
 * closes a connection for good, whatever it is told, after refused credentials. */
int hub_connect(struct hub *hub, struct problem *problem)
{
    if (hub->connection && !natsConnection_IsClosed(hub->connection))
        return hub_is_connected(hub) ? 0 : -EAGAIN;

    disconnect(hub);
    int r = problem_of_nats(problem, dial(hub), "cannot connect to NATS");
    if (r < 0)
        disconnect(hub);
    return r;
}

bool hub_is_connected(struct hub *hub)
{
    return hub->connection && natsConnection_Status(hub->connection) == NATS_CONN_STATUS_CONNECTED;
}

bool hub_was_lost(struct hub *hub)
{
    return atomic_exchange(&hub->lost, false);
}

void hub_collect(struct hub *hub)
{
    struct buffer empty = hub->taken;
    eventfd_t count;

    eventfd_read(hub->wake_fd, &count);
    pthread_mutex_lock(&hub->lock);
    hub->taken = hub->mail;
    hub->mail = empty;
    pthread_mutex_unlock(&hub->lock);
}

natsMsg *hub_next(struct hub *hub)
{
    natsMsg *msg = NULL;

    if (buffer_size(&hub->taken)) {
        memcpy(&msg, buffer_span(&hub->taken).data, sizeof(msg));
        buffer_consume(&hub->taken, sizeof(msg));
    }
    return msg;
}

void hub_stop_receiving(struct hub *hub)
{
    if (hub_is_connected(hub) &&
        natsSubscription_DrainTimeout(hub->subscription, HUB_TIMEOUT_MS) == NATS_OK)
        natsSubscription_WaitForDrainCompletion(hub->subscription, HUB_TIMEOUT_MS);
}

void hub_reply_subject(const struct hub *hub, char subject[static HUB_REPLY_ROOM], uint64_t token)
{
    *format_uint(span_copy(span_copy(subject, span_of(hub->inbox)), SPAN(".")), token) = '\0';
}

uint64_t hub_token_of(const struct hub *hub, const natsMsg *msg)
{
    struct span subject = span_of(natsMsg_GetSubject(msg)), inbox = span_of(hub->inbox);

    if (subject.size <= inbox.size || !span_starts_with(subject, inbox))
        return 0;
    return strtoull(subject.data + inbox.size + 1, NULL, 10);
}
