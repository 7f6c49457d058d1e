/* A block of 64 bytes becomes one word for each kind of byte, with a bit for each byte; strings are
 * found as in Langdale and Lemire's "Parsing Gigabytes of JSON per Second". Nothing is built, so
 * the grammar can be checked on those words too. Only brackets, the three words, numbers with a
 * sign or an exponent, escapes and characters outside ASCII are looked at one by one. */
#include "proto/json-wide.h"

#ifdef __x86_64__
#include <immintrin.h>

#include "base/macros.h"
#include "base/utf8.h"
#include "proto/json-token.h"

#define WIDE __attribute__((target("avx2,bmi,bmi2,pclmul")))
#define BLOCK 64

struct block {
    uint64_t quote, space, comma, colon, opener, closer, digit, zero, point;
    uint64_t special; /* a backslash, a control character, or not ASCII */
};

/* What one block leaves for the next. */
struct state {
    uint64_t nest;      /* a 1, and then a bit for each open container: 1 for an object */
    uint64_t in_string; /* all ones, or 0 */
    /* Each is the carry of a next_byte() or a next_except(). */
    uint64_t in_bare, opened, ended, naming, in_integer, zeroed, pointed;
    const char *special_end; /* of the last escape or character outside ASCII */
};

WIDE static inline __m256i load(const char *at)
{
    return _mm256_loadu_si256((const void *)at);
}

WIDE static inline __m256i equal(__m256i bytes, char c)
{
    return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(c));
}

/* The sum takes the digits, and nothing else, to the top of the signed bytes. */
WIDE static inline __m256i digits(__m256i bytes)
{
    return _mm256_cmpgt_epi8(_mm256_add_epi8(bytes, _mm256_set1_epi8(INT8_MAX - '9')),
                             _mm256_set1_epi8(INT8_MAX - 10));
}

/* Sets the top bit of each special byte. */
WIDE static inline __m256i special(__m256i bytes)
{
    return _mm256_or_si256(_mm256_subs_epi8(bytes, _mm256_set1_epi8(' ')), equal(bytes, '\\'));
}

