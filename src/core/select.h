/* Finds a looper's messages by pattern and selectors, and acts on each. A selection runs in
 * slices, between which anything may happen; it sees the messages that were there when it began,
 * and SELECT_HAS newer ones too. */
#pragma once
#include "core/looper.h"
#include "core/trie.h"

struct shortlist;

enum select_action {
    SELECT_HAS,    /* count: 1 if one could be removed */
    SELECT_REMOVE, /* count: messages; leased: copies that will not be retried */
    SELECT_TRIM,   /* drops, for a safe quit, those that are not yet due; count: messages */
    SELECT_RETRY,  /* count: dead copies */
    SELECT_PURGE,  /* count: dead copies */
    SELECT_DEAD,   /* offers the dead copies to `copies` */
    SELECT_DUMP,   /* offers the queued messages to `messages`, and the live copies to `copies` */
};

/* Zero or empty matches anything. */
struct selector {
    struct span pattern; /* required, and written out */
    uint64_t id;
    bool has_what, has_uid;
    int32_t what;
    uint32_t uid;
    struct span tag, key, group;
};

struct selection {
    /* Set by the caller. The selector's text must last as long as the selection. */
    struct selector selector;
    enum select_action action;
    struct shortlist *messages, *copies;

    uint64_t count, leased;
    bool durable; /* it has ended a durable message, or a copy of one */

    struct looper *looper; /* NULL once it is over, which the looper's exit also brings about */
    struct list by_looper;
    bool queued; /* it has yet to begin */
    struct rank horizon;
    enum select_chain {
        CHAIN_SINGLE,
        CHAIN_TOPIC,
        CHAIN_WHAT_ZERO,
        CHAIN_WHAT,
        CHAIN_TAG,
        CHAIN_KEY,
        CHAIN_KEY_IN_LOOPER,
    } chain;              /* how one message leads to the next */
    struct message *next; /* on that chain */
    struct node *node;    /* held while there are more topics to walk */
    bool indexing;        /* it walks the whole looper, to complete the index of keys */
    struct trie_pattern walk;
};

/* One that keeps messages from going out, and may take long, waits until the looper has had as much
 * time as the last such selection took from it. */
void selection_start(struct selection *selection, struct looper *looper);
/* Does about @budget of work. Returns whether it is over. */
bool selection_run(struct selection *selection, uint64_t budget);
/* Ends it where it is. Harmless on one that is over. */
void selection_stop(struct selection *selection);

/* @message is about to be freed. */
void selections_skip(struct looper *looper, const struct message *message);
/* @message is about to move in the row of its key. */
void selections_skip_key(struct looper *looper, const struct message *message);
void selections_cancel(struct looper *looper);
