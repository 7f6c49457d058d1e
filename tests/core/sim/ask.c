#include "core/sim/model.h"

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
    return message->when_ns - (message->flags & MESSAGE_AT ? looper->model->wall_offset_ns : 0);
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
    return ask_due(looper, message) && !(message->flags & MESSAGE_ASYNC) &&
           has_barrier_before(looper, message->rank);
}

bool ask_turn_has_come(const struct m_looper *looper, const struct m_message *message)
{
    return !message->out && ask_running(looper) && ask_due(looper, message) &&
           !ask_held(looper, message);
}

bool ask_has_taker(const struct m_looper *looper, const struct m_message *message, enum room room)
{
    EACH(group, looper->groups)
        if (!group->ended && ask_matches(group->pattern, message->to))
            return true;
    EACH(handle, looper->handles)
        if (handle->kind == HANDLE_SUBSCRIPTION && handle->client->room >= room &&
            ask_matches(handle->pattern, message->to))
            return true;
    return false;
}

static bool is_ready(const struct m_looper *looper, const struct m_copy *copy)
{
    return !copy->leased && !copy->dead && copy->until_ns <= looper->model->now_ns;
}

bool ask_may_lease(struct m_looper *looper, const struct m_copy *copy,
                   const struct m_handle *member)
{
    const int64_t cap = looper->settings.max_in_flight;

    return member->group == copy->group && is_ready(looper, copy) && ask_running(looper) &&
           !member->retired && member->leased < member->window &&
           member->client->room == ROOM_READY && (!cap || ask_leases(looper, copy->group) < cap);
}

/* Whether a group that matches @message has a copy of any other. */
bool ask_group_holds(struct m_looper *looper, const struct m_message *message)
{
    EACH_MESSAGE(other, looper)
        EACH(copy, other->copies)
            if (!copy->group->ended && ask_matches(copy->group->pattern, message->to))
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

static bool could_go_out(struct m_looper *looper, const struct m_message *message, bool has_room)
{
    EACH(copy, message->copies)
        EACH(member, looper->handles)
            if (ask_may_lease(looper, copy, member))
                return true;
    return has_room && ask_turn_has_come(looper, message) &&
           ask_has_taker(looper, message, ROOM_READY);
}

struct rank ask_next_out(struct m_looper *looper)
{
    const bool has_room = !ask_may_lack_room(looper);
    struct rank first = RANK_LAST;

    EACH_MESSAGE(message, looper)
        if (rank_before(message->rank, first) && could_go_out(looper, message, has_room))
            first = message->rank;
    return first;
}

int64_t ask_deadline(struct m_looper *looper)
{
    int64_t first_ns = NS_NEVER;

    EACH_MESSAGE(message, looper) {
        first_ns = MIN(first_ns, message->expiry_ns);
        if (!ask_due(looper, message))
            first_ns = MIN(first_ns, ask_when(looper, message));
        EACH(copy, message->copies)
            if (!copy->dead && !is_ready(looper, copy))
                first_ns = MIN(first_ns, copy->until_ns);
    }
    EACH(handle, looper->handles) {
        if (handle->kind == HANDLE_BARRIER)
            first_ns = MIN(first_ns, handle->until_ns);
        if (handle->firing)
            first_ns = MIN(first_ns, looper->model->now_ns);
    }
    return first_ns;
}

bool ask_idle(struct m_looper *looper)
{
    EACH_MESSAGE(message, looper) {
        if (!message->out && ask_due(looper, message))
            return false;
        EACH(copy, message->copies)
            if (copy->leased || is_ready(looper, copy))
                return false;
    }
    return !has_barrier_before(looper, RANK_LAST);
}

bool ask_reached(struct m_looper *looper, const struct m_handle *barrier)
{
    EACH_MESSAGE(message, looper)
        if (!message->finished && rank_before(ask_order(looper, message), barrier->rank))
            return false;
    return !has_barrier_before(looper, barrier->rank);
}

bool ask_lingers(struct m_looper *looper, const struct m_handle *barrier)
{
    EACH_MESSAGE(message, looper)
        if (ask_held(looper, message) &&
            message->rank.time + MODEL_WARNING_NS <= looper->model->now_ns)
            return !has_barrier_before(looper, barrier->rank);
    return false;
}

bool ask_quit_complete(struct m_looper *looper)
{
    EACH_MESSAGE(message, looper)
        if (!message->finished && !ask_held(looper, message))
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

bool ask_same_repeat(const struct m_message *a, const struct m_message *b)
{
    return a != b && a->every_ns && b->every_ns && a->key == b->key && strcmp(a->to, b->to) == 0;
}

bool ask_withdrawable(const struct m_message *message)
{
    EACH(copy, message->copies)
        if (!copy->leased && !copy->dead)
            return true;
    return !message->out;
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
        if (key && message->pending && message->key == key && strcmp(message->to, to) == 0)
            return message;
    return NULL;
}

struct m_handle *ask_handle(struct m_looper *looper, enum handle_kind kind, uint64_t id)
{
    EACH(handle, looper->handles)
        if (handle->kind == kind && handle->id == id)
            return handle;
    return NULL;
}
