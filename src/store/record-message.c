/* Messages and their progress. The numbers here are the format's own, so the core's may change. */
#include "core/copy.h"
#include "core/lifecycle.h"
#include "core/progress.h"
#include "core/watch.h"
#include "store/fields.h"
#include "store/record.h"

enum {
    IS_DURABLE = 1 << 0,
    IS_AT = 1 << 1,
    IS_FRONT = 1 << 2,
    IS_ASYNC = 1 << 3,
    HAS_KEY = 1 << 4,
    HAS_WHAT = 1 << 5,
    HAS_TAG = 1 << 6,
    IS_VOLATILE = 1 << 7,
    HAS_TTL = 1 << 8,
    HAS_EVERY = 1 << 9,
    HAS_WATCH = 1 << 10,
    MESSAGE_ALL = (1 << 11) - 1,
};

enum {
    PROGRESS_HANDED_OVER = 1 << 0,
    PROGRESS_OUT = 1 << 1,
    PROGRESS_PLACED = 1 << 2,
    PROGRESS_ALL = (1 << 3) - 1,
};

enum {
    COPY_STATE_MASK = 3,
    COPY_RETRIED = 1 << 2,
    COPY_HAS_REASON = 1 << 3,
    COPY_ALL = (1 << 4) - 1,
};

_Static_assert(WATCH_INPUT == 1 && WATCH_OUTPUT == 2 && WATCH_ERROR == 4,
               "a watch's events are stored as they are");
_Static_assert(COPY_READY == 0 && COPY_BACKOFF == 1 && COPY_LEASED == 2 && COPY_DEAD == 3,
               "a copy's state is stored as it is");

static unsigned message_flags(const struct draft *draft)
{
    return flag_if(draft->flags & MESSAGE_DURABLE, IS_DURABLE) |
           flag_if(draft->flags & MESSAGE_AT, IS_AT) |
           flag_if(draft->flags & MESSAGE_FRONT, IS_FRONT) |
           flag_if(draft->flags & MESSAGE_ASYNC, IS_ASYNC) |
           flag_if(draft->flags & MESSAGE_VOLATILE, IS_VOLATILE) |
           flag_if(draft->key.size, HAS_KEY) | flag_if(draft->what, HAS_WHAT) |
           flag_if(draft->tag.size, HAS_TAG) | flag_if(draft->terms.ttl_ns, HAS_TTL) |
           flag_if(draft->terms.every_ns, HAS_EVERY) | flag_if(draft->terms.watch_id, HAS_WATCH);
}

static unsigned draft_flags(uint64_t flags)
{
    return flag_if(flags & IS_DURABLE, MESSAGE_DURABLE) | flag_if(flags & IS_AT, MESSAGE_AT) |
           flag_if(flags & IS_FRONT, MESSAGE_FRONT) | flag_if(flags & IS_ASYNC, MESSAGE_ASYNC) |
           flag_if(flags & IS_VOLATILE, MESSAGE_VOLATILE);
}

static void encode_terms(struct buffer *out, const struct terms *terms)
{
    if (terms->ttl_ns)
        encode_uint(out, (uint64_t)terms->ttl_ns);
    if (terms->every_ns) {
        encode_uint(out, (uint64_t)terms->every_ns);
        encode_uint(out, terms->missed);
        encode_uint(out, 0); /* no longer used */
    }
    if (terms->watch_id) {
        encode_uint(out, terms->watch_id);
        encode_uint(out, terms->watch_seq);
        encode_uint(out, terms->watch_events);
    }
}

static void decode_terms(struct decoder *in, struct terms *terms, uint64_t flags)
{
    if (flags & HAS_TTL)
        terms->ttl_ns = decode_duration(in);
    if (flags & HAS_EVERY) {
        terms->every_ns = decode_duration(in);
        terms->missed = decode_uint(in, UINT64_MAX);
        decode_uint(in, ID_MAX);
    }
    if (flags & HAS_WATCH) {
        terms->watch_id = decode_uint(in, ID_MAX);
        terms->watch_seq = decode_uint(in, UINT64_MAX);
        terms->watch_events = decode_uint32(in);
    }
}

void record_encode_draft(struct buffer *out, const struct draft *draft, uint64_t looper_id,
                         int64_t base_ns)
{
    encode_uint(out, message_flags(draft));
    encode_uint(out, looper_id);
    encode_text(out, draft->to);
    encode_uint(out, draft->uid);
    encode_time(out, draft->due_ns, draft->flags & MESSAGE_AT ? 0 : base_ns);
    if (draft->key.size) {
        encode_text(out, draft->key);
        encode_time(out, draft->since_ns, base_ns);
        encode_time(out, draft->limit_ns, base_ns);
    }
    if (draft->what)
        encode_int(out, draft->what);
    if (draft->tag.size)
        encode_text(out, draft->tag);
    encode_terms(out, &draft->terms);
}

