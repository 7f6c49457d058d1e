#include "daemon/ops/dispatch.h"

#include <assert.h>

#include "base/suggest.h"
#include "daemon/ops/ops.h"

#define CHORE_BUDGET 1024

#define POST_FIELDS                                                                               \
    (F(BODY) | F(DELAY) | F(AT) | F(FRONT) | F(ASYNC) | F(WHAT) | F(TAG) | F(VOLATILE) | F(KEY) | \
     F(IF_PENDING) | F(MAX_DELAY) | F(NOTIFY) | F(DURABLE))
#define SUBSCRIBE_FIELDS (F(COUNT) | F(GROUP) | F(WINDOW) | F(LEASE_TIME) | F(RETAINED))
#define NACK_FIELDS (F(REASON) | F(DETAIL) | F(DELAY) | F(DEAD) | F(RELEASE))
#define BARRIER_FIELDS (F(DETACH) | F(TIMEOUT) | F(LABEL) | F(NOTIFY))
#define DUMP_FIELDS (F(LOOPER) | F(TO) | SELECTORS | F(ALL) | F(LIMIT) | F(BODIES))

enum op_flag {
    MAKES_LOOPER = 1 << 0, /* if it is missing */
    NEEDS_LOOPER = 1 << 1, /* it is `not_found` if that is missing */
    ONE_TOPIC = 1 << 2,    /* `to` is an address, not a pattern */
    TAKES_FD = 1 << 3,
    AFTER_CHORES = 1 << 4, /* it waits for its looper's chores, as it would show them half done */
};

/* clang-format off */
#define TAKES(...) .shape = { .required = __VA_ARGS__ }
#define SELECTING(more) TAKES(F(TO), SELECTORS | F(ALL) | (more), SELECTORS | F(GROUP))

