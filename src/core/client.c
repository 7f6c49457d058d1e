#include "core/client.h"

#include <errno.h>

#include "core/group.h"
#include "core/progress.h"
#include "core/route.h"

int client_init(struct client *client, struct broker *broker, uint32_t uid, int32_t pid)
{
    *client = (struct client){
        .broker = broker, .account = account_obtain(broker, uid), .pid = pid, .woken_for = RANK_LAST
    };
    list_init(&client->handles);
    list_init(&client->stalled);
    list_init(&client->waiters);
    list_init(&client->to_tell);
    return client->account ? 0 : -ENOMEM;
}

void client_end_input(struct client *client)
{
    client->input_ended = true;
    LIST_FOR_EACH_SAFE(handle, &client->handles, struct handle, by_client)
        if (handle->type->kind == HANDLE_MEMBER)
            handle_end(handle);
}

void client_deinit(struct client *client)
{
    route_let_go(client);
    LIST_FOR_EACH_SAFE(waiter, &client->waiters, struct waiter, by_client)
        waiter_free(waiter);
    LIST_FOR_EACH_SAFE(handle, &client->handles, struct handle, by_client) {
        if (handle->detached)
            handle_disown(handle);
        else
            handle_end(handle);
    }
}

/* The rank of the first message that waits for @handle, or RANK_LAST. */
static struct rank next_for(struct handle *handle)
{
    const struct tree_node *next = NULL;

    if (handle->type->kind == HANDLE_SUBSCRIPTION)
        next = subscription_of(handle)->route->tickets.first;
    else if (handle->type->kind == HANDLE_MEMBER && !handle->client->input_ended)
        next = subscription_of(handle)->group->ready.first;
    return next ? next->rank : RANK_LAST;
}

void client_wake(struct client *client)
{
    struct list woken;

    if (client->woken_mark != client->broker->marks)
        client->woken_for = RANK_LAST;
    client->woken_mark = client->broker->marks;
    list_init(&woken);
    list_splice(&woken, &client->stalled);
    for (struct handle *handle; (handle = LIST_FIRST(&woken, struct handle, stalled));) {
        if (rank_before(next_for(handle), client->woken_for))
            client->woken_for = next_for(handle);
        list_unlink(&handle->stalled);
        handle->type->wake(handle);
    }
}

bool client_is_owed(const struct client *client, struct rank horizon)
{
    /* A looper may have settled while the client had no room, and have yet to go on. */
    if (client->woken_mark == client->broker->marks && broker_is_busy(client->broker) &&
        rank_before(client->woken_for, horizon))
        return true;
    LIST_FOR_EACH(handle, &client->stalled, struct handle, stalled)
        if (rank_before(next_for(handle), horizon))
            return true;
    return false;
}
