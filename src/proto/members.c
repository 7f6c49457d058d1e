#include "proto/members.h"

#include <endian.h>

static COLD int find_escaped_field(const struct request *request, struct json_value name)
{
    char scratch[WORD_MAX];
    struct span text;

    if (json_to_text(&name, scratch, sizeof(scratch), &text) < 0)
        return -1;
    return names_find(&request->names, text);
}

int members_find_field(const struct request *request, struct json_value name)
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
        json_take_lead(reader, field_rules[*field].lead))
        return 1;

    int r = json_read_name(reader, &name);
    if (r <= 0)
        return r;
    const int found = members_find_field(request, name);
    if (found >= 0 && !(request->present >> found & 1)) {
        *field = *guess = (uint8_t)found;
        return 1;
    }
    if (!request->stray.text.data)
        request->stray = name;
    *field = FIELDS;
    return 1;
}

int members_collect(struct request *request, struct json_reader *reader)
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
