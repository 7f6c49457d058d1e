/* A message's layout: one allocation, shared by all its takers.
 *
 *     header | terms | at | key | what | tag | key's text | tag's text | body
 *
 * Each part after the header is there only if its flag is set. lifecycle.h moves messages about. */
#pragma once
#include <stdalign.h>

#include "base/index.h"
#include "core/timer.h"

#define TAG_MAX 255
#define KEY_MAX 1024

struct pool;
struct progress;
struct topic;
struct transient;

enum message_flag {
    MESSAGE_TERMS = 1 << 0,
    MESSAGE_AT = 1 << 1,
    MESSAGE_KEY = 1 << 2,
    MESSAGE_WHAT = 1 << 3,
    MESSAGE_TAG = 1 << 4,

    MESSAGE_ASYNC = 1 << 5,
    MESSAGE_FRONT = 1 << 6,
    MESSAGE_VOLATILE = 1 << 7,
    MESSAGE_DURABLE = 1 << 8,

    MESSAGE_PENDING = 1 << 9,     /* not yet handed to any client */
    MESSAGE_UNFINISHED = 1 << 10, /* due and not finished: a barrier behind it is not reached */
    MESSAGE_EXPIRED = 1 << 11,    /* its ttl has run out, so a failed lease is not retried */
    MESSAGE_IN_HEAP = 1 << 12,    /* the queue's own business */
    MESSAGE_REMOVED = 1 << 13,    /* a request has removed or purged it, or a copy of it */
    MESSAGE_CARRIED = 1 << 14,    /* an `at` that stands for a delay of an earlier boot */
};

enum place {
    PLACE_FUTURE,  /* in its looper's `future` */
    PLACE_WALL,    /* in its looper's `wall`: an `at` that still follows the wall clock */
    PLACE_DUE,     /* in its looper's `due`, until its turn comes */
    PLACE_WAITING, /* in its topic's `waiting`, until it has a ready taker */
    PLACE_OUT,     /* in no queue: only groups' copies keep it */
};

struct message {
    uint64_t id;
    struct hash_node by_id;
    int64_t due_ns; /* in PLACE_WALL this is on the wall clock */
    struct topic *topic;
    struct list by_topic;
    struct progress *progress; /* or NULL */
    uint32_t slot;             /* in its queue */
    uint32_t uid;
    uint32_t body_size; /* as posted; message_body() gives the present one */
    uint16_t flags;
    uint8_t place;
    uint8_t tag_size;
    alignas(8) char parts[];
};

/* What few messages have. 0 means none. */
struct terms {
    int64_t ttl_ns, every_ns;
    uint64_t missed; /* of a repeat */
    uint64_t watch_id, watch_seq;
    unsigned watch_events;
};

struct terms_part {
    alignas(8) struct timer expiry;
    struct terms terms;
};

struct at_part {
    alignas(8) int64_t wall_ns;
    uint64_t seq; /* the id, unless a step of the wall clock made it due */
};

/* A message's entry in the broker's index of labels. */
struct label {
    alignas(8) uint32_t offset; /* from the start of the message */
    int32_t value;              /* the what, or the size of the key */
    struct index_node node; /* last: after a bare header, its entry then lies in one cache line */
};

struct key_part {
    struct label in_topic;
    struct looper_label *in_looper; /* or NULL: see label_link_in_looper() */
    int64_t since_ns;               /* the first post of the series */
    int64_t limit_ns;               /* from `max_delay`, or NS_NEVER */
};

/* All that a message is made from. */
struct draft {
    uint64_t id;
    struct span to, body, tag, key; /* all but `to` may be empty */
    int32_t what;
    uint32_t uid;
    unsigned flags; /* MESSAGE_AT, _ASYNC, _FRONT, _VOLATILE and _DURABLE */
    int64_t due_ns; /* with MESSAGE_AT on the wall clock */
    int64_t since_ns, limit_ns;
    struct terms terms;
};

/* What a message made from @draft counts for against the limits. */
size_t draft_bytes(const struct draft *draft);
/* Returns a message that is in no topic or queue, to be given to message_dealloc(); or NULL. */
struct message *message_alloc(struct pool *pool, const struct draft *draft);
void message_dealloc(struct pool *pool, struct message *message);
/* The same in memory of the caller's, which the message does not outlive. It borrows the draft's
 * body. */
struct message *message_transient(struct transient *memory, const struct draft *draft);
/* The inverse of message_alloc(), with the present body. The spans point into @message. */
struct draft message_draft(const struct message *message);
/* What it counts for against its looper's max_bytes. */
size_t message_bytes(const struct message *message);
/* Empty if it has none. */
struct span message_body(const struct message *message);
uint64_t message_hash(const struct hash_node *node);

/* The size of the parts that stand before @part in a message with @flags. */
static inline size_t parts_before(unsigned flags, unsigned part)
{
    flags &= part - 1;
    if (!flags)
        return 0;
    return (flags & MESSAGE_TERMS ? sizeof(struct terms_part) : 0) +
           (flags & MESSAGE_AT ? sizeof(struct at_part) : 0) +
           (flags & MESSAGE_KEY ? sizeof(struct key_part) : 0) +
           (flags & MESSAGE_WHAT ? sizeof(struct label) : 0) +
           (flags & MESSAGE_TAG ? sizeof(struct label) : 0);
}

/* The part that the flag @part stands for, which @message must have. */
static inline void *message_part(const struct message *message, enum message_flag part)
{
    return (char *)message->parts + parts_before(message->flags, part);
}

static inline struct message *label_message(const struct index_node *node)
{
    const struct label *label = CONTAINER_OF(node, const struct label, node);
    return (void *)((char *)label - label->offset);
}

static inline const struct terms *message_terms(const struct message *message)
{
    static const struct terms none;
    const struct terms_part *part = message_part(message, MESSAGE_TERMS);
    return message->flags & MESSAGE_TERMS ? &part->terms : &none;
}

static inline int32_t message_what(const struct message *message)
{
    const struct label *label = message_part(message, MESSAGE_WHAT);
    return message->flags & MESSAGE_WHAT ? label->value : 0;
}

static inline struct span message_key(const struct message *message)
{
    const struct key_part *part = message_part(message, MESSAGE_KEY);
    return (struct span){ message->parts + parts_before(message->flags, MESSAGE_TAG << 1),
                          message->flags & MESSAGE_KEY ? (size_t)part->in_topic.value : 0 };
}

static inline struct span message_tag(const struct message *message)
{
    struct span key = message_key(message);
    return (struct span){ span_end(key), message->tag_size };
}

/* Its place in its looper's order: `front` messages first, the latest of them first. */
static inline struct rank message_rank(const struct message *message)
{
    if (!(message->flags & (MESSAGE_FRONT | MESSAGE_AT)))
        return (struct rank){ message->due_ns, message->id };
    if (message->flags & MESSAGE_FRONT)
        return (struct rank){ INT64_MIN, ~message->id };
    const struct at_part *at = message_part(message, MESSAGE_AT);
    return (struct rank){ message->due_ns, at->seq };
}

/* Either may be NULL. */
static inline struct message *message_earlier(struct message *a, struct message *b)
{
    return !a || (b && rank_before(message_rank(b), message_rank(a))) ? b : a;
}
