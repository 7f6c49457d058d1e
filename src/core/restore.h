/* The way back into a broker from the values of view.h, as an earlier run has stored them.
 *
 * Loopers are restored first, then groups and barriers, then messages; each kind in the order of
 * its ids. Limits do not apply: what was accepted once is kept. Each call returns 0, -ENOMEM, or
 * -EINVAL if the value does not fit in with what has been restored so far. */
#pragma once
#include "core/view.h"

struct saved_message {
    uint64_t looper_id;
    struct draft draft;
    struct progress_view progress;
    const struct copy_view *copies;
    size_t copy_count;
    bool carried; /* its backoffs began in an earlier boot */
};

/* What restore_message() returns for one that it leaves out, because its looper has ended, or every
 * group that had a copy. */
#define RESTORE_OBSOLETE 1

int restore_looper(struct broker *broker, const struct looper_view *saved);
int restore_group(struct broker *broker, const struct group_view *saved);
/* It is detached, and in the looper called @looper. */
int restore_barrier(struct broker *broker, struct span looper, const struct handle_view *saved);
/* Makes room for so many messages at once. */
void restore_expect(struct broker *broker, size_t messages);
/* An `at` that is not placed follows the wall clock, even if its time has passed. A leased copy
 * has failed that attempt, as if its worker's connection had closed. */
int restore_message(struct broker *broker, const struct saved_message *saved);
/* Ends the restoring: ids go on from @next_id. */
void restore_ids(struct broker *broker, uint64_t next_id);
/* Posts the wills that a crash has left, so that no request of this run comes before one. */
void restore_post_wills(struct broker *broker);
/* Pauses the loopers that have messages or values now, or ends that pause. It is not stored. */
void restore_withhold(struct broker *broker, bool withheld);
/* Puts the clocks back to where the last run left them. A broker_step_wall() must follow. */
void restore_clocks(struct broker *broker, int64_t now_ns, int64_t wall_offset_ns);

/* Moves the `when` of every MESSAGE_CARRIED by @by_ns. Returns 0, or -ENOMEM if any had to stay. */
int restore_shift(struct broker *broker, int64_t by_ns);
/* Time spent down that was not known at the start has turned out to be @down_ns. Takes it off each
 * barrier's timeout and ttl that was running by @before, a time and the next id then, and off
 * those of carried messages and copies. */
void restore_credit(struct broker *broker, struct rank before, int64_t down_ns);
