/* The patterns of the monitors that name one looper are a trie of their own, as they outlast it.
 * A node's takers are the head of a list of monitors. */
#include "core/routing/monitor.h"

#include <errno.h>

#include "core/routing/topic.h"

static struct monitor *indexed(struct index_node *node)
{
    return node ? CONTAINER_OF(node, struct monitor, by_name) : NULL;
}

/* Returns @monitor or the first after it that names the looper @name, or NULL. */
static struct monitor *named(struct monitor *monitor, struct span name)
{
    while (monitor && !span_equal(address_looper(monitor_pattern(monitor)), name))
        monitor = indexed(index_next(&monitor->by_name));
    return monitor;
}

static struct monitor *first_named(const struct broker *broker, struct span name)
{
    return named(indexed(index_find(&broker->monitor_index, hash_bytes(name, broker->seed))), name);
}

static struct node *root_of(const struct monitor *monitor)
{
    struct node *node = monitor->node;

    while (node->parent)
        node = node->parent;
    return node;
}

static struct node *obtain_node(struct broker *broker, struct span pattern)
{
    const struct monitor *other = first_named(broker, address_looper(pattern));

    if (other)
        return trie_obtain(&broker->forest, root_of(other), pattern);
    struct node *root = trie_new(),
                *node = root ? trie_obtain(&broker->forest, root, pattern) : NULL;
    trie_release(&broker->forest, root);
    return node;
}

static int join_node(struct monitor *monitor, struct broker *broker)
{
    struct node *node = obtain_node(broker, monitor_pattern(monitor));

    if (node && !node->takers && (node->takers = malloc(sizeof(struct list))))
        list_init(node->takers);
    if (!node || !node->takers) {
        trie_release(&broker->forest, node);
        return -ENOMEM;
    }
    monitor->node = node;
    list_append(node->takers, &monitor->by_node);
    return 0;
}

static void leave_node(struct monitor *monitor, struct broker *broker)
{
    list_unlink(&monitor->by_node);
    if (list_is_empty(monitor->node->takers)) {
        free(monitor->node->takers);
        monitor->node->takers = NULL;
    }
    trie_release(&broker->forest, monitor->node);
}

static void monitor_wake(struct handle *handle)
{
    handle_report_gap(handle, &CONTAINER_OF(handle, struct monitor, handle)->missed);
}

static void monitor_end(struct handle *handle)
{
    struct monitor *monitor = CONTAINER_OF(handle, struct monitor, handle);

    monitor_wake(handle);
    index_remove(&handle_broker(handle)->monitor_index, &monitor->by_name);
    if (monitor->node)
        leave_node(monitor, handle_broker(handle));
    handle_free(handle);
}

static const struct handle_type monitor_type = {
    .kind = HANDLE_MONITOR, .listens = true, .end = monitor_end, .wake = monitor_wake
};

int monitor_new(struct handle **out, struct client *client, struct span pattern)
{
    struct broker *broker = client->broker;
    int r;
    struct monitor *monitor =
        handle_new(&monitor_type, client, NULL, sizeof(*monitor) + pattern.size,
                   pattern.size ? sizeof(struct node) + trie_bytes(pattern) : 0, &r);

    if (!monitor)
        return r;
    monitor->pattern_size = (uint16_t)pattern.size;
    span_copy(monitor->pattern, pattern);
    r = pattern.size ? join_node(monitor, broker) : 0;
    if (r < 0) {
        handle_free(&monitor->handle);
        return r;
    }
    index_add(&broker->monitor_index, &monitor->by_name,
              hash_bytes(address_looper(pattern), broker->seed));
    *out = &monitor->handle;
    return 0;
}

static void show(struct monitor *monitor, const struct trace *trace)
{
    struct broker *broker = trace->looper->broker;

    broker->work++;
    if (broker->host->may_monitor(monitor->handle.client, trace->looper) &&
        handle_has_room(&monitor->handle, &monitor->missed))
        broker->host->trace(monitor->handle.client, monitor->handle.id, trace);
}

static void show_to_named(struct span name, const struct trace *trace)
{
    for (struct monitor *monitor = first_named(trace->looper->broker, name); monitor;
         monitor = named(indexed(index_next(&monitor->by_name)), name))
        show(monitor, trace);
}

static void show_to_list(void *monitors, void *trace)
{
    LIST_FOR_EACH(monitor, (struct list *)monitors, struct monitor, by_node)
        show(monitor, trace);
}

NOINLINE void monitor_show(const struct trace *trace)
{
    struct broker *broker = trace->looper->broker;
    const struct span name = looper_name(trace->looper);
    const struct monitor *first;

    /* TRACE_QUIT stands for all that an exit drops. */
    if (trace->looper->exited && trace->kind != TRACE_QUIT)
        return;
    if (trace->looper->settings.history_ns && broker->host->record)
        broker->host->record(broker, trace);
    if (list_is_empty(&broker->monitors))
        return;
    show_to_named(SPAN(""), trace);
    if (!trace->message)
        show_to_named(name, trace);
    else if ((first = first_named(broker, name)))
        trie_match_in(&broker->forest, root_of(first), trace->message->topic->node, show_to_list,
                      (void *)trace);
}
