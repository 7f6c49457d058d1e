/* Messages and their progress. The numbers here are the format's own, so the core's may change. */
#include <errno.h>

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
    HAS_TAGGED = 1 << 11,
    MESSAGE_ALL = (1 << 12) - 1,
};

enum {
    PROGRESS_HANDED_OVER = 1 << 0,
    PROGRESS_OUT = 1 << 1,
    PROGRESS_PLACED = 1 << 2,
    PROGRESS_RETAINED = 1 << 3, /* only for a message of format 2 */
    PROGRESS_ALL = (1 << 4) - 1,
};

enum {
    COPY_STATE_MASK = 3,
    COPY_RETRIED = 1 << 2,
    COPY_HAS_REASON = 1 << 3,
    COPY_HAS_TAGGED = 1 << 4,
    COPY_ALL = (1 << 5) - 1,
};

enum {
    TAG_OVERTAKEN = 1,
    TAG_KEEPS_SLOT = 2,
    TAG_DETAIL = 3,
    TAG_DIED = 4,
};

static const enum copy_state stored_states[] = { COPY_READY, COPY_BACKOFF, COPY_LEASED, COPY_DEAD };

_Static_assert(WATCH_INPUT == 1 && WATCH_OUTPUT == 2 && WATCH_ERROR == 4,
               "a watch's events are stored as they are");

static uint64_t tagged_terms(const struct terms *terms)
{
    uint64_t tagged = 0;

    for (uint64_t rest = terms->given; rest;) {
        const unsigned term = rows_take(&rest);
        tagged |= term_fields.rows[term].tag ? TERM_BIT(term) : 0;
    }
    return terms_have(terms, TERM_EVERY) ? tagged & ~TERM_BIT(TERM_MISSED) : tagged;
}

static unsigned message_flags(const struct draft *draft)
{
    const struct terms *terms = &draft->terms;

    return flag_if(draft->flags & MESSAGE_DURABLE, IS_DURABLE) |
           flag_if(draft->flags & MESSAGE_AT, IS_AT) |
           flag_if(draft->flags & MESSAGE_FRONT, IS_FRONT) |
           flag_if(draft->flags & MESSAGE_ASYNC, IS_ASYNC) |
           flag_if(draft->flags & MESSAGE_VOLATILE, IS_VOLATILE) |
           flag_if(draft->key.size, HAS_KEY) | flag_if(draft->what, HAS_WHAT) |
           flag_if(draft->tag.size, HAS_TAG) | flag_if(terms_have(terms, TERM_TTL), HAS_TTL) |
           flag_if(terms_have(terms, TERM_EVERY), HAS_EVERY) |
           flag_if(terms_have(terms, TERM_WATCH), HAS_WATCH) |
           flag_if(tagged_terms(terms), HAS_TAGGED);
}

static unsigned draft_flags(uint64_t flags)
{
    return flag_if(flags & IS_DURABLE, MESSAGE_DURABLE) | flag_if(flags & IS_AT, MESSAGE_AT) |
           flag_if(flags & IS_FRONT, MESSAGE_FRONT) | flag_if(flags & IS_ASYNC, MESSAGE_ASYNC) |
           flag_if(flags & IS_VOLATILE, MESSAGE_VOLATILE);
}

/* The terms that have their places in format 1. TERMS stands for one that is no longer used. */
static const struct {
    unsigned flag;
    enum term term;
} fixed_terms[] = {
    { HAS_TTL, TERM_TTL },
    { HAS_EVERY, TERM_EVERY },
    { HAS_EVERY, TERM_MISSED },
    { HAS_EVERY, TERMS },
    { HAS_WATCH, TERM_WATCH },
    { HAS_WATCH, TERM_WATCH_SEQ },
    { HAS_WATCH, TERM_WATCH_EVENTS },
};

