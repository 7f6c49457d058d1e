/* The rule that turns what people type into a body, and a body back into text. */
#pragma once
#include "base/buffer.h"
#include "proto/json.h"

/* More than this is refused as it is read; the daemon's max_line is usually far lower. */
#define BODY_MAX (256 * MIB)

/* In the order of --as's choices. */
enum body_form {
    BODY_GUESS, /* a valid object or array is JSON, all else a string */
    BODY_JSON,
    BODY_TEXT,
};

struct body_problem {
    char text[160];
};

/* Drops a byte order mark and one final line end from what was read from a stream. */
struct span body_trim(struct span input);

/* Appends @text to @out as one line's worth of JSON. Returns false, with nothing appended, if it
 * is not UTF-8, or is meant as JSON and is not valid. */
bool body_encode(struct buffer *out, struct span text, enum body_form form,
                 struct body_problem *problem);

/* Returns a string's text, other JSON as it is, and nothing for NULL. It may lie in @scratch. */
struct span body_text(const struct json_value *body, struct buffer *scratch);
