/* What history keeps, for how long, and what a query finds. */
#include <glob.h>
#include <sys/stat.h>

#include "core/host.h"
#include "helpers.h"

static size_t count_threads(const struct daemon *mqd)
{
    glob_t tasks;
    size_t count = 0;

    ck_assert_int_eq(
        glob(scratch_printf("/proc/%d/task/*/comm", mqd->process->pid), 0, NULL, &tasks), 0);
    for (size_t i = 0; i < tasks.gl_pathc; i++)
        count += strcmp(scratch_read(tasks.gl_pathv[i]), "mqd-history\n") == 0;
    globfree(&tasks);
    return count;
}

START_TEST(there_is_no_thread_or_file_until_a_looper_keeps_an_entry)
{
    struct daemon *mqd = DAEMON_START(.state = true);
    struct peer *peer = peer_connect(mqd);
    struct stat file;

    OK(peer, "{'op':'post','to':'q/t'}");
    ENTRIES(peer, "'to':'q'", "[]");
    ck_assert_int_eq(count_threads(mqd), 0);
    ck_assert_int_lt(stat(history_path(mqd, ""), &file), 0);

    OK(peer, "{'op':'create','looper':'q','history':60000}");
    OK(peer, "{'op':'post','to':'q/t','body':2}");
    ENTRIES(peer, "'to':'q'", "[{'body':2}]");
    ck_assert_int_eq(count_threads(mqd), 1);
    ck_assert_int_eq(stat(history_path(mqd, ""), &file), 0);
    ck_assert_int_eq(file.st_mode & 0777, 0600);
}
END_TEST

static long long take_lease(struct peer *peer)
{
    return INT_OF(EVENT(peer, "{'event':'message'}"), "lease");
}

START_TEST(an_entry_is_its_trace_for_every_kind)
{
    struct daemon *mqd = start_keeping("");
    struct peer *peer = peer_connect(mqd), *monitor = peer_connect(mqd);

    OK(monitor, "{'op':'monitor','to':'q'}");
    OK(peer, "{'op':'subscribe','to':'q/job','group':'g','backoff':0}");
    OK(peer, "{'op':'post','to':'q/job','key':'k','tag':'\\u00e9\\n','what':-3,'async':true,"
             "'priority':5,'body':{'a':[1]}}");
    OK(peer, "{'op':'nack','lease':%lld,'release':true}", take_lease(peer));
    OK(peer, "{'op':'nack','lease':%lld,'reason':'','detail':'d','dead':true}", take_lease(peer));
    OK(peer, "{'op':'retry','to':'q','all':true}");
    OK(peer, "{'op':'nack','lease':%lld,'reason':'r','dead':true}", take_lease(peer));
    OK(peer, "{'op':'purge','to':'q','all':true}");
    OK(peer, "{'op':'post','to':'q/job'}");
    OK(peer, "{'op':'ack','lease':%lld}", take_lease(peer));
    OK(peer, "{'op':'unbarrier','barrier':%lld}",
       INT_OF(OK(peer, "{'op':'barrier','looper':'q','label':'l'}"), "barrier"));
    OK(peer, "{'op':'post','to':'q/a','ttl':5}");
    OK(peer, "{'op':'post','to':'q/b','key':'r','every':1,'delay':1000}");
    OK(peer, "{'op':'post','to':'q/c','delay':1000}");
    OK(peer, "{'op':'reschedule','to':'q/c','all':true,'delay':2000}");
    OK(peer, "{'op':'remove','to':'q/c','all':true}");
    ADVANCE(peer, 5);
    OK(peer, "{'op':'quit','looper':'q'}");

    const cJSON *kinds = match_parse("{}");
    for (cJSON *entry = entries_of(peer, "'to':'q'")->child; entry; entry = entry->next) {
        cJSON *trace = (cJSON *)EVENT(monitor, "{'event':'trace'}");

        cJSON_DeleteItemFromObject(trace, "event");
        cJSON_DeleteItemFromObject(trace, "sub");
        cJSON_DeleteItemFromObject(entry, "entry");
        ck_assert_msg(cJSON_Compare(entry, trace, true), "%s is not %s", match_show(entry),
                      match_show(trace));
        if (!cJSON_HasObjectItem(kinds, TEXT_OF(entry, "kind")))
            cJSON_AddNullToObject((cJSON *)kinds, TEXT_OF(entry, "kind"));
    }
    NO_EVENT(monitor);
    ck_assert_int_eq(cJSON_GetArraySize(kinds), TRACE_KINDS);
}
END_TEST

