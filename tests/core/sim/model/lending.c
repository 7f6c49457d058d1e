#include "core/sim/model/model.h"

/* A message, and the slot of the group in question. */
struct job {
    struct m_looper *looper;
    const struct m_message *message;
    size_t slot;
};

static struct job job_of(struct m_looper *looper, const struct m_message *message,
                         const struct m_copy *copy)
{
    return (struct job){ looper, message, (size_t)(copy - message->copies) };
}

static const struct m_copy *copy_of(struct job job, const struct m_message *message)
{
    return message->copies[job.slot].used ? &message->copies[job.slot] : NULL;
}

static const struct m_group *group_of(struct job job)
{
    return &job.looper->groups[job.slot];
}

bool lending_is_ready(const struct m_looper *looper, const struct m_copy *copy)
{
    return copy && !copy->leased && !copy->dead && copy->until_ns <= looper->model->now_ns;
}

static bool lacks_slot(struct job job)
{
    const int64_t max = group_of(job)->settings.max_per_topic;
    int64_t under_way = 0;

    if (!max || copy_of(job, job.message)->under_way)
        return false;
    EACH_MESSAGE(other, job.looper)
        if (other->topic == job.message->topic && copy_of(job, other) &&
            copy_of(job, other)->under_way && ++under_way == max)
            return true;
    return false;
}

/* Whether the group has a copy of another with its key out on a lease, and the later of the two is
 * exclusive; or with @loosely, either. */
static bool is_excluded(struct job job, bool loosely)
{
    const struct m_message *message = job.message;

    if (message->post.key)
        EACH_MESSAGE(other, job.looper) {
            const bool later = other->born > message->born;
            if (copy_of(job, other) && copy_of(job, other)->leased &&
                ask_same_key(other, message) && other->post.uid == message->post.uid &&
                ((other->post.exclusive && (later || loosely)) ||
                 (message->post.exclusive && (!later || loosely))))
                return true;
        }
    return false;
}

static bool reaches(unsigned count, int64_t cap)
{
    return cap && count >= cap;
}

int64_t lending_opens_at(const struct m_group *group)
{
    const int64_t rate = group->settings.rate;
    return rate && group->start_count >= rate ? group->starts_ns[rate - 1] + group->settings.per_ns
                                              : INT64_MIN;
}

static enum limit group_limit(struct m_looper *looper, const struct m_group *group)
{
    const unsigned leases = ask_leases(looper, group);

    if (reaches(leases, looper->settings.max_in_flight) ||
        reaches(leases, group->settings.max_in_flight))
        return LIMIT_MAX_IN_FLIGHT;
    return lending_opens_at(group) > looper->model->now_ns ? LIMIT_RATE : LIMIT_NONE;
}

enum limit lending_limit(struct m_looper *looper, const struct m_message *message,
                         const struct m_copy *copy)
{
    const struct job job = job_of(looper, message, copy);

    if (lacks_slot(job))
        return LIMIT_MAX_PER_TOPIC;
    return is_excluded(job, false) ? LIMIT_EXCLUSIVE : group_limit(looper, copy->group);
}

bool lending_may_exclude(struct m_looper *looper, const struct m_message *message,
                         const struct m_copy *copy)
{
    return is_excluded(job_of(looper, message, copy), true);
}

bool lending_has_room(const struct m_looper *looper, const struct m_handle *member)
{
    return ask_running(looper) && !member->retired && member->leased < member->window &&
           member->client->room == ROOM_READY;
}

/* Whether it surely could be lent, if its group were to lend anything. */
static bool could_start(struct job job)
{
    return lending_is_ready(job.looper, copy_of(job, job.message)) && !lacks_slot(job) &&
           !is_excluded(job, true);
}

bool lending_is_owed(struct m_looper *looper, const struct m_message *message,
                     const struct m_copy *copy)
{
    if (lending_is_ready(looper, copy))
        EACH(member, looper->handles)
            if (member->group == copy->group && lending_has_room(looper, member))
                return !group_limit(looper, copy->group) &&
                       could_start(job_of(looper, message, copy));
    return false;
}

/* Higher ones go first. */
static int64_t urgency(const struct m_message *message)
{
    return (message->post.flags & MESSAGE_FRONT ? 1000 : 0) + message->post.priority;
}

static bool goes_before(const struct m_message *a, const struct m_message *b)
{
    return urgency(a) != urgency(b) ? urgency(a) > urgency(b) : rank_before(a->rank, b->rank);
}

/* Finds for each topic the first message that could start. It is NULL, too, where it is open which
 * that is. */
