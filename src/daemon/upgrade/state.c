#include "daemon/upgrade/state.h"

#include <unistd.h>

#include "core/view.h"
#include "daemon/ops/ops.h"
#include "daemon/ops/upgrade.h"
#include "daemon/os/closer.h"
#include "daemon/persist/handover.h"

DESCRIBED(sizeof(struct wire) - sizeof(struct service) - sizeof(struct request), 1000);
DESCRIBED(sizeof(struct service), 1048);
DESCRIBED(sizeof(struct user), 112);
DESCRIBED(sizeof(struct conn), 576);

/* A descriptor that is still to be closed could make exec wait, for as long as its sender likes. */
bool state_is_settled(const struct state *state)
{
    const struct service *service = &state->wire->service;

    if (!list_is_empty(&service->gated) || !list_is_empty(&service->to_sync) ||
        !list_is_empty(&service->syncing) || closer_backlog() ||
        (service->persist && persist_is_writing(service->persist)))
        return false;
    LIST_FOR_EACH(conn, &service->conns, struct conn, by_service)
        if (conn->task && !conn->awaits_room && conn != state->asker)
            return false;
    return true;
}

/* For one whose state is in the kernel. A reader's takes the place of the one that it has. */
static void hand_source(struct handover *h, const char *name, struct loop *loop,
                        struct source *source, uint32_t events)
{
    const int fd = hand_descriptor(h, name, source->fd);

    if (h->reading && fd >= 0) {
        source_close(source);
        handover_try(h, loop_adopt(loop, source, fd, events));
    }
}

static void hand_socket(struct handover *h, struct socket_file *file)
{
    hand_string(h, "socket", file->path, sizeof(file->path));
    file->address.sun_family = AF_UNIX;
    hand_array(h, "address", file->address.sun_path, sizeof(file->address.sun_path));
    HAND(h, "socket_device", file->identity.st_dev);
    HAND(h, "socket_inode", file->identity.st_ino);
}

static void hand_users(struct handover *h, struct users *users)
{
    HAND_LIST(h, "users", false, user, &users->all, struct user, by_users) {
        uint32_t uid = user ? user->uid : 0;
        HAND(h, "uid", uid);
        if (!handover_made(h, user = user_obtain(users, uid)))
            break;
        HAND(h, "descriptors", user->descriptors);
        hand_owned(h, "groups", &user->groups);
    }
    HAND(h, "descriptors", users->descriptors);
}

static void hand_unused(struct handover *h, struct descriptor_queue *queue)
{
    HAND_ITEMS(h, "unused", false, int, entry, &queue->entries) {
        int error = MIN(*entry, 0);
        const int fd = hand_descriptor(h, "fd", MAX(*entry, -1));
        HAND(h, "error", error);
        *entry = fd < 0 ? MIN(error, -1) : fd;
    }
    HAND(h, "overflow", queue->overflow);
    HAND(h, "out_of_memory", queue->out_of_memory);
    HAND(h, "lost", queue->lost);
}

static void hand_meter(struct handover *h, const char *name, struct meter *meter)
{
    HAND_IF(h, name, meter_read(meter)) {
        HAND(h, "older", meter->older);
        HAND(h, "newer", meter->newer);
        HAND(h, "older_end", meter->older_end);
    }
}

/* Once things have settled it has no gates. */
static void hand_output(struct handover *h, struct output *output)
{
    hand_buffer(h, "output", &output->open);
    hand_buffer(h, "deferred", &output->deferred);
    HAND(h, "begun", output->begun);
    HAND(h, "sent", output->sent);
    hand_meter(h, "replies", &output->replies);
    hand_meter(h, "notices", &output->notices);
    handover_expect(h, output->begun <= buffer_size(&output->open));
}

/* A reader makes the task anew by @op. Returns it, or NULL after an error. */
static struct task *hand_task(struct handover *h, struct conn *conn, op_fn *op)
{
    struct call call = call_begin(conn);

    if (!h->reading) {
        call.id = conn->task->id;
        call.quiet = conn->task->quiet;
    }
    call.id = hand_text(h, "id", call.id);
    HAND(h, "quiet", call.quiet);
    if (h->reading && handover_expect(h, !conn->task)) {
        handover_try(h, op(&call));
        list_unlink(&conn->suspended);
    }
    return h->error ? NULL : conn->task;
}

