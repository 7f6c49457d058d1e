#include "core/sim/model/model.h"

bool ask_matches(const char *pattern, const char *address)
{
    if (strcmp(pattern, "**") == 0)
        return *address;
    if (*pattern == '*')
        return ask_matches(pattern + 1, strchrnul(address, '/'));
    return *pattern == *address && (!*pattern || ask_matches(pattern + 1, address + 1));
}

bool ask_paused(const struct m_looper *looper)
{
    return looper->settings.paused || looper->holds;
}

bool ask_running(const struct m_looper *looper)
{
    return !ask_paused(looper) && !looper->frozen && !looper->model->stopping;
}

int64_t ask_when(const struct m_looper *looper, const struct m_message *message)
{
    const bool at = message->post.flags & MESSAGE_AT && message->times.when_ns != NS_NEVER;
    return message->times.when_ns - (at ? looper->model->wall_offset_ns : 0);
}

int64_t ask_wall_when(const struct m_looper *looper, const struct m_message *message)
{
    const bool at = message->post.flags & MESSAGE_AT;
    return message->times.when_ns + (at ? 0 : looper->model->wall_offset_ns);
}

struct rank ask_order(const struct m_looper *looper, const struct m_message *message)
{
    return (struct rank){ message->follows_wall ? ask_when(looper, message) : message->rank.time,
                          message->rank.seq };
}

bool ask_due(const struct m_looper *looper, const struct m_message *message)
{
    return ask_order(looper, message).time <= looper->model->now_ns;
}

static bool has_barrier_before(const struct m_looper *looper, struct rank rank)
{
    EACH(handle, looper->handles)
        if (handle->kind == HANDLE_BARRIER && rank_before(handle->rank, rank))
            return true;
    return false;
}

bool ask_held(const struct m_looper *looper, const struct m_message *message)
{
    return ask_due(looper, message) && !(message->post.flags & MESSAGE_ASYNC) &&
           has_barrier_before(looper, message->rank);
}

bool ask_turn_has_come(const struct m_looper *looper, const struct m_message *message)
{
    return !message->out && !message->blocked && ask_running(looper) && ask_due(looper, message) &&
           !ask_held(looper, message);
}

bool ask_has_taker(const struct m_looper *looper, const struct m_message *message, enum room room)
{
    EACH(group, looper->groups)
        if (!group->ended && ask_matches(group->pattern, message->post.to))
            return true;
    EACH(handle, looper->handles)
        if (handle->kind == HANDLE_SUBSCRIPTION && handle->client->room >= room &&
            ask_matches(handle->pattern, message->post.to))
            return true;
    return false;
}

/* Whether a group that matches @message has a copy of any other. */
bool ask_group_holds(struct m_looper *looper, const struct m_message *message)
{
    EACH_MESSAGE(other, looper)
        EACH(copy, other->copies)
            if (!copy->group->ended && ask_matches(copy->group->pattern, message->post.to))
                return true;
    return false;
}

bool ask_may_lack_room(struct m_looper *looper)
{
    if (looper->model->tight)
        EACH_MESSAGE(message, looper)
            if (ask_turn_has_come(looper, message) && ask_group_holds(looper, message))
                return true;
    return false;
}

static bool must_be_lent(struct m_looper *looper, const struct m_message *message)
{
    EACH(copy, message->copies)
        if (lending_is_owed(looper, message, copy))
            return true;
    return false;
}

/* One that is to be retained does not wait for a taker that is not there. */
static bool is_taken(const struct m_looper *looper, const struct m_message *message)
{
    return ask_turn_has_come(looper, message) &&
           (ask_has_taker(looper, message, ROOM_READY) ||
            (message->post.retain && !ask_has_taker(looper, message, ROOM_NONE)));
}

bool ask_must_go_out(struct m_looper *looper, const struct m_message *message)
{
    return must_be_lent(looper, message) ||
           (is_taken(looper, message) && !ask_may_lack_room(looper));
}

struct rank ask_next_out(struct m_looper *looper, bool with_copies)
{
    const bool has_room = !ask_may_lack_room(looper);
    struct rank first = RANK_LAST;

    EACH_MESSAGE(message, looper)
        if (rank_before(message->rank, first) && ((with_copies && must_be_lent(looper, message)) ||
                                                  (has_room && is_taken(looper, message))))
            first = message->rank;
    return first;
}

int64_t ask_oldest(struct m_looper *looper)
{
    int64_t oldest_ns = NS_NEVER;

    EACH_MESSAGE(message, looper) {
        bool waits = !message->out && ask_due(looper, message);
        EACH(copy, message->copies)
            waits |= lending_is_ready(looper, copy);
        if (waits)
            oldest_ns = MIN(oldest_ns, ask_when(looper, message));
    }
    return oldest_ns;
}

/* When the rate of @group next lets one of its members have a copy, or NS_NEVER. */
static int64_t rate_deadline(struct m_looper *looper, const struct m_group *group)
{
    if (lending_opens_at(group) <= looper->model->now_ns)
        return NS_NEVER;
    EACH(member, looper->handles) {
        if (member->group != group || !lending_has_room(looper, member))
            continue;
        EACH_MESSAGE(message, looper) {
            const struct m_copy *copy = &message->copies[group - looper->groups];
            if (copy->used && lending_is_ready(looper, copy) &&
                lending_limit(looper, message, copy) == LIMIT_RATE &&
                !lending_may_exclude(looper, message, copy))
                return lending_opens_at(group);
        }
    }
    return NS_NEVER;
}

