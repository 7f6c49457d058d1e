/* Deadlines and order across restarts and reboots. */
#include <time.h>

#include "helpers.h"

#define POST "'op':'post','to':'q/t','durable':true"
#define WEEK_MS (7 * 24 * HOUR_MS)

static long long now_of(struct peer *peer)
{
    return INT_OF(OK(peer, "{'op':'clock'}"), "now");
}

static void set_clock(struct peer *peer, long long ms)
{
    OK(peer, "{'op':'clock','set':%lld}", ms);
}

/* The next boot's clock has run for ten seconds, and its wall clock reads about @wall_ms. */
static struct peer *reboot_at(struct daemon *mqd, long long wall_ms)
{
    struct timespec uptime;

    if (!mqd->process->ended)
        daemon_kill(mqd);
    clock_gettime(CLOCK_BOOTTIME, &uptime);
    faults->boot++;
    faults->boot_shift_s = 10 - uptime.tv_sec;
    faults->wall_shift_s = wall_ms / 1000 - time(NULL);
    return restart(mqd);
}

static void expect_exactly_at(struct peer *peer, long long when_ms, const char *bodies)
{
    OK(peer, "{'op':'subscribe','to':'q'}");
    ADVANCE(peer, (double)(when_ms - 1 - now_of(peer)));
    NO_EVENT(peer);
    ADVANCE(peer, 1);
    BODIES(peer, bodies);
}

START_TEST(within_a_boot_a_delay_ignores_the_wall_clock_and_an_at_follows_it)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);
    const long long when =
        INT_OF(OK(peer, "{" POST ",'delay':%lld,'body':'delay'}", WEEK_MS), "when");

    OK(peer, "{" POST ",'at':%lld,'body':'at'}", when);
    faults->wall_shift_s = 3600;
    expect_exactly_at(peer = crash(mqd), when, "at");
    ADVANCE(peer, HOUR_MS - 1);
    NO_EVENT(peer);
    ADVANCE(peer, 1);
    BODIES(peer, "delay");
}
END_TEST

START_TEST(what_fell_due_while_stopped_goes_out_in_order)
{
    for (int reboot = 0; reboot < 2; reboot++) {
        struct daemon *mqd = rig_start(NULL);
        struct peer *peer = peer_connect(mqd);
        const long long now = now_of(peer);

        OK(peer, "{" POST ",'delay':%lld,'body':'3'}", 3 * HOUR_MS);
        OK(peer, "{" POST ",'at':%lld,'body':'2'}", now + 2 * HOUR_MS);
        OK(peer, "{" POST ",'delay':%lld,'body':'1'}", HOUR_MS);
        OK(peer, "{" POST ",'delay':%lld,'ttl':1000,'body':'expired'}", HOUR_MS);
        OK(peer, "{" POST ",'delay':%lld,'body':'later'}", WEEK_MS);
        OK(peer, "{" POST ",'key':'k','every':%lld,'delay':1e7,'body':'repeat'}", WEEK_MS);
        OK(peer, "{" POST ",'body':'0'}");
        OK(peer, "{'op':'barrier','looper':'q','detach':true,'timeout':%lld}", HOUR_MS);
        daemon_stop(mqd);
        faults->wall_shift_s = faults->boot_shift_s = 4 * 3600;
        peer = reboot ? reboot_at(mqd, now + 4 * HOUR_MS) : restart(mqd);
        OK(peer, "{" POST ",'body':'new'}");
        OK(peer, "{'op':'subscribe','to':'q'}");
        BODIES(peer, "0 1 2 repeat 3 new");
        daemon_stop(mqd);
        faults->wall_shift_s = faults->boot_shift_s = 0;
    }
}
END_TEST

