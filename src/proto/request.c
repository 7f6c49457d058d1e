#include "proto/request.h"

#include <errno.h>

#include "base/suggest.h"
#include "schema/settings.h"

#define COMMON_FIELDS (F(OP) | F(ID) | F(QUIET))

static struct request_company resolve(const struct request *request,
                                      const struct request_table *table, const char *list)
{
    struct request_company company = { 0 };

    for (struct span rest = span_of(list); rest.data;) {
        const struct span name = span_split(&rest, ' ');
        const int id = names_find(&request->names, name), row = names_find(&table->names, name);
        assert(id >= 0 || row >= 0);
        *(id >= 0 ? &company.fields : &company.rows) |= UINT64_C(1) << (id >= 0 ? id : row);
    }
    return company;
}

static void table_init(const struct request *request, struct request_table *table,
                       const struct field_set *set)
{
    table->set = set;
    for (unsigned row = 0; row < set->count; row++)
        if (!set->rows[row].internal)
            names_add(&table->names, row, set->rows[row].name);
    for (unsigned row = 0; row < set->count; row++) {
        table->needs[row] = resolve(request, table, set->rows[row].needs);
        table->excludes[row] = resolve(request, table, set->rows[row].excludes);
    }
}

static const struct request_table *table_of(const struct request *request,
                                            const struct field_set *set)
{
    const struct request_table *table = request->tables;

    while (table->set != set)
        table++;
    return table;
}

void request_init(struct request *request)
{
    const char *names[FIELDS];

    *request = (struct request){ 0 };
    for (size_t field = 0; field < FIELDS; field++) {
        names[field] = request_fields[field].name;
        names_add(&request->names, field, names[field]);
    }
    json_keys_init(&request->keys, names, FIELDS);
    table_init(request, &request->tables[0], &term_fields);
    table_init(request, &request->tables[1], &looper_fields);
    table_init(request, &request->tables[2], &group_fields);
}

static const struct field *first_field(uint64_t fields)
{
    return &request_fields[rows_take(&fields)];
}

static COLD int refuse_pair(struct request *request, struct span first, struct span second)
{
    return wire_refuse(&request->error, WIRE_BAD_REQUEST,
                       "\"%.*s\" and \"%.*s\" cannot go together", SPAN_ARGS(first),
                       SPAN_ARGS(second));
}

static COLD int refuse_alone(struct request *request, const char *name, struct span needed)
{
    return wire_refuse(&request->error, WIRE_BAD_REQUEST, "\"%s\" needs \"%.*s\"", name,
                       SPAN_ARGS(needed));
}

int request_exclusive(struct request *request, uint64_t fields)
{
    const uint64_t present = request->present & fields, others = present & (present - 1);

    return others ? refuse_pair(request, span_of(first_field(present)->name),
                                span_of(first_field(others)->name))
                  : 0;
}

int request_needs(struct request *request, uint64_t fields, enum field_id needed)
{
    if (!(request->present & fields) || request->present >> needed & 1)
        return 0;
    return refuse_alone(request, first_field(request->present & fields)->name,
                        span_of(request_fields[needed].name));
}

bool request_settings(const struct request *request, int64_t *by_row)
{
    bool changed = false;

    for (uint64_t rest = request->rows_given; rest;) {
        const unsigned row = rows_take(&rest);
        changed |= by_row[row] != request->rows[row].number;
        by_row[row] = request->rows[row].number;
    }
    return changed;
}

/* A name that cannot be decoded is no field's, so it becomes an empty one. */
static struct span name_of(const struct json_value *name, char scratch[static WORD_MAX])
{
    struct span text = { name->text.data + 1, name->text.size - 2 };

    return !name->escaped || json_to_text(name, scratch, WORD_MAX, &text) == 0 ? text : SPAN("");
}

/* Takes one member, whatever its name and however it is spaced. Returns as json_read_member(). */
static NOINLINE FLATTEN int collect_any(struct request *request, struct json_reader *reader)
{
    char scratch[WORD_MAX];
    struct json_value name, ignored;

    int r = json_read_name(reader, &name);
    if (r <= 0)
        return r;
    const int field = names_find(&request->names, name_of(&name, scratch));
    const bool is_new = field >= 0 && !(request->present >> field & 1);
    struct json_value *value = is_new ? &request->raw[field] : &ignored;

    if (!is_new && request->other_count < ARRAY_LEN(request->others)) {
        request->others[request->other_count].name = name;
        value = &request->others[request->other_count++].value;
    }
    r = json_read_value(reader, value);
    if (r > 0 && is_new)
        request->present |= UINT64_C(1) << field;
    return r;
}

