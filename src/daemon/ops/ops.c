#include "daemon/ops/ops.h"

#include <assert.h>
#include <inttypes.h>

#include "base/address.h"
#include "base/suggest.h"
#include "core/chore.h"
#include "core/topic.h"
#include "daemon/access.h"

#define CHORE_BUDGET 1024

#define SELECTING(more)                                          \
    {                                                            \
        F(TO), SELECTORS | F(ALL) | (more), SELECTORS | F(GROUP) \
    }

#define POST_FIELDS                                                                               \
    (F(BODY) | F(DELAY) | F(AT) | F(FRONT) | F(ASYNC) | F(WHAT) | F(TAG) | F(TTL) | F(VOLATILE) | \
     F(KEY) | F(IF_PENDING) | F(MAX_DELAY) | F(EVERY) | F(NOTIFY) | F(DURABLE))
#define SUBSCRIBE_FIELDS                                                              \
    (F(COUNT) | F(GROUP) | F(WINDOW) | F(LEASE_TIME) | F(MAX_ATTEMPTS) | F(BACKOFF) | \
     F(MAX_BACKOFF))
#define CREATE_FIELDS                                                                           \
    (F(PAUSED) | F(QUIT_ALLOWED) | F(MAX_MESSAGES) | F(MAX_BYTES) | F(MAX_IN_FLIGHT) | F(TTL) | \
     F(VOLATILE) | F(DURABLE))
#define NACK_FIELDS (F(REASON) | F(DELAY) | F(DEAD) | F(RELEASE))
#define WATCH_FIELDS (F(BODY) | F(DETACH))
#define BARRIER_FIELDS (F(DETACH) | F(TIMEOUT) | F(LABEL) | F(NOTIFY))
#define DUMP_FIELDS (F(LOOPER) | F(TO) | SELECTORS | F(ALL) | F(LIMIT) | F(BODIES))

enum op_flag {
    MAKES_LOOPER = 1 << 0, /* if it is missing */
    NEEDS_LOOPER = 1 << 1, /* it is `not_found` if that is missing */
    ONE_TOPIC = 1 << 2,    /* `to` is an address, not a pattern */
    TAKES_FD = 1 << 3,
    AFTER_CHORES = 1 << 4, /* it could tell that a worker's leases have yet to fail */
};

/* The looper is the one that `looper` or `to` names. */
static const struct op {
    const char *name;
    op_fn *run;
    struct request_shape shape; /* required, optional, selectors */
    unsigned needs;             /* one of these rights on the looper */
    unsigned flags;
} ops[] = {
    { "post", op_post, { F(TO), POST_FIELDS, 0 }, MAY_POST, MAKES_LOOPER | ONE_TOPIC },
    { "subscribe",
      op_subscribe,
      { F(TO), SUBSCRIBE_FIELDS, 0 },
      MAY_SUBSCRIBE,
      MAKES_LOOPER | AFTER_CHORES },
    { "unsubscribe", op_unsubscribe, { F(SUB), 0, 0 }, 0, 0 },
    { "monitor", op_monitor, { 0, F(TO), 0 }, MAY_SUBSCRIBE, 0 },
    { "ack", op_ack, { F(LEASE), F(RESULT), 0 }, 0, 0 },
    { "nack", op_nack, { F(LEASE), NACK_FIELDS, 0 }, 0, 0 },
    { "touch", op_touch, { F(LEASE), 0, 0 }, 0, 0 },
    { "ungroup",
      op_ungroup,
      { F(LOOPER) | F(GROUP), 0, 0 },
      MAY_ADMIN,
      NEEDS_LOOPER | AFTER_CHORES },
    { "has", op_has, SELECTING(0), MAY_LOOK, AFTER_CHORES },
    { "remove", op_remove, SELECTING(0), MAY_POST, AFTER_CHORES },
    { "retry", op_retry, SELECTING(F(GROUP)), MAY_ADMIN, AFTER_CHORES },
    { "purge", op_purge, SELECTING(F(GROUP)), MAY_ADMIN, AFTER_CHORES },
    { "dead", op_dead, SELECTING(F(GROUP) | F(LIMIT)), MAY_SUBSCRIBE, AFTER_CHORES },
    { "dump", op_dump, { 0, DUMP_FIELDS, SELECTORS }, MAY_SUBSCRIBE, NEEDS_LOOPER | AFTER_CHORES },
    { "quit",
      op_quit,
      { F(LOOPER), F(SAFE) | F(FORCE), 0 },
      MAY_ADMIN,
      NEEDS_LOOPER | AFTER_CHORES },
    { "create", op_create, { F(LOOPER), CREATE_FIELDS, 0 }, MAY_ADMIN, MAKES_LOOPER },
    { "pause", op_pause, { F(LOOPER), F(HOLD), 0 }, MAY_ADMIN, MAKES_LOOPER },
    { "resume", op_resume, { F(LOOPER), 0, 0 }, MAY_ADMIN, NEEDS_LOOPER },
    { "barrier", op_barrier, { F(LOOPER), BARRIER_FIELDS, 0 }, MAY_ADMIN, MAKES_LOOPER },
    { "unbarrier", op_unbarrier, { F(BARRIER), 0, 0 }, 0, 0 },
    { "idle", op_idle, { F(LOOPER), F(KEEP) | F(NOW), 0 }, MAY_SUBSCRIBE, MAKES_LOOPER },
    { "unidle", op_unidle, { F(IDLE), 0, 0 }, 0, 0 },
    { "status", op_status, { F(LOOPER), 0, 0 }, MAY_LOOK, NEEDS_LOOPER | AFTER_CHORES },
    { "watch",
      op_watch,
      { F(TO) | F(EVENTS), WATCH_FIELDS, 0 },
      MAY_POST,
      MAKES_LOOPER | ONE_TOPIC | TAKES_FD },
    { "rearm", op_rearm, { F(WATCH) | F(EVENTS), F(SEQ), 0 }, 0, 0 },
    { "unwatch", op_unwatch, { F(WATCH), 0, 0 }, 0, 0 },
    { "ping", op_ping, { 0, 0, 0 }, 0, 0 },
    { "sync", op_sync, { 0, 0, 0 }, 0, 0 },
    { "clock", op_clock, { 0, F(ADVANCE) | F(SET), 0 }, 0, 0 },
    { "stats", op_stats, { 0, 0, 0 }, 0, 0 },
    { "reload", op_reload, { 0, 0, 0 }, 0, 0 },
};

