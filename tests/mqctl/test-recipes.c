/* Runs the blocks of docs/recipes.md as they stand, on a manual clock. */
#include "mqctl/run.h"

#define MINUTE 60000
#define MOSQUITTO "/usr/sbin/mosquitto"

/* Starts block number @index, from 0, under the heading that begins with @title. */
static struct process *recipe(const char *title, int index)
{
    char *at = strstr(scratch_read("docs/recipes.md"), scratch_printf("\n## %s", title));

    ck_assert_msg(at, "no recipe '%s'", title);
    while (index-- >= 0) {
        at = strstr(at + 1, "```sh\n");
        ck_assert_ptr_nonnull(at);
    }
    at += strlen("```sh\n");
    return PROCESS_START(SHELL(scratch_printf("%.*s", (int)(strstr(at, "```") - at), at)),
                         IN_SCRATCH, .env = STRINGS("MAKEFLAGS", "MAKELEVEL"));
}

/* Moves the clock, and waits until the jobs that this sets off have ended. */
static void pass(struct peer *peer, const char *looper, double ms)
{
    ADVANCE(peer, ms);
    OUTPUT("idle", looper);
}

START_TEST(every_recipe_has_a_test)
{
    size_t blocks = 0;

    for (const char *at = scratch_read("docs/recipes.md"); (at = strstr(at + 1, "```sh\n"));)
        blocks++;
    ck_assert_uint_eq(blocks, 35);
}

START_TEST(building_after_the_last_change)
{
    struct peer *peer = run_daemon();

    ENDS(0, PROCESS_START(ARGV("mkdir", "src"), IN_SCRATCH));
    scratch_write("Makefile", "all:\n\t@cat src/page\n");
    process_await_errors(recipe("Build when", 0), "Watches established");
    struct process *builder = recipe("Build when", 1);
    scratch_write("src/page", "draft\n");
    AWAIT_STATUS(peer, "site", "{'pending':1}");
    scratch_write("src/page", "final\n");
    ENDS(0, PROCESS_START(ARGV("mkdir", "src/last"), IN_SCRATCH));
    WAIT_UNTIL(strstr(OUTPUT("dump", "site", "--bodies"), "last"));
    pass(peer, "site", 1999);
    ck_assert_str_eq(process_output(builder), "");
    pass(peer, "site", 1);
    pass(peer, "site", MINUTE);
    ck_assert_str_eq(process_output(builder), "final\n");
}

START_TEST(a_reminder)
{
    struct peer *peer = run_daemon();

    run_script("send-reminder", "cat");
    struct process *sender = recipe("A reminder", 2);
    ENDS(0, recipe("A reminder", 0));
    ck_assert_str_eq(process_output(ENDS(0, recipe("A reminder", 1))), "1\n");
    pass(peer, "mail", 24 * 60 * MINUTE);
    ENDS(0, recipe("A reminder", 0));
    pass(peer, "mail", 24 * 60 * MINUTE);
    ck_assert_str_eq(process_output(sender), "{\"user\":7}\n");
}

START_TEST(a_batch)
{
    struct peer *peer = run_daemon();

    run_script("process", "read n; [ $n != 13 ] || [ -e mended ]");
    recipe("A batch", 0);
    struct process *batch = recipe("A batch", 1);
    AWAIT_STATUS(peer, "batch", "{'posted':100}");
    for (int attempt = 0; attempt < 3; attempt++) {
        OUTPUT("idle", "batch");
        ADVANCE(peer, 5000);
    }
    ASSERT_CONTAINS(process_errors(ENDS(1, batch)), "line 13: ");
    ASSERT_CONTAINS(process_errors(batch), "1 of 100 messages failed");
    scratch_write("mended", "");
    ASSERT_CONTAINS(process_output(ENDS(0, recipe("A batch", 2))), "exit status 1  13\n1\n");
    AWAIT_STATUS(peer, "batch", "{'idle':true,'dead':0,'queued':0}");
}

