/* The tokens that json.c and json-wide.c read alike. Each scan_*() function, here and there,
 * returns the end of what it took, or NULL after fail(). */
#pragma once
#include <endian.h>

#include "base/macros.h"
#include "proto/json.h"

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* The 8 bytes at @at, the first in the lowest. */
static inline uint64_t load_word(const char *at)
{
    uint64_t word;

    memcpy(&word, at, sizeof(word));
    return le64toh(word);
}

static inline const char *fail(struct json_reader *reader, const char *at, const char *cause)
{
    reader->at = at;
    reader->cause = cause;
    return NULL;
}

/* The byte at @at, or NUL, which is valid nowhere, at the end. */
static inline char peek(const struct json_reader *reader, const char *at)
{
    return (char)(at < reader->end ? *at : '\0');
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_hex(char c)
{
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'f');
}

static inline const char *scan_escape(struct json_reader *reader, const char *at)
{
    char kind = peek(reader, at + 1);

    if (kind && strchr("\"\\/bfnrt", kind))
        return at + 2;
    if (kind != 'u')
        return fail(reader, at, "unknown escape");
    for (int i = 2; i < 6; i++)
        if (!is_hex(peek(reader, at + i)))
            return fail(reader, at, "\\u needs four hex digits");
    return at + 6;
}

static inline const char *scan_digits(struct json_reader *reader, const char *at)
{
    const char *const start = at;
    uint64_t stops = 0;

    /* Digits become 0 to 9: the only bytes that stay under 16 with 6 added. */
    for (; !stops && reader->end - at >= 8; at += stops ? __builtin_ctzll(stops) / 8 : 8) {
        const uint64_t values = load_word(at) ^ EACH_BYTE('0');
        stops = (values | (values + EACH_BYTE(6))) & EACH_BYTE(0xf0);
    }
    while (!stops && is_digit(peek(reader, at)))
        at++;
    return at > start ? at : fail(reader, at, "expected a digit");
}

static inline const char *scan_number(struct json_reader *reader, const char *at, bool *whole)
{
    at += *at == '-';
    const char *const point = peek(reader, at) == '0' ? at + 1 : scan_digits(reader, at);
    at = point;
    if (at && peek(reader, at) == '.')
        at = scan_digits(reader, at + 1);
    if (at && (peek(reader, at) | 0x20) == 'e') {
        char sign = peek(reader, ++at);
        at = scan_digits(reader, at + (sign == '+' || sign == '-'));
    }
    *whole = at == point;
    return at;
}

static inline const char *scan_word(struct json_reader *reader, const char *at, struct span word)
{
    if (!span_starts_with(span_between(at, reader->end), word))
        return fail(reader, at, "expected a value");
    return at + word.size;
}

/* A number, true, false or null. @c is the byte at @at. */
static inline const char *scan_bare(struct json_reader *reader, const char *at, char c,
                                    struct json_value *value)
{
    if (c == '-' || is_digit(c)) {
        value->type = JSON_NUMBER;
        return scan_number(reader, at, &value->whole);
    }
    if (c == 't') {
        value->type = JSON_TRUE;
        return scan_word(reader, at, SPAN("true"));
    }
    if (c == 'f') {
        value->type = JSON_FALSE;
        return scan_word(reader, at, SPAN("false"));
    }
    value->type = JSON_NULL;
    return scan_word(reader, at, SPAN("null"));
}
