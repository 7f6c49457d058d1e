/* Making loopers, and changing their settings. */
#include <errno.h>

#include "core/broker.h"
#include "core/group/group.h"
#include "core/life/victim.h"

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
    const uint64_t max = broker->ledger.limits.max_loopers, share = max - max / 2;

    while (account->loopers >= share && evict(account))
        ;
    int r =
        limit_check(&broker->ledger, "max_loopers",
                    "loopers of this user, who may have half of them", account->loopers, 1, share);
    if (r < 0)
        return r;
    LIST_FOR_EACH(other, &broker->ledger.accounts, struct account, by_ledger)
        while (broker->loopers.count >= max && evict(other))
            ;
    return limit_check(&broker->ledger, "max_loopers", "loopers", broker->loopers.count, 1, max);
}

static void init_lists(struct looper *looper)
{
    struct list *lists[] = { &looper->runnable,
                             &looper->eager_idlers,
                             &looper->unannounced_holds,
                             &looper->finding.cursors,
                             &looper->routing.topics,
                             &looper->routing.waiting_topics,
                             &looper->routing.idle_topics,
                             &looper->values.waiting,
                             &looper->values.unchecked,
                             &looper->values.replays,
                             &looper->tallying.blocking,
                             &looper->victims,
                             &looper->bequests,
                             &looper->vacant };

    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        list_init(lists[i]);
    for (size_t kind = 0; kind < HANDLE_KINDS; kind++)
        list_init(&looper->handles[kind]);
}

int looper_new(struct looper **out, struct broker *broker, struct span name, struct client *maker)
{
    struct account *account = maker ? maker->account : NULL;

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
        .settings = broker->defaults,
        .own_settings = looper_settings_initial(),
        .routing = { .root = root, .changes = 1 },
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
    looper_changed(looper, CHANGE_MADE);
    *out = looper;
    return 0;
}

void looper_configure(struct looper *looper, enum origin origin,
                      const struct looper_settings *settings)
{
    const int64_t old_cap = looper->settings.max_in_flight;

    looper->origin = origin;
    looper->settings = looper->own_settings = *settings;
    for (unsigned row = 0; row < looper_fields.count; row++)
        if (settings->by_row[row] == looper_fields.rows[row].initial &&
            !(settings->pinned >> row & 1))
            looper->settings.by_row[row] = looper->broker->defaults.by_row[row];
    if (looper->settings.when_full != WHEN_FULL_DROP_OLDEST)
        victims_forget(looper);
    if (looper->settings.max_in_flight != old_cap)
        LIST_FOR_EACH(group, &looper->handles[HANDLE_GROUP], struct group, handle.by_looper)
            group_rerank(group);
    looper_wake(looper);
    looper_changed(looper, CHANGE_MADE);
}

void broker_set_defaults(struct broker *broker, const struct looper_settings *defaults)
{
    if (memcmp(broker->defaults.by_row, defaults->by_row, sizeof(defaults->by_row)) == 0)
        return;
    broker->defaults = *defaults;
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker)
        looper_configure(looper, looper->origin, &looper->own_settings);
}
