/* A descriptor kept only to be given up, so that the next call that needs one finds it free. */
#pragma once
#include <fcntl.h>
#include <unistd.h>

/* *@fd is -1 if there is none to be had. */
static inline void spare_hold(int *fd)
{
    *fd = open("/", O_PATH | O_CLOEXEC);
}

static inline void spare_release(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
