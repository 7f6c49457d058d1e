#include "daemon/ops/upgrade.h"

#include <errno.h>

#include "daemon/ops/ops.h"

static int answer(struct call *call, struct task *task)
{
    const char *failure = CONTAINER_OF(task, struct upgrade_task, task)->failure;

    if (failure[0])
        return REFUSE(call, UPGRADE_FAILED, "%s", failure);
    encode_text(call->reply, "version", SPAN(MQD_VERSION));
    return 0;
}

int upgrade_task_new(struct call *call)
{
    return task_new(call, sizeof(struct upgrade_task), answer) ? CALL_PENDING : -ENOMEM;
}

int op_upgrade(struct call *call)
{
    struct list *waiting = call->wire->upgrading;

    if (!call->conn->user->privileged)
        return REFUSE(call, DENIED, "only root and the daemon's own user may upgrade");
    if (!waiting)
        return REFUSE(call, UPGRADE_FAILED, "this daemon has no program of its own");
    if (!list_is_empty(waiting))
        return REFUSE(call, UPGRADE_FAILED, "another upgrade is under way");
    if (upgrade_task_new(call) < 0)
        return REFUSE(call, UPGRADE_FAILED, "the daemon is out of memory");
    call->conn->output.deferring = false;
    conn_suspend(call->conn, waiting);
    return CALL_PENDING;
}
