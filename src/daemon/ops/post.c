/* `post`. */
#include "calendar/next.h"
#include "daemon/ops/ops.h"
#include "daemon/wire/describe.h"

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

static int refuse_pair(struct call *call, const char *one, const char *other)
{
    return REFUSE(call, BAD_REQUEST, "%s does not go with \"%s\"", one, other);
}

static void default_schedule(const struct call *call, struct post *post)
{
    const struct request *request = call->request;

    post->if_pending =
        (enum if_pending)request_number(request, FIELD_IF_PENDING, IF_PENDING_DECLARE);
    if (!(request->rows_given & TERM_BIT(TERM_EXCLUSIVE)))
        terms_set(&post->draft.terms, TERM_EXCLUSIVE, true);
    post->draft.flags |=
        read_flag(request, FIELD_DURABLE, call->conn->service->persist, MESSAGE_DURABLE);
}

/* The rules about terms that their rows cannot express. */
static NOINLINE int check_terms(struct call *call, struct post *post)
{
    struct draft *draft = &post->draft;
    const int64_t on_close = terms_number(&draft->terms, TERM_ON_CLOSE);

    if (terms_have(&draft->terms, TERM_CRON))
        default_schedule(call, post);
    else if (post->if_pending == IF_PENDING_DECLARE && !terms_have(&draft->terms, TERM_EVERY))
        return REFUSE(call, BAD_REQUEST, "\"if_pending\":\"declare\" needs \"every\" or \"cron\"");
    if (draft->tag.size && span_equal(draft->tag, terms_text(&draft->terms, TERM_AFTER_TAG)))
        return REFUSE(call, BAD_REQUEST, "\"after_tag\" must not be the post's own \"tag\"");
    if (on_close == ON_CLOSE_POST && (post->notify || terms_have(&draft->terms, TERM_UNIQUE)))
        return refuse_pair(call, "\"on_close\":\"post\"", post->notify ? "notify" : "unique");
    if (on_close == ON_CLOSE_REMOVE && call->request->present & F(DURABLE))
        return refuse_pair(call, "\"on_close\":\"remove\"", "durable");

    /* Defaults that do not apply. */
    if (on_close == ON_CLOSE_REMOVE)
        draft->flags &= ~(unsigned)MESSAGE_DURABLE;
    if (terms_have(&draft->terms, TERM_RETAIN))
        draft->flags &= ~(unsigned)MESSAGE_VOLATILE;
    return 0;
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
    return request->rows_given || post->if_pending ? check_terms(call, post) : 0;
}

/* Checks the rule, and waits until its zone has been read. */
static NOINLINE int admit_schedule(struct call *call, const struct terms *terms)
{
    struct service *service = call->conn->service;
    const struct span name = terms_text(terms, TERM_TZ);
    const int64_t now_ns = broker_to_wall(call->broker, broker_now(call->broker));
    char cause[CAUSE_MAX];
    struct cron_rule rule;
    const struct zone *zone = NULL;

    if (cron_rule_parse(&rule, terms_text(terms, TERM_CRON), cause) < 0)
        return REFUSE(call, BAD_REQUEST, "\"cron\": %s", cause);
    int r = zones_request(&service->zones, name, &zone, cause);
    if (r == -EAGAIN) {
        conn_suspend(call->conn, &service->to_zones);
        return CALL_AGAIN;
    }
    if (r < 0)
        return wire_refuse(
            &call->request->error, r == -EINVAL ? WIRE_BAD_REQUEST : WIRE_FULL, "\"tz\"%s: %s",
            name.size ? "" : " is needed, for want of the daemon's own time zone", cause);
    if (cron_rule_next(&rule, zone, now_ns) == NS_NEVER)
        return REFUSE(call, BAD_REQUEST, "\"cron\": the rule never matches in this time zone");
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
    if (when_ms >= 0 && post->when_wall_ns != NS_NEVER)
        encode_id(call->reply, "when", (uint64_t)when_ms, &call->wire->replied.when);
    else
        describe_wall_time(call->reply, "when", post->when_wall_ns);
    if (post->existed)
        encode_bool(call->reply, "existed", true);
    if (post->ended_repeat)
        encode_bool(call->reply, "ended_repeat", true);
}

FLATTEN int op_post(struct call *call)
{
    struct post post;

    post_init(&post);
    if (read_post(call, &post) < 0)
        return -EINVAL;
    const bool durable = post.draft.flags & MESSAGE_DURABLE;
    int r = terms_have(&post.draft.terms, TERM_CRON) ? admit_schedule(call, &post.draft.terms) : 0;
    if (r == 0 && durable)
        r = admit_durable(call);
    if (r == 0)
        r = post_submit(call->looper, call->conn->client, &post);
    if (r == -ENOBUFS || r == -ENOMEM || (r < 0 && call->request->error.code == WIRE_FULL))
        looper_count_refusal(call->looper);
    if (r != 0)
        return r == -EAGAIN ? CALL_AGAIN : r;

    call->durable = durable || post.affects_durable;
    if (!call->quiet)
        reply(call, &post);
    return 0;
}
