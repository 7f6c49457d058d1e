#include "core/routing/value.h"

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

static struct message *value_at(struct tree_node *node)
{
    return links_message(TREE_ITEM(node, struct links_part, value));
}

struct message *value_first(struct looper *looper, struct span pattern, uint64_t id)
{
    if (pattern_has_wildcard(pattern))
        return value_at(
            tree_after(&looper->values.by_id, (struct rank){ (int64_t)id, UINT64_MAX }));
    const struct topic *topic = topic_find(looper->broker, pattern);
    return topic && topic->value && topic->value->id > id ? topic->value : NULL;
}

struct message *value_next(const struct message *value, struct span pattern)
{
    return pattern_has_wildcard(pattern) ? value_at(tree_next(&message_links(value)->value)) : NULL;
}
