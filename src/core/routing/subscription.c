/* Plain subscriptions. */
#include "core/routing/route.h"

static void subscription_end(struct handle *handle)
{
    struct subscription *subscription = subscription_of(handle);

    handle_report_gap(handle, &subscription->missed);
    list_unlink(&subscription->by_route);
    list_unlink(&subscription->by_replay);
    route_release(subscription->route);
    handle_free(handle);
}

static void subscription_wake(struct handle *handle)
{
    struct subscription *subscription = subscription_of(handle);

    handle_report_gap(handle, &subscription->missed);
    if (subscription->replaying)
        list_ensure(&handle->looper->values.replays, &subscription->by_replay);
    route_wake(subscription->route);
}

static struct rank subscription_next(const struct handle *handle)
{
    const struct subscription *subscription = subscription_of(handle);

    if (subscription->replaying && !looper_is_paused(handle->looper))
        return (struct rank){ INT64_MIN, 0 };
    return tree_first_rank(&subscription->route->tickets);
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
    list_init(&subscription->by_replay);
    subscription->remaining = count;
    subscription->pattern_size = (uint16_t)pattern.size;
    span_copy(subscription->pattern, pattern);
    list_append(&subscription->route->subscriptions, &subscription->by_route);
    route_wake(subscription->route);
    *out = &subscription->handle;
    return 0;
}

void subscription_want_values(struct handle *handle)
{
    struct subscription *subscription = subscription_of(handle);

    subscription->replaying = handle->looper->counts.retained;
    subscription->values_made = handle->looper->values.made;
    subscription_wake(handle);
}
