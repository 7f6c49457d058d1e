#include "core/flow/estate.h"

#include <errno.h>

#include "core/flow/post.h"
#include "core/life/lifecycle.h"
#include "core/routing/catalog.h"

void will_pack(struct post *post, int64_t now_ns)
{
    struct draft *draft = &post->draft;

    draft->flags |= post->timing == TIMING_AT      ? MESSAGE_AT
                    : post->timing == TIMING_FRONT ? MESSAGE_FRONT
                                                   : 0;
    draft->due_ns = post->timing == TIMING_AT ? post->time_ns : now_ns;
    draft->since_ns = now_ns;
    draft->limit_ns = post->has_max_delay ? ns_add(now_ns, post->max_delay_ns) : NS_NEVER;
    terms_set(&draft->terms, TERM_WILL_DELAY, post->timing == TIMING_DELAY ? post->time_ns : 0);
    terms_set(&draft->terms, TERM_WILL_IF_PENDING, post->if_pending);
    terms_set(&draft->terms, TERM_OWN_ONLY, post->own_only);
}

static void will_unpack(struct post *post, const struct message *will)
{
    const bool at = will->flags & MESSAGE_AT;
    struct draft *draft = &post->draft;

    *post = (struct post){
        .topic = will->topic,
        .timing = at                            ? TIMING_AT
                  : will->flags & MESSAGE_FRONT ? TIMING_FRONT
                                                : TIMING_DELAY,
        .time_ns = at ? message_when(will) : message_term(will, TERM_WILL_DELAY),
        .if_pending = (enum if_pending)message_term(will, TERM_WILL_IF_PENDING),
        .own_only = message_has(will, TERM_OWN_ONLY),
        .always_queue = true,
    };
    message_draft(will, draft);
    draft->flags &= MESSAGE_ASYNC | MESSAGE_VOLATILE | MESSAGE_DURABLE;
    draft->terms.given &= ~(TERM_BIT(TERM_ON_CLOSE) | TERM_BIT(TERM_WILL_DELAY) |
                            TERM_BIT(TERM_WILL_IF_PENDING) | TERM_BIT(TERM_OWN_ONLY));
    post->has_max_delay = draft->key.size && draft->limit_ns != NS_NEVER;
    post->max_delay_ns = ns_add(draft->limit_ns, -draft->since_ns);
}

/* Whether the message that is pending under its key is tied to a client that makes no more
 * requests. Merged into that, @post would be lost with it. */
static bool meets_ending_tie(const struct post *post)
{
    const struct span key = post->draft.key;
    const struct message *old = key.size ? catalog_find_pending(post->topic, key) : NULL;

    if (!old || !message_has(old, TERM_ON_CLOSE))
        return false;
    const struct handle *ties =
        handle_find(message_broker(old), HANDLE_TIES, (uint64_t)message_term(old, TERM_TIED_TO));
    return !ties || ties->client->input_ended;
}

/* One that is refused is discarded. Returns 0 or -ENOMEM. */
static int execute(struct message *will)
{
    struct post post;

    will_unpack(&post, will);
    if (post.if_pending != IF_PENDING_DECLARE && meets_ending_tie(&post))
        post.if_pending = IF_PENDING_REPLACE;
    if (post_will(message_looper(will), &post) == -ENOMEM)
        return -ENOMEM;
    message_destroy(will);
    return 0;
}

static int settle(struct message *message)
{
    if (message->place == PLACE_WILL)
        return execute(message);
    list_unlink(&message_links(message)->tie);
    if (!message_looper(message)->exited)
        message_remove(message, OUTCOME_REMOVED, false);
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
