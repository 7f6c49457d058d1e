/* Borrowed bytes, not NUL-terminated. A span whose data is NULL stands for "absent". */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct span {
    const char *data;
    size_t size;
};

#define SPAN(literal) ((struct span){ "" literal, sizeof(literal) - 1 })
/* The arguments of a "%.*s". */
#define SPAN_ARGS(span) (int)(span).size, (span).data

static inline struct span span_of(const char *string)
{
    return (struct span){ string, string ? strlen(string) : 0 };
}

static inline struct span span_between(const char *begin, const char *end)
{
    return (struct span){ begin, (size_t)(end - begin) };
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Orders them as strcmp() would. */
static inline int span_compare(struct span a, struct span b)
{
    const size_t common = a.size < b.size ? a.size : b.size;
    const int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Compares the first and the last @part bytes. */
static inline bool span_ends_equal(struct span a, const char *b, size_t part)
{
    return memcmp(a.data, b, part) == 0 &&
           memcmp(a.data + a.size - part, b + a.size - part, part) == 0;
}

/* span_equal(), without a call for up to 16 bytes. */
static inline bool span_equal_short(struct span a, struct span b)
{
    if (a.size != b.size || a.size < 2 || a.size > 16)
        return span_equal(a, b);
    if (a.size >= 8)
        return span_ends_equal(a, b.data, 8);
    return a.size >= 4 ? span_ends_equal(a, b.data, 4) : span_ends_equal(a, b.data, 2);
}

static inline bool span_starts_with(struct span span, struct span prefix)
{
    return span.size >= prefix.size && span_equal((struct span){ span.data, prefix.size }, prefix);
}

/* Drops the first @count bytes, which must exist. C does not allow even 0 to be added to NULL. */
static inline struct span span_skip(struct span span, size_t count)
{
    return (struct span){ count ? span.data + count : span.data, span.size - count };
}

static inline const char *span_end(struct span span)
{
    return span_skip(span, span.size).data;
}

/* Returns what stands before the first @separator and leaves what follows it in @rest. With no
 * separator it returns all of @rest, which becomes absent. */
static inline struct span span_split(struct span *rest, char separator)
{
    struct span all = *rest;
    const char *at = all.size ? memchr(all.data, separator, all.size) : NULL;
    *rest = at ? span_between(at + 1, span_end(all)) : (struct span){ 0 };
    return at ? span_between(all.data, at) : all;
}

/* Copies @span to @to and returns the end of the copy. */
static inline char *span_copy(char *to, struct span span)
{
    if (span.size)
        memcpy(to, span.data, span.size);
    return to + span.size;
}
