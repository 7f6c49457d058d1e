#include "daemon/session/access.h"

#include "core/request.h"
#include "core/view.h"

#define MAY_ALL (MAY_POST | MAY_SUBSCRIBE | MAY_ADMIN)

static bool is_granted(const struct grant *grant, uint32_t uid, struct span groups)
{
    if (!grant->is_group)
        return grant->id == uid;
    for (size_t at = 0; at < groups.size; at += sizeof(gid_t))
        if (memcmp(groups.data + at, &(gid_t){ grant->id }, sizeof(gid_t)) == 0)
            return true;
    return false;
}

/* @groups is an array of gid_t. */
static NOINLINE unsigned rights_by_lists(const struct config *config, const struct user *user,
                                         struct span groups, struct span name)
{
    const struct config_looper *looper = config_find_looper(config, name);
    const struct rights *rights =
        looper && looper->rights.listed ? &looper->rights : &config->default_rights;
    unsigned held = rights->listed ? 0 : MAY_ALL;

    for (size_t i = 0; i < rights->count; i++)
        if (is_granted(&rights->grants[i], user->uid, groups))
            held |= 1U << rights->grants[i].right;
    return held & MAY_ADMIN ? MAY_ALL : held;
}

static unsigned rights_of(const struct config *config, const struct user *user, struct span groups,
                          struct span name)
{
    if (user->privileged || (!config->looper_count && !config->default_rights.listed))
        return MAY_ALL;
    return rights_by_lists(config, user, groups, name);
}

static struct span groups_of(const struct conn *conn)
{
    return (struct span){ (const char *)conn->groups, conn->group_count * sizeof(gid_t) };
}

unsigned access_rights(const struct conn *conn, struct span name)
{
    return rights_of(conn->service->config, conn->user, groups_of(conn), name);
}

int access_remember(const struct conn *conn)
{
    return text_set(&conn->user->groups, groups_of(conn));
}

static bool may_keep(const struct conn *conn, const struct handle_view *handle)
{
    static const unsigned needs[HANDLE_KINDS] = {
        [HANDLE_SUBSCRIPTION] = MAY_SUBSCRIBE,
        [HANDLE_MEMBER] = MAY_SUBSCRIBE,
        [HANDLE_IDLER] = MAY_SUBSCRIBE,
        [HANDLE_WATCH] = MAY_POST,
        [HANDLE_BARRIER] = MAY_ADMIN,
        [HANDLE_HOLD] = MAY_ADMIN,
        [HANDLE_WITNESS] = MAY_ADMIN,
        [HANDLE_WILLS] = MAY_POST,
        [HANDLE_TIES] = MAY_POST,
    };

    if (handle->looper)
        return access_rights(conn, looper_name(handle->looper)) & needs[handle->kind];
    /* A monitor of everything is shown only what it may see at the time. */
    const struct span pattern = handle->taker.pattern;
    return !pattern.size || access_rights(conn, address_looper(pattern)) & MAY_SUBSCRIBE;
}

static bool may_not_post(const struct client *client, const struct looper *looper)
{
    return !(access_rights(conn_of(client), looper_name(looper)) & MAY_POST);
}

static void revoke_from(struct conn *conn)
{
    static const char reason[] = "it holds what it no longer has the right to";

    if (client_awaits_in(conn->client, may_not_post))
        conn_hang_up(conn, reason);
    for (struct handle *handle = client_next_handle(conn->client, NULL), *next; handle;
         handle = next) {
        const struct handle_view view = handle_view(handle);
        next = client_next_handle(conn->client, handle);
        if (view.kind == HANDLE_WILLS)
            wills_restrict(handle, !(access_rights(conn, looper_name(view.looper)) & MAY_ADMIN));
        if (may_keep(conn, &view))
            continue;
        conn_hang_up(conn, reason);
        if (view.kind == HANDLE_WILLS)
            wills_discard(handle);
        else
            handle_end(handle);
    }
}

/* A detached barrier stays: whoever has the right now can lift it. */
static void revoke_detached(struct service *service, const struct looper *looper)
{
    for (struct handle *watch = handle_next(looper, HANDLE_WATCH, NULL), *next; watch;
         watch = next) {
        const struct handle_view view = handle_view(watch);
        const struct user *user = user_obtain(&service->users, view.uid);
        next = handle_next(looper, HANDLE_WATCH, watch);
        if (!view.client &&
            !(rights_of(service->config, user, text_span(user->groups), looper_name(looper)) &
              MAY_POST))
            handle_end(watch);
    }
}

void access_revoke(struct service *service)
{
    LIST_FOR_EACH(conn, &service->conns, struct conn, by_service)
        revoke_from(conn);
    for (const struct looper *looper = NULL; (looper = looper_next(service->broker, looper));)
        revoke_detached(service, looper);
}
