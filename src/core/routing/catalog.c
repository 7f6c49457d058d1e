#include "core/routing/catalog.h"

/* A message's entry under its key alone, whatever its topic. */
struct looper_entry {
    struct index_node node;
    struct message *message;
};

/* Each topic and each looper has hashes of its own, for each kind of entry. */
static uint64_t seed(const struct looper *looper, const void *scope, enum message_part kind)
{
    return hash_mix(looper->broker->seed ^ (uintptr_t)scope) + kind;
}

static uint64_t key_hash(const struct looper *looper, const void *scope, struct span key)
{
    return hash_bytes(key, seed(looper, scope, MESSAGE_KEY));
}

static uint64_t tag_hash(const struct topic *topic, struct span tag)
{
    return hash_bytes(tag, seed(topic->looper, topic, MESSAGE_TAG));
}

static uint64_t what_hash(const struct topic *topic, int32_t what)
{
    return hash_mix(seed(topic->looper, topic, MESSAGE_WHAT) ^ (uint32_t)what);
}

static struct hash *table(const struct looper *looper)
{
    return &looper->broker->catalog;
}

/* Each of these parts starts with its entry. */
static struct index_node *node_of(const struct message *message, enum message_part part)
{
    return &((struct entry *)message_part(message, part))->node;
}

static struct looper_entry **looper_entry_of(const struct message *message)
{
    return &((struct key_part *)message_part(message, MESSAGE_KEY))->in_looper;
}

void catalog_add_in_looper(struct message *message)
{
    struct looper *looper = message->topic->looper;

    if (!(message->flags & MESSAGE_KEY) || *looper_entry_of(message))
        return;
    struct looper_entry *entry = pool_alloc(&looper->broker->pool, sizeof(*entry));
    if (!entry)
        return;
    entry->message = message;
    index_add(table(looper), &entry->node, key_hash(looper, looper, message_key(message)));
    *looper_entry_of(message) = entry;
    looper->finding.unindexed_keys--;
}

static void unlink_in_looper(struct looper *looper, struct looper_entry *entry)
{
    if (entry) {
        index_remove(table(looper), &entry->node);
        pool_free(&looper->broker->pool, entry, sizeof(*entry));
    } else {
        looper->finding.unindexed_keys--;
    }
}

void catalog_add(struct message *message)
{
    const struct topic *topic = message->topic;
    struct looper *looper = topic->looper;

    if (message->flags & MESSAGE_KEY) {
        index_add(table(looper), node_of(message, MESSAGE_KEY),
                  key_hash(looper, topic, message_key(message)));
        looper->finding.unindexed_keys++;
        if (looper->finding.indexes_keys)
            catalog_add_in_looper(message);
    }
    if (message->flags & MESSAGE_WHAT)
        index_add(table(looper), node_of(message, MESSAGE_WHAT),
                  what_hash(topic, message_what(message)));
    if (message->flags & MESSAGE_TAG)
        index_add(table(looper), node_of(message, MESSAGE_TAG),
                  tag_hash(topic, message_tag(message)));
}

void catalog_remove(struct message *message)
{
    struct looper *looper = message->topic->looper;

    if (message->flags & MESSAGE_KEY) {
        index_remove(table(looper), node_of(message, MESSAGE_KEY));
        unlink_in_looper(looper, *looper_entry_of(message));
    }
    if (message->flags & MESSAGE_WHAT)
        index_remove(table(looper), node_of(message, MESSAGE_WHAT));
    if (message->flags & MESSAGE_TAG)
        index_remove(table(looper), node_of(message, MESSAGE_TAG));
}

void catalog_move_to(struct message *message, const struct message *old)
{
    static const enum message_part parts[] = { MESSAGE_KEY, MESSAGE_WHAT, MESSAGE_TAG };
    struct hash *catalog = table(message->topic->looper);

    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (message->flags & parts[i])
            index_move(catalog, node_of(message, parts[i]), node_of(old, parts[i]));
    if (!(message->flags & MESSAGE_KEY) || !*looper_entry_of(old))
        return;
    /* They trade entries, as the new one may have got none. */
    struct looper_entry *entry = *looper_entry_of(old);
    *looper_entry_of(old) = *looper_entry_of(message);
    *looper_entry_of(message) = entry;
    entry->message = message;
}

struct index_node *catalog_find_key(const struct topic *topic, struct span key)
{
    const uint64_t hash = key_hash(topic->looper, topic, key);
    struct hash_node *const *bucket = hash_bucket(table(topic->looper), hash);

    __builtin_prefetch(bucket); /* a new key is about to be added there */
    /* The header is just before the entry, and the key's text after it. */
    if (hash_may_hold(table(topic->looper), hash) && *bucket) {
        __builtin_prefetch((const char *)*bucket - sizeof(struct message));
        __builtin_prefetch((const char *)*bucket + sizeof(struct key_part));
    }
    return index_find(table(topic->looper), hash);
}

static struct message *looper_message(const struct index_node *node)
{
    return node ? CONTAINER_OF(node, const struct looper_entry, node)->message : NULL;
}

struct message *catalog_first_in_looper(const struct looper *looper, struct span key)
{
    return looper_message(index_find(table(looper), key_hash(looper, looper, key)));
}

struct message *catalog_next_in_looper(const struct message *message)
{
    return looper_message(index_next(&(*looper_entry_of(message))->node));
}

struct index_node *catalog_find_tag(const struct topic *topic, struct span tag)
{
    return index_find(table(topic->looper), tag_hash(topic, tag));
}

struct index_node *catalog_find_what(const struct topic *topic, int32_t what)
{
    return index_find(table(topic->looper), what_hash(topic, what));
}

/* Returns the first message from @node on, in the direction of @step, that really has @key. */
static struct message *with_key(const struct index_node *node, const struct topic *topic,
                                struct span key, struct index_node *step(const struct index_node *))
{
    for (; node; node = step(node)) {
        struct message *message = entry_message(node);
        if (message->topic == topic && span_equal(message_key(message), key))
            return message;
    }
    return NULL;
}

struct message *catalog_first_with_key(const struct topic *topic, struct span key)
{
    return with_key(catalog_find_key(topic, key), topic, key, index_next);
}

struct message *catalog_last_with_key(const struct topic *topic, struct span key)
{
    const struct index_node *first = catalog_find_key(topic, key);
    return first ? with_key(index_last(first), topic, key, index_previous) : NULL;
}

struct message *catalog_before(const struct message *message)
{
    return with_key(index_previous(node_of(message, MESSAGE_KEY)), message->topic,
                    message_key(message), index_previous);
}

struct message *catalog_after(const struct message *message)
{
    return with_key(index_next(node_of(message, MESSAGE_KEY)), message->topic, message_key(message),
                    index_next);
}

struct message *catalog_find_pending(const struct topic *topic, struct span key)
{
    struct message *last = catalog_last_with_key(topic, key);
    return last && last->state & MESSAGE_PENDING ? last : NULL;
}

void catalog_refile(struct message *message, bool finished)
{
    const struct topic *topic = message->topic;
    const struct message *before = finished ? catalog_first_with_key(topic, message_key(message))
                                            : catalog_find_pending(topic, message_key(message));

    index_move(table(topic->looper), node_of(message, MESSAGE_KEY),
               before ? node_of(before, MESSAGE_KEY) : NULL);
}
