/* Fails each allocation of a session in turn, in the whole daemon. The request that meets the
 * failure is refused and changes nothing, or is carried out in full, or one client is dropped. */
#include <unistd.h>

#include "faults/fault.h"
#include "faults/rig.h"
#include "support/scratch.h"
#include "support/suite.h"

enum {
    POSTER,
    WORKER,
    OBSERVER
};

struct step {
    int client;
    const char *request; /* with ' for " */
};

/* A step whose request starts with this sends a readable pipe along. */
#define WITH_PIPE "\t"
/* And this one's is spaced out, so that it has to be kept between reads. */
#define LONG "  "
#define LONG_BYTES (100 * KIB)

static const struct step messages[] = {
    { WORKER, "{'op':'monitor'}" },
    { POSTER, "{'op':'post','to':'a/x/y','body':1,'notify':true,'what':1,'tag':'t'}" },
    { POSTER, "{'op':'post','to':'a/z','delay':250,'key':'k','body':2,'ttl':5000}" },
    { POSTER, "{'op':'post','to':'a/z','key':'k','if_pending':'update','body':3,'notify':true}" },
    { WORKER, "{'op':'subscribe','to':'a/*/y'}" },
    { WORKER, "{'op':'subscribe','to':'a'}" },
    { POSTER, "{'op':'post','to':'a/r','key':'k','every':100000,'delay':0}" },
    { POSTER, LONG "{'op':'post','to':'a/z','at':7000000000000,'key':'k'}" },
    { POSTER, "{'op':'has','to':'a','key':'k'}" },
    { POSTER, "{'op':'dump','looper':'a','bodies':true}" },
    { POSTER, "{'op':'remove','to':'a','key':'k'}" },
    { POSTER, WITH_PIPE "{'op':'watch','to':'a/w','events':['input'],'body':4}" },
    { WORKER, "{'op':'sync'}" },
    { WORKER, "{'op':'stats'}" },
};

static const struct step work[] = {
    { POSTER, "{'op':'post','to':'a/x','body':1,'notify':true}" },
    { WORKER, "{'op':'subscribe','to':'a','group':'g','lease_time':100000}" },
    { WORKER, "{'op':'nack','lease':2,'reason':'no','dead':true}" },
    { POSTER, "{'op':'dead','to':'a'}" },
    { POSTER, "{'op':'post','to':'a/x','body':2,'notify':true}" },
    { POSTER, "{'op':'barrier','looper':'a','notify':true,'label':'b'}" },
    { POSTER, "{'op':'retry','to':'a'}" },
    { WORKER, "{'op':'ack','lease':3,'result':[1]}" },
    { POSTER, "{'op':'pause','looper':'a','hold':true}" },
    { POSTER, "{'op':'purge','to':'a','all':true}" },
    { POSTER, "{'op':'ungroup','looper':'a','group':'g'}" },
    { POSTER, "{'op':'quit','looper':'a'}" },
};

static const struct step jobs[] = {
    { WORKER, "{'op':'subscribe','to':'a','group':'g','lease_time':100000,'window':9,'rate':9}" },
    { POSTER, "{'op':'post','to':'a/x','key':'k','exclusive':true,'tag':'t','priority':1}" },
    { POSTER, "{'op':'post','to':'a/x','key':'k','exclusive':true,'tag':'t'}" },
    { POSTER, "{'op':'post','to':'a/y','after_tag':'t','notify':true}" },
    { WORKER, "{'op':'subscribe','to':'a','group':'g','max_per_topic':1,'lease_time':100000}" },
    { POSTER, "{'op':'post','to':'a/z','key':'u','unique':100000,'delay':100000}" },
    { POSTER, "{'op':'post','to':'a/z','key':'u','unique':0,'notify':true}" },
    { POSTER, "{'op':'reschedule','to':'a/z','key':'u','delay':0}" },
    { WORKER, "{'op':'nack','lease':2,'reason':'no','detail':'why not'}" },
    { POSTER, "{'op':'scan','to':'a'}" },
    { POSTER, "{'op':'remove','to':'a','tag':'t','interrupt':true}" },
    { WORKER, "{'op':'ack','lease':5}" },
};