START_TEST(a_backup)
{
    run_daemon();
    run_script("backup", "mqctl list");
    ASSERT_CONTAINS(process_output(ENDS(0, recipe("A backup", 0))), "jobs    paused");
    ASSERT_CONTAINS(process_output(ENDS(0, recipe("A backup", 1))), "jobs    barrier");
    OUTPUT("idle", "jobs", "--timeout", "0");
}

START_TEST(a_dead_mans_switch)
{
    struct peer *peer = run_daemon();
    struct process *alarm = recipe("A dead-man", 1);

    for (int i = 0; i < 3; i++) {
        ENDS(0, recipe("A dead-man", 0));
        pass(peer, "alarm", 9 * MINUTE);
    }
    ck_assert_str_eq(process_output(alarm), "");
    pass(peer, "alarm", MINUTE);
    ck_assert_str_eq(process_output(alarm), "nightly-sync has gone quiet\n");
}

START_TEST(a_repeat)
{
    struct peer *peer = peer_connect(DAEMON_START(.manual_clock = true, .state = true));

    run_script("sync", "echo tick");
    struct process *worker = recipe("Every five", 1);
    ENDS(0, recipe("Every five", 0));
    pass(peer, "ops", 4 * MINUTE);
    ENDS(0, recipe("Every five", 0));
    pass(peer, "ops", MINUTE);
    ck_assert_str_eq(process_output(worker), "tick\n");
    pass(peer, "ops", 60 * MINUTE);
    ck_assert_str_eq(process_output(worker), "tick\ntick\n");
}

START_TEST(a_repeat_survives_a_crash_and_never_overlaps)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = true, .state = true);

    ENDS(0, recipe("Every five", 0));
    daemon_kill(mqd);
    daemon_restart(mqd);
    struct peer *peer = peer_connect(mqd), *workers = peer_connect(mqd);
    for (int i = 0; i < 2; i++)
        OK(workers, "{'op':'subscribe','to':'ops/sync','group':'ops/sync','lease_time':1e8}");
    ADVANCE(peer, 6 * MINUTE);
    AWAIT_STATUS(peer, "ops", "{'leased':1}");
    ADVANCE(peer, 5 * MINUTE);
    AWAIT_STATUS(peer, "ops", "{'leased':1,'queued':1}");
}

START_TEST(a_question)
{
    run_daemon();
    recipe("A question", 0);
    ck_assert_str_eq(process_output(ENDS(0, recipe("A question", 1))), "HELLO\n");
}

static void post_lines(const char *lines)
{
    ENDS(0, PROCESS_START(MQCTL("post", "--lines", "--addressed"), .input = lines));
}

START_TEST(a_last_step)
{
    struct peer *peer = run_daemon();

    scratch_write("a.jpg", "");
    scratch_write("b.jpg", "");
    run_script("thumbnail", "read f; [ $f = a.jpg ] || [ -e mended ] && touch $f.small");
    run_script("pack", "echo $(cat) *.small");
    struct process *packer = recipe("A last step", 2);
    ENDS(0, recipe("A last step", 0));
    recipe("A last step", 1);
    AWAIT_STATUS(peer, "img", "{'acked':1,'failed':1,'pending':1}");
    scratch_write("mended", "");
    ADVANCE(peer, 1000);
    ck_assert_str_eq(process_await_output(packer, "\n"), "album7.zip a.jpg.small b.jpg.small\n");
}

