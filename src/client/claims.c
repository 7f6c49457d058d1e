#include "client/claims.h"

#include <search.h>

#include "base/address.h"
#include "client/reuse.h"
#include "proto/encode.h"

/* The field that carries each kind's id. */
static const char id_names[][8] = {
    [CLAIM_SUBSCRIPTION] = "sub", [CLAIM_MONITOR] = "sub", [CLAIM_BARRIER] = "barrier",
    [CLAIM_IDLE] = "idle",        [CLAIM_WATCH] = "watch", [CLAIM_HOLD] = "",
    [CLAIM_WILL] = "msg",         [CLAIM_TIE] = "",
};

static const struct outgoing_op tie_op = { "post", .claim = CLAIM_TIE };

static bool has_id(const struct claim *claim)
{
    return *id_names[claim->op->claim];
}

static int compare_requests(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    return (a->request > b->request) - (a->request < b->request);
}

static int compare_ids(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    if (a->id != b->id)
        return a->id > b->id ? 1 : -1;
    return strcmp(id_names[a->op->claim], id_names[b->op->claim]);
}

static int compare_names(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    if (a->op->claim != b->op->claim)
        return a->op->claim > b->op->claim ? 1 : -1;
    return span_compare(buffer_span(&a->name), buffer_span(&b->name));
}

static struct claim *find_id(const struct claims *claims, enum claim_kind kind, int64_t id)
{
    const struct outgoing_op op = { .claim = kind };
    struct claim key;

    key.op = &op;
    key.id = id;
    struct claim **found = tfind(&key, &claims->by_id, compare_ids);
    return found ? *found : NULL;
}

struct claim *claims_find_request(const struct claims *claims, int64_t request)
{
    const struct claim key = { .request = request };
    struct claim **found = tfind(&key, &claims->by_request, compare_requests);
    return found ? *found : NULL;
}

static struct claim *find_namesake(const struct claims *claims, const struct claim *claim)
{
    struct claim **found = tfind(claim, &claims->by_name, compare_names);
    return found ? *found : NULL;
}

static void claim_free(void *pointer)
{
    struct claim *claim = pointer;

    buffer_deinit(&claim->looper);
    buffer_deinit(&claim->group);
    buffer_deinit(&claim->name);
    buffer_deinit(&claim->text);
    free(claim);
}

static void leave_alone(UNUSED void *pointer)
{
}

void claims_init(struct claims *claims)
{
    *claims = (struct claims){ 0 };
    list_init(&claims->live);
    list_init(&claims->dormant);
}

void claims_deinit(struct claims *claims)
{
    tdestroy(claims->by_id, leave_alone);
    tdestroy(claims->by_name, leave_alone);
    tdestroy(claims->by_request, claim_free);
}

static void claims_unlist(struct claims *claims, struct claim *claim)
{
    if (claim->state == CLAIM_LIVE && has_id(claim))
        tdelete(claim, &claims->by_id, compare_ids);
    if (find_namesake(claims, claim) == claim)
        tdelete(claim, &claims->by_name, compare_names);
    if (claims->recent == claim)
        claims->recent = NULL;
    list_unlink(&claim->link);
}

NOINLINE void claims_remove(struct claims *claims, struct claim *claim)
{
    if (!claim)
        return;
    claims_unlist(claims, claim);
    tdelete(claim, &claims->by_request, compare_requests);
    claim_free(claim);
}

static bool has_on_close(const struct mqd_event *request, const char *value)
{
    return span_equal(span_of(mqd_get_text(request, "on_close", NULL)), span_of(value));
}

/* Whether @request makes or ends something that belongs to the connection. */
static bool is_followed(const struct claims *claims, const struct outgoing_op *op,
                        const struct mqd_event *request)
{
    if (strcmp(op->name, "post") == 0)
        return has_on_close(request, "post") || has_on_close(request, "remove");
    if (strcmp(op->name, "remove") == 0)
        return find_id(claims, CLAIM_WILL, mqd_get_int(request, "msg"));
    if (strcmp(op->name, "pause") == 0)
        return mqd_get_bool(request, "hold");
    if (strcmp(op->name, "rearm") == 0) {
        struct json_value events = incoming_find(request, SPAN("events"));
        if (events.type != JSON_ARRAY)
            return false;
        struct json_reader reader = json_reader(events.text, JSON_DEPTH_REQUEST);
        return json_read_element(&reader, &(struct json_value){ 0 }) == 0;
    }
    return !mqd_get_bool(request, "detach");
}

static void copy_members(struct buffer *out, struct span object, struct span except)
{
    struct json_reader reader = json_reader(object, JSON_DEPTH_MAX);
    struct json_value name, value;
    struct span separator = SPAN("{");

    while (json_read_member(&reader, &name, &value) > 0) {
        if (span_equal(name.text, except)) {
            except = SPAN(""); /* a repeated field stays, for the daemon to refuse */
            continue;
        }
        buffer_append(out, separator);
        buffer_append(out, span_between(name.text.data, span_end(value.text)));
        separator = SPAN(",");
    }
}

