/* An upgrade between any two requests changes no transcript. Two daemons are sent the same random
 * session, one of them is upgraded now and then, and all their lines must be the same.
 *
 * SESSION_FIRST and SESSION_RUNS choose other seeds; SESSION_SHOW=1 prints the transcript. */
#include <sys/eventfd.h>

#include "support/random.h"
#include "wire/wire.h"

#define RUNS 4
#define STEPS 400
#define PEERS 4
#define REMEMBERED 4

/* In a request, (a|b) is one of those, [a] is there or not, and $NAME is a recent value of that
 * member on the same connection. The daemon refuses some, which must go the same way too. */
#define LOOPER "(q|q|q|q|r)"
#define ADDRESS "'to':'" LOOPER "/(a|a|b|c/d)'"
#define PATTERN "'to':'" LOOPER "(||/a|/*|/c/**)'"
#define KEY "'key':'(k|k|l)'"
#define TAG "'tag':'(s|t)'"
#define GROUP "'group':'(g|g|h)'"
#define TIME "(0|10|10|20|50)"
#define POST_TO "'post'," ADDRESS ",'body':(1|'two'|{'n':333})"
#define EXTRAS \
    "[,'what':(1|2)][," TAG "](|||,'ttl':(20|100))(|||,'priority':(-1|5))[,'durable':true]"
#define SELECTING PATTERN ",('all':true|'all':true|" KEY "|" TAG "|'what':1|'msg':$msg)"

static const struct {
    unsigned weight;
    const char *text;
} requests[] = {
    { 14, POST_TO EXTRAS "(|||,'delay':" TIME "|,'front':true|,'async':true)[,'notify':true]" },
    { 2, POST_TO EXTRAS ",'at':22000000(00000|00100|00400|01000)" },
    { 1, POST_TO ",'volatile':true[,'delay':10]" },
    { 5,
      POST_TO EXTRAS "," KEY "[,'delay':" TIME "][,'if_pending':'(keep|update)'][,'notify':true]" },
    { 1, POST_TO "," KEY ",'delay':20,'max_delay':50" },
    { 5, POST_TO EXTRAS "," KEY ",'exclusive':true" },
    { 4, POST_TO EXTRAS "," KEY ",'unique':(0|50|500)[,'notify':true]" },
    { 3, POST_TO EXTRAS ",'after_tag':'(s|t)'[,'delay':10][,'notify':true]" },
    { 1, POST_TO EXTRAS "," KEY ",'every':(30|200)[,'if_pending':'declare']" },
    { 1, POST_TO "," KEY ",'cron':'* * * * *'[,'tz':'UTC']" },
    { 4, POST_TO EXTRAS "[," KEY "],'retain':true" },
    { 2, POST_TO "[," KEY "][,'retain':true][,'delay':" TIME "],'on_close':'(post|remove)'" },
    { 3, "'subscribe'," PATTERN ",'count':(1|2|5)[,'retained':false]" },
    { 5, "'subscribe','to':'" LOOPER "'," GROUP
         ",'window':(1|1|3),'lease_time':(20|50|5000)[,'count':(1|4)]"
         "[,'max_attempts':(1|2|0)][,'backoff':(0|10)][,'max_per_topic':(0|1|2)]"
         "(|||,'max_in_flight':(0|2)|,'rate':(0|2),'per':50)" },
    { 3, "'unsubscribe','sub':$sub" },
    { 1, "'monitor'[," PATTERN "]" },
    { 8, "'ack','lease':$lease[,'result':7]" },
    { 6, "'nack','lease':$lease(|,'reason':'no'|,'detail':'why'|,'dead':true|,'release':true|,'"
         "delay':20)" },
    { 1, "'touch','lease':$lease" },
    { 1, "'ungroup','looper':'" LOOPER "'," GROUP },
    { 2, "'remove'," SELECTING "[,'interrupt':true]" },
    { 2, "'reschedule'," SELECTING ",'delay':" TIME },
    { 3, "'(retry|retry|purge)'," SELECTING },
    { 3, "'(has|dead|scan)'," SELECTING },
    { 1, "'get'," PATTERN },
    { 1, "'history','limit':5," PATTERN },
    { 4, "'(dump|status)','looper':'" LOOPER "'" },
    { 1, "'quit','looper':'(r|r|r|q)'[,'safe':true],'force':true" },
    { 1, "'create','looper':'" LOOPER "'[,'max_messages':(0|20)][,'max_in_flight':(0|3)]"
         "[,'when_full':'(refuse|drop_oldest)'][,'history':86400000]" },
    { 1, "'status','looper':'made(1|2|3|4)'" },
    { 1, "'has','to':'made(1|2|3|4)','all':true" },
    { 2, "'resume','looper':'made(1|2|3|4)'" },
    { 2, "'idle','looper':'made(1|2|3|4)','now':true" },
    { 2, "'pause','looper':'" LOOPER "'[,'hold':true]" },
    { 6, "'resume','looper':'" LOOPER "'" },
    { 1, "'barrier','looper':'" LOOPER
         "','timeout':(20|50|200)[,'notify':true][,'detach':true][,'label':'é']" },
    { 1, "'unbarrier','barrier':$barrier" },
    { 1, "'idle','looper':'" LOOPER "'[,'keep':true][,'now':true]" },
    { 1, "'unidle','idle':$idle" },
    { 1, "'watch'," ADDRESS ",'events':<'input'>[,'body':4][,'detach':true]" },
    { 1, "'(rearm','events':<'input'>|unwatch'),'watch':$watch" },
    { 8, "'clock','advance':(10|10|10|20|30|60000)" },
    { 1, "'clock','set':22000000(00000|00500|90000)" },
};

