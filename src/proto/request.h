/* A request line as typed fields. It knows every field and its range, but of the ops only the names
 * that the caller gives it. Nothing is allocated. */
#pragma once
#include "proto/convert.h"
#include "proto/field.h"
#include "proto/names.h"

/* What an op takes, beside `op`, `id` and `quiet`. */
struct request_shape {
    uint64_t required, optional;
    uint64_t selectors;          /* those of the optional fields that may not be null or empty */
    const struct field_set *set; /* the table whose rows it takes too, or NULL */
};

/* One of the tables of schema/table.h, with its names resolved. */
struct request_table {
    const struct field_set *set;
    struct names names; /* of the rows that a request may give */
    struct request_company {
        uint64_t fields, rows;
    } needs[FIELD_SET_MAX], excludes[FIELD_SET_MAX];
};

/* Set up once, and used for line after line. Its spans point into the line, or into itself. */
struct request {
    struct names ops; /* filled in by the caller, after request_init() */
    int op;           /* the index of its own there, or -1 */
    uint64_t present; /* once checked, a null or false field is not */
    uint64_t given;   /* the same, but false counts */
    struct span id;   /* as sent, if it is valid; else absent */
    union value values[FIELDS];
    /* Those of the shape's set, by row. False counts as given. */
    uint64_t rows_given;
    union value rows[FIELD_SET_MAX];
    struct wire_error error;

    struct names names;
    struct json_keys keys;
    struct request_table tables[3];
    struct json_value raw[FIELDS];
    /* The members that are no field of field.h, or that repeat one. A line that has more of them
     * than fit has a wrong one among the first. */
    size_t other_count;
    struct request_other {
        struct json_value name, value;
    } others[FIELD_SET_MAX + 1];
    struct scratch scratch;
};

void request_init(struct request *request);

/* These return 0, or -EINVAL with `error` set. */

/* Validates @line as a JSON object, and finds its `id`, `op` and `quiet`. */
int request_scan(struct request *request, struct span line);
/* Checks and converts the other fields. */
int request_check(struct request *request, const struct request_shape *shape);
/* Fails if more than one of @fields is present. */
int request_exclusive(struct request *request, uint64_t fields);
/* Fails if one of @fields is present without @needed. */
int request_needs(struct request *request, uint64_t fields, enum field_id needed);

/* Finds the `id`, if it can, in the start of a line that is too long to take. */
void request_scan_id(struct request *request, struct span start);
/* Overwrites those of a struct's settings that the request gives. Returns whether any differed. */
bool request_settings(const struct request *request, int64_t *by_row);

static inline int64_t request_number(const struct request *request, enum field_id field,
                                     int64_t otherwise)
{
    return request->present >> field & 1 ? request->values[field].number : otherwise;
}

static inline struct span request_text(const struct request *request, enum field_id field)
{
    return request->present >> field & 1 ? request->values[field].text : (struct span){ 0 };
}

static inline bool request_flag(const struct request *request, enum field_id field, bool otherwise)
{
    return request->given >> field & 1 ? request->present >> field & 1 : otherwise;
}
