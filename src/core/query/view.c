#include "core/view.h"

#include "core/flow/idler.h"
#include "core/flow/watch.h"
#include "core/group/copy.h"
#include "core/group/progress.h"
#include "core/life/barrier.h"
#include "core/life/tally.h"
#include "core/routing/monitor.h"
#include "core/routing/waiting.h"

struct broker_view broker_view(const struct broker *broker)
{
    return (struct broker_view){ .next_id = broker->next_id,
                                 .messages = broker->messages.count,
                                 .leases = broker->leased,
                                 .limits = broker->ledger.limits,
                                 .barrier_warning_ns = broker->barrier_warning_ns };
}

struct looper *looper_next(const struct broker *broker, const struct looper *previous)
{
    return LIST_ITEM(previous ? previous->by_broker.next : broker->all_loopers.next,
                     &broker->all_loopers, struct looper, by_broker);
}

struct looper_view looper_view(const struct looper *looper)
{
    return (struct looper_view){ .id = looper->id,
                                 .name = looper_name(looper),
                                 .has_maker = looper->account,
                                 .maker_uid = looper->account ? looper->account->uid : 0,
                                 .origin = looper->origin,
                                 .quitting = looper->quitting,
                                 .quit_dropped = looper->quit_dropped,
                                 .settings = looper->own_settings };
}

struct looper_status looper_status(const struct looper *looper)
{
    const bool paused = looper_is_paused(looper);
    struct looper_status status = {
        .idle = looper_is_idle(looper),
        .polling = !paused && !looper->quitting && !list_is_linked(&looper->runnable),
        .paused = paused,
        .next_ns = looper_next_due(looper),
        .max_messages = looper_max_messages(looper),
        .max_bytes = looper_max_bytes(looper),
        .barriers = looper->handle_counts[HANDLE_BARRIER],
        .subscribers = looper->handle_counts[HANDLE_SUBSCRIPTION],
    };

    LIST_FOR_EACH(group, &looper->handles[HANDLE_GROUP], struct group, handle.by_looper)
        status.subscribers += group->member_count;
    return status;
}

uint64_t looper_id(const struct looper *looper)
{
    return looper->id;
}

const struct looper_settings *looper_settings(const struct looper *looper)
{
    return &looper->settings;
}

const struct looper_counts *looper_counts(const struct looper *looper)
{
    return &looper->counts;
}

uint64_t looper_memory(const struct looper *looper)
{
    uint64_t bytes = looper->counts.bytes;

    for (size_t state = 0; state < COPY_STATES; state++)
        bytes += looper->counts.copies[state] * COPY_BYTES;
    return bytes;
}

struct group *group_next(const struct looper *looper, const struct group *previous)
{
    const struct handle *next =
        handle_next(looper, HANDLE_GROUP, previous ? &previous->handle : NULL);
    return next ? group_of(next) : NULL;
}

struct group_view group_view(const struct group *group)
{
    struct group_view view = { .id = group->handle.id,
                               .name = group_name(group),
                               .pattern = group_pattern(group),
                               .uid = group->handle.account->uid,
                               .configured = group->configured,
                               .settings = group->settings,
                               .looper = group->handle.looper,
                               .members = group->member_count,
                               .jobs = group->jobs };

    if (group->handle.looper->broker->stopping)
        view.starts = buffer_span(&group->rate.starts);
    memcpy(view.copies, group->copies, sizeof(view.copies));
    return view;
}

struct handle *handle_next(const struct looper *looper, enum handle_kind kind,
                           const struct handle *previous)
{
    if (kind != HANDLE_BARRIER)
        return LIST_ITEM(previous ? previous->by_looper.next : looper->handles[kind].next,
                         &looper->handles[kind], struct handle, by_looper);
    struct barrier *barrier =
        TREE_ITEM(previous ? tree_next(&barrier_of(previous)->by_rank) : looper->barriers.first,
                  struct barrier, by_rank);
    return barrier ? &barrier->handle : NULL;
}

