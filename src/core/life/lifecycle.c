#include "core/life/lifecycle.h"

#include <assert.h>
#include <errno.h>

#include "core/group/progress.h"
#include "core/life/barrier.h"
#include "core/routing/catalog.h"
#include "core/routing/cursor.h"
#include "core/routing/monitor.h"
#include "core/routing/waiting.h"

static struct queue *queue_of(const struct message *message, enum place place)
{
    struct looper *looper = message_looper(message);

    if (place == PLACE_DUE)
        return &looper->due[(message->flags & MESSAGE_ASYNC) != 0];
    return place == PLACE_FUTURE ? &looper->future : &looper->wall;
}

int message_prepare(struct message **out, struct looper *looper, struct topic *topic,
                    const struct draft *draft)
{
    struct message *message = message_alloc(&looper->broker->pool, draft);

    if (!message)
        return -ENOMEM;
    message->topic =
        topic_obtain(looper, draft->to, topic, account_obtain(&looper->broker->ledger, draft->uid));
    if (!message->topic) {
        message_dealloc(&looper->broker->pool, message);
        return -ENOMEM;
    }

    int64_t due_ns = message_boot_when(message);
    if (due_ns <= looper->broker->now_ns) {
        message->due_ns = due_ns;
        message->place = PLACE_DUE;
    } else {
        message->place = message->flags & MESSAGE_AT ? PLACE_WALL : PLACE_FUTURE;
    }
    if (queue_reserve(queue_of(message, message->place), message_rank(message)) < 0) {
        message_abandon(message);
        return -ENOMEM;
    }
    *out = message;
    return 0;
}

void message_abandon(struct message *message)
{
    struct pool *pool = &message_broker(message)->pool;

    if (message->progress)
        progress_free(message);
    topic_release(message->topic);
    message_dealloc(pool, message);
}

static int expire(struct timer *timer)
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

static void count_unfinished(struct message *message)
{
    if (!(message->state & MESSAGE_UNFINISHED))
        ++*barrier_stretch(message_looper(message), message_rank(message));
    message->state |= MESSAGE_UNFINISHED;
}

static NOINLINE void refile(struct message *message, bool finished)
{
    if (!(message->flags & MESSAGE_KEY))
        return;
    cursors_skip(message_looper(message), message, false);
    catalog_refile(message, finished);
}

void message_reopen(struct message *message)
{
    if (!(message->state & MESSAGE_UNFINISHED))
        refile(message, false);
    count_unfinished(message);
}

/* Its rank is final from here on. */
static void enter_due(struct message *message)
{
    int64_t ttl_ns = message_term(message, TERM_TTL);

    count_unfinished(message);
    if (ttl_ns)
        looper_arm(message_looper(message), message_expiry_timer(message),
                   ns_add(message_boot_when(message), ttl_ns), expire);
}

/* Makes it one of its looper's messages. */
static void enrol(struct message *message)
{
    struct looper *looper = message_looper(message);
    size_t bytes = message_bytes(message);

    hash_add(&looper->broker->messages, &message->by_id, hash_id(message->id));
    if (message->flags & MESSAGE_WHAT)
        list_prepend(&message->topic->messages, &message->by_topic);
    else
        list_append(&message->topic->messages, &message->by_topic);
    catalog_add(message);

    looper->counts.messages++;
    looper->counts.pending += (message->state & MESSAGE_PENDING) != 0;
    looper->counts.durable += (message->flags & MESSAGE_DURABLE) != 0;
    looper->counts.bytes += bytes;
    account_charge(message_account(message), bytes);
    if (message->place != PLACE_FUTURE || !looper_wakes_by(looper, message->due_ns))
        looper_wake(looper);
}

