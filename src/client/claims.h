/* What the connection holds in the daemon: subscriptions, monitors, barriers, idle handlers,
 * watches, held pauses, wills and tied messages. They are followed in order to renew them, or to
 * report their end, when the connection is lost. Pure. */
#pragma once
#include "base/list.h"
#include "client/incoming.h"
#include "client/outgoing.h"

enum claim_state {
    CLAIM_ASKED,    /* its request has no reply yet */
    CLAIM_LIVE,     /* the daemon has it */
    CLAIM_DORMANT,  /* to be renewed */
    CLAIM_RENEWING, /* its renewal has no reply yet */
};

/* A request that ends a claim has one too, which only names its target and is never live. */
struct claim {
    struct list link; /* in `live` or `dormant`, by its state */
    const struct outgoing_op *op;
    enum claim_state state;
    int64_t request;
    int64_t id;        /* the daemon's; a hold and a tie have none */
    int64_t remaining; /* events until it ends, or 0 if there is no such end */
    bool muted;        /* only the library asked for its events */
    bool cancelled;    /* an `unsubscribe` is on its way */
    struct buffer looper, group;
    struct buffer name; /* or empty; it replaces any claim of the same kind and name */
    struct buffer text; /* its request, not closed, less what claim_write() adds */
};

struct claims {
    struct list live, dormant;
    void *by_id;          /* a tsearch() tree of the live ones that have an id */
    void *by_name;        /* one of those that have a name */
    void *by_request;     /* and one of all */
    struct claim *recent; /* the live subscription that had the last message, or NULL */
};

void claims_init(struct claims *claims);
void claims_deinit(struct claims *claims);

/* Makes the claim for a finished @outgoing, or sets *@out to NULL if it needs none.
 * Returns 0 or -ENOMEM. */
int claims_add(struct claims *claims, const struct outgoing *outgoing, int64_t request,
               struct claim **out);
/* Frees @claim, in any state. Accepts NULL. */
void claims_remove(struct claims *claims, struct claim *claim);
struct claim *claims_find_request(const struct claims *claims, int64_t request);

/* Appends the request that makes or renews @claim, without a newline. */
void claim_write(const struct claim *claim, struct buffer *out);
/* Notes that @claim's request is queued. */
void claims_sent(struct claims *claims, struct claim *claim);
/* Notes that it was refused, and frees @claim. */
void claims_refuse(struct claims *claims, struct claim *claim);
/* Takes the good @reply to @claim's request, and may free @claim.
 * Returns 0, or -ENOMEM or -EBADMSG with nothing changed. */
int claims_grant(struct claims *claims, struct claim *claim, const struct mqd_event *reply);
/* Follows one of the daemon's events and sets its request. Returns whether to pass it on. */
bool claims_observe(struct claims *claims, struct mqd_event *event);

/* Whether @claim is a subscription or a monitor. */
bool claim_is_renewable(const struct claim *claim);
/* Makes a renewable @claim dormant. */
void claims_suspend(struct claims *claims, struct claim *claim);
/* Writes the members `op`, `looper` and the id of an event about @claim. */
void claim_describe(const struct claim *claim, struct buffer *out);
