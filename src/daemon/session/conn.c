#include "daemon/session/conn.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/os/closer.h"

/* With this much in replies unsent, a client is no longer read from. */
#define REPLY_BACKLOG_MAX MIB
#define INPUT_EVENTS (EPOLLIN | EPOLLRDHUP)

static void set_interest(struct conn *conn, uint32_t interest)
{
    if (interest != conn->interest && !conn->gone)
        loop_modify(&conn->service->loop, &conn->source, interest);
    conn->interest = interest;
}

static void set_shut(struct conn *conn)
{
    conn->shut = true;
    client_stop_leasing(conn->client);
}

/* epoll would report a hang-up for ever, so from here on it counts as always readable. */
static void set_gone(struct conn *conn)
{
    if (!conn->gone)
        loop_remove(&conn->service->loop, &conn->source);
    conn->gone = conn->readable = true;
    set_shut(conn);
    conn_touch(conn);
    conn_schedule(conn);
}

static void on_ready(struct source *source, uint32_t events)
{
    struct conn *conn = CONTAINER_OF(source, struct conn, source);

    if (events & (EPOLLHUP | EPOLLERR)) {
        set_gone(conn);
        /* First in line, so that what others sent after it left finds it gone. */
        list_unlink(&conn->ready);
        list_prepend(&conn->service->ready, &conn->ready);
        return;
    }
    if (events & EPOLLOUT) {
        conn->blocked = false;
        conn_touch(conn);
    }
    if (events & INPUT_EVENTS) {
        conn->readable = true;
        if (events & EPOLLRDHUP)
            set_shut(conn);
        /* Only now, as most waits are over before more input comes. */
        if (!conn_may_proceed(conn))
            set_interest(conn, conn->interest & ~(uint32_t)INPUT_EVENTS);
    }
    conn_schedule(conn);
}

/* Returns a zeroed connection with the peer's groups, or NULL with the cause in errno. */
static struct conn *alloc_with_groups(int fd, gid_t primary)
{
    socklen_t size = 0;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
        return NULL;
    struct conn *conn = calloc(1, sizeof(*conn) + sizeof(gid_t) + size);
    if (!conn || (size && getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, conn->groups + 1, &size) < 0)) {
        free(conn);
        return NULL;
    }
    conn->groups[0] = primary;
    conn->group_count = 1 + size / sizeof(gid_t);
    return conn;
}

int conn_new(struct service *service, struct user *user, int fd, const struct ucred *peer)
{
    struct conn *conn = alloc_with_groups(fd, peer->gid);

    if (!conn)
        return -errno;
    conn->service = service;
    conn->user = user;
    conn->source = (struct source){ fd, on_ready };
    conn->interest = INPUT_EVENTS;
    conn->client = client_new(service->broker, conn, peer->uid, peer->pid);
    int r = conn->client ? loop_add(&service->loop, &conn->source, conn->interest) : -ENOMEM;
    if (r < 0) {
        if (conn->client)
            client_free(conn->client);
        free(conn);
        return r;
    }

    struct list *links[] = { &conn->ready, &conn->dirty, &conn->gated, &conn->starved,
                             &conn->suspended };
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        list_init(links[i]);
    list_append(&service->conns, &conn->by_service);
    service->footprint.overhead_bytes += sizeof(*conn);
    service->users.conns++;
    user->conns++;
    return 0;
}

static void charge(struct conn *conn, size_t bytes)
{
    conn->user->buffer_bytes += (uint64_t)bytes - conn->charged;
    client_charge(conn->client, (int64_t)bytes - (int64_t)conn->charged);
    conn->charged = bytes;
}

void conn_touch(struct conn *conn)
{
    charge(conn, buffer_size(&conn->in) + output_unsent(&conn->output));
    list_ensure(&conn->service->dirty, &conn->dirty);
}

static NOINLINE FLATTEN void release_sent(struct conn *conn, struct span lines)
{
    const bool all = output_unsent(&conn->output) == 0;

    while (buffer_size(&conn->stubs) &&
           (all || conn->service->protocol->next_plain(&lines, NULL, NULL)))
        persist_sent(conn->service->persist, &conn->stubs);
    buffer_trim(&conn->stubs);
}

static bool has_failed(const struct conn *conn)
{
    return output_has_failed(&conn->output) || conn->stubs.failed;
}

