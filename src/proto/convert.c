#include "proto/convert.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define NS_DIGITS 6
#define SHARE_DIGITS 6
#define CHOICE_MAX 64

COLD int convert_refuse(struct wire_error *error, const struct field *field, const char *complaint)
{
    return wire_refuse(error, WIRE_BAD_REQUEST, "\"%s\" %s", field->name, complaint);
}

static NOINLINE int decode_text(const struct field *field, const struct json_value *raw,
                                struct span *text, struct scratch *scratch,
                                struct wire_error *error)
{
    const size_t max = field->max ? (size_t)field->max : CHOICE_MAX;
    char *room = scratch->bytes + scratch->used;

    if (raw->type != JSON_STRING)
        return convert_refuse(error, field, "must be a string");
    assert(scratch->used + max <= sizeof(scratch->bytes));
    int r = 0;
    if (field->kind == KIND_EXCERPT)
        *text = json_to_excerpt(raw, room, max);
    else
        r = json_to_text(raw, room, max, text);
    if (r == -EMSGSIZE)
        return wire_refuse(error, field->kind == KIND_ADDRESS ? WIRE_BAD_ADDRESS : WIRE_TOO_LARGE,
                           "\"%s\" is longer than %zu bytes", field->name, max);
    if (r < 0)
        return convert_refuse(error, field, "holds a lone surrogate");
    if (memchr(text->data, '\0', text->size))
        return convert_refuse(error, field, "holds a NUL");
    scratch->used += text->size;
    return text->size < (size_t)field->min ? convert_refuse(error, field, "must not be empty") : 0;
}

static int convert_text(const struct field *field, const struct json_value *raw, struct span *text,
                        struct scratch *scratch, struct wire_error *error)
{
    const size_t size = raw->text.size - 2;

    if (raw->type != JSON_STRING || raw->escaped || size == 0 || size > (size_t)field->max)
        return decode_text(field, raw, text, scratch, error);
    *text = (struct span){ raw->text.data + 1, size };
    return 0;
}

static NOINLINE int convert_tail(const struct field *field, const struct json_value *raw,
                                 struct span *text, struct scratch *scratch,
                                 struct wire_error *error)
{
    if (raw->type != JSON_STRING)
        return convert_refuse(error, field, "must be a string");
    CLEANUP(freep) char *whole = malloc(raw->text.size);
    if (!whole)
        return wire_refuse(error, WIRE_FULL, "there is no memory for \"%s\"", field->name);

    struct span tail = json_to_excerpt(raw, whole, raw->text.size);
    tail = span_skip(tail, tail.size - MIN(tail.size, (size_t)field->max));
    while (tail.size && (tail.data[0] & 0xc0) == 0x80)
        tail = span_skip(tail, 1);
    assert(scratch->used + tail.size <= sizeof(scratch->bytes));
    char *room = scratch->bytes + scratch->used;
    *text = span_between(room, span_copy(room, tail));
    scratch->used += tail.size;
    return 0;
}

static NOINLINE int convert_share(const struct field *field, const struct json_value *raw,
                                  int64_t *share, struct wire_error *error)
{
    if (raw->type == JSON_NUMBER)
        json_to_scaled(raw, SHARE_DIGITS, share);
    if (raw->type != JSON_NUMBER || *share < 0 || *share > SHARE_WHOLE)
        return convert_refuse(error, field, "must be a number from 0 to 1");
    return 0;
}

static NOINLINE int convert_choice(const struct field *field, const struct json_value *raw,
                                   int64_t *number, struct scratch *scratch,
                                   struct wire_error *error)
{
    char text[256] = "must be";
    struct span word = { 0 };

    if (decode_text(field, raw, &word, scratch, error) < 0)
        return -EINVAL;
    if ((*number = field_choose(field, word)) >= 0)
        return 0;
    bool first = true;
    for (struct span rest = span_of(field->choices); rest.data; first &= !word.size) {
        word = span_split(&rest, '|');
        if (word.size)
            snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s \"%.*s\"",
                     first       ? ""
                     : rest.data ? ","
                                 : " or",
                     SPAN_ARGS(word));
    }
    return convert_refuse(error, field, text);
}

static int convert_integer(const struct field *field, const struct json_value *raw, int64_t *number,
                           struct wire_error *error)
{
    if (raw->type != JSON_NUMBER)
        return convert_refuse(error, field, "must be an integer");
    if (json_to_scaled(raw, 0, number) == 0 && *number >= field->min && *number <= field_max(field))
        return 0;
    return wire_refuse(error, WIRE_BAD_REQUEST,
                       "\"%s\" must be an integer from %" PRId64 " to %" PRId64, field->name,
                       field->min, field_max(field));
}

/* Rounds up to nanoseconds, so that nothing is early. */
static int convert_milliseconds(const struct field *field, const struct json_value *raw,
                                int64_t *ns, struct wire_error *error)
{
    if (raw->type != JSON_NUMBER)
        return convert_refuse(error, field, "must be a number of milliseconds");
    json_to_scaled(raw, NS_DIGITS, ns);
    if (field->kind == KIND_DELAY)
        *ns = MAX(*ns, 0);
    if (*ns >= field->min && *ns <= field_max(field))
        return 0;
    if (field->kind == KIND_TIME)
        return convert_refuse(error, field, "must be Unix milliseconds before the year 2200");
    if (*ns > field_max(field))
        return convert_refuse(error, field, "must be at most 100 years");
    return convert_refuse(error, field,
                          field->min == 0   ? "must not be negative"
                          : field->min == 1 ? "must be more than 0"
                                            : "must be at least 1");
}

static int convert_id(const struct field *field, const struct json_value *raw, struct span *text,
                      struct scratch *scratch, struct wire_error *error)
{
    int64_t ignored;
    int r = 0;

    if (raw->type == JSON_STRING)
        r = convert_text(field, raw, text, scratch, error);
    else if (raw->type != JSON_NUMBER || raw->text.size > (size_t)field->max ||
             (!raw->whole && json_to_scaled(raw, 0, &ignored) == 1))
        r = convert_refuse(error, field, "must be an integer or a string");
    *text = raw->text;
    return r;
}

int convert_value(const struct field *field, const struct json_value *raw, union value *value,
                  struct scratch *scratch, struct wire_error *error)
{
    switch (field->kind) {
    case KIND_FLAG:
        value->number = raw->type == JSON_TRUE;
        return raw->type == JSON_TRUE || raw->type == JSON_FALSE
                   ? 0
                   : convert_refuse(error, field, "must be true or false");
    case KIND_INTEGER:
    case KIND_SIZE:
    case KIND_RATE:
        return convert_integer(field, raw, &value->number, error);
    case KIND_SHARE:
        return convert_share(field, raw, &value->number, error);
    case KIND_TAIL:
        return convert_tail(field, raw, &value->text, scratch, error);
    case KIND_DURATION:
    case KIND_DELAY:
    case KIND_TIME:
        return convert_milliseconds(field, raw, &value->number, error);
    case KIND_CHOICE:
        return convert_choice(field, raw, &value->number, scratch, error);
    case KIND_TEXT:
    case KIND_EXCERPT:
    case KIND_ADDRESS:
        return convert_text(field, raw, &value->text, scratch, error);
    case KIND_ID:
        return convert_id(field, raw, &value->text, scratch, error);
    case KIND_LIST:
    case KIND_JSON:
        break;
    }
    value->text = raw->text;
    return field->kind == KIND_JSON || raw->type == JSON_ARRAY
               ? 0
               : convert_refuse(error, field, "must be a list");
}
