#include "core/routing/cursor.h"

#include "core/routing/catalog.h"
#include "core/routing/position.h"

/* Up to this many topics, looking for a key in each is as good as an index across them. */
#define FEW_TOPICS 32
#define LOOK_AHEAD 256

static struct message *entered(const struct index_node *node)
{
    return node ? entry_message(node) : NULL;
}

static struct message *listed(struct list *link, const struct topic *topic)
{
    return LIST_ITEM(link, &topic->messages, struct message, by_topic);
}

static struct message *without_what(struct list *link, const struct topic *topic)
{
    struct message *message = listed(link, topic);
    return message && !(message->flags & MESSAGE_WHAT) ? message : NULL;
}

static struct message *next_entered(const struct entry *entry)
{
    return entered(index_next(&entry->node));
}

/* With both a tag and a what, looks a little way down both chains for the shorter. */
static bool what_is_rarer(const struct cursor *cursor, const struct topic *topic)
{
    const struct selector *selector = &cursor->selector;
    const struct index_node *what = catalog_find_what(topic, selector->what);
    const struct index_node *tag = catalog_find_tag(topic, selector->tag);

    for (int i = 0; i < LOOK_AHEAD && what && tag; i++) {
        what = index_next(what);
        tag = index_next(tag);
    }
    return !what;
}

/* The shortest way, most likely, to the matching messages of @topic. */
static enum cursor_chain best_chain(const struct cursor *cursor, const struct topic *topic)
{
    const struct selector *selector = &cursor->selector;

    if (cursor->indexing)
        return CHAIN_TOPIC;
    if (selector->key.size)
        return CHAIN_KEY;
    if (selector->tag.size &&
        !(selector->has_what && selector->what && what_is_rarer(cursor, topic)))
        return CHAIN_TAG;
    if (selector->has_what)
        return selector->what ? CHAIN_WHAT : CHAIN_WHAT_ZERO;
    return CHAIN_TOPIC;
}

static struct message *chain_first(struct cursor *cursor, const struct topic *topic)
{
    cursor->chain = best_chain(cursor, topic);
    switch (cursor->chain) {
    case CHAIN_KEY:
        return entered(catalog_find_key(topic, cursor->selector.key));
    case CHAIN_TAG:
        return entered(catalog_find_tag(topic, cursor->selector.tag));
    case CHAIN_WHAT:
        return entered(catalog_find_what(topic, cursor->selector.what));
    case CHAIN_WHAT_ZERO:
        return without_what(topic->messages.prev, topic);
    default:
        return listed(topic->messages.next, topic);
    }
}

static struct message *chain_next(const struct cursor *cursor, const struct message *message)
{
    switch (cursor->chain) {
    case CHAIN_TOPIC:
        return listed(message->by_topic.next, message->topic);
    case CHAIN_WHAT_ZERO:
        return without_what(message->by_topic.prev, message->topic);
    case CHAIN_WHAT:
        return next_entered(message_part(message, MESSAGE_WHAT));
    case CHAIN_TAG:
        return next_entered(message_part(message, MESSAGE_TAG));
    case CHAIN_KEY:
        return next_entered(message_part(message, MESSAGE_KEY));
    case CHAIN_KEY_IN_LOOPER:
        return catalog_next_in_looper(message);
    default:
        return NULL;
    }
}

static void start_walk(struct cursor *cursor, struct span pattern)
{
    trie_pattern_init(&cursor->walk, pattern);
    cursor->walk.serial = ++cursor->looper->broker->forest.walks;
    cursor->node = cursor->looper->routing.root;
    cursor->node->refs++;
}

static void choose_way(struct cursor *cursor)
{
    const struct selector *selector = &cursor->selector;
    struct looper *looper = cursor->looper;

    if (selector->id) {
        cursor->chain = CHAIN_SINGLE;
        cursor->next = message_find(looper, selector->id);
    } else if (!pattern_has_wildcard(selector->pattern)) {
        const struct topic *topic = topic_find(looper->broker, selector->pattern);
        cursor->next = topic ? chain_first(cursor, topic) : NULL;
    } else if (selector->key.size && looper->finding.unindexed_keys == 0) {
        cursor->chain = CHAIN_KEY_IN_LOOPER;
        cursor->next = catalog_first_in_looper(looper, selector->key);
    } else if (selector->key.size && looper->routing.topic_count > FEW_TOPICS) {
        looper->finding.indexes_keys = cursor->indexing = true;
        start_walk(cursor, SPAN("looper/**"));
    } else {
        start_walk(cursor, selector->pattern);
    }
}

