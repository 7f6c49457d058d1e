#include "client/incoming.h"

#include "client/reuse.h"
#include "proto/encode.h"

/* How the daemon starts the two lines that come by the million. */
#define GOOD_REPLY_START SPAN("{\"ok\":true")
#define MESSAGE_START SPAN("{\"event\":\"message\"")
#define BODY_START SPAN(",\"body\":")

enum area {
    AREA_JSON = 1,
    AREA_TEXT,
};

void incoming_deinit(struct mqd_event *event)
{
    buffer_deinit(&event->text);
}

static int seal(struct mqd_event *event)
{
    size_t size = buffer_size(&event->text);
    char *end = buffer_reserve(&event->text, AREA_TEXT * (size + 1) + 1);
    if (!end)
        return -ENOMEM;
    *end = '\0';
    event->reader = json_reader(buffer_span(&event->text), JSON_DEPTH_MAX);
    event->count = 0;
    event->scanned = false;
    return 0;
}

static enum mqd_kind kind_of(struct span quoted)
{
    static const struct {
        char name[16];
        enum mqd_kind kind;
    } kinds[] = {
        { "\"message\"", MQD_MESSAGE },     { "\"done\"", MQD_DONE },
        { "\"trace\"", MQD_TRACE },         { "\"gap\"", MQD_GAP },
        { "\"idle\"", MQD_IDLE },           { "\"reached\"", MQD_REACHED },
        { "\"lifted\"", MQD_LIFTED },       { "\"paused\"", MQD_PAUSED },
        { "\"quit\"", MQD_QUIT },           { "\"shutdown\"", MQD_SHUTDOWN },
        { "\"ungrouped\"", MQD_UNGROUPED }, { "\"interrupt\"", MQD_INTERRUPT },
    };

    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if (span_equal(quoted, span_of(kinds[i].name)))
            return kinds[i].kind;
    return MQD_UNKNOWN;
}

static void clear(struct mqd_event *event)
{
    event->facts = (struct incoming_facts){ 0 };
    reuse_buffer(&event->text);
}

int incoming_load(struct mqd_event *event, struct span object)
{
    clear(event);
    buffer_append(&event->text, object);
    return seal(event);
}

static NOINLINE int classify_any(struct mqd_event *event, struct span line)
{
    struct json_reader reader = json_reader(line, JSON_DEPTH_MAX);
    if (json_read(&reader, &(struct json_value){ 0 }) < 0)
        return -EBADMSG;
    struct span name = incoming_find(event, SPAN("event")).text;
    event->facts.kind = name.data ? kind_of(name) : MQD_REPLY;
    return name.data || incoming_has(event, SPAN("ok")) ? 0 : -EBADMSG;
}

int incoming_parse(struct mqd_event *event, struct span line)
{
    int r = incoming_load(event, line);
    if (r < 0)
        return r;

    if (span_starts_with(line, MESSAGE_START))
        event->facts.kind = MQD_MESSAGE;
    else if (span_starts_with(line, GOOD_REPLY_START))
        event->facts.kind = MQD_REPLY;
    else
        return classify_any(event, line);
    return 0;
}

struct buffer *incoming_begin(struct mqd_event *event)
{
    clear(event);
    encode_begin(&event->text);
    return &event->text;
}

int incoming_end(struct mqd_event *event, enum mqd_kind kind)
{
    event->facts.kind = kind;
    encode_close(&event->text, '}');
    return seal(event);
}

static bool read_member(struct json_reader *reader, struct incoming_member *member)
{
    struct json_value name;

    if (json_read_member(reader, &name, &member->value) <= 0)
        return false;
    member->name = (struct span){ name.text.data + 1, name.text.size - 2 };
    return true;
}

/* Scans on until it has found @name, and remembers as many members as there is room for. */
static NOINLINE struct json_value scan_for(struct mqd_event *event, struct span name)
{
    while (!event->scanned && event->count < ARRAY_LEN(event->members)) {
        struct incoming_member *member = &event->members[event->count];
        event->scanned = !read_member(&event->reader, member);
        event->count += !event->scanned;
        if (!event->scanned && span_equal(member->name, name))
            return member->value;
    }

    struct json_reader reader = event->reader;
    for (struct incoming_member member; !event->scanned && read_member(&reader, &member);)
        if (span_equal(member.name, name))
            return member.value;
    return (struct json_value){ 0 };
}

