#include "core/broker.h"
#include "core/flow/estate.h"
#include "core/flow/idler.h"
#include "core/flow/pause.h"
#include "core/flow/watch.h"
#include "core/group/copy.h"
#include "core/group/lineup.h"
#include "core/group/rate.h"
#include "core/handover/parts.h"
#include "core/life/barrier.h"
#include "core/routing/monitor.h"
#include "core/routing/route.h"

DESCRIBED(sizeof(struct client), 152);
DESCRIBED(sizeof(struct subscription), 200);
DESCRIBED(sizeof(struct route), 296);
DESCRIBED(sizeof(struct group) - sizeof(struct group_settings), 928);
DESCRIBED(sizeof(struct lane), 184);
DESCRIBED(sizeof(struct member), 208);
DESCRIBED(sizeof(struct monitor), 184);
DESCRIBED(sizeof(struct barrier), 216);
DESCRIBED(sizeof(struct idler), 136);
DESCRIBED(sizeof(struct watch), 216);
DESCRIBED(sizeof(struct hold), 128);
DESCRIBED(sizeof(struct estate), 128);

/* Describes what is particular to a kind; @view has what all kinds share. A reader gets NULL for
 * the handle, and makes it: the broker's next id is the right one. Returns NULL after an error. */
typedef struct handle *kind_fn(struct handover *h, struct handle *handle, struct handle_view *view);

/* Whether a reader may go on to make one, whose text is @valid. */
static bool may_make(struct handover *h, bool valid)
{
    return h->reading && handover_expect(h, valid);
}

/* A pattern that is written out. That of a bare looper may be too long for a request. */
static bool is_pattern(struct span text)
{
    const struct span name = address_looper(text), topic = span_skip(text, name.size);

    return topic.size &&
           !address_check(span_equal(topic, SPAN("/**")) ? name : text, ADDRESS_PATTERN);
}

static bool is_in(const struct looper *looper, struct span pattern)
{
    return is_pattern(pattern) && span_equal(address_looper(pattern), looper_name(looper));
}

/* A route has no tickets to pay for until the messages come. */
static void hand_payer(struct handover *h, struct route *route)
{
    struct account *payer = hand_account(h, "payer", route->payer);

    if (payer)
        route->payer = payer;
}

static struct handle *hand_subscription(struct handover *h, struct handle *handle,
                                        struct handle_view *view)
{
    const struct span pattern = hand_text(h, "to", view->taker.pattern);

    if (may_make(h, is_in(view->looper, pattern)))
        handover_try(h, subscription_new(&handle, view->looper, view->client, pattern, 0));
    if (!handle)
        return NULL;
    struct subscription *subscription = subscription_of(handle);
    HAND(h, "remaining", subscription->remaining);
    HAND(h, "missed", subscription->missed);
    HAND(h, "replaying", subscription->replaying);
    HAND(h, "replayed_id", subscription->replayed_id);
    HAND(h, "values_made", subscription->values_made);
    hand_payer(h, subscription->route);
    return handle;
}

static struct handle *hand_group(struct handover *h, struct handle *handle,
                                 struct handle_view *view)
{
    struct group *group = handle ? group_of(handle) : NULL;
    struct group_view saved = group ? group_view(group) : (struct group_view){ 0 };

    saved.name = hand_text(h, "name", saved.name);
    saved.pattern = hand_text(h, "to", saved.pattern);
    HAND(h, "configured", saved.configured);
    hand_settings(h, &group_fields, saved.settings.by_row);
    if (may_make(h, saved.name.size && saved.name.size <= GROUP_NAME_MAX &&
                        is_in(view->looper, saved.pattern) &&
                        !group_find(view->looper, saved.name)))
        handover_try(h, group_new(&group, view->looper, view->uid, saved.name, saved.pattern,
                                  &saved.settings, saved.configured));
    if (!group)
        return NULL;
    const struct span starts = hand_bytes(h, "starts", buffer_span(&group->rate.starts));
    if (h->reading)
        handover_try(h, rate_restore(group, &(struct group_view){ .starts = starts }));
    hand_job_counts(h, &group->jobs);
    hand_payer(h, group->route);
    return &group->handle;
}

