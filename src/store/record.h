/* The core's objects as records, and records as the values that restore.h takes. The layouts are
 * in docs/store.md, and are fixed for good.
 *
 * Records give times on the store's timeline, which is the boot clock plus @base_ns (see boot.h).
 * Encoders append to @out. Decoders return 0 or -EINVAL, and their spans point into @record. */
#pragma once
#include "base/buffer.h"
#include "core/restore.h"

struct barrier;
struct group;

void record_encode_looper(struct buffer *out, const struct looper *looper);
void record_encode_group(struct buffer *out, const struct group *group);
void record_encode_barrier(struct buffer *out, const struct barrier *barrier, int64_t base_ns);
/* A message's record is this, and then its body. */
void record_encode_draft(struct buffer *out, const struct draft *draft, uint64_t looper_id,
                         int64_t base_ns);
/* Appends nothing for a message that is as it was posted. One that has ended is put down as queued
 * again, for a plain copy that is still unsent. */
void record_encode_progress(struct buffer *out, const struct message *message, int64_t base_ns);

int record_decode_looper(struct saved_looper *out, uint64_t id, struct span record);
int record_decode_group(struct saved_group *out, uint64_t id, struct span record);
int record_decode_barrier(struct saved_barrier *out, uint64_t id, struct span record,
                          int64_t base_ns);
int record_decode_message(struct saved_message *out, uint64_t id, struct span record,
                          int64_t base_ns);
/* Adds to a decoded message. Its copies are kept in @scratch, so this may return -ENOMEM too. */
int record_decode_progress(struct saved_message *out, struct span record, int64_t base_ns,
                           struct buffer *scratch);