NOINLINE struct json_value incoming_find(const struct mqd_event *event, struct span name)
{
    for (size_t i = 0; i < event->count; i++)
        if (span_equal(event->members[i].name, name))
            return event->members[i].value;
    /* An event is const only to the caller, who cannot tell how much of it has been scanned. */
    return scan_for((struct mqd_event *)event, name);
}

/* memmem() builds a table on each call, which costs more than looking for the rarest letter. */
static const char *find_body_start(struct span line)
{
    const size_t before = SPAN(",\"bod").size;
    const char *end = span_end(line);

    for (const char *y = line.data + before; (y = memchr(y, 'y', (size_t)(end - y))); y++)
        if (span_starts_with(span_between(y - before, end), BODY_START))
            return y - before;
    return NULL;
}

/* A message's body is last, so it can be had without scanning. No string can hold BODY_START, as
 * its quotes would be escaped; only a nested object can. Returns an absent span if in doubt. */
static struct span find_body(const struct mqd_event *event)
{
    struct span line = buffer_span(&event->text);
    if (event->facts.kind != MQD_MESSAGE || line.data[line.size - 1] != '}')
        return (struct span){ 0 };

    const char *at = find_body_start(line);
    if (!at || memchr(line.data + 1, '{', (size_t)(at - line.data)))
        return (struct span){ 0 };
    return span_between(at + BODY_START.size, span_end(line) - 1);
}

enum mqd_kind mqd_event_kind(const struct mqd_event *event)
{
    return event->facts.kind;
}

int64_t mqd_event_request(const struct mqd_event *event)
{
    return event->facts.request;
}

static const char *give(struct span text, size_t *size)
{
    if (size)
        *size = text.size;
    return text.data;
}

const char *mqd_event_line(const struct mqd_event *event, size_t *size)
{
    return give(buffer_span(&event->text), size);
}

static char *place_of(const struct mqd_event *event, struct span value, enum area area)
{
    size_t offset = (size_t)(value.data - event->text.data);
    return event->text.data + area * (buffer_size(&event->text) + 1) + offset;
}

FLATTEN const char *mqd_get_json(const struct mqd_event *event, const char *name, size_t *size)
{
    struct span key = span_of(name);
    struct span json = span_equal(key, SPAN("body")) ? find_body(event) : (struct span){ 0 };

    if (!json.data)
        json = incoming_find(event, key).text;
    if (!json.data)
        return give(json, size);
    char *copy = place_of(event, json, AREA_JSON);
    *span_copy(copy, json) = '\0';
    return give((struct span){ copy, json.size }, size);
}

NOINLINE const char *mqd_get_text(const struct mqd_event *event, const char *name, size_t *size)
{
    struct json_value value = incoming_find(event, span_of(name));
    if (value.type != JSON_STRING)
        return give((struct span){ 0 }, size);

    char *copy = place_of(event, value.text, AREA_TEXT);
    struct span text;
    if (json_to_text(&value, copy, value.text.size, &text) < 0)
        return give((struct span){ 0 }, size);
    if (text.data != copy)
        span_copy(copy, text);
    copy[text.size] = '\0';
    return give((struct span){ copy, text.size }, size);
}

NOINLINE int64_t mqd_get_int(const struct mqd_event *event, const char *name)
{
    struct json_value value = incoming_find(event, span_of(name));
    int64_t number = 0;

    if (value.type == JSON_NUMBER)
        json_to_scaled(&value, 0, &number);
    return number;
}

int64_t incoming_sub(const struct mqd_event *event)
{
    const struct span start = SPAN("{\"event\":\"message\",\"sub\":");
    int64_t sub = 0;

    if (span_starts_with(buffer_span(&event->text), start)) {
        const char *at = event->text.data + start.size;
        for (; *at >= '0' && *at <= '9' && sub < INT64_MAX / 100; at++)
            sub = sub * 10 + (*at - '0');
        if (*at == ',')
            return sub;
    }
    return mqd_get_int(event, "sub");
}

bool incoming_is_ok(const struct mqd_event *event)
{
    return span_starts_with(buffer_span(&event->text), GOOD_REPLY_START) ||
           incoming_find(event, SPAN("ok")).type == JSON_TRUE;
}

bool mqd_get_bool(const struct mqd_event *event, const char *name)
{
    struct span key = span_of(name);
    return span_equal(key, SPAN("ok")) ? incoming_is_ok(event)
                                       : incoming_find(event, key).type == JSON_TRUE;
}
