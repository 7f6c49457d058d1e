#include "mqctl/daemon/query.h"

#include "base/address.h"

void query_begin(struct mqd *mq, const char *op, const char *pattern)
{
    const struct span looper = address_looper(span_of(pattern));

    mqd_begin(mq, op);
    mqd_add_text_n(mq, "looper", looper.data, looper.size);
}

void query_begin_groups(struct mqd *mq, const char *pattern)
{
    query_begin(mq, "dump", pattern);
    mqd_add_int(mq, "limit", LIMIT_MAX);
    mqd_add_int(mq, "msg", ID_MAX);
}

struct pile query_loopers(struct connection *conn)
{
    mqd_begin(conn->mq, "stats");
    return pile_of(event_list(connection_call(conn), "loopers"), "looper");
}

void query_begin_figures(struct connection *conn)
{
    mqd_begin(conn->mq, "stats");
    if (!conn->plain_stats)
        mqd_add_bool(conn->mq, "groups", true);
}

const struct mqd_event *query_figures(struct connection *conn)
{
    query_begin_figures(conn);
    const struct mqd_event *reply = connection_call_unless(conn, "bad_request");
    if (reply)
        return reply;
    conn->plain_stats = true;
    query_begin_figures(conn);
    return connection_call(conn);
}

/* Returns NULL if there is no such looper. */
static const struct mqd_event *status_of(struct connection *conn, const char *pattern)
{
    query_begin(conn->mq, "status", pattern);
    return connection_call_unless(conn, "not_found");
}

bool query_has_history(struct connection *conn, const char *pattern)
{
    const struct mqd_event *status = status_of(conn, pattern);

    return status && mqd_get_int(status, "history");
}

bool query_say_if_absent(struct connection *conn, const char *pattern)
{
    if (!output_is_terminal() || status_of(conn, pattern))
        return false;
    say("there is no looper '%.*s'; 'mqctl list' names them",
        SPAN_ARGS(address_looper(span_of(pattern))));
    return true;
}

const struct mqd_event *query_page(struct connection *conn, int64_t limit, int64_t *from,
                                   const char *excused)
{
    mqd_add_int(conn->mq, "limit", limit);
    if (*from)
        mqd_add_int(conn->mq, "from", *from);
    const struct mqd_event *page = connection_call_unless(conn, excused);
    *from = page ? mqd_get_int(page, "next") : 0;
    return page;
}
