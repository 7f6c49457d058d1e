#include "proto/encode.h"

#include <endian.h>
#include <inttypes.h>

#include "base/nanos.h"
#include "base/utf8.h"
#include "proto/json.h"

#define E8 100000000

/* Spreads @value, below 10^8, over eight bytes: a digit each, the first in the lowest byte. Each
 * step divides all the lanes at once by multiplying with a reciprocal. */
static inline uint64_t spread_digits(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
    return tens | (twos - tens * 10) << 8;
}

static inline char *put_digits(char *to, uint64_t digits, unsigned skip)
{
    uint64_t text = htole64((digits | 0x3030303030303030) >> 8 * skip);
    memcpy(to, &text, sizeof(text));
    return to + sizeof(text) - skip;
}

/* @value is below 10^8. */
static inline char *format_short(char *to, uint32_t value)
{
    if (value < 10) {
        *to = (char)('0' + value);
        return to + 1;
    }
    uint64_t digits = spread_digits(value);
    return put_digits(to, digits, (unsigned)__builtin_ctzll(digits) / 8);
}

NOINLINE char *format_uint(char *to, uint64_t value)
{
    if (value < E8)
        return format_short(to, (uint32_t)value);
    uint64_t high = value / E8;
    to = high < E8 ? format_short(to, (uint32_t)high) : format_uint(to, high);
    return put_digits(to, spread_digits((uint32_t)(value % E8)), 0);
}

char *format_int(char *to, int64_t value)
{
    if (value >= 0)
        return format_uint(to, (uint64_t)value);
    *to = '-';
    return format_uint(to + 1, -(uint64_t)value);
}

NOINLINE void numeral_set(struct numeral *numeral, uint64_t id)
{
    numeral->tens = id - id % 10;
    numeral->size = (size_t)(format_uint(numeral->text, id) - numeral->text);
}

/* Writes the character that @text starts with, which is not plain, and returns its size. */
static size_t encode_special(struct buffer *out, struct span text)
{
    static const char meanings[] = "\"\\\n\r\t", names[] = "\"\\nrt";
    size_t size = utf8_char_size(text);
    const char *known = memchr(meanings, *text.data, sizeof(meanings) - 1);

    if (size == 0)
        buffer_append(out, SPAN("\\ufffd"));
    else if (size > 1)
        buffer_append(out, (struct span){ text.data, size });
    else if (known)
        buffer_append(out, (struct span){ (char[]){ '\\', names[known - meanings] }, 2 });
    else
        buffer_printf(out, "\\u%04x", (unsigned)*text.data);
    return MAX(size, 1);
}

static COLD void encode_escaped(struct buffer *out, struct span text)
{
    buffer_append(out, SPAN("\""));
    while (text.size) {
        struct span plain = span_between(text.data, json_skip_plain(text.data, span_end(text)));
        buffer_append(out, plain);
        text = span_skip(text, plain.size);
        if (text.size)
            text = span_skip(text, encode_special(out, text));
    }
    buffer_append(out, SPAN("\""));
}

void encode_string(struct buffer *out, struct span text)
{
    if (text.size && json_skip_plain(text.data, span_end(text)) != span_end(text)) {
        encode_escaped(out, text);
        return;
    }
    char *to = buffer_reserve(out, text.size + 2);
    if (to)
        buffer_commit(out, span_copy(span_copy(span_copy(to, SPAN("\"")), text), SPAN("\"")));
}

void encode_name(struct buffer *out, const char *name)
{
    encode_raw(out, name, SPAN(""));
}

void encode_text(struct buffer *out, const char *name, struct span text)
{
    encode_name(out, name);
    encode_string(out, text);
}

void encode_duration(struct buffer *out, const char *name, int64_t ns)
{
    if (ns % NS_PER_MS == 0) {
        encode_int(out, name, ns / NS_PER_MS);
        return;
    }
    encode_name(out, name);
    buffer_printf(out, "%s%" PRIdMAX ".%06" PRIdMAX, ns < 0 ? "-" : "", imaxabs(ns / NS_PER_MS),
                  imaxabs(ns % NS_PER_MS));
}

void encode_open(struct buffer *out, const char *name, char bracket)
{
    encode_raw(out, name, (struct span){ &bracket, 1 });
}

void encode_close(struct buffer *out, char bracket)
{
    buffer_append(out, (struct span){ &bracket, 1 });
}