/* Returns 0 unless `count` is a positive integer: any other is left for the daemon to judge. */
static int64_t count_of(const struct mqd_event *request)
{
    struct json_value value = incoming_find(request, SPAN("count"));
    int64_t count;

    if (value.type != JSON_NUMBER || json_to_scaled(&value, 0, &count) != 0)
        return 0;
    return MAX(count, 0);
}

/* Names the claims that take each other's place. A connection has one hold on a looper, however
 * often it asks. No event tells when a will or a tied message ends, so their claims would pile up:
 * instead one stands for each address and key, or for all the ties in a looper. */
static void claim_name(struct claim *claim, const struct mqd_event *request)
{
    const enum claim_kind kind = claim->op->claim;

    if (kind == CLAIM_HOLD || kind == CLAIM_TIE) {
        buffer_append(&claim->name, buffer_span(&claim->looper));
    } else if (kind == CLAIM_WILL && !claim->op->ends) {
        buffer_append(&claim->name, span_of(mqd_get_text(request, "to", NULL)));
        buffer_append(&claim->name, SPAN("\n"));
        buffer_append(&claim->name, span_of(mqd_get_text(request, "key", NULL)));
    }
}

static void claim_fill(struct claim *claim, const struct mqd_event *request)
{
    const char *looper = mqd_get_text(request, "looper", NULL);
    struct span except = SPAN("");

    buffer_append(&claim->looper,
                  address_looper(span_of(looper ? looper : mqd_get_text(request, "to", NULL))));
    buffer_append(&claim->group, span_of(mqd_get_text(request, "group", NULL)));
    claim_name(claim, request);
    if (claim->op->ends) {
        claim->id = mqd_get_int(request, id_names[claim->op->claim]);
    } else if (claim->op->claim == CLAIM_IDLE) {
        claim->remaining = !mqd_get_bool(request, "keep");
    } else if (claim->op->claim == CLAIM_SUBSCRIPTION && count_of(request)) {
        claim->remaining = count_of(request);
        except = SPAN("\"count\"");
    } else if (claim->op->claim == CLAIM_BARRIER && !mqd_get_bool(request, "notify")) {
        /* Without `notify` there is no word of a barrier that times out or that another lifts. */
        enum json_type notify = incoming_find(request, SPAN("notify")).type;
        claim->muted = notify == JSON_FALSE || notify == JSON_NULL;
        except = claim->muted ? SPAN("\"notify\"") : except;
    }
    copy_members(&claim->text, buffer_span(&request->text), except);
}

COLD int claims_add(struct claims *claims, const struct outgoing *outgoing, int64_t request,
                    struct claim **out)
{
    CLEANUP(incoming_deinit) struct mqd_event fields = { 0 };

    *out = NULL;
    if (outgoing->op->claim == CLAIM_WILL && outgoing->op->ends && !claims->by_name)
        return 0; /* the usual `remove`, with no will to take back */
    int r = incoming_load(&fields, buffer_span(&outgoing->text));
    if (r < 0 || !is_followed(claims, outgoing->op, &fields))
        return r;

    struct claim *claim = calloc(1, sizeof(*claim));
    if (!claim)
        return -ENOMEM;
    list_init(&claim->link);
    claim->op = outgoing->op->claim == CLAIM_WILL && has_on_close(&fields, "remove") ? &tie_op
                                                                                     : outgoing->op;
    claim->request = request;
    claim_fill(claim, &fields);
    if (claim->looper.failed || claim->group.failed || claim->name.failed || claim->text.failed ||
        !tsearch(claim, &claims->by_request, compare_requests)) {
        claim_free(claim);
        return -ENOMEM;
    }
    *out = claim;
    return 0;
}

void claim_write(const struct claim *claim, struct buffer *out)
{
    buffer_append(out, buffer_span(&claim->text));
    if (claim->muted)
        encode_bool(out, "notify", true);
    if (claim->remaining && claim->op->claim == CLAIM_SUBSCRIPTION)
        encode_int(out, "count", claim->remaining);
    encode_close(out, '}');
}

static void mark_target(struct claims *claims, const struct claim *claim, bool cancelled)
{
    if (!claim->op->ends || claim->op->claim != CLAIM_SUBSCRIPTION)
        return;
    struct claim *target = find_id(claims, CLAIM_SUBSCRIPTION, claim->id);
    if (target)
        target->cancelled = cancelled;
}

void claims_sent(struct claims *claims, struct claim *claim)
{
    if (claim->state == CLAIM_DORMANT) {
        list_unlink(&claim->link);
        claim->state = CLAIM_RENEWING;
    }
    mark_target(claims, claim, true);
}

void claims_refuse(struct claims *claims, struct claim *claim)
{
    mark_target(claims, claim, false);
    claims_remove(claims, claim);
}

