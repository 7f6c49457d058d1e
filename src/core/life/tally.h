/* What `after_tag` waits for: a count, for each tag of a looper, of the messages that have it. A
 * looper keeps them from its first message with `after_tag` on, so that others pay nothing. */
#pragma once
#include "core/routing/position.h"

struct tally {
    struct hash_entry by_tag;
    struct looper *looper;
    struct account *payer;
    uint64_t refs;       /* messages that have its tag, or wait for it */
    uint64_t live, dead; /* the unfinished ones, and the others that have a dead copy */
    struct list blocked; /* messages that wait for those to be gone */
    struct list doomed;  /* blocked ones that are to be dropped */
    struct tree clear;   /* those that fell due while there were none, and have yet to go out */
    struct list by_looper;
    struct timer chore; /* of blocking, releasing and dropping */
    uint8_t tag_size;
    char tag[];
};

/* Has @looper keep tallies. Returns 0 or -ENOMEM. */
int tallies_begin(struct looper *looper);
/* Returns NULL if no message has @tag or waits for it. */
struct tally *tally_find(const struct looper *looper, struct span tag);

/* For each message of a looper that has begun. Returns 0, or -ENOMEM with nothing changed. */
int tally_join(struct message *message);
void tally_part(struct message *message);
void tally_recount(struct message *message, bool finished);

/* Has it count as `live`; or if it is @finished, as `dead` while it has copies. */
static inline void tally_count(struct message *message, bool finished)
{
    if (message->state & MESSAGE_TALLIED)
        tally_recount(message, finished);
}

/* Whether it has an `after_tag` that is not met. */
bool tally_blocks(const struct message *message);
/* Whether a blocked message waits for it. */
bool tally_is_awaited(const struct message *message);
/* Lists it by its place, or no longer, if it has an `after_tag` and is due but not out. */
void tally_follow(struct message *message);
void tally_unfollow(struct message *message);
/* Has the messages that are blocked by @message dropped. */
void tally_doom_followers(const struct message *message);
