#include "daemon/wire/recorder.h"

#include <sys/eventfd.h>

#include "daemon/session/conn.h"
#include "daemon/wire/describe.h"

/* Of a body or a result. */
#define JSON_KEPT_MAX (4 * KIB)

static void on_answer(struct source *source, UNUSED uint32_t events)
{
    eventfd_t ignored;

    eventfd_read(source->fd, &ignored);
    conns_resume(&CONTAINER_OF(source, struct recorder, answers)->waiting);
}

void recorder_init(struct recorder *recorder, struct service *service)
{
    *recorder = (struct recorder){ .service = service, .answers = { -1, on_answer } };
    list_init(&recorder->waiting);
}

/* Once history is in use, its memory must not count against that of messages. */
static void allow_for_memory(struct recorder *recorder)
{
    if (recorder->has_allowance || !history_is_used(recorder->service->history))
        return;
    recorder->has_allowance = true;
    recorder->service->footprint.overhead_bytes += HISTORY_MEMORY;
}

int recorder_open(struct recorder *recorder, const char *directory, int64_t next_block)
{
    struct service *service = recorder->service;
    const uint64_t seed = hash_mix((uint64_t)clock_boot_ns());
    struct history *history = NULL;
    const int r = history_new(&history, directory, log_line, seed, service_history_terms(service),
                              next_block);

    service->history = history;
    if (r == 0)
        allow_for_memory(recorder);
    return r;
}

void recorder_add_gap(struct recorder *recorder, const struct total *gap)
{
    const struct entry entry = total_as_gap(gap);

    if (!recorder->service->history)
        return;
    history_add(recorder->service->history, &entry);
    allow_for_memory(recorder);
}

void recorder_deinit(struct recorder *recorder)
{
    history_free(recorder->service->history);
    recorder->service->history = NULL;
    source_close(&recorder->answers);
    buffer_deinit(&recorder->other);
}

static void set_json(struct entry *entry, enum column column, struct span json)
{
    if (json.size > JSON_KEPT_MAX)
        entry_set_number(entry, COLUMN_SIZE, (int64_t)json.size);
    else if (json.size)
        entry_set_text(entry, column, json);
}

static void set_message(struct entry *entry, struct buffer *other, const struct trace *trace)
{
    const struct envelope envelope = message_envelope(trace->message);
    struct draft draft;

    entry_set_number(entry, COLUMN_MSG, (int64_t)envelope.id);
    entry_set_text(entry, COLUMN_ADDRESS, envelope.to);
    entry_set_number(entry, COLUMN_UID, envelope.uid);
    if (envelope.when_wall_ns != NS_NEVER)
        entry_set_number(entry, COLUMN_DUE, ns_to_ms(envelope.when_wall_ns));
    else
        describe_wall_time(other, "when", NS_NEVER);
    if (trace->kind == TRACE_POST)
        set_json(entry, COLUMN_BODY, envelope.body);
    if (envelope.is_bare)
        return;

    message_draft(trace->message, &draft);
    if (draft.what)
        entry_set_number(entry, COLUMN_WHAT, draft.what);
    if (draft.tag.size)
        entry_set_text(entry, COLUMN_TAG, draft.tag);
    if (draft.key.size)
        entry_set_text(entry, COLUMN_KEY, draft.key);
    describe_manner(other, &draft, IN_EVENTS);
}

/* The same as describe_trace() writes. What has no column goes to @other. */
static void set_trace(struct entry *entry, struct buffer *other, const struct trace *trace)
{
    entry_set_text(entry, COLUMN_KIND, span_of(trace_name(trace->kind)));
    entry_set_text(entry, COLUMN_LOOPER, looper_name(trace->looper));
    if (trace->message)
        set_message(entry, other, trace);
    if (trace->taker)
        entry_set_number(entry, COLUMN_PID, client_pid(trace->taker));
    if (trace->copy) {
        const struct copy_view copy = copy_view(trace->copy);
        entry_set_text(entry, COLUMN_GROUP, copy.group);
        entry_set_number(entry, COLUMN_ATTEMPT, copy.attempts);
    }
    entry_set_text(entry, COLUMN_REASON, trace->reason);
    entry_set_text(entry, COLUMN_DETAIL, trace->detail);
    if (trace->kind == TRACE_REMOVE || trace->kind == TRACE_EXPIRE)
        entry_set_text(entry, COLUMN_OUTCOME, span_of(outcome_name(trace->outcome)));
    set_json(entry, COLUMN_RESULT, trace->result);
    describe_rare(other, trace);
}

void recorder_add(struct recorder *recorder, const struct trace *trace)
{
    struct history *history = recorder->service->history;
    struct buffer *other = &recorder->other;
    struct entry entry;

    if (!history)
        return;
    const struct broker *broker = recorder->service->broker;
    const int64_t now_ns = broker_to_wall(broker, broker_now(broker));
    entry.given = 0;
    entry_set_number(&entry, COLUMN_TIME, ns_to_ms(now_ns));
    entry_set_number(&entry, COLUMN_EXPIRES,
                     ns_to_ms(ns_add(now_ns, looper_settings(trace->looper)->history_ns)));

    if (other->failed)
        buffer_deinit(other);
    buffer_truncate(other, 0);
    encode_begin(other);
    set_trace(&entry, other, trace);
    encode_close(other, '}');
    if (buffer_size(other) > strlen("{}") && !other->failed)
        entry_set_text(&entry, COLUMN_OTHER, buffer_span(other));

    history_add(history, &entry);
    allow_for_memory(recorder);
}

int recorder_ask(struct recorder *recorder, const struct question *question, struct query **out)
{
    struct service *service = recorder->service;
    struct history *history = service->history;
    struct source *answers = &recorder->answers;

    *out = NULL;
    if (!history || !history_is_used(history))
        return 0;
    if (answers->fd < 0) {
        const int r =
            loop_adopt(&service->loop, answers, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), EPOLLIN);
        if (r < 0) {
            source_close(answers);
            return r;
        }
    }
    return history_ask(history, question, answers->fd, out);
}
