/* The limits of jobs, schedules, state and history: just within and just past, also after an
 * upgrade, a stop and a crash. */
#include "wire/wire.h"

#define YEARS_100 "3155760000000"
#define YEAR_2200 "7258118400000"
#define LARGEST "9223372036854775807"
#define LARGEST_AND_1 "9223372036854775808"
#define HOUR_MS 3600000LL

enum passage {
    UPGRADE,
    STOP,
    CRASH,
    PASSAGES,
};

/* Two values of a field: the last that is taken, and the first that is not. */
struct edge {
    const char *name, *within, *past, *others;
};

static struct peer *go_through(struct peer *peer, enum passage passage)
{
    struct daemon *daemon = (struct daemon *)peer->daemon;

    if (passage == UPGRADE) {
        OK(peer, "{'op':'upgrade'}");
        return peer;
    }
    if (passage == CRASH)
        daemon_kill(daemon);
    daemon_restart(daemon);
    return peer_connect(daemon);
}

static const char *quoted(const char *start, const char *filler, size_t size)
{
    return scratch_printf("'%s%s'", start, scratch_repeat(filler, size - strlen(start)));
}

/* Tries @edge in a request that begins with @request. */
static void try_edge(struct peer *peer, const char *request, const struct edge *edge)
{
    const char *start = scratch_printf("{%s%s,'%s':", request, edge->others ?: "", edge->name);

    REFUSED(peer, *edge->past == '\'' ? "too_large" : "bad_request", edge->name, "%s%s}", start,
            edge->past);
    OK(peer, "%s%s}", start, edge->within);
}

/* Tries each of @edges in a looper of its own, whose dump must then keep the value in @list. */
static void assert_kept(const char *request, const char *list, const struct edge *edges,
                        size_t count)
{
    struct peer *peer = start_stored("[looper *]\ndurable = yes\n");

    for (size_t i = 0; i < count; i++)
        try_edge(peer, scratch_printf("%s,'to':'q%zu/t'", request, i), &edges[i]);
    POST(peer, "'to':'flush/t'");
    for (enum passage passage = 0; passage < PASSAGES; passage++) {
        peer = go_through(peer, passage);
        for (size_t i = 0; i < count; i++)
            ASSERT_MATCH(DO(peer, "dump", "'looper':'q%zu'", i), "{'%s':[{'%s':%s}]}", list,
                         edges[i].name, edges[i].within);
    }
}

START_TEST(a_post_keeps_the_extremes_of_its_fields)
{
    const struct edge edges[] = {
        { "priority", "127", "128", NULL },
        { "priority", "-128", "-129", NULL },
        { "unique", "0", "-0.001", NULL },
        { "unique", YEARS_100, YEARS_100 ".001", NULL },
        { "ttl", YEARS_100, YEARS_100 ".001", ",'retain':true,'delay':" YEARS_100 },
        { "after_tag", quoted("", "t", 255), quoted("", "t", 256), NULL },
        { "cron", quoted("0 0 29 2 *", " ", 1024), quoted("0 0 29 2 *", " ", 1025), NULL },
    };
    assert_kept("'op':'post','key':'k'", "queue", edges, ARRAY_LEN(edges));
}
END_TEST

START_TEST(a_group_keeps_the_extremes_of_its_settings)
{
    static const struct edge edges[] = {
        { "max_attempts", "0", "-1", NULL },
        { "max_attempts", "4294967295", "4294967296", NULL },
        { "max_in_flight", "0", "-1", NULL },
        { "max_in_flight", LARGEST, LARGEST_AND_1, NULL },
        { "max_per_topic", "0", "-1", NULL },
        { "max_per_topic", LARGEST, LARGEST_AND_1, NULL },
        { "rate", "0", "-1", NULL },
        { "rate", "1000000", "1000001", NULL },
        { "per", "0.000001", "0", ",'rate':1" },
        { "per", YEARS_100, YEARS_100 ".001", ",'rate':1" },
        { "jitter", "0", "-0.000001", NULL },
        { "jitter", "1", "1.000001", NULL },
    };
    assert_kept("'op':'subscribe','group':'g'", "groups", edges, ARRAY_LEN(edges));
}
END_TEST

