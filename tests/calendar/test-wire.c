/* Schedules in the daemon: `cron`, `tz`, and the zones behind them. */
#include "wire/wire.h"

#define MINUTE 60000LL
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define SPRING 1932508800000LL /* 2031-03-29 00:00 UTC; Europe's clocks change the next night */

#define DECLARE(peer, ...) DO(peer, "post", "'to':'q/t','key':'k',%s", scratch_printf(__VA_ARGS__))
#define REFUSES(peer, detail, ...)                                       \
    DONT(peer, "bad_request", detail, "post", "'to':'q/t','key':'k',%s", \
         scratch_printf(__VA_ARGS__))
#define QUEUE_IS(peer, ...) \
    ASSERT_MATCH(LIST_OF(DO(peer, "dump", "'looper':'q'"), "queue"), __VA_ARGS__)

static void set_clock(struct peer *peer, long long ms)
{
    DO(peer, "clock", "'set':%lld", ms);
    SYNC(peer);
}

static struct peer *start_in_spring(void)
{
    struct peer *peer = start();

    set_clock(peer, SPRING);
    return peer;
}

static void install_zone(const char *name, const char *like)
{
    struct process *install =
        PROCESS_RUN(ARGV("install", "-D", scratch_printf("/usr/share/zoneinfo/%s", like),
                         scratch_path(scratch_printf("zones/%s", name))));
    ck_assert_int_eq(install->status, 0);
}

/* With the zones of install_zone(), of which `Own` is the daemon's. */
static struct daemon *start_with_own_zones(bool state)
{
    const char **env = scratch_keep(calloc(3, sizeof(*env)));

    env[0] = scratch_printf("TZDIR=%s", scratch_path("zones"));
    env[1] = "TZ=Own";
    return DAEMON_START(.manual_clock = true, .state = state, .process.env = env);
}

START_TEST(a_time_that_the_clocks_skip_comes_at_the_end_of_the_gap)
{
    struct peer *peer = start_in_spring();
    const long long times[] = { 90 * MINUTE, DAY + HOUR, 2 * DAY + 30 * MINUTE };

    SUBSCRIBE(peer, "'to':'q'");
    DECLARE(peer, "'cron':'30 2 * * *','tz':'Europe/Paris'");
    for (size_t i = 0; i < ARRAY_LEN(times); i++) {
        ADVANCE(peer, SPRING + times[i] - NOW(peer) - 1);
        NO_EVENT(peer);
        ADVANCE(peer, 1);
        MESSAGE(peer, "'when':%lld,'missed':null", SPRING + times[i]);
    }
}
END_TEST

START_TEST(times_passed_over_are_counted_up_to_a_limit)
{
    struct peer *peer = start_in_spring();

    SUBSCRIBE(peer, "'to':'q'");
    DECLARE(peer, "'cron':'* * * * *','tz':'UTC'");
    set_clock(peer, SPRING + 10 * MINUTE);
    MESSAGE(peer, "'when':%lld", SPRING + MINUTE);
    set_clock(peer, SPRING + 400 * DAY);
    MESSAGE(peer, "'when':%lld,'missed':9", SPRING + 11 * MINUTE);
    QUEUE_IS(peer, "[{'when':%lld,'missed':10000}]", SPRING + 400 * DAY + MINUTE);
}
END_TEST

START_TEST(a_refusal_names_its_cause_and_leaves_the_schedule)
{
    struct peer *peer = start_in_spring();
    const long long msg = INT_OF(DECLARE(peer, "'cron':'@daily','tz':'UTC'"), "msg");

    REFUSES(peer, "hour", "'cron':'0 9-25 * * *'");
    REFUSES(peer, "never", "'cron':'0 0 31 sep *'");
    REFUSES(peer, "never", "'cron':'* 2 25-31 3 */7','tz':'Europe/Paris'");
    REFUSES(peer, "no time zone", "'cron':'@daily','tz':'Europe/paris'");
    REFUSES(peer, "not the name", "'cron':'@daily','tz':'../zoneinfo/UTC'");
    REFUSES(peer, "Asia", "'cron':'@daily','tz':'Asia'");
    DONT(peer, "bad_request", "Nowhere", "post",
         "'to':'new/t','key':'k','cron':'@daily','tz':'Nowhere'");
    DONT(peer, "not_found", "", "status", "'looper':'new'");
    QUEUE_IS(peer, "[{'msg':%lld}]", msg);
}
END_TEST

