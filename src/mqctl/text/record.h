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
    char texts[48 * KIB]; /* a failure's `detail` may be 24 KiB of escapes */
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

/* Starts on the list called @name, whose objects record_next() then gives one by one. */
struct json_reader record_list(const struct record *record, const char *name);
bool record_next(struct json_reader *list, struct record *item);
