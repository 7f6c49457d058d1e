#include <stdio.h>

#include "core/sim/model.h"

void model_owe(struct model *model, struct m_notice notice, const char *text)
{
    REQUIRE(model->owed_count < MODEL_NOTICES);
    snprintf(notice.text, sizeof(notice.text), "%s", text ? text : "");
    model->owed[model->owed_count++] = notice;
}

static void fix_place(struct m_looper *looper, struct m_message *message, struct rank rank)
{
    message->follows_wall = false;
    message->rank = rank;
    if (message->ttl_ns)
        message->expiry_ns = ask_when(looper, message) + message->ttl_ns;
}

static struct m_message *first_due_at(struct m_looper *looper)
{
    struct m_message *first = NULL;

    EACH_MESSAGE(message, looper)
        if (message->follows_wall && ask_due(looper, message) &&
            (!first || rank_before(ask_order(looper, message), ask_order(looper, first))))
            first = message;
    return first;
}

void model_fix_ats(struct model *model, bool stepped_over)
{
    EACH(looper, model->loopers)
        for (struct m_message *message; (message = first_due_at(looper));)
            fix_place(looper, message,
                      stepped_over ? (struct rank){ model->now_ns, ++model->seq }
                                   : ask_order(looper, message));
}

struct m_message *model_post(struct m_looper *looper, const struct m_message *draft)
{
    struct model *model = looper->model;
    size_t slot = 0;

    while (slot < looper->messages_end && looper->messages[slot].used)
        slot++;
    REQUIRE(slot < MODEL_MESSAGES && !ask_pending(looper, draft->to, draft->key));
    looper->messages_end = MAX(looper->messages_end, slot + 1);

    struct m_message *message = &looper->messages[slot];
    *message = (struct m_message){ 0 };
    memcpy(message, draft, offsetof(struct m_message, expiry_ns));
    message->used = message->pending = true;
    message->outcome = OUTCOME_DROPPED;
    message->expiry_ns = NS_NEVER;
    message->rank = (struct rank){ ask_when(looper, message), ++model->seq };
    message->row = model->seq;
    if (message->flags & MESSAGE_FRONT)
        fix_place(looper, message, (struct rank){ INT64_MIN, UINT64_MAX - model->seq });
    else if (message->flags & MESSAGE_AT && message->rank.time > model->now_ns)
        message->follows_wall = true;
    else
        fix_place(looper, message, message->rank);
    looper->posted++;
    model->traces[TRACE_POST]++;
    return message;
}

void model_end_pending(struct m_looper *looper, struct m_message *message)
{
    const int64_t now_ns = looper->model->now_ns, every_ns = message->every_ns;
    const bool repeats = message->pending && every_ns && !looper->quitting;

    message->pending = false;
    if (!repeats)
        return;

    struct m_message next = *message;
    next.id = 0;
    next.flags &= ~(unsigned)MESSAGE_AT;
    next.since_ns = now_ns;
    next.limit_ns = NS_NEVER;
    next.missed = 0;
    next.when_ns = MIN(ask_when(looper, message), now_ns) + every_ns;
    for (; next.when_ns <= now_ns; next.when_ns += every_ns)
        next.missed++;
    model_post(looper, &next);
}

void model_hand_over(struct m_looper *looper, struct m_message *message)
{
    looper->delivered += message->pending;
    looper->idle_turn = true;
    looper->model->traces[TRACE_DELIVER]++;
    model_end_pending(looper, message);
}

static void finish(struct m_looper *looper, struct m_message *message)
{
    struct model *model = looper->model;
    enum outcome outcome = message->outcome;
    const char *detail = message->detail;
    uint64_t first_group = UINT64_MAX;

    EACH(copy, message->copies) {
        if (copy->dead && (outcome != OUTCOME_DEAD || copy->order < first_group)) {
            outcome = OUTCOME_DEAD;
            detail = copy->reason;
            first_group = copy->order;
        }
    }
    EACH(client, model->clients)
        if (message->waiters & client_bit(model, client))
            model_owe(
                model,
                (struct m_notice){
                    .client = client, .kind = NOTICE_DONE, .id = message->id, .outcome = outcome },
                detail);
    looper->dropped += outcome == OUTCOME_EXPIRED || outcome == OUTCOME_DROPPED;
    message->waiters = 0;
    message->pending = false;
    message->finished = true;
    message->expiry_ns = NS_NEVER;
}

