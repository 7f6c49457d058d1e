#include "core/message.h"

#include "base/pool.h"
#include "core/progress.h"
#include "core/topic.h"

/* A message's share of a queue and of the table of ids; and a key's, of the indexes. */
static size_t slots_size(unsigned flags)
{
    return flags & MESSAGE_KEY ? 64 : 32;
}

static unsigned draft_flags(const struct draft *draft)
{
    const struct terms *terms = &draft->terms;
    const bool has_terms = (terms->ttl_ns | terms->every_ns) || terms->watch_id;

    if (LIKELY(!has_terms && !draft->key.size && !draft->what && !draft->tag.size))
        return draft->flags;
    return draft->flags | (has_terms ? MESSAGE_TERMS : 0) | (draft->key.size ? MESSAGE_KEY : 0) |
           (draft->what ? MESSAGE_WHAT : 0) | (draft->tag.size ? MESSAGE_TAG : 0);
}

static size_t draft_size(const struct draft *draft)
{
    return sizeof(struct message) + parts_before(draft_flags(draft), MESSAGE_TAG << 1) +
           draft->key.size + draft->tag.size + draft->body.size;
}

size_t draft_bytes(const struct draft *draft)
{
    return draft_size(draft) + slots_size(draft_flags(draft));
}

static void label_init(struct label *label, const struct message *message, int32_t value)
{
    *label = (struct label){ .offset = (uint32_t)((const char *)label - (const char *)message),
                             .value = value };
}

static void init_parts(struct message *message, const struct draft *draft)
{
    if (message->flags & MESSAGE_TERMS) {
        struct terms_part *part = message_part(message, MESSAGE_TERMS);
        *part = (struct terms_part){ .terms = draft->terms };
    }
    if (message->flags & MESSAGE_AT) {
        struct at_part *part = message_part(message, MESSAGE_AT);
        *part = (struct at_part){ .wall_ns = draft->due_ns, .seq = draft->id };
    }
    if (message->flags & MESSAGE_KEY) {
        struct key_part *part = message_part(message, MESSAGE_KEY);
        label_init(&part->in_topic, message, (int32_t)draft->key.size);
        part->in_looper = NULL;
        part->since_ns = draft->since_ns;
        part->limit_ns = draft->limit_ns;
    }
    if (message->flags & MESSAGE_WHAT)
        label_init(message_part(message, MESSAGE_WHAT), message, draft->what);
    if (message->flags & MESSAGE_TAG)
        label_init(message_part(message, MESSAGE_TAG), message, 0);
}

/* Returns where its body goes. */
static char *init(struct message *message, const struct draft *draft, unsigned flags)
{
    /* Its links are set as it is linked, and clearing them all first costs more than the rest. */
    message->id = draft->id;
    message->due_ns = draft->due_ns;
    message->topic = NULL;
    message->progress = NULL;
    message->uid = draft->uid;
    message->body_size = 0;
    message->flags = (uint16_t)flags;
    message->place = PLACE_OUT;
    message->tag_size = (uint8_t)draft->tag.size;
    if (!parts_before(flags, MESSAGE_TAG << 1))
        return message->parts;
    init_parts(message, draft);
    char *text = message->parts + parts_before(flags, MESSAGE_TAG << 1);
    return span_copy(span_copy(text, draft->key), draft->tag);
}

struct message *message_alloc(struct pool *pool, const struct draft *draft)
{
    struct message *message = pool_alloc(pool, draft_size(draft));

    if (message) {
        span_copy(init(message, draft, draft_flags(draft)), draft->body);
        message->body_size = (uint32_t)draft->body.size;
    }
    return message;
}

struct message *message_transient(struct transient *memory, const struct draft *draft)
{
    struct message *message = (void *)memory->message;

    init(message, draft, draft_flags(draft));
    list_init(&memory->progress.copies);
    memory->progress.body = (struct text){ (char *)draft->body.data, draft->body.size };
    message->progress = &memory->progress;
    return message;
}

static struct span posted_body(const struct message *message)
{
    struct span tag = message_tag(message);
    return (struct span){ span_end(tag), message->body_size };
}

static size_t allocated_size(const struct message *message)
{
    struct span body = posted_body(message);
    return (size_t)(span_end(body) - (const char *)message);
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

struct draft message_draft(const struct message *message)
{
    struct draft draft = {
        .id = message->id,
        .to = topic_address(message->topic),
        .body = message_body(message),
        .tag = message_tag(message),
        .key = message_key(message),
        .what = message_what(message),
        .uid = message->uid,
        .flags = message->flags &
                 (MESSAGE_AT | MESSAGE_ASYNC | MESSAGE_FRONT | MESSAGE_VOLATILE | MESSAGE_DURABLE),
        .due_ns = message->due_ns,
        .terms = *message_terms(message),
    };

    if (message->flags & MESSAGE_AT)
        draft.due_ns = ((const struct at_part *)message_part(message, MESSAGE_AT))->wall_ns;
    if (message->flags & MESSAGE_KEY) {
        const struct key_part *part = message_part(message, MESSAGE_KEY);
        draft.since_ns = part->since_ns;
        draft.limit_ns = part->limit_ns;
    }
    return draft;
}

uint64_t message_hash(const struct hash_node *node)
{
    return hash_id(CONTAINER_OF(node, const struct message, by_id)->id);
}
