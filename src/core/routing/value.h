/* Retained values: the one message that each address keeps for whoever comes later. */
#pragma once
#include "core/routing/topic.h"

/* Makes @message, which is in no queue, the value of its topic, which has none. */
void value_add(struct message *message);
void value_remove(struct message *message);

/* These go by id through the values above @id that @pattern may match, and return NULL at the end.
 * value_matches() says whether it does. */
struct message *value_first(struct looper *looper, struct span pattern, uint64_t id);
struct message *value_next(const struct message *value, struct span pattern);

static inline bool value_matches(const struct message *value, struct span pattern)
{
    return pattern_matches(pattern, topic_address(value->topic));
}

/* How many values its looper had made before it. */
static inline uint64_t value_number(const struct message *value)
{
    return message_links(value)->value.rank.seq;
}
