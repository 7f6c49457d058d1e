#include "proto/request.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/suggest.h"
#include "proto/members.h"

#define NS_DIGITS 6

#define COMMON_FIELDS (F(OP) | F(ID) | F(QUIET))

const char *wire_error_name(enum wire_error error)
{
    static const char *const names[] = {
        [WIRE_BAD_JSON] = "bad_json",
        [WIRE_BAD_REQUEST] = "bad_request",
        [WIRE_UNKNOWN_OP] = "unknown_op",
        [WIRE_BAD_ADDRESS] = "bad_address",
        [WIRE_BAD_FD] = "bad_fd",
        [WIRE_TOO_LARGE] = "too_large",
        [WIRE_NOT_FOUND] = "not_found",
        [WIRE_FULL] = "full",
        [WIRE_QUITTING] = "quitting",
        [WIRE_DENIED] = "denied",
        [WIRE_STALE] = "stale",
        [WIRE_NO_STORE] = "no_store",
        [WIRE_STORE_FAILED] = "store_failed",
        [WIRE_BAD_CONFIG] = "bad_config",
    };
    return names[error];
}

void request_init(struct request *request)
{
    *request = (struct request){ 0 };
    for (size_t field = 0; field < FIELDS; field++)
        names_add(&request->names, field, field_rules[field].name);
}

COLD int request_refuse(struct request *request, enum wire_error error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(request->detail, sizeof(request->detail), format, args);
    va_end(args);
    request->error = error;
    return -EINVAL;
}

static enum field first_field(uint64_t fields)
{
    return (enum field)__builtin_ctzll(fields);
}

static COLD int refuse_field(struct request *request, enum field field, const char *complaint)
{
    return request_refuse(request, WIRE_BAD_REQUEST, "\"%s\" %s", field_rules[field].name,
                          complaint);
}

int request_exclusive(struct request *request, uint64_t fields)
{
    uint64_t present = request->present & fields, others = present & (present - 1);

    if (!others)
        return 0;
    return request_refuse(request, WIRE_BAD_REQUEST, "\"%s\" and \"%s\" cannot go together",
                          field_rules[first_field(present)].name,
                          field_rules[first_field(others)].name);
}

int request_needs(struct request *request, uint64_t fields, enum field needed)
{
    if (!(request->present & fields) || request->present >> needed & 1)
        return 0;
    return request_refuse(request, WIRE_BAD_REQUEST, "\"%s\" needs \"%s\"",
                          field_rules[first_field(request->present & fields)].name,
                          field_rules[needed].name);
}

static NOINLINE int decode_text(struct request *request, enum field field)
{
    const struct field_rule *rule = &field_rules[field];
    const struct json_value *raw = &request->raw[field];
    struct span *text = &request->values[field].text;

    if (raw->type != JSON_STRING)
        return refuse_field(request, field, "must be a string");
    assert(request->scratch_used + (size_t)rule->max <= sizeof(request->scratch));
    int r = json_to_text(raw, request->scratch + request->scratch_used, (size_t)rule->max, text);
    if (r == -EMSGSIZE)
        return request_refuse(request,
                              rule->kind == KIND_ADDRESS ? WIRE_BAD_ADDRESS : WIRE_TOO_LARGE,
                              "\"%s\" is longer than %" PRId64 " bytes", rule->name, rule->max);
    if (r < 0)
        return refuse_field(request, field, "holds a lone surrogate");
    if (memchr(text->data, '\0', text->size))
        return refuse_field(request, field, "holds a NUL");
    request->scratch_used += text->size;
    return text->size < (size_t)rule->min ? refuse_field(request, field, "must not be empty") : 0;
}

static int convert_text(struct request *request, enum field field)
{
    const struct json_value *raw = &request->raw[field];
    const size_t size = raw->text.size - 2;

    if (raw->type != JSON_STRING || raw->escaped || size == 0 ||
        size > (size_t)field_rules[field].max)
        return decode_text(request, field);
    request->values[field].text = (struct span){ raw->text.data + 1, size };
    return 0;
}

