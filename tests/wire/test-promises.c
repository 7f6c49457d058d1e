/* Where two features meet: repeats and retries, copies and limits, leases and a stopped daemon. */
#include "wire/wire.h"

#define LIMIT (8 * MIB)
#define LIMITED "[daemon]\nmax_memory = 8M\nmax_memory_per_user = 8M\n"

START_TEST(a_repeat_that_fails_slowly_does_not_pile_up)
{
    struct peer *peer = start();
    SUBSCRIBE(peer, "'to':'q','group':'g','max_attempts':20,'backoff':30,'window':2");
    POST(peer, "'to':'q/t','key':'k','every':10,'delay':0");
    long long lease = LEASE(peer, "'attempt':1");
    for (int i = 0; i < 20; i++) {
        ADVANCE(peer, 10);
        const long long next = LEASE(peer, "'attempt':1");
        DO(peer, "nack", "'lease':%lld,'reason':'failure %d'", lease, i);
        lease = next;
        STATUS(peer, "q", "'queued':0,'leased':1,'dead':1");
        ASSERT_MATCH(nth(DO(peer, "dead", "'to':'q'"), "messages", 0), "{'reason':'failure %d'}",
                     i);
    }
}
END_TEST

START_TEST(an_occurrence_in_backoff_dies_even_if_the_next_never_went_out)
{
    struct peer *peer = start();
    SUBSCRIBE(peer, "'to':'q','group':'g','backoff':1000");
    POST(peer, "'to':'q/t','key':'k','every':10,'delay':0,'body':1");
    DO(peer, "nack", "'lease':%lld,'reason':'first'", LEASE(peer, "'body':1"));
    POST(peer, "'to':'q/t','key':'k','every':10,'body':2");
    ADVANCE(peer, 10);
    ACK(peer, LEASE(peer, "'body':2"));
    STATUS(peer, "q", "'queued':0,'dead':1");
    ASSERT_MATCH(nth(DO(peer, "dead", "'to':'q'"), "messages", 0), "{'body':1,'reason':'first'}");
    daemon_await_log(peer->daemon, "is dead in group g after attempt 1: first");
}
END_TEST

START_TEST(a_released_occurrence_is_replaced_and_other_deaths_are_kept)
{
    struct peer *peer = start();
    SUBSCRIBE(peer, "'to':'q','group':'g','window':2");
    POST(peer, "'to':'q/t','key':'k','every':10,'delay':0");
    for (int i = 0; i < 3; i++) {
        DO(peer, "nack", "'lease':%lld,'dead':true", LEASE(peer, "'attempt':1"));
        ADVANCE(peer, 10);
    }
    const long long lease = LEASE(peer, "'attempt':1");
    ADVANCE(peer, 10);
    LEASE(peer, "'attempt':1");
    DO(peer, "nack", "'lease':%lld,'release':true", lease);
    STATUS(peer, "q", "'queued':0,'leased':1,'dead':3");
}
END_TEST

START_TEST(a_death_that_was_retried_does_not_decide_the_outcome)
{
    struct peer *peer = start(), *a = another(peer), *b = another(peer);
    SUBSCRIBE(a, "'to':'q','group':'a'");
    SUBSCRIBE(b, "'to':'q','group':'b'");
    for (int purge = 0; purge < 2; purge++) {
        const long long msg = POST(peer, "'to':'q/t','notify':true");
        DO(a, "nack", "'lease':%lld,'dead':true,'reason':'no'", LEASE(a, "'msg':%lld", msg));
        if (purge) {
            DO(peer, "purge", "'to':'q','all':true");
        } else {
            DO(peer, "retry", "'to':'q'");
            DO(a, "ack", "'lease':%lld,'result':42", LEASE(a, "'msg':%lld", msg));
        }
        ACK(b, LEASE(b, "'msg':%lld", msg));
        EVENT(peer, "{'event':'done',%s}",
              purge ? "'outcome':'dead','reason':'no'" : "'outcome':'acked','result':42");
    }
}
END_TEST

/* Posts numbered messages until one is refused. Returns how many were not. */
static int fill(struct peer *peer, const char *members)
{
    int count = 0;
    while (match_test(
        CALL(peer, "{'op':'post',%s,'body':[%d,'%s']}", members, count, scratch_repeat("x", 900)),
        "{'ok':true}"))
        count++;
    return count;
}