static bool must_queue(const struct cursor *cursor)
{
    const struct looper *looper = cursor->looper;

    if (!cursor->may_queue || cursor->selector.id ||
        (cursor->selector.key.size && !pattern_has_wildcard(cursor->selector.pattern)))
        return false;
    if (looper->finding.arrears)
        return true;
    LIST_FOR_EACH(other, &looper->finding.cursors, struct cursor, by_looper)
        if (other == cursor || other->queued)
            return other != cursor;
    return false;
}

bool cursor_begin(struct cursor *cursor)
{
    struct looper *looper = cursor->looper;

    if (!cursor->queued || must_queue(cursor))
        return !cursor->queued;
    cursor->queued = false;
    cursor->horizon = (struct rank){ looper->broker->now_ns, looper->broker->next_id };
    looper->finding.frozen += cursor->freezes;
    choose_way(cursor);
    return true;
}

void cursor_start(struct cursor *cursor, struct looper *looper)
{
    cursor->looper = looper;
    cursor->queued = true;
    cursor->indexing = false;
    cursor->next = cursor->passed = NULL;
    cursor->node = NULL;
    list_append(&looper->finding.cursors, &cursor->by_looper);
    cursor_begin(cursor);
}

void cursor_stop(struct cursor *cursor)
{
    struct looper *looper = cursor->looper;

    if (!looper)
        return;
    trie_release(&looper->broker->forest, cursor->node);
    list_unlink(&cursor->by_looper);
    looper->finding.frozen -= cursor->freezes && !cursor->queued;
    looper_wake(looper);
    cursor->looper = NULL;
}

void cursors_skip(struct looper *looper, const struct message *message, bool freed)
{
    LIST_FOR_EACH(cursor, &looper->finding.cursors, struct cursor, by_looper) {
        const bool moves = !freed && cursor->chain == CHAIN_KEY && cursor->next;

        if (moves && cursor->seeks_values && cursor->next->topic->value == message &&
            selector_matches(&cursor->selector, message, false))
            cursor->passed = message->topic->value;
        if (freed && cursor->passed == message)
            cursor->passed = NULL;
        if ((freed || moves) && cursor->next == message)
            cursor->next = chain_next(cursor, message);
    }
}

void cursors_swap(struct looper *looper, const struct message *old, struct message *message)
{
    LIST_FOR_EACH(cursor, &looper->finding.cursors, struct cursor, by_looper)
        if (cursor->next == old)
            cursor->next = message;
}

bool selector_matches(const struct selector *selector, const struct message *message,
                      bool any_topic)
{
    return (!selector->has_what || message_what(message) == selector->what) &&
           (!selector->has_uid || message->uid == selector->uid) &&
           (!selector->tag.size || span_equal(message_tag(message), selector->tag)) &&
           (!selector->key.size || span_equal(message_key(message), selector->key)) &&
           (!any_topic || pattern_matches(selector->pattern, topic_address(message->topic)));
}

static bool matches(const struct cursor *cursor, const struct message *message)
{
    bool any_topic =
        cursor->indexing || cursor->chain == CHAIN_SINGLE || cursor->chain == CHAIN_KEY_IN_LOOPER;
    bool in_time = message->id < cursor->horizon.seq || cursor->sees_newer;

    return in_time && message_looper(message) == cursor->looper &&
           selector_matches(&cursor->selector, message, any_topic);
}

static void next_node(struct cursor *cursor)
{
    struct broker *broker = cursor->looper->broker;
    struct node *node = trie_next(&broker->forest, &cursor->walk, cursor->node);

    if (node) {
        const struct topic *topic = trie_topic(&cursor->walk, node);
        cursor->next = topic ? chain_first(cursor, topic) : NULL;
        node->refs++;
    }
    trie_release(&broker->forest, cursor->node);
    cursor->node = node;
}

struct message *cursor_step(struct cursor *cursor)
{
    struct message *message = cursor->passed ? cursor->passed : cursor->next;

    if (!message) {
        next_node(cursor);
        return NULL;
    }
    if (!cursor->passed)
        cursor->next = chain_next(cursor, message);
    cursor->passed = NULL;
    if (cursor->indexing)
        catalog_add_in_looper(message);
    return matches(cursor, message) ? message : NULL;
}