struct handle *client_next_handle(const struct client *client, const struct handle *previous)
{
    return LIST_ITEM(previous ? previous->by_client.next : client->handles.next, &client->handles,
                     struct handle, by_client);
}

bool client_awaits_in(const struct client *client,
                      bool (*test)(const struct client *client, const struct looper *looper))
{
    LIST_FOR_EACH(waiter, &client->waiters, struct waiter, by_client)
        if (test(client, message_looper(waiter->message)))
            return true;
    return false;
}

static struct taker_view view_member(const struct member *member)
{
    return (struct taker_view){ .pattern = group_pattern(member->group),
                                .remaining = member->remaining,
                                .group = member->group,
                                .window = member->window,
                                .leased = member->leased,
                                .lease_ns = member->lease_ns,
                                .retired = member->retired };
}

static void view_kind(const struct handle *handle, struct handle_view *view)
{
    if (view->kind == HANDLE_SUBSCRIPTION) {
        const struct subscription *subscription = subscription_of(handle);
        view->taker.pattern = subscription_pattern(subscription);
        view->taker.remaining = subscription->remaining;
    } else if (view->kind == HANDLE_MEMBER) {
        view->taker = view_member(member_of(handle));
    } else if (view->kind == HANDLE_MONITOR) {
        view->taker.pattern = monitor_pattern(CONTAINER_OF(handle, struct monitor, handle));
    } else if (view->kind == HANDLE_BARRIER) {
        const struct barrier *barrier = barrier_of(handle);
        view->barrier = (struct barrier_view){ barrier_label(barrier), barrier->by_rank.rank.time,
                                               barrier_deadline(barrier) };
    } else if (view->kind == HANDLE_IDLER) {
        view->idler.keep = CONTAINER_OF(handle, struct idler, handle)->keep;
    } else if (view->kind == HANDLE_WATCH) {
        const struct watch *watch = watch_of(handle);
        view->watch = (struct watch_view){ watch_address(watch), watch->fd, watch->events,
                                           watch->seq, watch->armed };
    }
}

struct handle_view handle_view(const struct handle *handle)
{
    struct handle_view view = { .kind = handle->type->kind,
                                .id = handle->id,
                                .looper = handle->looper,
                                .client = handle->client,
                                .uid = handle->account->uid,
                                .pid = handle->pid,
                                .detached = handle->detached };

    view_kind(handle, &view);
    return view;
}

uint64_t handle_id(const struct handle *handle)
{
    return handle->id;
}

static int compare_ids(const void *left, const void *right)
{
    const struct message *const *a = left, *const *b = right;
    return ((*a)->id > (*b)->id) - ((*a)->id < (*b)->id);
}

const struct message **broker_list_messages(const struct broker *broker, bool durable)
{
    const struct message **messages = calloc(broker->messages.count + 1, sizeof(*messages));
    size_t count = 0;

    if (!messages)
        return NULL;
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker) {
        if (looper->counts.durable == (durable ? 0 : looper->counts.messages))
            continue;
        for (const struct message *message = NULL;
             (message = topics_next_message(looper, message));)
            if (durable == ((message->flags & MESSAGE_DURABLE) != 0))
                messages[count++] = message;
    }
    qsort(messages, count, sizeof(*messages), compare_ids);
    return messages;
}

struct envelope message_envelope(const struct message *message)
{
    return (struct envelope){ .id = message->id,
                              .to = topic_address(message->topic),
                              .body = message_body(message),
                              .when_wall_ns =
                                  message->place == PLACE_WILL ? NS_NEVER : message_when(message),
                              .due_ns = message->due_ns,
                              .uid = message->uid,
                              .to_is_plain = message->topic->plain,
                              .is_bare = !message->flags,
                              .is_durable = message->flags & MESSAGE_DURABLE,
                              .is_kept =
                                  message_has_copies(message) || message->state & MESSAGE_VALUE };
}

