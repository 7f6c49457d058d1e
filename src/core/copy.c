#include "core/copy.h"

#include "base/utf8.h"
#include "core/label.h"
#include "core/lifecycle.h"
#include "core/monitor.h"
#include "core/progress.h"
#include "core/waiting.h"

static struct looper *looper_of(const struct copy *copy)
{
    return copy->group->handle.looper;
}

static void enter(struct copy *copy, enum copy_state state)
{
    struct group *group = copy->group;

    copy->state = state;
    copy->carried = false;
    group->copies[state]++;
    looper_of(copy)->copies[state]++;
    copy->message->progress->live_copies += state != COPY_DEAD;
    if (state == COPY_READY) {
        tree_put(&group->ready, &copy->timer.node, message_rank(copy->message));
        group_rerank(group);
    } else {
        list_append(&group->others, &copy->by_group);
    }
}

static void end_lease(struct copy *copy)
{
    struct broker *broker = looper_of(copy)->broker;
    struct subscription *member = copy->member;

    hash_remove(&broker->leases, &copy->by_lease, hash_id(copy->lease_id));
    list_unlink(&copy->by_member);
    copy->member = NULL;
    broker->leased--;
    member->leased--;
    member_lease_ended(member);
}

static void leave(struct copy *copy)
{
    struct group *group = copy->group;

    group->copies[copy->state]--;
    looper_of(copy)->copies[copy->state]--;
    copy->message->progress->live_copies -= copy->state != COPY_DEAD;
    if (!list_is_empty(&group->shortages) && !group->copies[COPY_READY])
        shortages_end(&group->shortages);
    if (copy->state == COPY_READY) {
        tree_remove(&group->ready, &copy->timer.node);
        group_rerank(group);
        return;
    }
    list_unlink(&copy->by_group);
    looper_disarm(looper_of(copy), &copy->timer);
    if (copy->state == COPY_LEASED)
        end_lease(copy);
}

struct copy *copy_new(struct message *message, struct group *group)
{
    struct pool *pool = &message_looper(message)->broker->pool;
    struct copy *copy = progress_obtain(message) == 0 ? pool_alloc(pool, sizeof(*copy)) : NULL;

    if (!copy)
        return NULL;
    *copy = (struct copy){ .message = message, .group = group };
    list_append(&message->progress->copies, &copy->by_message);
    progress_charge(message, COPY_BYTES);
    looper_of(copy)->broker->work++;
    enter(copy, COPY_READY);
    return copy;
}

static size_t reason_bytes(const struct copy *copy)
{
    return MAX(copy->reason.size, REASON_PREPAID) - REASON_PREPAID;
}

void copy_free(struct copy *copy)
{
    leave(copy);
    list_unlink(&copy->by_message);
    progress_refund(copy->message, COPY_BYTES + reason_bytes(copy));
    text_deinit(&copy->reason);
    pool_free(&looper_of(copy)->broker->pool, copy, sizeof(*copy));
}

void copy_drop(struct copy *copy, enum outcome outcome)
{
    struct message *message = copy->message;

    /* Without memory the waiters learn the outcome all the same, but not the reason. */
    if (copy->state == COPY_DEAD &&
        progress_record(message, OUTCOME_DEAD, text_span(copy->reason)) < 0)
        outcome = OUTCOME_DEAD;
    copy_free(copy);
    message_settle(message, outcome);
}

static int end_backoff(struct timer *timer)
{
    copy_place(CONTAINER_OF(timer, struct copy, timer), COPY_READY, 0);
    return 0;
}

void copy_place(struct copy *copy, enum copy_state state, int64_t until_ns)
{
    leave(copy);
    enter(copy, state);
    if (state == COPY_BACKOFF)
        looper_arm(looper_of(copy), &copy->timer, until_ns, end_backoff);
}

int copy_set_reason(struct copy *copy, struct span reason)
{
    const size_t old_size = reason_bytes(copy);

    if (!reason.data)
        text_deinit(&copy->reason);
    else if (text_set(&copy->reason, reason) < 0)
        return -ENOMEM;
    progress_refund(copy->message, old_size);
    progress_charge(copy->message, reason_bytes(copy));
    return 0;
}

void copy_retry(struct copy *copy)
{
    copy->attempts = 0;
    copy->retried = true;
    copy->overtaken = false;
    copy_place(copy, COPY_READY, 0);
    message_reopen(copy->message);
    message_settle(copy->message, OUTCOME_DROPPED);
}

