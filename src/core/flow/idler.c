#include "core/flow/idler.h"

#include <errno.h>

#include "core/looper/looper.h"

static void idler_end(struct handle *handle)
{
    list_unlink(&CONTAINER_OF(handle, struct idler, handle)->eager);
    handle_free(handle);
}

static void idler_tell(struct handle *handle)
{
    client_notify(
        handle->client,
        (struct notice){ .kind = NOTICE_IDLE, .id = handle->id, .looper = handle->looper });
}

static const struct handle_type idler_type = {
    .kind = HANDLE_IDLER, .listens = true, .end = idler_end, .wake = idler_tell
};

int idler_new(struct handle **out, struct looper *looper, struct client *client, bool keep,
              bool now)
{
    int r;

    if (looper->quitting)
        return -ESHUTDOWN;
    struct idler *idler = handle_new(&idler_type, client, looper, sizeof(*idler), 0, &r);
    if (!idler)
        return r;
    idler->keep = keep;
    list_init(&idler->eager);
    if (now)
        list_append(&looper->eager_idlers, &idler->eager);
    *out = &idler->handle;
    return 0;
}

static NOINLINE void fire(struct idler *idler)
{
    struct handle *handle = &idler->handle;

    handle->looper->broker->work++;
    list_unlink(&idler->eager);
    /* The turns that a slow reader has yet to be told of become one. */
    if (idler->keep && client_room(handle->client) != ROOM_READY) {
        handle_stall(handle);
        return;
    }
    list_unlink(&handle->stalled);
    idler_tell(handle);
    if (!idler->keep)
        idler_end(handle);
}

/* Clients only hear of a turn afterwards, so whatever they add or remove in answer meets the next
 * one. That is the snapshot which Android takes of its handlers. */
void idlers_run(struct looper *looper)
{
    bool turn = looper->idle_turn && !looper_is_paused(looper);

    if ((!turn && list_is_empty(&looper->eager_idlers)) || looper->quitting ||
        !looper_is_idle(looper))
        return;
    if (turn) {
        looper->idle_turn = false;
        LIST_FOR_EACH_SAFE(idler, &looper->handles[HANDLE_IDLER], struct idler, handle.by_looper)
            fire(idler);
    }
    LIST_FOR_EACH_SAFE(idler, &looper->eager_idlers, struct idler, eager)
        fire(idler);
}
