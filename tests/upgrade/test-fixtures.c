/* Every release takes the handover of every earlier one. fixtures/vN is what version N wrote of the
 * scene below, and is never changed. For a new version, add to the scene what is new, and run this
 * with KEEP_HANDOVER naming its fixture. */
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "core/handover.h"
#include "upgrade/upgrade.h"
#include "wire/watch.h"

#define EPOCH_MS 2200000000000LL

/* In the order in which they connect. */
enum {
    ADMIN,
    WORKER,
    POSTER,
    LISTENER,
    SLOW,
    PEERS
};

struct scene {
    struct daemon *mqd;
    struct peer *peers[PEERS];
    struct pipe watched, unused;
};

/* The ids that the second half needs are in the scene itself. */
static void note(struct scene *scene, const char *name, long long id)
{
    POST(scene->peers[ADMIN], "'to':'notes/%s','retain':true,'body':%lld", name, id);
}

static long long noted(struct scene *scene, const char *name)
{
    return INT_OF(nth(DO(scene->peers[ADMIN], "get", "'to':'notes/%s'", name), "values", 0),
                  "body");
}

static void set_up_jobs(struct scene *scene)
{
    struct peer *worker = scene->peers[WORKER], *poster = scene->peers[POSTER];

    SUBSCRIBE(worker, "'to':'jobs','group':'g','window':2,'lease_time':5000,'backoff':700,"
                      "'max_per_topic':1,'rate':4,'per':1000");
    POST(poster, "'to':'jobs/once','key':'k','unique':9000,'body':'done'");
    ACK(worker, LEASE(worker, "'body':'done'"));
    POST(poster, "'to':'jobs/bad','durable':true,'body':'dead'");
    DO(worker, "nack", "'lease':%lld,'dead':true,'reason':'why','detail':'at length'",
       LEASE(worker, "'body':'dead'"));
    POST(poster, "'to':'jobs/b','body':'retried','ttl':60000");
    DO(worker, "nack", "'lease':%lld", LEASE(worker, "'body':'retried'"));
    note(scene, "msg",
         POST(poster,
              "'to':'jobs/a','key':'k','exclusive':true,'tag':'t','notify':true,'body':'running'"));
    note(scene, "lease", LEASE(worker, "'body':'running'"));
    POST(poster, "'to':'jobs/a','key':'k','exclusive':true,'body':'locked'");
    POST(poster, "'to':'jobs/c','priority':5,'key':'k','unique':0,'body':'limited'");
    POST(poster, "'to':'jobs/d','after_tag':'t','priority':-1,'body':'blocked'");
}

static void check_jobs(struct scene *scene)
{
    struct peer *worker = scene->peers[WORKER], *poster = scene->peers[POSTER];

    STATUS(poster, "jobs", "'leased':1,'dead':1,'acked':1,'failed':2,'posted':7,'remembered':2");
    ASSERT_MATCH(DO(poster, "dead", "'to':'jobs','all':true"),
                 "{'messages':[{'reason':'why','detail':'at length','died_at':%lld}]}", EPOCH_MS);
    ASSERT_MATCH(DO(poster, "post", "'to':'jobs/once','key':'k','unique':0"), "{'existed':true}");
    DO(worker, "ack", "'lease':%lld,'result':9", noted(scene, "lease"));
    EVENT(poster, "{'event':'done','msg':%lld,'result':9}", noted(scene, "msg"));
    ADVANCE(poster, 999);
    NO_EVENT(worker);
    ADVANCE(poster, 1);
    ACK(worker, LEASE(worker, "'body':'limited'"));
    ACK(worker, LEASE(worker, "'body':'locked'"));
    ACK(worker, LEASE(worker, "'body':'retried','attempt':2"));
    ACK(worker, LEASE(worker, "'body':'blocked'"));
}

