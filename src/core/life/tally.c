#include "core/life/tally.h"

#include <errno.h>

#include "core/life/lifecycle.h"
#include "core/life/repeat.h"
#include "core/life/victim.h"

struct tally *tally_find(const struct looper *looper, struct span tag)
{
    HASH_FOR_EACH(tally, &looper->broker->tallies, looper_hash(looper, tag), struct tally,
                  by_tag.node)
        if (tally->looper == looper &&
            span_equal((struct span){ tally->tag, tally->tag_size }, tag))
            return tally;
    return NULL;
}

static struct tally *own_tally(const struct message *message)
{
    return tally_find(message_looper(message), message_tag(message));
}

static struct tally *awaited_tally(const struct message *message)
{
    return tally_find(message_looper(message), message_text(message, TERM_AFTER_TAG));
}

static int obtain(const struct message *message, struct span tag)
{
    struct looper *looper = message_looper(message);
    struct tally *tally = tally_find(looper, tag);

    if (tally) {
        tally->refs++;
        return 0;
    }
    if (!(tally = malloc(sizeof(*tally) + tag.size)))
        return -ENOMEM;
    *tally = (struct tally){ .by_tag.hash = looper_hash(looper, tag),
                             .looper = looper,
                             .payer = message_account(message),
                             .refs = 1,
                             .tag_size = (uint8_t)tag.size };
    span_copy(tally->tag, tag);
    list_init(&tally->blocked);
    list_init(&tally->doomed);
    list_init(&tally->by_looper);
    hash_add(&looper->broker->tallies, &tally->by_tag.node, tally->by_tag.hash);
    account_charge(tally->payer, sizeof(*tally) + tag.size);
    return 0;
}

static void release(struct tally *tally)
{
    if (--tally->refs)
        return;
    looper_disarm(tally->looper, &tally->chore);
    hash_remove(&tally->looper->broker->tallies, &tally->by_tag.node, tally->by_tag.hash);
    account_refund(tally->payer, sizeof(*tally) + tally->tag_size);
    free(tally);
}

/* Repeats and wills block nothing. */
static int join_own(struct message *message)
{
    if (!(message->flags & MESSAGE_TAG) || message_repeats(message) ||
        message_term(message, TERM_ON_CLOSE) == ON_CLOSE_POST)
        return 0;
    int r = obtain(message, message_tag(message));
    message->state |= r == 0 ? MESSAGE_TALLIED : 0;
    return r;
}

NOINLINE int tally_join(struct message *message)
{
    const struct span awaited = message_text(message, TERM_AFTER_TAG);

    if (awaited.size && obtain(message, awaited) < 0)
        return -ENOMEM;
    int r = join_own(message);
    if (r < 0 && awaited.size)
        release(awaited_tally(message));
    return r;
}

NOINLINE void tally_part(struct message *message)
{
    if (message->state & MESSAGE_TALLIED) {
        tally_recount(message, true); /* it has no copies by now */
        release(own_tally(message));
    }
    if (message_has(message, TERM_AFTER_TAG))
        release(awaited_tally(message));
}

NOINLINE int tallies_begin(struct looper *looper)
{
    looper->tallying.begun = true;
    for (struct message *message = NULL;
         !looper->tallying.complete && (message = topics_next_message(looper, message));) {
        if (!(message->state & MESSAGE_TALLIED) && join_own(message) < 0)
            return -ENOMEM;
        tally_count(message, message_is_finished(message));
    }
    looper->tallying.complete = true;
    return 0;
}

static bool is_in_use(const struct tally *tally)
{
    return tally->live || tally->dead;
}

/* The first of those that wait for it which is to be blocked, or else released; or NULL. */
static struct message *first_misplaced(const struct tally *tally)
{
    return is_in_use(tally) ? links_message(TREE_FIRST(&tally->clear, struct links_part, value))
                            : FIRST_LINKED(&tally->blocked, queued);
}

static int do_chore(struct timer *timer)
{
    struct tally *tally = CONTAINER_OF(timer, struct tally, chore);
    struct message *message = FIRST_LINKED(&tally->doomed, queued);

    if (message) {
        int r = message_repeat(message);
        if (r == 0)
            message_withdraw(message, OUTCOME_DROPPED);
        return r;
    }
    if (!tally->looper->exited && (message = first_misplaced(tally)))
        return message_block(message) ? 0 : message_release(message);
    looper_disarm(tally->looper, timer);
    return 0;
}

NOINLINE void tally_recount(struct message *message, bool finished)
{
    const unsigned as = !finished                     ? MESSAGE_TALLIED_LIVE
                        : message_has_copies(message) ? MESSAGE_TALLIED_DEAD
                                                      : 0;
    struct tally *tally = own_tally(message);

    tally->live -= (message->state & MESSAGE_TALLIED_LIVE) != 0;
    tally->dead -= (message->state & MESSAGE_TALLIED_DEAD) != 0;
    message->state &= (uint8_t) ~(MESSAGE_TALLIED_LIVE | MESSAGE_TALLIED_DEAD);
    message->state |= (uint8_t)as;
    tally->live += as == MESSAGE_TALLIED_LIVE;
    tally->dead += as == MESSAGE_TALLIED_DEAD;
    if (first_misplaced(tally))
        chore_add(tally->looper, &tally->chore, do_chore);
}

NOINLINE bool tally_blocks(const struct message *message)
{
    return message_has(message, TERM_AFTER_TAG) && is_in_use(awaited_tally(message));
}

bool tally_is_awaited(const struct message *message)
{
    return message->state & (MESSAGE_TALLIED_LIVE | MESSAGE_TALLIED_DEAD) &&
           !list_is_empty(&own_tally(message)->blocked);
}

static struct tally *followed_tally(const struct message *message)
{
    return message_has(message, TERM_AFTER_TAG) && message_fell_due(message) &&
                   message->place != PLACE_OUT
               ? awaited_tally(message)
               : NULL;
}

NOINLINE void tally_follow(struct message *message)
{
    struct tally *tally = followed_tally(message);
    struct links_part *links = message_links(message);

    if (!tally)
        return;
    if (message->place != PLACE_BLOCKED) {
        links->value = (struct tree_node){ 0 };
        tree_put(&tally->clear, &links->value, message_rank(message));
        return;
    }
    list_append(&tally->blocked, &links->queued);
    list_ensure(&tally->looper->tallying.blocking, &tally->by_looper);
}

NOINLINE void tally_unfollow(struct message *message)
{
    struct tally *tally = followed_tally(message);

    if (!tally)
        return;
    if (message->place != PLACE_BLOCKED) {
        tree_remove(&tally->clear, &message_links(message)->value);
        return;
    }
    list_unlink(&message_links(message)->queued);
    if (list_is_empty(&tally->blocked) && is_in_use(tally))
        victims_unblock(tally->looper);
    if (list_is_empty(&tally->blocked) && list_is_empty(&tally->doomed))
        list_unlink(&tally->by_looper);
}

void tally_doom_followers(const struct message *message)
{
    if (!tally_is_awaited(message))
        return;
    struct tally *tally = own_tally(message);
    list_splice(&tally->doomed, &tally->blocked);
    victims_unblock(tally->looper);
    chore_add(tally->looper, &tally->chore, do_chore);
}