uint64_t lease_hash(const struct hash_node *node)
{
    return hash_id(CONTAINER_OF(node, const struct copy, by_lease)->lease_id);
}

struct copy *lease_find(const struct client *client, uint64_t id)
{
    HASH_FOR_EACH(copy, &client->broker->leases, hash_id(id), struct copy, by_lease)
        if (copy->lease_id == id)
            return copy->member->handle.client == client ? copy : NULL;
    return NULL;
}

static int64_t backoff_ns(const struct copy *copy)
{
    const struct group_settings *settings = &copy->group->settings;
    const int64_t cap_ns = MAX(settings->max_backoff_ns, settings->backoff_ns);
    const uint32_t doublings = MIN(copy->attempts - 1, 62);

    return settings->backoff_ns > cap_ns >> doublings ? cap_ns : settings->backoff_ns << doublings;
}

/* The dead copy that the group of @copy has of another occurrence, @message; or NULL. */
static struct copy *dead_sibling(const struct copy *copy, const struct message *message)
{
    if (message != copy->message && message_terms(message)->every_ns && message->progress)
        LIST_FOR_EACH(other, &message->progress->copies, struct copy, by_message)
            if (other->group == copy->group && other->state == COPY_DEAD)
                return other;
    return NULL;
}

static bool is_finished(const struct message *message)
{
    return message->place == PLACE_OUT && !(message->flags & MESSAGE_UNFINISHED);
}

static struct copy *last_overtaken(const struct copy *copy)
{
    const struct topic *topic = copy->message->topic;
    const struct span key = message_key(copy->message);
    const struct message *other;
    struct copy *dead;

    for (other = label_last_with_key(topic, key); other && !is_finished(other);
         other = label_before(other))
        if ((dead = dead_sibling(copy, other)) && dead->overtaken)
            return dead;
    for (other = label_first_with_key(topic, key); other; other = label_after(other))
        if ((dead = dead_sibling(copy, other)) && dead->overtaken)
            return dead;
    return NULL;
}

static struct copy *oldest_dead(const struct copy *copy)
{
    struct copy *oldest = NULL;

    for (const struct message *other =
             label_last_with_key(copy->message->topic, message_key(copy->message));
         other && !(oldest && is_finished(oldest->message)); other = label_before(other)) {
        struct copy *dead = other->id < copy->message->id ? dead_sibling(copy, other) : NULL;
        oldest = dead ? dead : oldest;
    }
    return oldest;
}

/* Repeats are never refused, so one that always fails would fill the memory with dead copies. */
static void bound_dead_repeats(const struct copy *copy)
{
    struct copy *old = copy->overtaken ? last_overtaken(copy) : NULL;

    if (!old && (looper_admit(looper_of(copy), 1, 1) < 0 ||
                 account_admit(message_account(copy->message), 1) < 0))
        old = oldest_dead(copy);
    if (old)
        copy_drop(old, OUTCOME_DEAD);
}

static void die(struct copy *copy, bool overtaken)
{
    struct looper *looper = looper_of(copy);

    copy_place(copy, COPY_DEAD, 0);
    copy->overtaken = overtaken;
    looper->broker->host->copy_died(copy);
    if (message_terms(copy->message)->every_ns)
        bound_dead_repeats(copy);
    MONITOR_TRACE(looper, .kind = TRACE_DEAD, .message = copy->message, .copy = copy,
                  .reason = text_span(copy->reason));
    message_settle(copy->message, OUTCOME_DROPPED);
}

static void overtake(struct message *message)
{
    LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message) {
        if (copy->state == COPY_LEASED)
            copy->overtaken = true;
        else if (copy_is_queued(copy) && copy->attempts && copy->group->route)
            die(copy, true);
    }
    message_changed(message, CHANGE_MESSAGE_PROGRESS);
    message_withdraw(message, OUTCOME_REPLACED);
}

void copies_overtake(const struct message *message)
{
    /* Overtaking one may free finished ones, but no other that is unfinished. */
    for (struct message *earlier = label_before(message), *next; earlier && !is_finished(earlier);
         earlier = next) {
        next = label_before(earlier);
        next = next && is_finished(next) ? NULL : next;
        if (message_terms(earlier)->every_ns && earlier->place == PLACE_OUT)
            overtake(earlier);
    }
}

