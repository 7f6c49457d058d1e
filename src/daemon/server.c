#include "daemon/server.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "daemon/configure.h"
#include "daemon/event.h"
#include "daemon/input.h"
#include "daemon/ops/ops.h"
#include "daemon/persist/persist.h"

/* What the loopers may do in one pass, beside what requests cause directly. */
#define PASS_BUDGET 2048
/* Giving back less memory than this, or more often, would cost a steady load page faults. */
#define TRIM_BYTES (4 * MIB)
#define TRIM_PERIOD_NS NS_PER_SEC

static void on_signal(struct source *source, UNUSED uint32_t events)
{
    struct server *server = CONTAINER_OF(source, struct server, signals);
    struct signalfd_siginfo info;

    if (read(source->fd, &info, sizeof(info)) != sizeof(info))
        return;
    if (info.ssi_signo == SIGHUP)
        server->reload_signalled = true;
    else
        server->stop_signals++;
}

/* Before any thread starts, as threads inherit the mask. */
static int catch_signals(struct server *server)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return loop_adopt(&server->loop, &server->signals,
                      signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), EPOLLIN);
}

static void init_memory(struct server *server, struct config *config, const struct options *options)
{
    *server = (struct server){
        .options = *options,
        .config = config,
        .clock = { .timer.fd = -1, .steps.fd = -1 },
        .listener = { .source.fd = -1, .resume_ns = NS_NEVER },
        .descriptors.watches.fd = -1,
        .supervisor = { .watchdog.fd = -1, .spare_fd = -1 },
        .signals = { -1, on_signal },
        .started_ns = clock_boot_ns(),
        .stop_deadline_ns = NS_NEVER,
    };
    struct list *lists[] = { &server->all_users, &server->starved_users, &server->conns,
                             &server->ready,     &server->dirty,         &server->gated,
                             &server->to_settle, &server->settling,      &server->to_store };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        list_init(lists[i]);
    hash_init(&server->users, hash_of_entry);
    request_init(&server->request);
    ops_init(&server->request.ops);
}

static void init_broker(struct server *server)
{
    int64_t now_ns = clock_boot_ns(), offset_ns = clock_wall_offset_ns();
    uint64_t seed;

    arc4random_buf(&seed, sizeof(seed));
    arc4random_buf(&server->series, sizeof(server->series));
    /* Both in whole milliseconds, so that a stored delay keeps its `when` in the next run. */
    if (server->options.manual_clock) {
        const int64_t wall_ns = ns_to_ms(now_ns + offset_ns) * NS_PER_MS;
        offset_ns = ns_to_ms(offset_ns) * NS_PER_MS;
        now_ns = wall_ns - offset_ns;
    }
    broker_init(&server->broker, &event_host, seed, now_ns, offset_ns);
}

int server_init(struct server *server, struct config *config, const struct options *options)
{
    init_memory(server, config, options);
    int r = loop_init(&server->loop);
    if (r == 0)
        r = clock_init(&server->clock, &server->loop, options->manual_clock);
    init_broker(server); /* after the clock, so that no step goes unseen */
    if (r == 0)
        r = catch_signals(server);
    if (r == 0)
        r = descriptors_init(server);
    if (r == 0)
        r = supervisor_init(&server->supervisor, &server->loop);
    if (r == 0 && !buffer_reserve(&server->input, INPUT_SMALL_BYTES + INPUT_READ_BYTES))
        r = -ENOMEM;
    if (r == 0 && options->state_dir) {
        r = persist_open(&server->persist, server, options->state_dir);
        if (r < 0)
            return r;
    }
    if (r == 0)
        r = configure_start(server);
    if (r < 0)
        log_line(LOG_ERR, "cannot start: %s", strerror(-r));
    return r;
}

static void flush(struct server *server)
{
    do {
        while (!list_is_empty(&server->dirty))
            conn_flush(LIST_FIRST(&server->dirty, struct conn, dirty));
        LIST_FOR_EACH_SAFE(user, &server->starved_users, struct user, by_starved) {
            if (user_is_starved(server, user))
                continue;
            list_unlink(&user->by_starved);
            LIST_FOR_EACH_SAFE(conn, &user->starved, struct conn, starved) {
                list_unlink(&conn->starved);
                conn_touch(conn);
            }
        }
    } while (!list_is_empty(&server->dirty));
}

int server_deinit(struct server *server)
{
    int r = 0;

    server->broker.stopping = true;
    listener_close(server);
    server_stored(server, UINT64_MAX, "the daemon stopped before the disk had answered");
    LIST_FOR_EACH(conn, &server->conns, struct conn, by_server)
        event_shutdown(conn);
    flush(server);
    LIST_FOR_EACH_SAFE(conn, &server->conns, struct conn, by_server)
        conn_free(conn);

    if (server->unsent)
        log_line(LOG_WARNING, "dropping %zu messages that slow subscribers had not been sent",
                 server->unsent);
    if (server->persist)
        r = persist_close(server->persist);
    else if (server->broker.messages.count)
        log_line(LOG_WARNING, "dropping %zu messages, as there is no state directory",
                 server->broker.messages.count);
    server->persist = NULL;
    broker_deinit(&server->broker);

    users_free(server);
    buffer_deinit(&server->input);
    buffer_deinit(&server->reply);
    buffer_deinit(&server->lost_loopers);
    source_close(&server->signals);
    source_close(&server->descriptors.watches);
    supervisor_deinit(&server->supervisor);
    clock_deinit(&server->clock);
    loop_deinit(&server->loop);
    config_free(server->config);
    return r;
}