static const char *const ids[] = { "msg", "sub", "lease", "barrier", "idle", "watch" };

struct session {
    uint64_t seed, random;
    unsigned step;
    struct side {
        struct daemon *mqd;
        struct peer *admin, *peers[PEERS];
    } sides[2];
    long long recent[PEERS][ARRAY_LEN(ids)][REMEMBERED];
    int watched;
    unsigned *granted; /* for each of `requests`, how often it was */
};

static uint64_t setting(const char *name, uint64_t fallback)
{
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : fallback;
}

/* Returns the first of @stops in @text that is not within brackets. */
static const char *find_outer(const char *text, const char *stops)
{
    for (int depth = 0; depth || !strchr(stops, *text); text++)
        depth += (*text == '(' || *text == '[') - (*text == ')' || *text == ']');
    return text;
}

static const char *expand_id(struct session *s, unsigned peer, const char *name, struct buffer *out)
{
    size_t id = 0;
    while (!span_starts_with(span_of(name), span_of(ids[id])))
        id++;
    const unsigned age = random_below(&s->random, 2) * random_below(&s->random, REMEMBERED);
    buffer_printf(out, "%lld", MAX(s->recent[peer][id][age], 1));
    return name + strlen(ids[id]);
}

/* Expands @text up to the end of its alternative. <> stand for JSON's brackets. */
static void expand(struct session *s, unsigned peer, const char *text, struct buffer *out)
{
    while (!strchr("|)]", *text)) {
        const char c = *text++;
        unsigned choices = 1;
        if (c == '$') {
            text = expand_id(s, peer, text, out);
        } else if (c == '(' || c == '[') {
            for (const char *at = text; *(at = find_outer(at, "|)]")) == '|'; at++)
                choices++;
            for (unsigned skip = random_below(&s->random, choices); skip; skip--)
                text = find_outer(text, "|") + 1;
            if (c == '(' || random_below(&s->random, 2))
                expand(s, peer, text, out);
            text = find_outer(text, ")]") + 1;
        } else {
            buffer_printf(out, "%c", c == '<' ? '[' : c == '>' ? ']' : c);
        }
    }
}

static void remember(struct session *s, unsigned peer, const char *line)
{
    for (size_t id = 0; id < ARRAY_LEN(ids); id++) {
        char member[16];
        const int size = sprintf(member, "\"%s\":", ids[id]);
        const char *found = strstr(line, member);
        long long *recent = s->recent[peer][id];
        const long long value = found ? strtoll(found + size, NULL, 10) : 0;
        if (value && value != recent[0]) {
            memmove(recent + 1, recent, (REMEMBERED - 1) * sizeof(*recent));
            recent[0] = value;
        }
    }
}

/* Sends @request to both, and compares all up to its reply. Returns whether that was a success. */
static bool exchange(struct session *s, unsigned peer, const char *request)
{
    const bool shows = setting("SESSION_SHOW", 0) && strcmp(request, "'sync'") != 0;

    for (size_t i = 0; i < ARRAY_LEN(s->sides); i++)
        peer_send(s->sides[i].peers[peer], "{'op':%s}", request);
    if (shows)
        printf("%u > %s\n", peer, request);
    for (;;) {
        const char *expected = peer_line(s->sides[0].peers[peer]);
        const char *line = peer_line(s->sides[1].peers[peer]);
        if (!expected || !line)
            ck_abort_msg("seed %d: a connection was closed: %.3000s", (int)s->seed,
                         daemon_log(s->sides[!line].mqd));
        size_t same = 0;
        while (line[same] && line[same] == expected[same])
            same++;
        const bool is_reply = span_starts_with(span_of(line), SPAN("{\"ok\""));
        if (shows || (setting("SESSION_SHOW", 0) && !is_reply))
            printf("%u < %s\n", peer, expected), fflush(stdout);
        if (line[same] != expected[same])
            ck_abort_msg("seed %d, step %u, %s:\n%.700s\nhas become\n%.700s", (int)s->seed, s->step,
                         request, expected + same - MIN(same, 300), line + same - MIN(same, 300));
        remember(s, peer, line);
        if (is_reply)
            return span_starts_with(span_of(line), SPAN("{\"ok\":true"));
    }
}

