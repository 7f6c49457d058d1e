#include "core/flow/lease.h"

#include "base/utf8.h"
#include "core/broker.h"
#include "core/group/lineup.h"
#include "core/group/progress.h"
#include "core/group/rate.h"
#include "core/life/lifecycle.h"
#include "core/life/repeat.h"
#include "core/routing/catalog.h"
#include "core/routing/monitor.h"

#define COUNT_JOB(copy, figure) \
    ((copy)->group->jobs.figure++, copy_looper(copy)->counts.jobs.figure++)

void copy_retry(struct copy *copy)
{
    MONITOR_TRACE(copy_looper(copy), .kind = TRACE_RETRY, .message = copy->message, .copy = copy);
    copy->attempts = 0;
    copy->retried = true;
    copy->overtaken = false;
    copy_place(copy, COPY_READY, 0);
    message_reopen(copy->message);
    message_review(copy->message, OUTCOME_DROPPED);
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

    const int64_t wait_ns =
        settings->backoff_ns > cap_ns >> doublings ? cap_ns : settings->backoff_ns << doublings;
    /* A hash of the lease is as good as chance, and has no state. */
    const uint64_t chance =
        hash_bytes((struct span){ (const char *)&copy->lease_id, sizeof(copy->lease_id) },
                   copy_looper(copy)->broker->seed);
    const int64_t share = (int64_t)(chance % (uint64_t)(settings->jitter + 1));

    return wait_ns + wait_ns / SHARE_WHOLE * share + wait_ns % SHARE_WHOLE * share / SHARE_WHOLE;
}

/* The dead copy that the group of @copy has of another occurrence, @message; or NULL. */
static struct copy *dead_sibling(const struct copy *copy, const struct message *message)
{
    if (message != copy->message && message_repeats(message) && message->progress)
        LIST_FOR_EACH(other, &message->progress->copies, struct copy, by_message)
            if (other->group == copy->group && other->state == COPY_DEAD)
                return other;
    return NULL;
}

static struct copy *last_overtaken(const struct copy *copy)
{
    const struct topic *topic = copy->message->topic;
    const struct span key = message_key(copy->message);
    const struct message *other;
    struct copy *dead;

    for (other = catalog_last_with_key(topic, key); other && !message_is_finished(other);
         other = catalog_before(other))
        if ((dead = dead_sibling(copy, other)) && dead->overtaken)
            return dead;
    for (other = catalog_first_with_key(topic, key); other; other = catalog_after(other))
        if ((dead = dead_sibling(copy, other)) && dead->overtaken)
            return dead;
    return NULL;
}

static struct copy *oldest_dead(const struct copy *copy)
{
    struct copy *oldest = NULL;

    for (const struct message *other =
             catalog_last_with_key(copy->message->topic, message_key(copy->message));
         other && !(oldest && message_is_finished(oldest->message));
         other = catalog_before(other)) {
        struct copy *dead = other->id < copy->message->id ? dead_sibling(copy, other) : NULL;
        oldest = dead ? dead : oldest;
    }
    return oldest;
}

/* Repeats are never refused, so one that always fails would fill the memory with dead copies. */
static void bound_dead_repeats(const struct copy *copy)
{
    struct copy *old = copy->overtaken ? last_overtaken(copy) : NULL;

    if (!old && (looper_admit(copy_looper(copy), 1, 1) < 0 ||
                 account_admit(message_account(copy->message), 1) < 0))
        old = oldest_dead(copy);
    if (old)
        copy_drop(old, OUTCOME_DEAD);
}

static void die(struct copy *copy, bool overtaken)
{
    struct looper *looper = copy_looper(copy);

    copy_place(copy, COPY_DEAD, broker_wall_now(looper->broker));
    copy->overtaken = overtaken;
    COUNT_JOB(copy, died);
    looper->broker->host->copy_died(looper->broker, copy);
    if (message_repeats(copy->message))
        bound_dead_repeats(copy);
    MONITOR_TRACE(looper, .kind = TRACE_DEAD, .message = copy->message, .copy = copy,
                  .reason = copy_reason(copy), .detail = copy_detail(copy));
    message_review(copy->message, OUTCOME_DROPPED);
}