WIDE static inline uint64_t top_bits(__m256i low, __m256i high)
{
    return (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << 32;
}

WIDE const char *json_wide_skip_plain(const char *at, const char *limit)
{
    for (; limit - at >= BLOCK; at += BLOCK) {
        const __m256i low = load(at), high = load(at + 32);
        if (_mm256_movemask_epi8(_mm256_or_si256(_mm256_or_si256(special(low), equal(low, '"')),
                                                 _mm256_or_si256(special(high), equal(high, '"')))))
            break;
    }
    return at;
}

/* A block that would pass @end is loaded from further back, and shifted. */
WIDE static inline struct block classify(const char *at, const char *end)
{
    const char *const from = MIN(at, end - BLOCK);
    const __m256i low = load(from), high = load(from + 32);
    /* This makes braces of square brackets. */
    const __m256i low_braces = _mm256_or_si256(low, _mm256_set1_epi8(0x20)),
                  high_braces = _mm256_or_si256(high, _mm256_set1_epi8(0x20));
    const ptrdiff_t shift = at - from;

    return (struct block){
        .quote = top_bits(equal(low, '"'), equal(high, '"')) >> shift,
        .space = top_bits(equal(low, ' '), equal(high, ' ')) >> shift,
        .comma = top_bits(equal(low, ','), equal(high, ',')) >> shift,
        .colon = top_bits(equal(low, ':'), equal(high, ':')) >> shift,
        .opener = top_bits(equal(low_braces, '{'), equal(high_braces, '{')) >> shift,
        .closer = top_bits(equal(low_braces, '}'), equal(high_braces, '}')) >> shift,
        .digit = top_bits(digits(low), digits(high)) >> shift,
        .zero = top_bits(equal(low, '0'), equal(high, '0')) >> shift,
        .point = top_bits(equal(low, '.'), equal(high, '.')) >> shift,
        .special = top_bits(special(low), special(high)) >> shift,
    };
}

/* Takes escaped quotes out of the block. Returns the bits from its first bad special byte on. */
WIDE static inline uint64_t check_specials(struct state *state, struct block *block, const char *at,
                                           struct json_reader *reader)
{
    for (uint64_t rest = block->special;;) {
        if (state->special_end > at) {
            const unsigned taken = (unsigned)(state->special_end - at);
            if (taken <= BLOCK)
                block->quote &= ~(UINT64_C(1) << (taken - 1));
            rest ^= _bzhi_u64(rest, taken);
        }
        if (!rest)
            return 0;
        const char *const first = at + __builtin_ctzll(rest), *next = NULL;
        size_t size;
        if (*first == '\\')
            next = scan_escape(reader, first);
        else if ((size = utf8_char_size(span_between(first, reader->end))) > 1)
            next = first + size;
        if (!next)
            return rest | -rest;
        state->special_end = next;
    }
}

/* Returns the bytes of strings, with their opening quotes but not their closing ones. */
WIDE static inline uint64_t find_strings(struct state *state, uint64_t quote)
{
    const __m128i parity =
        _mm_clmulepi64_si128(_mm_cvtsi64_si128((int64_t)quote), _mm_set1_epi8(-1), 0);
    const uint64_t string = (uint64_t)_mm_cvtsi128_si64(parity) ^ state->in_string;

    state->in_string = -(string >> 63);
    return string;
}

/* Matches @brackets, and finds the bytes that are directly in an object. Returns the bits up to the
 * outermost container's end, or 0 for a wrong bracket or if `nest` would pass @nest_max. */
WIDE static inline uint64_t match_brackets(struct state *state, uint64_t brackets, const char *at,
                                           uint64_t nest_max, uint64_t *in_object)
{
    *in_object = -(state->nest & 1);
    for (; brackets; brackets &= brackets - 1) {
        const int index = __builtin_ctzll(brackets);
        const uint64_t before = state->nest, is_brace = at[index] >> 5 & 1;
        if (at[index] & 2) { /* as '[' and '{' have, but not ']' and '}' */
            if (before > nest_max)
                return 0;
            state->nest = before << 1 | is_brace;
        } else if ((before & 1) != is_brace) {
            return 0;
        } else if ((state->nest = before >> 1) == 1) {
            return brackets ^ (brackets - 1);
        }
        *in_object ^= -((before ^ state->nest) & 1) << index;
    }
    return UINT64_MAX;
}

/* Returns the byte after each of @marks. */
static inline uint64_t next_byte(uint64_t marks, uint64_t *carry)
{
    const uint64_t moved = marks << 1 | *carry;

    *carry = marks >> 63;
    return moved;
}

/* Returns the first byte after each of @marks that is not one of @skipped, which holds no mark.
 * Adding 1 to a run of ones carries it to the run's end. */
static inline uint64_t next_except(uint64_t marks, uint64_t skipped, uint64_t *carry)
{
    const uint64_t sum = next_byte(marks, carry) + skipped;

    *carry += sum < skipped;
    return sum & ~skipped;
}

/* Checks the numbers that have only digits and a point. Returns the bytes that are wrong in them,
 * and takes the right ones out of *@bare. */
static inline uint64_t check_decimals(struct state *state, const struct block *block,
                                      uint64_t starts, uint64_t *bare)
{
    const uint64_t first = starts & block->digit;
    const uint64_t point =
        block->point & next_except(first, block->digit ^ first, &state->in_integer);

    *bare &= ~(block->digit | point);
    return (next_byte(first & block->zero, &state->zeroed) & block->digit) |
           (next_byte(point, &state->pointed) & ~block->digit);
}

static inline bool is_boundary(char c)
{
    return c == ',' || c == ' ' || c == ':' || (c | 0x20) == '{' || (c | 0x20) == '}' || c == '"';
}

/* Checks each token that has one of the bytes @left. Some of those are its @starts. */
WIDE static inline bool check_bare(uint64_t left, uint64_t starts, const char *at,
                                   struct json_reader *reader)
{
    struct json_value ignored;

    while (left) {
        const char *start = at + __builtin_ctzll(left);
        if (!(left & -left & starts))
            while (!is_boundary(start[-1]))
                start--;
        const char *end = scan_bare(reader, start, peek(reader, start), &ignored);
        if (!end || end == reader->end || (*end != ',' && *end != ' ' && (*end | 0x20) != '}'))
            return false;
        left ^= _bzhi_u64(left, (unsigned)MIN(end - at, BLOCK));
    }
    return true;
}

WIDE FLATTEN NOINLINE const char *json_wide_skip_container(const struct json_reader *text,
                                                           const char *at, unsigned max_depth)
{
    struct json_reader reader = { .end = text->end };
    struct state state = { .nest = 1, .special_end = at };
    const uint64_t nest_max = (UINT64_C(1) << MIN(max_depth, 63)) - 1;

    if (text->end - text->begin < BLOCK)
        return NULL;
    for (;;) {
        struct block block = classify(at, reader.end);
        uint64_t wrong = 0, in_object;
        if (block.special || state.special_end > at)
            wrong = check_specials(&state, &block, at, &reader);

        const uint64_t string = find_strings(&state, block.quote);
        const uint64_t opener = block.opener & ~string, closer = block.closer & ~string,
                       comma = block.comma & ~string, colon = block.colon & ~string,
                       space = block.space & ~string, spacing = string | block.quote | space;
        const uint64_t bare = ~(spacing | opener | closer | comma | colon);
        const uint64_t bare_rest = bare & next_byte(bare, &state.in_bare);
        const uint64_t empty = closer & next_byte(opener, &state.opened);
        const uint64_t inside = match_brackets(&state, opener | closer, at, nest_max, &in_object);

        /* A comma, a colon or the closer of what is not empty follows a name or a value, and
         * nothing else does. */
        const uint64_t ends = (block.quote & ~string) | closer | bare;
        wrong |=
            next_except(ends, space, &state.ended) ^ bare_rest ^ empty ^ (comma | colon | closer);
        /* A colon follows the string with which a member starts, and nothing else. */
        wrong |=
            (next_except((opener | comma) & in_object, spacing, &state.naming) & ~empty) ^ colon;

        uint64_t left = bare;
        wrong |= check_decimals(&state, &block, bare ^ bare_rest, &left);

        if (!inside || wrong & inside || !check_bare(left & inside, bare ^ bare_rest, at, &reader))
            return NULL;
        if (state.nest == 1)
            return at + BLOCK - __builtin_clzll(inside);
        if (reader.end - at <= BLOCK)
            return NULL;
        at += BLOCK;
        if (string == UINT64_MAX && !block.special) /* the last byte is left for the next block */
            at = json_wide_skip_plain(at, reader.end - 1);
    }
}
#else
const char *json_wide_skip_plain(const char *at, const char *limit)
{
    (void)limit;
    return at;
}

const char *json_wide_skip_container(const struct json_reader *text, const char *at,
                                     unsigned max_depth)
{
    (void)text, (void)at, (void)max_depth;
    return NULL;
}
#endif
