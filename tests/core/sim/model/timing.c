#include "core/sim/model/model.h"

#define ZONE_SHIFT_NS (3 * NS_PER_MS)
/* A step back of up to this much repeats no time of a rule. */
#define SMALL_STEP_NS (NS_PER_SEC * 3 * 3600)

static int64_t period_ns(struct span rule)
{
    int64_t period_ms = 0;

    for (size_t i = 0; i < rule.size; i++)
        period_ms = 10 * period_ms + rule.data[i] - '0';
    REQUIRE(period_ms > 0);
    return period_ms * NS_PER_MS;
}

int64_t rule_next(struct span rule, struct span zone, int64_t after_ns)
{
    const int64_t shift_ns = zone.size ? ZONE_SHIFT_NS : 0;
    return ((after_ns + shift_ns) / period_ns(rule) + 1) * period_ns(rule) - shift_ns;
}

int64_t rule_count(struct span rule, struct span zone, int64_t after_ns, int64_t until_ns)
{
    return (rule_next(rule, zone, until_ns) - rule_next(rule, zone, after_ns)) / period_ns(rule);
}

static int64_t cron_after(const struct model *model, const struct m_post *post, int64_t after_ns)
{
    if (wall_is_unset(wall_now(model)))
        return NS_NEVER;
    return rule_next(span_of(post->cron), span_of(post->tz), after_ns);
}

struct m_times timing_of_post(const struct model *model, struct m_post *post,
                              const struct m_message *old)
{
    struct m_times times = { .since_ns = old ? old->times.since_ns : model->now_ns,
                             .limit_ns = old ? old->times.limit_ns : NS_NEVER };

    if (post->has_max_delay)
        times.limit_ns = times.since_ns + post->max_delay_ns;
    if (post->cron) {
        post->flags |= MESSAGE_AT;
        times.when_ns = cron_after(model, post, wall_now(model));
    } else if (post->timing == TIMING_FRONT) {
        post->flags |= MESSAGE_FRONT;
        times.when_ns = model->now_ns;
    } else if (post->timing == TIMING_DELAY) {
        times.when_ns = MIN(model->now_ns + post->time_ns, times.limit_ns);
    } else if (post->time_ns - model->wall_offset_ns > times.limit_ns) {
        times.when_ns = times.limit_ns;
    } else {
        post->flags |= MESSAGE_AT;
        times.when_ns = post->time_ns;
    }
    return times;
}

static void next_by_rule(const struct m_looper *looper, const struct m_message *last,
                         struct m_times *times)
{
    const int64_t now_ns = wall_now(looper->model), when_ns = ask_wall_when(looper, last);
    const struct m_post *post = &last->post;

    times->when_ns = cron_after(looper->model, post,
                                when_ns - now_ns > SMALL_STEP_NS ? now_ns : MAX(now_ns, when_ns));
    if (when_ns < now_ns && !wall_is_unset(when_ns))
        times->missed = rule_count(span_of(post->cron), span_of(post->tz), when_ns, now_ns);
}

/* How many of @first_ns + k * @every_ns, from k = 0, are not after @until_ns. */
static int64_t times_until(int64_t first_ns, int64_t every_ns, int64_t until_ns)
{
    return until_ns < first_ns ? 0 : (until_ns - first_ns) / every_ns + 1;
}

static void next_by_period(const struct m_looper *looper, const struct m_message *last,
                           struct m_times *times)
{
    const int64_t now_ns = looper->model->now_ns, every_ns = last->post.every_ns;
    const int64_t when_ns = MIN(ask_when(looper, last), now_ns);
    const int64_t planned_ns = when_ns - last->times.moved_ns;
    const int64_t past = times_until(planned_ns, every_ns, now_ns);

    times->when_ns = planned_ns + past * every_ns;
    times->missed = past ? past - times_until(planned_ns, every_ns, MAX(when_ns, planned_ns)) : 0;
}

struct m_times timing_of_next(const struct m_looper *looper, struct m_post *post,
                              const struct m_message *last)
{
    struct m_times times = { .since_ns = looper->model->now_ns, .limit_ns = NS_NEVER };

    post->flags = (post->flags & ~(unsigned)MESSAGE_AT) | (post->cron ? MESSAGE_AT : 0);
    (post->cron ? next_by_rule : next_by_period)(looper, last, &times);
    return times;
}