static struct handle *hand_member(struct handover *h, struct handle *handle,
                                  struct handle_view *view)
{
    struct taker_view *saved = &view->taker;
    struct handle *group = hand_handle_ref(h, "group", view->looper, HANDLE_GROUP,
                                           saved->group ? &saved->group->handle : NULL);

    HAND(h, "window", saved->window);
    HAND(h, "remaining", saved->remaining);
    HAND(h, "lease_ns", saved->lease_ns);
    HAND(h, "retired", saved->retired);
    const struct member_options options = { .window = saved->window,
                                            .count = saved->remaining,
                                            .lease_ns = saved->lease_ns };
    if (may_make(h, saved->lease_ns > 0) &&
        handover_try(h, member_new(&handle, group_of(group), view->client, &options))) {
        member_of(handle)->retired = saved->retired;
        group_of(group)->member_count -= saved->retired;
    }
    return handle;
}

static struct handle *hand_monitor(struct handover *h, struct handle *handle,
                                   struct handle_view *view)
{
    const struct span pattern = hand_text(h, "to", view->taker.pattern);

    if (may_make(h, !pattern.size || is_pattern(pattern)))
        handover_try(h, monitor_new(&handle, view->client, pattern));
    if (handle)
        HAND(h, "missed", CONTAINER_OF(handle, struct monitor, handle)->missed);
    return handle;
}

static struct handle *hand_barrier(struct handover *h, struct handle *handle,
                                   struct handle_view *view)
{
    struct barrier_view *saved = &view->barrier;
    bool times_out = saved->deadline_ns != NS_NEVER;

    saved->label = hand_text(h, "label", saved->label);
    HAND(h, "time_ns", saved->time_ns);
    HAND(h, "times_out", times_out);
    if (may_make(h, saved->label.size <= BARRIER_LABEL_MAX)) {
        const struct barrier_options options = { .label = saved->label,
                                                 .timeout_ns = times_out ? 0 : NS_NEVER };
        const int64_t now_ns = h->broker->now_ns;
        h->broker->now_ns = saved->time_ns;
        handover_try(h, barrier_new(&handle, view->looper, view->client, &options));
        h->broker->now_ns = now_ns;
    }
    if (!handle)
        return NULL;
    struct barrier *barrier = barrier_of(handle);
    HAND(h, "notify", barrier->notify);
    HAND(h, "reached", barrier->reached);
    HAND(h, "warned", barrier->warned);
    hand_timer(h, "timeout", view->looper, &barrier->timeout);
    return handle;
}

static struct handle *hand_idler(struct handover *h, struct handle *handle,
                                 struct handle_view *view)
{
    HAND(h, "keep", view->idler.keep);
    if (may_make(h, true))
        handover_try(h, idler_new(&handle, view->looper, view->client, view->idler.keep, false));
    return handle;
}

static struct handle *hand_watch(struct handover *h, struct handle *handle,
                                 struct handle_view *view)
{
    struct watch *watch = handle ? watch_of(handle) : NULL;
    struct watch_options options = { .to = hand_text(h, "to", view->watch.to) };
    bool firing = watch && tree_contains(&view->looper->timers, &watch->firing.node);

    if (watch)
        options.body = (struct span){ watch->text + watch->to_size, watch->body_size };
    options.body = hand_bytes(h, "body", options.body);
    if (may_make(h, is_in(view->looper, options.to) && !address_check(options.to, ADDRESS_TOPIC)))
        handover_try(h, watch_new(&handle, view->looper, view->client, &options));
    if (!handle)
        return NULL;
    watch = watch_of(handle);
    if (HAND(h, "fires", firing) && h->reading)
        watch_fire(handle, 0);
    hand_timer(h, "firing", view->looper, &watch->firing);
    watch->fd = hand_descriptor(h, "fd", watch->fd);
    HAND(h, "events", watch->events);
    HAND(h, "fired_events", watch->fired_events);
    HAND(h, "armed", watch->armed);
    HAND(h, "seq", watch->seq);
    HAND(h, "msg", watch->message_id);
    return handle;
}

/* For the kinds of which a client has one in a looper, and that have nothing of their own yet. */
static struct handle *hand_bare(struct handover *h, struct handle *handle, struct handle_view *view)
{
    bool made;
    int r = 0;

