#include "core/message/message.h"

#include "base/pool.h"

#define PART(set, flag, type) ((set)*MESSAGE_EXPIRY & (flag) ? sizeof(struct type) : 0)
#define SIZES_1(set)                                                            \
    PART(set, MESSAGE_EXPIRY, expiry_part) + PART(set, MESSAGE_KEY, key_part) + \
        PART(set, MESSAGE_WHAT, entry) + PART(set, MESSAGE_TAG, entry) +        \
        PART(set, MESSAGE_LINKS, links_part)
#define SIZES_4(set) SIZES_1(set), SIZES_1((set) + 1), SIZES_1((set) + 2), SIZES_1((set) + 3)
#define SIZES_16(set) SIZES_4(set), SIZES_4((set) + 4), SIZES_4((set) + 8), SIZES_4((set) + 12)

const uint16_t part_sizes[64] = { SIZES_16(0), SIZES_16(16), SIZES_16(32), SIZES_16(48) };

/* A message's share of a queue and of the table of ids; and a key's, of the catalog. */
static size_t slots_size(unsigned flags)
{
    return flags & MESSAGE_KEY ? 64 : 32;
}

static unsigned draft_flags(const struct draft *draft)
{
    if (LIKELY(!draft->terms.given && !draft->key.size && !draft->what && !draft->tag.size))
        return draft->flags;
    return draft->flags | (draft->terms.given ? MESSAGE_TERMS : 0) |
           (draft->terms.given & LINKED_TERMS ? MESSAGE_LINKS : 0) |
           (terms_have(&draft->terms, TERM_TTL) ? MESSAGE_EXPIRY : 0) |
           (draft->key.size ? MESSAGE_KEY : 0) | (draft->what ? MESSAGE_WHAT : 0) |
           (draft->tag.size ? MESSAGE_TAG : 0);
}

static NOINLINE size_t terms_size(const struct terms *terms)
{
    size_t size = sizeof(struct terms_part);

    for (uint64_t rest = terms->given; rest;) {
        const unsigned term = rows_take(&rest);
        size += sizeof(int64_t) +
                (field_is_text(&term_fields.rows[term]) ? terms->of[term].text.size : 0);
    }
    return size;
}

/* All but the body. */
static size_t head_size(const struct draft *draft)
{
    return sizeof(struct message) + part_offset(draft_flags(draft), MESSAGE_TERMS) +
           (draft->terms.given ? terms_size(&draft->terms) : 0) + draft->key.size + draft->tag.size;
}

size_t draft_bytes(const struct draft *draft)
{
    return head_size(draft) + draft->body.size + slots_size(draft_flags(draft));
}

static NOINLINE void pack_terms(struct terms_part *part, const struct terms *terms)
{
    int64_t *value = part->values;
    char *text = (char *)(value + __builtin_popcountll(terms->given));

    part->given = terms->given;
    for (uint64_t rest = terms->given; rest; value++) {
        const unsigned term = rows_take(&rest);
        if (field_is_text(&term_fields.rows[term])) {
            *value = (int64_t)(text - (char *)part) << 32 | (int64_t)terms->of[term].text.size;
            text = span_copy(text, terms->of[term].text);
        } else {
            *value = terms->of[term].number;
        }
    }
    part->size = (uint64_t)(text - (char *)part);
}

union value message_value(const struct message *message, enum term term)
{
    const struct terms_part *part = message_part(message, MESSAGE_TERMS);
    const int64_t *value = part->values;

    for (uint64_t before = part->given & (TERM_BIT(term) - 1); before; before &= before - 1)
        value++;
    if (!field_is_text(&term_fields.rows[term]))
        return (union value){ .number = *value };
    return (union value){ .text = { (const char *)part + (*value >> 32), (uint32_t)*value } };
}

static void init_entry(struct message *message, enum message_part part, int32_t value)
{
    struct entry *entry = message_part(message, part);

    if (message->flags & part)
        *entry =
            (struct entry){ .offset = (uint32_t)((char *)entry - (char *)message), .value = value };
}

