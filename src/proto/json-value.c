/* Scanned strings and numbers as C values. The scanner has checked their syntax. */
#include <errno.h>

#include "base/macros.h"
#include "base/utf8.h"
#include "proto/json.h"

/* Past this, an exponent makes any line's digits overflow or vanish. */
#define EXPONENT_MAX 1000000000

static uint32_t read_hex4(const char *at)
{
    uint32_t value = 0;
    for (int i = 0; i < 4; i++)
        value = value << 4 | (uint32_t)(at[i] <= '9' ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    return value;
}

/* Decodes the escape at *@at and moves past it. Returns its code point, or -EILSEQ. */
static int32_t read_escape(const char **at)
{
    static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *p = *at;

    if (p[1] != 'u') {
        *at += 2;
        return meanings[strchr(names, p[1]) - names];
    }
    uint32_t unit = read_hex4(p + 2);
    *at += 6;
    if (unit < 0xd800 || unit > 0xdfff)
        return (int32_t)unit;

    uint32_t low = p[6] == '\\' && p[7] == 'u' ? read_hex4(p + 8) : 0;
    if (unit > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return -EILSEQ;
    *at += 6;
    return (int32_t)(0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00));
}

static NOINLINE int unescape(struct span raw, char *scratch, size_t max, struct span *text)
{
    size_t size = 0;

    for (const char *at = raw.data, *end = at + raw.size; at < end;) {
        char encoded[4];
        struct span piece;
        if (*at == '\\') {
            int32_t code_point = read_escape(&at);
            if (code_point < 0)
                return code_point;
            piece = span_between(encoded, utf8_encode(encoded, (uint32_t)code_point));
        } else {
            const char *escape = memchr(at, '\\', (size_t)(end - at));
            piece = span_between(at, escape ? escape : end);
            at += piece.size;
        }
        if (piece.size > max - size)
            return -EMSGSIZE;
        span_copy(scratch + size, piece);
        size += piece.size;
    }
    *text = (struct span){ scratch, size };
    return 0;
}

int json_to_text(const struct json_value *string, char *scratch, size_t max, struct span *text)
{
    struct span raw = { string->text.data + 1, string->text.size - 2 };

    if (string->escaped)
        return unescape(raw, scratch, max, text);
    *text = raw;
    return raw.size > max ? -EMSGSIZE : 0;
}

struct span json_to_excerpt(const struct json_value *string, char *scratch, size_t max)
{
    size_t size = 0;

    for (const char *at = string->text.data + 1, *end = span_end(string->text) - 1; at < end;) {
        char encoded[4];
        struct span piece = { at, utf8_char_size(span_between(at, end)) };
        if (*at == '\\') {
            const int32_t code_point = read_escape(&at);
            piece = span_between(
                encoded, utf8_encode(encoded, code_point > 0 ? (uint32_t)code_point : 0xfffd));
        } else {
            at += piece.size;
        }
        if (piece.size > max - size)
            break;
        span_copy(scratch + size, piece);
        size += piece.size;
    }
    return (struct span){ scratch, size };
}

static int64_t read_exponent(const char *at, const char *end)
{
    bool negative = *at == '-';
    int64_t exponent = 0;

    for (at += *at == '-' || *at == '+'; at < end; at++)
        exponent = MIN(exponent * 10 + (*at - '0'), EXPONENT_MAX);
    return negative ? -exponent : exponent;
}

static NOINLINE int scale_any(const struct json_value *number, int scale, int64_t *out)
{
    const char *at = number->text.data, *end = at + number->text.size;
    bool negative = *at == '-', overflow = false, inexact = false;
    const char *point = at += negative;

    while (point < end && *point >= '0' && *point <= '9')
        point++;
    const char *digits_end = point;
    while (digits_end < end && (*digits_end | 0x20) != 'e')
        digits_end++;

    /* How many digits stand before the point once it has moved. */
    int64_t whole =
        point - at + scale + (digits_end < end ? read_exponent(digits_end + 1, end) : 0);
    int64_t value = 0;
    for (; at < digits_end; at++) {
        if (at == point)
            continue;
        if (whole-- <= 0)
            inexact |= *at != '0';
        else if (__builtin_mul_overflow(value, 10, &value) ||
                 __builtin_add_overflow(value, *at - '0', &value))
            overflow = true;
    }
    for (; whole > 0 && value && !overflow; whole--)
        overflow = __builtin_mul_overflow(value, 10, &value);

    if (overflow || __builtin_add_overflow(value, inexact && !negative, &value)) {
        *out = negative ? INT64_MIN : INT64_MAX;
        return -ERANGE;
    }
    *out = negative ? -value : value;
    return inexact;
}

int json_to_scaled(const struct json_value *number, int scale, int64_t *out)
{
    static const int32_t powers[] = { 1, 10, 100, 1000, 10000, 100000, 1000000 };
    int64_t value = 0;

    /* Most are plain integers, too short to overflow. */
    if (!number->whole || *number->text.data == '-' || (size_t)scale >= ARRAY_LEN(powers) ||
        number->text.size + (size_t)scale > 18)
        return scale_any(number, scale, out);
    for (size_t i = 0; i < number->text.size; i++)
        value = value * 10 + (number->text.data[i] - '0');
    *out = value * powers[scale];
    return 0;
}
