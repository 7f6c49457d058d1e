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

static void advise_access(struct buffer *advice, const char *path)
{
    struct words me = words_user(geteuid());
    struct stat st;

    if (stat(path, &st) < 0) {
        buffer_printf(advice, "you may not enter a directory on the way to it");
        return;
    }
    if (!(st.st_mode & S_IWGRP) || group_member(st.st_gid)) {
        buffer_printf(advice, "it belongs to %s and has mode %04o; see socket_mode in mqd.conf(5)",
                      words_user(st.st_uid).text, st.st_mode & 0777);
        return;
    }
    const struct group *group = getgrgid(st.st_gid);
    if (!group)
        buffer_printf(advice, "join the group %u to use it", st.st_gid);
    else if (lists_member(group, me.text))
        buffer_printf(advice, "you joined the group '%s' after this session began; log in again",
                      group->gr_name);
    else
        buffer_printf(advice, "join the group '%s' (sudo usermod -aG %s %s), then log in again",
                      group->gr_name, group->gr_name, me.text);
}

static void advise_start(struct buffer *advice, const char *path, bool user)
{
    struct stat st;

    if (stat(path, &st) == 0 && !S_ISSOCK(st.st_mode))
        buffer_printf(advice, "that is not a socket; check --socket and $MQD_SOCKET");
    else if (user)
        buffer_printf(advice, "start it with 'systemctl --user start mqd' or 'mqd --user'");
    else if (strcmp(path, "/run/mqd.sock") == 0)
        buffer_printf(advice, "start it with 'sudo systemctl start mqd', or name another daemon "
                              "with --user or --socket");
    else
        buffer_printf(advice, "start it with 'mqd --socket %s'", path);
}

void die_unreachable(const char *path, int cause, bool user)
{
    struct buffer advice = { 0 };

    if (cause == EACCES || cause == EPERM)
        advise_access(&advice, path);
    else if (cause == ENOENT || cause == ECONNREFUSED)
        advise_start(&advice, path, user);
    else if (cause == EAGAIN || cause == ETIMEDOUT)
        buffer_printf(&advice, "it is not accepting connections; check its log");
    else
        buffer_printf(&advice, "check --socket and $MQD_SOCKET");
    struct span text = must_span(&advice);
    say("cannot reach the daemon at %s: %s; %.*s", path, strerror(cause), SPAN_ARGS(text));
    buffer_deinit(&advice);
    exit(STATUS_UNREACHABLE);
}