static void pack_terms(struct packer *out, const struct terms *terms, unsigned flags)
{
    for (size_t i = 0; i < ARRAY_LEN(fixed_terms); i++)
        if (flags & fixed_terms[i].flag)
            pack_uint(out, fixed_terms[i].term == TERMS
                               ? 0
                               : (uint64_t)terms_number(terms, fixed_terms[i].term));
    if (!(flags & HAS_TAGGED))
        return;
    for (uint64_t rest = tagged_terms(terms); rest;) {
        const unsigned term = rows_take(&rest);
        pack_row(out, &term_fields.rows[term], terms->of[term]);
    }
    pack_uint(out, 0);
}

static void unpack_terms(struct unpacker *in, struct terms *terms, uint64_t flags)
{
    union value value;

    for (size_t i = 0; i < ARRAY_LEN(fixed_terms); i++) {
        const int64_t number = flags & fixed_terms[i].flag ? unpack_count(in) : 0;
        if (number && fixed_terms[i].term != TERMS)
            terms_set(terms, fixed_terms[i].term, number);
    }
    for (unsigned tag; flags & HAS_TAGGED && (tag = unpack_tag(in));) {
        const int term = unpack_row(in, &term_fields, tag, &value);
        if (term >= 0) {
            terms->of[term] = value;
            terms->given |= TERM_BIT(term);
        }
    }
}

void record_pack_message(struct packer *out, const struct draft *draft, uint64_t looper_id)
{
    const unsigned flags = message_flags(draft);

    pack_uint(out, flags);
    pack_uint(out, looper_id);
    pack_text(out, draft->to);
    pack_uint(out, draft->uid);
    if (flags & IS_AT)
        pack_int(out, draft->due_ns);
    else
        pack_time(out, draft->due_ns);
    if (flags & HAS_KEY) {
        pack_text(out, draft->key);
        pack_time(out, draft->since_ns);
        pack_time(out, draft->limit_ns);
    }
    if (flags & HAS_WHAT)
        pack_int(out, draft->what);
    if (flags & HAS_TAG)
        pack_text(out, draft->tag);
    if (draft->terms.given)
        pack_terms(out, &draft->terms, flags);
    buffer_append(&out->bytes, draft->body);
}

int record_unpack_message(struct unpacker *in, uint64_t id, struct saved_message *out)
{
    static const struct saved_message blank;
    const uint64_t flags = unpack_uint(in, MESSAGE_ALL);
    struct draft *draft = &out->draft;

    *out = blank;
    out->looper_id = unpack_uint(in, ID_MAX);
    draft->id = id;
    draft->flags = draft_flags(flags);
    draft->to = unpack_text(in, ADDRESS_MAX);
    draft->uid = unpack_uint32(in);
    draft->due_ns = flags & IS_AT ? unpack_int(in) : unpack_time(in);
    if (flags & HAS_KEY) {
        draft->key = unpack_text(in, KEY_MAX);
        draft->since_ns = unpack_time(in);
        draft->limit_ns = unpack_time(in);
    }
    if (flags & HAS_WHAT)
        draft->what = (int32_t)unpack_int(in);
    if (flags & HAS_TAG)
        draft->tag = unpack_text(in, TAG_MAX);
    if (flags & (HAS_TTL | HAS_EVERY | HAS_WATCH | HAS_TAGGED))
        unpack_terms(in, &draft->terms, flags);
    draft->body = in->rest;
    return in->error;
}

