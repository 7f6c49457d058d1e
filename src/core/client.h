/* A connection, as far as the core is concerned: the owner of handles. */
#pragma once
#include "core/broker.h"

struct client {
    struct broker *broker;
    struct account *account;
    int32_t pid;
    bool input_ended; /* it could not acknowledge a lease, so it gets none */
    size_t listening; /* plain subscriptions, monitors, idle handlers and awaited outcomes */
    struct list handles;
    struct list stalled;   /* handles that wait for client_wake() */
    uint64_t woken_mark;   /* broker.marks, at the last of those calls */
    struct rank woken_for; /* the first message that waited for it at one, since that mark */
    struct list waiters;
    struct list to_tell; /* a link, while a looper exits */
    struct route *claim; /* see route_prepare() */
    struct list by_claim;
};

int client_init(struct client *client, struct broker *broker, uint32_t uid, int32_t pid);
/* Ends all that it owns. Its leases fail, and what is detached stays. */
void client_deinit(struct client *client);
/* It will make no more requests: it leaves its groups, and its leases fail. */
void client_end_input(struct client *client);
/* It has ROOM_READY again. */
void client_wake(struct client *client);

/* Whether something that ranks before @horizon has not gone out to it for lack of room alone, at
 * any time since broker_mark(). */
bool client_is_owed(const struct client *client, struct rank horizon);

static inline enum room client_room(struct client *client)
{
    return client->broker->host->room(client);
}

static inline void client_notify(struct client *client, struct notice notice)
{
    client->broker->host->notify(client, &notice);
}