START_TEST(a_schedule_has_defaults_of_its_own)
{
    struct peer *peer = peer_connect(DAEMON_START(.manual_clock = true, .state = true));
    const long long msg = INT_OF(DECLARE(peer, "'cron':'@yearly'"), "msg");

    ASSERT_MATCH(DECLARE(peer, "'cron':'@yearly'"), "{'msg':%lld,'existed':true}", msg);
    QUEUE_IS(peer, "[{'cron':'@yearly','tz':null,'durable':true,'exclusive':true}]");
    DECLARE(peer, "'cron':'@yearly','if_pending':'replace','durable':false,'exclusive':false");
    QUEUE_IS(peer, "[{'msg':%lld,'durable':null,'exclusive':null}]", msg + 1);
}
END_TEST

START_TEST(posts_that_wait_for_zones_are_answered_in_order)
{
    static const char *const zones[] = { "Asia/Dubai", "Nowhere", "Asia/Seoul", "Nowhere", "UTC" };
    struct peer *peers[4] = { start_in_spring() };

    for (size_t p = 1; p < ARRAY_LEN(peers); p++)
        peers[p] = another(peers[0]);
    for (size_t i = 0; i < ARRAY_LEN(zones); i++)
        for (size_t p = 0; p < ARRAY_LEN(peers); p++)
            peer_send(peers[p],
                      "{'op':'post','id':%zu,'to':'q/%zu','key':'%zu','cron':'@daily','tz':'%s'}",
                      i, p, i, zones[(i + p) % ARRAY_LEN(zones)]);
    peer_close(peers[3]);
    for (size_t p = 0; p < 3; p++)
        for (size_t i = 0; i < ARRAY_LEN(zones); i++)
            REPLY(peers[p], "{'id':%zu,'ok':%s}", i,
                  *zones[(i + p) % ARRAY_LEN(zones)] == 'N' ? "false" : "true");
    WAIT_UNTIL(count_in(peers[0], "q", "pending") == 12);
}
END_TEST

START_TEST(a_zone_can_be_used_as_soon_as_it_is_installed)
{
    struct peer *peer = peer_connect(start_with_own_zones(false));

    set_clock(peer, SPRING);
    REFUSES(peer, "own time zone", "'cron':'@daily'");
    install_zone("Own", "Asia/Dubai");
    ASSERT_MATCH(DECLARE(peer, "'cron':'@daily'"), "{'when':%lld}", SPRING + 20 * HOUR);
}
END_TEST

START_TEST(a_reload_follows_a_zone_that_changes_and_keeps_one_that_goes)
{
    struct peer *peer = peer_connect(start_with_own_zones(false));

    install_zone("Own", "Asia/Dubai");
    set_clock(peer, SPRING);
    const long long msg = INT_OF(DECLARE(peer, "'cron':'@daily'"), "msg");
    install_zone("Own", "Asia/Seoul");
    OK(peer, "{'op':'reload'}");
    QUEUE_IS(peer, "[{'msg':%lld,'when':%lld}]", msg, SPRING + 15 * HOUR);

    ck_assert_int_eq(unlink(scratch_path("zones/Own")), 0);
    process_signal(peer->daemon->process, SIGHUP);
    daemon_await_log(peer->daemon, "stays as it was last read");
    SUBSCRIBE(peer, "'to':'q'");
    ADVANCE(peer, 15 * HOUR);
    MESSAGE(peer, "'msg':%lld", msg);
    QUEUE_IS(peer, "[{'when':%lld}]", SPRING + DAY + 15 * HOUR);
}
END_TEST

START_TEST(a_change_of_another_zone_repeats_no_time_after_a_step_back)
{
    struct peer *peer = peer_connect(start_with_own_zones(false));

    install_zone("Own", "Asia/Dubai");
    set_clock(peer, SPRING - MINUTE);
    DECLARE(peer, "'cron':'@daily'");
    DECLARE(peer, "'cron':'@daily','tz':'UTC'");
    SUBSCRIBE(peer, "'to':'q'");
    ADVANCE(peer, MINUTE);
    set_clock(peer, SPRING - HOUR);
    install_zone("Own", "Asia/Seoul");
    OK(peer, "{'op':'reload'}");
    QUEUE_IS(peer, "[{'when':%lld}]", SPRING + DAY);
}
END_TEST

