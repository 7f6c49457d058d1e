#include <errno.h>

#include "core/sim/model/model.h"

static unsigned topic_number(struct model *model, const char *address)
{
    const char *topic = strchr(address, '/');
    unsigned number = 0;

    while (model->topics[number][0] && strcmp(model->topics[number], topic) != 0)
        REQUIRE(++number < MODEL_TOPICS);
    memcpy(model->topics[number], topic, strlen(topic));
    return number;
}

static struct m_message *allocate(struct m_looper *looper, const struct m_post *post)
{
    const uint64_t seq = ++looper->model->seq;
    size_t slot = 0;

    while (slot < looper->messages_end && looper->messages[slot].used)
        slot++;
    REQUIRE(slot < MODEL_MESSAGES);
    looper->messages_end = MAX(looper->messages_end, slot + 1);
    looper->messages[slot] = (struct m_message){ .used = true,
                                                 .post = *post,
                                                 .topic = topic_number(looper->model, post->to),
                                                 .expiry_ns = NS_NEVER,
                                                 .born = seq,
                                                 .row = seq,
                                                 .outcome = OUTCOME_DROPPED };
    looper->choosy |= post->priority != 0;
    return &looper->messages[slot];
}

struct m_message *posting_add(struct m_looper *looper, const struct m_post *post,
                              struct m_times times)
{
    REQUIRE(!ask_pending(looper, post->to, post->key));
    struct m_message *message = allocate(looper, post);

    message->pending = true;
    message->times = times;
    timing_place(looper, message);
    looper->posted++;
    looper->model->traces[TRACE_POST]++;
    return message;
}

static bool is_orphan(const struct m_message *message)
{
    EACH(copy, message->copies)
        if (!copy->group->ended)
            return false;
    return message->out;
}

bool posting_is_doomed(struct m_looper *looper, const struct m_message *message)
{
    return message && !repeats(&message->post) &&
           (is_orphan(message) || message->expiry_ns <= looper->model->now_ns);
}

void posting_bury(struct m_looper *looper, struct m_message *message)
{
    model_withdraw(looper, message, is_orphan(message) ? OUTCOME_DROPPED : OUTCOME_EXPIRED);
}

static struct m_verdict merge(const struct m_post *post, struct m_message *old)
{
    const bool promotes = post->flags & ~old->post.flags & MESSAGE_DURABLE;
    return (struct m_verdict){ VERDICT_MERGE, promotes && old->post.on_close ? -EBUSY : 0, old, 0 };
}

static struct m_verdict judge_will(struct m_looper *looper, const struct m_post *post)
{
    struct m_verdict verdict = { .kind = VERDICT_WILL };

    EACH_MESSAGE(will, looper)
        if (will->is_will && post->key && will->post.key == post->key &&
            will->post.uid == post->uid && strcmp(will->post.to, post->to) == 0)
            verdict.old = will;
    return verdict;
}

static struct m_verdict judge_by_key(struct m_looper *looper, const struct m_post *post)
{
    struct m_message *old = ask_pending(looper, post->to, post->key);

    if (!old)
        return (struct m_verdict){ .kind = VERDICT_NEW };
    if (post->own_only && old->post.uid != post->uid)
        return (struct m_verdict){ .error = -EPERM };
    if (post->is_unique || post->if_pending == IF_PENDING_KEEP ||
        post->if_pending == IF_PENDING_UPDATE)
        return merge(post, old);
    const bool same_schedule = old->post.every_ns == post->every_ns &&
                               old->post.cron == post->cron && old->post.tz == post->tz;
    return (struct m_verdict){ post->if_pending == IF_PENDING_DECLARE && same_schedule
                                   ? VERDICT_DECLARE
                                   : VERDICT_REPLACE,
                               .old = old };
}

struct m_verdict posting_judge(struct m_looper *looper, const struct m_post *post)
{
    const struct m_message *value = post->retain ? ask_value(looper, post->to) : NULL;
    const struct m_memo *memo = post->is_unique ? unique_find(looper, post) : NULL;

    if (looper->quitting)
        return (struct m_verdict){ .error = -ESHUTDOWN };
    if (value && post->own_only && value->post.uid != post->uid)
        return (struct m_verdict){ .error = -EPERM };
    if (post->on_close == ON_CLOSE_POST)
        return judge_will(looper, post);
    if (memo && memo->finished)
        return (struct m_verdict){ VERDICT_RECALL, .memo = memo };
    return memo ? merge(post, ask_message(looper, memo->id)) : judge_by_key(looper, post);
}

