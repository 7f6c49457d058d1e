#include "core/group/copy.h"
#include "core/group/lineup.h"
#include "core/handover/parts.h"
#include "core/routing/position.h"

DESCRIBED(sizeof(struct copy), 168);
DESCRIBED(sizeof(struct lock), 104);
_Static_assert(COPY_BACKOFF == 1 && COPY_LEASED == 2 && COPY_DEAD == 3,
               "these values are handed over");

/* A copy's flags. These values are the handover's. */
enum {
    IS_REMOVED = 1 << 0,
    IS_REPLACED = 1 << 1,
    IS_INTERRUPTED = 1 << 2,
    IS_STARTED = 1 << 3,
    IS_RETRIED = 1 << 4,
    IS_OVERTAKEN = 1 << 5,
    IS_CARRIED = 1 << 6,
    IS_LISTED = 1 << 7, /* it is among its group's `others`, and so has an identity */
    HAS_LOCK = 1 << 8,
    IS_LOCKED_OUT = 1 << 9,
    IS_HEIR = 1 << 10,
    HAS_LANE = 1 << 11,
};

struct saved_copy {
    unsigned flags;
    enum copy_state state;
    struct handle *member;
    uint64_t lease_id;
    int64_t died_wall_ns;
};

static unsigned flags_of(const struct copy *copy)
{
    return (copy->removed ? IS_REMOVED : 0) | (copy->replaced ? IS_REPLACED : 0) |
           (copy->interrupted ? IS_INTERRUPTED : 0) | (copy->started ? IS_STARTED : 0) |
           (copy->retried ? IS_RETRIED : 0) | (copy->overtaken ? IS_OVERTAKEN : 0) |
           (copy->carried ? IS_CARRIED : 0) | (copy->line != LINE_GROUP ? IS_LISTED : 0) |
           (copy->lock ? HAS_LOCK : 0) | (copy->line == LINE_LOCK ? IS_LOCKED_OUT : 0) |
           (copy->lock && copy->lock->heir == copy ? IS_HEIR : 0) | (copy->lane ? HAS_LANE : 0);
}

static void set_flags(struct copy *copy, unsigned flags)
{
    copy->removed = flags & IS_REMOVED;
    copy->replaced = flags & IS_REPLACED;
    copy->interrupted = flags & IS_INTERRUPTED;
    copy->retried = flags & IS_RETRIED;
    copy->overtaken = flags & IS_OVERTAKEN;
    copy->carried = flags & IS_CARRIED;
}

static void set_state(struct copy *copy, const struct saved_copy *saved)
{
    if (saved->flags & IS_STARTED)
        copy_resume(copy);
    if (saved->state == COPY_LEASED) {
        copy_looper(copy)->broker->next_handle_id = saved->lease_id;
        copy_lend(copy, member_of(saved->member));
        lease_touch(copy);
    } else if (saved->state != COPY_READY) {
        /* Its timer is set afterwards, and meanwhile is cheapest at the end. */
        copy_place(copy, saved->state, saved->state == COPY_DEAD ? saved->died_wall_ns : NS_NEVER);
    }
}

/* A lock's leases may be read after the copies that wait for them. So its counts are made up
 * meanwhile: first to let no copy out of `waiting`, then to put this one in the line that it had.
 */
static void set_state_with_lock(struct copy *copy, const struct saved_copy *saved)
{
    struct lock *lock = copy->lock;

    lock->leases++;
    lock->exclusive_leases++;
    set_state(copy, saved);

    const uint64_t leases = lock->leases - 1, exclusive_leases = lock->exclusive_leases - 1;
    if (copy->state == COPY_READY) {
        lineup_leave(copy);
        lock->leases = lock->exclusive_leases = (saved->flags & IS_LOCKED_OUT) != 0;
        lineup_enter(copy);
        lock->heir = saved->flags & IS_HEIR ? copy : lock->heir;
    }
    lock->leases = leases;
    lock->exclusive_leases = exclusive_leases;
}

static struct copy *make(struct handover *h, struct message *message, struct group *group,
                         const struct saved_copy *saved)
{
    const int64_t max_per_topic = group->settings.max_per_topic;
    /* It has its lane from when the group had a limit, and counts there if that comes back. */
    const bool keeps_lane = saved->flags & HAS_LANE && !max_per_topic;

    group->settings.max_per_topic += keeps_lane;
    struct copy *copy = copy_new(message, group);
    group->settings.max_per_topic = max_per_topic;
    if (!handover_made(h, copy))
        return NULL;
    if (saved->flags & HAS_LOCK && !copy->lock) {
        copy->retried = true; /* such a one gets its lock as it is cleared */
        handover_try(h, lineup_clear(copy) == -ENOMEM ? -ENOMEM : 0);
    }
    if (copy->lock) {
        set_state_with_lock(copy, saved);
    } else {
        if (keeps_lane) {
            lineup_leave(copy);
            lineup_enter(copy);
        }
        set_state(copy, saved);
    }
    set_flags(copy, saved->flags);
    return copy;
}

static void hand_copy(struct handover *h, struct message *message, struct copy *copy)
{
    struct looper *looper = message_looper(message);
    struct saved_copy saved = { 0 };

    if (copy)
        saved = (struct saved_copy){ flags_of(copy), copy->state,
                                     copy->member ? &copy->member->handle : NULL, copy->lease_id,
                                     timer_deadline(&copy->timer) };
    struct handle *group =
        hand_handle_ref(h, "group", looper, HANDLE_GROUP, copy ? &copy->group->handle : NULL);
    HAND(h, "flags", saved.flags);
    HAND(h, "state", saved.state);
    if (saved.state == COPY_LEASED) {
        saved.member = hand_handle_ref(h, "member", looper, HANDLE_MEMBER, saved.member);
        HAND(h, "lease", saved.lease_id);
        handover_expect(h, !h->error && member_of(saved.member)->group == group_of(group));
    } else if (saved.state == COPY_DEAD) {
        HAND(h, "died_wall_ns", saved.died_wall_ns);
    }
    if (!handover_expect(h, saved.state < COPY_STATES) ||
        (!copy && !(copy = make(h, message, group_of(group), &saved))))
        return;

    HAND(h, "attempts", copy->attempts);
    const struct span reason = hand_bytes(h, "reason", copy_reason(copy));
    const struct span detail = hand_bytes(h, "detail", copy_detail(copy));
    if (h->reading && (reason.data || detail.data) &&
        handover_expect(h, reason.size <= REASON_MAX && detail.size <= DETAIL_MAX))
        handover_try(h, copy_set_failure(copy, reason, detail));
    if (saved.state == COPY_LEASED || saved.state == COPY_BACKOFF)
        hand_timer(h, "until", looper, &copy->timer);
    if (saved.flags & IS_LISTED)
        hand_identity(h, REF_COPY, copy);
}

void hand_copies(struct handover *h, struct message *message)
{
    HAND_LIST(h, "copies", true, copy, &message->progress->copies, struct copy, by_message)
        hand_copy(h, message, copy);
}
