/* Plain subscriptions. */
#include "core/routing/route.h"

static void subscription_end(struct handle *handle)
{
    struct subscription *subscription = subscription_of(handle);

    handle_report_gap(handle, &subscription->missed);
    list_unlink(&subscription->by_route);
    route_release(subscription->route);
    handle_free(handle);
}

static void subscription_wake(struct handle *handle)
{
    handle_report_gap(handle, &subscription_of(handle)->missed);
    route_wake(subscription_of(handle)->route);
}

static struct rank subscription_next(const struct handle *handle)
{
    return tree_first_rank(&subscription_of(handle)->route->tickets);
}

static const struct handle_type subscription_type = { .kind = HANDLE_SUBSCRIPTION,
                                                      .listens = true,
                                                      .end = subscription_end,
                                                      .wake = subscription_wake,
                                                      .next_for = subscription_next };

int subscription_new(struct handle **out, struct looper *looper, struct client *client,
                     struct span pattern, uint64_t count)
{
    int r;
    struct subscription *subscription =
        handle_new(&subscription_type, client, looper, sizeof(*subscription) + pattern.size,
                   sizeof(struct route) + trie_bytes(pattern), &r);

    if (!subscription)
        return r;
    r = route_obtain(&subscription->route, looper, pattern, client->account);
    if (r < 0) {
        handle_free(&subscription->handle);
        return r;
    }
    subscription->remaining = count;
    subscription->pattern_size = (uint16_t)pattern.size;
    span_copy(subscription->pattern, pattern);
    list_append(&subscription->route->subscriptions, &subscription->by_route);
    route_wake(subscription->route);
    *out = &subscription->handle;
    return 0;
}
