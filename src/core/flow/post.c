/* Posting: a message's time, and what becomes of others with its key. */
#include "core/flow/post.h"

#include <errno.h>

#include "core/flow/admission.h"
#include "core/flow/deliver.h"
#include "core/flow/estate.h"
#include "core/flow/idler.h"
#include "core/group/progress.h"
#include "core/life/lifecycle.h"
#include "core/life/memo.h"
#include "core/life/repeat.h"
#include "core/life/victim.h"
#include "core/routing/catalog.h"
#include "core/routing/monitor.h"

/* Terms for which a message has to be kept track of, so that it may not skip the queue. */
#define LASTING_TERMS (REPEAT_TERMS | LINKED_TERMS | TERM_BIT(TERM_UNIQUE))

/* A will that is being posted has no @client, here and below, and no limit refuses it. */
static int admit(struct looper *looper, struct client *client, const struct post *post,
                 size_t bytes, const struct message *old, struct eviction *eviction)
{
    if (client)
        return admission_check(looper, client->account, post, bytes, old, eviction);
    *eviction = (struct eviction){ 0 };
    return 0;
}

static bool is_durable(const struct message *message)
{
    return message->flags & MESSAGE_DURABLE;
}

/* Drops what was planned to make room, and @old if there is one. */
static void displace(struct post *post, struct eviction *eviction, struct message *old)
{
    if (eviction->messages || eviction->bytes)
        post->affects_durable |= eviction_run(eviction);
    if (old) {
        post->affects_durable |= is_durable(old);
        message_withdraw(old, OUTCOME_REPLACED);
    }
}