static void pack_copy(struct packer *out, const struct copy_view *copy)
{
    const bool has_tagged =
        copy->overtaken || copy->keeps_slot || copy->detail.data || copy->died_wall_ns;
    unsigned state = 0;

    while (stored_states[state] != copy->state)
        state++;
    pack_uint(out, state | flag_if(copy->retried, COPY_RETRIED) |
                       flag_if(copy->reason.data, COPY_HAS_REASON) |
                       flag_if(has_tagged, COPY_HAS_TAGGED));
    pack_uint(out, copy->group_id);
    pack_uint(out, copy->attempts);
    if (copy->state == COPY_BACKOFF)
        pack_time(out, copy->until_ns);
    if (copy->reason.data)
        pack_text(out, copy->reason);
    if (copy->overtaken)
        pack_tag(out, TAG_OVERTAKEN);
    if (copy->keeps_slot)
        pack_tag(out, TAG_KEEPS_SLOT);
    if (copy->detail.data) {
        pack_tag(out, TAG_DETAIL);
        pack_text(out, copy->detail);
    }
    if (copy->died_wall_ns) {
        pack_tag(out, TAG_DIED);
        pack_int(out, copy->died_wall_ns);
    }
    if (has_tagged)
        pack_uint(out, 0);
}

static struct copy_view unpack_copy(struct unpacker *in)
{
    const uint64_t flags = unpack_uint(in, COPY_ALL);
    struct copy_view copy = { .state = stored_states[flags & COPY_STATE_MASK],
                              .retried = flags & COPY_RETRIED };

    copy.group_id = unpack_uint(in, ID_MAX);
    copy.attempts = unpack_uint32(in);
    if (copy.state == COPY_BACKOFF)
        copy.until_ns = unpack_time(in);
    if (flags & COPY_HAS_REASON)
        copy.reason = unpack_text(in, REASON_MAX);
    for (unsigned tag; flags & COPY_HAS_TAGGED && (tag = unpack_tag(in));) {
        if (tag == TAG_OVERTAKEN)
            copy.overtaken = true;
        else if (tag == TAG_KEEPS_SLOT)
            copy.keeps_slot = true;
        else if (tag == TAG_DETAIL)
            copy.detail = unpack_text(in, DETAIL_MAX);
        else if (tag == TAG_DIED)
            copy.died_wall_ns = unpack_int(in);
        else
            unpack_unknown_tag(in);
    }
    return copy;
}

void record_pack_progress(struct packer *out, const struct progress_view *progress,
                          const struct message *message)
{
    const unsigned flags = flag_if(progress->handed_over, PROGRESS_HANDED_OVER) |
                           flag_if(progress->out, PROGRESS_OUT) |
                           flag_if(progress->placed, PROGRESS_PLACED) |
                           flag_if(progress->retained, PROGRESS_RETAINED);

    if (flags)
        pack_uint(out, flags);
    if (progress->placed) {
        pack_time(out, progress->rank.time);
        pack_uint(out, progress->rank.seq);
        pack_time(out, progress->expiry_ns);
    }
    for (const struct copy *copy = NULL; progress->out && (copy = copy_next(message, copy));) {
        const struct copy_view view = copy_view(copy);
        if (!view.removed)
            pack_copy(out, &view);
    }
}

int record_unpack_progress(struct unpacker *in, struct saved_message *out, struct buffer *scratch)
{
    const uint64_t flags = unpack_uint(in, PROGRESS_ALL);
    struct progress_view *progress = &out->progress;

    progress->handed_over = flags & PROGRESS_HANDED_OVER;
    progress->out = flags & PROGRESS_OUT;
    progress->placed = flags & PROGRESS_PLACED;
    progress->retained = flags & PROGRESS_RETAINED;
    if (progress->placed) {
        progress->rank.time = unpack_time(in);
        progress->rank.seq = unpack_uint(in, ID_MAX);
        progress->expiry_ns = unpack_time(in);
    }

    buffer_truncate(scratch, 0);
    while (progress->out && in->rest.size && !in->error) {
        const struct copy_view copy = unpack_copy(in);
        buffer_append(scratch, (struct span){ (const char *)&copy, sizeof(copy) });
    }
    out->copies = (const void *)scratch->data;
    out->copy_count = buffer_size(scratch) / sizeof(*out->copies);
    return scratch->failed ? -ENOMEM : unpack_end(in);
}
