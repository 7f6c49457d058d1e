/* The messages of one address. A topic exists while it has any, and for a while after. */
#pragma once
#include "core/looper/looper.h"

struct topic {
    struct hash_entry by_address;
    struct looper *looper;
    struct node *node;
    /* Those with a `what` first, so that the rest can be found without them. */
    struct list messages;
    size_t refs;           /* one for each message */
    struct account *payer; /* of the message that found it empty */
    size_t bytes;
    struct message *value; /* retained, or NULL */
    struct queue waiting;
    struct list tickets;   /* see waiting.h */
    uint64_t walks_known;  /* broker.forest.walks, when it began to wait */
    struct list by_looper; /* in its looper's `topics`, `waiting_topics` or `idle_topics` */
    struct list idle;
    /* If at most one route matched it when its looper's routing had so many `changes`, that one. */
    struct route *sole_route;
    uint64_t routing_known;
    bool plain; /* its address is ASCII, with no quote or backslash */
    uint8_t address_size;
    char address[];
};

/* Gives the caller a reference to the topic of @address: @known, if that has been found already,
 * or else one that is found or made. Returns NULL if there is no memory. */
struct topic *topic_obtain(struct looper *looper, struct span address, struct topic *known,
                           struct account *payer);
void topic_release(struct topic *topic);
/* Goes through the messages of @looper, by topic. Takes NULL for the first, and gives it at the
 * end. */
struct message *topics_next_message(const struct looper *looper, const struct message *previous);
/* Frees the topics that have been empty for longest, until the rest take at most @kept_bytes. */
void topics_free_idle(struct broker *broker, size_t kept_bytes);
/* Frees a topic that has no references. */
void topic_free(struct topic *topic);

static inline struct span topic_address(const struct topic *topic)
{
    return (struct span){ topic->address, topic->address_size };
}

static inline bool pattern_has_wildcard(struct span pattern)
{
    return memchr(pattern.data, '*', pattern.size);
}
