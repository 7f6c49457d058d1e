/* A message's way through its looper:
 *
 *     future or wall ─► due ─► waiting ─► out (while groups have copies) ─► freed
 *
 * It may skip any of them, and be withdrawn from any. */
#pragma once
#include "core/group/copy.h"

/* Makes a message with all the room that it needs, so that message_admit() cannot fail. The user
 * draft->uid must have an account. @topic is as for topic_obtain(). Returns 0 or -ENOMEM. */
int message_prepare(struct message **out, struct looper *looper, struct topic *topic,
                    const struct draft *draft);
/* Frees a prepared message that is not to be admitted after all. */
void message_abandon(struct message *message);
/* Puts a prepared message in its looper, pending. */
void message_admit(struct message *message);
/* Puts back a message of an earlier run, whose topic, flags, rank and place are set. @expiry_ns
 * counts if it is due or out. Returns 0, or -ENOMEM and leaves it to message_abandon(). */
int message_reinstate(struct message *message, int64_t expiry_ns);

/* Moves it from `future` or `wall` to `due`. If it was @stepped_over by the wall clock it takes its
 * place now, and not in a past where it would pass barriers. Returns 0 or -ENOMEM. */
int message_fall_due(struct message *message, bool stepped_over);
/* Moves it from `due` to `waiting`; @routes are those that match. Returns 0 or -ENOMEM. */
int message_wait(struct message *message, struct route *routes);
/* Takes it out of its queue, if it is in one. */
void message_dequeue(struct message *message);

/* If it is a pending repeat, prepares the next one; or else gives NULL. Returns 0 or -ENOMEM. */
int message_prepare_repeat(struct message **next, const struct message *message);
/* Prepares and admits that, for a message that is about to expire or be dropped. */
int message_repeat(struct message *message);
/* Gives it to the client of @taker, plainly or on a @lease. */
void message_hand_over(struct message *message, const struct handle *taker,
                       const struct copy *lease);

/* Follows any change to a message that is out: finishes it if no live copy is left, with @outcome
 * unless a better one is recorded, and frees it if no dead one is either. */
void message_review(struct message *message, enum outcome outcome);
/* Whether message_withdraw() would find anything. */
bool message_is_withdrawable(const struct message *message);
/* Takes it out of its queue and drops its copies that are neither leased nor dead. May free it. */
void message_withdraw(struct message *message, enum outcome outcome);
/* Drops a pending message now if all that keeps it is that its looper has yet to get to it: its ttl
 * has run out, or its groups have ended. A repeat is left, as it will go on. Returns whether it
 * did.
 */
bool message_drop_if_doomed(struct message *message);
/* Counts a finished message again, as a dead copy of it is being retried. */
void message_reopen(struct message *message);

/* Frees a copy in any state, and reviews its message. */
void copy_drop(struct copy *copy, enum outcome outcome);