int64_t ask_deadline(struct m_looper *looper)
{
    int64_t first_ns = NS_NEVER;

    EACH_MESSAGE(message, looper) {
        first_ns = MIN(first_ns, message->expiry_ns);
        if (!ask_due(looper, message))
            first_ns = MIN(first_ns, ask_when(looper, message));
        EACH(copy, message->copies)
            if (!copy->dead && !lending_is_ready(looper, copy))
                first_ns = MIN(first_ns, copy->until_ns);
    }
    EACH(handle, looper->handles) {
        if (handle->kind == HANDLE_BARRIER)
            first_ns = MIN(first_ns, handle->until_ns);
        if (handle->firing)
            first_ns = MIN(first_ns, looper->model->now_ns);
    }
    EACH_MEMO(memo, looper)
        if (memo->finished)
            first_ns = MIN(first_ns, memo->until_ns);
    EACH(group, looper->groups) {
        const int64_t opens_ns = rate_deadline(looper, group);
        first_ns = MIN(first_ns, opens_ns);
    }
    return first_ns;
}

bool ask_idle(struct m_looper *looper)
{
    EACH_MESSAGE(message, looper) {
        if (!message->out && !message->blocked && ask_due(looper, message))
            return false;
        EACH(copy, message->copies)
            if (copy->leased || lending_is_ready(looper, copy))
                return false;
    }
    return !has_barrier_before(looper, RANK_LAST);
}

bool ask_reached(struct m_looper *looper, const struct m_handle *barrier)
{
    EACH_MESSAGE(message, looper)
        if (!message->finished && !message->blocked &&
            rank_before(ask_order(looper, message), barrier->rank))
            return false;
    return !has_barrier_before(looper, barrier->rank);
}

bool ask_lingers(struct m_looper *looper, const struct m_handle *barrier)
{
    EACH_MESSAGE(message, looper)
        if (!message->out && !message->blocked && ask_held(looper, message) &&
            message->rank.time + MODEL_WARNING_NS <= looper->model->now_ns)
            return !has_barrier_before(looper, barrier->rank);
    return false;
}

bool ask_quit_complete(struct m_looper *looper)
{
    EACH_MESSAGE(message, looper)
        if (!message->finished && !message->blocked && ask_due(looper, message) &&
            !ask_held(looper, message))
            return false;
    return looper->quitting && ask_running(looper);
}

bool ask_vacant(struct m_looper *looper)
{
    EACH(handle, looper->handles)
        return false;
    EACH(group, looper->groups)
        if (!group->ended)
            return false;
    EACH_MEMO(memo, looper)
        return false;
    return looper->passing && !looper->quitting && !ask_paused(looper) && !ask_messages(looper);
}

unsigned ask_messages(struct m_looper *looper)
{
    unsigned count = 0;

    EACH_MESSAGE(message, looper)
        count++;
    return count;
}

/* Of every group, if @group is NULL. */
unsigned ask_leases(struct m_looper *looper, const struct m_group *group)
{
    unsigned count = 0;

    EACH(member, looper->handles)
        if (!group || member->group == group)
            count += (unsigned)member->leased;
    return count;
}

unsigned ask_live_copies(const struct m_message *message)
{
    unsigned count = 0;

    EACH(copy, message->copies)
        count += !copy->dead;
    return count;
}

bool ask_has_copies(const struct m_message *message)
{
    EACH(copy, message->copies)
        return true;
    return false;
}

bool ask_same_key(const struct m_message *a, const struct m_message *b)
{
    return a != b && a->post.key && a->post.key == b->post.key && a->topic == b->topic;
}

bool ask_same_repeat(const struct m_message *a, const struct m_message *b)
{
    return ask_same_key(a, b) && repeats(&a->post) && repeats(&b->post);
}

bool ask_withdrawable(const struct m_message *message)
{
    EACH(copy, message->copies)
        if (!copy->leased && !copy->dead)
            return true;
    return !message->out || message->is_will || message->is_value;
}

struct m_message *ask_message(struct m_looper *looper, uint64_t id)
{
    EACH_MESSAGE(message, looper)
        if (id && message->id == id)
            return message;
    return NULL;
}

struct m_message *ask_pending(struct m_looper *looper, const char *to, const char *key)
{
    EACH_MESSAGE(message, looper)
        if (key && message->pending && message->post.key == key &&
            strcmp(message->post.to, to) == 0)
            return message;
    return NULL;
}

struct m_message *ask_value(struct m_looper *looper, const char *to)
{
    EACH_MESSAGE(message, looper)
        if (message->is_value && strcmp(message->post.to, to) == 0)
            return message;
    return NULL;
}

struct m_message *ask_next_value(struct m_looper *looper, const struct m_handle *subscription)
{
    struct m_message *next = NULL;

    if (subscription->kind == HANDLE_SUBSCRIPTION)
        EACH_MESSAGE(value, looper)
            if (value->unsent & handle_bit(looper, subscription) && (!next || value->id < next->id))
                next = value;
    return next;
}

struct m_handle *ask_handle(struct m_looper *looper, enum handle_kind kind, uint64_t id)
{
    EACH(handle, looper->handles)
        if (handle->kind == kind && handle->id == id)
            return handle;
    return NULL;
}
