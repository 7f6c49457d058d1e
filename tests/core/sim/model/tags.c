#include "core/sim/model/model.h"

static bool blocks(const struct m_message *message, const char *tag)
{
    return tag && message->post.tag == tag && !repeats(&message->post) && !message->is_will &&
           (!message->finished || ask_has_copies(message));
}

struct m_blockers tags_count_blockers(struct m_looper *looper, const struct m_message *message)
{
    struct m_blockers blockers = { 0 };

    if (message->post.after_tag)
        EACH_MESSAGE(other, looper)
            if (blocks(other, message->post.after_tag))
                ++*(other->finished ? &blockers.dead : &blockers.unfinished);
    return blockers;
}

bool tags_hold_back(struct m_looper *looper, const struct m_message *message)
{
    if (message->post.after_tag)
        EACH_MESSAGE(other, looper)
            if (blocks(other, message->post.after_tag))
                return true;
    return false;
}

bool tags_is_awaited(struct m_looper *looper, const struct m_message *message)
{
    EACH_MESSAGE(other, looper)
        if (other->blocked && !other->doomed && blocks(message, other->post.after_tag))
            return true;
    return false;
}

void tags_doom_followers(struct m_looper *looper, const struct m_message *message)
{
    EACH_MESSAGE(other, looper)
        other->doomed |= other->blocked && blocks(message, other->post.after_tag);
}
