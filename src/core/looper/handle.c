#include "core/looper/handle.h"

#include <errno.h>

#include "core/looper/looper.h"

#define FREE_TAKERS 1024
#define FREE_TAKER_BYTES (2 * KIB)

uint64_t handle_hash(const struct hash_node *node)
{
    return hash_id(CONTAINER_OF(node, const struct handle, by_id)->id);
}

int handle_admit(struct account *account, size_t bytes)
{
    int r = limit_check(account->ledger, "max_handles_per_user",
                        "subscriptions, groups, barriers, idle handlers and watches of this user",
                        account->handles, 1, account->ledger->limits.max_handles_per_user);
    return r < 0 ? r : account_admit(account, bytes);
}

void handle_link(struct handle *handle)
{
    struct broker *broker = handle->account->ledger->broker;
    struct looper *looper = handle->looper;

    hash_add(&broker->handles, &handle->by_id, hash_id(handle->id));
    handle->account->handles++;
    account_charge(handle->account, handle->bytes);

    list_init(&handle->stalled);
    list_init(&handle->by_client);
    if (handle->client) {
        list_append(&handle->client->handles, &handle->by_client);
        handle->client->listening += handle->type->listens;
    }
    list_append(looper ? &looper->handles[handle->type->kind] : &broker->monitors,
                &handle->by_looper);
    if (looper) {
        looper->handle_counts[handle->type->kind]++;
        looper_wake(looper);
    }
}

size_t handle_bytes_to_admit(const struct account *account, size_t bytes)
{
    return account->handles < FREE_TAKERS && bytes <= FREE_TAKER_BYTES ? 0 : bytes;
}

static int admit(const struct handle_type *type, struct account *account, size_t bytes)
{
    if (type->kind == HANDLE_WITNESS) /* quitting frees things, so it always works */
        return 0;
    /* An estate stays only if its first post is admitted, which may be into the reserve. */
    if (type->kind == HANDLE_SUBSCRIPTION || type->kind == HANDLE_MEMBER ||
        type->kind == HANDLE_WILLS || type->kind == HANDLE_TIES)
        bytes = handle_bytes_to_admit(account, bytes);
    return handle_admit(account, bytes);
}

void *handle_new(const struct handle_type *type, struct client *client, struct looper *looper,
                 size_t size, size_t extra, int *error)
{
    struct broker *broker = client->broker;

    *error = admit(type, client->account, size + extra);
    if (*error < 0)
        return NULL;
    struct handle *handle = calloc(1, size);
    if (!handle) {
        *error = -ENOMEM;
        return NULL;
    }
    *handle = (struct handle){
        .type = type,
        .id = type->kind == HANDLE_BARRIER ? broker->next_id++ : broker->next_handle_id++,
        .looper = looper,
        .client = client,
        .account = client->account,
        .pid = client->pid,
        .bytes = size + extra,
    };
    handle_link(handle);
    return handle;
}

void handle_unlink(struct handle *handle)
{
    hash_remove(&handle->account->ledger->broker->handles, &handle->by_id, hash_id(handle->id));
    handle->account->handles--;
    account_refund(handle->account, handle->bytes);

    list_unlink(&handle->stalled);
    list_unlink(&handle->by_client);
    list_unlink(&handle->by_looper);
    if (handle->client)
        handle->client->listening -= handle->type->listens;
    if (handle->looper) {
        handle->looper->handle_counts[handle->type->kind]--;
        looper_wake(handle->looper);
    }
}

void handle_free(struct handle *handle)
{
    handle_unlink(handle);
    free(handle);
}

void handle_disown(struct handle *handle)
{
    list_unlink(&handle->stalled);
    list_unlink(&handle->by_client);
    handle->client = NULL;
}

void handle_end(struct handle *handle)
{
    handle->type->end(handle);
}

void handle_report_gap(struct handle *handle, uint64_t *missed)
{
    if (*missed)
        client_notify(handle->client,
                      (struct notice){ .kind = NOTICE_GAP, .id = handle->id, .count = *missed });
    *missed = 0;
}

bool handle_has_room(struct handle *handle, uint64_t *missed)
{
    if (client_room(handle->client) == ROOM_NONE) {
        handle_broker(handle)->work++;
        ++*missed;
        handle_stall(handle);
        return false;
    }
    handle_report_gap(handle, missed);
    return true;
}

struct handle *handle_find(const struct broker *broker, enum handle_kind kind, uint64_t id)
{
    HASH_FOR_EACH(handle, &broker->handles, hash_id(id), struct handle, by_id)
        if (handle->id == id && handle->type->kind == kind)
            return handle;
    return NULL;
}

struct handle *handle_find_owned(struct looper *looper, enum handle_kind kind,
                                 const struct client *client)
{
    LIST_FOR_EACH(handle, &looper->handles[kind], struct handle, by_looper)
        if (handle->client == client)
            return handle;
    return NULL;
}