void message_admit(struct message *message)
{
    struct looper *looper = message_looper(message);

    message->state |= MESSAGE_PENDING;
    enrol(message);
    queue_push(queue_of(message, message->place), message);
    if (message->place == PLACE_DUE)
        enter_due(message);
    looper->counts.posted++;
    message_changed(message, CHANGE_MADE);
    MONITOR_TRACE(looper, .kind = TRACE_POST, .message = message);
}

int message_reinstate(struct message *message, int64_t expiry_ns)
{
    if (message->place != PLACE_OUT) {
        struct queue *queue = queue_of(message, message->place);
        if (queue_reserve(queue, message_rank(message)) < 0)
            return -ENOMEM;
        queue_push(queue, message);
    }
    enrol(message);
    if (message->place == PLACE_FUTURE || message->place == PLACE_WALL)
        return 0;
    count_unfinished(message);
    if (message_term(message, TERM_TTL))
        looper_arm(message_looper(message), message_expiry_timer(message), expiry_ns, expire);
    return 0;
}

NOINLINE int message_fall_due(struct message *message, bool stepped_over)
{
    struct broker *broker = message_broker(message);
    struct queue *due = queue_of(message, PLACE_DUE);
    struct rank rank =
        stepped_over ? (struct rank){ broker->now_ns, broker->next_id++ } : message_order(message);

    int r = queue_reserve(due, rank);
    if (r < 0)
        return r;
    message_dequeue(message);
    message->place = PLACE_DUE;
    if (message->flags & MESSAGE_AT) {
        message->due_ns = rank.time;
        message_at(message)->seq = rank.seq;
    }
    queue_push(due, message);
    enter_due(message);
    if (message->flags & MESSAGE_AT)
        message_changed(message, CHANGE_PROGRESS);
    return 0;
}

int message_wait(struct message *message, struct route *routes)
{
    int r = waiting_reserve(message, routes);
    if (r < 0)
        return r;
    message_dequeue(message);
    message->place = PLACE_WAITING;
    waiting_add(message);
    return 0;
}

void message_dequeue(struct message *message)
{
    if (message->place == PLACE_WAITING)
        waiting_remove(message);
    else if (message->place != PLACE_OUT)
        queue_remove(queue_of(message, message->place), message);
    message->place = PLACE_OUT;
}

static NOINLINE int prepare_next(struct message **next, const struct message *message)
{
    struct looper *looper = message_looper(message);
    struct broker *broker = looper->broker;
    int64_t every_ns = message_term(message, TERM_EVERY);
    int64_t when_ns = MIN(message_boot_when(message), broker->now_ns);
    int64_t late_ns = ns_add(broker->now_ns, -when_ns);
    struct draft draft;

    message_draft(message, &draft);
    draft.id = broker->next_id++;
    draft.flags &= ~(unsigned)(MESSAGE_AT | MESSAGE_CARRIED);
    draft.due_ns = ns_add(broker->now_ns, every_ns - late_ns % every_ns);
    draft.since_ns = broker->now_ns;
    draft.limit_ns = NS_NEVER;
    terms_set(&draft.terms, TERM_MISSED, late_ns / every_ns);
    return message_prepare(next, looper, message->topic, &draft);
}

int message_prepare_repeat(struct message **next, const struct message *message)
{
    *next = NULL;
    if (!message_term(message, TERM_EVERY) || !(message->state & MESSAGE_PENDING) ||
        message_looper(message)->quitting)
        return 0;
    return prepare_next(next, message);
}

int message_repeat(struct message *message)
{
    struct message *next;

    int r = message_prepare_repeat(&next, message);
    if (next)
        message_admit(next);
    return r;
}

static void end_pending(struct message *message)
{
    message_looper(message)->counts.pending -= (message->state & MESSAGE_PENDING) != 0;
    message->state &= (uint8_t)~MESSAGE_PENDING;
}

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
    end_pending(message);
    looper->broker->host->deliver(taker->client, &delivery);
    MONITOR_TRACE(looper, .kind = TRACE_DELIVER, .message = message, .copy = lease,
                  .taker = taker->client);
}