    if (!may_make(h, true))
        return handle;
    const size_t count = view->looper->handle_counts[view->kind];
    if (view->kind == HANDLE_HOLD)
        r = pause_hold(view->looper, view->client);
    else if (view->kind == HANDLE_WITNESS)
        r = quit_witness(view->looper, view->client);
    else
        estate_obtain(view->client, view->looper, view->kind, &made, &r);
    return handover_try(h, r) && handover_expect(h, view->looper->handle_counts[view->kind] > count)
               ? CONTAINER_OF(view->client->handles.prev, struct handle, by_client)
               : NULL;
}

/* Groups go before their members. */
static const struct kind {
    const char *name;
    kind_fn *hand;
    enum handle_kind kind;
    bool may_detach;
} kinds[] = {
    { "monitors", hand_monitor, HANDLE_MONITOR, false },
    { "subscriptions", hand_subscription, HANDLE_SUBSCRIPTION, false },
    { "groups", hand_group, HANDLE_GROUP, false },
    { "members", hand_member, HANDLE_MEMBER, false },
    { "barriers", hand_barrier, HANDLE_BARRIER, true },
    { "idlers", hand_idler, HANDLE_IDLER, false },
    { "watches", hand_watch, HANDLE_WATCH, true },
    { "holds", hand_bare, HANDLE_HOLD, false },
    { "witnesses", hand_bare, HANDLE_WITNESS, false },
    { "wills", hand_bare, HANDLE_WILLS, false },
    { "ties", hand_bare, HANDLE_TIES, false },
};

_Static_assert(ARRAY_LEN(kinds) == HANDLE_KINDS, "every kind of handle is handed over");

static void hand_handle(struct handover *h, const struct kind *kind, struct looper *looper,
                        struct handle *handle)
{
    struct handle_view view =
        handle ? handle_view(handle) : (struct handle_view){ .kind = kind->kind, .looper = looper };
    struct client *stand_in = NULL; /* for a client that has gone */

    HAND(h, "id", view.id);
    view.client = hand_ref(h, "client", REF_CLIENT, view.client);
    HAND(h, "detached", view.detached);
    if (!view.client) {
        HAND(h, "uid", view.uid);
        HAND(h, "pid", view.pid);
    }
    if (!handover_expect(h, view.detached ? kind->may_detach
                                          : view.client || kind->kind == HANDLE_GROUP))
        return;
    if (h->reading) {
        h->broker->next_id = h->broker->next_handle_id = view.id;
        if (!view.client && !handover_made(h, view.client = stand_in =
                                                  client_new(h->broker, NULL, view.uid, view.pid)))
            return;
    }
    if ((handle = kind->hand(h, handle, &view))) {
        handle->detached = view.detached;
        hand_identity(h, REF_HANDLE, handle);
    }
    if (stand_in)
        client_free(stand_in);
}

void hand_monitors(struct handover *h)
{
    HAND_LIST(h, kinds->name, false, handle, &h->broker->monitors, struct handle, by_looper)
        hand_handle(h, kinds, NULL, handle);
}

void hand_handles(struct handover *h, struct looper *looper)
{
    for (const struct kind *kind = kinds + 1; kind < kinds + ARRAY_LEN(kinds); kind++)
        HAND_LIST(h, kind->name, false, handle, &looper->handles[kind->kind], struct handle,
                  by_looper)
            hand_handle(h, kind, looper, handle);
}

/* A lane is known by its next copy. */
static void hand_turns(struct handover *h, struct group *group)
{
    HAND_EACH(h, "turns", true, struct lane *, lane, TREE_FIRST(&group->turns, struct lane, turn),
              TREE_ITEM(tree_next(&lane->turn), struct lane, turn)) {
        const struct copy *next = hand_ref(h, "next", REF_COPY, lane ? lane_next(lane) : NULL);
        uint64_t turn = lane ? lane->turn.rank.seq : 0;
        HAND(h, "turn", turn);
        lane = next && next->group == group ? next->lane : NULL;
        if (!handover_expect(h, lane && tree_contains(&group->turns, &lane->turn)))
            break;
        if (h->reading)
            tree_put(&group->turns, &lane->turn, (struct rank){ lane->turn.rank.time, turn });
    }
    HAND(h, "turns_begun", group->turns_begun);
}

