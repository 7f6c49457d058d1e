#include "core/quit.h"

#include "core/copy.h"
#include "core/lifecycle.h"
#include "core/monitor.h"

/* How much is dropped before the clients are told, so that `done` events mostly come first. */
#define REAP_AT_ONCE 256

static const struct handle_type witness_type = { .kind = HANDLE_WITNESS, .end = handle_free };

int quit_witness(struct looper *looper, struct client *client)
{
    int r = 0;

    if (!handle_find_owned(looper, HANDLE_WITNESS, client))
        handle_new(&witness_type, client, looper, sizeof(struct handle), 0, &r);
    return r;
}

void quit_safely(struct looper *looper)
{
    looper->quitting = true;
    looper_wake(looper);
    broker_changed(looper->broker, CHANGE_LOOPER, looper);
}

bool quit_is_complete(const struct looper *looper)
{
    return looper->quitting && !looper_is_paused(looper) && !looper->broker->stopping &&
           !looper->waiting && !looper->copies[COPY_READY] && !looper->copies[COPY_BACKOFF] &&
           !looper->copies[COPY_LEASED];
}

bool looper_reap(struct looper *looper)
{
    struct group *group = LIST_FIRST(&looper->ended_groups, struct group, by_route);
    struct list *topics = looper->waiting ? &looper->waiting_topics : &looper->topics;
    struct topic *topic = LIST_FIRST(topics, struct topic, by_looper);

    if (group)
        group_reap(group); /* only a repeat could make it fail, and those have stopped */
    else if (topic)
        message_withdraw(LIST_FIRST(&topic->messages, struct message, by_topic), OUTCOME_DROPPED);
    return group || topic;
}

uint64_t looper_exit(struct looper *looper)
{
    struct list clients;

    looper->quitting = true;
    looper->quit_dropped += looper->messages;
    looper_unname(looper);

    /* Groups are the last kind, so their members have been dismissed by then. */
    list_init(&clients);
    for (size_t kind = 0; kind < HANDLE_KINDS; kind++) {
        LIST_FOR_EACH_SAFE(handle, &looper->handles[kind], struct handle, by_looper) {
            if (handle->client)
                list_ensure(&clients, &handle->client->to_tell);
            handle_end(handle);
        }
    }
    for (size_t i = 0; i < REAP_AT_ONCE && looper_reap(looper); i++)
        ;

    LIST_FOR_EACH_SAFE(client, &clients, struct client, to_tell) {
        list_unlink(&client->to_tell);
        client_notify(client, (struct notice){ .kind = NOTICE_QUIT,
                                               .looper = looper,
                                               .count = looper->quit_dropped });
    }
    MONITOR_TRACE(looper, .kind = TRACE_QUIT);
    looper_wake(looper);
    return looper->quit_dropped;
}