static void hand_request(struct handover *h, struct state *state, struct conn *conn)
{
    HAND_IF(h, "upgrade", conn == state->asker)
        hand_task(h, conn, upgrade_task_new);
    HAND_IF(h, "sync", conn->awaits_room) {
        struct task *task = hand_task(h, conn, op_sync);
        if (!task)
            break;
        struct rank *horizon = &CONTAINER_OF(task, struct sync_task, task)->horizon;
        HAND(h, "time_ns", horizon->time);
        HAND(h, "seq", horizon->seq);
        conn->awaits_room = true;
    }
}

/* The kernel still knows who its peer is. Returns NULL after an error. */
static struct conn *reconnect(struct handover *h, struct service *service, int fd)
{
    struct ucred peer = { 0 };
    socklen_t size = sizeof(peer);
    struct user *user = NULL;

    if (handover_try(h, getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ? -errno : 0) &&
        handover_made(h, user = user_obtain(&service->users, peer.uid)) &&
        handover_try(h, conn_new(service, user, fd, &peer)))
        return CONTAINER_OF(service->conns.prev, struct conn, by_service);
    if (fd >= 0)
        close(fd);
    return NULL;
}

/* Whether it is readable or blocked, and what it waits for, is found out again. */
static void hand_conn(struct handover *h, struct state *state, struct conn *conn)
{
    struct service *service = &state->wire->service;
    const int fd = hand_descriptor(h, "fd", conn ? conn->source.fd : -1);

    if (!conn && !(conn = reconnect(h, service, fd)))
        return;
    hand_identity(h, REF_CLIENT, conn->client);
    HAND(h, "widened", conn->widened);
    HAND(h, "shut", conn->shut);
    HAND(h, "gone", conn->gone);
    HAND(h, "at_eof", conn->at_eof);
    HAND(h, "draining", conn->draining);
    HAND(h, "skipping", conn->skipping);
    HAND(h, "must_close", conn->must_close);
    hand_buffer(h, "input", &conn->in);
    hand_unused(h, &conn->descriptors);
    hand_output(h, &conn->output);
    hand_stubs(h, &conn->stubs);
    hand_request(h, state, conn);
    if (!h->reading)
        return;
    if (conn->gone)
        loop_remove(&service->loop, &conn->source);
    conn->readable = conn->gone;
    conn_touch(conn);
}

/* A reader's is to be freed, and NULL if there is none. */
static struct zone *hand_zone(struct handover *h, const struct zone *zone)
{
    CLEANUP(buffer_deinit) struct buffer periods = { 0 };

    if (zone)
        buffer_append(&periods, (struct span){ (const char *)zone->periods,
                                               (zone->count + 1) * sizeof(*zone->periods) });
    HAND_ITEMS(h, "periods", true, struct zone_period, period, &periods) {
        HAND(h, "start", period->start);
        HAND(h, "offset", period->offset);
    }
    const size_t count = buffer_size(&periods) / sizeof(*zone->periods);
    if (!handover_try(h, periods.failed ? -ENOMEM : 0) || zone || count < 2)
        return NULL;
    struct zone *made = malloc(sizeof(*made) + buffer_size(&periods));
    if (handover_made(h, made)) {
        made->count = count - 1;
        span_copy((char *)made->periods, buffer_span(&periods));
    }
    return made;
}

/* They are read again, so that no post has to wait for one that it would not have waited for. */
static void hand_zones(struct handover *h, struct zones *zones)
{
    struct span name = { 0 };

    HAND_EACH(h, "zones", false, bool, more, (name = zones_next_name(zones, name)).data,
              (name = zones_next_name(zones, name)).data) {
        struct zone *last = hand_zone(h, h->reading ? NULL : zones_get(zones, name));
        name = hand_text(h, "name", name);
        if (h->reading && handover_expect(h, name.data))
            zones_inherit(zones, name, last);
        else
            free(last);
    }
}

static const struct config_looper *next_paused(const struct config *config, size_t from)
{
    while (from < config->looper_count && !config->loopers[from].settings.paused)
        from++;
    return from < config->looper_count ? &config->loopers[from] : NULL;
}

/* A reader's is to be freed. */
static char *hand_path(struct handover *h, const char *name, const char *path)
{
    const struct span text = hand_text(h, name, span_of(path));
    char *copy = NULL;

    if (h->reading && text.data)
        handover_made(h, copy = strndup(text.data, text.size));
    return copy;
}

