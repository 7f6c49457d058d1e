/* A thin layer over epoll. Sources are level-triggered, and only take note of what is ready: the
 * server's pass does the work afterwards, so nothing is freed while events are being handed out. */
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

struct source {
    int fd; /* -1 if there is none */
    void (*ready)(struct source *source, uint32_t events);
};

struct loop {
    int epoll_fd;
    uint64_t wakeups; /* returns from a blocking poll */
};

/* Those that return an int give 0 or a negative errno. */
int loop_init(struct loop *loop);
void loop_deinit(struct loop *loop);

int loop_add(struct loop *loop, struct source *source, uint32_t events);
/* Makes @source the owner of @fd and adds it. If @fd is -1 it returns the errno that left it so. */
int loop_adopt(struct loop *loop, struct source *source, int fd, uint32_t events);
void loop_modify(struct loop *loop, struct source *source, uint32_t events);
void loop_remove(struct loop *loop, struct source *source);
/* Calls the sources that are ready; with @block, waits for one. Returns false if the wait was
 * interrupted, which Linux does for a process that is stopped or frozen. */
bool loop_poll(struct loop *loop, bool block);

/* Closes its descriptor, if it has one. */
void source_close(struct source *source);
