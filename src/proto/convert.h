/* A scanned JSON value to the value of a field. */
#pragma once
#include "proto/error.h"
#include "proto/json.h"
#include "schema/field.h"

/* Room for the texts of one request that have to be decoded. */
struct scratch {
    size_t used;
    char bytes[12 * KIB];
};

/* @raw is not null. A text points into it or into @scratch; an id, a list or a JSON value is as
 * written. Returns 0, or -EINVAL with @error. */
int convert_value(const struct field *field, const struct json_value *raw, union value *value,
                  struct scratch *scratch, struct wire_error *error);
/* Fills @error with the name of @field and @complaint, and returns -EINVAL. */
int convert_refuse(struct wire_error *error, const struct field *field, const char *complaint);
