/* `post`. */
#include "core/post.h"
#include "core/lifecycle.h"
#include "core/progress.h"
#include "daemon/access.h"
#include "daemon/ops/ops.h"
#include "daemon/persist/persist.h"

/* Most posts have none of these. */
#define RARE_FIELDS                                                                          \
    (F(AT) | F(FRONT) | F(ASYNC) | F(WHAT) | F(TAG) | F(TTL) | F(VOLATILE) | F(IF_PENDING) | \
     F(MAX_DELAY) | F(EVERY) | F(NOTIFY) | F(DURABLE))

static int read_if_pending(struct call *call, enum if_pending *mode)
{
    static const char *const names[] = {
        [IF_PENDING_REPLACE] = "replace", [IF_PENDING_KEEP] = "keep", [IF_PENDING_UPDATE] = "update"
    };
    struct span name = request_text(call->request, FIELD_IF_PENDING);

    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        if (!name.data || span_equal(name, span_of(names[i]))) {
            *mode = (enum if_pending)i;
            return 0;
        }
    }
    return REFUSE(call, BAD_REQUEST, "\"if_pending\" must be \"replace\", \"keep\" or \"update\"");
}

static int check(struct call *call)
{
    struct request *request = call->request;

    if (request_exclusive(request, F(DELAY) | F(AT) | F(FRONT)) < 0 ||
        request_needs(request, F(IF_PENDING) | F(MAX_DELAY) | F(EVERY), FIELD_KEY) < 0 ||
        request_exclusive(request, F(EVERY) | F(FRONT)) < 0 ||
        request_exclusive(request, F(EVERY) | F(NOTIFY)) < 0)
        return -EINVAL;
    if (request_number(request, FIELD_TTL, 1) == 0)
        return REFUSE(call, BAD_REQUEST, "\"ttl\" must be more than 0");
    return 0;
}

static unsigned read_flag(const struct request *request, enum field field, unsigned flags,
                          unsigned flag)
{
    return request_flag(request, field, flags & flag) ? flags | flag : flags & ~flag;
}

static NOINLINE int read_rare_fields(struct call *call, struct post *post)
{
    const struct request *request = call->request;
    struct draft *draft = &post->draft;

    if (check(call) < 0 || read_if_pending(call, &post->if_pending) < 0)
        return -EINVAL;
    draft->tag = request_text(request, FIELD_TAG);
    draft->what = (int32_t)request_number(request, FIELD_WHAT, 0);
    draft->flags = read_flag(request, FIELD_ASYNC, draft->flags, MESSAGE_ASYNC);
    draft->flags = read_flag(request, FIELD_VOLATILE, draft->flags, MESSAGE_VOLATILE);
    draft->flags = read_flag(request, FIELD_DURABLE, draft->flags, MESSAGE_DURABLE);
    draft->terms.ttl_ns = request_number(request, FIELD_TTL, draft->terms.ttl_ns);
    draft->terms.every_ns = request_number(request, FIELD_EVERY, 0);

    post->timing = request->present & F(AT)      ? TIMING_AT
                   : request->present & F(FRONT) ? TIMING_FRONT
                                                 : TIMING_DELAY;
    post->time_ns = request_number(request, post->timing == TIMING_AT ? FIELD_AT : FIELD_DELAY,
                                   draft->terms.every_ns);
    post->has_max_delay = request->present & F(MAX_DELAY);
    post->max_delay_ns = request_number(request, FIELD_MAX_DELAY, 0);
    post->notify = request->present & F(NOTIFY);
    return 0;
}

/* Field by field, as clearing all of @post first would cost more than the rest. */
static int read_post(struct call *call, struct post *post)
{
    const struct request *request = call->request;
    const struct looper_settings *defaults = &call->looper->settings;
    struct draft *draft = &post->draft;

    draft->to = request_text(request, FIELD_TO);
    draft->body = request_text(request, FIELD_BODY);
    draft->key = request_text(request, FIELD_KEY);
    draft->tag = (struct span){ 0 };
    draft->what = 0;
    draft->flags =
        (defaults->is_volatile ? MESSAGE_VOLATILE : 0) | (defaults->durable ? MESSAGE_DURABLE : 0);
    draft->terms = (struct terms){ .ttl_ns = defaults->ttl_ns };
    post->topic = call->topic;
    post->timing = TIMING_DELAY;
    post->time_ns = request_number(request, FIELD_DELAY, 0);
    post->if_pending = IF_PENDING_REPLACE;
    post->has_max_delay = post->notify = false;
    post->own_only = !(call->rights & MAY_ADMIN);
    return request->given & RARE_FIELDS ? read_rare_fields(call, post) : 0;
}

static NOINLINE int admit_durable(struct call *call)
{
    struct server *server = call->server;

    if (!server->persist)
        return REFUSE(call, NO_STORE, "\"durable\" needs mqd to be started with a state directory");
    int r = persist_admit(server->persist);
    if (r == -EAGAIN) {
        conn_park(call->conn, &server->to_store);
        return CALL_AGAIN;
    }
    return r < 0 ? REFUSE(call, FULL, "the disk of the state_dir is refusing writes") : 0;
}

static void reply(struct call *call, const struct post *post)
{
    const int64_t when_ms = ns_to_ms(message_when(post->survivor));

    encode_id(call->reply, "msg", post->survivor->id, &call->server->replied_id);
    if (when_ms >= 0)
        encode_id(call->reply, "when", (uint64_t)when_ms, &call->server->replied_when);
    else
        encode_int(call->reply, "when", when_ms);
    if (post->existed)
        encode_bool(call->reply, "existed", true);
}

FLATTEN int op_post(struct call *call)
{
    const uint64_t durable_changes = call->server->durable_changes;
    struct transient transient;
    struct post post;

    if (read_post(call, &post) < 0)
        return -EINVAL;
    post.transient = &transient;
    const bool durable = post.draft.flags & MESSAGE_DURABLE;
    int r = durable ? admit_durable(call) : 0;
    if (r == 0)
        r = post_submit(call->looper, &call->conn->client, &post);
    if (r != 0)
        return r;

    /* Replacing a durable message is a change that has to last, too. */
    call->durable = durable || call->server->durable_changes != durable_changes;
    if (!call->quiet)
        reply(call, &post);
    return 0;
}