static void overtake(struct message *message)
{
    LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message) {
        if (copy->state == COPY_LEASED)
            copy->overtaken = true;
        else if (copy_is_queued(copy) && copy->attempts && copy->group->route)
            die(copy, true);
    }
    message_changed(message, CHANGE_PROGRESS);
    message_withdraw(message, OUTCOME_REPLACED);
}

static void supersede(struct message *message)
{
    LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message)
        copy->replaced |= copy->state == COPY_LEASED;
    message_changed(message, CHANGE_PROGRESS);
    message_withdraw(message, OUTCOME_REPLACED);
}

static void wait_for_leases(const struct message *message, const struct message *earlier)
{
    LIST_FOR_EACH(lease, &earlier->progress->copies, struct copy, by_message)
        if (lease->state == COPY_LEASED && message->progress)
            LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message)
                if (copy->group == lease->group)
                    lineup_wait_for(copy, lease);
}

NOINLINE void copies_overtake(const struct message *message)
{
    /* Overtaking one may free finished ones, but no other that is unfinished. */
    for (struct message *earlier = catalog_before(message), *next;
         earlier && !message_is_finished(earlier); earlier = next) {
        next = catalog_before(earlier);
        next = next && message_is_finished(next) ? NULL : next;
        if (earlier->place != PLACE_OUT)
            continue;
        const bool excludes = message_has(message, TERM_EXCLUSIVE) && earlier->uid == message->uid;
        if (excludes)
            wait_for_leases(message, earlier);
        if (message_repeats(message) && message_repeats(earlier))
            overtake(earlier);
        else if (excludes)
            supersede(earlier);
    }
}

static void drop_replaced(struct copy *copy)
{
    MONITOR_TRACE(copy_looper(copy), .kind = TRACE_REMOVE, .message = copy->message,
                  .outcome = OUTCOME_REPLACED);
    copy_drop(copy, OUTCOME_REPLACED);
}

/* Ends a lease that was not acknowledged. Its reason has been stored. */
static void fail(struct copy *copy, const struct nack *nack)
{
    struct looper *looper = copy_looper(copy);
    struct message *message = copy->message;
    const bool counts = nack->kind != NACK_RELEASE;

    MONITOR_TRACE(looper, .kind = TRACE_NACK, .message = message, .copy = copy,
                  .reason = nack->reason, .detail = nack->detail, .release = !counts);
    copy->attempts -= !counts;
    if (counts)
        COUNT_JOB(copy, failed);
    if (copy->removed) {
        copy_drop(copy, OUTCOME_REMOVED);
    } else if (copy->replaced || (copy->overtaken && !copy->attempts)) {
        drop_replaced(copy);
    } else if (nack->kind == NACK_DEAD || (counts && copy_is_spent(copy))) {
        die(copy, false);
    } else if (copy->overtaken) {
        die(copy, true);
    } else if (message->state & MESSAGE_EXPIRED && !copy->retried) {
        MONITOR_TRACE(looper, .kind = TRACE_EXPIRE, .message = message, .outcome = OUTCOME_EXPIRED);
        copy_drop(copy, OUTCOME_EXPIRED);
    } else {
        int64_t wait_ns = nack->kind == NACK_BACKOFF ? backoff_ns(copy) : nack->delay_ns;
        copy_place(copy, counts && wait_ns ? COPY_BACKOFF : COPY_READY,
                   ns_add(looper->broker->now_ns, wait_ns));
        message_review(message, OUTCOME_DROPPED);
    }
}

/* Keeps as much of the texts as there is room for. Every copy pays for a few words from the start.
 */
