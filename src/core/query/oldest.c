/* How long work has been waiting. This looks at the head of each queue and line, and behind it only
 * at `front` messages, whose order is not that of their times. */
#include "core/group/lineup.h"
#include "core/life/tally.h"
#include "core/view.h"

static bool note(struct message *message, void *context)
{
    int64_t *oldest_ns = context;
    const int64_t when_ns = message_boot_when(message);

    message_broker(message)->work++;
    if (when_ns <= message_broker(message)->now_ns || message_fell_due(message))
        *oldest_ns = MIN(*oldest_ns, when_ns);
    return message->flags & MESSAGE_FRONT;
}

struct heads {
    int64_t *oldest_ns;
    struct message *first; /* that is not `front` */
};

static bool note_head(struct message *message, void *context)
{
    struct heads *heads = context;

    if (message->flags & MESSAGE_FRONT)
        return note(message, heads->oldest_ns);
    heads->first = message_earlier(heads->first, message);
    return false;
}

/* After a step of the wall clock, times are not in order. The answer must not depend then on which
 * messages happen to be in the ring and which in the heap. */
static void note_queue(const struct queue *queue, int64_t *oldest_ns)
{
    struct heads heads = { .oldest_ns = oldest_ns };

    queue_visit(queue, note_head, &heads);
    if (heads.first)
        note(heads.first, oldest_ns);
}

static void note_line(const struct tree *line, bool by_level, int64_t *oldest_ns)
{
    for (struct tree_node *node = line->first; node;) {
        const struct copy *copy = TREE_ITEM(node, struct copy, timer.node);
        if (note(copy->message, oldest_ns))
            node = tree_next(node);
        else
            node = by_level ? tree_after((struct tree *)line, lineup_next_level(copy)) : NULL;
    }
}

int64_t group_oldest(const struct group *group)
{
    int64_t oldest_ns = NS_NEVER;

    note_line(&group->ready, group->handle.looper->prioritised, &oldest_ns);
    LIST_FOR_EACH(lane, &group->lanes, struct lane, by_group) {
        note_line(&lane->fresh, false, &oldest_ns);
        note_line(&lane->started, false, &oldest_ns);
    }
    LIST_FOR_EACH(lock, &group->locks, struct lock, by_group)
        note_line(&lock->waiting, true, &oldest_ns);
    return oldest_ns;
}

int64_t looper_oldest(const struct looper *looper)
{
    const struct queue *queues[] = { &looper->due[0], &looper->due[1], &looper->future,
                                     &looper->wall };
    int64_t oldest_ns = NS_NEVER;

    for (size_t i = 0; i < ARRAY_LEN(queues); i++)
        note_queue(queues[i], &oldest_ns);
    LIST_FOR_EACH(topic, &looper->routing.waiting_topics, struct topic, by_looper)
        note_queue(&topic->waiting, &oldest_ns);
    LIST_FOR_EACH(tally, &looper->tallying.blocking, struct tally, by_looper)
        LIST_FOR_EACH(links, &tally->blocked, struct links_part, queued)
            note(links->message, &oldest_ns);
    LIST_FOR_EACH(group, &looper->handles[HANDLE_GROUP], struct group, handle.by_looper) {
        const int64_t groups_ns = group_oldest(group);
        oldest_ns = MIN(oldest_ns, groups_ns);
    }
    return oldest_ns;
}
