/* The ops of those who take messages: subscriptions, monitors, groups and leases. */
#include <inttypes.h>

#include "daemon/ops/ops.h"

#define LEASE_TIME_DEFAULT_NS (30 * NS_PER_SEC)
#define SLICE_BUDGET 1024

static int refuse_configured(struct call *call, const struct group_view *group)
{
    return REFUSE(call, DENIED, "the group \"%.*s\" is set in the configuration; change it there",
                  SPAN_ARGS(group->name));
}

/* @group has no id if it is yet to be made. */
static int check_joining(struct call *call, const struct group_view *group, bool changes)
{
    if (group->id && !span_equal(group->pattern, call->to))
        return REFUSE(call, BAD_REQUEST,
                      "\"to\" must be \"%.*s\", the pattern of the group \"%.*s\"",
                      SPAN_ARGS(group->pattern), SPAN_ARGS(group->name));
    if (group->configured && changes)
        return refuse_configured(call, group);
    if ((!group->id || changes) && !(call->rights & MAY_ADMIN))
        return REFUSE(call, DENIED, "%s a group needs the right \"admin\" on the looper",
                      group->id ? "changing" : "making");
    return 0;
}

static int prepare_route(struct call *call)
{
    return route_prepare(call->conn->client, call->looper, call->to, SLICE_BUDGET);
}

static int join_group(struct call *call, struct span name, uint64_t count)
{
    const struct request *request = call->request;
    struct client *client = call->conn->client;
    struct group *group = group_find(call->looper, name);
    const bool created = !group;
    struct group_view view =
        group ? group_view(group) : (struct group_view){ .settings = group_settings_initial() };
    const bool changes = request_settings(request, view.settings.by_row) && group;
    const struct member_options options = {
        .window = (uint64_t)request_number(request, FIELD_WINDOW, 1),
        .count = count,
        .lease_ns = request_number(request, FIELD_LEASE_TIME, LEASE_TIME_DEFAULT_NS),
    };
    struct handle *member = NULL;

    int r = check_joining(call, &view, changes);
    if (r == 0 && created)
        r = prepare_route(call);
    if (r == 0 && created)
        r = group_new(&group, call->looper, call->conn->user->uid, name, call->to, &view.settings,
                      false);
    if (r < 0)
        return r;
    r = member_new(&member, group, client, &options);
    if (r < 0) {
        if (created)
            group_remove(group, NULL);
        return r;
    }
    if (changes)
        group_configure(group, &view.settings, false);
    encode_uint(call->reply, "sub", handle_id(member));
    encode_bool(call->reply, "created", created);
    return 0;
}

static int subscribe(struct call *call)
{
    const struct span group = request_text(call->request, FIELD_GROUP);
    const uint64_t count = (uint64_t)request_number(call->request, FIELD_COUNT, 0);
    uint64_t settings = call->request->rows_given;
    struct handle *subscription = NULL;

    if (request_exclusive(call->request, F(GROUP) | F(RETAINED)) < 0)
        return -EINVAL;
    if (group.data)
        return join_group(call, group, count);
    if (settings)
        return REFUSE(call, BAD_REQUEST, "\"%s\" needs \"group\"",
                      group_fields.rows[rows_take(&settings)].name);
    int r = request_needs(call->request, F(WINDOW) | F(LEASE_TIME), FIELD_GROUP);
    if (r == 0)
        r = prepare_route(call);
    if (r == 0)
        r = subscription_new(&subscription, call->looper, call->conn->client, call->to, count);
    if (r < 0)
        return r;
    if (request_flag(call->request, FIELD_RETAINED, true))
        subscription_want_values(subscription);
    encode_uint(call->reply, "sub", handle_id(subscription));
    return 0;
}

int op_subscribe(struct call *call)
{
    int r = subscribe(call);
    if (r == -EAGAIN)
        return CALL_AGAIN;
    route_let_go(call->conn->client);
    /* Its next request is not to be refused for the memory that this one has yet to give back. */
    if (r < 0 && !looper_do_chores(call->looper, 0))
        call_sync(call);
    return r;
}

int op_monitor(struct call *call)
{
    struct handle *monitor = NULL;

    int r = monitor_new(&monitor, call->conn->client, call->to);
    if (r == 0)
        encode_uint(call->reply, "sub", handle_id(monitor));
    return r;
}

int op_unsubscribe(struct call *call)
{
    const uint64_t id = (uint64_t)request_number(call->request, FIELD_SUB, 0);
    struct handle *subscription = subscription_find(call->conn->client, id);

    if (!subscription)
        return REFUSE(call, NOT_FOUND, "this connection has no subscription %" PRIu64, id);
    /* Its last gap is older than this request, and nothing of it may follow the reply. */
    call->conn->output.deferring = false;
    subscription_cancel(subscription);
    return 0;
}

int op_ungroup(struct call *call)
{
    const struct span name = request_text(call->request, FIELD_GROUP);
    struct group *group = group_find(call->looper, name);

    if (!group)
        return REFUSE(call, NOT_FOUND, "the looper has no group \"%.*s\"", SPAN_ARGS(name));
    const struct group_view view = group_view(group);
    if (view.configured)
        return refuse_configured(call, &view);
    encode_uint(call->reply, "dropped", group_remove(group, call->conn->client));
    call_sync(call);
    return 0;
}

/* Refuses the request if it returns NULL. */
static struct copy *find_lease(struct call *call)
{
    const uint64_t id = (uint64_t)request_number(call->request, FIELD_LEASE, 0);
    struct copy *copy = lease_find(call->conn->client, id);

    if (!copy)
        REFUSE(call, NOT_FOUND, "this connection holds no lease %" PRIu64 "; it may have expired",
               id);
    return copy;
}

int op_ack(struct call *call)
{
    struct copy *copy = find_lease(call);
    return copy ? lease_ack(copy, request_text(call->request, FIELD_RESULT)) : -EINVAL;
}

int op_nack(struct call *call)
{
    struct request *request = call->request;

    if (request_exclusive(request, F(DELAY) | F(DEAD) | F(RELEASE)) < 0)
        return -EINVAL;
    const struct nack nack = {
        .kind = request->present & F(DELAY)     ? NACK_DELAY
                : request->present & F(DEAD)    ? NACK_DEAD
                : request->present & F(RELEASE) ? NACK_RELEASE
                                                : NACK_BACKOFF,
        .delay_ns = request_number(request, FIELD_DELAY, 0),
        .reason = request_text(request, FIELD_REASON),
        .detail = request_text(request, FIELD_DETAIL),
    };
    struct copy *copy = find_lease(call);
    return copy ? lease_nack(copy, &nack) : -EINVAL;
}

int op_touch(struct call *call)
{
    struct copy *copy = find_lease(call);

    if (!copy)
        return -EINVAL;
    lease_touch(copy);
    return 0;
}
