/* Posting: a message's time, its key, and the limits. */
#include <errno.h>

#include "core/flow/deliver.h"
#include "core/flow/idler.h"
#include "core/group/progress.h"
#include "core/life/lifecycle.h"
#include "core/routing/catalog.h"
#include "core/routing/monitor.h"

static uint64_t growth(uint64_t new_bytes, uint64_t old_bytes)
{
    return new_bytes > old_bytes ? new_bytes - old_bytes : 0;
}

/* Checks the limits for @bytes that take the place of @old, if there is one. */
static int admit(struct looper *looper, struct account *account, size_t bytes,
                 const struct message *old)
{
    size_t old_bytes = old ? message_bytes(old) : 0;

    int r = looper_admit(looper, !old, growth(bytes, old_bytes));
    if (r < 0)
        return r;
    return account_admit_post(account,
                              growth(bytes, old && old->uid == account->uid ? old_bytes : 0));
}

static void schedule(struct post *post, const struct broker *broker, const struct message *old)
{
    struct draft *draft = &post->draft;
    const struct key_part *series = old ? message_part(old, MESSAGE_KEY) : NULL;

    draft->id = broker->next_id;
    draft->since_ns = series ? series->since_ns : broker->now_ns;
    draft->limit_ns = series ? series->limit_ns : NS_NEVER;
    if (post->has_max_delay)
        draft->limit_ns = ns_add(draft->since_ns, post->max_delay_ns);

    if (post->timing == TIMING_FRONT) {
        draft->flags |= MESSAGE_FRONT;
        draft->due_ns = broker->now_ns;
    } else if (post->timing == TIMING_DELAY) {
        draft->due_ns = MIN(ns_add(broker->now_ns, post->time_ns), draft->limit_ns);
    } else if (to_boot(broker, post->time_ns) > draft->limit_ns) {
        draft->due_ns = draft->limit_ns;
    } else {
        draft->flags |= MESSAGE_AT;
        draft->due_ns = post->time_ns;
    }
}

/* Whether nothing could come before @post, and nothing has to keep track of it. A looper that is
 * not runnable has nothing due but what barriers hold, or what has no ready taker. */
static bool may_skip_queue(const struct looper *looper, const struct post *post)
{
    const struct broker *broker = looper->broker;

    return !post->always_queue && post->topic && !list_is_linked(&looper->runnable) &&
           !looper->resting && !(post->draft.flags & (MESSAGE_AT | MESSAGE_DURABLE)) &&
           post->draft.due_ns == broker->now_ns && !terms_have(&post->draft.terms, TERM_EVERY) &&
           !post->notify && !looper->barriers.first && !looper_is_paused(looper) &&
           !looper->finding.frozen && !broker->stopping && !looper_is_traced(looper);
}

static void set_result(struct post *post, const struct message *message)
{
    post->id = message->id;
    post->when_wall_ns = message_when(message);
}

static bool post_at_once(struct looper *looper, struct post *post)
{
    struct transient memory;
    struct message *message = message_transient(&memory, &post->draft);

    if (!message)
        return false;
    message->topic = post->topic;
    if (!deliver_at_once(message))
        return false;
    looper->broker->next_id++;
    looper->counts.posted++;
    looper->counts.delivered++;
    set_result(post, message);
    idlers_run(looper);
    return true;
}

static NOINLINE FLATTEN int post_queued(struct looper *looper, struct client *client,
                                        struct post *post, struct message *old)
{
    struct message *message;

    int r = message_prepare(&message, looper, post->topic, &post->draft);
    if (r < 0)
        return r;
    if (post->notify && waiter_add(message, client) < 0) {
        message_abandon(message);
        return -ENOMEM;
    }

    looper->broker->next_id++;
    if (old)
        message_withdraw(old, OUTCOME_REPLACED);
    message_admit(message);
    set_result(post, message);
    return 0;
}

static int post_new(struct looper *looper, struct client *client, struct post *post)
{
    schedule(post, looper->broker, NULL);
    int r = admit(looper, client->account, draft_bytes(&post->draft), NULL);
    if (r < 0 || (LIKELY(may_skip_queue(looper, post)) && post_at_once(looper, post)))
        return r;
    return post_queued(looper, client, post, NULL);
}

static NOINLINE int post_replacing(struct looper *looper, struct client *client, struct post *post,
                                   struct message *old)
{
    schedule(post, looper->broker, old);
    post->ended_repeat =
        message_has(old, TERM_EVERY) && !terms_have(&post->draft.terms, TERM_EVERY);
    int r = admit(looper, client->account, draft_bytes(&post->draft), old);
    return r < 0 ? r : post_queued(looper, client, post, old);
}

/* Gives @message, which has its `progress`, a new body and a new user to pay for it all. */
static void take_body(struct message *message, struct text body, uint32_t uid)
{
    struct looper *looper = message_looper(message);
    struct progress *progress = message->progress;

    looper->counts.bytes -= message_bytes(message);
    account_refund(message_account(message), message_bytes(message) + progress->bytes);
    text_deinit(&progress->body);
    progress->body = body;
    message->uid = uid;
    looper->counts.bytes += message_bytes(message);
    account_charge(message_account(message), message_bytes(message) + progress->bytes);
}

/* `keep` and `update`: @old stays where it is. */
static NOINLINE int post_merged(struct looper *looper, struct client *client, struct post *post,
                                struct message *old)
{
    const bool update = post->if_pending == IF_PENDING_UPDATE;
    CLEANUP(text_deinit) struct text body = { 0 };

    if (update) {
        size_t kept = message_bytes(old) - (old->progress ? old->progress->body.size : 0);
        int r = admit(looper, client->account, kept + post->draft.body.size, old);
        if (r < 0)
            return r;
        if (progress_obtain(old) < 0 || text_set(&body, post->draft.body) < 0)
            return -ENOMEM;
    }
    if (post->notify && waiter_add(old, client) < 0)
        return -ENOMEM;

    bool promoted = post->draft.flags & MESSAGE_DURABLE && !(old->flags & MESSAGE_DURABLE);
    if (promoted) {
        old->flags |= MESSAGE_DURABLE;
        looper->counts.durable++;
    }
    if (update) {
        take_body(old, body, post->draft.uid);
        body = (struct text){ 0 };
        MONITOR_TRACE(looper, .kind = TRACE_POST, .message = old);
    }
    if (update || promoted)
        message_changed(old, CHANGE_MADE);
    set_result(post, old);
    return 0;
}

FLATTEN int post_submit(struct looper *looper, struct client *client, struct post *post)
{
    struct message *old = NULL;

    if (looper->quitting)
        return -ESHUTDOWN;
    post->draft.uid = client->account->uid;
    if (post->draft.key.size && post->topic)
        old = catalog_find_pending(post->topic, post->draft.key);
    if (old && message_drop_if_doomed(old)) { /* a post merged into it would be lost */
        old = NULL;
        post->topic = topic_find(looper->broker, post->draft.to);
    }
    post->existed = old;
    if (!old)
        return post_new(looper, client, post);
    if (post->own_only && old->uid != post->draft.uid)
        return -EPERM;
    if (post->if_pending == IF_PENDING_REPLACE)
        return post_replacing(looper, client, post, old);
    return post_merged(looper, client, post, old);
}
