/* Every kind of state, across a restart and from the stores in fixtures/, which every later release
 * must open whole. Beside each store is what `dump` showed in the run that wrote it.
 *
 * A release that stores more adds to the scene, and adds its own fixtures by running this with
 * MQD_NEW_FIXTURES=tests/store/fixtures/vN. Those that are there never change. */
#include <unistd.h>

#include "helpers.h"
#include "store/table.h"

/* 2100-01-01. The real clock is before it, so no time has passed for a fixture. */
#define SCENE_MS 4102444800000LL
#define CONFIG "[looper conf]\nmax_messages = 5\n[group conf/** fixed]\n"

static const char *const loopers[] = { "order", "timed", "jobs", "set", "conf", "ending", "fd" };

static long long lease_of(struct peer *worker)
{
    return INT_OF(EVENT(worker, "{'event':'message'}"), "lease");
}

static void build_order(struct peer *peer, const char *post)
{
    OK(peer, "{%s,'to':'order/a','body':'first','what':-7,'tag':'t\\u00e9g'}", post);
    OK(peer, "{'op':'post','durable':true,'to':'order/b/c','body':'second','key':'k'}");
    OK(peer, "{'op':'barrier','looper':'order','detach':true,'label':'deploy','timeout':1e9}");
    OK(peer, "{%s,'to':'order/a','body':'held'}", post);
    OK(peer, "{%s,'to':'order/a','body':'async','async':true}", post);
    OK(peer, "{%s,'to':'order/a','body':'front','front':true}", post);
    OK(peer, "{%s,'to':'order/a','body':'past','at':1000}", post);
    OK(peer, "{'op':'barrier','looper':'order','detach':true}");
}

static void build_timed(struct peer *peer, const char *post)
{
    OK(peer, "{%s,'to':'timed/t','delay':5000,'volatile':true}", post);
    OK(peer, "{%s,'to':'timed/t','at':%lld,'body':[1.5,null]}", post, SCENE_MS + 6000);
    OK(peer, "{%s,'to':'timed/t','ttl':7000,'body':'expires'}", post);
    OK(peer, "{%s,'to':'timed/t','key':'debounce','delay':8000,'max_delay':9000}", post);
    OK(peer, "{%s,'to':'timed/t','key':'throttle','delay':8000,'body':'old'}", post);
    OK(peer, "{%s,'to':'timed/t','key':'throttle','if_pending':'update','body':'new'}", post);
    OK(peer, "{%s,'to':'timed/r','key':'r','every':60000,'at':%lld}", post, SCENE_MS - 150000);
    OK(peer, "{'op':'subscribe','to':'timed/r','count':1}");
    EVENT(peer, "{'key':'r'}");
}

static void build_jobs(struct peer *peer, const char *post)
{
    OK(peer, "{'op':'unsubscribe','sub':%lld}",
       INT_OF(OK(peer, "{'op':'subscribe','to':'jobs/*','group':'idle'}"), "sub"));
    long long sub = INT_OF(OK(peer, "{'op':'subscribe','to':'jobs','group':'g','window':9,"
                                    "'max_attempts':3,'backoff':4000,'max_backoff':50000}"),
                           "sub");
    OK(peer, "{%s,'to':'jobs/t','body':'dead'}", post);
    OK(peer, "{'op':'nack','lease':%lld,'dead':true,'reason':'poison'}", lease_of(peer));
    OK(peer, "{%s,'to':'jobs/t','body':'backoff'}", post);
    OK(peer, "{'op':'nack','lease':%lld}", lease_of(peer));
    OK(peer, "{%s,'to':'jobs/only/g','body':'retried','tag':'r','ttl':1}", post);
    OK(peer, "{'op':'nack','lease':%lld,'dead':true,'reason':''}", lease_of(peer));
    OK(peer, "{'op':'unsubscribe','sub':%lld}", sub);
    OK(peer, "{'op':'retry','to':'jobs','tag':'r'}");
    OK(peer, "{%s,'to':'jobs/t','body':'pending','key':'k'}", post);
}

static void build_loopers(struct peer *peer, const char *post, bool durable)
{
    int fds[2];

    OK(peer, "{'op':'create','looper':'set','paused':true,'quit_allowed':false,'max_messages':2,"
             "'max_bytes':2000,'max_in_flight':1,'ttl':3000,'volatile':true,'durable':true}");
    OK(peer, "{%s,'to':'conf/t'}", post);
    OK(peer, "{%s,'to':'ending/t','body':'last'}", post);
    OK(peer, "{'op':'quit','looper':'ending','safe':true,'force':true}");

    OK(peer, "{'op':'create','looper':'fd','durable':%s}", durable ? "true" : "false");
    ck_assert_int_eq(pipe(fds), 0);
    peer_send_fds(peer, &fds[1], 1);
    OK(peer, "{'op':'watch','to':'fd/t','events':['output'],'detach':true,'body':'fired'}");
    WAIT_UNTIL(count_of(peer, "fd", "pending") == 1);
}

