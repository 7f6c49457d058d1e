#include "mqctl/text/body.h"

#include <errno.h>
#include <stdio.h>

#include "base/scan.h"
#include "base/utf8.h"
#include "proto/encode.h"

struct span body_trim(struct span input)
{
    input = utf8_skip_bom(input);
    if (input.size && input.data[input.size - 1] == '\n') {
        input.size--;
        input.size -= input.size && input.data[input.size - 1] == '\r';
    }
    return input;
}

/* `{"`, indented or not, is surely meant as JSON. */
static bool opens_a_member(struct span text)
{
    if (!scan_char(&text, '{'))
        return false;
    scan_while(&text, SCAN_BLANKS);
    return scan_sees(text, "\"");
}

/* Outside its strings, which hold none, a line break is white space to JSON. */
static void append_on_one_line(struct buffer *out, struct span json)
{
    char *to = buffer_reserve(out, json.size);
    if (!to)
        return;
    for (const char *at = json.data; at < span_end(json); at++)
        if (*at != '\n' || at[-1] != '\r') /* a value never starts with a line break */
            *to++ = (char)(*at == '\n' || *at == '\r' ? ' ' : *at);
    buffer_commit(out, to);
}

static bool refuse(struct body_problem *problem, const char *what, size_t offset, const char *cause)
{
    snprintf(problem->text, sizeof(problem->text), "%s at byte %zu: %s", what, offset, cause);
    return false;
}

bool body_encode(struct buffer *out, struct span text, enum body_form form,
                 struct body_problem *problem)
{
    size_t valid = utf8_valid_size(text);
    if (valid < text.size)
        return refuse(problem, "not UTF-8", valid, "convert text with iconv, binary with base64");

    struct span start = text;
    scan_while(&start, SCAN_BLANKS);
    if (form == BODY_JSON || (form == BODY_GUESS && scan_sees(start, "{["))) {
        struct json_reader reader = json_reader(text, JSON_DEPTH_REQUEST - 1);
        struct json_value value;
        int r = json_read(&reader, &value);
        if (r == 0) {
            append_on_one_line(out, value.text);
            return true;
        }
        if (form == BODY_JSON || r == -E2BIG || opens_a_member(start))
            return refuse(problem, "not valid JSON", json_offset(&reader), reader.cause);
    }
    encode_string(out, text);
    return true;
}

struct span body_text(const struct json_value *body, struct buffer *scratch)
{
    struct span text;

    if (!body)
        return SPAN("");
    if (body->type != JSON_STRING)
        return body->text;
    /* A string with a lone surrogate has no text, so it stays JSON. */
    char *room = buffer_reserve(scratch, body->text.size);
    return room && json_to_text(body, room, body->text.size, &text) == 0 ? text : body->text;
}
