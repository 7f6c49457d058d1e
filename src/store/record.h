/* The core's objects as records, and records as the values that core/restore.h takes. The layouts
 * are in docs/store.md, and are fixed for good.
 *
 * Packing appends to @out. Unpacking returns 0, -EINVAL, or -EPROTONOSUPPORT for a record of a
 * later release; its spans point into the record. */
#pragma once
#include "core/restore.h"
#include "store/pack.h"

void record_pack_looper(struct packer *out, const struct looper *looper);
void record_pack_group(struct packer *out, const struct group *group);
void record_pack_barrier(struct packer *out, const struct handle *barrier);
void record_pack_message(struct packer *out, const struct draft *draft, uint64_t looper_id);
/* Appends nothing for a message that is as it was posted. @message has the copies, or is NULL. */
void record_pack_progress(struct packer *out, const struct progress_view *progress,
                          const struct message *message);

int record_unpack_looper(struct unpacker *in, uint64_t id, struct looper_view *out);
int record_unpack_group(struct unpacker *in, uint64_t id, struct group_view *out);
int record_unpack_barrier(struct unpacker *in, uint64_t id, struct span *looper,
                          struct handle_view *out);
int record_unpack_message(struct unpacker *in, uint64_t id, struct saved_message *out);
/* Adds to an unpacked message. Its copies are kept in @scratch, so this may return -ENOMEM too. */
int record_unpack_progress(struct unpacker *in, struct saved_message *out, struct buffer *scratch);
