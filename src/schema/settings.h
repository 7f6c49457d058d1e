/* The plain values that table.h declares: a message's terms, and the settings of loopers and
 * groups. */
#pragma once
#include "schema/field.h"
#include "schema/table.h"

#define TERM_NAME(name, ...) TERM_##name,
#define SETTING_MEMBER(member, ...) int64_t member;
#define SETTING_COUNT(...) +1 /* NOLINT(bugprone-macro-parentheses): it is a term of a sum */

enum term {
    TERM_ROWS(TERM_NAME) TERMS
};

#define TERM_BIT(term) (UINT64_C(1) << (term))

/* What few messages have. Zeroes are none. */
struct terms {
    uint64_t given; /* a bit for each that it has */
    union value of[TERMS];
};

struct looper_settings {
    union {
        struct {
            LOOPER_ROWS(SETTING_MEMBER)
        };
        int64_t by_row[0 LOOPER_ROWS(SETTING_COUNT)];
    };
    /* A setting that has its initial value follows the daemon's default, unless its bit is here. */
    uint64_t pinned;
};

struct group_settings {
    union {
        struct {
            GROUP_ROWS(SETTING_MEMBER)
        };
        int64_t by_row[0 GROUP_ROWS(SETTING_COUNT)];
    };
};

extern const struct field_set term_fields, looper_fields, group_fields;

struct looper_settings looper_settings_initial(void);
struct group_settings group_settings_initial(void);

static inline bool terms_have(const struct terms *terms, enum term term)
{
    return terms->given & TERM_BIT(term);
}

/* 0 if it is absent. */
static inline int64_t terms_number(const struct terms *terms, enum term term)
{
    return terms_have(terms, term) ? terms->of[term].number : 0;
}

static inline struct span terms_text(const struct terms *terms, enum term term)
{
    return terms_have(terms, term) ? terms->of[term].text : (struct span){ 0 };
}

/* A number that is as it would be anyway takes no room: the term is then absent. */
void terms_set(struct terms *terms, enum term term, int64_t number);
void terms_set_text(struct terms *terms, enum term term, struct span text);

/* Takes the lowest bit off @rows, which has one, and returns its number. */
static inline unsigned rows_take(uint64_t *rows)
{
    const unsigned row = (unsigned)__builtin_ctzll(*rows);

    *rows &= *rows - 1;
    return row;
}
