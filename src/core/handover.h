/* The state that one program hands to the next in an upgrade.
 *
 * One function describes each thing, for writing and for reading alike: every call below takes a
 * value and returns it, as it was given or as it has been read. So a reader passes blanks, and
 * makes the thing once it has what that takes. After an error all calls do nothing, and lists are
 * empty.
 *
 * Every later release reads what this one writes. So names, the order of calls and the values of
 * enums are fixed; what is new raises HANDOVER_VERSION, and is described only if `version` has it.
 */
#pragma once
#include "base/buffer.h"
#include "base/hash.h"
#include "base/text.h"
#include "core/values.h"

#define HANDOVER_VERSION 1

/* Stands beside the description of a struct, so that no member is added without a look at that. If
 * it fails, describe the member, or be sure that a reader works it out anew; then correct @bytes.
 * One kind of machine is enough for this. */
#if defined(__x86_64__) && defined(__LP64__)
#define DESCRIBED(size, bytes) _Static_assert((size) == (bytes), "is all of it handed over?")
#else
#define DESCRIBED(size, bytes) _Static_assert((size) > 0, "")
#endif

struct handover;

/* Where it all goes: a document of named values, and beside it a stream of records. */
struct handover_medium {
    /* The document leaves out a number that is @usual, and a text that is absent. */
    int64_t (*number)(struct handover *h, const char *name, int64_t value, int64_t usual);
    /* One that is @raw goes into the stream. It is valid until the next call of `next`. */
    struct span (*text)(struct handover *h, const char *name, struct span text, bool raw);
    /* Starts a list. One that may have millions of items is @raw, with all that is in them. */
    void (*open)(struct handover *h, const char *name, bool raw);
    /* Starts its next item, or ends it; a writer says which by @more. Returns false at the end. */
    bool (*next)(struct handover *h, bool more);
    /* Only in a raw list. Its texts last as others do. */
    void (*draft)(struct handover *h, struct draft *draft);
    /* It stays open in the new program. -1 is none. */
    int (*descriptor)(struct handover *h, const char *name, int fd);
};

struct handover {
    const struct handover_medium *medium;
    struct broker *broker;
    bool reading;
    unsigned version;
    int error;           /* the first; -EINVAL if what was read makes no sense */
    const char *culprit; /* the name that was last handed over before that */
    struct hash refs;
    struct buffer all_refs;
};

void handover_init(struct handover *h, const struct handover_medium *medium, bool reading);
void handover_deinit(struct handover *h);

/* Notes @r if it is the first error. Returns whether there has been none. */
static inline bool handover_try(struct handover *h, int r)
{
    if (r < 0 && !h->error)
        h->error = r;
    return !h->error;
}

static inline bool handover_expect(struct handover *h, bool condition)
{
    return handover_try(h, condition ? 0 : -EINVAL);
}

/* Returns whether @item has been made. */
static inline bool handover_made(struct handover *h, const void *item)
{
    return handover_try(h, item ? 0 : -ENOMEM) && item;
}

/* Hands over an integer, a flag or an enum in place. */
#define HAND(h, name, place) HAND_USUALLY(h, name, place, 0)
#define HAND_USUALLY(h, name, place, usual) \
    ((place) = (__typeof__((place) + 0))(h)->medium->number(h, name, (int64_t)(place), usual))

static inline struct span hand_text(struct handover *h, const char *name, struct span text)
{
    return h->medium->text(h, name, text, false);
}

static inline struct span hand_bytes(struct handover *h, const char *name, struct span bytes)
{
    return h->medium->text(h, name, bytes, true);
}

static inline int hand_descriptor(struct handover *h, const char *name, int fd)
{
    return h->medium->descriptor(h, name, fd);
}

/* These work in place. The first two fill what is empty, and the others have room for @size. */
void hand_buffer(struct handover *h, const char *name, struct buffer *buffer);
void hand_owned(struct handover *h, const char *name, struct text *text);
void hand_array(struct handover *h, const char *name, void *array, size_t size);
void hand_string(struct handover *h, const char *name, char *string, size_t size);

/* Runs its body for each item of a list. For a writer @item starts at @first and goes on to @then,
 * until it is 0; for a reader it is 0 each time. Only an error may break out of it. */
/* NOLINTBEGIN(bugprone-macro-parentheses): @type and @item are part of a declaration */
#define HAND_EACH(h, name, raw, type, item, first, then)                            \
    for (type item = ((h)->medium->open(h, name, raw), (h)->reading ? 0 : (first)); \
         (h)->medium->next(h, item); item = (h)->reading || !(item) ? 0 : (then))
#define HAND_LIST(h, name, raw, item, head, type, member)                 \
    HAND_EACH(h, name, raw, type *, item, LIST_FIRST(head, type, member), \
              LIST_ITEM(item->member.next, head, type, member))
/* A list of one, if a writer's @condition holds; or else of none. */
#define HAND_IF(h, name, condition) HAND_EACH(h, name, false, bool, once, !!(condition), false)
/* For a buffer that is an array of @type. A reader's @item has just been appended, as zeroes. */
#define HAND_ITEMS(h, name, raw, type, item, buffer)           \
    for (type *item = ((h)->medium->open(h, name, raw), NULL); \
         (item = handover_next_item(h, buffer, item, sizeof(type)));)
/* NOLINTEND(bugprone-macro-parentheses) */

void *handover_next_item(struct handover *h, struct buffer *buffer, void *previous, size_t size);

/* What can be referred to. These values are not handed over. */
enum ref_kind {
    REF_CLIENT,
    REF_REMNANT,
    REF_LOOPER,
    REF_HANDLE,
    REF_COPY,
};

/* Gives @item, which a reader has made by now, a number by which hand_ref() finds it later. */
void hand_identity(struct handover *h, enum ref_kind kind, void *item);
/* Returns NULL for NULL, and for an item that has no identity yet. */
void *hand_ref(struct handover *h, const char *name, enum ref_kind kind, void *item);

/* Finishes the work that is done in slices, none of which is handed over. No selection may exist.
 * Returns 0 or -ENOMEM. */
int broker_finish_chores(struct broker *broker);
/* Hands over all of h->broker, which for a reader is new. Its clients have their identities. */
void hand_broker(struct handover *h);
/* What is left of each client after that. */
void hand_client(struct handover *h, struct client *client);
/* Hands over what message_snapshot() made. A reader's is appended to @out. */
void hand_snapshot(struct handover *h, const void *snapshot, struct buffer *out);
