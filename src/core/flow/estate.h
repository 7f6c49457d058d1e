/* Messages with `on_close`. Each is tied to a handle of its client, of which there is one for the
 * wills in a looper and one for the rest. When that ends they become the looper's `bequests`, which
 * are then posted or removed. */
#pragma once
#include "core/looper/handle.h"
#include "core/routing/position.h"

/* So many are dealt with in one piece. */
#define BEQUESTS_AT_ONCE 1024

struct estate {
    struct handle handle;
    struct list messages;
};

/* Puts all that @post says into its draft, as a will is kept and stored as a message. */
void will_pack(struct post *post, int64_t now_ns);

/* Finds or makes the one of @kind, and says whether it was @made. Returns NULL with *@error. */
struct estate *estate_obtain(struct client *client, struct looper *looper, enum handle_kind kind,
                             bool *made, int *error);
void estate_tie(struct estate *estate, struct message *message);
/* Has a will of an earlier run posted in its looper's next turn. */
void estate_bequeath(struct message *will);
/* Deals now with up to @most bequests, and leaves the rest to a chore. Returns 0 or -ENOMEM. */
int estates_settle(struct looper *looper, size_t most);

static inline struct estate *estate_of(const struct handle *handle)
{
    return CONTAINER_OF(handle, struct estate, handle);
}
