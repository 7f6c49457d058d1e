/* A lease from its start to its end, and what becomes of its copy. */
#pragma once
#include "core/group/copy.h"

/* A step of a looper's turn, for a group in `ready_groups`. Returns 0 or -ENOMEM. */
int lease_next(struct group *group);
/* Its holder has gone. */
void lease_abandon(struct copy *copy);
/* Gives a dead copy fresh attempts. */
void copy_retry(struct copy *copy);
/* Sees to it that no earlier occurrence of the repeat @message, which goes out, is lent again. */
void copies_overtake(const struct message *message);
