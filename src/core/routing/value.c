#include "core/routing/value.h"

#define STEPS_MAX 512

void value_add(struct message *message)
{
    struct looper *looper = message->topic->looper;
    struct tree_node *node = &message_links(message)->value;

    *node = (struct tree_node){ 0 };
    tree_put(&looper->values.by_id, node,
             (struct rank){ (int64_t)message->id, looper->values.made++ });
    message->state |= MESSAGE_VALUE;
    message->topic->value = message;
    looper->counts.retained++;
}

void value_remove(struct message *message)
{
    struct looper *looper = message->topic->looper;

    tree_remove(&looper->values.by_id, &message_links(message)->value);
    message->state &= (uint8_t)~MESSAGE_VALUE;
    message->topic->value = NULL;
    looper->counts.retained--;
}

/* Goes by id, which suits a pattern that matches many. */
static void find_in_order(struct value_batch *batch, struct looper *looper, struct span pattern,
                          uint64_t id)
{
    struct tree_node *node =
        tree_after(&looper->values.by_id, (struct rank){ (int64_t)id, UINT64_MAX });

    for (size_t steps = 0; node && steps < STEPS_MAX && batch->count < ARRAY_LEN(batch->values);
         steps++) {
        const struct message *value = TREE_ITEM(node, struct links_part, value)->message;
        if (pattern_matches(pattern, topic_address(value->topic)))
            batch->values[batch->count++] = value;
        batch->last_id = value->id;
        looper->broker->work++;
        node = tree_next(node);
    }
    batch->more = node;
}

static void insert(struct value_batch *batch, const struct message *value)
{
    size_t at = batch->count;

    if (at < ARRAY_LEN(batch->values))
        batch->count++;
    else
        batch->more = true;
    for (; at && batch->values[at - 1]->id > value->id; at--)
        if (at < batch->count)
            batch->values[at] = batch->values[at - 1];
    if (at < batch->count)
        batch->values[at] = value;
    batch->last_id = batch->values[batch->count - 1]->id;
}

/* Goes by the trie, and leaves @batch alone if that has too many matches. */
static void find_by_name(struct value_batch *batch, struct looper *looper, struct span text,
                         uint64_t id)
{
    struct value_batch found = { .last_id = id };
    const struct node *node = looper->routing.root;
    struct trie_pattern pattern;

    trie_pattern_init(&pattern, text);
    for (size_t steps = 0; (node = trie_next(&looper->broker->forest, &pattern, node)); steps++) {
        const struct topic *topic = trie_topic(&pattern, node);
        if (steps == STEPS_MAX)
            return;
        if (topic && topic->value && topic->value->id > id)
            insert(&found, topic->value);
        looper->broker->work++;
    }
    *batch = found;
}

void values_find(struct value_batch *batch, struct looper *looper, struct span pattern, uint64_t id)
{
    const bool exact = !pattern_has_wildcard(pattern);

    batch->count = 0;
    batch->last_id = id;
    batch->more = false;
    if (!exact)
        find_in_order(batch, looper, pattern, id);
    if (exact || (batch->more && batch->count < ARRAY_LEN(batch->values)))
        find_by_name(batch, looper, pattern, id);
}
