/* `history`: a task that waits while history's thread looks. */
#include "daemon/ops/ops.h"
#include "daemon/wire/describe.h"

#define LIMIT_DEFAULT 100

struct history_task {
    struct task task;
    struct history *history;
    struct query *query;
};

static struct history_task *history_task_of(struct task *task)
{
    return CONTAINER_OF(task, struct history_task, task);
}

static void deinit(struct task *task)
{
    history_forget(history_task_of(task)->history, history_task_of(task)->query);
}

static int reply(struct call *call, const struct answer *answer)
{
    encode_open(call->reply, "entries", '[');
    buffer_append(call->reply, buffer_span(&answer->entries));
    encode_close(call->reply, ']');
    encode_bool(call->reply, "more", answer->before);
    if (answer->before)
        encode_int(call->reply, "before", answer->before);
    return 0;
}

static int run(struct call *call, struct task *task)
{
    const struct history_task *asked = history_task_of(task);

    if (!history_has_answered(asked->history, asked->query)) {
        conn_suspend(call->conn, &call->wire->recorder.waiting);
        return CALL_PENDING;
    }
    if (asked->query->error[0])
        return REFUSE(call, STORE_FAILED, "cannot read " HISTORY_FILE ": %s", asked->query->error);
    return reply(call, &asked->query->answer);
}

static struct question question_of(const struct call *call)
{
    const struct request *request = call->request;

    /* Times are whole milliseconds, so `since` is rounded up and `until` down. */
    return (struct question){
        .pattern = call->to,
        .kind = request_text(request, FIELD_KIND),
        .tag = request_text(request, FIELD_TAG),
        .key = request_text(request, FIELD_KEY),
        .msg = request_number(request, FIELD_MSG, 0),
        .what = request_number(request, FIELD_WHAT, 0),
        .has_what = request->present & F(WHAT),
        .with_results = call->rights & MAY_ADMIN,
        .since_ms = -ns_to_ms(-request_number(request, FIELD_SINCE, -NS_NEVER)),
        .until_ms = ns_to_ms(request_number(request, FIELD_UNTIL, NS_NEVER)),
        .before = request_number(request, FIELD_BEFORE, INT64_MAX),
        .limit = (size_t)request_number(request, FIELD_LIMIT, LIMIT_DEFAULT),
        .max_bytes = call_reply_max(call),
    };
}

static bool is_kind(struct span name)
{
    for (enum trace_kind kind = 0; kind < TRACE_KINDS; kind++)
        if (span_equal(name, span_of(trace_name(kind))))
            return true;
    return span_equal(name, KIND_GAP);
}

int op_history(struct call *call)
{
    struct recorder *recorder = &call->wire->recorder;
    const struct question question = question_of(call);

    if (question.kind.data && !is_kind(question.kind))
        return REFUSE(call, BAD_REQUEST, "\"kind\" is \"%.*s\", which no entry has",
                      SPAN_ARGS(question.kind));

    struct history_task *asked = task_new(call, sizeof(*asked), run);
    const int r = asked ? recorder_ask(recorder, &question, &asked->query) : -ENOMEM;
    if (r < 0 || !asked->query)
        return r < 0 ? r : reply(call, &(struct answer){ 0 });
    asked->history = recorder->service->history;
    asked->task.deinit = deinit;
    call->conn->output.deferring = false; /* it causes no events, and may take a while */
    return run(call, &asked->task);
}
