/* `cron` and `schedules`. */
#include "mqctl/run.h"

#define HOUR 3600000LL
#define DAY (24 * HOUR)
#define MARCH 1930089600000LL /* Saturday 2031-03-01 00:00 UTC */

#define AS_TYPED .env = STRINGS("TZ=UTC", scratch_printf("HOME=%s", scratch_path("."))), IN_SCRATCH
#define CRON(...) PROCESS_START(MQCTL("cron", __VA_ARGS__), AS_TYPED)
#define SCHEDULES(...) \
    process_output(ENDS(0, PROCESS_START(MQCTL("schedules", __VA_ARGS__), AS_TYPED)))

static struct peer *start_in_march(bool state)
{
    struct peer *peer = peer_connect(DAEMON_START(.manual_clock = true, .state = state));

    OK(peer, "{'op':'clock','set':%lld}", MARCH);
    return peer;
}

static struct process *run_crontab(struct peer *peer, const char *text)
{
    scratch_write("tab", text);
    struct process *cron = CRON("tab");
    AWAIT_STATUS(peer, "cron", "{'subscribers':1}");
    return cron;
}

static void stop(struct peer *peer, struct process *cron)
{
    process_signal(cron, SIGTERM);
    ENDS(0, cron);
    AWAIT_STATUS(peer, "cron", "{'subscribers':0}");
}

/* Sets the wall clock, which ends no lease. */
static void set_clock(struct peer *peer, long long since_march)
{
    OK(peer, "{'op':'clock','set':%lld}", MARCH + since_march);
    OK(peer, "{'op':'sync'}");
}

static void run_until(struct peer *peer, long long since_march)
{
    set_clock(peer, since_march);
    AWAIT_STATUS(peer, "cron", "{'idle':true}");
}

static const cJSON *queue_of(struct peer *peer)
{
    return LIST_OF(OK(peer, "{'op':'dump','looper':'cron'}"), "queue");
}

static const char *address_at(struct peer *peer, int index)
{
    return TEXT_OF(cJSON_GetArrayItem(queue_of(peer), index), "to");
}

static struct process *check(const char *text, int status)
{
    scratch_write("tab", text);
    return ENDS(status, CRON("--check", "tab"));
}

START_TEST(a_check_shows_times_in_the_zone_of_each_line)
{
    struct process *run = check("0 5 29 2 * one\nCRON_TZ=Asia/Kathmandu\n@yearly two\n"
                                "@reboot three\n0 0 30 2 * four\n"
                                "CRON_TZ=Europe/Berlin\n*/9 2 25-31 3 */7 five\n",
                                0);

    ASSERT_CONTAINS(process_output(run), "-02-29 05:00 +0000  one\n");
    ASSERT_CONTAINS(process_output(run), "-01-01 00:00 +0545  two\n");
    ASSERT_CONTAINS(process_output(run), "-01-01 00:00 +0545\n");
    ASSERT_CONTAINS(process_output(run), "once in each boot");
    ASSERT_CONTAINS(process_errors(run), "tab:5: warning: the rule never matches");
    ASSERT_CONTAINS(process_errors(run), "tab:7: warning: the clocks skip every time");
    ENDS(0, PROCESS_START(SHELL("echo '@daily true' | mqctl cron --check /dev/stdin")));
    ASSERT_CONTAINS(
        process_output(PROCESS_RUN(SHELL("echo '@daily piped' | mqctl cron --check -"))), "piped");
}
END_TEST

START_TEST(a_bad_file_is_refused_with_its_place_and_cause)
{
    ASSERT_CONTAINS(process_errors(check("\n0 0 * 13 * true\n", 2)), "tab:2: ");
    ASSERT_CONTAINS(process_errors(check("@daily true\nCRON_TZ=Asia/tokyo\n", 2)),
                    "tab:2: CRON_TZ: there is no time zone");
    ASSERT_CONTAINS(process_errors(check(scratch_repeat("@daily true\n", 5001), 2)),
                    "tab:5001: a crontab has at most 5000");
    FAILS(2, "No such file", "cron", scratch_path("missing"));
    FAILS(2, "larger than", "cron", "--check", "/dev/zero");
    FAILS(2, "not a regular file", "cron", "/dev/null");
    FAILS(2, "--looper 'a/b'", "cron", "--looper", "a/b", scratch_path("tab"));
}
END_TEST

