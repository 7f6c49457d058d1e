/* For the tests of upgrades: a daemon whose program can be replaced. */
#pragma once
#include <sys/stat.h>

#include "wire/wire.h"

#define UPGRADE(peer) ASSERT_MATCH(OK(peer, "{'op':'upgrade'}"), "{'version':'" MQD_VERSION "'}")
#define NO_UPGRADE(peer, detail) REFUSED(peer, "upgrade_failed", detail, "{'op':'upgrade'}")

static inline char *built(const char *name)
{
    return scratch_printf("%s/%s", getenv("MQD_BUILD"), name);
}

/* These replace the program in one step, as a package manager does. */
static inline void install_link(const char *target)
{
    ck_assert_int_eq(symlink(target, scratch_path("mqd.new")), 0);
    ck_assert_int_eq(rename(scratch_path("mqd.new"), scratch_path("mqd")), 0);
}

static inline void install_file(const char *text, mode_t mode)
{
    ck_assert_int_eq(chmod(scratch_write("mqd.new", text), mode), 0);
    ck_assert_int_eq(rename(scratch_path("mqd.new"), scratch_path("mqd")), 0);
}

/* A program that is mqd, but first runs a shell's commands: @probed in the probe, and @executed in
 * the daemon's own process. They find the test's folder in $here. */
static inline void install_wrapper(const char *probed, const char *executed)
{
    install_file(scratch_printf("#!/bin/sh\nhere='%s'\n"
                                "if [ -z \"$MQD_HANDOVER\" ]; then :; %s\nelse :; %s\nfi\n"
                                "exec '%s' \"$@\"\n",
                                scratch_path(""), probed, executed, built("mqd")),
                 0755);
}

#define START_REPLACEABLE(...) start_replaceable((struct daemon_options){ __VA_ARGS__ })

static inline struct daemon *start_replaceable(struct daemon_options options)
{
    static const char *environment[2];

    install_link(built("mqd"));
    environment[0] = scratch_printf("PATH=%s:%s", scratch_path(""), getenv("PATH"));
    options.process.env = environment;
    return daemon_start(&options);
}

/* Sends `upgrade`, and returns once the probe waits for finish_upgrade(). */
static inline void begin_upgrade(struct peer *peer)
{
    install_wrapper("touch $here/probing; until [ -e $here/go ]; do sleep 0.01; done", "");
    peer_send(peer, "{'op':'upgrade'}");
    WAIT_UNTIL(access(scratch_path("probing"), F_OK) == 0);
}

static inline void finish_upgrade(void)
{
    scratch_write("go", "");
}
