#include "core/flow/exit.h"

#include "core/life/lifecycle.h"
#include "core/life/memo.h"
#include "core/life/victim.h"
#include "core/routing/cursor.h"
#include "core/routing/monitor.h"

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
    looper_changed(looper, CHANGE_MADE);
}

bool quit_is_complete(const struct looper *looper)
{
    return looper->quitting && !looper_is_paused(looper) && !looper->broker->stopping &&
           !looper->counts.waiting && !looper->counts.copies[COPY_READY] &&
           !looper->counts.copies[COPY_BACKOFF] && !looper->counts.copies[COPY_LEASED];
}

static void unname(struct looper *looper)
{
    struct broker *broker = looper->broker;

    LIST_FOR_EACH_SAFE(cursor, &looper->finding.cursors, struct cursor, by_looper)
        cursor_stop(cursor);
    looper_changed(looper, CHANGE_ENDED);
    hash_remove(&broker->loopers, &looper->by_name.node, looper->by_name.hash);
    list_unlink(&looper->by_broker);
    list_unlink(&looper->vacant);
    if (looper->account)
        looper->account->loopers--;
    looper->exited = true;
}

void looper_free(struct looper *looper)
{
    struct broker *broker = looper->broker;

    route_drop_spare(looper);
    victims_forget(looper);
    LIST_FOR_EACH_SAFE(topic, &looper->routing.idle_topics, struct topic, by_looper)
        topic_free(topic);
    trie_release(&broker->forest, looper->routing.root);
    queue_deinit(&looper->future);
    queue_deinit(&looper->wall);
    queue_deinit(&looper->due[0]);
    queue_deinit(&looper->due[1]);
    tree_discard(&broker->agenda.deadlines, &looper->by_deadline);
    list_unlink(&looper->runnable);
    broker->agenda.owing -= looper->owing;
    free(looper);
}

COLD void looper_discard(struct looper *looper)
{
    unname(looper);
    while (looper_reap(looper)) /* a group that was made for a refused member */
        ;
    looper_free(looper);
}

bool looper_reap(struct looper *looper)
{
    struct routing *routing = &looper->routing;
    struct list *topics = looper->counts.waiting ? &routing->waiting_topics : &routing->topics;
    struct topic *topic = LIST_FIRST(topics, struct topic, by_looper);

    if (chores_are_left(looper))
        looper_do_chores(looper, 1); /* only a repeat could make one fail, and those have stopped */
    else if (topic)
        message_withdraw(LIST_FIRST(&topic->messages, struct message, by_topic), OUTCOME_DROPPED);
    else if (looper->memos.by_expiry.first)
        memo_forget(looper, TREE_FIRST(&looper->memos.by_expiry, struct memo, by_expiry));
    else
        return false;
    return true;
}

/* Adds their clients to @clients. */
static void end_handles(struct looper *looper, enum handle_kind kind, struct list *clients)
{
    LIST_FOR_EACH_SAFE(handle, &looper->handles[kind], struct handle, by_looper) {
        if (handle->client)
            list_ensure(clients, &handle->client->to_tell);
        handle_end(handle);
    }
}

uint64_t looper_exit(struct looper *looper)
{
    struct list clients;

    looper->quitting = true;
    looper->quit_dropped += looper->counts.messages;
    unname(looper);

    list_init(&clients);
    for (enum handle_kind kind = 0; kind < HANDLE_KINDS; kind++)
        if (kind != HANDLE_GROUP)
            end_handles(looper, kind, &clients);
    end_handles(looper, HANDLE_GROUP, &clients); /* now that their members are gone */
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