START_TEST(copies_wait_for_room_and_the_backlog_drains_in_order)
{
    struct peer *peer = start_with(LIMITED), *worker = another(peer);
    const int groups = 5, count = fill(peer, "'to':'q/t','delay':10");
    for (int i = 0; i < groups; i++)
        SUBSCRIBE(worker, "'to':'q','group':'g%d','window':4", i);
    ADVANCE(peer, 10);
    ASSERT_MATCH(nth(DO(peer, "dump", "'looper':'q'"), "queue", 0),
                 "{'state':'waiting','limited_by':'memory'}");

    int next[5] = { 0 };
    long long first_sub = INT_OF(nth(DO(peer, "dump", "'looper':'q'"), "subscribers", 0), "sub");
    for (int i = 0; i < groups * count; i++) {
        const cJSON *job = MESSAGE(worker, "'attempt':1");
        ck_assert_int_eq(nth(job, "body", 0)->valueint, next[INT_OF(job, "sub") - first_sub]++);
        peer_send(worker, "{'op':'ack','quiet':true,'lease':%lld}", INT_OF(job, "lease"));
        if (i % 1000 == 0)
            ck_assert_int_le(statistic(peer, "memory"), LIMIT);
    }
    SYNC(worker);
    STATUS(peer, "q", "'pending':0,'queued':0,'leased':0,'dropped':0");
}
END_TEST

START_TEST(a_group_with_no_worker_leaves_the_reserve_to_others)
{
    struct peer *peer = start_with(LIMITED), *reader = another(peer);
    DO(peer, "unsubscribe", "'sub':%lld", SUBSCRIBE(peer, "'to':'q/job','group':'g'"));
    POST_MANY(peer, 10, "'to':'other/t','body':%d", i);
    POST(peer, "'to':'q/news','delay':20,'body':'news'");
    SUBSCRIBE(reader, "'to':'q'");
    fill(peer, "'to':'q/job','delay':10");
    ADVANCE(peer, 10);
    ck_assert_int_le(statistic(peer, "memory"), LIMIT);
    ck_assert_int_gt(count_in(peer, "q", "waiting"), 1000);

    ADVANCE(peer, 10);
    while (!match_test(MESSAGE(reader, "'uid':%d", (int)getuid()), "{'body':'news'}"))
        ;
    SUBSCRIBE(peer, "'to':'other','group':'g','window':10");
    BODIES(peer, "0,1,2,3,4,5,6,7,8,9");
}
END_TEST

START_TEST(room_made_in_another_looper_lets_copies_be_made)
{
    struct peer *peer = start_with(LIMITED);
    DO(peer, "unsubscribe", "'sub':%lld", SUBSCRIBE(peer, "'to':'q','group':'g'"));
    POST_MANY(peer, 100, "'to':'q/t','delay':10");
    fill(peer, "'to':'other/t'");
    ADVANCE(peer, 10);
    ck_assert_int_gt(count_in(peer, "q", "waiting"), 90);
    DO(peer, "remove", "'to':'other','all':true");
    STATUS(peer, "q", "'waiting':0,'queued':100");
}
END_TEST

START_TEST(reasons_stay_within_the_limit)
{
    struct peer *peer = start_with(LIMITED), *worker = another(peer);
    SUBSCRIBE(worker, "'to':'q','group':'g'");
    fill(peer, "'to':'q/t'");
    for (int i = 0; i < 1000; i++)
        DO(worker, "nack", "'lease':%lld,'dead':true,'reason':'%s'", LEASE(worker, "'attempt':1"),
           scratch_repeat("r", 1000));
    SYNC(worker);
    ck_assert_int_le(statistic(peer, "memory"), LIMIT);
}
END_TEST

START_TEST(a_refusal_for_memory_names_the_fullest_looper_and_is_logged)
{
    struct peer *peer = start_with(LIMITED);
    POST(peer, "'to':'archive/t'");
    fill(peer, "'to':'sensors/t'");
    DONT(peer, "full", "\"sensors\" holds the most", "post", "'to':'alarm/t','body':'%s'",
         scratch_repeat("x", 2000));
    daemon_await_log(peer->daemon, "max_memory");
    ck_assert_uint_eq(occurrences(daemon_log(peer->daemon), "sensors"), 1);
}
END_TEST

/* Judged by how many of the removes came before the delivery, and not by the clock. */
START_TEST(delivery_has_its_turn_between_long_removes)
{
    struct peer *peer = start(), *remover = another(peer);
    POST_MANY(peer, 10000, "'to':'q/user/%d','delay':1000000", i);
    POST_MANY(peer, 500, "'to':'q/alarm','delay':10");
    SUBSCRIBE(remover, "'to':'q/alarm'");
    DO(peer, "pause", "'looper':'q'");
    ADVANCE(peer, 10);
    const char *remove = "{'op':'remove','to':'q/user/*','tag':'nobody'}\n";
    peer_send(remover, "{'op':'resume','looper':'q','quiet':true}\n%s%s", scratch_repeat(remove, 3),
              "{'op':'status','looper':'q'}");
    for (int i = 0; i < 3; i++)
        REPLY(remover, "{'removed':0}");
    REPLY(remover, "{'delivered':500}");
}
END_TEST

