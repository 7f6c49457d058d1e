#include "core/life/victim.h"

#include <errno.h>

#include "base/buffer.h"
#include "core/life/lifecycle.h"
#include "core/life/tally.h"
#include "core/routing/monitor.h"

#define STALE_ALLOWED 1024

/* Those of one user, or of all. An entry is a message's due_ns and id. */
struct victims {
    struct list by_looper;
    uint32_t uid;
    bool own_only;
    bool outdated;         /* it lacks some, and is to be made again */
    bool unblocked;        /* the `awaited` are to go back into the heap */
    struct buffer heap;    /* the oldest first */
    struct buffer awaited; /* taken out of it, as they block another */
};

static size_t count_of(const struct buffer *entries)
{
    return buffer_size(entries) / sizeof(struct rank);
}

static struct rank *ranks_of(const struct buffer *entries)
{
    return (void *)buffer_span(entries).data;
}

static bool append(struct victims *victims, struct buffer *entries, struct rank entry)
{
    buffer_append(entries, (struct span){ (const char *)&entry, sizeof(entry) });
    victims->outdated |= entries->failed;
    return !entries->failed;
}

/* Puts @entry in a heap that has @count so far, and room for one more. */
static void heap_put(struct rank *heap, size_t count, struct rank entry)
{
    for (; count && rank_before(entry, heap[(count - 1) / 2]); count = (count - 1) / 2)
        heap[count] = heap[(count - 1) / 2];
    heap[count] = entry;
}

/* Takes the first out of a heap that is left with @count. */
static struct rank heap_take(struct rank *heap, size_t count)
{
    const struct rank first = heap[0];
    size_t hole = 0;

    for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
        child += child + 1 < count && rank_before(heap[child + 1], heap[child]);
        heap[hole] = heap[child];
    }
    heap_put(heap, hole, heap[count]);
    return first;
}

static void push(struct victims *victims, struct rank entry)
{
    if (append(victims, &victims->heap, entry))
        heap_put(ranks_of(&victims->heap), count_of(&victims->heap) - 1, entry);
}

static void victims_free(struct victims *victims)
{
    list_unlink(&victims->by_looper);
    buffer_deinit(&victims->heap);
    buffer_deinit(&victims->awaited);
    free(victims);
}

void victims_forget(struct looper *looper)
{
    LIST_FOR_EACH_SAFE(victims, &looper->victims, struct victims, by_looper)
        victims_free(victims);
}

static void add(struct victims *victims, const struct message *message)
{
    victims->outdated |= count_of(&victims->heap) + count_of(&victims->awaited) >
                         2 * message_looper(message)->counts.messages + STALE_ALLOWED;
    if (!victims->outdated && (!victims->own_only || victims->uid == message->uid))
        push(victims, (struct rank){ message->due_ns, message->id });
}

NOINLINE void victims_add(const struct message *message)
{
    LIST_FOR_EACH(victims, &message_looper(message)->victims, struct victims, by_looper)
        add(victims, message);
}

void victims_unblock(struct looper *looper)
{
    LIST_FOR_EACH(victims, &looper->victims, struct victims, by_looper)
        victims->unblocked = true;
}

static struct victims *victims_make(const struct eviction *eviction)
{
    struct looper *looper = eviction->looper;
    struct victims *victims = malloc(sizeof(*victims));

    if (!victims)
        return NULL;
    *victims = (struct victims){ .uid = eviction->uid, .own_only = eviction->own_only };
    list_append(&looper->victims, &victims->by_looper);
    for (const struct message *message = NULL; (message = topics_next_message(looper, message));)
        if (message_fell_due(message))
            add(victims, message);
    looper->broker->work += looper->counts.messages;
    return victims;
}

/* Returns NULL if there is no memory. */
static struct victims *victims_obtain(const struct eviction *eviction)
{
    struct victims *found = NULL;

    LIST_FOR_EACH_SAFE(victims, &eviction->looper->victims, struct victims, by_looper) {
        if (victims->outdated)
            victims_free(victims);
        else if (victims->own_only == eviction->own_only &&
                 (!victims->own_only || victims->uid == eviction->uid))
            found = victims;
    }
    if (found && found->unblocked) {
        for (size_t i = 0; i < count_of(&found->awaited); i++)
            push(found, ranks_of(&found->awaited)[i]);
        buffer_deinit(&found->awaited);
        found->unblocked = false;
    }
    found = found ? found : victims_make(eviction);
    return found && !found->outdated ? found : NULL;
}

/* NULL if @entry is stale, or its message may not be dropped until it is noted again. Dropping a
 * pending repeat would only make the next. */
static struct message *message_of(const struct eviction *eviction, struct rank entry)
{
    struct message *message = message_find(eviction->looper, entry.seq);

    if (!message || !message_fell_due(message) || message->due_ns != entry.time ||
        message->state & MESSAGE_VALUE || (eviction->own_only && message->uid != eviction->uid) ||
        (message_repeats(message) && message->state & MESSAGE_PENDING))
        return NULL;
    for (const struct copy *copy = NULL; (copy = copy_next(message, copy));)
        if (copy->state == COPY_LEASED)
            return NULL;
    return message;
}

static bool is_spared(const struct eviction *eviction, const struct message *message)
{
    return message == eviction->spared ||
           (eviction->spared_tag.size && span_equal(message_tag(message), eviction->spared_tag));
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

/* Goes as far down the heap as is needed, and returns whether that was enough. What it keeps
 * gathers in the room that the heap gives up, until it is put back; drop() notes nothing. */
static bool walk(struct eviction *eviction, bool dropping)
{
    struct victims *victims = eviction->victims;
    struct rank *heap = ranks_of(&victims->heap), last = RANK_LAST;
    const size_t end = count_of(&victims->heap);
    size_t count = end, kept = 0;
    uint64_t messages = 0, bytes = 0;

    eviction->own_bytes = 0;
    while ((messages < eviction->messages || bytes < eviction->bytes) && count) {
        const struct rank entry = heap_take(heap, --count);
        const bool repeated = entry.seq == last.seq && entry.time == last.time;
        struct message *message = repeated ? NULL : message_of(eviction, entry);

        last = entry;
        if (message && tally_is_awaited(message))
            append(victims, &victims->awaited, entry);
        else if (message)
            heap[end - ++kept] = entry;
        if (!message || tally_is_awaited(message) || is_spared(eviction, message))
            continue;
        messages++;
        bytes += message_bytes(message);
        eviction->own_bytes += message->uid == eviction->uid ? message_bytes(message) : 0;
        if (dropping) {
            kept--;
            drop(message);
        }
    }
    eviction->looper->broker->work += end - count;
    for (; kept; kept--)
        heap_put(heap, count++, heap[end - kept]);
    buffer_truncate(&victims->heap, count * sizeof(*heap));
    return messages >= eviction->messages && bytes >= eviction->bytes;
}

int eviction_plan(struct eviction *eviction)
{
    if (eviction->bytes > eviction->looper->counts.bytes)
        return -ENOBUFS;
    if (!(eviction->victims = victims_obtain(eviction)))
        return -ENOMEM;
    return walk(eviction, false) ? 0 : -ENOBUFS;
}

bool eviction_run(struct eviction *eviction)
{
    const uint64_t durable = eviction->looper->counts.durable;

    walk(eviction, true);
    return eviction->looper->counts.durable != durable;
}
