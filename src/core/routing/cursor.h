/* A walk over those of a looper's messages that a selector picks, by the shortest way that the
 * catalog and the trie offer. Anything may happen between two of its steps. */
#pragma once
#include "core/routing/topic.h"

struct cursor {
    /* Set by the caller. The selector's text must last as long as the cursor. */
    struct selector selector;
    bool freezes;      /* nothing is to go out of the looper meanwhile */
    bool may_queue;    /* see cursor_start() */
    bool sees_newer;   /* than its horizon */
    bool seeks_values; /* it had better come to one twice than not at all */

    struct looper *looper; /* NULL once it has stopped, which the looper's exit also brings about */
    struct list by_looper;
    bool queued; /* it has yet to begin */
    struct rank horizon;
    enum cursor_chain {
        CHAIN_SINGLE,
        CHAIN_TOPIC,
        CHAIN_WHAT_ZERO,
        CHAIN_WHAT,
        CHAIN_TAG,
        CHAIN_KEY,
        CHAIN_KEY_IN_LOOPER,
    } chain;                /* how one message leads to the next */
    struct message *next;   /* on that chain */
    struct message *passed; /* a value that has moved in the row of its key, and comes first */
    struct node *node;      /* held while there are more topics to walk */
    bool indexing;          /* it walks the whole looper, to complete the index of keys */
    struct trie_pattern walk;
};

/* One that `may_queue`, and may take long, first waits until the looper has had as much time as the
 * last such walk took from it. So a stream of them does not keep messages from going out. */
void cursor_start(struct cursor *cursor, struct looper *looper);
/* Returns false while it is queued. */
bool cursor_begin(struct cursor *cursor);
/* Takes one step, and returns the message that it has come to if that is selected; or NULL. */
struct message *cursor_step(struct cursor *cursor);
/* Harmless on one that has stopped. */
void cursor_stop(struct cursor *cursor);

static inline bool cursor_is_at_end(const struct cursor *cursor)
{
    return !cursor->next && !cursor->passed && !cursor->node;
}

/* @message is about to be freed, or else only to move in the row of its key. */
void cursors_skip(struct looper *looper, const struct message *message, bool freed);
/* @message has taken the place of @old on every chain. */
void cursors_swap(struct looper *looper, const struct message *old, struct message *message);

/* It leaves the selector's `id` and `group` aside, and its pattern unless @any_topic. */
bool selector_matches(const struct selector *selector, const struct message *message,
                      bool any_topic);
