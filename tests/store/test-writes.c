/* How often the disk is written to, with and without commit_delay. */
#include "helpers.h"

#define JOB "'op':'post','to':'q/t','durable':true"

static struct peer *start_worker(struct daemon *mqd)
{
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'subscribe','to':'q','group':'g'}");
    await_disk(peer);
    return peer;
}

static void work(struct peer *peer)
{
    OK(peer, "{" JOB "}");
    OK(peer, "{'op':'ack','lease':%lld}", INT_OF(EVENT(peer, "{'attempt':1}"), "lease"));
}

static long long stored(const struct daemon *mqd)
{
    return store_query(store_path(mqd, ""), "SELECT count(*) FROM messages");
}

START_TEST(what_nobody_waits_for_goes_with_the_next_post_or_the_stop)
{
    struct daemon *mqd = rig_start("[daemon]\ncommit_delay = 1h\n");
    struct peer *peer = start_worker(mqd);

    work(peer);
    const int before = faults->syncs;
    for (int i = 0; i < 10; i++)
        work(peer);
    ck_assert_int_eq(faults->syncs - before, 10);
    ck_assert_int_eq(stored(mqd), 1);
    daemon_stop(mqd);
    ck_assert_int_eq(stored(mqd), 0);
}
END_TEST

START_TEST(the_reply_to_a_post_that_replaces_a_durable_value_waits)
{
    struct daemon *mqd = rig_start("[daemon]\ncommit_delay = 1h\n");
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{" JOB ",'retain':true,'body':'old'}");
    OK(peer, "{'op':'post','to':'q/t','retain':true,'body':'new'}");
    ck_assert_int_eq(count_of(crash(mqd), "q", "retained"), 0);
}
END_TEST

START_TEST(it_is_written_when_the_delay_has_passed_or_is_shortened)
{
    struct daemon *mqd = rig_start("[daemon]\ncommit_delay = 1h\n");
    struct peer *peer = start_worker(mqd);

    work(peer);
    daemon_configure(mqd, "[daemon]\ncommit_delay = 20ms\n");
    OK(peer, "{'op':'reload'}");
    WAIT_UNTIL(stored(mqd) == 0);
    work(peer);
    WAIT_UNTIL(stored(mqd) == 0);
}
END_TEST

TEST_SUITE("writes", what_nobody_waits_for_goes_with_the_next_post_or_the_stop,
           the_reply_to_a_post_that_replaces_a_durable_value_waits,
           it_is_written_when_the_delay_has_passed_or_is_shortened)
