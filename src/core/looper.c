#include "core/looper.h"

#include <errno.h>

#include "core/group.h"
#include "core/quit.h"
#include "core/route.h"
#include "core/select.h"
#include "core/topic.h"
#include "core/trie.h"

struct looper *looper_find(struct broker *broker, struct span name)
{
    if (broker->recent_looper && span_equal(looper_name(broker->recent_looper), name))
        return broker->recent_looper;

    uint64_t hash = hash_bytes(name, broker->seed);
    HASH_FOR_EACH(looper, &broker->loopers, hash, struct looper, by_name.node)
        if (looper->by_name.hash == hash && span_equal(looper_name(looper), name))
            return broker->recent_looper = looper;
    return NULL;
}

bool looper_is_vacant(const struct looper *looper)
{
    if (looper->origin != ORIGIN_PASSING || looper->messages || looper->settings.paused ||
        looper->quitting || !list_is_empty(&looper->selections) ||
        !list_is_empty(&looper->ended_groups))
        return false;
    for (size_t kind = 0; kind < HANDLE_KINDS; kind++)
        if (looper->handle_counts[kind])
            return false;
    return true;
}

/* A looper joins `vacant_loopers` in its turn, and may have been used again since. */
static bool evict(struct account *account)
{
    LIST_FOR_EACH_SAFE(looper, &account->vacant_loopers, struct looper, vacant) {
        list_unlink(&looper->vacant);
        if (looper_is_vacant(looper)) {
            looper_discard(looper);
            return true;
        }
    }
    return false;
}

static int make_room(struct broker *broker, struct account *account)
{
    const uint64_t max = broker->limits.max_loopers, share = max - max / 2;

    while (account->loopers >= share && evict(account))
        ;
    int r = limit_check(broker, "max_loopers", "loopers of this user, who may have half of them",
                        account->loopers, 1, share);
    if (r < 0)
        return r;
    LIST_FOR_EACH(other, &broker->all_accounts, struct account, by_broker)
        while (broker->loopers.count >= max && evict(other))
            ;
    return limit_check(broker, "max_loopers", "loopers", broker->loopers.count, 1, max);
}

static void init_lists(struct looper *looper)
{
    struct list *lists[] = {
        &looper->runnable,       &looper->eager_idlers, &looper->unannounced_holds,
        &looper->ended_groups,   &looper->selections,   &looper->topics,
        &looper->waiting_topics, &looper->idle_topics,  &looper->vacant
    };

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        list_init(lists[i]);
    for (size_t kind = 0; kind < HANDLE_KINDS; kind++)
        list_init(&looper->handles[kind]);
}

int looper_new(struct looper **out, struct broker *broker, struct span name,
               struct account *account)
{
    int r = account ? make_room(broker, account) : 0;
    if (r < 0)
        return r;

    struct looper *looper = malloc(sizeof(*looper) + name.size);
    struct node *root = looper ? trie_new() : NULL;
    if (!root) {
        free(looper);
        return -ENOMEM;
    }
    *looper = (struct looper){
        .broker = broker,
        .settings.quit_allowed = true,
        .root = root,
        .id = broker->next_id++,
        .account = account,
        .by_name.hash = hash_bytes(name, broker->seed),
        .name_size = (uint8_t)name.size,
    };
    span_copy(looper->name, name);
    init_lists(looper);
    hash_add(&broker->loopers, &looper->by_name.node, looper->by_name.hash);
    list_append(&broker->all_loopers, &looper->by_broker);
    if (account)
        account->loopers++;
    looper_wake(looper);
    broker_changed(broker, CHANGE_LOOPER, looper);
    *out = looper;
    return 0;
}

void looper_configure(struct looper *looper, enum origin origin,
                      const struct looper_settings *settings)
{
    bool cap_changed = looper->settings.max_in_flight != settings->max_in_flight;

    looper->origin = origin;
    looper->settings = *settings;
    if (cap_changed)
        LIST_FOR_EACH(group, &looper->handles[HANDLE_GROUP], struct group, handle.by_looper)
            group_rerank(group);
    looper_wake(looper);
    broker_changed(looper->broker, CHANGE_LOOPER, looper);
}

void looper_unname(struct looper *looper)
{
    struct broker *broker = looper->broker;

    selections_cancel(looper);
    broker_changed(broker, CHANGE_LOOPER_ENDED, looper);
    if (broker->recent_looper == looper)
        broker->recent_looper = NULL;
    hash_remove(&broker->loopers, &looper->by_name.node, looper->by_name.hash);
    list_unlink(&looper->by_broker);
    list_unlink(&looper->vacant);
    if (looper->account)
        looper->account->loopers--;
    looper->exited = true;
}

void looper_free(struct looper *looper)
{
    struct broker *broker = looper->broker;

    route_drop_spare(looper);
    LIST_FOR_EACH_SAFE(topic, &looper->idle_topics, struct topic, by_looper)
        topic_free(topic);
    trie_release(broker, looper->root);
    queue_deinit(&looper->future);
    queue_deinit(&looper->wall);
    queue_deinit(&looper->due[0]);
    queue_deinit(&looper->due[1]);
    tree_discard(&broker->deadlines, &looper->by_deadline);
    list_unlink(&looper->runnable);
    broker->owing -= looper->owing;
    free(looper);
}

COLD void looper_discard(struct looper *looper)
{
    looper_unname(looper);
    while (looper_reap(looper)) /* a group that was made for a refused member */
        ;
    looper_free(looper);
}

/* The daemon's limit holds even if it has been lowered since the looper got its own. */
static uint64_t effective(uint64_t own, uint64_t daemons)
{
    return own ? MIN(own, daemons) : daemons;
}

int looper_admit(struct looper *looper, uint64_t messages, uint64_t bytes)
{
    struct broker *broker = looper->broker;

    int r = limit_check(broker, "max_messages", "messages in this looper, dead ones included",
                        looper->messages, messages,
                        effective(looper->settings.max_messages, broker->limits.max_messages));
    if (r < 0)
        return r;
    return limit_check(broker, "max_bytes", "bytes in this looper's messages, dead ones included",
                       looper->bytes, bytes,
                       effective(looper->settings.max_bytes, broker->limits.max_bytes));
}

bool looper_is_idle(const struct looper *looper)
{
    return !looper->barriers.first && !looper->waiting && !queue_count(&looper->due[0]) &&
           !queue_count(&looper->due[1]) && !looper->copies[COPY_READY] &&
           !looper->copies[COPY_LEASED] && !looper_due_delayed(looper) && !looper_due_at(looper);
}

int64_t looper_next_due(const struct looper *looper)
{
    const struct message *delayed = queue_first(&looper->future), *at = queue_first(&looper->wall);

    return MIN(delayed ? delayed->due_ns : NS_NEVER,
               at ? ns_add(at->due_ns, -looper->broker->wall_offset_ns) : NS_NEVER);
}
