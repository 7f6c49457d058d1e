#include "daemon/conn.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "daemon/closer.h"
#include "daemon/input.h"
#include "daemon/ops/call.h"
#include "daemon/persist/persist.h"
#include "daemon/server.h"

/* With this much in replies unsent, a client is no longer read from. */
#define REPLY_BACKLOG_MAX MIB
#define INPUT_EVENTS (EPOLLIN | EPOLLRDHUP)

static void set_interest(struct conn *conn, uint32_t interest)
{
    if (interest != conn->interest && !conn->gone)
        loop_modify(&conn->server->loop, &conn->source, interest);
    conn->interest = interest;
}

/* epoll would report a hang-up for ever, so from here on it counts as always readable. */
static void set_gone(struct conn *conn)
{
    if (!conn->gone)
        loop_remove(&conn->server->loop, &conn->source);
    conn->gone = conn->readable = conn->client.input_ended = true;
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
        list_prepend(&conn->server->ready, &conn->ready);
        return;
    }
    if (events & EPOLLOUT) {
        conn->blocked = false;
        conn_touch(conn);
    }
    if (events & INPUT_EVENTS) {
        conn->readable = true;
        conn->client.input_ended |= (events & EPOLLRDHUP) != 0;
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

int conn_new(struct server *server, struct user *user, int fd, const struct ucred *peer)
{
    struct conn *conn = alloc_with_groups(fd, peer->gid);

    if (!conn)
        return -errno;
    conn->server = server;
    conn->user = user;
    conn->source = (struct source){ fd, on_ready };
    conn->interest = INPUT_EVENTS;
    int r = client_init(&conn->client, &server->broker, peer->uid, peer->pid);
    if (r == 0)
        r = loop_add(&server->loop, &conn->source, conn->interest);
    if (r < 0) {
        free(conn);
        return r;
    }

    struct list *links[] = { &conn->ready, &conn->dirty, &conn->gated, &conn->starved,
                             &conn->parked };
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        list_init(links[i]);
    list_append(&server->conns, &conn->by_server);
    server->conn_count++;
    user->conns++;
    return 0;
}

static void charge(struct conn *conn, size_t bytes)
{
    conn->user->buffer_bytes += (uint64_t)bytes - conn->charged;
    if (bytes > conn->charged)
        account_charge(conn->user->account, bytes - conn->charged);
    else
        account_refund(conn->user->account, conn->charged - bytes);
    conn->charged = bytes;
}

void conn_touch(struct conn *conn)
{
    charge(conn, buffer_size(&conn->in) + output_unsent(&conn->output));
    list_ensure(&conn->server->dirty, &conn->dirty);
}

static NOINLINE FLATTEN void release_sent(struct conn *conn, struct span lines)
{
    const bool all = output_unsent(&conn->output) == 0;

    while (buffer_size(&conn->stubs) && (all || event_next_plain(&lines).size))
        persist_sent(conn->server->persist, &conn->stubs);
    buffer_trim(&conn->stubs);
}

static bool has_failed(const struct conn *conn)
{
    return output_has_failed(&conn->output) || conn->stubs.failed;
}

/* At a stop, its plain copies go back to the store. */
static void drop_output(struct conn *conn)
{
    struct server *server = conn->server;
    struct output *output = &conn->output;
    const struct buffer *parts[] = { &output->open, &output->held, &output->deferred };

    for (size_t i = 0; i < ARRAY_LEN(parts) && server->broker.stopping && !has_failed(conn); i++) {
        for (struct span rest = buffer_span(parts[i]), line;
             (line = event_next_plain(&rest)).size;) {
            if (server->persist)
                persist_unsent(server->persist, &conn->stubs, line);
            else
                server->unsent++;
        }
    }
    while (buffer_size(&conn->stubs))
        persist_unsent(server->persist, &conn->stubs, (struct span){ 0 });
    buffer_deinit(&conn->stubs);
    output_deinit(output);
}

void conn_free(struct conn *conn)
{
    struct server *server = conn->server;

    set_gone(conn);
    job_free(conn->job);
    client_deinit(&conn->client);
    descriptors_drop_unused(conn);
    drop_output(conn);
    if (conn->at_eof) {
        close(conn->source.fd);
    } else { /* its unread input may hold descriptors */
        shutdown(conn->source.fd, SHUT_RDWR);
        closer_close(conn->source.fd);
    }

    struct list *links[] = { &conn->by_server, &conn->ready,   &conn->dirty,
                             &conn->gated,     &conn->starved, &conn->parked };
    for (size_t i = 0; i < ARRAY_LEN(links); i++)
        list_unlink(links[i]);
    charge(conn, 0);
    server->conn_count--;
    conn->user->conns--;
    buffer_deinit(&conn->in);
    free(conn);
}

COLD void conn_hang_up(struct conn *conn, const char *reason)
{
    const struct log_subject subject = { .pid = conn->client.pid, .uid = conn->user->account->uid };

    if (conn->gone)
        return;
    log_about(&conn->server->hang_up_log, LOG_WARNING, &subject,
              "closing the connection of pid %" PRId32 ", uid %" PRIu32 ": %s", subject.pid,
              subject.uid, reason);
    shutdown(conn->source.fd, SHUT_RDWR);
    set_gone(conn);
}

enum room conn_room(struct conn *conn)
{
    struct server *server = conn->server;
    const size_t unsent = output_unsent(&conn->output);

    if (conn->gone || unsent >= server->config->max_backlog)
        return ROOM_NONE;
    if (user_is_starved(server, conn->user)) {
        list_ensure(&conn->user->starved, &conn->starved);
        list_ensure(&server->starved_users, &conn->user->by_starved);
        return ROOM_NONE;
    }
    if (unsent < CONN_READY_BYTES)
        return ROOM_READY;
    return user_is_crowded(server, conn->user) ? ROOM_NONE : ROOM_BEHIND;
}

bool conn_may_proceed(const struct conn *conn)
{
    const size_t replies = meter_read(&conn->output.replies);

    if (list_is_linked(&conn->parked) || conn->awaits_room || conn->draining || conn->must_close)
        return false;
    return conn->job || replies < 4 * KIB ||
           (replies < REPLY_BACKLOG_MAX && !user_is_starved(conn->server, conn->user));
}

void conn_schedule(struct conn *conn)
{
    uint32_t input = conn->at_eof ? 0 : conn->interest & INPUT_EVENTS;

    if (conn_may_proceed(conn)) {
        if (input_has_work(conn))
            list_ensure(&conn->server->ready, &conn->ready);
        else
            input = INPUT_EVENTS;
    }
    set_interest(conn, input | (conn->blocked ? EPOLLOUT : 0));
}

void conn_park(struct conn *conn, struct list *list)
{
    list_append(list, &conn->parked);
}

void conns_unpark(struct list *list)
{
    LIST_FOR_EACH_SAFE(conn, list, struct conn, parked) {
        list_unlink(&conn->parked);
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

static void wake_if_ready(struct conn *conn)
{
    bool ready = !list_is_empty(&conn->client.stalled) && conn_room(conn) == ROOM_READY;

    if (ready)
        client_wake(&conn->client);
    if (conn->awaits_room && (conn->gone || list_is_empty(&conn->client.stalled))) {
        conn->awaits_room = false;
        conn_park(conn, &conn->server->to_settle);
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

    bool owed = !conn->gone && (output_unsent(&conn->output) || conn->client.listening ||
                                list_is_linked(&conn->parked));
    if (conn->must_close || (conn->draining && !owed))
        conn_free(conn);
    else
        conn_schedule(conn);
}
