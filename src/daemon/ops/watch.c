/* The ops that watch descriptors. */
#include <inttypes.h>

#include "daemon/ops/ops.h"
#include "daemon/wire/describe.h"

static unsigned event_named(const struct json_value *value)
{
    char scratch[16];
    struct span name;

    if (value->type != JSON_STRING || json_to_text(value, scratch, sizeof(scratch), &name) < 0)
        return 0;
    for (size_t i = 0; i < ARRAY_LEN(watch_event_names); i++)
        if (span_equal(name, span_of(watch_event_names[i])))
            return 1U << i;
    return 0;
}

static int read_events(struct call *call, unsigned *events)
{
    struct json_reader reader =
        json_reader(request_text(call->request, FIELD_EVENTS), JSON_DEPTH_REQUEST);

    *events = 0;
    for (struct json_value value; json_read_element(&reader, &value) > 0;) {
        unsigned event = event_named(&value);
        if (!event)
            return REFUSE(call, BAD_REQUEST,
                          "\"events\" must be a list of \"input\" and \"output\"");
        *events |= event;
    }
    return 0;
}

static int refuse_fd(struct call *call, int error)
{
    switch (error) {
    case -ENOENT:
        return REFUSE(call, BAD_FD, "no descriptor was sent (SCM_RIGHTS) for this watch");
    case -EMFILE:
        return REFUSE(call, FULL,
                      "the descriptor was closed on arrival: a connection may have %d unused, and "
                      "a user half of the daemon's RLIMIT_NOFILE",
                      DESCRIPTORS_PER_CONN);
    case -ESTALE:
        return REFUSE(call, FULL,
                      "the kernel dropped descriptors on this connection (the daemon's "
                      "RLIMIT_NOFILE, or a security policy), so later ones cannot be told apart; "
                      "connect again");
    case -ELOOP:
        return REFUSE(call, BAD_FD,
                      "the descriptor is a connection to this daemon, or leads back to it");
    case -ENOMEM:
        return error;
    case -ENOSPC:
        return REFUSE(call, FULL, "epoll has no room for it (fs.epoll.max_user_watches)");
    default:
        return REFUSE(call, BAD_FD,
                      "the descriptor is a regular file, a directory or another kind that epoll "
                      "cannot watch");
    }
}

int op_watch(struct call *call)
{
    struct watch_options options = { .to = call->to,
                                     .body = request_text(call->request, FIELD_BODY),
                                     .detach = call->request->present & F(DETACH) };
    struct handle *watch = NULL;

    if (read_events(call, &options.events) < 0)
        return -EINVAL;
    if (call->fd < 0)
        return looper_view(call->looper).quitting ? -ESHUTDOWN : refuse_fd(call, call->fd);
    int r = options.detach ? access_remember(call->conn) : 0;
    if (r == 0)
        r = watch_new(&watch, call->looper, call->conn->client, &options);
    if (r != 0)
        return r;
    r = descriptors_watch(call->conn->service, watch, call->fd);
    if (r < 0) {
        watch_cancel(watch);
        return refuse_fd(call, r);
    }
    call->fd = -1;
    encode_uint(call->reply, "watch", handle_id(watch));
    return 0;
}

/* Refuses the request if it returns NULL. */
static struct handle *find_watch(struct call *call)
{
    const uint64_t id = (uint64_t)request_number(call->request, FIELD_WATCH, 0);
    struct handle *watch = handle_find(call->broker, HANDLE_WATCH, id);
    const struct handle_view view = watch ? handle_view(watch) : (struct handle_view){ 0 };

    if (view.detached ? view.uid == call->conn->user->uid : view.client == call->conn->client)
        return watch;
    REFUSE(call, NOT_FOUND, "this connection has no watch %" PRIu64, id);
    return NULL;
}

int op_rearm(struct call *call)
{
    unsigned events;
    struct handle *watch = read_events(call, &events) == 0 ? find_watch(call) : NULL;

    if (!watch)
        return -EINVAL;
    const uint64_t own = handle_view(watch).watch.seq;
    const uint64_t seq = (uint64_t)request_number(call->request, FIELD_SEQ, (int64_t)own);
    if (seq < own)
        return REFUSE(call, STALE, "the watch has been rearmed since; its seq is %" PRIu64, own);
    if (seq > own)
        return REFUSE(call, BAD_REQUEST, "\"seq\" is ahead of the watch's, %" PRIu64, own);

    if (!events) {
        watch_cancel(watch);
        return 0;
    }
    watch_rearm(watch, events);
    descriptors_rearm(call->conn->service, watch);
    return 0;
}

int op_unwatch(struct call *call)
{
    struct handle *watch = find_watch(call);

    if (!watch)
        return -EINVAL;
    watch_cancel(watch);
    return 0;
}
