/* A request line as typed fields. It knows every field and its range, but of the ops only the names
 * that the caller gives it. Nothing is allocated. */
#pragma once
#include "base/macros.h"
#include "proto/field.h"
#include "proto/json.h"
#include "proto/names.h"

#define REQUEST_DETAIL_MAX 1280
#define REQUEST_HEAD_SIZE 96

/* The codes of the protocol's errors. */
enum wire_error {
    WIRE_BAD_JSON = 1,
    WIRE_BAD_REQUEST,
    WIRE_UNKNOWN_OP,
    WIRE_BAD_ADDRESS,
    WIRE_BAD_FD,
    WIRE_TOO_LARGE,
    WIRE_NOT_FOUND,
    WIRE_FULL,
    WIRE_QUITTING,
    WIRE_DENIED,
    WIRE_STALE,
    WIRE_NO_STORE,
    WIRE_STORE_FAILED,
    WIRE_BAD_CONFIG,
};

/* What an op takes, beside `op`, `id` and `quiet`. */
struct request_shape {
    uint64_t required, optional;
    uint64_t selectors; /* those of the optional fields that may not be null or empty */
};

/* Lines that follow each other mostly start alike: the same op, address and options. So the start
 * of the last one is kept, and the members in it that the next line repeats keep their values. */
struct request_head {
    char text[REQUEST_HEAD_SIZE];
    size_t count;
    struct request_member {
        uint64_t fields; /* its own, and those before it */
        uint8_t field;
        uint8_t end;       /* of its value */
    } members[FIELDS + 1]; /* from 1 to `count`; the first stands for none */
    uint64_t converted;    /* its fields whose `values` stand */
};

/* Set up once, and used for line after line. Its spans point into the line, or into itself. */
struct request {
    struct names ops; /* filled in by the caller, after request_init() */
    int op;           /* the index of its own there, or -1 */
    uint64_t present; /* once checked, a null or false field is not */
    uint64_t given;   /* the same, but false counts */
    struct span id;   /* as sent, if it is valid; else absent */
    union {
        int64_t number;   /* durations and times in nanoseconds */
        struct span text; /* decoded, or the JSON itself for `events` */
    } values[FIELDS];

    /* Why the request was refused. */
    enum wire_error error;
    char detail[REQUEST_DETAIL_MAX];

    struct json_value raw[FIELDS + 1]; /* the last takes the values of strays */
    struct json_value stray;           /* the first name that is unknown or repeated */
    struct names names;
    struct request_head head;
    uint8_t followers[FIELDS + 1]; /* the field that last came after each: the one to try first */
    size_t scratch_used;
    char scratch[8192];
};

void request_init(struct request *request);

/* These return 0, or -EINVAL with `error` and `detail` set. */

/* Validates @line as a JSON object, and finds its `id`, `op` and `quiet`. */
int request_scan(struct request *request, struct span line);
/* Checks and converts the other fields. */
int request_check(struct request *request, const struct request_shape *shape);
/* Always fails. */
int request_refuse(struct request *request, enum wire_error error, const char *format, ...)
    PRINTF(3, 4);
/* Fails if more than one of @fields is present. */
int request_exclusive(struct request *request, uint64_t fields);
/* Fails if one of @fields is present without @needed. */
int request_needs(struct request *request, uint64_t fields, enum field needed);

/* Finds the `id`, if it can, in the start of a line that is too long to take. */
void request_scan_id(struct request *request, struct span start);
const char *wire_error_name(enum wire_error error);

static inline int64_t request_number(const struct request *request, enum field field,
                                     int64_t otherwise)
{
    return request->present >> field & 1 ? request->values[field].number : otherwise;
}

static inline struct span request_text(const struct request *request, enum field field)
{
    if (!(request->present >> field & 1))
        return (struct span){ 0 };
    return VERBATIM_FIELDS >> field & 1 ? request->raw[field].text : request->values[field].text;
}

static inline bool request_flag(const struct request *request, enum field field, bool otherwise)
{
    return request->given >> field & 1 ? request->present >> field & 1 : otherwise;
}
