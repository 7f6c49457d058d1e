#include "core/restore.h"

#include <errno.h>

#include "core/flow/estate.h"
#include "core/group/progress.h"
#include "core/group/rate.h"
#include "core/life/barrier.h"
#include "core/life/lifecycle.h"
#include "core/life/memo.h"
#include "core/routing/monitor.h"

/* The ordinary constructors take broker.next_id and heed the limits. This lends them @id and lifts
 * the limits, which it returns for the caller to put back. */
static struct limits make_way(struct broker *broker, uint64_t id)
{
    struct limits limits = broker->ledger.limits;

    broker->ledger.limits = LIMITS_NONE;
    broker->next_id = id;
    return limits;
}

int restore_looper(struct broker *broker, const struct looper_view *saved)
{
    struct account *account =
        saved->has_maker ? account_obtain(&broker->ledger, saved->maker_uid) : NULL;
    struct looper *looper;

    if (saved->has_maker && !account)
        return -ENOMEM;
    if (looper_find(broker, saved->name))
        return -EINVAL;

    struct limits limits = make_way(broker, saved->id);
    int r = looper_new(&looper, broker, saved->name,
                       account ? &(struct client){ .account = account } : NULL);
    broker->ledger.limits = limits;
    if (r < 0)
        return r;
    looper->quitting = saved->quitting;
    looper->quit_dropped = saved->quit_dropped;
    looper_configure(looper, saved->origin, &saved->settings);
    return 0;
}

int restore_group(struct broker *broker, const struct group_view *saved)
{
    struct looper *looper = looper_find(broker, address_looper(saved->pattern));
    struct group *group;

    if (!looper || group_find(looper, saved->name))
        return -EINVAL;

    struct limits limits = make_way(broker, saved->id);
    int r = group_new(&group, looper, saved->uid, saved->name, saved->pattern, &saved->settings,
                      saved->configured);
    broker->ledger.limits = limits;
    return r < 0 ? r : rate_restore(group, saved);
}

int restore_barrier(struct broker *broker, struct span looper, const struct handle_view *saved)
{
    const struct handle handle = {
        .id = saved->id,
        .looper = looper_find(broker, looper),
        .account = account_obtain(&broker->ledger, saved->uid),
        .pid = saved->pid,
    };

    if (!handle.account)
        return -ENOMEM;
    if (!handle.looper)
        return -EINVAL;
    return barrier_reinstate(&handle, saved->barrier.label, saved->barrier.time_ns,
                             saved->barrier.deadline_ns);
}

void restore_expect(struct broker *broker, size_t messages)
{
    hash_reserve(&broker->messages, messages);
}

void restore_post_wills(struct broker *broker)
{
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker)
        estates_settle(looper, SIZE_MAX);
}

void restore_withhold(struct broker *broker, bool withheld)
{
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker) {
        looper->withheld = withheld && looper->counts.messages;
        looper_wake(looper);
    }
}

void restore_ids(struct broker *broker, uint64_t next_id)
{
    broker->next_id = next_id;
}

void restore_clocks(struct broker *broker, int64_t now_ns, int64_t wall_offset_ns)
{
    broker->now_ns = now_ns;
    broker->wall_offset_ns = wall_offset_ns;
}

/* NULL if the group has ended. */
static struct group *find_group(const struct looper *looper, const struct copy_view *saved)
{
    struct handle *handle = handle_find(looper->broker, HANDLE_GROUP, saved->group_id);
    return handle && handle->looper == looper ? group_of(handle) : NULL;
}

static bool has_copies(const struct looper *looper, const struct saved_message *saved)
{
    for (size_t i = 0; i < saved->copy_count; i++)
        if (find_group(looper, &saved->copies[i]))
            return true;
    return false;
}

static int restore_copy(struct message *message, struct group *group, const struct copy_view *saved,
                        bool carried)
{
    const bool leased = saved->state == COPY_LEASED;
    struct copy *copy = copy_new(message, group);

    if (!copy)
        return -ENOMEM;
    copy->attempts = saved->attempts;
    copy->retried = saved->retried;
    copy->overtaken = saved->overtaken;
    if (copy_set_failure(copy, leased ? SPAN("the daemon crashed") : saved->reason,
                         leased ? (struct span){ 0 } : saved->detail) < 0)
        return -ENOMEM;
    if (leased)
        MONITOR_TRACE(message_looper(message), .kind = TRACE_NACK, .message = message, .copy = copy,
                      .reason = copy_reason(copy));
    if (saved->attempts || saved->keeps_slot)
        copy_resume(copy);
    if (saved->state == COPY_BACKOFF || saved->state == COPY_DEAD) {
        copy_place(copy, saved->state,
                   saved->state == COPY_DEAD ? saved->died_wall_ns : saved->until_ns);
        copy->carried = carried && saved->state == COPY_BACKOFF;
    } else if (leased && (copy->overtaken || copy_is_spent(copy))) {
        copy_place(copy, COPY_DEAD, broker_wall_now(message_broker(message)));
        copy->overtaken = false; /* it died of the crash, and takes no other's place */
        message_broker(message)->host->copy_died(message_broker(message), copy);
        MONITOR_TRACE(message_looper(message), .kind = TRACE_DEAD, .message = message, .copy = copy,
                      .reason = copy_reason(copy));
    }
    return 0;
}

static int restore_copies(struct message *message, const struct saved_message *saved)
{
    int r = 0;

    if (saved->progress.retained)
        message_retain(message);
    for (size_t i = 0; i < saved->copy_count && r == 0; i++) {
        struct group *group = find_group(message_looper(message), &saved->copies[i]);
        if (group)
            r = restore_copy(message, group, &saved->copies[i], saved->carried);
    }
    message_review(message, saved->progress.handed_over ? OUTCOME_DELIVERED : OUTCOME_DROPPED);
    return r;
}

