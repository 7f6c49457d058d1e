#include "daemon/session/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "core/request.h"
#include "core/view.h"
#include "daemon/os/closer.h"

/* For the daemon's own use, the store's files and root's reserve. */
#define KEPT_BACK 32
#define FIRINGS_PER_PASS 64

static void on_watches(struct source *source, UNUSED uint32_t ready)
{
    struct service *service = CONTAINER_OF(source, struct service, watches);
    struct epoll_event events[FIRINGS_PER_PASS];

    int count = epoll_wait(source->fd, events, FIRINGS_PER_PASS, 0);
    for (int i = 0; i < count; i++) {
        struct handle *watch = handle_find(service->broker, HANDLE_WATCH, events[i].data.u64);
        if (watch)
            watch_fire(watch, (events[i].events & EPOLLIN ? WATCH_INPUT : 0) |
                                  (events[i].events & EPOLLOUT ? WATCH_OUTPUT : 0) |
                                  (events[i].events & (EPOLLERR | EPOLLHUP) ? WATCH_ERROR : 0));
    }
}

int descriptors_init(struct service *service)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    service->watches.ready = on_watches;
    return loop_adopt(&service->loop, &service->watches, epoll_create1(EPOLL_CLOEXEC), EPOLLIN);
}

/* How many there are for clients. The limit is read afresh, as prlimit(1) can change it. */
static uint64_t budget(void)
{
    struct rlimit limit = { 0 };

    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur - MIN(KEPT_BACK, limit.rlim_cur * 3 / 4);
}

static uint64_t in_use(const struct service *service)
{
    return service->users.conns + service->users.descriptors;
}

bool descriptors_admit_conn(const struct service *service, const struct user *user,
                            uint64_t reserve)
{
    const uint64_t total = budget();

    /* However low the limit, one user's connections leave some for the others. */
    return in_use(service) < total + reserve &&
           (user->privileged || user->conns + user->descriptors < total - total / 8);
}

static int vet(const struct service *service, const struct user *user, int fd)
{
    const uint64_t total = budget();

    if (user->descriptors >= total / 2 || in_use(service) + closer_backlog() >= total - total / 8)
        return -EMFILE;
    /* While we held a client's own end, we would never see that client go. */
    return socket_is_client(&service->socket, fd) ? -ELOOP : fd;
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

static void enqueue(struct service *service, struct user *user, struct descriptor_queue *queue,
                    int fd)
{
    const int entry = vet(service, user, fd);

    if (!queue->lost && append(queue, entry) && entry >= 0) {
        user->descriptors++;
        service->users.descriptors++;
    } else {
        closer_close(fd);
    }
}

void descriptors_receive(struct service *service, struct user *user, struct descriptor_queue *queue,
                         struct msghdr *message)
{
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS)
            continue;
        for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
            int fd;
            memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
            enqueue(service, user, queue, fd);
        }
    }
    /* The kernel found no room for the last one or more, and does not say how many. */
    queue->lost |= (message->msg_flags & MSG_CTRUNC) != 0;
}

NOINLINE int descriptors_take(struct descriptor_queue *queue)
{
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

NOINLINE void descriptors_release(struct service *service, struct user *user, int fd)
{
    if (fd < 0)
        return;
    user->descriptors--;
    service->users.descriptors--;
    closer_close(fd);
}

void descriptors_drop_unused(struct service *service, struct user *user,
                             struct descriptor_queue *queue)
{
    while (buffer_size(&queue->entries))
        descriptors_release(service, user, descriptors_take(queue));
    buffer_deinit(&queue->entries);
}

static int control(struct service *service, int operation, const struct handle *watch, int fd)
{
    const unsigned events = handle_view(watch).watch.events;
    struct epoll_event event = {
        .events = EPOLLONESHOT | (events & WATCH_INPUT ? EPOLLIN : 0) |
                  (events & WATCH_OUTPUT ? EPOLLOUT : 0),
        .data.u64 = handle_id(watch),
    };
    return epoll_ctl(service->watches.fd, operation, fd, &event) < 0 ? -errno : 0;
}

int descriptors_watch(struct service *service, struct handle *watch, int fd)
{
    struct statx status;

    /* A FUSE file would make both a plain fstat() and epoll wait for its service. */
    if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) < 0)
        return errno == ENOMEM ? -ENOMEM : -EPERM;
    if (S_ISDIR(status.stx_mode) || S_ISREG(status.stx_mode))
        return -EPERM;

    int r = control(service, EPOLL_CTL_ADD, watch, fd);
    if (r == 0)
        watch_set_fd(watch, fd);
    return r;
}

void descriptors_rearm(struct service *service, const struct handle *watch)
{
    control(service, EPOLL_CTL_MOD, watch, handle_view(watch).watch.fd);
}

void descriptors_unwatch(struct service *service, const struct handle *watch)
{
    const struct handle_view view = handle_view(watch);

    if (view.watch.fd < 0)
        return;
    /* Closing alone would leave it in epoll, as the client has the same file open. */
    control(service, EPOLL_CTL_DEL, watch, view.watch.fd);
    descriptors_release(service, user_obtain(&service->users, view.uid), view.watch.fd);
}