void server_step_wall(struct server *server, int64_t now_ns, int64_t wall_offset_ns)
{
    if (server->persist)
        persist_step_wall(server->persist, now_ns, wall_offset_ns);
    else
        broker_step_wall(&server->broker, now_ns, wall_offset_ns);
}

void server_update_clock(struct server *server)
{
    clock_update(&server->clock, &server->broker);
}

void server_run_core(struct server *server, uint64_t budget)
{
    broker_run(&server->broker, budget);
    if (server->lost_loopers.data || server->lost_loopers.failed)
        configure_restore(server);
}

void server_stored(struct server *server, uint64_t ticket, const char *error)
{
    LIST_FOR_EACH_SAFE(conn, &server->gated, struct conn, gated) {
        output_open_gates(&conn->output, ticket, error);
        conn_touch(conn);
        if (conn->output.gate_count == 0)
            list_unlink(&conn->gated);
    }
    conns_unpark(&server->to_store);
}

static void obey_signals(struct server *server)
{
    char error[CONFIG_ERROR_MAX];

    if (server->reload_signalled)
        configure_reload(server, error);
    server->reload_signalled = false;

    if (server->stop_signals && !server->broker.stopping) {
        log_line(LOG_INFO, "stopping");
        supervisor_stopping(&server->supervisor, server->config->stop_grace_ns);
        server->broker.stopping = true;
        server->stop_deadline_ns = clock_boot_ns() + server->config->stop_grace_ns;
    }
}

static bool has_stopped(const struct server *server)
{
    if (!server->broker.stopping)
        return false;
    if (server->stop_signals > 1 || clock_boot_ns() >= server->stop_deadline_ns)
        return true;
    if (server->broker.leased || server->listener.source.fd >= 0)
        return false;
    LIST_FOR_EACH(conn, &server->conns, struct conn, by_server)
        if (output_unsent(&conn->output) || list_is_linked(&conn->ready) ||
            list_is_linked(&conn->parked) || input_is_waiting(conn))
            return false;
    return true;
}

/* One turn each: whoever becomes ready meanwhile waits for the next pass. */
static void serve(struct server *server)
{
    struct list turns;

    list_init(&turns);
    list_splice(&turns, &server->ready);
    for (struct conn *conn; (conn = LIST_FIRST(&turns, struct conn, ready));) {
        list_unlink(&conn->ready);
        input_take_turn(conn);
    }
}

/* One mark at a time, or a stream of `sync` requests would keep the first from its answer. */
static void run_loopers(struct server *server)
{
    if (list_is_empty(&server->settling) && !list_is_empty(&server->to_settle)) {
        broker_mark(&server->broker);
        list_splice(&server->settling, &server->to_settle);
    }
    server_run_core(server, PASS_BUDGET);
    if (broker_is_settled(&server->broker))
        conns_unpark(&server->settling);
}

/* During a stop, a job that still runs may have to connect in order to finish. */
static bool is_done_listening(const struct server *server)
{
    return server->broker.stopping && !server->broker.leased && server->listener.source.fd >= 0;
}

static bool is_busy(const struct server *server)
{
    return broker_is_busy(&server->broker) || !list_is_empty(&server->ready) ||
           !list_is_empty(&server->to_settle) || !list_is_empty(&server->settling) ||
           is_done_listening(server);
}

static uint64_t memory_in_use(const struct server *server)
{
    return server->broker.bytes + server->conn_count * sizeof(struct conn);
}

static bool has_memory_to_trim(const struct server *server)
{
    const uint64_t bytes = memory_in_use(server);
    return server->peak_bytes > bytes + MAX(bytes / 2, TRIM_BYTES);
}

/* Returns whether there is more to give back, which is left to another pass. */
static bool trim_memory(struct server *server)
{
    if (!has_memory_to_trim(server) || clock_boot_ns() < server->next_trim_ns)
        return false;
    if (pool_trim(&server->broker.pool))
        return true;
    malloc_trim(0);
    server->peak_bytes = memory_in_use(server);
    server->next_trim_ns = clock_boot_ns() + TRIM_PERIOD_NS;
    return false;
}

static void arm_clock(struct server *server)
{
    int64_t deadline_ns = MIN(server->stop_deadline_ns, server->listener.resume_ns);

    if (has_memory_to_trim(server))
        deadline_ns = MIN(deadline_ns, server->next_trim_ns);
    if (!server->clock.manual)
        deadline_ns = MIN(deadline_ns, broker_deadline(&server->broker));
    clock_arm(&server->clock, deadline_ns);
}

bool server_pass(struct server *server, bool may_block)
{
    const bool block = may_block && !is_busy(server) && !trim_memory(server);

    if (block)
        arm_clock(server);
    if (!loop_poll(&server->loop, block))
        clock_interrupted(&server->clock);
    server_update_clock(server);
    obey_signals(server);
    if (is_done_listening(server))
        listener_close(server);
    listener_run(server);

    footprint_check(server);
    serve(server);
    server->peak_bytes = MAX(server->peak_bytes, memory_in_use(server));
    run_loopers(server);
    flush(server);
    if (server->persist)
        persist_flush(server->persist);
    return !has_stopped(server);
}