static NOINLINE int convert_excerpt(struct request *request, enum field field)
{
    const size_t max = (size_t)field_rules[field].max;

    if (request->raw[field].type != JSON_STRING)
        return refuse_field(request, field, "must be a string");
    assert(request->scratch_used + max <= sizeof(request->scratch));
    request->values[field].text =
        json_to_excerpt(&request->raw[field], request->scratch + request->scratch_used, max);
    request->scratch_used += max;
    return 0;
}

static int convert_integer(struct request *request, enum field field)
{
    const struct field_rule *rule = &field_rules[field];
    int64_t *value = &request->values[field].number;

    if (request->raw[field].type != JSON_NUMBER)
        return refuse_field(request, field, "must be an integer");
    if (json_to_scaled(&request->raw[field], 0, value) == 0 && *value >= rule->min &&
        *value <= rule->max)
        return 0;
    return request_refuse(request, WIRE_BAD_REQUEST,
                          "\"%s\" must be an integer from %" PRId64 " to %" PRId64, rule->name,
                          rule->min, rule->max);
}

/* Rounds up to nanoseconds, so that nothing is early. */
static int convert_milliseconds(struct request *request, enum field field)
{
    const struct field_rule *rule = &field_rules[field];
    int64_t *ns = &request->values[field].number;

    if (request->raw[field].type != JSON_NUMBER)
        return refuse_field(request, field, "must be a number of milliseconds");
    json_to_scaled(&request->raw[field], NS_DIGITS, ns);
    if (rule->kind == KIND_DELAY)
        *ns = MAX(*ns, 0);
    if (*ns >= rule->min && *ns <= rule->max)
        return 0;
    if (rule->kind == KIND_TIME)
        return refuse_field(request, field, "must be Unix milliseconds before the year 2200");
    if (*ns > rule->max)
        return refuse_field(request, field, "must be at most 100 years");
    return refuse_field(request, field,
                        rule->min == 0   ? "must not be negative"
                        : rule->min == 1 ? "must be more than 0"
                                         : "must be at least 1");
}

static int convert_id(struct request *request)
{
    const struct json_value *raw = &request->raw[FIELD_ID];
    int64_t ignored;
    int r = 0;

    if (raw->type == JSON_STRING)
        r = convert_text(request, FIELD_ID);
    else if (raw->type != JSON_NUMBER || raw->text.size > REQUEST_ID_MAX ||
             (!raw->whole && json_to_scaled(raw, 0, &ignored) == 1))
        r = refuse_field(request, FIELD_ID, "must be an integer or a string");
    if (r == 0)
        request->id = raw->text;
    return r;
}

static int convert_op(struct request *request)
{
    int r = convert_text(request, FIELD_OP);
    if (r == 0)
        request->op = names_find(&request->ops, request->values[FIELD_OP].text);
    return r;
}

static int convert(struct request *request, enum field field)
{
    const struct json_value *raw = &request->raw[field];
    const uint64_t bit = UINT64_C(1) << field;

    if (raw->type == JSON_NULL) {
        request->present &= ~bit;
        request->given &= ~bit;
        return 0;
    }
    switch (field_rules[field].kind) {
    case KIND_OP:
        return convert_op(request);
    case KIND_ID:
        return convert_id(request);
    case KIND_FLAG:
        if (raw->type == JSON_TRUE)
            return 0;
        request->present &= ~bit;
        return raw->type == JSON_FALSE ? 0 : refuse_field(request, field, "must be true or false");
    case KIND_INTEGER:
        return convert_integer(request, field);
    case KIND_DURATION:
    case KIND_DELAY:
    case KIND_TIME:
        return convert_milliseconds(request, field);
    case KIND_TEXT:
    case KIND_ADDRESS:
        return convert_text(request, field);
    case KIND_EXCERPT:
        return convert_excerpt(request, field);
    default:
        request->values[field].text = raw->text;
        return raw->type == JSON_ARRAY ? 0 : refuse_field(request, field, "must be a list");
    }
}

