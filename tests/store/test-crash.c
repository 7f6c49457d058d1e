/* One client posts, replaces and cancels until the daemon dies. Commits are whole and in order, so
 * what the next run holds must be exactly what some first part of the requests made, and that part
 * must include every one that was confirmed. */
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helpers.h"
#include "support/random.h"

/* The even ones are keys, and the odd ones tags. */
#define SLOTS 32
#define REQUESTS 96
#define ROUNDS (SANITIZED ? 15 : 50) /* for each seed; a sanitizer is slow to start */
#define PAD_MAX 40000

struct state {
    long long serials[SLOTS]; /* 0: no message */
};

struct run {
    struct daemon *mqd;
    uint64_t random;
    const char *pad;
    struct state after[REQUESTS + 1]; /* so many requests of this round */
    int sent, confirmed;
    long long serial, highest_id;
};

static int pad_size(long long serial)
{
    return serial % 8 ? (int)(serial % 200) : (int)(serial * 7919 % PAD_MAX);
}

static void next_request(struct run *run, struct buffer *out)
{
    struct state *state = &run->after[run->sent + 1];
    const unsigned slot = random_below(&run->random, SLOTS), dice = random_below(&run->random, 8);
    const char *label = slot % 2 ? "tag" : "key";

    *state = run->after[run->sent++];
    if (dice == 0) {
        buffer_printf(out, "{\"op\":\"post\",\"to\":\"other/t\",\"volatile\":true}\n");
    } else if (state->serials[slot] && (slot % 2 || dice < 3)) {
        buffer_printf(out, "{\"op\":\"remove\",\"to\":\"q\",\"%s\":\"%u\"}\n", label, slot);
        state->serials[slot] = 0;
    } else {
        state->serials[slot] = ++run->serial;
        buffer_printf(out,
                      "{\"op\":\"post\",\"to\":\"q/t\",\"durable\":true,\"delay\":%d,\"%s\":\"%u\","
                      "\"body\":{\"slot\":%u,\"serial\":%lld,\"pad\":\"%.*s\"}}\n",
                      dice % 2 ? 0 : 3600000, label, slot, slot, run->serial, pad_size(run->serial),
                      run->pad);
    }
}

/* Returns false once the daemon has gone. */
static bool take_reply(struct run *run, struct peer *peer)
{
    const char *line = peer_line(peer);
    if (!line)
        return false;

    const cJSON *reply = ASSERT_MATCH(match_parse(line), "{'ok':true}");
    if (cJSON_HasObjectItem(reply, "msg")) {
        ck_assert_int_gt(INT_OF(reply, "msg"), run->highest_id);
        run->highest_id = INT_OF(reply, "msg");
    }
    run->confirmed++;
    return true;
}

/* It dies within a commit, or is killed after some reply, whichever comes first. */
static void load_until_death(struct run *run, struct peer *peer)
{
    const int window = 1 + (int)random_below(&run->random, 24);
    const int replies = (int)random_below(&run->random, REQUESTS - window);

    faults->calls_left = 1 + (int)random_below(&run->random, 400);
    do {
        CLEANUP(buffer_deinit) struct buffer out = { 0 };
        while (run->sent < run->confirmed + window)
            next_request(run, &out);
        send(peer->fd, out.data, buffer_size(&out), MSG_NOSIGNAL);
    } while (run->confirmed < replies && take_reply(run, peer));

    if (!process_ended(run->mqd->process))
        process_signal(run->mqd->process, SIGKILL);
    ck_assert_int_eq(process_wait(run->mqd->process), 128 + SIGKILL);
    peer_close(peer);
    faults->calls_left = 0;
}

static bool answers(const struct daemon *mqd)
{
    int fd = daemon_dial(mqd->socket_path);
    return fd >= 0 && close(fd) == 0;
}

/* One more run, which dies while it starts or, with @stop, while it stops cleanly. */
static void die_in_passing(struct run *run, bool stop)
{
    faults->calls_left = stop ? 0 : 1 + (int)random_below(&run->random, 6);
    struct process *process = daemon_spawn(run->mqd);
    WAIT_UNTIL(process_ended(process) || answers(run->mqd));
    faults->calls_left = 1 + (int)random_below(&run->random, 40);
    if (!process_ended(process))
        process_signal(process, stop ? SIGTERM : SIGKILL);
    int status = process_wait(process);
    ck_assert_msg(status == 0 || status == 128 + SIGKILL, "%s", process_errors(process));
    faults->calls_left = 0;
}

static struct state read_state(const struct run *run, struct peer *peer)
{
    const cJSON *message, *dump = OK(peer, "{'op':'dump','looper':'q','bodies':true}");
    struct state state = { 0 };

