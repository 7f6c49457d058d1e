/* The stated size of each line and field, just under and just over. */
#include "wire/wire.h"

#define YEARS_100_MS "3155760000000"

static void send_line_of(struct peer *peer, size_t size, const char *end)
{
    size_t frame = strlen("{'op':'post','to':'a/b','body':''}");
    peer_write(peer, span_of(scratch_printf("{\"op\":\"post\",\"to\":\"a/b\",\"body\":\"%s\"}%s",
                                            scratch_repeat("x", size - frame), end)));
}

static void assert_max_line(struct peer *peer, size_t size)
{
    send_line_of(peer, size, "\n");
    REPLY(peer, "{'ok':true}");
    send_line_of(peer, size, "\r\n");
    REPLY(peer, "{'ok':true}");
    send_line_of(peer, size + 1, "\n");
    ASSERT_CONTAINS(TEXT_OF(REPLY(peer, "{'error':'too_large'}"), "detail"), "max_line");
    STATUS(peer, "a", "'pending':2");
}

START_TEST(a_line_has_at_most_max_line_bytes)
{
    assert_max_line(start(), MIB);
    assert_max_line(start_with("[daemon]\nmax_line = 1K\n"), KIB);
    assert_max_line(start_with("[daemon]\nmax_line = 3M\n"), 3 * MIB);
}
END_TEST

START_TEST(an_endless_line_gets_one_error_and_takes_no_memory)
{
    struct peer *peer = start(), *witness = another(peer);
    struct span chunk = span_of(scratch_repeat("{\"op\":\"ping\"}   ", MIB / 16));
    for (int i = 0; i < 32; i++)
        peer_write(peer, chunk);
    LINE(peer, "{'error':'too_large'}");
    ck_assert_int_lt(statistic(witness, "memory"), 4 * MIB);
    peer_send(peer, "{'op':'ping','id':1}\n{'op':'ping','id':2}");
    LINE(peer, "{'id':2}");
}
END_TEST

START_TEST(a_request_nests_512_deep)
{
    struct peer *peer = start();
    const char *deepest =
        scratch_printf("%s%s", scratch_repeat("[", 511), scratch_repeat("]", 511));
    POST(peer, "'to':'a/b','body':%s", deepest);
    DONT(peer, "too_large", "512", "post", "'to':'a/b','body':{'a':%s}", deepest);
    REFUSED(peer, "too_large", "512", "%s", scratch_repeat("[", 500000));
    ck_assert_int_eq(length(DO(peer, "dump", "'looper':'a','bodies':true"), "queue"), 1);
    SUBSCRIBE(peer, "'to':'a'");
    BODIES(peer, deepest);
}
END_TEST

START_TEST(strings_are_measured_in_bytes_once_unescaped)
{
    static const struct {
        const char *name, *others;
        size_t size;
    } fields[] = {
        { "tag", "'op':'post','to':'a/b'", 255 },
        { "key", "'op':'post','to':'a/b'", 1024 },
        { "tag", "'op':'has','to':'a'", 255 },
        { "key", "'op':'remove','to':'a'", 1024 },
        { "label", "'op':'barrier','looper':'a'", 255 },
        { "group", "'op':'subscribe','to':'b'", 255 },
    };
    struct peer *peer = start();
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        size_t size = fields[i].size;
        const char *begin = scratch_printf("{%s,'%s':'", fields[i].others, fields[i].name);
        OK(peer, "%s%s'}", begin, scratch_repeat("x", size));
        OK(peer, "%s%s'}", begin, scratch_repeat("\\u0078", size));
        REFUSED(peer, "too_large", fields[i].name, "%s%s'}", begin, scratch_repeat("x", size + 1));
        REFUSED(peer, "too_large", fields[i].name, "%s%s\\u00e9'}", begin,
                scratch_repeat("x", size - 1));
    }
}
END_TEST

START_TEST(the_longest_fields_survive_being_escaped)
{
    struct peer *peer = start();
    const char *text = scratch_repeat("\\u0001", 1024), *tag = scratch_repeat("\\u0001", 255);
    const char *topic = scratch_repeat("\\'", 253);
    OK(peer, "{'op':'monitor'}");
    SUBSCRIBE(peer, "'to':'a','group':'%s'", tag);
    POST(peer, "'to':'a/%s','key':'%s','tag':'%s','notify':true", topic, text, tag);
    const cJSON *event;
    do
        event = EVENT(peer, "{'to':'a/%s','key':'%s','tag':'%s'}", topic, text, tag);
    while (!match_test(event, "{'event':'message'}"));
    long long lease = INT_OF(event, "lease");
    DO(peer, "nack", "'lease':%lld,'reason':'%sx','dead':true", lease, text);
    ASSERT_MATCH(DO(peer, "dead", "'to':'a'"), "{'messages':[{'reason':'%s','group':'%s'}]}", text,
                 tag);
}
END_TEST