START_TEST(every_bad_line_is_named_up_to_a_limit)
{
    struct process *run = check("0 25 * * * a\n@daily b\nCRON_TZ=No\nA='c\nCRON_TZ=Nor\n@daily", 2);

    for (int line = 1; line <= 6; line++)
        ck_assert_int_eq(!strstr(process_errors(run), scratch_printf("tab:%d: ", line)), line == 2);
    ck_assert_str_eq(process_output(run), "");
    run = check(scratch_repeat("bad\n", 21), 2);
    ASSERT_CONTAINS(process_errors(run), "tab:20: ");
    ck_assert_ptr_null(strstr(process_errors(run), "tab:21: "));
}
END_TEST

START_TEST(a_command_gets_the_settings_above_it_and_its_input)
{
    struct peer *peer = start_in_march(false);
    struct process *cron = run_crontab(peer, "A=first\n"
                                             "0 1 * * * echo $A,$B,$SHELL,$MQD_WHEN >plain\n"
                                             "A = ' x=y '\nB=b\nHOME=/usr\nCRON_TZ=Asia/Dubai\n"
                                             "0 5 * * * echo \"$A,$B,$PWD,\\%\"; cat%in%put\n");

    run_until(peer, HOUR - 1);
    ck_assert_str_eq(process_output(cron), "");
    run_until(peer, HOUR);
    ck_assert_str_eq(scratch_read(scratch_path("plain")),
                     scratch_printf("first,,/bin/sh,%lld\n", MARCH + HOUR));
    ck_assert_str_eq(process_output(cron), " x=y ,b,/usr,%\nin\nput\n");
}
END_TEST

START_TEST(lines_run_side_by_side_but_none_beside_itself)
{
    struct peer *peer = start_in_march(false);
    struct process *cron =
        run_crontab(peer, "@hourly echo slow; until [ -e go ]; do sleep 0.01; done\n"
                          "0 3 * * * echo quick\n");
    const char *slow = address_at(peer, 0);

    set_clock(peer, HOUR);
    process_await_output(cron, "slow\n");
    OUTPUT("post", slow);
    set_clock(peer, 2 * HOUR);
    set_clock(peer, 3 * HOUR);
    ck_assert_str_eq(process_await_output(cron, "quick\n"), "slow\nquick\n");
    AWAIT_STATUS(peer, "cron", "{'leased':1,'queued':2}");
    ASSERT_CONTAINS(SCHEDULES(slow), "running");
    scratch_write("go", "");
    run_until(peer, 3 * HOUR);
    ck_assert_str_eq(process_output(cron), "slow\nquick\nslow\nslow\n");
}
END_TEST

START_TEST(a_line_waits_for_a_run_that_lost_its_lease)
{
    struct daemon *daemon = DAEMON_START(.manual_clock = true);
    struct peer *peer = peer_connect(daemon);
    struct process *cron =
        run_crontab(peer, "@reboot trap '' TERM; exec 9>lock; flock -n 9 || echo beside; echo ran; "
                          "until [ -e go ]; do sleep 0.01; done\n"
                          "@reboot sleep 0.2; test -e again && touch go\n");

    process_await_output(cron, "ran\n");
    AWAIT_STATUS(peer, "cron", "{'dead':1}");
    daemon_kill(daemon);
    scratch_write("again", "");
    daemon_restart(daemon);
    peer = peer_connect(daemon);
    AWAIT_STATUS(peer, "cron", "{'acked':2}");
    ck_assert_str_eq(process_output(cron), "ran\nran\n");
}
END_TEST

START_TEST(an_address_tells_the_command_but_no_secret)
{
    struct peer *peer = start_in_march(false);

    run_crontab(peer, "0 1 * * * cd /srv/shop && PASS=hush ./dump.sh -p hush 'hush' >/dev/null\n"
                      "0 2 * * * true\n0 3 * * * true\n");
    /* Stored schedules are found by these. */
    ck_assert_str_eq(strrchr(address_at(peer, 0), '/'), "/cd-shop-dump.sh-d4efb8d9");
    ck_assert_str_eq(strrchr(address_at(peer, 1), '/'), "/true-20196085");
    ck_assert_str_eq(strrchr(address_at(peer, 2), '/'), "/true-20196085.2");
}
END_TEST