/* Ends a lease that was not acknowledged. Its reason has been stored. */
static void fail(struct copy *copy, const struct nack *nack)
{
    struct looper *looper = looper_of(copy);
    struct message *message = copy->message;
    const bool counts = nack->kind != NACK_RELEASE;

    MONITOR_TRACE(looper, .kind = TRACE_NACK, .message = message, .copy = copy,
                  .reason = nack->reason);
    copy->attempts -= !counts;
    if (copy->removed) {
        copy_drop(copy, OUTCOME_REMOVED);
    } else if (nack->kind == NACK_DEAD ||
               (counts && copy->attempts >= copy->group->settings.max_attempts)) {
        die(copy, false);
    } else if (copy->overtaken && copy->attempts) {
        die(copy, true);
    } else if (copy->overtaken) {
        MONITOR_TRACE(looper, .kind = TRACE_REMOVE, .message = message,
                      .outcome = OUTCOME_REPLACED);
        copy_drop(copy, OUTCOME_REPLACED);
    } else if (message->flags & MESSAGE_EXPIRED && !copy->retried) {
        MONITOR_TRACE(looper, .kind = TRACE_EXPIRE, .message = message, .outcome = OUTCOME_EXPIRED);
        copy_drop(copy, OUTCOME_EXPIRED);
    } else {
        int64_t wait_ns = nack->kind == NACK_BACKOFF ? backoff_ns(copy) : nack->delay_ns;
        copy_place(copy, counts && wait_ns ? COPY_BACKOFF : COPY_READY,
                   ns_add(looper->broker->now_ns, wait_ns));
        message_settle(message, OUTCOME_DROPPED);
    }
}

/* As much of @reason as there is room to keep. Every copy pays for a few words from the start. */
static struct span affordable(const struct copy *copy, struct span reason)
{
    if (reason.size <= MAX(copy->reason.size, REASON_PREPAID) ||
        account_has_room(message_account(copy->message), reason.size - copy->reason.size, true))
        return reason;
    return (struct span){ reason.data,
                          utf8_valid_size((struct span){ reason.data, REASON_PREPAID }) };
}

int lease_nack(struct copy *copy, const struct nack *nack)
{
    int r = nack->kind == NACK_RELEASE ? 0 : copy_set_reason(copy, affordable(copy, nack->reason));
    if (r == 0)
        fail(copy, nack);
    return r;
}

/* For failures that cannot be refused: without memory, the reason is what gets lost. */
static void fail_regardless(struct copy *copy, const struct nack *nack)
{
    if (lease_nack(copy, nack) < 0) {
        copy_set_reason(copy, (struct span){ 0 });
        fail(copy, nack);
    }
}

static int lease_expire(struct timer *timer)
{
    fail_regardless(CONTAINER_OF(timer, struct copy, timer),
                    &(struct nack){ .kind = NACK_BACKOFF, .reason = SPAN("the lease expired") });
    return 0;
}

void lease_abandon(struct copy *copy)
{
    bool stopping = looper_of(copy)->broker->stopping;

    fail_regardless(copy, &(struct nack){ .kind = stopping ? NACK_RELEASE : NACK_DELAY,
                                          .reason = SPAN("the worker's connection closed") });
}

void lease_touch(struct copy *copy)
{
    struct looper *looper = looper_of(copy);

    looper_arm(looper, &copy->timer, ns_add(looper->broker->now_ns, copy->member->lease_ns),
               lease_expire);
}

void leases_extend(struct broker *broker, int64_t by_ns)
{
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker) {
        LIST_FOR_EACH(member, &looper->handles[HANDLE_MEMBER], struct subscription,
                      handle.by_looper) {
            const int64_t whole_ns = ns_add(broker->now_ns, member->lease_ns);
            LIST_FOR_EACH(copy, &member->leases, struct copy, by_member)
                looper_arm(looper, &copy->timer,
                           MIN(ns_add(timer_deadline(&copy->timer), by_ns), whole_ns),
                           lease_expire);
        }
    }
}

void lease_start(struct copy *copy, struct subscription *member)
{
    struct broker *broker = looper_of(copy)->broker;

    copy_place(copy, COPY_LEASED, 0);
    copy->attempts++;
    copy->member = member;
    copy->lease_id = broker->next_handle_id++;
    hash_add(&broker->leases, &copy->by_lease, hash_id(copy->lease_id));
    list_append(&member->leases, &copy->by_member);
    member->leased++;
    broker->leased++;
    lease_touch(copy);
}

int lease_ack(struct copy *copy, struct span result)
{
    int r = progress_record(copy->message, OUTCOME_ACKED, result);
    if (r < 0)
        return r;
    MONITOR_TRACE(looper_of(copy), .kind = TRACE_ACK, .message = copy->message, .copy = copy);
    copy_drop(copy, OUTCOME_ACKED);
    return 0;
}
