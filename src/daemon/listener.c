#include "daemon/listener.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/os/closer.h"
#include "daemon/os/spare.h"
#include "daemon/session/conn.h"

#define ACCEPTS_PER_PASS 32
/* Connections that root may have beyond the limits of the whole daemon. */
#define ROOT_RESERVE 8
#define REST_NS (100 * NS_PER_MS)

static void on_ready(struct source *source, UNUSED uint32_t events)
{
    CONTAINER_OF(source, struct listener, source)->readable = true;
}

int listener_open(struct listener *listener, const char *path)
{
    struct service *service = listener->service;

    int fd = socket_open(&service->socket, path, service->config);
    return fd < 0 ? fd : listener_adopt(listener, fd);
}

int listener_adopt(struct listener *listener, int fd)
{
    listener->source.ready = on_ready;
    spare_hold(&listener->spare_fd);
    int r = loop_adopt(&listener->service->loop, &listener->source, fd, EPOLLIN);
    if (r < 0)
        log_line(LOG_ERR, "cannot listen: %s", strerror(-r));
    return r;
}

/* @detail needs no escapes. */
static void turn_away(struct listener *listener, int fd, const char *detail)
{
    char line[256];
    int size = snprintf(line, sizeof(line), "{\"ok\":false,\"error\":\"full\",\"detail\":\"%s\"}\n",
                        detail);

    send(fd, line, (size_t)size, MSG_NOSIGNAL);
    shutdown(fd, SHUT_RDWR);
    if (clock_boot_ns() >= listener->quiet_until_ns) {
        listener->quiet_until_ns = clock_boot_ns() + 60 * NS_PER_SEC;
        log_line(LOG_WARNING, "refusing connections: %s", detail);
    }
}

/* Returns whether @user may connect, or else says why not in @detail. */
static bool admit(struct service *service, const struct user *user, char detail[static 160])
{
    const struct config *config = service->config;
    const uint64_t reserve = user->uid == 0 ? ROOT_RESERVE : 0;

    if (user->conns >= config->max_clients_per_user)
        sprintf(detail, "max_clients_per_user is %" PRIu64 ", and uid %" PRIu32 " has that many",
                config->max_clients_per_user, user->uid);
    else if (service->users.conns >= config->max_clients + reserve)
        sprintf(detail, "max_clients is %" PRIu64 ", and that many are connected",
                config->max_clients);
    else if (!descriptors_admit_conn(service, user, reserve))
        sprintf(detail, "the daemon is short of descriptors (RLIMIT_NOFILE, LimitNOFILE)");
    else
        return true;
    return false;
}

/* Returns whether @fd has become a connection, or else says why not in @detail. */
static bool take_in(struct service *service, int fd, char detail[static 160])
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    int r = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ? -errno : 0;
    struct user *user = r == 0 ? user_obtain(&service->users, peer.uid) : NULL;

    if (user && !admit(service, user, detail))
        return false;
    if (r == 0)
        r = user ? conn_new(service, user, fd, &peer) : -ENOMEM;
    if (r == -ENOMEM)
        sprintf(detail, "the daemon is out of memory");
    else if (r == -ENOSPC)
        sprintf(detail, "epoll has no room for it (fs.epoll.max_user_watches)");
    else if (r < 0)
        sprintf(detail,
                "the kernel does not tell who the client is (SO_PEERCRED, SO_PEERGROUPS): %.64s",
                strerror(-r));
    return r == 0;
}

static void welcome(struct listener *listener, int fd)
{
    char detail[160];

    if (take_in(listener->service, fd, detail))
        return;
    turn_away(listener, fd, detail);
    closer_close(fd); /* it may hold descriptors that it was sent */
}

static int accept_one(const struct listener *listener)
{
    return accept4(listener->source.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

/* With no descriptor left, a waiting client would keep the socket ready for ever. */
static bool shed(struct listener *listener)
{
    spare_release(&listener->spare_fd);
    int fd = accept_one(listener);
    bool done = fd >= 0 || errno == EAGAIN;
    if (fd >= 0) {
        turn_away(listener, fd, "the daemon is out of descriptors (RLIMIT_NOFILE, LimitNOFILE)");
        close(fd);
    }
    spare_hold(&listener->spare_fd);
    return done;
}

/* Returns whether there may be more. */
static bool accept_some(struct listener *listener)
{
    for (int i = 0; i < ACCEPTS_PER_PASS; i++) {
        int fd = accept_one(listener);
        if (fd >= 0) {
            welcome(listener, fd);
            continue;
        }
        if (errno != EAGAIN && !((errno == EMFILE || errno == ENFILE) && shed(listener))) {
            listener->resume_ns = clock_boot_ns() + REST_NS;
            loop_modify(&listener->service->loop, &listener->source, 0);
        }
        return false;
    }
    return true;
}

void listener_run(struct listener *listener)
{
    if (listener->resume_ns != NS_NEVER && clock_boot_ns() >= listener->resume_ns) {
        listener->resume_ns = NS_NEVER;
        loop_modify(&listener->service->loop, &listener->source, EPOLLIN);
    }
    if (listener->readable)
        accept_some(listener);
    listener->readable = false;
}

void listener_close(struct listener *listener)
{
    struct service *service = listener->service;

    if (listener->source.fd < 0)
        return;
    if (service->socket.path[0]) {
        /* Whoever has connected may have sent lines already, and no other daemon will see them. */
        socket_unlink(&service->socket);
        while (accept_some(listener))
            ;
    }
    loop_remove(&service->loop, &listener->source);
    source_close(&listener->source);
    spare_release(&listener->spare_fd);
    listener->readable = false;
    listener->resume_ns = NS_NEVER;
}
