#include "core/life/lifecycle.h"

#include <errno.h>

#include "core/group/progress.h"
#include "core/life/barrier.h"
#include "core/life/tally.h"
#include "core/life/victim.h"
#include "core/routing/catalog.h"
#include "core/routing/cursor.h"
#include "core/routing/monitor.h"
#include "core/routing/waiting.h"

static struct queue *queue_of(const struct message *message, enum place place)
{
    struct looper *looper = message_looper(message);

    if (place == PLACE_DUE)
        return &looper->due[(message->flags & MESSAGE_ASYNC) != 0];
    return place == PLACE_FUTURE ? &looper->future : &looper->wall;
}

int message_make(struct message **out, struct looper *looper, struct topic *topic,
                 const struct draft *draft)
{
    struct broker *broker = looper->broker;

    if (terms_have(&draft->terms, TERM_AFTER_TAG) && tallies_begin(looper) < 0)
        return -ENOMEM;
    struct message *message = message_alloc(&broker->pool, draft);
    if (!message)
        return -ENOMEM;
    message->topic =
        topic_obtain(looper, draft->to, topic, account_obtain(&broker->ledger, draft->uid));
    if (message->topic && (!looper->tallying.begun || tally_join(message) == 0)) {
        *out = message;
        return 0;
    }
    if (message->topic)
        topic_release(message->topic);
    message_dealloc(&broker->pool, message);
    return -ENOMEM;
}

/* Chooses the queue of a made message, and makes room there; or else abandons it. An `at` may have
 * its @rank already. */
static int reserve(struct message *message, const struct rank *rank)
{
    const int64_t due_ns = rank ? rank->time : message_boot_when(message);

    if (rank)
        message_at(message)->seq = rank->seq;
    if (rank || due_ns <= message_broker(message)->now_ns) {
        message->due_ns = due_ns;
        message->place = PLACE_DUE;
    } else {
        message->place = message->flags & MESSAGE_AT ? PLACE_WALL : PLACE_FUTURE;
    }
    int r = queue_reserve(queue_of(message, message->place), message_rank(message));
    if (r < 0)
        message_abandon(message);
    return r;
}

int message_prepare(struct message **out, struct looper *looper, struct topic *topic,
                    const struct draft *draft)
{
    struct message *message = NULL;

    if (message_make(&message, looper, topic, draft) < 0 || reserve(message, NULL) < 0)
        return -ENOMEM;
    *out = message;
    return 0;
}

void message_abandon(struct message *message)
{
    struct pool *pool = &message_broker(message)->pool;

    if (message->progress)
        progress_free(message);
    if (message->flags & MESSAGE_LINKS)
        list_unlink(&message_links(message)->tie);
    if (message_looper(message)->tallying.begun)
        tally_part(message);
    topic_release(message->topic);
    message_dealloc(pool, message);
}

void message_set_unfinished(struct message *message, bool unfinished)
{
    if (unfinished == ((message->state & MESSAGE_UNFINISHED) != 0))
        return;
    uint64_t *count = barrier_stretch(message_looper(message), message_rank(message));
    *count = unfinished ? *count + 1 : *count - 1;
    message->state ^= MESSAGE_UNFINISHED;
}

void message_end_pending(struct message *message)
{
    message_looper(message)->counts.pending -= (message->state & MESSAGE_PENDING) != 0;
    message->state &= (uint8_t)~MESSAGE_PENDING;
}

/* Beside its queue, a message is listed with its tally, or as waiting to be retained. Its links
 * have room for only one, so in the latter case it is blocked no sooner than at its turn. */
static NOINLINE void list_by_place(struct message *message)
{
    if (message->place == PLACE_WAITING && message_has(message, TERM_RETAIN))
        list_append(&message_looper(message)->values.waiting, &message_links(message)->queued);
    else
        tally_follow(message);
}

static NOINLINE void unlist(struct message *message)
{
    if (message->place == PLACE_WAITING && message_has(message, TERM_RETAIN))
        list_unlink(&message_links(message)->queued);
    else
        tally_unfollow(message);
}

bool message_block(struct message *message)
{
    if (!(message->flags & MESSAGE_LINKS) || !tally_blocks(message))
        return false;
    message_dequeue(message);
    message_set_unfinished(message, false);
    message->place = PLACE_BLOCKED;
    tally_follow(message);
    return true;
}

/* Its rank is final from here on. An @expiry_ns of 0 follows from its `when`. */
static void enter_due(struct message *message, int64_t expiry_ns)
{
    struct looper *looper = message_looper(message);

    if (message->flags & MESSAGE_LINKS)
        list_by_place(message);
    if (message->place == PLACE_OUT || !message_block(message))
        message_set_unfinished(message, true);
    if (message->flags & MESSAGE_EXPIRY)
        looper_arm(looper, message_expiry_timer(message),
                   expiry_ns ? expiry_ns
                             : ns_add(message_boot_when(message), message_term(message, TERM_TTL)),
                   message_expire);
    victims_note(message);
}