static void build_version_2(struct daemon *mqd, struct peer *peer, const char *post)
{
    struct peer *service = peer_connect(mqd);

    OK(peer, "{'op':'create','looper':'new','history':60000,'when_full':'drop_oldest'}");
    const long long sub =
        INT_OF(OK(peer, "{'op':'subscribe','to':'new/job/*','group':'g','max_attempts':0,'rate':9,"
                        "'per':60000,'max_in_flight':2,'max_per_topic':1,'jitter':0.25}"),
               "sub");
    OK(peer, "{%s,'to':'new/job/once','key':'k','unique':60000}", post);
    OK(peer, "{'op':'ack','lease':%lld}", lease_of(peer));
    OK(peer, "{%s,'to':'new/job/dead','tag':'batch','priority':-5}", post);
    OK(peer, "{'op':'nack','lease':%lld,'dead':true,'detail':'a trace'}", lease_of(peer));
    OK(peer, "{%s,'to':'new/job/turn','key':'k','exclusive':true}", post);
    OK(peer, "{'op':'nack','lease':%lld,'delay':5000}", lease_of(peer));
    OK(peer, "{%s,'to':'new/job/turn','priority':9}", post);
    OK(peer, "{'op':'unsubscribe','sub':%lld}", sub);
    OK(peer, "{%s,'to':'new/last','after_tag':'batch'}", post);
    OK(peer, "{%s,'to':'cron/t','key':'k','cron':'30 3 * * mon','tz':'Asia/Tokyo'}", post);
    OK(peer, "{%s,'to':'new/moved','key':'k','every':100000,'delay':50000}", post);
    OK(peer, "{'op':'reschedule','to':'new/moved','key':'k','delay':60000}");
    OK(peer, "{%s,'to':'new/value','retain':true,'body':81}", post);
    OK(service, "{%s,'to':'will/t','on_close':'post','key':'k','body':'down'}", post);
    OK(service, "{'op':'post','to':'will/t','on_close':'remove','body':'tied'}");
}

/* Leaves a lease open. Unless all is to be @durable, most messages are not. */
static void build_scene(struct daemon *mqd, struct peer *peer, bool durable)
{
    const char *post = durable ? "'op':'post','durable':true" : "'op':'post'";
    struct peer *worker = peer_connect(mqd);

    OK(peer, "{'op':'clock','set':%lld}", SCENE_MS);
    build_order(peer, post);
    build_timed(peer, post);
    build_jobs(peer, post);
    build_loopers(peer, post, durable);
    build_version_2(mqd, peer, post);
    OK(worker, "{'op':'subscribe','to':'busy','group':'g'}");
    OK(worker, "{%s,'to':'busy/t'}", post);
    lease_of(worker);
    await_disk(peer);
}

/* Cuts out the last members of each group, which count from the daemon's start. */
static char *without_counters(char *text)
{
    for (char *at = text; (at = strstr(at, ",\"acked\":"));)
        memmove(at, strchr(at, '}'), strlen(strchr(at, '}')) + 1);
    return text;
}

/* One line for each looper's dump and one for the dead; then those that version 2 adds. */
static char *describe(struct peer *peer)
{
    char *text = "";

    OK(peer, "{'op':'sync'}");
    for (size_t i = 0; i < ARRAY_LEN(loopers); i++) {
        peer_send(peer, "{'op':'dump','looper':'%s','bodies':true}", loopers[i]);
        text = scratch_printf("%s%s\n", text, peer_line(peer));
    }
    peer_send(peer, "{'op':'dead','to':'jobs'}");
    peer_send(peer, "{'op':'dump','looper':'new','bodies':true}");
    peer_send(peer, "{'op':'dead','to':'new'}");
    peer_send(peer, "{'op':'get','to':'new'}");
    for (int i = 0; i < 4; i++)
        text = scratch_printf("%s%s\n", text, peer_line(peer));
    return without_counters(text);
}

/* Later releases may show more. */
static void check_description(struct peer *peer, const char *expected)
{
    struct span got = span_of(describe(peer));

    ASSERT_CONTAINS(expected, "\"poison\"");
    for (struct span rest = span_of(expected); rest.size;) {
        struct span want = span_split(&rest, '\n'), line = span_split(&got, '\n');
        ASSERT_MATCH(match_parse(scratch_printf("%.*s", SPAN_ARGS(line))), "%.*s", SPAN_ARGS(want));
    }
}

