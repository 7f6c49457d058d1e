/* What clients put on a looper, other than messages. A handle has an id and an owner, counts
 * against its user's limits, and ends with its client or its looper. Each kind starts with one of
 * these. */
#pragma once
#include "core/looper/client.h"

struct handle_type {
    enum handle_kind kind;
    bool listens; /* it keeps a half-closed connection open */
    /* Undoes it and frees it, through handle_free(). It ends no other handle of its client. */
    void (*end)(struct handle *handle);
    /* Only for the kinds that call handle_stall(). */
    void (*wake)(struct handle *handle);
    /* Only for takers: the rank of the first message that waits for it, or RANK_LAST. */
    struct rank (*next_for)(const struct handle *handle);
};

struct handle {
    const struct handle_type *type;
    uint64_t id;
    struct hash_node by_id;
    struct looper *looper; /* NULL for a monitor */
    struct client *client; /* NULL for a group, and after handle_disown() */
    struct account *account;
    int32_t pid;
    bool detached;
    size_t bytes; /* charged */
    struct list by_looper, by_client, stalled;
};

/* Returns 0 if @account may have one more handle, of about @bytes; or -ENOBUFS. */
int handle_admit(struct account *account, size_t bytes);
/* What to admit for a taker or an estate of @bytes. Takers are how memory gets freed, so a user's
 * first ones need none. */
size_t handle_bytes_to_admit(const struct account *account, size_t bytes);
/* Links and charges a handle from malloc() whose type, id, looper, client, account, pid, detached
 * and bytes are set. */
void handle_link(struct handle *handle);
/* Admits, allocates and links @size zeroed bytes that start with a handle of @client. It is charged
 * @extra bytes more for what it keeps elsewhere. Returns NULL with the error in *@error. */
void *handle_new(const struct handle_type *type, struct client *client, struct looper *looper,
                 size_t size, size_t extra, int *error);
/* Unlinks and refunds it; handle_free() also frees it. */
void handle_unlink(struct handle *handle);
void handle_free(struct handle *handle);
/* Takes one that does not listen from its client, if it has one, so that it can outlast that. */
void handle_disown(struct handle *handle);

/* Returns the first handle of that kind that @client has on @looper, or NULL. */
struct handle *handle_find_owned(struct looper *looper, enum handle_kind kind,
                                 const struct client *client);
uint64_t handle_hash(const struct hash_node *node);

/* For a handle that may miss events. Returns whether its client can take one. If so, a gap before
 * it has been reported; if not, it has been counted in *@missed. */
bool handle_has_room(struct handle *handle, uint64_t *missed);
void handle_report_gap(struct handle *handle, uint64_t *missed);

static inline struct broker *handle_broker(const struct handle *handle)
{
    return handle->account->ledger->broker;
}

/* Has its `wake` called when its client is ready again. */
static inline void handle_stall(struct handle *handle)
{
    list_ensure(&handle->client->stalled, &handle->stalled);
}
