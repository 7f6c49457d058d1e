/* A connection, as far as the core is concerned. All that it owns here is in `handles`, whose
 * members hold its leases, and in `waiters`. */
#pragma once
#include "core/looper/root.h"

struct client {
    struct broker *broker;
    void *owner;
    struct account *account;
    int32_t pid;
    bool input_ended; /* it could not acknowledge a lease, so it gets none */
    struct list handles;
    struct list waiters; /* the outcomes that it awaits */
    size_t listening;    /* plain subscriptions, monitors, idle handlers and waiters */

    struct list stalled;   /* handles that wait for client_wake() */
    uint64_t woken_mark;   /* agenda.marks, at the last of those calls */
    struct rank woken_for; /* the first message that waited for it at one, since that mark */
    struct list to_tell;   /* a link, while a looper exits */
    struct route *claim;   /* see route_prepare() */
    struct list by_claim;
};

static inline enum room client_room(struct client *client)
{
    return client->broker->host->room(client);
}

static inline void client_notify(struct client *client, struct notice notice)
{
    client->broker->host->notify(client, &notice);
}
