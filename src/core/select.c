#include "core/select.h"

#include "core/copy.h"
#include "core/label.h"
#include "core/lifecycle.h"
#include "core/progress.h"
#include "core/shortlist.h"

/* Up to this many topics, looking for a key in each is as good as an index across them. */
#define FEW_TOPICS 32
#define LOOK_AHEAD 256

static struct message *labelled(const struct index_node *node)
{
    return node ? label_message(node) : NULL;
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

static struct message *next_labelled(const struct label *label)
{
    return labelled(index_next(&label->node));
}

/* With both a tag and a what, looks a little way down both chains for the shorter. */
static bool what_is_rarer(const struct selection *selection, const struct topic *topic)
{
    const struct selector *selector = &selection->selector;
    const struct index_node *what = label_find_what(topic, selector->what);
    const struct index_node *tag = label_find_tag(topic, selector->tag);

    for (int i = 0; i < LOOK_AHEAD && what && tag; i++) {
        what = index_next(what);
        tag = index_next(tag);
    }
    return !what;
}

/* The shortest way, most likely, to the matching messages of @topic. */
static enum select_chain best_chain(const struct selection *selection, const struct topic *topic)
{
    const struct selector *selector = &selection->selector;

    if (selection->indexing)
        return CHAIN_TOPIC;
    if (selector->key.size)
        return CHAIN_KEY;
    if (selector->tag.size &&
        !(selector->has_what && selector->what && what_is_rarer(selection, topic)))
        return CHAIN_TAG;
    if (selector->has_what)
        return selector->what ? CHAIN_WHAT : CHAIN_WHAT_ZERO;
    return CHAIN_TOPIC;
}

static struct message *chain_first(struct selection *selection, const struct topic *topic)
{
    selection->chain = best_chain(selection, topic);
    switch (selection->chain) {
    case CHAIN_KEY:
        return labelled(label_find_key(topic, selection->selector.key));
    case CHAIN_TAG:
        return labelled(label_find_tag(topic, selection->selector.tag));
    case CHAIN_WHAT:
        return labelled(label_find_what(topic, selection->selector.what));
    case CHAIN_WHAT_ZERO:
        return without_what(topic->messages.prev, topic);
    default:
        return listed(topic->messages.next, topic);
    }
}

static struct message *chain_next(const struct selection *selection, const struct message *message)
{
    switch (selection->chain) {
    case CHAIN_TOPIC:
        return listed(message->by_topic.next, message->topic);
    case CHAIN_WHAT_ZERO:
        return without_what(message->by_topic.prev, message->topic);
    case CHAIN_WHAT:
        return next_labelled(message_part(message, MESSAGE_WHAT));
    case CHAIN_TAG:
        return next_labelled(message_part(message, MESSAGE_TAG));
    case CHAIN_KEY:
        return next_labelled(message_part(message, MESSAGE_KEY));
    case CHAIN_KEY_IN_LOOPER:
        return label_next_in_looper(message);
    default:
        return NULL;
    }
}

static void start_walk(struct selection *selection, struct span pattern)
{
    trie_pattern_init(&selection->walk, pattern);
    selection->walk.serial = ++selection->looper->broker->walks;
    selection->node = selection->looper->root;
    selection->node->refs++;
}

static bool has_wildcard(struct span pattern)
{
    return memchr(pattern.data, '*', pattern.size);
}

static void choose_way(struct selection *selection)
{
    const struct selector *selector = &selection->selector;
    struct looper *looper = selection->looper;

    if (selector->id) {
        selection->chain = CHAIN_SINGLE;
        selection->next = message_find(looper, selector->id);
    } else if (!has_wildcard(selector->pattern)) {
        const struct topic *topic = topic_find(looper->broker, selector->pattern);
        selection->next = topic ? chain_first(selection, topic) : NULL;
    } else if (selector->key.size && looper->unindexed_keys == 0) {
        selection->chain = CHAIN_KEY_IN_LOOPER;
        selection->next = label_first_in_looper(looper, selector->key);
    } else if (selector->key.size && looper->topic_count > FEW_TOPICS) {
        looper->indexes_keys = selection->indexing = true;
        start_walk(selection, SPAN("looper/**"));
    } else {
        start_walk(selection, selector->pattern);
    }
}

static bool freezes(const struct selection *selection)
{
    return selection->action == SELECT_REMOVE || selection->action == SELECT_TRIM;
}

static bool wants_dead(const struct selection *selection)
{
    return selection->action == SELECT_DEAD || selection->action == SELECT_RETRY ||
           selection->action == SELECT_PURGE;
}

static bool must_queue(const struct selection *selection)
{
    const struct looper *looper = selection->looper;

    if (selection->action != SELECT_REMOVE || selection->selector.id ||
        (selection->selector.key.size && !has_wildcard(selection->selector.pattern)))
        return false;
    if (looper->arrears)
        return true;
    LIST_FOR_EACH(other, &looper->selections, struct selection, by_looper)
        if (other == selection || other->queued)
            return other != selection;
    return false;
}

static void begin(struct selection *selection)
{
    struct looper *looper = selection->looper;

    selection->queued = must_queue(selection);
    if (selection->queued)
        return;
    selection->horizon = (struct rank){ looper->broker->now_ns, looper->broker->next_id };
    looper->frozen += freezes(selection);
    if (!wants_dead(selection) || looper->copies[COPY_DEAD])
        choose_way(selection);
}

void selection_start(struct selection *selection, struct looper *looper)
{
    selection->count = selection->leased = 0;
    selection->durable = selection->indexing = false;
    selection->looper = looper;
    selection->next = NULL;
    selection->node = NULL;
    list_append(&looper->selections, &selection->by_looper);
    begin(selection);
}

void selection_stop(struct selection *selection)
{
    struct looper *looper = selection->looper;

    if (!looper)
        return;
    trie_release(looper->broker, selection->node);
    list_unlink(&selection->by_looper);
    looper->frozen -= freezes(selection) && !selection->queued;
    looper_wake(looper);
    selection->looper = NULL;
}

void selections_skip(struct looper *looper, const struct message *message)
{
    LIST_FOR_EACH(selection, &looper->selections, struct selection, by_looper)
        if (selection->next == message)
            selection->next = chain_next(selection, message);
}

void selections_skip_key(struct looper *looper, const struct message *message)
{
    LIST_FOR_EACH(selection, &looper->selections, struct selection, by_looper)
        if (selection->next == message && selection->chain == CHAIN_KEY)
            selection->next = chain_next(selection, message);
}

void selections_cancel(struct looper *looper)
{
    LIST_FOR_EACH_SAFE(selection, &looper->selections, struct selection, by_looper)
        selection_stop(selection);
}

static bool matches(const struct selection *selection, const struct message *message)
{
    const struct selector *selector = &selection->selector;
    bool any_topic = selection->indexing || selection->chain == CHAIN_SINGLE ||
                     selection->chain == CHAIN_KEY_IN_LOOPER;
    /* A newer one may be the successor of a repeat or a key that was there all along. */
    bool in_time = message->id < selection->horizon.seq || selection->action == SELECT_HAS;

    return in_time && message_looper(message) == selection->looper &&
           (!selector->has_what || message_what(message) == selector->what) &&
           (!selector->has_uid || message->uid == selector->uid) &&
           (!selector->tag.size || span_equal(message_tag(message), selector->tag)) &&
           (!selector->key.size || span_equal(message_key(message), selector->key)) &&
           (!any_topic || pattern_matches(selector->pattern, topic_address(message->topic)));
}

static void remove_message(struct selection *selection, struct message *message,
                           enum outcome outcome)
{
    uint64_t leased = 0;