static int keep_failure(struct copy *copy, struct span reason, struct span detail)
{
    const size_t paid = MAX(copy_reason(copy).size, REASON_PREPAID) + copy_detail(copy).size;
    const size_t needed = MAX(reason.size, REASON_PREPAID) + detail.size;

    if (needed <= paid || account_has_room(message_account(copy->message), needed - paid, true))
        return copy_set_failure(copy, reason, detail);
    if (reason.size > paid)
        reason.size = utf8_valid_size((struct span){ reason.data, REASON_PREPAID });
    return copy_set_failure(copy, reason, (struct span){ 0 });
}

int lease_nack(struct copy *copy, const struct nack *nack)
{
    int r = nack->kind == NACK_RELEASE ? 0 : keep_failure(copy, nack->reason, nack->detail);
    if (r == 0)
        fail(copy, nack);
    return r;
}

/* For failures that cannot be refused: without memory, the reason is what gets lost. */
static void fail_regardless(struct copy *copy, const struct nack *nack)
{
    if (lease_nack(copy, nack) < 0) {
        copy_set_failure(copy, (struct span){ 0 }, (struct span){ 0 });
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
    bool stopping = copy_looper(copy)->broker->stopping;

    fail_regardless(copy, &(struct nack){ .kind = stopping ? NACK_RELEASE : NACK_DELAY,
                                          .reason = SPAN("the worker's connection closed") });
}

void lease_touch(struct copy *copy)
{
    struct looper *looper = copy_looper(copy);

    looper_arm(looper, &copy->timer, ns_add(looper->broker->now_ns, copy->member->lease_ns),
               lease_expire);
}

void broker_extend_leases(struct broker *broker, int64_t lost_ns)
{
    if (!broker->leased)
        return;
    LIST_FOR_EACH(looper, &broker->all_loopers, struct looper, by_broker) {
        LIST_FOR_EACH(member, &looper->handles[HANDLE_MEMBER], struct member, handle.by_looper) {
            const int64_t whole_ns = ns_add(broker->now_ns, member->lease_ns);
            LIST_FOR_EACH(copy, &member->leases, struct copy, by_member)
                looper_arm(looper, &copy->timer,
                           MIN(ns_add(timer_deadline(&copy->timer), lost_ns), whole_ns),
                           lease_expire);
        }
    }
}

int lease_ack(struct copy *copy, struct span result)
{
    int r = progress_record(copy->message, OUTCOME_ACKED, result);
    if (r < 0)
        return r;
    MONITOR_TRACE(copy_looper(copy), .kind = TRACE_ACK, .message = copy->message, .copy = copy,
                  .result = result);
    COUNT_JOB(copy, acked);
    copy_drop(copy, OUTCOME_ACKED);
    return 0;
}

NOINLINE int lease_next(struct group *group)
{
    struct member *member = LIST_FIRST(&group->available, struct member, by_turn);
    struct copy *copy = lineup_next(group);
    struct client *client = member->handle.client;

    if (group_is_choosy(group) && rank_before(group->by_readiness.rank, RANK_CHOOSY)) {
        group_rerank(group); /* its looper has got its first priority since */
        return 0;
    }
    if (client->input_ended || client_room(client) != ROOM_READY) {
        list_unlink(&member->by_turn);
        handle_stall(&member->handle);
        group_rerank(group);
        return 0;
    }
    struct message *next = NULL;
    int r = lineup_clear(copy);
    if (r == 0)
        r = message_prepare_repeat(&next, copy->message);
    if (r == 0 && group->settings.rate && (r = rate_record(group, client->broker->now_ns)) < 0 &&
        next)
        message_abandon(next);
    if (r < 0)
        return r == -EBUSY ? 0 : r;

    list_unlink(&member->by_turn);
    copy_lend(copy, member);
    lease_touch(copy);
    message_hand_over(copy->message, &member->handle, copy);
    if (!member->remaining || --member->remaining)
        member_offer(member);
    else
        member_retire(member);
    if (next)
        message_admit(next);
    message_changed(copy->message, CHANGE_PROGRESS);
    return 0;
}
