/* The core's objects as JSON members, the same in events and in replies. */
#pragma once
#include "core/view.h"
#include "proto/encode.h"

/* All of a message but its body and its state, as it is @shown in events or in dumps. */
void describe_message(struct buffer *out, const struct message *message, enum field_shown shown);
/* The parts of that after `msg`: what every message has, and what a bare one has not. */
void describe_envelope(struct buffer *out, const struct envelope *envelope);
void describe_extras(struct buffer *out, const struct message *message, enum field_shown shown);
/* The extras other than `what`, `tag` and `key`. */
void describe_manner(struct buffer *out, const struct draft *draft, enum field_shown shown);
/* Writes nothing if it has none. */
void describe_body(struct buffer *out, const struct message *message);

void describe_group(struct buffer *out, const struct broker *broker, const struct group *group);
void describe_owner(struct buffer *out, const struct handle_view *handle);
void describe_barrier(struct buffer *out, const struct handle_view *barrier);
/* @events are WATCH_ bits. */
void describe_events(struct buffer *out, unsigned events);
/* A time on the boot clock, as Unix milliseconds; NS_NEVER is null. */
void describe_time(struct buffer *out, const char *name, const struct broker *broker,
                   int64_t boot_ns);
/* The same for a time on the wall clock. */
void describe_wall_time(struct buffer *out, const char *name, int64_t wall_ns);
/* What `status` replies. */
void describe_looper(struct buffer *out, const struct broker *broker, const struct looper *looper);
/* What a `trace` event has after `sub`. recorder.c keeps the same. */
void describe_trace(struct buffer *out, const struct broker *broker, const struct trace *trace);
/* The part of that which few traces have, and for which history has no columns. */
void describe_rare(struct buffer *out, const struct trace *trace);

const char *trace_name(enum trace_kind kind);
const char *outcome_name(enum outcome outcome);
/* The names of the WATCH_ bits, lowest first. */
extern const char *const watch_event_names[3];