START_TEST(other_requests_take_their_extremes)
{
    static const struct edge edges[] = {
        { "limit", "10000", "10001", "'op':'get'" },
        { "limit", "10000", "10001", "'op':'scan'" },
        { "limit", "10000", "10001", "'op':'history'" },
        { "from", "0", "-1", "'op':'get'" },
        { "from", LARGEST, LARGEST_AND_1, "'op':'scan'" },
        { "before", LARGEST, LARGEST_AND_1, "'op':'history'" },
        { "since", "-" YEARS_100, "-" YEARS_100 ".001", "'op':'history'" },
        { "until", YEAR_2200, YEAR_2200 ".001", "'op':'history'" },
        { "delay", YEARS_100, YEARS_100 ".001", "'op':'reschedule','all':true" },
        { "at", YEAR_2200, YEAR_2200 ".001", "'op':'reschedule','all':true" },
    };
    struct peer *peer = start_stored("");

    try_edge(peer, "'op':'create','looper':'q'",
             &(struct edge){ "history", YEARS_100, YEARS_100 ".001", NULL });
    POST(peer, "'to':'q/t','durable':true,'ttl':" YEARS_100);
    for (size_t i = 0; i < ARRAY_LEN(edges); i++)
        try_edge(peer, "'to':'q',", &edges[i]);
    for (enum passage passage = 0; passage < PASSAGES; passage++) {
        peer = go_through(peer, passage);
        STATUS(peer, "q", "'history':" YEARS_100 ",'next':" YEAR_2200);
        ASSERT_MATCH(DO(peer, "history", "'to':'q'"),
                     "{'entries':[{'kind':'reschedule','when':" YEAR_2200 "},{},{'kind':'post'}]}");
    }
}
END_TEST

START_TEST(the_longest_waits_do_not_wrap_round)
{
    struct peer *peer = start_stored("[looper *]\ndurable = yes\n"
                                     "[group rated]\nrate = 1/36525d\n"
                                     "[group failed]\nbackoff = 36525d\njitter = 1\n");
    const char *unique = "'to':'rated/t','key':'k','unique':" YEARS_100;

    POST(peer, "%s", unique);
    POST(peer, "'to':'rated/t'");
    POST(peer, "'to':'failed/t'");
    SUBSCRIBE(peer, "'to':'rated','group':'rated/**'");
    ACK(peer, LEASE(peer, "'key':'k'"));
    SUBSCRIBE(peer, "'to':'failed','group':'failed/**'");
    DO(peer, "nack", "'lease':%lld", LEASE(peer, "'to':'failed/t'"));
    for (enum passage passage = 0; passage < CRASH; passage++) {
        peer = go_through(peer, passage);
        ADVANCE(peer, 40 * 365 * 24 * HOUR_MS);
        ASSERT_MATCH(DO(peer, "post", "%s", unique), "{'existed':true}");
        ASSERT_MATCH(DO(peer, "dump", "'looper':'rated'"), "{'copies':[{'limited_by':'rate'}]}");
        ASSERT_MATCH(DO(peer, "dump", "'looper':'failed'"), "{'copies':[{'state':'backoff'}]}");
    }
}
END_TEST

START_TEST(a_detail_keeps_its_last_4_kib)
{
    struct peer *peer = start_stored("[looper q]\nhistory = 1d\ndurable = yes\n");
    const char *kept = scratch_printf("<%s>", scratch_repeat("\\u0001", 4094));

    SUBSCRIBE(peer, "'to':'q','group':'g'");
    for (size_t cut = 0; cut <= 1; cut++) {
        POST(peer, "'to':'q/t'");
        DO(peer, "nack", "'lease':%lld,'dead':true,'detail':'%s%s'", LEASE(peer, "'attempt':1"),
           scratch_repeat("x", cut), kept);
    }
    for (enum passage passage = 0; passage < PASSAGES; passage++) {
        peer = go_through(peer, passage);
        ASSERT_MATCH(DO(peer, "dead", "'to':'q'"), "{'messages':[{'detail':'%s'},{'detail':'%s'}]}",
                     kept, kept);
        ASSERT_MATCH(DO(peer, "history", "'to':'q','kind':'dead'"),
                     "{'entries':[{'detail':'%s'},{'detail':'%s'}]}", kept, kept);
    }
}
END_TEST