    cJSON_ArrayForEach(message, LIST_OF(dump, "queue")) {
        const cJSON *body = cJSON_GetObjectItem(message, "body");
        long long slot = INT_OF(body, "slot"), serial = INT_OF(body, "serial");
        ck_assert_int_eq(state.serials[slot], 0);
        ck_assert_str_eq(TEXT_OF(body, "pad"), run->pad + PAD_MAX - pad_size(serial));
        state.serials[slot] = serial;
    }
    return state;
}

static void check_state(struct run *run, struct peer *peer, int round)
{
    const struct state state = read_state(run, peer);
    int part = run->sent;

    while (part >= 0 && memcmp(&state, &run->after[part], sizeof(state)) != 0)
        part--;
    ck_assert_msg(part >= run->confirmed, "round %d: %d of %d were confirmed, and %d are there",
                  round, run->confirmed, run->sent, part);
    run->after[0] = state;
    run->sent = run->confirmed = 0;
}

static void die_often(uint64_t seed, bool cut_power)
{
    struct run run = { .mqd = rig_start(NULL),
                       .random = seed,
                       .pad = scratch_repeat("x", PAD_MAX) };

    daemon_stop(run.mqd);
    faults->keep_synced = cut_power;
    file_write(store_path(run.mqd, SYNCED_SUFFIX), file_read(store_path(run.mqd, "")));
    struct peer *peer = restart(run.mqd);
    OK(peer, "{'op':'create','looper':'q'}");
    await_disk(peer);

    for (int round = 0; round < ROUNDS; round++) {
        load_until_death(&run, peer);
        if (round % 5 == 4)
            die_in_passing(&run, round % 2);
        if (cut_power) {
            rig_cut_power(run.mqd, round % 3 * 45, &run.random);
            faults->boot++;
        }
        check_state(&run, peer = restart(run.mqd), round);
    }
}

START_TEST(kill_9_loses_nothing_confirmed)
{
    die_often((uint64_t)_i, false);
}
END_TEST

START_TEST(a_power_cut_loses_nothing_confirmed)
{
    die_often(100 + (uint64_t)_i, true);
}
END_TEST

/* Shows that the power cut takes what was not synced, which a mere kill does not. */
static void die_before_a_sync(bool cut_power)
{
    struct daemon *mqd = rig_start(NULL);
    uint64_t random = 3;

    faults->keep_synced = true;
    daemon_restart(mqd);
    struct peer *peer = restart(mqd); /* that stop has synced the database */
    OK(peer, "{'op':'post','to':'q/t','durable':true,'body':'synced'}");
    faults->syncs_hang = true;
    peer_send(peer, "{'op':'post','to':'q/t','durable':true,'body':'written'}");
    WAIT_UNTIL(faults->hanging);
    daemon_kill(mqd);
    faults->syncs_hang = false;
    if (cut_power)
        rig_cut_power(mqd, 0, &random);
    OK(peer = restart(mqd), "{'op':'subscribe','to':'q'}");
    BODIES(peer, cut_power ? "synced" : "synced written");
}

START_TEST(a_kill_leaves_a_commit_that_awaits_its_sync)
{
    die_before_a_sync(false);
}
END_TEST

START_TEST(a_power_cut_takes_a_commit_that_awaits_its_sync)
{
    die_before_a_sync(true);
}
END_TEST

START_TEST(a_death_while_the_store_is_made_leaves_none)
{
    struct daemon *mqd = rig_start(NULL);

    for (int calls = 1; calls < 24; calls += 2) {
        daemon_stop(mqd);
        ck_assert_int_eq(unlink(store_path(mqd, "")), 0);
        faults->calls_left = calls;
        struct process *process = daemon_spawn(mqd);
        WAIT_UNTIL(process_ended(process) || answers(mqd));
        if (!process_ended(process))
            process_signal(process, SIGKILL);
        process_wait(process);
        faults->calls_left = 0;
        OK(restart(mqd), "{'op':'post','to':'q/t','durable':true}");
    }
}
END_TEST

Suite *test_suite(void)
{
    const TTest *const tests[] = { a_kill_leaves_a_commit_that_awaits_its_sync,
                                   a_power_cut_takes_a_commit_that_awaits_its_sync,
                                   a_death_while_the_store_is_made_leaves_none };
    Suite *suite = suite_of("crash", tests, ARRAY_LEN(tests));
    TCase *seeded = tcase_create("seeded");

    tcase_set_timeout(seeded, 120);
    tcase_add_loop_test(seeded, kill_9_loses_nothing_confirmed, 0, 4);
    tcase_add_loop_test(seeded, a_power_cut_loses_nothing_confirmed, 0, 2);
    suite_add_tcase(suite, seeded);
    return suite;
}
