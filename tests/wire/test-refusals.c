/* Bad input gets one line that names the cause, and changes nothing. */
#include "wire/wire.h"

struct refusal {
    const char *detail, *request;
};

static void assert_all_refused(const char *error, const struct refusal *refusals, size_t count)
{
    struct peer *peer = start();
    for (size_t i = 0; i < count; i++) {
        const cJSON *reply = CALL(peer, "%s", refusals[i].request);
        ck_assert_msg(match_test(reply, "{'ok':false,'error':'%s'}", error) &&
                          strstr(TEXT_OF(reply, "detail"), refusals[i].detail),
                      "%s got %s", refusals[i].request, match_show(reply));
    }
    ASSERT_MATCH(OK(peer, "{'op':'stats'}"), "{'loopers':[{'looper':'main','posted':0}]}");
}

START_TEST(invalid_json_is_refused_with_its_offset)
{
    static const struct refusal refusals[] = {
        { "13", "{'op':'ping',}" },
        { "14", "{'op':'ping'} x" },
        { "13", "{'op':'ping'}{'op':'ping'}" },
        { "12", "{'op':'ping'" },
        { "0", "GET / HTTP/1.1" },
        { "32", "{'op':'post','to':'a/b','body':01}" },
        { "31", "{'op':'post','to':'a/b','body':NaN}" },
        { "34", "{'op':'post','to':'a/b','body':[1,]}" },
        { "32", "{'op':'post','to':'a/b','body':'\t'}" },
        { "", "{'op':'post','to':'a/b','body':'\\x'}" },
        { "", "{'op':'post','to':'a/b','body':'\\u12'}" },
        { "", "{'op':'post','to':'a/b','wrong':1,'body':tru}" },
    };
    assert_all_refused("bad_json", refusals, ARRAY_LEN(refusals));
}
END_TEST

START_TEST(invalid_utf8_is_refused)
{
    static const struct refusal refusals[] = {
        { "32", "{'op':'post','to':'a/b','body':'\xff'}" },
        { "32", "{'op':'post','to':'a/b','body':'\x80'}" },
        { "", "{'op':'post','to':'a/b','body':'\xc0\xaf'}" },         /* overlong */
        { "", "{'op':'post','to':'a/b','body':'\xed\xa0\x80'}" },     /* a surrogate */
        { "", "{'op':'post','to':'a/b','body':'\xf4\x90\x80\x80'}" }, /* past U+10FFFF */
        { "", "{'op':'post','to':'a/b','body':'\xe2\x82'}" },         /* cut short */
        { "", "{'op':'post','to':'a/\xe9'}" },                        /* Latin-1 */
    };
    assert_all_refused("bad_json", refusals, ARRAY_LEN(refusals));
}
END_TEST

START_TEST(a_nul_byte_does_not_end_a_line)
{
    struct peer *peer = start();
    peer_write(peer, SPAN("{\"op\":\"ping\"}\0\n"));
    LINE(peer, "{'error':'bad_json'}");
    SYNC(peer);
}
END_TEST

START_TEST(a_request_is_an_object_with_each_field_once)
{
    static const struct refusal refusals[] = {
        { "object", "[]" },
        { "object", "'ping'" },
        { "object", "null" },
        { "op", "{}" },
        { "op", "{'op':1}" },
        { "op", "{'op':'ping','op':'ping'}" },
        { "delay", "{'op':'post','to':'a/b','delay':1,'d\\u0065lay':1}" },
        { "delay", "{'op':'post','to':'a/b','delay':null,'delay':1}" },
        { "Delay", "{'op':'post','to':'a/b','Delay':1}" },
        { "count", "{'op':'post','to':'a/b','count':1}" },
        { "body", "{'op':'ping','body':1}" },
    };
    assert_all_refused("bad_request", refusals, ARRAY_LEN(refusals));
}
END_TEST

START_TEST(required_fields_are_named)
{
    static const struct refusal refusals[] = {
        { "to", "{'op':'post'}" },
        { "to", "{'op':'subscribe'}" },
        { "to", "{'op':'has'}" },
        { "to", "{'op':'remove','all':true}" },
        { "sub", "{'op':'unsubscribe'}" },
        { "looper", "{'op':'barrier'}" },
        { "barrier", "{'op':'unbarrier'}" },
        { "looper", "{'op':'idle'}" },
        { "idle", "{'op':'unidle'}" },
        { "looper", "{'op':'create'}" },
        { "looper", "{'op':'pause'}" },
        { "looper", "{'op':'resume'}" },
        { "looper", "{'op':'quit'}" },
        { "looper", "{'op':'status'}" },
        { "looper", "{'op':'dump'}" },
        { "watch", "{'op':'unwatch'}" },
        { "lease", "{'op':'ack'}" },
        { "lease", "{'op':'nack'}" },
        { "lease", "{'op':'touch'}" },
        { "group", "{'op':'ungroup','looper':'main'}" },
        { "events", "{'op':'rearm','watch':1}" },
    };
    assert_all_refused("bad_request", refusals, ARRAY_LEN(refusals));
}
END_TEST

