#include "core/group/copy.h"
#include "core/group/lineup.h"
#include "core/handover/parts.h"

struct account *hand_account(struct handover *h, const char *name, const struct account *account)
{
    uint32_t uid = account ? account->uid : 0;

    HAND(h, name, uid);
    struct account *found = h->error ? NULL : account_obtain(&h->broker->ledger, uid);
    return handover_made(h, found) ? found : NULL;
}

void hand_settings(struct handover *h, const struct field_set *set, int64_t *by_row)
{
    for (unsigned row = 0; row < set->count; row++) {
        const struct field *field = &set->rows[row];
        HAND_USUALLY(h, field->name, by_row[row], field->initial);
        handover_expect(h, !h->reading || by_row[row] == field->initial ||
                               (by_row[row] >= field->min && by_row[row] <= field_max(field)));
    }
}

void hand_job_counts(struct handover *h, struct job_counts *jobs)
{
    HAND(h, "acked", jobs->acked);
    HAND(h, "failed", jobs->failed);
    HAND(h, "died", jobs->died);
}

struct handle *hand_handle_ref(struct handover *h, const char *name, struct looper *looper,
                               enum handle_kind kind, struct handle *handle)
{
    handle = hand_ref(h, name, REF_HANDLE, handle);
    return handover_expect(h, handle && handle->looper == looper && handle->type->kind == kind)
               ? handle
               : NULL;
}

void timers_number(struct looper *looper, bool numbered)
{
    uint64_t place = 0;

    for (struct tree_node *node = looper->timers.first; node; node = tree_next(node))
        node->rank.seq = numbered ? ++place : 0;
}

void hand_timer(struct handover *h, const char *name, struct looper *looper, struct timer *timer)
{
    const bool armed = tree_contains(&looper->timers, &timer->node);
    struct rank rank = { 0 };

    HAND_IF(h, name, armed) {
        rank = timer->node.rank;
        HAND(h, "deadline_ns", rank.time);
        HAND(h, "place", rank.seq);
    }
    if (!h->reading || !armed)
        return;
    if (rank.seq)
        tree_put(&looper->timers, &timer->node, rank);
    else
        looper_disarm(looper, timer);
}

static bool belongs(const struct order *order, const char *item, const void *owner)
{
    if (order->kind == REF_HANDLE && order->handle_kind != HANDLE_KINDS &&
        ((const struct handle *)(const void *)item)->type->kind != order->handle_kind)
        return false;
    if (order->kind == REF_COPY && ((const struct copy *)(const void *)item)->line == LINE_GROUP)
        return false;
    return memcmp(item + order->owner, &owner, sizeof(owner)) == 0;
}

void hand_order(struct handover *h, const struct order *order, struct list *head, const void *owner)
{
    while (h->reading && order->is_choice && !list_is_empty(head))
        list_unlink(head->next);
    HAND_EACH(h, order->name, true, struct list *, link, list_item(head->next, head, 0),
              list_item(link->next, head, 0)) {
        char *item = hand_ref(h, "ref", order->kind, link ? (char *)link - order->link : NULL);
        if (h->reading && handover_expect(h, item && belongs(order, item, owner))) {
            link = (void *)(item + order->link);
            list_unlink(link);
            list_append(head, link);
        }
    }
}
