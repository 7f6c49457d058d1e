#include "schema/field.h"

int field_named(const struct field_set *set, struct span name)
{
    for (unsigned row = 0; name.size && row < set->count; row++)
        if (set->rows[row].name[0] == name.data[0] && !set->rows[row].internal &&
            span_equal(span_of(set->rows[row].name), name))
            return (int)row;
    return -1;
}

int field_tagged(const struct field_set *set, uint64_t tag)
{
    for (unsigned row = 0; tag && row < set->count; row++)
        if (set->rows[row].tag == tag)
            return (int)row;
    return -1;
}

int field_choose(const struct field *field, struct span word)
{
    struct span rest = span_of(field->choices);

    for (int number = 0; rest.data; number++)
        if (span_equal(span_split(&rest, '|'), word))
            return word.size ? number : -1;
    return -1;
}

struct span field_choice(const struct field *field, int64_t number)
{
    struct span rest = span_of(field->choices);

    while (number-- > 0)
        span_split(&rest, '|');
    return span_split(&rest, '|');
}
