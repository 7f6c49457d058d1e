#include "daemon/wire/describe.h"

#include "core/broker.h"

const char *const watch_event_names[3] = { "input", "output", "error" };

const char *outcome_name(enum outcome outcome)
{
    static const char *const names[OUTCOMES] = {
        [OUTCOME_DEAD] = "dead",           [OUTCOME_ACKED] = "acked",
        [OUTCOME_DELIVERED] = "delivered", [OUTCOME_REMOVED] = "removed",
        [OUTCOME_REPLACED] = "replaced",   [OUTCOME_EXPIRED] = "expired",
        [OUTCOME_DROPPED] = "dropped",     [OUTCOME_RETAINED] = "retained",
    };
    return names[outcome];
}

void describe_events(struct buffer *out, unsigned events)
{
    encode_open(out, "events", '[');
    for (size_t i = 0; i < ARRAY_LEN(watch_event_names); i++)
        if (events >> i & 1)
            encode_text(out, NULL, span_of(watch_event_names[i]));
    encode_close(out, ']');
}

static void describe_value(struct buffer *out, const struct field *field, union value value)
{
    if (field->kind == KIND_FLAG)
        encode_bool(out, field->name, value.number);
    else if (field->kind == KIND_DURATION || field->kind == KIND_SHARE) /* both are in millionths */
        encode_duration(out, field->name, value.number);
    else if (field->kind == KIND_CHOICE)
        encode_text(out, field->name, field_choice(field, value.number));
    else if (field_is_text(field))
        encode_text(out, field->name, value.text);
    else
        encode_int(out, field->name, value.number);
}

static void describe_jobs(struct buffer *out, const struct job_counts *jobs)
{
    encode_uint(out, "acked", jobs->acked);
    encode_uint(out, "failed", jobs->failed);
    encode_uint(out, "died", jobs->died);
}

void describe_group(struct buffer *out, const struct broker *broker, const struct group *group)
{
    const struct group_view view = group_view(group);

    encode_text(out, "group", view.name);
    encode_text(out, "to", view.pattern);
    for (unsigned row = 0; row < group_fields.count; row++)
        describe_value(out, &group_fields.rows[row], (union value){ view.settings.by_row[row] });
    encode_bool(out, "configured", view.configured);
    encode_uint(out, "members", view.members);
    encode_uint(out, "ready", view.copies[COPY_READY]);
    encode_uint(out, "backing_off", view.copies[COPY_BACKOFF]);
    encode_uint(out, "leased", view.copies[COPY_LEASED]);
    encode_uint(out, "dead", view.copies[COPY_DEAD]);
    describe_time(out, "oldest", broker, group_oldest(group));
    describe_jobs(out, &view.jobs);
}

static void describe_terms(struct buffer *out, const struct terms *terms, enum field_shown shown)
{
    for (uint64_t rest = terms->given; rest;) {
        const unsigned term = rows_take(&rest);
        if ((term_fields.rows[term].shown & shown) == shown)
            describe_value(out, &term_fields.rows[term], terms->of[term]);
    }
    if (terms_have(terms, TERM_WATCH)) {
        encode_int(out, "watch", terms_number(terms, TERM_WATCH));
        describe_events(out, (unsigned)terms_number(terms, TERM_WATCH_EVENTS));
        encode_int(out, "seq", terms_number(terms, TERM_WATCH_SEQ));
    }
}

void describe_manner(struct buffer *out, const struct draft *draft, enum field_shown shown)
{
    if (draft->flags & MESSAGE_ASYNC)
        encode_bool(out, "async", true);
    if (draft->flags & MESSAGE_FRONT && shown == IN_DUMPS)
        encode_bool(out, "front", true);
    describe_terms(out, &draft->terms, shown);
    if (draft->flags & MESSAGE_DURABLE && shown == IN_DUMPS)
        encode_bool(out, "durable", true);
    if (draft->flags & MESSAGE_VOLATILE && shown == IN_DUMPS)
        encode_bool(out, "volatile", true);
}

NOINLINE void describe_extras(struct buffer *out, const struct message *message,
                              enum field_shown shown)
{
    struct draft draft;

    message_draft(message, &draft);
    if (draft.what)
        encode_int(out, "what", draft.what);
    if (draft.tag.size)
        encode_text(out, "tag", draft.tag);
    if (draft.key.size)
        encode_text(out, "key", draft.key);
    describe_manner(out, &draft, shown);
}

void describe_envelope(struct buffer *out, const struct envelope *envelope)
{
    encode_text(out, "to", envelope->to);
    describe_wall_time(out, "when", envelope->when_wall_ns);
    encode_uint(out, "uid", envelope->uid);
}

void describe_message(struct buffer *out, const struct message *message, enum field_shown shown)
{
    const struct envelope envelope = message_envelope(message);

    encode_uint(out, "msg", envelope.id);
    describe_envelope(out, &envelope);
    if (!envelope.is_bare)
        describe_extras(out, message, shown);
}

void describe_body(struct buffer *out, const struct message *message)
{
    const struct span body = message_envelope(message).body;

    if (body.size)
        encode_raw(out, "body", body);
}