static void find_heads(struct job job, const struct m_message *heads[static MODEL_TOPICS])
{
    bool open[MODEL_TOPICS] = { 0 };

    EACH_MESSAGE(message, job.looper) {
        const struct m_message **head = &heads[message->topic];
        job.message = message;
        if (!lending_is_ready(job.looper, copy_of(job, message)))
            continue;
        open[message->topic] |= is_excluded(job, true);
        if ((!*head || rank_before(message->rank, (*head)->rank)) && could_start(job))
            *head = message;
    }
    for (size_t topic = 0; topic < MODEL_TOPICS; topic++)
        heads[topic] = open[topic] ? NULL : heads[topic];
}

static void require_its_turn(struct job job)
{
    const struct m_message *message = job.message, *heads[MODEL_TOPICS] = { 0 };
    const struct m_wait *waits = group_of(job)->waits;

    EACH_MESSAGE(other, job.looper)
        if (other->topic == message->topic && rank_before(other->rank, message->rank))
            REQUIRE(!could_start((struct job){ job.looper, other, job.slot }));
    find_heads(job, heads);
    for (size_t topic = 0; topic < MODEL_TOPICS; topic++) {
        if (!heads[topic] || topic == message->topic)
            continue;
        REQUIRE(urgency(heads[topic]) <= urgency(message));
        if (urgency(heads[topic]) == urgency(message))
            REQUIRE(waits[topic].latest >= waits[message->topic].earliest);
    }
}

void lending_require_next(struct m_looper *looper, const struct m_message *message,
                          const struct m_copy *copy)
{
    const struct job job = job_of(looper, message, copy);
    const bool by_topic = copy->group->settings.max_per_topic;

    REQUIRE(lending_is_ready(looper, copy) && lending_limit(looper, message, copy) == LIMIT_NONE);
    if (by_topic)
        require_its_turn(job);
    EACH_MESSAGE(other, looper) {
        if (!by_topic && goes_before(other, message))
            REQUIRE(!could_start((struct job){ looper, other, job.slot }));
        /* It takes in first whatever could change its choice. */
        if ((by_topic || goes_before(other, message)) && ask_turn_has_come(looper, other) &&
            ask_matches(copy->group->pattern, other->post.to))
            REQUIRE(ask_may_lack_room(looper));
    }
}

void lending_start(struct m_looper *looper, struct m_message *message, struct m_copy *copy)
{
    struct m_group *group = copy->group;

    copy->leased = copy->under_way = true;
    copy->attempts++;
    memmove(group->starts_ns + 1, group->starts_ns, sizeof(group->starts_ns) - sizeof(int64_t));
    group->starts_ns[0] = looper->model->now_ns;
    group->start_count++;
    group->waits[message->topic] = (struct m_wait){ 0 };
}

void lending_configure(struct m_looper *looper, struct m_group *group,
                       const struct group_settings *settings)
{
    if (settings->rate != group->settings.rate || settings->per_ns != group->settings.per_ns)
        group->start_count = 0;
    group->resorting |= settings->max_per_topic != group->settings.max_per_topic;
    group->reordered |= group->resorting;
    looper->choosy |= settings->max_per_topic != 0;
    group->settings = *settings;
}

void lending_review(struct m_looper *looper, struct m_group *group)
{
    struct job job = { looper, NULL, (size_t)(group - looper->groups) };
    bool might[MODEL_TOPICS] = { 0 }, can[MODEL_TOPICS] = { 0 };

    unsigned retries[MODEL_TOPICS] = { 0 };

    if (!group->settings.max_per_topic)
        return;
    EACH_MESSAGE(message, looper) {
        const struct m_copy *copy = copy_of(job, job.message = message);
        if (!lending_is_ready(looper, copy) || copy->backing_off)
            continue;
        retries[message->topic] += copy->under_way;
        if (can[message->topic] || lacks_slot(job))
            continue;
        might[message->topic] = true;
        can[message->topic] = !is_excluded(job, true);
    }

    const uint64_t now = ++looper->model->seq;
    for (size_t topic = 0; topic < MODEL_TOPICS; topic++) {
        struct m_wait *wait = &group->waits[topic];
        if (group->resorting)
            *wait = (struct m_wait){ .earliest = 1, .latest = now };
        if (retries[topic] < wait->retries) /* the copy that gets the slot may count as new */
            wait->latest = now;
        wait->retries = retries[topic];
        wait->earliest = !might[topic] ? 0 : wait->earliest ? wait->earliest : now;
        wait->latest = !can[topic] ? 0 : wait->latest ? wait->latest : now;
    }
}
