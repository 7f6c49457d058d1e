#include "schema/settings.h"

#include <assert.h>

#include "base/macros.h"

#define ROW(member, name_, kind_, ...) { .name = name_, .kind = kind_, __VA_ARGS__ },

static const struct field term_rows[] = { TERM_ROWS(ROW) };
static const struct field looper_rows[] = { LOOPER_ROWS(ROW) };
static const struct field group_rows[] = { GROUP_ROWS(ROW) };

static_assert(TERMS <= FIELD_SET_MAX && ARRAY_LEN(looper_rows) <= FIELD_SET_MAX &&
                  ARRAY_LEN(group_rows) <= FIELD_SET_MAX,
              "a set of rows is one uint64_t");

const struct field_set term_fields = { term_rows, ARRAY_LEN(term_rows) };
const struct field_set looper_fields = { looper_rows, ARRAY_LEN(looper_rows) };
const struct field_set group_fields = { group_rows, ARRAY_LEN(group_rows) };

static void set_initial(const struct field_set *set, int64_t *by_row)
{
    for (unsigned row = 0; row < set->count; row++)
        by_row[row] = set->rows[row].initial;
}

struct looper_settings looper_settings_initial(void)
{
    struct looper_settings settings = { .pinned = 0 };

    set_initial(&looper_fields, settings.by_row);
    return settings;
}

struct group_settings group_settings_initial(void)
{
    struct group_settings settings;

    set_initial(&group_fields, settings.by_row);
    return settings;
}

void terms_set(struct terms *terms, enum term term, int64_t number)
{
    terms->of[term].number = number;
    terms->given &= ~TERM_BIT(term);
    terms->given |= number != term_rows[term].initial ? TERM_BIT(term) : 0;
}

void terms_set_text(struct terms *terms, enum term term, struct span text)
{
    terms->of[term].text = text;
    terms->given &= ~TERM_BIT(term);
    terms->given |= text.size ? TERM_BIT(term) : 0;
}
