#include "core/routing/topic.h"

/* A topic whose messages go out as they come is empty most of the time. Keeping the latest of
 * these, some 20,000, saves making them again for every post. */
#define IDLE_TOPIC_BYTES_MAX (8 * MIB)

/* A looper that has exited keeps its topics for a while, beside a new one of the same name. */
static bool is_topic(const struct topic *topic, struct span address)
{
    return span_equal_short(topic_address(topic), address) && !topic->looper->exited;
}

struct topic *topic_find(struct broker *broker, struct span address)
{
    const uint64_t hash = hash_bytes(address, broker->seed);

    HASH_FOR_EACH(topic, &broker->topics.by_address, hash, struct topic, by_address.node)
        if (topic->by_address.hash == hash && is_topic(topic, address))
            return topic;
    return NULL;
}

struct looper *topic_looper(const struct topic *topic)
{
    return topic->looper;
}

struct message *topics_next_message(const struct looper *looper, const struct message *previous)
{
    const struct routing *routing = &looper->routing;
    struct list *link = previous ? previous->topic->by_looper.next : routing->topics.next;

    if (previous && previous->by_topic.next != &previous->topic->messages)
        return CONTAINER_OF(previous->by_topic.next, struct message, by_topic);
    if (link == &routing->topics)
        link = routing->waiting_topics.next;
    const struct topic *topic = LIST_ITEM(link, &routing->waiting_topics, struct topic, by_looper);
    return topic ? LIST_FIRST(&topic->messages, struct message, by_topic) : NULL;
}

static bool is_plain(struct span address)
{
    for (size_t i = 0; i < address.size; i++)
        if ((signed char)address.data[i] < ' ' || address.data[i] == '"' || address.data[i] == '\\')
            return false;
    return true;
}

static NOINLINE struct topic *topic_new(struct looper *looper, struct span address)
{
    struct broker *broker = looper->broker;
    struct topic *topic = malloc(sizeof(*topic) + address.size);
    struct node *node = topic ? trie_obtain(&broker->forest, looper->routing.root, address) : NULL;

    if (!node) {
        free(topic);
        return NULL;
    }
    *topic = (struct topic){
        .by_address.hash = hash_bytes(address, broker->seed),
        .looper = looper,
        .node = node,
        .bytes = sizeof(*topic) + address.size + trie_bytes(address),
        .plain = is_plain(address),
        .address_size = (uint8_t)address.size,
    };
    span_copy(topic->address, address);
    list_init(&topic->messages);
    list_init(&topic->tickets);
    list_init(&topic->by_looper);
    list_init(&topic->idle);
    node->topic = topic;
    hash_add(&broker->topics.by_address, &topic->by_address.node, topic->by_address.hash);
    looper->routing.topic_count++;
    return topic;
}

static void leave_idle(struct topic *topic)
{
    if (list_is_linked(&topic->idle))
        topic->looper->broker->topics.idle_bytes -= topic->bytes;
    list_unlink(&topic->idle);
    list_unlink(&topic->by_looper);
}

struct topic *topic_obtain(struct looper *looper, struct span address, struct topic *known,
                           struct account *payer)
{
    struct topic *topic = known ? known : topic_find(looper->broker, address);

    if (!topic && !(topic = topic_new(looper, address)))
        return NULL;
    if (topic->refs++ == 0) {
        leave_idle(topic);
        list_append(&looper->routing.topics, &topic->by_looper);
        topic->payer = payer;
        account_charge(payer, topic->bytes);
    }
    return topic;
}

void topic_release(struct topic *topic)
{
    struct broker *broker = topic->looper->broker;

    if (--topic->refs)
        return;
    account_refund(topic->payer, topic->bytes);
    list_unlink(&topic->by_looper);
    list_append(&topic->looper->routing.idle_topics, &topic->by_looper);
    list_append(&broker->topics.idle, &topic->idle);
    broker->topics.idle_bytes += topic->bytes;
    topics_free_idle(broker, IDLE_TOPIC_BYTES_MAX);
}

void topics_free_idle(struct broker *broker, size_t kept_bytes)
{
    while (broker->topics.idle_bytes > kept_bytes)
        topic_free(LIST_FIRST(&broker->topics.idle, struct topic, idle));
}

NOINLINE void topic_free(struct topic *topic)
{
    struct broker *broker = topic->looper->broker;

    leave_idle(topic);
    hash_remove(&broker->topics.by_address, &topic->by_address.node, topic->by_address.hash);
    topic->looper->routing.topic_count--;
    topic->node->topic = NULL;
    trie_release(&broker->forest, topic->node);
    queue_deinit(&topic->waiting);
    free(topic);
}
