#include "daemon/server.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/view.h"
#include "daemon/input.h"
#include "daemon/ops/call.h"
#include "daemon/ops/dispatch.h"
#include "daemon/wire/event.h"
#include "daemon/wire/host.h"

/* What the loopers may do in one pass, beside what requests cause directly. */
#define PASS_BUDGET 2048
/* How long an upgrade waits for the requests in progress, and how it dozes while they wait. */
#define SETTLE_NS (5 * NS_PER_SEC)
#define DOZE_US 100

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
    return loop_adopt(&server->wire.service.loop, &server->signals,
                      signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), EPOLLIN);
}

static void init_memory(struct server *server, struct config *config, const struct options *options)
{
    struct wire *wire = &server->wire;

    *server = (struct server){
        .wire = { .configurer = { .service = &wire->service,
                                  .path = options->config_path,
                                  .optional = options->config_optional,
                                  .log_level = options->log_level },
                  .started_ns = clock_boot_ns() },
        .listener = { .service = &wire->service, .source.fd = -1, .resume_ns = NS_NEVER },
        .signals = { -1, on_signal },
        .stop_deadline_ns = NS_NEVER,
    };
    service_init(&wire->service, &wire_protocol, config);
    recorder_init(&wire->recorder, &wire->service);
    dispatch_init(&wire->request);
    upgrade_init(&server->upgrade, wire, options->argv, options->state_dir);
}

static int init_broker(struct wire *wire)
{
    struct service *service = &wire->service;
    int64_t now_ns = clock_boot_ns(), offset_ns = clock_wall_offset_ns();
    uint64_t seed;

    if (getentropy(&seed, sizeof(seed)) < 0 || getentropy(&wire->series, sizeof(wire->series)) < 0)
        return -errno;
    /* Both in whole milliseconds, so that a stored delay keeps its `when` in the next run. */
    if (service->clock.manual) {
        const int64_t wall_ns = ns_to_ms(now_ns + offset_ns) * NS_PER_MS;
        offset_ns = ns_to_ms(offset_ns) * NS_PER_MS;
        now_ns = wall_ns - offset_ns;
    }
    service->broker = service->footprint.broker =
        broker_new(&wire_host, wire, seed, now_ns, offset_ns);
    return service->broker ? 0 : -ENOMEM;
}

static struct broker *start_over(void *service)
{
    struct wire *wire = CONTAINER_OF(service, struct wire, service);

    broker_free(wire->service.broker);
    wire->service.broker = NULL;
    init_broker(wire);
    return wire->service.broker;
}

static int open_history(void *service, const char *directory)
{
    struct wire *wire = CONTAINER_OF(service, struct wire, service);
    return wire->service.history ? 0 : recorder_open(&wire->recorder, directory, 0);
}

static bool make_room(void *service)
{
    struct history *history = ((struct service *)service)->history;
    return history && history_give_way(history);
}

static struct persist_setup store_setup(struct wire *wire, const char *directory)
{
    struct service *service = &wire->service;

    return (struct persist_setup){ .broker = service->broker,
                                   .loop = &service->loop,
                                   .supervisor = &service->supervisor,
                                   .footprint = &service->footprint,
                                   .directory = directory,
                                   .config = &service->config,
                                   .start_over = start_over,
                                   .claimed = open_history,
                                   .make_room = make_room,
                                   .series = &wire->series,
                                   .stored = conns_stored,
                                   .context = service };
}

static int take_over(struct server *server, struct handover_file *file,
                     const struct persist_setup *store)
{
    struct state state = { &server->wire, .store = store, .state_dir = server->upgrade.state_dir };
    struct service *service = &server->wire.service;
    uint64_t budget = PASS_BUDGET;

    int r = upgrade_take_over(&server->upgrade, file, &state);
    if (r < 0 || (r = listener_adopt(&server->listener, state.listener_fd)) < 0)
        return r;
    /* Before any request, each looper finds out again what it was waiting for. */
    for (const struct looper *looper = NULL; (looper = looper_next(service->broker, looper));)
        budget++;
    service_update_clock(service);
    wire_run_core(&server->wire, budget);
    conns_flush(service);
    if (service->persist)
        persist_flush(service->persist);
    return 0;
}

