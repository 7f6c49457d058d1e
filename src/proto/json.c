#include "proto/json.h"

#include <assert.h>
#include <errno.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

#include "base/macros.h"
#include "base/utf8.h"
#include "proto/json-token.h"
#include "proto/json-wide.h"

/* No key's word has a second quote. */
#define NO_KEY EACH_BYTE('"')

static const char too_deep[] = "nested too deeply";

static int error_of(const struct json_reader *reader)
{
    return reader->cause == too_deep ? -E2BIG : -EBADMSG;
}

static const char *skip_space(const struct json_reader *reader, const char *at)
{
    while (at < reader->end && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n'))
        at++;
    return at;
}

/* Moves *@at past any space, and peeks there. */
static inline char next_token(const struct json_reader *reader, const char **at)
{
    if (LIKELY(*at < reader->end && (unsigned char)**at > ' '))
        return **at;
    if (LIKELY(reader->end - *at > 1 && **at == ' ' && (unsigned char)(*at)[1] > ' '))
        return *++*at;
    *at = skip_space(reader, *at);
    return peek(reader, *at);
}

/* Sets the top bit of the first of the 8 bytes at @at that is not plain, and perhaps of later ones.
 * Flipping bit 1 takes the quote to where the space was, just above the control characters. */
static inline uint64_t stops_in_word(const char *at)
{
    const uint64_t word = load_word(at);

    return (word | ((word ^ EACH_BYTE(2)) - EACH_BYTE(' ' + 1)) |
            ((word ^ EACH_BYTE('\\')) - EACH_BYTE(1))) &
           EACH_BYTE(0x80);
}

const char *json_skip_plain_portable(const char *at, const char *end)
{
    if (end - at < 8) {
        while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
            at++;
        return at;
    }
    /* The last word overlaps the one before it. */
    for (const char *const last = end - 8;; at = MIN(at + 8, last)) {
        uint64_t stops = stops_in_word(at);
        if (stops)
            return at + __builtin_ctzll(stops) / 8;
        if (at == last)
            return end;
    }
}

#ifdef __SSE2__
/* Fewer bytes than this do not repay the call of json_wide_skip_plain(). */
#define WIDE_MIN 192

/* A bit for each of the 16 bytes at @at that is not plain. */
static inline unsigned stops_at(const char *at)
{
    __m128i bytes = _mm_loadu_si128((const void *)at);
    /* As in stops_in_word(). Only top bits count, which bytes outside ASCII keep. */
    __m128i low = _mm_subs_epi8(_mm_xor_si128(bytes, _mm_set1_epi8(2)), _mm_set1_epi8(' ' + 1));
    return (unsigned)_mm_movemask_epi8(
        _mm_or_si128(low, _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
}

#endif

/* It may read back as far as @begin, to take the last few bytes in one go. */
static inline const char *skip_plain(UNUSED const char *begin, const char *at, const char *end)
{
#ifdef __SSE2__
    if (LIKELY(end - begin >= 16)) {
        const char *const last = end - 16;
        unsigned stops;
        if (at < last) {
            if ((stops = stops_at(at))) /* as in every name, and most values */
                return at + __builtin_ctz(stops);
            at += 16;
            if (last - at >= WIDE_MIN && json_wide_is_supported())
                at = json_wide_skip_plain(at, last);
        }
        for (; at < last; at += 16)
            if ((stops = stops_at(at)))
                return at + __builtin_ctz(stops);
        return at + __builtin_ctz((stops_at(last) | 1U << 16) >> (at - last));
    }
#endif
    return json_skip_plain_portable(at, end);
}

const char *json_skip_plain(const char *at, const char *end)
{
    return skip_plain(at, at, end);
}

/* The rest of a string, from its first byte that is not plain. */
static NOINLINE const char *scan_string_rest(struct json_reader *reader, const char *at,
                                             bool *escaped)
{
    while (at && at < reader->end) {
        unsigned char c = (unsigned char)*at;
        if (c == '"')
            return at + 1;
        if (c < ' ')
            return fail(reader, at, "control character in a string");
        if (c == '\\') {
            *escaped = true;
            at = scan_escape(reader, at);
        } else if (c < 0x80) {
            at = skip_plain(reader->begin, at, reader->end);
        } else {
            size_t size = utf8_char_size(span_between(at, reader->end));
            at = size ? at + size : fail(reader, at, "invalid UTF-8");
        }
    }
    return at ? fail(reader, at, "unterminated string") : NULL;
}

static inline const char *scan_string(struct json_reader *reader, const char *at, bool *escaped)
{
    bool found = false;

    at = skip_plain(reader->begin, at + 1, reader->end);
    if (LIKELY(peek(reader, at) == '"'))
        return at + 1;
    at = scan_string_rest(reader, at, &found);
    *escaped = found;
    return at;
}

/* @c is the byte at @at. */
static inline const char *scan_scalar(struct json_reader *reader, const char *at, char c,
                                      struct json_value *value)
{
    if (c == '"') {
        value->type = JSON_STRING;
        return scan_string(reader, at, &value->escaped);
    }
    return scan_bare(reader, at, c, value);
}

/* Takes a member's name and its colon. */
static inline const char *scan_name(struct json_reader *reader, const char *at,
                                    struct json_value *name)
{
    if (next_token(reader, &at) != '"')
        return fail(reader, at, "expected a name in double quotes");
    name->type = JSON_STRING;
    name->escaped = false;
    const char *end = scan_string(reader, at, &name->escaped);
    if (!end)
        return NULL;
    name->text = span_between(at, end);
    return next_token(reader, &end) == ':' ? end + 1 : fail(reader, end, "expected ':'");
}

static const char *fail_separator(struct json_reader *reader, const char *at, char closer)
{
    return fail(reader, at, closer == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
}

static NOINLINE FLATTEN const char *scan_container(struct json_reader *reader, const char *at,
                                                   unsigned max_depth)
{
    char outer[JSON_DEPTH_MAX], closer = 0; /* of the containers around, and of the innermost */
    unsigned depth = 0;
    struct json_value ignored;

    assert(max_depth <= JSON_DEPTH_MAX);
    for (;;) {
        char c = next_token(reader, &at);
        bool opened = c == '{' || c == '[';
        if (opened) {
            if (depth == max_depth)
                return fail(reader, at, too_deep);
            outer[depth++] = closer;
            closer = c == '{' ? '}' : ']';
            at++;
        } else if (!(at = scan_scalar(reader, at, c, &ignored))) {
            return NULL;
        }

        assert(depth > 0);
        for (; (c = next_token(reader, &at)) == closer; at++) {
            if (--depth == 0)
                return at + 1;
            closer = outer[depth];
            opened = false;
        }
        if (!opened && c != ',')
            return fail_separator(reader, at, closer);
        at += !opened;
        if (closer == '}' && !(at = scan_name(reader, at, &ignored)))
            return NULL;
    }
}

static inline const char *scan_value(struct json_reader *reader, const char *at, unsigned max_depth,
                                     struct json_value *value)
{
    char c = next_token(reader, &at);
    const char *end;

    value->escaped = false;
    if (c == '{' || c == '[') {
        value->type = c == '{' ? JSON_OBJECT : JSON_ARRAY;
        end = reader->portable || !json_wide_is_supported()
                  ? NULL
                  : json_wide_skip_container(reader, at, max_depth);
        if (!end)
            end = scan_container(reader, at, max_depth);
    } else {
        end = scan_scalar(reader, at, c, value);
    }
    if (end)
        value->text = span_between(at, end);
    return end;
}

static inline int finish(struct json_reader *reader, const char *at)
{
    if (at && (at = skip_space(reader, at)) < reader->end)
        at = fail(reader, at, "text after the value");
    return at ? 0 : error_of(reader);
}

NOINLINE int json_read(struct json_reader *reader, struct json_value *value)
{
    return finish(reader, scan_value(reader, reader->at, reader->max_depth, value));
}

static int refuse_type(struct json_reader *reader)
{
    struct json_value value;

    int r = json_read(reader, &value);
    return r == 0 ? -EPROTOTYPE : error_of(reader);
}

/* Moves to the next item of the outermost container, which @opener starts. */
static inline int next_item(struct json_reader *reader, char opener, char closer)
{
    const char *at = reader->at;
    const char c = next_token(reader, &at);

    if (!reader->started) {
        if (c != opener)
            return refuse_type(reader);
        reader->started = true;
        at++;
        if (next_token(reader, &at) == closer)
            return finish(reader, at + 1);
    } else if (c == ',') {
        at++;
    } else {
        return finish(reader, c == closer ? at + 1 : fail_separator(reader, at, closer));
    }
    reader->at = at;
    return 1;
}

static inline int advance(struct json_reader *reader, const char *at)
{
    if (!at)
        return error_of(reader);
    reader->at = at;
    return 1;
}

int json_read_name(struct json_reader *reader, struct json_value *name)
{
    int r = next_item(reader, '{', '}');
    return r <= 0 ? r : advance(reader, scan_name(reader, reader->at, name));
}

int json_read_value(struct json_reader *reader, struct json_value *value)
{
    return advance(reader, scan_value(reader, reader->at, reader->max_depth - 1, value));
}

static inline size_t key_slot(const struct json_keys *keys, uint64_t word)
{
    return (size_t)(word * keys->multiplier >> (64 - JSON_KEY_SLOT_BITS));
}

static bool place_keys(struct json_keys *keys, size_t count)
{
    bool taken[ARRAY_LEN(keys->slots)] = { false };

    for (size_t i = 0; i < count; i++) {
        const size_t slot = key_slot(keys, keys->words[i]);
        if (keys->words[i] == NO_KEY)
            continue;
        if (taken[slot])
            return false;
        taken[slot] = true;
        keys->slots[slot] = (uint8_t)i;
    }
    return true;
}

void json_keys_init(struct json_keys *keys, const char *const *names, size_t count)
{
    assert(count > 0 && count <= JSON_KEYS_MAX);
    *keys = (struct json_keys){ .multiplier = 1 };
    for (size_t i = 0; i < count; i++) {
        const struct span name = span_of(names[i]);
        char quoted[8] = { 0 };
        if (name.size < sizeof(quoted))
            *span_copy(quoted, name) = '"';
        keys->words[i] = name.size < sizeof(quoted) ? load_word(quoted) : NO_KEY;
    }
    /* With the most names, one multiplier in sixty keeps them all apart. */
    do
        keys->multiplier *= 0x9e3779b97f4a7c15;
    while (!place_keys(keys, count));
}

FLATTEN int json_read_expected(struct json_reader *reader, const struct json_keys *keys,
                               struct json_value *values, uint64_t *found)
{
    /* Room for a separator, a space, a quote, a key's word, a colon and the byte after that. */
    enum {
        ROOM = 13
    };
    const char *at = reader->at;
    uint64_t seen = *found;

    for (char separator = reader->started ? ',' : '{'; reader->end - at >= ROOM && *at == separator;
         separator = ',') {
        const char *next = at + 1;
        if (*next != '"' && (*next != ' ' || *++next != '"'))
            break;
        /* The first stop is at the closing quote, or at an earlier byte that no key has. */
        const uint64_t word = load_word(next + 1),
                       stops = (word - EACH_BYTE('"' + 1)) & EACH_BYTE(0x80),
                       key = word & (stops ^ (stops - 1));
        const unsigned index = keys->slots[key_slot(keys, key)];
        if (keys->words[index] != key || seen >> index & 1)
            break;
        next += 2 + (unsigned)__builtin_ctzll(stops) / 8;
        if (*next++ != ':')
            break;
        if (*next == ' ')
            next++;
        if (!(at = scan_value(reader, next, reader->max_depth - 1, &values[index]))) {
            *found = seen;
            return error_of(reader);
        }
        seen |= UINT64_C(1) << index;
    }
    reader->started |= seen != *found;
    reader->at = at;
    *found = seen;
    return !(reader->started && reader->end - at == 1 && *at == '}');
}

FLATTEN int json_read_member(struct json_reader *reader, struct json_value *name,
                             struct json_value *value)
{
    int r = json_read_name(reader, name);
    return r <= 0 ? r : json_read_value(reader, value);
}

int json_read_element(struct json_reader *reader, struct json_value *value)
{
    int r = next_item(reader, '[', ']');
    return r <= 0 ? r : json_read_value(reader, value);
}
