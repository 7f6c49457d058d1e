#include "body.h"

#include <err.h>
#include <inttypes.h>

#include "load.h"
#include "meter.h"
#include "proto/json-token.h"
#include "support/random.h"
#include "text.h"

/* Every body has its stamp, in decimal, at the same place. */
#define OBJECT_START "{\"n\": \"#0000000000\""
#define STAMP_AT 8
#define STAMP_SIZE 10
#define KEY_SIZE 8
#define ORDER                                                                                  \
    OBJECT_START ", \"user\": 48213, \"paid\": true, \"tags\": [\"eu\", \"new\"], \"price\": " \
                 "19.9, \"to\": \"Zoe\"}"
#define MIXED_SIZE_MAX 4096

#define PICK(random, array) (array)[random_below(random, ARRAY_LEN(array))]

static struct buffer bodies[BODY_CYCLE];
static uint32_t cycle_mask;

static void add_scalar(struct buffer *out, uint64_t *random)
{
    static const char *const words[] = { "new",
                                         "order",
                                         "shipped",
                                         "the",
                                         "to",
                                         "invoice",
                                         "eu",
                                         "https://shop.example/items",
                                         "2026-01-31T09:30:00Z" };
    static const char *const rare[] = { "Zoë", "東京", "\\\"quoted\\\"", "line\\n", "\\u00e9" };
    static const char *const literals[] = { "true", "false", "null" };
    const unsigned kind = random_below(random, 10), number = (unsigned)random_next(random);

    if (kind < 3) {
        buffer_printf(out, "%u", number >> random_below(random, 32));
    } else if (kind == 3) {
        buffer_printf(out, "%u.%02u", number >> 22, number % 100);
    } else if (kind == 4) {
        buffer_append(out, span_of(PICK(random, literals)));
    } else {
        APPEND(out, "\"");
        for (unsigned count = kind == 9 ? random_below(random, 20) : 0; count--;)
            buffer_printf(out, "%s ", PICK(random, words));
        buffer_printf(out, "%s\"", number % 10 ? PICK(random, words) : PICK(random, rare));
    }
}

static void add_name(struct buffer *out, uint64_t *random, unsigned index, const char *space)
{
    static const char *const names[] = { "id",    "user",  "name", "created_at", "status",
                                         "total", "items", "url",  "retry_count" };

    buffer_printf(out, "\"%s%u\":%s", PICK(random, names), index, space);
}

/* One in four is a list or an object. */
static void add_member(struct buffer *out, uint64_t *random, unsigned index, const char *space)
{
    const unsigned kind = random_below(random, 8);

    buffer_printf(out, ",%s", space);
    add_name(out, random, index, space);
    if (kind > 1) {
        add_scalar(out, random);
        return;
    }
    buffer_append(out, kind ? SPAN("{") : SPAN("["));
    for (unsigned i = 0, count = random_below(random, 6); i < count; i++) {
        if (i)
            buffer_printf(out, ",%s", space);
        if (kind)
            add_name(out, random, i, space);
        add_scalar(out, random);
    }
    buffer_append(out, kind ? SPAN("}") : SPAN("]"));
}

/* Each doubling of the size is as likely as any other. */
static void make_mixed(struct buffer *out, uint64_t *random)
{
    const unsigned low = MIXED_SIZE_MAX >> (1 + random_below(random, 8));
    const size_t size = low + random_below(random, low);
    const char *const space = random_below(random, 2) ? " " : "";

    APPEND(out, OBJECT_START);
    for (unsigned index = 0, misses = 0; misses < 4; index++) {
        const size_t before = buffer_size(out);
        add_member(out, random, index, space);
        if (buffer_size(out) > size) {
            buffer_truncate(out, before);
            misses++;
        }
    }
    APPEND(out, "}");
}

static void make_string(struct buffer *out)
{
    APPEND(out, "\"");
    while (buffer_size(out) + 1 < (size_t)options.size)
        buffer_printf(out, "%c", 'a' + (int)(buffer_size(out) % 26));
    APPEND(out, "\"");
}

void body_init(void)
{
    uint64_t random = 1;

    cycle_mask = options.mixed ? BODY_CYCLE - 1 : 0;
    for (struct buffer *body = bodies; body <= &bodies[cycle_mask]; body++) {
        if (options.mixed)
            make_mixed(body, &random);
        else if (options.size)
            make_string(body);
        else
            APPEND(body, ORDER);
        if (body->failed)
            errx(1, "out of memory");
    }
}

void body_stamp(char *body, uint32_t seq)
{
    static struct numeral last;
    char digits[FORMAT_INT_MAX];

    format_id(digits, UINT64_C(10000000000) + seq, &last);
    memcpy(body + STAMP_AT, digits + 1, STAMP_SIZE);
}

struct span body_make(uint32_t seq)
{
    struct buffer *body = &bodies[seq & cycle_mask];

    body_stamp(body->data, seq);
    return buffer_span(body);
}

struct span body_key(struct span body)
{
    return (struct span){ body.data + STAMP_AT + STAMP_SIZE - KEY_SIZE, KEY_SIZE };
}

/* The value of 8 digits, or more than any stamp's if they are not all digits. Each step joins
 * neighbouring lanes. */
static uint64_t read_digits(const char *at)
{
    uint64_t word = load_word(at) ^ EACH_BYTE('0');

    if ((word | (word + EACH_BYTE(6))) & EACH_BYTE(0xf0))
        return UINT64_C(1) << 32;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    return (word * 10000 + (word >> 32)) & UINT32_MAX;
}

uint32_t body_read(struct span body)
{
    const size_t rest = STAMP_AT + STAMP_SIZE;
    const bool intact = body.size >= BODY_SIZE_MIN && is_digit(body.data[STAMP_AT]) &&
                        is_digit(body.data[STAMP_AT + 1]);
    const uint64_t seq = !intact ? 0
                                 : (uint64_t)(body.data[STAMP_AT] - '0') * 1000000000 +
                                       (uint64_t)(body.data[STAMP_AT + 1] - '0') * 100000000 +
                                       read_digits(body.data + STAMP_AT + 2);
    const struct span sent = buffer_span(&bodies[seq & cycle_mask]);
    if (!intact || seq > UINT32_MAX || memcmp(body.data, sent.data, STAMP_AT) != 0 ||
        !span_equal(span_skip(body, rest), span_skip(sent, rest)))
        errx(1, "a damaged body: %.*s", (int)MIN(body.size, 200), body.data);
    return (uint32_t)seq;
}

void body_expect(struct span body, int64_t seq)
{
    uint32_t got = body_read(body);
    if (got != seq)
        errx(1, "message %" PRIu32 " came in place of %" PRId64, got, seq);
}
