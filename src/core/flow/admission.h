/* Whether the limits leave room for a post. */
#pragma once
#include "core/life/victim.h"

/* Checks them for @bytes that take the place of @old, if there is one. Returns 0, after which the
 * caller runs @eviction once nothing else can fail; or -ENOBUFS or -ENOMEM. */
int admission_check(struct looper *looper, struct account *account, const struct post *post,
                    size_t bytes, const struct message *old, struct eviction *eviction);