START_TEST(text_stays_text)
{
    struct peer *peer = peer_connect(start_keeping(""));
    const char *keys[] = { "\\u0027; DROP TABLE entries; --", "007", "7", "%", "1e3", "1000" };

    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        OK(peer, "{'op':'post','to':'q/t','key':'%s','tag':'%s','body':%zu}", keys[i], keys[i], i);
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        ENTRIES(peer, scratch_printf("'to':'q','key':'%s'", keys[i]), "[{'key':'%s','body':%zu}]",
                keys[i], i);
        ENTRIES(peer, scratch_printf("'to':'q','tag':'%s'", keys[i]), "[{'body':%zu}]", i);
    }
    REFUSED(peer, "bad_request", "failed", "{'op':'history','to':'q','kind':'failed'}");
}
END_TEST

START_TEST(json_is_kept_as_it_came_up_to_4_kib)
{
    struct peer *peer = peer_connect(start_keeping(""));
    const char *odd = "[ 9007199254740993,1.50e0,\"\\u0000\\ud800\" ]";

    OK(peer, "{'op':'subscribe','to':'q','group':'g'}");
    for (size_t size = 4096; size <= 4097; size++) {
        const char *text = scratch_repeat("x", size - 2);
        OK(peer, "{'op':'post','to':'q/t','body':'%s'}", text);
        OK(peer, "{'op':'ack','lease':%lld,'result':'%s'}", take_lease(peer), text);
    }
    const char *kept = scratch_repeat("x", 4094);
    ENTRIES(peer, "'to':'q'",
            "[{'body':'%s','size':null},{},{'result':'%s','size':null},"
            "{'body':null,'size':4097},{},{'result':null,'size':4097}]",
            kept, kept);

    OK(peer, "{'op':'post','to':'q/t','delay':1,'body':%s}", odd);
    peer_send(peer, "{'op':'history','to':'q','limit':1}");
    ASSERT_CONTAINS(peer_line(peer), odd);
}
END_TEST

START_TEST(reading_needs_subscribe_and_a_result_admin)
{
    NEEDS_ROOT();
    struct daemon *mqd =
        start_keeping("post = 1001\nsubscribe = 1002\n[daemon]\nsocket_mode = 0666\n");
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'subscribe','to':'q','group':'g'}");
    for (size_t size = 1; size <= 5000; size *= 5000) {
        OK(peer, "{'op':'post','to':'q/t'}");
        OK(peer, "{'op':'ack','lease':%lld,'result':'%s'}", take_lease(peer),
           scratch_repeat("x", size));
    }
    REFUSED(peer_connect_as(mqd, 1001, 0), "denied", "subscribe", "{'op':'history','to':'q'}");
    ENTRIES(peer_connect_as(mqd, 1002, 0), "'to':'q','kind':'ack'",
            "[{'result':null},{'size':null}]");
    ENTRIES(peer, "'to':'q','kind':'ack'", "[{'result':'x'},{'size':5002}]");
}
END_TEST

