#include "core/group/copy.h"

#include "base/utf8.h"
#include "core/group/progress.h"
#include "core/routing/shortage.h"

static void enter(struct copy *copy, enum copy_state state)
{
    struct group *group = copy->group;

    copy->state = state;
    copy->carried = false;
    group->copies[state]++;
    copy_looper(copy)->counts.copies[state]++;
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
    if (copy->state == COPY_READY) {
        tree_remove(&group->ready, &copy->timer.node);
        group_rerank(group);
        return;
    }
    list_unlink(&copy->by_group);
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
    list_append(&message->progress->copies, &copy->by_message);
    progress_charge(message, COPY_BYTES);
    copy_looper(copy)->broker->work++;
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
    pool_free(&copy_looper(copy)->broker->pool, copy, sizeof(*copy));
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
        looper_arm(copy_looper(copy), &copy->timer, until_ns, end_backoff);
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