static void make_request(struct session *s, unsigned peer)
{
    CLEANUP(buffer_deinit) struct buffer text = { 0 };
    size_t kind = 0;

    for (unsigned i = 0, total = 0; i < ARRAY_LEN(requests); i++)
        if (random_below(&s->random, total += requests[i].weight) < requests[i].weight)
            kind = i;
    expand(s, peer, requests[kind].text, &text);
    buffer_append(&text, (struct span){ "", 1 });
    for (size_t i = 0; i < ARRAY_LEN(s->sides) && strstr(text.data, "'watch','to'"); i++)
        peer_send_fds(s->sides[i].peers[peer], &s->watched, 1);
    s->granted[kind] += exchange(s, peer, text.data);
}

static void reconnect(struct session *s, unsigned peer)
{
    for (struct side *side = s->sides; side < s->sides + ARRAY_LEN(s->sides); side++) {
        if (side->peers[peer])
            leave(side->peers[peer], side->admin);
        side->peers[peer] = another(side->admin);
    }
}

static void take_step(struct session *s)
{
    const unsigned peer = random_below(&s->random, PEERS), dice = random_below(&s->random, 100);

    if (dice < 3)
        reconnect(s, peer);
    else if (dice < 5 && eventfd_read(s->watched, &(eventfd_t){ 0 }) < 0)
        eventfd_write(s->watched, 1);
    else
        make_request(s, peer);
    for (unsigned i = 0; i < PEERS; i++)
        exchange(s, (peer + i) % PEERS, "'sync'");
    if (random_below(&s->random, 12) == 0) { /* which reads the configuration again */
        if (setting("SESSION_SHOW", 0))
            puts("upgrade");
        OK(s->sides[0].admin, "{'op':'reload'}");
        OK(s->sides[1].admin, "{'op':'upgrade'}");
    }
}

/* Returns the ids of the messages that are there after a crash. */
static char *survivors(struct side *side)
{
    char *list = scratch_printf("%s", "");
    const cJSON *message;

    POST(side->admin, "'to':'main/last','durable':true");
    daemon_kill(side->mqd);
    daemon_configure(side->mqd, "[looper q]\npaused = yes\n");
    daemon_restart(side->mqd);
    const cJSON *reply = DO(peer_connect(side->mqd), "scan", "'to':'q','all':true");
    cJSON_ArrayForEach(message, LIST_OF(reply, "messages"))
        if (!cJSON_HasObjectItem(message, "ttl") && !cJSON_HasObjectItem(message, "after_tag"))
            list = scratch_printf("%s %lld", list, INT_OF(message, "msg"));
    return list;
}

static void run_session(uint64_t seed, unsigned *granted)
{
    struct session s = { .seed = seed, .random = seed, .granted = granted };

    s.watched = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    for (struct side *side = s.sides; side < s.sides + ARRAY_LEN(s.sides); side++) {
        side->mqd = DAEMON_START(.manual_clock = true, .state = true,
                                 .config = "[daemon]\nmax_loopers = 8\nlog_level = error\n");
        side->admin = peer_connect(side->mqd);
        DO(side->admin, "clock", "'set':2200000000000");
    }
    for (unsigned peer = 0; peer < PEERS; peer++)
        reconnect(&s, peer);
    for (; s.step < STEPS; s.step++)
        take_step(&s);
    exchange(&s, 0, "'dump','looper':'q'");
    ck_assert_str_eq(survivors(&s.sides[0]), survivors(&s.sides[1]));
    for (struct side *side = s.sides; side < s.sides + ARRAY_LEN(s.sides); side++) {
        daemon_stop(side->mqd);
        for (unsigned peer = 0; peer < PEERS; peer++)
            peer_close(side->peers[peer]);
    }
    close(s.watched);
}

START_TEST(upgrades_change_no_transcript)
{
    const uint64_t first = setting("SESSION_FIRST", 0);
    const uint64_t runs = setting("SESSION_RUNS", SANITIZED ? RUNS / 2 : RUNS);
    unsigned granted[ARRAY_LEN(requests)] = { 0 };

    for (uint64_t seed = first; seed < first + runs; seed++)
        run_session(seed, granted);
    for (size_t i = 0; i < ARRAY_LEN(requests) && runs >= RUNS; i++)
        ck_assert_msg(granted[i] || (requests[i].weight == 1 && strchr(requests[i].text, '$')),
                      "always refused: %s", requests[i].text);
}
END_TEST

TEST_SUITE("transcripts", upgrades_change_no_transcript)
