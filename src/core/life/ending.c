/* A message from its going out to its end; see lifecycle.h. */
#include <assert.h>

#include "core/group/progress.h"
#include "core/life/lifecycle.h"
#include "core/life/memo.h"
#include "core/life/repeat.h"
#include "core/life/tally.h"
#include "core/life/victim.h"
#include "core/routing/catalog.h"
#include "core/routing/cursor.h"
#include "core/routing/monitor.h"
#include "core/routing/value.h"

void message_hand_over(struct message *message, const struct handle *taker,
                       const struct copy *lease)
{
    const struct delivery delivery = { .sub = taker->id,
                                       .lease = lease ? lease->lease_id : 0,
                                       .attempt = lease ? lease->attempts : 0,
                                       .message = message };
    struct looper *looper = message_looper(message);

    looper->counts.delivered += (message->state & MESSAGE_PENDING) != 0;
    looper->idle_turn = true;
    looper->broker->work++;
    message_end_pending(message);
    looper->broker->host->deliver(taker->client, &delivery);
    MONITOR_TRACE(looper, .kind = TRACE_DELIVER, .message = message, .copy = lease,
                  .taker = taker->client);
}

static void end_value(struct message *value)
{
    value_remove(value);
    if (!message_has_copies(value)) {
        message_destroy(value);
        return;
    }
    victims_note(value);
    message_changed(value, CHANGE_PROGRESS);
}

NOINLINE void message_retain(struct message *message)
{
    if (message->topic->value)
        end_value(message->topic->value);
    value_add(message);
}

static NOINLINE void refile(struct message *message, bool finished)
{
    tally_count(message, finished);
    if (!(message->flags & MESSAGE_KEY))
        return;
    cursors_skip(message_looper(message), message, false);
    catalog_refile(message, finished);
}

void message_reopen(struct message *message)
{
    if (message->state & MESSAGE_UNFINISHED)
        return;
    refile(message, false);
    message_set_unfinished(message, true);
    if (message_has(message, TERM_UNIQUE))
        memo_reopen(message);
}

/* A copy that is @dead now decides the outcome, but is not recorded, as it may yet be retried. */
static void finish(struct message *message, enum outcome outcome, const struct copy *dead)
{
    message_end_pending(message);
    message_set_unfinished(message, false);
    if (message->flags & MESSAGE_EXPIRY && !(message->state & MESSAGE_VALUE))
        looper_disarm(message_looper(message), message_expiry_timer(message));
    if (dead)
        progress_announce(message, OUTCOME_DEAD, copy_reason(dead));
    else if (message->progress)
        progress_announce(message, outcome, text_span(message->progress->detail));
    if (!message_has(message, TERM_UNIQUE))
        return;
    if (dead || outcome == OUTCOME_ACKED || outcome == OUTCOME_DELIVERED ||
        outcome == OUTCOME_RETAINED)
        memo_finish(message, dead ? OUTCOME_DEAD : outcome);
    else
        memo_forget_message(message);
}

FLATTEN void message_review(struct message *message, enum outcome outcome)
{
    struct looper *looper = message_looper(message);
    struct progress *progress = message->progress;

    assert(message->place == PLACE_OUT);
    looper_wake(looper);
    if (progress) {
        progress_record(message, outcome, (struct span){ 0 });
        outcome = progress->outcome;
    }
    if (!message_has_copies(message)) {
        looper->counts.dropped += outcome == OUTCOME_EXPIRED || outcome == OUTCOME_DROPPED;
        finish(message, outcome, NULL);
        if (!(message->state & MESSAGE_VALUE)) {
            message_destroy(message);
            return;
        }
        refile(message, true);
    } else if (progress->live_copies == 0 && message->state & MESSAGE_UNFINISHED) {
        finish(message, outcome, LIST_FIRST(&progress->copies, struct copy, by_message));
        refile(message, true);
    }
    victims_note(message);
    message_changed(message, CHANGE_PROGRESS);
}

bool message_is_withdrawable(const struct message *message)
{
    if (message->place != PLACE_OUT || message->state & MESSAGE_VALUE)
        return true;
    for (const struct copy *copy = NULL; (copy = copy_next(message, copy));)
        if (copy_is_queued(copy))
            return true;
    return false;
}