static int convert_all(struct request *request, uint64_t fields)
{
    struct request_head *head = &request->head;

    fields &= ~head->converted;
    if (!fields)
        return 0;
    for (uint64_t rest = fields; rest; rest &= rest - 1)
        if (convert(request, first_field(rest)) < 0)
            return -EINVAL;
    /* Not those that turned out to be null or false, which have to be taken out each time. */
    head->converted |= fields & request->present & ~F(REASON);
    return 0;
}

void request_scan_id(struct request *request, struct span start)
{
    struct json_reader reader = json_reader(start, JSON_DEPTH_REQUEST);
    const struct span *id = &request->raw[FIELD_ID].text;

    members_collect(request, &reader);
    /* A number that reaches the end may have been cut. */
    if (request->present & F(ID) && span_end(*id) < reader.end)
        convert(request, FIELD_ID);
}

FLATTEN int request_scan(struct request *request, struct span line)
{
    struct json_reader reader = json_reader(line, JSON_DEPTH_REQUEST);

    int r = members_collect(request, &reader);
    if (r == -EPROTOTYPE)
        return request_refuse(request, WIRE_BAD_REQUEST, "a request must be a JSON object");
    if (r == -EBADMSG)
        return request_refuse(request, WIRE_BAD_JSON, "%s at byte %zu", reader.cause,
                              json_offset(&reader));
    if (request->present & F(ID) && convert(request, FIELD_ID) < 0)
        return -EINVAL;
    if (r < 0)
        return request_refuse(request, WIRE_TOO_LARGE, "more than %d levels of nesting at byte %zu",
                              JSON_DEPTH_REQUEST, json_offset(&reader));
    if (convert_all(request, request->present & (F(OP) | F(QUIET))) < 0)
        return -EINVAL;
    return request->present & F(OP) ? 0 : refuse_field(request, FIELD_OP, "is missing");
}

static COLD int refuse_stray(struct request *request, uint64_t allowed)
{
    struct span name = request->stray.text;
    struct suggestion suggestion = { .word = { name.data + 1, name.size - 2 } };
    int field = members_find_field(request, request->stray);

    if (field >= 0)
        return refuse_field(request, (enum field)field, "is repeated");
    for (; allowed; allowed &= allowed - 1)
        suggest_consider(&suggestion, field_rules[first_field(allowed)].name);
    name.size = MIN(name.size, WORD_MAX);
    if (!suggestion.best)
        return request_refuse(request, WIRE_BAD_REQUEST, "unknown field %.*s", SPAN_ARGS(name));
    return request_refuse(request, WIRE_BAD_REQUEST, "unknown field %.*s; did you mean \"%s\"?",
                          SPAN_ARGS(name), suggestion.best);
}

static int check_selectors(struct request *request, uint64_t fields)
{
    for (; fields; fields &= fields - 1) {
        const struct json_value *raw = &request->raw[first_field(fields)];
        if (raw->type == JSON_NULL || span_equal(raw->text, SPAN("\"\"")))
            return refuse_field(request, first_field(fields),
                                "selects, so it must not be null or empty");
    }
    return 0;
}

FLATTEN int request_check(struct request *request, const struct request_shape *shape)
{
    const uint64_t allowed = COMMON_FIELDS | shape->required | shape->optional;

    if (request->stray.text.data)
        return refuse_stray(request, allowed);
    for (uint64_t alien = request->present & ~allowed; alien; alien &= alien - 1)
        if (request->raw[first_field(alien)].type != JSON_NULL)
            return request_refuse(request, WIRE_BAD_REQUEST, "\"%s\" is not a field of %.*s",
                                  field_rules[first_field(alien)].name,
                                  SPAN_ARGS(request->values[FIELD_OP].text));
    request->present &= allowed;
    request->given &= allowed;

    if (check_selectors(request, request->present & shape->selectors) < 0 ||
        convert_all(request, request->present & ~(COMMON_FIELDS | VERBATIM_FIELDS)) < 0)
        return -EINVAL;
    uint64_t missing = shape->required & ~request->present;
    return missing ? refuse_field(request, first_field(missing), "is missing") : 0;
}
