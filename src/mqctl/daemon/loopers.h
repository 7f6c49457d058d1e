/* The loopers that this user may see, in order of name. */
#pragma once
#include "mqctl/daemon/connection.h"

/* It has its own copy of the reply, so other requests may be made on the way through. */
struct loopers {
    char *line;
    struct looper_entry *entries;
    size_t count, taken;
};

#define LOOPERS CLEANUP(loopers_deinit) struct loopers

/* @stats is a reply to that op. */
struct loopers loopers_of(const struct mqd_event *stats);
struct loopers loopers_ask(struct connection *conn);
void loopers_deinit(struct loopers *loopers);

/* Gives the next one's @status, or returns false. */
bool loopers_next(struct loopers *loopers, struct record *status);

/* For a command that has found nothing: tells a person if the looper of @pattern does not exist,
 * and returns whether it did so. */
bool loopers_say_if_absent(struct connection *conn, const char *pattern);
