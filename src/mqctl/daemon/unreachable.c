#include "mqctl/daemon/unreachable.h"

#include <errno.h>
#include <grp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mqctl/print/output.h"
#include "mqctl/text/words.h"

static bool lists_member(const struct group *group, const char *name)
{
    for (char **member = group->gr_mem; *member; member++)
        if (strcmp(*member, name) == 0)
            return true;
    return false;
}

static char *advise_access(const char *path)
{
    struct words me = words_user(geteuid());
    struct stat st;

    if (stat(path, &st) < 0)
        return must_printf("you may not enter a directory on the way to it");
    if (!(st.st_mode & S_IWGRP) || group_member(st.st_gid))
        return must_printf("it belongs to %s and has mode %04o; see socket_mode in mqd.conf(5)",
                           words_user(st.st_uid).text, st.st_mode & 0777);
    const struct group *group = getgrgid(st.st_gid);
    if (!group)
        return must_printf("join the group %u to use it", st.st_gid);
    if (lists_member(group, me.text))
        return must_printf("you joined the group '%s' after this session began; log in again",
                           group->gr_name);
    return must_printf("join the group '%s' (sudo usermod -aG %s %s), then log in again",
                       group->gr_name, group->gr_name, me.text);
}

static char *advise(const char *path, int cause, bool user)
{
    struct stat st;

    if (cause == EACCES || cause == EPERM)
        return advise_access(path);
    if (cause == EAGAIN || cause == ETIMEDOUT)
        return must_printf("it is not accepting connections; check its log");
    if (cause != ENOENT && cause != ECONNREFUSED)
        return must_printf("check --socket and $MQD_SOCKET");
    if (stat(path, &st) == 0 && !S_ISSOCK(st.st_mode))
        return must_printf("that is not a socket; check --socket and $MQD_SOCKET");
    if (user)
        return must_printf("start it with 'systemctl --user start mqd' or 'mqd --user'");
    if (strcmp(path, "/run/mqd.sock") == 0)
        return must_printf("start it with 'sudo systemctl start mqd', or name another daemon "
                           "with --user or --socket");
    return must_printf("start it with 'mqd --socket %s'", path);
}

void die_unreachable(const char *path, int cause, bool user)
{
    char *advice = advise(path, cause, user);

    say("cannot reach the daemon at %s: %s; %s", path, strerror(cause), advice);
    free(advice);
    exit(STATUS_UNREACHABLE);
}
