/* Time across restarts. The boot clock starts again at every boot and the wall clock may be
 * anywhere, so the store has a timeline of its own, which never goes back: the boot clock plus a
 * base that is chosen at each boot. What is due keeps its place on it for good, and so its order.
 *
 * It counts no time spent down next to a boot whose wall clock was unset, so it can only be behind.
 * A boot whose clock was set is *dated*. A delay's *anchor* is the first earlier boot, from its own
 * on, that is dated: that one's offset says when it is due on the wall clock. A boot keeps its
 * record while it is an anchor, or the latest dated one. */
#pragma once
#include "core/restore.h"
#include "store/pack.h"

#define BOOT_ID_SIZE 16

struct boot {
    uint64_t first_id;            /* ids from here up to the next boot's were given out in it */
    uint64_t next_id;             /* where the next run starts to count */
    char series[BOOT_ID_SIZE];    /* names the run of ids; the same in every boot */
    char kernel_id[BOOT_ID_SIZE]; /* zeroes if it is unknown */
    int64_t base_ns;              /* the timeline minus the boot clock */
    int64_t wall_offset_ns;       /* the wall clock, as last set, minus the timeline */
    int64_t last_ns;              /* its latest commit, on the timeline */
    bool anchors;                 /* a message that was loaded; not stored */
};

void boot_pack(struct packer *out, const struct boot *boot);
/* Returns 0 or -EINVAL. */
int boot_unpack(struct unpacker *in, uint64_t id, struct boot *out);

/* Returns the boot that @broker runs in: @previous if that goes on, or else the one after it.
 * @previous is NULL in a new store. */
struct boot boot_follow(const struct boot *previous, const char kernel_id[static BOOT_ID_SIZE],
                        const struct broker *broker);
/* Brings the times of the @present boot up to those of a broker. */
void boot_mark(struct boot *present, int64_t now_ns, int64_t wall_offset_ns);
/* Makes an `at` of a delay. If it was due in its @anchor, it stays due and keeps its rank, whatever
 * the wall clock says now. Or else it is MESSAGE_CARRIED, and @shift_ns is added to its `when`. */
void boot_convert(struct saved_message *saved, const struct boot *anchor,
                  const struct boot *present, int64_t shift_ns);
/* Makes a delay again of the @draft of a MESSAGE_CARRIED, as the next boot may have no clock. */
void boot_revert(struct draft *draft, const struct boot *anchor, const struct boot *present,
                 int64_t shift_ns);

static inline bool boot_is_dated(const struct boot *boot)
{
    return !wall_is_unset(ns_add(boot->last_ns, boot->wall_offset_ns));
}
