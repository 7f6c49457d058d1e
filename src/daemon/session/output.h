/* What a connection has yet to send, in order. Two things complicate that order: the events that a
 * request causes are deferred until its reply is written, and the reply to a durable change is a
 * gate that holds all later output until the disk has answered. */
#pragma once
#include <stdint.h>

#include "base/buffer.h"

/* Writes the reply to the request @id, which may be absent, whose change the disk has refused. */
typedef void output_failure_fn(struct buffer *out, struct span id, const char *cause);

/* An upper bound on how much of one kind of output is unsent, kept without marking every line. */
struct meter {
    size_t older, newer;
    uint64_t older_end; /* the count of bytes sent at which `older` has gone */
};

/* Zeroes are an empty output. */
struct output {
    struct buffer open;  /* may be sent; whole lines */
    size_t begun;        /* how much of the first of those has been */
    struct buffer gates; /* each with its reply, and how much of `gated` stands before it */
    struct buffer gated;
    struct buffer deferred;
    bool deferring;
    size_t gate_count;
    size_t gated_counted; /* the part of `gated` that stands before the last gate */
    uint64_t sent;
    struct meter replies, notices;
};

void output_deinit(struct output *output);
bool output_has_failed(const struct output *output);
/* The next @size bytes of `open` have been sent. Returns the lines that this completes, which stay
 * readable until `open` changes. */
struct span output_advance(struct output *output, size_t size);

/* A reply of @size bytes, or none, has been written to output_tail(). Deferred events follow it. */
void output_end_reply(struct output *output, size_t size);
/* The same for one that waits for @commit. The first returns where the reply is to be written, and
 * the second takes what the first gave in *@start. */
struct buffer *output_begin_gate(struct output *output, struct span id, uint64_t commit,
                                 size_t *start);
void output_end_gate(struct output *output, size_t start);

/* Opens the gates up to @commit. With an @error, @fail writes their replies afresh. */
void output_open_gates(struct output *output, uint64_t commit, const char *error,
                       output_failure_fn *fail);

static inline size_t output_unsent(const struct output *output)
{
    return buffer_size(&output->open) + buffer_size(&output->gates) + buffer_size(&output->gated) +
           buffer_size(&output->deferred);
}

static inline struct buffer *output_tail(struct output *output)
{
    return output->gate_count ? &output->gated : &output->open;
}

/* Where the next event is to be written. */
static inline struct buffer *output_events(struct output *output)
{
    return output->deferring ? &output->deferred : output_tail(output);
}

static inline size_t meter_read(const struct meter *meter)
{
    return meter->older + meter->newer;
}