START_TEST(webhooks)
{
    struct peer *peer = run_daemon();

    run_script("deliver", "[ $MQD_TO != hooks/acme ] || [ -e mended ] && echo $MQD_TO $(cat)");
    post_lines("hooks/acme first\n");
    ENDS(0, recipe("Webhooks", 1));
    post_lines("hooks/zeta 1\nhooks/zeta 2\n");
    struct process *worker = recipe("Webhooks", 0);
    AWAIT_STATUS(peer, "hooks", "{'acked':2,'failed':1}");
    scratch_write("mended", "");
    pass(peer, "hooks", 1000);
    ck_assert_str_eq(process_output(worker), "hooks/zeta 1\nhooks/zeta 2\nhooks/acme first\n"
                                             "hooks/acme {\"event\":\"paid\"}\n");
}

START_TEST(a_rate_limit)
{
    struct peer *peer = run_daemon();

    run_script("send", "cat");
    post_lines(scratch_repeat("mail/news issue\n", 30));
    struct process *worker = recipe("A rate limit", 0);
    AWAIT_STATUS(peer, "mail", "{'acked':10,'leased':0}");
    ENDS(0, recipe("A rate limit", 1));
    ADVANCE(peer, 999);
    ASSERT_MATCH(OK(peer, "{'op':'status','looper':'mail'}"), "{'acked':10,'leased':0}");
    ADVANCE(peer, 1);
    AWAIT_STATUS(peer, "mail", "{'acked':20,'leased':0}");
    ASSERT_CONTAINS(process_output(worker), "{\"user\":7}\n");
}

START_TEST(a_post_that_is_sent_again)
{
    struct daemon *mqd = DAEMON_START(.manual_clock = true, .state = true);
    const char *id = process_output(ENDS(0, recipe("A post that is safe", 0)));

    OUTPUT("work", "pay", "--count", "1", "--", "true");
    OUTPUT("post", "other/t", "--durable"); /* the ack did not wait for the disk */
    daemon_kill(mqd);
    daemon_restart(mqd);
    ck_assert_str_eq(process_output(ENDS(0, recipe("A post that is safe", 0))), id);
    FAILS(1, "", "has", "pay");
}

START_TEST(a_large_file)
{
    struct peer *peer = peer_connect(DAEMON_START(.manual_clock = true, .state = true));

    ENDS(0, PROCESS_START(SHELL("mkdir spool; head -c 3M /dev/urandom >talk.mp4"), IN_SCRATCH));
    run_script("encode", "[ $MQD_ATTEMPT = 2 ] && cmp $1 talk.mp4");
    ENDS(0, recipe("Handing over", 0));
    post_lines("video/encode ../talk.mp4\n");
    recipe("Handing over", 1);
    AWAIT_STATUS(peer, "video", "{'failed':2}");
    ADVANCE(peer, 1000);
    AWAIT_STATUS(peer, "video", "{'acked':1,'failed':3}");
    ENDS(0, PROCESS_START(SHELL("rmdir spool && rm talk.mp4"), IN_SCRATCH));
}

START_TEST(a_bounded_log)
{
    struct peer *peer = run_daemon();

    run_script("camera", "seq 1200");
    ENDS(0, recipe("A log", 0));
    const char *kept = process_output(ENDS(0, recipe("A log", 1)));
    ASSERT_CONTAINS(kept, "\"body\":\"201\"");
    ck_assert_ptr_null(strstr(kept, "\"body\":\"200\""));
    AWAIT_STATUS(peer, "log", "{'pending':1000,'dropped':200}");
}

START_TEST(a_current_value)
{
    run_daemon();
    OUTPUT("post", "power/battery", "--retain", "82");
    ENDS(0, recipe("A current value", 0));
    ck_assert_str_eq(process_output(ENDS(0, recipe("A current value", 1))), "81\n");

    struct process *screen = recipe("A current value", 2);
    process_await_output(screen, "\n");
    OUTPUT("post", "power/battery", "--retain", "80");
    ck_assert_str_eq(process_await_output(screen, "80\n"), "power/battery 81\npower/battery 80\n");
}

