/* The broker as a whole, and its loopers. */
#include "core/broker.h"

#include "core/flow/turn.h"
#include "core/handover/parts.h"
#include "core/restore.h"
#include "core/routing/topic.h"

/* Settings are handed over by their tables. */
DESCRIBED(sizeof(struct broker) - sizeof(struct looper_settings) - sizeof(struct pool), 1608);
DESCRIBED(sizeof(struct looper) - 2 * sizeof(struct looper_settings), 1424);
DESCRIBED(sizeof(struct account), 120);
DESCRIBED(sizeof(struct node), 144);
_Static_assert(ORIGIN_CREATED == 1 && ORIGIN_CONFIGURED == 2, "these values are handed over");

/* A count that is read is taken on trust only so far. */
#define EXPECTED_MAX (1 << 21)

int broker_finish_chores(struct broker *broker)
{
    LIST_FOR_EACH_SAFE(client, &broker->claims, struct client, by_claim)
        route_let_go(client);
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker)
        while (chores_are_left(looper)) {
            struct timer *chore = TREE_FIRST(&looper->timers, struct timer, node);
            if (chore->fire(chore) < 0)
                return -ENOMEM;
        }
    LIST_FOR_EACH_SAFE(looper, &broker->agenda.runnable, struct looper, runnable)
        if (looper->exited)
            turn_take(looper, UINT64_MAX / 2);
    return 0;
}

/* The node after @node, parents first; or NULL. */
static struct node *next_node(const struct node *node)
{
    if (!list_is_empty(&node->children))
        return LIST_FIRST(&node->children, struct node, by_parent);
    while (node->parent && node->by_parent.next == &node->parent->children)
        node = node->parent;
    return node->parent ? CONTAINER_OF(node->by_parent.next, struct node, by_parent) : NULL;
}

static void make_idle_topic(struct handover *h, struct looper *looper, struct span address)
{
    struct account *anybody = LIST_FIRST(&h->broker->ledger.accounts, struct account, by_ledger);
    struct topic *topic = NULL;

    if (handover_expect(h, anybody && !address_check(address, ADDRESS_TOPIC)) &&
        handover_made(h, topic = topic_obtain(looper, address, NULL, anybody)))
        topic_release(topic);
}

/* A selection finds topics in the order in which their nodes were made. So a reader makes them all
 * first, and has them in @held until what keeps them has come. */
static void hand_trie(struct handover *h, struct looper *looper, struct buffer *held)
{
    char path[PATTERN_MAX];
    size_t ends[TRIE_DEPTH_MAX + 1] = { looper->name_size };
    unsigned above = 0;

    span_copy(path, looper_name(looper));
    HAND_EACH(h, "nodes", true, struct node *, node, next_node(looper->routing.root),
              next_node(node)) {
        unsigned depth = node ? node->depth : 0;
        bool is_idle = node && node->topic && !node->topic->refs;
        HAND(h, "depth", depth);
        HAND(h, "idle", is_idle);
        const struct span segment = hand_text(
            h, "segment", node ? (struct span){ node->segment, node->segment_size } : SPAN(""));
        if (!h->reading)
            continue;
        if (!handover_expect(h, depth && depth <= above + 1 && segment.size &&
                                    ends[depth - 1] + segment.size < PATTERN_MAX) ||
            !handover_made(h, buffer_reserve(held, sizeof(void *))))
            break;
        const struct span address =
            span_between(path, span_copy(span_copy(path + ends[depth - 1], SPAN("/")), segment));
        ends[above = depth] = address.size;
        if (handover_made(h, node = trie_obtain(&h->broker->forest, looper->routing.root, address)))
            buffer_append(held, (struct span){ (const char *)&node, sizeof(void *) });
        if (is_idle)
            make_idle_topic(h, looper, address);
    }
}

static void release_nodes(struct broker *broker, struct buffer *held)
{
    void **nodes = (void *)held->data;

    for (size_t i = 0; i < buffer_size(held) / sizeof(*nodes); i++)
        trie_release(&broker->forest, nodes[i]);
    buffer_deinit(held);
}

/* A reader's has no settings yet, and is not quitting, so that it refuses and traces nothing. */
static struct looper *hand_name(struct handover *h, struct looper *looper)
{
    struct looper_view saved = looper
                                   ? looper_view(looper)
                                   : (struct looper_view){ .settings = looper_settings_initial() };

