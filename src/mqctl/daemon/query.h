/* The questions that several commands put to the daemon. */
#pragma once
#include "mqctl/daemon/connection.h"
#include "mqctl/print/pile.h"

/* Begins the request @op for the looper of @pattern. */
void query_begin(struct mqd *mq, const char *op, const char *pattern);
/* Begins one whose reply lists all the `groups` of that looper, and no message. */
void query_begin_groups(struct mqd *mq, const char *pattern);

/* Returns the status of each looper that this user may see, in order of name. */
struct pile query_loopers(struct connection *conn);
/* Returns a reply to `stats`, with each looper's `groups` if the daemon can give them. */
const struct mqd_event *query_figures(struct connection *conn);
/* Begins the request that query_figures() has found to work. */
void query_begin_figures(struct connection *conn);

/* Whether the looper of @pattern exists and keeps a history. */
bool query_has_history(struct connection *conn, const char *pattern);
/* For a command that has found nothing: tells a person if the looper of @pattern does not exist,
 * and returns whether it did so. */
bool query_say_if_absent(struct connection *conn, const char *pattern);

/* As connection_call_unless(), for a request that is answered in pages of @limit entries. *@from
 * is 0 for the first, and is 0 again after the last. */
const struct mqd_event *query_page(struct connection *conn, int64_t limit, int64_t *from,
                                   const char *excused);
