/* What a message gains after it is posted: groups' copies, clients that await its outcome, a new
 * body. Most messages never need any, so it is allocated apart. */
#pragma once
#include "base/text.h"
#include "core/client.h"
#include "core/message.h"

struct progress {
    struct list copies, waiters;
    uint32_t live_copies; /* those that are not dead */
    enum outcome outcome; /* so far */
    struct text detail;   /* for the waiters: the result if acked, the reason if dead */
    struct text body;     /* from `if_pending: update` */
    size_t bytes;         /* charged to the poster beside message_bytes() */
};

/* Room for a message that goes out as it is posted, and so is never allocated. */
struct transient {
    struct progress progress; /* for its body alone */
    alignas(8) char message[sizeof(struct message) + sizeof(struct terms_part) +
                            sizeof(struct at_part) + sizeof(struct key_part) +
                            2 * sizeof(struct label) + KEY_MAX + TAG_MAX];
};

/* A client's wish to hear how a message ended. */
struct waiter {
    struct list by_message, by_client;
    struct client *client;
    struct message *message;
};

/* Gives @message its `progress` if it has none. Returns 0 or -ENOMEM. */
int progress_obtain(struct message *message);
/* It must have no copies or waiters left. */
void progress_free(struct message *message);
/* For what hangs off `progress`. */
void progress_charge(struct message *message, size_t bytes);
void progress_refund(struct message *message, size_t bytes);

/* Records how one copy ended. @detail, which may be absent, is kept if a waiter will need it.
 * Returns 0, or -ENOMEM with nothing changed. */
int progress_record(struct message *message, enum outcome outcome, struct span detail);
/* Tells the waiters the outcome, and forgets them. */
void progress_announce(struct message *message, enum outcome outcome, struct span detail);

/* Has @client told the outcome, once however often it asks. Returns 0 or -ENOMEM. */
int waiter_add(struct message *message, struct client *client);
void waiter_free(struct waiter *waiter);

static inline bool message_has_copies(const struct message *message)
{
    return message->progress && !list_is_empty(&message->progress->copies);
}
