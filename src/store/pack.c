#include "store/pack.h"

#include <errno.h>

#define UINT_SIZE_MAX 10

void pack_uint(struct packer *out, uint64_t value)
{
    char *at = buffer_reserve(&out->bytes, UINT_SIZE_MAX);

    if (!at)
        return;
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    buffer_commit(&out->bytes, at);
}

void pack_int(struct packer *out, int64_t value)
{
    pack_uint(out, value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1);
}

void pack_text(struct packer *out, struct span text)
{
    pack_uint(out, text.size);
    buffer_append(&out->bytes, text);
}

void pack_time(struct packer *out, int64_t boot_ns)
{
    pack_int(out, boot_ns == NS_NEVER ? NS_NEVER : ns_add(boot_ns, out->base_ns));
}

void pack_tag(struct packer *out, unsigned tag)
{
    out->format = 2;
    pack_uint(out, tag);
}

void pack_row(struct packer *out, const struct field *field, union value value)
{
    pack_tag(out, field->tag);
    if (field_is_text(field))
        pack_text(out, value.text);
    else
        pack_int(out, value.number);
}

void pack_settings(struct packer *out, const struct field_set *set, const int64_t *by_row)
{
    for (unsigned row = 0; row < set->count; row++)
        if (set->rows[row].tag && by_row[row] != set->rows[row].initial)
            pack_row(out, &set->rows[row], (union value){ by_row[row] });
}

static void fail(struct unpacker *in, int error)
{
    in->error = in->error ? in->error : error;
}

uint64_t unpack_uint(struct unpacker *in, uint64_t max)
{
    uint64_t value = 0;

    for (size_t i = 0; i < MIN(in->rest.size, UINT_SIZE_MAX); i++) {
        unsigned char byte = (unsigned char)in->rest.data[i];
        value |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte >= 0x80)
            continue;
        if (value > max)
            break;
        in->rest = span_skip(in->rest, i + 1);
        return value;
    }
    fail(in, -EINVAL);
    return 0;
}

int64_t unpack_int(struct unpacker *in)
{
    uint64_t value = unpack_uint(in, UINT64_MAX);
    return (int64_t)(value & 1 ? ~(value >> 1) : value >> 1);
}

struct span unpack_text(struct unpacker *in, size_t max_size)
{
    size_t size = (size_t)unpack_uint(in, max_size);

    if (size > in->rest.size) {
        fail(in, -EINVAL);
        size = 0;
    }
    struct span text = { in->rest.data, size };
    in->rest = span_skip(in->rest, size);
    return text;
}

int64_t unpack_time(struct unpacker *in)
{
    int64_t time_ns = unpack_int(in);
    return time_ns == NS_NEVER ? NS_NEVER : ns_add(time_ns, -in->base_ns);
}

unsigned unpack_tag(struct unpacker *in)
{
    return in->rest.size && !in->error ? unpack_uint32(in) : 0;
}

void unpack_unknown_tag(struct unpacker *in)
{
    fail(in, -EPROTONOSUPPORT);
}

int unpack_row(struct unpacker *in, const struct field_set *set, unsigned tag, union value *value)
{
    const int row = field_tagged(set, tag);
    const struct field *field = row < 0 ? NULL : &set->rows[row];

    if (!field) {
        unpack_unknown_tag(in);
    } else if (field_is_text(field)) {
        value->text = unpack_text(in, (size_t)field->max);
    } else {
        value->number = unpack_int(in);
        if (value->number < field->min || value->number > field_max(field))
            fail(in, -EINVAL);
    }
    return in->error ? -1 : row;
}

int unpack_end(const struct unpacker *in)
{
    return in->error ? in->error : in->rest.size ? -EINVAL : 0;
}