/* The connection that asked for an `ungroup` gets no event about its own members. */
static void end_members(struct claims *claims, struct list *list, const struct claim *ungroup)
{
    LIST_FOR_EACH_SAFE(claim, list, struct claim, link)
        if (span_equal(buffer_span(&claim->group), buffer_span(&ungroup->group)) &&
            span_equal(buffer_span(&claim->looper), buffer_span(&ungroup->looper)))
            claims_remove(claims, claim);
}

static void end_target(struct claims *claims, struct claim *claim, const struct mqd_event *reply)
{
    const enum claim_kind kind = claim->op->claim;

    if (kind == CLAIM_SUBSCRIPTION && buffer_size(&claim->group)) {
        end_members(claims, &claims->live, claim);
        end_members(claims, &claims->dormant, claim);
    }
    if (kind != CLAIM_WILL || mqd_get_int(reply, "removed"))
        claims_remove(claims, has_id(claim) ? find_id(claims, kind, claim->id)
                                            : find_namesake(claims, claim));
}

static int take_name(struct claims *claims, struct claim *claim)
{
    struct claim **slot = tsearch(claim, &claims->by_name, compare_names);

    if (!slot)
        return -ENOMEM;
    struct claim *namesake = *slot;
    *slot = claim;
    if (namesake != claim)
        claims_remove(claims, namesake);
    return 0;
}

int claims_grant(struct claims *claims, struct claim *claim, const struct mqd_event *reply)
{
    if (claim->op->ends) {
        end_target(claims, claim, reply);
        claims_remove(claims, claim);
        return 0;
    }
    if (has_id(claim)) {
        claim->id = mqd_get_int(reply, id_names[claim->op->claim]);
        struct claim **slot = tsearch(claim, &claims->by_id, compare_ids);
        if (!slot || *slot != claim)
            return slot ? -EBADMSG : -ENOMEM;
    }
    if (buffer_size(&claim->name) && take_name(claims, claim) < 0) {
        tdelete(claim, &claims->by_id, compare_ids);
        return -ENOMEM;
    }
    if (!claim_is_renewable(claim))
        buffer_deinit(&claim->text); /* it may hold a large body */
    claim->state = CLAIM_LIVE;
    list_append(&claims->live, &claim->link);
    return 0;
}

static COLD void end_looper(struct claims *claims, struct span looper)
{
    LIST_FOR_EACH_SAFE(claim, &claims->live, struct claim, link)
        if (claim->op->claim != CLAIM_MONITOR && span_equal(buffer_span(&claim->looper), looper))
            claims_remove(claims, claim);
}

static struct claim *find_subscription(struct claims *claims, int64_t id)
{
    if (!claims->recent || claims->recent->id != id)
        claims->recent = find_id(claims, CLAIM_SUBSCRIPTION, id);
    return claims->recent;
}

bool claims_observe(struct claims *claims, struct mqd_event *event)
{
    enum mqd_kind what = event->facts.kind;
    enum claim_kind kind;

    if (what == MQD_MESSAGE || what == MQD_GAP || what == MQD_TRACE || what == MQD_UNGROUPED) {
        kind = CLAIM_SUBSCRIPTION;
    } else if (what == MQD_REACHED || what == MQD_LIFTED) {
        kind = CLAIM_BARRIER;
    } else if (what == MQD_IDLE) {
        kind = CLAIM_IDLE;
    } else {
        if (what == MQD_QUIT)
            end_looper(claims, span_of(mqd_get_text(event, "looper", NULL)));
        return true;
    }

    struct claim *claim = what == MQD_MESSAGE
                              ? find_subscription(claims, incoming_sub(event))
                              : find_id(claims, kind, mqd_get_int(event, id_names[kind]));
    if (!claim)
        return true;
    bool wanted = !claim->muted;
    event->facts.request = claim->request;
    if (what == MQD_LIFTED || what == MQD_UNGROUPED ||
        (what != MQD_GAP && claim->remaining && --claim->remaining == 0))
        claims_remove(claims, claim);
    return wanted;
}

bool claim_is_renewable(const struct claim *claim)
{
    return !claim->op->ends &&
           (claim->op->claim == CLAIM_SUBSCRIPTION || claim->op->claim == CLAIM_MONITOR);
}

void claims_suspend(struct claims *claims, struct claim *claim)
{
    claims_unlist(claims, claim);
    claim->state = CLAIM_DORMANT;
    list_append(&claims->dormant, &claim->link);
}

void claim_describe(const struct claim *claim, struct buffer *out)
{
    encode_text(out, "op", span_of(claim->op->name));
    if (buffer_size(&claim->looper))
        encode_text(out, "looper", buffer_span(&claim->looper));
    if (claim->op->claim == CLAIM_WILL || claim->op->claim == CLAIM_TIE)
        encode_text(out, "on_close", claim->op == &tie_op ? SPAN("remove") : SPAN("post"));
    if (has_id(claim))
        encode_int(out, id_names[claim->op->claim], claim->id);
}