    if (message->progress) {
        LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message) {
            if (copy->state == COPY_LEASED) {
                copy->removed = true;
                leased++;
            }
        }
    }
    bool found = message_is_withdrawable(message);
    selection->count += found;
    selection->leased += leased;
    selection->durable |= (found || leased) && message->flags & MESSAGE_DURABLE;
    if (found || leased)
        message->flags |= MESSAGE_REMOVED;
    if (found)
        message_withdraw(message, outcome);
    else if (leased)
        message_changed(message, CHANGE_MESSAGE_PROGRESS);
}

static void visit_copy(struct selection *selection, struct copy *copy)
{
    struct span group = selection->selector.group;

    if ((copy->state == COPY_DEAD) != wants_dead(selection) || !copy->group->route ||
        (group.size && !span_equal(group_name(copy->group), group)))
        return;
    selection->count++;
    if (selection->action == SELECT_RETRY) {
        copy_retry(copy);
    } else if (selection->action == SELECT_PURGE) {
        selection->durable |= (copy->message->flags & MESSAGE_DURABLE) != 0;
        copy->message->flags |= MESSAGE_REMOVED;
        copy_drop(copy, OUTCOME_DEAD);
    } else {
        shortlist_offer_copy(selection->copies, copy);
    }
}

static void visit(struct selection *selection, struct message *message)
{
    if (selection->action == SELECT_HAS) {
        selection->count |= message_is_withdrawable(message);
    } else if (selection->action == SELECT_REMOVE) {
        remove_message(selection, message, OUTCOME_REMOVED);
    } else if (selection->action == SELECT_TRIM) {
        if (message_order(message).time > selection->horizon.time) {
            selection->looper->quit_dropped++;
            remove_message(selection, message, OUTCOME_DROPPED);
        }
    } else if (message->place == PLACE_OUT) {
        /* Only the last copy can take the message with it. */
        LIST_FOR_EACH_SAFE(copy, &message->progress->copies, struct copy, by_message)
            visit_copy(selection, copy);
    } else if (selection->action == SELECT_DUMP) {
        shortlist_offer(selection->messages, message);
    }
}

static void next_node(struct selection *selection)
{
    struct broker *broker = selection->looper->broker;
    struct node *node = trie_next(broker, &selection->walk, selection->node);

    if (node) {
        const struct topic *topic = trie_topic(&selection->walk, node);
        selection->next = topic ? chain_first(selection, topic) : NULL;
        node->refs++;
    }
    trie_release(broker, selection->node);
    selection->node = node;
}

static bool is_over(const struct selection *selection)
{
    if (selection->action == SELECT_HAS && selection->count && !selection->indexing)
        return true;
    return !selection->next && !selection->node;
}

bool selection_run(struct selection *selection, uint64_t budget)
{
    if (!selection->looper)
        return true;

    if (selection->queued)
        begin(selection);
    if (selection->queued)
        return false;

    struct broker *broker = selection->looper->broker;
    for (const uint64_t end = broker->work + budget; !is_over(selection); broker->work++) {
        struct message *message = selection->next;
        if (broker->work >= end) {
            selection->looper->arrears += freezes(selection) ? budget : 0;
            return false;
        }
        if (!message) {
            next_node(selection);
            continue;
        }
        selection->next = chain_next(selection, message);
        if (selection->indexing)
            label_link_in_looper(message);
        if (matches(selection, message))
            visit(selection, message);
    }
    selection_stop(selection);
    return true;
}