static void accept_merged(struct m_looper *looper, const struct m_post *post, struct m_message *old)
{
    old->post.flags |= post->flags & MESSAGE_DURABLE;
    if (post->if_pending != IF_PENDING_UPDATE)
        return;
    if (old->post.uid != post->uid) {
        unique_forget(looper, old);
        if (old->post.exclusive && old->out) /* to exclude those of its new user */
            posting_requeue(old);
    }
    old->post.body = post->body;
    old->post.uid = post->uid;
    looper->model->traces[TRACE_POST]++;
}

void posting_requeue(struct m_message *message)
{
    EACH(copy, message->copies)
        copy->used = false;
    message->out = message->waiting = message->blocked = message->doomed = false;
    message->fell_due = false;
}

static void accept_declared(struct m_looper *looper, const struct m_post *post,
                            struct m_message *old)
{
    const unsigned at = old->post.flags & MESSAGE_AT;
    const bool keeps_expiry = at && post->ttl_ns == old->post.ttl_ns;

    old->post = *post;
    old->post.flags |= at;
    old->times.limit_ns = post->has_max_delay ? old->times.since_ns + post->max_delay_ns : NS_NEVER;
    if (!keeps_expiry && !old->follows_wall)
        old->expiry_ns = post->ttl_ns ? ask_when(looper, old) + post->ttl_ns : NS_NEVER;
    posting_requeue(old);
    looper->choosy |= post->priority != 0;
    looper->model->traces[TRACE_POST]++;
}

static struct m_message *accept_new(struct m_looper *looper, struct m_post post,
                                    struct m_message *old, uint64_t id)
{
    const struct m_times times = timing_of_post(looper->model, &post, old);

    if (old)
        model_withdraw(looper, old, OUTCOME_REPLACED);
    struct m_message *message = posting_add(looper, &post, times);
    message->id = id;
    if (post.is_unique)
        unique_remember(looper, message);
    return message;
}

static struct m_message *accept_will(struct m_looper *looper, const struct m_post *post,
                                     struct m_message *old, uint64_t id)
{
    if (old)
        model_withdraw(looper, old, OUTCOME_REPLACED);
    struct m_message *will = allocate(looper, post);
    will->id = id;
    will->is_will = will->out = will->finished = true;
    return will;
}

struct m_message *posting_accept(struct m_looper *looper, const struct m_post *post,
                                 const struct m_verdict *verdict, uint64_t id)
{
    if (verdict->kind == VERDICT_RECALL)
        return NULL;
    if (verdict->kind == VERDICT_MERGE) {
        accept_merged(looper, post, verdict->old);
        return verdict->old;
    }
    if (post->on_close)
        *(post->on_close == ON_CLOSE_POST ? &looper->testators : &looper->tied) |=
            client_bit(looper->model, post->owner);
    if (verdict->kind == VERDICT_DECLARE) {
        accept_declared(looper, post, verdict->old);
        return verdict->old;
    }
    if (verdict->kind == VERDICT_WILL)
        return accept_will(looper, post, verdict->old, id);
    return accept_new(looper, *post, verdict->old, id);
}

static struct m_message *first_left_by(struct m_looper *looper, const struct m_client *client,
                                       int64_t on_close)
{
    struct m_message *first = NULL;

    EACH_MESSAGE(message, looper)
        if (message->post.owner == client && message->post.on_close == on_close &&
            (!first || message->born < first->born))
            first = message;
    return first;
}

static void execute(struct m_looper *looper, struct m_post post)
{
    struct m_message *pending = ask_pending(looper, post.to, post.key);
    const struct m_message *value = post.retain ? ask_value(looper, post.to) : NULL;

    if (looper->quitting || (value && post.own_only && value->post.uid != post.uid))
        return;
    if (pending && pending->post.on_close && post.if_pending != IF_PENDING_DECLARE &&
        (!pending->post.owner || pending->post.owner->input_ended))
        post.if_pending = IF_PENDING_REPLACE;
    if (posting_is_doomed(looper, pending))
        posting_bury(looper, pending);
    post.on_close = 0;
    post.owner = NULL;
    const struct m_verdict verdict = posting_judge(looper, &post);
    if (verdict.error)
        return;
    struct m_message *message = posting_accept(looper, &post, &verdict, 0);
    message->was_will = true;
    message->may_block = tags_hold_back(looper, message);
}

void posting_execute_wills(struct m_looper *looper, const struct m_client *client)
{
    for (struct m_message *will; (will = first_left_by(looper, client, ON_CLOSE_POST));) {
        model_forget(looper, will);
        execute(looper, will->post);
    }
    looper->testators &= client ? ~client_bit(looper->model, client) : 0;
}

void posting_cut_ties(struct m_looper *looper, const struct m_client *client)
{
    for (struct m_message *tied; (tied = first_left_by(looper, client, ON_CLOSE_REMOVE));) {
        tied->post.owner = NULL;
        model_remove(looper, tied, OUTCOME_REMOVED, false);
    }
    looper->tied &= ~client_bit(looper->model, client);
}
