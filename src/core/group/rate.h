/* A group's rate: the times of its latest starts, no more than `rate` of them and none that is
 * older than `per`. They are charged to its maker. */
#pragma once
#include "core/group/group.h"

/* The earliest time at which it may start a lease. */
int64_t rate_opens_at(const struct group *group);
/* Records a start at @time_ns, no earlier than the last. Returns 0 or -ENOMEM. */
int rate_record(struct group *group, int64_t time_ns);
/* The same for the `starts` of @saved. */
int rate_restore(struct group *group, const struct group_view *saved);
void rate_forget(struct group *group);