static void trace_withdrawal(const struct message *message, enum outcome outcome)
{
    MONITOR_TRACE(message_looper(message),
                  .kind = outcome == OUTCOME_EXPIRED ? TRACE_EXPIRE : TRACE_REMOVE,
                  .message = message, .outcome = outcome);
}

NOINLINE void message_withdraw(struct message *message, enum outcome outcome)
{
    const bool ends_value = message->state & MESSAGE_VALUE && outcome != OUTCOME_REPLACED;
    bool any = message->place != PLACE_OUT || ends_value;

    /* One of millions is far from its neighbours. Waiting for them all at once is much quicker. */
    __builtin_prefetch(hash_bucket(&message_broker(message)->messages, hash_id(message->id)));
    __builtin_prefetch(message->by_topic.next, 1);
    __builtin_prefetch(message->by_topic.prev, 1);
    if (ends_value)
        value_remove(message);
    if (message->place == PLACE_WILL || (ends_value && !message_has_copies(message))) {
        trace_withdrawal(message, outcome); /* it has no outcome to come */
        looper_wake(message_looper(message));
        message_destroy(message);
        return;
    }
    if (message->place == PLACE_BLOCKED &&
        (outcome == OUTCOME_EXPIRED || outcome == OUTCOME_DROPPED))
        tally_doom_followers(message);
    message_dequeue(message);
    if (message->progress) {
        LIST_FOR_EACH_SAFE(copy, &message->progress->copies, struct copy, by_message) {
            if (copy_is_queued(copy) && !(outcome == OUTCOME_EXPIRED && copy->retried)) {
                copy_free(copy);
                any = true;
            }
        }
    }
    if (!any)
        return;
    trace_withdrawal(message, outcome);
    message_review(message, outcome);
}

static void interrupt_holder(struct copy *copy)
{
    struct client *holder = copy->member->handle.client;

    if (holder && !copy->interrupted)
        client_notify(holder, (struct notice){ .kind = NOTICE_INTERRUPT,
                                               .id = copy->lease_id,
                                               .count = copy->message->id });
    copy->interrupted = true;
}

uint64_t message_remove(struct message *message, enum outcome outcome, bool interrupt)
{
    uint64_t leased = 0;

    if (message->progress) {
        LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message) {
            if (copy->state != COPY_LEASED)
                continue;
            copy->removed = true;
            leased++;
            if (interrupt)
                interrupt_holder(copy);
        }
    }
    if (message_is_withdrawable(message))
        message_withdraw(message, outcome);
    else if (leased)
        message_changed(message, CHANGE_PROGRESS);
    return leased;
}

int message_expire(struct timer *timer)
{
    struct message *message = CONTAINER_OF(timer, struct message, parts);

    int r = message_repeat(message);
    if (r < 0)
        return r;
    looper_disarm(message_looper(message), timer);
    message->state |= MESSAGE_EXPIRED;
    message_withdraw(message, OUTCOME_EXPIRED);
    return 0;
}

static bool has_run_out(const struct message *message)
{
    const int64_t ttl_ns = message_term(message, TERM_TTL);

    return ttl_ns && (message_fell_due(message) ? message_expiry(message)
                                                : ns_add(message_boot_when(message), ttl_ns)) <=
                         message_broker(message)->now_ns;
}

static bool is_orphan(const struct message *message)
{
    if (message->place != PLACE_OUT)
        return false;
    LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message)
        if (copy->group->route)
            return false;
    return true;
}

bool message_drop_if_doomed(struct message *message)
{
    const bool orphan = is_orphan(message);

    if (message_repeats(message) || !(orphan || has_run_out(message)))
        return false;
    message_withdraw(message, orphan ? OUTCOME_DROPPED : OUTCOME_EXPIRED);
    return true;
}

void copy_drop(struct copy *copy, enum outcome outcome)
{
    struct message *message = copy->message;

    /* Without memory the waiters learn the outcome all the same, but not the reason. */
    if (copy->state == COPY_DEAD && progress_record(message, OUTCOME_DEAD, copy_reason(copy)) < 0)
        outcome = OUTCOME_DEAD;
    copy_free(copy);
    message_review(message, outcome);
}
