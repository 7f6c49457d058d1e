/* The request `upgrade` while it waits. daemon/upgrade/ does the work. */
#pragma once
#include "daemon/ops/call.h"

struct upgrade_task {
    struct task task;
    char failure[WIRE_DETAIL_MAX]; /* empty in the new program */
};

/* Makes the task that answers once the connection goes on. Returns CALL_PENDING or -ENOMEM. */
int upgrade_task_new(struct call *call);