static enum place place_of(const struct message *message, const struct progress_view *progress)
{
    if (message->flags & MESSAGE_AT)
        return progress->placed ? PLACE_DUE : PLACE_WALL;
    return message->due_ns <= message_broker(message)->now_ns ? PLACE_DUE : PLACE_FUTURE;
}

/* Whether it was not finished. The memo of one that was has a record of its own, if it lasts. */
static bool was_unfinished(const struct saved_message *saved)
{
    for (size_t i = 0; i < saved->copy_count; i++)
        if (saved->copies[i].state != COPY_DEAD)
            return true;
    return !saved->progress.out && !saved->progress.retained;
}

/* Gives a made message its rank and its place. */
static int reinstate(struct message *message, const struct progress_view *progress, bool out)
{
    int64_t expiry_ns = ns_add(message->due_ns, message_term(message, TERM_TTL));

    if (message->flags & MESSAGE_AT && progress->placed) {
        message->due_ns = progress->rank.time;
        message_at(message)->seq = progress->rank.seq;
        expiry_ns = progress->expiry_ns;
    }
    if (!progress->handed_over)
        message->state |= MESSAGE_PENDING;
    message->place = (uint8_t)(out ? PLACE_OUT : place_of(message, progress));
    return message_reinstate(message, expiry_ns);
}

int restore_message(struct broker *broker, const struct saved_message *saved)
{
    const struct draft *draft = &saved->draft;
    struct looper *looper = looper_find(broker, address_looper(draft->to));

    if (!looper || looper->id != saved->looper_id)
        return RESTORE_OBSOLETE;
    if (terms_have(&draft->terms, TERM_MEMO))
        return memo_restore(looper, draft);
    const int64_t on_close = terms_number(&draft->terms, TERM_ON_CLOSE);
    if (saved->progress.retained && !terms_have(&draft->terms, TERM_RETAIN))
        return -EINVAL;
    const bool out = saved->progress.retained || (saved->progress.out && has_copies(looper, saved));
    /* A pending repeat that has lost its takers waits for others, or its series would end. */
    if ((on_close == ON_CLOSE_REMOVE && !out) ||
        (saved->progress.out && !out &&
         (saved->progress.handed_over || !(draft->terms.given & REPEAT_TERMS))))
        return RESTORE_OBSOLETE;

    if (terms_have(&draft->terms, TERM_CRON)) /* so that the host reads its zone now */
        broker->host->rule_next(broker, terms_text(&draft->terms, TERM_CRON),
                                terms_text(&draft->terms, TERM_TZ), 0);

    struct message *message = NULL;
    if (!account_obtain(&broker->ledger, draft->uid) ||
        message_make(&message, looper, NULL, draft) < 0)
        return -ENOMEM;
    if (on_close == ON_CLOSE_POST) {
        message_lodge(message);
        estate_bequeath(message);
        return 0;
    }
    if (reinstate(message, &saved->progress, out) < 0) {
        message_abandon(message);
        return -ENOMEM;
    }
    if (terms_have(&draft->terms, TERM_UNIQUE) && was_unfinished(saved)) {
        struct memo *memo = memo_new(looper, draft, draft->since_ns);
        if (!memo) {
            if (out)
                message_review(message, OUTCOME_DROPPED);
            return -ENOMEM;
        }
        memo_link(looper, memo, draft->id);
    }

    /* So that a watch's message never names a watch of this run. */
    broker->next_handle_id =
        MAX(broker->next_handle_id, (uint64_t)terms_number(&draft->terms, TERM_WATCH) + 1);
    return out ? restore_copies(message, saved) : 0;
}

int restore_shift(struct broker *broker, int64_t by_ns)
{
    int r = 0;

    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker)
        for (struct message *message = NULL; (message = topics_next_message(looper, message));)
            if (message->flags & MESSAGE_CARRIED &&
                message_set_wall(message, ns_add(message_when(message), by_ns)) < 0)
                r = -ENOMEM;
    return r;
}

/* Returns whether it is armed. */
static bool hasten(struct looper *looper, struct timer *timer, int64_t by_ns)
{
    if (!tree_contains(&looper->timers, &timer->node))
        return false;
    looper_arm(looper, timer, ns_add(timer_deadline(timer), -by_ns), timer->fire);
    return true;
}

static void credit(struct message *message, struct rank before, int64_t down_ns)
{
    struct looper *looper = message_looper(message);
    bool changed = false;

    if (message->id >= before.seq)
        return;
    if (message->flags & MESSAGE_EXPIRY &&
        (message->flags & MESSAGE_CARRIED || message->due_ns <= before.time))
        changed = hasten(looper, message_expiry_timer(message), down_ns);
    if (message->progress)
        LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message)
            changed |= copy->carried && hasten(looper, &copy->timer, down_ns);
    if (changed)
        message_changed(message, CHANGE_PROGRESS);
}

void restore_credit(struct broker *broker, struct rank before, int64_t down_ns)
{
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker) {
        for (struct message *message = NULL; (message = topics_next_message(looper, message));)
            credit(message, before, down_ns);
        TREE_FOR_EACH(barrier, &looper->barriers, struct barrier, by_rank)
            if (barrier->handle.id < before.seq && hasten(looper, &barrier->timeout, down_ns))
                barrier_changed(barrier, CHANGE_MADE);
    }
}
