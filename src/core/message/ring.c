#include "core/message/ring.h"

#include <assert.h>
#include <errno.h>

#define CAPACITY_MIN 4
#define CAPACITY_MAX (UINT32_C(1) << 29)
/* Arrays up to this size are not worth shrinking. */
#define CAPACITY_KEPT 64
/* Of each push or removal. Two would do to empty the old array before the new one is full. */
#define MOVES 8
/* Close to the end, so that wrapping round is no rare event. */
#define FIRST_POSITION (UINT32_MAX - 255)

static uint32_t length_of(const struct ring_array *array)
{
    return array->tail - array->head;
}

static void take_out(struct ring_array *array, uint32_t position)
{
    *ring_slot(array, position) = NULL;
    if (position == array->head)
        while (++array->head != array->tail && !*ring_slot(array, array->head))
            ;
    else
        while (!*ring_slot(array, array->tail - 1))
            array->tail--;
}

/* From the end of the old array to the start of the new, so their positions never overlap. A
 * message is only written to if a hole behind it has closed. */
static NOINLINE void move_some(struct ring *ring)
{
    struct ring_array *from = ring->front, *to = ring->back;

    for (unsigned moved = 0; moved < MOVES && length_of(from); moved++) {
        const uint32_t position = from->tail - 1;
        struct message *message = *ring_slot(from, position);

        assert(message);
        take_out(from, position);
        *ring_slot(to, --to->head) = message;
        if (to->head != position)
            message->slot = to->head;
    }
    if (length_of(from) == 0) {
        free(from);
        ring->front = to;
    }
}

/* Starts the move to an array that will be at most half full. */
static NOINLINE int resize(struct ring *ring)
{
    uint32_t capacity = CAPACITY_MIN;

    assert(ring->front == ring->back);
    while (capacity < ring->count * 2)
        capacity *= 2;
    struct ring_array *array =
        capacity <= CAPACITY_MAX ? malloc(sizeof(*array) + capacity * sizeof(*array->slots)) : NULL;
    if (!array)
        return -ENOMEM;

    array->head = array->tail = ring->back ? ring->back->tail : FIRST_POSITION;
    array->capacity = capacity;
    ring->back = array;
    if (ring->front)
        move_some(ring);
    else
        ring->front = array;
    return 0;
}

void ring_deinit(struct ring *ring)
{
    assert(ring->count == 0 && ring->front == ring->back);
    free(ring->back);
    *ring = (struct ring){ 0 };
}

bool ring_has_room(const struct ring *ring)
{
    return ring->back && length_of(ring->back) < ring->back->capacity;
}

int ring_reserve(struct ring *ring)
{
    return ring_has_room(ring) ? 0 : resize(ring);
}

void ring_push(struct ring *ring, struct message *message)
{
    message->slot = ring->back->tail++;
    *ring_slot(ring->back, message->slot) = message;
    ring->count++;
    if (ring->front != ring->back)
        move_some(ring);
}

void ring_remove(struct ring *ring, const struct message *message)
{
    struct ring_array *front = ring->front;

    take_out(message->slot - front->head < length_of(front) ? front : ring->back, message->slot);
    ring->count--;
    if (front != ring->back)
        move_some(ring);
    else if (front->capacity > CAPACITY_KEPT && ring->count < front->capacity / 16)
        resize(ring);
}

static bool visit_array(struct ring_array *array,
                        bool (*visit)(struct message *message, void *context), void *context)
{
    for (uint32_t position = array->head; position != array->tail; position++) {
        struct message *message = *ring_slot(array, position);
        if (message && !visit(message, context))
            return false;
    }
    return true;
}

void ring_visit(const struct ring *ring, bool (*visit)(struct message *message, void *context),
                void *context)
{
    if (ring->count && visit_array(ring->front, visit, context) && ring->back != ring->front)
        visit_array(ring->back, visit, context);
}