struct progress_view message_progress(const struct message *message)
{
    const bool has_copies = message_has_copies(message);
    const bool retained = message->state & MESSAGE_VALUE;
    struct progress_view view = {
        /* One that is ending is pending again, unless a later one may have taken over its key. */
        .handed_over = !(message->state & MESSAGE_PENDING) &&
                       (has_copies || retained || message->flags & MESSAGE_KEY) &&
                       message->place != PLACE_WILL,
        .out = has_copies,
        .retained = retained,
        .placed = message->flags & MESSAGE_AT && message_fell_due(message),
    };

    if (view.placed) {
        view.rank = (struct rank){ message->due_ns, message_at(message)->seq };
        view.expiry_ns = message_expiry(message);
    }
    return view;
}

uint64_t message_id(const struct message *message)
{
    return message->id;
}

bool message_may_have_progressed(const struct message *message)
{
    return message->progress || message->flags & (MESSAGE_AT | MESSAGE_KEY | MESSAGE_LINKS);
}

struct message_status message_status(const struct message *message)
{
    const struct looper *looper = message_looper(message);
    const struct rank rank = message_order(message);
    const struct barrier *barrier = barrier_holding(looper, message, rank);

    if (message->place == PLACE_OUT)
        return (struct message_status){ .standing = STANDING_OUT };
    if (rank.time > looper->broker->now_ns)
        return (struct message_status){ .standing = STANDING_FUTURE };
    if (barrier)
        return (struct message_status){ .standing = STANDING_HELD, .held_by = barrier->handle.id };
    if (looper_is_paused(looper))
        return (struct message_status){ .standing = STANDING_PAUSED };
    if (tally_blocks(message)) {
        const struct tally *tally = tally_find(looper, message_text(message, TERM_AFTER_TAG));
        return (struct message_status){ .standing = STANDING_BLOCKED,
                                        .unfinished = tally->live,
                                        .dead = tally->dead };
    }
    return (struct message_status){ .standing = STANDING_WAITING,
                                    .takers = topic_subscribers(message->topic),
                                    .lacks_room = topic_lacks_room(message->topic) };
}

const struct copy *copy_next(const struct message *message, const struct copy *previous)
{
    if (!message->progress)
        return NULL;
    return LIST_ITEM(previous ? previous->by_message.next : message->progress->copies.next,
                     &message->progress->copies, struct copy, by_message);
}

struct copy_view copy_view(const struct copy *copy)
{
    const bool leased = copy->state == COPY_LEASED;

    return (struct copy_view){
        .group_id = copy->group->handle.id,
        .state = (enum copy_state)copy->state,
        .attempts = copy->attempts,
        .retried = copy->retried,
        .overtaken = copy->overtaken,
        .until_ns = leased || copy->state == COPY_BACKOFF ? timer_deadline(&copy->timer) : 0,
        .reason = copy_reason(copy),
        .detail = copy_detail(copy),
        .died_wall_ns = copy->state == COPY_DEAD ? timer_deadline(&copy->timer) : 0,
        .keeps_slot = copy->started && !copy->attempts && copy->group->settings.max_per_topic,
        .message = copy->message,
        .group = group_name(copy->group),
        .removed = copy->removed || copy->replaced,
        .pid = leased ? copy->member->handle.pid : 0,
    };
}

/* A snapshot is the message up to its body, with no valid pointer, and then its address. */

static struct span head_of(const struct message *message)
{
    return span_between((const char *)message, span_end(message_tag(message)));
}

size_t message_snapshot_size(const struct message *message)
{
    return head_of(message).size + message->topic->address_size;
}

void message_snapshot(const struct message *message, void *snapshot)
{
    struct message *copy = snapshot;

    span_copy(span_copy(snapshot, head_of(message)), topic_address(message->topic));
    copy->progress = NULL;
    copy->slot = message->topic->address_size;
}

void snapshot_read(const void *snapshot, struct draft *draft, struct progress_view *progress)
{
    const struct message *message = snapshot;

    message_unpack(message, draft);
    draft->to = (struct span){ span_end(head_of(message)), message->slot };
    draft->body = (struct span){ 0 };
    *progress = message_progress(message);
}