    saved.name = hand_text(h, "name", saved.name);
    HAND(h, "id", saved.id);
    HAND(h, "has_maker", saved.has_maker);
    HAND(h, "maker", saved.maker_uid);
    if (h->reading &&
        handover_expect(h, saved.name.size && !address_check(saved.name, ADDRESS_LOOPER)) &&
        handover_try(h, restore_looper(h->broker, &saved))) {
        looper = looper_find(h->broker, saved.name);
        looper->settings = looper_settings_initial();
    }
    return looper;
}

static void hand_own_settings(struct handover *h, struct looper *looper)
{
    struct looper_settings settings = looper->own_settings;
    enum origin origin = looper->origin;

    HAND(h, "origin", origin);
    HAND_IF(h, "settings", true) {
        hand_settings(h, &looper_fields, settings.by_row);
        HAND(h, "pinned", settings.pinned);
    }
    if (h->reading && handover_expect(h, origin <= ORIGIN_CONFIGURED))
        looper_configure(looper, origin, &settings);
}

static void hand_looper(struct handover *h, struct looper *looper)
{
    struct buffer held = { 0 };

    if (!(looper = hand_name(h, looper)))
        return;
    hand_identity(h, REF_LOOPER, looper);
    timers_number(looper, true);
    hand_trie(h, looper, &held);
    hand_handles(h, looper);
    hand_own_settings(h, looper);
    hand_messages(h, looper);
    hand_handles_order(h, looper);
    release_nodes(h->broker, &held);
    timers_number(looper, false);

    HAND(h, "quitting", looper->quitting);
    HAND(h, "quit_dropped", looper->quit_dropped);
    HAND(h, "idle_turn", looper->idle_turn);
    HAND(h, "posted", looper->counts.posted);
    HAND(h, "delivered", looper->counts.delivered);
    HAND(h, "dropped", looper->counts.dropped);
    HAND(h, "refused", looper->counts.refused);
    hand_job_counts(h, &looper->counts.jobs);
}

/* Each looper of a reader has a turn to come. Those that had one go last, as they may use it. */
static void hand_agenda(struct handover *h, struct agenda *agenda)
{
    HAND_EACH(h, "deadlines", true, struct looper *, looper,
              TREE_FIRST(&agenda->deadlines, struct looper, by_deadline),
              TREE_ITEM(tree_next(&looper->by_deadline), struct looper, by_deadline)) {
        int64_t deadline_ns = looper ? looper->by_deadline.rank.time : 0;
        looper = hand_ref(h, "looper", REF_LOOPER, looper);
        HAND(h, "deadline_ns", deadline_ns);
        if (handover_expect(h, looper) && h->reading)
            tree_put(&agenda->deadlines, &looper->by_deadline, (struct rank){ deadline_ns, 0 });
    }
    hand_order(h, ORDER("runnable", REF_LOOPER, 0, struct looper, runnable, broker, false),
               &agenda->runnable, h->broker);
}

/* So that a reader's need not grow step by step. */
static void hand_size(struct handover *h, const char *name, struct hash *table)
{
    size_t count = table->count;

    if (HAND(h, name, count) && h->reading)
        hash_reserve(table, MIN(count, EXPECTED_MAX));
}

void hand_broker(struct handover *h)
{
    struct broker *broker = h->broker;
    struct list *accounts = &broker->ledger.accounts;
    uint64_t next_id = broker->next_id, next_handle_id = broker->next_handle_id;

    HAND(h, "now_ns", broker->now_ns);
    HAND(h, "wall_offset_ns", broker->wall_offset_ns);
    HAND(h, "next_id", next_id);
    HAND(h, "next_handle_id", next_handle_id);
    hand_size(h, "messages", &broker->messages);
    hand_size(h, "catalog", &broker->catalog);
    hand_size(h, "topics", &broker->topics.by_address);
    hand_size(h, "nodes", &broker->forest.nodes);
    HAND_IF(h, "defaults", true)
        hand_settings(h, &looper_fields, broker->defaults.by_row);
    HAND_LIST(h, "loopers", false, looper, &broker->all_loopers, struct looper, by_broker)
        hand_looper(h, looper);
    HAND_LIST(h, "accounts", false, account, accounts, struct account, by_ledger) {
        if (!(account = hand_account(h, "uid", account)))
            break;
        hand_order(h, ORDER("vacant", REF_LOOPER, 0, struct looper, vacant, account, true),
                   &account->vacant_loopers, account);
        if (h->reading) {
            list_unlink(&account->by_ledger);
            list_append(accounts, &account->by_ledger);
        }
    }
    hand_agenda(h, &broker->agenda);
    hand_monitors(h); /* last, so that they are shown none of this */
    broker->next_id = next_id;
    broker->next_handle_id = next_handle_id;
}
