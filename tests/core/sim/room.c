/* A post at its looper's max_messages: whether it is refused, and what `drop_oldest` drops. */
#include "core/sim/world.h"

/* Whether it may be dropped; or, if @surely, whether the core has no reason to spare it. */
static bool is_expendable(struct m_looper *looper, const struct m_message *message,
                          const struct m_post *post, const struct m_verdict *verdict, bool surely)
{
    if (looper->settings.when_full != WHEN_FULL_DROP_OLDEST || message == verdict->old ||
        message->is_will || message->is_value || !ask_due(looper, message) ||
        (post->own_only && message->post.uid != post->uid))
        return false;
    EACH(copy, message->copies)
        if (copy->leased)
            return false;
    if (surely && (!message->fell_due || (message->pending && repeats(&message->post)) ||
                   (post->after_tag && message->post.tag == post->after_tag)))
        return false;
    return !tags_is_awaited(looper, message);
}

static int64_t excess(struct m_looper *looper, const struct m_verdict *verdict)
{
    const int64_t max = looper->settings.max_messages;

    if (!max || verdict->old || verdict->kind == VERDICT_RECALL)
        return 0;
    return MAX(ask_messages(looper) + 1 - max, 0);
}

/* Whether it replaces its own user's value at once; or, if @surely, whether it is also no larger
 * and can leave no copy. */
static bool renews_value(struct m_looper *looper, const struct m_post *post, bool surely)
{
    const struct m_message *value = post->retain ? ask_value(looper, post->to) : NULL;

    if (!value || value->post.uid != post->uid || post->on_close == ON_CLOSE_POST ||
        ask_paused(looper) || (post->timing == TIMING_DELAY && post->time_ns && !post->key))
        return false;
    if (!surely)
        return true;
    EACH(handle, looper->handles)
        if (handle->kind == HANDLE_BARRIER)
            return false;
    return !post->key && !post->tag && !post->what && !post->ttl_ns && !post->priority &&
           !post->after_tag && !post->on_close && !post->own_only && post->timing != TIMING_AT &&
           span_of(post->body).size <= span_of(value->post.body).size && !ask_has_copies(value) &&
           !ask_has_taker(looper, value, ROOM_NONE);
}

bool room_refuses(struct m_looper *looper, const struct m_post *post,
                  const struct m_verdict *verdict, bool maybe)
{
    int64_t lacking = excess(looper, verdict);

    if (!lacking || renews_value(looper, post, maybe))
        return false;
    EACH_MESSAGE(message, looper)
        lacking -= is_expendable(looper, message, post, verdict, maybe);
    return lacking > 0;
}

static struct rank age(const struct m_message *message)
{
    const bool front = message->post.flags & MESSAGE_FRONT;
    return (struct rank){ front ? message->placed_ns : message->rank.time, message->born };
}

static bool is_dropped(struct m_looper *looper, const struct m_message *message,
                       const struct m_verdict *verdict)
{
    return message != verdict->old && !message_find(looper->core, message->id);
}

void room_observe(struct world *world, struct m_looper *looper, const struct m_post *post,
                  const struct m_verdict *verdict)
{
    const int64_t wanted = excess(looper, verdict);
    int64_t dropped = 0;

    if (looper->settings.when_full != WHEN_FULL_DROP_OLDEST)
        return;
    EACH_MESSAGE(message, looper)
        if (is_dropped(looper, message, verdict))
            EACH_MESSAGE(other, looper)
                REQUIRE(!rank_before(age(other), age(message)) ||
                        is_dropped(looper, other, verdict) ||
                        !is_expendable(looper, other, post, verdict, true));
    /* Dropping one that is blocked may free another to be dropped. */
    for (int64_t before = -1; dropped > before;) {
        before = dropped;
        EACH_MESSAGE(message, looper) {
            if (is_dropped(looper, message, verdict) &&
                is_expendable(looper, message, post, verdict, false)) {
                model_evict(looper, message);
                dropped++;
            }
        }
    }
    EACH_MESSAGE(message, looper)
        REQUIRE(!is_dropped(looper, message, verdict));
    if (!dropped && (world->deliveries[0].used || renews_value(looper, post, false)))
        return; /* the post takes no room */
    REQUIRE(dropped == wanted || (dropped > wanted && world->model.tight));
    world->tally->sights[SAW_OLDEST_DROPPED] += dropped > 0;
}
