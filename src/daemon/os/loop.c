#include "daemon/os/loop.h"

#include <errno.h>
#include <unistd.h>

/* epoll hands out the rest in the next passes, in turn. */
#define EVENTS_PER_PASS 128

int loop_init(struct loop *loop)
{
    *loop = (struct loop){ .epoll_fd = epoll_create1(EPOLL_CLOEXEC) };
    return loop->epoll_fd < 0 ? -errno : 0;
}

void loop_deinit(struct loop *loop)
{
    if (loop->epoll_fd >= 0)
        close(loop->epoll_fd);
}

static int control(struct loop *loop, int operation, struct source *source, uint32_t events)
{
    struct epoll_event event = { .events = events, .data.ptr = source };
    return epoll_ctl(loop->epoll_fd, operation, source->fd, &event) < 0 ? -errno : 0;
}

int loop_add(struct loop *loop, struct source *source, uint32_t events)
{
    return control(loop, EPOLL_CTL_ADD, source, events);
}

int loop_adopt(struct loop *loop, struct source *source, int fd, uint32_t events)
{
    source->fd = fd;
    return fd < 0 ? -errno : loop_add(loop, source, events);
}

void loop_modify(struct loop *loop, struct source *source, uint32_t events)
{
    control(loop, EPOLL_CTL_MOD, source, events); /* allocates nothing, so cannot fail */
}

void loop_remove(struct loop *loop, struct source *source)
{
    control(loop, EPOLL_CTL_DEL, source, 0);
}

bool loop_poll(struct loop *loop, bool block)
{
    struct epoll_event events[EVENTS_PER_PASS];
    int count = epoll_wait(loop->epoll_fd, events, EVENTS_PER_PASS, block ? -1 : 0);
    const bool interrupted = count < 0;

    if (interrupted) /* a pass must not begin without news of the wall clock */
        count = epoll_wait(loop->epoll_fd, events, EVENTS_PER_PASS, 0);
    loop->wakeups += block;
    for (int i = 0; i < count; i++) {
        struct source *source = events[i].data.ptr;
        source->ready(source, events[i].events);
    }
    return !interrupted;
}

void source_close(struct source *source)
{
    if (source->fd >= 0)
        close(source->fd);
    source->fd = -1;
}
