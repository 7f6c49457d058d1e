#include "core/flow/estate.h"

#include <errno.h>

#include "core/flow/post.h"
#include "core/life/lifecycle.h"

static int settle(struct message *message)
{
    if (message->place != PLACE_WILL) {
        list_unlink(&message_links(message)->tie);
        if (!message_looper(message)->exited)
            message_remove(message, OUTCOME_REMOVED, false);
    } else if (post_will(message) == -ENOMEM) {
        return -ENOMEM;
    } else {
        message_destroy(message);
    }
    return 0;
}

static int settle_next(struct timer *timer)
{
    return estates_settle(CONTAINER_OF(timer, struct looper, settling), 1);
}

int estates_settle(struct looper *looper, size_t most)
{
    int r = 0;

    for (; most && r == 0 && !list_is_empty(&looper->bequests); most--)
        r = settle(FIRST_LINKED(&looper->bequests, tie));
    looper->bequeathing = !list_is_empty(&looper->bequests);
    if (looper->bequeathing)
        chore_add(looper, &looper->settling, settle_next);
    else
        looper_disarm(looper, &looper->settling);
    return r;
}

static void estate_end(struct handle *handle)
{
    struct looper *looper = handle->looper;

    list_splice(&looper->bequests, &estate_of(handle)->messages);
    handle_free(handle);
    /* A daemon that is stopping may give its loopers no more turns. */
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
    estates_settle(looper, 0);
}

bool estate_is_ending(const struct message *message)
{
    if (!message_has(message, TERM_ON_CLOSE))
        return false;
    const struct handle *ties = handle_find(message_broker(message), HANDLE_TIES,
                                            (uint64_t)message_term(message, TERM_TIED_TO));
    return !ties || ties->client->input_ended;
}

void wills_restrict(struct handle *handle, bool own_only)
{
    struct draft draft;

    LIST_FOR_EACH_SAFE(links, &estate_of(handle)->messages, struct links_part, tie) {
        struct message *will = links->message;
        if (message_has(will, TERM_OWN_ONLY) == own_only)
            continue;
        message_draft(will, &draft);
        terms_set(&draft.terms, TERM_OWN_ONLY, own_only);
        if (message_swap_will(will, &draft) < 0 && own_only)
            message_withdraw(will, OUTCOME_DROPPED);
    }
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
