#include "core/routing/shortage.h"

#include "core/routing/waiting.h"

void shortage_begin(struct route *route, const struct shortage *shortage, struct list *shortages)
{
    struct account *account = shortage->account;

    route->shortage = *shortage;
    tree_remove(&route->looper->routing.ready, &route->ready);
    list_append(shortages, &route->shortage.by_group);
    /* Only the first is looked at, so the easiest to satisfy go first. */
    if (shortage->with_reserve)
        list_prepend(&account->shortages, &route->shortage.by_account);
    else
        list_append(&account->shortages, &route->shortage.by_account);
    list_ensure(&account->ledger->short_accounts, &account->by_shortage);
}

NOINLINE void shortages_end(struct list *shortages)
{
    LIST_FOR_EACH_SAFE(route, shortages, struct route, shortage.by_group)
        route_rerank(route);
}

/* The first route of @account, if there is room for it beside @taken bytes. */
static struct route *relieved(const struct account *account, size_t taken)
{
    struct route *route = LIST_FIRST(&account->shortages, struct route, shortage.by_account);
    return route && account_may_copy(account, taken + route->shortage.bytes,
                                     route->shortage.with_reserve)
               ? route
               : NULL;
}

NOINLINE bool shortages_are_over(const struct ledger *ledger)
{
    LIST_FOR_EACH(account, &ledger->short_accounts, struct account, by_shortage)
        if (relieved(account, 0))
            return true;
    return false;
}

NOINLINE void shortages_review(struct ledger *ledger)
{
    LIST_FOR_EACH_SAFE(account, &ledger->short_accounts, struct account, by_shortage) {
        size_t taken = 0;
        for (struct route *route; (route = relieved(account, taken)); route_rerank(route))
            taken += route->shortage.bytes;
    }
}
