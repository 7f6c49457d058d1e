/* The queue against a sorted list, as Android keeps it. */
#include "base/expect.h"
#include "base/pool.h"
#include "core/message/queue.h"
#include "support/random.h"

#define LIST_MAX 600
#define STEPS 6000

struct trial {
    uint64_t seed, random, next_id;
    struct queue queue;
    struct pool pool;
    struct listed {
        int64_t time; /* 0 for `front` */
        struct message *message;
    } list[LIST_MAX];
    size_t count;
    int64_t now;
    unsigned disorder; /* of 8 messages, so many are not simply due now */
};

static void push(struct trial *trial)
{
    const bool odd = random_below(&trial->random, 8) < trial->disorder;
    const bool front = odd && random_below(&trial->random, 8) == 0;
    struct draft draft = { .id = ++trial->next_id, .flags = front ? MESSAGE_FRONT : 0 };
    size_t at = 0;

    trial->now += random_below(&trial->random, 2);
    draft.due_ns = trial->now + (odd ? (int)random_below(&trial->random, 100) - 50 : 0);
    struct message *message = message_alloc(&trial->pool, &draft);
    EXPECT(message && queue_reserve(&trial->queue, message_rank(message)) == 0, "no memory");
    queue_push(&trial->queue, message);

    while (!front && at < trial->count && trial->list[at].time <= draft.due_ns)
        at++;
    memmove(trial->list + at + 1, trial->list + at, (trial->count++ - at) * sizeof(*trial->list));
    trial->list[at] = (struct listed){ front ? 0 : draft.due_ns, message };
}

static void take(struct trial *trial, size_t at)
{
    queue_remove(&trial->queue, trial->list[at].message);
    message_dealloc(&trial->pool, trial->list[at].message);
    memmove(trial->list + at, trial->list + at + 1, (--trial->count - at) * sizeof(*trial->list));
}

struct visit {
    struct rank last;
    size_t count;
};

static bool count_up_to(struct message *message, void *context)
{
    struct visit *visit = context;
    bool wanted = !rank_before(visit->last, message_rank(message));

    visit->count += wanted;
    return wanted;
}

static void compare(struct trial *trial)
{
    const unsigned long seed = (unsigned long)trial->seed;

    EXPECT(queue_count(&trial->queue) == trial->count, "seed %lu", seed);
    EXPECT(queue_first(&trial->queue) == (trial->count ? trial->list[0].message : NULL), "seed %lu",
           seed);
    if (trial->count == 0 || random_below(&trial->random, 16))
        return;
    size_t at = random_below(&trial->random, (unsigned)trial->count);
    struct visit visit = { .last = message_rank(trial->list[at].message) };
    queue_visit(&trial->queue, count_up_to, &visit);
    EXPECT(visit.count == at + 1, "seed %lu", seed);
}

static void run_trial(uint64_t seed)
{
    struct trial trial = { .seed = seed, .random = seed, .now = 1000, .disorder = seed % 9 };

    for (unsigned step = 0; step < STEPS || trial.count; step++) {
        const unsigned pushes = step >= STEPS ? 0 : step / 1000 % 2 ? 2 : 6;
        if (random_below(&trial.random, 8) < pushes && trial.count < ARRAY_LEN(trial.list))
            push(&trial);
        else if (trial.count)
            take(&trial, random_below(&trial.random, step % 2 ? 1 : (unsigned)trial.count));
        compare(&trial);
    }
    ck_assert_uint_le(trial.queue.ring.back->capacity + trial.queue.heap_capacity, 128);
    queue_deinit(&trial.queue);
    pool_deinit(&trial.pool);
}

START_TEST(it_keeps_the_order_of_a_sorted_list_and_shrinks_again)
{
    for (uint64_t seed = 0; seed < 45; seed++)
        run_trial(seed);
}
END_TEST

/* How many messages have come into the newest array since the last call. */
static uint32_t arrivals(const struct ring *ring)
{
    static const struct ring_array *array;
    static uint32_t head;

    if (!ring->back)
        ck_abort_msg("the ring has no array");
    const uint32_t from = ring->back == array ? head : ring->back->tail;

    array = ring->back;
    head = array->head;
    return (int32_t)(from - head) > 0 ? from - head : 0;
}

START_TEST(no_call_moves_a_whole_ring)
{
    static struct message messages[100000];
    const size_t count = ARRAY_LEN(messages), kept = 100;
    struct ring ring = { 0 };

    for (size_t i = 0; i < count; i++) {
        EXPECT(ring_reserve(&ring) == 0 && arrivals(&ring) <= 8, "room for %zu", i);
        ring_push(&ring, &messages[i]);
        EXPECT(arrivals(&ring) <= 8, "push %zu", i);
    }
    /* The holes are spread evenly, so that shrinking has to close them. */
    for (size_t offset = 1; offset < count / kept; offset++)
        for (size_t i = offset; i < count; i += count / kept) {
            ring_remove(&ring, &messages[i]);
            EXPECT(arrivals(&ring) <= 8, "removal %zu", i);
        }
    ck_assert_uint_le(ring.front->capacity, 16 * kept);
    for (size_t i = 0; i < count; i += count / kept) {
        ck_assert_ptr_eq(ring_first(&ring), &messages[i]);
        ring_remove(&ring, &messages[i]);
    }
    ring_deinit(&ring);
}
END_TEST

START_TEST(messages_can_be_removed_where_the_two_arrays_meet)
{
    static struct message messages[129];
    struct ring ring = { 0 };

    for (size_t i = 0; i < ARRAY_LEN(messages); i++) {
        ck_assert_int_eq(ring_reserve(&ring), 0);
        ring_push(&ring, &messages[i]);
    }
    ck_assert(ring.front != ring.back && ring.front->tail == ring.back->head);
    const struct message *after = *ring_slot(ring.back, ring.back->head);
    ring_remove(&ring, after);
    const struct message *before = *ring_slot(ring.front, ring.front->tail - 1);
    ring_remove(&ring, before);

    for (size_t i = 0; i < ARRAY_LEN(messages); i++) {
        if (&messages[i] == before || &messages[i] == after)
            continue;
        ck_assert_ptr_eq(ring_first(&ring), &messages[i]);
        ring_remove(&ring, &messages[i]);
    }
    ring_deinit(&ring);
}
END_TEST

TEST_SUITE("queue", it_keeps_the_order_of_a_sorted_list_and_shrinks_again,
           no_call_moves_a_whole_ring, messages_can_be_removed_where_the_two_arrays_meet)