void describe_owner(struct buffer *out, const struct handle_view *handle)
{
    encode_int(out, "pid", handle->pid);
    encode_uint(out, "uid", handle->uid);
}

void describe_barrier(struct buffer *out, const struct handle_view *barrier)
{
    encode_uint(out, "barrier", barrier->id);
    if (barrier->barrier.label.size)
        encode_text(out, "label", barrier->barrier.label);
    describe_owner(out, barrier);
}

void describe_wall_time(struct buffer *out, const char *name, int64_t wall_ns)
{
    if (wall_ns == NS_NEVER)
        encode_raw(out, name, SPAN("null"));
    else
        encode_int(out, name, ns_to_ms(wall_ns));
}

void describe_time(struct buffer *out, const char *name, const struct broker *broker,
                   int64_t boot_ns)
{
    describe_wall_time(out, name, boot_ns == NS_NEVER ? NS_NEVER : broker_to_wall(broker, boot_ns));
}

void describe_looper(struct buffer *out, const struct broker *broker, const struct looper *looper)
{
    const struct looper_status status = looper_status(looper);
    const struct looper_counts *counts = looper_counts(looper);

    encode_text(out, "looper", looper_name(looper));
    encode_bool(out, "idle", status.idle);
    encode_bool(out, "polling", status.polling);
    encode_bool(out, "paused", status.paused);
    encode_bool(out, "quitting", looper_view(looper).quitting);
    describe_time(out, "next", broker, status.next_ns);

    encode_uint(out, "pending", counts->pending);
    encode_uint(out, "waiting", counts->waiting);
    encode_uint(out, "queued", counts->copies[COPY_READY] + counts->copies[COPY_BACKOFF]);
    encode_uint(out, "leased", counts->copies[COPY_LEASED]);
    encode_uint(out, "dead", counts->copies[COPY_DEAD]);
    encode_uint(out, "barriers", status.barriers);
    encode_uint(out, "subscribers", status.subscribers);
    encode_uint(out, "bytes", counts->bytes);
    encode_uint(out, "posted", counts->posted);
    encode_uint(out, "delivered", counts->delivered);
    encode_uint(out, "dropped", counts->dropped);
    encode_uint(out, "messages", counts->messages);
    encode_uint(out, "max_messages", status.max_messages);
    encode_uint(out, "max_bytes", status.max_bytes);
    encode_uint(out, "retained", counts->retained);
    encode_uint(out, "remembered", counts->remembered);
    describe_time(out, "oldest", broker, looper_oldest(looper));
    describe_jobs(out, &counts->jobs);
    encode_uint(out, "refused", counts->refused);
    encode_duration(out, "history", looper_settings(looper)->history_ns);
}

const char *trace_name(enum trace_kind kind)
{
    static const char *const kinds[TRACE_KINDS] = {
        [TRACE_POST] = "post",
        [TRACE_DELIVER] = "deliver",
        [TRACE_REMOVE] = "remove",
        [TRACE_EXPIRE] = "expire",
        [TRACE_ACK] = "ack",
        [TRACE_NACK] = "nack",
        [TRACE_DEAD] = "dead",
        [TRACE_BARRIER] = "barrier",
        [TRACE_UNBARRIER] = "unbarrier",
        [TRACE_QUIT] = "quit",
        [TRACE_RETRY] = "retry",
        [TRACE_PURGE] = "purge",
        [TRACE_RESCHEDULE] = "reschedule",
    };
    return kinds[kind];
}

void describe_rare(struct buffer *out, const struct trace *trace)
{
    if (trace->barrier) {
        const struct handle_view barrier = handle_view(trace->barrier);
        describe_barrier(out, &barrier);
    }
    if (trace->release)
        encode_bool(out, "release", true);
    if (trace->kind == TRACE_QUIT)
        encode_uint(out, "dropped", looper_view(trace->looper).quit_dropped);
}

void describe_trace(struct buffer *out, const struct broker *broker, const struct trace *trace)
{
    encode_text(out, "kind", span_of(trace_name(trace->kind)));
    encode_text(out, "looper", looper_name(trace->looper));
    describe_time(out, "time", broker, broker_now(broker));
    if (trace->message)
        describe_message(out, trace->message, IN_EVENTS);
    describe_rare(out, trace);
    if (trace->taker)
        encode_int(out, "pid", client_pid(trace->taker));
    if (trace->copy) {
        const struct copy_view copy = copy_view(trace->copy);
        encode_text(out, "group", copy.group);
        encode_uint(out, "attempt", copy.attempts);
    }
    if (trace->reason.data)
        encode_text(out, "reason", trace->reason);
    if (trace->detail.data)
        encode_text(out, "detail", trace->detail);
    if (trace->kind == TRACE_REMOVE || trace->kind == TRACE_EXPIRE)
        encode_text(out, "outcome", span_of(outcome_name(trace->outcome)));
    if (trace->kind == TRACE_POST && trace->message)
        describe_body(out, trace->message);
}