static void set_up_plain(struct scene *scene)
{
    struct peer *poster = scene->peers[POSTER], *listener = scene->peers[LISTENER];

    POST(poster, "'to':'q/t','delay':3000,'key':'k','what':7,'body':'old'");
    POST(poster, "'to':'q/t','key':'k','if_pending':'update','body':'delayed'");
    POST(poster, "'to':'q/t','at':%lld,'tag':'é','durable':true,'body':'at'", EPOCH_MS + 2000);
    POST(poster, "'to':'q/t','delay':4000,'key':'r','every':4000,'body':'repeat'");
    POST(poster, "'to':'ops/t','key':'r','cron':'@daily','tz':'UTC'");
    POST(poster, "'to':'q/t','on_close':'post','body':'will'");
    POST(poster, "'to':'tied/t','on_close':'remove'");
    POST_MANY(poster, 3, "'to':'ring/t','body':%d", i);
    SUBSCRIBE(listener, "'to':'q/*'");
    DO(listener, "monitor", "'to':'tied'");
    DO(listener, "pause", "'looper':'held','hold':true");
    EVENT(listener, "{'event':'paused'}");
    BARRIER(poster, "'looper':'q','timeout':2500,'label':'backup'");
    IDLE(listener, "'looper':'q'");
    POST(poster, "'to':'q/t','body':'held'");
    WATCH(poster, scene->watched.reader, "'to':'q/fd','events':['input'],'body':'ready'");
}

static void check_plain(struct scene *scene)
{
    struct peer *admin = scene->peers[ADMIN], *listener = scene->peers[LISTENER];

    pipe_make_readable(scene->watched);
    MESSAGE(listener, "'body':'ready'");
    ADVANCE(admin, EPOCH_MS + 2499 - NOW(admin));
    NO_EVENT(listener);
    ADVANCE(admin, 1);
    MESSAGE(listener, "'body':'held'");
    MESSAGE(listener, "'body':'at','tag':'é','when':%lld", EPOCH_MS + 2000);
    EVENT(listener, "{'event':'idle'}");
    ADVANCE(admin, 1500);
    MESSAGE(listener, "'body':'delayed','what':7,'when':%lld", EPOCH_MS + 3000);
    MESSAGE(listener, "'body':'repeat'");
    STATUS(admin, "q", "'next':%lld", EPOCH_MS + 8000);
    STATUS(admin, "ops", "'pending':1");
    STATUS(admin, "held", "'paused':true");
    STATUS(admin, "off", "'paused':false");
    POST(admin, "'to':'ring/t','body':3");
    SUBSCRIBE(admin, "'to':'ring'");
    BODIES(admin, "2,3");
    leave(scene->peers[POSTER], admin);
    EVENT(listener, "{'event':'trace','kind':'remove','to':'tied/t'}");
    MESSAGE(listener, "'body':'will'");
}

/* Fills its socket, so that just the end of its output is in the handover. */
static void set_up_slow(struct scene *scene)
{
    struct peer *admin = scene->peers[ADMIN], *slow = scene->peers[SLOW];

    SUBSCRIBE(slow, "'to':'slow'");
    peer_send_fds(slow, &scene->unused.reader, 1);
    SYNC(slow);
    peer_write(slow, SPAN("{\"op\":\"watch\",\"to\":\"slow/fd\","));
    while (post_fits(admin, slow, "slow/t", 3000))
        continue;
    POST(admin, "'to':'slow/t','durable':true,'tag':'last'");
}

static void check_slow(struct scene *scene)
{
    struct peer *slow = scene->peers[SLOW];

    while (!strstr(peer_line(slow), "\"tag\":\"last\""))
        ;
    peer_send(slow, "'events':['input']}");
    REPLY(slow, "{'ok':true}");
    pipe_make_readable(scene->unused);
    MESSAGE(slow, "'to':'slow/fd'");
}

static struct scene start_scene(void)
{
    return (struct scene){
        START_REPLACEABLE(.manual_clock = true, .state = true,
                          .config = "[looper off]\npaused = yes\n"
                                    "[looper ring]\nmax_messages = 2\nwhen_full = drop_oldest\n"),
        .watched = pipe_open(), .unused = pipe_open()
    };
}

static void check_scene(struct scene *scene)
{
    LINE(scene->peers[ADMIN], "{'id':'up','version':'" MQD_VERSION "'}");
    check_jobs(scene);
    check_plain(scene);
    check_slow(scene);
}

START_TEST(the_scene_lives_through_an_upgrade)
{
    struct scene scene = start_scene();
    const char *kept = getenv("KEEP_HANDOVER");

    for (size_t i = 0; i < PEERS; i++)
        SYNC(scene.peers[i] = peer_connect(scene.mqd));
    DO(scene.peers[ADMIN], "clock", "'set':%lld", EPOCH_MS);
    DO(scene.peers[ADMIN], "resume", "'looper':'off'");
    set_up_jobs(&scene);
    set_up_plain(&scene);
    set_up_slow(&scene);
    if (kept)
        install_wrapper("", scratch_printf("cat /proc/self/fd/$MQD_HANDOVER >'%s'", kept));
    peer_send(scene.peers[ADMIN], "{'op':'upgrade','id':'up'}");
    WAIT_UNTIL(strstr(daemon_log(scene.mqd), "upgraded"));
    check_scene(&scene);
}
END_TEST