static void fix_place(struct m_looper *looper, struct m_message *message, struct rank rank)
{
    const int64_t ttl_ns = message->post.ttl_ns;

    message->follows_wall = false;
    message->rank = rank;
    message->expiry_ns = ttl_ns ? ask_when(looper, message) + ttl_ns : NS_NEVER;
}

void timing_place(struct m_looper *looper, struct m_message *message)
{
    message->placed_ns = looper->model->now_ns;
    message->expiry_ns = NS_NEVER;
    message->rank = (struct rank){ ask_when(looper, message), message->born };
    if (message->post.flags & MESSAGE_FRONT)
        fix_place(looper, message, (struct rank){ INT64_MIN, UINT64_MAX - message->born });
    else if (message->post.flags & MESSAGE_AT && message->rank.time > looper->model->now_ns)
        message->follows_wall = true;
    else
        fix_place(looper, message, message->rank);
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

void timing_fix_ats(struct model *model, bool stepped_over)
{
    EACH(looper, model->loopers)
        for (struct m_message *message; (message = first_due_at(looper));)
            fix_place(looper, message,
                      stepped_over ? (struct rank){ model->now_ns, ++model->seq }
                                   : ask_order(looper, message));
}

/* Whether a clock that has just been set is far behind where it was when the time was chosen. */
static bool is_far_off(const struct model *model, const struct m_message *message)
{
    return message->times.when_ns == NS_NEVER ||
           (!message->times.moved_ns &&
            message->times.when_ns >
                cron_after(model, &message->post, wall_now(model) + SMALL_STEP_NS));
}

void timing_set_wall(struct model *model, int64_t wall_offset_ns)
{
    const bool far_back = model->wall_offset_ns - wall_offset_ns > SMALL_STEP_NS;
    const bool was_unset = wall_is_unset(wall_now(model));

    model->wall_offset_ns = wall_offset_ns;
    model->stepped = true;
    if (!wall_is_unset(wall_now(model)))
        EACH(looper, model->loopers)
            EACH_MESSAGE(message, looper)
                if (message->post.cron && message->follows_wall &&
                    (was_unset ? is_far_off(model, message) : far_back))
                    message->times.when_ns = cron_after(model, &message->post, wall_now(model));
    timing_fix_ats(model, true);
}

/* One that is due at once goes behind all else of its time. Its `when` then stays as it is on the
 * wall clock, as an `at` does. */
static void move(struct m_looper *looper, struct m_message *message, bool at, int64_t when_ns)
{
    struct model *model = looper->model;
    const bool due = when_ns <= model->now_ns;

    message->times.moved_ns =
        ns_add(message->times.moved_ns, ns_add(when_ns, -ask_when(looper, message)));
    message->post.flags &= ~(unsigned)(MESSAGE_AT | MESSAGE_FRONT);
    message->post.flags |= at || due ? MESSAGE_AT : 0;
    message->times.when_ns = when_ns + (at || due ? model->wall_offset_ns : 0);
    message->waiting = message->blocked = message->doomed = false;
    message->fell_due = false;
    timing_place(looper, message);
    if (due)
        message->rank.seq = ++model->seq;
}

bool timing_reschedule(struct m_looper *looper, struct m_message *message, enum timing timing,
                       int64_t time_ns)
{
    struct model *model = looper->model;
    const int64_t when_ns =
        time_ns + (timing == TIMING_AT ? -model->wall_offset_ns : model->now_ns);
    uint64_t moves = !message->out;

    if (!message->out)
        move(looper, message, timing == TIMING_AT, when_ns);
    EACH(copy, message->copies) {
        if (copy->leased || copy->dead || copy->group->ended)
            continue;
        copy->until_ns = when_ns;
        copy->backing_off = when_ns > model->now_ns;
        moves++;
    }
    model->traces[TRACE_RESCHEDULE] += moves;
    return moves;
}

void timing_release(struct m_looper *looper, struct m_message *message)
{
    const int64_t expiry_ns = message->expiry_ns;

    move(looper, message, false, looper->model->now_ns);
    message->expiry_ns = expiry_ns;
}
