/* A validating JSON scanner (RFC 8259, UTF-8). It yields spans of its input, allocates nothing
 * and does not recurse, so bodies pass through byte for byte. */
#pragma once
#include <stdint.h>

#include "base/span.h"

/* How deep a request may nest, its own braces included. */
#define JSON_DEPTH_REQUEST 512
/* The most that a reader can be asked to take; replies wrap bodies in a few more levels. */
#define JSON_DEPTH_MAX 576

enum json_type {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

struct json_value {
    struct span text; /* as written, a string's quotes included */
    enum json_type type;
    bool escaped; /* of a string: it holds a backslash */
    bool whole;   /* of a number: it has neither a fraction nor an exponent */
};

struct json_reader {
    const char *begin, *at, *end;
    unsigned max_depth;
    bool started;
    bool portable;     /* for tests: take no container through json-wide.c */
    const char *cause; /* after an error: what was wrong at json_offset() */
};

static inline struct json_reader json_reader(struct span text, unsigned max_depth)
{
    return (struct json_reader){
        .begin = text.data, .at = text.data, .end = span_end(text), .max_depth = max_depth
    };
}

static inline size_t json_offset(const struct json_reader *reader)
{
    return (size_t)(reader->at - reader->begin);
}

/* A reader is used with one of the next three. Each fails with -EBADMSG (not valid JSON) or
 * -E2BIG (too deep). */

/* Reads the whole text as one value. Returns 0. */
int json_read(struct json_reader *reader, struct json_value *value);
/* Reads the text as an object. Returns 1 for each member, then 0 if nothing follows the object;
 * -EPROTOTYPE if the text is valid but no object. */
int json_read_member(struct json_reader *reader, struct json_value *name, struct json_value *value);
/* The same for an array. */
int json_read_element(struct json_reader *reader, struct json_value *value);

/* json_read_member() in two halves, for a caller that chooses by the name where a value goes. */
int json_read_name(struct json_reader *reader, struct json_value *name);
int json_read_value(struct json_reader *reader, struct json_value *value);

#define JSON_KEYS_MAX 64
#define JSON_KEY_SLOT_BITS 9

/* A perfect hash of the names that a reader expects. Only those of up to 7 bytes are in it, each as
 * the word that it makes with its closing quote. */
struct json_keys {
    uint64_t multiplier;
    uint64_t words[JSON_KEYS_MAX];
    uint8_t slots[1 << JSON_KEY_SLOT_BITS]; /* an index in `words` */
};

/* The @count names all differ, and are made of letters, digits and '_'. */
void json_keys_init(struct json_keys *keys, const char *const *names, size_t count);

/* A short cut for an object: reads on for as long as each member has a name in @keys whose bit in
 * *@found is clear, sets that bit, and puts the value at that index of @values. It may stop before
 * any member, and returns 1 if json_read_member() has to take over; or else what that would. */
int json_read_expected(struct json_reader *reader, const struct json_keys *keys,
                       struct json_value *values, uint64_t *found);

/* Gives the text of a scanned string: a part of the input if it has no escapes, or else decoded
 * into @scratch, where string->text.size bytes always suffice. Returns 0, -EMSGSIZE (more than
 * @max bytes; @scratch needs no more) or -EILSEQ (a lone surrogate). It may hold NUL. */
int json_to_text(const struct json_value *string, char *scratch, size_t max, struct span *text);

/* Decodes into @scratch as many whole characters of a scanned string as @max bytes hold. NUL and
 * lone surrogates become U+FFFD. */
struct span json_to_excerpt(const struct json_value *string, char *scratch, size_t max);

/* Gives a scanned number times 10^@scale, exactly. Returns 0, 1 if that had to be rounded up to
 * an integer, or -ERANGE with *@out at INT64_MIN or INT64_MAX. */
int json_to_scaled(const struct json_value *number, int scale, int64_t *out);

/* Returns the first byte from @at on that is a quote, a backslash, a control character or not
 * ASCII, or @end. The portable form is what the vector one is tested against. */
const char *json_skip_plain(const char *at, const char *end);
const char *json_skip_plain_portable(const char *at, const char *end);