START_TEST(a_hangup_makes_the_schedules_match_a_good_file)
{
    struct peer *peer = start_in_march(false);
    struct process *cron =
        run_crontab(peer, "0 1 * * * kept\n0 2 * * * moved\n0 3 * * * off\n0 4 * * * gone\n");
    const char *wanted = scratch_printf("[{'msg':%lld},{'to':'%s','when':%lld}]",
                                        INT_OF(cJSON_GetArrayItem(queue_of(peer), 0), "msg"),
                                        address_at(peer, 1), MARCH + 9 * HOUR);

    scratch_write("tab", "0 3 30 2 * off\n0 9 * * * moved\n0 1 * * * kept\n");
    process_signal(cron, SIGHUP);
    WAIT_UNTIL(match_test(queue_of(peer), "%s", wanted));
    scratch_write("tab", "0 8 * * * moved\nCRON_TZ=Nowhere\n");
    process_signal(cron, SIGHUP);
    ASSERT_CONTAINS(process_await_errors(cron, "stay as they were"), "tab:2: ");
    ASSERT_MATCH(queue_of(peer), "%s", wanted);
}
END_TEST

START_TEST(a_file_is_known_by_its_absolute_path)
{
    struct peer *peer = start_in_march(false);

    stop(peer, run_crontab(peer, "@daily true\n"));
    ck_assert_int_eq(mkdir(scratch_path("other"), 0700), 0);
    scratch_write("other/tab", "@daily true\n");
    CRON("other/tab");
    CRON(scratch_path("other/.././tab"));
    AWAIT_STATUS(peer, "cron", "{'subscribers':2,'pending':2}");
}
END_TEST

START_TEST(a_start_catches_up_once_and_repeats_no_reboot_line)
{
    static const char both[] = "@reboot echo boot\n@hourly echo hour\n";
    struct peer *peer = start_in_march(true);
    struct process *cron = run_crontab(peer, scratch_printf("%s@daily echo deleted\n", both));

    process_await_output(cron, "boot\n");
    stop(peer, cron);
    set_clock(peer, 2 * DAY);
    cron = run_crontab(peer, both);
    run_until(peer, 2 * DAY);
    ck_assert_str_eq(process_output(cron), "hour\n");
    ASSERT_MATCH(queue_of(peer), "[{'missed':47}]");
    AWAIT_STATUS(peer, "cron", "{'dead':0}");
}
END_TEST

START_TEST(a_daemon_that_kept_nothing_is_told_again)
{
    struct daemon *daemon = DAEMON_START(.manual_clock = true);
    struct process *cron = run_crontab(peer_connect(daemon), "@reboot echo boot\n@daily true\n");

    process_await_output(cron, "boot\n");
    daemon_restart(daemon);
    struct peer *peer = peer_connect(daemon);
    AWAIT_STATUS(peer, "cron", "{'subscribers':1}");
    WAIT_UNTIL(match_test(queue_of(peer), "[{'cron':'@daily'}]"));
}
END_TEST

START_TEST(a_failure_is_kept_and_does_not_pile_up)
{
    struct peer *peer = start_in_march(true);

    run_crontab(peer, "@hourly echo no room >&2; test -e fixed\nSHELL=/no/sh\n0 1 * * * true\n");
    for (int hour = 1; hour <= 3; hour++)
        run_until(peer, hour * HOUR);
    AWAIT_STATUS(peer, "cron", "{'dead':2,'history':604800000}");
    ASSERT_CONTAINS(OUTPUT("dead", "cron"), "/no/sh");
    ASSERT_MATCH(OK(peer, "{'op':'history','to':'cron','kind':'dead','limit':1}"),
                 "{'entries':[{'attempt':1,'detail':'no room\\n'}]}");
    ASSERT_CONTAINS(SCHEDULES("cron"), "failed now: exit status 1\n");
    scratch_write("fixed", "");
    run_until(peer, 4 * HOUR);
    set_clock(peer, 4 * HOUR + 60000);
    ASSERT_CONTAINS(SCHEDULES("cron"), "succeeded 1m ago\n");
    AWAIT_STATUS(peer, "cron", "{'dead':1}");
}
END_TEST

