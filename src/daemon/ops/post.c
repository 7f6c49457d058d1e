/* `post`. */
#include "daemon/ops/ops.h"

static unsigned read_flag(const struct request *request, enum field_id field, bool otherwise,
                          unsigned flag)
{
    return request_flag(request, field, otherwise) ? flag : 0;
}

static NOINLINE void read_terms(const struct request *request, struct terms *terms)
{
    for (uint64_t rest = request->rows_given; rest;) {
        const unsigned term = rows_take(&rest);
        if (field_is_text(&term_fields.rows[term]))
            terms_set_text(terms, term, request->rows[term].text);
        else
            terms_set(terms, term, request->rows[term].number);
    }
}

static void read_draft(const struct request *request, const struct looper_settings *defaults,
                       struct draft *draft)
{
    draft->to = request_text(request, FIELD_TO);
    draft->body = request_text(request, FIELD_BODY);
    draft->key = request_text(request, FIELD_KEY);
    draft->tag = request_text(request, FIELD_TAG);
    draft->what = (int32_t)request_number(request, FIELD_WHAT, 0);
    draft->flags = read_flag(request, FIELD_ASYNC, false, MESSAGE_ASYNC) |
                   read_flag(request, FIELD_VOLATILE, defaults->is_volatile, MESSAGE_VOLATILE) |
                   read_flag(request, FIELD_DURABLE, defaults->durable, MESSAGE_DURABLE);
    if (defaults->ttl_ns)
        terms_set(&draft->terms, TERM_TTL, defaults->ttl_ns);
    if (request->rows_given)
        read_terms(request, &draft->terms);
}

static int read_post(struct call *call, struct post *post)
{
    struct request *request = call->request;

    if (request_exclusive(request, F(DELAY) | F(AT) | F(FRONT)) < 0 ||
        request_needs(request, F(IF_PENDING) | F(MAX_DELAY), FIELD_KEY) < 0)
        return -EINVAL;
    read_draft(request, looper_settings(call->looper), &post->draft);
    post->topic = call->topic;
    post->timing = request->present & F(AT)      ? TIMING_AT
                   : request->present & F(FRONT) ? TIMING_FRONT
                                                 : TIMING_DELAY;
    post->time_ns = request_number(request, post->timing == TIMING_AT ? FIELD_AT : FIELD_DELAY,
                                   terms_number(&post->draft.terms, TERM_EVERY));
    post->if_pending =
        (enum if_pending)request_number(request, FIELD_IF_PENDING, IF_PENDING_REPLACE);
    post->has_max_delay = request->present & F(MAX_DELAY);
    post->max_delay_ns = request_number(request, FIELD_MAX_DELAY, 0);
    post->notify = request->present & F(NOTIFY);
    post->own_only = !(call->rights & MAY_ADMIN);
    return 0;
}

static NOINLINE int admit_durable(struct call *call)
{
    struct service *service = call->conn->service;

    if (call_need_store(call, "durable") < 0)
        return -EINVAL;
    int r = persist_admit(service->persist);
    if (r == -EAGAIN) {
        conn_suspend(call->conn, &service->to_store);
        return CALL_AGAIN;
    }
    return r < 0 ? REFUSE(call, FULL, "the disk of the state_dir is refusing writes") : 0;
}

static void reply(struct call *call, const struct post *post)
{
    const int64_t when_ms = ns_to_ms(post->when_wall_ns);

    encode_id(call->reply, "msg", post->id, &call->wire->replied.msg);
    if (when_ms >= 0)
        encode_id(call->reply, "when", (uint64_t)when_ms, &call->wire->replied.when);
    else
        encode_int(call->reply, "when", when_ms);
    if (post->existed)
        encode_bool(call->reply, "existed", true);
    if (post->ended_repeat)
        encode_bool(call->reply, "ended_repeat", true);
}

FLATTEN int op_post(struct call *call)
{
    const uint64_t durable_changes = call->wire->durable_changes;
    struct post post;

    post_init(&post);
    if (read_post(call, &post) < 0)
        return -EINVAL;
    const bool durable = post.draft.flags & MESSAGE_DURABLE;
    int r = durable ? admit_durable(call) : 0;
    if (r == 0)
        r = post_submit(call->looper, call->conn->client, &post);
    if (r != 0)
        return r;

    /* Replacing a durable message is a change that has to last, too. */
    call->durable = durable || call->wire->durable_changes != durable_changes;
    if (!call->quiet)
        reply(call, &post);
    return 0;
}