START_TEST(a_string_id_has_at_most_128_bytes)
{
    struct peer *peer = start();
    const char *id = scratch_repeat("x", 128);
    ASSERT_MATCH(DO(peer, "ping", "'id':'%s'", id), "{'id':'%s'}", id);
    ASSERT_MATCH(DO(peer, "ping", "'id':'%s'", scratch_repeat("\\u0078", 128)), "{'id':'%s'}", id);
    DONT(peer, "too_large", "id", "ping", "'id':'%sx'", id);
}
END_TEST

START_TEST(an_address_has_at_most_255_bytes)
{
    struct peer *peer = start();
    SUBSCRIBE(peer, "'to':'a%s'", scratch_repeat("/*", 127));
    POST(peer, "'to':'a%s','body':1", scratch_repeat("/b", 127));
    BODIES(peer, "1");
    DONT(peer, "bad_address", "255", "post", "'to':'a%sb'", scratch_repeat("/b", 127));
    DONT(peer, "bad_address", "255", "subscribe", "'to':'aa%s'", scratch_repeat("/*", 127));
    const char *looper = scratch_repeat("x", 253);
    SUBSCRIBE(peer, "'to':'%s'", looper);
    POST(peer, "'to':'%s/b','body':2", looper);
    BODIES(peer, "2");
}
END_TEST

START_TEST(what_has_32_bits)
{
    struct peer *peer = start();
    SUBSCRIBE(peer, "'to':'a'");
    POST(peer, "'to':'a/b','what':2147483647");
    MESSAGE(peer, "'what':2147483647");
    POST(peer, "'to':'a/b','what':-2147483648");
    MESSAGE(peer, "'what':-2147483648");
    DONT(peer, "bad_request", "what", "post", "'to':'a/b','what':2147483648");
    DONT(peer, "bad_request", "what", "post", "'to':'a/b','what':-2147483649");
}
END_TEST

START_TEST(a_duration_is_at_most_100_years)
{
    static const char *const fields[][2] = {
        { "delay", "'op':'post','to':'a/b'" },
        { "ttl", "'op':'post','to':'a/b'" },
        { "every", "'op':'post','to':'a/b','key':'1'" },
        { "max_delay", "'op':'post','to':'a/b','key':'2'" },
        { "timeout", "'op':'barrier','looper':'a'" },
        { "lease_time", "'op':'subscribe','to':'a','group':'g'" },
        { "backoff", "'op':'subscribe','to':'a','group':'g'" },
        { "max_backoff", "'op':'subscribe','to':'a','group':'g'" },
        { "advance", "'op':'clock'" },
    };
    struct peer *peer = start();
    for (size_t i = 0; i < ARRAY_LEN(fields); i++) {
        const char *name = fields[i][0], *others = fields[i][1];
        REFUSED(peer, "bad_request", name, "{%s,'%s':" YEARS_100_MS ".001}", others, name);
        REFUSED(peer, "bad_request", name, "{%s,'%s':1e999}", others, name);
        OK(peer, "{%s,'%s':" YEARS_100_MS "}", others, name);
    }
}
END_TEST

START_TEST(far_times_do_not_wrap_round)
{
    static const char *const times[] = { "9223372036854", "9223372036855", "1e18", "1e999" };
    struct peer *peer = start();
    SUBSCRIBE(peer, "'to':'a'");
    for (size_t i = 0; i < ARRAY_LEN(times); i++)
        CALL(peer, "{'op':'post','to':'a/b','at':%s,'ttl':" YEARS_100_MS "}", times[i]);
    POST(peer, "'to':'a/b','delay':" YEARS_100_MS ",'ttl':" YEARS_100_MS ",'body':1");
    DO(peer, "clock", "'set':0");
    DO(peer, "clock", "'advance':3155759999999");
    NO_EVENT(peer);
    ADVANCE(peer, 1);
    BODIES(peer, "1");
}
END_TEST

START_TEST(every_is_at_least_1_and_limit_at_most_10000)
{
    struct peer *peer = start();
    POST(peer, "'to':'a/b','key':'k','every':1");
    POST_MANY(peer, 10000, "'to':'a/b'");
    const cJSON *dump =
        ASSERT_MATCH(DO(peer, "dump", "'looper':'a','limit':10000"), "{'more':true}");
    ck_assert_int_eq(length(dump, "queue"), 10000);
    DONT(peer, "bad_request", "limit", "dump", "'looper':'a','limit':10001");
    DO(peer, "dead", "'to':'a','limit':10000");
    DONT(peer, "bad_request", "limit", "dead", "'to':'a','limit':10001");
}
END_TEST

TEST_SUITE("wire/sizes", a_line_has_at_most_max_line_bytes,
           an_endless_line_gets_one_error_and_takes_no_memory, a_request_nests_512_deep,
           strings_are_measured_in_bytes_once_unescaped, the_longest_fields_survive_being_escaped,
           a_string_id_has_at_most_128_bytes, an_address_has_at_most_255_bytes, what_has_32_bits,
           a_duration_is_at_most_100_years, far_times_do_not_wrap_round,
           every_is_at_least_1_and_limit_at_most_10000)
