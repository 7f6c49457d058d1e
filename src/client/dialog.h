/* The conversation with the daemon: pairs replies with requests, and turns the loss of a connection
 * into events. It works on the channel's queues and makes no I/O of its own.
 *
 * Replies come in order, so requests carry no `id`, with two exceptions: a quiet one has its
 * number, which a refusal echoes, and a renewal has 0. */
#pragma once
#include "client/channel.h"
#include "client/claims.h"
#include "proto/encode.h"

enum dialog_state {
    DIALOG_ONLINE,
    DIALOG_FAILING, /* lost; making up the replies that are owed, then MQD_DISCONNECTED */
    DIALOG_ENDING,  /* reporting the claims that ended */
    DIALOG_OFFLINE,
    DIALOG_RESUMING, /* connected again; MQD_RECONNECTED is owed */
};

struct dialog {
    enum dialog_state state;
    bool renews;
    struct buffer pending; /* a record for each reply that is sure to come */
    struct claims claims;
    int64_t last_request;
    struct numeral last_id; /* of a quiet request */
    int64_t confirmed;      /* the fate of every request up to this one has been told */
    uint64_t generation;    /* how many MQD_DISCONNECTED there have been */
    char cause[256];        /* why the connection was lost, or is about to be */
};

void dialog_init(struct dialog *dialog, bool renews);
void dialog_deinit(struct dialog *dialog);

/* Queues a finished @outgoing. Returns its number, or -ENOMEM or -EMFILE with nothing changed. */
int64_t dialog_submit(struct dialog *dialog, struct channel *channel,
                      const struct outgoing *outgoing, bool quiet);
/* Queues the renewal of each dormant claim. Returns 0 or -ENOMEM. */
int dialog_renew(struct dialog *dialog, struct channel *channel);

/* Puts the next reply or event into @event. Returns 1, -ENOMEM with nothing lost, or 0 if it needs
 * input or is offline. It leaves DIALOG_ONLINE when the input has ended or makes no sense. */
int dialog_step(struct dialog *dialog, struct channel *channel, struct mqd_event *event);
