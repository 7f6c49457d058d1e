/* Messages in the order in which they were pushed, from which any can be removed. It changes its
 * size a few messages at a time, but passes a run of holes in one go, however long. Zeroes are an
 * empty ring. */
#pragma once
#include "core/message/message.h"

/* A message's `slot` is its position, which counts on past the capacity and wraps round. */
struct ring_array {
    uint32_t head, tail, capacity;
    struct message *slots[]; /* NULL where one was removed, but never at either end */
};

struct ring {
    /* One and the same, unless the earlier messages have yet to move from `front` to `back`. */
    struct ring_array *front, *back;
    uint32_t count;
};

/* Frees the memory of an empty ring. */
void ring_deinit(struct ring *ring);
/* Makes room for one message. The room stays until the next push. Returns 0 or -ENOMEM. */
int ring_reserve(struct ring *ring);
bool ring_has_room(const struct ring *ring);
void ring_push(struct ring *ring, struct message *message);
void ring_remove(struct ring *ring, const struct message *message);

/* Calls @visit for each message in turn, until it returns false. */
void ring_visit(const struct ring *ring, bool (*visit)(struct message *message, void *context),
                void *context);

static inline struct message **ring_slot(struct ring_array *array, uint32_t position)
{
    return &array->slots[position & (array->capacity - 1)];
}

static inline struct message *ring_first(const struct ring *ring)
{
    return ring->count ? *ring_slot(ring->front, ring->front->head) : NULL;
}
