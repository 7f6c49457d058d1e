/* A lease from its start to its end, and what becomes of its copy. */
#pragma once
#include "core/group/copy.h"

/* A step of a looper's turn, for a group in `ready_groups`. Returns 0 or -ENOMEM. */
int lease_next(struct group *group);
/* Its holder has gone. */
void lease_abandon(struct copy *copy);
/* Gives a dead copy fresh attempts. */
void copy_retry(struct copy *copy);
/* @message goes out. Sees to it that nothing earlier with its key is lent again: no occurrence if
 * it is a repeat, and nothing of its user's if it is exclusive. */
void copies_overtake(const struct message *message);
