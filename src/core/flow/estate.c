#include "core/flow/estate.h"

#include <errno.h>

#include "core/flow/post.h"
#include "core/life/lifecycle.h"

/* So many are dealt with before any other request, and the rest as a chore. */
#define BEQUESTS_AT_ONCE 1024

static int settle_next(struct timer *timer)
{
    struct looper *looper = CONTAINER_OF(timer, struct looper, bequeathing);
    struct message *message = FIRST_LINKED(&looper->bequests, tie);

    if (!message) {
        looper_disarm(looper, timer);
    } else if (message->place != PLACE_WILL) {
        list_unlink(&message_links(message)->tie);
        if (!looper->exited)
            message_remove(message, OUTCOME_REMOVED, false);
    } else if (post_will(message) == -ENOMEM) {
        return -ENOMEM;
    } else {
        message_destroy(message);
    }
    return 0;
}

void estates_settle(struct looper *looper, size_t most)
{
    for (; most && tree_contains(&looper->timers, &looper->bequeathing.node); most--)
        if (settle_next(&looper->bequeathing) < 0)
            break;
}

static void estate_end(struct handle *handle)
{
    struct looper *looper = handle->looper;
    const bool any = !list_is_empty(&estate_of(handle)->messages);

    list_splice(&looper->bequests, &estate_of(handle)->messages);
    handle_free(handle);
    if (any)
        chore_add(looper, &looper->bequeathing, settle_next);
    /* A daemon that is stopping may give its loopers no more turns. */
    if (any)
        estates_settle(looper, looper->broker->stopping ? SIZE_MAX : BEQUESTS_AT_ONCE);
}

static const struct handle_type wills_type = { .kind = HANDLE_WILLS, .end = estate_end };
static const struct handle_type ties_type = { .kind = HANDLE_TIES, .end = estate_end };

struct estate *estate_obtain(struct client *client, struct looper *looper, enum handle_kind kind,
                             bool *made, int *error)
{
    *made = false;
    LIST_FOR_EACH(handle, &client->handles, struct handle, by_client)
        if (handle->looper == looper && handle->type->kind == kind)
            return estate_of(handle);

    struct estate *estate = handle_new(kind == HANDLE_WILLS ? &wills_type : &ties_type, client,
                                       looper, sizeof(*estate), 0, error);
    if (estate)
        list_init(&estate->messages);
    *made = estate;
    return estate;
}

void estate_tie(struct estate *estate, struct message *message)
{
    list_unlink(&message_links(message)->tie);
    list_append(&estate->messages, &message_links(message)->tie);
}

void estate_bequeath(struct message *will)
{
    struct looper *looper = message_looper(will);

    list_append(&looper->bequests, &message_links(will)->tie);
    chore_add(looper, &looper->bequeathing, settle_next);
}

void wills_discard(struct handle *handle)
{
    for (struct message *will; (will = FIRST_LINKED(&estate_of(handle)->messages, tie));)
        message_withdraw(will, OUTCOME_DROPPED);
    handle_free(handle);
}

const struct message *handle_next_message(const struct handle *handle,
                                          const struct message *previous)
{
    struct list *head = &estate_of(handle)->messages;

    return links_message(LIST_ITEM(previous ? message_links(previous)->tie.next : head->next, head,
                                   struct links_part, tie));
}
