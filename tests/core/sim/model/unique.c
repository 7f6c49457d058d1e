#include "core/sim/model/model.h"

static struct m_memo *named(struct m_looper *looper, const struct m_post *post)
{
    EACH_MEMO(memo, looper)
        if (memo->key == post->key && memo->uid == post->uid && strcmp(memo->to, post->to) == 0)
            return memo;
    return NULL;
}

static struct m_memo *memo_of(struct m_looper *looper, const struct m_message *message)
{
    struct m_memo *memo = message->post.is_unique ? named(looper, &message->post) : NULL;
    return memo && memo->id == message->id ? memo : NULL;
}

struct m_memo *unique_find(struct m_looper *looper, const struct m_post *post)
{
    struct m_memo *memo = named(looper, post);
    return memo && (!memo->finished || memo->until_ns > looper->model->now_ns) ? memo : NULL;
}

void unique_remember(struct m_looper *looper, const struct m_message *message)
{
    const struct m_post *post = &message->post;
    struct m_memo *memo = named(looper, post);
    size_t slot = 0;

    if (memo && memo->id > message->id) /* at a restart */
        return;
    if (memo)
        memo->used = false;
    while (slot < looper->memos_end && looper->memos[slot].used)
        slot++;
    REQUIRE(slot < MODEL_MEMOS);
    looper->memos_end = MAX(looper->memos_end, slot + 1);
    looper->memos[slot] = (struct m_memo){ .used = true,
                                           .key = post->key,
                                           .uid = post->uid,
                                           .id = message->id,
                                           .until_ns = message->times.since_ns + post->unique_ns };
    memcpy(looper->memos[slot].to, post->to, sizeof(post->to));
}

void unique_finish(struct m_looper *looper, const struct m_message *message, enum outcome outcome)
{
    struct m_memo *memo = memo_of(looper, message);

    if (!memo)
        return;
    memo->used = memo->until_ns > looper->model->now_ns &&
                 (outcome == OUTCOME_DEAD || outcome == OUTCOME_ACKED ||
                  outcome == OUTCOME_DELIVERED || outcome == OUTCOME_RETAINED);
    memo->finished = true;
    memo->durable = message->post.flags & MESSAGE_DURABLE;
    memo->when_wall_ns = ask_wall_when(looper, message);
    memo->outcome = outcome;
}

void unique_reopen(struct m_looper *looper, const struct m_message *message)
{
    struct m_memo *memo = memo_of(looper, message);

    if (memo)
        memo->finished = false;
}

void unique_forget(struct m_looper *looper, const struct m_message *message)
{
    struct m_memo *memo = memo_of(looper, message);

    if (memo)
        memo->used = false;
}

bool unique_remove(struct m_looper *looper, const struct selector *selector)
{
    bool durable = false;

    EACH_MEMO(memo, looper) {
        if (memo->finished && span_equal(selector->key, span_of(memo->key)) &&
            ask_matches(selector->pattern.data, memo->to) &&
            (!selector->has_uid || selector->uid == memo->uid) &&
            (!selector->id || selector->id == memo->id)) {
            durable |= memo->durable;
            memo->used = false;
        }
    }
    return durable;
}
