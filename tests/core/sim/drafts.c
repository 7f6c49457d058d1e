/* Chooses posts: any that the protocol would let through. */
#include "core/sim/world.h"

int64_t pick_time(struct world *world, enum timing timing)
{
    if (timing != TIMING_AT)
        return sometimes(world, 2) ? pick_duration(world) : 0;
    const int64_t sign = sometimes(world, 3) ? -1 : 1;
    return wall_now(&world->model) + sign * pick_duration(world);
}

static void pick_schedule(struct world *world, struct m_post *post)
{
    static const char *const rules[] = { "7", "20" };

    if (uses(world, FEATURE_SCHEDULES, 2)) {
        post->cron = PICK(world, rules);
        post->tz = sometimes(world, 4) ? "east" : NULL;
        post->timing = TIMING_DELAY;
        post->time_ns = 0;
        post->has_max_delay = false;
    } else {
        post->every_ns =
            NS_PER_MS + (uses(world, FEATURE_SCHEDULES, 1) ? 10 * NS_PER_MS : pick_duration(world));
    }
    if (uses(world, FEATURE_SCHEDULES, 2))
        post->if_pending = IF_PENDING_DECLARE;
}

/* By chance alone few posts would meet a memo. */
static void repeat_a_remembered(const struct actor *actor, struct m_post *post)
{
    EACH_MEMO(memo, actor->looper) {
        if (memo->uid == post->uid && sometimes(actor->world, memo->finished ? 2 : 16)) {
            memcpy(post->to, memo->to, sizeof(post->to));
            post->key = memo->key;
            return;
        }
    }
}

/* Nor would many meet a job that runs, or declare a repeat again. */
static void follow_another(const struct actor *actor, struct m_post *post)
{
    EACH_MESSAGE(other, actor->looper) {
        const bool declares = post->if_pending == IF_PENDING_DECLARE && repeats(&other->post);

        if (!other->post.key || !sometimes(actor->world, declares || other->out ? 2 : 32))
            continue;
        memcpy(post->to, other->post.to, sizeof(post->to));
        post->key = other->post.key;
        if (declares && !post->cron == !other->post.cron) {
            post->every_ns = other->post.every_ns;
            post->cron = other->post.cron;
            post->tz = other->post.tz;
        }
        return;
    }
}

static void pick_key(const struct actor *actor, struct m_post *post)
{
    struct world *world = actor->world;

    post->key = uses(world, FEATURE_WORK, 2) ? sim_keys[0] : PICK(world, sim_keys);
    post->exclusive = uses(world, FEATURE_EXCLUSIVE, 2);
    if (!post->on_close && uses(world, FEATURE_UNIQUE, 2)) {
        post->is_unique = true;
        post->unique_ns = (sometimes(world, 2) ? 100 : 5) * pick_duration(world);
        repeat_a_remembered(actor, post);
        return;
    }
    post->if_pending = (enum if_pending)(roll(world, 4) % 3);
    post->has_max_delay = sometimes(world, 4);
    post->max_delay_ns = pick_duration(world);
    if (post->timing != TIMING_FRONT && (sometimes(world, 4) || uses(world, FEATURE_SCHEDULES, 3)))
        pick_schedule(world, post);
    follow_another(actor, post);
}

static void pick_terms(const struct actor *actor, struct m_post *post)
{
    static const int64_t priorities[] = { -128, -1, 1, 1, 127 };
    struct world *world = actor->world;

    post->ttl_ns = sometimes(world, 5) ? 1 + pick_duration(world) : 0;
    post->priority = uses(world, FEATURE_PRIORITY, 2) ? PICK(world, priorities) : 0;
    if (uses(world, FEATURE_AFTER_TAG, 3)) {
        post->after_tag = PICK(world, sim_tags);
        post->tag = sometimes(world, 2) ? sim_tags[post->after_tag == sim_tags[0]] : NULL;
    }
    if ((post->retain = uses(world, FEATURE_RETAIN, 3)))
        post->flags &= ~(unsigned)MESSAGE_VOLATILE;
    if (uses(world, FEATURE_ON_CLOSE, 4)) {
        post->on_close = sometimes(world, 2) ? ON_CLOSE_POST : ON_CLOSE_REMOVE;
        post->owner = actor->client;
    }
    if (post->on_close == ON_CLOSE_REMOVE)
        post->flags &= ~(unsigned)MESSAGE_DURABLE;
}

struct m_post pick_post(const struct actor *actor)
{
    static const char *const bodies[] = { NULL, "1", "[2]", "\"a body that is longer than most\"" };
    static const enum timing timings[] = { TIMING_DELAY, TIMING_DELAY, TIMING_DELAY,
                                           TIMING_DELAY, TIMING_AT,    TIMING_FRONT };
    struct world *world = actor->world;
    struct m_post post = { .uid = actor->client->uid, .timing = PICK(world, timings) };

    pick_address(actor, post.to);
    post.time_ns = pick_time(world, post.timing);
    post.own_only = sometimes(world, 6);
    post.body = PICK(world, bodies);
    post.what = sometimes(world, 2) ? (int32_t)roll(world, 3) - 1 : 0;
    post.tag = sometimes(world, 3) ? PICK(world, sim_tags) : NULL;
    post.flags |= sometimes(world, 5) ? MESSAGE_ASYNC : 0;
    post.flags |= sometimes(world, 8) ? MESSAGE_VOLATILE : 0;
    post.flags |= sometimes(world, 3) ? MESSAGE_DURABLE : 0;
    pick_terms(actor, &post);
    if (sometimes(world, 3) || uses(world, FEATURE_WORK, 2))
        pick_key(actor, &post);
    return post;
}

struct post post_for_core(const struct m_post *post)
{
    struct post core = { .timing = post->timing,
                         .time_ns = post->time_ns,
                         .if_pending = post->if_pending,
                         .has_max_delay = post->has_max_delay,
                         .max_delay_ns = post->max_delay_ns,
                         .own_only = post->own_only,
                         .draft = { .to = span_of(post->to),
                                    .body = span_of(post->body),
                                    .tag = span_of(post->tag),
                                    .key = span_of(post->key),
                                    .what = post->what,
                                    .flags = post->flags } };
    struct terms *terms = &core.draft.terms;

    terms_set(terms, TERM_EVERY, post->every_ns);
    terms_set(terms, TERM_TTL, post->ttl_ns);
    terms_set(terms, TERM_PRIORITY, post->priority);
    terms_set(terms, TERM_EXCLUSIVE, post->exclusive);
    terms_set(terms, TERM_RETAIN, post->retain);
    terms_set(terms, TERM_ON_CLOSE, post->on_close);
    terms_set_text(terms, TERM_AFTER_TAG, span_of(post->after_tag));
    terms_set_text(terms, TERM_CRON, span_of(post->cron));
    terms_set_text(terms, TERM_TZ, span_of(post->tz));
    if (post->is_unique)
        terms_set(terms, TERM_UNIQUE, post->unique_ns);
    return core;
}
