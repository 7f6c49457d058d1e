/* Retained values, messages that follow their connection, and bounded buffers. */
#include "wire/users.h"

#define POSTERS OPEN_TO_ALL "[looper *]\npost = daemon, bin\n"

static void assert_values(struct peer *peer, const char *list)
{
    struct peer *late = another(peer);

    SUBSCRIBE(late, "'to':'a'");
    BODIES(late, list);
    leave(late, peer);
}

/* Returns a subscriber of a/b that is not ready, as it has stopped reading. */
static struct peer *stalled_subscriber(struct peer *peer)
{
    struct peer *slow = another(peer);

    SUBSCRIBE(slow, "'to':'a/b'");
    POST_MANY(peer, 40, "'to':'a/b','ttl':1,'body':'%060000d'", i);
    ADVANCE(peer, 1);
    return slow;
}

START_TEST(values_that_waited_for_a_subscriber_are_retained_when_it_leaves)
{
    struct peer *peer = start(), *slow = stalled_subscriber(peer);

    POST_MANY(peer, 3, "'to':'a/b','retain':true,'body':%d", i);
    STATUS(peer, "a", "'waiting':3,'retained':0");
    leave(slow, peer);
    STATUS(peer, "a", "'waiting':0,'retained':1");
    assert_values(peer, "2");
}
END_TEST

START_TEST(a_slow_newcomer_ends_with_the_latest_of_every_value)
{
    struct peer *peer = start(), *late = another(peer);
    long long latest[200] = { 0 };

    POST_MANY(peer, 200, "'to':'a/%d','what':%d,'retain':true,'body':'%010000d'", i, i + 1, i);
    peer_send(late, "{'op':'subscribe','to':'a'}");
    WAIT_UNTIL(count_in(peer, "a", "subscribers") == 1);
    POST_MANY(peer, 100, "'to':'a/%d','what':%d,'retain':true", 2 * i, 2 * i + 1);
    REPLY(late, "{'ok':true}");
    for (int live = 0; live < 100;) {
        const cJSON *event = MESSAGE(late, "'uid':%d", (int)geteuid());
        long long *known = &latest[INT_OF(event, "what") - 1];
        ck_assert_int_gt(INT_OF(event, "msg"), *known);
        *known = INT_OF(event, "msg");
        live += match_test(event, "{'retained':null}");
    }
    NO_EVENT(late);
    for (size_t i = 0; i < ARRAY_LEN(latest); i++)
        ck_assert_int_ne(latest[i], 0);
}
END_TEST

START_TEST(a_durable_value_outlasts_its_deliveries_and_a_crash)
{
    struct daemon *daemon = DAEMON_START(.state = true);
    struct peer *peer = peer_connect(daemon);

    SUBSCRIBE(peer, "'to':'a'");
    POST_MANY(peer, 2, "'to':'a/b','retain':true,'durable':true,'body':%d", i);
    POST(peer, "'to':'a/c','retain':true,'durable':true,'body':2");
    BODIES(peer, "0,1,2");
    assert_values(peer, "1,2");
    POST(peer, "'to':'a/c','retain':true,'body':3");
    POST(peer, "'to':'other/b','durable':true");
    daemon_kill(daemon);
    daemon_restart(daemon);
    assert_values(peer_connect(daemon), "1");
}
END_TEST

START_TEST(get_goes_through_the_values_in_pages)
{
    struct peer *peer = start();

    POST_MANY(peer, 6, "'to':'a/%d/%d','retain':true,'body':%d", i, i % 2, i);
    const cJSON *page = DO(peer, "get", "'to':'a/*/1','limit':2");
    ASSERT_MATCH(page, "{'values':[{'body':1},{'body':3}]}");
    ASSERT_MATCH(DO(peer, "get", "'to':'a/*/1','from':%lld", INT_OF(page, "next")),
                 "{'values':[{'body':5}],'next':null}");
    ASSERT_MATCH(DO(peer, "get", "'to':'a/4/0'"), "{'values':[{'body':4}],'next':null}");
    ASSERT_MATCH(DO(peer, "get", "'to':'missing'"), "{'values':[],'next':null}");
}
END_TEST

START_TEST(a_narrow_pattern_finds_its_values_in_order_among_many)
{
    struct peer *peer = start();

    POST_MANY(peer, 8000, "'to':'a/%d/%d','retain':true,'body':%d", i % 100, i * 37 % 8009, i);
    ck_assert_int_eq(length(DO(peer, "get", "'to':'a/7/*'"), "values"), 80);
    SUBSCRIBE(peer, "'to':'a/7/*'");
    for (int i = 7; i < 8000; i += 100)
        MESSAGE(peer, "'retained':true,'body':%d", i);
    NO_EVENT(peer);
}
END_TEST