/* Sets `present`, `raw` and `others`, as far as the line is valid. Returns 0, or an error as
 * json_read_member() does. */
static int collect(struct request *request, struct json_reader *reader)
{
    int r;

    request->id = (struct span){ 0 };
    request->present = request->rows_given = 0;
    request->other_count = request->scratch.used = 0;
    do
        r = json_read_expected(reader, &request->keys, request->raw, &request->present);
    while (r > 0 && (r = collect_any(request, reader)) > 0);
    request->given = request->present;
    return r;
}

static int convert(struct request *request, unsigned id)
{
    const struct field *field = &request_fields[id];
    const struct json_value *raw = &request->raw[id];

    if ((raw->type == JSON_NULL || raw->type == JSON_FALSE) && field->kind != KIND_JSON) {
        request->present &= ~(UINT64_C(1) << id);
        if (raw->type == JSON_NULL) {
            request->given &= ~(UINT64_C(1) << id);
            return 0;
        }
    }
    return convert_value(field, raw, &request->values[id], &request->scratch, &request->error);
}

static int convert_id(struct request *request)
{
    int r = request->present & F(ID) ? convert(request, FIELD_ID) : 0;

    if (r == 0)
        request->id = request_text(request, FIELD_ID);
    return r;
}

void request_scan_id(struct request *request, struct span start)
{
    struct json_reader reader = json_reader(start, JSON_DEPTH_REQUEST);

    collect(request, &reader);
    /* A number that reaches the end may have been cut. */
    if (request->present & F(ID) && span_end(request->raw[FIELD_ID].text) < reader.end)
        convert_id(request);
}

FLATTEN int request_scan(struct request *request, struct span line)
{
    struct json_reader reader = json_reader(line, JSON_DEPTH_REQUEST);
    struct wire_error *error = &request->error;

    int r = collect(request, &reader);
    if (r == -EPROTOTYPE)
        return wire_refuse(error, WIRE_BAD_REQUEST, "a request must be a JSON object");
    if (r == -EBADMSG)
        return wire_refuse(error, WIRE_BAD_JSON, "%s at byte %zu", reader.cause,
                           json_offset(&reader));
    if (convert_id(request) < 0)
        return -EINVAL;
    if (r < 0)
        return wire_refuse(error, WIRE_TOO_LARGE, "more than %d levels of nesting at byte %zu",
                           JSON_DEPTH_REQUEST, json_offset(&reader));
    if ((request->present & F(OP) && convert(request, FIELD_OP) < 0) ||
        (request->present & F(QUIET) && convert(request, FIELD_QUIET) < 0))
        return -EINVAL;
    if (!(request->present & F(OP)))
        return convert_refuse(error, &request_fields[FIELD_OP], "is missing");
    request->op = names_find(&request->ops, request->values[FIELD_OP].text);
    return 0;
}

static bool is_known(const struct request *request, struct span name)
{
    for (size_t i = 0; i < ARRAY_LEN(request->tables); i++)
        if (names_find(&request->tables[i].names, name) >= 0)
            return true;
    return names_find(&request->names, name) >= 0;
}

static COLD int refuse_unknown(struct request *request, const struct request_shape *shape,
                               struct span quoted)
{
    struct suggestion suggestion = { .word = { quoted.data + 1, quoted.size - 2 } };

    for (uint64_t rest = COMMON_FIELDS | shape->required | shape->optional; rest;)
        suggest_consider(&suggestion, request_fields[rows_take(&rest)].name);
    for (unsigned row = 0; shape->set && row < shape->set->count; row++)
        if (!shape->set->rows[row].internal)
            suggest_consider(&suggestion, shape->set->rows[row].name);
    quoted.size = MIN(quoted.size, WORD_MAX);
    if (!suggestion.best)
        return wire_refuse(&request->error, WIRE_BAD_REQUEST, "unknown field %.*s",
                           SPAN_ARGS(quoted));
    return wire_refuse(&request->error, WIRE_BAD_REQUEST,
                       "unknown field %.*s; did you mean \"%s\"?", SPAN_ARGS(quoted),
                       suggestion.best);
}

