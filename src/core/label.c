#include "core/label.h"

#include "core/looper.h"
#include "core/topic.h"

/* A message's entry under its key alone, whatever its topic. */
struct looper_label {
    struct index_node node;
    struct message *message;
};

/* Each topic and each looper has hashes of its own, for each kind of label. */
static uint64_t seed(const struct looper *looper, const void *scope, enum message_flag kind)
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
    return &looper->broker->labels;
}

/* Each of these parts starts with its label. */
static struct index_node *node_of(const struct message *message, enum message_flag part)
{
    return &((struct label *)message_part(message, part))->node;
}

static struct looper_label **looper_label_of(const struct message *message)
{
    return &((struct key_part *)message_part(message, MESSAGE_KEY))->in_looper;
}

void label_link_in_looper(struct message *message)
{
    struct looper *looper = message->topic->looper;

    if (!(message->flags & MESSAGE_KEY) || *looper_label_of(message))
        return;
    struct looper_label *label = pool_alloc(&looper->broker->pool, sizeof(*label));
    if (!label)
        return;
    label->message = message;
    index_add(table(looper), &label->node, key_hash(looper, looper, message_key(message)));
    *looper_label_of(message) = label;
    looper->unindexed_keys--;
}

static void unlink_in_looper(struct looper *looper, struct looper_label *label)
{
    if (label) {
        index_remove(table(looper), &label->node);
        pool_free(&looper->broker->pool, label, sizeof(*label));
    } else {
        looper->unindexed_keys--;
    }
}

void labels_link(struct message *message)
{
    const struct topic *topic = message->topic;
    struct looper *looper = topic->looper;

    if (message->flags & MESSAGE_KEY) {
        index_add(table(looper), node_of(message, MESSAGE_KEY),
                  key_hash(looper, topic, message_key(message)));
        looper->unindexed_keys++;
        if (looper->indexes_keys)
            label_link_in_looper(message);
    }
    if (message->flags & MESSAGE_WHAT)
        index_add(table(looper), node_of(message, MESSAGE_WHAT),
                  what_hash(topic, message_what(message)));
    if (message->flags & MESSAGE_TAG)
        index_add(table(looper), node_of(message, MESSAGE_TAG),
                  tag_hash(topic, message_tag(message)));
}

void labels_unlink(struct message *message)
{
    struct looper *looper = message->topic->looper;

    if (message->flags & MESSAGE_KEY) {
        index_remove(table(looper), node_of(message, MESSAGE_KEY));
        unlink_in_looper(looper, *looper_label_of(message));
    }
    if (message->flags & MESSAGE_WHAT)
        index_remove(table(looper), node_of(message, MESSAGE_WHAT));
    if (message->flags & MESSAGE_TAG)
        index_remove(table(looper), node_of(message, MESSAGE_TAG));
}

struct index_node *label_find_key(const struct topic *topic, struct span key)
{
    const uint64_t hash = key_hash(topic->looper, topic, key);
    struct hash_node *const *bucket = hash_bucket(table(topic->looper), hash);

    __builtin_prefetch(bucket); /* a new key is about to be added there */
    /* The header is just before the label, and the key's text after it. */
    if (hash_may_hold(table(topic->looper), hash) && *bucket) {
        __builtin_prefetch((const char *)*bucket - sizeof(struct message));
        __builtin_prefetch((const char *)*bucket + sizeof(struct key_part));
    }
    return index_find(table(topic->looper), hash);
}

static struct message *looper_labelled(const struct index_node *node)
{
    return node ? CONTAINER_OF(node, const struct looper_label, node)->message : NULL;
}

struct message *label_first_in_looper(const struct looper *looper, struct span key)
{
    return looper_labelled(index_find(table(looper), key_hash(looper, looper, key)));
}

struct message *label_next_in_looper(const struct message *message)
{
    return looper_labelled(index_next(&(*looper_label_of(message))->node));
}

struct index_node *label_find_tag(const struct topic *topic, struct span tag)
{
    return index_find(table(topic->looper), tag_hash(topic, tag));
}

struct index_node *label_find_what(const struct topic *topic, int32_t what)
{
    return index_find(table(topic->looper), what_hash(topic, what));
}

/* Returns the first message from @node on, in the direction of @step, that really has @key. */
static struct message *with_key(const struct index_node *node, const struct topic *topic,
                                struct span key, struct index_node *step(const struct index_node *))
{
    for (; node; node = step(node)) {
        struct message *message = label_message(node);
        if (message->topic == topic && span_equal(message_key(message), key))
            return message;
    }
    return NULL;
}

struct message *label_first_with_key(const struct topic *topic, struct span key)
{
    return with_key(label_find_key(topic, key), topic, key, index_next);
}

struct message *label_last_with_key(const struct topic *topic, struct span key)
{
    const struct index_node *first = label_find_key(topic, key);
    return first ? with_key(index_last(first), topic, key, index_previous) : NULL;
}

struct message *label_before(const struct message *message)
{
    return with_key(index_previous(node_of(message, MESSAGE_KEY)), message->topic,
                    message_key(message), index_previous);
}

struct message *label_after(const struct message *message)
{
    return with_key(index_next(node_of(message, MESSAGE_KEY)), message->topic, message_key(message),
                    index_next);
}

struct message *label_find_pending(const struct topic *topic, struct span key)
{
    struct message *last = label_last_with_key(topic, key);
    return last && last->flags & MESSAGE_PENDING ? last : NULL;
}

void label_refile(struct message *message, bool finished)
{
    const struct topic *topic = message->topic;
    const struct message *before = finished ? label_first_with_key(topic, message_key(message))
                                            : label_find_pending(topic, message_key(message));

    index_move(table(topic->looper), node_of(message, MESSAGE_KEY),
               before ? node_of(before, MESSAGE_KEY) : NULL);
}
