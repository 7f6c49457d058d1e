/* What glibc 2.31 or musl lacks. */
#pragma once
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                         \
    ({                                                   \
        __typeof__(call) result_;                        \
        while ((result_ = (call)) < 0 && errno == EINTR) \
            continue;                                    \
        result_;                                         \
    })
#endif

#if __GLIBC_MINOR__ >= 36
#include <sys/pidfd.h>
#else
static inline int pidfd_open(pid_t pid, unsigned flags)
{
    return (int)syscall(SYS_pidfd_open, pid, flags);
}
#endif

#if __GLIBC_MINOR__ < 34
static inline void closefrom(int lowest)
{
    close(lowest); /* so that there is one for the list */
    DIR *list = opendir("/proc/self/fd");

    for (const struct dirent *entry; list && (entry = readdir(list));) {
        const long fd = strtol(entry->d_name, NULL, 10);
        if (fd > lowest && fd != dirfd(list))
            close((int)fd);
    }
    if (list)
        closedir(list);
}
#endif

#if __GLIBC_MINOR__ < 32
/* Its callers give the number for a signal that has no name. */
#define sigabbrev_np(number) ((const char *)NULL)
#endif
