#undef NDEBUG
#include "faults/rig.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "config/load.h"
#include "core/broker.h"
#include "core/view.h"
#include "daemon/session/conn.h"
#include "faults/fault.h"

/* Far more than any test's requests can need: the daemon is spinning. */
#define PASSES_MAX 100000
#define READ_SIZE (64 * KIB)

static struct service *service_of(struct rig *rig)
{
    return &rig->server.wire.service;
}

void rig_start(struct rig *rig, const char *text, const char *state_dir)
{
    const struct options options = { .config_path = "/dev/null",
                                     .state_dir = state_dir,
                                     .manual_clock = true };
    char error[CONFIG_ERROR_MAX];
    struct config *config;
    sigset_t signals;

    assert(config_parse(&config, "config", span_of(text), NULL, error) == 0);
    pthread_sigmask(SIG_SETMASK, NULL, &signals);
    assert(server_init(&rig->server, config, &options) == 0);
    pthread_sigmask(SIG_SETMASK, &signals, NULL); /* they are for the test, not the daemon */
    rig->faulty = false;
    for (size_t i = 0; i < ARRAY_LEN(rig->clients); i++)
        rig->clients[i] = (struct rig_client){ .fd = -1 };
}

size_t rig_stop(struct rig *rig)
{
    for (size_t i = 0; i < ARRAY_LEN(rig->clients); i++)
        rig_close(&rig->clients[i]);
    rig_settle(rig);
    const struct broker_view left = broker_view(service_of(rig)->broker);
    assert(service_of(rig)->users.conns == 0 && left.leases == 0);
    assert(server_deinit(&rig->server) == 0);
    return left.messages;
}

void rig_connect(struct rig *rig, struct rig_client *client)
{
    const struct ucred peer = { getpid(), getuid(), getgid() };
    int fds[2];

    assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds) == 0);
    /* As small as can be, so that a few lines fill it. */
    assert(setsockopt(fds[1], SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int)) == 0);
    *client = (struct rig_client){ .fd = fds[0] };
    fault.active = rig->faulty;
    struct user *user = user_obtain(&service_of(rig)->users, peer.uid);
    if (!user || conn_new(service_of(rig), user, fds[1], &peer) < 0)
        close(fds[1]);
    fault.active = false;
}

void rig_close(struct rig_client *client)
{
    if (client->fd >= 0)
        close(client->fd);
    buffer_deinit(&client->input);
    client->fd = -1;
}

bool rig_send(struct rig_client *client, struct span bytes, int fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = { .bytes = { 0 } };
    struct iovec piece = { (char *)bytes.data, bytes.size };
    struct msghdr message = { .msg_iov = &piece, .msg_iovlen = 1 };

    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    return sendmsg(client->fd, &message, MSG_NOSIGNAL) == (ssize_t)bytes.size;
}

static bool receive(struct rig_client *client)
{
    static char bytes[READ_SIZE];

    if (client->fd < 0 || client->deaf || client->at_eof)
        return false;
    ssize_t size = read(client->fd, bytes, sizeof(bytes));
    if (size > 0)
        buffer_append(&client->input, (struct span){ bytes, (size_t)size });
    else
        client->at_eof = size == 0 || errno != EAGAIN;
    return size > 0;
}

static bool has_work(const struct service *service)
{
    return broker_is_busy(service->broker) || !list_is_empty(&service->ready) ||
           !list_is_empty(&service->to_sync) || !list_is_empty(&service->syncing);
}

static bool awaits_disk(const struct service *service)
{
    return !list_is_empty(&service->gated) || !list_is_empty(&service->to_store) ||
           !list_is_empty(&service->to_zones);
}

void rig_settle(struct rig *rig)
{
    const struct service *service = service_of(rig);

    for (unsigned passes = 0, quiet = 0; quiet < 2; passes++) {
        const uint64_t work = broker_work(service->broker, 0);
        assert(passes < PASSES_MAX);
        fault.active = rig->faulty;
        server_pass(&rig->server, awaits_disk(service));
        fault.active = false;

        bool moved =
            has_work(service) || awaits_disk(service) || broker_work(service->broker, 0) != work;
        for (size_t i = 0; i < ARRAY_LEN(rig->clients); i++)
            moved |= receive(&rig->clients[i]);
        quiet = moved ? 0 : quiet + 1;
    }
}

struct span rig_line(struct rig_client *client)
{
    struct span rest = buffer_span(&client->input), line = span_split(&rest, '\n');

    if (!rest.data)
        return rest;
    buffer_consume(&client->input, line.size + 1);
    return line;
}