static const struct step state[] = {
    { POSTER, "{'op':'create','looper':'a','max_messages':5,'when_full':'drop_oldest'}" },
    { POSTER, "{'op':'post','to':'a/v','retain':true,'body':1}" },
    { POSTER, "{'op':'post','to':'a/v','retain':true,'key':'k','on_close':'post','body':2}" },
    { POSTER, "{'op':'post','to':'a/r','key':'k','every':100000,'on_close':'remove'}" },
    { POSTER,
      "{'op':'post','to':'a/r','key':'k','every':100000,'if_pending':'declare','tag':'t'}" },
    { POSTER, "{'op':'post','to':'a/c','key':'k','cron':'0 0 29 2 *'}" },
    { POSTER, "{'op':'post','to':'a/x','notify':true}" },
    { POSTER, "{'op':'post','to':'a/x','on_close':'remove'}" },
    { POSTER, "{'op':'get','to':'a'}" },
    { WORKER, "{'op':'subscribe','to':'a/v'}" },
    { POSTER, "{'op':'dump','looper':'a'}" },
};

static const struct step loopers[] = {
    { POSTER, "{'op':'create','looper':'a','paused':true}" },
    { WORKER, "{'op':'idle','looper':'b','keep':true,'now':true}" },
    { WORKER, "{'op':'subscribe','to':'c/x','group':'h'}" },
    { POSTER, "{'op':'post','to':'a/x','delay':100000}" },
    { POSTER, "{'op':'quit','looper':'a','safe':true}" },
    { POSTER, "{'op':'resume','looper':'a'}" },
    { POSTER, "{'op':'post','to':'fixed/x'}" },
    { POSTER, "{'op':'quit','looper':'fixed'}" },
    { POSTER, "{'op':'reload'}" },
};

static const struct step stored[] = {
    { WORKER, "{'op':'subscribe','to':'a/x','group':'g','lease_time':100000}" },
    { WORKER, "{'op':'subscribe','to':'a/x'}" },
    { POSTER, "{'op':'post','to':'a/x','durable':true,'body':1}" },
    { POSTER, "{'op':'post','to':'a/y','durable':true,'key':'k'}" },
    { POSTER, "{'op':'post','to':'a/y','durable':true,'key':'k','tag':'t'}" },
    { POSTER, "{'op':'post','to':'a/y','durable':true,'key':'u','unique':100000,'retain':true}" },
    { POSTER, "{'op':'barrier','looper':'a','detach':true}" },
    { POSTER, "{'op':'remove','to':'a','tag':'t'}" },
};

static const char config[] = "[looper fixed]\nquit_allowed = yes\n[group fixed/**]\n";

/* These stand in for libc's. No power is cut here, and hundreds of syncs can take a minute. */
int fsync(UNUSED int fd)
{
    return 0;
}

int fdatasync(UNUSED int fildes)
{
    return 0;
}

struct picture {
    char text[4096];
};

static void send_request(struct rig_client *client, const char *request)
{
    CLEANUP(buffer_deinit) struct buffer line = { 0 };
    int fds[2] = { -1, -1 };

    if (span_starts_with(span_of(request), SPAN(LONG)))
        buffer_printf(&line, "%*s", (int)LONG_BYTES, "");
    for (const char *at = request; *at; at++)
        buffer_append(&line, *at == '\'' ? SPAN("\"") : (struct span){ at, 1 });
    buffer_append(&line, SPAN("\n"));
    if (request[0] == WITH_PIPE[0])
        ck_assert(pipe(fds) == 0 && write(fds[1], "", 1) == 1);
    rig_send(client, buffer_span(&line), fds[0]);
    for (size_t i = 0; i < ARRAY_LEN(fds) && fds[i] >= 0; i++)
        close(fds[i]);
}

/* Returns the reply, which is absent if the client has been dropped. */
static struct span call(struct rig *rig, int who, const char *request)
{
    struct rig_client *client = &rig->clients[who];
    struct span line;

    send_request(client, request);
    rig_settle(rig);
    while (span_starts_with(line = rig_line(client), SPAN("{\"event\":")))
        ;
    ck_assert_msg(line.data || client->at_eof, "no reply to %s", request);
    return line;
}

static bool has(struct span text, const char *part)
{
    return text.data && memmem(text.data, text.size, part, strlen(part));
}

/* The status of every looper, once each has had time to try again. Times are left out, and the
 * count of refusals. */
static struct picture take_picture(struct rig *rig)
{
    struct picture picture = { "" };
    size_t used = 0;

    rig->faulty = false;
    call(rig, OBSERVER, "{'op':'clock','advance':100}");
    struct span stats = call(rig, OBSERVER, "{'op':'stats'}");
    ck_assert(has(stats, "\"loopers\""));
    const char *loopers_at = memmem(stats.data, stats.size, "\"loopers\"", 9);
    for (struct span rest = span_between(loopers_at, stats.data + stats.size); rest.data;) {
        struct span field = span_split(&rest, ',');
        if (!has(field, "\"next\"") && !has(field, "\"oldest\"") && !has(field, "\"refused\"") &&
            used + field.size < sizeof(picture.text))
            used = (size_t)(span_copy(picture.text + used, field) - picture.text);
    }
    rig->faulty = true;
    return picture;
}