static_assert(ARRAY_LEN(ops) <= NAMES_MAX, "too many ops for the table of names");

void ops_init(struct names *names)
{
    for (size_t i = 0; i < ARRAY_LEN(ops); i++)
        names_add(names, i, ops[i].name);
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

int ops_authorize(struct call *call, struct span name, unsigned needs)
{
    call->rights = access_rights(call->conn, name);
    if (call->rights & needs)
        return 0;
    return REFUSE(call, DENIED, "uid %" PRIu32 " lacks the right \"%s\" on the looper \"%.*s\"",
                  call->conn->user->account->uid,
                  needs & MAY_POST        ? "post"
                  : needs & MAY_SUBSCRIBE ? "subscribe"
                                          : "admin",
                  SPAN_ARGS(name));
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
    struct broker *broker = &call->server->broker;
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

    int r = ops_authorize(call, name, op->needs);
    if (r < 0 || (call->looper = looper_find(broker, name)))
        return r;
    if (op->flags & NEEDS_LOOPER)
        return REFUSE(call, NOT_FOUND, "there is no looper \"%.*s\"", SPAN_ARGS(name));
    if (op->flags & MAKES_LOOPER) {
        r = looper_new(&call->looper, broker, name, call->conn->user->account);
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
    if (named != F(TO) || !(call->topic = topic_find(&call->server->broker, to)))
        return find_looper(call, op, scratch);
    call->to = to;
    call->looper = call->topic->looper;
    return ops_authorize(call, looper_name(call->looper), op->needs);
}

/* Returns 0 once @looper, which may be NULL, has no chores left; or CALL_AGAIN. */
static int help_with_chores(struct looper *looper)
{
    for (unsigned steps = 0; looper && chores_are_left(looper); steps++) {
        if (steps == CHORE_BUDGET)
            return CALL_AGAIN;
        chores_step(looper);
    }
    return 0;
}

static int run_op(struct call *call, const struct op *op, bool after_chores)
{
    char scratch[PATTERN_MAX];

    int r = request_check(call->request, &op->shape);
    if (r == 0)
        r = find_target(call, op, scratch);
    if (r == 0 && after_chores)
        r = help_with_chores(call->looper);
    if (r == 0) {
        call->conn->output.deferring = true;
        r = op->run(call);
    }
    call->to = (struct span){ 0 };

    if (r < 0 && call->made_looper) /* a refused request changes nothing */
        looper_discard(call->looper);
    return r;
}

static NOINLINE int run_uncommon(struct call *call, const struct op *op)
{
    if (op->flags & TAKES_FD)
        call->fd = descriptors_take(call->conn);
    int r = run_op(call, op, op->flags & AFTER_CHORES);
    if (op->flags & TAKES_FD)
        descriptors_release(call->server, call->conn->user, call->fd);
    return r;
}

static int run(struct call *call)
{
    if (call->request->op < 0)
        return refuse_unknown(call, request_text(call->request, FIELD_OP));
    const struct op *op = &ops[call->request->op];
    return op->flags & (TAKES_FD | AFTER_CHORES) ? run_uncommon(call, op) : run_op(call, op, false);
}

COLD void ops_discard(struct conn *conn)
{
    const struct request *request = &conn->server->request;
    const struct json_value *op = &request->raw[FIELD_OP];
    char scratch[16];
    struct span name;

    if (!(request->present & F(OP)) || op->type != JSON_STRING ||
        json_to_text(op, scratch, sizeof(scratch), &name) < 0)
        return;
    const int index = names_find(&request->ops, name);
    if (index >= 0 && ops[index].flags & TAKES_FD)
        descriptors_release(conn->server, conn->user, descriptors_take(conn));
}

FLATTEN bool ops_dispatch(struct conn *conn, struct span line)
{
    struct call call = call_begin(conn);

    int r = request_scan(call.request, line);
    call.id = call.request->id;
    call.quiet = call.request->present & F(QUIET);
    if (r == 0)
        r = run(&call);
    else
        ops_discard(conn);
    call_end(&call, r);
    return r != CALL_AGAIN;
}
