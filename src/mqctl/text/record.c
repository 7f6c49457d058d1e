#include "mqctl/text/record.h"

static const char *keep_text(struct record *record, const struct json_value *string)
{
    char *room = record->texts + record->texts_size;
    struct span text;

    if (string->text.size >= sizeof(record->texts) - record->texts_size ||
        json_to_text(string, room, string->text.size, &text) < 0)
        return "(unreadable)";
    memmove(room, text.data, text.size);
    room[text.size] = '\0';
    record->texts_size += text.size + 1;
    return room;
}

bool record_parse(struct record *record, struct span json)
{
    struct json_reader reader = json_reader(json, JSON_DEPTH_MAX);
    struct json_value name, value;
    int r;

    record->json = json;
    record->count = record->texts_size = 0;
    while ((r = json_read_member(&reader, &name, &value)) > 0) {
        if (record->count == RECORD_FIELDS_MAX)
            continue;
        struct record_field *field = &record->fields[record->count++];
        *field = (struct record_field){ { name.text.data + 1, name.text.size - 2 }, value, "" };
        if (value.type == JSON_STRING && !span_equal(field->name, SPAN("body")) &&
            !span_equal(field->name, SPAN("result")))
            field->text = keep_text(record, &value);
    }
    return r == 0;
}

static const struct record_field *find(const struct record *record, const char *name)
{
    struct span wanted = span_of(name);

    for (size_t i = 0; i < record->count; i++)
        if (span_equal(record->fields[i].name, wanted))
            return &record->fields[i];
    return NULL;
}

const struct json_value *record_value(const struct record *record, const char *name)
{
    const struct record_field *field = find(record, name);
    return field ? &field->value : NULL;
}

const char *record_text(const struct record *record, const char *name)
{
    const struct record_field *field = find(record, name);
    return field ? field->text : "";
}

int64_t record_int(const struct record *record, const char *name)
{
    const struct json_value *value = record_value(record, name);
    int64_t number = 0;

    if (value && value->type == JSON_NUMBER)
        json_to_scaled(value, 0, &number);
    return number;
}

bool record_flag(const struct record *record, const char *name)
{
    const struct json_value *value = record_value(record, name);
    return value && value->type == JSON_TRUE;
}

bool record_has(const struct record *record, const char *name)
{
    const struct json_value *value = record_value(record, name);
    return value && value->type != JSON_NULL;
}

bool record_is(const struct record *record, const char *name, const char *text)
{
    return strcmp(record_text(record, name), text) == 0;
}

struct json_reader record_list(const struct record *record, const char *name)
{
    const struct json_value *value = record_value(record, name);
    return json_reader(value ? value->text : SPAN("[]"), JSON_DEPTH_MAX);
}

struct record *record_next(struct record *item, struct json_reader list)
{
    struct json_value value;
    const bool found = json_read_element(&list, &value) > 0 && record_parse(item, value.text);

    item->rest = list;
    return found ? item : NULL;
}