/* The looper is the one that `looper` or `to` names. */
static const struct op {
    const char *name;
    op_fn *run;
    unsigned needs; /* one of these rights on the looper */
    unsigned flags;
    struct request_shape shape; /* the fields that are required, and then the optional ones */
} ops[] = {
    { "post", op_post, MAY_POST, MAKES_LOOPER | ONE_TOPIC,
      TAKES(F(TO), POST_FIELDS, .set = &term_fields) },
    { "subscribe", op_subscribe, MAY_SUBSCRIBE, MAKES_LOOPER | AFTER_CHORES,
      TAKES(F(TO), SUBSCRIBE_FIELDS, .set = &group_fields) },
    { "unsubscribe", op_unsubscribe, TAKES(F(SUB)) },
    { "monitor", op_monitor, MAY_SUBSCRIBE, TAKES(0, F(TO)) },
    { "ack", op_ack, TAKES(F(LEASE), F(RESULT)) },
    { "nack", op_nack, TAKES(F(LEASE), NACK_FIELDS) },
    { "touch", op_touch, TAKES(F(LEASE)) },
    { "ungroup", op_ungroup, MAY_ADMIN, NEEDS_LOOPER | AFTER_CHORES, TAKES(F(LOOPER) | F(GROUP)) },

    { "has", op_has, MAY_LOOK, AFTER_CHORES, SELECTING(0) },
    { "remove", op_remove, MAY_POST, AFTER_CHORES, SELECTING(F(INTERRUPT)) },
    { "reschedule", op_reschedule, MAY_POST, AFTER_CHORES, SELECTING(F(DELAY) | F(AT)) },
    { "retry", op_retry, MAY_ADMIN, AFTER_CHORES, SELECTING(F(GROUP)) },
    { "purge", op_purge, MAY_ADMIN, AFTER_CHORES, SELECTING(F(GROUP)) },
    { "dead", op_dead, MAY_SUBSCRIBE, AFTER_CHORES, SELECTING(F(GROUP) | F(LIMIT)) },
    { "dump", op_dump, MAY_SUBSCRIBE, NEEDS_LOOPER | AFTER_CHORES,
      TAKES(0, DUMP_FIELDS, SELECTORS) },
    { "history", op_history, MAY_SUBSCRIBE, AFTER_CHORES,
      SELECTING(F(KIND) | F(SINCE) | F(UNTIL) | F(BEFORE) | F(LIMIT)) },
    { "scan", op_scan, MAY_SUBSCRIBE, AFTER_CHORES, SELECTING(F(FROM) | F(LIMIT) | F(BODIES)) },
    { "get", op_get, MAY_SUBSCRIBE, AFTER_CHORES, TAKES(F(TO), F(FROM) | F(LIMIT)) },
    { "quit", op_quit, MAY_ADMIN, NEEDS_LOOPER | AFTER_CHORES,
      TAKES(F(LOOPER), F(SAFE) | F(FORCE)) },

    { "create", op_create, MAY_ADMIN, MAKES_LOOPER, TAKES(F(LOOPER), .set = &looper_fields) },
    { "pause", op_pause, MAY_ADMIN, MAKES_LOOPER, TAKES(F(LOOPER), F(HOLD)) },
    { "resume", op_resume, MAY_ADMIN, NEEDS_LOOPER, TAKES(F(LOOPER)) },
    { "barrier", op_barrier, MAY_ADMIN, MAKES_LOOPER, TAKES(F(LOOPER), BARRIER_FIELDS) },
    { "unbarrier", op_unbarrier, TAKES(F(BARRIER)) },
    { "idle", op_idle, MAY_SUBSCRIBE, MAKES_LOOPER, TAKES(F(LOOPER), F(KEEP) | F(NOW)) },
    { "unidle", op_unidle, TAKES(F(IDLE)) },
    { "status", op_status, MAY_LOOK, NEEDS_LOOPER | AFTER_CHORES, TAKES(F(LOOPER)) },

    { "watch", op_watch, MAY_POST, MAKES_LOOPER | ONE_TOPIC | TAKES_FD,
      TAKES(F(TO) | F(EVENTS), F(BODY) | F(DETACH)) },
    { "rearm", op_rearm, TAKES(F(WATCH) | F(EVENTS), F(SEQ)) },
    { "unwatch", op_unwatch, TAKES(F(WATCH)) },

    { "ping", op_ping, TAKES(0) },
    { "sync", op_sync, TAKES(0) },
    { "clock", op_clock, TAKES(0, F(ADVANCE) | F(SET)) },
    { "stats", op_stats, TAKES(0, F(GROUPS)) },
    { "reload", op_reload, TAKES(0) },
    { "upgrade", op_upgrade, TAKES(0) },
};
/* clang-format on */

static_assert(ARRAY_LEN(ops) <= NAMES_MAX, "too many ops for the table of names");

void dispatch_init(struct request *request)
{
    request_init(request);
    for (size_t i = 0; i < ARRAY_LEN(ops); i++)
        names_add(&request->ops, i, ops[i].name);
}

static COLD int refuse_unknown(struct call *call, struct span name)
{
    struct suggestion suggestion = { .word = name };

    for (size_t i = 0; i < ARRAY_LEN(ops); i++)
        suggest_consider(&suggestion, ops[i].name);
    if (!suggestion.best)
        return REFUSE(call, UNKNOWN_OP, "unknown op \"%.*s\"", SPAN_ARGS(name));
    return REFUSE(call, UNKNOWN_OP, "unknown op \"%.*s\"; did you mean \"%s\"?", SPAN_ARGS(name),
                  suggestion.best);
}

static int check_address(struct call *call, const char *field, struct span text,
                         enum address_kind kind)
{
    const char *problem = text.data ? address_check(text, kind) : NULL;

    if (problem)
        return REFUSE(call, BAD_ADDRESS, "\"%s\" is \"%.*s\": %s", field, SPAN_ARGS(text), problem);
    return 0;
}

