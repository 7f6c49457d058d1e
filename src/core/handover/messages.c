#include "base/index.h"
#include "base/pool.h"
#include "core/group/progress.h"
#include "core/handover/parts.h"
#include "core/life/lifecycle.h"
#include "core/life/memo.h"
#include "core/life/tally.h"
#include "core/routing/catalog.h"
#include "core/routing/position.h"
#include "core/routing/route.h"
#include "core/routing/topic.h"
#include "core/routing/value.h"

#define HANDED_STATE (MESSAGE_PENDING | MESSAGE_EXPIRED | MESSAGE_VALUE)

/* A draft is the store's business. */
DESCRIBED(sizeof(struct message) + sizeof(struct at_part) + sizeof(struct key_part), 152);
DESCRIBED(sizeof(struct links_part), 64);
DESCRIBED(sizeof(struct progress), 80);
DESCRIBED(sizeof(struct waiter), 48);
DESCRIBED(sizeof(struct topic), 216);
DESCRIBED(sizeof(struct tally), 200);
DESCRIBED(sizeof(struct memo), 104);
_Static_assert(MESSAGE_PENDING == 1 && MESSAGE_EXPIRED == 4 && MESSAGE_VALUE == 16 &&
                   PLACE_DUE == 2 && PLACE_OUT == 4 && PLACE_WILL == 6 && OUTCOME_REMOVED == 3 &&
                   OUTCOME_RETAINED == 7,
               "these values are handed over");

/* Where a message stands. */
struct standing {
    enum place place;
    unsigned state;
};

struct message *hand_message_ref(struct handover *h, struct looper *looper, unsigned flags,
                                 const struct message *message)
{
    uint64_t id = message ? message->id : 0;

    HAND(h, "msg", id);
    struct message *found = message ? (struct message *)message : message_find(looper, id);
    return handover_expect(h, found && (found->flags & flags) == flags) ? found : NULL;
}

/* The store has no use for MESSAGE_CARRIED, so its record lacks that. */
static void hand_draft(struct handover *h, struct draft *draft)
{
    unsigned carried = draft->flags & MESSAGE_CARRIED;

    h->medium->draft(h, draft);
    if (draft->flags & MESSAGE_AT)
        draft->flags |= HAND(h, "carried", carried) ? MESSAGE_CARRIED : 0;
}

/* Gives a reader's @message its rank, and leaves the rest to the caller. */
static struct standing hand_standing(struct handover *h, struct message *message)
{
    struct standing standing = { message->place, message->state & HANDED_STATE };

    HAND(h, "place", standing.place);
    HAND(h, "state", standing.state);
    if (message->flags & MESSAGE_AT) {
        HAND(h, "due_ns", message->due_ns);
        HAND(h, "seq", message_at(message)->seq);
    }
    return standing;
}

static bool is_possible(const struct message *message, struct standing standing)
{
    const bool fell_due = standing.place != PLACE_FUTURE && standing.place != PLACE_WALL;

    if (standing.state & MESSAGE_VALUE && (standing.place != PLACE_OUT || message->topic->value ||
                                           !message_has(message, TERM_RETAIN)))
        return false;
    if (standing.place == PLACE_WILL && !message_has(message, TERM_ON_CLOSE))
        return false;
    return standing.place <= PLACE_WILL && !message_by_id(message_broker(message), message->id) &&
           (fell_due || (standing.place == PLACE_WALL) == ((message->flags & MESSAGE_AT) != 0)) &&
           (standing.place != PLACE_BLOCKED || message_has(message, TERM_AFTER_TAG));
}

/* One that has fallen due is enrolled as if it were out, since whether it is blocked cannot be
 * worked out from the few that have come so far. Returns 0, or -ENOMEM and frees it. */