START_TEST(selectors_and_times_narrow_a_query)
{
    struct peer *peer = peer_connect(start_keeping("[looper other]\nhistory = 1d\n"));
    const long long began = ADVANCE(peer, 0);

    OK(peer, "{'op':'post','to':'q/a/t','key':'k','body':1}");
    OK(peer, "{'op':'post','to':'other/a/t','key':'k','body':0}");
    ADVANCE(peer, 1);
    const long long msg =
        INT_OF(OK(peer, "{'op':'post','to':'q/b/t','key':'k','what':2,'body':2}"), "msg");
    ADVANCE(peer, 1);
    OK(peer, "{'op':'barrier','looper':'q'}");

    ENTRIES(peer, "'to':'q','key':'k','limit':1", "[{'body':1},{'body':2}]");
    ENTRIES(peer, "'to':'q/*/t'", "[{'body':1},{'body':2}]");
    ENTRIES(peer, "'to':'q/a/**','key':'k'", "[{'body':1}]");
    ENTRIES(peer, "'to':'q','what':0", "[{'body':1}]");
    ENTRIES(peer, scratch_printf("'to':'q','msg':%lld", msg), "[{'body':2}]");
    ENTRIES(peer, scratch_printf("'to':'other','msg':%lld", msg), "[]");
    ENTRIES(peer, "'to':'q/**','kind':'barrier'", "[{}]");
    ENTRIES(peer, scratch_printf("'to':'q','since':%lld,'until':%lld", began + 1, began + 1),
            "[{'body':2}]");
    ENTRIES(peer, scratch_printf("'to':'q','since':%lld.5,'until':%lld.5", began, began + 1),
            "[{'body':2}]");
    ASSERT_MATCH(OK(peer, "{'op':'history','to':'q','limit':3}"), "{'more':false,'before':null}");
    ASSERT_MATCH(OK(peer, "{'op':'history','to':'q','limit':0}"), "{'entries':[],'more':true}");
    ASSERT_MATCH(OK(peer, "{'op':'history','to':'q','before':0}"), "{'entries':[],'more':false}");
}
END_TEST

/* Each looper takes a block of numbers, so that those of "q" lie in several segments. */
START_TEST(a_key_is_found_in_every_segment)
{
    struct peer *peer = peer_connect(start_keeping("[looper *]\nhistory = 1d\n"));

    for (int round = 0; round < 3; round++) {
        OK(peer, "{'op':'post','to':'q/%d','key':'k','body':%d}", round, round);
        post_passing(peer, "q", 600, 2);
        post_many(peer, 130, scratch_printf("'to':'l%d-%%d/t','key':'k'", round));
    }
    ENTRIES(peer, "'to':'q','key':'k'", "[{'body':0},{'body':1},{'body':2}]");
    ENTRIES(peer, "'to':'q','key':'k','limit':1", "[{'body':0},{'body':1},{'body':2}]");
    ck_assert_int_eq(cJSON_GetArraySize(entries_of(peer, "'to':'q','kind':'post','limit':700")),
                     1803);
}
END_TEST

/* The block of "q" is the last of its segment, and outlasts all others. */
START_TEST(the_index_loses_the_rows_of_blocks_that_are_gone_and_no_others)
{
    struct daemon *mqd = start_keeping("[looper *]\nhistory = 1h\n");
    struct peer *peer = peer_connect(mqd);

    post_many(peer, 62, "'to':'a%d/t','key':'k'");
    OK(peer, "{'op':'post','to':'q/t','key':'k'}");
    post_many(peer, 70, "'to':'b%d/t','key':'k'");
    ADVANCE(peer, HOUR_MS);
    await_history(peer);
    ADVANCE(peer, 10000); /* it may have tidied just before it wrote them */
    WAIT_UNTIL(store_query(history_path(mqd, ""), "SELECT count(*) FROM lookup") == 2);
    ENTRIES(peer, "'to':'q','key':'k'", "[{'entry':%d}]", 63 * 1024);
}
END_TEST