START_TEST(a_start_follows_a_zone_that_has_changed)
{
    struct daemon *daemon = start_with_own_zones(true);
    struct peer *peer = peer_connect(daemon);

    install_zone("Own", "Asia/Dubai");
    const char *rule = scratch_printf("0 %lld * * *", (NOW(peer) / HOUR + 16) % 24);
    const long long when = INT_OF(DECLARE(peer, "'cron':'%s'", rule), "when");
    install_zone("Own", "Asia/Seoul");
    daemon_restart(daemon);
    QUEUE_IS(peer_connect(daemon), "[{'when':%lld}]", when - 5 * HOUR);
}
END_TEST

START_TEST(a_schedule_outlasts_the_loss_of_its_zone)
{
    struct daemon *daemon = start_with_own_zones(true);
    struct peer *peer = peer_connect(daemon);

    install_zone("Far", "Asia/Dubai");
    const char *rule = scratch_printf("0 %lld * * *", (NOW(peer) / HOUR + 16) % 24);
    const long long when = INT_OF(DECLARE(peer, "'cron':'%s','tz':'Far'", rule), "when");
    ck_assert_int_eq(unlink(scratch_path("zones/Far")), 0);
    daemon_restart(daemon);
    daemon_await_log(daemon, "no time zone \"Far\"");

    peer = peer_connect(daemon);
    SUBSCRIBE(peer, "'to':'q'");
    set_clock(peer, when);
    MESSAGE(peer, "'when':%lld", when);
    QUEUE_IS(peer, "[{'tz':'Far','when':null}]");
    daemon_restart(daemon);

    peer = peer_connect(daemon);
    set_clock(peer, when + HOUR);
    QUEUE_IS(peer, "[{'tz':'Far','when':null}]");
    install_zone("Far", "Asia/Dubai");
    OK(peer, "{'op':'reload'}");
    QUEUE_IS(peer, "[{'when':%lld}]", when + DAY);
}
END_TEST

START_TEST(the_number_of_zones_is_bounded)
{
    struct peer *peer = peer_connect(start_with_own_zones(false));

    /* Links to their own folder give one file any number of names. */
    install_zone("Z", "Asia/Dubai");
    for (int i = 0; i < 64; i++)
        ck_assert_int_eq(symlink(".", scratch_path(scratch_printf("zones/%d", i))), 0);
    POST_MANY(peer, 2048, "'to':'q/t','key':'k','cron':'@daily','tz':'%d/%d/Z'", i / 64, i % 64);
    DONT(peer, "full", "2048 time zones", "post", "'to':'q/t','key':'k','cron':'@daily','tz':'Z'");
    DECLARE(peer, "'cron':'@daily','tz':'0/0/Z'");
}
END_TEST

START_TEST(schedules_that_are_not_due_wake_nobody)
{
    struct peer *peer = peer_connect(DAEMON_START(.manual_clock = false));
    const long long hour = (NOW(peer) / HOUR + 12) % 24;

    POST_MANY(peer, 1000, "'to':'q/%d','key':'k','cron':'%d %lld * * *','tz':'UTC'", i, i % 60,
              hour);
    const long long before = statistic(peer, "wakeups");
    usleep(300 * 1000);
    ck_assert_int_le(statistic(peer, "wakeups") - before, 2);
}
END_TEST

TEST_SUITE("schedules", a_time_that_the_clocks_skip_comes_at_the_end_of_the_gap,
           times_passed_over_are_counted_up_to_a_limit,
           a_refusal_names_its_cause_and_leaves_the_schedule, a_schedule_has_defaults_of_its_own,
           posts_that_wait_for_zones_are_answered_in_order,
           a_zone_can_be_used_as_soon_as_it_is_installed,
           a_reload_follows_a_zone_that_changes_and_keeps_one_that_goes,
           a_change_of_another_zone_repeats_no_time_after_a_step_back,
           a_start_follows_a_zone_that_has_changed, a_schedule_outlasts_the_loss_of_its_zone,
           the_number_of_zones_is_bounded, schedules_that_are_not_due_wake_nobody)