static int enrol(struct message *message, struct standing standing)
{
    struct looper *looper = message_looper(message);
    struct queue *due = &looper->due[(message->flags & MESSAGE_ASYNC) != 0];

    message->state |= standing.state & (MESSAGE_PENDING | MESSAGE_EXPIRED);
    message->place = (uint8_t)standing.place;
    if (standing.place == PLACE_WILL) {
        message_lodge(message);
        return 0;
    }
    if (message_fell_due(message))
        message->place = PLACE_OUT;
    /* A timer that has fired is not handed over, but the store is still told its deadline. */
    const int64_t expiry_ns = standing.state & MESSAGE_EXPIRED ? looper->broker->now_ns : NS_NEVER;
    if ((standing.place == PLACE_DUE && queue_reserve(due, message_rank(message)) < 0) ||
        message_reinstate(message, expiry_ns) < 0) {
        message_abandon(message);
        return -ENOMEM;
    }
    if (standing.place == PLACE_WAITING &&
        message_wait(message, routes_matching(message->topic)) < 0) {
        message_review(message, OUTCOME_DROPPED);
        return -ENOMEM;
    }
    message->place = (uint8_t)standing.place;
    if (standing.place == PLACE_DUE)
        queue_push(due, message);
    else if (standing.place == PLACE_BLOCKED)
        message_set_unfinished(message, false);
    if (standing.place != PLACE_WAITING)
        tally_follow(message);
    return 0;
}

/* What it counts for has to be known before it is enrolled. */
static void hand_progress(struct handover *h, struct message *message)
{
    HAND_IF(h, "progress", message->progress) {
        if (!handover_expect(h, !h->reading || !message->progress) ||
            !handover_try(h, progress_obtain(message)))
            break;
        struct progress *progress = message->progress;
        HAND(h, "outcome", progress->outcome);
        hand_owned(h, "detail", &progress->detail);
        hand_owned(h, "body", &progress->body);
        handover_expect(h, progress->outcome < OUTCOMES);
        if (h->reading)
            progress_charge(message, progress->detail.size);
    }
}

static void hand_waiters(struct handover *h, struct message *message)
{
    HAND_LIST(h, "waiters", true, waiter, &message->progress->waiters, struct waiter, by_message) {
        struct client *client = hand_ref(h, "client", REF_CLIENT, waiter ? waiter->client : NULL);
        if (handover_expect(h, client) && h->reading)
            handover_try(h, waiter_add(message, client));
    }
}

/* The memo of one that is not finished. It may have been forgotten. */
static void hand_open_memo(struct handover *h, struct message *message)
{
    struct looper *looper = message_looper(message);
    struct draft draft;

    message_draft(message, &draft);
    struct memo *memo = h->reading ? NULL : memo_find(looper, &draft);
    HAND_IF(h, "memo",
            memo && memo_message_id(memo) == message->id && !memo_is_finished(looper, memo)) {
        if (!memo && !handover_made(h, memo = memo_new(looper, &draft, 0)))
            break;
        HAND(h, "expiry_ns", memo->by_expiry.rank.time);
        if (h->reading)
            memo_link(looper, memo, message->id);
        memo = NULL;
    }
}

/* Returns false if it has had to free it. */
static bool hand_keepers(struct handover *h, struct message *message, struct standing standing)
{
    struct looper *looper = message_looper(message);

    if (standing.state & MESSAGE_VALUE) {
        uint64_t number = h->reading ? 0 : value_number(message);
        HAND(h, "value", number);
        if (h->reading) {
            looper->values.made = number;
            value_add(message);
        }
    }
    if (message->progress)
        hand_copies(h, message);
    if (!h->reading)
        return true;

    const bool has_copies = message_has_copies(message);
    if (!has_copies && !(standing.state & MESSAGE_VALUE)) {
        handover_expect(h, false);
        message_review(message, OUTCOME_DROPPED);
        return false;
    }
    if (!has_copies || !message->progress->live_copies) {
        message_set_unfinished(message, false);
        tally_count(message, true);
    }
    return true;
}

