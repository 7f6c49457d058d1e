#include "client/channel.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/compat.h"
#include "client/reuse.h"

#define READ_SIZE (64 * KIB)
/* A `dump` with bodies is one line, so this is as much as a looper holds by default. */
#define INPUT_LINE_MAX (1024 * MIB)

struct descriptor {
    uint64_t offset; /* of the first byte of its request */
    int fd;
};

int channel_connect(const char *path, int timeout_s)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    const struct timeval timeout = { .tv_sec = timeout_s };

    if (!*path)
        return -ENOENT;
    if (strlen(path) >= sizeof(address.sun_path))
        return -ENAMETOOLONG;
    span_copy(address.sun_path, span_of(path));

    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (timeout_s ? 0 : SOCK_NONBLOCK), 0);
    if (fd < 0)
        return -errno;
    if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0 ||
        TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, sizeof(address))) < 0) {
        int r = -errno;
        close(fd);
        return r;
    }
    return fd;
}

void channel_attach(struct channel *channel, int fd)
{
    *channel = (struct channel){ .fd = fd };
}

static void drop_descriptor(struct channel *channel)
{
    close(QUEUE_FIRST(&channel->descriptors, struct descriptor)->fd);
    buffer_consume(&channel->descriptors, sizeof(struct descriptor));
}

static void stop_writing(struct channel *channel, int error)
{
    if (!channel->error)
        channel->error = error;
    while (buffer_size(&channel->descriptors))
        drop_descriptor(channel);
    buffer_deinit(&channel->descriptors);
    buffer_deinit(&channel->out);
}

void channel_close(struct channel *channel)
{
    stop_writing(channel, -ENOTCONN);
    buffer_deinit(&channel->in);
    channel->scanned = 0;
    if (channel->fd >= 0)
        close(channel->fd);
    channel->fd = -1;
}

static COLD int queue_descriptor(struct channel *channel, int fd)
{
    struct descriptor *slot = (void *)reuse_reserve(&channel->descriptors, sizeof(*slot));
    if (!slot)
        return -ENOMEM;
    *slot = (struct descriptor){ channel->queued, fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) };
    if (slot->fd < 0)
        return -errno;
    buffer_commit(&channel->descriptors, (const char *)(slot + 1));
    return 0;
}

int channel_queue(struct channel *channel, struct span head, struct span rest, int fd)
{
    size_t size = head.size + rest.size + 1;
    char *to = reuse_reserve(&channel->out, size);
    if (!to)
        return -ENOMEM;
    int r = fd < 0 ? 0 : queue_descriptor(channel, fd);
    if (r < 0)
        return r;
    to = span_copy(span_copy(to, head), rest);
    buffer_commit(&channel->out, span_copy(to, SPAN("\n")));
    channel->queued += size;
    return 0;
}

static ssize_t send_with(int socket_fd, struct span bytes, int fd)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = { .room = { 0 } };
    struct iovec part = { (void *)bytes.data, bytes.size };
    struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };

    if (fd >= 0) {
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
        control.header.cmsg_len = CMSG_LEN(sizeof(fd));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.room + CMSG_LEN(0), &fd, sizeof(fd));
    }
    return sendmsg(socket_fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Sends up to the next descriptor's request, so that each descriptor travels with its own.
 * Returns 0 if all of that went, or else -EAGAIN or another error. */
static int write_stretch(struct channel *channel)
{
    const struct descriptor *first = QUEUE_FIRST(&channel->descriptors, struct descriptor);
    size_t count = buffer_size(&channel->descriptors) / sizeof(*first);
    bool attached = first && first->offset == channel->written;
    struct span bytes = buffer_span(&channel->out);

    if (first && count > attached)
        bytes.size = (size_t)(first[attached].offset - channel->written);
    ssize_t size = send_with(channel->fd, bytes, attached ? first->fd : -1);
    if (size < 0)
        return -errno;
    if (attached)
        drop_descriptor(channel);
    reuse_consume(&channel->out, (size_t)size);
    channel->written += (size_t)size;
    return (size_t)size < bytes.size ? -EAGAIN : 0;
}

NOINLINE void channel_write(struct channel *channel)
{
    int r = 0;

    channel->queued_at_write = channel->queued;
    while (r == 0 && buffer_size(&channel->out))
        r = write_stretch(channel);
    if (r < 0 && r != -EAGAIN) {
        stop_writing(channel, r);
        shutdown(channel->fd, SHUT_RDWR);
    }
}

static int end_input(struct channel *channel, int error)
{
    channel->ended = true;
    stop_writing(channel, error);
    return 1;
}

int channel_read(struct channel *channel)
{
    if (channel->scanned > INPUT_LINE_MAX)
        return end_input(channel, -EMSGSIZE);
    if (buffer_size(&channel->in) == 0)
        reuse_buffer(&channel->in);
    char *room = reuse_reserve(&channel->in, READ_SIZE);
    if (!room)
        return -ENOMEM;

    ssize_t size = recv(channel->fd, room, READ_SIZE, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN)
        return 0;
    if (size <= 0)
        return end_input(channel, size < 0 ? -errno : -ECONNRESET);
    buffer_commit(&channel->in, room + size);
    return 1;
}

struct span channel_line(struct channel *channel)
{
    struct span all = buffer_span(&channel->in);
    const char *end = memchr(all.data + channel->scanned, '\n', all.size - channel->scanned);

    channel->scanned = end ? (size_t)(end - all.data) : all.size;
    return end ? span_between(all.data, end) : (struct span){ 0 };
}

void channel_drop_line(struct channel *channel)
{
    buffer_consume(&channel->in, channel->scanned + 1);
    channel->scanned = 0;
}