void model_settle(struct m_looper *looper, struct m_message *message, enum outcome outcome,
                  const char *detail)
{
    if (outcome < message->outcome || (outcome == message->outcome && !message->detail)) {
        message->outcome = outcome;
        message->detail = detail;
    }
    message->out = true;
    message->waiting = false;
    if (ask_live_copies(message))
        return;
    if (!message->finished)
        finish(looper, message);
    EACH(copy, message->copies)
        return;
    message->used = false;
    while (looper->messages_end && !looper->messages[looper->messages_end - 1].used)
        looper->messages_end--;
}

void model_withdraw(struct m_looper *looper, struct m_message *message, enum outcome outcome)
{
    bool any = !message->out;

    EACH(copy, message->copies) {
        if (!copy->leased && !copy->dead && !(copy->retried && outcome == OUTCOME_EXPIRED)) {
            copy->used = false;
            any = true;
        }
    }
    if (!any)
        return;
    looper->model->traces[outcome == OUTCOME_EXPIRED ? TRACE_EXPIRE : TRACE_REMOVE]++;
    model_settle(looper, message, outcome, NULL);
}

static void end_lease(struct m_copy *copy)
{
    if (copy->leased && --copy->member->leased == 0 && copy->member->retired)
        copy->member->used = false;
    copy->leased = false;
}

void model_drop_copy(struct m_looper *looper, struct m_message *message, struct m_copy *copy,
                     enum outcome outcome, const char *detail)
{
    end_lease(copy);
    copy->used = false;
    model_settle(looper, message, copy->dead ? OUTCOME_DEAD : outcome,
                 copy->dead ? copy->reason : detail);
}

static int64_t backoff_ns(const struct m_copy *copy)
{
    const struct group_settings *settings = &copy->group->settings;
    int64_t wait_ns = settings->backoff_ns;

    for (uint32_t retry = 1; retry < copy->attempts; retry++)
        wait_ns = MIN(wait_ns * 2, MAX(settings->max_backoff_ns, settings->backoff_ns));
    return wait_ns;
}

static void die(struct m_looper *looper, struct m_message *message, struct m_copy *copy,
                bool overtaken)
{
    copy->dead = true;
    copy->overtaken = overtaken;
    looper->model->traces[TRACE_DEAD]++;
    EACH_MESSAGE(other, looper) {
        struct m_copy *old = &other->copies[copy - message->copies];
        if (overtaken && ask_same_repeat(other, message) && old->used && old->dead &&
            old->overtaken)
            model_drop_copy(looper, other, old, OUTCOME_DEAD, NULL);
    }
    model_settle(looper, message, OUTCOME_DROPPED, NULL);
}

static struct m_message *last_to_overtake(struct m_looper *looper, const struct m_message *message,
                                          uint64_t before)
{
    struct m_message *last = NULL;

    EACH_MESSAGE(other, looper)
        if (ask_same_repeat(other, message) && other->out && !other->finished &&
            other->row < before && (!last || other->row > last->row))
            last = other;
    return last;
}

void model_overtake(struct m_looper *looper, const struct m_message *message)
{
    uint64_t before = UINT64_MAX;

    for (struct m_message *earlier; (earlier = last_to_overtake(looper, message, before));) {
        before = earlier->row;
        EACH(copy, earlier->copies) {
            if (copy->leased)
                copy->overtaken = true;
            else if (!copy->dead && copy->attempts && !copy->group->ended)
                die(looper, earlier, copy, true);
        }
        model_withdraw(looper, earlier, OUTCOME_REPLACED);
    }
}

void model_fail(struct m_looper *looper, struct m_message *message, struct m_copy *copy,
                enum nack_kind kind, int64_t delay_ns, const char *reason)
{
    struct model *model = looper->model;
    const bool counts = kind != NACK_RELEASE;

    end_lease(copy);
    model->traces[TRACE_NACK]++;
    if (counts)
        copy->reason = reason;
    else
        copy->attempts--;

