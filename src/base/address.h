/* Addresses (LOOPER/TOPIC) and the patterns that select them. */
#pragma once
#include "base/span.h"

#define ADDRESS_MAX 255
/* A bare looper grows by three bytes when it is written out. */
#define PATTERN_MAX (ADDRESS_MAX + 3)

#define GROUP_NAME_MAX 255

enum address_kind {
    ADDRESS_LOOPER,  /* one segment */
    ADDRESS_TOPIC,   /* two or more, with no wildcard */
    ADDRESS_PATTERN, /* a looper, alone or with a topic that may have wildcards */
};

/* Returns NULL if @text, which is valid UTF-8, is of that kind; or else what is wrong with it. */
const char *address_check(struct span text, enum address_kind kind);

/* The rest take only what address_check() accepts. */

static inline struct span address_looper(struct span address)
{
    return span_split(&address, '/');
}

/* Returns @pattern, with the topic that a bare looper stands for written out in @scratch. */
struct span pattern_expand(struct span pattern, char scratch[static PATTERN_MAX]);
bool pattern_matches(struct span pattern, struct span address);
/* Whether some address matches both. */
bool patterns_overlap(struct span a, struct span b);