START_TEST(a_poster_cannot_touch_anothers_value_now_later_or_by_a_will)
{
    NEEDS_ROOT();
    struct peer *root = start_with(POSTERS), *owner = another_as(root, USER_DAEMON);
    struct peer *other = another_as(root, USER_BIN);

    const long long later =
        POST(other, "'to':'a/b','retain':true,'delay':5,'notify':true,'body':2");
    POST(other, "'to':'a/b','retain':true,'on_close':'post','body':3");
    POST(owner, "'to':'a/b','retain':true,'body':1");
    SYNC(root);
    DONT(other, "denied", "value", "post", "'to':'a/b','retain':true");
    DONT(other, "denied", "subscribe", "get", "'to':'a'");
    ADVANCE(root, 5);
    DONE(other, later, "dropped");
    leave(other, root);
    assert_values(root, "1");
}
END_TEST

START_TEST(a_will_is_posted_at_a_half_close_behind_the_last_post)
{
    struct peer *peer = start(), *service = another(peer);

    POST(service, "'to':'a/b','on_close':'post','body':2");
    SUBSCRIBE(service, "'to':'keeps/open'");
    POST(service, "'to':'a/b','body':1");
    ASSERT_MATCH(DO(peer, "dump", "'looper':'a'"), "{'wills':[{'when':null,'pid':%d}]}", getpid());
    ASSERT_MATCH(DO(peer, "dump", "'to':'a/other'"), "{'wills':[]}");
    peer_half_close(service);
    WAIT_UNTIL(count_in(peer, "a", "pending") == 2);
    assert_values(peer, "1,2");
}
END_TEST

START_TEST(thousands_of_wills_and_ties_all_follow_their_connection)
{
    struct peer *peer = start(), *service = another(peer);

    POST_MANY(service, 3000, "'to':'a/%d','on_close':'%s'", i, i % 2 ? "post" : "remove");
    POST_MANY(service, 10, "'to':'b/%d','on_close':'%s'", i, i % 2 ? "post" : "remove");
    DO(peer, "quit", "'looper':'b'");
    EVENT(service, "{'event':'quit','looper':'b'}");
    POST(service, "'to':'a/last','key':'k','on_close':'post'");
    leave(service, peer);
    ASSERT_MATCH(DO(peer, "post", "'to':'a/last','key':'k'"), "{'existed':true}");
    SYNC(peer);
    STATUS(peer, "a", "'messages':1501,'waiting':1501,'posted':3002");
    DONT(peer, "not_found", "looper", "status", "'looper':'b'");
}
END_TEST

START_TEST(a_will_ends_with_its_users_right)
{
    NEEDS_ROOT();
    struct peer *root = start_with(POSTERS), *service = another_as(root, USER_BIN);

    POST(service, "'to':'a/b','on_close':'post'");
    daemon_configure(root->daemon, OPEN_TO_ALL "[looper *]\npost = daemon\n");
    OK(root, "{'op':'reload'}");
    CLOSED(service);
    STATUS(root, "a", "'messages':0,'posted':0");
}
END_TEST

START_TEST(a_will_follows_its_users_loss_or_gain_of_admin)
{
    NEEDS_ROOT();
    struct peer *root = start_with(POSTERS "admin = bin\n");
    struct peer *demoted = another_as(root, USER_BIN), *promoted = another_as(root, USER_DAEMON);

    POST(demoted, "'to':'a/b','key':'k','on_close':'post','body':3");
    POST(promoted, "'to':'a/c','key':'k','on_close':'post','body':4");
    POST(root, "'to':'a/b','key':'k','body':1");
    POST(root, "'to':'a/c','key':'k','body':2");
    daemon_configure(root->daemon, POSTERS "admin = daemon\n");
    OK(root, "{'op':'reload'}");
    leave(demoted, root);
    leave(promoted, root);
    assert_values(root, "1,4");
}
END_TEST

START_TEST(the_wills_of_a_crash_come_before_the_first_request)
{
    struct daemon *daemon = DAEMON_START(.state = true);
    struct peer *peer = peer_connect(daemon);
    int fd;

    POST_MANY(peer, 20000, "'to':'a/%d','on_close':'post','retain':true,'durable':true", i);
    daemon_kill(daemon);
    daemon->process = daemon_spawn(daemon); /* daemon_restart() would wait until it is idle */
    while ((fd = daemon_dial(daemon->socket_path)) < 0)
        ck_assert(!process_ended(daemon->process));
    POST(peer = peer_adopt(fd), "'to':'a/19999','retain':true,'body':'up'");
    STATUS(peer, "a", "'retained':20000");
    ASSERT_MATCH(DO(peer, "get", "'to':'a/19999'"), "{'values':[{'body':'up'}]}");
    daemon_stop(daemon);
}
END_TEST

START_TEST(a_tied_message_cannot_be_made_durable)
{
    struct peer *peer =
        peer_connect(DAEMON_START(.state = true, .config = "[looper *]\ndurable = yes\n"));

    POST(peer, "'to':'a/b','key':'k','on_close':'remove'");
    DONT(peer, "bad_request", "on_close", "post", "'to':'a/b','key':'k','if_pending':'keep'");
    ASSERT_MATCH(DO(peer, "dump", "'looper':'a'"), "{'queue':[{'durable':null}]}");
}
END_TEST

