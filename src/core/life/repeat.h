/* Repeats, by `every` or by `cron`. One occurrence is pending, and the next is made from it. */
#pragma once
#include "core/routing/position.h"

/* If @message is a pending repeat, prepares the next; or else gives NULL. Returns 0 or -ENOMEM. */
int message_prepare_repeat(struct message **next, const struct message *message);
/* Prepares and admits that, for a message that is about to expire or be dropped. */
int message_repeat(struct message *message);

/* The next time of the rule in @terms, on the wall clock; or NS_NEVER if that is unset. */
int64_t cron_first_time(struct broker *broker, const struct terms *terms);
/* The wall clock read @before_wall_ns just before it was set to what it is now. */
void crons_follow_step(struct broker *broker, int64_t before_wall_ns);
