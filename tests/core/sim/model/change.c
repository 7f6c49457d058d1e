#include <stdio.h>

#include "core/sim/model/model.h"

#define COUNT_JOB(looper, copy, figure) ((looper)->jobs.figure++, (copy)->group->jobs.figure++)

void model_owe(struct model *model, struct m_notice notice, const char *text)
{
    REQUIRE(model->owed_count < MODEL_NOTICES);
    snprintf(notice.text, sizeof(notice.text), "%s", text ? text : "");
    model->owed[model->owed_count++] = notice;
}

void model_end_pending(struct m_looper *looper, struct m_message *message)
{
    const bool goes_on = message->pending && repeats(&message->post) && !looper->quitting;
    struct m_post next = message->post;

    message->pending = false;
    if (goes_on) {
        const struct m_times times = timing_of_next(looper, &next, message);
        posting_add(looper, &next, times);
    }
}

void model_hand_over(struct m_looper *looper, struct m_message *message)
{
    looper->delivered += message->pending;
    looper->idle_turn = true;
    looper->model->traces[TRACE_DELIVER]++;
    model_end_pending(looper, message);
}

void model_forget(struct m_looper *looper, struct m_message *message)
{
    message->used = false;
    while (looper->messages_end && !looper->messages[looper->messages_end - 1].used)
        looper->messages_end--;
}

static void end_value(struct m_looper *looper, struct m_message *value)
{
    value->is_value = false;
    value->unsent = 0;
    if (!ask_has_copies(value))
        model_forget(looper, value);
}

void model_retain(struct m_looper *looper, struct m_message *message)
{
    struct m_message *old = ask_value(looper, message->post.to);

    if (old)
        end_value(looper, old);
    message->is_value = true;
}

void model_finish(struct m_looper *looper, struct m_message *message)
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
    message->row = ++model->seq;
    if (!message->is_value)
        message->expiry_ns = NS_NEVER;
    unique_finish(looper, message, outcome);
}

/* The outcome that comes first here is the message's. */
static unsigned precedence(enum outcome outcome)
{
    return outcome == OUTCOME_RETAINED ? 2 * OUTCOME_DELIVERED + 1 : 2 * outcome;
}

void model_settle(struct m_looper *looper, struct m_message *message, enum outcome outcome,
                  const char *detail)
{
    if (precedence(outcome) < precedence(message->outcome) ||
        (outcome == message->outcome && !message->detail)) {
        message->outcome = outcome;
        message->detail = message->waiters ? detail : NULL; /* it is not kept for later ones */
    }
    message->out = true;
    message->waiting = message->blocked = message->doomed = false;
    if (ask_live_copies(message))
        return;
    if (!message->finished)
        model_finish(looper, message);
    if (ask_has_copies(message))
        return;
    if (message->outcome == OUTCOME_DEAD) /* it was purged */
        unique_forget(looper, message);
    if (message->is_value)
        message->row = ++looper->model->seq;
    else
        model_forget(looper, message);
}

void model_withdraw(struct m_looper *looper, struct m_message *message, enum outcome outcome)
{
    const bool ends_value = message->is_value && outcome != OUTCOME_REPLACED;
    bool any = !message->out || message->is_will || ends_value;

    if (message->blocked && (outcome == OUTCOME_EXPIRED || outcome == OUTCOME_DROPPED))
        tags_doom_followers(looper, message);
    if (ends_value)
        end_value(looper, message);
    if (message->is_will)
        model_forget(looper, message);
    EACH(copy, message->copies) {
        if (!copy->leased && !copy->dead && !(copy->retried && outcome == OUTCOME_EXPIRED)) {
            copy->used = false;
            any = true;
        }
    }
    if (!any)
        return;
    looper->model->traces[outcome == OUTCOME_EXPIRED ? TRACE_EXPIRE : TRACE_REMOVE]++;
    if (message->used)
        model_settle(looper, message, outcome, NULL);
}

unsigned model_remove(struct m_looper *looper, struct m_message *message, enum outcome outcome,
                      bool interrupt)
{
    unsigned leased = 0;

    EACH(copy, message->copies) {
        if (!copy->leased)
            continue;
        if (interrupt && !copy->interrupted && copy->member->client)
            model_owe(looper->model,
                      (struct m_notice){ .client = copy->member->client,
                                         .kind = NOTICE_INTERRUPT,
                                         .id = copy->lease_id,
                                         .count = message->id },
                      NULL);
        copy->interrupted |= interrupt;
        copy->removed = true;
        leased++;
    }
    model_withdraw(looper, message, outcome);
    return leased;
}

