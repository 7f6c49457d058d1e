/* A client as a whole: its coming and going, and its room. */
#include "core/broker.h"
#include "core/group/group.h"
#include "core/group/progress.h"

struct client *client_new(struct broker *broker, void *owner, uint32_t uid, int32_t pid)
{
    struct account *account = account_obtain(&broker->ledger, uid);
    struct client *client = account ? malloc(sizeof(*client)) : NULL;

    if (!client)
        return NULL;
    *client = (struct client){
        .broker = broker, .owner = owner, .account = account, .pid = pid, .woken_for = RANK_LAST
    };
    list_init(&client->handles);
    list_init(&client->stalled);
    list_init(&client->waiters);
    list_init(&client->to_tell);
    return client;
}

void *client_owner(const struct client *client)
{
    return client->owner;
}

int32_t client_pid(const struct client *client)
{
    return client->pid;
}

bool client_is_listening(const struct client *client)
{
    return client->listening;
}

bool client_is_stalled(const struct client *client)
{
    return !list_is_empty(&client->stalled);
}

void client_charge(struct client *client, int64_t change)
{
    if (change > 0)
        account_charge(client->account, (uint64_t)change);
    else
        account_refund(client->account, (uint64_t)-change);
}

bool client_is_over_limit(const struct client *client)
{
    return !account_has_room(client->account, 0, true);
}

void client_stop_leasing(struct client *client)
{
    client->input_ended = true;
}

void client_end_input(struct client *client)
{
    client->input_ended = true;
    LIST_FOR_EACH_SAFE(handle, &client->handles, struct handle, by_client)
        if (handle->type->kind == HANDLE_MEMBER || handle->type->kind == HANDLE_WILLS)
            handle_end(handle);
}

void client_leave(struct client *client)
{
    client->input_ended = true;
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

void client_free(struct client *client)
{
    client_leave(client);
    free(client);
}

struct handle *subscription_find(const struct client *client, uint64_t id)
{
    static const enum handle_kind kinds[] = { HANDLE_SUBSCRIPTION, HANDLE_MEMBER, HANDLE_MONITOR };

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
        struct handle *handle = handle_find(client->broker, kinds[i], id);
        if (handle && handle->client == client &&
            !(kinds[i] == HANDLE_MEMBER && member_of(handle)->retired))
            return handle;
    }
    return NULL;
}

void subscription_cancel(struct handle *handle)
{
    if (handle->type->kind == HANDLE_MEMBER)
        member_retire(member_of(handle));
    else
        handle_end(handle);
}

static struct rank next_for(const struct handle *handle)
{
    return handle->type->next_for ? handle->type->next_for(handle) : RANK_LAST;
}

void client_wake(struct client *client)
{
    struct list woken;

    if (client->woken_mark != client->broker->agenda.marks)
        client->woken_for = RANK_LAST;
    client->woken_mark = client->broker->agenda.marks;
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
    if (client->woken_mark == client->broker->agenda.marks && broker_is_busy(client->broker) &&
        rank_before(client->woken_for, horizon))
        return true;
    LIST_FOR_EACH(handle, &client->stalled, struct handle, stalled)
        if (rank_before(next_for(handle), horizon))
            return true;
    return false;
}