static void schedule(struct post *post, struct broker *broker, const struct message *old)
{
    struct draft *draft = &post->draft;
    const struct key_part *series = old ? message_part(old, MESSAGE_KEY) : NULL;

    draft->id = broker->next_id;
    draft->since_ns = series ? series->since_ns : broker->now_ns;
    draft->limit_ns = series ? series->limit_ns : NS_NEVER;
    if (post->has_max_delay)
        draft->limit_ns = ns_add(draft->since_ns, post->max_delay_ns);

    if (terms_have(&draft->terms, TERM_CRON)) {
        draft->flags |= MESSAGE_AT;
        draft->due_ns = cron_first_time(broker, &draft->terms);
    } else if (post->timing == TIMING_FRONT) {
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
           post->draft.due_ns == broker->now_ns && !(post->draft.terms.given & LASTING_TERMS) &&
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
                                        struct post *post, struct message *old,
                                        struct eviction *eviction)
{
    struct message *message;

    int r = message_prepare(&message, looper, post->topic, &post->draft);
    if (r < 0)
        return r;
    if (post->notify && waiter_add(message, client) < 0) {
        message_abandon(message);
        return -ENOMEM;
    }

    looper->broker->next_id += 1U + terms_have(&post->draft.terms, TERM_UNIQUE); /* for its memo */
    displace(post, eviction, old);
    message_admit(message);
    set_result(post, message);
    return 0;
}

static int post_new(struct looper *looper, struct client *client, struct post *post)
{
    struct eviction eviction;

    schedule(post, looper->broker, NULL);
    int r = admit(looper, client, post, draft_bytes(&post->draft), NULL, &eviction);
    if (r < 0 || (LIKELY(may_skip_queue(looper, post)) && post_at_once(looper, post)))
        return r;
    return post_queued(looper, client, post, NULL, &eviction);
}

static NOINLINE int post_replacing(struct looper *looper, struct client *client, struct post *post,
                                   struct message *old)
{
    struct eviction eviction;

    schedule(post, looper->broker, old);
    post->ended_repeat = message_repeats(old) && !(post->draft.terms.given & REPEAT_TERMS);
    int r = admit(looper, client, post, draft_bytes(&post->draft), old, &eviction);
    return r < 0 ? r : post_queued(looper, client, post, old, &eviction);
}

static bool has_same_schedule(const struct message *old, const struct terms *terms)
{
    return message_repeats(old) &&
           message_term(old, TERM_EVERY) == terms_number(terms, TERM_EVERY) &&
           span_equal(message_text(old, TERM_CRON), terms_text(terms, TERM_CRON)) &&
           span_equal(message_text(old, TERM_TZ), terms_text(terms, TERM_TZ));
}

/* `declare`, with the schedule that @old has: all but its id and its time are the post's. */
static NOINLINE int post_declared(struct looper *looper, struct client *client, struct post *post,
                                  struct message *old)
{
    struct progress_view place = message_progress(old);
    struct draft *draft = &post->draft, was;
    struct eviction eviction;

    message_draft(old, &was);
    draft->id = was.id;
    draft->flags |= was.flags & (MESSAGE_AT | MESSAGE_CARRIED);
    draft->due_ns = was.due_ns;
    draft->since_ns = was.since_ns;
    draft->limit_ns = post->has_max_delay ? ns_add(was.since_ns, post->max_delay_ns) : NS_NEVER;
    terms_set(&draft->terms, TERM_MISSED, terms_number(&was.terms, TERM_MISSED));
    terms_set(&draft->terms, TERM_MOVED, terms_number(&was.terms, TERM_MOVED));
    if (terms_number(&draft->terms, TERM_TTL) != terms_number(&was.terms, TERM_TTL))
        place.expiry_ns = 0;
    post->affects_durable |= is_durable(old);

    int r = admit(looper, client, post, draft_bytes(draft), old, &eviction);
    if (r < 0 || (r = message_swap(&old, draft, &place)) < 0)
        return r;
    eviction.spared = old;
    displace(post, &eviction, NULL);
    MONITOR_TRACE(looper, .kind = TRACE_POST, .message = old);
    set_result(post, old);
    return 0;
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

/* Takes back its copies, so that it goes out afresh. Without memory it stays as it is. */
static void requeue(struct message **message)
{
    const struct progress_view place = message_progress(*message);
    struct draft draft;

    message_draft(*message, &draft);
    message_swap(message, &draft, &place);
}

/* `keep` and `update`: @old stays where it is. */
static NOINLINE int post_merged(struct looper *looper, struct client *client, struct post *post,
                                struct message *old)
{
    const bool update = post->if_pending == IF_PENDING_UPDATE;
    const bool promoted = post->draft.flags & MESSAGE_DURABLE && !is_durable(old);
    const bool changes_user = update && old->uid != post->draft.uid;
    CLEANUP(text_deinit) struct text body = { 0 };
    struct eviction eviction = { 0 };

    if (promoted && message_has(old, TERM_ON_CLOSE))
        return -EBUSY;
    if (update) {
        size_t kept = message_bytes(old) - (old->progress ? old->progress->body.size : 0);
        int r = admit(looper, client, post, kept + post->draft.body.size, old, &eviction);
        if (r < 0)
            return r;
        if (progress_obtain(old) < 0 || text_set(&body, post->draft.body) < 0)
            return -ENOMEM;
    }
    if (post->notify && waiter_add(old, client) < 0)
        return -ENOMEM;

    displace(post, &eviction, NULL);
    if (promoted) {
        old->flags |= MESSAGE_DURABLE;
        looper->counts.durable++;
    }
    if (update) {
        if (changes_user && message_has(old, TERM_UNIQUE))
            memo_forget_message(old);
        take_body(old, body, post->draft.uid);
        body = (struct text){ 0 };
        if (changes_user && message_fell_due(old))
            victims_note(old);
        MONITOR_TRACE(looper, .kind = TRACE_POST, .message = old);
    }
    if (update || promoted) {
        post->affects_durable |= is_durable(old);
        message_changed(old, CHANGE_MADE);
    }
    /* A copy's lock stands for the user that its message had when it went out. */
    if (changes_user && message_has(old, TERM_EXCLUSIVE) && old->place == PLACE_OUT)
        requeue(&old);
    set_result(post, old);
    return 0;
}

/* A post that was merged into one which is about to be dropped would be lost. */
static struct message *unless_doomed(struct post *post, struct message *pending)
{
    struct broker *broker = message_broker(pending);
    const bool durable = is_durable(pending);

    if (!message_drop_if_doomed(pending))
        return pending;
    post->affects_durable |= durable;
    post->topic = topic_find(broker, post->draft.to);
    return NULL;
}

static int post_by_key(struct looper *looper, struct client *client, struct post *post)
{
    struct message *old = NULL;

    if (post->draft.key.size && post->topic)
        old = catalog_find_pending(post->topic, post->draft.key);
    if (old)
        old = unless_doomed(post, old);
    post->existed = old;
    if (!old)
        return post_new(looper, client, post);
    if (post->own_only && old->uid != post->draft.uid)
        return -EPERM;
    if (post->if_pending == IF_PENDING_KEEP || post->if_pending == IF_PENDING_UPDATE)
        return post_merged(looper, client, post, old);
    if (post->if_pending == IF_PENDING_DECLARE && has_same_schedule(old, &post->draft.terms))
        return post_declared(looper, client, post, old);
    return post_replacing(looper, client, post, old);
}

/* Answers a post with `unique` from the memo of the first, if that is finished. */
static void answer_by_memo(struct client *client, struct post *post, const struct memo *memo)
{
    post->existed = true;
    post->id = memo_message_id(memo);
    post->when_wall_ns = memo->when_wall_ns;
    post->affects_durable |= memo->durable;
    if (client && post->notify)
        client_notify(client, (struct notice){ .kind = NOTICE_DONE,
                                               .id = post->id,
                                               .outcome = (enum outcome)memo->outcome });
}

static int post_unique(struct looper *looper, struct client *client, struct post *post)
{
    struct memo *memo = memo_find(looper, &post->draft);

    post->if_pending = IF_PENDING_KEEP;
    if (memo && memo_is_finished(looper, memo)) {
        answer_by_memo(client, post, memo);
        return 0;
    }
    struct message *first = memo ? message_find(looper, memo_message_id(memo)) : NULL;
    if (first && (!(first->state & MESSAGE_PENDING) || unless_doomed(post, first))) {
        post->existed = true;
        post->affects_durable |= is_durable(first);
        return post_merged(looper, client, post, first);
    }

    if (!(memo = memo_new(looper, &post->draft, looper->broker->now_ns)))
        return -ENOMEM;
    int r = post_by_key(looper, client, post);
    if (r == 0 && !post->existed)
        memo_link(looper, memo, post->id);
    else
        memo_abandon(looper, memo);
    return r;
}

/* Wills stand among the finished messages in the row of their key. */
static struct message *find_will(const struct post *post)
{
    struct message *message = post->topic && post->draft.key.size
                                  ? catalog_first_with_key(post->topic, post->draft.key)
                                  : NULL;

    for (; message && message_is_finished(message); message = catalog_after(message))
        if (message->place == PLACE_WILL && message->uid == post->draft.uid)
            return message;
    return NULL;
}

static int lodge_will(struct looper *looper, struct client *client, struct post *post)
{
    struct broker *broker = looper->broker;
    struct draft *draft = &post->draft;
    struct message *old = find_will(post), *will = NULL;
    struct eviction eviction;

    draft->id = broker->next_id;
    will_pack(post, broker->now_ns);
    int r = admit(looper, client, post, draft_bytes(draft), old, &eviction);
    if (r < 0 || (r = message_make(&will, looper, post->topic, draft)) < 0)
        return r;
    broker->next_id++;
    post->existed = old;
    displace(post, &eviction, old);
    message_lodge(will);
    post->id = will->id;
    post->when_wall_ns = NS_NEVER;
    return 0;
}

static int post_by_terms(struct looper *looper, struct client *client, struct post *post)
{
    struct terms *terms = &post->draft.terms;
    const struct message *value =
        post->topic && terms_have(terms, TERM_RETAIN) ? post->topic->value : NULL;

    if (terms_have(terms, TERM_RETAIN) && post->own_only) {
        if (value && value->uid != post->draft.uid)
            return -EPERM;
        terms_set(terms, TERM_OWN_ONLY, true);
    }
    if (terms_number(terms, TERM_ON_CLOSE) == ON_CLOSE_POST)
        return lodge_will(looper, client, post);
    /* One that is due takes the value's place before its reply. */
    post->affects_durable =
        value && is_durable(value) && post->timing != TIMING_AT && post->time_ns <= 0;
    return terms_have(terms, TERM_UNIQUE) ? post_unique(looper, client, post)
                                          : post_by_key(looper, client, post);
}

static NOINLINE int post_lasting(struct looper *looper, struct client *client, struct post *post)
{
    const int64_t on_close = terms_number(&post->draft.terms, TERM_ON_CLOSE);
    bool made = false;
    int r = 0;

    if (!on_close)
        return post_by_terms(looper, client, post);
    struct estate *estate = estate_obtain(
        client, looper, on_close == ON_CLOSE_POST ? HANDLE_WILLS : HANDLE_TIES, &made, &r);
    if (!estate)
        return r;
    if (on_close == ON_CLOSE_REMOVE)
        terms_set(&post->draft.terms, TERM_TIED_TO, (int64_t)estate->handle.id);
    r = post_by_terms(looper, client, post);
    if (r == 0 && post->id == post->draft.id) /* or else it was merged into another */
        estate_tie(estate, message_find(looper, post->id));
    else if (made)
        handle_end(&estate->handle);
    return r;
}

static COLD int turn_away(struct looper *looper)
{
    if (looper->quitting)
        return -ESHUTDOWN;
    return estates_settle(looper, BEQUESTS_AT_ONCE) < 0 ? -ENOMEM : -EAGAIN;
}

FLATTEN int post_submit(struct looper *looper, struct client *client, struct post *post)
{
    if (looper->quitting || looper->bequeathing)
        return turn_away(looper);
    post->draft.uid = client->account->uid;
    return post->draft.terms.given & LASTING_TERMS ? post_lasting(looper, client, post)
                                                   : post_by_key(looper, client, post);
}

int post_will(struct looper *looper, struct post *post)
{
    return looper->quitting ? -ESHUTDOWN : post_by_terms(looper, NULL, post);
}