static void hand_message(struct handover *h, struct topic *topic, struct message *message)
{
    struct draft draft;

    draft.flags = 0;
    if (message) { /* with the body that it was posted with, which still takes up room */
        message_draft(message, &draft);
        draft.body = (struct span){ span_end(message_tag(message)), message->body_size };
    }
    hand_draft(h, &draft);
    if (!message && !(handover_expect(h, span_equal(draft.to, topic_address(topic))) &&
                      handover_made(h, account_obtain(&h->broker->ledger, draft.uid)) &&
                      handover_try(h, message_make(&message, topic->looper, topic, &draft))))
        return;

    const struct standing standing = hand_standing(h, message);
    hand_progress(h, message);
    if (h->reading && !handover_expect(h, is_possible(message, standing))) {
        message_abandon(message);
        return;
    }
    if (h->reading && !handover_try(h, enrol(message, standing)))
        return;
    if (standing.place == PLACE_OUT && !hand_keepers(h, message, standing))
        return;
    if (message->flags & MESSAGE_EXPIRY)
        hand_timer(h, "expiry", topic->looper, message_expiry_timer(message));
    if (message->progress)
        hand_waiters(h, message);
    if (message_has(message, TERM_UNIQUE))
        hand_open_memo(h, message);
}

/* A topic's list has those with a `what` first, the latest of them first. Merging its two parts
 * gives the order in which they came, so a reader's lists and indexes come out the same. */
struct arrivals {
    const struct list *head;
    struct list *with_what, *without;
};

static struct arrivals arrivals_of(const struct topic *topic)
{
    struct list *link = topic->messages.next;

    while (link != &topic->messages &&
           CONTAINER_OF(link, struct message, by_topic)->flags & MESSAGE_WHAT)
        link = link->next;
    return (struct arrivals){ &topic->messages, link->prev, link };
}

static struct message *next_arrival(struct arrivals *left)
{
    struct message *with_what = LIST_ITEM(left->with_what, left->head, struct message, by_topic);
    struct message *without = LIST_ITEM(left->without, left->head, struct message, by_topic);

    if (with_what && (!without || with_what->id < without->id)) {
        left->with_what = left->with_what->prev;
        return with_what;
    }
    if (without)
        left->without = left->without->next;
    return without;
}

static struct index_node *key_node(const struct message *message)
{
    return &((struct key_part *)message_part(message, MESSAGE_KEY))->in_topic.node;
}

/* The next message of @topic from @link on that is the first of several with its key, or NULL. */
static struct message *next_row(const struct topic *topic, struct list *link)
{
    for (; link != &topic->messages; link = link->next) {
        struct message *message = CONTAINER_OF(link, struct message, by_topic);
        if (message->flags & MESSAGE_KEY && catalog_after(message) && !catalog_before(message))
            return message;
    }
    return NULL;
}

static void hand_rows(struct handover *h, struct topic *topic, bool has_keys)
{
    HAND_EACH(h, "rows", true, struct message *, first,
              has_keys ? next_row(topic, topic->messages.next) : NULL,
              next_row(topic, first->by_topic.next))
        HAND_EACH(h, "row", true, struct message *, message, first, catalog_after(message))
            if ((message = hand_message_ref(h, topic->looper, MESSAGE_KEY, message)) && h->reading)
                index_move(&h->broker->catalog, key_node(message), NULL);
}

static void hand_topic(struct handover *h, struct looper *looper, struct topic *topic)
{
    const struct span address = hand_text(h, "to", topic ? topic_address(topic) : SPAN(""));
    struct account *payer = hand_account(h, "payer", topic ? topic->payer : NULL);
    bool has_keys = false;

    if (!handover_expect(h, topic || (!address_check(address, ADDRESS_TOPIC) &&
                                      span_equal(address_looper(address), looper_name(looper)))) ||
        !handover_made(h, topic = topic_obtain(looper, address, topic, payer)))
        return;
    struct arrivals left = arrivals_of(topic);
    HAND_EACH(h, "messages", true, struct message *, message, next_arrival(&left),
              next_arrival(&left)) {
        has_keys |= message && message->flags & MESSAGE_KEY;
        hand_message(h, topic, message);
    }
    hand_rows(h, topic, has_keys);
    topic_release(topic);
}

