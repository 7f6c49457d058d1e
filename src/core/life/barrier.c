#include "core/life/barrier.h"

#include <errno.h>

#include "core/routing/monitor.h"
#include "core/routing/position.h"

uint64_t *barrier_stretch(struct looper *looper, struct rank rank)
{
    if (!looper->barriers.first)
        return &looper->unfinished;
    struct barrier *next = TREE_ITEM(tree_after(&looper->barriers, rank), struct barrier, by_rank);
    return next ? &next->unfinished : &looper->unfinished;
}

static void lift(struct barrier *barrier, struct span reason, bool tell_owner)
{
    struct handle *handle = &barrier->handle;
    struct looper *looper = handle->looper;

    if (tell_owner && barrier->notify && handle->client)
        client_notify(handle->client,
                      (struct notice){ .kind = NOTICE_LIFTED, .id = handle->id, .text = reason });
    MONITOR_TRACE(looper, .kind = TRACE_UNBARRIER, .barrier = handle, .reason = reason);
    barrier_changed(barrier, CHANGE_ENDED);

    tree_remove(&looper->barriers, &barrier->by_rank);
    *barrier_stretch(looper, barrier->by_rank.rank) += barrier->unfinished;
    looper_disarm(looper, &barrier->timeout);
    handle_free(handle);
}

static void barrier_end(struct handle *handle)
{
    bool quit = handle->looper->exited;

    lift(barrier_of(handle), quit ? SPAN("quit") : SPAN("closed"), quit);
}

static int time_out(struct timer *timer)
{
    lift(CONTAINER_OF(timer, struct barrier, timeout), SPAN("timeout"), true);
    return 0;
}

void barrier_lift(struct handle *handle, const struct client *asker)
{
    lift(barrier_of(handle), SPAN("unbarrier"), handle->client != asker);
}

static const struct handle_type barrier_type = { .kind = HANDLE_BARRIER, .end = barrier_end };

static void place(struct barrier *barrier, struct span label, int64_t time_ns, int64_t deadline_ns)
{
    struct looper *looper = barrier->handle.looper;

    barrier->label_size = (uint8_t)label.size;
    span_copy(barrier->label, label);
    /* Whatever is due is ahead of it. */
    barrier->unfinished = looper->unfinished;
    looper->unfinished = 0;
    tree_put(&looper->barriers, &barrier->by_rank, (struct rank){ time_ns, barrier->handle.id });
    if (deadline_ns != NS_NEVER)
        looper_arm(looper, &barrier->timeout, deadline_ns, time_out);
}

int barrier_new(struct handle **out, struct looper *looper, struct client *client,
                const struct barrier_options *options)
{
    struct broker *broker = looper->broker;
    int r;

    if (looper->quitting)
        return -ESHUTDOWN;
    struct barrier *barrier =
        handle_new(&barrier_type, client, looper, sizeof(*barrier) + options->label.size, 0, &r);
    if (!barrier)
        return r;

    barrier->handle.detached = options->detach;
    barrier->notify = options->notify;
    place(barrier, options->label, broker->now_ns,
          options->timeout_ns == NS_NEVER ? NS_NEVER : ns_add(broker->now_ns, options->timeout_ns));

    barrier_changed(barrier, CHANGE_MADE);
    MONITOR_TRACE(looper, .kind = TRACE_BARRIER, .barrier = &barrier->handle);
    *out = &barrier->handle;
    return 0;
}

int barrier_reinstate(const struct handle *handle, struct span label, int64_t time_ns,
                      int64_t deadline_ns)
{
    struct barrier *barrier = calloc(1, sizeof(*barrier) + label.size);

    if (!barrier)
        return -ENOMEM;
    barrier->handle = *handle;
    barrier->handle.type = &barrier_type;
    barrier->handle.detached = true;
    barrier->handle.bytes = sizeof(*barrier) + label.size;
    handle_link(&barrier->handle);
    place(barrier, label, time_ns, deadline_ns);
    return 0;
}

static bool is_behind(const struct barrier *barrier, const struct message *message)
{
    return !message || rank_before(barrier->by_rank.rank, message_order(message));
}

static bool is_reached(const struct looper *looper, const struct barrier *barrier)
{
    /* Messages are counted only once their looper has seen that they are due. */
    return barrier->unfinished == 0 && is_behind(barrier, queue_first(&looper->future)) &&
           is_behind(barrier, queue_first(&looper->wall));
}

int64_t barriers_report(struct looper *looper)
{
    struct broker *broker = looper->broker;
    struct barrier *barrier = barrier_first(looper);

    if (!barrier)
        return NS_NEVER;
    if (barrier->notify && !barrier->reached && barrier->handle.client &&
        is_reached(looper, barrier)) {
        barrier->reached = true;
        client_notify(barrier->handle.client,
                      (struct notice){ .kind = NOTICE_REACHED, .id = barrier->handle.id });
    }

    const struct message *held = queue_first(&looper->due[0]);
    if (barrier->warned || !held || !is_behind(barrier, held))
        return NS_NEVER;
    int64_t warning_ns = ns_add(held->due_ns, broker->barrier_warning_ns);
    if (warning_ns > broker->now_ns)
        return warning_ns;
    barrier->warned = true;
    broker->host->barrier_lingers(broker, &barrier->handle);
    return NS_NEVER;
}
