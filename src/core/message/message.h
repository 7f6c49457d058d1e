/* A message's layout: one allocation, shared by all its takers.
 *
 *     header | expiry | at | key | what | tag | links | terms | key's text | tag's text | body
 *
 * Each part after the header is there only if its flag is set. life/lifecycle.h moves messages
 * about. */
#pragma once
#include <stdalign.h>

#include "base/index.h"
#include "base/text.h"
#include "core/message/timer.h"
#include "core/values.h"

struct pool;

/* In `flags`, beside those of its draft. MESSAGE_AT has a part too. */
enum message_part {
    MESSAGE_EXPIRY = 1 << 8,
    MESSAGE_KEY = 1 << 9,
    MESSAGE_WHAT = 1 << 10,
    MESSAGE_TAG = 1 << 11,
    MESSAGE_TERMS = 1 << 12,
    MESSAGE_LINKS = 1 << 13,
    MESSAGE_PARTS = MESSAGE_EXPIRY | MESSAGE_AT | MESSAGE_KEY | MESSAGE_WHAT | MESSAGE_TAG |
                    MESSAGE_LINKS | MESSAGE_TERMS,
};

enum message_state {
    MESSAGE_PENDING = 1 << 0,    /* not yet handed to any client */
    MESSAGE_UNFINISHED = 1 << 1, /* due and not finished: a barrier behind it is not reached */
    MESSAGE_EXPIRED = 1 << 2,    /* its ttl has run out, so a failed lease is not retried */
    MESSAGE_IN_HEAP = 1 << 3,    /* the queue's own business */
    MESSAGE_VALUE = 1 << 4,      /* it is its address's retained value */
    MESSAGE_TALLIED = 1 << 5,    /* these three are the business of life/tally.h */
    MESSAGE_TALLIED_LIVE = 1 << 6,
    MESSAGE_TALLIED_DEAD = 1 << 7,
};

/* The first three are the looper's own queues, which message_dequeue() counts on. */
enum place {
    PLACE_FUTURE,  /* in its looper's `future` */
    PLACE_WALL,    /* in its looper's `wall`: an `at` that still follows the wall clock */
    PLACE_DUE,     /* in its looper's `due`, until its turn comes */
    PLACE_WAITING, /* in its topic's `waiting`, until it has a ready taker */
    PLACE_OUT,     /* in no queue: it is kept by groups' copies, or as a retained value */
    PLACE_BLOCKED, /* due, and with the tally of its `after_tag` */
    PLACE_WILL,    /* in no queue, and not posted yet */
};

/* What a message gains after it is posted. Most never need any, so it is allocated apart. */
struct progress {
    struct list copies, waiters;
    uint32_t live_copies; /* those that are not dead */
    enum outcome outcome; /* so far */
    struct text detail;   /* for the waiters: the result if acked, the reason if purged */
    struct text body;     /* from `if_pending: update` */
    size_t bytes;         /* charged to the poster beside message_bytes() */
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
    uint8_t state;
    uint8_t place;
    alignas(8) char parts[];
};

struct expiry_part {
    alignas(8) struct timer timer;
};

struct at_part {
    alignas(8) int64_t wall_ns;
    uint64_t seq; /* the id, unless a step of the wall clock made it due */
};

/* A message's entry in the catalog. */
struct entry {
    alignas(8) uint32_t offset; /* from the start of the message */
    int32_t value;              /* the what, or the size of the key or tag */
    struct index_node node; /* last: after a bare header, its entry then lies in one cache line */
};

struct key_part {
    struct entry in_topic;
    struct looper_entry *in_looper; /* or NULL: see catalog_add_in_looper() */
    int64_t since_ns, limit_ns;     /* as in its draft */
};

/* For a message with one of LINKED_TERMS. */
struct links_part {
    alignas(8) struct message *message;
    struct list tie; /* to its client: see flow/estate.h */
    union {
        struct list queued;     /* while it is blocked, or waits to be retained */
        struct tree_node value; /* among its looper's values, or before that in a tally's `clear` */
    };
};

#define LINKED_TERMS (TERM_BIT(TERM_AFTER_TAG) | TERM_BIT(TERM_RETAIN) | TERM_BIT(TERM_ON_CLOSE))
#define REPEAT_TERMS (TERM_BIT(TERM_EVERY) | TERM_BIT(TERM_CRON))

/* A value for each term that it has, and then the texts among them. A text's value is its offset
 * in this part times 2^32, plus its size. */
struct terms_part {
    alignas(8) uint64_t given;
    uint64_t size;
    int64_t values[];
};

/* Room for a message that goes out as it is posted, and so is never allocated. */
struct transient {
    struct progress progress; /* for its body alone */
    alignas(8) char message[KIB];
};

/* What a message made from @draft counts for against the limits. */
size_t draft_bytes(const struct draft *draft);
/* Returns a message that is in no topic or queue, to be given to message_dealloc(); or NULL. */
struct message *message_alloc(struct pool *pool, const struct draft *draft);
void message_dealloc(struct pool *pool, struct message *message);
/* The same in @memory, with the draft's body borrowed; or NULL if the rest does not fit. */
struct message *message_transient(struct transient *memory, const struct draft *draft);
/* The inverse of message_alloc(), but for `to` and `body`. The spans point into @message. */
void message_unpack(const struct message *message, struct draft *draft);

