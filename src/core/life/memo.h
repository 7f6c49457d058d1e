/* What `unique` remembers of a message. Its memo is made as it is accepted, so that finishing it
 * needs no memory, and holds no topic, so that it is small. */
#pragma once
#include "core/routing/position.h"

struct memo {
    /* By its address and key. Most keys have one memo, which `by_key` finds; so one that came first
     * with its key is not in that table, and points at itself here. */
    struct hash_node by_name;
    struct index_node by_key; /* its key alone */
    /* Ranked by its expiry and its message's id, and linked once it is finished. */
    struct tree_node by_expiry;
    int64_t when_wall_ns; /* of a finished message */
    uint32_t hash, uid;
    uint16_t key_size : 11, outcome : 4, durable : 1;
    uint8_t address_size;
    char text[];
};

/* Makes and charges one for a message with @draft that was accepted at @since_ns. It is for
 * memo_link() or memo_abandon(). Returns NULL if there is no memory. */
struct memo *memo_new(struct looper *looper, const struct draft *draft, int64_t since_ns);
/* Any other with its address, key and user is forgotten. */
void memo_link(struct looper *looper, struct memo *memo, uint64_t message_id);
void memo_abandon(struct looper *looper, struct memo *memo);
/* Takes back what memo_draft() gave. Returns 0 or -ENOMEM. */
int memo_restore(struct looper *looper, const struct draft *draft);

/* Returns the one that holds for a post with @draft, or NULL. */
struct memo *memo_find(struct looper *looper, const struct draft *draft);
void memo_forget(struct looper *looper, struct memo *memo);
/* Forgets the finished ones that @selector, which has a key, names. Returns whether any was
 * durable. */
bool memos_forget(struct looper *looper, const struct selector *selector);

/* These follow a message with `unique`, and do nothing if it has been forgotten. */
void memo_finish(const struct message *message, enum outcome outcome);
void memo_reopen(const struct message *message);
void memo_forget_message(const struct message *message);

uint64_t memo_hash(const struct hash_node *node);

static inline uint64_t memo_message_id(const struct memo *memo)
{
    return memo->by_expiry.rank.seq;
}

static inline bool memo_is_finished(const struct looper *looper, const struct memo *memo)
{
    return tree_contains(&looper->memos.by_expiry, &memo->by_expiry);
}