int record_decode_message(struct saved_message *out, uint64_t id, struct span record,
                          int64_t base_ns)
{
    static const struct saved_message blank;
    struct decoder in = { .rest = record };
    const uint64_t flags = decode_uint(&in, MESSAGE_ALL);
    struct draft *draft = &out->draft;

    *out = blank;
    out->looper_id = decode_uint(&in, ID_MAX);
    draft->id = id;
    draft->flags = draft_flags(flags);
    draft->to = decode_text(&in, ADDRESS_MAX);
    draft->uid = decode_uint32(&in);
    draft->due_ns = decode_time(&in, flags & IS_AT ? 0 : base_ns);
    if (flags & HAS_KEY) {
        draft->key = decode_text(&in, KEY_MAX);
        draft->since_ns = decode_time(&in, base_ns);
        draft->limit_ns = decode_time(&in, base_ns);
    }
    if (flags & HAS_WHAT)
        draft->what = (int32_t)decode_int(&in);
    if (flags & HAS_TAG)
        draft->tag = decode_text(&in, TAG_MAX);
    decode_terms(&in, &draft->terms, flags);
    draft->body = in.rest;
    return in.failed ? -EINVAL : 0;
}

static void encode_copy(struct buffer *out, const struct copy *copy, int64_t base_ns)
{
    encode_uint(out, copy->state | flag_if(copy->retried, COPY_RETRIED) |
                         flag_if(copy->reason.data, COPY_HAS_REASON));
    encode_uint(out, copy->group->handle.id);
    encode_uint(out, copy->attempts);
    if (copy->state == COPY_BACKOFF)
        encode_time(out, timer_deadline(&copy->timer), base_ns);
    if (copy->reason.data)
        encode_text(out, text_span(copy->reason));
}

static struct saved_copy decode_copy(struct decoder *in, int64_t base_ns)
{
    const uint64_t flags = decode_uint(in, COPY_ALL);
    struct saved_copy copy = { .state = (enum copy_state)(flags & COPY_STATE_MASK),
                               .retried = flags & COPY_RETRIED };

    copy.group_id = decode_uint(in, ID_MAX);
    copy.attempts = decode_uint32(in);
    if (copy.state == COPY_BACKOFF)
        copy.until_ns = decode_time(in, base_ns);
    if (flags & COPY_HAS_REASON)
        copy.reason = decode_text(in, REASON_MAX);
    return copy;
}

static unsigned progress_flags(const struct message *message)
{
    const bool has_copies = message_has_copies(message);
    /* One that has ended is pending again, unless a later message may have taken over its key. */
    const bool handed_over =
        !(message->flags & MESSAGE_PENDING) && (has_copies || message->flags & MESSAGE_KEY);

    return flag_if(handed_over, PROGRESS_HANDED_OVER) | flag_if(has_copies, PROGRESS_OUT) |
           flag_if(message->flags & MESSAGE_AT && message->place != PLACE_WALL, PROGRESS_PLACED);
}

void record_encode_progress(struct buffer *out, const struct message *message, int64_t base_ns)
{
    const unsigned flags = progress_flags(message);

    if (flags)
        encode_uint(out, flags);
    if (flags & PROGRESS_PLACED) {
        encode_time(out, message->due_ns, base_ns);
        encode_uint(out, ((const struct at_part *)message_part(message, MESSAGE_AT))->seq);
        encode_time(out, message_expiry(message), base_ns);
    }
    if (flags & PROGRESS_OUT)
        LIST_FOR_EACH(copy, &message->progress->copies, struct copy, by_message)
            if (!copy->removed)
                encode_copy(out, copy, base_ns);
}

int record_decode_progress(struct saved_message *out, struct span record, int64_t base_ns,
                           struct buffer *scratch)
{
    struct decoder in = { .rest = record };
    const uint64_t flags = decode_uint(&in, PROGRESS_ALL);
    struct saved_progress *progress = &out->progress;

    progress->handed_over = flags & PROGRESS_HANDED_OVER;
    progress->out = flags & PROGRESS_OUT;
    progress->placed = flags & PROGRESS_PLACED;
    if (progress->placed) {
        progress->rank.time = decode_time(&in, base_ns);
        progress->rank.seq = decode_uint(&in, ID_MAX);
        progress->expiry_ns = decode_time(&in, base_ns);
    }

    buffer_truncate(scratch, 0);
    while (progress->out && in.rest.size && !in.failed) {
        const struct saved_copy copy = decode_copy(&in, base_ns);
        buffer_append(scratch, (struct span){ (const char *)&copy, sizeof(copy) });
    }
    out->copies = (const void *)scratch->data;
    out->copy_count = buffer_size(scratch) / sizeof(*out->copies);
    return scratch->failed ? -ENOMEM : decode_end(&in);
}