START_TEST(a_job_can_connect_while_the_daemon_waits_for_it)
{
    struct peer *worker = start_with("[daemon]\nstop_grace = 1h\n");
    SUBSCRIBE(worker, "'to':'q','group':'g'");
    POST(worker, "'to':'q/t'");
    const long long lease = LEASE(worker, "'attempt':1");
    kill(worker->daemon->process->pid, SIGTERM);
    daemon_await_log(worker->daemon, "stopping");
    struct peer *job = another(worker);
    POST(job, "'to':'mail/t'");
    ACK(worker, lease);
    EVENT(job, "{'event':'shutdown'}");
}
END_TEST

START_TEST(time_for_which_the_daemon_was_stopped_does_not_end_a_lease)
{
    struct peer *worker = peer_connect(DAEMON_START(.manual_clock = false));
    SUBSCRIBE(worker, "'to':'q','group':'g','lease_time':1000,'backoff':0");
    POST(worker, "'to':'q/t'");
    const long long lease = LEASE(worker, "'attempt':1");
    kill(worker->daemon->process->pid, SIGSTOP);
    usleep(1300 * 1000);
    kill(worker->daemon->process->pid, SIGCONT);
    SYNC(worker);
    DO(worker, "touch", "'lease':%lld", lease);
    MESSAGE(worker, "'attempt':2");
}
END_TEST

START_TEST(a_reason_is_cut_at_a_character_and_never_refused)
{
    struct peer *peer = start();
    const char *const reasons[][2] = {
        { scratch_repeat("€", 2000), scratch_repeat("€", 341) },
        { scratch_repeat("\\u20ac", 2000), scratch_repeat("€", 341) },
        { "a\\u0000b\\udc80", "a\\ufffdb\\ufffd" },
    };
    SUBSCRIBE(peer, "'to':'q','group':'g'");
    for (size_t i = 0; i < ARRAY_LEN(reasons); i++) {
        POST(peer, "'to':'q/t','notify':true");
        DO(peer, "nack", "'lease':%lld,'dead':true,'reason':'%s'", LEASE(peer, "'attempt':1"),
           reasons[i][0]);
        EVENT(peer, "{'event':'done','reason':'%s'}", reasons[i][1]);
    }
}
END_TEST

START_TEST(a_loopers_limits_can_be_set_back_to_the_daemons)
{
    struct peer *peer = start();
    DO(peer, "create", "'looper':'q','max_messages':1,'max_bytes':1000");
    POST(peer, "'to':'q/t','body':'%0600d'", 0);
    DONT(peer, "full", "max_messages", "post", "'to':'q/t'");
    DO(peer, "create", "'looper':'q','max_messages':0");
    DONT(peer, "full", "max_bytes", "post", "'to':'q/t','body':'%0600d'", 0);
    DO(peer, "create", "'looper':'q','max_bytes':0");
    POST(peer, "'to':'q/t','body':'%0600d'", 0);
}
END_TEST

START_TEST(a_quit_brings_back_its_own_looper_and_groups)
{
    struct peer *peer = start_with("[group a/x one]\n[group a-b]\n[group a/y two]\n[group ab]\n"
                                   "[looper a]\nquit_allowed = yes\nmax_messages = 1\n");
    for (int i = 0; i < 2; i++) {
        DO(peer, "quit", "'looper':'a'");
        DO(peer, "quit", "'looper':'a-b'");
    }
    ck_assert_int_eq(length(DO(peer, "dump", "'looper':'a'"), "groups"), 2);
    ck_assert_int_eq(length(DO(peer, "dump", "'looper':'a-b'"), "groups"), 1);
    POST(peer, "'to':'a/x'");
    DONT(peer, "full", "max_messages", "post", "'to':'a/x'");
}
END_TEST

TEST_SUITE("promises", a_repeat_that_fails_slowly_does_not_pile_up,
           an_occurrence_in_backoff_dies_even_if_the_next_never_went_out,
           a_released_occurrence_is_replaced_and_other_deaths_are_kept,
           a_death_that_was_retried_does_not_decide_the_outcome,
           copies_wait_for_room_and_the_backlog_drains_in_order,
           a_group_with_no_worker_leaves_the_reserve_to_others,
           room_made_in_another_looper_lets_copies_be_made, reasons_stay_within_the_limit,
           a_refusal_for_memory_names_the_fullest_looper_and_is_logged,
           delivery_has_its_turn_between_long_removes,
           a_job_can_connect_while_the_daemon_waits_for_it,
           time_for_which_the_daemon_was_stopped_does_not_end_a_lease,
           a_reason_is_cut_at_a_character_and_never_refused,
           a_loopers_limits_can_be_set_back_to_the_daemons,
           a_quit_brings_back_its_own_looper_and_groups)