START_TEST(a_ring_keeps_the_newest_however_long_it_runs)
{
    struct peer *peer = start();

    DO(peer, "create", "'looper':'a','max_messages':5,'when_full':'drop_oldest'");
    POST(peer, "'to':'a/part','tag':'t','body':-1");
    POST(peer, "'to':'a/whole','after_tag':'t','delay':1,'body':-2");
    ADVANCE(peer, 1);
    POST_MANY(peer, 2, "'to':'a/b','body':%d", i);
    POST(peer, "'to':'a/later','delay':5000");
    POST(peer, "'to':'a/b','body':2");
    ASSERT_MATCH(DO(peer, "has", "'to':'a/part'"), "{'found':true}");
    POST_MANY(peer, 5000, "'to':'a/%d','body':%d", i % 3, i);
    STATUS(peer, "a", "'messages':5,'refused':0");
    assert_values(peer, "4996,4997,4998,4999");
}
END_TEST

START_TEST(the_dead_copy_of_a_tied_message_outlasts_its_connection_and_a_stop)
{
    struct daemon *daemon = DAEMON_START(.state = true);
    struct peer *peer = peer_connect(daemon);

    SUBSCRIBE(peer, "'to':'a','group':'g'");
    POST(peer, "'to':'a/b','on_close':'remove','retain':true");
    DO(peer, "nack", "'lease':%lld,'dead':true", INT_OF(MESSAGE(peer, "'attempt':1"), "lease"));
    daemon_restart(daemon);
    STATUS(peer_connect(daemon), "a", "'dead':1,'retained':0");
}
END_TEST

START_TEST(a_poster_drops_only_its_own)
{
    NEEDS_ROOT();
    struct peer *root = start_with(POSTERS "max_messages = 2\nwhen_full = drop_oldest\n");
    struct peer *one = another_as(root, USER_DAEMON), *other = another_as(root, USER_BIN);

    POST(one, "'to':'a/b','body':1");
    POST_MANY(other, 3, "'to':'a/b','body':%d", 10 + i);
    DO(other, "remove", "'to':'a','all':true");
    POST(one, "'to':'a/b','body':2");
    DONT(other, "full", "max_messages", "post", "'to':'a/b'");
    STATUS(root, "a", "'refused':1,'dropped':2");
    assert_values(root, "1,2");
}
END_TEST

START_TEST(a_setting_that_was_given_beats_the_default_after_a_restart_too)
{
    struct daemon *daemon = DAEMON_START(.state = true, .config = "[looper *]\nmax_bytes = 9000\n");
    struct peer *peer = peer_connect(daemon);

    DO(peer, "create", "'looper':'a','max_messages':0");
    STATUS(peer, "a", "'max_messages':10000000,'max_bytes':9000");
    daemon_configure(daemon, "[looper *]\nmax_messages = 8\nmax_bytes = 8000\n");
    daemon_restart(daemon);
    peer = peer_connect(daemon);
    STATUS(peer, "a", "'max_messages':10000000,'max_bytes':8000");
    STATUS(peer, "main", "'max_messages':8");
}
END_TEST

START_TEST(a_first_will_or_tie_may_use_the_reserve_for_small_posts)
{
    struct peer *peer = start_with("[daemon]\nmax_memory_per_user = 1M\n");
    const char *body = scratch_repeat("x", 16 * KIB);

    while (
        match_test(CALL(peer, "{'op':'post','to':'runaway/t','body':'%s'}", body), "{'ok':true}"))
        continue;
    POST_MANY(peer, 30, "'to':'alarm/t','body':'%01000d'", i);
    POST(peer, "'to':'presence/t','on_close':'post'");
    POST(peer, "'to':'presence/t','on_close':'remove'");
    DONT(peer, "full", "max_memory_per_user", "post", "'to':'runaway/t','on_close':'post'");
}
END_TEST

TEST_SUITE("wire/state", a_first_will_or_tie_may_use_the_reserve_for_small_posts,
           values_that_waited_for_a_subscriber_are_retained_when_it_leaves,
           a_slow_newcomer_ends_with_the_latest_of_every_value,
           a_durable_value_outlasts_its_deliveries_and_a_crash,
           get_goes_through_the_values_in_pages,
           a_narrow_pattern_finds_its_values_in_order_among_many,
           a_poster_cannot_touch_anothers_value_now_later_or_by_a_will,
           a_will_is_posted_at_a_half_close_behind_the_last_post,
           thousands_of_wills_and_ties_all_follow_their_connection,
           a_will_follows_its_users_loss_or_gain_of_admin, a_will_ends_with_its_users_right,
           the_wills_of_a_crash_come_before_the_first_request,
           a_tied_message_cannot_be_made_durable, a_ring_keeps_the_newest_however_long_it_runs,
           the_dead_copy_of_a_tied_message_outlasts_its_connection_and_a_stop,
           a_poster_drops_only_its_own,
           a_setting_that_was_given_beats_the_default_after_a_restart_too)