START_TEST(a_query_stops_looking_after_100000)
{
    struct peer *peer = peer_connect(start_keeping(""));

    OK(peer, "{'op':'post','to':'q/t','tag':'old'}");
    post_many(peer, 100000, "'to':'q/t'");
    ASSERT_MATCH(OK(peer, "{'op':'history','to':'q','tag':'old'}"), "{'entries':[],'more':true}");
    ENTRIES(peer, "'to':'q','tag':'old'", "[{'kind':'post'}]");
    OK(peer, "{'op':'quit','looper':'q'}");
}
END_TEST

START_TEST(each_entry_lasts_for_its_own_time_and_leaves_the_file)
{
    struct daemon *mqd = DAEMON_START(.state = true, .manual_clock = true);
    struct peer *peer = peer_connect(mqd);
    const long long times_ms[] = { DAY_MS, HOUR_MS, 7 * DAY_MS };

    for (size_t i = 0; i < ARRAY_LEN(times_ms); i++) {
        OK(peer, "{'op':'create','looper':'q','history':%lld}", times_ms[i]);
        OK(peer, "{'op':'post','to':'q/t','body':%zu}", i);
    }
    ADVANCE(peer, HOUR_MS - 1);
    ENTRIES(peer, "'to':'q'", "[{'body':0},{'body':1},{'body':2}]");
    ADVANCE(peer, 1);
    ENTRIES(peer, "'to':'q'", "[{'body':0},{'body':2}]");
    ADVANCE(peer, 10000);
    WAIT_UNTIL(store_query(history_path(mqd, ""), "SELECT count(*) FROM entries") == 2);

    const long long last = INT_OF(entries_of(peer, "'to':'q'")->child->next, "entry");
    ADVANCE(peer, 7 * DAY_MS);
    ENTRIES(peer, "'to':'q'", "[]");
    WAIT_UNTIL(store_query(history_path(mqd, ""),
                           "SELECT (SELECT count(*) FROM entries) + (SELECT count(*) FROM blocks) +"
                           " (SELECT count(*) FROM loopers) + (SELECT count(*) FROM lookup)") == 0);
    peer = restart(mqd);
    OK(peer, "{'op':'post','to':'q/t'}");
    ck_assert_int_gt(INT_OF(entries_of(peer, "'to':'q'")->child, "entry"), last);
}
END_TEST

START_TEST(entries_expire_in_a_daemon_that_nobody_uses)
{
    struct daemon *mqd = DAEMON_START(.state = true, .config = "[looper q]\nhistory = 200ms\n");

    OK(peer_connect(mqd), "{'op':'post','to':'q/t'}");
    daemon_stop(mqd);
    ck_assert_int_eq(store_query(history_path(mqd, ""), "SELECT max(seq) FROM sqlite_sequence"), 1);
    usleep(200000);
    daemon_configure(mqd, "");
    daemon_restart(mqd);
    WAIT_UNTIL(store_query(history_path(mqd, ""), "SELECT count(*) FROM entries") == 0);
}
END_TEST

START_TEST(entries_outlive_a_stop_a_crash_an_upgrade_and_their_looper)
{
    struct daemon *mqd = start_keeping("");

    OK(peer_connect(mqd), "{'op':'post','to':'q/t','body':'stop'}");
    OK(restart(mqd), "{'op':'post','to':'q/t','body':'crash'}");
    WAIT_UNTIL(store_query(history_path(mqd, ""), "SELECT count(*) FROM entries") == 2);

    struct peer *peer = crash(mqd);
    OK(peer, "{'op':'post','to':'q/t','body':'upgrade'}");
    OK(peer, "{'op':'upgrade'}");
    OK(peer, "{'op':'post','to':'q/t','body':'quit'}");
    OK(peer, "{'op':'quit','looper':'q'}");

    const cJSON *kept = ENTRIES(peer, "'to':'q'",
                                "[{'body':'stop'},{'body':'crash'},{'body':'upgrade'},"
                                "{'body':'quit'},{'kind':'quit'}]");
    ck_assert_int_eq(INT_OF(kept->child->prev, "entry"), INT_OF(kept->child, "entry") + 4);
}
END_TEST

