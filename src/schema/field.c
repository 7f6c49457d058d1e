#include "schema/field.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/duration.h"

#define NUMBER_SIZE 64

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

const char *rate_parse(struct span text, int64_t *rate, int64_t *per_ns)
{
    static const char problem[] = "expected a number of jobs and a time, such as 10/1s or 100/m";
    char copy[NUMBER_SIZE], *end;

    snprintf(copy, sizeof(copy), "%.*s", SPAN_ARGS(text));
    *rate = strtoll(copy, &end, 10);
    end += strspn(end, " ");
    if (strlen(copy) != text.size || !isdigit((unsigned char)copy[0]) || (*end && *end != '/'))
        return problem;
    if (!*end)
        return NULL;
    end += strspn(end + 1, " ");
    *end = isalpha((unsigned char)end[1]) ? '1' : '0';
    return !end[1] || duration_parse(span_of(end), 0, per_ns) || *per_ns == 0 ? problem : NULL;
}

const char *share_parse(struct span text, int64_t *share)
{
    char copy[NUMBER_SIZE], *end;

    snprintf(copy, sizeof(copy), "%.*s", SPAN_ARGS(text));
    const double number = strtod(copy, &end);
    if (!text.size || (size_t)(end - copy) != text.size || !(number >= 0 && number <= 1))
        return "expected a number from 0 to 1, such as 0.2";
    *share = (int64_t)(number * SHARE_WHOLE + 0.5); /* NOLINT(bugprone-incorrect-roundings) */
    return NULL;
}
