#include "core/idle-host.h"

static void ignore_message(UNUSED struct broker *broker, UNUSED const struct message *message,
                           UNUSED enum change change)
{
}

static void ignore_looper(UNUSED struct broker *broker, UNUSED const struct looper *looper,
                          UNUSED enum change change)
{
}

static void ignore_group(UNUSED struct broker *broker, UNUSED const struct group *group,
                         UNUSED enum change change)
{
}

static void ignore_barrier(UNUSED struct broker *broker, UNUSED const struct handle *barrier,
                           UNUSED enum change change)
{
}

static void ignore_death(UNUSED struct broker *broker, UNUSED const struct copy *copy)
{
}

static void ignore_handle(UNUSED struct broker *broker, UNUSED const struct handle *handle)
{
}

static void ignore_notice(UNUSED struct client *client, UNUSED const struct notice *notice)
{
}

static bool deny(UNUSED const struct client *client, UNUSED const struct looper *looper)
{
    return false;
}

static bool grant(UNUSED struct broker *broker, UNUSED uint64_t bytes,
                  UNUSED struct refusal *refusal)
{
    return true;
}

const struct host idle_host = {
    .notify = ignore_notice,
    .may_monitor = deny,
    .message_changed = ignore_message,
    .looper_changed = ignore_looper,
    .group_changed = ignore_group,
    .barrier_changed = ignore_barrier,
    .barrier_lingers = ignore_handle,
    .copy_died = ignore_death,
    .watch_ended = ignore_handle,
    .extend_credit = grant,
};
