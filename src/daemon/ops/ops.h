/* The protocol's ops, by the file that has them. A new one is a function, and a row in dispatch.c,
 * which does the checks that they share. */
#pragma once
#include "daemon/ops/call.h"

#define SELECTORS (F(MSG) | F(WHAT) | F(TAG) | F(KEY))

/* A `sync` that waits for its client to read outlasts an upgrade. */
struct sync_task {
    struct task task;
    struct rank horizon;
};

/* upgrade.c */
op_fn op_upgrade;
/* post.c */
op_fn op_post;
/* take.c */
op_fn op_subscribe, op_unsubscribe, op_monitor, op_ack, op_nack, op_touch, op_ungroup;
/* select.c */
op_fn op_has, op_remove, op_retry, op_purge, op_reschedule, op_dead, op_dump, op_scan, op_get,
    op_quit;
/* history.c */
op_fn op_history;
/* looper.c */
op_fn op_create, op_pause, op_resume, op_barrier, op_unbarrier, op_idle, op_unidle, op_status;
/* watch.c */
op_fn op_watch, op_rearm, op_unwatch;
/* daemon.c */
op_fn op_ping, op_sync, op_clock, op_stats, op_reload;