START_TEST(which_services_are_up)
{
    run_daemon();
    run_script("camera", "mqctl get up; kill -KILL $PPID");
    ck_assert_str_eq(process_output(ENDS(128 + SIGKILL, recipe("Which services", 0))), "up\n");
    WAIT_UNTIL(strstr(process_output(ENDS(0, recipe("Which services", 1))), "up/camera down\n"));
}

/* It listens on a socket in the test's folder alone, and keeps its sessions there. */
static struct process *start_broker(void)
{
    const char *socket = scratch_path("mqtt.sock");
    const char *config = scratch_printf("listener 0 %s\nallow_anonymous true\nuser root\n"
                                        "persistence true\npersistence_file %s\nlog_type all\n",
                                        socket, scratch_path("mqtt.db"));
    struct process *broker =
        PROCESS_START(ARGV(MOSQUITTO, "-c", scratch_write("mosquitto.conf", config)));

    setenv("MQTT", scratch_printf("--unix %s", socket), 1);
    process_await_errors(broker, " running");
    return broker;
}

static void stop_broker(struct process *broker)
{
    process_signal(broker, SIGTERM);
    ENDS(0, broker);
}

static char *shell(const char *script)
{
    return process_output(ENDS(0, PROCESS_START(SHELL(script))));
}

START_TEST(to_a_broker)
{
    NEEDS(access(MOSQUITTO, X_OK) == 0, "mosquitto");
    struct daemon *mqd = DAEMON_START(.manual_clock = true, .state = true);
    struct peer *peer = peer_connect(mqd);
    struct process *broker = start_broker();

    shell("mosquitto_sub $MQTT -c -i test -q 1 -t '#' -E");
    recipe("To an MQTT", 0);
    AWAIT_STATUS(peer, "uplink", "{'subscribers':1}");
    OUTPUT("post", "uplink/door/front", "--wait", "-- $(id) 1");
    stop_broker(broker);

    post_lines("uplink/door/front 2\nuplink/door/front 3\n");
    for (int failed = 1; failed <= 11; failed++) { /* one more than a group allows by default */
        ADVANCE(peer, failed > 1 ? 30000 : 0);
        WAIT_UNTIL(INT_OF(OK(peer, "{'op':'status','looper':'uplink'}"), "failed") == failed);
    }
    start_broker();
    post_lines("uplink/door/front 4\n");
    pass(peer, "uplink", 30000);
    ck_assert_str_eq(shell("mosquitto_sub $MQTT -c -i test -q 1 -t '#' -v -C 4"),
                     "door/front -- $(id) 1\ndoor/front 2\ndoor/front 3\ndoor/front 4\n");
}

START_TEST(from_a_broker)
{
    NEEDS(access(MOSQUITTO, X_OK) == 0, "mosquitto");
    struct peer *peer = peer_connect(DAEMON_START(.state = true));
    struct process *broker = start_broker();

    recipe("From an MQTT", 0);
    process_await_errors(broker, "Sending SUBACK");
    shell("mosquitto_pub $MQTT -q 1 -t sensors/door -m 'open wide'");
    process_await_errors(broker, "Received PUBACK");
    stop_broker(broker);

    /* The subscriber takes a second to come back, and these do not wait for it. */
    start_broker();
    shell("for n in 1 2 3; do mosquitto_pub $MQTT -q 1 -t sensors/door -m $n; done");
    AWAIT_STATUS(peer, "mqtt", "{'pending':4}");
    ck_assert_str_eq(OUTPUT("sub", "mqtt/sensors/door", "--count", "4"), "open wide\n1\n2\n3\n");
}

TEST_SUITE("recipes", every_recipe_has_a_test, a_last_step, webhooks, a_rate_limit,
           a_post_that_is_sent_again, a_large_file, a_current_value, a_bounded_log,
           which_services_are_up, to_a_broker, from_a_broker, building_after_the_last_change,
           a_reminder, a_batch, a_backup, a_dead_mans_switch, a_repeat,
           a_repeat_survives_a_crash_and_never_overlaps, a_question)