/* Puts @fd in the place of the descriptor @name, for the daemon to inherit. */
static void replace_fd(cJSON *object, const char *name, int fd)
{
    ck_assert_int_eq(fcntl(fd, F_SETFD, 0), 0);
    ck_assert(cJSON_ReplaceItemInObject(object, name, cJSON_CreateNumber(fd)));
}

static void replace_text(cJSON *object, const char *name, const char *text)
{
    ck_assert(cJSON_ReplaceItemInObject(object, name, cJSON_CreateString(text)));
}

static int listen_at(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    ck_assert(bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(fd, 8) == 0);
    return fd;
}

/* Gives @document the files and descriptors of this run. @ends are the daemon's sockets. */
static void transplant(cJSON *document, struct scene *scene, int ends[static PEERS])
{
    cJSON *store = (cJSON *)nth(document, "store", 0), *looper, *watch;
    const int epoll_fd = epoll_create1(0);

    replace_text(document, "program", built("mqd"));
    replace_text(document, "socket", scene->mqd->socket_path);
    replace_text(document, "state_dir", scene->mqd->state_path);
    replace_text(store, "path", scratch_printf("%s/mqd.db", scene->mqd->state_path));
    replace_fd(store, "directory", open(scene->mqd->state_path, O_RDONLY));
    replace_fd(store, "index", open("/dev/null", O_RDONLY));
    replace_fd(document, "program_fd", open(built("mqd"), O_PATH));
    replace_fd(document, "listener", listen_at(scene->mqd->socket_path));
    replace_fd(document, "watches", epoll_fd);
    for (int i = 0; i < PEERS; i++) {
        int pair[2];
        ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
        ck_assert_int_eq(fcntl(pair[1], F_SETFL, O_NONBLOCK), 0);
        replace_fd((cJSON *)nth(document, "connections", i), "fd", ends[i] = pair[1]);
        scene->peers[i] = peer_adopt(pair[0]);
        scene->peers[i]->daemon = scene->mqd;
    }
    replace_fd((cJSON *)nth(nth(document, "connections", SLOW), "unused", 0), "fd",
               scene->unused.reader);
    cJSON_ArrayForEach(looper, LIST_OF(document, "loopers"))
        cJSON_ArrayForEach(watch, cJSON_GetObjectItem(looper, "watches")) {
            struct epoll_event event = { EPOLLIN | EPOLLONESHOT,
                                         .data.u64 = (uint64_t)INT_OF(watch, "id") };
            ck_assert_int_eq(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, scene->watched.reader, &event), 0);
            replace_fd(watch, "fd", scene->watched.reader);
        }
}

static void take_fixture(const char *path)
{
    struct scene scene = start_scene();
    const char *bytes = scratch_read(path);
    const size_t records = strtoul(bytes + strlen("mqd handover 1   "), NULL, 10);
    cJSON *document = (cJSON *)match_parse(bytes + records);
    int ends[PEERS];

    daemon_stop(scene.mqd); /* which has made a store */
    transplant(document, &scene, ends);
    const char *text = scratch_keep(cJSON_Print(document));
    const int fd = open(scratch_path("handover"), O_RDWR | O_CREAT, 0600);
    ck_assert(write(fd, bytes, records) > 0 && write(fd, text, strlen(text)) > 0);
    scene.mqd->options.process.env = STRINGS(scratch_printf("MQD_HANDOVER=%d", fd));
    daemon_restart(scene.mqd);
    for (int i = 0; i < PEERS; i++)
        close(ends[i]);
    check_scene(&scene);
    daemon_stop(scene.mqd);
}

START_TEST(the_handover_of_version_1_is_taken)
{
    _Static_assert(HANDOVER_VERSION == 1, "each version has a fixture, and a test like this");
    take_fixture("tests/upgrade/fixtures/v1");
}
END_TEST

TEST_SUITE("handover fixtures", the_scene_lives_through_an_upgrade,
           the_handover_of_version_1_is_taken)