void model_evict(struct m_looper *looper, struct m_message *message)
{
    EACH(copy, message->copies)
        copy->used = false;
    looper->model->traces[TRACE_REMOVE]++;
    message->finished = false;
    model_settle(looper, message, OUTCOME_DROPPED, NULL);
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

void model_ack(struct m_looper *looper, struct m_message *message, struct m_copy *copy,
               const char *result)
{
    looper->model->traces[TRACE_ACK]++;
    COUNT_JOB(looper, copy, acked);
    model_drop_copy(looper, message, copy, OUTCOME_ACKED, result);
}

void model_retry(struct m_looper *looper, struct m_message *message, struct m_copy *copy)
{
    if (message->finished) {
        struct m_message *pending = ask_pending(looper, message->post.to, message->post.key);
        message->row = ++looper->model->seq;
        if (pending) /* it stays the last */
            pending->row = ++looper->model->seq;
        unique_reopen(looper, message);
    }
    copy->dead = copy->overtaken = message->finished = false;
    copy->retried = true;
    copy->attempts = 0;
    copy->until_ns = 0;
    looper->model->traces[TRACE_RETRY]++;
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
    copy->under_way = copy->backing_off = false;
    copy->overtaken = overtaken;
    looper->model->traces[TRACE_DEAD]++;
    COUNT_JOB(looper, copy, died);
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
        if (ask_same_key(other, message) && other->out && !other->finished && other->row < before &&
            (!last || other->row > last->row))
            last = other;
    return last;
}

void model_overtake(struct m_looper *looper, const struct m_message *message)
{
    uint64_t before = UINT64_MAX;

    for (struct m_message *earlier; (earlier = last_to_overtake(looper, message, before));) {
        const bool occurrence = ask_same_repeat(earlier, message);

        before = earlier->row;
        if (!occurrence && !(message->post.exclusive && earlier->post.uid == message->post.uid))
            continue;
        EACH(copy, earlier->copies) {
            if (copy->leased)
                *(occurrence ? &copy->overtaken : &copy->replaced) = true;
            else if (occurrence && !copy->dead && copy->attempts && !copy->group->ended)
                die(looper, earlier, copy, true);
        }
        model_withdraw(looper, earlier, OUTCOME_REPLACED);
    }
}

static void back_off(struct m_copy *copy, int64_t now_ns, enum nack_kind kind, int64_t delay_ns)
{
    const int64_t wait_ns = kind == NACK_BACKOFF ? backoff_ns(copy)
                            : kind == NACK_DELAY ? delay_ns
                                                 : 0;

    copy->until_ns = now_ns + wait_ns;
    copy->backing_off = wait_ns > 0;
    if (kind == NACK_BACKOFF)
        copy->jitter_ns = wait_ns * copy->group->settings.jitter / SHARE_WHOLE;
}

void model_fail(struct m_looper *looper, struct m_message *message, struct m_copy *copy,
                enum nack_kind kind, int64_t delay_ns, const char *reason)
{
    struct model *model = looper->model;
    const int64_t max_attempts = copy->group->settings.max_attempts;
    const bool counts = kind != NACK_RELEASE;

    end_lease(copy);
    model->traces[TRACE_NACK]++;
    if (counts) {
        copy->reason = reason;
        COUNT_JOB(looper, copy, failed);
    } else {
        copy->attempts--;
    }

    if (copy->removed) {
        model_drop_copy(looper, message, copy, OUTCOME_REMOVED, NULL);
    } else if (copy->replaced || (copy->overtaken && !copy->attempts)) {
        model->traces[TRACE_REMOVE]++;
        model_drop_copy(looper, message, copy, OUTCOME_REPLACED, NULL);
    } else if (kind == NACK_DEAD || (counts && max_attempts && copy->attempts >= max_attempts)) {
        die(looper, message, copy, false);
    } else if (copy->overtaken) {
        die(looper, message, copy, true);
    } else if (message->expired && !copy->retried) {
        model->traces[TRACE_EXPIRE]++;
        model_drop_copy(looper, message, copy, OUTCOME_EXPIRED, NULL);
    } else {
        back_off(copy, model->now_ns, kind, delay_ns);
    }
}