/* Of the messages that are to become values. */
static void hand_awaiting(struct handover *h, const char *name, struct looper *looper,
                          struct list *head)
{
    HAND_LIST(h, name, true, links, head, struct links_part, queued) {
        struct message *message = hand_message_ref(h, looper, MESSAGE_LINKS, links_message(links));
        if (!h->reading || !message ||
            !handover_expect(h,
                             message->place == PLACE_WAITING && message_has(message, TERM_RETAIN)))
            continue;
        list_unlink(&message_links(message)->queued);
        list_append(head, &message_links(message)->queued);
    }
}

static void hand_blocked(struct handover *h, struct looper *looper)
{
    HAND_LIST(h, "blocking", true, tally, &looper->tallying.blocking, struct tally, by_looper) {
        HAND_LIST(h, "blocked", true, links, &tally->blocked, struct links_part, queued) {
            struct message *message =
                hand_message_ref(h, looper, MESSAGE_LINKS, links_message(links));
            if (!h->reading || !message || !handover_expect(h, message->place == PLACE_BLOCKED))
                continue;
            tally_unfollow(message);
            tally_follow(message);
        }
    }
}

static void hand_memos(struct handover *h, struct looper *looper)
{
    HAND_EACH(h, "memos", true, const struct memo *, memo, memo_next(looper, NULL),
              memo_next(looper, memo)) {
        struct draft draft;
        if (memo)
            memo_draft(memo, &draft);
        h->medium->draft(h, &draft);
        if (h->reading && !h->error)
            handover_try(h, memo_restore(looper, &draft));
    }
    hand_timer(h, "memos_expiry", looper, &looper->memos.timer);
}

void hand_messages(struct handover *h, struct looper *looper)
{
    bool tallies = looper->tallying.begun;

    if (HAND(h, "tallies", tallies) && h->reading)
        handover_try(h, tallies_begin(looper));
    HAND_LIST(h, "topics", true, topic, &looper->routing.topics, struct topic, by_looper)
        hand_topic(h, looper, topic);
    HAND_LIST(h, "waiting_topics", true, topic, &looper->routing.waiting_topics, struct topic,
              by_looper)
        hand_topic(h, looper, topic);
    HAND(h, "values_made", looper->values.made);
    hand_awaiting(h, "awaiting", looper, &looper->values.waiting);
    hand_awaiting(h, "unchecked", looper, &looper->values.unchecked);
    hand_blocked(h, looper);
    hand_memos(h, looper);
}

void hand_snapshot(struct handover *h, const void *snapshot, struct buffer *out)
{
    struct message *message = (void *)snapshot;
    struct draft draft = { 0 };

    if (snapshot)
        snapshot_read(snapshot, &draft, &(struct progress_view){ 0 });
    hand_draft(h, &draft);
    draft.body = draft.to; /* that is where a snapshot has its address */
    if (h->error ||
        (!snapshot && !handover_made(h, message = message_alloc(&h->broker->pool, &draft))))
        return;

    const struct standing standing = hand_standing(h, message);
    if (message->flags & MESSAGE_EXPIRY)
        HAND(h, "expiry_ns", message_expiry_timer(message)->node.rank.time);
    if (snapshot)
        return;
    message->place = (uint8_t)standing.place;
    message->state = (uint8_t)standing.state;
    message->slot = message->body_size;
    buffer_append(out, span_between((const char *)message, span_end(message_body(message))));
    handover_try(h, out->failed ? -ENOMEM : 0);
    message_dealloc(&h->broker->pool, message);
}
