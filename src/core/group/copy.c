#include "core/group/copy.h"

#include "core/group/lineup.h"
#include "core/group/progress.h"
#include "core/routing/shortage.h"

static void enter(struct copy *copy, enum copy_state state)
{
    struct group *group = copy->group;

    copy->state = (uint8_t)state;
    copy->carried = false;
    group->copies[state]++;
    copy_looper(copy)->counts.copies[state]++;
    copy->message->progress->live_copies += state != COPY_DEAD;
    if (state == COPY_LEASED || state == COPY_DEAD)
        lineup_set_started(copy, state == COPY_LEASED);
    lineup_enter(copy);
}

static void end_lease(struct copy *copy)
{
    struct broker *broker = copy_looper(copy)->broker;
    struct member *member = copy->member;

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
    copy_looper(copy)->counts.copies[copy->state]--;
    copy->message->progress->live_copies -= copy->state != COPY_DEAD;
    if (!list_is_empty(&group->shortages) && !group->copies[COPY_READY])
        shortages_end(&group->shortages);
    lineup_leave(copy);
    looper_disarm(copy_looper(copy), &copy->timer);
    if (copy->state == COPY_LEASED)
        end_lease(copy);
}

struct copy *copy_new(struct message *message, struct group *group)
{
    struct pool *pool = &message_broker(message)->pool;
    struct copy *copy = progress_obtain(message) == 0 ? pool_alloc(pool, sizeof(*copy)) : NULL;

    if (!copy)
        return NULL;
    *copy = (struct copy){ .message = message, .group = group };
    if (lineup_join(copy) < 0) {
        lineup_part(copy);
        pool_free(pool, copy, sizeof(*copy));
        return NULL;
    }
    list_append(&message->progress->copies, &copy->by_message);
    progress_charge(message, COPY_BYTES);
    copy_looper(copy)->broker->work++;
    enter(copy, COPY_READY);
    group_rerank(group);
    return copy;
}

struct span copy_reason(const struct copy *copy)
{
    const struct failure *failure = copy->failure;

    if (!failure || !failure->has_reason)
        return (struct span){ 0 };
    return (struct span){ failure->text, failure->reason_size };
}

struct span copy_detail(const struct copy *copy)
{
    const struct failure *failure = copy->failure;

    if (!failure || !failure->has_detail)
        return (struct span){ 0 };
    return (struct span){ failure->text + failure->reason_size, failure->detail_size };
}

static size_t failure_bytes(const struct copy *copy)
{
    return MAX(copy_reason(copy).size, REASON_PREPAID) - REASON_PREPAID + copy_detail(copy).size;
}

void copy_free(struct copy *copy)
{
    leave(copy);
    lineup_part(copy);
    group_rerank(copy->group);
    list_unlink(&copy->by_message);
    progress_refund(copy->message, COPY_BYTES + failure_bytes(copy));
    if (copy->failure)
        free(copy->failure);
    pool_free(&copy_looper(copy)->broker->pool, copy, sizeof(*copy));
}

static int end_backoff(struct timer *timer)
{
    copy_place(CONTAINER_OF(timer, struct copy, timer), COPY_READY, 0);
    return 0;
}

void copy_place(struct copy *copy, enum copy_state state, int64_t time_ns)
{
    leave(copy);
    enter(copy, state);
    if (state == COPY_BACKOFF)
        looper_arm(copy_looper(copy), &copy->timer, time_ns, end_backoff);
    else if (state == COPY_DEAD)
        copy->timer.node.rank.time = time_ns;
    group_rerank(copy->group);
}

void copy_resume(struct copy *copy)
{
    lineup_leave(copy);
    lineup_set_started(copy, true);
    lineup_enter(copy);
}

int copy_set_failure(struct copy *copy, struct span reason, struct span detail)
{
    struct failure *failure = NULL;

    if (reason.data || detail.data) {
        if (!(failure = malloc(sizeof(*failure) + reason.size + detail.size)))
            return -ENOMEM;
        *failure = (struct failure){ (uint16_t)reason.size, (uint16_t)detail.size, reason.data,
                                     detail.data };
        span_copy(span_copy(failure->text, reason), detail);
    }
    progress_refund(copy->message, failure_bytes(copy));
    free(copy->failure);
    copy->failure = failure;
    progress_charge(copy->message, failure_bytes(copy));
    return 0;
}

uint64_t lease_hash(const struct hash_node *node)
{
    return hash_id(CONTAINER_OF(node, const struct copy, by_lease)->lease_id);
}

void copy_lend(struct copy *copy, struct member *member)
{
    struct broker *broker = copy_looper(copy)->broker;

    copy_place(copy, COPY_LEASED, 0);
    copy->attempts++;
    copy->member = member;
    copy->lease_id = broker->next_handle_id++;
    hash_add(&broker->leases, &copy->by_lease, hash_id(copy->lease_id));
    list_append(&member->leases, &copy->by_member);
    member->leased++;
    broker->leased++;
}
