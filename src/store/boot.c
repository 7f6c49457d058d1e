#include "store/boot.h"

#include "core/broker.h"

/* The most that the timeline moves on between boots. A wall clock that keeps jumping by decades
 * would otherwise use up its 292 years in a few boots. */
#define DOWNTIME_MAX_NS (366 * INT64_C(86400) * NS_PER_SEC)

void boot_pack(struct packer *out, const struct boot *boot)
{
    pack_uint(out, boot->next_id);
    pack_text(out, (struct span){ boot->series, BOOT_ID_SIZE });
    pack_text(out, (struct span){ boot->kernel_id, BOOT_ID_SIZE });
    pack_int(out, boot->base_ns);
    pack_int(out, boot->wall_offset_ns);
    pack_int(out, boot->last_ns);
}

int boot_unpack(struct unpacker *in, uint64_t id, struct boot *out)
{
    *out = (struct boot){ .first_id = id, .next_id = unpack_uint(in, ID_MAX) };
    span_copy(out->series, unpack_text(in, BOOT_ID_SIZE));
    span_copy(out->kernel_id, unpack_text(in, BOOT_ID_SIZE));
    out->base_ns = unpack_int(in);
    out->wall_offset_ns = unpack_int(in);
    out->last_ns = unpack_int(in);
    return unpack_end(in);
}

void boot_mark(struct boot *present, int64_t now_ns, int64_t wall_offset_ns)
{
    present->wall_offset_ns = ns_add(wall_offset_ns, -present->base_ns);
    present->last_ns = ns_add(now_ns, present->base_ns);
}

/* A boot clock that has gone back is another one, whatever the kernel says: a manual clock that had
 * been advanced, or that of a machine put back to a snapshot. */
static bool goes_on(const struct boot *boot, const char *kernel_id, const struct broker *broker)
{
    static const char unknown[BOOT_ID_SIZE];

    return memcmp(kernel_id, unknown, BOOT_ID_SIZE) != 0 &&
           memcmp(kernel_id, boot->kernel_id, BOOT_ID_SIZE) == 0 &&
           ns_add(broker_now(broker), boot->base_ns) >= boot->last_ns;
}

struct boot boot_follow(const struct boot *previous, const char kernel_id[static BOOT_ID_SIZE],
                        const struct broker *broker)
{
    struct boot boot = { .first_id = 1, .next_id = 1 };

    if (previous && goes_on(previous, kernel_id, broker))
        return *previous;
    if (previous) {
        int64_t wall_ns = broker_to_wall(broker, broker_now(broker));
        int64_t wall_then_ns = ns_add(previous->last_ns, previous->wall_offset_ns);
        int64_t down_ns = boot_is_dated(previous) ? ns_add(wall_ns, -wall_then_ns) : 0;
        int64_t start_ns = ns_add(previous->last_ns, MIN(MAX(down_ns, 0), DOWNTIME_MAX_NS));
        /* One id is passed over, so that no two boots have the same first. */
        boot.first_id = boot.next_id = previous->next_id + 1;
        boot.base_ns = ns_add(start_ns, -broker_now(broker));
        memcpy(boot.series, previous->series, BOOT_ID_SIZE);
    }
    memcpy(boot.kernel_id, kernel_id, BOOT_ID_SIZE);
    return boot;
}

void boot_convert(struct saved_message *saved, const struct boot *anchor,
                  const struct boot *present, int64_t shift_ns)
{
    struct draft *draft = &saved->draft;
    struct progress_view *progress = &saved->progress;
    const int64_t time_ns = ns_add(draft->due_ns, present->base_ns);

    if (!progress->placed && time_ns <= anchor->last_ns) {
        progress->placed = true;
        progress->rank = (struct rank){ draft->due_ns, draft->id };
        progress->expiry_ns = ns_add(draft->due_ns, terms_number(&draft->terms, TERM_TTL));
    }
    draft->flags |= MESSAGE_AT;
    draft->due_ns = ns_add(time_ns, anchor->wall_offset_ns);
    if (!progress->placed) {
        draft->flags |= MESSAGE_CARRIED;
        draft->due_ns = ns_add(draft->due_ns, shift_ns);
    }
}

void boot_revert(struct draft *draft, const struct boot *anchor, const struct boot *present,
                 int64_t shift_ns)
{
    const int64_t time_ns = ns_add(ns_add(draft->due_ns, -shift_ns), -anchor->wall_offset_ns);

    draft->flags &= ~(unsigned)MESSAGE_AT;
    draft->due_ns = ns_add(time_ns, -present->base_ns);
}