static void init_parts(struct message *message, const struct draft *draft)
{
    if (message->flags & MESSAGE_EXPIRY)
        *message_expiry_timer(message) = (struct timer){ 0 };
    if (message->flags & MESSAGE_AT)
        *message_at(message) = (struct at_part){ .wall_ns = draft->due_ns, .seq = draft->id };
    if (message->flags & MESSAGE_KEY) {
        struct key_part *part = message_part(message, MESSAGE_KEY);
        part->in_looper = NULL;
        part->since_ns = draft->since_ns;
        part->limit_ns = draft->limit_ns;
    }
    init_entry(message, MESSAGE_KEY, (int32_t)draft->key.size);
    init_entry(message, MESSAGE_WHAT, draft->what);
    init_entry(message, MESSAGE_TAG, (int32_t)draft->tag.size);
    if (message->flags & MESSAGE_LINKS) {
        *message_links(message) = (struct links_part){ .message = message };
        list_init(&message_links(message)->tie);
    }
    if (message->flags & MESSAGE_TERMS)
        pack_terms(message_part(message, MESSAGE_TERMS), &draft->terms);
}

/* Returns where its body goes. */
static char *init(struct message *message, const struct draft *draft)
{
    /* Its links are set as it is linked, and clearing them all first costs more than the rest. */
    message->id = draft->id;
    message->due_ns = draft->due_ns;
    message->topic = NULL;
    message->progress = NULL;
    message->uid = draft->uid;
    message->body_size = 0;
    message->flags = (uint16_t)draft_flags(draft);
    message->state = 0;
    message->place = PLACE_OUT;
    if (!(message->flags & MESSAGE_PARTS))
        return message->parts;
    init_parts(message, draft);
    return span_copy(span_copy((char *)message_key(message).data, draft->key), draft->tag);
}

struct message *message_alloc(struct pool *pool, const struct draft *draft)
{
    struct message *message = pool_alloc(pool, head_size(draft) + draft->body.size);

    if (message) {
        span_copy(init(message, draft), draft->body);
        message->body_size = (uint32_t)draft->body.size;
    }
    return message;
}

struct message *message_transient(struct transient *memory, const struct draft *draft)
{
    struct message *message = (void *)memory->message;

    if (head_size(draft) > sizeof(memory->message))
        return NULL;
    init(message, draft);
    list_init(&memory->progress.copies);
    memory->progress.body = (struct text){ (char *)draft->body.data, draft->body.size };
    message->progress = &memory->progress;
    return message;
}

static struct span posted_body(const struct message *message)
{
    return (struct span){ message->flags & MESSAGE_PARTS ? span_end(message_tag(message))
                                                         : message->parts,
                          message->body_size };
}

static size_t allocated_size(const struct message *message)
{
    return (size_t)(span_end(posted_body(message)) - (const char *)message);
}

void message_dealloc(struct pool *pool, struct message *message)
{
    pool_free(pool, message, allocated_size(message));
}

struct span message_body(const struct message *message)
{
    const struct progress *progress = message->progress;
    return progress && progress->body.data ? text_span(progress->body) : posted_body(message);
}

size_t message_bytes(const struct message *message)
{
    return allocated_size(message) + slots_size(message->flags) +
           (message->progress ? message->progress->body.size : 0);
}

void message_unpack(const struct message *message, struct draft *draft)
{
    const struct key_part *key = message_part(message, MESSAGE_KEY);
    const struct terms_part *terms = message_part(message, MESSAGE_TERMS);

    draft->id = message->id;
    draft->tag = message_tag(message);
    draft->key = message_key(message);
    draft->what = message_what(message);
    draft->uid = message->uid;
    draft->flags = message->flags & DRAFT_FLAGS;
    draft->due_ns = message->flags & MESSAGE_AT ? message_at(message)->wall_ns : message->due_ns;
    draft->since_ns = message->flags & MESSAGE_KEY ? key->since_ns : 0;
    draft->limit_ns = message->flags & MESSAGE_KEY ? key->limit_ns : NS_NEVER;
    draft->terms.given = message->flags & MESSAGE_TERMS ? terms->given : 0;
    for (uint64_t rest = draft->terms.given; rest;) {
        const unsigned term = rows_take(&rest);
        draft->terms.of[term] = message_value(message, term);
    }
}

uint64_t message_hash(const struct hash_node *node)
{
    return hash_id(CONTAINER_OF(node, const struct message, by_id)->id);
}
