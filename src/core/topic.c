#include "core/topic.h"

#include "core/looper.h"
#include "core/trie.h"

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
    if (broker->recent_topic && is_topic(broker->recent_topic, address))
        return broker->recent_topic;

    uint64_t hash = hash_bytes(address, broker->seed);
    HASH_FOR_EACH(topic, &broker->topics, hash, struct topic, by_address.node)
        if (topic->by_address.hash == hash && is_topic(topic, address))
            return broker->recent_topic = topic;
    return NULL;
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
    struct node *node = topic ? trie_obtain(broker, looper->root, address) : NULL;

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
    hash_add(&broker->topics, &topic->by_address.node, topic->by_address.hash);
    looper->topic_count++;
    return broker->recent_topic = topic;
}

static void leave_idle(struct topic *topic)
{
    if (list_is_linked(&topic->idle))
        topic->looper->broker->idle_topic_bytes -= topic->bytes;
    list_unlink(&topic->idle);
    list_unlink(&topic->by_looper);
}

struct topic *topic_obtain(struct looper *looper, struct span address, struct account *payer)
{
    struct topic *topic = topic_find(looper->broker, address);

    if (!topic && !(topic = topic_new(looper, address)))
        return NULL;
    if (topic->refs++ == 0) {
        leave_idle(topic);
        list_append(&looper->topics, &topic->by_looper);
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
    list_append(&topic->looper->idle_topics, &topic->by_looper);
    list_append(&broker->idle_topics, &topic->idle);
    broker->idle_topic_bytes += topic->bytes;
    topics_free_idle(broker, IDLE_TOPIC_BYTES_MAX);
}

void topics_free_idle(struct broker *broker, size_t kept_bytes)
{
    while (broker->idle_topic_bytes > kept_bytes)
        topic_free(LIST_FIRST(&broker->idle_topics, struct topic, idle));
}

NOINLINE void topic_free(struct topic *topic)
{
    struct broker *broker = topic->looper->broker;

    leave_idle(topic);
    if (broker->recent_topic == topic)
        broker->recent_topic = NULL;
    if (broker->matched_topic == topic)
        broker->matched_topic = NULL;
    hash_remove(&broker->topics, &topic->by_address.node, topic->by_address.hash);
    topic->looper->topic_count--;
    topic->node->topic = NULL;
    trie_release(broker, topic->node);
    queue_deinit(&topic->waiting);
    free(topic);
}