static unsigned count_dropped(const struct rig *rig)
{
    return rig->clients[POSTER].at_eof + rig->clients[WORKER].at_eof;
}

static bool with_store;
static const char *state_dir; /* a new one for each run, if so */

static void start(struct rig *rig)
{
    static unsigned runs;

    state_dir = with_store ? scratch_path(scratch_printf("%u", runs++)) : NULL;
    rig_start(rig, config, state_dir);
    rig->faulty = true;
    rig_connect(rig, &rig->clients[POSTER]);
    rig_connect(rig, &rig->clients[WORKER]);
    rig->faulty = false;
    rig_connect(rig, &rig->clients[OBSERVER]);
}

static void stop(struct rig *rig)
{
    const size_t messages = rig_stop(rig);

    if (!with_store)
        return;
    rig_start(rig, config, state_dir);
    ck_assert_uint_eq(rig_stop(rig), messages);
}

/* @done and @undone are how each step leaves things if it succeeds, and if it is left out. */
struct session {
    const struct step *steps;
    size_t count;
    struct picture done[16], undone[16];
};

static void rehearse(struct session *session)
{
    static struct rig rig;

    for (size_t skipped = 0; skipped <= session->count; skipped++) {
        fault = (struct fault){ 0 };
        start(&rig);
        take_picture(&rig);
        for (size_t i = 0; i < skipped; i++) {
            struct span reply = call(&rig, session->steps[i].client, session->steps[i].request);
            ck_assert_msg(has(reply, "\"ok\":true"), "step %zu: %.*s", i, SPAN_ARGS(reply));
            session->done[i] = take_picture(&rig);
        }
        session->undone[skipped] = take_picture(&rig);
        rig_stop(&rig);
    }
}

static void check_step(struct rig *rig, const struct session *session, size_t i)
{
    const char *request = session->steps[i].request;
    const bool healthy = !fault.failed;

    struct span reply = call(rig, session->steps[i].client, request);
    const bool accepted = has(reply, "\"ok\":true") || has(reply, "store_failed"),
               explained = has(reply, "memory");
    const struct picture picture = take_picture(rig);
    if (!healthy || count_dropped(rig))
        return;
    ck_assert_msg(accepted || explained, "%s is refused for another cause", request);
    const struct picture *wanted = accepted ? &session->done[i] : &session->undone[i];
    ck_assert_msg(strcmp(picture.text, wanted->text) == 0, "%s is %s, and leaves\n%s\nand not\n%s",
                  request, accepted ? "accepted" : "refused", picture.text, wanted->text);
}

static void fail_each(const struct step *steps, size_t count)
{
    static struct session session;
    static struct rig rig;

    ck_assert_uint_lt(count, ARRAY_LEN(session.done));
    session.steps = steps;
    session.count = count;
    rehearse(&session);
    const unsigned long allocations = fault.counted;
    ck_assert_uint_gt(allocations, count);

    for (unsigned long spared = 0; spared < allocations; spared++) {
        fault = (struct fault){ .spared = spared, .doomed = 1 };
        start(&rig);
        take_picture(&rig);
        for (size_t i = 0; i < count; i++)
            check_step(&rig, &session, i);
        ck_assert_uint_le(count_dropped(&rig), 1);
        stop(&rig);
    }
}

START_TEST(posting_and_subscribing)
{
    fail_each(messages, ARRAY_LEN(messages));
}
END_TEST

START_TEST(working_in_a_group)
{
    fail_each(work, ARRAY_LEN(work));
}
END_TEST

START_TEST(controlling_jobs)
{
    fail_each(jobs, ARRAY_LEN(jobs));
}
END_TEST

START_TEST(keeping_values_wills_and_schedules)
{
    fail_each(state, ARRAY_LEN(state));
}
END_TEST

START_TEST(making_and_ending_loopers)
{
    fail_each(loopers, ARRAY_LEN(loopers));
}
END_TEST

START_TEST(keeping_messages_on_disk)
{
    with_store = true;
    fail_each(stored, ARRAY_LEN(stored));
}
END_TEST

TEST_SUITE("daemon faults", posting_and_subscribing, working_in_a_group, controlling_jobs,
           keeping_values_wills_and_schedules, making_and_ending_loopers, keeping_messages_on_disk)