/* @step is 1, or UINT64_MAX for -1. */
static void count(const struct message *message, uint64_t step)
{
    struct looper *looper = message_looper(message);

    looper->counts.messages += step;
    looper->counts.durable += message->flags & MESSAGE_DURABLE ? step : 0;
    if (!(message->flags & MESSAGE_TERMS))
        return;
    looper->prioritised += message_has(message, TERM_PRIORITY) ? step : 0;
    looper->crons += message_has(message, TERM_CRON) ? step : 0;
}

/* Makes it one of its looper's messages. */
static void enrol(struct message *message)
{
    struct looper *looper = message_looper(message);
    size_t bytes = message_bytes(message);

    hash_add(&looper->broker->messages, &message->by_id, hash_id(message->id));
    if (message->flags & MESSAGE_WHAT)
        list_prepend(&message->topic->messages, &message->by_topic);
    else
        list_append(&message->topic->messages, &message->by_topic);
    catalog_add(message);
    tally_count(message, false);

    count(message, 1);
    looper->counts.pending += (message->state & MESSAGE_PENDING) != 0;
    looper->counts.bytes += bytes;
    account_charge(message_account(message), bytes);
    if (message->place != PLACE_FUTURE || !looper_wakes_by(looper, message->due_ns))
        looper_wake(looper);
}

static void unenrol(struct message *message)
{
    struct looper *looper = message_looper(message);
    size_t bytes = message_bytes(message);

    message_changed(message, CHANGE_ENDED);
    if (!list_is_empty(&looper->finding.cursors))
        cursors_skip(looper, message, true);
    hash_remove(&looper->broker->messages, &message->by_id, hash_id(message->id));
    list_unlink(&message->by_topic);
    catalog_remove(message);
    if (message->flags & MESSAGE_EXPIRY)
        looper_disarm(looper, message_expiry_timer(message));

    count(message, UINT64_MAX);
    looper->counts.bytes -= bytes;
    account_refund(message_account(message), bytes);
}

void message_destroy(struct message *message)
{
    unenrol(message);
    message_abandon(message);
}

static void enqueue(struct message *message, int64_t expiry_ns)
{
    if (message->place != PLACE_OUT)
        queue_push(queue_of(message, message->place), message);
    if (message_fell_due(message))
        enter_due(message, expiry_ns);
}

void message_admit(struct message *message)
{
    struct looper *looper = message_looper(message);

    message->state |= MESSAGE_PENDING;
    enrol(message);
    enqueue(message, 0);
    looper->counts.posted++;
    message_changed(message, CHANGE_MADE);
    MONITOR_TRACE(looper, .kind = TRACE_POST, .message = message);
}

int message_reinstate(struct message *message, int64_t expiry_ns)
{
    if (message->place != PLACE_OUT &&
        queue_reserve(queue_of(message, message->place), message_rank(message)) < 0)
        return -ENOMEM;
    enrol(message);
    enqueue(message, expiry_ns);
    return 0;
}

void message_lodge(struct message *message)
{
    message->place = PLACE_WILL;
    enrol(message);
    if (message->flags & MESSAGE_KEY)
        catalog_refile(message, true);
    message_changed(message, CHANGE_MADE);
}

/* So that a walk neither misses it nor comes to it twice. */
static void take_place(struct message *message, const struct message *old)
{
    if (message_what(message) != message_what(old) ||
        !span_equal(message_tag(message), message_tag(old)))
        return;
    list_unlink(&message->by_topic);
    list_append(old->by_topic.next, &message->by_topic);
    catalog_move_to(message, old);
    cursors_swap(message_looper(message), old, message);
}

/* Enrols @new instead of @old, which is in no queue, and frees that. */
static void succeed(struct message *new, struct message *old)
{
    enrol(new);
    take_place(new, old);
    unenrol(old);
    if (old->progress)
        progress_transfer(old, new);
    if (message_has(old, TERM_ON_CLOSE) && message_has(new, TERM_ON_CLOSE))
        list_append(&message_links(old)->tie, &message_links(new)->tie);
    message_abandon(old);
}

int message_swap_will(struct message *will, const struct draft *draft)
{
    struct message *new = NULL;

    if (message_make(&new, message_looper(will), will->topic, draft) < 0)
        return -ENOMEM;
    new->place = PLACE_WILL;
    succeed(new, will);
    message_changed(new, CHANGE_MADE);
    return 0;
}

