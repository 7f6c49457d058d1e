/* Where a message that is in a topic stands: its looper, its user, and its times. */
#pragma once
#include "core/routing/topic.h"

struct message *message_find(const struct looper *looper, uint64_t id);
/* Its `when`, on the wall clock and on the boot clock. */
int64_t message_when(const struct message *message);
int64_t message_boot_when(const struct message *message);
/* When a message that has fallen due expires, or NS_NEVER. */
int64_t message_expiry(const struct message *message);

static inline struct broker *message_broker(const struct message *message)
{
    return message->topic->looper->broker;
}

/* Cannot fail: the account was there when the message was made, and accounts stay. */
static inline struct account *message_account(const struct message *message)
{
    return account_obtain(&message_broker(message)->ledger, message->uid);
}

static inline void message_changed(const struct message *message, enum change change)
{
    if (message->flags & MESSAGE_DURABLE)
        message_broker(message)->host->message_changed(message_broker(message), message, change);
}
