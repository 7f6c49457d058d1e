#include "core/flow/pause.h"

static struct hold *hold_of(struct handle *handle)
{
    return CONTAINER_OF(handle, struct hold, handle);
}

static void hold_end(struct handle *handle)
{
    list_unlink(&hold_of(handle)->unannounced);
    handle_free(handle);
}

static const struct handle_type hold_type = { .kind = HANDLE_HOLD, .end = hold_end };

static void set_paused(struct looper *looper, bool paused)
{
    struct looper_settings settings = looper->own_settings;

    if (settings.paused == paused)
        return;
    settings.paused = paused;
    looper_configure(looper, looper->origin, &settings);
}

void pause_plain(struct looper *looper)
{
    set_paused(looper, true);
}

int pause_hold(struct looper *looper, struct client *client)
{
    struct handle *handle = handle_find_owned(looper, HANDLE_HOLD, client);

    if (!handle) {
        int r;
        handle = handle_new(&hold_type, client, looper, sizeof(struct hold), 0, &r);
        if (!handle)
            return r;
        list_init(&hold_of(handle)->unannounced);
    }
    list_ensure(&looper->unannounced_holds, &hold_of(handle)->unannounced);
    looper_wake(looper);
    return 0;
}

void pause_resume(struct looper *looper, const struct client *client)
{
    struct handle *handle = handle_find_owned(looper, HANDLE_HOLD, client);

    if (handle)
        hold_end(handle);
    else
        set_paused(looper, false);
}

void pause_report(struct looper *looper)
{
    if (looper->counts.copies[COPY_LEASED])
        return;
    LIST_FOR_EACH_SAFE(hold, &looper->unannounced_holds, struct hold, unannounced) {
        list_unlink(&hold->unannounced);
        client_notify(hold->handle.client,
                      (struct notice){ .kind = NOTICE_PAUSED, .looper = looper });
    }
}
