/* One JSON object from the daemon, read by name. It borrows the text that it was made from, so
 * the bodies inside it stay byte for byte as they were posted. */
#pragma once
#include "base/macros.h"
#include "proto/json.h"

#define RECORD_FIELDS_MAX 64

struct record {
    struct span json;
    size_t count, texts_size;
    struct record_field {
        struct span name;
        struct json_value value;
        const char *text; /* of a string, unless it is a body or a result */
    } fields[RECORD_FIELDS_MAX];
    char texts[48 * KIB];    /* a failure's `detail` may be 24 KiB of escapes */
    struct json_reader rest; /* of the list that RECORD_FOR_EACH() has it in */
};

/* Returns false if @json is not an object. */
bool record_parse(struct record *record, struct span json);

/* A field that is absent gives NULL, "", 0 or false. */
const struct json_value *record_value(const struct record *record, const char *name);
const char *record_text(const struct record *record, const char *name);
/* Rounds a fraction up. */
int64_t record_int(const struct record *record, const char *name);
bool record_flag(const struct record *record, const char *name);

/* Whether it is there and not null. */
bool record_has(const struct record *record, const char *name);
bool record_is(const struct record *record, const char *name, const char *text);

/* The list called @name; an empty one if it is absent. */
struct json_reader record_list(const struct record *record, const char *name);

/* Declares the pointer @item, and points it at each object of the json_reader @list in turn. */
#define RECORD_FOR_EACH(item, list)                                                  \
    for (struct record item##_room, *(item) = record_next(&item##_room, list); item; \
         (item) = record_next(item, (item)->rest))
/* Reads the next object of @list into @item and returns that, or NULL after the last. */
struct record *record_next(struct record *item, struct json_reader list);