/* Finds, or makes, the looper that the request names. */
static NOINLINE int find_looper(struct call *call, const struct op *op,
                                char scratch[static PATTERN_MAX])
{
    struct broker *broker = call->broker;
    struct span to = request_text(call->request, FIELD_TO);
    struct span name = request_text(call->request, FIELD_LOOPER);

    if (check_address(call, "to", to, op->flags & ONE_TOPIC ? ADDRESS_TOPIC : ADDRESS_PATTERN) <
            0 ||
        check_address(call, "looper", name, ADDRESS_LOOPER) < 0)
        return -EINVAL;
    if (to.data) {
        if (name.data && !span_equal(name, address_looper(to)))
            return REFUSE(call, BAD_REQUEST, "\"to\" is not in the \"looper\"");
        name = address_looper(to);
    }
    if (!name.data)
        return REFUSE(call, BAD_REQUEST, "\"looper\" is missing");
    call->to = to.size > name.size ? to : pattern_expand(name, scratch);

    int r = call_authorize(call, name, op->needs);
    if (r < 0 || (call->looper = looper_find(broker, name)))
        return r;
    if (op->flags & NEEDS_LOOPER)
        return REFUSE(call, NOT_FOUND, "there is no looper \"%.*s\"", SPAN_ARGS(name));
    if (op->flags & MAKES_LOOPER) {
        r = looper_new(&call->looper, broker, name, call->conn->client);
        call->made_looper = r == 0;
    }
    return r;
}

/* The same, but an address that has a topic is known to be valid, and leads to its looper. */
static int find_target(struct call *call, const struct op *op, char scratch[static PATTERN_MAX])
{
    const uint64_t named = call->request->present & (F(TO) | F(LOOPER));

    if (!named && !(op->flags & NEEDS_LOOPER))
        return 0;
    const struct span to = request_text(call->request, FIELD_TO);
    if (named != F(TO) || !(call->topic = topic_find(call->broker, to)))
        return find_looper(call, op, scratch);
    call->to = to;
    call->looper = topic_looper(call->topic);
    return call_authorize(call, looper_name(call->looper), op->needs);
}

static int run_op(struct call *call, const struct op *op, bool after_chores)
{
    char scratch[PATTERN_MAX];

    int r = request_check(call->request, &op->shape);
    if (r == 0)
        r = find_target(call, op, scratch);
    if (r == 0 && after_chores && call->looper && !looper_do_chores(call->looper, CHORE_BUDGET))
        r = CALL_AGAIN;
    if (r == 0) {
        call->conn->output.deferring = true;
        r = op->run(call);
    }
    call->to = (struct span){ 0 };

    /* A refused request changes nothing, and one that comes again may yet be refused. */
    if ((r < 0 || r == CALL_AGAIN) && call->made_looper)
        looper_discard(call->looper);
    return r;
}

static NOINLINE int run_uncommon(struct call *call, const struct op *op)
{
    if (op->flags & TAKES_FD)
        call->fd = descriptors_take(&call->conn->descriptors);
    int r = run_op(call, op, op->flags & AFTER_CHORES);
    if (op->flags & TAKES_FD)
        descriptors_release(call->conn->service, call->conn->user, call->fd);
    return r;
}

static int run(struct call *call)
{
    if (call->request->op < 0)
        return refuse_unknown(call, request_text(call->request, FIELD_OP));
    const struct op *op = &ops[call->request->op];
    return op->flags & (TAKES_FD | AFTER_CHORES) ? run_uncommon(call, op) : run_op(call, op, false);
}

COLD void dispatch_discard(struct conn *conn)
{
    const struct request *request = &wire_of(conn)->request;
    const struct json_value *op = &request->raw[FIELD_OP];
    char scratch[16];
    struct span name;

    if (!(request->present & F(OP)) || op->type != JSON_STRING ||
        json_to_text(op, scratch, sizeof(scratch), &name) < 0)
        return;
    const int index = names_find(&request->ops, name);
    if (index >= 0 && ops[index].flags & TAKES_FD)
        descriptors_release(conn->service, conn->user, descriptors_take(&conn->descriptors));
}

FLATTEN bool dispatch_line(struct conn *conn, struct span line)
{
    struct call call = call_begin(conn);

    int r = request_scan(call.request, line);
    call.id = call.request->id;
    call.quiet = call.request->present & F(QUIET);
    if (r == 0)
        r = run(&call);
    else
        dispatch_discard(conn);
    call_end(&call, r);
    return r != CALL_AGAIN;
}