/* Takes a member that is none of the shape's own fields. A null one may be any op's. */
static int take_row(struct request *request, const struct request_shape *shape, struct span name,
                    const struct json_value *raw)
{
    const int row = shape->set ? names_find(&table_of(request, shape->set)->names, name) : -1;

    if (raw->type == JSON_NULL)
        return 0;
    if (row < 0)
        return wire_refuse(&request->error, WIRE_BAD_REQUEST, "\"%.*s\" is not a field of %.*s",
                           SPAN_ARGS(name), SPAN_ARGS(request->values[FIELD_OP].text));
    request->rows_given |= UINT64_C(1) << row;
    return convert_value(&shape->set->rows[row], raw, &request->rows[row], &request->scratch,
                         &request->error);
}

static bool is_repeated(const struct request *request, size_t index, struct span name)
{
    char scratch[WORD_MAX];

    while (index--)
        if (span_equal(name, name_of(&request->others[index].name, scratch)))
            return true;
    return names_find(&request->names, name) >= 0;
}

static NOINLINE int take_rows(struct request *request, const struct request_shape *shape,
                              uint64_t aliens)
{
    char scratch[WORD_MAX];

    for (size_t i = 0; i < request->other_count; i++) {
        const struct request_other *other = &request->others[i];
        const struct span name = name_of(&other->name, scratch);
        if (!is_known(request, name))
            return refuse_unknown(request, shape, other->name.text);
        if (is_repeated(request, i, name))
            return wire_refuse(&request->error, WIRE_BAD_REQUEST, "\"%.*s\" is repeated",
                               SPAN_ARGS(name));
        if (take_row(request, shape, name, &other->value) < 0)
            return -EINVAL;
    }
    while (aliens) {
        const unsigned id = rows_take(&aliens);
        if (take_row(request, shape, span_of(request_fields[id].name), &request->raw[id]) < 0)
            return -EINVAL;
    }
    return 0;
}

static const char *first_name(const struct field_set *set, struct request_company company)
{
    return (company.fields ? first_field(company.fields) : &set->rows[rows_take(&company.rows)])
        ->name;
}

static NOINLINE int check_company(struct request *request, const struct field_set *set)
{
    const struct request_table *table = table_of(request, set);
    uint64_t rows = 0; /* those that are given and not false */

    for (uint64_t rest = request->rows_given; rest;) {
        const unsigned row = rows_take(&rest);
        if (set->rows[row].kind != KIND_FLAG || request->rows[row].number)
            rows |= UINT64_C(1) << row;
    }
    for (uint64_t rest = rows; rest;) {
        const unsigned row = rows_take(&rest);
        const struct request_company lacking = { table->needs[row].fields & ~request->present,
                                                 table->needs[row].rows & ~rows },
                                     clashing = { table->excludes[row].fields & request->present,
                                                  table->excludes[row].rows & rows };
        if (lacking.fields || lacking.rows)
            return refuse_alone(request, set->rows[row].name, span_of(first_name(set, lacking)));
        if (clashing.fields || clashing.rows)
            return refuse_pair(request, span_of(set->rows[row].name),
                               span_of(first_name(set, clashing)));
    }
    return 0;
}

static int check_selectors(struct request *request, uint64_t fields)
{
    while (fields) {
        const unsigned id = rows_take(&fields);
        if (request->raw[id].type == JSON_NULL || span_equal(request->raw[id].text, SPAN("\"\"")))
            return convert_refuse(&request->error, &request_fields[id],
                                  "selects, so it must not be null or empty");
    }
    return 0;
}

FLATTEN int request_check(struct request *request, const struct request_shape *shape)
{
    const uint64_t allowed = COMMON_FIELDS | shape->required | shape->optional;
    const uint64_t aliens = request->present & ~allowed;

    if ((aliens || request->other_count) && take_rows(request, shape, aliens) < 0)
        return -EINVAL;
    request->present &= allowed;
    request->given &= allowed;

    if (check_selectors(request, request->present & shape->selectors) < 0)
        return -EINVAL;
    for (uint64_t rest = request->present & ~COMMON_FIELDS; rest;)
        if (convert(request, rows_take(&rest)) < 0)
            return -EINVAL;
    const uint64_t missing = shape->required & ~request->present;
    if (missing)
        return convert_refuse(&request->error, first_field(missing), "is missing");
    return request->rows_given ? check_company(request, shape->set) : 0;
}
