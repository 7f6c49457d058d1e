/* The protocol's ops. ops.c has the table of what each takes and needs, and does the checks that
 * they share; each other file here has one family of them. A new op is a row and a function. */
#pragma once
#include "daemon/ops/call.h"

#define SELECTORS (F(MSG) | F(WHAT) | F(TAG) | F(KEY))

typedef int op_fn(struct call *call);

void ops_init(struct names *names);
/* Carries out a line and answers it. Returns false if it has to be offered again later. */
bool ops_dispatch(struct conn *conn, struct span line);
/* Follows the scan of a line that is refused before its op runs. If it got as far as an op that
 * takes a descriptor, that is used up, or the next such request would get the wrong one. */
void ops_discard(struct conn *conn);

/* post.c */
op_fn op_post;
/* take.c */
op_fn op_subscribe, op_unsubscribe, op_monitor, op_ack, op_nack, op_touch, op_ungroup;
/* select.c */
op_fn op_has, op_remove, op_retry, op_purge, op_dead, op_dump, op_quit;
/* looper.c */
op_fn op_create, op_pause, op_resume, op_barrier, op_unbarrier, op_idle, op_unidle, op_status;
/* watch.c */
op_fn op_watch, op_rearm, op_unwatch;
/* daemon.c */
op_fn op_ping, op_sync, op_clock, op_stats, op_reload;

/* Returns 0 if the caller has one of the rights in @needs on the looper @name, or else refuses. */
int ops_authorize(struct call *call, struct span name, unsigned needs);
