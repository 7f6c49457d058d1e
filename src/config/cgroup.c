#include "config/cgroup.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/span.h"

/* One file at a time, as a reload may have only one descriptor to spare. */
static struct span read_text(const char *path, char *text, size_t room)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const ssize_t size = fd < 0 ? 0 : read(fd, text, room - 1);

    if (fd >= 0)
        close(fd);
    text[MAX(size, 0)] = '\0';
    return span_of(text);
}

/* A container may have its own group mounted as the root, which is why this goes all the way up. */
static uint64_t lowest(const char *root, const char *hierarchy, struct span group, const char *file)
{
    uint64_t limit = UINT64_MAX;

    for (const char *end = span_end(group); end;) {
        char path[PATH_MAX], text[32];
        group = span_between(group.data, end);
        snprintf(path, sizeof(path), "%s%s%.*s/%s", root, hierarchy, SPAN_ARGS(group), file);
        const uint64_t bytes = strtoull(read_text(path, text, sizeof(text)).data, NULL, 10);
        limit = bytes ? MIN(limit, bytes) : limit; /* or else it is "max", or missing */
        end = memrchr(group.data, '/', group.size);
    }
    return limit;
}

uint64_t cgroup_memory_limit(const char *list, const char *root)
{
    char text[4 * PATH_MAX];
    uint64_t limit = UINT64_MAX;

    for (struct span lines = read_text(list, text, sizeof(text)); lines.size;) {
        struct span group = span_split(&lines, '\n');
        span_split(&group, ':');
        const struct span controllers = span_split(&group, ':');
        if (group.size && !controllers.size)
            limit = MIN(limit, lowest(root, "", group, "memory.max"));
        else if (group.size && span_equal(controllers, SPAN("memory")))
            limit = MIN(limit, lowest(root, "/memory", group, "memory.limit_in_bytes"));
    }
    return limit;
}