/* Just what configure_continue() needs of it. */
static void hand_configuration(struct handover *h, struct configurer *configurer)
{
    const struct config *config = configurer->service->config;
    CLEANUP(config_freep) struct config *old = h->reading ? calloc(1, sizeof(*old)) : NULL;
    CLEANUP(buffer_deinit) struct buffer paused = { 0 };

    if (h->reading && !handover_made(h, old))
        return;
    HAND_EACH(h, "configured_paused", false, const struct config_looper *, section,
              next_paused(config, 0),
              next_paused(config, (size_t)(section - config->loopers) + 1)) {
        const struct span name = hand_text(h, "looper", span_of(section ? section->name : NULL));
        struct config_looper *made = old ? (void *)buffer_reserve(&paused, sizeof(*made)) : NULL;
        if (!old || !handover_expect(h, name.size) || !handover_made(h, made))
            continue;
        *made = (struct config_looper){ strndup(name.data, name.size), .settings.paused = true };
        if (handover_made(h, made->name))
            buffer_commit(&paused, (char *)(made + 1));
    }
    char *socket = hand_path(h, "configured_socket", config->socket);
    char *state_dir = hand_path(h, "configured_state_dir", config->state_dir);
    if (!old)
        return;
    old->socket = socket;
    old->state_dir = state_dir;
    old->loopers = (void *)paused.data;
    old->looper_count = buffer_size(&paused) / sizeof(*old->loopers);
    paused = (struct buffer){ 0 };
    if (!h->error)
        handover_try(h, configure_continue(configurer, old));
}

/* After the core, whose making is no news, and before the configuration, whose effects are. */
static void hand_history(struct handover *h, struct state *state)
{
    struct recorder *recorder = &state->wire->recorder;
    const struct history *resting = h->reading ? NULL : state->wire->service.history;
    int64_t next_block = resting ? history_next_block(resting) : 0;

    HAND(h, "history_next_block", next_block);
    const bool opens =
        h->reading && handover_expect(h, next_block <= BLOCKS_MAX) && state->wire->service.persist;
    const int r = opens ? recorder_open(recorder, state->state_dir, next_block) : 0;
    if (r < 0)
        log_line(LOG_ERR, "cannot keep history: %s", strerror(-r));
    HAND_EACH(h, "history_gaps", true, const struct total *, owed,
              resting ? history_next_gap(resting, NULL) : NULL,
              resting ? history_next_gap(resting, owed) : NULL) {
        struct total gap = owed ? *owed : (struct total){ 0 };
        HAND(h, "missed", gap.count);
        HAND(h, "time_ms", gap.earliest);
        HAND(h, "until_ms", gap.latest);
        HAND(h, "expires_ms", gap.expires_last);
        gap.looper = hand_text(h, "looper", gap.looper);
        if (h->reading &&
            handover_expect(h, gap.looper.size && !address_check(gap.looper, ADDRESS_LOOPER)))
            recorder_add_gap(recorder, &gap);
    }
}

void hand_state(struct handover *h, struct state *state)
{
    struct wire *wire = state->wire;
    struct service *service = &wire->service;

    h->broker = service->broker;
    hand_array(h, "series", wire->series.bytes, sizeof(wire->series.bytes));
    HAND(h, "started_ns", wire->started_ns);
    HAND(h, "wakeups", service->loop.wakeups);
    HAND(h, "clock_stepped", service->clock.stepped);
    hand_source(h, "clock_steps", &service->loop, &service->clock.steps, EPOLLIN | EPOLLET);
    hand_source(h, "watches", &service->loop, &service->watches, EPOLLIN);
    state->listener_fd = hand_descriptor(h, "listener", state->listener_fd);
    hand_socket(h, &service->socket);
    hand_users(h, &service->users);
    HAND_LIST(h, "connections", false, conn, &service->conns, struct conn, by_service)
        hand_conn(h, state, conn);
    hand_zones(h, &service->zones);
    hand_broker(h);
    HAND_LIST(h, "clients", true, conn, &service->conns, struct conn, by_service) {
        struct client *client = hand_ref(h, "client", REF_CLIENT, conn ? conn->client : NULL);
        if (handover_expect(h, client))
            hand_client(h, client);
    }
    hand_persist(h, &service->persist, state->store);
    LIST_FOR_EACH(conn, &service->conns, struct conn, by_service)
        handover_expect(h, service->persist || !buffer_size(&conn->stubs));
    hand_history(h, state);
    hand_configuration(h, &wire->configurer);
}
