/* Handles that are shown what happens, and take nothing. */
#pragma once
#include "core/looper/handle.h"
#include "core/looper/looper.h"

struct monitor {
    struct handle handle;
    struct index_node by_name; /* of its looper, which is empty for a monitor of everything */
    struct node *node;         /* where its pattern ends, or NULL */
    struct list by_node;
    uint64_t missed; /* since the last gap was reported */
    uint16_t pattern_size;
    char pattern[];
};

void monitor_show(const struct trace *trace);

static inline bool looper_is_traced(const struct looper *looper)
{
    return !list_is_empty(&looper->broker->monitors) || looper->settings.history_ns;
}

/* Shows the monitors and the history a `struct trace` with these fields, if there are any. */
#define MONITOR_TRACE(of, ...)                                            \
    do {                                                                  \
        if (looper_is_traced(of))                                         \
            monitor_show(&(struct trace){ .looper = (of), __VA_ARGS__ }); \
    } while (0)

static inline struct span monitor_pattern(const struct monitor *monitor)
{
    return (struct span){ monitor->pattern, monitor->pattern_size };
}
