#include "core/life/victim.h"

#include <errno.h>

#include "core/life/lifecycle.h"
#include "core/life/tally.h"
#include "core/routing/monitor.h"

#define STALE_ALLOWED 1024

static size_t entry_count(const struct victims *victims)
{
    return buffer_size(&victims->entries) / sizeof(struct victim);
}

static struct victim *entries_of(const struct victims *victims)
{
    return (void *)buffer_span(&victims->entries).data;
}

static void victims_free(struct victims *victims)
{
    list_unlink(&victims->by_looper);
    buffer_deinit(&victims->entries);
    free(victims);
}

void victims_forget(struct looper *looper)
{
    LIST_FOR_EACH_SAFE(victims, &looper->victims, struct victims, by_looper)
        victims_free(victims);
}

static void add(struct victims *victims, const struct message *message)
{
    const struct victim victim = { message->due_ns, message->id };

    if (!victims->own_only || victims->uid == message->uid)
        buffer_append(&victims->entries, (struct span){ (const char *)&victim, sizeof(victim) });
}

NOINLINE void victims_note(const struct message *message)
{
    struct looper *looper = message_looper(message);

    LIST_FOR_EACH_SAFE(victims, &looper->victims, struct victims, by_looper) {
        add(victims, message);
        if (victims->entries.failed ||
            entry_count(victims) > 2 * looper->counts.messages + STALE_ALLOWED)
            victims_free(victims);
    }
}

static int compare_ages(const void *left, const void *right)
{
    const struct victim *a = left, *b = right;
    return rank_before((struct rank){ a->due_ns, a->id }, (struct rank){ b->due_ns, b->id }) ? -1
                                                                                             : 1;
}

static struct victims *victims_obtain(const struct eviction *eviction)
{
    struct looper *looper = eviction->looper;

    LIST_FOR_EACH(victims, &looper->victims, struct victims, by_looper)
        if (victims->own_only == eviction->own_only &&
            (!victims->own_only || victims->uid == eviction->uid))
            return victims;

    struct victims *victims = malloc(sizeof(*victims));
    if (!victims)
        return NULL;
    *victims = (struct victims){ .uid = eviction->uid, .own_only = eviction->own_only };
    list_append(&looper->victims, &victims->by_looper);
    for (const struct message *message = NULL; (message = topics_next_message(looper, message));)
        if (message_fell_due(message))
            add(victims, message);
    looper->broker->work += looper->counts.messages;
    if (victims->entries.failed) {
        victims_free(victims);
        return NULL;
    }
    qsort(entries_of(victims), entry_count(victims), sizeof(struct victim), compare_ages);
    return victims;
}

/* NULL if the entry is stale. A value is noted again if it ends while it has copies. */
static struct message *message_of(const struct looper *looper, const struct victim *victim)
{
    struct message *message = message_find(looper, victim->id);

    return message && message_fell_due(message) && message->due_ns == victim->due_ns &&
                   !(message->state & MESSAGE_VALUE)
               ? message
               : NULL;
}

/* Dropping a pending repeat would only make the next. */
static bool may_drop(const struct eviction *eviction, const struct message *message)
{
    if (message == eviction->spared || (eviction->own_only && message->uid != eviction->uid) ||
        (message_repeats(message) && message->state & MESSAGE_PENDING) ||
        tally_is_awaited(message) ||
        (eviction->spared_tag.size && span_equal(message_tag(message), eviction->spared_tag)))
        return false;
    for (const struct copy *copy = NULL; (copy = copy_next(message, copy));)
        if (copy->state == COPY_LEASED)
            return false;
    return true;
}

static void drop(struct message *message)
{
    if (message->place != PLACE_OUT) {
        message_withdraw(message, OUTCOME_DROPPED);
        return;
    }
    MONITOR_TRACE(message_looper(message), .kind = TRACE_REMOVE, .message = message,
                  .outcome = OUTCOME_DROPPED);
    message_free_copies(message);
    message_review(message, OUTCOME_DROPPED);
}

/* Goes as far down the list as is needed, and leaves out of it what it finds stale there. Returns
 * whether that was enough. */
static bool walk(struct eviction *eviction, struct victims *victims, bool dropping)
{
    struct victim *entries = entries_of(victims);
    uint64_t messages = 0, bytes = 0;
    size_t seen = 0, kept = 0;

    eviction->own_bytes = 0;
    for (;
         (messages < eviction->messages || bytes < eviction->bytes) && seen < entry_count(victims);
         seen++) {
        struct message *message = message_of(eviction->looper, &entries[seen]);
        if (!message || message->flags & MESSAGE_SEEN) /* one may be noted more than once */
            continue;
        message->flags |= dropping ? 0 : MESSAGE_SEEN;
        entries[kept++] = entries[seen];
        if (!may_drop(eviction, message))
            continue;
        messages++;
        bytes += message_bytes(message);
        eviction->own_bytes += message->uid == eviction->uid ? message_bytes(message) : 0;
        if (dropping)
            drop(message);
    }
    for (size_t i = 0; !dropping && i < kept; i++)
        message_find(eviction->looper, entries[i].id)->flags &= (uint16_t)~MESSAGE_SEEN;
    eviction->looper->broker->work += seen;
    if (kept < seen) {
        memmove(entries + seen - kept, entries, kept * sizeof(*entries));
        buffer_consume(&victims->entries, (seen - kept) * sizeof(*entries));
    }
    return messages >= eviction->messages && bytes >= eviction->bytes;
}

int eviction_plan(struct eviction *eviction)
{
    if (eviction->bytes > eviction->looper->counts.bytes)
        return -ENOBUFS;
    struct victims *victims = victims_obtain(eviction);
    if (!victims)
        return -ENOMEM;
    return walk(eviction, victims, false) ? 0 : -ENOBUFS;
}

void eviction_run(struct eviction *eviction)
{
    if (eviction->messages || eviction->bytes)
        walk(eviction, victims_obtain(eviction), true);
}