/* A copy that is @dead now decides the outcome, but is not recorded, as it may yet be retried. */
static void finish(struct message *message, const struct copy *dead)
{
    struct looper *looper = message_looper(message);

    end_pending(message);
    if (message->state & MESSAGE_UNFINISHED)
        --*barrier_stretch(looper, message_rank(message));
    message->state &= (uint8_t)~MESSAGE_UNFINISHED;
    if (message->flags & MESSAGE_EXPIRY)
        looper_disarm(looper, message_expiry_timer(message));
    if (dead)
        progress_announce(message, OUTCOME_DEAD, text_span(dead->reason));
    else if (message->progress)
        progress_announce(message, message->progress->outcome,
                          text_span(message->progress->detail));
}

static void destroy(struct message *message)
{
    struct looper *looper = message_looper(message);
    size_t bytes = message_bytes(message);

    message_changed(message, CHANGE_ENDED);
    if (!list_is_empty(&looper->finding.cursors))
        cursors_skip(looper, message, true);
    hash_remove(&looper->broker->messages, &message->by_id, hash_id(message->id));
    list_unlink(&message->by_topic);
    catalog_remove(message);

    looper->counts.messages--;
    looper->counts.durable -= (message->flags & MESSAGE_DURABLE) != 0;
    looper->counts.bytes -= bytes;
    account_refund(message_account(message), bytes);
    message_abandon(message);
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
    if (!progress || list_is_empty(&progress->copies)) {
        looper->counts.dropped += outcome == OUTCOME_EXPIRED || outcome == OUTCOME_DROPPED;
        finish(message, NULL);
    } else if (progress->live_copies == 0 && message->state & MESSAGE_UNFINISHED) {
        finish(message, LIST_FIRST(&progress->copies, struct copy, by_message));
        refile(message, true);
    }
    if (!progress || list_is_empty(&progress->copies))
        destroy(message);
    else
        message_changed(message, CHANGE_PROGRESS);
}

bool message_is_withdrawable(const struct message *message)
{
    if (message->place != PLACE_OUT)
        return true;
    LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message)
        if (copy_is_queued(copy))
            return true;
    return false;
}

NOINLINE void message_withdraw(struct message *message, enum outcome outcome)
{
    bool any = message->place != PLACE_OUT;

    /* One of millions is far from its neighbours. Waiting for them all at once is much quicker. */
    __builtin_prefetch(hash_bucket(&message_broker(message)->messages, hash_id(message->id)));
    __builtin_prefetch(message->by_topic.next, 1);
    __builtin_prefetch(message->by_topic.prev, 1);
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
    MONITOR_TRACE(message_looper(message),
                  .kind = outcome == OUTCOME_EXPIRED ? TRACE_EXPIRE : TRACE_REMOVE,
                  .message = message, .outcome = outcome);
    message_review(message, outcome);
}

static bool has_run_out(const struct message *message)
{
    const int64_t ttl_ns = message_term(message, TERM_TTL);
    const bool armed = message->place != PLACE_FUTURE && message->place != PLACE_WALL;

    return ttl_ns &&
           (armed ? message_expiry(message) : ns_add(message_boot_when(message), ttl_ns)) <=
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

    if (message_term(message, TERM_EVERY) || !(orphan || has_run_out(message)))
        return false;
    message_withdraw(message, orphan ? OUTCOME_DROPPED : OUTCOME_EXPIRED);
    return true;
}

void copy_drop(struct copy *copy, enum outcome outcome)
{
    struct message *message = copy->message;

    /* Without memory the waiters learn the outcome all the same, but not the reason. */
    if (copy->state == COPY_DEAD &&
        progress_record(message, OUTCOME_DEAD, text_span(copy->reason)) < 0)
        outcome = OUTCOME_DEAD;
    copy_free(copy);
    message_review(message, outcome);
}
