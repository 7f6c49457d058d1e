/* What is left after a restart. */
#include "core/sim/model/model.h"

static void restart_copy(struct m_copy *copy)
{
    const int64_t max_attempts = copy->group->settings.max_attempts;

    if (copy->leased) {
        copy->reason = "the daemon crashed";
        copy->dead = copy->overtaken || (max_attempts && copy->attempts >= max_attempts);
        copy->leased = copy->overtaken = copy->interrupted = false;
        copy->until_ns = 0;
    }
    copy->used = !copy->removed && !copy->replaced && !copy->group->ended;
    copy->under_way &= !copy->dead;
    copy->backing_off = !copy->dead;
    copy->lease_id = 0;
}

static bool has_work_left(const struct m_message *message)
{
    EACH(copy, message->copies)
        if (!copy->dead && !copy->removed && !copy->replaced)
            return true;
    return !message->out;
}

/* A delay becomes an `at`, and keeps its place if it is due. */
static void carry(struct m_looper *looper, struct m_message *message)
{
    if (!ask_due(looper, message)) {
        message->follows_wall = true;
        message->expiry_ns = NS_NEVER;
    }
    message->times.when_ns = ask_wall_when(looper, message);
    message->post.flags |= MESSAGE_AT;
}

static void restart_message(struct m_looper *looper, struct m_message *message)
{
    const bool remembered = message->post.is_unique && has_work_left(message);

    message->row = ++looper->model->seq;
    message->waiters = message->unsent = 0;
    message->waiting = message->blocked = message->doomed = message->fell_due = false;
    message->may_block = true; /* a chore settles that, once all are restored */
    message->outcome = message->pending ? OUTCOME_DROPPED : OUTCOME_DELIVERED;
    message->detail = NULL;
    if (message->expired)
        message->expiry_ns = looper->model->now_ns;
    message->expired = false;
    EACH(copy, message->copies)
        restart_copy(copy);

    if (message->out && !message->is_value && !ask_has_copies(message)) {
        if (message->pending && repeats(&message->post))
            posting_requeue(message);
        else
            model_forget(looper, message);
    }
    if (message->used && remembered)
        unique_remember(looper, message);
    if (message->used && message->out && (remembered || !message->post.is_unique))
        message->finished = false;
    if (message->used && message->out)
        model_settle(looper, message, message->outcome, NULL);
    if (message->finished && !message->is_value)
        message->expiry_ns = NS_NEVER;
}

static struct m_message *next_by_id(struct m_looper *looper, uint64_t id)
{
    struct m_message *next = NULL;

    EACH_MESSAGE(message, looper)
        if (message->id > id && (!next || message->id < next->id))
            next = message;
    return next;
}

static void restart_looper(struct m_looper *looper, bool crashed, bool carried)
{
    EACH_MEMO(memo, looper)
        memo->used = memo->finished && (memo->durable || !crashed);
    for (struct m_message *message = NULL;
         (message = next_by_id(looper, message ? message->id : 0));) {
        message->post.owner = NULL;
        if (crashed && !(message->post.flags & MESSAGE_DURABLE))
            model_forget(looper, message);
        if (!message->used || message->is_will)
            continue;
        if (carried && !(message->post.flags & MESSAGE_AT))
            carry(looper, message);
        restart_message(looper, message);
    }
    EACH(handle, looper->handles) {
        handle->used = handle->kind == HANDLE_BARRIER && handle->detached;
        handle->client = NULL;
        handle->warned = false;
    }
    EACH(group, looper->groups) {
        group->used = !group->ended;
        group->start_count = crashed ? 0 : group->start_count;
        group->resorting = true; /* the turns of topics start afresh */
        group->jobs = (struct job_counts){ 0 };
    }
    looper->holds = looper->unannounced = looper->witnesses = looper->testators = looper->tied = 0;
    looper->posted = looper->delivered = looper->dropped = 0;
    looper->jobs = (struct job_counts){ 0 };
    looper->idle_turn = false;
}

void restart_model(struct model *model, bool crashed, bool carried)
{
    EACH(client, model->clients)
        client->used = false;
    EACH(looper, model->loopers)
        restart_looper(looper, crashed, carried);
    model->owed_count = 0;
    model->stopping = false;
}