int server_init(struct server *server, struct config *config, const struct options *options)
{
    struct service *service = &server->wire.service;

    init_memory(server, config, options);
    int r = loop_init(&service->loop);
    if (r == 0)
        r = clock_init(&service->clock, &service->loop, options->manual_clock);
    if (r == 0)
        r = init_broker(&server->wire); /* after the clock, so that no step goes unseen */
    if (r == 0)
        r = catch_signals(server);
    if (r == 0)
        r = descriptors_init(service);
    if (r == 0)
        r = supervisor_init(&service->supervisor, &service->loop);
    if (r == 0 && !buffer_reserve(&server->wire.input, INPUT_SMALL_BYTES + INPUT_READ_BYTES))
        r = -ENOMEM;

    const struct persist_setup store = store_setup(&server->wire, options->state_dir);
    if (r == 0 && options->handover)
        return take_over(server, options->handover, &store);
    if (r == 0 && options->state_dir && (r = persist_open(&service->persist, &store)) < 0)
        return r;
    if (r == 0)
        r = configure_start(&server->wire.configurer);
    if (r < 0)
        log_line(LOG_ERR, "cannot start: %s", strerror(-r));
    return r;
}

static void close_conns(struct server *server)
{
    struct service *service = &server->wire.service;

    broker_stop(service->broker);
    listener_close(&server->listener);
    conns_stored(service, UINT64_MAX, "the daemon stopped before the disk had answered");
    LIST_FOR_EACH(conn, &service->conns, struct conn, by_service)
        event_shutdown(conn);
    conns_flush(service);
    LIST_FOR_EACH_SAFE(conn, &service->conns, struct conn, by_service)
        conn_free(conn);
    if (service->unsent)
        log_line(LOG_WARNING, "dropping %zu messages that slow subscribers had not been sent",
                 service->unsent);
}

static int save_state(struct service *service)
{
    const uint64_t messages = broker_view(service->broker).messages;
    int r = service->persist ? persist_close(service->persist) : 0;

    if (!service->persist && messages)
        log_line(LOG_WARNING, "dropping %" PRIu64 " messages, as there is no state directory",
                 messages);
    service->persist = NULL;
    return r;
}

int server_deinit(struct server *server)
{
    struct wire *wire = &server->wire;
    struct service *service = &wire->service;
    int r = 0;

    upgrade_deinit(&server->upgrade);
    if (service->broker) {
        close_conns(server);
        r = save_state(service);
        recorder_deinit(&wire->recorder);
        broker_free(service->broker);
    }
    users_deinit(&service->users);
    zones_deinit(&service->zones);
    buffer_deinit(&wire->input);
    buffer_deinit(&wire->reply);
    buffer_deinit(&wire->configurer.lost);
    source_close(&server->signals);
    source_close(&service->watches);
    supervisor_deinit(&service->supervisor);
    clock_deinit(&service->clock);
    loop_deinit(&service->loop);
    config_free(service->config);
    return r;
}

static void obey_signals(struct server *server)
{
    struct service *service = &server->wire.service;
    char error[CONFIG_ERROR_MAX];

    if (server->reload_signalled)
        configure_reload(&server->wire.configurer, error);
    server->reload_signalled = false;

    if (server->stop_signals && !broker_is_stopping(service->broker)) {
        log_line(LOG_INFO, "stopping");
        supervisor_stopping(&service->supervisor, service->config->stop_grace_ns);
        broker_stop(service->broker);
        server->stop_deadline_ns = clock_boot_ns() + service->config->stop_grace_ns;
    }
}

/* During a stop, a job that still runs may have to connect in order to finish. */
static bool is_done_listening(const struct server *server)
{
    const struct broker *broker = server->wire.service.broker;
    return broker_is_stopping(broker) && !broker_view(broker).leases &&
           server->listener.source.fd >= 0;
}

