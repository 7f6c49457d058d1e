#include "core/message/queue.h"

#include <assert.h>
#include <errno.h>

#include "base/pool.h"

/* Four slots fill a cache line, and halve the depth of a binary heap. */
#define ARITY 4
#define CAPACITY_MIN 4
#define CAPACITY_MAX (UINT32_C(1) << 29)
/* Arrays up to this size are not worth shrinking. */
#define CAPACITY_KEPT 64

static bool ring_takes(const struct queue *queue, struct rank rank)
{
    return queue->ring.count == 0 || rank_before(queue->ring_last, rank);
}

static int heap_resize(struct queue *queue, uint32_t capacity)
{
    struct queue_slot *heap =
        capacity <= CAPACITY_MAX ? pool_resize_array(queue->heap, capacity, sizeof(*heap)) : NULL;

    if (!heap)
        return -ENOMEM;
    queue->heap = heap;
    queue->heap_capacity = capacity;
    return 0;
}

static bool slot_before(struct queue_slot a, struct queue_slot b)
{
    if (a.time != b.time)
        return a.time < b.time;
    return message_rank(a.message).seq < message_rank(b.message).seq;
}

static void heap_set(struct queue *queue, uint32_t index, struct queue_slot slot)
{
    queue->heap[index] = slot;
    slot.message->slot = index;
}

/* Fills the hole at @index with @slot, moving it up or down to where it belongs. */
static NOINLINE void heap_place(struct queue *queue, uint32_t index, struct queue_slot slot)
{
    const struct queue_slot *heap = queue->heap;
    const uint32_t start = index;

    for (; index && slot_before(slot, heap[(index - 1) / ARITY]); index = (index - 1) / ARITY)
        heap_set(queue, index, heap[(index - 1) / ARITY]);

    for (uint32_t first; index >= start && (first = index * ARITY + 1) < queue->heap_count;) {
        uint32_t least = first;
        for (uint32_t child = first + 1; child < MIN(first + ARITY, queue->heap_count); child++)
            if (slot_before(heap[child], heap[least]))
                least = child;
        if (!slot_before(heap[least], slot))
            break;
        heap_set(queue, index, heap[least]);
        index = least;
    }
    heap_set(queue, index, slot);
}

static void heap_remove(struct queue *queue, uint32_t index)
{
    if (index != --queue->heap_count)
        heap_place(queue, index, queue->heap[queue->heap_count]);
    if (queue->heap_capacity > CAPACITY_KEPT && queue->heap_count < queue->heap_capacity / 4)
        heap_resize(queue, queue->heap_capacity / 2);
}

void queue_deinit(struct queue *queue)
{
    assert(queue_count(queue) == 0);
    ring_deinit(&queue->ring);
    free(queue->heap);
    *queue = (struct queue){ 0 };
}

int queue_reserve(struct queue *queue, struct rank rank)
{
    if (ring_takes(queue, rank))
        return ring_reserve(&queue->ring);
    if (queue->heap_count < queue->heap_capacity)
        return 0;
    return heap_resize(queue, MAX(queue->heap_capacity * 2, CAPACITY_MIN));
}

void queue_push(struct queue *queue, struct message *message)
{
    struct rank rank = message_rank(message);

    if (ring_takes(queue, rank) && ring_has_room(&queue->ring)) {
        message->state &= (uint8_t)~MESSAGE_IN_HEAP;
        ring_push(&queue->ring, message);
        queue->ring_last = rank;
    } else {
        assert(queue->heap_count < queue->heap_capacity);
        message->state |= MESSAGE_IN_HEAP;
        heap_place(queue, queue->heap_count++, (struct queue_slot){ rank.time, message });
    }
}

void queue_remove(struct queue *queue, struct message *message)
{
    if (message->state & MESSAGE_IN_HEAP)
        heap_remove(queue, message->slot);
    else
        ring_remove(&queue->ring, message);
}

static void heap_visit(const struct queue *queue, uint32_t index,
                       bool (*visit)(struct message *message, void *context), void *context)
{
    if (index < queue->heap_count && visit(queue->heap[index].message, context))
        for (uint32_t child = 1; child <= ARITY; child++)
            heap_visit(queue, index * ARITY + child, visit, context);
}

void queue_visit(const struct queue *queue, bool (*visit)(struct message *message, void *context),
                 void *context)
{
    ring_visit(&queue->ring, visit, context);
    heap_visit(queue, 0, visit, context);
}