/* What it counts for against its looper's max_bytes. */
size_t message_bytes(const struct message *message);
/* Empty if it has none. */
struct span message_body(const struct message *message);
/* The value of a term that it has. */
union value message_value(const struct message *message, enum term term);
uint64_t message_hash(const struct hash_node *node);

/* The size of the parts of fixed size but `at`, for each set of flags from MESSAGE_EXPIRY up. */
extern const uint16_t part_sizes[64];

/* Where @part starts in a message with @flags. */
static inline size_t part_offset(unsigned flags, unsigned part)
{
    const unsigned before = part == MESSAGE_EXPIRY  ? 0
                            : part == MESSAGE_AT    ? MESSAGE_EXPIRY
                            : part == MESSAGE_TERMS ? MESSAGE_PARTS
                                                    : MESSAGE_PARTS & (part - 1);

    return part_sizes[(flags & before) / MESSAGE_EXPIRY] +
           (flags & before & MESSAGE_AT ? sizeof(struct at_part) : 0);
}

/* The part that the flag @part stands for, which @message must have. */
static inline void *message_part(const struct message *message, unsigned part)
{
    return (char *)message->parts + part_offset(message->flags, part);
}

static inline struct at_part *message_at(const struct message *message)
{
    return message_part(message, MESSAGE_AT);
}

static inline struct timer *message_expiry_timer(const struct message *message)
{
    return &((struct expiry_part *)message_part(message, MESSAGE_EXPIRY))->timer;
}

static inline struct links_part *message_links(const struct message *message)
{
    return message_part(message, MESSAGE_LINKS);
}

/* The message whose link @member is the first on @list, or NULL. */
#define FIRST_LINKED(list, member) links_message(LIST_FIRST(list, struct links_part, member))

static inline struct message *links_message(const struct links_part *links)
{
    return links ? links->message : NULL;
}

static inline struct message *entry_message(const struct index_node *node)
{
    const struct entry *entry = CONTAINER_OF(node, const struct entry, node);
    return (void *)((char *)entry - entry->offset);
}

/* 0 if it has no such part. */
static inline int32_t entry_value(const struct message *message, enum message_part part)
{
    return message->flags & part ? ((const struct entry *)message_part(message, part))->value : 0;
}

/* @terms has a TERM_BIT() for each. */
static inline bool message_has_any(const struct message *message, uint64_t terms)
{
    return message->flags & MESSAGE_TERMS &&
           ((const struct terms_part *)message_part(message, MESSAGE_TERMS))->given & terms;
}

static inline bool message_has(const struct message *message, enum term term)
{
    return message_has_any(message, TERM_BIT(term));
}

static inline bool message_repeats(const struct message *message)
{
    return message_has_any(message, REPEAT_TERMS);
}

/* Empty if it does not have it. */
static inline struct span message_text(const struct message *message, enum term term)
{
    return message_has(message, term) ? message_value(message, term).text : (struct span){ 0 };
}

/* 0 if it does not have it. */
static inline int64_t message_term(const struct message *message, enum term term)
{
    return message_has(message, term) ? message_value(message, term).number : 0;
}

static inline int32_t message_what(const struct message *message)
{
    return entry_value(message, MESSAGE_WHAT);
}

static inline struct span message_key(const struct message *message)
{
    const struct terms_part *terms = message_part(message, MESSAGE_TERMS);
    return (struct span){ (const char *)terms + (message->flags & MESSAGE_TERMS ? terms->size : 0),
                          (size_t)entry_value(message, MESSAGE_KEY) };
}

static inline struct span message_tag(const struct message *message)
{
    return (struct span){ span_end(message_key(message)),
                          (size_t)entry_value(message, MESSAGE_TAG) };
}

static inline bool message_has_copies(const struct message *message)
{
    return message->progress && !list_is_empty(&message->progress->copies);
}

/* Whether it is kept only by dead copies, or as a value or a will. */
static inline bool message_is_finished(const struct message *message)
{
    return (message->place == PLACE_OUT || message->place == PLACE_WILL) &&
           !(message->state & MESSAGE_UNFINISHED);
}

/* Whether its looper has seen that it is due, so that its rank and its expiry are fixed. */
static inline bool message_fell_due(const struct message *message)
{
    return message->place != PLACE_FUTURE && message->place != PLACE_WALL &&
           message->place != PLACE_WILL;
}

/* Its place in its looper's order: `front` messages first, the latest of them first. */
static inline struct rank message_rank(const struct message *message)
{
    if (!(message->flags & (MESSAGE_FRONT | MESSAGE_AT)))
        return (struct rank){ message->due_ns, message->id };
    if (message->flags & MESSAGE_FRONT)
        return (struct rank){ INT64_MIN, ~message->id };
    return (struct rank){ message->due_ns, message_at(message)->seq };
}

/* Either may be NULL. */
static inline struct message *message_earlier(struct message *a, struct message *b)
{
    return !a || (b && rank_before(message_rank(b), message_rank(a))) ? b : a;
}
