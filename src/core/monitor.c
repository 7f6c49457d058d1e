#include "core/monitor.h"

#include <errno.h>

#include "core/route.h"
#include "core/trie.h"

static struct subscription *monitor_of(struct index_node *node)
{
    return node ? CONTAINER_OF(node, struct subscription, by_name) : NULL;
}

/* Returns @monitor or the first after it that names the looper @name, or NULL. */
static struct subscription *named(struct subscription *monitor, struct span name)
{
    while (monitor && !span_equal(address_looper(subscription_pattern(monitor)), name))
        monitor = monitor_of(index_next(&monitor->by_name));
    return monitor;
}

/* The monitors of everything have an empty @name. */
static struct subscription *first_named(const struct broker *broker, struct span name)
{
    return named(monitor_of(index_find(&broker->monitor_index, hash_bytes(name, broker->seed))),
                 name);
}

/* The patterns of the monitors that name one looper are a trie of their own, as they outlast it. */
static struct node *root_of(const struct subscription *monitor)
{
    struct node *node = monitor->route->node;

    while (node->parent)
        node = node->parent;
    return node;
}

static struct node *obtain_node(struct broker *broker, struct span pattern)
{
    const struct subscription *other = first_named(broker, address_looper(pattern));

    if (other)
        return trie_obtain(broker, root_of(other), pattern);
    struct node *root = trie_new(), *node = root ? trie_obtain(broker, root, pattern) : NULL;
    trie_release(broker, root);
    return node;
}

/* Its route is only the list of the monitors that have its pattern. */
static int join_route(struct subscription *monitor, struct broker *broker)
{
    const struct span pattern = subscription_pattern(monitor);
    const size_t bytes = sizeof(struct route) + sizeof(struct node) + trie_bytes(pattern);

    int r = account_admit(monitor->handle.account, bytes);
    if (r < 0)
        return r;
    struct node *node = obtain_node(broker, pattern);
    if (node && !node->route && (node->route = malloc(sizeof(*node->route)))) {
        *node->route = (struct route){ .node = node };
        list_init(&node->route->subscriptions);
    }
    if (!node || !node->route) {
        trie_release(broker, node);
        return -ENOMEM;
    }
    monitor->route = node->route;
    list_append(&node->route->subscriptions, &monitor->by_taker);
    monitor->handle.bytes += bytes;
    account_charge(monitor->handle.account, bytes);
    return 0;
}

static void leave_route(struct subscription *monitor, struct broker *broker)
{
    struct node *node = monitor->route->node;

    list_unlink(&monitor->by_taker);
    if (list_is_empty(&node->route->subscriptions)) {
        free(node->route);
        node->route = NULL;
    }
    trie_release(broker, node);
}

static void monitor_wake(struct handle *handle)
{
    subscription_report_gap(subscription_of(handle));
}

static void monitor_end(struct handle *handle)
{
    struct subscription *monitor = subscription_of(handle);
    struct broker *broker = handle->account->broker;

    monitor_wake(handle);
    index_remove(&broker->monitor_index, &monitor->by_name);
    if (monitor->route)
        leave_route(monitor, broker);
    handle_free(handle);
}

static const struct handle_type monitor_type = {
    .kind = HANDLE_MONITOR, .listens = true, .end = monitor_end, .wake = monitor_wake
};

int monitor_new(struct subscription **out, struct client *client, struct span pattern)
{
    struct broker *broker = client->broker;
    int r;
    struct subscription *monitor = subscription_alloc(&monitor_type, client, NULL, pattern, &r);

    if (!monitor)
        return r;
    r = pattern.size ? join_route(monitor, broker) : 0;
    if (r < 0) {
        handle_free(&monitor->handle);
        return r;
    }
    index_add(&broker->monitor_index, &monitor->by_name,
              hash_bytes(address_looper(pattern), broker->seed));
    *out = monitor;
    return 0;
}

static void show(struct subscription *monitor, const struct trace *trace)
{
    struct broker *broker = trace->looper->broker;

    broker->work++;
    if (broker->host->may_monitor(monitor->handle.client, trace->looper) &&
        subscription_has_room(monitor))
        broker->host->trace(monitor, trace);
}

static void show_to_named(struct span name, const struct trace *trace)
{
    for (struct subscription *monitor = first_named(trace->looper->broker, name); monitor;
         monitor = named(monitor_of(index_next(&monitor->by_name)), name))
        show(monitor, trace);
}

static void show_to_route(struct route *route, void *trace)
{
    LIST_FOR_EACH(monitor, &route->subscriptions, struct subscription, by_taker)
        show(monitor, trace);
}

NOINLINE void monitor_show(const struct trace *trace)
{
    struct broker *broker = trace->looper->broker;
    const struct span name = looper_name(trace->looper);
    const struct subscription *first;

    /* TRACE_QUIT stands for all that an exit drops. */
    if (trace->looper->exited && trace->kind != TRACE_QUIT)
        return;
    show_to_named(SPAN(""), trace);
    if (!trace->message)
        show_to_named(name, trace);
    else if ((first = first_named(broker, name)))
        trie_match_in(broker, root_of(first), trace->message->topic->node, show_to_route,
                      (void *)trace);
}
