/* A message's way through its looper:
 *
 *     future or wall ─► due ─► waiting ─► out (while groups have copies) ─► freed
 *
 * It may skip any of them, and be withdrawn from any. While it is due it may be blocked, and once
 * out it may stay as a value. lifecycle.c takes it as far as going out, and ending.c from there. */
#pragma once
#include "core/group/copy.h"

/* Makes a message that is in no queue. The user draft->uid must have an account. @topic is as for
 * topic_obtain(). Returns 0 or -ENOMEM. */
int message_make(struct message **out, struct looper *looper, struct topic *topic,
                 const struct draft *draft);
/* The same with all the room that it needs, so that message_admit() cannot fail. */
int message_prepare(struct message **out, struct looper *looper, struct topic *topic,
                    const struct draft *draft);
/* Frees one that is not to be admitted after all. */
void message_abandon(struct message *message);
/* Puts a prepared message in its looper, pending. */
void message_admit(struct message *message);
/* Puts back a message of an earlier run, whose topic, flags, rank and place are set. @expiry_ns
 * counts if it is due or out. Returns 0, or -ENOMEM and leaves it to message_abandon(). */
int message_reinstate(struct message *message, int64_t expiry_ns);
/* Puts a made one in its looper as a will. */
void message_lodge(struct message *message);
/* Undoes admitting, reinstating or lodging, for one that is in no queue, and frees it. */
void message_destroy(struct message *message);

/* Makes the pending *@message again from @draft, which has its id, address and key. It keeps its
 * waiters and its tie, and loses any copies. If @place is `placed`, that gives its rank, and its
 * expiry unless that is 0. Returns 0, or -ENOMEM with nothing changed. */
int message_swap(struct message **message, const struct draft *draft,
                 const struct progress_view *place);
/* The same for a will, which is freed. */
int message_swap_will(struct message *will, const struct draft *draft);

/* The time on the boot clock that @time_ns stands for, as a delay from now or as an `at`. */
static inline int64_t timing_to_boot(const struct broker *broker, enum timing timing,
                                     int64_t time_ns)
{
    return timing == TIMING_AT ? to_boot(broker, time_ns) : ns_add(broker->now_ns, time_ns);
}

/* Gives one that has not gone out that time as its `when`, from which its ttl runs. That may make
 * it a little larger. Returns 0, -ENOMEM or -ENOBUFS. */
int message_move(struct message **message, enum timing timing, int64_t time_ns);
/* Has a blocked one fall due now, with the expiry that it has. Returns 0 or -ENOMEM. */
int message_release(struct message *message);
/* Changes the `when` of an `at`, and its place if it has not fallen due. Returns 0 or -ENOMEM. */
int message_set_wall(struct message *message, int64_t wall_ns);

/* Moves it from `future` or `wall` to `due`. If it was @stepped_over by the wall clock it takes its
 * place now, and not in a past where it would pass barriers. Returns 0 or -ENOMEM. */
int message_fall_due(struct message *message, bool stepped_over);
/* Blocks a due message if its `after_tag` says so, and returns whether it did. */
bool message_block(struct message *message);
/* Moves it from `due` to `waiting`; @routes are those that match. Returns 0 or -ENOMEM. */
int message_wait(struct message *message, struct route *routes);
/* Takes it out of its queue, if it is in one. */
void message_dequeue(struct message *message);
/* Has it count, or no longer, among what barriers behind it wait for. */
void message_set_unfinished(struct message *message, bool unfinished);
void message_end_pending(struct message *message);

/* Gives it to the client of @taker, plainly or on a @lease. */
void message_hand_over(struct message *message, const struct handle *taker,
                       const struct copy *lease);
/* Makes one that is going out the value of its address, in place of the one before. */
void message_retain(struct message *message);

/* Follows any change to a message that is out: finishes it if no live copy is left, with @outcome
 * unless a better one is recorded, and frees it if nothing keeps it. */
void message_review(struct message *message, enum outcome outcome);
/* Whether message_withdraw() would find anything. */
bool message_is_withdrawable(const struct message *message);
/* Takes it out of its queue and drops its copies that are neither leased nor dead. A value ends
 * too, unless @outcome is `replaced`. May free it. */
void message_withdraw(struct message *message, enum outcome outcome);
/* The same, and its leases become their copies' last; their holders are told if it is to
 * @interrupt. Returns how many it has. */
uint64_t message_remove(struct message *message, enum outcome outcome, bool interrupt);
/* Drops a pending message now if all that keeps it is that its looper has yet to get to it: its ttl
 * has run out, or its groups have ended. A repeat is left. Returns whether it did. */
bool message_drop_if_doomed(struct message *message);
/* Counts a finished message again, as a dead copy of it is being retried. */
void message_reopen(struct message *message);
/* The timer of its ttl. */
int message_expire(struct timer *timer);

/* Frees a copy in any state, and reviews its message. */
void copy_drop(struct copy *copy, enum outcome outcome);
/* Frees its copies, and reviews nothing. */
void message_free_copies(struct message *message);