static void hand_group_order(struct handover *h, struct group *group)
{
    struct looper *looper = group->handle.looper;
    struct route *route = group->route;

    hand_order(h, ORDER("others", REF_COPY, 0, struct copy, by_group, group, false), &group->others,
               group);
    hand_turns(h, group);
    HAND_IF(h, "route",
            route->groups.next == &group->by_route && route->groups.prev != &group->by_route)
        hand_order(h,
                   ORDER("groups", REF_HANDLE, HANDLE_GROUP, struct group, by_route, route, false),
                   &route->groups, route);
    HAND_LIST(h, "members", true, member, &group->members, struct member, by_group) {
        struct handle *handle =
            hand_handle_ref(h, "member", looper, HANDLE_MEMBER, member ? &member->handle : NULL);
        if (handle)
            hand_order(h, ORDER("leases", REF_COPY, 0, struct copy, by_member, member, false),
                       &member_of(handle)->leases, member_of(handle));
    }
    hand_order(h,
               ORDER("available", REF_HANDLE, HANDLE_MEMBER, struct member, by_turn, group, true),
               &group->available, group);
    if (h->reading)
        group_rerank(group);
}

static void hand_estates(struct handover *h, const char *name, struct looper *looper,
                         enum handle_kind kind)
{
    HAND_LIST(h, name, true, handle, &looper->handles[kind], struct handle, by_looper) {
        if (!(handle = hand_handle_ref(h, "estate", looper, kind, handle)))
            break;
        HAND_LIST(h, "messages", true, links, &estate_of(handle)->messages, struct links_part,
                  tie) {
            struct message *message =
                hand_message_ref(h, looper, MESSAGE_LINKS, links_message(links));
            if (h->reading && message)
                estate_tie(estate_of(handle), message);
        }
    }
}

void hand_handles_order(struct handover *h, struct looper *looper)
{
    HAND_LIST(h, "lineups", false, handle, &looper->handles[HANDLE_GROUP], struct handle, by_looper)
        if ((handle = hand_handle_ref(h, "group", looper, HANDLE_GROUP, handle))) {
            hand_group_order(h, group_of(handle));
            hand_timer(h, "reopening", looper, &group_of(handle)->rate.reopening);
        }
    HAND_EACH(h, "ready_groups", true, struct group *, group,
              TREE_FIRST(&looper->ready_groups, struct group, by_readiness),
              TREE_ITEM(tree_next(&group->by_readiness), struct group, by_readiness)) {
        struct handle *handle =
            hand_handle_ref(h, "group", looper, HANDLE_GROUP, group ? &group->handle : NULL);
        if (h->reading && handle) /* which puts it behind its equals */
            group_rerank(group_of(handle));
    }
    hand_estates(h, "willed", looper, HANDLE_WILLS);
    hand_estates(h, "tied", looper, HANDLE_TIES);
    hand_order(
        h,
        ORDER("eager_idlers", REF_HANDLE, HANDLE_IDLER, struct idler, eager, handle.looper, true),
        &looper->eager_idlers, looper);
    hand_order(h,
               ORDER("unannounced_holds", REF_HANDLE, HANDLE_HOLD, struct hold, unannounced,
                     handle.looper, true),
               &looper->unannounced_holds, looper);
    hand_order(h,
               ORDER("replays", REF_HANDLE, HANDLE_SUBSCRIPTION, struct subscription, by_replay,
                     handle.looper, true),
               &looper->values.replays, looper);
}

void hand_client(struct handover *h, struct client *client)
{
    HAND(h, "input_ended", client->input_ended);
    hand_order(h,
               ORDER("handles", REF_HANDLE, HANDLE_KINDS, struct handle, by_client, client, false),
               &client->handles, client);
    hand_order(h, ORDER("stalled", REF_HANDLE, HANDLE_KINDS, struct handle, stalled, client, true),
               &client->stalled, client);
    LIST_FOR_EACH(handle, &client->stalled, struct handle, stalled)
        handover_expect(h, handle->type->wake);
}
