/* The fields that records are made of: integers as LEB128, the signed ones zigzagged first, and
 * texts behind their size. What format 1 has no place for follows a tag. */
#pragma once
#include "base/buffer.h"
#include "schema/settings.h"

#define ID_MAX ((UINT64_C(1) << 53) - 1)

/* Times are stored on a timeline, which is the boot clock plus `base_ns`; see boot.h. */
struct packer {
    struct buffer bytes;
    int64_t base_ns;
    unsigned format; /* rises to the first format that has all that was ever packed */
};

/* A field that is cut short or out of range sets `error` and reads as zero or empty. */
struct unpacker {
    struct span rest;
    int64_t base_ns;
    int error; /* -EINVAL, or -EPROTONOSUPPORT for a tag of a later release */
};

static inline unsigned flag_if(bool condition, unsigned flag)
{
    return condition ? flag : 0;
}

void pack_uint(struct packer *out, uint64_t value);
void pack_int(struct packer *out, int64_t value);
void pack_text(struct packer *out, struct span text);
void pack_time(struct packer *out, int64_t boot_ns);
/* Starts a tagged field. A series of them ends with pack_uint() of 0, or with the record. */
void pack_tag(struct packer *out, unsigned tag);
/* Packs the row of @field, with its tag. */
void pack_row(struct packer *out, const struct field *field, union value value);
/* Packs each of a struct's settings that has a tag, unless it is as it would be anyway. */
void pack_settings(struct packer *out, const struct field_set *set, const int64_t *by_row);

uint64_t unpack_uint(struct unpacker *in, uint64_t max);
int64_t unpack_int(struct unpacker *in);
struct span unpack_text(struct unpacker *in, size_t max_size);
int64_t unpack_time(struct unpacker *in);
/* Returns the next tag, or 0 at the end of the series. */
unsigned unpack_tag(struct unpacker *in);
/* Reads the value after a tag of @set, and returns its row; or -1 for a tag that is unknown. */
int unpack_row(struct unpacker *in, const struct field_set *set, unsigned tag, union value *value);
void unpack_unknown_tag(struct unpacker *in);
/* Returns 0 if all of a record has been read and nothing was wrong with it, or else the error. */
int unpack_end(const struct unpacker *in);

static inline int64_t unpack_count(struct unpacker *in)
{
    return (int64_t)unpack_uint(in, INT64_MAX);
}

static inline uint32_t unpack_uint32(struct unpacker *in)
{
    return (uint32_t)unpack_uint(in, UINT32_MAX);
}
