#include "core/group/progress.h"

#include <assert.h>

int progress_obtain(struct message *message)
{
    if (message->progress)
        return 0;

    struct progress *progress = pool_alloc(&message_broker(message)->pool, sizeof(*progress));
    if (!progress)
        return -ENOMEM;
    *progress = (struct progress){ .outcome = OUTCOME_DROPPED };
    list_init(&progress->copies);
    list_init(&progress->waiters);
    message->progress = progress;
    progress_charge(message, sizeof(*progress));
    return 0;
}

void progress_free(struct message *message)
{
    struct progress *progress = message->progress;

    assert(list_is_empty(&progress->copies) && list_is_empty(&progress->waiters));
    progress_refund(message, progress->bytes);
    text_deinit(&progress->detail);
    text_deinit(&progress->body);
    pool_free(&message_broker(message)->pool, progress, sizeof(*progress));
    message->progress = NULL;
}

void progress_transfer(struct message *from, struct message *to)
{
    struct progress *progress = from->progress;

    account_refund(message_account(from), progress->bytes);
    account_charge(message_account(to), progress->bytes);
    text_deinit(&progress->body);
    LIST_FOR_EACH(waiter, &progress->waiters, struct waiter, by_message)
        waiter->message = to;
    from->progress = NULL;
    to->progress = progress;
}

void progress_charge(struct message *message, size_t bytes)
{
    message->progress->bytes += bytes;
    account_charge(message_account(message), bytes);
}

void progress_refund(struct message *message, size_t bytes)
{
    message->progress->bytes -= bytes;
    account_refund(message_account(message), bytes);
}

int progress_record(struct message *message, enum outcome outcome, struct span detail)
{
    static const uint8_t weights[OUTCOMES] = {
        [OUTCOME_DEAD] = 7,     [OUTCOME_ACKED] = 6,   [OUTCOME_DELIVERED] = 5,
        [OUTCOME_RETAINED] = 4, [OUTCOME_REMOVED] = 3, [OUTCOME_REPLACED] = 2,
        [OUTCOME_EXPIRED] = 1,  [OUTCOME_DROPPED] = 0,
    };
    struct progress *progress = message->progress;

    if (!progress || weights[outcome] < weights[progress->outcome] ||
        (outcome == progress->outcome && progress->detail.data))
        return 0;

    size_t old_size = progress->detail.size;
    if (!detail.data || list_is_empty(&progress->waiters))
        text_deinit(&progress->detail);
    else if (text_set(&progress->detail, detail) < 0)
        return -ENOMEM;
    if (old_size != progress->detail.size) {
        progress_refund(message, old_size);
        progress_charge(message, progress->detail.size);
    }
    progress->outcome = outcome;
    return 0;
}

void progress_announce(struct message *message, enum outcome outcome, struct span detail)
{
    LIST_FOR_EACH_SAFE(waiter, &message->progress->waiters, struct waiter, by_message) {
        client_notify(waiter->client, (struct notice){ .kind = NOTICE_DONE,
                                                       .id = message->id,
                                                       .outcome = outcome,
                                                       .text = detail });
        waiter_free(waiter);
    }
}

int waiter_add(struct message *message, struct client *client)
{
    if (progress_obtain(message) < 0)
        return -ENOMEM;
    LIST_FOR_EACH(waiter, &message->progress->waiters, struct waiter, by_message)
        if (waiter->client == client)
            return 0;

    struct waiter *waiter = malloc(sizeof(*waiter));
    if (!waiter)
        return -ENOMEM;
    waiter->client = client;
    waiter->message = message;
    list_append(&message->progress->waiters, &waiter->by_message);
    list_append(&client->waiters, &waiter->by_client);
    client->listening++;
    account_charge(client->account, sizeof(*waiter));
    return 0;
}

void waiter_free(struct waiter *waiter)
{
    account_refund(waiter->client->account, sizeof(*waiter));
    waiter->client->listening--;
    list_unlink(&waiter->by_message);
    list_unlink(&waiter->by_client);
    free(waiter);
}
