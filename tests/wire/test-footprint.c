/* The resident size stays within twice max_memory, whatever bursts leave behind. */
#include "support/random.h"
#include "wire/wire.h"

#define MAX_MEMORY (12 * MIB)
#define LIMITS "[daemon]\nmax_memory = 12M\nmax_memory_per_user = 12M\n"
#define BATCH_BYTES (64 * KIB)
#define NEEDS_PLAIN() NEEDS(!SANITIZED, "a build without a sanitizer")

enum kind {
    PLAIN,
    KEYED,
    COPIED,
    OWN_TOPIC
};

struct trial {
    enum kind kind;
    unsigned percent_left;
    struct peer *peer;
    long long idle;
    uint64_t seed;
    unsigned posts;
};

/* The kernel keeps the most that it ever was, so no moment is missed. */
static long long peak(const struct peer *peer)
{
    const char *status =
        scratch_read(scratch_printf("/proc/%d/status", peer->daemon->process->pid));
    return strtoll(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL, 10) * (long long)KIB;
}

static struct trial begin(enum kind kind, unsigned percent_left)
{
    struct peer *peer =
        start_with(kind == COPIED ? LIMITS "[group q/** a]\n[group q/** b]\n" : LIMITS);

    SYNC(peer);
    return (struct trial){ kind, percent_left, peer, .idle = peak(peer), .seed = 1 };
}

static void add_post(struct trial *trial, struct buffer *batch, const char *body)
{
    const bool stays = random_below(&trial->seed, 100) < trial->percent_left;
    const unsigned number = ++trial->posts;

    buffer_printf(batch, "{\"op\":\"post\",\"quiet\":true,\"to\":\"q/%s/%u\",\"body\":\"%s\"",
                  stays ? "stays" : "goes", trial->kind == OWN_TOPIC ? number : 0, body);
    if (trial->kind == KEYED)
        buffer_printf(batch, ",\"key\":\"%u\"", number);
    buffer_append(batch, SPAN("}\n"));
}

/* Posts until one is refused, and returns that refusal. */
static const char *fill(struct trial *trial, size_t body_size)
{
    const char *body = scratch_repeat("x", body_size), *refusal = NULL;

    while (!refusal) {
        CLEANUP(buffer_deinit) struct buffer batch = { 0 };
        while (buffer_size(&batch) < BATCH_BYTES)
            add_post(trial, &batch, body);
        peer_write(trial->peer, buffer_span(&batch));
        peer_send(trial->peer, "{'op':'sync'}");
        for (const char *line; !strstr(line = peer_line(trial->peer), "\"ok\":true");)
            refusal = refusal ? refusal : scratch_printf("%s", line);
    }
    ck_assert_msg(strstr(refusal, "max_memory"), "%s", refusal);
    return refusal;
}

static void thin_out(struct trial *trial)
{
    ck_assert_int_gt(INT_OF(DO(trial->peer, "remove", "'to':'q/goes/*','all':true"), "removed"), 0);
}

static void assert_bounded(const struct trial *trial)
{
    const long long most = peak(trial->peer) - trial->idle;
    ck_assert_msg(most <= (long long)(2 * MAX_MEMORY), "kind %d with %u%% left took %lld KiB",
                  trial->kind, trial->percent_left, most / (long long)KIB);
}

START_TEST(what_bursts_leave_behind_stays_within_twice_max_memory)
{
    static const struct {
        enum kind kind;
        unsigned percent_left;
        size_t sizes[6];
    } rows[] = {
        { PLAIN, 1, { 50, 200, 400, 800, 3000, 30000 } },
        { KEYED, 5, { 20, 300, 700, 1100, 5000, 60000 } },
        { COPIED, 10, { 9000, 1100, 900, 400, 20, 20000 } },
        { OWN_TOPIC, 10, { 1100, 20, 600, 5000, 20, 60000 } },
    };

    NEEDS_PLAIN();
    for (size_t row = 0; row < ARRAY_LEN(rows); row++) {
        struct trial trial = begin(rows[row].kind, rows[row].percent_left);
        for (size_t i = 0; i < ARRAY_LEN(rows[row].sizes); i++) {
            fill(&trial, rows[row].sizes[i]);
            thin_out(&trial);
        }
        assert_bounded(&trial);
        daemon_stop((struct daemon *)trial.peer->daemon);
    }
}
END_TEST

START_TEST(small_messages_of_any_size_can_use_all_of_max_memory)
{
    NEEDS_PLAIN();
    struct trial trial = begin(PLAIN, 5);
    for (size_t size = 100; size < 900; size += 100) {
        const char *refusal = fill(&trial, size);
        ck_assert_msg(!strstr(refusal, "resident"), "at size %zu: %s", size, refusal);
        thin_out(&trial);
    }
    assert_bounded(&trial);
}
END_TEST

START_TEST(posts_are_refused_while_gaps_take_the_room)
{
    const size_t sizes[] = { 300, 1100, 30000 };
    const char *refusal = NULL;

    NEEDS_PLAIN();
    struct trial trial = begin(PLAIN, 15);
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        if (i)
            thin_out(&trial);
        refusal = fill(&trial, sizes[i]);
    }
    ck_assert_msg(strstr(refusal, "resident"), "%s", refusal);

    DO(trial.peer, "remove", "'to':'q/stays/*','all':true");
    refusal = fill(&trial, 30000);
    ck_assert_msg(!strstr(refusal, "resident"), "%s", refusal);
    assert_bounded(&trial);
}
END_TEST

TEST_SUITE("wire/footprint", what_bursts_leave_behind_stays_within_twice_max_memory,
           small_messages_of_any_size_can_use_all_of_max_memory,
           posts_are_refused_while_gaps_take_the_room)