START_TEST(an_attempt_that_a_crash_has_ended_is_a_failure)
{
    struct daemon *mqd = start_keeping("");
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'subscribe','to':'q','group':'g','max_attempts':1}");
    OK(peer, "{'op':'post','to':'q/t','durable':true}");
    take_lease(peer);
    await_disk(peer);
    await_history(peer);
    ENTRIES(crash(mqd), "'to':'q'",
            "[{'kind':'post'},{'kind':'deliver'},"
            "{'kind':'nack','group':'g','attempt':1,'reason':'the daemon crashed'},"
            "{'kind':'dead','group':'g','attempt':1,'reason':'the daemon crashed'}]");
}
END_TEST

START_TEST(max_history_bounds_the_files_at_the_cost_of_the_largest_looper)
{
    struct daemon *mqd =
        start_keeping("[looper quiet]\nhistory = 1d\n[daemon]\nmax_history = 8M\n");
    struct peer *peer = peer_connect(mqd);

    OK(peer, "{'op':'post','to':'quiet/t','body':'older'}");
    for (int i = 0; i < 16; i++) {
        post_passing(peer, "q", 500, 2000);
        await_history(peer);
        ck_assert_int_le(history_size(mqd), 8 * MIB);
    }
    ck_assert_int_gt(history_size(mqd), 5 * MIB);

    daemon_configure(mqd, KEEPS_HISTORY "[daemon]\nmax_history = 2M\n");
    OK(peer, "{'op':'reload'}");
    WAIT_UNTIL(history_size(mqd) <= (long long)(2 * MIB));
    post_passing(peer, "q", 1000, 2000);
    await_history(peer);
    WAIT_UNTIL(history_size(mqd) <= (long long)(2 * MIB));

    const cJSON *kept = entries_of(peer, "'to':'q','kind':'post'");
    int what = 1000 - cJSON_GetArraySize(kept);
    ck_assert(what > 0 && what < 800);
    for (const cJSON *entry = kept->child; entry; entry = entry->next)
        ck_assert_int_eq(INT_OF(entry, "what"), what++);
    ENTRIES(peer, "'to':'quiet'", "[{'body':'older'}]");
}
END_TEST

START_TEST(clients_may_leave_while_they_wait_for_an_answer)
{
    struct daemon *mqd = start_keeping("");
    struct peer *peer = peer_connect(mqd);

    post_passing(peer, "q", 2000, 2);
    for (int i = 0; i < 20; i++) {
        struct peer *asker = peer_connect(mqd);
        peer_send(asker, "{'op':'history','to':'q','limit':1000}");
        peer_close(asker);
    }
    peer_send(peer, "{'op':'history','id':1,'to':'q','limit':1}");
    peer_send(peer, "{'op':'ping','id':2}");
    peer_half_close(peer);
    REPLY(peer, "{'id':1,'entries':[{'what':1999}]}");
    REPLY(peer, "{'id':2}");
    CLOSED(peer);
}
END_TEST

TEST_SUITE("history", there_is_no_thread_or_file_until_a_looper_keeps_an_entry,
           an_entry_is_its_trace_for_every_kind, text_stays_text,
           json_is_kept_as_it_came_up_to_4_kib, reading_needs_subscribe_and_a_result_admin,
           selectors_and_times_narrow_a_query, a_key_is_found_in_every_segment,
           the_index_loses_the_rows_of_blocks_that_are_gone_and_no_others,
           a_query_stops_looking_after_100000,
           each_entry_lasts_for_its_own_time_and_leaves_the_file,
           entries_expire_in_a_daemon_that_nobody_uses,
           entries_outlive_a_stop_a_crash_an_upgrade_and_their_looper,
           an_attempt_that_a_crash_has_ended_is_a_failure,
           max_history_bounds_the_files_at_the_cost_of_the_largest_looper,
           clients_may_leave_while_they_wait_for_an_answer)