/* Before its deadline, a stop also waits until every socket has room for the `shutdown` event. */
static bool has_stopped(struct server *server)
{
    struct service *service = &server->wire.service;

    if (!broker_is_stopping(service->broker))
        return false;
    if (server->stop_signals > 1 || clock_boot_ns() >= server->stop_deadline_ns)
        return true;
    if (server->listener.source.fd >= 0)
        return false;
    LIST_FOR_EACH(conn, &service->conns, struct conn, by_service)
        if (output_unsent(&conn->output) || list_is_linked(&conn->ready) ||
            list_is_linked(&conn->suspended) || input_is_waiting(conn) || !conn_make_room(conn))
            return false;
    return !broker_view(service->broker).leases;
}

/* One turn each: whoever becomes ready meanwhile waits for the next pass. */
static void serve(struct service *service)
{
    struct list turns;

    list_init(&turns);
    list_splice(&turns, &service->ready);
    for (struct conn *conn; (conn = LIST_FIRST(&turns, struct conn, ready));) {
        list_unlink(&conn->ready);
        input_take_turn(conn);
    }
}

/* One mark at a time, or a stream of `sync` requests would keep the first from its answer. */
static void run_loopers(struct wire *wire)
{
    struct service *service = &wire->service;

    if (list_is_empty(&service->syncing) && !list_is_empty(&service->to_sync)) {
        broker_mark(service->broker);
        list_splice(&service->syncing, &service->to_sync);
    }
    wire_run_core(wire, PASS_BUDGET);
    if (broker_is_caught_up(service->broker))
        conns_resume(&service->syncing);
}

static void finish_pass(struct wire *wire)
{
    run_loopers(wire);
    conns_flush(&wire->service);
    if (wire->service.persist)
        persist_flush(wire->service.persist);
}

/* A pass that begins no request. The core's time stands still, so that no lease runs out. */
static void settle(struct server *server)
{
    struct service *service = &server->wire.service;
    const uint64_t work = broker_work(service->broker, 0);

    clock_paused(&service->clock);
    loop_poll(&service->loop, false);
    LIST_FOR_EACH(conn, &service->conns, struct conn, by_service) {
        if (conn->task && conn_may_proceed(conn)) {
            task_resume(conn);
            conn_touch(conn);
        }
    }
    run_loopers(&server->wire);
    conns_flush(service);
    if (!list_is_empty(&service->gated)) /* other changes are handed over */
        persist_flush(service->persist);
    if (broker_work(service->broker, 0) == work)
        usleep(DOZE_US);
}

/* Returns only if the upgrade fails. */
static COLD void upgrade(struct server *server)
{
    const int64_t deadline_ns = clock_boot_ns() + SETTLE_NS;

    while (!upgrade_is_settled(&server->upgrade) && clock_boot_ns() < deadline_ns)
        settle(server);
    obey_signals(server);
    upgrade_execute(&server->upgrade, server->listener.source.fd);
    finish_pass(&server->wire);
}

static bool is_busy(const struct server *server)
{
    const struct service *service = &server->wire.service;

    return broker_is_busy(service->broker) || !list_is_empty(&service->ready) ||
           !list_is_empty(&service->to_sync) || !list_is_empty(&service->syncing) ||
           is_done_listening(server);
}

static void arm_clock(struct server *server)
{
    struct service *service = &server->wire.service;
    int64_t deadline_ns = MIN(server->stop_deadline_ns, server->listener.resume_ns);

    deadline_ns = MIN(deadline_ns, footprint_deadline(&service->footprint));
    if (service->persist)
        deadline_ns = MIN(deadline_ns, persist_deadline(service->persist));
    if (!service->clock.manual)
        deadline_ns = MIN(deadline_ns, broker_deadline(service->broker));
    clock_arm(&service->clock, deadline_ns);
}

bool server_pass(struct server *server, bool may_block)
{
    struct service *service = &server->wire.service;
    const bool block = may_block && !is_busy(server) && !footprint_trim(&service->footprint);

    if (block)
        arm_clock(server);
    if (!loop_poll(&service->loop, block))
        clock_interrupted(&service->clock);
    service_update_clock(service);
    obey_signals(server);
    if (is_done_listening(server))
        listener_close(&server->listener);
    listener_run(&server->listener);

    footprint_check(&service->footprint, service->config->max_memory);
    serve(service);
    footprint_note(&service->footprint, 0);
    finish_pass(&server->wire);
    if (upgrade_advance(&server->upgrade))
        upgrade(server);
    return !has_stopped(server);
}