START_TEST(wrong_types_and_values_are_named)
{
    static const struct refusal refusals[] = {
        { "delay", "{'op':'post','to':'a/b','delay':'500'}" },
        { "at", "{'op':'post','to':'a/b','at':true}" },
        { "front", "{'op':'post','to':'a/b','front':1}" },
        { "quiet", "{'op':'post','to':'a/b','quiet':'yes'}" },
        { "to", "{'op':'post','to':['a/b']}" },
        { "what", "{'op':'post','to':'a/b','what':1.5}" },
        { "tag", "{'op':'post','to':'a/b','tag':7}" },
        { "tag", "{'op':'post','to':'a/b','tag':'\\u0000'}" },
        { "key", "{'op':'post','to':'a/b','key':'\\ud800'}" },
        { "ttl", "{'op':'post','to':'a/b','ttl':0}" },
        { "ttl", "{'op':'post','to':'a/b','ttl':-1}" },
        { "every", "{'op':'post','to':'a/b','key':'k','every':0.999}" },
        { "max_delay", "{'op':'post','to':'a/b','key':'k','max_delay':-1}" },
        { "if_pending", "{'op':'post','to':'a/b','key':'k','if_pending':'merge'}" },
        { "count", "{'op':'subscribe','to':'a','count':0}" },
        { "window", "{'op':'subscribe','to':'a','group':'g','window':0}" },
        { "backoff", "{'op':'subscribe','to':'a','group':'g','backoff':-1}" },
        { "max_attempts", "{'op':'subscribe','to':'a','group':'g','max_attempts':-1}" },
        { "timeout", "{'op':'barrier','looper':'a','timeout':-1}" },
        { "max_messages", "{'op':'create','looper':'a','max_messages':-1}" },
        { "advance", "{'op':'clock','advance':-1}" },
        { "events", "{'op':'rearm','watch':1,'events':['read']}" },
        { "events", "{'op':'rearm','watch':1,'events':'input'}" },
    };
    assert_all_refused("bad_request", refusals, ARRAY_LEN(refusals));
}
END_TEST

START_TEST(conflicting_fields_are_named)
{
    static const struct refusal refusals[] = {
        { "at", "{'op':'post','to':'a/b','delay':1,'at':1}" },
        { "front", "{'op':'post','to':'a/b','delay':1,'front':true}" },
        { "front", "{'op':'post','to':'a/b','at':1,'front':true}" },
        { "if_pending", "{'op':'post','to':'a/b','if_pending':'keep'}" },
        { "max_delay", "{'op':'post','to':'a/b','max_delay':1}" },
        { "every", "{'op':'post','to':'a/b','every':5}" },
        { "front", "{'op':'post','to':'a/b','key':'k','every':5,'front':true}" },
        { "notify", "{'op':'post','to':'a/b','key':'k','every':5,'notify':true}" },
        { "window", "{'op':'subscribe','to':'a','window':2}" },
        { "dead", "{'op':'nack','lease':1,'delay':1,'dead':true}" },
        { "release", "{'op':'nack','lease':1,'release':true,'dead':true}" },
    };
    assert_all_refused("bad_request", refusals, ARRAY_LEN(refusals));
}
END_TEST

START_TEST(an_unset_variable_cannot_wipe_a_queue)
{
    static const struct refusal refusals[] = {
        { "all", "{'op':'remove','to':'main'}" },
        { "all", "{'op':'remove','to':'main','all':false}" },
        { "all", "{'op':'purge','to':'main'}" },
        { "key", "{'op':'remove','to':'main','key':''}" },
        { "key", "{'op':'remove','to':'main','key':null,'what':1}" },
        { "tag", "{'op':'remove','to':'main','tag':'','all':true}" },
        { "what", "{'op':'has','to':'main','what':null}" },
        { "msg", "{'op':'retry','to':'main','msg':null}" },
        { "tag", "{'op':'dump','looper':'main','tag':null}" },
    };
    assert_all_refused("bad_request", refusals, ARRAY_LEN(refusals));
}
END_TEST

