/* The ops that walk a looper's messages. Each is a task, so that a large one stalls nobody. */
#include <inttypes.h>

#include "daemon/ops/dump.h"
#include "daemon/ops/ops.h"

#define SLICE_BUDGET 2048
#define LIMIT_DEFAULT 100

struct select_task {
    struct task task;
    enum select_action action;
    struct listing listing;
};

static struct select_task *select_task_of(struct task *task)
{
    return CONTAINER_OF(task, struct select_task, task);
}

static void deinit(struct task *task)
{
    selection_free(select_task_of(task)->listing.selection);
}

static int answer(struct call *call, const struct select_task *select,
                  const struct select_result *result)
{
    call->durable = result->durable;
    switch (select->action) {
    case SELECT_HAS:
        encode_bool(call->reply, "found", result->count);
        break;
    case SELECT_REMOVE:
        encode_uint(call->reply, "removed", result->count);
        encode_uint(call->reply, "leased", result->leased);
        break;
    case SELECT_MOVE:
        if (result->error == -ESHUTDOWN)
            return result->error;
        encode_uint(call->reply, "moved", result->count);
        if (result->error)
            return REFUSE(call, FULL, "there was memory to move only %" PRIu64 " of the messages",
                          result->count);
        break;
    case SELECT_SCAN:
        dump_scan(call, &select->listing, result);
        break;
    case SELECT_VALUES:
        dump_values(call, &select->listing, result);
        break;
    case SELECT_TRIM:
        encode_uint(call->reply, "dropped",
                    result->looper ? looper_view(result->looper).quit_dropped : result->count);
        break;
    case SELECT_RETRY:
        encode_uint(call->reply, "retried", result->count);
        break;
    case SELECT_PURGE:
        encode_uint(call->reply, "purged", result->count);
        break;
    case SELECT_DEAD:
        dump_dead(call, &select->listing, result);
        break;
    case SELECT_DUMP:
        if (!result->looper)
            return REFUSE(call, NOT_FOUND, "the looper has exited");
        dump_looper(call, &select->listing, result);
        break;
    }
    return 0;
}

static int run(struct call *call, struct task *task)
{
    struct select_task *select = select_task_of(task);
    struct select_result result;

    return selection_run(select->listing.selection, SLICE_BUDGET, &result)
               ? answer(call, select, &result)
               : CALL_PENDING;
}

/* Returns a task that has yet to be run, or NULL. */
static struct task *prepare(struct call *call, enum select_action action)
{
    const struct request *request = call->request;
    const struct select_options options = {
        .action = action,
        .selector = { .pattern = call->to,
                      .id = (uint64_t)request_number(request, FIELD_MSG, 0),
                      .has_what = request->present & F(WHAT),
                      .what = (int32_t)request_number(request, FIELD_WHAT, 0),
                      .has_uid = (action == SELECT_REMOVE || action == SELECT_MOVE) &&
                                 !(call->rights & MAY_ADMIN),
                      .uid = call->conn->user->uid,
                      .tag = request_text(request, FIELD_TAG),
                      .key = request_text(request, FIELD_KEY),
                      .group = request_text(request, FIELD_GROUP) },
        .limit = (size_t)request_number(request, FIELD_LIMIT, LIMIT_DEFAULT),
        .from = (uint64_t)request_number(request, FIELD_FROM, 0),
        .interrupt = request->present & F(INTERRUPT),
        .timing = request->present & F(AT) ? TIMING_AT : TIMING_DELAY,
        .time_ns = request_number(request, FIELD_AT, request_number(request, FIELD_DELAY, 0)),
    };
    struct select_task *select = task_new(call, sizeof(*select), run);

    if (!select)
        return NULL;
    select->task.deinit = deinit;
    select->action = action;
    select->listing = (struct listing){ .selection = selection_new(call->broker, &options),
                                        .limit = options.limit,
                                        .from = options.from,
                                        .bodies = request->present & F(BODIES) };
    return select->listing.selection ? &select->task : NULL;
}

static int start(struct call *call, enum select_action action)
{
    struct task *task = prepare(call, action);
    return task ? run(call, task) : -ENOMEM;
}

/* It causes no events, and may take a while, so others' need not wait for its reply. */
static int start_looking(struct call *call, enum select_action action)
{
    call->conn->output.deferring = false;
    return start(call, action);
}

static int start_changing(struct call *call, enum select_action action)
{
    if (!(call->request->present & (SELECTORS | F(ALL))))
        return REFUSE(call, BAD_REQUEST,
                      "give a selector (\"msg\", \"what\", \"tag\" or \"key\"), or \"all\":true");
    return start(call, action);
}

int op_has(struct call *call)
{
    return start_looking(call, SELECT_HAS);
}

int op_dead(struct call *call)
{
    return start_looking(call, SELECT_DEAD);
}

int op_dump(struct call *call)
{
    return start_looking(call, SELECT_DUMP);
}

int op_scan(struct call *call)
{
    return start_looking(call, SELECT_SCAN);
}

int op_get(struct call *call)
{
    return start_looking(call, SELECT_VALUES);
}

int op_reschedule(struct call *call)
{
    if (!(call->request->present & (F(DELAY) | F(AT))))
        return REFUSE(call, BAD_REQUEST, "give the new time as \"delay\" or \"at\"");
    int r = request_exclusive(call->request, F(DELAY) | F(AT));
    return r < 0 ? r : start_changing(call, SELECT_MOVE);
}

int op_remove(struct call *call)
{
    return start_changing(call, SELECT_REMOVE);
}

int op_purge(struct call *call)
{
    return start_changing(call, SELECT_PURGE);
}

int op_retry(struct call *call)
{
    return start(call, SELECT_RETRY);
}

static int check_quit(struct call *call)
{
    const uint64_t durable = looper_counts(call->looper)->durable;

    if (!looper_settings(call->looper)->quit_allowed)
        return REFUSE(call, DENIED, "the looper \"%.*s\" may not quit: quit_allowed is off",
                      SPAN_ARGS(looper_name(call->looper)));
    if (durable && !(call->request->present & F(FORCE)))
        return REFUSE(call, DENIED,
                      "the looper has %" PRIu64 " durable messages; \"force\" quits all the same",
                      durable);
    return 0;
}

int op_quit(struct call *call)
{
    struct looper *looper = call->looper;
    const bool safe = call->request->present & F(SAFE);
    struct task *trim = NULL;

    int r = check_quit(call);
    if (r == 0 && safe && !(trim = prepare(call, SELECT_TRIM)))
        r = -ENOMEM;
    if (r == 0)
        r = quit_witness(looper, call->conn->client);
    if (r < 0)
        return r;

    if (safe) {
        quit_safely(looper);
        return run(call, trim);
    }
    call->durable = looper_counts(looper)->durable;
    encode_uint(call->reply, "dropped", looper_exit(looper));
    call_sync(call);
    return 0;
}
