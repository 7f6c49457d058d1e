/* The messages of one address. A topic exists while it has any, and for a while after. */
#pragma once
#include "core/queue.h"

struct account;
struct broker;
struct looper;

struct topic {
    struct hash_entry by_address;
    struct looper *looper;
    struct node *node;
    struct list
        messages; /* those with a `what` first, so that the rest can be found without them */
    size_t refs;  /* one for each message */
    struct account *payer; /* of the message that found it empty */
    size_t bytes;
    struct queue waiting;
    struct list tickets;   /* see waiting.h */
    uint64_t walks_known;  /* broker.walks, when it began to wait */
    struct list by_looper; /* in its looper's `topics`, `waiting_topics` or `idle_topics` */
    struct list idle;
    bool plain; /* its address is ASCII, with no quote or backslash */
    uint8_t address_size;
    char address[];
};

/* @address may be any text. */
struct topic *topic_find(struct broker *broker, struct span address);
/* Finds or makes a topic and gives the caller a reference. Returns NULL if there is no memory. */
struct topic *topic_obtain(struct looper *looper, struct span address, struct account *payer);
void topic_release(struct topic *topic);
/* Frees the topics that have been empty for longest, until the rest take at most @kept_bytes. */
void topics_free_idle(struct broker *broker, size_t kept_bytes);
/* Frees a topic that has no references. */
void topic_free(struct topic *topic);

static inline struct span topic_address(const struct topic *topic)
{
    return (struct span){ topic->address, topic->address_size };
}
