/* A message's `progress`: paying for it, its outcome so far, and the clients that await that. */
#pragma once
#include "core/looper/client.h"
#include "core/routing/position.h"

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
/* Hands it on, without its body. It must have no copies, and @to no `progress`. */
void progress_transfer(struct message *from, struct message *to);
/* For what hangs off `progress`. */
void progress_charge(struct message *message, size_t bytes);
void progress_refund(struct message *message, size_t bytes);

/* Records how one copy ended, unless another's end outweighs that. @detail, which may be absent, is
 * kept if a waiter will need it. Returns 0, or -ENOMEM with nothing changed. */
int progress_record(struct message *message, enum outcome outcome, struct span detail);
/* Tells the waiters the outcome, and forgets them. */
void progress_announce(struct message *message, enum outcome outcome, struct span detail);

/* Has @client told the outcome, once however often it asks. Returns 0 or -ENOMEM. */
int waiter_add(struct message *message, struct client *client);
void waiter_free(struct waiter *waiter);