    if (copy->removed) {
        model_drop_copy(looper, message, copy, OUTCOME_REMOVED, NULL);
    } else if (kind == NACK_DEAD ||
               (counts && copy->attempts >= copy->group->settings.max_attempts)) {
        die(looper, message, copy, false);
    } else if (copy->overtaken && copy->attempts) {
        die(looper, message, copy, true);
    } else if (copy->overtaken) {
        model->traces[TRACE_REMOVE]++;
        model_drop_copy(looper, message, copy, OUTCOME_REPLACED, NULL);
    } else if (message->expired && !copy->retried) {
        model->traces[TRACE_EXPIRE]++;
        model_drop_copy(looper, message, copy, OUTCOME_EXPIRED, NULL);
    } else {
        copy->until_ns = model->now_ns + (kind == NACK_BACKOFF ? backoff_ns(copy) : 0) +
                         (kind == NACK_DELAY ? delay_ns : 0);
    }
}

void model_retire(struct m_handle *member)
{
    member->retired = true;
    member->used = member->leased > 0;
}

void model_dismiss(struct m_looper *looper, struct m_handle *member, bool fail)
{
    const enum nack_kind kind = looper->model->stopping ? NACK_RELEASE : NACK_DELAY;

    if (looper->model->defers && !looper->model->stopping) {
        member->departed = true;
        member->client = NULL;
        model_retire(member);
        return;
    }
    EACH_MESSAGE(message, looper) {
        EACH(copy, message->copies) {
            if (!copy->leased || copy->member != member)
                continue;
            if (fail)
                model_fail(looper, message, copy, kind, 0, "the worker's connection closed");
            else
                model_drop_copy(looper, message, copy, OUTCOME_DROPPED, NULL);
        }
    }
    member->used = false;
}

void model_lift(struct m_looper *looper, struct m_handle *barrier, const char *reason)
{
    if (reason && barrier->notify && barrier->client)
        model_owe(looper->model,
                  (struct m_notice){
                      .client = barrier->client, .kind = NOTICE_LIFTED, .id = barrier->id },
                  reason);
    looper->model->traces[TRACE_UNBARRIER] += looper->used;
    barrier->used = false;
}

void model_end(struct m_handle *handle)
{
    REQUIRE(handle->missed == 0);
    REQUIRE(handle->released == (handle->kind == HANDLE_WATCH));
    handle->used = false;
}

void model_exit(struct m_looper *looper)
{
    struct model *model = looper->model;
    unsigned told = looper->holds | looper->witnesses;

    looper->used = false;
    looper->quit_dropped += ask_messages(looper);
    EACH_MESSAGE(message, looper)
        finish(looper, message);
    EACH(handle, looper->handles) {
        told |= handle->client ? client_bit(model, handle->client) : 0;
        if (handle->kind == HANDLE_BARRIER)
            model_lift(looper, handle, "quit");
        else
            model_end(handle);
    }
    EACH(client, model->clients)
        if (told & client_bit(model, client))
            model_owe(model,
                      (struct m_notice){ .client = client,
                                         .kind = NOTICE_QUIT,
                                         .count = looper->quit_dropped,
                                         .looper_id = looper->id },
                      NULL);
    model->traces[TRACE_QUIT]++;
}

void model_end_input(struct model *model, struct m_client *client)
{
    client->input_ended = true;
    EACH(looper, model->loopers)
        EACH(handle, looper->handles)
            if (handle->client == client && handle->kind == HANDLE_MEMBER)
                model_dismiss(looper, handle, true);
}

static void leave_looper(struct m_looper *looper, const struct m_client *client)
{
    const unsigned others = ~client_bit(looper->model, client);

    looper->holds &= others;
    looper->unannounced &= others;
    looper->witnesses &= others;
    EACH_MESSAGE(message, looper)
        message->waiters &= others;
    EACH(handle, looper->handles) {
        if (handle->client != client)
            continue;
        if (handle->detached)
            handle->client = NULL;
        else if (handle->kind == HANDLE_BARRIER)
            model_lift(looper, handle, NULL);
        else
            model_end(handle);
    }
}

void model_close(struct model *model, struct m_client *client)
{
    size_t kept = 0;

    model_end_input(model, client);
    EACH(looper, model->loopers)
        leave_looper(looper, client);
    for (size_t i = 0; i < model->owed_count; i++)
        if (model->owed[i].client != client)
            model->owed[kept++] = model->owed[i];
    model->owed_count = kept;
    client->used = false;
}
