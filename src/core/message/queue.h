/* Messages in the order of their ranks. Those that arrive in order, as most do, go through a ring
 * in O(1); the rest through a heap. Zeroes are an empty queue. A message is in one queue at most,
 * and its rank stays the same while it is. */
#pragma once
#include "core/message/ring.h"

struct queue_slot {
    int64_t time; /* of the message's rank, so that sifting seldom reads messages */
    struct message *message;
};

struct queue {
    struct ring ring;
    struct rank ring_last; /* nothing in the ring ranks after this */
    struct queue_slot *heap;
    uint32_t heap_count, heap_capacity;
};

/* Frees the memory of an empty queue. */
void queue_deinit(struct queue *queue);
/* Makes room for one message of @rank. The room stays until the next push. Returns 0 or -ENOMEM. */
int queue_reserve(struct queue *queue, struct rank rank);
void queue_push(struct queue *queue, struct message *message);
void queue_remove(struct queue *queue, struct message *message);

/* Calls @visit for the messages, but may leave out those behind one for which it returns false. */
void queue_visit(const struct queue *queue, bool (*visit)(struct message *message, void *context),
                 void *context);

static inline size_t queue_count(const struct queue *queue)
{
    return (size_t)queue->ring.count + queue->heap_count;
}

static ALWAYS_INLINE struct message *queue_first(const struct queue *queue)
{
    struct message *first = ring_first(&queue->ring);
    return queue->heap_count ? message_earlier(first, queue->heap[0].message) : first;
}
