/* The ops that walk a looper's messages. Each is a job, so that a large one stalls nobody. */
#include <inttypes.h>

#include "core/quit.h"
#include "core/select.h"
#include "daemon/access.h"
#include "daemon/ops/dump.h"
#include "daemon/ops/ops.h"

#define SLICE_BUDGET 2048
#define LIMIT_DEFAULT 100

struct select_job {
    struct job job;
    struct selection selection;
    struct dump dump;
    uint64_t looper_id;
    char text[]; /* the selector's */
};

static struct select_job *select_job_of(struct job *job)
{
    return CONTAINER_OF(job, struct select_job, job);
}

static void deinit(struct job *job)
{
    struct select_job *select = select_job_of(job);

    selection_stop(&select->selection);
    shortlist_deinit(&select->dump.messages);
    shortlist_deinit(&select->dump.copies);
}

/* Returns NULL if there was none, or if it has exited between two slices. */
static struct looper *find_looper(const struct call *call, const struct select_job *select)
{
    struct looper *looper =
        looper_find(&call->server->broker, address_looper(select->selection.selector.pattern));
    return looper && looper->id == select->looper_id ? looper : NULL;
}

static int answer(struct call *call, struct select_job *select)
{
    const struct selection *selection = &select->selection;
    struct looper *looper;

    call->durable = selection->durable;
    switch (selection->action) {
    case SELECT_HAS:
        encode_bool(call->reply, "found", selection->count);
        break;
    case SELECT_REMOVE:
        encode_uint(call->reply, "removed", selection->count);
        encode_uint(call->reply, "leased", selection->leased);
        break;
    case SELECT_TRIM:
        looper = find_looper(call, select);
        encode_uint(call->reply, "dropped", looper ? looper->quit_dropped : selection->count);
        break;
    case SELECT_RETRY:
        encode_uint(call->reply, "retried", selection->count);
        break;
    case SELECT_PURGE:
        encode_uint(call->reply, "purged", selection->count);
        break;
    case SELECT_DEAD:
        dump_dead(call, find_looper(call, select), &select->dump);
        break;
    case SELECT_DUMP:
        looper = find_looper(call, select);
        if (!looper)
            return REFUSE(call, NOT_FOUND, "the looper has exited");
        dump_looper(call, looper, &select->dump);
        break;
    }
    return 0;
}

static int run(struct call *call, struct job *job)
{
    struct select_job *select = select_job_of(job);
    return selection_run(&select->selection, SLICE_BUDGET) ? answer(call, select) : CALL_PENDING;
}

static struct span keep_text(char **at, struct span text)
{
    const char *start = *at;

    *at = span_copy(*at, text);
    return (struct span){ start, text.size };
}

/* Returns a job that has yet to be started, or NULL. */
static struct select_job *prepare(struct call *call, enum select_action action)
{
    const struct request *request = call->request;
    const struct span tag = request_text(request, FIELD_TAG),
                      key = request_text(request, FIELD_KEY),
                      group = request_text(request, FIELD_GROUP);
    struct select_job *select =
        job_new(call, sizeof(*select) + call->to.size + tag.size + key.size + group.size, run);

    if (!select)
        return NULL;
    select->job.deinit = deinit;
    select->looper_id = call->looper ? call->looper->id : 0;
    select->selection.action = action;

    struct selector *selector = &select->selection.selector;
    char *text = select->text;
    selector->pattern = keep_text(&text, call->to);
    selector->tag = keep_text(&text, tag);
    selector->key = keep_text(&text, key);
    selector->group = keep_text(&text, group);
    selector->id = (uint64_t)request_number(request, FIELD_MSG, 0);
    selector->has_what = request->present & F(WHAT);
    selector->what = (int32_t)request_number(request, FIELD_WHAT, 0);
    selector->has_uid = action == SELECT_REMOVE && !(call->rights & MAY_ADMIN);
    selector->uid = call->conn->user->account->uid;
    return select;
}

/* A looper that is missing simply has no messages. */
static int start(struct call *call, struct select_job *select)
{
    if (!select)
        return -ENOMEM;
    if (call->looper)
        selection_start(&select->selection, call->looper);
    return run(call, &select->job);
}

static int start_deleting(struct call *call, enum select_action action)
{
    if (!(call->request->present & (SELECTORS | F(ALL))))
        return REFUSE(call, BAD_REQUEST,
                      "give a selector (\"msg\", \"what\", \"tag\" or \"key\"), or \"all\":true");
    return start(call, prepare(call, action));
}

/* The same as prepare(), for the ops that reply with lists. */
static struct select_job *prepare_listing(struct call *call, enum select_action action)
{
    const size_t limit = (size_t)request_number(call->request, FIELD_LIMIT, LIMIT_DEFAULT);
    struct select_job *select = prepare(call, action);

    if (!select || shortlist_init(&select->dump.messages, limit) < 0 ||
        shortlist_init(&select->dump.copies, limit) < 0)
        return NULL;
    select->dump.bodies = call->request->present & F(BODIES);
    select->selection.messages = &select->dump.messages;
    select->selection.copies = &select->dump.copies;
    call->conn->output.deferring = false; /* it causes no events, and may take a while */
    return select;
}

int op_has(struct call *call)
{
    call->conn->output.deferring = false;
    return start(call, prepare(call, SELECT_HAS));
}

int op_remove(struct call *call)
{
    return start_deleting(call, SELECT_REMOVE);
}

int op_purge(struct call *call)
{
    return start_deleting(call, SELECT_PURGE);
}

int op_retry(struct call *call)
{
    return start(call, prepare(call, SELECT_RETRY));
}

int op_dead(struct call *call)
{
    return start(call, prepare_listing(call, SELECT_DEAD));
}

int op_dump(struct call *call)
{
    struct select_job *select = prepare_listing(call, SELECT_DUMP);
    bool whole = !(call->request->present & SELECTORS) &&
                 span_equal(span_skip(call->to, call->looper->name_size), SPAN("/**"));

    if (select && whole &&
        shortlist_survey(&select->dump.messages, &select->dump.copies, call->looper))
        return answer(call, select);
    return start(call, select);
}

static int check_quit(struct call *call)
{
    const struct looper *looper = call->looper;

    if (!looper->settings.quit_allowed)
        return REFUSE(call, DENIED, "the looper \"%.*s\" may not quit: quit_allowed is off",
                      SPAN_ARGS(looper_name(looper)));
    if (looper->durable && !(call->request->present & F(FORCE)))
        return REFUSE(call, DENIED,
                      "the looper has %" PRIu64 " durable messages; \"force\" quits all the same",
                      looper->durable);
    return 0;
}

int op_quit(struct call *call)
{
    struct looper *looper = call->looper;
    const bool safe = call->request->present & F(SAFE);
    struct select_job *trim = NULL;

    int r = check_quit(call);
    if (r == 0 && safe && !(trim = prepare(call, SELECT_TRIM)))
        r = -ENOMEM;
    if (r == 0)
        r = quit_witness(looper, &call->conn->client);
    if (r < 0)
        return r;

    if (safe) {
        quit_safely(looper);
        return start(call, trim);
    }
    call->durable = looper->durable;
    encode_uint(call->reply, "dropped", looper_exit(looper));
    call_settle(call);
    return 0;
}
