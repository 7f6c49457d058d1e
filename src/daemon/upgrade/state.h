/* All of the daemon's state, as core/handover.h describes things. */
#pragma once
#include "core/handover.h"
#include "daemon/wire/wire.h"

/* What is handed over beside the wire, or is needed for that. */
struct state {
    struct wire *wire;
    const struct persist_setup *store; /* for a reader */
    const char *state_dir;             /* for a reader */
    int listener_fd;
    struct conn *asker; /* whose `upgrade` the new program answers */
};

/* Whether no request is in progress but those that can be handed over. */
bool state_is_settled(const struct state *state);
/* A reader's wire is as at the start, with no store or configuration applied. */
void hand_state(struct handover *h, struct state *state);