START_TEST(after_a_reboot_a_delay_is_due_by_the_wall_clock_as_last_set)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);
    const long long today = now_of(peer);

    set_clock(peer, 5000);
    OK(peer, "{" POST ",'delay':%lld,'body':'reminder'}", WEEK_MS);
    const int syncs = faults->syncs;
    set_clock(peer, today);
    WAIT_UNTIL(faults->syncs > syncs); /* the step is written by itself */
    expect_exactly_at(reboot_at(mqd, today + HOUR_MS), today + WEEK_MS, "reminder");
}
END_TEST

START_TEST(the_delay_of_a_will_starts_after_the_reboot)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);
    const long long today = now_of(peer);

    OK(peer, "{" POST ",'on_close':'post','delay':%lld,'body':'down'}", HOUR_MS);
    peer = reboot_at(mqd, today + WEEK_MS);
    expect_exactly_at(peer, now_of(peer) + HOUR_MS, "down");
}
END_TEST

START_TEST(a_device_that_boots_in_1970_fires_nothing_early)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);
    const long long today = now_of(peer);

    OK(peer, "{" POST ",'delay':%lld,'body':'reminder'}", WEEK_MS);
    for (int boot = 0; boot < 12; boot++) {
        peer = reboot_at(mqd, boot % 2 ? 9000 : today);
        const long long left = count_of(peer, "q", "next") - now_of(peer);
        ck_assert_int_gt(left, WEEK_MS - 60000);
        ck_assert(boot % 2 || now_of(peer) + left == today + WEEK_MS);
    }
    ADVANCE(peer, WEEK_MS - 60000);
    ck_assert_int_eq(count_of(peer, "q", "waiting"), 0);
    ADVANCE(peer, 120000);
    ck_assert_int_eq(count_of(peer, "q", "waiting"), 1);
    WAIT_UNTIL(store_query(store_path(mqd, ""), "SELECT count(*) FROM boots") == 3);
}
END_TEST

/* Nothing comes until a minute before @ms from now, and all has a minute after: a reboot's wall
 * clock is exact only to the second. */
static void expect_after(struct peer *peer, long long ms, const char *bodies)
{
    ADVANCE(peer, (double)(ms - 60000));
    NO_EVENT(peer);
    ADVANCE(peer, 120000);
    BODIES(peer, bodies);
}

START_TEST(a_delay_goes_on_with_what_was_left_while_the_clock_is_unset)
{
    for (const char *const *durable = STRINGS("true", "false"); *durable; durable++) {
        struct daemon *mqd = rig_start(NULL);
        struct peer *peer = peer_connect(mqd);
        const long long today = now_of(peer);

        OK(peer, "{'op':'post','to':'q/t','durable':%s,'key':'k','every':%lld,'body':'tick'}",
           *durable, 10 * HOUR_MS);
        OK(peer, "{'op':'post','to':'q/t','at':%lld,'body':'at'}", today + 5 * HOUR_MS);
        /* Two hours pass, of which the first is known only once the clock is set. */
        daemon_stop(mqd);
        set_clock(peer = reboot_at(mqd, 9000), today + HOUR_MS);
        OK(peer, "{'op':'post','to':'q/t','key':'k','if_pending':'update','body':'tock'}");
        daemon_stop(mqd);
        ADVANCE(reboot_at(mqd, 9000), HOUR_MS);
        daemon_stop(mqd);

        OK(peer = reboot_at(mqd, 9000), "{'op':'subscribe','to':'q'}");
        set_clock(peer, 1000 * WEEK_MS);
        set_clock(peer, 500 * WEEK_MS);
        expect_after(peer, 8 * HOUR_MS, "tock");
        expect_after(peer, 10 * HOUR_MS - 60000, "tock");
        OK(peer, "{'op':'quit','looper':'q','force':true}");
        daemon_stop(mqd);
        faults->wall_shift_s = faults->boot_shift_s = 0;
    }
}
END_TEST

