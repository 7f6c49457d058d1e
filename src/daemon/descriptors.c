#include "daemon/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "daemon/closer.h"
#include "daemon/conn.h"
#include "daemon/server.h"

/* For the daemon's own use, the store's files and root's reserve. */
#define KEPT_BACK 32
#define FIRINGS_PER_PASS 64

static void on_watches(struct source *source, UNUSED uint32_t ready)
{
    struct server *server = CONTAINER_OF(source, struct server, descriptors.watches);
    struct epoll_event events[FIRINGS_PER_PASS];

    int count = epoll_wait(source->fd, events, FIRINGS_PER_PASS, 0);
    for (int i = 0; i < count; i++) {
        struct watch *watch = watch_find(&server->broker, events[i].data.u64);
        if (watch)
            watch_fire(watch, (events[i].events & EPOLLIN ? WATCH_INPUT : 0) |
                                  (events[i].events & EPOLLOUT ? WATCH_OUTPUT : 0) |
                                  (events[i].events & (EPOLLERR | EPOLLHUP) ? WATCH_ERROR : 0));
    }
}

int descriptors_init(struct server *server)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    server->descriptors.watches.ready = on_watches;
    return loop_adopt(&server->loop, &server->descriptors.watches, epoll_create1(EPOLL_CLOEXEC),
                      EPOLLIN);
}

/* How many there are for clients. The limit is read afresh, as prlimit(1) can change it. */
static uint64_t budget(void)
{
    struct rlimit limit = { 0 };

    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur - MIN(KEPT_BACK, limit.rlim_cur * 3 / 4);
}

static uint64_t in_use(const struct server *server)
{
    return server->conn_count + server->descriptors.count;
}

bool descriptors_admit_conn(const struct server *server, const struct user *user, uint64_t reserve)
{
    const uint64_t total = budget();

    /* However low the limit, one user's connections leave some for the others. */
    return in_use(server) < total + reserve &&
           (user->privileged || user->conns + user->descriptors < total - total / 8);
}

static int vet(struct conn *conn, int fd)
{
    const uint64_t total = budget();

    if (conn->user->descriptors >= total / 2 ||
        in_use(conn->server) + closer_backlog() >= total - total / 8)
        return -EMFILE;
    /* While we held a client's own end, we would never see that client go. */
    return socket_is_client(&conn->server->listener.file, fd) ? -ELOOP : fd;
}

/* Returns whether @entry is listed, rather than only counted. */
static bool append(struct descriptor_queue *queue, int entry)
{
    if (!queue->overflow && buffer_size(&queue->entries) < DESCRIPTORS_PER_CONN * sizeof(entry)) {
        buffer_append(&queue->entries, (struct span){ (const char *)&entry, sizeof(entry) });
        if (!queue->entries.failed)
            return true;
    }
    if (queue->overflow++ == 0)
        queue->out_of_memory = queue->entries.failed;
    queue->entries.failed = false;
    return false;
}

static void enqueue(struct conn *conn, int fd)
{
    const int entry = vet(conn, fd);

    if (!conn->descriptors.lost && append(&conn->descriptors, entry) && entry >= 0) {
        conn->user->descriptors++;
        conn->server->descriptors.count++;
    } else {
        closer_close(fd);
    }
}

void descriptors_receive(struct conn *conn, struct msghdr *message)
{
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
            int fd;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
            enqueue(conn, fd);
        }
    }
    /* The kernel found no room for the last one or more, and does not say how many. */
    conn->descriptors.lost |= (message->msg_flags & MSG_CTRUNC) != 0;
}

NOINLINE int descriptors_take(struct conn *conn)
{
    struct descriptor_queue *queue = &conn->descriptors;
    int entry;

    if (buffer_size(&queue->entries) == 0) {
        if (queue->overflow == 0)
            return queue->lost ? -ESTALE : -ENOENT;
        queue->overflow--;
        return queue->out_of_memory ? -ENOMEM : -EMFILE;
    }
    memcpy(&entry, buffer_span(&queue->entries).data, sizeof(entry));
    buffer_consume(&queue->entries, sizeof(entry));
    return entry;
}

NOINLINE void descriptors_release(struct server *server, struct user *user, int fd)
{
    if (fd < 0)
        return;
    user->descriptors--;
    server->descriptors.count--;
    closer_close(fd);
}

void descriptors_drop_unused(struct conn *conn)
{
    while (buffer_size(&conn->descriptors.entries))
        descriptors_release(conn->server, conn->user, descriptors_take(conn));
    buffer_deinit(&conn->descriptors.entries);
}

static int control(struct server *server, int operation, const struct watch *watch, int fd)
{
    struct epoll_event event = {
        .events = EPOLLONESHOT | (watch->events & WATCH_INPUT ? EPOLLIN : 0) |
                  (watch->events & WATCH_OUTPUT ? EPOLLOUT : 0),
        .data.u64 = watch->handle.id,
    };
    return epoll_ctl(server->descriptors.watches.fd, operation, fd, &event) < 0 ? -errno : 0;
}

int descriptors_watch(struct server *server, struct watch *watch, int fd)
{
    struct statx status;

    /* A FUSE file would make both a plain fstat() and epoll wait for its server. */
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) < 0)
        return errno == ENOMEM ? -ENOMEM : -EPERM;
    if (S_ISDIR(status.stx_mode) || S_ISREG(status.stx_mode))
        return -EPERM;

    int r = control(server, EPOLL_CTL_ADD, watch, fd);
    if (r == 0)
        watch->fd = fd;
    return r;
}

void descriptors_rearm(struct server *server, const struct watch *watch)
{
    control(server, EPOLL_CTL_MOD, watch, watch->fd);
}

void descriptors_unwatch(const struct watch *watch)
{
    struct server *server = server_of(watch->handle.looper->broker);

    if (watch->fd < 0)
        return;
    /* Closing alone would leave it in epoll, as the client has the same file open. */
    control(server, EPOLL_CTL_DEL, watch, watch->fd);
    descriptors_release(server, user_obtain(server, watch->handle.account->uid), watch->fd);
}