/* What `dump` does not show. */
static void check_behaviour(struct peer *peer, bool crashed)
{
    OK(peer, "{'op':'subscribe','to':'busy','group':'g','count':1}");
    OK(peer, "{'op':'ack','lease':%lld}",
       INT_OF(EVENT(peer, "{'attempt':%d}", crashed ? 2 : 1), "lease"));
    OK(peer, "{'op':'subscribe','to':'order'}");
    BODIES(peer, "front past first second async");
    OK(peer, "{'op':'subscribe','to':'ending'}");
    EVENT(peer, "{'body':'last'}");
    EVENT(peer, "{'event':'quit','looper':'ending'}");

    REFUSED(peer, "denied", "", "{'op':'quit','looper':'set'}");
    REFUSED(peer, "full", "max_bytes", "{'op':'post','to':'set/t','body':'%02000d'}", 0);
    OK(peer, "{'op':'post','to':'set/t'}");
    OK(peer, "{'op':'post','to':'set/t'}");
    REFUSED(peer, "full", "max_messages", "{'op':'post','to':'set/t'}");
    ASSERT_MATCH(OK(peer, "{'op':'dump','looper':'set'}"),
                 "{'queue':[{'ttl':3000,'volatile':true,'durable':true},{}]}");

    ASSERT_MATCH(OK(peer, "{'op':'post','to':'jobs/t','key':'k','if_pending':'keep'}"),
                 "{'existed':true}");
    ASSERT_MATCH(OK(peer, "{'op':'post','to':'timed/t','key':'debounce','delay':1e6}"),
                 "{'when':%lld}", SCENE_MS + 9000);
    ADVANCE(peer, 6999);
    const long long pending = count_of(peer, "timed", "pending");
    ADVANCE(peer, 1);
    ck_assert_int_eq(count_of(peer, "timed", "pending"), pending - 1);
    ASSERT_MATCH(OK(peer, "{'op':'has','to':'jobs','tag':'r'}"), "{'found':true}");
}

static void check_version_2(struct peer *peer)
{
    ASSERT_MATCH(OK(peer, "{'op':'status','looper':'new'}"), "{'history':60000}");
    ASSERT_MATCH(OK(peer, "{'op':'post','to':'new/job/once','key':'k','unique':0}"),
                 "{'existed':true}");
    /* Its time has been worked out again, as the real clock is far behind the scene's. */
    ASSERT_MATCH(OK(peer, "{'op':'dump','looper':'cron'}"),
                 "{'queue':[{'cron':'30 3 * * mon','tz':'Asia/Tokyo','exclusive':true}]}");
    OK(peer, "{'op':'subscribe','to':'will'}");
    BODIES(peer, "down");
}

static void check_scene(struct peer *peer, const char *description, int version, bool crashed)
{
    OK(peer, "{'op':'clock','set':%lld}", SCENE_MS);
    check_description(peer, description);
    if (version >= 2)
        check_version_2(peer);
    check_behaviour(peer, crashed);
}

static const char *kind(bool crashed)
{
    return crashed ? "crashed" : "stopped";
}

static void round_trip(bool crashed)
{
    struct daemon *mqd = rig_start("[daemon]\nstop_grace = 0\n" CONFIG);
    struct peer *peer = peer_connect(mqd);
    const char *prefix = getenv("MQD_NEW_FIXTURES");

    build_scene(mqd, peer, crashed);
    const char *description = describe(peer);
    (crashed ? daemon_kill : daemon_stop)(mqd);
    if (prefix) {
        prefix = scratch_printf("%s-%s", prefix, kind(crashed));
        store_query(store_path(mqd, ""), scratch_printf("VACUUM INTO '%s.db'", prefix));
        file_write(scratch_printf("%s.jsonl", prefix), span_of(description));
    }
    faults->boot++;
    OK(restart(mqd), "{'op':'clock','set':%lld}", SCENE_MS);
    faults->boot++; /* once more, as what was loaded must be saved as well */
    check_scene(restart(mqd), description, STORE_FORMAT, crashed);
}

static void open_fixture(int version, bool crashed)
{
    struct daemon *mqd = DAEMON_START(.state = true, .manual_clock = true, .config = CONFIG);
    const char *prefix = scratch_printf("tests/store/fixtures/v%d-%s", version, kind(crashed));
    const char *description = scratch_read(scratch_printf("%s.jsonl", prefix));

    daemon_stop(mqd);
    file_write(store_path(mqd, ""), file_read(scratch_printf("%s.db", prefix)));
    ck_assert_int_eq(store_query(store_path(mqd, ""), "PRAGMA user_version"), version);
    check_scene(restart(mqd), description, version, crashed);
}

START_TEST(a_clean_stop_keeps_every_kind_of_state)
{
    round_trip(false);
}
END_TEST

START_TEST(a_crash_keeps_every_kind_of_durable_state)
{
    round_trip(true);
}
END_TEST

START_TEST(a_stopped_store_of_version_1_opens_whole)
{
    open_fixture(1, false);
}
END_TEST

START_TEST(a_crashed_store_of_version_1_opens_whole)
{
    open_fixture(1, true);
}
END_TEST

START_TEST(a_stopped_store_of_version_2_opens_whole)
{
    open_fixture(2, false);
}
END_TEST

START_TEST(a_crashed_store_of_version_2_opens_whole)
{
    open_fixture(2, true);
}
END_TEST

TEST_SUITE("fixture", a_clean_stop_keeps_every_kind_of_state,
           a_crash_keeps_every_kind_of_durable_state, a_stopped_store_of_version_1_opens_whole,
           a_crashed_store_of_version_1_opens_whole, a_stopped_store_of_version_2_opens_whole,
           a_crashed_store_of_version_2_opens_whole)
