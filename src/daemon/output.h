/* What a connection has yet to send, in order. Two things complicate that order: the events that a
 * request causes are deferred until its reply is written, and the reply to a durable change is a
 * gate that holds all later output until the disk has answered. */
#pragma once
#include <stdint.h>

#include "base/buffer.h"
#include "proto/request.h"

/* An upper bound on how much of one kind of output is unsent, kept without marking every line. */
struct meter {
    size_t older, newer;
    uint64_t older_end; /* the count of bytes sent at which `older` has gone */
};

/* Zeroes are an empty output. */
struct output {
    struct buffer open;  /* may be sent; whole lines */
    size_t begun;        /* how much of the first of those has been */
    struct buffer gates; /* each with its reply, and how much of `held` stands before it */
    struct buffer held;
    struct buffer deferred;
    bool deferring;
    size_t gate_count;
    size_t held_counted; /* the part of `held` that stands before the last gate */
    uint64_t sent;
    struct meter replies, notices;
};

void output_deinit(struct output *output);
bool output_has_failed(const struct output *output);
/* The next @size bytes of `open` have been sent. Returns the lines that this completes, which stay
 * readable until `open` changes. */
struct span output_advance(struct output *output, size_t size);

/* These write a reply, and then the deferred events. @id may be absent; @fields are the members
 * that follow `ok`. A @quiet reply is written only if it turns into an error. */
void output_reply(struct output *output, struct span id, struct span fields, bool quiet);
void output_gated_reply(struct output *output, struct span id, struct span fields, bool quiet,
                        uint64_t ticket);
void output_error(struct output *output, struct span id, enum wire_error error, const char *detail);

/* Opens the gates up to @ticket. With an @error, their replies become `store_failed`. */
void output_open_gates(struct output *output, uint64_t ticket, const char *error);

static inline size_t output_unsent(const struct output *output)
{
    return buffer_size(&output->open) + buffer_size(&output->gates) + buffer_size(&output->held) +
           buffer_size(&output->deferred);
}

static inline struct buffer *output_tail(struct output *output)
{
    return output->gate_count ? &output->held : &output->open;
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
