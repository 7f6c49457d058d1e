/* Loopers, groups and barriers. */
#include "store/record.h"

enum {
    LOOPER_CREATED = 1 << 0,
    LOOPER_CONFIGURED = 1 << 1,
    LOOPER_HAS_MAKER = 1 << 2,
    LOOPER_QUITTING = 1 << 3,
    LOOPER_PAUSED = 1 << 4,
    LOOPER_QUIT_ALLOWED = 1 << 5,
    LOOPER_VOLATILE = 1 << 6,
    LOOPER_DURABLE = 1 << 7,
    LOOPER_ALL = (1 << 8) - 1,
};

/* Above those of any setting. */
enum {
    TAG_PINNED = 127, /* of a looper */
    TAG_STARTS = 126, /* of a group */
};

static unsigned looper_flags(const struct looper_view *looper)
{
    const struct looper_settings *settings = &looper->settings;

    return flag_if(looper->origin == ORIGIN_CREATED, LOOPER_CREATED) |
           flag_if(looper->origin == ORIGIN_CONFIGURED, LOOPER_CONFIGURED) |
           flag_if(looper->has_maker, LOOPER_HAS_MAKER) |
           flag_if(looper->quitting, LOOPER_QUITTING) | flag_if(settings->paused, LOOPER_PAUSED) |
           flag_if(settings->quit_allowed, LOOPER_QUIT_ALLOWED) |
           flag_if(settings->is_volatile, LOOPER_VOLATILE) |
           flag_if(settings->durable, LOOPER_DURABLE);
}

static void unpack_setting(struct unpacker *in, unsigned tag, const struct field_set *set,
                           int64_t *by_row)
{
    union value value;

    const int row = unpack_row(in, set, tag, &value);
    if (row >= 0)
        by_row[row] = value.number;
}

/* Those bits of `pinned` that neither the values nor the configuration will give again, and that a
 * default could come to matter for. */
static uint64_t pins_to_keep(const struct looper_view *view)
{
    const struct looper_settings *settings = &view->settings;
    uint64_t rows = 0;

    for (uint64_t rest = view->origin == ORIGIN_CREATED ? settings->pinned : 0; rest;) {
        const unsigned row = rows_take(&rest);
        const int64_t *value = &settings->by_row[row];
        if (*value == looper_fields.rows[row].initial && value != &settings->paused &&
            value != &settings->quit_allowed)
            rows |= UINT64_C(1) << row;
    }
    return rows;
}

void record_pack_looper(struct packer *out, const struct looper *looper)
{
    const struct looper_view view = looper_view(looper);

    pack_uint(out, looper_flags(&view));
    pack_text(out, view.name);
    pack_uint(out, view.maker_uid);
    pack_uint(out, (uint64_t)view.settings.max_messages);
    pack_uint(out, (uint64_t)view.settings.max_bytes);
    pack_uint(out, (uint64_t)view.settings.max_in_flight);
    pack_uint(out, (uint64_t)view.settings.ttl_ns);
    pack_uint(out, view.quit_dropped);
    pack_settings(out, &looper_fields, view.settings.by_row);
    if (pins_to_keep(&view)) {
        pack_tag(out, TAG_PINNED);
        pack_uint(out, pins_to_keep(&view));
    }
}

