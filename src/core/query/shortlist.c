#include "core/query/shortlist.h"

#include <errno.h>

#include "core/group/copy.h"
#include "core/routing/position.h"

/* The most topics, groups and copies that a survey looks at one by one, and the most that it takes
 * from their queues. */
#define SURVEY_MAX 10000
#define SURVEY_OFFERS_MAX 32000

/* Entries gather in twice the room that is needed, and are sorted and cut when that is full. */
static size_t capacity(const struct shortlist *list)
{
    return 2 * list->limit + 1;
}

static void clear(struct shortlist *list)
{
    *list =
        (struct shortlist){ .entries = list->entries, .limit = list->limit, .cutoff = RANK_LAST };
}

int shortlist_init(struct shortlist *list, size_t limit)
{
    *list = (struct shortlist){ .limit = limit, .cutoff = RANK_LAST };
    list->entries = reallocarray(NULL, capacity(list), sizeof(*list->entries));
    return list->entries ? 0 : -ENOMEM;
}

void shortlist_deinit(struct shortlist *list)
{
    free(list->entries);
}

static int compare_entries(const void *left, const void *right)
{
    const struct shortlist_entry *a = left, *b = right;

    if (a->message_id == b->message_id)
        return (a->group_id > b->group_id) - (a->group_id < b->group_id);
    return rank_before(a->rank, b->rank) ? -1 : 1;
}

void shortlist_finish(struct shortlist *list)
{
    qsort(list->entries, list->count, sizeof(*list->entries), compare_entries);
    if (list->count > list->limit) {
        list->count = list->limit;
        list->cutoff = list->entries[list->limit].rank;
        list->more = true;
    }
}

static bool offer(struct shortlist *list, const struct message *message, uint64_t group_id)
{
    const struct rank rank = list->by_id ? (struct rank){ 0, message->id } : message_order(message);

    if (rank_before(list->cutoff, rank))
        return false;
    list->entries[list->count++] = (struct shortlist_entry){ rank, message->id, group_id };
    if (list->count == capacity(list))
        shortlist_finish(list);
    return true;
}

bool shortlist_offer(struct shortlist *list, const struct message *message)
{
    return offer(list, message, 0);
}

bool shortlist_offer_copy(struct shortlist *list, const struct copy *copy)
{
    return offer(list, copy->message, copy->group->handle.id);
}

struct survey {
    struct shortlist *list;
    size_t offers;
};

static bool offer_queued(struct message *message, void *context)
{
    struct survey *survey = context;
    return ++survey->offers <= SURVEY_OFFERS_MAX && shortlist_offer(survey->list, message);
}

static void survey_messages(struct survey *survey, const struct looper *looper)
{
    LIST_FOR_EACH(topic, &looper->routing.waiting_topics, struct topic, by_looper)
        queue_visit(&topic->waiting, offer_queued, survey);
    queue_visit(&looper->due[0], offer_queued, survey);
    queue_visit(&looper->due[1], offer_queued, survey);
    queue_visit(&looper->future, offer_queued, survey);
    queue_visit(&looper->wall, offer_queued, survey);
}

static void survey_copies(struct survey *survey, const struct looper *looper)
{
    LIST_FOR_EACH(group, &looper->handles[HANDLE_GROUP], struct group, handle.by_looper) {
        LIST_FOR_EACH(copy, &group->others, struct copy, by_group)
            if (copy->state != COPY_DEAD)
                shortlist_offer_copy(survey->list, copy);
        TREE_FOR_EACH(copy, &group->ready, struct copy, timer.node)
            if (++survey->offers > SURVEY_OFFERS_MAX || !shortlist_offer_copy(survey->list, copy))
                break;
    }
}

bool shortlist_survey(struct shortlist *messages, struct shortlist *copies,
                      const struct looper *looper)
{
    uint64_t unordered = MIN(looper->counts.waiting, looper->routing.topic_count) +
                         looper->handle_counts[HANDLE_GROUP] + looper->counts.copies[COPY_BACKOFF] +
                         looper->counts.copies[COPY_LEASED] + looper->counts.copies[COPY_DEAD];
    struct survey survey = { .list = messages };

    /* Ready copies are in the looper's order only if all of them are in their groups' `ready`. */
    LIST_FOR_EACH(group, &looper->handles[HANDLE_GROUP], struct group, handle.by_looper)
        if (group_is_choosy(group) || !list_is_empty(&group->locks) || unordered > SURVEY_MAX)
            return false;
    if (unordered > SURVEY_MAX || !list_is_empty(&looper->tallying.blocking))
        return false;
    survey_messages(&survey, looper);
    survey.list = copies;
    survey_copies(&survey, looper);
    looper->broker->work += unordered + survey.offers;
    if (survey.offers <= SURVEY_OFFERS_MAX)
        return true;
    clear(messages);
    clear(copies);
    return false;
}

/* Entries of one message are in the order of their groups, and so, as a rule, are its copies. */
const struct copy *shortlist_find_copy(const struct looper *looper,
                                       const struct shortlist_entry *entry,
                                       const struct copy *previous)
{
    const struct message *message = message_find(looper, entry->message_id);

    if (!message || !message->progress)
        return NULL;
    const struct list *head = &message->progress->copies;
    const struct list *start =
        previous && previous->message == message ? &previous->by_message : head;
    for (struct list *link = start->next; link != start; link = link->next) {
        const struct copy *copy = CONTAINER_OF(link, struct copy, by_message);
        looper->broker->work++;
        if (link != head && copy->group->handle.id == entry->group_id)
            return copy;
    }
    return NULL;
}