START_TEST(time_down_counts_only_from_a_boot_whose_clock_was_set)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);
    const long long today = now_of(peer);

    OK(peer, "{" POST ",'delay':%lld,'body':'dated'}", 30 * HOUR_MS);
    OK(peer, "{'op':'post','to':'brief/t','durable':true,'ttl':%lld}", 11 * HOUR_MS);
    OK(reboot_at(mqd, 9000), "{" POST ",'delay':%lld,'body':'undated'}", 24 * HOUR_MS);
    reboot_at(mqd, 1000 * WEEK_MS);
    ck_assert_int_eq(count_of(peer = reboot_at(mqd, today + 10 * HOUR_MS), "brief", "pending"), 1);
    await_disk(peer); /* the time down is taken off the ttl in a commit after the start's own */

    set_clock(peer = reboot_at(mqd, 9000), today + 12 * HOUR_MS);
    ck_assert_int_eq(count_of(peer, "brief", "pending"), 0);
    OK(peer, "{'op':'subscribe','to':'q'}");
    expect_after(peer, 18 * HOUR_MS, "dated");
    expect_after(peer, 4 * HOUR_MS - 60000, "undated");
}
END_TEST

/* Sets four deadlines @hours from now, each in a looper of its own whose name ends in @age. */
static void set_deadlines(struct peer *peer, const char *age, int hours)
{
    const long long ms = hours * HOUR_MS;

    OK(peer, "{'op':'post','to':'delay-%s/t','durable':true,'delay':%lld}", age, ms);
    OK(peer, "{'op':'post','to':'ttl-%s/t','durable':true,'ttl':%lld}", age, ms);
    OK(peer, "{'op':'barrier','looper':'barrier-%s','detach':true,'timeout':%lld}", age, ms);
    OK(peer, "{'op':'subscribe','to':'backoff-%s','group':'g','count':1}", age);
    OK(peer, "{'op':'post','to':'backoff-%s/t','durable':true}", age);
    OK(peer, "{'op':'nack','lease':%lld,'delay':%lld}", INT_OF(EVENT(peer, "{}"), "lease"), ms);
    await_disk(peer);
}

static long long count_passed(struct peer *peer, const char *age)
{
    const cJSON *backoff = OK(peer, "{'op':'status','looper':'backoff-%s'}", age);

    return match_test(backoff, "{'idle':false}") +
           count_of(peer, scratch_printf("delay-%s", age), "waiting") + 2 -
           count_of(peer, scratch_printf("ttl-%s", age), "pending") -
           count_of(peer, scratch_printf("barrier-%s", age), "barriers");
}

static void expect_deadlines(struct peer *peer, long long ms, const char *age)
{
    ADVANCE(peer, (double)(ms - 60000));
    ck_assert_int_eq(count_passed(peer, age), 0);
    ADVANCE(peer, 120000);
    ck_assert_int_eq(count_passed(peer, age), 4);
}

START_TEST(setting_the_clock_counts_the_time_down_once_and_only_for_what_was_there)
{
    for (int reboots = 0; reboots < 3; reboots++) {
        struct daemon *mqd = rig_start(NULL);
        struct peer *peer = peer_connect(mqd);
        const long long today = now_of(peer);

        set_deadlines(peer, "old", 10);
        set_deadlines(peer = reboot_at(mqd, 9000), "new", 5);
        set_clock(peer, today + 7 * HOUR_MS);
        set_clock(peer, today + 7 * HOUR_MS);
        await_disk(peer);
        if (reboots)
            peer = reboot_at(mqd, reboots == 1 ? today + 7 * HOUR_MS : 9000);
        expect_deadlines(peer, 3 * HOUR_MS, "old");
        expect_deadlines(peer, 2 * HOUR_MS - 60000, "new");
        daemon_stop(mqd);
        faults->wall_shift_s = faults->boot_shift_s = 0;
    }
}
END_TEST