int record_unpack_looper(struct unpacker *in, uint64_t id, struct looper_view *out)
{
    const uint64_t flags = unpack_uint(in, LOOPER_ALL);
    struct looper_settings *settings = &out->settings;

    *out = (struct looper_view){
        .id = id,
        .origin = flags & LOOPER_CONFIGURED ? ORIGIN_CONFIGURED
                  : flags & LOOPER_CREATED  ? ORIGIN_CREATED
                                            : ORIGIN_PASSING,
        .has_maker = flags & LOOPER_HAS_MAKER,
        .quitting = flags & LOOPER_QUITTING,
        .settings = looper_settings_initial(),
    };
    settings->paused = (flags & LOOPER_PAUSED) != 0;
    settings->quit_allowed = (flags & LOOPER_QUIT_ALLOWED) != 0;
    settings->is_volatile = (flags & LOOPER_VOLATILE) != 0;
    settings->durable = (flags & LOOPER_DURABLE) != 0;
    out->name = unpack_text(in, ADDRESS_MAX);
    out->maker_uid = unpack_uint32(in);
    settings->max_messages = unpack_count(in);
    settings->max_bytes = unpack_count(in);
    settings->max_in_flight = unpack_count(in);
    settings->ttl_ns = unpack_count(in);
    out->quit_dropped = unpack_uint(in, UINT64_MAX);
    for (unsigned tag; (tag = unpack_tag(in));) {
        if (tag == TAG_PINNED)
            settings->pinned = unpack_uint(in, UINT64_MAX >> (64 - looper_fields.count));
        else
            unpack_setting(in, tag, &looper_fields, settings->by_row);
    }
    return unpack_end(in);
}

void record_pack_group(struct packer *out, const struct group *group)
{
    const struct group_view view = group_view(group);

    pack_uint(out, view.configured);
    pack_text(out, view.name);
    pack_text(out, view.pattern);
    pack_uint(out, view.uid);
    pack_uint(out, (uint64_t)view.settings.max_attempts);
    pack_uint(out, (uint64_t)view.settings.backoff_ns);
    pack_uint(out, (uint64_t)view.settings.max_backoff_ns);
    pack_settings(out, &group_fields, view.settings.by_row);
    if (view.starts.size) {
        pack_tag(out, TAG_STARTS);
        pack_time(out, view.starts_base_ns);
        pack_text(out, view.starts);
    }
    if (!view.settings.max_attempts) /* to format 1 that would mean none */
        out->format = MAX(out->format, 2);
}

int record_unpack_group(struct unpacker *in, uint64_t id, struct group_view *out)
{
    *out = (struct group_view){ .id = id, .settings = group_settings_initial() };
    out->configured = unpack_uint(in, 1);
    out->name = unpack_text(in, GROUP_NAME_MAX);
    out->pattern = unpack_text(in, PATTERN_MAX);
    out->uid = unpack_uint32(in);
    out->settings.max_attempts = unpack_uint32(in);
    out->settings.backoff_ns = unpack_count(in);
    out->settings.max_backoff_ns = unpack_count(in);
    for (unsigned tag; (tag = unpack_tag(in));) {
        if (tag == TAG_STARTS) {
            out->starts_base_ns = unpack_time(in);
            out->starts = unpack_text(in, (size_t)out->settings.rate * sizeof(int64_t));
        } else {
            unpack_setting(in, tag, &group_fields, out->settings.by_row);
        }
    }
    return unpack_end(in);
}

void record_pack_barrier(struct packer *out, const struct handle *barrier)
{
    const struct handle_view view = handle_view(barrier);

    pack_text(out, looper_name(view.looper));
    pack_text(out, view.barrier.label);
    pack_uint(out, view.uid);
    pack_int(out, view.pid);
    pack_time(out, view.barrier.time_ns);
    pack_time(out, view.barrier.deadline_ns);
}

int record_unpack_barrier(struct unpacker *in, uint64_t id, struct span *looper,
                          struct handle_view *out)
{
    *out = (struct handle_view){ .kind = HANDLE_BARRIER, .id = id, .detached = true };
    *looper = unpack_text(in, ADDRESS_MAX);
    out->barrier.label = unpack_text(in, BARRIER_LABEL_MAX);
    out->uid = unpack_uint32(in);
    out->pid = (int32_t)unpack_int(in);
    out->barrier.time_ns = unpack_time(in);
    out->barrier.deadline_ns = unpack_time(in);
    if (unpack_tag(in))
        unpack_unknown_tag(in);
    return unpack_end(in);
}