int message_swap(struct message **message, const struct draft *draft,
                 const struct progress_view *place)
{
    struct message *old = *message, *new = NULL;

    if (message_make(&new, message_looper(old), old->topic, draft) < 0 ||
        reserve(new, place->placed ? &place->rank : NULL) < 0)
        return -ENOMEM;
    message_free_copies(old);
    message_dequeue(old);
    message_set_unfinished(old, false);
    message_end_pending(old);

    new->state |= MESSAGE_PENDING;
    succeed(new, old);
    enqueue(new, place->placed ? place->expiry_ns : 0);
    message_changed(new, CHANGE_MADE);
    *message = new;
    return 0;
}

/* Fills @draft for @old with another `when`, and returns its place. */
static struct progress_view redraft(struct draft *draft, const struct message *old,
                                    enum timing timing, int64_t time_ns)
{
    struct broker *broker = message_broker(old);
    const bool at = timing == TIMING_AT;
    const int64_t when_ns = timing_to_boot(broker, timing, time_ns);
    struct progress_view place = { .placed = when_ns <= broker->now_ns };

    /* One that is due at once goes behind all else of that time, which only an `at` can do. */
    if (place.placed)
        place.rank = (struct rank){ when_ns, broker->next_id++ };
    message_draft(old, draft);
    draft->flags &= ~(unsigned)(MESSAGE_AT | MESSAGE_FRONT | MESSAGE_CARRIED);
    draft->flags |= at || place.placed ? MESSAGE_AT : 0;
    draft->due_ns = at ? time_ns : place.placed ? to_wall(broker, when_ns) : when_ns;
    if (message_repeats(old))
        terms_set(&draft->terms, TERM_MOVED,
                  ns_add(message_term(old, TERM_MOVED), ns_add(when_ns, -message_boot_when(old))));
    return place;
}

int message_move(struct message **message, enum timing timing, int64_t time_ns)
{
    struct draft draft;
    const struct progress_view place = redraft(&draft, *message, timing, time_ns);
    const size_t bytes = draft_bytes(&draft), old_bytes = message_bytes(*message);

    /* It may use the reserve, as running messages now is a way to drain a full daemon. */
    if (bytes > old_bytes && !account_has_room(message_account(*message), bytes - old_bytes, true))
        return -ENOBUFS;
    return message_swap(message, &draft, &place);
}

int message_release(struct message *message)
{
    struct draft draft;
    struct progress_view place = redraft(&draft, message, TIMING_DELAY, 0);

    place.expiry_ns = message_expiry(message);
    return message_swap(&message, &draft, &place);
}

int message_set_wall(struct message *message, int64_t wall_ns)
{
    struct looper *looper = message_looper(message);
    struct at_part *at = message_at(message);

    if (message->place == PLACE_WALL) {
        if (queue_reserve(&looper->wall, (struct rank){ wall_ns, at->seq }) < 0)
            return -ENOMEM;
        queue_remove(&looper->wall, message);
        message->due_ns = wall_ns;
        queue_push(&looper->wall, message);
        looper_wake(looper);
    }
    at->wall_ns = wall_ns;
    return 0;
}

NOINLINE int message_fall_due(struct message *message, bool stepped_over)
{
    struct broker *broker = message_broker(message);
    struct rank rank =
        stepped_over ? (struct rank){ broker->now_ns, broker->next_id++ } : message_order(message);

    int r = queue_reserve(queue_of(message, PLACE_DUE), rank);
    if (r < 0)
        return r;
    message_dequeue(message);
    message->place = PLACE_DUE;
    if (message->flags & MESSAGE_AT) {
        message->due_ns = rank.time;
        message_at(message)->seq = rank.seq;
    }
    enqueue(message, 0);
    if (message->flags & MESSAGE_AT)
        message_changed(message, CHANGE_PROGRESS);
    return 0;
}

int message_wait(struct message *message, struct route *routes)
{
    int r = waiting_reserve(message, routes);
    if (r < 0)
        return r;
    message_dequeue(message);
    message->place = PLACE_WAITING;
    waiting_add(message);
    if (message->flags & MESSAGE_LINKS)
        list_by_place(message);
    return 0;
}

void message_dequeue(struct message *message)
{
    if (message->flags & MESSAGE_LINKS)
        unlist(message);
    if (message->place < PLACE_WAITING)
        queue_remove(queue_of(message, message->place), message);
    else if (message->place == PLACE_WAITING)
        waiting_remove(message);
    message->place = PLACE_OUT;
}

void message_free_copies(struct message *message)
{
    if (message->progress)
        LIST_FOR_EACH_SAFE(copy, &message->progress->copies, struct copy, by_message)
            copy_free(copy);
}
