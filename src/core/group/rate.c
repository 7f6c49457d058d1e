#include "core/group/rate.h"

#include <endian.h>
#include <errno.h>

static int64_t first_of(struct span starts)
{
    uint64_t stored;

    memcpy(&stored, starts.data, sizeof(stored));
    return (int64_t)le64toh(stored);
}

static int64_t first_ends_at(const struct group *group)
{
    return ns_add(first_of(buffer_span(&group->rate.starts)), group->settings.per_ns);
}

static bool is_used_up(const struct group *group)
{
    return group->settings.rate &&
           buffer_size(&group->rate.starts) >= (size_t)group->settings.rate * sizeof(int64_t);
}

int64_t rate_opens_at(const struct group *group)
{
    return is_used_up(group) ? first_ends_at(group) : INT64_MIN;
}

int rate_record(struct group *group, int64_t time_ns)
{
    struct buffer *starts = &group->rate.starts;
    const uint64_t stored = htole64((uint64_t)time_ns);

    account_refund(group->handle.account, starts->capacity);
    while (buffer_size(starts) && (is_used_up(group) || first_ends_at(group) <= time_ns))
        buffer_consume(starts, sizeof(stored));
    buffer_append(starts, (struct span){ (const char *)&stored, sizeof(stored) });
    account_charge(group->handle.account, starts->capacity);

    const bool failed = starts->failed;
    starts->failed = false;
    return failed ? -ENOMEM : 0;
}

int rate_restore(struct group *group, const struct group_view *saved)
{
    int r = 0;

    for (struct span rest = saved->starts; r == 0 && rest.size >= sizeof(int64_t);
         rest = span_skip(rest, sizeof(int64_t)))
        r = rate_record(group, ns_add(first_of(rest), saved->starts_base_ns));
    return r;
}

void rate_forget(struct group *group)
{
    account_refund(group->handle.account, group->rate.starts.capacity);
    buffer_deinit(&group->rate.starts);
    looper_disarm(group->handle.looper, &group->rate.reopening);
}