START_TEST(another_users_message_runs_nothing)
{
    NEEDS_ROOT();
    struct daemon *daemon =
        DAEMON_START(.manual_clock = true, .config = "[daemon]\nsocket_mode = 0666\n");
    struct peer *peer = peer_connect(daemon), *other = peer_connect_as(daemon, 1234, 0);
    struct process *cron = run_crontab(peer, "@daily echo ran\n");

    OK(other, "{'op':'post','to':'%s'}", address_at(peer, 0));
    OK(peer, "{'op':'post','to':'%s-not','body':'echo ran'}", address_at(peer, 0));
    AWAIT_STATUS(peer, "cron", "{'dead':2}");
    ASSERT_CONTAINS(OUTPUT("dead", "cron"), "not posted by the crontab's user");
    ck_assert_str_eq(process_output(cron), "");
}
END_TEST

START_TEST(a_refused_line_is_named_and_the_others_run)
{
    struct peer *peer = start_in_march(false);

    OK(peer, "{'op':'create','looper':'cron','max_messages':1}");
    ASSERT_CONTAINS(process_errors(run_crontab(peer, "@daily one\n@daily two\n")),
                    "tab:2: the daemon refuses the line: ");
    scratch_write("more", "@daily three\n");
    ENDS(4, CRON("more"));
}
END_TEST

START_TEST(schedules_lists_each_repeat_once)
{
    struct peer *peer = start_in_march(false);

    OK(peer, "{'op':'subscribe','to':'b','group':'g','max_attempts':1}");
    OK(peer, "{'op':'post','to':'b/poll','key':'p','every':%lld,'delay':0}", 2 * HOUR);
    OK(peer, "{'op':'nack','lease':%lld,'reason':'no route'}",
       INT_OF(EVENT(peer, "{'event':'message'}"), "lease"));
    OK(peer, "{'op':'post','to':'a/mail','key':'m','cron':'0 9 * * mon','tz':'Asia/Dubai'}");
    OK(peer, "{'op':'post','to':'a/once','key':'o','delay':5}");

    ck_assert_str_eq(
        process_output(ENDS(0, PROCESS_START(MQCTL("schedules"), AS_TYPED))),
        "TO      KEY  RULE         ZONE        NEXT                                 STATE\n"
        "a/mail  m    0 9 * * mon  Asia/Dubai  Mon 2031-03-03 05:00 UTC (in 2d 5h)\n"
        "b/poll  p    every 2h                 Sat 2031-03-01 02:00 UTC (in 2h)     dead: no "
        "route\n");
    ASSERT_MATCH(match_parse(SCHEDULES("--json", "b")), "{'when':%lld}", MARCH + 2 * HOUR);
    OK(peer, "{'op':'remove','to':'b','all':true}");
    ck_assert_str_eq(SCHEDULES("b"), "");
    set_clock(peer, 3 * DAY);
    ASSERT_CONTAINS(SCHEDULES("a"), "(19h ago)  waiting\n");
}
END_TEST

START_TEST(schedules_finds_one_behind_many_other_messages)
{
    struct peer *peer = start_in_march(false);

    for (int i = 0; i < 10050; i++)
        peer_send(peer, "{'op':'post','quiet':true,'to':'a/b'}");
    OK(peer, "{'op':'post','to':'a/last','key':'k','cron':'@daily','tz':'UTC'}");
    ASSERT_CONTAINS(SCHEDULES("a"), "a/last");
}
END_TEST

TEST_SUITE("cron", a_check_shows_times_in_the_zone_of_each_line,
           a_bad_file_is_refused_with_its_place_and_cause, every_bad_line_is_named_up_to_a_limit,
           a_command_gets_the_settings_above_it_and_its_input,
           lines_run_side_by_side_but_none_beside_itself,
           a_line_waits_for_a_run_that_lost_its_lease, an_address_tells_the_command_but_no_secret,
           a_hangup_makes_the_schedules_match_a_good_file, a_file_is_known_by_its_absolute_path,
           a_start_catches_up_once_and_repeats_no_reboot_line,
           a_daemon_that_kept_nothing_is_told_again, a_failure_is_kept_and_does_not_pile_up,
           another_users_message_runs_nothing, a_refused_line_is_named_and_the_others_run,
           schedules_lists_each_repeat_once, schedules_finds_one_behind_many_other_messages)
