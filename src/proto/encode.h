/* Writes JSON into a buffer. Commas place themselves: a name or an element gets one unless it is
 * the first of its container. Failure shows in the buffer's `failed`. */
#pragma once
#include <stdint.h>

#include "base/buffer.h"

/* The room that format_int() and format_uint() need. */
#define FORMAT_INT_MAX 24

/* Write @value in decimal and return its end. They may scribble on the rest of their room. */
char *format_uint(char *to, uint64_t value);
char *format_int(char *to, int64_t value);

/* The text of the last of a run of ids, which mostly differ in their last digit alone. Zeroes are
 * one that knows none. */
struct numeral {
    uint64_t tens; /* the id, but for that digit */
    size_t size;
    char text[FORMAT_INT_MAX];
};

void numeral_set(struct numeral *numeral, uint64_t id);

/* format_uint() for an id, below 2^63, that is likely to be near the @last. */
static inline char *format_id(char *to, uint64_t id, struct numeral *last)
{
    if (id - last->tens >= 10 || !last->size)
        numeral_set(last, id);
    const char digit = (char)('0' + (id - last->tens));
    char *const end = to + last->size;

    memcpy(to, last->text, sizeof(last->text));
    end[-1] = digit;
    return end;
}

/* Writes @text as a JSON string. A byte that is not valid UTF-8 becomes U+FFFD. */
void encode_string(struct buffer *out, struct span text);

/* Writes `"name":`, or with NULL starts an array's element. @name needs no escapes. */
void encode_name(struct buffer *out, const char *name);

/* Each of these, and of the inline ones below, writes a member, or an element if @name is NULL. */
void encode_text(struct buffer *out, const char *name, struct span text);
/* As milliseconds, with a fraction if it has one. */
void encode_duration(struct buffer *out, const char *name, int64_t ns);
/* Starts a nested container; @bracket is '{' or '['. */
void encode_open(struct buffer *out, const char *name, char bracket);
void encode_close(struct buffer *out, char bracket);

/* Writes the comma and the name, and returns room for @size more bytes, or NULL. It is inline so
 * that a constant name is copied like a number. */
static ALWAYS_INLINE char *encode_item(struct buffer *out, const char *name, size_t size)
{
    struct span key = span_of(name);
    char *to = buffer_reserve(out, key.size + sizeof(",\"\":") + size);

    if (!to)
        return NULL;
    if (buffer_size(out) && to[-1] != '{' && to[-1] != '[')
        *to++ = ',';
    if (name) {
        *to++ = '"';
        to = span_copy(span_copy(to, key), SPAN("\":"));
    }
    return to;
}

static ALWAYS_INLINE void encode_raw(struct buffer *out, const char *name, struct span json)
{
    char *to = encode_item(out, name, json.size);
    if (to)
        buffer_commit(out, span_copy(to, json));
}

static ALWAYS_INLINE void encode_int(struct buffer *out, const char *name, int64_t value)
{
    char *to = encode_item(out, name, FORMAT_INT_MAX);
    if (to)
        buffer_commit(out, format_int(to, value));
}

static ALWAYS_INLINE void encode_uint(struct buffer *out, const char *name, uint64_t value)
{
    char *to = encode_item(out, name, FORMAT_INT_MAX);
    if (to)
        buffer_commit(out, format_uint(to, value));
}

static ALWAYS_INLINE void encode_id(struct buffer *out, const char *name, uint64_t id,
                                    struct numeral *last)
{
    char *to = encode_item(out, name, FORMAT_INT_MAX);
    if (to)
        buffer_commit(out, format_id(to, id, last));
}

static ALWAYS_INLINE void encode_bool(struct buffer *out, const char *name, bool value)
{
    encode_raw(out, name, value ? SPAN("true") : SPAN("false"));
}

/* Start and end a line's outermost object. */
static inline void encode_begin(struct buffer *out)
{
    buffer_append(out, SPAN("{"));
}

static inline void encode_end(struct buffer *out)
{
    buffer_append(out, SPAN("}\n"));
}