START_TEST(a_clock_that_is_set_while_the_daemon_is_stopped_counts_too)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);
    const long long today = now_of(peer);

    OK(peer, "{" POST ",'delay':%lld,'body':'old'}", 10 * HOUR_MS);
    OK(reboot_at(mqd, 9000), "{" POST ",'delay':%lld,'body':'new'}", 5 * HOUR_MS);
    daemon_stop(mqd);
    faults->wall_shift_s = (today + 7 * HOUR_MS) / 1000 - time(NULL);
    OK(peer = restart(mqd), "{'op':'subscribe','to':'q'}");
    expect_after(peer, 3 * HOUR_MS, "old");
    expect_after(peer, 2 * HOUR_MS - 60000, "new");
}
END_TEST

START_TEST(what_was_due_keeps_its_order_and_its_when_in_1970)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);
    const long long today = now_of(peer);

    OK(peer, "{" POST ",'delay':20,'body':'b'}");
    OK(peer, "{" POST ",'at':%lld,'body':'a'}", today + 10);
    OK(peer, "{" POST ",'front':true,'body':'front'}");
    OK(peer, "{" POST ",'delay':%lld,'body':'future'}", HOUR_MS);
    ADVANCE(peer, 30);
    const long long first =
        INT_OF(OK(peer, "{'op':'barrier','looper':'q','detach':true}"), "barrier");
    OK(peer, "{" POST ",'body':'c'}");

    peer = reboot_at(mqd, 9000);
    OK(peer, "{" POST ",'body':'d'}");
    const long long second =
        INT_OF(OK(peer, "{'op':'barrier','looper':'q','detach':true}"), "barrier");
    OK(peer, "{" POST ",'body':'e'}");
    set_clock(peer, today + 2 * HOUR_MS);
    OK(peer, "{" POST ",'front':true,'body':'newer-front'}");

    for (int boot = 0; boot < 3; boot++)
        peer = reboot_at(mqd, boot == 1 ? today + WEEK_MS : 9000);
    OK(peer, "{'op':'subscribe','to':'q'}");
    EVENT(peer, "{'body':'newer-front'}");
    EVENT(peer, "{'body':'front','when':%lld}", today);
    EVENT(peer, "{'body':'a','when':%lld}", today + 10);
    EVENT(peer, "{'body':'b','when':%lld}", today + 20);
    NO_EVENT(peer);
    OK(peer, "{'op':'unbarrier','barrier':%lld}", first);
    BODIES(peer, "c d");
    OK(peer, "{'op':'unbarrier','barrier':%lld}", second);
    BODIES(peer, "e future");
}
END_TEST

START_TEST(an_at_that_a_step_made_due_while_stopped_passes_no_barrier)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{" POST ",'at':%lld,'body':'at'}", now_of(peer) + HOUR_MS);
    const long long token =
        INT_OF(OK(peer, "{'op':'barrier','looper':'q','detach':true}"), "barrier");
    faults->wall_shift_s = 2 * 3600;
    await_disk(restart(mqd));
    OK(peer = crash(mqd), "{'op':'subscribe','to':'q'}");
    NO_EVENT(peer);
    OK(peer, "{'op':'unbarrier','barrier':%lld}", token);
    BODIES(peer, "at");
}
END_TEST

START_TEST(a_backoff_runs_on_through_a_reboot_in_1970)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'subscribe','to':'q','group':'g','backoff':5000}");
    OK(peer, "{" POST "}");
    OK(peer, "{'op':'nack','lease':%lld}", INT_OF(EVENT(peer, "{}"), "lease"));
    await_disk(peer);
    OK(peer = reboot_at(mqd, 9000), "{'op':'subscribe','to':'q','group':'g'}");
    ADVANCE(peer, 4999);
    NO_EVENT(peer);
    ADVANCE(peer, 1);
    OK(peer, "{'op':'ack','lease':%lld}", INT_OF(EVENT(peer, "{'attempt':2}"), "lease"));
}
END_TEST

