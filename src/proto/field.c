#include "proto/field.h"

#include <assert.h>

#define ROW(id, name_, ...) { .name = name_, .kind = __VA_ARGS__ },

const struct field request_fields[FIELDS] = { FIELD_ROWS(ROW) };

static_assert(FIELDS <= FIELD_SET_MAX, "a set of fields is one uint64_t");