START_TEST(unknown_ops_are_refused)
{
    static const struct refusal refusals[] = {
        { "publish", "{'op':'publish','to':'a/b'}" },
        { "PING", "{'op':'PING'}" },
        { "", "{'op':''}" },
    };
    assert_all_refused("unknown_op", refusals, ARRAY_LEN(refusals));
}
END_TEST

START_TEST(bad_addresses_are_refused)
{
    static const struct refusal refusals[] = {
        { "", "{'op':'post','to':''}" },           { "", "{'op':'post','to':'a'}" },
        { "", "{'op':'post','to':'a/'}" },         { "", "{'op':'post','to':'/b'}" },
        { "", "{'op':'post','to':'a//b'}" },       { "", "{'op':'post','to':'a/b c'}" },
        { "", "{'op':'post','to':'a/b\\n'}" },     { "", "{'op':'post','to':'a/\\u007f'}" },
        { "", "{'op':'post','to':'a/*'}" },        { "", "{'op':'post','to':'a/**'}" },
        { "", "{'op':'subscribe','to':'*/b'}" },   { "", "{'op':'subscribe','to':'**'}" },
        { "", "{'op':'subscribe','to':'a/b*'}" },  { "", "{'op':'subscribe','to':'a/**/b'}" },
        { "", "{'op':'subscribe','to':'a/***'}" }, { "", "{'op':'monitor','to':'*'}" },
        { "", "{'op':'has','to':'a/'}" },          { "", "{'op':'create','looper':'a/b'}" },
        { "", "{'op':'barrier','looper':'*'}" },   { "", "{'op':'pause','looper':''}" },
    };
    assert_all_refused("bad_address", refusals, ARRAY_LEN(refusals));
}
END_TEST

START_TEST(what_does_not_exist_is_not_found)
{
    static const struct refusal refusals[] = {
        { "", "{'op':'status','looper':'a'}" },
        { "", "{'op':'dump','looper':'a'}" },
        { "", "{'op':'resume','looper':'a'}" },
        { "", "{'op':'quit','looper':'a'}" },
        { "", "{'op':'unsubscribe','sub':9}" },
        { "", "{'op':'unbarrier','barrier':9}" },
        { "", "{'op':'unidle','idle':9}" },
        { "", "{'op':'unwatch','watch':9}" },
        { "", "{'op':'ack','lease':9}" },
        { "", "{'op':'nack','lease':9}" },
        { "", "{'op':'touch','lease':9}" },
        { "", "{'op':'rearm','watch':9,'events':[]}" },
        { "", "{'op':'ungroup','looper':'main','group':'g'}" },
    };
    assert_all_refused("not_found", refusals, ARRAY_LEN(refusals));
}
END_TEST

START_TEST(durable_needs_a_state_directory)
{
    static const struct refusal refusals[] = {
        { "", "{'op':'post','to':'a/b','durable':true}" },
        { "", "{'op':'create','looper':'a','durable':true}" },
    };
    assert_all_refused("no_store", refusals, ARRAY_LEN(refusals));
}
END_TEST

/* The daemon's own parser is the judge of its detail: it refuses what is not JSON in UTF-8. */
START_TEST(a_detail_that_quotes_the_request_is_valid_json)
{
    static const char *const pieces[] = { "\xe2\x82\xac", "\\'", "\\n", "\\ud800", "\\u0000" };
    static const char *const before[] = { "{'op':'ping','", "{'op':'", "{'op':'post','to':' " };
    static const char *const after[] = { "':1}", "'}", "'}" };
    struct peer *peer = start();
    for (size_t i = 0; i < ARRAY_LEN(pieces) * 3 * 6; i++) {
        peer_send(peer, "%s%.*s%s%s", before[i % 3], (int)(i / 3 % 3), "xx",
                  scratch_repeat(pieces[i / 18], i / 9 % 2 ? 400 : 40), after[i % 3]);
        const char *reply = scratch_printf("%s", peer_line(peer));
        ASSERT_CONTAINS(reply, "\"ok\":false");
        peer_write(
            peer, span_of(scratch_printf("{\"op\":\"post\",\"to\":\"a/b\",\"body\":%s}\n", reply)));
        REPLY(peer, "{'ok':true}");
    }
}
END_TEST

TEST_SUITE("wire/refusals", invalid_json_is_refused_with_its_offset, invalid_utf8_is_refused,
           a_nul_byte_does_not_end_a_line, a_request_is_an_object_with_each_field_once,
           required_fields_are_named, wrong_types_and_values_are_named,
           conflicting_fields_are_named, an_unset_variable_cannot_wipe_a_queue,
           unknown_ops_are_refused, bad_addresses_are_refused, what_does_not_exist_is_not_found,
           durable_needs_a_state_directory, a_detail_that_quotes_the_request_is_valid_json)