START_TEST(a_delay_that_reschedule_gave_belongs_to_the_boot_that_gave_it)
{
    struct daemon *mqd = rig_start(NULL);
    struct peer *peer = peer_connect(mqd);
    const long long today = now_of(peer);

    OK(peer, "{" POST ",'delay':%lld,'body':'reminder'}", 2 * WEEK_MS);
    peer = reboot_at(mqd, 9000);
    set_clock(peer, today + WEEK_MS);
    OK(peer, "{'op':'reschedule','to':'q','all':true,'delay':%lld}", 2 * HOUR_MS);
    reboot_at(mqd, today + WEEK_MS + HOUR_MS / 2);
    daemon_stop(mqd);
    expect_exactly_at(reboot_at(mqd, today + WEEK_MS + HOUR_MS), today + WEEK_MS + 2 * HOUR_MS,
                      "reminder");
}
END_TEST

START_TEST(a_manual_clock_starts_again_and_every_when_stands)
{
    for (int advance = 0; advance < 2; advance++) {
        struct daemon *mqd = DAEMON_START(.state = true, .manual_clock = true);
        struct peer *peer = peer_connect(mqd);

        ADVANCE(peer, (double)(advance * WEEK_MS));
        OK(peer, "{'op':'post','to':'q/t','body':'due'}");
        const cJSON *reply = OK(peer, "{'op':'post','to':'q/t','delay':%lld,'body':'x'}", HOUR_MS);
        OK(peer = restart(mqd), "{'op':'subscribe','to':'q','count':1}");
        BODIES(peer, "due");
        expect_exactly_at(peer, INT_OF(reply, "when"), "x");
    }
}
END_TEST

START_TEST(on_the_real_clock_a_delay_outlasts_a_reboot)
{
    struct daemon *mqd = rig_start(NULL);
    struct timespec now;

    mqd->options.manual_clock = false;
    struct peer *peer = restart(mqd);
    const long long when = INT_OF(OK(peer, "{" POST ",'delay':300}"), "when");
    faults->boot++;
    OK(peer = crash(mqd), "{'op':'subscribe','to':'q'}");
    EVENT(peer, "{'when':%lld}", when);
    clock_gettime(CLOCK_REALTIME, &now);
    ck_assert_int_ge(now.tv_sec * 1000LL + now.tv_nsec / NS_PER_MS, when);
}
END_TEST

/* The kernel knows nothing of the rig's step, just as when its news is behind other events. */
START_TEST(a_step_back_holds_an_at_before_the_kernel_has_told_of_it)
{
    struct daemon *mqd = rig_start("");

    mqd->options.manual_clock = false;
    struct peer *peer = restart(mqd);
    OK(peer, "{'op':'subscribe','to':'q'}");
    const long long at_ms = now_of(peer);
    faults->wall_shift_s = -3600;
    OK(peer, "{" POST ",'at':%lld}", at_ms);
    NO_EVENT(peer);
}
END_TEST

TEST_SUITE("time", within_a_boot_a_delay_ignores_the_wall_clock_and_an_at_follows_it,
           what_fell_due_while_stopped_goes_out_in_order,
           after_a_reboot_a_delay_is_due_by_the_wall_clock_as_last_set,
           the_delay_of_a_will_starts_after_the_reboot,
           a_device_that_boots_in_1970_fires_nothing_early,
           a_delay_goes_on_with_what_was_left_while_the_clock_is_unset,
           time_down_counts_only_from_a_boot_whose_clock_was_set,
           setting_the_clock_counts_the_time_down_once_and_only_for_what_was_there,
           a_clock_that_is_set_while_the_daemon_is_stopped_counts_too,
           what_was_due_keeps_its_order_and_its_when_in_1970,
           an_at_that_a_step_made_due_while_stopped_passes_no_barrier,
           a_backoff_runs_on_through_a_reboot_in_1970,
           a_delay_that_reschedule_gave_belongs_to_the_boot_that_gave_it,
           a_manual_clock_starts_again_and_every_when_stands,
           on_the_real_clock_a_delay_outlasts_a_reboot,
           a_step_back_holds_an_at_before_the_kernel_has_told_of_it)
