/* An entry of history: a trace as plain values, each of which has a column of the table. */
#pragma once
#include <stdint.h>

#include "base/macros.h"
#include "base/span.h"

#define KIND_GAP SPAN("gap")

/* X(NAME, its column, its field in a reply or NULL, type). A reply has them in this order. */
#define COLUMN_ROWS(X)                                                                     \
    X(KIND, "kind", "kind", TEXT)                                                          \
    X(LOOPER, "looper", "looper", TEXT)                                                    \
    X(TIME, "time", "time", INTEGER)                                                       \
    X(EXPIRES, "expires", NULL, INTEGER)                                                   \
    X(MSG, "msg", "msg", INTEGER)                                                          \
    X(ADDRESS, "address", "to", TEXT)                                                      \
    X(DUE, "due", "when", INTEGER)                                                         \
    X(UID, "uid", "uid", INTEGER)                                                          \
    X(WHAT, "what", "what", INTEGER)                                                       \
    X(TAG, "tag", "tag", TEXT)                                                             \
    X(KEY, "key", "key", TEXT)                                                             \
    X(PID, "pid", "pid", INTEGER)                                                          \
    X(GROUP, "group_name", "group", TEXT)                                                  \
    X(ATTEMPT, "attempt", "attempt", INTEGER)                                              \
    X(REASON, "reason", "reason", TEXT)                                                    \
    X(DETAIL, "detail", "detail", TEXT)                                                    \
    X(OUTCOME, "outcome", "outcome", TEXT)                                                 \
    /* Of a gap, which begins at `time`: how many entries it stands for, and their end. */ \
    X(MISSED, "missed", "missed", INTEGER)                                                 \
    X(UNTIL, "until", "until", INTEGER)                                                    \
    X(SIZE, "size", "size", INTEGER)                                                       \
    /* The fields that few traces have, as an object. */                                   \
    X(OTHER, "other", NULL, JSON)                                                          \
    X(BODY, "body", "body", JSON)                                                          \
    X(RESULT, "result", "result", JSON)

#define COLUMN_NAME(name, ...) COLUMN_##name,

enum column {
    COLUMN_ROWS(COLUMN_NAME) COLUMNS
};

struct column_info {
    const char *field;
    enum column_type {
        TYPE_INTEGER,
        TYPE_TEXT,
        TYPE_JSON, /* text that goes into a reply as it is */
    } type;
};

extern const struct column_info columns[COLUMNS];

/* Times are Unix milliseconds. Every entry has the columns up to COLUMN_EXPIRES. */
struct entry {
    uint32_t given; /* a bit for each column that is not NULL; the other cells are undefined */
    union cell {
        int64_t number;
        struct span text;
    } of[COLUMNS];
};

/* An entry waits for the disk in a packed form, which is for this process alone. */
size_t entry_packed_size(const struct entry *entry);
void entry_pack(const struct entry *entry, char *to);
/* Takes one from the start of @packed, into which its texts point. */
void entry_unpack(struct entry *entry, struct span *packed);
/* Of its JSON, which would break a reply if the disk had changed it. 0 if it has none. */
int32_t entry_checksum(const struct entry *entry);

/* Takes the first column out of the set @given, which is not empty. */
static inline enum column columns_take(uint32_t *given)
{
    const enum column column = (enum column)__builtin_ctz(*given);

    *given &= *given - 1;
    return column;
}

static inline bool entry_has(const struct entry *entry, enum column column)
{
    return entry->given >> column & 1;
}

static inline int64_t entry_number(const struct entry *entry, enum column column, int64_t otherwise)
{
    return entry_has(entry, column) ? entry->of[column].number : otherwise;
}

static inline struct span entry_text(const struct entry *entry, enum column column)
{
    return entry_has(entry, column) ? entry->of[column].text : (struct span){ 0 };
}

static inline void entry_set_number(struct entry *entry, enum column column, int64_t number)
{
    entry->given |= 1U << column;
    entry->of[column].number = number;
}

/* An absent @text leaves the column NULL. */
static inline void entry_set_text(struct entry *entry, enum column column, struct span text)
{
    entry->given |= (text.data ? 1U : 0U) << column;
    entry->of[column].text = text;
}