/* At a stop, its plain copies go back to the store. */
static void drop_output(struct conn *conn)
{
    struct service *service = conn->service;
    struct output *output = &conn->output;
    const struct buffer *parts[] = { &output->open, &output->gated, &output->deferred };
    const bool keeps = broker_is_stopping(service->broker) && !has_failed(conn);
    const char *body_end;

    for (size_t i = 0; i < ARRAY_LEN(parts) && keeps; i++)
        for (struct span rest = buffer_span(parts[i]), to;
             service->protocol->next_plain(&rest, &to, &body_end);)
            service->unsent +=
                !service->persist || !persist_unsent(service->persist, &conn->stubs, to, body_end);
    while (buffer_size(&conn->stubs))
        service->unsent +=
            !persist_unsent(service->persist, &conn->stubs, (struct span){ 0 }, NULL);
    buffer_deinit(&conn->stubs);
    output_deinit(output);
}

void conn_end_task(struct conn *conn)
{
    if (!conn->task)
        return;
    if (conn->task->deinit)
        conn->task->deinit(conn->task);
    free(conn->task);
    conn->task = NULL;
}

void conn_free(struct conn *conn)
{
    struct service *service = conn->service;

    set_gone(conn);
    conn_end_task(conn);
    client_leave(conn->client);
    descriptors_drop_unused(service, conn->user, &conn->descriptors);
    drop_output(conn);
    if (conn->at_eof) {
        close(conn->source.fd);
    } else { /* its unread input may hold descriptors */
        shutdown(conn->source.fd, SHUT_RDWR);
        closer_close(conn->source.fd);
    }

    struct list *links[] = { &conn->by_service, &conn->ready,   &conn->dirty,
                             &conn->gated,      &conn->starved, &conn->suspended };
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        list_unlink(links[i]);
    charge(conn, 0);
    client_free(conn->client);
    service->footprint.overhead_bytes -= sizeof(*conn);
    service->users.conns--;
    conn->user->conns--;
    buffer_deinit(&conn->in);
    free(conn);
}

COLD void conn_hang_up(struct conn *conn, const char *reason)
{
    const struct log_subject subject = { .pid = client_pid(conn->client), .uid = conn->user->uid };

    if (conn->gone)
        return;
    log_about(&conn->service->hang_up_log, LOG_WARNING, &subject,
              "closing the connection of pid %" PRId32 ", uid %" PRIu32 ": %s", subject.pid,
              subject.uid, reason);
    shutdown(conn->source.fd, SHUT_RDWR);
    set_gone(conn);
}

bool conn_is_starved(const struct conn *conn)
{
    const struct config *config = conn->service->config;

    return conn->user->buffer_bytes >
               MAX(config->max_memory_per_user / 4 * 3, config->max_line + MIB / 2) &&
           client_is_over_limit(conn->client);
}

/* Whether those of its user's connections that are behind must fall no further behind, so that they
 * leave room for its posts and for its connections that keep up. */
static bool is_crowded(const struct conn *conn)
{
    return conn->user->buffer_bytes > conn->service->config->max_memory_per_user / 2 ||
           client_is_over_limit(conn->client);
}

enum room conn_room(struct conn *conn)
{
    struct service *service = conn->service;
    const size_t unsent = output_unsent(&conn->output);

    if (conn->gone || unsent >= service->config->max_backlog)
        return ROOM_NONE;
    if (conn_is_starved(conn)) {
        list_ensure(&conn->user->starved, &conn->starved);
        list_ensure(&service->users.starved, &conn->user->by_starved);
        return ROOM_NONE;
    }
    if (unsent < CONN_READY_BYTES)
        return ROOM_READY;
    return is_crowded(conn) ? ROOM_NONE : ROOM_BEHIND;
}

bool conn_may_proceed(const struct conn *conn)
{
    const size_t replies = meter_read(&conn->output.replies);

    if (list_is_linked(&conn->suspended) || conn->awaits_room || conn->draining || conn->must_close)
        return false;
    return conn->task || replies < 4 * KIB ||
           (replies < REPLY_BACKLOG_MAX && !conn_is_starved(conn));
}

static bool has_work(const struct conn *conn)
{
    return conn->task || conn->readable || conn->at_eof || conn->scanned < buffer_size(&conn->in);
}

void conn_schedule(struct conn *conn)
{
    uint32_t input = conn->at_eof ? 0 : conn->interest & INPUT_EVENTS;

    if (conn_may_proceed(conn)) {
        if (has_work(conn))
            list_ensure(&conn->service->ready, &conn->ready);
        else
            input = INPUT_EVENTS;
    }
    set_interest(conn, input | (conn->blocked ? EPOLLOUT : 0));
}