/* Returns how many posts of @size bytes @looper takes before it refuses one. */
static int fill(struct peer *peer, const char *looper, size_t size)
{
    const char *body = quoted("", "x", size - 2);
    const cJSON *reply;
    int taken = 0;

    while (match_test(reply = CALL(peer, "{'op':'post','to':'%s/t','body':%s}", looper, body),
                      "{'ok':true}"))
        taken++;
    ASSERT_CONTAINS(TEXT_OF(reply, "detail"), "max_memory_per_user");
    return taken;
}

START_TEST(the_reserve_is_for_small_posts_to_small_loopers)
{
    static const struct {
        size_t share, reserve;
    } cases[] = { { MIB, MIB / 8 }, { 4 * MIB, 256 * KIB } };

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct peer *peer =
            start_with(scratch_printf("[daemon]\nmax_memory_per_user = %zu\n", cases[i].share));
        const long long others = statistic(peer, "memory");

        fill(peer, "runaway", 16 * KIB);
        fill(peer, "runaway", KIB);
        peer = go_through(peer, UPGRADE);
        fill(peer, "runaway", KIB);
        ck_assert_int_eq(fill(peer, "small", KIB + 1), 0);
        const int taken = fill(peer, "small", KIB);
        ck_assert(taken > 48 && taken <= 64);
        for (int n = 0; fill(peer, scratch_printf("small%d", n), KIB); n++)
            continue;
        const long long left =
            (long long)(cases[i].share + cases[i].reserve) - (statistic(peer, "memory") - others);
        ck_assert_msg(llabs(left) < 8 * (long long)KIB, "%lld bytes are left", left);
    }
}
END_TEST

/* Lets a rule for every minute fire, sets the clock back, and returns how far off its next is. */
static long long next_after_a_step_back(struct peer *peer, long long step_ms)
{
    const long long when = INT_OF(
        DO(peer, "post", "'to':'q/t','key':'k','cron':'* * * * *','if_pending':'replace'"), "when");

    DO(peer, "clock", "'set':%lld", when);
    MESSAGE(peer, "'when':%lld", when);
    go_through(peer, UPGRADE);
    DO(peer, "clock", "'set':%lld", when - step_ms);
    SYNC(peer);
    return count_in(peer, "q", "next") - (when - step_ms);
}

START_TEST(a_step_back_of_over_three_hours_starts_a_rule_afresh)
{
    struct peer *peer = start();

    SUBSCRIBE(peer, "'to':'q'");
    ck_assert_int_eq(next_after_a_step_back(peer, 3 * HOUR_MS), 3 * HOUR_MS + 60000);
    ck_assert_int_eq(next_after_a_step_back(peer, 3 * HOUR_MS + 1), 1);
}
END_TEST

START_TEST(rules_have_times_from_2020_to_2199)
{
    static const struct {
        const char *now, *when;
    } cases[] = {
        { "1577836799999", "null" },
        { "1577836800000", "1577836860000" },
        { "7258118339999", "7258118340000" },
    };
    struct peer *peer = start();

    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        DO(peer, "clock", "'set':%s", cases[i].now);
        POST(peer, "'to':'q%zu/t','key':'k','cron':'* * * * *','tz':'UTC'", i);
        go_through(peer, UPGRADE);
        ASSERT_MATCH(DO(peer, "dump", "'looper':'q%zu'", i), "{'queue':[{'when':%s}]}",
                     cases[i].when);
    }
    DO(peer, "clock", "'set':7258118340000");
    DONT(peer, "bad_request", "never", "post", "'to':'q/t','key':'k','cron':'* * * * *'");
}
END_TEST

TEST_SUITE("wire/edges", a_post_keeps_the_extremes_of_its_fields,
           a_group_keeps_the_extremes_of_its_settings, other_requests_take_their_extremes,
           the_longest_waits_do_not_wrap_round, a_detail_keeps_its_last_4_kib,
           the_reserve_is_for_small_posts_to_small_loopers,
           a_step_back_of_over_three_hours_starts_a_rule_afresh, rules_have_times_from_2020_to_2199)
