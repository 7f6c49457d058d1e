#include "mqctl/run/descendants.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"

/* Appends to @pids. Each thread of @parent has its own list of children. */
static void add_children(struct buffer *pids, pid_t parent)
{
    CLEANUP(freep) char *word = NULL;
    char pattern[64];
    size_t room = 0;
    glob_t lists;

    snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/children", parent);
    if (glob(pattern, GLOB_NOSORT, NULL, &lists) != 0)
        return;
    for (char **path = lists.gl_pathv; *path; path++) {
        FILE *list = fopen(*path, "re");
        if (!list)
            continue;
        while (getdelim(&word, &room, ' ', list) > 0) {
            pid_t child = (pid_t)strtol(word, NULL, 10);
            if (child > 0)
                buffer_append(pids, (struct span){ (const char *)&child, sizeof(child) });
        }
        fclose(list);
    }
    globfree(&lists);
}

static pid_t pid_at(const struct buffer *pids, size_t index)
{
    pid_t pid;

    memcpy(&pid, buffer_span(pids).data + index * sizeof(pid), sizeof(pid));
    return pid;
}

size_t descendants_signal(pid_t group, int signal)
{
    CLEANUP(buffer_deinit) struct buffer pids = { 0 };
    size_t count = 0;

    /* All are listed first, since the children of one that dies move to another parent. */
    add_children(&pids, getpid());
    while (count < buffer_size(&pids) / sizeof(pid_t))
        add_children(&pids, pid_at(&pids, count++));
    if (group)
        kill(-group, signal);
    for (size_t i = 0; i < count; i++)
        if (getpgid(pid_at(&pids, i)) != group)
            kill(pid_at(&pids, i), signal);
    return count;
}