void conn_suspend(struct conn *conn, struct list *list)
{
    list_append(list, &conn->suspended);
}

void conns_resume(struct list *list)
{
    LIST_FOR_EACH_SAFE(conn, list, struct conn, suspended) {
        list_unlink(&conn->suspended);
        if (conn->draining)
            conn_touch(conn);
        conn_schedule(conn);
    }
}

/* The default has no room for what one pass gives a busy subscriber. wmem_max has the last word. */
static void widen(struct conn *conn)
{
    setsockopt(conn->source.fd, SOL_SOCKET, SO_SNDBUF, &(int){ CONN_READY_BYTES }, sizeof(int));
    conn->widened = true;
}

static void send_some(struct conn *conn)
{
    struct output *output = &conn->output;
    const struct span open = span_skip(buffer_span(&output->open), output->begun);
    ssize_t sent = 0;

    if (open.size && !conn->blocked) {
        sent = send(conn->source.fd, open.data, open.size, MSG_NOSIGNAL);
        if (sent < 0 && (errno == ENOMEM || errno == ENOBUFS))
            conn_hang_up(conn, "the kernel has no memory for its output");
        else if (sent < 0 && errno != EAGAIN)
            set_gone(conn);
        conn->blocked = sent < (ssize_t)open.size;
        if (conn->blocked && !conn->widened)
            widen(conn);
        conn->last_sent = open.size;
    }
    const struct span lines = output_advance(output, (size_t)MAX(sent, 0));
    if (conn->stubs.data)
        release_sent(conn, lines);
    buffer_trim(&output->open);
}

/* Not by poll(), which calls a socket unwritable when a quarter of its buffer is in use. */
static bool is_full(int fd)
{
    int queued = 0, capacity = INT_MAX;

    ioctl(fd, TIOCOUTQ, &queued);
    getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &capacity, &(socklen_t){ sizeof(capacity) });
    return queued >= capacity;
}

bool conn_make_room(struct conn *conn)
{
    bool full = is_full(conn->source.fd);

    if (full && !conn->widened) {
        widen(conn);
        full = is_full(conn->source.fd);
    }
    if (full)
        set_interest(conn, conn->interest | EPOLLOUT);
    return !full;
}

static void wake_if_ready(struct conn *conn)
{
    bool ready = client_is_stalled(conn->client) && conn_room(conn) == ROOM_READY;

    if (ready)
        client_wake(conn->client);
    if (conn->awaits_room && (conn->gone || !client_is_stalled(conn->client))) {
        conn->awaits_room = false;
        conn_suspend(conn, &conn->service->to_sync);
    }
}

void conn_flush(struct conn *conn)
{
    if (has_failed(conn))
        conn_hang_up(conn, "out of memory");
    if (!conn->gone)
        send_some(conn);
    if (conn->gone) /* perhaps only now; replies left over would keep it from its last lines */
        drop_output(conn);

    list_unlink(&conn->dirty);
    charge(conn, buffer_size(&conn->in) + output_unsent(&conn->output));
    wake_if_ready(conn);

    bool owed = !conn->gone && (output_unsent(&conn->output) || client_is_listening(conn->client) ||
                                list_is_linked(&conn->suspended));
    if (conn->must_close || (conn->draining && !owed))
        conn_free(conn);
    else
        conn_schedule(conn);
}

static void feed_starved(struct user *user)
{
    const struct conn *first = LIST_FIRST(&user->starved, struct conn, starved);

    if (first && conn_is_starved(first))
        return;
    list_unlink(&user->by_starved);
    LIST_FOR_EACH_SAFE(conn, &user->starved, struct conn, starved) {
        list_unlink(&conn->starved);
        conn_touch(conn);
    }
}

void conns_flush(struct service *service)
{
    do {
        while (!list_is_empty(&service->dirty))
            conn_flush(LIST_FIRST(&service->dirty, struct conn, dirty));
        LIST_FOR_EACH_SAFE(user, &service->users.starved, struct user, by_starved)
            feed_starved(user);
    } while (!list_is_empty(&service->dirty));
}

void conns_stored(void *context, uint64_t commit, const char *error)
{
    struct service *service = context;

    LIST_FOR_EACH_SAFE(conn, &service->gated, struct conn, gated) {
        output_open_gates(&conn->output, commit, error, service->protocol->write_failure);
        conn_touch(conn);
        if (conn->output.gate_count == 0)
            list_unlink(&conn->gated);
    }
    conns_resume(&service->to_store);
}
