#include "proto/request.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/address.h"
#include "base/nanos.h"
#include "base/suggest.h"

#define WORD_MAX 64
#define NS_DIGITS 6

enum kind {
    KIND_OP,
    KIND_ID,
    KIND_FLAG,
    KIND_INTEGER,
    KIND_DURATION,
    KIND_DELAY, /* a duration that counts as 0 if it is negative */
    KIND_TIME,
    KIND_TEXT,
    KIND_ADDRESS,
    KIND_LIST,
    KIND_JSON, /* see VERBATIM_FIELDS */
};

/* clang-format off */
#define NAME(name) name, { ",\"" name "\":", sizeof(name) + 3 }
/* clang-format on */

static const struct rule {
    const char *name;
    struct span lead; /* what stands between the member before and its value */
    enum kind kind;
    int64_t min, max; /* of the value, or of a text's size */
} rules[FIELDS] = {
    [FIELD_OP] = { NAME("op"), KIND_OP, 0, WORD_MAX },
    [FIELD_ID] = { NAME("id"), KIND_ID, 0, REQUEST_ID_MAX },
    [FIELD_QUIET] = { NAME("quiet"), KIND_FLAG, 0, 0 },
    [FIELD_TO] = { NAME("to"), KIND_ADDRESS, 0, ADDRESS_MAX },
    [FIELD_LOOPER] = { NAME("looper"), KIND_ADDRESS, 0, ADDRESS_MAX },
    [FIELD_BODY] = { NAME("body"), KIND_JSON, 0, 0 },
    [FIELD_DELAY] = { NAME("delay"), KIND_DELAY, 0, DURATION_MAX_NS },
    [FIELD_AT] = { NAME("at"), KIND_TIME, -DURATION_MAX_NS, REQUEST_TIME_MAX_NS },
    [FIELD_FRONT] = { NAME("front"), KIND_FLAG, 0, 0 },
    [FIELD_ASYNC] = { NAME("async"), KIND_FLAG, 0, 0 },
    [FIELD_WHAT] = { NAME("what"), KIND_INTEGER, INT32_MIN, INT32_MAX },
    [FIELD_TAG] = { NAME("tag"), KIND_TEXT, 0, 255 },
    [FIELD_TTL] = { NAME("ttl"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_VOLATILE] = { NAME("volatile"), KIND_FLAG, 0, 0 },
    [FIELD_KEY] = { NAME("key"), KIND_TEXT, 1, 1024 },
    [FIELD_IF_PENDING] = { NAME("if_pending"), KIND_TEXT, 0, WORD_MAX },
    [FIELD_MAX_DELAY] = { NAME("max_delay"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_EVERY] = { NAME("every"), KIND_DURATION, NS_PER_MS, DURATION_MAX_NS },
    [FIELD_NOTIFY] = { NAME("notify"), KIND_FLAG, 0, 0 },
    [FIELD_DURABLE] = { NAME("durable"), KIND_FLAG, 0, 0 },
    [FIELD_COUNT] = { NAME("count"), KIND_INTEGER, 1, INT64_MAX },
    [FIELD_SUB] = { NAME("sub"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_MSG] = { NAME("msg"), KIND_INTEGER, 1, INT64_MAX },
    [FIELD_ALL] = { NAME("all"), KIND_FLAG, 0, 0 },
    [FIELD_DETACH] = { NAME("detach"), KIND_FLAG, 0, 0 },
    [FIELD_TIMEOUT] = { NAME("timeout"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_LABEL] = { NAME("label"), KIND_TEXT, 0, 255 },
    [FIELD_BARRIER] = { NAME("barrier"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_KEEP] = { NAME("keep"), KIND_FLAG, 0, 0 },
    [FIELD_NOW] = { NAME("now"), KIND_FLAG, 0, 0 },
    [FIELD_IDLE] = { NAME("idle"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_PAUSED] = { NAME("paused"), KIND_FLAG, 0, 0 },
    [FIELD_QUIT_ALLOWED] = { NAME("quit_allowed"), KIND_FLAG, 0, 0 },
    [FIELD_MAX_MESSAGES] = { NAME("max_messages"), KIND_INTEGER, 1, INT64_MAX },
    [FIELD_MAX_BYTES] = { NAME("max_bytes"), KIND_INTEGER, 1, INT64_MAX },
    [FIELD_MAX_IN_FLIGHT] = { NAME("max_in_flight"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_HOLD] = { NAME("hold"), KIND_FLAG, 0, 0 },
    [FIELD_SAFE] = { NAME("safe"), KIND_FLAG, 0, 0 },
    [FIELD_FORCE] = { NAME("force"), KIND_FLAG, 0, 0 },
    [FIELD_LIMIT] = { NAME("limit"), KIND_INTEGER, 0, 10000 },
    [FIELD_BODIES] = { NAME("bodies"), KIND_FLAG, 0, 0 },
    [FIELD_EVENTS] = { NAME("events"), KIND_LIST, 0, 0 },
    [FIELD_WATCH] = { NAME("watch"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_SEQ] = { NAME("seq"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_GROUP] = { NAME("group"), KIND_TEXT, 1, 255 },
    [FIELD_WINDOW] = { NAME("window"), KIND_INTEGER, 1, INT64_MAX },
    [FIELD_LEASE_TIME] = { NAME("lease_time"), KIND_DURATION, 1, DURATION_MAX_NS },
    [FIELD_MAX_ATTEMPTS] = { NAME("max_attempts"), KIND_INTEGER, 1, UINT32_MAX },
    [FIELD_BACKOFF] = { NAME("backoff"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_MAX_BACKOFF] = { NAME("max_backoff"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_LEASE] = { NAME("lease"), KIND_INTEGER, 0, INT64_MAX },
    [FIELD_RESULT] = { NAME("result"), KIND_JSON, 0, 0 },
    [FIELD_REASON] = { NAME("reason"), KIND_TEXT, 0, 1024 },
    [FIELD_DEAD] = { NAME("dead"), KIND_FLAG, 0, 0 },
    [FIELD_RELEASE] = { NAME("release"), KIND_FLAG, 0, 0 },
    [FIELD_ADVANCE] = { NAME("advance"), KIND_DURATION, 0, DURATION_MAX_NS },
    [FIELD_SET] = { NAME("set"), KIND_TIME, 0, REQUEST_TIME_MAX_NS },
};

static_assert(FIELDS <= NAMES_MAX, "a set of fields is one uint64_t");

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
        names_add(&request->names, field, rules[field].name);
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
    return request_refuse(request, WIRE_BAD_REQUEST, "\"%s\" %s", rules[field].name, complaint);
}

int request_exclusive(struct request *request, uint64_t fields)
{
    uint64_t present = request->present & fields, others = present & (present - 1);

    if (!others)
        return 0;
    return request_refuse(request, WIRE_BAD_REQUEST, "\"%s\" and \"%s\" cannot go together",
                          rules[first_field(present)].name, rules[first_field(others)].name);
}

int request_needs(struct request *request, uint64_t fields, enum field needed)
{
    if (!(request->present & fields) || request->present >> needed & 1)
        return 0;
    return request_refuse(request, WIRE_BAD_REQUEST, "\"%s\" needs \"%s\"",
                          rules[first_field(request->present & fields)].name, rules[needed].name);
}

static NOINLINE int decode_text(struct request *request, enum field field)
{
    const struct rule *rule = &rules[field];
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

    if (raw->type != JSON_STRING || raw->escaped || size == 0 || size > (size_t)rules[field].max)
        return decode_text(request, field);
    request->values[field].text = (struct span){ raw->text.data + 1, size };
    return 0;
}

static int convert_integer(struct request *request, enum field field)
{
    const struct rule *rule = &rules[field];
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
    const struct rule *rule = &rules[field];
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
    switch (rules[field].kind) {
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
    head->converted |= fields & request->present;
    return 0;
}

static COLD int find_escaped_field(const struct request *request, struct json_value name)
{
    char scratch[WORD_MAX];
    struct span text;

    if (json_to_text(&name, scratch, sizeof(scratch), &text) < 0)
        return -1;
    return names_find(&request->names, text);
}

/* Returns the field that @name stands for, or -1. */
static int find_field(const struct request *request, struct json_value name)
{
    if (name.escaped)
        return find_escaped_field(request, name);
    return names_find(&request->names, (struct span){ name.text.data + 1, name.text.size - 2 });
}

/* How many of their first bytes @line and the kept head have in common, or a few less. */
static size_t common_size(const struct request_head *head, struct span line)
{
    const size_t max = MIN(line.size, sizeof(head->text)) & ~(sizeof(uint64_t) - 1);
    size_t size = 0;

    for (uint64_t a, b; size < max; size += sizeof(a)) {
        memcpy(&a, head->text + size, sizeof(a));
        memcpy(&b, line.data + size, sizeof(b));
        if (a != b)
            return size + (size_t)__builtin_ctzll(le64toh(a ^ b)) / 8;
    }
    return size;
}

/* Takes the members that the line shares with the last, and returns the last of them. The byte
 * after a value counts too, as a number could go on. */
static const struct request_member *reuse_head(struct request *request, struct json_reader *reader)
{
    struct request_head *head = &request->head;
    const size_t common = common_size(head, span_between(reader->begin, reader->end));

    while (head->count && head->members[head->count].end >= common)
        head->count--;
    const struct request_member *last = &head->members[head->count];
    if (head->count)
        json_resume(reader, last->end);
    head->converted &= last->fields;
    return last;
}

/* Adds the member that @reader has just read, if it can, and points its value at the copy. */
static bool extend_head(struct request *request, const struct json_reader *reader, enum field field)
{
    struct request_head *head = &request->head;
    struct json_value *value = &request->raw[field];

    if (json_offset(reader) >= sizeof(head->text) || reader->at == reader->end || value->escaped ||
        field == FIELD_ID)
        return false;
    head->members[++head->count] = (struct request_member){ .fields = request->present,
                                                            .field = (uint8_t)field,
                                                            .end = (uint8_t)json_offset(reader) };
    value->text.data = head->text + (value->text.data - reader->begin);
    return true;
}

/* Reads the name that follows the field *@field, and gives its field, or FIELDS for a stray.
 * Returns as json_read_member() does. */
static int read_name(struct request *request, struct json_reader *reader, enum field *field)
{
    uint8_t *guess = &request->followers[*field];
    struct json_value name;

    *field = *guess;
    if (reader->started && !(request->present >> *field & 1) &&
        json_take_lead(reader, rules[*field].lead))
        return 1;

    int r = json_read_name(reader, &name);
    if (r <= 0)
        return r;
    const int found = find_field(request, name);
    if (found >= 0 && !(request->present >> found & 1)) {
        *field = *guess = (uint8_t)found;
        return 1;
    }
    if (!request->stray.text.data)
        request->stray = name;
    *field = FIELDS;
    return 1;
}

/* Returns 0 at the end of the object, or an error as json_read_member() does. */
static int collect(struct request *request, struct json_reader *reader)
{
    struct request_head *head = &request->head;
    const struct request_member *reused = reuse_head(request, reader);
    enum field field = reused->field;
    bool in_head = true;
    int r;

    request->id = request->stray.text = (struct span){ 0 };
    request->scratch_used = 0;
    request->present = reused->fields;
    while ((r = read_name(request, reader, &field)) > 0 &&
           (r = json_read_value(reader, &request->raw[field])) > 0) {
        if (field != FIELDS)
            request->present |= UINT64_C(1) << field;
        in_head = in_head && field != FIELDS && extend_head(request, reader, field);
    }
    if (&head->members[head->count] != reused)
        memcpy(head->text, reader->begin, head->members[head->count].end + 1U);
    request->given = request->present;
    return r;
}

void request_scan_id(struct request *request, struct span start)
{
    struct json_reader reader = json_reader(start, JSON_DEPTH_REQUEST);
    const struct span *id = &request->raw[FIELD_ID].text;

    collect(request, &reader);
    /* A number that reaches the end may have been cut. */
    if (request->present & F(ID) && id->data + id->size < reader.end)
        convert(request, FIELD_ID);
}

FLATTEN int request_scan(struct request *request, struct span line)
{
    struct json_reader reader = json_reader(line, JSON_DEPTH_REQUEST);

    int r = collect(request, &reader);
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
    int field = find_field(request, request->stray);

    if (field >= 0)
        return refuse_field(request, (enum field)field, "is repeated");
    for (; allowed; allowed &= allowed - 1)
        suggest_consider(&suggestion, rules[first_field(allowed)].name);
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
                                  rules[first_field(alien)].name,
                                  SPAN_ARGS(request->values[FIELD_OP].text));
    request->present &= allowed;
    request->given &= allowed;

    if (check_selectors(request, request->present & shape->selectors) < 0 ||
        convert_all(request, request->present & ~(COMMON_FIELDS | VERBATIM_FIELDS)) < 0)
        return -EINVAL;
    uint64_t missing = shape->required & ~request->present;
    return missing ? refuse_field(request, first_field(missing), "is missing") : 0;
}
